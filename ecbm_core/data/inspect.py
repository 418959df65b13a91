"""`ecbm data check`: what was understood, and what looks wrong."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ecbm_core.data.copies import originals_of
from ecbm_core.data.dataset import Dataset, Problem
from ecbm_core.errors import DataError, ImageError
from ecbm_core.images.copies import signature_of, sketch_of
from ecbm_core.images.decode import open_image
from ecbm_core.images.levels import FLAT, is_flat
from ecbm_core.images.limits import read_bytes
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.folders import readable_name

_RARE = 5  # fewer examples than this
_FEWEST = 10  # training images
_BATCH = 256  # images, or rows, at a time

Counts = dict[str, int]  # the number of images with each value


@dataclass(frozen=True)
class Findings:
    """What `check` found. Its fields are the keys that `ecbm data check --json` prints."""

    n_images: int  # rows: an image counts once for each of its regions
    n_regions: int  # rows that are about a region
    columns: dict[str, str]  # a table's, each with its role
    splits: Counts
    classes: Counts
    concepts: dict[str, Counts]
    problems: tuple[Problem, ...]
    encoding: str | None  # of a table of text


class Decoded(NamedTuple):
    digest: str
    is_flat: bool
    signature: Array  # to find near copies by


Looks = dict[Path, Decoded | ImageError]


def check(data: Dataset, progress: Progress = silent, known: Looks | None = None) -> Findings:
    """Count the labels, decode every image, and list what looks wrong. What is `known` of images
    is not worked out again, and is added to."""
    of_images: list[Problem] = []
    if data.images is not None:
        looks = look_at_cases(data, {} if known is None else known, progress)
        data = without_broken(data, looks)
        decoded = [look for look in looks if isinstance(look, Decoded)]
        of_images = [
            *_flat(data, decoded),
            *_duplicates(data, decoded),
            *_near_copies(data, decoded),
        ]
    counts = _concept_counts(data)
    problems = (
        too_few(data),
        *data.problems,
        *of_images,
        *_rare_values(data, counts),
        _missing_classes(data),
    )
    return Findings(
        n_images=len(data),
        n_regions=int(data.has_region.sum()),
        columns=data.columns,
        splits=dict(sorted(Counter(data.splits.tolist()).items())),
        classes=_counts(data.schema.classes, data.classes),
        concepts=counts,
        problems=tuple(problem for problem in problems if problem is not None),
        encoding=data.encoding,
    )


def listed(counts: Counts) -> str:
    """Such as "oval (1,200), round (34)"."""
    return ", ".join(f"{value} ({n:,})" for value, n in counts.items())


def regions_in_words(data: Dataset, n_regions: int, n_rows: int) -> str:
    """Say how many rows have a region, and where the regions come from."""
    if not n_regions:
        return "No row has a region, so the model sees whole images."
    has_column = "region" in data.columns.values()
    source = "" if has_column or data.masks is None else ", from the masks beside the images"
    rest = " The others are whole images." if n_regions < n_rows else ""
    return (
        f"{n_regions:,} of {n_rows:,} rows have a region{source}.{rest} {data.box_reading}".strip()
    )


def decode_all(paths: Sequence[Path], progress: Progress = silent) -> list[Decoded | ImageError]:
    """For each image, what it is like, or why it can't be read."""

    def attempt(path: Path) -> Decoded | ImageError:
        try:
            content = read_bytes(path)
            image = open_image(content, name=readable_name(path.name))
        except ImageError as error:
            return ImageError(str(error))  # without its traceback, which holds the file
        signature = signature_of(sketch_of(image))
        return Decoded(hashlib.sha256(content).hexdigest(), is_flat(image), signature)

    results: list[Decoded | ImageError] = []
    with ThreadPoolExecutor(4) as pool:
        for start in range(0, len(paths), _BATCH):
            for result in pool.map(attempt, paths[start : start + _BATCH]):
                results.append(result)
                progress(Step("Checking images", len(results), len(paths)))
    return results


def look_at_cases(data: Dataset, known: Looks, progress: Progress) -> list[Decoded | ImageError]:
    """Return what each row's first image is like, or why any of its files can't be read."""
    cases = data.cases
    paths = dict.fromkeys(view.path for case in cases for view in case)
    new = [path for path in paths if path not in known]
    known.update(zip(new, decode_all(new, progress), strict=True))
    looks = ([known[view.path] for view in case] for case in cases)
    return [max(some, key=lambda look: isinstance(look, ImageError)) for some in looks]


def without_broken(data: Dataset, results: Sequence[object]) -> Dataset:
    """Leave out, and report, the images whose result is an ImageError."""
    broken = np.array([isinstance(result, ImageError) for result in results])
    if not broken.any():
        return data
    if broken.all():
        raise DataError(f"None of the images can be read. {results[0]}")
    problems = [
        Problem("broken image", str(results[i]), _rows(data, [i]))
        for i in np.flatnonzero(broken).tolist()
    ]
    return replace(data.take(~broken), problems=(*data.problems, *problems))


def too_few(data: Dataset) -> Problem | None:
    n = (data.splits == "train").sum()
    if n >= _FEWEST:
        return None
    return Problem("too few images", f"There are {n} training images; it takes {_FEWEST} to train.")


def _rows(data: Dataset, which: Array | list[int]) -> tuple[int, ...]:
    """Where some images stand in their table, if there is one."""
    return () if data.rows is None else tuple(data.rows[which].tolist())


def _counts(values: Sequence[str], labels: Array) -> Counts:
    return {value: int((labels == v).sum()) for v, value in enumerate(values)}


def _concept_counts(data: Dataset) -> dict[str, Counts]:
    schema = data.schema
    totals = np.zeros(schema.n_values, dtype=int)
    for start in range(0, len(data), _BATCH):
        labels = data.concepts[start : start + _BATCH]
        totals += np.bincount((schema.starts + labels)[labels != UNKNOWN], minlength=len(totals))
    counts = iter(totals.tolist())
    return {each.name: {value: next(counts) for value in each.values} for each in schema.concepts}


def _flat(data: Dataset, decoded: list[Decoded]) -> Iterator[Problem]:
    flat = [i for i, each in enumerate(decoded) if each.is_flat]
    if flat:
        name = readable_name(data.paths[flat[0]].name)
        which = name if len(flat) == 1 else f"Each of {len(flat):,} images, such as {name},"
        yield Problem("flat image", f"{which} {FLAT}", _rows(data, flat))


def _duplicates(data: Dataset, decoded: list[Decoded]) -> Iterator[Problem]:
    by_content = defaultdict(list)
    for i, (each, (view, *further)) in enumerate(zip(decoded, data.cases, strict=True)):
        by_content[each.digest, view.crop, *further].append(i)
    paths = data.paths
    for copies in (some for some in by_content.values() if len(some) > 1):
        names = " and ".join(readable_name(paths[i].name) for i in copies[:3])
        conflicts = _labelled_differently(data, copies)
        yield from _about(data, copies, f"{names} are the same image", "duplicate", conflicts)


def _near_copies(data: Dataset, decoded: list[Decoded]) -> Iterator[Problem]:
    paths, has_region = data.paths, data.has_region
    signatures = {path: each.signature for path, each in zip(paths, decoded, strict=True)}
    original = originals_of(list(signatures), np.array(list(signatures.values())))
    by_original = defaultdict(list)
    for i, path in enumerate(paths):
        by_original[original[path]].append(i)
    for copies in by_original.values():
        files = list({decoded[i].digest: paths[i] for i in copies}.values())
        if len(files) > 1:
            names = " and ".join(readable_name(path.name) for path in files[:3])
            conflicts = [] if has_region[copies].any() else _labelled_differently(data, copies)
            yield from _about(data, copies, f"{names} are near copies", "near copy", conflicts)


def _about(
    data: Dataset, copies: list[int], fact: str, kind: str, conflicts: list[str]
) -> Iterator[Problem]:
    rows, splits = _rows(data, copies), sorted(set(data.splits[copies]))
    if len(splits) > 1:
        note = f"{fact}, in {' and '.join(splits)}. Keep them in one split."
        yield Problem(f"{kind} across splits", note, rows)
    if conflicts:
        yield Problem("conflicting labels", f"{fact}, but differ in {', '.join(conflicts)}.", rows)
    if len(splits) == 1 and not conflicts:
        yield Problem(kind, f"{fact}.", rows)


def _labelled_differently(data: Dataset, images: list[int]) -> list[str]:
    """The questions on which these images' known labels differ."""
    questions = ("class", *data.schema.names)
    labels = np.column_stack([data.classes[images], data.concepts[images]])
    differ = ((labels != UNKNOWN) & (labels != labels.max(0))).any(0)
    return [questions[i] for i in np.flatnonzero(differ)]


def _rare_values(data: Dataset, counts: dict[str, Counts]) -> Iterator[Problem]:
    def rare_among(subject: str, values: Sequence[str], labels: Array) -> Iterator[Problem]:
        for v, value in enumerate(values):
            has_value = labels == v
            n = has_value.sum()
            if n < _RARE:
                examples = "example" if n == 1 else "examples"
                note = f"{subject} '{value}' has only {n} {examples}. Is it a typo?"
                yield Problem("rare value", note, _rows(data, has_value))

    yield from rare_among("The class", data.schema.classes, data.classes)
    for g, concept in enumerate(data.schema.concepts):
        if min(counts[concept.name].values()) < _RARE:
            yield from rare_among(f"{concept.name} =", concept.values, data.concepts[:, g])


def _missing_classes(data: Dataset) -> Problem | None:
    missing = data.classes == UNKNOWN
    if not missing.any():
        return None
    note = f"{missing.sum()} images have no class. Their concepts are still used."
    return Problem("no class", note, _rows(data, missing))
