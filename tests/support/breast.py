"""The form of the BrEaST workbook, and its radiologists' answers to it."""

import pandas as pd

ROUGH = "not circumscribed"
EDGES = ["angular", "indistinct", "microlobulated", "spiculated"]
_COLUMNS = {
    "shape": "Shape",
    "echogenicity": "Echogenicity",
    "posterior features": "Posterior_features",
    "halo": "Halo",
    "calcifications": "Calcifications",
    "skin thickening": "Skin_thickening",
    "category": "BIRADS",
}
FORM: dict[str, dict] = {
    "class": {
        "values": ["benign", "malignant", "normal"],
        "positive": "malignant",
        "outcome": True,
    },
    "shape": {"values": ["oval", "round", "irregular"]},
    "margin": {"values": ["circumscribed", ROUGH]},
    "edge": {"kind": "several", "values": EDGES, "only_if": {"margin": [ROUGH]}},
    "echogenicity": {
        "values": [
            *("anechoic", "hypoechoic", "isoechoic", "hyperechoic"),
            *("heterogeneous", "complex cystic/solid"),
        ]
    },
    "posterior features": {"values": ["no", "enhancement", "shadowing", "combined"]},
    "halo": {"values": ["no", "yes"]},
    "calcifications": {"values": ["no", "in a mass", "intraductal", "indefinable"]},
    "skin thickening": {"values": ["no", "yes"]},
    "category": {"kind": "ordered", "values": ["2", "3", "4a", "4b", "4c", "5"]},
}


def workbook(folder):
    return pd.read_excel(next(folder.glob("*.xlsx")), dtype=str)


def answers(folder):
    """By the stem of each scan's file: its answers that apply, which for a normal scan are none."""
    found = {}
    for row in workbook(folder).to_dict("records"):
        margin, _, edge = row["Margin"].partition(" - ")
        said = {name: row[column] for name, column in _COLUMNS.items()} | {"margin": margin}
        if edge:
            said["edge"] = [each for each in EDGES if each in edge.split("&")]
        found[row["Image_filename"].removesuffix(".png")] = (
            said if margin != "not applicable" else {}
        )
    return found
