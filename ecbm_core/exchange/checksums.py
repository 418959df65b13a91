"""The column `review_checksum` of an export, which shows later which cells somebody has edited.

It holds a short hash for each of the row's values. The project alone could not tell: by the time an
export comes back, the model may have changed its mind, and people theirs.
"""

import base64
import hashlib
from collections.abc import Iterable
from functools import lru_cache

from ecbm_core.data.tables import cells

COLUMN = "review_checksum"
_LENGTH = 5
_PREFIX = "v"  # so that no spreadsheet takes it for a number


@lru_cache(maxsize=4096)
def _hash(question: str, value: str | float) -> str:
    text = cells.folded(value) if isinstance(value, str) else f"{value:.7g}"
    digest = hashlib.blake2b(f"{question}\n{text}".encode(), digest_size=5).digest()
    return base64.b32encode(digest).decode()[:_LENGTH].lower()


def of_row(values: Iterable[tuple[str, str | float | None]]) -> str:
    """Return the checksum of a row's values, each with the name of its question."""
    return _PREFIX + "".join(_hash(name, value) for name, value in values if value is not None)


def is_intact(checksum: str) -> bool:
    return checksum.startswith(_PREFIX) and len(checksum) % _LENGTH == len(_PREFIX)


def holds(checksum: str, question: str, value: str | float) -> bool:
    """Return whether a row had this value when it was exported."""
    starts = range(len(_PREFIX), len(checksum), _LENGTH)
    return _hash(question, value) in (checksum[i : i + _LENGTH] for i in starts)
