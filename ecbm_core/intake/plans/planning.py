"""What adding some files would do: counts of what matches and what does not, and a few cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from ecbm_core.data.dataset import Problem, first_few
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import DataError, ImageError
from ecbm_core.images.matching import WhichScanError
from ecbm_core.images.paths import is_loose_match, shown_name, without_mark
from ecbm_core.intake import mask_regions, scans, table_plans, tables
from ecbm_core.intake.plans.examples import PlannedImage, spread
from ecbm_core.intake.plans.gathering import Gathered
from ecbm_core.intake.plans.inventory import Inventory
from ecbm_core.intake.sources import Incoming
from ecbm_core.intake.views import CasesOf
from ecbm_core.store.project import ProjectStore

_EXAMPLES = 3
_DIFFERING = "the same picture has different classes, so its class is left unknown ({})."


@dataclass
class AdditionPlan:
    """What `Project.add` would do."""

    matched: list[str] = field(default_factory=list)  # sentences with counts
    gaps: list[str] = field(default_factory=list)  # what is left out, or was assumed
    examples: list[PlannedImage] = field(default_factory=list, repr=False)
    doubts: dict[Incoming, WhichScanError] = field(default_factory=dict, repr=False)  # by mask

    def __str__(self) -> str:
        doubts = list(map(str, islice(self.doubts.values(), _EXAMPLES)))
        if more := len(self.doubts) - len(doubts):
            doubts.append(f"And {_counted(more, 'more mask')} of that kind.")
        sections = {
            "Plan": self.matched or ["Nothing would be added."],
            "For example": [f"{each.name}: {'; '.join(each.lines())}" for each in self.examples],
            "To check": [*doubts, *self.gaps],
        }
        return "\n".join("\n  ".join([f"{t}:", *lines]) for t, lines in sections.items() if lines)


def _counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def plan_gathered(project: ProjectStore, found: Gathered, inventory: Inventory) -> AdditionPlan:
    planner, form = Planner(inventory), project.record().questions
    paths = [file.path for file in inventory.pictures]
    to_add, skipped = found.all_tables(form, inventory.finder.images, paths)
    planner.gaps += [*found.notes, *skipped]
    for table in to_add:
        name = table.sheet.name
        try:
            understood = tables.understand_to_add(
                table.sheet, inventory.finder, table.options, form
            )
            _, columns = tables.columns_of(understood.sheet, understood.roles)
        except DataError as error:
            planner.gaps.append(f"{name} is not used. {error}")
            continue
        _, summary, gaps = table_plans.rows_matched(understood, inventory.finder)
        planner.matched.append(f"{name}: {summary} ({columns})")
        problems = [*map(str, understood.problems), *table_plans.left_out(understood, form)]
        planner.gaps += (f"{name}: {gap}" if len(to_add) > 1 else gap for gap in (*gaps, *problems))
        if not columns.has_unit:
            planner.gaps.append(f"'{columns.pixel_size}' has no unit, so it gives no ruler.")
        planner.take(understood)
    return planner.plan()


def arrangement(
    inventory: Inventory, group: str | None, frames: CasesOf | None, series: CasesOf | None
) -> Iterator[str]:
    """Say under which group the images would come, and what cases their frames and series make."""
    if group and inventory.pictures:
        yield f"The images come under the patient or slide “{group}”."
    if counts := inventory.frames:
        how = f"{sum(counts):,} cases, one for each frame" if frames == "each" else "a case each"
        yield f"Files with several frames: {len(counts):,}, as {how}."
    if counts := inventory.series:
        how = "a case each" if series == "one" else f"{sum(counts):,} cases, one for each file"
        yield f"DICOM series: {len(counts):,}, as {how}."


class Planner:
    """Puts an inventory's masks, and the rows of some tables, on its images."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.matched: list[str] = []
        self.gaps: list[str] = []
        self._paths = inventory.finder.images.path_of
        self._images: dict[str, PlannedImage] = {}
        self._named: dict[str, set[str]] = defaultdict(set)  # the masks that each image's rows name
        self._unplaced = {
            file.path: file for file in (*inventory.lone_masks, *inventory.may_be_masks)
        }
        for scan, masks in inventory.masks_of.items():
            self._planned(scan).masks += masks

    def _planned(self, image: str) -> PlannedImage:
        if image not in self._images:
            self._images[image] = PlannedImage(image, shown_name(self._paths[image]))
        return self._images[image]

    def take(self, understood: Understanding) -> None:
        """Add what a table says, if it names images."""
        if understood.roles.image is None:
            return
        sheet, columns = tables.columns_of(understood.sheet, understood.roles)
        images = tables.images_among(self._inventory.finder, sheet.columns[columns.image])
        problems: dict[str, list[int]] = defaultdict(list)
        at_odds = tables.of_several_patients(sheet, columns, images)
        differing = _of_several_classes(sheet, columns, images)
        groups, n_boxes, n_classes = set(), 0, 0
        for index, fitting in enumerate(images):
            if len(fitting) != 1:
                continue
            (image,) = fitting
            try:
                if image in at_odds:
                    raise ImageError(tables.SEVERAL_PATIENTS)
                has_box, notes = self._take_row(sheet, index, columns, self._planned(image))
            except ImageError as error:
                problems[f"left out, since {error}"].append(sheet.rows[index])
                continue
            if is_unknown := index in differing:
                notes = [*notes, _DIFFERING.format(first_few(differing[index], 4))]
                self._planned(image).facts["class"] = "unknown, since its rows differ"
            for note in notes:
                problems[note].append(sheet.rows[index])
            n_boxes += has_box
            n_classes += bool(_cell(sheet, columns.reference, index)) and not is_unknown
            groups.add(cells.folded(_cell(sheet, columns.group, index)))
        counts = {
            _counted(n_boxes, "box", "boxes"): n_boxes,
            f"a class in {_counted(n_classes, 'row')}": n_classes,
            _counted(len(groups - {""}), "patient or group", "patients or groups"): groups - {""},
        }
        if any(counts.values()):
            self.matched.append(f"The rows give {', '.join(filter(counts.get, counts))}.")
        self.gaps += (str(Problem("row", text, tuple(rows))) for text, rows in problems.items())

    def _take_row(
        self, sheet: Sheet, index: int, columns: tables.Columns, planned: PlannedImage
    ) -> tuple[bool, Sequence[str]]:
        """Return whether a row has a box, and the notes on that."""
        inventory, class_ = self._inventory, _cell(sheet, columns.reference, index)
        names = [name for c in columns.masks for name in files_in(sheet.columns[c][index])]
        placed, notes = None, []
        if columns.box and columns.box.cells_of(sheet, index):
            placed = columns.box.place(sheet, index, inventory.geometry(planned.image))
        if placed and placed.box:
            planned.frame = planned.frame if planned.boxes else placed.frame or 0
            if planned.frame == (placed.frame or 0):
                planned.boxes.append((placed.box, class_))
        elif (
            class_
            and not names
            and len(planned.masks) + len(inventory.stored_on(planned.image)) > 1
        ):
            notes.append(f"its image has several masks, and the row {mask_regions.UNSAID}")
        elif class_:
            has_others = len(planned.masks) > len(names) > 0
            planned.facts["class" + f" of {', '.join(names)}" * has_others] = class_
        if (group := _cell(sheet, columns.group, index)) and group not in columns.names_of_people:
            planned.facts["patient or group"] = group
        for name in names:
            named = inventory.finder.masks.named_for(name, self._paths[planned.image])
            self._named[planned.image].update(named)
            if len(named) == 1 and named[0] in self._unplaced:
                planned.masks.append(self._unplaced.pop(named[0]))
        if placed is None:
            return False, notes
        return True, [*placed.notes, *[tables.CUT] * placed.is_cut]

    def plan(self) -> AdditionPlan:
        inventory, matched, gaps = self._inventory, [], []
        as_masks = sum(file.path not in self._unplaced for file in inventory.may_be_masks)
        if n_images := len(inventory.pictures) - as_masks:
            n_known = len(inventory.pictures) - len(inventory.new)
            known = f", of which {n_known:,} already here" if n_known else ""
            matched.append(f"{_counted(n_images, 'image')}{known}.")
        marked = [len(each.masks) for each in self._images.values() if each.masks]
        unplaced = [file for file in inventory.lone_masks if file.path in self._unplaced]
        lone = [file.name for file in unplaced if file not in inventory.doubts]
        if marked:
            share = f"{sum(marked):,} of {sum(marked) + len(unplaced):,}"
            matched.append(
                f"Masks that fit an image: {share}, on {_counted(len(marked), 'image')}."
            )
        if lone:
            gaps.append(
                f"Masks that wait, since no image fits: {len(lone):,} ({first_few(lone, 4)})"
            )
        strays = [file.name for file in inventory.may_be_masks if file.path in self._unplaced]
        if strays and (marked or inventory.likely_masks):
            gaps.append(scans.strays_message(strays))
        if loose := [
            f"{file.name} on {without_mark(self._paths[scan])}"
            for scan, files in inventory.masks_of.items()
            for file in files
            if is_loose_match(file.path, self._paths[scan])
        ]:
            gaps.append(
                f"Masks whose image has a shorter name: {len(loose):,} ({first_few(loose, 4)})"
            )
        if unnamed := [
            file.name
            for image, named in self._named.items()
            for file in self._images[image].masks
            if named and file.path not in named
        ]:
            listed = f"{len(unnamed):,} ({first_few(unnamed, 4)})"
            gaps.append(f"Masks whose regions become cases without the row's labels: {listed}")
        if scaled := [file.name for file in inventory.scaled_masks]:
            listed = f"{len(scaled):,} ({first_few(scaled, 4)})"
            gaps.append(f"Masks of another size than their image, which are scaled: {listed}")
        told = sorted((e for e in self._images.values() if e.lines()), key=lambda e: e.name)
        gaps = [*gaps, *self.gaps, *inventory.skipped]
        doubts = {file: inventory.doubts[file] for file in unplaced if file in inventory.doubts}
        return AdditionPlan([*matched, *self.matched], gaps, spread(told, _EXAMPLES), doubts)


def _of_several_classes(
    sheet: Sheet, columns: tables.Columns, images: Sequence[set[str]]
) -> dict[int, list[str]]:
    """Return the rows that are about one region of one picture, under any of its names, and differ
    in its class. Each has the names that those rows give, with their classes."""
    regions = [sheet.columns[name] for name in (*columns.box_names, *columns.masks[:1])]
    rows: dict[tuple[str, ...], dict[int, str]] = defaultdict(dict)
    for index, fitting in enumerate(images):
        if len(fitting) == 1 and (class_ := _cell(sheet, columns.reference, index)):
            rows[*fitting, *(column[index] for column in regions)][index] = class_
    found: dict[int, list[str]] = {}
    for classes in rows.values():
        if len(set(map(cells.folded, classes.values()))) > 1:
            said = [f"{sheet.columns[columns.image][i]}: {c}" for i, c in classes.items()]
            found |= dict.fromkeys(classes, said)
    return found


def _cell(sheet: Sheet, column: str | None, index: int) -> str:
    cell = sheet.columns[column][index] if column else ""
    is_chosen = column and cell in sheet.columns[column].choices.values.values()
    return cell if cells.key(cell) or is_chosen else ""
