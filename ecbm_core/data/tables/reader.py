"""The user's own table and images -> a Dataset.

The steps that take a list of `problems` add to it what the user should know.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ecbm_core.data import splits
from ecbm_core.data.copies import originals_of
from ecbm_core.data.dataset import Dataset, Problem, View
from ecbm_core.data.tables import asked_labels, cells, exports, row_views, views
from ecbm_core.data.tables.cells import Categories, LabelledConcept
from ecbm_core.data.tables.finder import FolderFinder
from ecbm_core.data.tables.guesses import doubts, groups
from ecbm_core.data.tables.roles import NO_COLUMN, Options, Roles
from ecbm_core.data.tables.row_regions import RowRegion, regions_of_rows
from ecbm_core.data.tables.sheets import NO_VALUE, Sheet, read_sheet
from ecbm_core.data.tables.understanding import Understanding, finder_for, understand
from ecbm_core.errors import DataError
from ecbm_core.images import files
from ecbm_core.schema import LONGEST_NAME, NO_CLASSES, UNKNOWN, Array, Schema
from ecbm_core.storage.files import digest_or_blank

# Problems that are listed first, since they decide what the figures are worth
_WEIGHTY = (
    exports.MODEL_VALUES,
    "impossible row",
    "guessed column",
    "patient across splits",
    "group across splits",
    "duplicate across splits",
    "gives the class away",
    "not in the image",
)
_MOST_VALUES = 1000  # of a column that the user has chosen as a concept


def read_table(path: Path, options: Options) -> Dataset:
    sheet = read_sheet(path, options.choices)
    finder = finder_for(path, options)
    try:
        return dataset_of(understand(sheet, options, finder), options, finder)
    except DataError as error:  # which may be only a symptom
        if causes := [str(each) for each in sheet.problems if each.kind == NO_VALUE]:
            raise DataError(f"{error} {' '.join(causes)}") from error
        raise


def dataset_of(understood: Understanding, options: Options, finder: FolderFinder | None) -> Dataset:
    sheet, roles, paths = understood.sheet, understood.roles, understood.paths
    problems = list(understood.problems)
    if finder and not paths:
        raise _no_images(sheet, roles.image, finder)
    regions = dict.fromkeys(range(len(sheet.rows)), RowRegion())
    if finder and options.choices.regions is not False:
        regions = regions_of_rows(sheet, roles, paths, finder, problems)
    kept = np.array(list(regions))
    sheet = views.with_one_label_per_case(sheet.take(kept), roles, problems)
    schema, classes, concepts = _labels(sheet, understood, options, problems)
    if finder and exports.is_export(sheet):  # with features, every row must keep its place
        is_answered = _has_label(sheet, schema, classes, concepts, problems)
        kept, classes, concepts = kept[is_answered], classes[is_answered], concepts[is_answered]
        sheet = sheet.take(np.flatnonzero(is_answered))
    paths = [paths[index] for index in kept] if paths else []
    crops = [regions[index].box for index in kept.tolist()]
    masks = [regions[index].masks for index in kept.tolist()]
    further: list[list[View]] = []
    if finder:
        first = list(map(View, paths, crops))
        further = row_views.further_views(sheet, roles, first, finder, problems)
    patients = _dicom_patients(paths, problems) if options.patient_column != NO_COLUMN else []
    links = _links(sheet, roles, paths, further, patients)
    together = (
        splits.linked_groups(*(key for each in links for key in each.keys)) if links else None
    )
    if roles.split:
        split_of = _given_splits(sheet, roles.split, problems)
        if options.keeps_split:
            links = [each for each in links if each.binds_regions and any(crops)]
        split_of = _undivided(sheet, roles.split, links, split_of, problems)
    else:
        split_of = splits.default_splits(classes, together)
    if options.patient_column != NO_COLUMN:
        unused = list(roles.ignored)
        if exports.is_export(sheet):  # most of its columns are figures, which repeat by chance
            unused = [
                n for n in unused if groups.is_named_as_group(n) or exports.is_group(sheet, n)
            ]
        problems += groups.possible_leaks(sheet, unused, split_of)
    choices = understood.settled()
    data = Dataset(
        name=sheet.name,
        schema=schema,
        concepts=concepts,
        classes=classes.astype(int),
        splits=split_of,
        images=np.fromiter(paths, dtype=object) if paths else None,
        crops=np.fromiter(crops, dtype=object) if any(crops) else None,
        masks=np.fromiter(masks, dtype=object) if any(masks) else None,
        box_reading=roles.regions.box.reading() if roles.regions.box else "",
        patients=together,
        rows=np.array(sheet.rows),
        columns=roles.by_column(),
        choices=choices.but(regions=True) if any(crops) else choices,
        encoding=sheet.encoding,
        problems=tuple(sorted(problems, key=lambda problem: problem.kind not in _WEIGHTY)),
    ).with_further_views(further)
    return row_views.as_cases(data, sheet, roles.case) if roles.case and paths else data


def _labels(
    sheet: Sheet, understood: Understanding, options: Options, problems: list[Problem]
) -> tuple[Schema, Array, Array]:
    """Return the questions, [N] the classes and [N, G] the concepts' values."""
    roles = understood.roles
    if options.asked:
        noted = problems if options.is_form else None
        return options.asked, *asked_labels.labels_for(options.asked, sheet, roles, noted)
    # People may have answered only the class, or only concepts, and left the rest to the model.
    is_export = exports.is_export(sheet)
    names: tuple[str, ...]
    has_classes = roles.class_ and len(cells.distinct_keys(sheet.columns[roles.class_.name])) > 1
    if is_export and not (has_classes or roles.concepts):
        raise DataError(
            f"In {sheet.name}, people have not given two different answers to any question. The "
            "model's own values are no labels, even if they were accepted. Answer more cases, and "
            "export again."
        )
    if is_export and not has_classes and not options.class_column:
        names, classes = NO_CLASSES, np.zeros(len(sheet.rows), dtype=int)
        if roles.class_:
            note = "People have answered fewer than two classes, so only concepts are learned."
            if "reference" in sheet.columns and cells.distinct_keys(sheet.columns["reference"]):
                note += " To learn the column 'reference' as the class, give --class-column."
            problems.append(Problem(exports.MODEL_VALUES, note))
    else:
        names, classes = _classes(sheet, roles, problems)
    _check_lengths(sheet, names)
    if is_export and not roles.concepts:
        return Schema(concepts=(), classes=names), classes, np.zeros((len(classes), 0), dtype=int)
    labelled = _concepts(sheet, roles, classes, understood.prepared.written.columns, problems)
    for each in labelled:
        _check_lengths(sheet, [each.concept.name, *each.concept.values])
    schema = Schema(concepts=tuple(each.concept for each in labelled), classes=names)
    return schema, classes, np.stack([each.labels for each in labelled], axis=1, dtype=int)


def _check_lengths(sheet: Sheet, names: Sequence[str]) -> None:
    for name in names:
        if len(name) > LONGEST_NAME:
            raise DataError(
                f"In {sheet.name}, '{name}' is too long for a class, a concept or a value. Give it "
                f"a name of up to {LONGEST_NAME} characters."
            )


def _has_label(
    sheet: Sheet, schema: Schema, classes: Array, concepts: Array, problems: list[Problem]
) -> Array:
    """[N] whether each row of an export has any label."""
    has_label = (concepts != UNKNOWN).any(1) | ((classes != UNKNOWN) & schema.has_classes)
    if not has_label.all():
        note = f"Nobody has answered these {(~has_label).sum():,} rows, so they are left out."
        problems.append(Problem("no answer", note, sheet.rows_where(~has_label)))
    return has_label


def _no_images(sheet: Sheet, column: str | None, finder: FolderFinder) -> DataError:
    causes = (
        " A link that leads out of that folder is not followed." if finder.has_barred_link else ""
    )
    causes += "".join(f" {each}" for each in sheet.problems if each.kind == "guessed encoding")
    if column is None:
        return DataError(
            f"No column of {sheet.name} names the images in {finder.root}.{causes} Give their "
            "folder with --images, or the column with --image-column."
        )
    return DataError(
        f"None of the images in column '{column}' is in {finder.root}, such as "
        f"'{sheet.columns[column][0]}'.{causes} Give their folder with --images."
    )


def _classes(sheet: Sheet, roles: Roles, problems: list[Problem]) -> Categories:
    if roles.class_ is None:
        raise DataError(
            f"Can't tell which column of {sheet.name} is the class. Give --class-column."
        )
    name = roles.class_.name
    classes = cells.categories(sheet.columns[name])
    if len(classes.values) < 2:
        raise DataError(
            f"The class column '{name}' has fewer than two classes among the images that "
            "were found. Add some, or give another with --class-column."
        )
    problems += doubts.about_classes(name, sheet.columns[name])
    return classes


def _concepts(
    sheet: Sheet, roles: Roles, classes: Array, per_image: Collection[str], problems: list[Problem]
) -> list[LabelledConcept]:
    """Columns that are not `per_image` come from a class table, and follow the class on purpose."""
    by_column = {}
    for name in roles.concepts:
        column = sheet.columns[name]
        if len(cells.parts_of(column, cells.separator_of(column)).texts) > _MOST_VALUES:
            raise DataError(f"The column '{name}' has over {_MOST_VALUES:,} values. Leave it out.")
        by_column[name] = cells.concepts_in(name, column)
        if not by_column[name]:
            raise DataError(f"The column '{name}' has fewer than two values. Leave it out.")
        problems += [*doubts.about_values(name, column), *doubts.about_unseen(name, column)]
    problems += doubts.about_leaks({n: c for n, c in by_column.items() if n in per_image}, classes)
    concepts = [each for found in by_column.values() for each in found]
    if not concepts:
        raise DataError(f"{sheet.name} has no concept column. Name the columns with --concepts.")
    for name, count in Counter(each.concept.name for each in concepts).items():
        if count > 1:
            raise DataError(
                f"{sheet.name} has two concepts named '{name}'. Rename one, or leave it out."
            )
    if all((each.labels == UNKNOWN).all() for each in concepts):
        raise DataError(f"{sheet.name} has no concept labels. Fill some in.")
    return concepts


def _dicom_patients(paths: list[Path], problems: list[Problem]) -> list[str]:
    """Return each file's DICOM patient id, or a blank; or nothing, if all have the same."""
    patients = [files.contents(path).patient for path in paths]
    if splits.is_one_patient(patients):
        problems.append(Problem("no group", splits.ONE_PATIENT))
        return []
    return patients


class _Link(NamedTuple):
    """One reason for rows to stay in one split."""

    keys: Sequence[Sequence[str | Sequence[str]]]  # columns, as `linked_groups` takes them
    what: str  # the rows that it links
    problem: str  # the kind, where a table's split divides them
    binds_regions: bool = False  # even in a split that is to be kept as it is


def _links(
    sheet: Sheet, roles: Roles, paths: list[Path], further: list[list[View]], patients: list[str]
) -> list[_Link]:
    """Return what links rows: a group, a DICOM patient, a case, a picture or a near copy of one."""
    links = []
    if roles.groups:
        keys = [cells.keys(sheet.columns[name]) for name in roles.groups]
        what = f"images with the same '{roles.groups[0]}'"
        links.append(_Link(keys, what, "patient across splits"))
    if any(patients):
        what = "files with the same DICOM patient id"
        links.append(_Link([patients], what, "patient across splits"))
    if roles.case:
        keys = [cells.keys(sheet.columns[roles.case])]
        links.append(_Link(keys, "views of one case", "group across splits"))
    if not paths:
        return links
    shown = [
        [path, *(view.path for view in rest)] for path, rest in zip(paths, further, strict=True)
    ]
    original = originals_of(list(dict.fromkeys(path for some in shown for path in some)))
    names = [[str(path) for path in some] for some in shown]
    digests = [[digest_or_blank(path) for path in some] for some in shown]
    originals = [[str(original[path]) for path in some] for some in shown]
    return [
        *links,
        _Link([names], "rows or regions of one image", "group across splits", binds_regions=True),
        _Link([digests, originals], "copies of one image", "duplicate across splits"),
    ]


def _given_splits(sheet: Sheet, column: str, problems: list[Problem]) -> Array:
    names = cells.keys(sheet.columns[column])
    blank_rows = []
    for row, name in zip(sheet.rows, names, strict=True):
        if not name:
            blank_rows.append(row)
        elif name not in cells.SPLIT_NAMES:
            raise DataError(
                f"{sheet.name}, row {row}: '{name}' is not a split. Use train, val or test."
            )
    if blank_rows:
        note = "Rows without a split are used for training, unless their group is held out."
        problems.append(Problem("no split", note, tuple(blank_rows)))
    return np.array([cells.SPLIT_NAMES.get(name, "train") for name in names])


def _undivided(
    sheet: Sheet, column: str, links: list[_Link], given: Array, problems: list[Problem]
) -> Array:
    """Return [N] the splits, with linked rows that the table divides held out together."""
    keys: list[Sequence[str | Sequence[str]]] = []
    for link in links:
        keys += link.keys
        whole = splits.following_marks(given, given, splits.linked_groups(*keys))
        if (whole != given).any():
            note = (
                f"'{column}' puts {link.what} in more than one split, which would flatter the "
                "figures. These rows were moved to the held-out ones. For a new split, give "
                "--split-column none."
            )
            problems.append(Problem(link.problem, note, sheet.rows_where(whole != given)))
        given = whole
    return given
