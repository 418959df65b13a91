"""The route by which files arrive: one per request, as its body."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Annotated, Literal, cast
from weakref import WeakValueDictionary

from fastapi import BackgroundTasks, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from ecbm_core.data.sources import is_known_layout
from ecbm_core.data.tables.formats.box_files import is_coco
from ecbm_core.errors import DataError, EcbmError, ImageError, storage_error
from ecbm_core.images import limits
from ecbm_core.intake import groups, importing, sources, views, waiting_tables
from ecbm_core.intake.plans import arriving, waiting_files
from ecbm_core.intake.plans.arriving import Arrived
from ecbm_core.intake.sources import Incoming
from ecbm_core.predictions.predictor import Predictions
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
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies.owners import Person

router = PageRouter()
LARGEST_ZIP = 2000 * 1024**2
_ALSO_TABLES = (".json", ".jsonl", ".xls")  # Label Studio's, and two that get advice
_IN_MEMORY = 32 * 1024**2
# A long addition may be sent again, after a reload, while it is still being worked on. Its receipt
# comes later, and lacks its messages.
_LOCKS: "WeakValueDictionary[str, threading.Lock]" = WeakValueDictionary()
_RESULTS: "Recent[Uploaded]" = Recent(20)
_ENDED = Recent[bool](100)  # additions, of which a second tab may still send a part


class Upload(Viewer):
    key: str = Field(min_length=1, max_length=80)
    name: str = Field(min_length=1, max_length=1000)
    is_folder: bool = False  # `name` is one in the server's data folder, and there is no body
    more_to_come: bool = False  # of this addition
    ending: Literal["", "whole", "stopped"] = ""  # of the addition, in place of a file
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
    waiting: int  # images and masks that wait likewise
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
    key = f"{project.id} {about.key}"
    lock = _LOCKS.setdefault(key, threading.Lock())
    with lock, service.background.held_back() if about.then_view else nullcontext():
        result = _RESULTS.get(key) or cast("Uploaded | None", project.receipt(about.key))
        if result is None:
            result = _add(project, about, person_at(request), file)
            if not about.more_to_come:
                afterwards.add_task(_save_receipt, project, about.key, _RESULTS.put(key, result))
        result = result.copy()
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
    addition = groups.Addition(about.addition or about.key, about.group)
    if about.ending:
        _ENDED.put((project.id, addition.key), True)
    elif _ENDED.get((project.id, addition.key)):
        return {}
    if about.ending == "stopped":
        waiting_files.cancel(project, waiting_files.folder_of(project, addition).name)
        return {}
    is_owner = person.manages(project.study.design())
    with _opened(project, about, person, file) as (files, notes):
        if not about.then_view:
            waiting_files.mark_arriving(project, addition)
        tables = [each for each in files if _is_table(each, about)]
        others = [each for each in files if not _is_table(each, about)]
        is_alone = len(files) == 1 and "/" not in about.name and not sources.is_zip(about.name)
        refused = _keep_tables(project, person, tables, addition.key, is_alone=is_alone)
        if about.then_view:  # a mask is then seen on its scan at once
            with project.additions.recording(addition.key):
                arrived = Arrived(Project(project).add_files(others, addition=addition))
        else:
            with service.showing_progress(project) as progress:
                is_last = not about.more_to_come
                arrived = arriving.take(
                    project, addition, others, progress, is_last=is_last, is_owner=is_owner
                )
    added = arrived.added
    if arrived.waiting and not is_owner:
        notes.append(f"Files that wait until an owner has seen their masks: {arrived.waiting:,}.")
    image = next(iter(added.images.values()), None)
    cases = project.cases.showing(image) if image else []
    return {
        "added": added.new,
        "known": added.known,
        "restored": added.restored,
        "masks": added.masks,
        "found": added.found,
        "tables": len(tables) - len(refused) + arrived.tables,
        "waiting": arrived.waiting * is_owner,
        "skipped": [*added.skipped, *refused],
        "notes": [*added.notes, *notes],
        "case": cases[0].number if cases else None,
        "withFrames": added.with_frames,
        "inSeries": list(added.in_series),
    }


@contextmanager
def _opened(
    project: ProjectStore, about: Upload, person: Person, file: IO[bytes]
) -> Iterator[tuple[list[Incoming], list[str]]]:
    """Yield the files that a request brings, and notes on them."""
    if about.ending:
        yield [], []
    elif about.is_folder:
        person.check_may_see_servers_data(service.running_studies())
        folder = _folder(about.name)
        if person.manages(project.study.design()) and is_known_layout(folder):
            yield importing.known_data_set(folder)
        else:
            with sources.incoming(folder, tables=True) as files:
                yield files, []
    elif sources.is_zip(about.name):
        with sources.incoming(file, tables=True, zip_name=about.name) as files:
            yield files, []
    else:
        content = file.read()
        yield [Incoming(about.name, lambda: content)], []


def _is_table(file: Incoming, about: Upload) -> bool:
    is_alone = file.name == about.name and "/" not in about.name
    may_be = is_alone and file.name.lower().endswith(_ALSO_TABLES)
    return sources.is_table(file.name) or (may_be and not is_coco(file.read()))


def _folder(name: str) -> Path:
    root = data_home().resolve()
    folder = (root / name).resolve()
    if not folder.is_relative_to(root) or not folder.is_dir():
        raise DataError(f"The server's data folder has no folder '{name}'.")
    return folder


def _keep_tables(
    project: ProjectStore, person: Person, tables: list[Incoming], key: str, *, is_alone: bool
) -> list[str]:
    """Let an owner's tables wait on the page Images and tables. Return a message for each that is
    refused."""
    refused = []
    for table in tables:
        try:
            person.check_manages(project.study.design(), "add a table")
            waiting_tables.keep(project, table.name, table.read(), is_alone=is_alone, key=key)
        except (DataError, ImageError) as error:
            refused.append(f"{table.name} was not used. {error}")
    return refused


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
