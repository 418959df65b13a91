"""What 99% takes on the breast scans with the clinic's form, and with that form made flat.

A simulated reviewer gives the radiologists' answers through `Project.next_round`.
"""

import shutil
import statistics
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.results import Measurement, Result, Table, at_most
from ecbm_core import Project
from ecbm_core.labelling.asking import Ask
from ecbm_core.storage.paths import data_home
from ecbm_core.store.home import Store
from tests.support import breast

_TARGET = 0.99
_ORDERS = 3  # in which the scans are added
_GROWTH = 1.15  # of the answers between two refits
_YES_NO = {"values": ["no", "yes"]}
_MARGINS = ["circumscribed", *breast.EDGES]
_FLAT = {
    name: {key: each for key, each in question.items() if key != "kind"}
    for name, question in breast.FORM.items()
    if name not in ("margin", "edge")
} | dict.fromkeys(_MARGINS, _YES_NO)
Answers = dict[str, Any]


class _Effort(NamedTuple):
    answers: int
    keys: int
    right: float


def _flattened(said: Answers) -> Answers:
    """Return a lesion's answers with a yes or a no for each kind of margin."""
    present = [said.get("margin"), *said.get("edge", ())]
    kept = {name: value for name, value in said.items() if name not in ("margin", "edge")}
    return kept | {each: "yes" if each in present else "no" for each in _MARGINS} if said else {}


def _keys(ask: Ask, value: str | list[str] | None) -> int:
    """Count the keys and clicks for one answer. A grid's Enter is counted apart."""
    if ask.reason == "grid" and ask.suggested is not None:
        if isinstance(value, list):
            changed = len(set(value) ^ set(ask.suggested))
            return changed + bool(changed)
        return 2 * (value != ask.suggested)  # a click on the tile, and the value's digit
    return len(value) + 1 if isinstance(value, list) else 1


def _share_right(project: Project, truth: dict[int, Answers]) -> float:
    """Score the final table on the flat form's columns, so that both forms face the same test."""
    right = []
    for row in project.labels().to_dict("records"):
        if "margin" in row:
            row["edge"] = [each for each in breast.EDGES if row[f"edge::{each}"] == "yes"]
            row |= _flattened(row)
        right += [row[name] == value for name, value in _flattened(truth[row["case"]]).items()]
    return float(np.mean(right))


def _label(project: Project, truth: dict[int, Answers], *, is_flat: bool) -> list[_Effort]:
    """Return the effort until the table is at the target, and until its whole interval is."""
    answers = keys = learned = 0
    at_target = None
    while asks := project.next_round(reviewer="simulated"):
        keys += asks[0].reason == "grid"
        empty = set()
        for ask in (each for each in asks if each.case not in empty):
            said = _flattened(truth[ask.case]) if is_flat else truth[ask.case]
            if said or is_flat:  # on a flat form, a normal scan can only get "can't tell"
                project.answer(ask.case, ask.question, said.get(ask.question), reviewer="simulated")
            else:
                project.nothing_to_describe(ask.case, reviewer="simulated")
                empty.add(ask.case)
            answers, keys = answers + 1, keys + _keys(ask, said.get(ask.question))
        if answers >= _GROWTH * learned:
            learned = answers
            project.learn()
        effort = _Effort(answers, keys, _share_right(project, truth))
        at_target = at_target or (effort if effort.right >= _TARGET else None)
        accuracy = project.accuracy()
        if at_target and accuracy.is_measured and accuracy.low >= _TARGET:
            break
    return [at_target or effort, effort]


def _run(name: str, seed: int, features: Path, *, is_flat: bool) -> list[_Effort]:
    folder, project = (
        data_home() / "breast",
        Project.create(name, form=_FLAT if is_flat else breast.FORM),
    )
    scans = sorted((folder / "scans").glob("*.jpg"))
    project.add([scans[each] for each in np.random.default_rng(seed).permutation(len(scans))])
    project.add(sorted((folder / "scans").glob("*_tumor.png")))
    outcomes = breast.workbook(folder)[["Image_filename", "Classification"]]
    outcomes.to_csv(features.with_name("outcomes.csv"), index=False)
    project.add(features.with_name("outcomes.csv"), reference_column="Classification")
    with Store() as store:
        own = store.get(name).derived / "features"
    if features.exists():
        shutil.copytree(features, own)
    project.learn()
    shutil.copytree(own, features, dirs_exist_ok=True)
    table, given = project.labels(), breast.answers(folder)
    truth = {
        c: given[Path(image).stem] for c, image in zip(table["case"], table["image"], strict=True)
    }
    return _label(project, truth, is_flat=is_flat)


def run(scratch: Path) -> Result:
    means, rows = {}, []
    for title, is_flat in (("The clinic's form", False), ("Flat", True)):
        runs = [
            _run(
                f"{'flat' if is_flat else 'real'} {seed}",
                seed,
                scratch / "features",
                is_flat=is_flat,
            )
            for seed in range(_ORDERS)
        ]
        for place, until in enumerate(("99% are right", "The interval is at 99%")):
            answers, keys, right = map(
                statistics.mean, zip(*(each[place] for each in runs), strict=True)
            )
            means[is_flat, place] = answers
            rows.append([title, until, f"{answers:,.0f}", f"{keys:,.0f}", f"{right:.1%}"])
    ratio = means[False, 0] / means[True, 0]
    return Result(
        [
            Measurement(
                "Answers until 99% are right, over the flat form's", ratio, target=at_most(0.8)
            )
        ],
        [Table(["Form", "Until", "Answers", "Keys and clicks", "Labels right"], rows)],
    )
