"""When labelling can stop. The rounds, the Label page and Progress all go by this."""

import math
from dataclasses import dataclass

import numpy as np

from ecbm_core.labelling.forecast import Forecast
from ecbm_core.labelling.rare_values import ValueCount
from ecbm_core.store.settings import LearningSettings

_FEWEST_AHEAD = 20  # answers; the interval moves by chance as much as so many move it


@dataclass(frozen=True)
class WhatIsLeft:
    is_at_target: bool  # the whole interval of the share that is right
    values: list[ValueCount]  # of which too many cases may still be missed, the worst first
    numbers: int  # that are still to be measured; no model gives those
    # About so many more until `can_stop`. None until there is a figure, and 0 if none is of use.
    answers: int | None

    @property
    def can_stop(self) -> bool:
        return self.is_at_target and not self.values and not self.numbers

    def in_words(self) -> str:
        """Say what stands between a target that is reached and stopping."""
        if self.can_stop:
            return "You can stop."
        if not self.values:
            return f"Numbers still to measure: {self.numbers:,}."
        first, *others = self.values
        more = f", and {len(others):,} more" if others else ""
        return f"But too many cases may still be missed of “{first.label}”{more}."


def what_is_left(
    low: float,
    values: list[ValueCount],
    numbers: int,
    forecast: Forecast,
    settings: LearningSettings,
) -> WhatIsLeft:
    """Compare a measured project with its targets. `low` is the lower end of its share that is
    right, and `numbers` are missing."""
    short = [each for each in values if each.least_found < settings.to_find(each.value)]
    short.sort(key=lambda each: (each.least_found, -each.high))
    is_at_target, answers = low >= settings.target, numbers
    lacks_answers = low + forecast.disputed < settings.target
    if lacks_answers or (short and is_at_target):
        kept: dict[int, float] = {}
        for each in short:
            may_be_missed = int(each.cases * (1 / settings.to_find(each.value) - 1)) + 0.5
            kept[each.column] = min(kept.get(each.column, 1), may_be_missed / (each.high + 0.5))
        ahead = max(_FEWEST_AHEAD, forecast.answers(low, settings.target, kept))
        is_of_use = np.isin(forecast.work.columns, list(kept)) | lacks_answers
        answers += min(ahead, math.ceil(forecast.work.counts[is_of_use].sum()))
    return WhatIsLeft(is_at_target, short, numbers, answers)
