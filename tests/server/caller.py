"""Calls the routes as one of our own pages does."""

import email
import uuid
from functools import cache

from pydantic import TypeAdapter
from starlette.testclient import TestClient

from ecbm_core.images.encode import to_png
from ecbm_core.server.guard import HEADER, Access, token_for
from ecbm_core.server.routes import actions_app
from ecbm_core.server.service import service
from ecbm_core.store.people.accounts import id_of
from tests.support.bird_images import bird_image
from tests.support.route_schema import SIGNATURES

ADDRESS = "http://localhost:8501"
ROUTES = sorted(actions_app(Access).app.openapi()["paths"])


def bird(seed):
    return to_png(bird_image(seed))


_adapter = cache(TypeAdapter)


def check_reply(response):
    """The server does not validate its replies, so every test that gets one does."""
    if response.is_success:
        signature = SIGNATURES[response.url.path]
        if not signature.sends_file:
            _adapter(signature.reply).validate_json(response.read(), strict=True, extra="forbid")


SECRET = "a secret of this test"


def new_session(name, *, as_lead=False):
    accounts = service.accounts()
    return id_of(accounts.accept(accounts.invite(name, as_lead=as_lead)))


def logged_in(project, name, **options):
    return Caller(project, Access(SECRET), token_for(new_session(name, **options), SECRET))


class Caller:
    """With a `token` of None it leaves out our header."""

    def __init__(self, project, access, token="no login"):
        self.project = project
        headers = {} if token is None else {HEADER: token}
        self.client = TestClient(actions_app(lambda: access), ADDRESS, headers=headers)
        self.client.event_hooks["response"].append(check_reply)

    def post(self, route, headers=None, **fields):
        return self.client.post(route, json={"project": self.project.id} | fields, headers=headers)

    def ask(self, route, **fields):
        response = self.post(route, **fields)
        assert response.status_code == 200, response.text
        return response.json()

    def pictures(self, *wanted, **fields):
        """Return each picture's status, and its file or the reason why there is none."""
        response = self.post("/pictures", wanted=wanted, **fields)
        assert response.headers["Cache-Control"] == "no-store", response.text
        head = f"Content-Type: {response.headers['Content-Type']}\r\n\r\n".encode()
        return [
            (
                int(part.get_param("name", header="Content-Disposition")),
                part.get_payload(decode=True),
            )
            for part in email.message_from_bytes(head + response.content).get_payload()
        ]

    def action(self, kind, case=1, **fields):
        usual = {"project": self.project.id, "key": uuid.uuid4().hex, "reviewer": "ann"}
        return usual | {"kind": kind, "cases": [{"number": case}]} | fields

    def send(self, *actions):
        response = self.client.post("/actions", json={"actions": actions, "tab": "ann"})
        assert response.status_code == 200, response.text
        return response.json()["results"]

    def act(self, kind, case=1, **fields):
        (result,) = self.send(self.action(kind, case, **fields))
        return result

    def upload(self, name, content, **fields):
        about = {"project": self.project.id, "key": uuid.uuid4().hex, "name": name} | fields
        return self.client.post("/upload", params=about, content=content)
