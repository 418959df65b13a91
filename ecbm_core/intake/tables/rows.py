"""Applying one row of a table to the cases that it is about."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.exports import LEFT_OUT
from ecbm_core.data.tables.regions.box_columns import Placed, number
from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.errors import ImageError, SchemaError
from ecbm_core.images.boxes import Box, Geometry
from ecbm_core.images.decode import orientation_of
from ecbm_core.images.scale import PixelSize
from ecbm_core.intake import (
    mask_regions,
    regions,
    table_views,
)
from ecbm_core.intake.table_labels import TableCells
from ecbm_core.intake.tables.columns import Columns, units_of_length
from ecbm_core.records.cases import CaseRecord, ViewRecord
from ecbm_core.records.questions import CLASS
from ecbm_core.store.project import ProjectStore

CUT = "the box reaches beyond its image, and was cut to the image's size."
SEVERAL_PATIENTS = "the table gives its image to several patients. Give each file's folder too."
_LISTED = 8  # rows in a note


@dataclass
class _Said:
    """What a table's rows have said of one case so far."""

    facts: dict[str, str] = field(default_factory=dict)  # a blank reference: they differ in it
    labels: dict[str, str] = field(default_factory=dict)  # LEFT_OUT where they differ


Seen = dict[int, _Said]  # by case


@dataclass
class Applied:
    rows: int = 0
    columns: Columns | None = None
    problems: dict[str, list[int]] = field(default_factory=dict)  # the rows that have each

    def add_problem(self, problem: str, row: int) -> None:
        rows = self.problems.setdefault(problem, [])
        if row not in rows[-1:]:  # it may have the problem with each of its image's cases
            rows.append(row)

    def notes(self) -> Iterator[str]:
        for problem, rows in self.problems.items():
            listed = ", ".join(map(str, rows[:_LISTED]))
            if len(rows) > _LISTED:
                listed += f" and {len(rows) - _LISTED:,} more"
            yield f"{'Rows' if len(rows) > 1 else 'Row'} {listed}: {problem}"


@dataclass
class AboutImage:
    """What a whole table says about one image."""

    rows: int = 0
    masks: list[str] = field(default_factory=list)


def about_images(
    sheet: Sheet, columns: Columns, images: Sequence[set[str]]
) -> dict[str, AboutImage]:
    found: dict[str, AboutImage] = {}
    for index, fitting in enumerate(images):
        if len(fitting) == 1:
            about = found.setdefault(next(iter(fitting)), AboutImage())
            about.rows += 1
            about.masks += [n for c in columns.masks for n in files_in(sheet.columns[c][index])]
    return found


def of_several_patients(sheet: Sheet, columns: Columns, images: Sequence[set[str]]) -> set[str]:
    """Return the images that rows give to different groups. Some of those rows are about other
    files of the same name, and nothing says which."""
    groups = defaultdict(set)
    for fitting, key in (
        zip(images, cells.keys(sheet.columns[columns.group]), strict=True) if columns.group else ()
    ):
        if key and len(fitting) == 1:
            groups[next(iter(fitting))].add(key)
    return {image for image, keys in groups.items() if len(keys) > 1}


def geometry_of(project: ProjectStore, image: str) -> Geometry:
    """A stored JPEG keeps its orientation, and any other file's is noted. Raise an ImageError if
    the picture is missing."""
    orientation = project.images.orientation(image) or orientation_of(project.pictures.read(image))
    return Geometry(project.pictures.size(image), orientation, len(project.images.frames(image)))


def place_box(
    project: ProjectStore, sheet: Sheet, index: int, columns: Columns, image: str
) -> tuple[str, Placed]:
    """Return the image, or its frame, that a row's box is on, and the box. Raise an ImageError if
    it can't be placed."""
    if not (columns.box and columns.box.cells_of(sheet, index)):
        return image, Placed()
    placed = columns.box.place(sheet, index, geometry_of(project, image))
    return project.images.frames(image)[placed.frame or 0], placed


class RowToApply:
    def __init__(
        self, sheet: Sheet, index: int, columns: Columns, stored: TableCells, applied: Applied
    ) -> None:
        self._stored = stored
        self._sheet = sheet
        self._index = index
        self._number = sheet.rows[index]
        self._cells = {name: column[index] for name, column in sheet.columns.items()}
        self._columns = columns
        self._applied = applied

    def problem(self, text: str) -> None:
        self._applied.add_problem(text, self._number)

    def _cell(self, column: str | None) -> str | None:
        """Return a cell's text; None if it is empty or says "unknown"."""
        cell = self._cells[column] if column else ""
        is_chosen = column and cell in self._sheet.columns[column].choices.values.values()
        return cell if cells.key(cell) or is_chosen else None

    def apply(
        self, project: ProjectStore, image: str, about: AboutImage, seen: Seen
    ) -> list[ViewRecord]:
        """Return the views of its image that this row may be about; none if it is not used."""
        if project.images.find(image) is None:
            self.problem("its image has been deleted.")
            return []
        try:
            image, placed = place_box(project, self._sheet, self._index, self._columns, image)
        except ImageError as error:
            self.problem(str(error))
            return []
        for note in (*placed.notes, *[CUT] * placed.is_cut):
            self.problem(note)
        box, whole = placed.box, project.cases.at(image, None) if placed.frame == 0 else None
        if box and whole and whole.further_views:  # which stays, for the other frames
            cases = [regions.region_beside(project, whole, box, "box")]
        else:
            cases = self._cases(project, image, box, about)
        if not cases:
            self.problem("its mask is not here. Add the mask, and then this table again.")
            return []
        frames, pixel_size = project.images.frames(image), self._pixel_size()
        for frame in frames:
            project.images.save(frame, pixel_size)
        shown = [next(view for view in case.views if view.image == image) for case in cases]
        # A row that names a file speaks of all its frames.
        by_frame = [cases, *map(project.cases.of_image, frames[1:] if box is None else ())]
        facts = self._facts(project)
        for some in by_frame:
            is_labelled = self._is_about_each(some)
            for case in some:
                said = seen.setdefault(case.number, _Said())
                project.cases.save(self._described(case, facts, said, is_labelled))
        for other in project.cases.of_image(image) if about.masks or not box else ():
            group, split = facts.get("group", other.group), facts.get("split", other.split)
            if other.number not in seen and (group, split) != (other.group, other.split):
                lesion = regions.in_group(other, group)  # a further one, with no labels
                project.cases.save(replace(lesion, split=split))
        if box and placed.frame is None:
            table_views.mark_every_frame(project, frames, box)
        self._applied.rows += 1
        return list(dict.fromkeys(shown))

    def _own_masks(self) -> list[str]:
        return files_in(self._cells[self._columns.masks[0]]) if self._columns.masks else []

    def _is_about_each(self, cases: Sequence[CaseRecord]) -> bool:
        """Return whether this row's labels hold for each of an image's cases that it may mean."""
        is_named = all(mask_regions.is_named_by(case, self._own_masks()) for case in cases)
        return len(cases) < 2 or is_named or regions.is_field(cases)

    def _cases(
        self, project: ProjectStore, image: str, box: Box | None, about: AboutImage
    ) -> list[CaseRecord]:
        """Return the cases that this row is about, after making the region of its box."""
        if box is None:
            return mask_regions.cases_of_row(project, image, self._own_masks(), about.masks)
        if holder := table_views.holding(project, image, box):
            return [holder]
        whole = project.cases.at(image, None)
        is_only_region = about.rows == 1 and not project.cases.at(image, box)
        is_worked_on = whole and not regions.is_untouched(project, whole)
        if whole and whole.origin == "image" and is_only_region and is_worked_on:
            return [regions.frame(project, whole, [box])]
        if whole and about.rows > 1 and not is_worked_on and regions.has_labels(whole):
            project.cases.save(regions.without_labels(whole))  # its first box takes it over
            self.problem(
                "its image has several boxes, so the labels that an earlier table gave the whole "
                "image go to none of them."
            )
        return regions.given_with_image(project, image, [box], "box")

    def _split(self) -> str | None:
        return cells.SPLIT_NAMES.get(cells.key(self._cell(self._columns.split) or ""))

    def _facts(self, project: ProjectStore) -> dict[str, str]:
        """Return whichever of the group, the reference label and the split this row gives."""
        columns = self._columns
        reference = self._cell(columns.reference)
        if reference and (classes := project.record().questions.by_name.get(CLASS)):
            try:
                reference = classes.find_value(reference)
            except SchemaError:
                self.problem(
                    f"the outcome “{reference}” is none of the project's classes, so the class is "
                    "left empty. Add it under Project > Questions."
                    if classes.is_outcome
                    else "the reference label is none of the project's classes. It was kept."
                )
        given = {"group": self._cell(columns.group), "reference": reference, "split": self._split()}
        return {name: value for name, value in given.items() if value}

    def _described(
        self, case: CaseRecord, facts: dict[str, str], said: _Said, is_labelled: bool
    ) -> CaseRecord:
        """Return a case with this row's facts and cells; with its labels only if it `is_labelled`.
        What the table has `said` of the case is brought up to date."""
        row, earlier = self._stored.row(self._index), said.facts
        if not is_labelled:
            if "reference" in facts or any(cells.key(row.get(n, "")) for n in self._stored.labels):
                self.problem(f"its image shows several cases, and the row {mask_regions.UNSAID}")
            facts = {name: fact for name, fact in facts.items() if name != "reference"}
            row = {name: cell for name, cell in row.items() if name not in self._stored.labels}
        shared = facts.keys() & earlier.keys() & {"group", "reference"}
        differing = {name for name in shared if facts[name] != earlier[name]}
        was_trained_on = "train" in (earlier.get("split"), facts.get("split"))  # or a copy of it
        earlier.update({name: fact for name, fact in facts.items() if name not in differing})
        if "group" in differing:
            self.problem("an earlier row gives its case another group, which was kept.")
        if "reference" in differing:
            earlier["reference"] = ""
            self._note_difference(self._columns.reference)
        case = self._stored.put_on(case, self._agreed(row, said.labels))
        if was_trained_on:
            earlier["split"] = "train"
        return replace(
            regions.in_group(case, earlier.get("group", case.group)),
            reference=earlier.get("reference", case.reference) or None,
            split=earlier.get("split", case.split),
        )

    def _agreed(self, row: dict[str, str], earlier: dict[str, str]) -> dict[str, str]:
        """Return a row's cells, with the labels that it and the `earlier` rows of its case give
        together. Those are brought up to date."""
        for name in filter(self._stored.labels.__contains__, row):
            value = cells.key(row[name])
            if value and value != cells.key(earlier.setdefault(name, row[name])):
                earlier[name] = LEFT_OUT
                self._note_difference(name.partition("::")[0])
        return row | {name: cell for name, cell in earlier.items() if name in row}

    def _note_difference(self, column: str | None) -> None:
        self.problem(f"an earlier row of the same case differs in “{column}”, so that is unknown.")

    def _pixel_size(self) -> PixelSize | None:
        """Return the row's pixel size. A ruler in the wrong unit is worse than none, so the unit
        must be given."""
        cell = self._cell(self._columns.pixel_size)
        if cell is None:
            return None
        units = units_of_length(self._sheet, self._columns.pixel_size or "", cell)
        try:
            size = number(re.sub(r"\s*[^\W\d_]+$", "", cell)) * units[-1]
        except (ValueError, IndexError):
            size = 0
        if size <= 0:
            self.problem("the pixel size needs a number and a unit, as under “pixel size (mm)”.")
            return None
        return PixelSize(size, size)
