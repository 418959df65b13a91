"""Simulated reviewers who answer what `Project.next_round` asks, and what that costs them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecbm_core import Project
from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.labelling.asking import Ask
from ecbm_core.store.home import Store

REVIEWER = "simulated"
_RARE = 0.15  # of the cases
Value = str | list[str] | None
Answers = dict[str, Value]  # of one case, by question; none if there is nothing to describe

# The cost model, in seconds: to decide a question that is shown alone, to glance at a tile, to take
# in a new grid, to press a key, and to click.
DECIDE, GLANCE, NEW_GRID, KEY, CLICK = 2.0, 0.5, 1.0, 0.3, 1.1


class Reviewer(NamedTuple):
    name: str
    slips: float = 0  # the share of their answers that get another value, at random
    overlooks: float = 0  # the share of a grid's wrong values that they let stand

    def answer(self, ask: Ask, true: Value, rng: np.random.Generator) -> Value:
        if ask.suggested not in (None, true) and rng.random() < self.overlooks:
            return ask.suggested
        if rng.random() >= self.slips:
            return true
        if ask.kind != "several":
            return str(rng.choice([each for each in ask.values if each != true]))
        flipped = {*(true or [])} ^ {rng.choice(ask.values)}
        return [each for each in ask.values if each in flipped]


CAREFUL = Reviewer("Careful")
SLIPPING = Reviewer("Slips 4%", slips=0.04)
OVERLOOKING = Reviewer("Overlooks a third", overlooks=1 / 3)


class Effort(NamedTuple):
    answers: int = 0  # each tile is one
    keys: int = 0  # and clicks
    seconds: float = 0

    def plus(self, answers: int, keys: int, seconds: float) -> "Effort":
        return Effort(self.answers + answers, self.keys + keys, self.seconds + seconds)


def effort_alone(value: Value) -> Effort:
    """Return the effort of an answer outside a grid. Ticks end with Enter."""
    keys = len(value) + 1 if isinstance(value, list) else 1
    return Effort(1, keys, DECIDE + KEY * keys)


def _effort(ask: Ask, value: Value) -> Effort:
    if ask.suggested is None:
        return effort_alone(value)
    if value == ask.suggested:
        return Effort(1, 0, GLANCE)
    digits = len({*value} ^ {*ask.suggested}) if isinstance(value, list) else 1
    return Effort(1, 1 + digits, GLANCE + CLICK + KEY * digits)


@dataclass
class Session:
    """One reviewer at one project. It learns whenever the answers have grown by the share
    `growth`, and by at least `fewest`."""

    project: Project
    truth: Callable[[int], Answers]  # by a case's number
    reviewer: Reviewer
    rng: np.random.Generator
    growth: float = 0.5
    fewest: int = 200
    effort: Effort = field(default_factory=Effort)
    _learned_at: int = 0

    def answer_round(self, most: int | None = None) -> bool:
        """Answer the next round, or the first so many of it. Return False if there is none."""
        asks, empty = self.project.next_round(reviewer=REVIEWER)[:most], set()
        if asks and asks[0].reason == "grid":
            self.effort = self.effort.plus(0, 1, NEW_GRID + KEY)
        for ask in (each for each in asks if each.case not in empty):
            true = self.truth(ask.case)
            # A question that applies only after a mistake finds nothing.
            value = true.get(ask.question, [] if ask.kind == "several" else None)
            if true:
                value = self.reviewer.answer(ask, value, self.rng)
                self.project.answer(ask.case, ask.question, value, reviewer=REVIEWER)
            else:
                self.project.nothing_to_describe(ask.case, reviewer=REVIEWER)
                empty.add(ask.case)
            self.effort = self.effort.plus(*_effort(ask, value))
        since = self.effort.answers - self._learned_at
        if since >= max(self.fewest, self.growth * self._learned_at):
            self.learn()
        return bool(asks)

    def learn(self) -> None:
        self._learned_at = self.effort.answers
        self.project.learn()

    def work_until(self, answers: int) -> None:
        """Answer until there are so many, and learn from them."""
        while (more := answers - self.effort.answers) > 0 and self.answer_round(more):
            pass
        self.learn()

    def close(self) -> None:
        with Store() as store:
            store.delete(store.get(self.project.name))

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the final table that a user gets, and the true one. Both have a column for each
        question that is asked, with "" where there is no value."""
        table = self.project.labels().set_index("case")
        ticks = [name for name in table if "::" in name and f"{name}_source" in table]
        rows = []
        for true in map(self.truth, table.index):
            rows.append({name: each for name, each in true.items() if isinstance(each, str)})
            for question, tick in (name.split("::") for name in ticks):
                if question in true:
                    is_there = tick in (true[question] or [])
                    rows[-1][f"{question}::{tick}"] = "yes" if is_there else "no"
        truth = pd.DataFrame(rows, table.index).fillna("")
        return table[truth.columns].fillna(""), truth

    def share_right(self) -> float:
        """Return it over the cells of the final table that have a value, or should have one."""
        final, truth = (each.to_numpy() for each in self.tables())
        return float((final == truth)[(final != "") | (truth != "")].mean())

    def rare_values_covered(self, accuracy: Accuracy) -> list[bool]:
        """Return for each rare value whether its interval holds the cases that are missed."""
        (final, truth), covered = self.tables(), []
        for each in accuracy.values:
            name = each.question.name or "class"
            has_it = truth[name] == each.value.name
            if has_it.mean() < _RARE:
                missed = (has_it & (final[name] != each.value.name)).sum()
                covered.append(bool(each.low <= missed <= each.high))
        return covered
