"""Where ECBM finds its own files and keeps the user's."""

import os
import re
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder for what the user makes: models, reviews, caches and downloads."""
    folder = os.environ.get("ECBM_HOME") or platformdirs.user_data_dir("ecbm")
    return Path(folder).expanduser().absolute()


def data_home() -> Path:
    """The folder that holds data sets."""
    folder = os.environ.get("ECBM_DATA") or home() / "data"
    return Path(folder).expanduser().absolute()


def picture_path(image_id: str, pictures: Path) -> Path:
    """Return where a project keeps an image, in its folder of pictures."""
    safe = image_id if re.fullmatch("[0-9a-f]{64}", image_id) else "invalid"
    return pictures / safe[:2] / safe


def stored_picture(image_id: str) -> Path | None:
    """Return the picture of this id in any project of the home, as an export names it."""
    paths = (picture_path(image_id, each) for each in home().glob("projects/[!.]*/pictures"))
    return next(filter(Path.is_file, paths), None)


def product_root() -> Path:
    """The folder with `app/`, `pages/` and `assets/`: the checkout, or their copy in a wheel."""
    package = Path(__file__).resolve().parents[1]
    return package / "_bundle" if (package / "_bundle").is_dir() else package.parent
