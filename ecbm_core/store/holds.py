"""What keeps two people apart: the questions that each has been given, and the cases they have
open."""

from collections.abc import Iterable
from dataclasses import fields, replace

from ecbm_core.records.clock import now
from ecbm_core.records.reviews import WHOLE_CASE, Hold
from ecbm_core.store.database import Rows

_HELD_SECONDS = 600
_SELECT = f"SELECT {', '.join(field.name for field in fields(Hold))} FROM holds"


class Holds(Rows):
    def questions(self) -> list[Hold]:
        """Return the held questions in the order of asking. One that has run out stays until
        somebody else gets it."""
        rows = self._run(f"{_SELECT} WHERE question != {WHOLE_CASE} ORDER BY place")
        return [Hold(**row) for row in rows]

    def of_others(self, reviewer: str) -> list[Hold]:
        """Return what is kept from this person just now."""
        sql = f"{_SELECT} WHERE reviewer != :reviewer AND until > :now ORDER BY place"
        return [Hold(**row) for row in self._run(sql, reviewer=reviewer, now=now())]

    def find(self, case: int, question: int) -> Hold | None:
        sql = f"{_SELECT} WHERE case_number = :case AND question = :question"
        rows = self._run(sql, case=case, question=question)
        return Hold(**rows[0]) if rows else None

    def keep(self, holds: Iterable[Hold]) -> None:
        """Save these, or prolong them."""
        until = now(-_HELD_SECONDS)
        for hold in holds:
            self._put("holds", **vars(replace(hold, until=until)))

    def release(self, holds: Iterable[Hold]) -> None:
        sql = "DELETE FROM holds WHERE case_number = :case AND question = :question AND tab = :tab"
        for hold in holds:
            self._run(sql, case=hold.case_number, question=hold.question, tab=hold.tab)

    def move_tab(self, tab: str, reviewer: str, case: int | None) -> None:
        """Hold the case that a tab has opened, and free the one that it had. Somebody who has not
        given a name holds nothing."""
        with self._database.transaction(durable=False):
            sql = (
                f"DELETE FROM holds WHERE question = {WHOLE_CASE} AND (tab = :tab OR until < :now)"
            )
            self._run(sql, tab=tab, now=now())
            if reviewer and self._value("SELECT 1 FROM cases WHERE number = :case", case=case):
                self.keep([Hold(case or 0, WHOLE_CASE, reviewer, tab=tab)])
