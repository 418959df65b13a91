"""A model on disk: a manifest and safetensors files. No pickle, and no image or its name."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from ecbm_core.errors import ModelError
from ecbm_core.model.kept import keep_copy
from ecbm_core.model.manifest import FORMAT, FileName, Manifest
from ecbm_core.schema import Array
from ecbm_core.storage.files import file_digest, new_folder

MANIFEST = "manifest.json"
BACKBONE: FileName = "backbone.safetensors"
ENERGIES: FileName = "energies.safetensors"
TABLES: FileName = "tables.safetensors"

Arrays = Mapping[str, Array]


def damaged(folder: Path, why: str) -> ModelError:
    return ModelError(f"The model '{folder.name}' is damaged: {why}. Copy or train it again.")


def read_manifest(folder: Path) -> Manifest:
    """The manifest, once it and the files that it lists have been checked."""
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        _check_format(folder, content)
        manifest = Manifest.model_validate(content)
        _check_parts(folder, manifest)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise damaged(folder, f"in {MANIFEST}, {place}: {first['msg']}") from error
    except OSError as error:
        raise damaged(folder, f"can't read {Path(error.filename or folder).name}") from error
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{MANIFEST} is not valid JSON") from error
    return manifest


def _check_format(folder: Path, content: object) -> None:
    """A model from a later release is not damaged, so it gets a message of its own."""
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ModelError(
            f"The model '{folder.name}' is in format {version}, and this release reads up to "
            f"format {FORMAT}. Update ECBM to open it."
        )


def _check_parts(folder: Path, manifest: Manifest) -> None:
    needed = {ENERGIES, TABLES}
    if manifest.backbone and manifest.backbone.stored:
        needed.add(BACKBONE)
    both_or_neither = (manifest.backbone is None) == (manifest.preprocessing is None)
    size = manifest.preprocessing.size if manifest.preprocessing else 0
    is_unframed = manifest.general is not None and manifest.general.size > size
    if needed != set(manifest.files) or not both_or_neither or is_unframed:
        raise damaged(folder, f"{MANIFEST} does not list the parts that it needs")
    for name, digest in manifest.files.items():
        if file_digest(folder / name) != digest:
            raise damaged(folder, f"{name} does not match its checksum")


def read_arrays(folder: Path, name: FileName, prefix: str = "") -> dict[str, Array]:
    """The arrays in a file whose names start with `prefix`, without it."""
    if not folder.is_dir():
        raise ModelError(f"The model '{folder.name}' has been deleted or moved. Choose another.")
    try:
        with safe_open(folder / name, framework="numpy") as file:
            keys = [key for key in file.keys() if key.startswith(prefix)]  # noqa: SIM118
            return {key.removeprefix(prefix): file.get_tensor(key) for key in keys}
    except (OSError, SafetensorError, TypeError) as error:
        raise damaged(folder, f"can't read {name}") from error


def check_replaceable(folder: Path) -> None:
    """Refuse to write a model over anything but a model or an empty folder."""
    if folder.exists() and not _holds_only_model_files(folder):
        raise ModelError(f"{folder} exists and holds more than a model. Choose another name.")


def _holds_only_model_files(folder: Path) -> bool:
    model_files = (MANIFEST, BACKBONE, ENERGIES, TABLES)
    return folder.is_dir() and all(path.name in model_files for path in folder.iterdir())


def serialise(arrays: Arrays) -> bytes:
    """The content of a safetensors file."""
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous)


def write_model(
    folder: Path,
    manifest: Manifest,
    files: Mapping[FileName, Arrays],
    *,
    backbone_of: Path | None = None,
) -> None:
    """Write the whole folder, or leave what was there. A model that it replaces is kept.

    `backbone_of` is the folder of a model whose backbone is copied, if the manifest lists one.
    """
    check_replaceable(folder)
    with new_folder(folder) as draft:
        digests = {}
        if backbone_of and BACKBONE in manifest.files:
            shutil.copyfile(backbone_of / BACKBONE, draft / BACKBONE)
            digests[BACKBONE] = manifest.files[BACKBONE]
        for name, arrays in files.items():
            content = serialise(arrays)
            (draft / name).write_bytes(content)
            digests[name] = hashlib.sha256(content).hexdigest()
        text = manifest.model_copy(update={"format": FORMAT, "files": digests}).model_dump_json()
        (draft / MANIFEST).write_text(text + "\n", encoding="utf-8")
        if (folder / MANIFEST).exists():
            keep_copy(folder)
