"""A table and its images, uploaded and unpacked under ECBM_HOME until a run takes them over."""

import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from app.shared import login, widgets
from app.shared.text import plain
from app.train.source import TrainingSource
from ecbm_core.data.tables import sheets
from ecbm_core.data.tables.roles import Options
from ecbm_core.schema import Spec
from ecbm_core.storage import archives
from ecbm_core.storage.files import new_folder, write_file
from ecbm_core.storage.paths import home
from ecbm_core.store.pictures import strip_dicom_tags

_STALE_SECONDS = 24 * 3600
_TABLE_MEGABYTES = sheets.MAX_BYTES // 1024**2
_ABOUT = "upload.json"


class _Upload(Spec):
    """What an upload's folder says of itself."""

    owner: str | None
    archive: str  # the ZIP's name
    table: str  # its path in the folder
    class_table: str | None = None


def new_place() -> Path:
    return home() / "uploads" / uuid.uuid4().hex


def _about(folder: Path | None) -> _Upload | None:
    """None if a run has taken it over, or it is somebody else's."""
    with suppress(OSError, ValueError):
        about = folder and _Upload.model_validate_json((folder / _ABOUT).read_bytes())
        return about if about and about.owner == login.identity() else None
    return None


def _uploader(label: str, megabytes: int | None = None) -> UploadedFile | None:
    # Only a new key empties an uploader.
    key = f"{label} {st.session_state.get('uploads_taken', 0)}"
    return st.file_uploader(label, key=key, max_upload_size=megabytes)


def _taken(folder: Path, *files: UploadedFile | None) -> None:
    """Their content is on disk now, where leaving the page does not lose it."""
    for file in filter(None, files):
        widgets.forget_upload(file.file_id)
    st.session_state.uploads_taken = st.session_state.get("uploads_taken", 0) + 1
    st.session_state.upload = folder
    st.rerun()


def ask_for_uploads() -> TrainingSource | None:
    """None until there is both a table and a ZIP."""
    folder = st.session_state.get("upload")
    about = _about(folder)
    if folder is None or about is None:
        _ask_for_new()
        return None
    _show_kept(folder, about)
    class_table = folder / about.class_table if about.class_table else None
    options = Options(images=folder / "images", class_table=class_table, confined=True)
    return TrainingSource(folder / about.table, options, uploads=folder)


def _ask_for_new() -> None:
    _remove_stale()
    left, right = st.columns(2)
    with left:
        table = _uploader("Table: CSV, TSV or xlsx, one row per image", _TABLE_MEGABYTES)
    with right:
        archive = _uploader("The images, as a ZIP")
    for folder in (home() / "uploads").glob("[!.]*"):  # as after a reload
        if about := _about(folder):
            label = plain(f"Go on with {Path(about.table).name} and {about.archive}")
            if st.button(label, key=f"go on {folder.name}"):
                _taken(folder)
    if table and archive:
        folder = new_place()
        with st.spinner("Unpacking..."), new_folder(folder) as draft:
            archives.extract(archive, draft / "images")
            strip_dicom_tags(draft / "images")
            about = _Upload(owner=login.identity(), archive=archive.name, table=_keep(table, draft))
            write_file(draft / _ABOUT, about.model_dump_json().encode())
        _taken(folder, table, archive)


def _show_kept(folder: Path, about: _Upload) -> None:
    def save(**changes: str | None) -> None:
        write_file(folder / _ABOUT, about.model_copy(update=changes).model_dump_json().encode())

    names = [Path(name).name for name in (about.table, about.archive, about.class_table) if name]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(plain(", ".join(names)), width="content")
        with st.popover("Another table"):
            if table := _uploader("For the same images", _TABLE_MEGABYTES):
                save(table=_keep(table, folder))
                _taken(folder, table)
        with st.popover("Concepts per class"):
            if class_table := _uploader("A table with one row per class", _TABLE_MEGABYTES):
                save(class_table=_keep(class_table, folder))
                _taken(folder, class_table)
            if about.class_table and st.button("Do without it"):
                save(class_table=None)
                st.rerun()
        if st.button("Remove these files"):
            shutil.rmtree(folder, ignore_errors=True)
            st.rerun()


def _keep(table: UploadedFile, folder: Path) -> str:
    """Returns its path in the folder."""
    safe = "".join(c if c.isalnum() or c in " ._-" else "_" for c in table.name)
    path = f"tables/{uuid.uuid4().hex[:8]}/{safe.strip('. ')[-100:] or 'table'}"
    write_file(folder / path, table.getvalue())
    return path


def _remove_stale() -> None:
    for folder in (home() / "uploads").glob("*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _STALE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
