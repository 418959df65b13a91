"""Questions that are not saved yet, and how pasted text becomes them.

A line that is plainly one question is read as that. Any other comes with its possible readings,
and a person picks one: nothing is guessed from its words.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from pydantic import Field

from ecbm_core.data.tables.sheets import loose
from ecbm_core.errors import SchemaError
from ecbm_core.forms import pasted_lines, question_edits
from ecbm_core.forms.pasted_lines import Line
from ecbm_core.records import form_specs
from ecbm_core.records.form import Form
from ecbm_core.records.form_specs import QuestionSpec
from ecbm_core.records.questions import Kind, Question
from ecbm_core.schema import YES_NO

_TITLES = {"question", "questions", "criterion", "criteria", "concept", "concepts", "name"}
_RANGE = re.compile(r"(\d{1,2})\s*[-–]\s*(\d{1,2})")
_MOST_STEPS = 12  # of a scale that is given by its ends
_LONGEST_UNIT = 12  # characters; anything longer is a remark
_MOST_CONDITIONS = 4  # that are offered for a line
_loose = lru_cache(maxsize=20_000)(loose)  # each line is compared with every other

Condition = dict[str, tuple[str, ...]]  # as `only_if` in a form file


class Draft(QuestionSpec):
    name: str  # the class is named `class`
    values: tuple[str, ...] = Field(default=(), max_length=10_000)
    group: str | None = None

    def questions(self) -> list[Question]:
        """Return its new question, or the ticks of it; or raise a SchemaError."""
        made = form_specs.questions_of(self.name, self)
        return [question_edits.checked(replace(q, group=q.group or self.group)) for q in made]


class Proposal(NamedTuple):
    """A draft, with the choices that must be made before it can be added."""

    draft: Draft
    readings: Sequence[Draft] = ()  # the first is `draft`
    conditions: Sequence[Condition] = ()  # that it may have, besides none
    line: str = ""  # as it was pasted


@dataclass
class Drafts:
    questions: list[Proposal] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what must be put right first
    notes: list[str] = field(default_factory=list)  # what was left out


def from_specs(specs: form_specs.Specs) -> Drafts:
    """Return the questions of a form file."""
    named = {"class" if name.casefold() == "class" else name: spec for name, spec in specs.items()}
    drafts = [Proposal(Draft(name=name, **spec.model_dump())) for name, spec in named.items()]
    for each in drafts:
        each.draft.questions()
    return Drafts(drafts)


def from_form(form: Form, positive: str | None = None) -> Drafts:
    """Return the questions of a model or of a project, with their kinds and conditions."""
    groups = {question.name: question.group for question in form}
    specs = form_specs.specs_of(form, positive).items()
    made = (Draft.model_construct(name=n, group=groups.get(n), **vars(spec)) for n, spec in specs)
    return Drafts(list(map(Proposal, made)))


def from_text(text: str, present: Mapping[str, QuestionSpec] | None = None) -> Drafts:
    """Read questions from pasted text: one per line, or a name with its values listed below it.
    A condition may be about one of the `present` questions."""
    drafts = Drafts()
    known: dict[str, QuestionSpec] = {}
    found = []
    for line, above in _questions_among(pasted_lines.lines_of(text), drafts):
        try:
            readings, is_plain = _readings(line, set(map(str.casefold, known)))
        except SchemaError as error:
            drafts.problems.append(f"Line {line.number}: {error}")
            continue
        known[readings[0].name] = readings[0]
        found.append((line, above, readings, is_plain))
    for line, above, readings, is_plain in found:
        draft = readings[0]
        others = {n: spec for n, spec in {**(present or {}), **known}.items() if n != draft.name}
        conditions = _conditions(line, draft, others)
        if above:  # it is set in below a value of another question
            listing = [name for name, spec in known.items() if above in spec.values]
            conditions = [{name: (above,)} for name in listing if name != draft.name] or conditions
        offered = conditions[:_MOST_CONDITIONS] if draft.name != "class" else []
        drafts.questions.append(Proposal(draft, [] if is_plain else readings, offered, line.text))
    return drafts


def _questions_among(
    lines: list[Line], drafts: Drafts, above: str = ""
) -> Iterator[tuple[Line, str]]:
    """Yield each question's line with its values, and any value that it is set in below."""
    while lines:
        line = lines.pop(0)
        below = [] if line.values and line.is_plain else _listed_below(line, lines)
        listed = [each for each in below if each.depth <= below[0].depth]
        is_header = line.values and loose(line.values[0]).startswith(("value", "option", "answer"))
        is_title = loose(line.name) in _TITLES and (is_header or not line.values)
        if is_title or any(each.values and each.is_plain for each in listed):
            drafts.notes.append(f"Line {line.number} was taken as a heading.")
            continue
        if not below:
            yield line, above
            continue
        del lines[: len(below)]
        name = line.text.rstrip(":：") if line.values else line.name
        values, may_be_several = (
            [each.text.rstrip(":") for each in listed],
            line.may_be_several or listed[0].may_be_several,
        )
        yield (
            line._replace(name=name, values=values, is_plain=True, may_be_several=may_be_several),
            above,
        )
        for value, text in zip(listed, values, strict=True):
            after = below[below.index(value) + 1 :]
            deeper = after[: next((i for i, each in enumerate(after) if each in listed), None)]
            if deeper and not any(each.values and each.is_plain for each in deeper):  # more values
                heading = value._replace(name=f"{name}, {text}", values=[], may_be_several=True)
                deeper.insert(0, heading)
            yield from _questions_among(deeper, drafts, text)


def _listed_below(heading: Line, following: list[Line]) -> list[Line]:
    """Return the lines that are set in under a heading or, after a colon, the bare ones next to
    it."""
    below: list[Line] = []
    for line in following:
        is_next = line.number == heading.number + len(below) + 1
        is_bare = not line.values and not line.text.endswith(":")
        if line.depth <= heading.depth and not (heading.text.endswith(":") and is_next and is_bare):
            break
        below.append(line)
    return below


def _readings(line: Line, taken: set[str]) -> tuple[list[Draft], bool]:
    """Return what a line may mean, and whether it plainly means the first. Raise a SchemaError if
    it can mean nothing."""
    if not line.values and line.text.count(" < ") > 1:
        raise SchemaError("write a name, a colon, and then its values.")
    name, remarks = pasted_lines.without_brackets(line.name)
    values, trailing = pasted_lines.without_remark(line.values)
    if loose(name) in ("class", "classes"):
        name = "class"
    if name.casefold() in taken:
        if name == line.name and line.is_plain:
            raise SchemaError(f"“{name}” is given twice.")
        name = next(
            f"{name} {n}" for n in itertools.count(2) if f"{name.casefold()} {n}" not in taken
        )

    def reading(kind: Kind, listed: Sequence[str], said: Sequence[str], unit: str = "") -> Draft:
        definition = "; ".join(filter(None, [*said, line.definition]))
        return Draft.model_construct(
            name=name, kind=kind, values=tuple(listed), unit=unit, definition=definition
        )

    if sorted(map(str.casefold, values)) in ([*YES_NO], ["n", "y"]):
        return _usable([reading("one", YES_NO, remarks + trailing)]), True
    kinds: list[Kind] = ["ordered"] if line.ordered else ["one", "several", "ordered"]
    kinds = [kind for kind in kinds if name != "class" or kind != "several"]
    if len(values) > 1:
        readings = [reading(kind, values, remarks + trailing) for kind in kinds]
        readings += [reading(kinds[0], line.values, remarks)] * bool(trailing)
        if not line.is_plain:
            aside = [*remarks, line.text.removeprefix(line.name).strip(" ([（-–）])?")]
            readings += [reading("one", YES_NO, aside), reading("number", (), aside, _unit(aside))]
        are_steps = look_like_steps(values) and not line.ordered
        is_doubtful = remarks or trailing or line.may_be_several or are_steps
        return _usable(readings), line.is_plain and not is_doubtful

    said = [*remarks, *line.values]
    readings = []
    for remark in [*said, line.definition]:
        if listed := _as_list(remark):
            rest = [each for each in said if each != remark]
            readings += [reading(kind, listed, rest) for kind in kinds]
    unit = _unit(said)
    number = reading("number", (), [each for each in said if each != unit], unit)
    yes_no = reading("one", YES_NO, said)
    return _usable([*readings, *([number, yes_no] if unit else [yes_no, number])]), False


def look_like_steps(values: Sequence[str]) -> bool:
    """Return whether values may be the steps of a scale, since most of them have a number."""
    return len(values) > 2 and 2 * sum(bool(re.search(r"\d", v)) for v in values) > len(values)


def _usable(readings: list[Draft]) -> list[Draft]:
    """Return those that make a question, or raise the first one's SchemaError."""
    readings[0].questions()
    return [each for each in readings if each.name != "class" or each.kind != "number"]


def _unit(remarks: Sequence[str]) -> str:
    """Return the first remark that is short enough for a unit, and is no range of numbers."""
    short = (each for each in remarks if len(each) <= _LONGEST_UNIT and not each[:1].isdigit())
    return next(short, "")


def _as_list(remark: str) -> list[str]:
    """Return the values that a remark may list: with signs between them, as a range of whole
    numbers, or as two words with one between them, which may be any language's "or"."""
    values, _ = pasted_lines.values_in(remark)
    if ends := _RANGE.fullmatch(remark):
        steps = range(int(ends[1]), int(ends[2]) + 1)
        values = list(map(str, steps)) if len(steps) <= _MOST_STEPS else []
    elif len(values) < 2 and len(words := remark.split()) == 3:
        values = words[::2]
    are_distinct = len(set(map(str.casefold, values))) == len(values)
    return values if len(values) > 1 and are_distinct else []


def _conditions(line: Line, draft: Draft, others: Mapping[str, QuestionSpec]) -> list[Condition]:
    """Return the conditions that a line may have, since it mentions another question or a value of
    one. Each comes with its opposite, because a "not" beside the value is not understood."""
    said = loose(f"{line.name} ; {draft.definition}")

    def is_said(words: str, text: str = said) -> bool:
        if _loose(words) not in text:
            return False
        return bool(re.search(rf"(?<![a-z\d]){re.escape(_loose(words))}(?![a-z\d])", text))

    found: list[Condition] = []
    for name, spec in others.items():
        is_named = is_said(name, said.removeprefix(_loose(name)))
        telling = [v for v in spec.values if is_named or (len(v) > 2 and v not in YES_NO)]
        named = [value for value in telling if is_said(value)]
        named = [v for v in named if not any(v != w and is_said(v, loose(w)) for w in named)]
        if spec.kind == "several":
            found += [{name: (value,)} for value in named]
        elif named:
            rest = tuple(value for value in spec.values if value not in named)
            found += [{name: values} for values in (tuple(named), rest) if rest]
        elif is_named:
            found += [{name: (value,)} for value in reversed(spec.values)]
    return found
