"""Putting questions to people. Each is held for its person, so that no two meet the same one."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ecbm_core.labelling.choosing import Chooser, Pick
from ecbm_core.labelling.rare_values import search_for
from ecbm_core.labelling.rounds import choose_round, left_if_near
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.labelling.stopping import WhatIsLeft
from ecbm_core.records.questions import YES, Kind, Question
from ecbm_core.records.reviews import WHOLE_CASE, Hold, Reason
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import LabelState, person_number
from ecbm_core.store.project import ProjectStore

ROUND_SIZE = 24  # tiles, unless the screen has room for fewer

# `held` says that others hold all that is open, and `done` that nothing is left for this person.
RoundKind = Literal["whole", "check", "again", "grid", "model", "measure", "held", "done"]


@dataclass(frozen=True)
class Ask:
    """A question about a case: `image` is its file's name, and `values` are the possible answers.
    Its `kind` says whether to answer with one of them, a list of `several`, or a `number`.
    `suggested` is the model's value in a grid, and else None.

    >>> (ask,) = project.next_questions(1, reviewer="ann")
    >>> project.answer(ask.case, ask.question, ask.values[0], reviewer="ann")
    """

    case: int
    image: str
    question: str
    values: tuple[str, ...]
    kind: Kind = field(repr=False)
    reason: Reason = field(repr=False)
    suggested: str | list[str] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Round:
    kind: RoundKind
    asks: list[Ask]  # a grid's are sorted by the suggested value, the surest first
    later: list[Ask] = field(default_factory=list)  # on the same cases, if their conditions hold


class _Asking:
    """One person's turn, within a transaction."""

    def __init__(self, snapshot: Snapshot, reviewer: str, left: WhatIsLeft | None) -> None:
        self.left = left
        self.project = snapshot.project
        self.snapshot = snapshot
        self.reviewer = reviewer
        matrix = snapshot.matrix
        self.questions = [*matrix.asked, *matrix.asked.numbers.values()]
        self._column_of = {question.id: column for column, question in enumerate(self.questions)}
        holds = self.project.holds.questions()
        due = [hold for hold in holds if self._is_due(hold)]
        self.project.holds.release(set(holds) - set(due))
        self.own = [hold for hold in due if hold.reviewer == reviewer]
        self.others = self.project.holds.of_others(reviewer)
        self._place = max((hold.place for hold in holds), default=0)
        is_free = np.ones(matrix.is_waiting.shape, bool)
        # Seeded by the answers, so that the same work can be repeated.
        rng = np.random.default_rng(
            [len(matrix.numbers), len(matrix.answers), int(matrix.digest, 16)]
        )
        whole = [hold.case_number for hold in (*self.own, *self.others) if hold.reason == "whole"]
        whole_rows = set(matrix.find(np.array(whole, int)).tolist())
        self.chooser = Chooser(snapshot, person_number(reviewer), is_free, rng, whole_rows)
        for hold in (*self.own, *self.others):
            self.set_free(hold.case_number, hold.question, is_free=False)

    def _place_of(self, case: int, question: int) -> tuple[int, int | slice] | None:
        """Return the row and the column of a case's question, or all of the case's columns."""
        (row,) = self.snapshot.matrix.find(np.array([case]))
        if row != UNKNOWN and question in self._column_of:
            return row, self._column_of[question]
        return (row, slice(None)) if row != UNKNOWN and question == WHOLE_CASE else None

    def _is_due(self, hold: Hold) -> bool:
        place, matrix = self._place_of(hold.case_number, hold.question), self.snapshot.matrix
        if place is None:
            return False
        if (of_numbers := self._column_of[hold.question] - len(matrix.asked)) >= 0:
            return bool(matrix.lacks_number[place[0], of_numbers])
        if hold.reason == "again":
            return matrix.state[place] not in (LabelState.OPEN, LabelState.NOT_ASKED)
        return bool(matrix.is_open[place])

    def is_waiting(self, hold: Hold) -> bool:
        """Return whether a question's condition is not known to hold yet."""
        return bool(
            self.snapshot.matrix.is_waiting[self._place_of(hold.case_number, hold.question)]
        )

    def asked_as(self, hold: Hold) -> str:
        return self.questions[self._column_of[hold.question]].asked_as

    def by_question(self, holds: Iterable[Hold]) -> list[list[Hold]]:
        """Group holds so that the ticks of one question on one case are together."""
        groups: dict[tuple[int, str], list[Hold]] = {}
        for hold in holds:
            groups.setdefault((hold.case_number, self.asked_as(hold)), []).append(hold)
        return list(groups.values())

    def set_free(self, case: int, question: int, *, is_free: bool) -> None:
        """Say whether a question may be chosen for this person."""
        if place := self._place_of(case, question):
            self.chooser.is_free[place] = is_free

    def open_to_others(self, question: Question | None) -> list[Hold]:
        """Return the open questions that other people hold, alone or with their cases."""
        found = {}
        for hold in self.others:
            ids = list(self._column_of) if hold.question == WHOLE_CASE else [hold.question]
            for each in (replace(hold, question=one, predicted=None) for one in ids):
                is_open = self._is_due(each) and not self.is_waiting(each)
                if is_open and (question is None or question.asked_as == self.asked_as(each)):
                    found[each.case_number, each.question] = each
        return list(found.values())

    def free(self, holds: Collection[Hold]) -> None:
        """Give back some of this person's own questions."""
        self.project.holds.release(holds)
        self.own = [hold for hold in self.own if hold not in holds]
        for hold in holds:
            self.set_free(hold.case_number, hold.question, is_free=True)

    def holds_for(self, picks: list[Pick]) -> list[Hold]:
        matrix, table, model = self.snapshot.matrix, self.snapshot.table, self.snapshot.model
        holds = []
        for row, column, reason, chance in picks:
            self._place += 1
            question, case = self.questions[column], int(matrix.numbers[row])
            hold = Hold(
                case, question.id, self.reviewer, reason=reason, place=self._place, chance=chance
            )
            is_predicted = model and question.values and table["value"][row, column] != UNKNOWN
            if model and is_predicted and reason != "again":
                hold = replace(
                    hold,
                    model_version=model.version,
                    predicted=question.values[table["value"][row, column]].id,
                    predicted_probability=round(float(table["probability"][row, column]), 4),
                )
            holds.append(hold)
        return holds

    def ask(self, holds: list[Hold], *, suggests: bool = False) -> Ask:
        """Return the question behind one of the groups of `by_question`."""
        asked, hold = self.snapshot.matrix.asked, holds[0]
        question = self.questions[self._column_of[hold.question]]
        values, predicted = question.value_names, asked.value_names[hold.predicted or 0]
        if question.is_tick:
            ticks, said = asked.ticks[question.asked_as], {each.predicted for each in holds}
            values = tuple(each.name_in_group for each in ticks)
            is_whole = len(holds) == len(ticks) and None not in said
            present = [q.name_in_group for q in ticks if asked.ids_of(q.name, YES)[1] in said]
            predicted = present if is_whole else None
        return Ask(
            case=hold.case_number,
            image=self.project.cases.get(hold.case_number).name,
            question=question.asked_as,
            values=values,
            kind=question.kind,
            reason=hold.reason,
            suggested=predicted if suggests else None,
        )


@contextmanager
def _turn(project: ProjectStore, reviewer: str) -> Iterator[_Asking]:
    revision, snapshot = project.record().revision, Snapshot(project)
    # What is slow happens before others have to wait.
    left, _ = left_if_near(snapshot), (snapshot.error_rates, snapshot.slips, snapshot.is_known)
    with project.transaction(notify=False):
        if project.record().revision != revision:
            snapshot = Snapshot(project)
        yield _Asking(snapshot, project.spelling(reviewer), left)


def next_questions(project: ProjectStore, reviewer: str, count: int) -> list[Ask]:
    """Return the first questions of this person's next rounds, to be asked without the model's
    values. Questions that others hold come only when nothing else is open, and stay theirs."""
    with _turn(project, reviewer) as turn:
        holds = list(turn.own)

        def ready() -> list[list[Hold]]:
            return turn.by_question(hold for hold in holds if not turn.is_waiting(hold))

        while (missing := count - len(ready())) > 0:
            picks = choose_round(turn.chooser, min(missing, ROUND_SIZE), turn.left)
            if not picks:
                break
            holds += turn.holds_for(picks)
        holds = [replace(hold, reason="model") if hold.reason == "grid" else hold for hold in holds]
        project.holds.keep(holds)
        holds += [hold for hold in turn.open_to_others(None) if hold.reason != "again"]
        return [turn.ask(group) for group in ready()[:count]]


def next_round(
    project: ProjectStore,
    reviewer: str,
    *,
    question: str | None = None,
    value: int | None = None,
    size: int = ROUND_SIZE,
    left_out: Collection[tuple[int, str]] = (),
) -> Round:
    """Return questions of one kind; with a `question`, a grid of that; and with the id of a
    `value`, a grid of the cases that are likeliest to have it. Until they are answered or given
    back, they come again. Those that are `left_out` come only when nothing else is open."""
    likeliest = None
    if value is not None:
        question, likeliest = search_for(Snapshot(project), value)
    with _turn(project, reviewer) as turn:
        wanted = next((each for each in turn.questions if each.asked_as == question), None)
        holds = _unfinished(turn, wanted, size)
        if not holds:
            is_free = turn.chooser.is_free.copy()
            for (case, name), each in itertools.product(left_out, turn.questions):
                if each.asked_as == name:
                    turn.set_free(case, each.id, is_free=False)
            picks = _new_round(turn, wanted, size, likeliest)
            if not picks and left_out:
                turn.chooser.is_free = is_free
                picks = _new_round(turn, wanted, size, likeliest)
            holds = turn.holds_for(picks)
        if not holds:
            return Round("held" if turn.open_to_others(wanted) else "done", [])
        project.holds.keep(holds)
        kind = holds[0].reason
        assert kind in ("whole", "check", "again", "grid", "model", "measure")
        now = turn.by_question(hold for hold in holds if not turn.is_waiting(hold))
        if kind != "grid":
            later = turn.by_question(filter(turn.is_waiting, holds))
            return Round(kind, list(map(turn.ask, now)), list(map(turn.ask, later)))
        asks = [turn.ask(group, suggests=True) for group in sorted(now, key=_surest_first)]
        return Round(kind, sorted(asks, key=_by_suggested_value))


def _surest_first(holds: list[Hold]) -> float:
    return -math.prod(hold.predicted_probability or 0 for hold in holds)


def _by_suggested_value(ask: Ask) -> list[int]:
    if ask.suggested is None:
        return [len(ask.values)]
    named = [ask.suggested] if isinstance(ask.suggested, str) else ask.suggested
    return list(map(ask.values.index, named))


def _unfinished(turn: _Asking, question: Question | None, size: int) -> list[Hold]:
    """Return the round that this person has under way. What does not belong to it is freed."""
    wanted = turn.own
    if question is not None:
        of_one = [hold for hold in wanted if hold.reason in ("grid", "measure")]
        wanted = [hold for hold in of_one if turn.asked_as(hold) == question.asked_as]
    ready = {(hold.case_number, hold.reason) for hold in wanted if not turn.is_waiting(hold)}
    wanted = [hold for hold in wanted if (hold.case_number, hold.reason) in ready]
    holds = [hold for hold in wanted if hold.reason == wanted[0].reason]
    if holds and holds[0].reason == "grid":
        alike = (hold for hold in holds if turn.asked_as(hold) == turn.asked_as(holds[0]))
        holds = [hold for group in turn.by_question(alike)[:size] for hold in group]
    elif holds and holds[0].reason == "model":  # as `next_questions` leaves them
        holds = [hold for group in turn.by_question(holds)[:size] for hold in group]
    turn.free(set(turn.own) - set(holds))
    return holds


def _new_round(
    turn: _Asking, question: Question | None, size: int, likeliest: Array | None
) -> list[Pick]:
    chooser, numbers = turn.chooser, turn.snapshot.matrix.asked.numbers
    if question is None:
        return choose_round(chooser, size, turn.left)
    if question.kind == "number":
        return chooser.take(chooser.measurements(size, list(numbers).index(question.name)))
    return chooser.take(chooser.grid_of(question, size, likeliest))


def tile_held(project: ProjectStore, reviewer: str, case: int, question: str) -> Hold | None:
    """Return the hold by which this person has a case's question in a grid, if they do."""
    first, *_ = project.record().questions.find_asked(question)
    hold = project.holds.find(case, first.id)
    is_tile = hold and hold.reason == "grid" and hold.reviewer == project.spelling(reviewer)
    return hold if is_tile else None


def give_back(project: ProjectStore, reviewer: str, cases: Collection[int] | None = None) -> None:
    """Free what this person holds of these cases, or of all."""
    with project.transaction(notify=False):
        own = [hold for hold in project.holds.questions() if hold.reviewer == reviewer]
        project.holds.release(hold for hold in own if cases is None or hold.case_number in cases)
