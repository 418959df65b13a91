"""A column of cells, kept as its few distinct texts and a number for each row.

Whatever is worked out about cells is worked out once per text, so rows cost little.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from ecbm_core.data.choices import ColumnChoices
from ecbm_core.schema import Array

_NO_CHOICES = ColumnChoices()


class TextColumn(Sequence[str]):
    """It reads as a list of cells."""

    def __init__(
        self, texts: list[str], codes: Array, choices: ColumnChoices = _NO_CHOICES
    ) -> None:
        """`texts` differ from each other, and each is in some row."""
        self.texts = texts
        self.codes = codes.astype(np.min_scalar_type(len(texts)), copy=False)  # [N] into `texts`
        self.choices = choices

    @classmethod
    def of(cls, cells: Sequence[str]) -> "TextColumn":
        if isinstance(cells, TextColumn):
            return cells
        code_of: dict[str, int] = {}
        codes = [code_of.setdefault(cell, len(code_of)) for cell in cells]
        return cls(list(code_of), np.array(codes, dtype=int))

    @classmethod
    def among(cls, texts: list[str], codes: Array) -> "TextColumn":
        """From more texts than its rows use."""
        used, renumbered = np.unique(codes, return_inverse=True)
        return cls([texts[code] for code in used.tolist()], renumbered)

    def __len__(self) -> int:
        return len(self.codes)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [self.texts[code] for code in self.codes[index].tolist()]
        return self.texts[self.codes[index]]

    def __iter__(self) -> Iterator[str]:
        return map(self.texts.__getitem__, self.codes.tolist())

    def __contains__(self, cell: object) -> bool:
        return cell in self.texts

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many rows have each text."""
        return dict(zip(self.texts, np.bincount(self.codes).tolist(), strict=True))

    def each(self, of_text: Callable[[str], Any], dtype: type = np.int32) -> Array:
        """[N] a number or a truth value for each row."""
        return np.array([of_text(text) for text in self.texts], dtype=dtype)[self.codes]

    def take(self, keep: Array) -> "TextColumn":
        return TextColumn.among(self.texts, self.codes[keep]).under(self.choices)

    def rewritten(self, new_text: Callable[[str], str]) -> "TextColumn":
        new = TextColumn.of([new_text(text) for text in self.texts])
        return TextColumn(new.texts, new.codes[self.codes], self.choices)

    def under(self, choices: ColumnChoices) -> "TextColumn":
        return TextColumn(self.texts, self.codes, choices)
