"""The held-out images of a bundled model, which no project holds."""

from ecbm_core.data.dataset import Dataset
from ecbm_core.data.known import drawn_birds, wbcatt
from ecbm_core.data.sources import open_dataset
from ecbm_core.model import library
from ecbm_core.model.model import Model
from ecbm_core.progress import Progress
from ecbm_core.server import examples
from ecbm_core.storage.files import new_folder
from ecbm_core.storage.paths import data_home, home


def data_of(model: Model, split: str, progress: Progress) -> Dataset | None:
    """None unless it is a bundled model whose data is on this computer, or can be drawn."""
    if model.folder not in (folder.resolve() for folder in library.bundled().values()):
        return None
    credit = model.manifest.data.credit
    if wbcatt.CREDIT in credit and examples.has_cells():
        return open_dataset(data_home() / "wbcatt").split(split)
    if credit != drawn_birds.CREDIT:
        return None
    folder = home() / "cache" / f"drawn-birds-{split}"
    if not drawn_birds.matches(folder):
        with new_folder(folder) as draft:
            drawn_birds.write(draft, progress, only=split)
    return open_dataset(folder)
