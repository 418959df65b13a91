"""What the cells of one column mean: a class, a split, or one or more concepts.

Cells are compared by their key: the text without the differences that people don't mean, such as
case. The key of a cell that says "unknown" is empty.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.schema import UNKNOWN, YES_NO, Array, Concept

_UNKNOWN = {
    "", "?", "??", "n/a", "na", "n.a", "#n/a", "<na>", "nan", "null", "\\n", "unknown", "unk",
    "can't tell", "__undefined__", "not available", "not known", "not recorded", "not assessed",
    "-", "--", "–", "—",
}  # fmt: skip
_CHECKS = {"✓", "✔", "☑", "✅", "√"}
YES = {
    "1", "yes", "y", "true", "t", "+", "present", "checked", "ja", "oui", "wahr", "vrai", "x", "☒",
    *_CHECKS,
}  # fmt: skip
NO = {
    "0", "-1", "-", "no", "n", "false", "f", "absent", "unchecked", "nein", "non", "falsch", "faux",
    "✗", "✘", "☐", "❌",
}  # fmt: skip
_SIGNS = {"0", "-1", "-"}  # any one of them means no; two of them are steps of a scale
_SYNONYMS = {"y": "yes", "true": "yes", "n": "no", "false": "no"}
_DASHES = ("-", "–", "−")
SURE_SEPARATORS = (";", "|")  # between several values in one cell
_LIKELY_SEPARATORS = (",", "&")
_POSSIBLE_SEPARATORS = ("+", "/", " and ", "-")  # which are more often part of a value
_SEPARATORS = (*SURE_SEPARATORS, *_LIKELY_SEPARATORS, *_POSSIBLE_SEPARATORS)
# Any other sign between two words is as likely a separator as a comma, unless words are made of it.
_OTHER_SIGN = re.compile(r"[^\W\d_] ?([^\w\s.:'’\"“”()\[\]{}<>=≤≥%°?!–—]) ?(?=[^\W\d_])")

_HEADED = re.compile(r"(.+?)(?: [-–] |: ?)(.+)")
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)([.,]0{1,2})?")  # such as 3, +3, 3.0 or 3,00
_WITH_EXPONENT = re.compile(r"[-+]?\d(\.\d+)?e[-+]\d\d")  # as NumPy and Excel write numbers
_NUMBER = re.compile(r"[-+\d.,]+")
_DECIMAL_WITH_COMMA = re.compile(r"-?\d*,?\d*")
_SPREADSHEET_ERROR = re.compile(r"#[a-z/0]+[!?]")  # such as #DIV/0!

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}


class Categories(NamedTuple):
    values: tuple[str, ...]  # each in its most common spelling
    labels: Array  # [N] indices into them, or UNKNOWN


class LabelledConcept(NamedTuple):
    concept: Concept
    labels: Array  # [N] indices into its values, or UNKNOWN


@lru_cache(maxsize=4096)
def folded(cell: str) -> str:
    """The text without the differences that people don't mean."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("−", "-").strip()
    if _WITH_EXPONENT.fullmatch(text):
        text = format(Decimal(text).normalize(), "f")
    whole_number = _WHOLE_NUMBER.fullmatch(text)
    return whole_number[1] if whole_number else text.rstrip(".")


def key(cell: str) -> str:
    """A cell's key, whatever else its column holds."""
    text = folded(cell)
    is_unknown = text.replace("’", "'") in _UNKNOWN  # as a spreadsheet curls it
    return "" if is_unknown or _SPREADSHEET_ERROR.fullmatch(text) else text


def keys_by_cell(cells: Sequence[str]) -> dict[str, str]:
    """`key`, in the light of the whole column. What a person has chosen as a value is one."""
    column = TextColumn.of(cells)
    chosen = {folded(value) for value in column.choices.values.values() if value}
    key_of = {cell: key(cell) for cell in column.texts}
    if chosen:
        key_of |= {cell: folded(cell) for cell in key_of if folded(cell) in chosen}
    used = set(key_of.values())
    if "+" in used or "++" in used:  # a laboratory's scale, on which a dash is the lowest grade
        key_of |= {cell: "-" for cell in key_of if cell in _DASHES}
    if "yes" in used or "no" in used:
        key_of = {cell: _SYNONYMS.get(word, word) for cell, word in key_of.items()}
    return key_of


def keys(cells: Sequence[str]) -> list[str]:
    """Each cell's key, in the light of the whole column."""
    key_of = keys_by_cell(cells)
    return [key_of[cell] for cell in cells]


def distinct_keys(cells: Sequence[str]) -> set[str]:
    """The keys in a column, but for the empty one."""
    return set(keys_by_cell(cells).values()) - {""}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _WITH_EXPONENT.fullmatch(cell.lower()))


def _natural_order(text: str) -> list[tuple[int, str]]:
    """Sorts "grade 2" before "grade 10"."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", text)]


def categories(cells: Sequence[str]) -> Categories:
    """A column's distinct values, and which of them each cell holds. They are in the order that
    was chosen, and otherwise in natural order."""
    column = TextColumn.of(cells)
    key_of, counts = keys_by_cell(column), column.counts
    # The most common spelling first; of two that are as common, the one in lower case.
    by_preference = sorted(counts, key=lambda cell: (-counts[cell], cell.swapcase()))
    spelling: dict[str, str] = {}
    for cell in by_preference:
        if key_of[cell]:
            spelling.setdefault(key_of[cell], key_of[cell] if is_number(cell) else cell)
    place = {folded(value): i for i, value in enumerate(column.choices.order or ())}
    ordered = sorted(spelling, key=lambda word: (place.get(word, len(place)), _natural_order(word)))
    index_of = {word: i for i, word in enumerate(ordered)}
    return Categories(
        values=tuple(spelling[word] for word in ordered),
        labels=column.each(lambda cell: index_of.get(key_of[cell], UNKNOWN)),
    )


def is_tick_column(cells: Sequence[str]) -> bool:
    """Marks and blanks only, so that a blank means no."""
    used = distinct_keys(cells)
    only_marks = bool(used) and used <= YES
    return only_marks and "" in cells and "-" not in cells


def yes_or_no(cells: Sequence[str]) -> dict[str, int] | None:
    """Each text's index into YES_NO, or UNKNOWN; None if the column says anything else."""
    key_of = keys_by_cell(cells)
    used = set(key_of.values()) - {""}
    if not used or not used <= YES | NO or len(used & _SIGNS) > 1:
        return None
    says_no = used & NO
    if "x" in used and used & _CHECKS:  # beside a check mark, a cross means no
        says_no.add("x")
    label_of = {
        cell: int(word not in says_no) if word else UNKNOWN for cell, word in key_of.items()
    }
    unmarked = "-" if "-" in label_of else ""
    if not says_no and unmarked in label_of:  # only marks: a dash means no, or else a blank does
        label_of[unmarked] = 0
    return label_of


def split(cell: str, separator: str | None) -> list[str]:
    """The values that a cell lists. "n/a" is one, whatever the separator."""
    if not separator or not key(cell):
        return [cell]
    return [value.strip() for value in cell.split(separator) if value.strip()] or [cell]


def listed_in(cell: str) -> list[str]:
    """The values of a cell that may list several, where its column doesn't show how."""
    return [value.strip() for value in re.split("[;|,]", cell)]


def separator_of(cells: Sequence[str]) -> str | None:
    """What stands between the values, if the column lists several in a cell."""
    column = TextColumn.of(cells)
    if column.choices.separator is not None:
        return column.choices.separator or None
    return next((s for s in signs_in(column.texts) if _separates(s, column.texts)), None)


def signs_in(texts: Iterable[str]) -> list[str]:
    """Return what may stand between several values in these cells, the likeliest first."""
    found = {sign for text in texts for sign in _OTHER_SIGN.findall(text)}
    others = sorted(sign for sign in found if unicodedata.category(sign)[0] in "PS")
    return list(dict.fromkeys([*_SEPARATORS, *others]))


def _separates(separator: str, texts: list[str]) -> bool:
    """Otherwise it is just part of the values' names."""
    if not any(separator in text for text in texts):
        return False
    lists = [[key(value) for value in split(text, separator)] for text in texts]
    several = [values for values in lists if len(values) > 1]
    alone = {values[0] for values in lists if len(values) == 1} - {""}
    listed = {value for values in several for value in values}
    if not several or (separator == "," and all(map(_DECIMAL_WITH_COMMA.fullmatch, texts))):
        return False
    if separator in SURE_SEPARATORS:
        return max(Counter(value for values in lists for value in values).values()) > 1
    if separator not in _POSSIBLE_SEPARATORS:  # "ridged, fine" and "ridged, coarse" are two values
        places = defaultdict(set)
        for values in several:
            for place, value in enumerate(values):
                places[value].add(place)
        return bool(listed & alone) or any(len(each) > 1 for each in places.values())
    are_words = not any(character.isdigit() for value in listed for character in value)
    return are_words and len(listed & alone) > max(1, len(listed) / 2)


def parts_of(cells: Sequence[str], separator: str | None) -> TextColumn:
    """Every value that a column's texts list, once for each text that lists it."""
    column = TextColumn.of(cells)
    parts = [value for text in column.texts for value in split(text, separator)]
    return TextColumn.of(parts).under(column.choices)


def heading_and_rest(cell: str) -> tuple[str, str]:
    """Split `irregular - angular&lobed` at its first dash or colon. The rest may be empty."""
    match = _HEADED.fullmatch(cell)
    return (match[1], match[2]) if match else (cell, "")


def under_headings(
    column: TextColumn, headings: Collection[str], *, otherwise: str = ""
) -> tuple[TextColumn, TextColumn]:
    """Split the cells like `irregular - angular&lobed` that start with one of these `headings`.
    Return a column of the headings, in which other cells stay whole, and a column of the lists, in
    which those say `otherwise`."""
    known = set(map(key, headings))
    parts = {text: heading_and_rest(text) for text in column.texts if key(text) not in known}
    parts = {text: pair for text, pair in parts.items() if key(pair[0]) in known}
    return (
        column.rewritten(lambda text: parts.get(text, (text, ""))[0]),
        column.rewritten(lambda text: parts.get(text, ("", otherwise))[1]),
    )


def headings_among(lists: Iterable[list[str]]) -> set[str]:
    """Return the keys of the words that head a whole list, as in `irregular - angular&lobed`.

    Otherwise `lobed` there and `irregular - lobed` in another cell would be two values. Only such a
    pair shows that the words before the dash or colon are a heading for the whole list.
    """
    headed = [[*heading_and_rest(first), *rest] for first, *rest in lists]
    firsts = {(key(heading), key(first)) for heading, first, *_ in headed if first}
    others = {
        (key(values[0]), key(other)) for values in headed if values[1] for other in values[2:]
    }
    return {heading for heading, _ in firsts & others}


def _with_headings_apart(lists: dict[str, list[str]]) -> dict[str, list[str]]:
    """Make each heading a value of its own, before those that are listed under it."""
    headings = headings_among(lists.values())
    headed = {text: [*heading_and_rest(first), *rest] for text, (first, *rest) in lists.items()}
    return lists | {text: v for text, v in headed.items() if v[1] and key(v[0]) in headings}


def concept_per_value(name: str, column: TextColumn, separator: str) -> list[LabelledConcept]:
    """A yes/no concept for each value that the cells list. An empty list leaves all unknown."""
    lists = _with_headings_apart({text: split(text, separator) for text in column.texts})
    parts = TextColumn.of([part for each in lists.values() for part in each]).under(column.choices)
    values, labels = categories(parts)
    label_of = dict(zip(parts, labels.tolist(), strict=True))
    listed = {text: {label_of[part] for part in each} - {UNKNOWN} for text, each in lists.items()}

    def ticks(v: int) -> Array:
        return column.each(lambda text: v in listed[text] if listed[text] else UNKNOWN)

    return [
        LabelledConcept(Concept(name=f"{name}::{value}", group=name), ticks(v))
        for v, value in enumerate(values)
    ]


def _group_of(name: str) -> str | None:
    """A column named `wing::red` belongs to the group `wing`."""
    group, separator, _ = name.partition("::")
    return group if group and separator else None


def concepts_in(name: str, cells: Sequence[str]) -> list[LabelledConcept]:
    """The concepts of a column; none if it has fewer than two values."""
    column = TextColumn.of(cells)
    name = column.choices.name or name
    group = _group_of(name)
    if label_of := yes_or_no(column):
        concept = Concept(name=name, values=YES_NO, group=group)
        return [LabelledConcept(concept, column.each(label_of.__getitem__))]
    if separator := separator_of(column):
        return concept_per_value(name, column, separator)
    values, labels = categories(column)
    if len(values) < 2:
        return []
    return [LabelledConcept(Concept(name=name, values=values, group=group), labels)]
