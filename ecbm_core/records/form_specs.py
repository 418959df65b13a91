"""A form as people write it: in Python, in a JSON file, or over HTTP.

It gives each question's `QuestionSpec` by its name, and the class as `class`. Example:

    {"margin": {"values": ["circumscribed", "not circumscribed"]},
     "edge": {"kind": "several", "values": ["angular", "spiculated"],
              "only_if": {"margin": ["not circumscribed"]}}}
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ConfigDict, ValidationError

from ecbm_core.errors import SchemaError
from ecbm_core.records.conditions import check_conditions, dependences_of
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, YES, Kind, OnlyIf, Question, question, tick
from ecbm_core.schema import LONGEST_NAME, Spec, find_name


class QuestionSpec(Spec):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Kind = "one"
    values: tuple[str, ...] = ()
    unit: str = ""  # of a number
    only_if: dict[str, tuple[str, ...]] = {}  # noqa: RUF012  # one question, and its values
    outcome: bool = False
    positive: str | None = None  # of the classes
    definition: str = ""


Specs = dict[str, QuestionSpec]


def read(form: Mapping[str, object] | str | os.PathLike[str]) -> Specs:
    """Return the questions of a form or of its file, or raise a SchemaError."""
    if isinstance(form, str | os.PathLike):
        path = Path(form).expanduser()
        try:
            return parse(path.read_bytes(), path.name)
        except OSError as error:
            raise SchemaError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    return _validated(form, "The form")


def parse(content: bytes, name: str) -> Specs:
    """Return the questions in the content of the form file called `name`."""
    try:
        return _validated(json.loads(content, object_pairs_hook=_without_repeats), name)
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"{name} is not a form in JSON: {error}.") from error


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"“{repeated[0]}” is given twice")
    return dict(pairs)


def _validated(form: object, what: str) -> Specs:
    if not isinstance(form, Mapping):
        raise SchemaError(f"{what} must give each question by its name.")
    specs = {}
    for name, given in zip(_names("The questions", list(form), 0), form.values(), strict=True):
        try:
            specs[name] = QuestionSpec.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join([name, *map(str, first["loc"])])
            raise SchemaError(f"{what} can't be read at “{place}”: {first['msg']}.") from error
    return specs


def questions_of(name: str, spec: QuestionSpec) -> list[Question]:
    """Return the new question that a spec describes; for one of several values, its ticks."""
    is_class = name.casefold() == "class"
    if why := _why_unusable(spec, is_class=is_class):
        raise SchemaError(f"“{name}” {why}")
    if spec.kind == "number":
        made = [Question(name, (), unit=" ".join(spec.unit.split()))]
    elif spec.kind == "several":
        made = [tick(name, value) for value in _names(f"The values of {name}", spec.values, 2)]
    else:
        values = _names("The classes" if is_class else f"The values of {name}", spec.values, 2)
        made = [replace(question(CLASS if is_class else name, values), ordered=spec.kind != "one")]
        if spec.positive is not None:
            find_name("one of the classes", " ".join(spec.positive.split()), values)
    only_if = next((OnlyIf(*pair) for pair in spec.only_if.items()), None)
    return [
        replace(each, only_if=only_if, is_outcome=spec.outcome, definition=spec.definition)
        for each in made
    ]


def _why_unusable(spec: QuestionSpec, *, is_class: bool) -> str:
    if is_class and spec.kind in ("several", "number"):
        return "has exactly one value on each case. Give another name to this question."
    if spec.positive is not None and not is_class:
        return "can't have a positive value. Only the class has one."
    if spec.kind == "number" and spec.values:
        return "asks for a number, so it can't have values."
    if spec.kind != "number" and spec.unit:
        return "can have a unit only if its kind is `number`."
    if len(spec.unit) > LONGEST_NAME:
        return f"can have a unit of up to {LONGEST_NAME} characters."
    if len(spec.only_if) > 1:
        return "can depend on one question only, which may depend on another."
    return "" if all(spec.only_if.values()) else "needs a value in its condition."


def form_of(specs: Specs) -> Form:
    """Return a new form, or raise a SchemaError."""
    questions = [each for name, spec in specs.items() for each in questions_of(name, spec)]
    _names("The questions and their ticks", [each.name or "class" for each in questions], 0)
    form = Form(questions)
    check_conditions(form)
    return form


def positive_in(specs: Mapping[str, QuestionSpec]) -> str | None:
    """Return the class that a form names as positive, if any."""
    return next((" ".join(each.positive.split()) for each in specs.values() if each.positive), None)


def specs_of(form: Form, positive: str | None = None) -> Specs:
    """Return a form's questions as people would write them."""
    specs = {}
    for each in form.everything:
        only_if = {}
        if found := dependences_of(form).get(each.name):
            parent = found.parent
            only_if = {parent.name or "class": found.values}
            if parent.is_tick and found.values == (YES,):
                only_if = {parent.asked_as: (parent.name_in_group,)}
        ticks = form.ticks[each.asked_as] if each.is_tick else ()
        specs[each.asked_as or "class"] = QuestionSpec(
            kind=each.kind,
            values=tuple(one.name_in_group for one in ticks) or each.value_names,
            unit=each.unit or "",
            only_if=only_if,
            outcome=each.is_outcome,
            positive=positive if each.name == CLASS else None,
            definition=each.definition,
        )
    return specs


def as_file(specs: Specs) -> bytes:
    """Return a form file that `parse` reads as these questions."""
    form = {name: spec.model_dump(exclude_defaults=True) for name, spec in specs.items()}
    return json.dumps(form, ensure_ascii=False, indent=2).encode() + b"\n"


def as_typed(classes: Sequence[str] | None, concepts: Mapping[str, Sequence[str]]) -> Form:
    """Check a person's own classes and concepts of one value, and return them as a form."""
    questions = []
    if classes:
        questions.append(question(CLASS, _names("The classes", classes, 2)))
    names = _names("The concepts", list(concepts), 0)
    for name, values in zip(names, concepts.values(), strict=True):
        if name.casefold() == "class":
            raise SchemaError("A concept can't be named 'class'. Give its values as the classes.")
        questions.append(question(name, _names(f"The values of {name}", values, 2)))
    return Form(questions)


def _names(what: str, given: Iterable[object], fewest: int) -> list[str]:
    """Return some names with their spaces tidied, or raise a SchemaError about `what` they are."""
    names = [" ".join(str(name).split()) for name in given]
    if isinstance(given, str) or len(names) < fewest:
        raise SchemaError(f"{what} must be a list of at least {fewest} names.")
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise SchemaError(f"{what} need names that are not empty and differ from each other.")
    if any(len(name) > LONGEST_NAME for name in names):
        raise SchemaError(f"{what} can have names of up to {LONGEST_NAME} characters.")
    return names
