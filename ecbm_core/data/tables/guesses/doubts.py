"""What to tell the user about the columns that are used: readings that may be wrong, and leaks."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ecbm_core.data.choices import CHANGE_IT
from ecbm_core.data.dataset import Problem, first_few
from ecbm_core.data.tables import cells, headers
from ecbm_core.data.tables.cells import LabelledConcept
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.guesses.concept_guess import is_measurement
from ecbm_core.data.tables.guesses.value_guess import quoted
from ecbm_core.schema import UNKNOWN, Array

_FEWEST_ROWS = 10  # to tell that a column follows the class
_EXCEPTIONS = 0.1  # of the mistakes that guessing the commonest value makes
_SIGN_NAMES = {",": "a comma", "-": "a hyphen", "/": "a slash"}


def about_values(name: str, column: TextColumn) -> Iterator[Problem]:
    """How a concept's column was read, if the user may have meant something else."""
    for note in filter(None, [_signs(name, column), _ticks(name, column), _lists(name, column)]):
        yield Problem("ambiguous values", f"{note} {CHANGE_IT}")


def _signs(name: str, column: TextColumn) -> str | None:
    used = cells.distinct_keys(column)
    if column.choices.values or used not in ({"1", "0", "-1"}, {"+", "0", "-"}):
        return None
    signs = "1, 0 and -1" if "1" in used else "+, 0 and -"
    return f"'{name}' holds {signs}, which are read as three values, though one may mean unknown."


def _ticks(name: str, column: TextColumn) -> str | None:
    # A lone mark such as "x" is plainly a tick; a word such as "yes" is less plainly one.
    if cells.is_tick_column(column) and any(len(text) > 1 for text in column.texts):
        return f"'{name}' never says no, so its empty cells are read as no."
    if cells.distinct_keys(column) == {"1", "-1"} and "" in column:
        return f"In '{name}', -1 is read as no, though beside empty cells it may mean uncertain."
    return None


def _lists(name: str, column: TextColumn) -> str | None:
    separator = cells.separator_of(column)
    if column.choices.separator == "" or separator in cells.SURE_SEPARATORS:
        return None
    known = [text for text in column.texts if cells.key(text)]
    for sign in [separator] if separator else (",", "&", *cells.SURE_SEPARATORS):
        examples = [text for text in known if len(cells.split(text, sign)) > 1]
        called = _SIGN_NAMES.get(sign, f"'{sign.strip()}'")
        if examples and not separator:
            return (
                f"In '{name}', '{examples[0]}' is read as one value, though {called} may "
                "separate several."
            )
        if examples and column.choices.separator is None:
            return (
                f"In '{name}', '{examples[0]}' is read as several values, which {called} separates."
            )
    return None


def about_classes(name: str, column: TextColumn) -> Iterator[Problem]:
    """A word such as "Unknown" may be meant as a class."""
    words = [t for t, key in cells.keys_by_cell(column).items() if not key and t[:1].isalpha()]
    if words:
        note = f"In '{name}', {quoted(words)} is read as no class, and not as a class of its own."
        yield Problem("ambiguous values", f"{note} {CHANGE_IT}")


def about_unseen(name: str, column: TextColumn) -> Iterator[Problem]:
    advice = "A concept should be something that a person can see in the image."
    if is_measurement(name, column):
        yield Problem("not in the image", f"'{name}' holds numbers that vary freely. {advice}")
    elif headers.UNSEEN.search(headers.words(name.partition("::")[0])):
        note = f"By its name, '{name}' is about the patient or the source. {advice}"
        yield Problem("not in the image", note)
    elif headers.CONCLUSION.search(headers.words(name.partition("::")[0])):
        note = f"By its name, '{name}' is a conclusion, which may give the class away. {advice}"
        yield Problem("not in the image", note)


def about_leaks(
    concepts: Mapping[str, Sequence[LabelledConcept]], classes: Array
) -> Iterator[Problem]:
    """`concepts` are by column."""
    leaking = [
        f"'{name}'"
        for name, found in concepts.items()
        if any(_gives_away(each.labels, classes) for each in found)
    ]
    if leaking:
        verb = "gives" if len(leaking) == 1 else "each give"
        note = (
            f"{first_few(leaking, 12)} {verb} the class away: knowing one all but tells the other. "
            "Leave out what was filled in from the class, and not from the image."
        )
        yield Problem("gives the class away", note)


def _gives_away(labels: Array, classes: Array) -> bool:
    known = (labels != UNKNOWN) & (classes != UNKNOWN)
    if known.sum() < _FEWEST_ROWS:
        return False
    n_values, n_classes = int(labels.max()) + 1, int(classes.max()) + 1
    if n_values * n_classes > 100 * len(labels):  # too many of either for rows to repeat them
        return False
    pairs = labels[known].astype(int) * n_classes + classes[known]
    together = np.bincount(pairs, minlength=n_values * n_classes).reshape(n_values, n_classes)
    return _tells(together) or _tells(together.T)


def _tells(together: Array) -> bool:
    """Whether the rows of a table of counts all but decide its columns."""
    n = together.sum()
    mistakes_without = n - together.sum(0).max()
    mistakes_with = n - together.max(1).sum()
    has_repeats = n >= 3 * np.count_nonzero(together.sum(1))
    return bool(
        has_repeats and mistakes_without >= 4 and mistakes_with <= _EXCEPTIONS * mistakes_without
    )
