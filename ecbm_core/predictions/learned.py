"""The models that projects learn from their own answers.

Each is an ordinary model folder, at `learned/<version>/<name>`, and lasts while some project's
history names it. It is not in the library until somebody saves it there.
"""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

from ecbm_core.inference.shrinkage import BY_CLASS_PENALTIES, BY_COMPONENT_PENALTY
from ecbm_core.model.model import Model
from ecbm_core.schema import Spec
from ecbm_core.storage.files import new_folder

KEY = "learned"  # under `training` in the manifest
_FOLDER = "learned"


class Origin(Spec):
    """What a model was learned from."""

    answers: int
    digest: str  # of those answers and their questions
    chosen: str = ""  # the version of the model that somebody chose before it, if any
    is_adapted: bool = False  # from that model; else it shares only the backbone
    is_stand_in: bool = False  # its backbone is a bundled model's, for want of a download
    is_only_corrections: bool = False  # so the model that it adapts was held firmly
    penalty: float  # on the weights from the image to the concepts
    class_penalty: float | None = None  # on those to the class; None if it is the same
    by_class_penalty: float = BY_CLASS_PENALTIES[0]  # on the links between concepts and class
    by_component_penalty: float = BY_COMPONENT_PENALTY  # on those among the concepts
    penalty_answers: int  # how many there were when those were chosen


def origin_of(model: Model) -> Origin | None:
    """None for a model that somebody chose."""
    stored = model.manifest.training.get(KEY)
    return Origin.model_validate(stored) if stored else None


def lineage(model: Model | None) -> str:
    """Like its version, but the same for one refit after another."""
    if model is None:
        return ""
    origin = origin_of(model)
    return f"learned after {origin.chosen}" if origin else model.version


def folder_of(version: str, home: Path) -> Path | None:
    return next((home / _FOLDER / Path(version).name).glob("[!.]*"), None)


def install(model: Model, name: str, home: Path) -> Path:
    """Within the transaction that puts it in a history: move its folder to its place."""
    if found := folder_of(model.version, home):
        return found
    name = re.sub(r"[^\w, -]+", "-", name)[:80] or "learned"  # it may come from a packed project
    with new_folder(home / _FOLDER / model.version) as draft:
        shutil.move(model.folder, draft / name)
    return home / _FOLDER / model.version / name


def sweep(wanted: Collection[str], home: Path) -> None:
    for folder in (home / _FOLDER).glob("[!.]*"):
        if folder.name not in wanted:
            shutil.rmtree(folder, ignore_errors=True)


def name_after(base: Model | None) -> str:
    return f"{base.name}, adapted" if base else "learned from your answers"
