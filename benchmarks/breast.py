"""ECBM and the paper's baselines on breast ultrasound, by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.comparison import Comparison
from benchmarks.results import DOCS, Result
from benchmarks.simulated import with_features
from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.roles import Options
from ecbm_core.storage.paths import data_home

_FOLDS = 5
_DESCRIPTORS = (
    "Shape",
    "Echogenicity",
    "Posterior_features",
    "Halo",
    "Calcifications",
    "Skin_thickening",
)
_EDGES = ("angular", "indistinct", "microlobulated", "spiculated")


def lesions(scratch: Path) -> Dataset:
    """BrEaST's 252 lesions with their BI-RADS descriptors, read from a table with a column of masks
    as `ecbm train` reads it. The margin becomes five yes/no concepts."""
    folder = data_home() / "breast"
    workbook = pd.read_excel(next(folder.glob("*.xlsx")))
    workbook = workbook[workbook["Classification"] != "normal"]
    table = workbook[["Image_filename", "Mask_tumor_filename", *_DESCRIPTORS]].copy()
    margins = {"circumscribed": workbook["Margin"] == "circumscribed"}
    margins |= {edge: workbook["Margin"].str.contains(edge) for edge in _EDGES}
    for name, is_so in margins.items():
        table[f"Margin_{name}"] = np.where(is_so, "yes", "no")
    table["class"] = workbook["Classification"]
    table.to_csv(scratch / "lesions.csv", index=False)
    data = open_dataset(str(scratch / "lesions.csv"), Options(images=folder / "scans"))
    assert len(data) == len(table) and data.is_of_regions
    assert len(data.schema.concepts) == len(_DESCRIPTORS) + len(margins)
    return with_features(data)


def each_fold_held_out(data: Dataset) -> Iterator[Dataset]:
    """The data five times, with another fifth as its test split each time."""
    fold = splits.folds(data, _FOLDS)
    for number in range(_FOLDS):
        yield replace(data, splits=np.where(fold == number, "test", "train"), images=None)


def run(scratch: Path) -> Result:
    comparison = Comparison.of(list(each_fold_held_out(lesions(scratch))), "concept", scratch)
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    comparison.draw(figure.subplots(1, 3))
    figure.savefig(DOCS / "breast.png", dpi=110)
    return Result(tables=[comparison.table("Five folds")])
