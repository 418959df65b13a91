"""What a table says about a project's cases: groups, reference labels, boxes and other columns.
None of it is anybody's answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ecbm_core.data.choices import Choices, ColumnChoices
from ecbm_core.data.tables import cells, exports, roles, views
from ecbm_core.data.tables.finder import ImageFinder
from ecbm_core.data.tables.guesses.class_guess import name_rank
from ecbm_core.data.tables.guesses.groups import group_names
from ecbm_core.data.tables.headers import SOURCE_SUFFIX
from ecbm_core.data.tables.regions.box_columns import BAD_BOX, BoxColumns, number
from ecbm_core.data.tables.regions.region_columns import files_in, find_regions
from ecbm_core.data.tables.roles import Options, Roles
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.data.tables.understanding import Understanding, prepared_for
from ecbm_core.errors import DataError, ImageError, SchemaError
from ecbm_core.images.boxes import Box
from ecbm_core.images.scale import MILLIMETRES, PixelSize
from ecbm_core.intake import (
    mask_regions,
    provenance,
    regions,
    scans,
    table_columns,
    table_questions,
    table_views,
)
from ecbm_core.intake.table_labels import TableCells
from ecbm_core.records.cases import CaseRecord, ViewRecord
from ecbm_core.records.form import CLASS, Form
from ecbm_core.store.project import ProjectStore

_SETTINGS = "table"
_BATCH = 200  # rows to a transaction
_LISTED = 8  # rows in a note
_GROUP = re.compile(r"(group|slide|lesion|study)( ?(id|no\.?|number|code|name))?")
_REFERENCE = ("reference", "reference label", "ground truth", "truth", "gold standard")
_PIXEL_SIZE = re.compile(r"pixel (size|spacing)\b.*")

_Seen = dict[int, dict[str, str]]  # by case: the group, reference and split of earlier rows


@dataclass(frozen=True)
class Columns:
    """Which column of a table is what. Every other one is kept as it is."""

    image: str
    group: str | None = None
    reference: str | None = None
    split: str | None = None
    pixel_size: str | None = None
    box: BoxColumns | None = None
    masks: tuple[str, ...] = ()  # the first names the row's own, and the others further lesions'
    concepts: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    views: tuple[str, ...] = ()  # further images of the row's case
    case: str | None = None  # an id that the rows of one case share

    @property
    def box_names(self) -> tuple[str, ...]:
        return self.box.names if self.box else ()

    def __str__(self) -> str:
        used = {
            "image": self.image,
            "further views": ", ".join(self.views),
            "case": self.case,
            "group": self.group,
            "reference label": self.reference,
            "split": self.split,
            "pixel size": self.pixel_size,
            "region": ", ".join(self.box_names),
            "mask": self.masks[0] if self.masks else None,
        }
        return "; ".join(f"{role}: {column}" for role, column in used.items() if column)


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


def finder_of(project: ProjectStore) -> tuple[ImageFinder, dict[Path, set[str]]]:
    """Return a finder among the names that the project's images were added under, and each name's
    ids."""
    root = Path("/").resolve()
    images: dict[Path, set[str]] = {}
    for named in project.images.names():
        images.setdefault(root / named.name.replace("\\", "/"), set()).add(named.image)
    masks = [root / name.replace("\\", "/").lstrip("/") for name in scans.mask_names(project)]
    return ImageFinder.among(root, list(images), masks), images


def is_reviewed(sheet: Sheet, column: str) -> bool:
    """Return whether a column holds ECBM's own labels, from an export. They are no reference."""
    return column + SOURCE_SUFFIX in sheet.columns or (
        exports.is_export(sheet) and exports.is_question(sheet, column)
    )


def understand(
    as_saved: Sheet, finder: ImageFinder, options: Options, form: Form | None = None
) -> Understanding:
    """Work out what a table's columns are. Its class is the reference label, and its patient the
    group. `none` does without either. With a `form` that has questions, the other columns are
    about those, and none becomes a new one unless that is chosen."""
    as_saved = exports.without_model_values(as_saved)
    if form is not None and not exports.is_export(as_saved):
        as_saved = table_columns.with_details_apart(as_saved, form, options.choices)
    form = Form() if form is None else form
    prepared = prepared_for(as_saved, options)
    sheet = prepared.sheet
    options = options.with_roles_chosen(sheet)
    image = roles.guess_image(sheet, options, finder)
    sheet = views.with_views(sheet, image, finder, options)
    prepared = replace(prepared, sheet=sheet)
    marked = find_regions(sheet, image, finder, options.named_columns)
    aside = {*marked.names, *(name for name in sheet.columns if is_reviewed(sheet, name))}
    free = {loose(n): n for n, c in sheet.columns.items() if not (c.choices.role or n in aside)}
    wants_reference = options.class_column != roles.NO_COLUMN
    reference = options.class_column or next((free[n] for n in _REFERENCE if n in free), None)
    unused = [n for n, c in sheet.columns.items() if n not in (image, reference, *aside)]
    by_values = table_columns.found_by_values(sheet, unused, form)
    with_classes = (n for n in free.values() if by_values.get(n) == CLASS)
    reference = reference or next((n for n in with_classes if name_rank(n) is not None), None)
    options = replace(options, class_column=reference if wants_reference else None)
    prepared = table_columns.named_as(prepared, by_values)
    sheet = prepared.sheet
    asked = {n: table_columns.questions_for(n, c, form) for n, c in sheet.columns.items()}
    claimed = {*aside, *(n for n in free.values() if asked[n] and n not in options.named_columns)}
    unguessed = {n: sheet.columns[n].under(ColumnChoices(role="ignored")) for n in claimed}
    frame = roles.frame_of(sheet.with_columns(unguessed), options, image, by_name=True)
    groups = frame.groups
    if options.patient_column:
        groups = groups[:1]
    elif not groups:  # a table may speak of so few cases that no group repeats
        groups = tuple(
            n
            for text, n in free.items()
            if _GROUP.fullmatch(text) and frame.role_of(n) == "ignored" and not asked[n]
        )[:1]
    class_ = frame.class_ if wants_reference else None
    frame = replace(frame, class_=class_, groups=groups, regions=marked)
    doubts = [each for name, each in prepared.doubts.items() if frame.role_of(name) != "ignored"]
    sheet, frame = table_columns.with_questions(sheet, frame, form, aside)
    sheet = views.with_one_label_per_case(sheet, frame, doubts)
    doubts += views.doubts_about_cases(sheet, frame)
    return Understanding(prepared, sheet, frame, [], [*prepared.problems, *doubts])


def columns_of(sheet: Sheet, found: Roles) -> tuple[Sheet, Columns]:
    """Return a table and its columns' roles. A case has one group, so several columns that group
    are joined into one more."""
    if found.image is None:
        raise DataError(f"No column of {sheet.name} names images that are here.")
    group = " and ".join(found.groups) or None
    if group and len(found.groups) > 1:
        sheet = sheet.with_columns({group: group_names(sheet, found.groups)})
    box = found.regions.box
    if box and box.form == "listed":  # a reviewer's crop is no case of its own
        names = tuple(name for name in box.names if loose(name) == "region")
        box = box._replace(names=names) if names else None
    return sheet, Columns(
        image=found.image,
        group=group,
        reference=found.class_.name if found.class_ else None,
        split=found.split,
        pixel_size=pixel_size_column(sheet),
        box=box,
        masks=found.regions.masks,
        concepts=found.concepts,
        numbers=found.numbers,
        views=found.views,
        case=found.case,
    )


def images_named(project: ProjectStore, names: Sequence[str]) -> list[set[str]]:
    """Return, for each name, the project's images that it fits."""
    finder, images = finder_of(project)
    found = finder.find_all(list(names))
    return [{image for path in paths for image in images[path]} for paths in found]


def saved_choices(project: ProjectStore) -> Choices:
    """Return how the project's latest table was read."""
    return project.settings.get(_SETTINGS, Choices)


def save_choices(project: ProjectStore, choices: Choices) -> None:
    with project.transaction():
        project.settings.put(_SETTINGS, choices)


def apply_understood(project: ProjectStore, understood: Understanding) -> Applied:
    """Apply a table to the images that it names, and keep the choices that it was read with."""
    sheet, columns = columns_of(understood.sheet, understood.roles)
    images = images_named(project, sheet.columns[columns.image])
    applied = apply_table(project, sheet, columns, images)
    save_choices(project, understood.settled())
    return applied


def apply_table(
    project: ProjectStore, sheet: Sheet, columns: Columns, images: Sequence[set[str]]
) -> Applied:
    """Give the cases what a table says of them. `images` are those that each row fits. A row
    without a box or a mask speaks of all its image's cases. A later table overrides an earlier one,
    but an empty cell overrides nothing."""
    applied = Applied(columns=columns)
    with_role = {columns.image, columns.group, columns.reference, columns.split, *columns.box_names}
    with_role |= set(columns.views)
    stored = TableCells(
        project, sheet, columns.concepts, {*with_role, mask_regions.MASK_COLUMN}, columns.numbers
    )
    if per_class := provenance.of(project).per_class:
        provenance.change(project, per_class=tuple(set(per_class) - stored.labels))
    for each in table_questions.labels_in(sheet, columns.reference, (), project.record().questions):
        if each.question.id:
            sheet = sheet.with_columns({each.column: each.in_words(sheet)})
            stored.outcomes += [CLASS] * each.question.is_outcome
    table_questions.mark_outcomes(project, stored.outcomes)
    if columns.group:
        sheet = _with_groups_spelled_alike(project, sheet, columns.group)
    images, files = _with_views(project, sheet, columns, images, applied)
    about_image = about_images(sheet, columns, images)
    if columns.masks:
        named = {image: about.masks for image, about in about_image.items()}
        scans.Masking(project).use_as_named(named)
    seen: _Seen = {}
    described: dict[int, ViewRecord] = {}
    for start in range(0, len(sheet.rows), _BATCH):
        with project.transaction():
            for index in range(start, min(start + _BATCH, len(sheet.rows))):
                row = _Row(sheet, index, columns, stored, applied)
                if len(images[index]) == 1:
                    (image,) = images[index]
                    if view := row.apply(project, image, about_image[image], seen):
                        described[index] = view
                elif images[index]:
                    row.problem("the name fits several images. Give its folder too.")
                else:
                    row.problem("no image here has that name.")
    if columns.views or columns.case:
        cases = views.rows_by_case(sheet, columns.case)
        for index, why in table_views.join_rows(project, cases, described, files):
            applied.add_problem(why, sheet.rows[index])
    return applied


def _with_views(
    project: ProjectStore,
    sheet: Sheet,
    columns: Columns,
    images: Sequence[set[str]],
    applied: Applied,
) -> tuple[Sequence[set[str]], list[list[str]]]:
    """Return the images that each row's labels go to, and all of each row's images."""
    files = [list(fitting) if len(fitting) == 1 else [] for fitting in images]
    for name in columns.views:
        for index, fitting in enumerate(images_named(project, sheet.columns[name])):
            if len(fitting) == 1:
                files[index] += fitting
            elif cells.key(sheet.columns[name][index]):
                problem = f"“{name}” names no one image here, so the case lacks that view."
                applied.add_problem(problem, sheet.rows[index])
    if not columns.views:
        return images, files
    if not (columns.box or columns.masks):  # which would be on the first image
        files = table_views.own_first(files)
    return [set(own[:1]) or fitting for own, fitting in zip(files, images, strict=True)], files


def _with_groups_spelled_alike(project: ProjectStore, sheet: Sheet, column: str) -> Sheet:
    """Return the table with one spelling for each group: the project's, or else its first."""
    spellings = {cells.folded(name): name for name in project.cases.groups()}
    alike = sheet.columns[column].rewritten(
        lambda cell: spellings.setdefault(cells.folded(cell), cell)
    )
    return sheet.with_columns({column: alike})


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


def _units_of_length(sheet: Sheet, column: str, cell: str) -> list[float]:
    """Return in millimetres each unit that a column's header, its choices and a cell name."""
    said = f"{column} {sheet.columns[column].choices.unit or ''} {cell}"
    return [MILLIMETRES[w] for w in re.findall(r"[^\W\d_]+", said.lower()) if w in MILLIMETRES]


def pixel_size_column(sheet: Sheet) -> str | None:
    return next((name for name in sheet.columns if _PIXEL_SIZE.fullmatch(loose(name))), None)


def lacks_unit(sheet: Sheet, column: str) -> bool:
    """Return whether some of a column's lengths are in no unit that is named anywhere."""
    filled = filter(cells.key, sheet.columns[column].texts)
    return not all(_units_of_length(sheet, column, cell) for cell in filled)


class _Row:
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
        self, project: ProjectStore, image: str, about: AboutImage, seen: _Seen
    ) -> ViewRecord | None:
        """Return the view that this row is about; None if it could not be used."""
        if project.images.find(image) is None:
            self.problem("its image has been deleted.")
            return None
        try:
            box = self._box(project, image)
        except (ValueError, ImageError):
            self.problem(BAD_BOX)
            return None
        cases = self._cases(project, image, box, about)
        if not cases:
            self.problem("its mask is not here. Add the mask, and then this table again.")
            return None
        frames, pixel_size = project.images.frames(image), self._pixel_size()
        for frame in frames:
            project.images.save(frame, pixel_size)
        if box is None:  # a row that names a file speaks of all its frames
            cases += [case for frame in frames[1:] for case in project.cases.of_image(frame)]
        facts = self._facts(project)
        for case in cases:
            project.cases.save(self._described(case, facts, seen.setdefault(case.number, {})))
        for other in project.cases.of_image(image) if about.masks or not box else ():
            group, split = facts.get("group", other.group), facts.get("split", other.split)
            if other.number not in seen and (group, split) != (other.group, other.split):
                lesion = regions.in_group(other, group)  # a further one, with no labels
                project.cases.save(replace(lesion, split=split))
        if box:
            table_views.mark_every_frame(project, frames, box)
        self._applied.rows += 1
        return next(view for view in cases[0].views if view.image == image)

    def _cases(
        self, project: ProjectStore, image: str, box: Box | None, about: AboutImage
    ) -> list[CaseRecord]:
        """Return the cases that this row is about, after making the region of its box."""
        if box is None:
            own = files_in(self._cells[self._columns.masks[0]]) if self._columns.masks else []
            return mask_regions.cases_of_row(project, image, own, about.masks)
        if holder := table_views.holding(project, image, box):
            return [holder]
        whole = project.cases.at(image, None)
        is_only_region = about.rows == 1 and not project.cases.at(image, box)
        is_worked_on = whole and not regions.is_untouched(project, whole)
        if whole and whole.origin == "image" and is_only_region and is_worked_on:
            return [regions.frame(project, whole, [box])]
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
        self, case: CaseRecord, facts: dict[str, str], earlier: dict[str, str]
    ) -> CaseRecord:
        """Return a case with this row's facts. `earlier` is what this table has said of the case so
        far, and is brought up to date."""
        shared = facts.keys() & earlier.keys() & {"group", "reference"}
        was_trained_on = "train" in (earlier.get("split"), facts.get("split"))  # or a copy of it
        if any(facts[name] != earlier[name] for name in shared):
            self.problem("an earlier row says otherwise of the same image, and was kept.")
        else:
            earlier.update(facts)
            case = self._stored.put_on(case, self._stored.row(self._index))
        if was_trained_on:
            earlier["split"] = "train"
        return replace(
            regions.in_group(case, earlier.get("group", case.group)),
            reference=earlier.get("reference", case.reference),
            split=earlier.get("split", case.split),
        )

    def _box(self, project: ProjectStore, image: str) -> Box | None:
        columns = self._columns.box
        given = columns.cells_of(self._sheet, self._index) if columns else []
        if not (columns and given):
            return None
        size = project.pictures.size(image)
        box = columns.box(given, size)
        if columns.overhangs(given, size):
            self.problem("the box reaches beyond its image, and was cut to the image's size.")
        return box

    def _pixel_size(self) -> PixelSize | None:
        """Return the row's pixel size. A ruler in the wrong unit is worse than none, so the unit
        must be given."""
        cell = self._cell(self._columns.pixel_size)
        if cell is None:
            return None
        units = _units_of_length(self._sheet, self._columns.pixel_size or "", cell)
        try:
            size = number(re.sub(r"\s*[^\W\d_]+$", "", cell)) * units[-1]
        except (ValueError, IndexError):
            size = 0
        if size <= 0:
            self.problem("the pixel size needs a number and a unit, as under “pixel size (mm)”.")
            return None
        return PixelSize(size, size)
