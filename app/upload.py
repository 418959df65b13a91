"""The Review page's uploader, and the choice of a frame where a file has several."""

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from app.text import plain
from app.widgets import explained_errors
from app.workspace import Workspace
from ecbm_core.images import MAX_BYTES, count_frames, encode, open_image

WAITING = "awaiting frame"


def uploader() -> None:
    """Takes the file and empties itself, so that it holds no memory and is ready for the next."""
    key = f"upload {st.session_state.setdefault('uploads', 0)}"

    def take() -> None:
        if file := st.session_state[key]:
            st.session_state.uploaded = file.getvalue(), file.name
            st.session_state.uploads += 1
            forget(file.file_id)

    limit = MAX_BYTES // 1024**2
    with st.container(key="uploader"):
        st.file_uploader(
            "Upload an image",
            key=key,
            on_change=take,
            max_upload_size=limit,
            label_visibility="collapsed",
        )


def forget(file_id: str) -> None:
    """Streamlit keeps an upload until its tab closes, unless the user removes it by hand."""
    context = get_script_run_ctx()
    if context and (remove := getattr(context.uploaded_file_mgr, "remove_file", None)):
        remove(context.session_id, file_id)


def receive(space: Workspace, content: bytes, name: str) -> None:
    """Open a file, or leave it waiting for a frame to be chosen."""
    if count_frames(content) > 1:
        st.session_state[WAITING] = content, name
    else:
        space.open_upload(content, name)


def open_uploaded(space: Workspace) -> None:
    if uploaded := st.session_state.pop("uploaded", None):
        receive(space, *uploaded)
    if waiting := st.session_state.pop(WAITING, None):
        _choose_frame(space, *waiting)


@st.dialog("Choose a frame")
def _choose_frame(space: Workspace, content: bytes, name: str) -> None:
    frames = count_frames(content)
    st.write(plain(f"{name} has {frames} frames."))
    frame = st.slider("Frame", 1, frames) - 1
    with explained_errors():
        st.image(encode(open_image(content, name=name, frame=frame), longest=600), width=280)
        if st.button("Review this frame", type="primary"):
            space.open_upload(content, f"{name} (frame {frame + 1})", frame)
            st.rerun()
