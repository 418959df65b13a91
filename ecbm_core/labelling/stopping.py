"""When labelling can stop. The Label page and Progress both say what this says."""

from dataclasses import dataclass

from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.labelling.rare_values import ValueCount
from ecbm_core.store.settings import LearningSettings


@dataclass(frozen=True)
class WhatIsLeft:
    is_at_target: bool  # the whole interval of the share that is right
    values: list[ValueCount]  # of which too many cases may still be missed, the worst first
    numbers: int  # that are still to be measured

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


def what_is_left(accuracy: Accuracy, settings: LearningSettings) -> WhatIsLeft:
    short = [each for each in accuracy.values if each.least_found < settings.to_find(each.value)]
    return WhatIsLeft(
        is_at_target=accuracy.is_measured and accuracy.low >= settings.target,
        values=sorted(short, key=lambda each: (each.least_found, -each.high)),
        numbers=accuracy.to_measure,
    )
