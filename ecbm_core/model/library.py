"""The models on this computer: the bundled ones and the user's."""

import os
import re
import tempfile
import zipfile
from io import BytesIO
from pathlib import Path

from ecbm_core.errors import ModelError, choices, storage_error
from ecbm_core.model.folder import MANIFEST
from ecbm_core.model.kept import KeptModel, kept_in, put_away
from ecbm_core.model.model import Model
from ecbm_core.storage.archives import extract
from ecbm_core.storage.files import new_folder
from ecbm_core.storage.paths import home, product_root


def _models_in(folder: Path) -> dict[str, Path]:
    found = sorted(folder.glob(f"[!.]*/{MANIFEST}"))
    return {manifest.parent.name: manifest.parent for manifest in found}


def bundled() -> dict[str, Path]:
    """The folders of the models that come with ECBM, by name."""
    return _models_in(product_root() / "assets" / "models")


def available() -> dict[str, Path]:
    """Every model that has a name. The user's keeps one that a later release gives to its own."""
    own = _models_in(home() / "models")
    return own | {name: folder for name, folder in bundled().items() if name not in own}


def is_bundled(name: str) -> bool:
    """Whether this name means a model that comes with ECBM."""
    return name in bundled() and name not in _models_in(home() / "models")


def load(model: str | Path) -> Model:
    """Open a bundled model, one under ECBM_HOME, or a model folder.

    >>> model = ecbm_core.load("drawn-birds")
    >>> model.name
    'drawn-birds'
    """
    known = available()
    folder = model
    if isinstance(folder, str):
        folder = known.get(folder, Path(folder).expanduser())
    if not os.path.isdir(folder):  # noqa: PTH112  # Path.is_dir fails on a very long name
        raise ModelError(f"There is no model or folder named '{model}'. {choices(model, known)}")
    return Model(folder.resolve())


def folder_for(name: str) -> Path:
    """Where the user's model of this name belongs."""
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", name):
        raise ModelError(
            f"'{name}' can't be a model's name. Use up to 64 letters, digits, spaces, dots and "
            "dashes, with a letter or digit at each end."
        )
    if is_bundled(name):
        raise ModelError(f"'{name}' is a bundled model. Choose another name.")
    return home() / "models" / name


def free_folder(name: str) -> Path:
    """As `folder_for`, but the name must be unused."""
    folder = folder_for(name)
    if folder.exists():
        raise ModelError(f"There is already a model named '{name}'. Choose another name.")
    return folder


def destination(out: str) -> Path:
    """A plain name goes under ECBM_HOME; anything with a slash is a folder."""
    if "/" in out or "\\" in out:
        return Path(out).expanduser().resolve()
    return folder_for(out)


def rename(name: str, new_name: str) -> None:
    try:
        folder_for(name).rename(free_folder(new_name))
    except OSError as error:
        raise storage_error(error, home()) from error


def delete(name: str) -> None:
    """It can be restored until it is discarded from `kept_models`."""
    put_away(folder_for(name))


def kept_models() -> list[KeptModel]:
    """The user's deleted and replaced models, the latest first."""
    return kept_in(home() / "models")


def pack(model: Model) -> bytes:
    """The model as a ZIP that `unpack` takes."""
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in (MANIFEST, *model.manifest.files):
            archive.write(model.folder / name, f"{model.name}/{name}")
    return buffer.getvalue()


def unpack(content: bytes, name: str) -> None:
    """Add a zipped model under `name`, once it has been checked."""
    target = free_folder(name)
    with new_folder(target) as draft, tempfile.TemporaryDirectory(dir=draft) as scratch:
        extracted = Path(scratch) / "zip"
        extract(BytesIO(content), extracted)
        manifests = list(extracted.rglob(MANIFEST))
        if len(manifests) != 1:
            raise ModelError(f"The ZIP must hold one model, a folder with a {MANIFEST}.")
        # An error names the model by its folder.
        uploaded = manifests[0].parent.rename(Path(scratch) / f"{name} (uploaded)")
        model = Model(uploaded)
        _ = model.solver  # fails if the weights don't fit the manifest
        for file in (MANIFEST, *model.manifest.files):
            (model.folder / file).rename(draft / file)
