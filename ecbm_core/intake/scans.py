"""Putting masks on a project's scans, in whichever order the two arrive.

A file that is certainly a mask waits until its scan comes. One that may as well be a picture, such
as a black-and-white drawing, is a case until then, unless it is named like masks that came with it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ecbm_core.data.dataset import first_few
from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.errors import ImageError
from ecbm_core.images import masks
from ecbm_core.images.boxes import Geometry, around
from ecbm_core.images.decode import count_frames, open_image
from ecbm_core.images.encode import to_png, to_tiff
from ecbm_core.images.files import ImageFile
from ecbm_core.images.limits import read_bytes
from ecbm_core.images.masks import Mask
from ecbm_core.images.matching import Matcher, WhichScanError
from ecbm_core.images.paths import (
    FilePath,
    crossing,
    lie_apart,
    scan_stems,
    shown_name,
    stem_of,
    without_mark,
)
from ecbm_core.intake import mask_regions, regions
from ecbm_core.intake.sources import Incoming
from ecbm_core.records.cases import MASK_COLUMN
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.images import file_of, frame_name
from ecbm_core.store.pictures import image_id
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.waiting_masks import WaitingMask


class Used(NamedTuple):
    """A mask that has been put on a scan."""

    name: str
    scan: str
    notes: tuple[str, ...]  # for the user; mostly empty


class _Early(NamedTuple):
    """A mask that came before its scan."""

    file: WaitingMask
    pixels: Path
    is_certain: bool


def waiting_message(name: str) -> str:
    return (
        f"{shown_name(name)} is a mask, but no image here has its name and shape. It waits for one."
    )


def strays_message(names: Sequence[str]) -> str:
    return (
        f"Taken for pictures, though they may be masks whose images are missing: {len(names):,} "
        f"({first_few(names, 4)})"
    )


def matcher_of(project: ProjectStore) -> Matcher[str]:
    """Return a matcher of the ids of the project's images."""
    matcher, noted = Matcher[str](), project.waiting_masks.noted_cases()
    for path, image in project.images.paths():
        matcher.add(path, image, may_be_mask=image in noted)
    return matcher


def fits(
    project: ProjectStore, picture: str, size: tuple[int, int], scan: str, *, is_certain: bool
) -> bool:
    """Whether a mask, which has this id and size, can be that of one of the project's images."""
    if scan == picture or project.images.find(scan) is None:
        return False
    with suppress(ImageError):
        if masks.fits(size, project.pictures.size(scan)):
            if is_certain:
                return True
            frames = project.images.frames(scan)
            with project.pictures.opened(frames[len(frames) // 2]) as image:
                return not masks.looks_like_mask(image)
    return False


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
            for name, image in project.images.paths(noted)
        ]
    return found


def _near(early: Sequence[_Early], scans: Collection[str]) -> list[_Early]:
    """Return the masks that are named after scans of these paths, or share a folder with one."""
    if not early:
        return []
    stems, among = set(map(stem_of, scans)), Matcher((path, path) for path in scans)
    return [
        each
        for each in early
        if not stems.isdisjoint(scan_stems(each.file.name))
        or among.may_pair_by_folder(each.file.name)
    ]


def waiting_for(project: ProjectStore, scans: Collection[str]) -> Iterator[Incoming]:
    """Yield the masks that have come earlier, and may belong to scans of these paths."""
    for early in _near(_early_masks(project), scans):
        with suppress(ImageError):
            read, path = partial(read_bytes, early.pixels), early.file.name
            look = ImageFile(Geometry(open_image(read()).size), True, early.is_certain)
            name = shown_name(path)
            outer = without_mark(path).removesuffix(name).removesuffix("/")
            yield Incoming(name, read, outer=outer, seen=(early.file.picture, look))


def is_named_after(project: ProjectStore, image: str) -> Callable[[str], bool]:
    """Return a test of whether a mask's path leads to this image and to no other."""
    stems = project.images.stems_of(image)

    def is_its(path: str) -> bool:
        own = () if stems.isdisjoint(scan_stems(path)) else scan_stems(path)
        named = [each for stem in own for each in project.images.with_stem(stem)]
        try:
            return bool(named) and Matcher(named).scan_of(path, bool, Matcher()) == image
        except WhichScanError as doubt:  # it may be for another image of that name
            return list(doubt.paths) == [image]

    return is_its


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


class Masking:
    """The masks of one add. `arriving` are the paths of all of them, and `chosen` has, by their
    paths, the scans that the user has picked for some."""

    def __init__(
        self,
        project: ProjectStore,
        arriving: Collection[str] = (),
        chosen: Mapping[str, str] | None = None,
    ) -> None:
        self._project = project
        self.chosen = chosen or {}
        self._arriving = arriving

    @cached_property
    def _early(self) -> list[_Early]:
        return _early_masks(self._project)

    @cached_property
    def _scans(self) -> Matcher[str]:
        return matcher_of(self._project)

    @cached_property
    def _together(self) -> Matcher[str]:
        paths = {*self._arriving, *(early.file.name for early in self._early)}
        return Matcher((path, path) for path in paths)

    @cached_property
    def _awaited(self) -> dict[str, set[str]]:
        """The scans that await each mask, since a table has named it for them before it came."""
        named = self._project.cases.column_values(MASK_COLUMN)
        wanted = [(e.image, n) for e in named if e.origin == "image" for n in files_in(e.value)]
        found = defaultdict(set)
        for scan, mask in self._named(wanted, self._together):
            found[mask].add(scan)
        return found

    def _named(
        self, wanted: Collection[tuple[str, str]], among: Matcher[str]
    ) -> Iterator[tuple[str, str]]:
        """Given scans and the names that a table gives their masks, yield each with that path."""
        scans = self._project.images.paths({scan for scan, _ in wanted})
        path_of = {image: path for path, image in scans}
        for scan, name in wanted:
            if len(found := among.named_for(name, path_of.get(scan, ""))) == 1:
                yield scan, found[0]

    def note_picture(self, path: str, image: str | None) -> None:
        """Take note that one of the masks has turned out to be a picture."""
        if image:
            self._scans.add(path, image, may_be_mask=True)

    def use(self, path: str, picture: str, mask: Mask) -> Used | None:
        """Put a mask on the one scan that it fits. Return None if there is none, and raise a
        WhichScanError if only the user can say."""
        fitting = partial(self._fits, picture, mask)
        named = [self.chosen[path]] if path in self.chosen else self._awaited.get(path, ())
        awaiting = list(filter(fitting, named))
        scan = (
            awaiting[0]
            if len(awaiting) == 1
            else self._scans.scan_of(path, fitting, self._together)
        )
        return self.put_on(scan, path, picture, mask) if scan else None

    def path_of(self, scan: str) -> str:
        return self._scans.path_of.get(scan, "")

    def _fits(self, picture: str, mask: Mask, scan: str) -> bool:
        return fits(self._project, picture, mask.image.size, scan, is_certain=mask.is_certain)

    def keep_for_later(self, name: str, picture: str, mask: Mask, later: Iterable[Mask]) -> None:
        """Keep a mask's pixels, with those of its `later` frames."""
        frames = [each.image for each in (mask, *later)]
        pixels = to_tiff(frames) if len(frames) > 1 else to_png(mask.image)
        self._project.waiting_masks.keep(WaitingMask(name=name, picture=picture), pixels)

    def with_later_frames(
        self, used: Used, picture: str, later: Iterable[Mask], count: int
    ) -> Used:
        """Put each further frame of a mask, which has `count` in all, on that frame of its scan."""
        scans, notes = self._project.images.frames(used.scan), list(used.notes)
        if count != len(scans):
            counts = f"has {count} and its image {len(scans)}"
            notes.append(f"The mask {used.name} marks only the first frame, since it {counts}.")
        for frame, mask in enumerate(later if count == len(scans) else (), 1):
            own = image_id(f"{picture} {frame}".encode())
            notes += self.put_on(scans[frame], frame_name(used.name, frame), own, mask).notes
        return used._replace(notes=tuple(notes))

    def put_on(self, scan: str, path: str, picture: str, mask: Mask) -> Used:
        """Store a mask, and make its regions. If it has been a case so far, that case goes."""
        project, name = self._project, shown_name(path)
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
                    project.database.before_changing("file", project.pictures.path(replaced))
                    project.images.remove_mask(scan, replaced)
                project.images.add_mask(scan, picture)
                if self._is_only_a_stray_case(picture):
                    for case in project.cases.of_image(picture):
                        regions.delete_case(project, case)
                staging.publish(picture)
                note = mask_regions.follow(project, scan, boxes, name, is_new=is_new)
        if replaced:
            project.discard_unused([replaced])
        project.waiting_masks.drop(WaitingMask(name=path, picture=picture))
        too_many = f"Of the regions of {name}, only the {len(boxes):,} largest are cases."
        return Used(name, scan, (note, mask.note, too_many * (len(boxes) == masks.MOST_REGIONS)))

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

    def _use_early(self, early: _Early, put: Callable[[], Used | None]) -> Used | None:
        """`put` a waiting mask on its scan, and then its later frames."""
        content = read_bytes(early.pixels)  # which is deleted once it is used
        used, count = put(), count_frames(content)
        later = (Mask(open_image(content, frame=frame), True) for frame in range(1, count))
        return used and self.with_later_frames(used, early.file.picture, later, count)

    def use_early_ones(self, new_scans: Collection[str]) -> Iterator[Used]:
        """Use the masks that have waited for scans of these paths."""
        for early in _near(self._early, new_scans) if new_scans else ():
            name, picture = early.file.name, early.file.picture
            if early.is_certain or self._is_only_a_stray_case(picture):
                with suppress(ImageError):  # it fits several scans, so it goes on waiting
                    put = partial(self.use, name, picture, self._opened(early))
                    if used := self._use_early(early, put):
                        yield used

    def move_to_likelier(self, new_scans: Iterable[str]) -> Iterator[str]:
        """Move the masks whose names fit these scans better than the scans that they are on.

        Yield a note for the user about each, whether it could be moved or not.
        """
        stems = set(map(stem_of, new_scans))
        named = self._project.cases.column_values(MASK_COLUMN) if stems else []
        in_use = sorted({(name, each.image) for each in named for name in files_in(each.value)})
        together = Matcher((name, name) for name, _ in in_use)
        for name, scan in in_use:
            if name != file_of(name) or stems.isdisjoint(scan_stems(name)):  # a frame keeps its own
                continue
            own = self._project.images.stems_of(scan)
            likeliest = next(stem for stem in scan_stems(name) if stem in stems or stem in own)
            if likeliest not in own:
                with suppress(ImageError):  # it fits several scans, so it stays
                    if note := self._move(name, scan, together):
                        yield note

    def _move(self, name: str, scan: str, together: Matcher[str]) -> str:
        """Move a mask from `scan` if another fits it better. Return a note, or nothing."""
        project = self._project
        cases = mask_regions.cases_from(project, scan, name)
        if any(mask_regions.is_tied_by_table(case, name) for case in cases):
            return ""
        picture = _stored_mask(project, scan, name)
        if picture is None:
            return ""
        image = open_image(project.pictures.path(picture), name=name)
        mask = Mask(image, is_certain=False)
        better = self._scans.scan_of(name, partial(self._fits, picture, mask), together)
        if better is None or better == scan:
            return ""
        # A mask is stored without the folder that it was added in, so its scan's has to tell.
        here, there = (FilePath.of(self._scans.path_of[each]) for each in (scan, better))
        if crossing(here, there) or lie_apart(here, there):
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
        early = {each.file.name: each for each in self._early}
        wanted = [(scan, name) for scan, names in masks_by_scan.items() for name in names]
        used: list[Used] = []
        for scan, path in self._named(wanted, self._together) if early else ():
            with suppress(ImageError):  # the row is then reported as lacking its mask
                file, mask = early[path].file, self._opened(early[path])._replace(is_certain=True)
                if self._fits(file.picture, mask, scan):
                    put = partial(self.put_on, scan, path, file.picture, mask)
                    used += filter(None, [self._use_early(early[path], put)])
        return used
