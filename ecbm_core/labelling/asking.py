"""Putting questions to people. Each is held for its person, so that no two meet the same one."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ecbm_core.labelling.choosing import Chooser, Pick
from ecbm_core.labelling.snapshot import Snapshot, snapshot_of
from ecbm_core.records.clock import now
from ecbm_core.records.reviews import Hold, Reason
from ecbm_core.schema import UNKNOWN
from ecbm_core.store.project import ProjectStore

_HELD_SECONDS = 600
_FEWEST_CHECKS = 6  # that are worth a round of their own

# `held` says that others hold all that is open, and `done` that nothing is.
Kind = Literal["whole", "check", "again", "grid", "held", "done"]


@dataclass(frozen=True)
class Ask:
    """A question about a case: `image` is its file's name, and `values` are the possible answers.

    >>> (ask,) = project.next_questions(1, reviewer="ann")
    >>> project.answer(ask.case, ask.question, ask.values[0], reviewer="ann")
    """

    case: int
    image: str
    question: str
    values: tuple[str, ...]
    reason: Reason = field(repr=False)
    predicted: str | None = field(default=None, repr=False)  # only in a grid


@dataclass(frozen=True)
class Round:
    kind: Kind
    asks: list[Ask]  # a grid's are sorted by the predicted value, the surest first


class _Asking:
    """One person's turn, within a transaction."""

    def __init__(self, snapshot: Snapshot, reviewer: str) -> None:
        self.project = snapshot.project
        self.snapshot = snapshot
        self.reviewer = reviewer
        holds = self.project.holds.all()
        due = [hold for hold in holds if self._is_due(hold)]
        self.project.holds.release(set(holds) - set(due))
        self.own = [hold for hold in due if hold.reviewer == reviewer]
        self.others = [hold for hold in due if hold.reviewer != reviewer and hold.until > now()]
        self._place = max((hold.place for hold in holds), default=0)
        matrix = snapshot.matrix
        is_free = np.ones(matrix.state.shape, bool)
        # Seeded by the answers, so that the same work can be repeated.
        rng = np.random.default_rng(
            [len(matrix.numbers), len(matrix.answers), int(matrix.digest, 16)]
        )
        self.chooser = Chooser(snapshot, reviewer, is_free, rng)
        self.pass_over([(hold.case_number, hold.question) for hold in (*self.own, *self.others)])

    def _place_of(self, case: int, question: str) -> tuple[int, int] | None:
        matrix = self.snapshot.matrix
        row = int(matrix.rows(np.array(case)))
        is_here = row < len(matrix.numbers) and matrix.numbers[row] == case
        return (
            (row, matrix.column_of[question]) if is_here and question in matrix.column_of else None
        )

    def _is_due(self, hold: Hold) -> bool:
        place = self._place_of(hold.case_number, hold.question)
        return place is not None and self.snapshot.matrix.is_open[place] != (hold.reason == "again")

    def pass_over(self, questions: Collection[tuple[int, str]]) -> None:
        for place in filter(None, (self._place_of(*each) for each in questions)):
            self.chooser.is_free[place] = False

    def free(self, holds: Collection[Hold]) -> None:
        """Some of this person's own."""
        self.project.holds.release(holds)
        self.own = [hold for hold in self.own if hold not in holds]
        for hold in holds:
            self.chooser.is_free[self._place_of(hold.case_number, hold.question)] = True

    def last_reason(self) -> str:
        """Why this person's latest answer was asked."""
        answers = self.snapshot.matrix.answers
        own = answers[answers["reviewer"] == self.reviewer]
        return own["reason"][own["time"].argmax()] if len(own) else ""

    def wants_whole(self) -> bool:
        held = {hold.case_number for hold in (*self.own, *self.others) if hold.reason == "whole"}
        return self.chooser.wants_whole(len(held))

    def holds_for(self, picks: list[Pick]) -> list[Hold]:
        matrix, beliefs, model = self.snapshot.matrix, self.snapshot.beliefs, self.snapshot.model
        holds = []
        for row, column, reason, chance in picks:
            self._place += 1
            question = matrix.questions[column]
            hold = Hold(
                int(matrix.numbers[row]),
                question.name,
                self.reviewer,
                reason,
                "",
                self._place,
                chance,
            )
            if model and beliefs.value[row, column] != UNKNOWN and reason != "again":
                hold = replace(
                    hold,
                    model_version=model.version,
                    predicted=question.value_names[beliefs.value[row, column]],
                    predicted_probability=round(float(beliefs.probability[row, column]), 4),
                )
            holds.append(hold)
        return holds

    def keep(self, holds: list[Hold]) -> None:
        until = now(-_HELD_SECONDS)
        self.project.holds.save(replace(hold, until=until) for hold in holds)

    def ask(self, hold: Hold) -> Ask:
        values = self.snapshot.matrix.asked.by_name[hold.question].value_names
        is_shown = hold.reason == "grid" and hold.predicted in values
        return Ask(
            case=hold.case_number,
            image=self.project.cases.get(hold.case_number).name,
            question=hold.question,
            values=values,
            reason=hold.reason,
            predicted=hold.predicted if is_shown else None,
        )


@contextmanager
def _turn(project: ProjectStore, reviewer: str) -> Iterator[_Asking]:
    snapshot_of(project)  # what is slow happens before others have to wait
    with project.alone():
        yield _Asking(snapshot_of(project), reviewer)


def next_questions(project: ProjectStore, reviewer: str, count: int) -> list[Ask]:
    """First what this person holds already. Questions that others hold come only when nothing else
    is open, and stay theirs."""
    with _turn(project, reviewer) as turn:
        if not turn.snapshot.matrix.state.size:
            return []
        chooser, holds = turn.chooser, list(turn.own)
        while len(holds) < count and turn.wants_whole() and (picks := chooser.whole(1)):
            turn.own += (new := turn.holds_for(picks))
            holds += new
        if len(holds) < count:
            wanted = count - len(holds)
            picks = chooser.checks(chooser.checks_due(wanted))
            picks += chooser.again(wanted)[: wanted - len(picks)]
            while len(picks) < wanted and (more := chooser.singles(wanted - len(picks))):
                picks += more
            holds += turn.holds_for([picks[i] for i in chooser.rng.permutation(len(picks))])
        turn.keep(holds)
        holds += [hold for hold in turn.others if hold.reason != "again"]
        return [turn.ask(replace(hold, predicted=None)) for hold in holds[:count]]


def next_round(
    project: ProjectStore,
    reviewer: str,
    *,
    question: str | None = None,
    size: int = 24,
    left_out: Collection[tuple[int, str]] = (),
) -> Round:
    """Questions of one kind: with a `question`, a grid of that. Until they are answered or given
    back, they come again. Those that are `left_out` come only when nothing else is open."""
    with _turn(project, reviewer) as turn:
        holds = _unfinished(turn, question, size)
        if not holds:
            is_free = turn.chooser.is_free.copy()
            turn.pass_over(left_out)
            picks = _new_round(turn, question, size)
            if not picks and left_out:
                turn.chooser.is_free = is_free
                picks = _new_round(turn, question, size)
            holds = turn.holds_for(picks)
        if not holds:
            wanted = [hold for hold in turn.others if question in (None, hold.question)]
            return Round("held" if wanted else "done", [])
        turn.keep(holds)
        kind = holds[0].reason
        assert kind in ("whole", "check", "again", "grid")
        if kind != "grid":
            return Round(kind, [turn.ask(hold) for hold in holds])
        asks = [turn.ask(hold) for hold in sorted(holds, key=_surest_first)]
        return Round(kind, sorted(asks, key=_by_predicted_value))


def _surest_first(hold: Hold) -> float:
    return -(hold.predicted_probability or 0)


def _by_predicted_value(ask: Ask) -> int:
    return ask.values.index(ask.predicted) if ask.predicted else len(ask.values)


def _unfinished(turn: _Asking, question: str | None, size: int) -> list[Hold]:
    """The round that this person has under way. What does not belong to it is freed."""
    wanted = [hold for hold in turn.own if hold.reason != "model"]
    if question is not None:
        wanted = [hold for hold in wanted if (hold.reason, hold.question) == ("grid", question)]
    holds = [hold for hold in wanted if hold.reason == wanted[0].reason]
    if holds and holds[0].reason == "grid":
        holds = [hold for hold in holds if hold.question == holds[0].question][:size]
    turn.free(set(turn.own) - set(holds))
    return holds


def _new_round(turn: _Asking, question: str | None, size: int) -> list[Pick]:
    chooser, matrix = turn.chooser, turn.snapshot.matrix
    if question is not None:
        return chooser.grid(size, matrix.column_of.get(question))
    if turn.wants_whole() and (picks := chooser.whole(math.ceil(12 / len(matrix.questions)))):
        return picks
    last, due = turn.last_reason(), chooser.checks_due(size)
    # Second looks go first, since in a small project checks are due after every grid.
    if last == "grid" and (picks := [*chooser.again(size), *chooser.audits()][:size]):
        return picks
    is_time_for_checks = last != "check" and due >= min(_FEWEST_CHECKS, size // 2)
    if is_time_for_checks and (picks := chooser.checks(due)):
        return picks
    return chooser.grid(size) or chooser.again(size)


def give_back(project: ProjectStore, reviewer: str, cases: Collection[int] | None = None) -> None:
    """Free what this person holds of these cases, or of all."""
    with project.alone():
        own = [hold for hold in project.holds.all() if hold.reviewer == reviewer]
        project.holds.release(hold for hold in own if cases is None or hold.case_number in cases)
