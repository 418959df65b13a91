"""What one person's answers did to a case, in a sentence or two."""

from collections import defaultdict
from collections.abc import Iterable

from ecbm_core.printing.blocks import percent
from ecbm_core.records.checklists import checklists_of, name_within_group, title_and_value
from ecbm_core.records.labels import NO_LABEL, answered
from ecbm_core.records.questions import CLASS, YES, label_of
from ecbm_core.review.reading import Reading
from ecbm_core.schema import sentence_case

NOTABLE_SHIFT = 0.05  # of a probability


def summary(reading: Reading) -> str:
    """Return, for example, `You set crest to yes. The class changed from wren to jay.`

    It is empty without a model or an answer. Where the model now differs from what the person
    accepted, its changes are left out, since the accepted values stand.
    """
    if reading.review.is_empty:
        return "You found nothing to describe here."
    actions = _actions(reading) if reading.after else ""
    if not actions:
        return ""
    if reading.overruled:
        return f"You {actions}."
    return f"You {actions}. {sentence_case(_effects(reading))}."


def _actions(reading: Reading) -> str:
    """Word what the person corrected and what they confirmed."""
    corrected: dict[str, list[str]] = defaultdict(list)
    confirmed: dict[str, None] = {}
    answers = answered(reading.review)
    for name in reading.questions.by_name:
        if name not in answers or name not in reading.outputs.source:
            continue
        question = reading.questions.by_name[name]
        if question.is_tick:
            ticks = reading.questions.ticks[question.asked_as]
            title = _in_prose(label_of(question.asked_as))
            present = [name_within_group(q) for q in ticks if answers.get(q.name) == YES]
            if all(answers.get(q.name) == reading.first.get(q.name, NO_LABEL).value for q in ticks):
                confirmed[title] = None
            else:
                corrected[title] = [_joined(present)]
            continue
        if name == CLASS:
            title, value = "the class", _in_prose(answers[name])
        else:
            title, value = title_and_value(reading.questions, name, answers[name])
        if answers[name] == reading.first.get(name, NO_LABEL).value:
            confirmed[_in_prose(title)] = None
        else:
            corrected[_in_prose(title)].append(value)
    clauses = []
    if corrected:
        settings = [f"{title} to {', '.join(values)}" for title, values in corrected.items()]
        clauses.append(f"set {_listed(settings, 'more')}")
    if others := [title for title in confirmed if title not in corrected]:
        clauses.append(f"confirmed {_listed(others, 'more')}")
    return ", and ".join(clauses)


def _effects(reading: Reading) -> str:
    """Word what the model changed because of the answers. Only the first change has the verb."""
    assert reading.before and reading.after
    changes = [
        f"{_in_prose(title)} {'to' if place else 'changed to'} {value}"
        for place, (title, value) in enumerate(_moved_concepts(reading).items())
    ]
    clauses = [_listed(changes, "more changed too")] if changes else []
    value, source, _ = reading.labels.get(CLASS, NO_LABEL)
    if value and source != "confirmed" and reading.first_class not in (None, value):
        link = "from" if changes else "changed from"
        clauses.append(
            f"the class {link} {_in_prose(reading.first_class or '')} to {_in_prose(value)}"
        )
    elif value in reading.classes and source != "confirmed":
        was, now = reading.classes[value]
        if abs(now - was) >= NOTABLE_SHIFT:
            clauses.append(f"{_in_prose(value)} went from {percent(was)} to {percent(now)}")
    if reading.before.is_described and not reading.after.is_described:
        clauses.append("the model has not learned the concepts of this class")
    return ", and ".join(clauses) or "no other value changed"


def _moved_concepts(reading: Reading) -> dict[str, str]:
    """Return the new value of each concept or checklist that the answers moved, by its label.
    Those that moved furthest come first."""
    moved = [
        (name, label)
        for name, label in reading.inferred.items()
        if name != CLASS and label.source == "propagated" and name in reading.first
        if reading.labels[name].value
    ]
    moved.sort(
        key=lambda item: -(item[1].probability or 0) - (reading.first[item[0]].probability or 0)
    )
    values = {name: label.value for name, label in reading.labels.items()}
    found = {}
    for name, label in moved:
        checklist = checklists_of(reading.questions).get(name)
        if checklist is None:
            found[reading.questions.by_name[name].label] = label.value or ""
            continue
        present = checklist.present(values)
        # A line that now holds just what the person ticked is no news to them.
        if not present or any(member.name not in reading.review.answers for member in present):
            found[checklist.label] = _joined(map(name_within_group, present))
    return found


def _joined(names: Iterable[str]) -> str:
    return " + ".join(names) or "none"


def _in_prose(name: str) -> str:
    """Return a name as it stands in a sentence. `Neutrophil` loses its capital within a sentence;
    `BCC` and `Blue Jay` keep theirs."""
    return name.lower() if name[1:].islower() else name


def _listed(phrases: list[str], rest: str) -> str:
    """Return `a, b and c`; with more than three, `a, b and 2 <rest>`."""
    if len(phrases) == 1:
        return phrases[0]
    if len(phrases) > 3:
        phrases = [*phrases[:2], f"{len(phrases) - 2} {rest}"]
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}"
