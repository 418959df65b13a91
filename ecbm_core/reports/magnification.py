"""One scale for the files that a command is given, for a model that finds cells."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from PIL import Image

from ecbm_core.errors import DataError, ImageError
from ecbm_core.finding import scales
from ecbm_core.model.model import Model

File = TypeVar("File")
_MEASURED = 40  # files; more would hardly change their median


class Magnification:
    def __init__(
        self,
        model: Model,
        given: float | None,
        files: Sequence[File],
        read: Callable[[File], Image.Image],
    ) -> None:
        self._finder = finder = model.finder if model.finder and model.finder.ruler else None
        self._given = given
        self._used: set[float] = set()
        if given is not None:
            if finder is None:
                raise DataError(f"'{model.name}' takes no scale. Leave out --red-cell.")
            scales.check(given, finder.ruler)
        measured = []
        if finder and not given:
            for file in files[:: len(files) // _MEASURED + 1]:
                with suppress(ImageError):  # it is reported in its turn
                    measured.append(finder.measure(read(file)))
        widths = scales.shared(measured)
        self._usual = sorted(set(widths), key=widths.count, reverse=True)

    def of(self, image: Image.Image) -> float | None:
        """Return the scale to use for one of the files' images."""
        if self._finder is None:
            return None
        if not (width := self._given):
            own = self._finder.measure(image)
            width = next((each for each in self._usual if scales.follows(own, each)), own.width)
        self._used.add(width)
        return width

    def in_words(self) -> str:
        ruler = self._finder.ruler if self._finder else ""
        return scales.scale_in_words(ruler, list(self._used), is_given=bool(self._given))
