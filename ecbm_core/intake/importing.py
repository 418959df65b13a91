"""Filling a project from the disk: folders, ZIPs, files and tables."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import Dataset, View
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.splits import ONE_PATIENT
from ecbm_core.data.tables import exports
from ecbm_core.data.tables.formats.label_studio import is_exported
from ecbm_core.data.tables.image_column import WhichColumnError
from ecbm_core.data.tables.regions.box_columns import BoxColumns
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.sheets import Sheet, read_sheet
from ecbm_core.errors import DataError
from ecbm_core.images.decode import open_image
from ecbm_core.images.limits import read_bytes
from ecbm_core.images.masks import as_mask
from ecbm_core.images.matching import Matcher
from ecbm_core.images.paths import shown_name
from ecbm_core.intake import scans, sources, table_plans, tables, views
from ecbm_core.intake.adding import Added, add_files
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.plans.gathering import Gathered, gathered
from ecbm_core.intake.plans.inventory import Inventory
from ecbm_core.intake.plans.planning import AdditionPlan, arrangement, plan_gathered
from ecbm_core.intake.sources import Incoming
from ecbm_core.intake.views import CasesOf
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import ViewRecord
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS
from ecbm_core.storage.folders import readable_name
from ecbm_core.storage.paths import stored_picture
from ecbm_core.storage.spreadsheet import to_csv
from ecbm_core.store.pictures import image_id
from ecbm_core.store.project import ProjectStore

_SPLIT, _BOX = "ECBM's split", "ECBM's box"  # columns that are added to a training table


def plan_paths(
    project: ProjectStore,
    paths: Sequence[Path],
    options: Options,
    progress: Progress = silent,
    *,
    group: str | None = None,
    frames: CasesOf | None = None,
    series: CasesOf | None = None,
) -> AdditionPlan:
    """Return what `add_paths` would do. Nothing is changed."""
    _check_arrangement(frames=frames, series=series)
    with gathered(paths, options) as found:
        return _plan(project, found, progress, group, frames, series)


def _plan(
    project: ProjectStore,
    found: Gathered,
    progress: Progress,
    group: str | None,
    frames: CasesOf | None,
    series: CasesOf | None,
) -> AdditionPlan:
    inventory = Inventory(project, found.files, progress)
    plan = plan_gathered(project, found, inventory)
    plan.matched += arrangement(inventory, group, frames, series)
    return plan


def _check_arrangement(**chosen: CasesOf | None) -> None:
    for name, how in chosen.items():
        if how not in (None, "one", "each"):
            raise DataError(f"{name} must be 'one' or 'each', not {how!r}.")


def add_paths(
    project: ProjectStore,
    paths: Sequence[Path],
    options: Options,
    progress: Progress = silent,
    *,
    group: str | None = None,
    frames: CasesOf | None = None,
    series: CasesOf | None = None,
    ask: Callable[[str], CasesOf] | None = None,
    show: Callable[[AdditionPlan], None] | None = None,
) -> Added:
    """Add folders, ZIPs, images, masks, boxes and tables, as one step that can be undone.

    `frames` and `series` say whether a file's frames, and the files of a DICOM series, are one case
    or a case each. Where they don't, `ask` is given the question, if there is one. `show` is given
    the plan before anything is changed.
    """
    _check_arrangement(frames=frames, series=series)
    with gathered(paths, options) as found, project.additions.recording():
        if show:
            show(_plan(project, found, progress, group, frames, series))
        added = add_files(
            project, found.files, progress, frames=frames, addition=Addition(group=group)
        )
        added.notes += [*_arrange(project, added, frames, series, ask), *found.notes]
        _apply_tables(project, found, added)
    patients = project.cases.as_columns().patients if added.new else None
    if patients and patients.has_one_id and not patients.grouped:
        added.notes.append(ONE_PATIENT)
    return added


def _apply_tables(project: ProjectStore, found: Gathered, added: Added) -> None:
    own = {each.name for each in project.images.paths(added.images.values())}
    paths = [file.path for file in added.images if file.path in own]  # and no mask's
    matcher = scans.matcher_of(project) if found.box_files else Matcher[str]()
    to_add, skipped = found.all_tables(project.record().questions, matcher, paths)
    added.skipped += skipped
    waiting = project.waiting_masks.listed()
    for sheet, options, is_named in to_add:
        try:
            added.notes += describe_cases(project, sheet, options)
        except DataError as error:
            if is_named and not (isinstance(error, WhichColumnError) or is_exported(sheet.columns)):
                raise
            added.notes.append(f"{sheet.name} was not used. {error}")
    used = set(waiting).difference(project.waiting_masks.listed())  # a table has named their scans
    added.masks += len(used)
    names = {shown_name(mask.name) for mask in used}
    added.skipped = [m for m in added.skipped if m.partition(" is a mask")[0] not in names]


def _arrange(
    project: ProjectStore,
    added: Added,
    frames: CasesOf | None,
    series: CasesOf | None,
    ask: Callable[[str], CasesOf] | None,
) -> list[str]:
    """Make cases of the frames and the series as the user says. Where nobody does, a file stays
    one case. Return what to tell them."""
    notes = []
    if count := len(added.with_frames):
        found = f"{count:,} files have" if count > 1 else "1 file has"
        question = f"{found} several frames. Is a file one case, or is each frame?"
        if how := frames or (ask and ask(question)):
            notes += views.arrange_frames(project, added.with_frames, how)
        elif added.new:
            notes.append(
                f"{found} several frames, which were all kept as the views of one case. For a "
                "case of each frame, add the files again with --frames each, or frames='each'."
            )
    if in_series := views.in_series(added.in_series):
        found = f"{sum(map(len, in_series)):,} DICOM files make up {len(in_series):,} series"
        if how := series or (ask and ask(f"{found}. Is a series one case, or is each file?")):
            notes += views.arrange_series(project, in_series, how)
        elif added.new:
            notes.append(
                f"{found}, and were added as a case each. For one case of each series, add the "
                "files again with --series one, or series='one'."
            )
    return notes


def describe_cases(
    project: ProjectStore, as_saved: Sheet, options: Options | None = None
) -> list[str]:
    """Apply a table to the images that are there. Returns what to tell the user."""
    form = project.record().questions
    understood = tables.understand_to_add(
        as_saved, tables.finder_of(project), options or Options(), form
    )
    applied = tables.apply_understood(project, understood)
    share = f"{applied.rows:,} of {len(as_saved.rows):,}"
    used = f"{as_saved.name}: {share} rows were used ({applied.columns})."
    if exports.is_export(as_saved):
        used = (
            f"{as_saved.name} is an export of ECBM. Its labels were not used, edited or not: to "
            f"save the edited ones, import it as somebody's answers. {share} rows gave their other "
            f"columns ({applied.columns})."
        )
    left_out = table_plans.left_out(understood, form)
    return [used, *map(str, understood.problems), *left_out, *applied.notes()]


def known_data_set(folder: Path) -> tuple[list[Incoming], list[str]]:
    """Return a known data set's images with a table of its labels, and notes on what is wrong with
    it."""
    data = open_dataset(folder, Options(confined=True))
    root = Path(os.path.commonpath([folder, *data.paths]))
    files = [
        sources.from_path(path, path.relative_to(root).as_posix())._replace(credit=data.credit)
        for path in data.paths
    ]
    schema = data.schema
    rows: list[list[str]] = [["image", "class", "split", *schema.names]]
    for file, y, split, labels in zip(files, data.classes, data.splits, data.concepts, strict=True):
        values = schema.decode(labels)
        concepts = [values.get(name, "?") for name in schema.names]
        rows.append([file.name, schema.classes[y], str(split), *concepts])
    table = Incoming(f"{folder.name}.csv", lambda: to_csv(rows))
    return [*files, table], list(map(str, data.problems))


def add_training_table(
    project: ProjectStore, table: Path, data: Dataset, progress: Progress = silent
) -> dict[View, str | None]:
    """Add the images that a model was trained and measured on, with the regions that it saw.

    The table's classes and concepts become labels, unless it is an export. Returns each view's
    image id; None if the image could not be added.
    """
    assert data.rows is not None and data.choices is not None
    finder = tables.finder_of(project)
    understood = tables.understand(
        read_sheet(table, data.choices), finder, Options(choices=data.choices)
    )
    place = {row: index for index, row in enumerate(understood.sheet.rows)}
    sheet = understood.sheet.take([place[row] for row in data.rows.tolist()])
    sheet, columns = tables.columns_of(sheet, understood.roles)
    named = zip(sheet.columns[columns.image], data.paths, strict=True)
    files = [_from_training(path, name) for name, path in named]
    is_export = exports.is_export(sheet)
    # An export's crops are reviewers' own, so they add no case to an image that is here already.
    is_settled = [is_export and bool(project.images.find(path.name)) for path in data.paths]
    file_of = dict(zip(data.paths, files, strict=True))
    paths = dict.fromkeys(view.path for case in data.cases for view in case)
    others = {p: _from_training(p, "/".join(p.parts[-2:])) for p in paths if p not in file_of}
    added = add_files(
        project, [*files, *others.values()], progress, find_masks=False, find_cells=False
    )
    images = [added.images.get(file) for file in files]
    masks = [()] * len(data) if data.masks is None else data.masks
    _add_masks(project, images, masks, progress)
    boxes = [
        str(list(view.crop)) if view.crop and not (its_masks or settled) else ""
        for view, its_masks, settled in zip(data.views, masks, is_settled, strict=True)
    ]
    split = columns.split or _SPLIT
    sheet = sheet.with_columns({split: data.splits.tolist(), _BOX: boxes})
    if columns.box:
        sheet = sheet.with_columns({name: [""] * len(data) for name in columns.box.names})
    columns = replace(
        columns,
        reference=None if tables.is_reviewed(sheet, columns.reference or "") else columns.reference,
        concepts=tuple(name for name in columns.concepts if not tables.is_reviewed(sheet, name)),
        split=split,
        box=BoxColumns((_BOX,), "listed"),
        views=(),
        case=None,
    )
    tables.apply_table(project, sheet, columns, [{image} if image else set() for image in images])
    tables.save_choices(project, data.choices)
    _keep_orders(project, data.choices)
    return _join_views(
        project, data, {p: added.images.get(f) for p, f in (file_of | others).items()}
    )


def _join_views(
    project: ProjectStore, data: Dataset, images: dict[Path, str | None]
) -> dict[View, str | None]:
    """Give each row's case the views that it was trained with. Return the image of each view."""
    found: dict[View, str | None] = {}
    for case in data.cases:
        frames = {
            path: project.images.frames(i) for path in {v.path for v in case} if (i := images[path])
        }
        for view in case:
            found[view] = next(iter(frames.get(view.path, [])[view.frame :]), None)
        if len(case) > 1:
            shown = [ViewRecord(image, view.crop) for view in case if (image := found[view])]
            with suppress(DataError), project.transaction():  # people have worked on them apart
                views.join(project, shown)
    return found


def _add_masks(
    project: ProjectStore,
    images: Sequence[str | None],
    masks: Iterable[Sequence[Path]],
    progress: Progress,
) -> None:
    """Put on each row's image the masks that training has found for it."""
    masking = scans.Masking(project)
    pairs = [(i, path) for i, paths in zip(images, masks, strict=True) for path in paths if i]
    for done, (image, path) in enumerate(dict.fromkeys(pairs), 1):
        content = read_bytes(path)
        if mask := as_mask(open_image(content, name=path.name), content, is_expected=True):
            name = readable_name("/".join(path.parts[-2:]))
            masking.put_on(image, name, image_id(content), mask)
        progress(Step("Adding masks", done, len(pairs)))


def _keep_orders(project: ProjectStore, choices: Choices) -> None:
    """Mark as ordered the questions whose values the user has put in order."""
    orders = {
        CLASS if each.role == "class" else each.name or name: each.order
        for name, each in choices.columns.items()
        if each.order
    }
    with project.transaction():
        before = project.record().questions
        ordered = [q.name for q in before if q.value_names == orders.get(q.name)]
        if ordered:
            after = (replace(q, ordered=q.ordered or q.name in ordered) for q in before.everything)
            project.save_questions(Form(after, before.edition))


def _from_training(path: Path, name: str) -> Incoming:
    """Return a training image as a file to add. An export of reviews is trained on from ECBM's own
    stored pictures, which are named by id."""
    is_stored = path == stored_picture(path.name)
    return tables.as_named(path, name)._replace(stored_as=path.name if is_stored else None)
