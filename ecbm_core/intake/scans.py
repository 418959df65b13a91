"""Putting masks on a project's scans, in whichever order the two arrive.

A file that is certainly a mask waits until its scan comes. One that may as well be a picture, such
as a black-and-white drawing, is a case until then.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.errors import ImageError
from ecbm_core.images import masks, matching
from ecbm_core.images.boxes import around
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import to_png
from ecbm_core.images.masks import Mask
from ecbm_core.intake import mask_regions, regions
from ecbm_core.records.cases import MASK_COLUMN
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.waiting_masks import WaitingMask


class Used(NamedTuple):
    """A mask that has been put on a scan."""

    name: str
    scan: str
    note: str  # for the user; mostly empty


class _Early(NamedTuple):
    """A mask that came before its scan."""

    file: WaitingMask
    pixels: Path
    is_certain: bool


def waiting_message(name: str) -> str:
    return (
        f"{name} is a mask, but no image here has its name and shape. It will be used when its "
        "image is added."
    )


def mask_names(project: ProjectStore) -> set[str]:
    """Return the names of the masks that a project has used, awaits, or holds for a later scan."""
    named = project.cases.column_values(MASK_COLUMN)
    on_cases = {name for each in named for name in files_in(each.value)}
    return on_cases | {early.file.name for early in _early_masks(project)}


def _early_masks(project: ProjectStore) -> list[_Early]:
    waiting = project.waiting_masks
    found = [_Early(file, waiting.pixels_of(file), True) for file in waiting.listed()]
    if noted := waiting.noted_cases():
        found += [
            _Early(WaitingMask(name=name, picture=image), project.pictures.path(image), False)
            for name, image in project.images.names()
            if image in noted
        ]
    return found


def forget_waiting_masks(project: ProjectStore, image: str) -> None:
    """Delete the waiting masks that are named after an image, which is about to be deleted."""
    stems = project.images.stems_of(image)
    for mask in project.waiting_masks.listed():
        if not stems.isdisjoint(matching.scan_stems(mask.name)):
            with suppress(ImageError):  # it may be for another image of that name
                if matching.scan_of(mask.name, project.images.with_stem, lambda _: True) == image:
                    project.waiting_masks.drop(mask)


def _stored_mask(project: ProjectStore, scan: str, name: str) -> str | None:
    """Return the picture of a scan's mask of this name. Masks are stored without their names, so it
    is the one whose regions are those of the cases that name it."""
    named = {case.box for case in mask_regions.cases_from(project, scan, name)}
    for picture in project.images.masks(scan) if named else ():
        with suppress(ImageError), project.pictures.opened(picture) as image:
            boxes = masks.regions(image.convert("RGB"), project.pictures.size(scan))
            if boxes and not named.isdisjoint([*boxes, around(boxes)]):
                return picture
    return None


def _by_stem(names: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in names:
        found[matching.stem_of(name)].append(name)
    return found


class Masking:
    """The masks of one add. `arriving` are the names of all of them."""

    def __init__(self, project: ProjectStore, arriving: Collection[str] = ()) -> None:
        self._project = project
        self._arriving = arriving

    @cached_property
    def _early(self) -> list[_Early]:
        return _early_masks(self._project)

    @cached_property
    def _namesakes(self) -> dict[str, list[str]]:
        return _by_stem([*self._arriving, *(early.file.name for early in self._early)])

    @cached_property
    def _awaited(self) -> dict[str, list[tuple[str, str]]]:
        """By stem, the masks that a table has named before they came, each with its scan."""
        found = defaultdict(list)
        for each in self._project.cases.column_values(MASK_COLUMN):
            for name in files_in(each.value) if each.origin == "image" else ():
                found[matching.stem_of(name)].append((name, each.image))
        return found

    def use(self, name: str, picture: str, mask: Mask) -> Used | None:
        """Put a mask on the one scan that it fits. Return None if there is none."""
        fits = partial(self._fits, picture, mask)
        stem = matching.stem_of(name)
        awaiting = {s for n, s in self._awaited.get(stem, ()) if matching.is_same_file(n, name)}
        scan: str | None = awaiting.pop() if len(awaiting) == 1 else None
        if scan is None or not fits(scan):
            with_stem = self._project.images.with_stem
            scan = matching.scan_of(name, with_stem, fits, self._namesakes.get(stem, ()))
        return self.put_on(scan, name, picture, mask) if scan else None

    def _fits(self, picture: str, mask: Mask, scan: str) -> bool:
        pictures = self._project.pictures
        with suppress(ImageError):
            size = pictures.size(scan)
            if scan != picture and masks.fits(mask.image.size, size, may_be_scaled=mask.is_certain):
                if mask.is_certain:
                    return True
                with pictures.opened(scan) as image:
                    return not masks.looks_like_mask(image)
        return False

    def keep_for_later(self, name: str, picture: str, mask: Mask) -> None:
        file = WaitingMask(name=name, picture=picture)
        self._project.waiting_masks.keep(file, to_png(mask.image))

    def put_on(self, scan: str, name: str, picture: str, mask: Mask) -> Used:
        """Store a mask, and make its regions. If it has been a case so far, that case goes."""
        project = self._project
        boxes = masks.regions(mask.image, project.pictures.size(scan))
        is_redrawn = boxes and picture not in project.images.masks(scan)
        replaced = _stored_mask(project, scan, name) if is_redrawn else None
        with project.staging() as staging:
            staging.put(picture, b"", mask.image)
            with project.transaction():
                if project.images.find(scan) is None:
                    raise ImageError(f"The image of the mask {name} has been deleted.")
                is_new = picture not in project.images.masks(scan)
                if replaced:
                    project.images.remove_mask(scan, replaced)
                project.images.add_mask(scan, picture)
                if self._is_only_a_stray_case(picture):
                    for case in project.cases.of_image(picture):
                        regions.delete_case(project, case)
                staging.publish(picture)
                note = mask_regions.follow(project, scan, boxes, name, is_new=is_new)
        if replaced:
            project.discard_unused([replaced])
        project.waiting_masks.drop(WaitingMask(name=name, picture=picture))
        return Used(name, scan, note)

    def _is_only_a_stray_case(self, picture: str) -> bool:
        """Return whether no person, table or mask has said anything about a picture's cases."""
        project = self._project
        return not project.images.masks(picture) and all(
            regions.is_untouched(project, case)
            and not (case.reference or case.columns or case.further_views)
            for case in project.cases.showing(picture)
        )

    def _opened(self, early: _Early) -> Mask:
        return Mask(open_image(early.pixels, name=early.file.name), early.is_certain)

    def use_early_ones(self, new_scans: Iterable[str]) -> Iterator[Used]:
        """Use the masks that have waited for scans of these names."""
        stems = set(map(matching.stem_of, new_scans))
        for early in self._early if stems else ():
            name, picture = early.file.name, early.file.picture
            if stems.isdisjoint(matching.scan_stems(name)):
                continue
            if early.is_certain or self._is_only_a_stray_case(picture):
                with suppress(ImageError):  # it fits several scans, so it goes on waiting
                    if used := self.use(name, picture, self._opened(early)):
                        yield used

    def move_to_likelier(self, new_scans: Iterable[str]) -> Iterator[str]:
        """Move the masks whose names fit these scans better than the scans that they are on.

        Yield a note for the user about each, whether it could be moved or not.
        """
        stems = set(map(matching.stem_of, new_scans))
        named = self._project.cases.column_values(MASK_COLUMN) if stems else []
        in_use = sorted({(name, each.image) for each in named for name in files_in(each.value)})
        namesakes = _by_stem(name for name, _ in in_use)
        for name, scan in in_use:
            if stems.isdisjoint(matching.scan_stems(name)):
                continue
            own = self._project.images.stems_of(scan)
            likeliest = next(
                stem for stem in matching.scan_stems(name) if stem in stems or stem in own
            )
            if likeliest not in own:
                with suppress(ImageError):  # it fits several scans, so it stays
                    if note := self._move(name, scan, namesakes[matching.stem_of(name)]):
                        yield note

    def _move(self, name: str, scan: str, namesakes: Iterable[str]) -> str:
        """Move a mask from `scan` if another fits it better. Return a note, or nothing."""
        project = self._project
        cases = mask_regions.cases_from(project, scan, name)
        if any(mask_regions.is_tied_by_table(case, name) for case in cases):
            return ""
        picture = _stored_mask(project, scan, name)
        if picture is None:
            return ""
        image = open_image(project.pictures.path(picture), name=name)
        mask = Mask(image, is_certain=image.size != project.pictures.size(scan))
        fits = partial(self._fits, picture, mask)
        better = matching.scan_of(name, project.images.with_stem, fits, namesakes)
        if better is None or better == scan:
            return ""
        old, new = cases[0].name, project.cases.showing(better)[0].name
        if not all(regions.is_untouched(project, case) for case in cases):
            return (
                f"{name} seems to belong to {new}, but stays on {old}, where somebody has worked "
                "on its region. If that is wrong, delete that case and add the mask again."
            )
        self.put_on(better, name, picture, mask)
        with project.transaction():
            project.images.remove_mask(scan, picture)
            for case in mask_regions.cases_from(project, scan, name):
                if regions.is_untouched(project, case):
                    mask_regions.withdraw(project, case, name)
        return f"{name} was moved from {old} to {new}, whose name fits it better."

    def use_as_named(self, masks_by_scan: Mapping[str, Collection[str]]) -> list[Used]:
        """Use the waiting masks that a table names for these scans, whatever they are called."""
        by_stem = defaultdict(list)
        for early in self._early:
            by_stem[matching.stem_of(early.file.name)].append(early)
        used = []
        for scan, names in masks_by_scan.items():
            for name in names:
                alike = by_stem.get(matching.stem_of(name), [])
                found = [each for each in alike if matching.is_same_file(each.file.name, name)]
                if len(found) != 1:
                    continue
                with suppress(ImageError):  # the row is then reported as lacking its mask
                    file, mask = found[0].file, self._opened(found[0])._replace(is_certain=True)
                    if self._fits(file.picture, mask, scan):
                        used.append(self.put_on(scan, file.name, file.picture, mask))
        return used
