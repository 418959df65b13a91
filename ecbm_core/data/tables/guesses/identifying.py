"""Whether a column looks like people's names or dates of birth, by its header or its cells."""

import re
from datetime import date

from ecbm_core.data.tables import cells, headers
from ecbm_core.data.tables.columns import TextColumn

NAMES, BIRTH_DATES = "it looks like people's names", "it looks like dates of birth"
_NAME = re.compile(
    r"((patient|pat|pt|subject|participant)s?( s)? ?)?"
    r"((first|last|full|given|family|middle|maiden|sur|fore|vor|nach) ?)?names?( of .*)?"
    r"|(patient )?initials|patientenname|(pré|pre)?nom|nombre|apellidos?|(cog)?nome|фио|姓名|氏名"
)
_BIRTH = re.compile(
    r"\b(d ?o ?b|born|yob|birth ?(date|day|year|dt)|(date|year) ?of ?birth|geb(urts\w*| datum)"
    r"|naissance|nacimiento|nascita|nascimento|рождения)\b|出生|生年月日"
)
_WORD = r"[^\W\d_][^\W\d_'’.-]*(?:['’-][^\W\d_]+)*\.?"
_FULL_NAME = re.compile(rf"{_WORD}(?:(?:, ?|\^| ){_WORD}){{1,3}}\^*")
_DATE = re.compile(r"(?:(\d{4})[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\w{1,9}[-/. ](\d{4}))(?:[ T].*)?")
_MOSTLY = 0.8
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
    varies = is_about_people or 4 * len(texts) > sum(column.counts[text] for text in texts)
    if varies and sum(map(_is_full_name, texts)) >= _MOSTLY * len(texts):
        return NAMES
    return is_named_so(name)


def _is_full_name(text: str) -> bool:
    parts = re.split(r"[,^ ]+", text.rstrip("^"))
    return bool(_FULL_NAME.fullmatch(text)) and parts[0][:1].isupper() and parts[-1][:1].isupper()
