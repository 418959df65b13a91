"""Adding files to a project. A model may find their cases here, but its predictions follow."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ecbm_core.data.tables.cells import folded
from ecbm_core.errors import ImageError
from ecbm_core.images import levels, masks
from ecbm_core.images.boxes import Box
from ecbm_core.images.decode import count_frames, decode, decoding_of, open_image, orientation_of
from ecbm_core.images.files import frame_ids, mask_in
from ecbm_core.images.formats import is_dicom
from ecbm_core.images.matching import WhichScanError
from ecbm_core.images.paths import named_like_masks, whole_path
from ecbm_core.images.scale import PixelSize, pixel_size
from ecbm_core.intake import groups, patients, redrawing, regions, scans, views
from ecbm_core.intake.fields import proposals
from ecbm_core.intake.groups import Addition, Grouping
from ecbm_core.intake.sources import Incoming
from ecbm_core.intake.views import CasesOf, SeriesFile
from ecbm_core.networks.specs import Finder
from ecbm_core.predictions import display, finders
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import ViewRecord
from ecbm_core.store.images import file_of, frame_name
from ecbm_core.store.pictures import Staging, image_id, pixels_id
from ecbm_core.store.project import ProjectStore

_BATCH = 32  # images to a transaction
_MAY_BE_MASKS = (
    "Some files look like masks, but no image has their name and shape, so they were added as "
    "pictures. Each becomes a mask once its image comes, or a table names it."
)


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
    kept_masks: list[str] = field(default_factory=list, repr=False)  # of `skipped`; they wait
    searched: list[str] = field(default_factory=list, repr=False)  # new fields
    # What could be one case or several: files with frames, by their first, and those of a series.
    with_frames: list[str] = field(default_factory=list, repr=False)
    in_series: list[SeriesFile] = field(default_factory=list, repr=False)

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
    """A frame whose picture is stored or staged, and whose rows are yet to be written."""

    name: str
    image: str
    pixel_size: PixelSize | None
    was_staged: bool
    was_misread: bool  # by an earlier decoding, whose picture is stored
    found: list[Box] | None  # None takes the image whole
    checksum: int | None  # of the staged picture
    pixels: str = ""  # their digest, for a new image of a project that counts cells


@dataclass(frozen=True)
class _ReadyFile:
    file: Incoming
    frames: list[_Ready]
    patient: str = ""  # DICOM's own id
    in_series: SeriesFile | None = None
    orientation: int = 1


def add_files(
    project: ProjectStore,
    files: Sequence[Incoming],
    progress: Progress = silent,
    *,
    find_masks: bool = True,
    find_cells: bool = True,
    frames: CasesOf | None = None,
    addition: Addition | None = None,
    scan_of: Mapping[str, str] | None = None,
) -> Added:
    """Add images and masks. Each new image becomes a case, or one for each cell that the model
    finds in it. Each mask becomes an overlay with its regions. A file's frames become the views of
    one case, unless they are fields in which the model finds cells, and `frames` is not "one".

    `scan_of` has, by their paths, the images that the user has picked for some masks. One that is
    given no image there is a mask all the same, and waits.
    """
    finder = finders.current(project) if find_cells else None
    added, newer_than = Added(), project.cases.last_number()
    grouping = Grouping(project, addition or Addition(), by_folder=finder is not None)
    possible_masks: dict[Incoming, bool] = {}  # whether each is certainly one
    for start in range(0, len(files), _BATCH):
        with project.staging() as staging:
            batch = _Batch(
                project, staging, added, finder, grouping, find_masks=find_masks, frames=frames
            )
            for file in files[start : start + _BATCH]:
                batch.take(file)
            batch.write()
            possible_masks |= batch.put_off
        progress(Step("Adding images", min(start + _BATCH, len(files)), len(files)))
    _tell_namesakes_apart(project, added, newer_than)
    if frames == "each":  # before the masks, so that each of a frame's regions can be a case
        added.notes += views.arrange_frames(project, added.with_frames, frames)
        added.with_frames = []
    masking = scans.Masking(project, [file.path for file in possible_masks], scan_of)
    scan_paths = [file.path for file in added.images]
    as_picture = partial(_add_as_picture, project, added=added, finder=finder, grouping=grouping)
    strays = _add_masks(project, masking, possible_masks, added, as_picture, progress)
    scan_paths = [*scan_paths, *(file.path for file in strays)] if find_masks else []
    for used in masking.use_early_ones(scan_paths):
        _count(added, used)
    added.notes += masking.move_to_likelier(scan_paths)
    if finder:
        again = proposals.follow_scale(project, finder, added.searched, progress)
        added.found = max(0, added.found + again.added - again.removed)
    return added


def _add_masks(
    project: ProjectStore,
    masking: scans.Masking,
    files: Mapping[Incoming, bool],
    added: Added,
    add_as_picture: Callable[[Incoming], None],
    progress: Progress,
) -> list[Incoming]:
    """Put possible masks on their scans, or keep them for those. `files` says of each whether it is
    certainly a mask. Return those that are added as pictures instead."""
    tried: set[Incoming] = set()
    likely: set[Incoming] = set()
    strays: list[Incoming] = []

    def is_settled(file: Incoming, *, may_wait: bool) -> bool:
        tried.add(file)
        progress(Step("Adding masks", len(tried), len(files)))
        try:
            content = file.read()
            mask = mask_in(open_image(content, name=file.name), content, file.path)
            if mask and mask.is_likely:
                likely.add(file)
            return mask is not None and _takes_as_mask(
                project, masking, file, content, mask, added, may_wait=may_wait
            )
        except ImageError as error:
            added.skipped.append(str(error))
            return True

    def take_for_pictures(some: list[Incoming]) -> None:
        for file in some:
            add_as_picture(file)
            masking.note_picture(file.path, added.images.get(file))
        strays.extend(some)

    # What may be a picture goes first, since it may be the black-and-white scan of a certain mask.
    uncertain = [file for file, is_certain in files.items() if not is_certain]
    unmatched = [file for file in uncertain if not is_settled(file, may_wait=False)]
    matched = [(f.path, masking.path_of(added.images[f])) for f in uncertain if f in added.images]
    alike = named_like_masks((file.path for file in unmatched), matched) | set(masking.chosen)
    take_for_pictures(
        [f for f in unmatched if not (f.path in alike and is_settled(f, may_wait=True))]
    )
    take_for_pictures([f for f in files if files[f] and not is_settled(f, may_wait=True)])
    if added.masks and strays:
        added.notes.append(scans.strays_message([file.name for file in strays]))
    elif not likely.isdisjoint(strays):
        added.notes.append(_MAY_BE_MASKS)
    return strays


def _tell_namesakes_apart(project: ProjectStore, added: Added, newer_than: int) -> None:
    """Name a new case by its whole path if another image has its name, as `P1/IM1.png` and
    `P2/IM1.png` have when their folders are added apart."""
    files = [file for file in added.images if file.outer]
    n_images = Counter(each.name for each in project.images.names()) if files else Counter()
    files = [file for file in files if n_images[file.name] > 1]
    for start in range(0, len(files), _BATCH):
        with project.transaction():
            for file in files[start : start + _BATCH]:
                frames = project.images.frames(added.images[file])
                for case in (case for frame in frames for case in project.cases.of_image(frame)):
                    if case.number > newer_than and file_of(case.name) == file.name:
                        project.cases.save(replace(case, name=f"{file.outer}/{case.name}"))


def _count(added: Added, used: scans.Used) -> None:
    added.masks += 1
    added.notes += [n for n in dict.fromkeys(used.notes) if n and n not in added.notes]


def _takes_as_mask(
    project: ProjectStore,
    masking: scans.Masking,
    file: Incoming,
    content: bytes,
    mask: masks.Mask,
    added: Added,
    *,
    may_wait: bool,
) -> bool:
    """Put a mask on its scan. Keep it for later if that is in doubt, or if it has none and
    `may_wait`. Return False if it does neither."""
    picture = image_id(content)
    later = masks.later_frames(content)
    try:
        used, doubt = masking.use(file.path, picture, mask), ""
    except WhichScanError as error:
        used, doubt = None, str(error)
    if used:
        _count(added, masking.with_later_frames(used, picture, later, count_frames(content)))
        added.images[file] = used.scan
        return True
    if not (may_wait or doubt) or project.images.find(picture):
        return False
    masking.keep_for_later(file.path, picture, mask, later)
    added.kept_masks.append(doubt or scans.waiting_message(file.name))
    added.skipped.append(added.kept_masks[-1])
    return True


def _add_as_picture(
    project: ProjectStore, file: Incoming, added: Added, finder: Finder | None, grouping: Grouping
) -> None:
    with project.staging() as staging:
        batch = _Batch(project, staging, added, finder, grouping, find_masks=False)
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
        grouping: Grouping,
        *,
        find_masks: bool,
        frames: CasesOf | None = None,
    ) -> None:
        self._project = project
        self._staging = staging
        self._added = added
        self._find_masks = find_masks
        self._finder = finder
        self._grouping = grouping
        self._frames = frames
        self._unreadable: dict[Incoming, str] = {}  # with how far
        self._by_pixels: dict[str, str] = {}  # the new images
        self._ready: list[_ReadyFile] = []
        self._to_restore: set[str] = set()  # known images whose pictures are missing or damaged
        self.put_off: dict[Incoming, bool] = {}  # possible masks, and whether each is certain

    def take(self, file: Incoming) -> None:
        try:
            self._take(file)
        except ImageError as error:
            self._added.skipped.append(str(error))
            self._unreadable[file] = groups.UNREADABLE

    def _take(self, file: Incoming) -> None:
        content = file.read()
        pictures = [file.stored_as] if file.stored_as else frame_ids(content, count_frames(content))
        is_whole = file.is_whole or (len(pictures) > 1 and self._frames == "one")
        finder = None if is_whole else self._finder
        is_plain = decoding_of(content) == 1
        frames: list[_Ready] = []
        for frame, picture in enumerate(pictures):
            try:
                ready = self._stage(
                    file,
                    content,
                    frame,
                    picture,
                    finder,
                    is_plain=is_plain,
                    is_middle=frame == len(pictures) // 2,
                )
            except ImageError as error:
                if not frame:
                    raise
                self._added.notes.append(
                    f"Only {frame} of {len(pictures)} frames were added. {error}"
                )
                self._unreadable[file] = groups.PARTLY_READ
                break
            if ready is None:
                return
            if all(ready.image != earlier.image for earlier in frames):
                frames.append(ready)
        if not is_dicom(content):
            self._ready.append(_ReadyFile(file, frames, orientation=orientation_of(content)))
            return
        from ecbm_core.images import dicom  # pydicom is slow to import

        patient, series, instance = dicom.identity(content)
        place = SeriesFile.of(series, instance, file.name, pictures[0]) if series else None
        self._ready.append(_ReadyFile(file, frames, patient, place))

    def _stage(
        self,
        file: Incoming,
        content: bytes,
        frame: int,
        picture: str,
        finder: Finder | None,
        *,
        is_plain: bool,
        is_middle: bool,
    ) -> _Ready | None:
        """Stage a frame's picture, unless it is stored. Return None if the file may be a mask."""
        is_known = self._project.images.find(picture) is not None
        is_stored = self._project.pictures.holds(picture, content)
        name, size = frame_name(file.name, frame), pixel_size(content, frame)
        found = checksum = None
        pixels = ""
        may_be_misread = is_stored and not is_plain
        was_misread = False
        if not (is_known and is_stored) or may_be_misread:
            image, values = decode(content, name=file.name, frame=frame)
            may_be_mask = self._find_masks and not (frame or file.is_whole)
            if may_be_mask and (mask := mask_in(image, content, file.path)):
                self.put_off[file] = mask.is_certain
                return None
            if finder and not is_known:
                pixels = pixels_id(image)
                if twin := self._with_pixels(pixels):
                    return _Ready(name, twin, size, False, False, None, None)
                self._by_pixels[pixels] = picture
            was_misread = may_be_misread and not self._project.pictures.shows(
                picture, image, values
            )
            if was_misread:
                note = redrawing.note_on(self._project, file.name, picture, image)
                self._added.notes += {note}.difference(self._added.notes)
            if was_misread or not is_stored:
                checksum = self._staging.put(picture, content, image, values)
            if finder and not is_known and not finder.is_of_one_cell(image):
                found = finder.cells_of(image)
            if is_middle and levels.is_flat(image):
                self._added.notes.append(f"{file.name} {levels.FLAT}")
        if is_known and not is_stored:
            self._to_restore.add(picture)
        was_staged = was_misread or not is_stored
        return _Ready(name, picture, size, was_staged, was_misread, found, checksum, pixels)

    def _with_pixels(self, digest: str) -> str | None:
        """Return the image that another file has given the same pixels, so that they count once."""
        stored = self._project.images.with_pixels(digest)
        is_usable = stored and self._project.pictures.is_whole(stored)
        return stored if is_usable else self._by_pixels.get(digest)

    def write(self) -> None:
        """Store the batch. What is new is decided within the transaction, so two adds at once count
        each once."""
        if self._ready or (self._unreadable and self._finder):
            with self._project.transaction():
                for ready in self._ready:
                    self._write_file(ready)
                notes = display.cover(self._project, self._staging.spans)
                self._added.notes += set(notes).difference(self._added.notes)
                for file, why_not in self._unreadable.items() if self._finder else ():
                    if group := self._grouping.of(file)[0]:
                        self._grouping.note(file, group, why_not)

    def _write_file(self, ready: _ReadyFile) -> None:
        project, added, (first, *later) = self._project, self._added, ready.frames
        new = [frame for frame in ready.frames if project.images.find(frame.image) is None]
        restored = self._to_restore.intersection(frame.image for frame in ready.frames)
        for frame in ready.frames:
            self._write_frame(frame, is_restored=frame.image in restored and frame not in new)
            project.images.add_name(frame.image, whole_path(ready.file.outer, frame.name))
        for frame in new if ready.orientation > 1 else ():
            project.images.note_orientation(frame.image, ready.orientation)
        added.images[ready.file] = first.image
        if new:
            added.new += 1
        elif restored:
            added.restored += 1
        else:
            added.known += 1

        pseudonym = patients.pseudonym(project, ready.patient) if ready.patient else None
        group = self._group_for(ready, is_known=first not in new) or pseudonym
        has_cells = any(frame.found for frame in ready.frames)
        is_divided = has_cells or any(project.cases.of_image(frame.image) for frame in later)
        for frame in new:
            if frame is first or is_divided:
                added.found += len(frame.found or ())
                added.searched += [] if frame.found is None else [frame.image]
                regions.new_cases(project, frame.image, frame.name, frame.found, group)
        if not is_divided and (further := [ViewRecord(f.image) for f in new if f is not first]):
            case = project.cases.showing(first.image)[0]
            project.cases.save_views(case.number, [*case.further_views, *further])
        for case in project.cases.of_image(first.image) if pseudonym else ():
            if not case.group:  # it was added by an earlier release
                project.cases.save(replace(case, group=pseudonym))

        if later and has_cells:
            added.notes.append(
                f"Each of the {len(ready.frames)} frames of {first.name} is a field."
            )
        elif later:
            added.with_frames.append(first.image)
        if ready.in_series and not has_cells:
            added.in_series.append(ready.in_series)

    def _write_frame(self, frame: _Ready, *, is_restored: bool) -> None:
        project = self._project
        size_before = project.pictures.size(frame.image) if frame.was_misread else None
        if frame.was_staged:
            self._staging.publish(frame.image, repairs=is_restored)
            project.images.save_checksum(frame.image, frame.checksum)
        if size_before:
            redrawing.follow(project, frame.image, size_before)
        project.images.save(frame.image, frame.pixel_size)
        if frame.pixels:
            project.images.note_pixels(frame.image, frame.pixels)
        self._to_restore.discard(frame.image)
        for case in project.cases.showing(frame.image) if is_restored else ():
            project.cases.save(case)

    def _group_for(self, ready: _ReadyFile, *, is_known: bool) -> str | None:
        """Return a file's group. One that is here already moves only if a person named it."""
        project, file, image = self._project, ready.file, ready.frames[0].image
        if (is_known or ready.patient) and self._grouping.is_loose(file):
            return None
        held_by = groups.group_holding(project, image) if is_known else None
        group, note = self._grouping.of(file, held_by)
        if group is None:
            return None
        if is_known and folded(held_by or "") != folded(group):
            where = f"under “{held_by}”" if held_by else "under no name"
            if not self._grouping.named:
                why = f"is already here {where}, so it is not counted for “{group}”."
                self._added.notes.append(f"{file.name} {why} To move it, add it on Count.")
                self._grouping.note(file, group, groups.ELSEWHERE)
                return group
            for frame in ready.frames:
                groups.move(project, project.cases.showing(frame.image), group)
            note = f"Images that were here already, {where}, have moved to “{group}”."
        if note and note not in self._added.notes:
            self._added.notes.append(note)
        if not is_known:  # one shared file does not show that two folders are one patient's
            self._grouping.keep(file, group, image)
        self._grouping.note(file, group)
        return group
