"""Errors whose message is written for the user: it names the cause and, where known, the fix."""

import difflib
import errno
from collections.abc import Iterable


class EcbmError(Exception):
    """Base of every error that ECBM raises on purpose."""


class ImageError(EcbmError):
    """A file can't be used as an image."""


class SchemaError(EcbmError):
    """A concept, value or class is not one that the model knows."""


class DataError(EcbmError):
    """A table, an archive or a data set can't be used."""


class ModelError(EcbmError):
    """A model or its backbone is missing, damaged or can't do what was asked."""


class StorageError(EcbmError):
    """Something could not be saved."""


def choices(given: object, known: Iterable[str]) -> str:
    """The end of an error message that helps with a mistyped name."""
    names = list(known)
    if len(names) <= 12:
        return f"Choose from: {', '.join(names)}."
    closest = difflib.get_close_matches(str(given), names, n=5, cutoff=0)
    return f"The closest of {len(names)} are: {', '.join(closest)}."


def storage_error(error: OSError, place: object) -> StorageError:
    """Say why a write to `place` failed."""
    if error.errno == errno.ENOSPC:
        return StorageError(f"The disk that holds {place} is full. Free some space and try again.")
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return StorageError(
            f"{place} is read-only. Allow writing there, or choose another folder "
            "(ECBM_HOME sets where models and reviews are kept)."
        )
    return StorageError(f"Could not write to {place}: {error.strerror or error}.")
