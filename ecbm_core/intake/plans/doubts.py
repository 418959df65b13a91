"""Matches that are not one to one, as questions for the user. What is not answered is left out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sized
from typing import Generic, NamedTuple, TypeVar

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.finder import NO_IMAGE, ImageFinder
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.images.matching import WhichScanError
from ecbm_core.images.paths import FilePath, crossing, folders_agree, lie_apart, without_mark
from ecbm_core.intake.plans.examples import PlannedImage
from ecbm_core.intake.sources import Incoming

Key = TypeVar("Key")  # a row's number, or a mask's path
_MOST_CANDIDATES = 200


class Candidate(NamedTuple, Generic[Key]):
    shown: PlannedImage
    picks: dict[Key, str]  # the image of each row or mask, if this is the answer


class Doubt(NamedTuple, Generic[Key]):
    question: str
    candidates: list[Candidate[Key]]
    left_out: dict[Key, str]  # the picks, if the answer is none of them


def _in_another_folder(alike: Sized, what: str) -> str:
    together = f" Your answer holds for all {len(alike):,} {what} of those folders."
    return f"That is in another folder, and may be another patient's.{together * (len(alike) > 1)}"


def _without_shared_end(one: FilePath, other: FilePath) -> tuple[tuple[str, ...], ...]:
    """Return two paths' folders down to the last in which they differ, so that `old/P1` and
    `new/P1` raise the same question as `old/P2` and `new/P2`."""
    ours, theirs = one.folders, other.folders
    while ours and ours[-1:] == theirs[-1:]:
        ours, theirs = ours[:-1], theirs[:-1]
    return ours, theirs


def about_masks(doubts: Mapping[Incoming, WhichScanError]) -> Iterator[Doubt[str]]:
    """Ask about each mask in doubt, but only once about each pair of folders."""
    by_folders: dict[object, dict[Incoming, str]] = defaultdict(dict)
    for mask, doubt in doubts.items():
        (image, path), *others = doubt.paths.items()
        if not others and (folders := crossing(FilePath.of(mask.path), FilePath.of(path))):
            by_folders[folders][mask] = image
            continue
        candidates = [
            Candidate(PlannedImage(image, without_mark(path), [mask]), {mask.path: image})
            for image, path in sorted(doubt.paths.items(), key=lambda pair: pair[1])
        ]
        question = (
            f"Which image is {mask.name} the mask of?"
            if others
            else f"Is {mask.name} the mask of {candidates[0].shown.name}? It has another name."
        )
        yield Doubt(question, candidates, {mask.path: NO_IMAGE})
    for image_of in by_folders.values():
        mask, image = next(iter(image_of.items()))
        path = without_mark(doubts[mask].paths[image])
        question = f"Is {without_mark(mask.path)} the mask of {path}? "
        question += _in_another_folder(image_of, "masks")
        picks = {each.path: its_image for each, its_image in image_of.items()}
        candidate = Candidate(PlannedImage(image, path, [mask]), picks)
        yield Doubt(question, [candidate], dict.fromkeys(picks, NO_IMAGE))


def about_rows(understood: Understanding, finder: ImageFinder[str]) -> Iterator[Doubt[int]]:
    """Ask about each row that fits several images, and each image that several rows contest: they
    name different folders, or different patients. Ask once about each pair of folders."""
    sheet, roles, images = understood.sheet, understood.roles, finder.images
    names = list(sheet.columns[roles.image]) if roles.image else []
    matches = finder.match(names)
    taken = {match.items[0] for match in matches if len(match.items) == 1}
    patients = cells.keys(sheet.columns[roles.groups[0]]) if roles.groups else [""] * len(names)
    rivals: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    by_folders: dict[object, dict[int, str]] = defaultdict(dict)

    def pick(image: str) -> str:
        path = images.path_of[image]
        return path if images.paths[path] == image else image  # two images may have one path

    def candidate(image: str, picks: Mapping[int, bool], name: str = "") -> Candidate[int]:
        rows = {sheet.rows[i]: pick(image) if is_its else NO_IMAGE for i, is_its in picks.items()}
        return Candidate(PlannedImage(image, name or without_mark(images.path_of[image])), rows)

    def described(index: int) -> str:
        told = [*roles.groups[:1], *([roles.class_.name] if roles.class_ else ())]
        row = filter(None, [names[index], *(sheet.columns[name][index] for name in told)])
        return f"row {sheet.rows[index]} ({', '.join(row)})"

    for index, (name, match) in enumerate(zip(names, matches, strict=True)):
        if len(match.items) > 1:
            some = sorted(match.items[:_MOST_CANDIDATES], key=images.path_of.__getitem__)
            fitting = [candidate(image, {index: True}) for image in some]
            question = f"Which image is {described(index)} about?"
            yield Doubt(question, fitting, {sheet.rows[index]: NO_IMAGE})
        elif match.items and patients[index]:
            rivals[match.items[0]][patients[index]].append(index)
        elif not match.items and match.elsewhere:
            image = images.paths[match.elsewhere]
            said, there = FilePath.of(name), FilePath.of(match.elsewhere)
            if image in taken or lie_apart(said, there):
                continue
            if folders_agree(said.folders, there.folders):
                rivals[image][name].append(index)
            else:
                by_folders[_without_shared_end(said, there)][index] = image
    for image_of in by_folders.values():
        index, image = next(iter(image_of.items()))
        shown = candidate(image, {}).shown
        question = (
            f"Is {described(index)} about {shown.name}? {_in_another_folder(image_of, 'rows')}"
        )
        picks = {sheet.rows[each]: pick(its_image) for each, its_image in image_of.items()}
        yield Doubt(question, [Candidate(shown, picks)], dict.fromkeys(picks, NO_IMAGE))
    for image, claims in rivals.items():
        if len(claims) > 1:
            every = [index for own in claims.values() for index in own]
            fitting = [
                candidate(image, {index: index in own for index in every}, described(own[0]))
                for own in list(claims.values())[:_MOST_CANDIDATES]
            ]
            question = f"Which row is about {without_mark(images.path_of[image])}?"
            yield Doubt(question, fitting, {sheet.rows[index]: NO_IMAGE for index in every})
