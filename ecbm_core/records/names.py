"""Names of projects and people."""

import itertools
import re
import unicodedata
from collections.abc import Container, Iterable

from ecbm_core.errors import DataError

LONGEST = 64
LONGEST_REVIEWER = 320  # as an email address


def check_project_name(name: str) -> None:
    if not re.fullmatch(rf"\w([\w .-]{{0,{LONGEST - 2}}}\w)?", name):
        raise DataError(
            f"'{name}' can't be a project's name. Use up to {LONGEST} letters, digits, spaces, "
            "dots and dashes, with a letter or digit at each end."
        )


def free_name(wanted: str, taken: Container[str]) -> str:
    """Return a name for a project or a model that is as near to `wanted` as the rules allow."""
    allowed = re.sub(r"[^\w .-]+", "-", wanted)[:LONGEST].strip(" .-") or "project"
    numbered = (f"{allowed[: LONGEST - 6]}-{n}" for n in itertools.count(2))
    return next(name for name in itertools.chain([allowed], numbered) if name not in taken)


def person_key(name: str) -> str:
    """Return what all spellings of a person's name share, whatever their case, spacing, invisible
    characters and Unicode form. An email address may be a login, which carries rights, so there
    only the case of A to Z is ignored: `groß@` and `gross@` can be two people's."""
    if "@" in name:
        return re.sub("[A-Z]", lambda letter: letter[0].lower(), name.strip())
    visible = "".join(each for each in name if unicodedata.category(each) != "Cf")
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", visible).casefold())
    return " ".join(folded.split())


def spellings_of(name: str, names: Iterable[str]) -> list[str]:
    """Return those of `names` that mean the same person as `name`."""
    key = person_key(name)
    return [each for each in names if person_key(each) == key]


def reviewer_name(given: str) -> str:
    name = " ".join(str(given or "").split())
    if not person_key(name):
        raise DataError("Give the reviewer's name. Answers are kept under it.")
    if len(name) > LONGEST_REVIEWER:
        raise DataError(f"A reviewer's name can have up to {LONGEST_REVIEWER} characters.")
    return name
