"""Errors whose message is written for the user: it names the cause and, where known, the fix."""

import difflib
import errno
import re
from collections.abc import Iterable

_MOST_LISTED = 12
_LONGEST_QUOTE = 200  # characters
_LONGEST_MESSAGE = 2000
_LONG_QUOTE = re.compile(rf"(?<!\S)'[^']{{{_LONGEST_QUOTE + 1},}}'(?!\w)")


def _without_middle(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[-longest // 2 + 1 :]}"


def shortened(message: str) -> str:
    """Return a message of a readable length, however long the input that it quotes.

    Its start and its end are kept, since they give the cause and the fix.
    """
    message = _LONG_QUOTE.sub(lambda quote: _without_middle(quote[0], _LONGEST_QUOTE), message)
    return _without_middle(message, _LONGEST_MESSAGE)


class EcbmError(Exception):
    """Base of every error that ECBM raises on purpose.

    >>> try:
    ...     ecbm_core.load("no-such-model")
    ... except ecbm_core.EcbmError as error:
    ...     print(error)
    There is no model or folder named 'no-such-model'. ...
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(shortened(arg) if isinstance(arg, str) else arg for arg in args))


class ImageError(EcbmError):
    """A file can't be used as an image.

    >>> model.observe("missing.jpg")
    Traceback (most recent call last):
    ecbm_core.errors.ImageError: Can't read missing.jpg...
    """


class SchemaError(EcbmError):
    """A concept, value or class is not one that the model knows.

    >>> case.posterior({"crest": "pink"})
    Traceback (most recent call last):
    ecbm_core.errors.SchemaError: 'pink' is not a value of crest. Choose from: no, yes.
    """


class DataError(EcbmError):
    """A table, an archive or a data set can't be used.

    >>> from ecbm_core.data.sources import open_dataset
    >>> open_dataset("missing.csv")
    Traceback (most recent call last):
    ecbm_core.errors.DataError: There is no missing.csv...
    """


class ModelError(EcbmError):
    """A model or its backbone is missing, damaged or can't do what was asked.

    >>> case.posterior(solver="quick")
    Traceback (most recent call last):
    ecbm_core.errors.ModelError: 'quick' is not a solver. Choose from: exact, gradient.
    """


class StorageError(EcbmError):
    """Something could not be saved.

    >>> from ecbm_core.model import library
    >>> library.rename("no-such-model", "another")
    Traceback (most recent call last):
    ecbm_core.errors.StorageError: Could not write to ...
    """

    def __init__(self, *args: object, for_page: str = "") -> None:
        super().__init__(*args)
        self.for_page = shortened(for_page) or str(self)  # without any path that it names


class MissingError(DataError):
    """A project or a case is not there, and may have been deleted."""


class DamagedError(StorageError):
    """A database is damaged or has been emptied."""

    def __init__(self, *args: object, for_page: str = "", has_backup: bool = False) -> None:
        super().__init__(*args, for_page=for_page)
        self.has_backup = has_backup


def choices(given: object, known: Iterable[str]) -> str:
    """The end of an error message that helps with a mistyped name."""
    names = list(known)
    if len(names) <= _MOST_LISTED:
        return f"Choose from: {', '.join(names)}."
    closest = difflib.get_close_matches(str(given)[:_LONGEST_QUOTE], names, n=5, cutoff=0)
    return f"The closest of {len(names)} are: {', '.join(closest)}."


def storage_error(error: OSError, place: object) -> StorageError:
    """Say why a write to `place` failed."""
    if error.errno == errno.ENOSPC:
        return StorageError(
            f"The disk that holds {place} is full. Free some space and try again.",
            for_page="The server's disk is full. Free some space and try again.",
        )
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return StorageError(
            f"{place} is read-only. Allow writing there, or choose another folder "
            "(ECBM_HOME sets where models and reviews are kept).",
            for_page="The server's storage is read-only. Ask whoever runs it to allow writing.",
        )
    return StorageError(
        f"Could not write to {place}: {error.strerror or error}.",
        for_page=f"Could not write to the server's storage: {error.strerror or 'it failed'}.",
    )
