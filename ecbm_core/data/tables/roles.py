"""Which column of a table is what: guessed, unless the user says."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ecbm_core.data.choices import Choices, Role
from ecbm_core.data.tables import cells, exports, headers
from ecbm_core.data.tables.guesses import groups
from ecbm_core.data.tables.guesses.class_guess import ClassColumn, guess_class
from ecbm_core.data.tables.guesses.concept_guess import why_no_concept
from ecbm_core.data.tables.regions.region_columns import RegionColumns
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.errors import DataError, choices
from ecbm_core.schema import Schema

NO_COLUMN = "none"  # as a split or patient column: do without one
NOT_CHOSEN = "it was not chosen"


@dataclass(frozen=True)
class Options:
    """What the user may say about a table. None leaves it to `choices`, and then to a guess."""

    image_column: str | None = None
    class_column: str | None = None
    split_column: str | None = None
    patient_column: str | None = None
    case_column: str | None = None  # rows that share a value are the views of one case
    concepts: Sequence[str] | None = None
    images: Path | None = None
    class_table: Path | None = None  # concepts given per class
    features: Path | None = None  # ready-made, in place of the images
    confined: bool = False  # never look for an image outside the image folder
    asked: Schema | None = None  # read only labels for these questions, however few
    is_form: bool = False  # a row that does not fit those is then named, and no error
    choices: Choices = field(default_factory=Choices)
    keeps_split: bool = False  # a split column holds even where it divides a group

    @property
    def named_columns(self) -> list[str]:
        """Those that the user has given a role by name."""
        single = self.image_column, self.class_column, self.split_column, self.patient_column
        return [name for name in (*single, self.case_column, *(self.concepts or ())) if name]

    def with_roles_chosen(self, sheet: Sheet) -> "Options":
        """For a prepared sheet, whose columns carry the choices."""
        taken = set(map(loose, self.named_columns))

        def chosen_as(role: Role) -> str | None:
            return next((n for n in _given(sheet, role) if loose(n) not in taken), None)

        return replace(
            self,
            image_column=self.image_column or chosen_as("image"),
            class_column=self.class_column or chosen_as("class"),
            split_column=self.split_column or chosen_as("split"),
        )


@dataclass(frozen=True)
class Roles:
    """The name of the column that has each role."""

    image: str | None
    class_: ClassColumn | None
    split: str | None
    groups: tuple[str, ...]
    concepts: tuple[str, ...] = ()
    ignored: dict[str, str] = field(default_factory=dict)  # with the reason
    patient: str | None = None  # among the groups
    regions: RegionColumns = RegionColumns()  # noqa: RUF009  # it is a tuple
    numbers: tuple[str, ...] = ()  # only a project has questions that ask for one
    views: tuple[str, ...] = ()  # each names a further picture of the row's case
    case: str | None = None  # an id that the rows of one case share
    as_folders: tuple[str, ...] = ()  # columns that say no more than the images' stored paths

    def role_of(self, column: str) -> Role:
        single: dict[str | None, Role] = {self.image: "image", self.split: "split"}
        single[self.case] = "case"
        if self.class_:
            single[self.class_.name] = "class"
        if column in single:
            return single[column]
        if column in self.views:
            return "view"
        if column in self.groups:
            return "group"
        if column in self.regions.names:
            return "region"
        if column in self.numbers:
            return "number"
        return "concept" if column in self.concepts else "ignored"

    def by_column(self) -> dict[str, str]:
        """Each column's role, in words."""
        single = {
            "image": self.image,
            "class": self.class_ and self.class_.name,
            "split": self.split,
            "case": self.case,
        }
        roles = {column: role for role, column in single.items() if column}
        roles |= {name: "patient" if name == self.patient else "group" for name in self.groups}
        roles |= dict.fromkeys(self.views, "view")
        roles |= dict.fromkeys(self.regions.names, "region")
        roles |= dict.fromkeys(self.concepts, "concept")
        roles |= {column: f"ignored: {why}" for column, why in self.ignored.items()}
        return roles


def _given(sheet: Sheet, role: Role | None) -> list[str]:
    """The columns that were chosen for a role; with None, those that are left to a guess."""
    return [name for name, column in sheet.columns.items() if column.choices.role == role]


def column_named(sheet: Sheet, name: str) -> str:
    """The column that the user means by a name."""
    for column in sheet.columns:
        if loose(column) == loose(name):
            return column
    raise DataError(f"{sheet.name} has no column '{name}'. {choices(name, sheet.columns)}")


def frame_of(sheet: Sheet, options: Options, image: str | None, *, by_name: bool = False) -> Roles:
    """Every role but the concepts. With `by_name`, only a telling name suggests the class."""
    concepts = [column_named(sheet, name) for name in options.concepts or ()]
    patient = _optional(sheet, options.patient_column)
    class_ = options.class_column and ClassColumn(column_named(sheet, options.class_column))
    split = _optional(sheet, options.split_column)
    taken = [name for name in (image, class_ and class_.name, split, patient) if name]
    for name in taken:
        if taken.count(name) > 1 or name in concepts:
            raise DataError(f"The column '{name}' has two roles. Give it only one.")

    free = [name for name in _given(sheet, None) if name not in (*taken, *concepts)]
    if not options.split_column:
        split = next((name for name in free if holds_splits(name, sheet.columns[name])), None)
    free = [name for name in free if name != split]
    if not class_:
        candidates = [name for name in free if not groups.is_named_as_group(name)]
        class_ = guess_class(sheet, candidates, by_name=by_name or exports.is_export(sheet))
    class_name = class_.name if class_ else None
    grouping: list[str] = []
    if options.patient_column != NO_COLUMN:
        chosen = [name for name in _given(sheet, "group") if name not in (*taken, *concepts)]
        free = [name for name in free if name != class_name]
        grouping = groups.guess_groups(
            sheet, free, [patient, *chosen] if patient else chosen, class_name
        )
    patient = patient or next(filter(groups.is_patient, grouping), None)
    grouping.sort(key=lambda name: name != patient)
    views = tuple(name for name in _given(sheet, "view") if name not in taken)
    case = next(iter(_given(sheet, "case")), None)
    groups_ = tuple(grouping)
    return Roles(image, class_ or None, split, groups_, patient=patient, views=views, case=case)


def guess_roles(sheet: Sheet, options: Options, image: str | None) -> Roles:
    """`image` is the image column, or None if there is none or features take the images' place."""
    frame = frame_of(sheet, options, image)
    listed = (
        None if options.concepts is None else [column_named(sheet, n) for n in options.concepts]
    )
    concepts = []
    ignored = {}
    for name, column in sheet.columns.items():
        is_region = column.choices.role == "region" and name not in (listed or ())
        if is_region or frame.role_of(name) != "ignored":
            continue
        if listed is not None:
            why_not = None if name in listed else NOT_CHOSEN
        elif column.choices.role == "concept":
            why_not = None
        else:
            why_not = why_no_concept(sheet, name) or (column.choices.role and NOT_CHOSEN)
        if why_not:
            ignored[name] = why_not
        else:
            concepts.append(name)
    return replace(frame, concepts=tuple(concepts), ignored=ignored)


def _optional(sheet: Sheet, given: str | None) -> str | None:
    return column_named(sheet, given) if given and given != NO_COLUMN else None


def holds_splits(name: str, column: Sequence[str]) -> bool:
    """Under a telling name one split is enough, so that a mistyped cell gets reported."""
    used = cells.distinct_keys(column)
    splits = used.intersection(cells.SPLIT_NAMES)
    if not splits:
        return False
    return splits == used or loose(name) in headers.SPLIT_COLUMNS
