"""Chooses a blood model's warnings for its own laboratory, and measures it. Run it by itself after
a change of the finder: `python -m benchmarks.blood_model.measuring MODEL`."""

import sys
from pathlib import Path

import numpy as np

import ecbm_core
from benchmarks.blood_model.data import home_cells
from ecbm_core.evaluation.evaluate import HeldOut, Part
from ecbm_core.model.folder import BACKBONE, TABLES, read_arrays
from ecbm_core.model.manifest import AtHome
from ecbm_core.progress import silent
from ecbm_core.training import finish
from ecbm_core.training.features import as_seen_by

# Of the validation cells. Others get a warning for a second cell, and under 5% should get any.
_UNUSUAL, _DOUBTED = 0.005, 0.008


def measure_again(folder: Path) -> None:
    model, data = ecbm_core.load(folder), home_cells()
    seen = {split: as_seen_by(model, data.split(split)) for split in ("val", "test")}
    features = seen["val"].vectors
    further = np.quantile(model.novelty.distance(features), 1 - _UNUSUAL) / model.novelty.threshold
    doubt = np.quantile(model.solver.joint(features).prediction().classes.max(1), _DOUBTED)
    at_home = AtHome(doubt=round(float(doubt), 2), further=round(further.item(), 2))
    advice = model.manifest.advice.model_copy(update={"at_home": at_home})
    tables = read_arrays(folder, TABLES)
    finish.measure_and_save(
        folder,
        model.manifest.model_copy(update={"advice": advice}),
        energies=model.solver.energies,
        backbone=read_arrays(folder, BACKBONE),
        tables={name: a for name, a in tables.items() if name.partition("/")[0] not in seen},
        sets={split: HeldOut([Part(model.solver, part)]) for split, part in seen.items()},
        progress=silent,
    )


if __name__ == "__main__":
    measure_again(Path(sys.argv[1]).resolve())
