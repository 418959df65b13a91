"""`ecbm project add --dry-run` on 100,000 files, against 10,000."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.processes import cost_of
from benchmarks.results import Measurement, Result, at_most

_FEW = 10_000
_MANY = 100_000


def _write(folder: Path, n_files: int) -> Path:
    """Each patient's folder has two scans and their masks, with the same names as every other's."""
    rng, rows = np.random.default_rng(0), ["image,patient,class"]
    mask = Image.new("L", (16, 16))
    mask.paste(255, (4, 4, 12, 12))
    for patient in range(n_files // 4):
        (own := folder / "scans" / f"P{patient}").mkdir(parents=True)
        for name in ("IM1", "IM2"):
            Image.fromarray(rng.integers(0, 256, (16, 16), np.uint8)).save(own / f"{name}.png")
            mask.save(own / f"{name}_lesion.png")
            rows.append(f"P{patient}/{name}.png,P{patient},{'ab'[patient % 2]}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def run(scratch: Path) -> Result:
    home = scratch / "home"
    cost_of("project", "create", "study", "--classes", "a,b", home=home)
    few, many = (
        cost_of("project", "add", "study", f / "scans", f / "labels.csv", "--dry-run", home=home)
        for f in (_write(scratch / str(n_files), n_files) for n_files in (_FEW, _MANY))
    )
    measured = Measurement(
        f"Time for {_MANY:,} files against {_FEW:,}",
        many.seconds / few.seconds,
        form=".1f",
        detail=f"{many.seconds:.1f} s against {few.seconds:.1f}",
        target=at_most(12),
    )
    return Result([measured])
