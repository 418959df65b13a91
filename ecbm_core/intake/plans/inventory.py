"""A project's images as they would be with some more files, none of which is stored."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, filterfalse

from PIL import Image

from ecbm_core.data.tables.finder import ImageFinder
from ecbm_core.errors import ImageError
from ecbm_core.images import files, masks
from ecbm_core.images.boxes import Geometry
from ecbm_core.images.decode import open_image
from ecbm_core.images.files import ImageFile
from ecbm_core.images.matching import Matcher, WhichScanError
from ecbm_core.images.paths import named_like_masks
from ecbm_core.intake import scans, tables
from ecbm_core.intake.sources import Incoming
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.store.pictures import image_id
from ecbm_core.store.project import ProjectStore


def _seen(file: Incoming) -> tuple[str, ImageFile]:
    if file.seen:
        return file.seen
    content = file.read()
    look = files.look_at(content, file.path)
    return image_id(content), look._replace(is_mask=look.is_mask and not file.is_whole)


def looked_at(incoming: Sequence[Incoming], progress: Progress = silent) -> list[Incoming]:
    """Return these files with what they show, so that no plan of them decodes them again."""
    found = list(incoming)
    for place, file in enumerate(incoming):
        with suppress(ImageError):  # it is no image, which a plan says
            found[place] = file._replace(seen=_seen(file))
        if place % 32 == 31:
            progress(Step("Looking at the files", place + 1, len(incoming)))
    return found


class Inventory:
    """Which of the `incoming` files are images and which masks, and each mask's scan.
    `scan_of` has, by their paths, the scans that the user has picked for masks in doubt, as in
    `add_files`. Masks that came earlier count too, if they fit one of these images."""

    def __init__(
        self,
        project: ProjectStore,
        incoming: Sequence[Incoming],
        progress: Progress = silent,
        scan_of: Mapping[str, str] | None = None,
    ) -> None:
        self._project = project
        self._matcher = scans.matcher_of(project)
        self._stored = set(self._matcher.paths.values())
        self._files: dict[str, Incoming] = {}  # by their ids
        self._looks: dict[str, ImageFile] = {}
        self._geometries: dict[str, Geometry] = {}
        self.pictures: list[Incoming] = []
        self.new: set[str] = set()  # the ids of those that the project lacks
        self.masks_of: dict[str, list[Incoming]] = defaultdict(list)  # by the scan's id
        self.scaled_masks: list[Incoming] = []  # of those
        self.lone_masks: list[Incoming] = []  # whose scans are not here, or are in doubt
        self.doubts: dict[Incoming, WhichScanError] = {}  # whether settled or not
        self.may_be_masks: list[Incoming] = []  # pictures, unless a table names them as masks
        self.likely_masks: list[Incoming] = []  # of those
        self.skipped: list[str] = []  # a message for each file that can't be used

        possible: dict[Incoming, tuple[str, ImageFile]] = {}
        for done, file in enumerate(incoming, 1):
            try:
                picture, look = _seen(file)
            except ImageError as error:
                self.skipped.append(str(error))
                continue
            if look.is_mask and picture not in self._stored:
                possible[file] = picture, look
            else:
                self._add_picture(file, picture, look)
            if done % 32 == 0:
                progress(Step("Looking at the files", done, len(incoming)))
        self._match(possible, scan_of or {})
        unused = [file.path for file in possible]
        self.finder = ImageFinder(self._matcher, [*scans.mask_names(project), *unused])

    def _add_picture(self, file: Incoming, picture: str, look: ImageFile) -> None:
        self.pictures.append(file)
        self._matcher.add(file.path, picture, may_be_mask=look.is_mask)
        if picture not in self._stored:
            self.new.add(picture)
            self._files[picture], self._looks[picture] = file, look

    def _match(
        self, possible: dict[Incoming, tuple[str, ImageFile]], scan_of: Mapping[str, str]
    ) -> None:
        """As `add_files` does, start with those that may be pictures, and so others' scans."""
        came = {picture for picture, _ in possible.values()}
        waiting = scans.waiting_for(self._project, [file.path for file in self.pictures])
        early = [file for file in waiting if _seen(file)[0] not in came]
        together = Matcher((file.path, file.path) for file in (*possible, *early))
        matched: list[tuple[str, str]] = []

        def is_settled(file: Incoming) -> bool:
            picture, look = possible.get(file) or _seen(file)
            fitting = partial(self._fits, picture, look)
            try:
                scan = self._matcher.scan_of(file.path, fitting, together)
            except WhichScanError as doubt:
                self.doubts[file] = doubt
                scan = next((each for each in doubt.paths if each == scan_of.get(file.path)), None)
            if scan:
                self.masks_of[scan].append(file)
                self.scaled_masks += [file] * (look.size != self.geometry(scan).size)
                matched.append((file.path, self._matcher.path_of[scan]))
            elif file in self.doubts:
                self.lone_masks.append(file)
            return bool(scan) or file in self.doubts

        certain = [file for file, (_, look) in possible.items() if look.is_certain]
        uncertain = [file for file, (_, look) in possible.items() if not look.is_certain]
        unmatched = list(filterfalse(is_settled, uncertain))
        alike = named_like_masks((file.path for file in unmatched), matched)
        for file in unmatched:
            if file.path in alike or file.path in scan_of:
                self.lone_masks.append(file)
            else:
                self.may_be_masks.append(file)
                self.likely_masks += [file] * possible[file][1].is_likely
                self._add_picture(file, *possible[file])
        self.lone_masks.extend(list(filterfalse(is_settled, certain)))
        for file in early:
            is_settled(file)

    def _fits(self, picture: str, mask: ImageFile, scan: str) -> bool:
        if scan in self._looks:
            return scan != picture and mask.fits(self._looks[scan])
        return scans.fits(self._project, picture, mask.size, scan, is_certain=mask.is_certain)

    @property
    def frames(self) -> list[int]:
        """How many frames each new file has, of those with several."""
        return [n for look in self._looks.values() if (n := look.geometry.frames) > 1]

    @property
    def series(self) -> list[int]:
        """How many new files each DICOM series has, of those with several."""
        sizes = Counter(look.series for look in self._looks.values() if look.series)
        return [size for size in sizes.values() if size > 1]

    def geometry(self, image: str) -> Geometry:
        if image in self._looks:
            return self._looks[image].geometry
        if image not in self._geometries:
            self._geometries[image] = tables.geometry_of(self._project, image)
        return self._geometries[image]

    def picture(self, image: str, frame: int = 0) -> Image.Image:
        if file := self._files.get(image):
            return open_image(file.read(), name=file.name, frame=frame)
        with self._project.pictures.opened(self._project.images.frames(image)[frame]) as stored:
            return stored

    def stored_on(self, image: str) -> list[str]:
        """Return the masks that an image has already, unless others come, which may be the same."""
        is_settled = image in self._stored and not self.masks_of.get(image)
        return self._project.images.masks(image) if is_settled else []

    def stored_masks(self, image: str) -> list[Image.Image]:
        found = []
        for picture in self.stored_on(image):
            with suppress(ImageError), self._project.pictures.opened(picture) as mask:
                found.append(mask)
        return found


def frames_of(mask_file: Incoming) -> Iterator[Image.Image]:
    content = mask_file.read()
    first = open_image(content, name=mask_file.name)
    if mask := masks.mask_of_file(first, content, is_expected=True):
        yield from (each.image for each in chain([mask], masks.later_frames(content)))
