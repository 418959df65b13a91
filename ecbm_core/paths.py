"""Where ECBM finds its own files and keeps the user's."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder for what the user makes: models, reviews, caches and downloads."""
    return (
        Path(os.environ.get("ECBM_HOME") or platformdirs.user_data_dir("ecbm"))
        .expanduser()
        .absolute()
    )


def data_home() -> Path:
    """The folder that holds data sets."""
    return Path(os.environ.get("ECBM_DATA") or home() / "data").expanduser().absolute()


def product_root() -> Path:
    """The folder with `app/`, `pages/` and `assets/`: the checkout, or their copy in a wheel."""
    package = Path(__file__).resolve().parent
    return package / "_bundle" if (package / "_bundle").is_dir() else package.parent
