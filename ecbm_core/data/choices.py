"""What a person has said about how to read a table. Whatever they leave out is guessed.

The first guess has the same form, so that it can be shown, changed, saved and read again.
"""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from ecbm_core.errors import DataError
from ecbm_core.schema import Spec

Role = Literal[
    "image", "view", "case", "class", "split", "group", "region", "concept", "number", "ignored"
]
BoxUnit = Literal["pixels", "shares", "percent"]
CHANGE_IT = "Change that with --choices."  # ends a message about a guess


class ColumnChoices(Spec):
    role: Role | None = None
    name: str | None = None  # of its concept, in place of the header
    separator: str | None = None  # between several values in one cell; "" never splits
    # What to read a value as: None is unknown, and two values with one meaning are merged.
    values: dict[str, str | None] = {}  # noqa: RUF012
    order: tuple[str, ...] | None = None  # of the values as they are read, from the lowest
    exclude: tuple[str, ...] | None = None  # rows with these values are left out
    # These four matter only in a project.
    keep: bool | None = None  # store it, though it looks like names or dates
    unit: str | None = None  # of its numbers
    outcome: bool | None = None  # it is a fact, such as a biopsy's result, that nobody is asked
    only_if: dict[str, tuple[str, ...]] | None = None  # another column, and some of its values

    def over(self, guess: "ColumnChoices") -> "ColumnChoices":
        said = self.model_dump(exclude_none=True) | {"values": guess.values | self.values}
        return guess.model_copy(update=said)


class Choices(Spec):
    encoding: str | None = None
    sheets: tuple[str, ...] | None = None  # of a workbook; their rows follow each other
    joined: dict[str, tuple[str, ...]] | None = None  # new columns, each from one-hot columns
    columns: dict[str, ColumnChoices] = {}  # noqa: RUF012  # by header, or by a name in `joined`
    exclude_rows: tuple[int, ...] = ()  # as a spreadsheet numbers them
    regions: bool | None = None  # False takes whole images, whatever boxes and masks there are
    box_unit: BoxUnit | None = None
    # These two matter only in a project.
    images: dict[int, str] = {}  # noqa: RUF012  # by row: the path of its image, where that is in doubt
    prefilled: bool | None = None  # Label Studio's annotators started from predictions

    def of(self, column: str) -> ColumnChoices:
        return self.columns.get(column, ColumnChoices())

    def column_with(self, role: Role) -> str | None:
        return next((name for name, each in self.columns.items() if each.role == role), None)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def with_column(self, column: str, **changes: Any) -> Self:
        changed = self.of(column).model_copy(update=changes)
        return self.but(columns=self.columns | {column: changed})

    def for_another_table(self) -> Self:
        """Less what can hold for one file only."""
        return self.but(encoding=None, sheets=None, exclude_rows=(), images={}, prefilled=None)

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_file(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True, indent=2).encode() + b"\n"


def parse_choices(content: bytes, name: str) -> Choices:
    try:
        return Choices.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise DataError(
            f"{name} is not a file of table choices. At {place}: {first['msg']}."
        ) from error


def read_choices(path: Path) -> Choices:
    try:
        return parse_choices(path.read_bytes(), path.name)
    except OSError as error:
        raise DataError(f"Can't read {path}: {error.strerror}. Check the path.") from error
