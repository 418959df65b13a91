"""Adding files to a project. A model may find their cases here, but its predictions follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from PIL import Image

from ecbm_core.data.tables.cells import folded
from ecbm_core.errors import ImageError
from ecbm_core.images import levels, masks
from ecbm_core.images.boxes import Box
from ecbm_core.images.decode import count_frames, decoding_of, open_image
from ecbm_core.images.matching import is_named_as_mask
from ecbm_core.images.scale import PixelSize, pixel_size
from ecbm_core.intake import redrawing, regions, scans
from ecbm_core.intake.sources import Incoming
from ecbm_core.networks.specs import Finder
from ecbm_core.predictions import models
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.store.pictures import Staging, image_id
from ecbm_core.store.project import ProjectStore

_BATCH = 32  # images to a transaction


@dataclass
class Added:
    """What came of adding files.

    >>> print(Added(new=3, known=1))
    Added 3; 1 already there; 0 skipped.
    """

    new: int = 0
    known: int = 0
    restored: int = 0  # known, but their stored copies were missing
    masks: int = 0
    found: int = 0  # cells, in whole fields
    skipped: list[str] = field(default_factory=list)  # a message for each bad file
    notes: list[str] = field(default_factory=list)
    images: dict[Incoming, str] = field(default_factory=dict, repr=False)  # a mask's is its scan's
    put_off: list[str] = field(default_factory=list, repr=False)  # masks whose scan is yet to come

    def __str__(self) -> str:
        parts = [f"Added {self.new:,}", f"{self.known:,} already there"]
        if self.restored:
            parts.append(f"{self.restored:,} restored")
        if self.masks:
            parts.append(f"{self.masks:,} used as masks")
        if self.found:
            parts.append(f"{self.found:,} cells found")
        return "; ".join([*parts, f"{len(self.skipped):,} skipped."])


@dataclass(frozen=True)
class _Ready:
    """An image whose picture is stored or staged, and whose rows are yet to be written."""

    file: Incoming
    image: str
    pixel_size: PixelSize | None
    was_staged: bool
    was_misread: bool  # by an earlier decoding, whose picture is stored
    found: list[Box] | None  # None takes the image whole
    checksum: int | None  # of the staged picture


def add_files(
    project: ProjectStore,
    files: Sequence[Incoming],
    progress: Progress = silent,
    *,
    more_to_come: bool = False,
    find_masks: bool = True,
    find_cells: bool = True,
) -> Added:
    """Add images and masks. Each new image becomes a case, or one for each cell that the model
    finds in it. Each mask becomes an overlay with its regions.

    With `more_to_come`, what looks like a mask is put off, since its scan may be among them.
    """
    model = models.current(project) if find_cells else None
    finder = model.finder if model else None
    added = Added()
    possible_masks: dict[Incoming, bool] = {}  # whether each is certainly one
    for start in range(0, len(files), _BATCH):
        with project.staging() as staging:
            batch = _Batch(project, staging, added, finder, find_masks=find_masks)
            for file in files[start : start + _BATCH]:
                batch.take(file)
            batch.write()
            possible_masks |= batch.put_off
        progress(Step("Adding images", min(start + _BATCH, len(files)), len(files)))
    if more_to_come:
        added.put_off = [file.name for file in possible_masks]
        possible_masks = {}
    masking = scans.Masking(project, [file.name for file in possible_masks])
    scan_names = [file.name for file in added.images]
    # One that may be a picture goes first, since it may be the black-and-white scan of another.
    for done, file in enumerate(sorted(possible_masks, key=possible_masks.__getitem__), 1):
        try:
            if not _takes_as_mask(project, masking, file, added):
                _add_as_picture(project, file, added, finder)
                scan_names.append(file.name)
        except ImageError as error:
            added.skipped.append(str(error))
        progress(Step("Adding masks", done, len(possible_masks)))
    for used in masking.use_early_ones(scan_names if find_masks else []):
        _count(added, used)
    added.notes += masking.move_to_likelier(scan_names if find_masks else [])
    return added


def _count(added: Added, used: scans.Used) -> None:
    added.masks += 1
    if used.note and used.note not in added.notes:
        added.notes.append(used.note)


def _mask_in(file: Incoming, content: bytes, image: Image.Image) -> masks.Mask | None:
    return masks.as_mask(image, content, named_so=is_named_as_mask(file.name, file.folder))


def _takes_as_mask(
    project: ProjectStore, masking: scans.Masking, file: Incoming, added: Added
) -> bool:
    """Put a possible mask on its scan, or keep it for one. Return False if it is a picture."""
    content, frame = file.read(), file.frame or 0
    picture = image_id(content, frame)
    mask = _mask_in(file, content, open_image(content, name=file.name, frame=frame))
    if mask is None:
        return False
    if used := masking.use(file.name, picture, mask):
        _count(added, used)
        added.images[file] = used.scan
        return True
    if not mask.is_certain or project.images.find(picture):
        return False
    masking.keep_for_later(file.name, picture, mask)
    added.skipped.append(scans.waiting_message(file.name))
    return True


def _add_as_picture(
    project: ProjectStore, file: Incoming, added: Added, finder: Finder | None
) -> None:
    with project.staging() as staging:
        batch = _Batch(project, staging, added, finder, find_masks=False)
        batch.take(file)
        batch.write()
    if picture := added.images.get(file):
        project.waiting_masks.note_case(picture)


class _Batch:
    """The files of one transaction. They are decoded one at a time, so that memory holds one image
    however large they are."""

    def __init__(
        self,
        project: ProjectStore,
        staging: Staging,
        added: Added,
        finder: Finder | None,
        *,
        find_masks: bool,
    ) -> None:
        self._project = project
        self._staging = staging
        self._added = added
        self._find_masks = find_masks
        self._finder = finder
        self._ready: list[_Ready] = []
        self._to_restore: set[str] = set()  # known images whose pictures are missing or damaged
        self.put_off: dict[Incoming, bool] = {}  # possible masks, and whether each is certain

    def take(self, file: Incoming) -> None:
        try:
            self._take(file)
        except ImageError as error:
            self._added.skipped.append(str(error))

    def _take(self, file: Incoming) -> None:
        content, frame = file.read(), file.frame or 0
        picture = file.stored_as or image_id(content, frame)
        is_known = self._project.images.find(picture) is not None
        is_stored = self._project.pictures.holds(picture, content)
        found = checksum = None
        may_be_misread = is_stored and decoding_of(content) > 1
        was_misread = False
        if not (is_known and is_stored) or may_be_misread:
            image = open_image(content, name=file.name, frame=frame)
            if self._find_masks and (mask := _mask_in(file, content, image)):
                self.put_off[file] = mask.is_certain
                return
            was_misread = may_be_misread and not self._project.pictures.shows(picture, image)
            if was_misread:
                self._added.notes.append(f"{file.name} {redrawing.NOTE}")
            if was_misread or not is_stored:
                checksum = self._staging.put(picture, content, image)
            if self._finder and not is_known and not self._finder.is_of_one_cell(image):
                found = self._finder.cells_of(image)
            if levels.is_flat(image):
                self._added.notes.append(f"{file.name} {levels.FLAT}")
            if file.frame is None and (frames := count_frames(content)) > 1:
                self._added.notes.append(f"{file.name} has {frames} frames. The first was added.")
        if is_known and not is_stored:
            self._to_restore.add(picture)
        was_staged = was_misread or not is_stored
        size = pixel_size(content, frame)
        self._ready.append(_Ready(file, picture, size, was_staged, was_misread, found, checksum))

    def write(self) -> None:
        """Store the batch. What is new is decided within the transaction, so two adds at once count
        each once."""
        if not self._ready:
            return
        project, added = self._project, self._added
        with project.transaction():
            for ready in self._ready:
                is_known = project.images.find(ready.image) is not None
                is_restored = is_known and ready.image in self._to_restore
                size_before = project.pictures.size(ready.image) if ready.was_misread else None
                if ready.was_staged:
                    self._staging.publish(ready.image, repairs=is_restored)
                    project.images.save_checksum(ready.image, ready.checksum)
                if size_before:
                    redrawing.follow(project, ready.image, size_before)
                project.images.save(ready.image, ready.pixel_size)
                project.images.add_name(ready.image, ready.file.name)
                added.images[ready.file] = ready.image
                if is_restored:
                    self._to_restore.remove(ready.image)
                    added.restored += 1
                    for case in project.cases.of_image(ready.image):
                        project.cases.save(case)
                elif is_known:
                    added.known += 1
                    self._note_other_group(ready)
                else:
                    added.new += 1
                    added.found += len(ready.found or ())
                    group = self._group_of(ready.file)
                    regions.new_cases(project, ready.image, ready.file.name, ready.found, group)

    def _group_of(self, file: Incoming) -> str | None:
        """Return a file's group. Where cells are found, a folder is a patient or a slide."""
        folder = "/".join(PurePosixPath(file.name).parts[:-1]) or file.folder
        return folder if self._finder and folder else None

    def _note_other_group(self, ready: _Ready) -> None:
        group = self._group_of(ready.file)
        cases = self._project.cases.of_image(ready.image) if group else []
        if group and all(folded(case.group or "") != folded(group) for case in cases):
            note = f"is already here under another name, so it is not counted for “{group}”."
            self._added.notes.append(f"{ready.file.name} {note}")
