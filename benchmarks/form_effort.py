"""What 99% takes on the breast scans with the clinic's form, and with that form made flat.

A simulated reviewer gives the radiologists' answers through `Project.next_round`.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.results import Measurement, Result, Table, at_most
from benchmarks.reviewers import CAREFUL, Session
from benchmarks.scans import Scans
from tests.support import breast

_TARGET = 0.99
_ORDERS = 3  # in which the scans are added
_YES_NO = {"values": ["no", "yes"]}
_MARGINS = ["circumscribed", *breast.EDGES]
_FLAT = {
    name: {key: each for key, each in question.items() if key != "kind"}
    for name, question in breast.FORM.items()
    if name not in ("margin", "edge")
} | dict.fromkeys(_MARGINS, _YES_NO)


def _flattened(said: dict[str, Any]) -> dict[str, Any]:
    """Return a lesion's answers with a yes or a no for each kind of margin. On a flat form, a
    normal scan can only get "can't tell"."""
    present = [said.get("margin"), *said.get("edge", ())]
    kept = {name: value for name, value in said.items() if name not in ("margin", "edge")}
    margins = {each: "yes" if each in present else "no" for each in _MARGINS}
    return kept | margins if said else dict.fromkeys(_MARGINS)


def _share_right(session: Session) -> float:
    """Score the final table on the flat form's columns, so that both forms face the same test."""
    right = []
    for row in session.project.labels().to_dict("records"):
        true = session.truth(row["case"])
        if "margin" in row:
            row["edge"] = [each for each in breast.EDGES if row[f"edge::{each}"] == "yes"]
            row, true = row | _flattened(row), _flattened(true)
        right += [row[name] == value for name, value in true.items() if value]
    return float(np.mean(right))


def _label(session: Session) -> list[tuple[int, int, float]]:
    """Return the answers, the keys and the share that is right: when the table is at the target,
    and when its whole interval is."""
    at_target = None
    while session.answer_round():
        now = session.effort.answers, session.effort.keys, _share_right(session)
        at_target = at_target or (now if now[2] >= _TARGET else None)
        if at_target and session.project.accuracy().left.is_at_target:
            break
    return [at_target or now, now]


def run(scratch: Path) -> Result:
    scans, means, rows = Scans.read(), [], []
    flat = replace(scans, answers=list(map(_flattened, scans.answers)))
    for title, source, form in (("The clinic's form", scans, breast.FORM), ("Flat", flat, _FLAT)):
        runs = [
            _label(source.session(len(scans.answers), seed, CAREFUL, scratch, form))
            for seed in range(_ORDERS)
        ]
        means.append(np.mean(runs, axis=0))
        for until, (answers, keys, right) in zip(
            ("99% are right", "The interval is at 99%"), means[-1], strict=True
        ):
            rows.append([title, until, f"{answers:,.0f}", f"{keys:,.0f}", f"{right:.1%}"])
    ratio = means[0][0, 0] / means[1][0, 0]
    what = "Answers until 99% are right, over the flat form's"
    return Result(
        [Measurement(what, ratio, target=at_most(0.8))],
        [Table(["Form", "Until", "Answers", "Keys and clicks", "Labels right"], rows)],
    )
