"""One scale for the pictures of one microscope.

A scale is the width in pixels of a finder's ruler: something of a fixed size that the pictures
show, such as a red cell.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecbm_core.errors import DataError

_ALIKE = math.log(1.2)
_APART = math.log(1.4)  # the next objective is at least 1.5 times as strong
_SURE = 0.5


class Scale(NamedTuple):
    """What one picture says by itself."""

    width: float
    confidence: float  # from 0 to 1

    @property
    def is_sure(self) -> bool:
        return self.confidence >= _SURE


def commonest(measured: Sequence[Scale]) -> float:
    """Return the median of the largest cluster of these scales."""
    order = np.argsort([each.width for each in measured])
    logs = np.log([each.width for each in measured])[order]
    weights = np.array([each.confidence for each in measured])[order] ** 2 + 1e-6
    totals = np.append(0, weights.cumsum())
    first, last = (np.searchsorted(logs, logs + reach) for reach in (-_ALIKE, _ALIKE))
    best = (totals[last] - totals[first]).argmax()
    middle = np.searchsorted(totals, (totals[first[best]] + totals[last[best]]) / 2) - 1
    return float(np.exp(logs[middle]))


def follows(own: Scale, usual: float) -> bool:
    """Return whether a picture takes its set's scale: it does unless it plainly has another."""
    return not own.is_sure or abs(math.log(own.width / usual)) <= _APART


def shared(measured: Sequence[Scale]) -> list[float]:
    """Return the scale to use for each picture of a set. Those that were taken through another
    objective share one of their own."""
    widths = [0.0] * len(measured)
    left = list(range(len(measured)))
    while left:
        usual = commonest([measured[place] for place in left])
        for place in left:
            widths[place] = usual if follows(measured[place], usual) else 0
        left = [place for place in left if not widths[place]]
    return widths


def check(width: float | None, ruler: str) -> None:
    """Refuse a scale that a person has given, if no picture could have it."""
    if width is not None and not 2 <= width <= 2000:
        raise DataError(f"A {ruler} must be from 2 to 2,000 pixels across, not {width:g}.")


def scale_in_words(ruler: str, widths: Sequence[float], *, is_given: bool) -> str:
    """Return a sentence about the magnification, from the scale of each image."""
    if not widths:
        return ""
    least, most = round(min(widths)), round(max(widths))
    across = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    how = "as a person gave it" if is_given else "as the model measured it"
    return f"A {ruler} is {across} pixels across, {how}."
