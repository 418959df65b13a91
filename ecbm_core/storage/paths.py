"""Where ECBM finds its own files and keeps the user's."""

import os
import re
import stat
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import platformdirs

# What ECBM keeps at the top of its home, up to the first dot of each name.
_OWN_ENTRIES = {
    "backups",
    "before-upgrade",
    "cache",
    "certificate",
    "data",
    "images",
    "jobs",
    "learned",
    "models",
    "people",
    "projects",
    "reviews",
    "uploads",
    "waiting-masks",
}


def home() -> Path:
    """The folder for what the user makes: models, reviews, caches and downloads."""
    folder = os.environ.get("ECBM_HOME") or platformdirs.user_data_dir("ecbm")
    return Path(folder).expanduser().absolute()


def make_folder(folder: Path) -> None:
    """Create a folder and its parents. If it is in the home, first make the home private.

    A project's own folder is never created, so that no work in progress brings a deleted one back.
    """
    if project := _project_holding(folder):
        for name in folder.relative_to(project).parts:
            project /= name
            project.mkdir(exist_ok=True)
        return
    root = home()
    if Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(root)):
        root.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
        if os.name == "posix":
            with suppress(OSError):  # some disks have no permissions
                _close_to_others(root)
    folder.mkdir(parents=True, exist_ok=True)


def _project_holding(path: Path) -> Path | None:
    projects = home() / "projects"
    parts = path.parts[len(projects.parts) :] if path.is_relative_to(projects) else ()
    return projects / parts[0] if parts else None


def cache_for(source: Path | None) -> Path:
    """Return the folder for what is cached about a file. For one of a project's it lies within the
    project, and so is deleted with it."""
    project = source and _project_holding(source)
    return project / "derived" / "cache" if project else home() / "cache"


def _close_to_others(root: Path) -> None:
    """Take other accounts' access away, unless the folder is plainly shared or not only ECBM's."""
    status = root.stat()
    mode = stat.S_IMODE(status.st_mode)
    private = mode & (0o770 if mode & stat.S_IWGRP else 0o700)
    if mode == private:
        return
    is_shared = (
        mode & (stat.S_ISGID | stat.S_ISVTX | stat.S_IWOTH)
        or (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid())
        or (hasattr(os, "listxattr") and "system.posix_acl_access" in os.listxattr(root))
    )
    entries = {path.name.partition(".")[0] for path in root.iterdir() if path.name != ".DS_Store"}
    if not is_shared and entries <= _OWN_ENTRIES:
        root.chmod(private)


def data_home() -> Path:
    """The folder that holds data sets."""
    folder = os.environ.get("ECBM_DATA") or home() / "data"
    return Path(folder).expanduser().absolute()


@lru_cache(maxsize=256)  # a click asks for one picture's several times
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
