"""A seeded, synthetic set of birds: twelve invented species in four families of look-alikes.

Each species has two plumages whose parts change together, and markings that vary from bird to
bird. Foliage hides parts, so some labels can only be inferred from the others.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ecbm_core.data.dataset import Dataset
from ecbm_core.data.known import bird_art
from ecbm_core.data.known.listed import from_rows, read_rows
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import YES_NO, Concept, Schema
from ecbm_core.storage.paths import make_folder
from ecbm_core.storage.spreadsheet import to_csv

LABEL_FILE = "drawn_birds.csv"
CREDIT = "Synthetic: the images are drawn by ECBM's own code, and the species are invented."
EXPECTS = "A synthetic bird as ECBM draws them. It knows nothing about real birds."


class Bird(NamedTuple):
    species: str
    concepts: dict[str, str]
    drawing: bird_art.Drawing


class _Family(NamedTuple):
    bill_shape: str
    tail_shape: str
    tail_length: str
    leg_length: str
    bill_and_leg_colour: str


class _Species(NamedTuple):
    """Where a field holds several words, spaces separate them."""

    crown_colour: str
    underparts: str  # the usual colour, then that of the other plumage
    upperparts: str  # likewise
    usual_markings: str


# Probabilities
_OTHER_PLUMAGE = 0.3
_BLACK_THROAT = 0.3
_USUAL_MARKING = 0.85
_UNUSUAL_MARKING = 0.1

_SPLIT_OF_DOZEN = ("train", "train", "train", "train", "val", "test")  # and so on, in turn

_UNDER = ("white", "yellow", "orange", "grey")
_UPPER = ("brown", "olive", "blue", "black")
_GROUPS: dict[str, dict[str, tuple[str, ...]]] = {
    "head": {
        "crown_colour": ("red", "blue", "black", "brown"),
        "crest": YES_NO,
        "eye_mask": YES_NO,
        "cheek_patch": YES_NO,
        "bill_shape": ("cone", "thin", "hooked"),
        "bill_colour": ("black", "orange"),
    },
    "underparts": {
        "throat_colour": (*_UNDER, "black"),
        "breast_colour": _UNDER,
        "belly_colour": _UNDER,
        "breast_spots": YES_NO,
        "collar": YES_NO,
    },
    "upperparts": {
        "back_colour": _UPPER,
        "wing_colour": _UPPER,
        "wing_bars": YES_NO,
        "shoulder_patch": YES_NO,
    },
    "tail and legs": {
        "tail_colour": _UPPER,
        "tail_shape": ("forked", "rounded", "pointed"),
        "tail_length": ("short", "long"),
        "tail_band": YES_NO,
        "leg_colour": ("black", "orange"),
        "leg_length": ("short", "long"),
    },
}
_FAMILIES = {
    "warbler": _Family("thin", "rounded", "short", "short", "black"),
    "finch": _Family("cone", "forked", "short", "short", "orange"),
    "shrike": _Family("hooked", "pointed", "long", "short", "black"),
    "wagtail": _Family("thin", "forked", "long", "long", "orange"),
}
_SPECIES = {
    "Lemon warbler": _Species("blue", "yellow orange", "olive brown", "wing_bars"),
    "Chalk warbler": _Species("blue", "white grey", "olive brown", "wing_bars breast_spots"),
    "Ruby warbler": _Species("red", "yellow white", "olive blue", "wing_bars cheek_patch"),
    "Ember finch": _Species("red", "orange yellow", "brown black", "crest shoulder_patch"),
    "Ash finch": _Species("red", "grey white", "brown black", "crest collar"),
    "Thistle finch": _Species("black", "orange grey", "brown olive", "crest cheek_patch"),
    "Slate shrike": _Species("black", "white grey", "blue black", "eye_mask tail_band"),
    "Honey shrike": _Species("black", "yellow orange", "blue black", "eye_mask tail_band collar"),
    "Copper shrike": _Species("brown", "white orange", "blue brown", "eye_mask breast_spots"),
    "Brook wagtail": _Species("blue", "white yellow", "black blue", "collar tail_band"),
    "Meadow wagtail": _Species("brown", "yellow white", "olive black", "collar wing_bars"),
    "Dusk wagtail": _Species("blue", "grey orange", "black olive", "shoulder_patch tail_band"),
}
SCHEMA = Schema(
    concepts=tuple(
        Concept(name=name, values=values, group=group)
        for group, concepts in _GROUPS.items()
        for name, values in concepts.items()
    ),
    classes=tuple(_SPECIES),
)


def sample(seed: int, *, foliage: bool = True) -> Bird:
    """One bird, the same for a seed every time. Successive seeds go through the species."""
    rng = np.random.default_rng(seed)
    species = SCHEMA.classes[seed % len(SCHEMA.classes)]
    concepts = _sample_concepts(species, rng)
    return Bird(species, concepts, bird_art.draw(concepts, rng, foliage=foliage))


def _sample_concepts(name: str, rng: np.random.Generator) -> dict[str, str]:
    def plumage(colours: str) -> str:
        usual, other = colours.split()
        return other if rng.random() < _OTHER_PLUMAGE else usual

    species = _SPECIES[name]
    family = _FAMILIES[name.split()[1]]
    below = plumage(species.underparts)
    above = plumage(species.upperparts)
    concepts = {
        "crown_colour": species.crown_colour,
        "bill_shape": family.bill_shape,
        "tail_shape": family.tail_shape,
        "tail_length": family.tail_length,
        "leg_length": family.leg_length,
        **dict.fromkeys(("bill_colour", "leg_colour"), family.bill_and_leg_colour),
        **dict.fromkeys(("throat_colour", "breast_colour", "belly_colour"), below),
        **dict.fromkeys(("back_colour", "wing_colour", "tail_colour"), above),
    }
    if rng.random() < _BLACK_THROAT:
        concepts["throat_colour"] = "black"
    markings = [concept.name for concept in SCHEMA.concepts if concept.values == YES_NO]
    for marking in markings:
        chance = _USUAL_MARKING if marking in species.usual_markings.split() else _UNUSUAL_MARKING
        concepts[marking] = "yes" if rng.random() < chance else "no"
    return concepts


def write(
    folder: Path, progress: Progress = silent, count: int = 3600, *, only: str | None = None
) -> None:
    """Draw birds 0 to `count`: of every six dozen, four train, one validates and one tests.
    `only` names the one split to draw."""
    make_folder(folder / "images")
    rows = [["path", "label", "split", *SCHEMA.names]]
    for seed in range(count):
        dozen = seed // 12
        split = _SPLIT_OF_DOZEN[dozen % len(_SPLIT_OF_DOZEN)]
        if only not in (None, split):
            continue
        bird = sample(seed)
        path = f"images/synthetic_{seed:05}.jpg"
        bird.drawing.image.save(folder / path, quality=92, subsampling=0)
        values = [bird.concepts[name] for name in SCHEMA.names]
        rows.append([path, bird.species, split, *values])
        progress(Step("Drawing birds", seed + 1, count))
    (folder / LABEL_FILE).write_bytes(to_csv(rows))


def matches(folder: Path) -> bool:
    return (folder / LABEL_FILE).is_file()


def read(folder: Path) -> Dataset:
    data = from_rows("Drawn birds (synthetic)", SCHEMA, read_rows(folder / LABEL_FILE), folder)
    return replace(data, credit=CREDIT, expects=EXPECTS, model_for_unusual="birds")
