"""Putting questions to people. Each is held for its person, so that no two meet the same one."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ecbm_core.labelling.choosing import Chooser, Pick
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.records.form import Question
from ecbm_core.records.reviews import WHOLE_CASE, Hold, Reason
from ecbm_core.records.statements import REASONS
from ecbm_core.schema import UNKNOWN
from ecbm_core.store.answer_matrix import person_key
from ecbm_core.store.project import ProjectStore

_FEWEST_CHECKS = 6  # that are worth a round of their own

# `held` says that others hold all that is open, and `done` that nothing is.
RoundKind = Literal["whole", "check", "again", "grid", "held", "done"]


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
    kind: RoundKind
    asks: list[Ask]  # a grid's are sorted by the predicted value, the surest first


class _Asking:
    """One person's turn, within a transaction."""

    def __init__(self, snapshot: Snapshot, reviewer: str) -> None:
        self.project = snapshot.project
        self.snapshot = snapshot
        self.reviewer = reviewer
        holds = self.project.holds.questions()
        due = [hold for hold in holds if self._is_due(hold)]
        self.project.holds.release(set(holds) - set(due))
        self.own = [hold for hold in due if hold.reviewer == reviewer]
        self.others = self.project.holds.of_others(reviewer)
        self._place = max((hold.place for hold in holds), default=0)
        matrix = snapshot.matrix
        is_free = np.ones(matrix.state.shape, bool)
        # Seeded by the answers, so that the same work can be repeated.
        rng = np.random.default_rng(
            [len(matrix.numbers), len(matrix.answers), int(matrix.digest, 16)]
        )
        self.chooser = Chooser(snapshot, reviewer, is_free, rng)
        for hold in (*self.own, *self.others):
            self.set_free(hold.case_number, hold.question, is_free=False)

    def _place_of(self, case: int, question: int) -> tuple[int, int | slice] | None:
        """Return the row and the column of a case's question, or all of the case's columns."""
        asked = self.snapshot.matrix.asked
        (row,) = self.snapshot.matrix.find(np.array([case]))
        found = asked.question_by_id.get(question)
        if row != UNKNOWN and found and found.id == question:
            return row, asked.column_of[found.name]
        return (row, slice(None)) if row != UNKNOWN and question == WHOLE_CASE else None

    def _is_due(self, hold: Hold) -> bool:
        place = self._place_of(hold.case_number, hold.question)
        return place is not None and self.snapshot.matrix.is_open[place] != (hold.reason == "again")

    def set_free(self, case: int, question: int, *, is_free: bool) -> None:
        """Say whether a question may be chosen for this person."""
        if place := self._place_of(case, question):
            self.chooser.is_free[place] = is_free

    def open_to_others(self, question: Question | None) -> list[Hold]:
        """Return the open questions that other people hold, alone or with their cases."""
        asked, found = self.snapshot.matrix.asked, {}
        for hold in self.others:
            ids = [each.id for each in asked] if hold.question == WHOLE_CASE else [hold.question]
            for each in (replace(hold, question=one, predicted=None) for one in ids):
                if self._is_due(each) and (question is None or question.id == each.question):
                    found[each.case_number, each.question] = each
        return list(found.values())

    def free(self, holds: Collection[Hold]) -> None:
        """Give back some of this person's own questions."""
        self.project.holds.release(holds)
        self.own = [hold for hold in self.own if hold not in holds]
        for hold in holds:
            self.set_free(hold.case_number, hold.question, is_free=True)

    def last_reason(self) -> str:
        """Return why this person's latest answer was asked."""
        answers = self.snapshot.matrix.answers
        own = np.flatnonzero(answers["reviewer"] == person_key(self.reviewer))
        return REASONS[answers["reason"][own[answers["time"][own].argmax()]]] if len(own) else ""

    def wants_whole(self) -> bool:
        held = {hold.case_number for hold in (*self.own, *self.others) if hold.reason == "whole"}
        return self.chooser.wants_whole(len(held))

    def holds_for(self, picks: list[Pick]) -> list[Hold]:
        matrix, table, model = self.snapshot.matrix, self.snapshot.table, self.snapshot.model
        holds = []
        for row, column, reason, chance in picks:
            self._place += 1
            question, case = matrix.questions[column], int(matrix.numbers[row])
            hold = Hold(
                case, question.id, self.reviewer, reason=reason, place=self._place, chance=chance
            )
            if model and table["value"][row, column] != UNKNOWN and reason != "again":
                hold = replace(
                    hold,
                    model_version=model.version,
                    predicted=question.values[table["value"][row, column]].id,
                    predicted_probability=round(float(table["probability"][row, column]), 4),
                )
            holds.append(hold)
        return holds

    def ask(self, hold: Hold) -> Ask:
        asked = self.snapshot.matrix.asked
        question = asked.question_by_id[hold.question]
        return Ask(
            case=hold.case_number,
            image=self.project.cases.get(hold.case_number).name,
            question=question.name,
            values=question.value_names,
            reason=hold.reason,
            predicted=asked.value_names[hold.predicted or 0] if hold.reason == "grid" else None,
        )


@contextmanager
def _turn(project: ProjectStore, reviewer: str) -> Iterator[_Asking]:
    revision, snapshot = project.record().revision, Snapshot(project)
    _ = snapshot.doubts, snapshot.checks  # what is slow happens before others have to wait
    with project.transaction(notify=False):
        is_current = project.record().revision == revision
        yield _Asking(snapshot if is_current else Snapshot(project), project.spelling(reviewer))


def next_questions(project: ProjectStore, reviewer: str, count: int) -> list[Ask]:
    """Return the questions most worth this person's answer, beginning with those that they hold
    already. Questions that others hold come only when nothing else is open, and stay theirs."""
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
        project.holds.keep(holds)
        holds += [hold for hold in turn.open_to_others(None) if hold.reason != "again"]
        return [turn.ask(replace(hold, predicted=None)) for hold in holds[:count]]


def next_round(
    project: ProjectStore,
    reviewer: str,
    *,
    question: str | None = None,
    size: int = 24,
    left_out: Collection[tuple[int, str]] = (),
) -> Round:
    """Return questions of one kind; with a `question`, a grid of that. Until they are answered or
    given back, they come again. Those that are `left_out` come only when nothing else is open."""
    with _turn(project, reviewer) as turn:
        asked = turn.snapshot.matrix.asked
        wanted = None if question is None else asked.by_name.get(question)
        holds = _unfinished(turn, wanted, size)
        if not holds:
            is_free = turn.chooser.is_free.copy()
            for case, name in left_out:
                if ids := asked.known_ids(name, None):
                    turn.set_free(case, ids[0], is_free=False)
            picks = _new_round(turn, wanted, size)
            if not picks and left_out:
                turn.chooser.is_free = is_free
                picks = _new_round(turn, wanted, size)
            holds = turn.holds_for(picks)
        if not holds:
            return Round("held" if turn.open_to_others(wanted) else "done", [])
        project.holds.keep(holds)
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


def _unfinished(turn: _Asking, question: Question | None, size: int) -> list[Hold]:
    """Return the round that this person has under way. What does not belong to it is freed."""
    wanted = [hold for hold in turn.own if hold.reason != "model"]
    if question is not None:
        wanted = [hold for hold in wanted if (hold.reason, hold.question) == ("grid", question.id)]
    holds = [hold for hold in wanted if hold.reason == wanted[0].reason]
    if holds and holds[0].reason == "grid":
        holds = [hold for hold in holds if hold.question == holds[0].question][:size]
    turn.free(set(turn.own) - set(holds))
    return holds


def _new_round(turn: _Asking, question: Question | None, size: int) -> list[Pick]:
    chooser, matrix = turn.chooser, turn.snapshot.matrix
    if question is not None:
        return chooser.grid(size, matrix.asked.column_of[question.name])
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
    with project.transaction(notify=False):
        own = [hold for hold in project.holds.questions() if hold.reviewer == reviewer]
        project.holds.release(hold for hold in own if cases is None or hold.case_number in cases)
