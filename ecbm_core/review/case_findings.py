"""What a case's description says of each concept: its value, who chose it, and how likely it is."""

from functools import lru_cache
from typing import Literal, NamedTuple

from ecbm_core.inference.posterior import Posterior
from ecbm_core.predictions.output_map import OutputMap
from ecbm_core.predictions.predictor import labels_of
from ecbm_core.printing.blocks import percent
from ecbm_core.records import labels
from ecbm_core.records.checklists import checklists_of
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.questions import YES, Question
from ecbm_core.review.case_summary import NOTABLE_SHIFT
from ecbm_core.review.reading import Reading

# `ruled out` does not apply by what the person said, and `off` by what the model says.
ValueOrigin = Literal[
    "confirmed", "accepted", "propagated", "predicted", "none", "ruled out", "off"
]
_PERCENTS = [percent(each / 1000) for each in range(1001)]


class ShownValue(NamedTuple):
    """One concept of one case, as the screen and the PDF both give it."""

    value: str | None
    origin: ValueOrigin
    remark: str  # such as `corrected: pink → red`; empty for a plain prediction
    percents: dict[str, str]  # by value; empty where the model's are not shown


@lru_cache(maxsize=16)
def thousandths(outputs: OutputMap, posterior: Posterior) -> dict[str, dict[str, int]]:
    """Return the probability of each value of each concept that the model has a value for.

    They are cut off and not rounded, since rounding twice would move some percentages by a point.
    """
    exact, predicted = outputs.probabilities(posterior), labels_of(posterior, outputs)
    return {
        question.name: {
            value: int(1000 * exact[question.name].get(value, 0)) for value in question.value_names
        }
        for question in outputs.form.concepts
        if question.name in predicted
    }


def findings_of(reading: Reading) -> dict[str, ShownValue]:
    """Return a finding for each concept that is asked, by its name, in the form's order."""
    describer = _Describer(reading)
    return {question.name: describer.finding(question) for question in reading.questions.concepts}


class ShownNumber(NamedTuple):
    value: float | None
    origin: ValueOrigin
    remark: str


def numbers_of(reading: Reading) -> dict[str, ShownNumber]:
    """Return this person's number for each question that asks for one, by its name."""
    found, measured = {}, reading.review.measurements
    for name, question in reading.questions.numbers.items():
        if question.is_outcome:
            continue
        if reading.labels.get(name) == labels.NOT_APPLICABLE:
            found[name] = ShownNumber(None, *_why_off(reading, question))
        elif name in measured:
            remark = "you can't tell" if measured[name] is None else "your answer"
            found[name] = ShownNumber(measured[name], "confirmed", remark)
        else:
            found[name] = ShownNumber(None, "none", "")
    return found


def _why_off(reading: Reading, question: Question) -> tuple[ValueOrigin, str]:
    if reading.review.is_empty:
        return "ruled out", "nothing to describe"
    remark = f"only if {dependences_of(reading.questions)[question.name].in_words()}"
    return "ruled out" if question.name in reading.ruled_out else "off", remark


class _Describer:
    """Holds what the findings of one case share, since a form may have hundreds of concepts."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.answers = reading.review.values
        self.accepted = labels.accepted(reading.review)
        self.first = reading.first if reading.baseline else {}
        self.was = thousandths(reading.outputs, reading.baseline) if reading.baseline else {}
        self.now = thousandths(reading.outputs, reading.after) if reading.after else {}
        self.labels, self.checklists = reading.labels, checklists_of(reading.questions)
        self.next_question = reading.next_question
        doubtful = reading.after.worth_a_look if reading.after else []
        self.worth_a_look = {reading.outputs.question.get(name) for name in doubtful}

    def finding(self, question: Question) -> ShownValue:
        name = question.name
        label = self.labels.get(name, labels.NO_LABEL)
        if label is labels.NOT_APPLICABLE:
            return ShownValue(None, *_why_off(self.reading, question), {})
        value = label.value
        first = self.first.get(name, labels.NO_LABEL).value
        percents = {each: _PERCENTS[p] for each, p in self.now.get(name, {}).items()}
        if value is not None and value not in question.value_names:
            return ShownValue(value, "none", f"yours: {value} (retired)", percents)
        if self.answers.get(name) is not None:
            if self.reading.is_second_reading and first:  # the model's opinion stands beside it
                opinion = "the model agrees" if value == first else f"the model: {first}"
                return ShownValue(value, "confirmed", opinion, percents)
            remark = "confirmed by you" if value == first else f"corrected: {first} → {value}"
            return ShownValue(value, "confirmed", remark if first else "your answer", {})
        if name in self.accepted:
            inferred = self.reading.inferred.get(name, labels.NO_LABEL).value
            change = "" if inferred in (None, value) else f"; the model now says {inferred}"
            return ShownValue(value, "accepted", f"accepted{change}", percents)
        has_moved = value is not None and first not in (None, value)
        remarks = [
            "an outcome" if question.is_outcome else "",
            "check next" if name == self.next_question else "",
            "you can't tell" if name in self.answers else "",
            "worth a look" if name in self.worth_a_look else "",
            f"moved: {first} → {value}" if has_moved else self._shift(name, value),
        ]
        origin: ValueOrigin = "propagated" if has_moved else "predicted" if value else "none"
        return ShownValue(value, origin, " · ".join(filter(None, remarks)), percents)

    def _shift(self, name: str, value: str | None) -> str:
        """Word a clear change in the probability of a value that stays. A checklist shows only
        what is present, so there it is always the probability of `yes`."""
        if value is None or name not in self.was:
            return ""
        prefix = ""
        if name in self.checklists:
            value, prefix = YES, f"{YES}: "
        was, now = self.was[name][value], self.now[name][value]
        is_notable = abs(now - was) >= 1000 * NOTABLE_SHIFT
        return f"{prefix}{_PERCENTS[was]} → {_PERCENTS[now]}" if is_notable else ""
