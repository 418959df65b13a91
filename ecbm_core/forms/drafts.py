"""Questions read from pasted text, to be shown before they are saved."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ecbm_core.data.tables.sheets import loose
from ecbm_core.errors import SchemaError
from ecbm_core.forms import question_edits
from ecbm_core.records.form import CLASS, Question, question
from ecbm_core.schema import YES_NO

_BULLET = re.compile(r"([-*+–—] |[•◦▪●○·☐☑✓]|\[[ xX]?\]|\(?(\d{1,3}|[a-z])[.)]\s)\s*")
_RULE = re.compile(r"[-=_*|:\s]*")  # a blank line, or one that only draws
_BEFORE_DEFINITION = re.compile(r"\s(?:--|—|#|//)\s")
# The ways to put a name before its values. The first that fits counts.
_NAMED = [
    re.compile(pattern)
    for pattern in (
        r"(?P<name>.+?)\s*(?<!:)(?::(?!\S)|：)\s*(?P<values>.*)",
        r"(?P<name>.+?)\s*[(\[](?P<values>[^()\[\]]+[,;/|<][^()\[\]]+)[)\]]\??",
        r"(?P<name>.+?\?)\s+(?P<values>.+)",
        r"(?P<name>.+?)\s*(?:(?<![<>])=|\s[-–]\s)\s*(?P<values>.+[,;/|<].+)",
        r"(?P<name>[^:]+):(?P<values>[^:]+[,;/|<].+)",
    )
]
_NOT_IN_BRACKETS = r"(?![^(]*\))"
# What may stand between values, and whether it orders them. The first that is found counts.
_BETWEEN_VALUES = [
    (re.compile(f"(?:{pattern}){_NOT_IN_BRACKETS}"), direction)
    for pattern, direction in (
        (r"[;|；]", 0),
        (r",\s+(?:or\s+)?|[，、]", 0),
        (r"\s<\s", 1),
        (r"\s>\s", -1),
        (",", 0),
        (r"\s/\s|\sor\s", 0),
        (r"(?<=\S)<", 1),
        ("/", 0),
    )
]
_TITLES = {"question", "questions", "criterion", "criteria", "concept", "concepts", "name"}
_CLASS_NAMES = {"class", "classes"}


@dataclass
class Drafts:
    questions: list[Question] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what must be put right first
    notes: list[str] = field(default_factory=list)  # what was left out, or may be meant otherwise

    def add(self, new: Question, where: str) -> None:
        try:
            new = question_edits.checked(new)
        except SchemaError as error:
            self.problems.append(f"{where}: {error}")
            return
        if question_edits.why_taken(new.name, self.questions):
            self.problems.append(f"{where}: “{new.label}” is given twice.")
        else:
            self.questions.append(new)


class _Line(NamedTuple):
    number: int
    depth: tuple[int, bool]  # its indent, and whether it has a bullet
    text: str  # without its bullet and its definition
    name: str
    values: list[str]
    ordered: bool
    definition: str


def from_text(text: str) -> Drafts:
    """Read questions from pasted text: one per line, or a name with its values listed below it. A
    bare line is a yes/no question."""
    numbered = enumerate(text.replace("\xa0", " ").splitlines(), 1)
    lines = [_read_line(number, line) for number, line in numbered if not _RULE.fullmatch(line)]
    drafts = Drafts()
    while lines:
        line = lines.pop(0)
        where = f"Line {line.number}"
        below = [] if line.values else _listed_below(line, lines)
        is_header = line.values and loose(line.values[0]).startswith(("value", "option", "answer"))
        is_title = loose(line.name) in _TITLES and (is_header or not line.values)
        if is_title or any(each.values for each in below):
            drafts.notes.append(f"{where} was taken as a heading.")
            continue
        if below:
            line = line._replace(values=[each.text for each in below])
            del lines[: len(below)]
        if not line.values and (line.text.endswith(":") or line.text.count(" < ") > 1):
            drafts.problems.append(f"{where}: write a name, a colon, and then its values.")
            continue
        if not line.values and "," in line.name:
            drafts.notes.append(
                f"{where} was taken as one yes/no question. If these are values, put a name and a "
                "colon before them."
            )
        drafts.add(_question_of(line), where)
    return drafts


def _question_of(line: _Line) -> Question:
    name = CLASS if loose(line.name) in _CLASS_NAMES else line.name
    is_yes_no = not line.values or sorted(map(str.casefold, line.values)) in ([*YES_NO], ["n", "y"])
    bare = question(name, YES_NO if is_yes_no else line.values)
    return replace(bare, ordered=line.ordered, definition=line.definition)


def _listed_below(heading: _Line, following: list[_Line]) -> list[_Line]:
    """Return the lines that are set in under a heading or, after a colon, the bare ones next to
    it."""
    below: list[_Line] = []
    for line in following:
        is_next = line.number == heading.number + len(below) + 1
        is_bare = not line.values and not line.text.endswith(":")
        if line.depth <= heading.depth and not (heading.text.endswith(":") and is_next and is_bare):
            break
        below.append(line)
    return below


def _read_line(number: int, line: str) -> _Line:
    indent = len(line.expandtabs()) - len(line.expandtabs().lstrip())
    text = line.strip().replace("**", "")
    bullet = _BULLET.match(text)
    text = text[bullet.end() :] if bullet else text.removeprefix("#").lstrip("# ")
    depth = indent, bool(bullet)
    in_cells = [cell.strip() for cell in text.split("|" if text.startswith("|") else "\t")]
    name, *rest = [cell for cell in in_cells if cell] or [""]
    if rest:
        values, ordered = _values_in(rest[0])
        if len(values) > 1:  # one cell lists them, and any further cell explains
            return _Line(number, depth, text, name.rstrip(":"), values, ordered, " ".join(rest[1:]))
        return _Line(number, depth, text, name.rstrip(":"), rest, False, "")
    text, *definition = _BEFORE_DEFINITION.split(name, maxsplit=1)
    named = next(filter(None, (pattern.fullmatch(text) for pattern in _NAMED)), None)
    values, ordered = _values_in(named["values"]) if named else ([], False)
    name = named["name"] if named else text
    return _Line(number, depth, text, name, values, ordered, "".join(definition).strip())


def _values_in(text: str) -> tuple[list[str], bool]:
    """Return the values that a text lists, and whether they are ordered."""
    text = text.strip().removesuffix(".")
    if re.fullmatch(r"[(\[][^()\[\]]*[)\]]", text):
        text = text[1:-1]
    between, direction = next(
        (each for each in _BETWEEN_VALUES if each[0].search(text)), _BETWEEN_VALUES[0]
    )
    values = [value for part in between.split(text) if (value := part.strip(' "“”'))]
    return values[:: direction or 1], direction != 0
