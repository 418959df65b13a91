"""Why this class, in a project's names and in words, for the Review page and the case's PDF."""

import math
from typing import NamedTuple

from ecbm_core.errors import DataError
from ecbm_core.explain import reasons
from ecbm_core.inference.posterior import Posterior
from ecbm_core.model.case import Case
from ecbm_core.records.checklists import title_and_value
from ecbm_core.records.questions import CLASS
from ecbm_core.review.reading import Reading

_TOP_EVIDENCE = 5


class WeighedFinding(NamedTuple):
    label: str
    weight: float  # log-odds

    @property
    def words(self) -> str:
        if abs(self.weight) < math.log(1.05):
            return "no effect"
        is_huge = abs(self.weight) > math.log(1000)
        times = ">1,000" if is_huge else f"{float(f'{math.exp(abs(self.weight)):.2g}'):,g}"
        return f"{times}× {'against' if self.weight < 0 else 'for'}"


class WordedFlip(NamedTuple):
    changes: list[str]
    new_class: str
    fewest: bool  # every smaller set was tried


class Why(NamedTuple):
    leader: str
    runner_up: str
    parts: list[WeighedFinding]
    total: WeighedFinding
    is_fixed: bool  # a person set the class
    flip: WordedFlip | None

    @property
    def title(self) -> str:
        return f"What makes {self.leader} more or less likely than {self.runner_up}"

    @property
    def what_would_change_it(self) -> str:
        if self.is_fixed:
            return "You set the class, which is not counted as evidence here."
        if self.flip is None:
            return "No set of up to four changes was found that changes the class."
        fewest = "The fewest changes" if self.flip.fewest else "The fewest changes found"
        return f"{fewest} that make it {self.flip.new_class}: {'; '.join(self.flip.changes)}."


def explain(reading: Reading, against: str | None = None) -> Why:
    """Weigh the leading class against the runner-up, or against the class named `against`."""
    case, after = reading.predicted()
    if not reading.classes:
        raise DataError("The model does not predict a class here.")
    evidence = reasons.evidence(case, after, _rival(reading, after, against))
    is_fixed = after.class_source == "confirmed"
    return Why(
        leader=class_today(reading, evidence.leader),
        runner_up=class_today(reading, evidence.runner_up),
        parts=_parts(reading, evidence),
        total=WeighedFinding("All together", evidence.total),
        is_fixed=is_fixed,
        flip=None if is_fixed else _flip(reading, case, after),
    )


def named(reading: Reading, concept: str, value: str, verb: str = "") -> str | None:
    """Return a concept and a value of the model's under their present names; None if either is
    retired."""
    question = reading.outputs.question.get(concept, "")
    today = question and reading.outputs.value_name(question, value)
    if not today:
        return None
    title, words = title_and_value(reading.questions, question, today)
    return f"{title}: {verb}{words}"


def class_today(reading: Reading, models_class: str) -> str:
    return reading.outputs.value_name(CLASS, models_class) or "a retired class"


def class_in_model(reading: Reading, name: str | None) -> str | None:
    return next(iter(reading.outputs.models_values(CLASS, name)), None)


def _parts(reading: Reading, evidence: reasons.Evidence) -> list[WeighedFinding]:
    """Return the strongest concepts by name, then the others together, then the image."""
    assert reading.before and reading.after
    parts: list[WeighedFinding] = []
    rest = []
    for name, weight in sorted(evidence.concepts.items(), key=lambda item: -abs(item[1])):
        # An open concept's evidence is what the image shows, wherever answers have moved it.
        is_moved = reading.after.sources[name] == "propagated"
        value = (reading.before if is_moved else reading.after).values[name]
        label = value and named(reading, name, value, "looks " if is_moved else "")
        if label and len(parts) < _TOP_EVIDENCE:
            parts.append(WeighedFinding(label, weight))
        else:
            rest.append(weight)
    if rest:
        parts.append(WeighedFinding(f"{len(rest)} other concepts", sum(rest)))
    return [*parts, WeighedFinding("The image itself", evidence.image)]


def _flip(reading: Reading, case: Case, after: Posterior) -> WordedFlip | None:
    """Return the fewest changes that change the class. None if there are none, or they take
    something retired, or lead to the same merged class."""
    flip = reasons.fewest_changes(case, after)
    if flip is None:
        return None
    changes = [named(reading, *change) for change in flip.changes.items()]
    new_class = reading.outputs.value_name(CLASS, flip.new_class)
    if not (all(changes) and new_class) or new_class == class_today(reading, after.top_class):
        return None
    return WordedFlip(list(filter(None, changes)), new_class, flip.fewest)


def _rival(reading: Reading, after: Posterior, wanted: str | None) -> str | None:
    """Return the model's class to weigh the leader against. None leaves it to be the runner-up."""
    leader = class_today(reading, after.top_class)
    if wanted != leader and (rival := class_in_model(reading, wanted)):
        return rival
    if reading.outputs.is_verbatim:
        return None
    others = reading.classes.keys() - {leader}
    if not others:
        raise DataError("The model knows none of the other classes.")
    likeliest = max(others, key=lambda name: (reading.classes[name].now, reading.classes[name].was))
    return class_in_model(reading, likeliest)
