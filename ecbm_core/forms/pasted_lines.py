"""Pasted text as lines, each split by its punctuation into a name, values and remarks.

No word is interpreted, so that a form in any language is read alike. Punctuation that could mean
several things is only noted here, and `drafts.py` turns it into a choice.
"""

import re
from typing import NamedTuple

_BULLET = re.compile(r"([-*+–—] |[•◦▪●○·☐☑✓]|\[[ xX]?\]|\(?(\d{1,3}|[a-z])[.)]\s)\s*")
_RULE = re.compile(r"[-=_*|:\s]*")  # a blank line, or one that only draws
_BOXES = ("☐", "☑", "✓", "[")  # bullets that suggest ticking several
_BLANK = re.compile(r"_{2,}|\.{4,}|…+")  # a place to write in
_BEFORE_DEFINITION = re.compile(r"\s(?:--|—|#|//)\s")
_BRACKETS = re.compile(r"\s*[(\[（]([^()\[\]（）]+)[)\]）]")
_REMARK = re.compile(r"(.+?)(?:\s*[(\[（]([^()\[\]（）]+)[)\]）]|(?:\s[-–]|(?<=\w{4})\.)\s(\D.*))")
# The ways to put a name before its values, and whether nothing else can be meant. The first that
# fits counts.
_NAMED = [
    (re.compile(pattern), is_plain)
    for pattern, is_plain in (
        (r"(?P<name>.+?)\s*(?<!:)(?::(?!\S)|：)(?![^(]*\))\s*(?P<values>.*)", True),
        (r"(?P<name>.+?)\s*[(\[（](?P<values>[^()\[\]]+[,;/|<，、][^()\[\]]+)[)\]）]\??", False),
        (r"(?P<name>.+?[?？])\s+(?P<values>.+)", True),
        (r"(?P<name>.+?)\s*(?<![<>])=\s*(?P<values>.+[,;/|<].+)", True),
        (r"(?P<name>.+?)\s[-–]\s(?![^(]*\))\s*(?P<values>.+)", False),
        (r"(?P<name>[^:]+):(?P<values>[^:]+[,;/|<].+)", True),
    )
]
_NOT_IN_BRACKETS = r"(?![^(]*\))"
# What may stand between values, and whether it orders them. The first that is found counts.
_BETWEEN_VALUES = [
    (re.compile(f"(?:{pattern}){_NOT_IN_BRACKETS}"), direction)
    for pattern, direction in (
        (r"[;|；☐□]", 0),
        (r",\s+(?:or\s+)?|[，、]", 0),
        (r"\s<\s", 1),
        (r"\s>\s", -1),
        (",", 0),
        (r"\s/\s|\sor\s", 0),
        (r"(?<=\S)<", 1),
        ("/", 0),
    )
]


class Line(NamedTuple):
    number: int
    depth: tuple[int, bool]  # its indent, and whether it has a bullet
    text: str  # without its bullet and its definition
    name: str
    values: list[str]
    ordered: bool = False
    definition: str = ""
    is_plain: bool = True  # False if what was taken as its values may be a remark
    may_be_several: bool = False  # its layout suggests that several values can be ticked


def lines_of(text: str) -> list[Line]:
    """Return the lines that say something."""
    numbered = enumerate(text.replace("\xa0", " ").splitlines(), 1)
    return [_read(number, line) for number, line in numbered if not _RULE.fullmatch(line)]


def _read(number: int, line: str) -> Line:
    indent = len(line.expandtabs()) - len(line.expandtabs().lstrip())
    text = _BLANK.sub("", line.replace("**", "")).strip()
    may_be_several = text.startswith(_BOXES) or bool(re.search(r"[☐□]|\[ \]", text))
    bullet = _BULLET.match(text)
    text = text[bullet.end() :] if bullet else text.removeprefix("#").lstrip("# ")
    in_cells = [cell.strip() for cell in text.split("|" if text.startswith("|") else "\t")]
    name, *rest = [cell for cell in in_cells if cell] or [""]
    read = Line(
        number, (indent, bool(bullet)), text, name.rstrip(":"), rest, may_be_several=may_be_several
    )
    if rest:
        values, ordered = values_in(rest[0])
        if len(values) > 1:  # one cell lists them, and any further cell explains
            return read._replace(values=values, ordered=ordered, definition=" ".join(rest[1:]))
        return read
    text, *definition = _BEFORE_DEFINITION.split(name, maxsplit=1)
    read = read._replace(text=text, name=text, definition="".join(definition).strip())
    for pattern, is_plain in _NAMED:
        if named := pattern.fullmatch(text):
            values, ordered = values_in(named["values"])
            return read._replace(
                name=named["name"], values=values, ordered=ordered, is_plain=is_plain
            )
    return read


def without_brackets(name: str) -> tuple[str, list[str]]:
    """Return a name without what it has in brackets, and those remarks."""
    rest = _BRACKETS.sub("", name).strip()
    return (rest, _BRACKETS.findall(name)) if rest else (name, [])


def without_remark(values: list[str]) -> tuple[list[str], list[str]]:
    """Return values without what may be a remark after the last, and that remark. Where an earlier
    value has one too, they belong to the values."""
    *others, last = [_REMARK.fullmatch(value) for value in values] or [None]
    if not last or any(others):
        return values, []
    return [*values[:-1], last[1]], [last[2] or last[3]]


def values_in(text: str) -> tuple[list[str], bool]:
    """Return the values that a text lists, and whether they are ordered."""
    text = text.strip().removesuffix(".")
    if re.fullmatch(r"[(\[][^()\[\]]*[)\]]", text):
        text = text[1:-1]
    between, direction = next(
        (each for each in _BETWEEN_VALUES if each[0].search(text)), _BETWEEN_VALUES[0]
    )
    values = [value for part in between.split(text) if (value := part.strip(' "“”'))]
    return values[:: direction or 1], direction != 0
