"""The home laboratory's cells: WBCAtt's, and the kinds that it leaves out."""

from dataclasses import replace

import numpy as np

from ecbm_core.data.dataset import Dataset
from ecbm_core.data.known import wbcatt
from ecbm_core.data.known.listed import read_rows
from ecbm_core.data.sources import open_dataset
from ecbm_core.networks.specs import FinderName
from ecbm_core.schema import UNKNOWN, Schema
from ecbm_core.storage.paths import data_home

FINDER: FinderName = "blood-smear-2"
IMMATURE = "Immature granulocyte"
NEW_KINDS = {
    "promyelocyte": IMMATURE,
    "myelocyte": IMMATURE,
    "metamyelocyte": IMMATURE,
    "erythroblast": "Erythroblast",
    "platelet": "Platelet",
}
NEW_CLASSES = tuple(dict.fromkeys(NEW_KINDS.values()))
SCHEMA = Schema(concepts=wbcatt.SCHEMA.concepts, classes=(*wbcatt.SCHEMA.classes, *NEW_CLASSES))


def home_cells() -> Dataset:
    mature = open_dataset("wbcatt").in_terms_of(SCHEMA)
    folder = data_home() / "smears" / "barcelona"
    rows = read_rows(folder / "labels.csv")
    unknown = np.full((len(rows), len(SCHEMA.concepts)), UNKNOWN)
    classes = [SCHEMA.class_index(NEW_KINDS[row["label"]]) for row in rows]
    return replace(
        mature,
        concepts=np.vstack([mature.concepts, unknown]),
        classes=np.append(mature.classes, classes),
        splits=np.append(mature.splits, [row["split"] for row in rows]),
        images=np.array([*mature.paths, *(folder / row["path"] for row in rows)]),
        rows=None,
    )
