"""`ecbm data get`: fetch a public data set into ECBM_DATA, checked against its checksums."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ecbm_core.data.known import drawn_birds, wbcatt
from ecbm_core.errors import DataError, choices, storage_error
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.storage import archives
from ecbm_core.storage.files import new_folder
from ecbm_core.storage.paths import data_home, home


@dataclass(frozen=True)
class Remote:
    """A file to download."""

    name: str
    url: str
    sha256: str


_LABELS = "https://raw.githubusercontent.com/apple2373/wbcatt/ad255b80f6d56b9f72508b04466c3c4a2c95c97b/submission"
_LABEL_CHECKSUMS = {
    "pbc_attr_v1_train.csv": "0ae43bc4e38740dd2d93859e3894af96cb570ebc709620fa41b5042c628ff9ec",
    "pbc_attr_v1_val.csv": "28a7c116c111e15652e995974770ceb91a1e123a9804d6a9c5e4a53d046be9a0",
    "pbc_attr_v1_test.csv": "f97100edd420a68d44fa15df11ef1f98a328813b9f5e9d49d67dbc20e89a73c5",
}
WBCATT_LABELS = tuple(
    Remote(name, f"{_LABELS}/{name}", sha256) for name, sha256 in _LABEL_CHECKSUMS.items()
)
WBCATT_IMAGES = Remote(
    "PBC_dataset_normal_DIB.zip",
    "https://data.mendeley.com/public-files/datasets/snkd93bnjr/files/2fc38728-2ae7-4a62-a857-032af82334c3/file_downloaded",
    "6c50b82d1ab499b0b5a6beda0d0f75e6013df4a7233f116da354351ac10ca4f8",
)


class _Bar:
    """The progress bar that pooch expects."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.name = name
        self.progress = progress
        self.total = 0  # pooch sets it, if the server says
        self.done = 0

    def update(self, size: int) -> None:
        self.done += size
        total = self.total or self.done + 1
        self.progress(Step(f"Downloading {self.name}", min(self.done, total), total))

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """Nothing is held open."""


def fetch(remote: Remote, folder: Path, progress: Progress) -> Path:
    """The file in `folder`, downloaded unless it is there already."""
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    bar = _Bar(remote.name, progress)
    downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**20, timeout=60)
    try:
        return Path(
            pooch.retrieve(remote.url, remote.sha256, remote.name, folder, downloader=downloader)
        )
    except requests.RequestException as error:
        raise DataError(
            f"Could not download {remote.name} ({type(error).__name__}). Check the connection, or "
            f"save {remote.url} as {folder / remote.name} and try again."
        ) from error
    except ValueError as error:
        raise DataError(f"{remote.name} does not match its checksum. Try again later.") from error
    except OSError as error:
        raise storage_error(error, folder) from error


def _get_wbcatt(draft: Path, progress: Progress) -> None:
    downloads = home() / "cache" / "downloads"
    for remote in WBCATT_LABELS:
        shutil.copy(fetch(remote, downloads, progress), draft)
    archive = fetch(WBCATT_IMAGES, downloads, progress)
    progress(Step("Unpacking"))
    unpacked = draft / "unpacked"
    archives.extract(archive, unpacked)
    for inner in list(unpacked.rglob("*.zip")):
        archives.extract(inner, unpacked)
    basophils = next(unpacked.rglob("basophil"), None)  # beside the other types' folders
    if basophils is None:
        raise DataError(f"{WBCATT_IMAGES.name} does not hold the folders of cell types.")
    basophils.parent.rename(draft / wbcatt.IMAGE_FOLDER)
    shutil.rmtree(unpacked, ignore_errors=True)


# For each data set: whether a folder holds it, and what writes it into an empty folder.
_RECIPES: dict[str, tuple[Callable[[Path], bool], Callable[[Path, Progress], None]]] = {
    "wbcatt": (wbcatt.matches, _get_wbcatt),
    "drawn-birds": (drawn_birds.matches, drawn_birds.write),
}


def get(name: str, progress: Progress = silent) -> Path:
    """The data set's folder. It appears whole or not at all, and an existing one is left alone."""
    if name not in _RECIPES:
        raise DataError(f"'{name}' is not a data set that ECBM can get. {choices(name, _RECIPES)}")
    is_in, write = _RECIPES[name]
    folder = data_home() / name
    if is_in(folder):
        return folder
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise DataError(f"{folder} exists but is not the {name} data set. Move it away first.")
    with new_folder(folder) as draft:
        write(draft, progress)
    return folder
