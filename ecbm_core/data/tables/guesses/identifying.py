"""Whether a column looks like people's names or dates of birth, by its header or its cells."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from itertools import compress, groupby

from ecbm_core.data.tables import cells, headers
from ecbm_core.data.tables.columns import TextColumn

NAMES, BIRTH_DATES = "it looks like people's names", "it looks like dates of birth"
MAYBE_NAMES = "it may hold people's names"
DATES = "it holds dates, which may be dates of birth"
_NAME = re.compile(
    r"((patient|pat|pt|subject|participant)s?( s)? ?)?"
    r"((first|last|full|given|family|middle|maiden|sur|fore|vor|nach) ?)?names?( of .*)?"
    r"|(patient )?initials|patientenname|(achter|voor)?naam|apellidos?|фио|имя|фамилия|姓名|氏名"
    r"|((pré|pre)?nom|nombre|(cog)?nome)( d\w+ pa\w+)?"
)
_BIRTH = re.compile(
    r"\b(d ?o ?b|born|yob|birth ?(date|day|year|dt)|(date|year) ?of ?birth|geb(urts\w*| datum)"
    r"|naissance|nacimiento|nascita|nascimento|рождения)\b|出生|生年月日"
)
_WORD = r"[^\W\d_][^\W\d_'’.-]*(?:['’-][^\W\d_]+)*\.?"
_FULL_NAME = re.compile(rf"{_WORD}(?:(?:, ?|\^| ){_WORD}){{1,3}}\^*")
_DATE = re.compile(r"(?:(\d{4})[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\w{1,9}[-/. ](\d{4}))(?:[ T].*)?")
_SHORT_DATE = re.compile(r"\d\d?/\d\d?/\d\d|\d\d[-.]\w{2,3}[-.]\d\d|(19|20)\d\d[01]\d[0-3]\d")
_TIME_OF_DAY = re.compile(r"[ T](?!0?0:00)\d\d?:\d\d")  # which no date of birth is given with
_MOSTLY = 0.8
_MOST_LABELS = 12  # more values that all look like names are no question's
_LIFETIMES = 30  # years ago; examinations that have digital images are mostly younger


def is_named_so(name: str) -> str | None:
    """Return why a header alone says that its column identifies people, or None."""
    text = headers.words(name)
    return BIRTH_DATES if _BIRTH.search(text) else NAMES if _NAME.fullmatch(text) else None


def why_identifying(name: str, column: TextColumn) -> str | None:
    """Return why a column may tell who a patient is, or None. Cells tell it in any language."""
    texts = [text for text in column.texts if cells.key(text)]
    if not texts:
        return None
    years = sorted(int(match[1] or match[2]) for match in map(_DATE.fullmatch, texts) if match)
    if (
        len(years) >= _MOSTLY * len(texts)
        and years[len(years) // 2] < date.today().year - _LIFETIMES
    ):
        return BIRTH_DATES
    is_about_people = headers.PATIENT_COLUMN.fullmatch(headers.words(name))

    def mostly(holds: Callable[[str], object]) -> bool:
        return sum(map(bool, map(holds, texts))) >= _MOSTLY * len(texts)

    if is_about_people:
        if mostly(lambda text: _is_full_name(text) or _is_one_name(text)):
            return NAMES
    elif mostly(_is_full_name) and _varies_as_people_do(column, texts):
        return NAMES
    return is_named_so(name) or (DATES if not is_about_people and mostly(_is_day) else None)


def why_perhaps_names(column: TextColumn, patients: Sequence[str] | None) -> str | None:
    """Return why a column that holds no labels may be one of names, or None. No label is lost by a
    mistake, so its cells need only be shaped so, however few: two to four words; or one word for
    each of the `patients`, or else for each run of rows."""
    texts = [text for text in column.texts if cells.key(text)]
    if not texts or cells.yes_or_no(column):
        return None
    if 2 * sum(map(_is_full_name, texts)) > len(texts):
        return MAYBE_NAMES
    filled = list(map(set(texts).__contains__, column))
    n_runs = sum(1 for _ in groupby(compress(column, filled)))
    n_people = len(set(compress(patients, filled))) if patients else n_runs
    n_names = sum(_is_full_name(text) or _is_one_name(text) for text in texts)
    is_personal = n_names > _MOST_LABELS or (
        n_names > 2 and _MOSTLY * n_people <= n_names <= n_people
    )
    return MAYBE_NAMES if is_personal and n_names >= _MOSTLY * len(texts) else None


def why_no_label(name: str, column: TextColumn) -> str | None:
    """Return why a column is not to be guessed as a question. Two values, or a wish to keep it,
    outweigh what its cells look like."""
    if column.choices.keep or len(cells.distinct_keys(column)) <= 2:
        return is_named_so(name)
    return why_identifying(name, column)


def _varies_as_people_do(column: TextColumn, texts: list[str]) -> bool:
    """A label such as “Skin Thickening” has few values, each in many scattered rows."""
    if len(texts) > _MOST_LABELS or 4 * len(texts) > sum(column.counts[text] for text in texts):
        return True
    return 2 < len(texts) == sum(1 for _ in groupby(filter(set(texts).__contains__, column)))


def _is_day(text: str) -> bool:
    return bool(_DATE.fullmatch(text) or _SHORT_DATE.fullmatch(text)) and not _TIME_OF_DAY.search(
        text
    )


def _is_one_name(text: str) -> bool:
    """One letter, or a few capitals, are rather a code."""
    return bool(re.fullmatch(_WORD, text)) and len(text) > (3 if text.isupper() else 1)


def _is_full_name(text: str) -> bool:
    return bool(_FULL_NAME.fullmatch(text))
