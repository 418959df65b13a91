"""Whether a checked count is the true one. A simulated reviewer goes through BCCD's fields, as
several patients, by the routes that the Count page uses."""

import json
import uuid
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

from PIL import Image
from starlette.testclient import TestClient

import ecbm_core
from benchmarks.results import Result, Table
from benchmarks.smears import Marked, marked_fields
from ecbm_core.images.boxes import Box, holds_middle_of, overlap
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import to_png
from ecbm_core.records.questions import ARTEFACT
from ecbm_core.server.guard import HEADER, Access
from ecbm_core.server.routes import actions_app
from ecbm_core.server.service import service
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore

_PATIENTS = 4
_FADED = "Faded copies"
_UNTYPED = "No type given"  # a class for the white cells that BCCD gives none
_Json = dict[str, Any]


def _is_round(box: Box, cell: Box) -> bool:
    """A click's box is cut off at a field's edge, so its middle may lie beside a small cell."""
    return holds_middle_of(cell, box) or holds_middle_of(box, cell)


def _faded(path: Path) -> bytes:
    image = open_image(path)
    return to_png(Image.blend(image, Image.new("RGB", image.size, "white"), 0.7))


class _Tab:
    """Calls the routes as the page does."""

    def __init__(self, project: ProjectStore) -> None:
        self.project = project
        self.client = TestClient(actions_app(Access), "http://localhost", headers={HEADER: "none"})

    def ask(self, route: str, **fields: object) -> bytes:
        reply = self.client.post(route, json={"project": self.project.id} | fields)
        return reply.raise_for_status().content

    def upload(self, name: str, content: bytes, group: str) -> None:
        about = {"project": str(self.project.id), "key": uuid.uuid4().hex, "name": name}
        reply = self.client.post("/upload", params=about | {"group": group}, content=content)
        reply.raise_for_status()

    def act(self, kind: str, refs: list[_Json], **details: object) -> None:
        sender = {"project": self.project.id, "key": uuid.uuid4().hex, "reviewer": "simulated"}
        action = sender | {"kind": kind, "cases": refs} | details
        (result,) = self.client.post("/actions", json={"actions": [action]}).json()["results"]
        assert result["outcome"] == "saved", result


class _Reviewer:
    """Sees only what the page is sent, and knows where each field's white cells are."""

    def __init__(self, tab: _Tab, patient: str, truth: dict[str, list[Marked]]) -> None:
        self._tab, self._patient, self._truth = tab, patient, truth
        self.deeds = Counter[str]()

    def look(self) -> _Json:
        shown = dict.fromkeys(self._tab.project.record().questions.classes, 10_000)
        return json.loads(
            self._tab.ask("/count", group=self._patient, shown=shown, with_fields=True)
        )

    def _cells_in(self, field: _Json) -> dict[int, Marked]:
        """Return, by case, the cell that its box is round. A cell's further boxes are false."""
        boxes = {c["ref"]["number"]: c["ref"]["box"] for c in field["cells"] if c["ref"]["box"]}
        found = {}
        for cell in self._truth[field["name"]]:
            near = [n for n, box in boxes.items() if _is_round(box, cell.box)]
            if free := [number for number in near if number not in found]:
                found[max(free, key=lambda number: overlap(cell.box, boxes[number]))] = cell
        return found

    def check_rows(self) -> None:
        view = self.look()
        cells = {n: cell for field in view["fields"] for n, cell in self._cells_in(field).items()}
        for row in view["rows"]:
            for tile in row["tiles"]:
                if tile["isChecked"] or not tile["box"]:
                    continue
                if cell := cells.get(tile["ref"]["number"]):
                    self._tab.act("answer", [tile["ref"]], value=cell.name or _UNTYPED)
                else:
                    self._tab.act("artefact", [tile["ref"]])
                    self.deeds["rejected"] += 1

    def check_fields(self) -> None:
        for field in self.look()["fields"]:
            first = field["cells"][0]["ref"]
            beside = [{"number": first["number"], "image": first["image"]}]
            boxed = self._cells_in(field).values()
            for cell in (each for each in self._truth[field["name"]] if each not in boxed):
                x, y = (cell.box[0] + cell.box[2]) // 2, (cell.box[1] + cell.box[3]) // 2
                half, (width, height) = field["cellSize"] // 2, field["size"]
                corner = max(0, x - half), max(0, y - half)
                box = *corner, min(width, x + half), min(height, y + half)
                self._tab.act("region", beside, box=box, is_pointed=True)
                self.deeds["added"] += 1
            self._tab.act("check_field", beside)

    def error(self) -> int:
        """Return by how many cells the count's classes differ from the true ones, in all."""
        true = Counter(c.name or _UNTYPED for cells in self._truth.values() for c in cells)
        true.subtract({f["name"]: f["count"] for f in self.look()["figures"]})
        return sum(abs(n) for name, n in true.items() if name != ARTEFACT)


def run(scratch: Path) -> Result:
    with Store() as store, patch.object(service, "_store", store):
        return _count_all()


def _count_all() -> Result:
    project = ecbm_core.Project.create("bccd", model="blood-cells")
    tab = _Tab(service.store().get("bccd"))
    tab.ask("/edit-question", edit={"kind": "add_value", "question": "", "name": _UNTYPED})
    fields = list(marked_fields("bccd").items())
    rows, faults = [], []
    patients = {f"Patient {n + 1}": fields[n::_PATIENTS] for n in range(_PATIENTS)}
    for patient, own in (patients | {_FADED: fields[::10]}).items():
        for path, _ in own:
            content = _faded(path) if patient == _FADED else path.read_bytes()
            tab.upload(path.name, content, patient)
        reviewer = _Reviewer(tab, patient, {path.name: cells for path, cells in own})
        errors = []
        for steps in [], [reviewer.check_rows], [reviewer.check_fields, reviewer.check_rows]:
            for step in steps:
                step()
            project.labels()  # as the server does meanwhile
            errors.append(reviewer.error())
        view = reviewer.look()
        tab.ask("/count-report", group=patient)
        if errors[-1] or view["checkedFields"] != len(own):
            faults.append(f"{patient} is off by {errors[-1]} cells. {view['fieldChecking']}")
        deeds = [reviewer.deeds[each] for each in ("rejected", "added")]
        figures = [len(own), sum(len(cells) for _, cells in own), *deeds, *errors]
        rows.append([patient, *map(str, figures)])
        project.learn()
    header = ["", "Fields", "White cells", "Boxes rejected", "Cells added"]
    header += ["Off by, unchecked", "After the rows", "After the fields too"]
    return Result(tables=[Table(header, rows)], faults=faults)
