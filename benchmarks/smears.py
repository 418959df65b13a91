"""The bundled blood-cell model on whole fields, on new kinds of cell, and in other laboratories."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score

import ecbm_core
from benchmarks.blood_model.data import IMMATURE, home_cells
from benchmarks.results import Measurement, Result, Table, at_least, at_most, below
from ecbm_core.data.known import wbcatt
from ecbm_core.data.known.listed import read_rows
from ecbm_core.images.boxes import Box, overlap
from ecbm_core.images.decode import open_image
from ecbm_core.model.case import Case, notes_on
from ecbm_core.storage.paths import data_home
from ecbm_core.training.features import as_seen_by

_MATURE = wbcatt.SCHEMA.classes
_OVERLAP = 0.5  # intersection over union, for a box to be a cell's
_ANSWERS = 50
_AT_A_TIME = 10


class Marked(NamedTuple):
    box: Box
    name: str  # of its class; empty if it has none


class _Said(NamedTuple):
    truth: str
    predicted: str
    is_warned: bool
    is_held_out: bool  # the energies and the thresholds were not chosen on it


def _folder(source: str) -> Path:
    return data_home() / "smears" / source


def marked_fields(source: str) -> dict[Path, list[Marked]]:
    """Each field's white cells."""
    fields: dict[Path, list[Marked]] = defaultdict(list)
    for row in read_rows(_folder(source) / "boxes.csv"):
        cells = fields[_folder(source) / row["path"]]
        if row["label"] not in ("rbc", "platelet"):
            left, top, right, bottom = (int(row[edge]) for edge in ("xmin", "ymin", "xmax", "ymax"))
            name = "" if row["label"] == "wbc" else row["label"].capitalize()
            cells.append(Marked((left, top, right, bottom), name))
    return fields


def matching(marked: Box, found: list[Box]) -> Box | None:
    best = max(found, key=lambda box: overlap(marked, box), default=None)
    return best if best and overlap(marked, best) >= _OVERLAP else None


def _new_kinds(model: ecbm_core.Model) -> Iterator[Measurement]:
    test = home_cells().split("test")
    new = as_seen_by(model, test.take(test.classes >= len(_MATURE)))
    predicted = model.solver.joint(new.vectors).prediction().classes.argmax(1)
    yield Measurement(
        "New kinds at home called a mature type",
        np.mean(predicted < len(_MATURE)),
        form=".1%",
        detail=f"of {len(new)}",
        target=at_most(0.05),
    )
    yield Measurement("New kinds at home right", np.mean(predicted == new.classes), form=".1%")


def _warned_at_home(model: ecbm_core.Model) -> Measurement:
    """Any warning counts, as for `ecbm predict` on each file by itself."""
    assert model.finder
    test, is_warned = as_seen_by(model, home_cells().split("test")), []
    for path, features in zip(test.paths, test.vectors, strict=True):
        image = open_image(path)
        notes, at_home = notes_on(image, None, model.finder), model.finder.is_from_home(image)
        is_warned.append(
            bool(Case(model, features, notes=notes, is_at_home=at_home).posterior().warnings)
        )
    share, detail = sum(is_warned) / len(test), f"of {len(test):,}"
    return Measurement(
        "Test cells at home with a warning", share, form=".1%", detail=detail, target=below(0.05)
    )


def _size_kept(model: ecbm_core.Model) -> Iterator[Measurement]:
    """Whether a cell's size stays what the model first said."""
    assert model.finder
    kept = defaultdict(list)
    for path in home_cells().split("test").paths[:3000:50]:
        image = open_image(path)
        size = model.observe(image).posterior().values["cell_size"]
        left, top, right, bottom = model.finder.cells_of(image)[0]
        box = (
            max(0, left - 8),
            max(0, top - 8),
            min(image.width, right + 8),
            min(image.height, bottom + 8),
        )
        cases = {
            "with a crop drawn round the cell": model.observe(image, crop=box),
            "in a file cut down to the cell": model.observe(image.crop(box)),
            "at half the magnification": model.observe(image.reduce(2)),
            "at twice the magnification": model.observe(
                image.resize((2 * image.width, 2 * image.height))
            ),
        }
        for name, case in cases.items():
            kept[name].append(case.posterior().values["cell_size"] == size)
    for name, same in kept.items():
        yield Measurement(
            f"Cell size unchanged {name}",
            sum(same) / len(same),
            form=".0%",
            detail=f"of {len(same)}",
        )


def _bccd(model: ecbm_core.Model) -> Iterator[_Said]:
    for path, cells in marked_fields("bccd").items():
        for cell in (each for each in cells if each.name):
            post = model.observe(path, crop=cell.box).posterior()
            is_odd = int(path.stem[-1]) % 2 == 1
            yield _Said(cell.name, post.top_class, bool(post.warnings), is_odd)


def _munich(model: ecbm_core.Model) -> Iterator[_Said]:
    for place, row in enumerate(read_rows(_folder("munich") / "labels.csv")):
        case = model.observe(_folder("munich") / row["path"])
        post = case.posterior()
        is_warned = bool(set(post.warnings) - set(case.notes))  # about the class, not the finding
        truth = "Neutrophil" if row["label"] == "band" else row["label"].capitalize()
        yield _Said(truth, post.top_class, is_warned, place % 2 == 1)


def _travel(said: list[_Said]) -> dict[str, float]:
    truth, predicted, is_warned, _ = map(np.array, zip(*said, strict=True))
    is_right = truth == predicted
    return {
        "Right": is_right.mean(),
        "Balanced accuracy": recall_score(
            truth, predicted, labels=np.unique(truth), average="macro"
        ),
        "Wrong with no warning": np.mean(~is_right & ~is_warned),
        "Right ones with a warning": is_warned[is_right].mean(),
    }


def _laboratories(model: ecbm_core.Model) -> Result:
    targets = {
        "Right": at_least(0.7),
        "Wrong with no warning": at_most(0.05),
        "Right ones with a warning": at_most(0.5),
    }
    munich = list(_munich(model))
    rows = []
    faults: list[str] = []
    for source, said in {"BCCD": list(_bccd(model)), "Munich": munich}.items():
        mature = [each for each in said if each.truth in _MATURE]
        held_out = [each for each in mature if each.is_held_out]
        for name, cells in {f"{source}, all": mature, f"{source}, held-out half": held_out}.items():
            figures = _travel(cells)
            rows.append([name, str(len(cells)), *(f"{share:.1%}" for share in figures.values())])
            checked = (
                Measurement(f"{name}: {what}", figures[what], form=".1%", target=target)
                for what, target in targets.items()
            )
            faults += filter(None, (each.miss() for each in checked))
    blasts = [each for each in munich if each.truth == "Blast"]
    caught = [each for each in blasts if each.is_warned or each.predicted == IMMATURE]
    held = sum(each.is_held_out for each in caught), sum(each.is_held_out for each in blasts)
    of_blasts = Measurement(
        "Munich's blasts warned about or called immature",
        len(caught) / len(blasts),
        form=".0%",
        detail=f"{len(caught)} of {len(blasts)}; {held[0]} of the {held[1]} held out",
        target=at_least(0.8),
    )
    return Result([of_blasts], [Table(["Mature cells", "Cells", *figures], rows)], faults)


def _adapting(project: ecbm_core.Project) -> tuple[float, float]:
    """Return the share of BCCD's typed cells that is right before and after the answers. A
    simulated reviewer gives BCCD's type, and "can't tell" for anything else. Both count."""
    table = project.labels()
    found: dict[str, dict[Box, int]] = defaultdict(dict)
    for row in table.dropna(subset="region").itertuples():
        found[row.image][tuple(row.region)] = row.case
    typed = [
        (path, cell) for path, cells in marked_fields("bccd").items() for cell in cells if cell.name
    ]
    truth = {
        found[path.name][box]: cell.name
        for path, cell in typed
        if (box := matching(cell.box, list(found[path.name])))
    }

    def right() -> float:
        classes = project.labels().set_index("case")["class"].fillna("")
        return sum(classes[case] == name for case, name in truth.items()) / len(typed)

    before = right()
    for _ in range(_ANSWERS // _AT_A_TIME):
        for ask in project.next_questions(_AT_A_TIME, reviewer="simulated"):
            value = truth.get(ask.case) if ask.question == "class" else None
            project.answer(ask.case, ask.question, value, reviewer="simulated")
        project.learn()
    return before, right()


def _adapted(scratch: Path) -> Iterator[Measurement]:
    """The project with no model is given the boxes that the other has found."""
    project = ecbm_core.Project.create("bccd", model="blood-cells")
    project.add(_folder("bccd") / "images")
    found = project.labels().dropna(subset="region")
    boxes = pd.DataFrame(found["region"].tolist(), columns=["xmin", "ymin", "xmax", "ymax"])
    boxes.assign(image=found["image"].to_numpy()).to_csv(scratch / "boxes.csv", index=False)
    bare = ecbm_core.Project.create("bare", classes=_MATURE)
    bare.add(_folder("bccd") / "images")
    bare.add(scratch / "boxes.csv")
    bare.learn()
    (before, after), (_, from_nothing) = _adapting(project), _adapting(bare)
    what, target = f"BCCD's cells found and right after {_ANSWERS} answers", max(0.9, from_nothing)
    yield Measurement(
        what, after, form=".1%", detail=f"{before:.1%} before", target=at_least(target)
    )
    yield Measurement("The same in a project with no model", from_nothing, form=".1%")


def run(scratch: Path) -> Result:
    model = ecbm_core.load("blood-cells")
    elsewhere = _laboratories(model)
    measurements = [
        *_new_kinds(model),
        _warned_at_home(model),
        *_size_kept(model),
        *elsewhere.measurements,
        *_adapted(scratch),
    ]
    return Result(measurements, elsewhere.tables, elsewhere.faults)
