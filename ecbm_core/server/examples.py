"""Images to try in one click, and the correction that each invites."""

from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from typing_extensions import TypedDict

from ecbm_core.data.known import drawn_birds, film_art, wbcatt
from ecbm_core.data.known.listed import read_rows
from ecbm_core.images.encode import to_png
from ecbm_core.images.limits import read_bytes
from ecbm_core.model.model import Model
from ecbm_core.storage.paths import data_home

# Beyond the training seeds. In the first four, foliage hides a part that decides the species.
_BIRD_SEEDS = (10333, 10070, 10444, 10246, 10007)


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    content: bytes
    truth: dict[str, str] = field(default_factory=dict)  # by concept, where it is known


class Correction(TypedDict):
    """A concept that the model gets wrong."""

    concept: str
    predicted: str
    value: str  # the true one


@cache
def _birds() -> list[Example]:
    return [
        Example(f"Synthetic bird {i}", to_png(bird.drawing.image), bird.concepts)
        for i, bird in enumerate(map(drawn_birds.sample, _BIRD_SEEDS), 1)
    ]


@cache
def _films() -> list[Example]:
    return [
        Example(f"Synthetic film {i}", to_png(film_art.draw(kind, seed=i)))
        for i, kind in enumerate(film_art.CELLS, 1)
    ]


@cache
def _cells(folder: Path) -> list[Example]:
    """Return the first test cell of each type."""
    first: dict[str, Path] = {}
    for row in read_rows(folder / wbcatt.LABEL_FILE.format(split="test")):
        if row["label"] not in first and (folder / row["path"]).is_file():
            first[row["label"]] = folder / row["path"]
    return [Example(path.name, read_bytes(path)) for path in first.values()]


def has_cells() -> bool:
    return wbcatt.matches(data_home() / "wbcatt")


def needs_download(model: Model) -> bool:
    """Return whether a download would put real examples in place of the model's synthetic ones."""
    return model.manifest.data.credit == wbcatt.CREDIT and not has_cells()


def examples_for(model: Model | None) -> list[Example]:
    credit = model and model.manifest.data.credit
    if credit == drawn_birds.CREDIT:
        return _birds()
    if credit == wbcatt.CREDIT:
        return _cells(data_home() / "wbcatt") if has_cells() else _films()
    return []


@lru_cache(maxsize=32)
def best_correction(model: Model, example: Example) -> Correction | None:
    """Return the true answer that moves the most: first the class, then other concepts."""
    if not example.truth:
        return None
    case = model.observe(example.content)
    first = case.posterior()
    wrong: list[Correction] = [
        {"concept": name, "predicted": predicted, "value": example.truth[name]}
        for name, predicted in first.values.items()
        if predicted and example.truth.get(name, predicted) != predicted
    ]

    def moved(correction: Correction) -> tuple[bool, int]:
        after = case.posterior({correction["concept"]: correction["value"]})
        return after.top_class != first.top_class, list(after.sources.values()).count("propagated")

    return max(wrong, key=moved, default=None)
