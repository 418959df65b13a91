"""How many more answers it takes to leave only so much of what is wrong now."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ecbm_core.schema import Array

_CHECKS_AHEAD = 0.1  # the share of further answers that will be checks
_LEARNING = 0.3  # the model's mistakes fall about as the answers to this power


class Work(NamedTuple):
    """Groups of answers that could be given: `counts` of them to the question in `columns`, each of
    which puts `gains` labels right. Learning shrinks the gains of those that are `is_open`."""

    columns: Array
    counts: Array
    gains: Array
    is_open: Array

    @classmethod
    def of(cls, columns: Array, counts: Array, gains: Array | float, *, is_open: bool) -> "Work":
        return cls(*np.broadcast_arrays(columns, counts, gains, is_open))


def in_order(parts: list[Work]) -> Work:
    """Return the parts as one, with the highest gains first."""
    joined = Work(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(-joined.gains, kind="stable")
    return Work(*(each[order] for each in joined))


@dataclass(frozen=True)
class Forecast:
    """The work that is left. It takes for granted that disputes get settled."""

    work: Work  # in the order of its gains
    so_far: int | None  # answers, which say how much the model can still learn; None if it does not
    beyond_reach: float  # the share of the labels that may be wrong after all the work
    disputed: float  # the share of the labels on which people differ

    def answers(self, low: float, target: float, by_column: dict[int, float] | None = None) -> int:
        """Return the answers, to two digits, that bring the interval's `low` end to a target. They
        also leave no more of some questions' wrong labels than the shares in `by_column`."""
        # The interval's reach shrinks about as the wrong labels do.
        low += self.disputed
        allowed, wrong = (max(0, 1 - each - self.beyond_reach) for each in (target, low))
        work, kept = self.work, allowed / wrong if allowed < wrong else 1
        needed = self._needed(np.ones(len(work.counts), bool), kept)
        for column, share in (by_column or {}).items():
            needed = np.maximum(needed, self._needed(work.columns == column, share))
        answers = min(needed.sum() / (1 - _CHECKS_AHEAD), work.counts.sum())
        return int(min(work.counts.sum(), float(f"{np.ceil(answers):.2g}")))

    def _needed(self, is_part: Array, kept: float) -> Array:
        """Return how many of each group to answer, so that `kept` of a part's mistakes are left."""
        work = self.work
        counts = work.counts * is_part
        wrong, asked = counts * work.gains, np.append(0, np.cumsum(counts))
        tried = np.linspace(0, asked[-1], 2000)
        in_open, in_answered = (
            part.sum() - np.interp(tried, asked, np.append(0, np.cumsum(part)))
            for part in (wrong * work.is_open, wrong * ~work.is_open)
        )
        if self.so_far is not None:
            in_open *= (1 + tried / (1 - _CHECKS_AHEAD) / max(1, self.so_far)) ** -_LEARNING
        enough = tried[(in_open + in_answered <= kept * wrong.sum() + 1e-9).argmax()]
        return np.clip(enough - asked[:-1], 0, counts)
