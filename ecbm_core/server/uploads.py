"""The route by which files arrive: one per request, as its body."""

import tempfile
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, Annotated, cast

from fastapi import BackgroundTasks, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from ecbm_core.data.sources import is_known_layout
from ecbm_core.data.tables.formats.box_files import is_coco
from ecbm_core.data.tables.layouts import may_hold_boxes
from ecbm_core.errors import DataError, EcbmError, ImageError, storage_error
from ecbm_core.images import limits
from ecbm_core.intake import groups, importing, sources, views, waiting_tables
from ecbm_core.intake.adding import Added
from ecbm_core.intake.plans import waiting_files
from ecbm_core.intake.plans.thumbnails import without_thumbnails
from ecbm_core.intake.sources import Incoming
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.project import Project
from ecbm_core.records.cases import CaseRecord
from ecbm_core.server.requests import (
    InProject,
    PageRouter,
    Viewer,
    person_at,
)
from ecbm_core.server.rights import for_reviewers
from ecbm_core.server.service import service
from ecbm_core.server.views import ReviewView, view_of
from ecbm_core.storage.paths import data_home
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies.owners import Person

router = PageRouter()
LARGEST_ZIP = 2000 * 1024**2
_ALSO_TABLES = (".json", ".jsonl", ".xls")  # Label Studio's, and two that get advice
_IN_MEMORY = 32 * 1024**2


class Upload(Viewer):
    key: str = Field(min_length=1, max_length=80)
    name: str = Field(min_length=1, max_length=1000)
    is_folder: bool = False  # `name` is one in the server's data folder, and there is no body
    more_to_come: bool = False  # of this addition
    then_view: bool = False
    addition: str = Field(default="", max_length=80)  # shared by the files that were chosen at once
    group: str = Field(default="", max_length=groups.LONGEST)  # the patient that was named


class Uploaded(TypedDict, total=False):
    """What came of a file. Its counts and messages are those of `Added`."""

    added: int
    known: int
    restored: int
    masks: int
    found: int
    tables: int  # that now wait to be looked at
    waiting: int  # masks that wait likewise
    skipped: list[str]
    notes: list[str]
    case: int | None
    withFrames: list[str]  # this and the next are for `ArrangeRequest`
    inSeries: list[tuple[str, int, str, str]]
    view: ReviewView
    isStoredAsSent: bool


async def _receive(request: Request, name: str, file: IO[bytes]) -> None:
    try:
        async for chunk in request.stream():
            file.write(chunk)
            if not sources.is_zip(name):
                limits.check_bytes(file.tell(), name)
            elif file.tell() > LARGEST_ZIP:
                raise DataError(f"{name} is over the limit of 2 GB. Split it.")
    except OSError as error:
        raise storage_error(error, "the temporary folder") from error
    file.seek(0)


@router.post("/upload")
@for_reviewers
async def upload(
    about: Annotated[Upload, Query()], request: Request, afterwards: BackgroundTasks
) -> Uploaded:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        await _receive(request, about.name, file)
        return await run_in_threadpool(_take, about, request, file, afterwards)


def _take(
    about: Upload, request: Request, file: IO[bytes], afterwards: BackgroundTasks
) -> Uploaded:
    project = service.project(about.project)
    result = cast("Uploaded | None", project.receipt(about.key))
    is_bulk = about.is_folder or sources.is_zip(about.name)
    with nullcontext() if is_bulk else service.background.held_back():
        if result is None:
            result = _add(project, about, person_at(request), file)
            # An add can be repeated without harm, so the person need not wait for its receipt.
            afterwards.add_task(_save_receipt, project, about.key, result.copy())
        case = project.cases.find(result.get("case") or 0)
        if case and about.then_view:
            viewer = about.as_known(request, project)
            result["view"] = view_of(Predictions(project), case.number, viewer)
            result["isStoredAsSent"] = bool(result["added"]) and _is_as_sent(project, case, file)
            service.move_tab(project, about.tab, viewer.reviewer, case.number)
    return result


def _is_as_sent(project: ProjectStore, case: CaseRecord, file: IO[bytes]) -> bool:
    """Then the page can show its own copy, and need not fetch the picture."""
    file.seek(0)
    return project.pictures.is_displayed_as(case.image, file.read())


def _save_receipt(project: ProjectStore, key: str, result: Uploaded) -> None:
    """Without its messages, which hold file names and would outlive a deleted case."""
    if "added" in result and not result["skipped"]:
        nameless = [(s, n, "", image) for s, n, _, image in result["inSeries"]]
        with suppress(EcbmError), project.transaction():
            project.save_receipt(key, {**result, "notes": [], "inSeries": nameless})


def _add(project: ProjectStore, about: Upload, person: Person, file: IO[bytes]) -> Uploaded:
    """Images are added at once. Masks, boxes and tables wait until an owner has seen their plan,
    who can then finish the addition or cancel all of it."""
    if about.is_folder:
        person.check_may_see_servers_data(service.running_studies())
    addition = groups.Addition(about.addition, about.group)
    key = about.addition or about.key
    with project.additions.recording(key):
        if about.is_folder or sources.is_zip(about.name):
            source = _folder(about.name) if about.is_folder else file
            result = _add_many(project, person, source, about.name, addition, key)
        else:
            result = _add_one(project, person, about, file.read(), addition, key)
    if about.more_to_come or about.then_view:
        return result
    is_owner = person.manages(project.study.design())
    with project.additions.recording(key):
        added, masks, tables = waiting_files.settle(project, addition, key, is_owner=is_owner)
    result["waiting"] = masks * is_owner
    if masks and not is_owner:
        added.notes.append(f"Masks that wait until an owner has seen them: {masks:,}.")
    result["tables"] += tables
    result["added"] += added.new
    result["known"] += added.known
    result["masks"] += added.masks
    result["found"] += added.found
    result["skipped"] += added.skipped
    result["notes"] += added.notes
    result["withFrames"] += added.with_frames
    result["inSeries"] += added.in_series
    return result


def _add_one(
    project: ProjectStore,
    person: Person,
    about: Upload,
    content: bytes,
    addition: groups.Addition,
    key: str,
) -> Uploaded:
    incoming, is_alone = Incoming(about.name, lambda: content), "/" not in about.name
    is_also_table = is_alone and about.name.lower().endswith(_ALSO_TABLES)
    if sources.is_table(about.name) or (is_also_table and not is_coco(content)):
        return _keep_tables(project, person, [incoming], Added(), key, is_alone=is_alone)
    if about.then_view:  # a mask is then seen on its scan at once
        added = Project(project).add_files([incoming], addition=addition)
    else:
        added = _add_images(project, [incoming], addition, key)
    image = added.images.get(incoming)
    cases = project.cases.showing(image) if image else []
    return _counted(added) | {"case": cases[0].number if cases else None}


def _add_images(
    project: ProjectStore,
    files: Sequence[Incoming],
    addition: groups.Addition,
    key: str,
    progress: Progress = silent,
) -> Added:
    """Add the images among these files, and keep what may be masks or boxes."""
    images = [file for file in files if not may_hold_boxes(file.name)]
    added = Project(project).add_files(images, progress, more_to_come=True, addition=addition)
    for file in (*added.put_off, *(file for file in files if may_hold_boxes(file.name))):
        try:
            waiting_files.keep(project, key, file)
        except ImageError as error:
            added.skipped.append(str(error))
    return added


def _counted(added: Added, tables: int = 0) -> Uploaded:
    return {
        "added": added.new,
        "known": added.known,
        "restored": added.restored,
        "masks": added.masks,
        "found": added.found,
        "tables": tables,
        "skipped": added.skipped,
        "notes": added.notes,
        "withFrames": added.with_frames,
        "inSeries": list(added.in_series),
    }


def _folder(name: str) -> Path:
    root = data_home().resolve()
    folder = (root / name).resolve()
    if not folder.is_relative_to(root) or not folder.is_dir():
        raise DataError(f"The server's data folder has no folder '{name}'.")
    return folder


def _add_many(
    project: ProjectStore,
    person: Person,
    source: Path | IO[bytes],
    name: str,
    addition: groups.Addition,
    key: str,
) -> Uploaded:
    def progress(step: Step) -> None:
        service.adding[project.id] = step

    try:
        may_add_tables = person.manages(project.study.design())
        if may_add_tables and isinstance(source, Path) and is_known_layout(source):
            return _counted(importing.add_known_data_set(project, source, progress, key), tables=1)
        with sources.incoming(source, tables=True, zip_name=name) as files:
            images = [file for file in files if not sources.is_table(file.name)]
            notes: list[str] = []
            added = _add_images(project, without_thumbnails(images, notes), addition, key, progress)
            added.notes += notes
            tables = [file for file in files if sources.is_table(file.name)]
            return _keep_tables(project, person, tables, added, key, is_alone=False)
    finally:
        service.adding.pop(project.id, None)


def _keep_tables(
    project: ProjectStore,
    person: Person,
    tables: list[Incoming],
    added: Added,
    key: str,
    *,
    is_alone: bool,
) -> Uploaded:
    """No table is applied unseen. An owner's waits on the page Images and tables."""
    n_kept = 0
    for table in tables:
        try:
            person.check_manages(project.study.design(), "add a table")
            waiting_tables.keep(project, table.name, table.read(), is_alone=is_alone, key=key)
            n_kept += 1
        except (DataError, ImageError) as error:
            added.skipped.append(f"{table.name} was not used. {error}")
    return _counted(added, tables=n_kept)


class ArrangeRequest(InProject):
    """A person's answer to whether files' frames, or the files of DICOM series, are one case."""

    how: views.CasesOf
    with_frames: tuple[str, ...] = ()
    in_series: tuple[tuple[str, int, str, str], ...] = ()


@router.post("/arrange")
@for_reviewers
def arrange(body: ArrangeRequest) -> list[str]:
    """Return a note on each case that had to stay as it was."""
    project = service.project(body.project)
    series = views.in_series([views.SeriesFile(*file) for file in body.in_series])
    images = {*body.with_frames, *(image for *_, image in body.in_series)}
    with project.additions.recording(about=images):
        notes = views.arrange_frames(project, body.with_frames, body.how)
        return notes + views.arrange_series(project, series, body.how)
