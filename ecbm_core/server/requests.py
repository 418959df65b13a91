"""What the routes share: who is asking, and how a reply or an error is sent."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import wraps
from inspect import iscoroutinefunction
from typing import IO, Any, Literal
from urllib.parse import quote, unquote

from fastapi import APIRouter
from pydantic import Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ecbm_core.errors import EcbmError, MissingError, StorageError, storage_error
from ecbm_core.images import limits
from ecbm_core.records.names import LONGEST_REVIEWER
from ecbm_core.schema import Spec
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies.owners import Person

PROBLEM_HEADER = "X-ECBM-Problem"  # what a downloaded file lacks
NAME_HEADER = "x-ecbm-reviewer"
_CHUNK = 2**20
# A deleted image must not outlive it in a browser, and a picture is compressed already.
PICTURE_HEADERS = {"Cache-Control": "no-store", "Content-Encoding": "identity"}


def person_at(request: Request) -> Person:
    """Return who sent a request. Without sign-in, their name is whatever the page says."""
    return request.state.person or Person(unquote(request.headers.get(NAME_HEADER, "")))


class InProject(Spec):
    project: int = Field(ge=0, lt=2**53)


class Viewer(InProject):
    """A tab, and the person at it."""

    tab: str = Field(default="", max_length=80)
    reviewer: str = Field(default="", max_length=LONGEST_REVIEWER)  # empty until they give a name
    solver: Literal["gradient"] | None = None
    schema_key: str = ""  # of the questions that the tab has already
    _own_spelling: str = ""

    @property
    def own_spelling(self) -> str:
        """The name by which their tab knows them, which the project may spell differently."""
        return self._own_spelling or self.reviewer

    def name_at(self, request: Request) -> str:
        """Practice belongs to the tab. Everything else belongs to the login, if there is one."""
        if service.practice.holds(self.project):
            return f"practice {self.tab}"
        return request.state.person.name if request.state.person else self.reviewer

    def as_known(self, request: Request, project: ProjectStore) -> "Viewer":
        """Return them under the name that their project has for them."""
        name = self.name_at(request)
        known = self.model_copy(update={"reviewer": project.spelling(name)})
        known._own_spelling = name
        return known


class AtCase(Viewer):
    case: int


def quick_reply(reply: object) -> Response:
    """Send as JSON what is no response yet. Compressing it would take longer than sending it."""
    if isinstance(reply, Response):
        return reply
    content = to_json(reply, inf_nan_mode="null")
    return Response(content, 200, {"Content-Encoding": "identity"}, "application/json")


class PageRouter(APIRouter):
    """The routes of our own pages, whose JavaScript types are generated from their annotations.

    A route takes a model as `body`, or as `about` in the query if its body is a file. It returns a
    `Response` for a file. Anything else is sent as JSON without being validated or copied, since
    mypy and the tests have checked it.
    """

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        def reply(**arguments: object) -> Response:
            return quick_reply(endpoint(**arguments))

        @wraps(endpoint)
        async def await_reply(**arguments: object) -> Response:
            return quick_reply(await endpoint(**arguments))

        wrapped = await_reply if iscoroutinefunction(endpoint) else reply
        options["response_model"] = None
        super().add_api_route(path, wrapped, **options)


def picture_type(content: bytes) -> str:
    return "image/png" if content.startswith(b"\x89PNG") else "image/jpeg"


def picture_reply(content: bytes) -> Response:
    return Response(content, 200, PICTURE_HEADERS, picture_type(content))


def as_download(
    write: Callable[[IO[bytes]], object],
    problem: str = "",
    media_type: str = "application/octet-stream",
) -> Response:
    """Send a file that is written for this request. It goes through a temporary file, so that it
    is not held in memory and can't fail halfway."""
    file = tempfile.TemporaryFile()  # noqa: SIM115  # closed once it has been sent
    try:
        write(file)
        file.seek(0)
    except BaseException as error:
        file.close()
        if isinstance(error, OSError):
            raise storage_error(error, "the temporary folder") from error
        raise

    def chunks() -> Iterator[bytes]:
        with file:
            while chunk := file.read(_CHUNK):
                yield chunk

    headers = {"Content-Encoding": "identity", PROBLEM_HEADER: quote(problem)}
    return StreamingResponse(chunks(), media_type=media_type, headers=headers)


async def file_in(request: Request, name: str) -> bytes:
    """Read the file that is a request's body, and refuse it as soon as it is too large."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        limits.check_bytes(len(content), name)
    return bytes(content)


def status_of(error: Exception, *, if_missing: int) -> int:
    """Return the HTTP status for an error. Only with 503 can it help to send the request again."""
    if isinstance(error, MissingError):
        return if_missing
    if isinstance(error, StorageError):
        return 503
    return 422 if isinstance(error, EcbmError) else 500


def explain(error: Exception) -> str:
    """What to tell the user. Only the server's log gets a traceback, or a path."""
    if isinstance(error, StorageError):
        logging.getLogger("ecbm").warning("%s", error)
        return error.for_page
    if isinstance(error, EcbmError):
        return str(error)
    logging.getLogger("ecbm").error("Unexpected error", exc_info=error)
    return (
        f"Something went wrong ({type(error).__name__}). Saved work is safe; "
        "the server's log has details."
    )
