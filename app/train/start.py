"""The Train page's last step: a name and settings, then `ecbm train` in the background."""

import streamlit as st

from app.shared import widgets
from ecbm_core.labelling.learning.dataset import Selection
from ecbm_core.model import library
from ecbm_core.records.names import free_name
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore
from ecbm_core.training import jobs


def offer_training(project: ProjectStore, selection: Selection) -> None:
    finetune = st.toggle(
        "Also train the part that sees the image",
        help="Slower; often better with thousands of images.",
        key="finetune",
        persist_state="session",
    )
    turns = st.toggle(
        "Images have no up or down",
        help="As under a microscope. Four times the work.",
        key="turns",
        persist_state="session",
    )
    runs = jobs.all_jobs()
    taken = {*library.available(), *service.store().projects(), *(job.name for job in runs)}
    is_busy = any(job.project == project.id and job.status == "running" for job in runs)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the model", free_name(f"{project.name}-model", taken)).strip()
        is_started = st.button("Start training", type="primary", disabled=is_busy)
    st.caption("Training goes on if you close this tab.")
    if is_busy or not is_started:
        return
    with widgets.explained_errors():
        arguments = [project.name, "--from-project", f"--selection={selection.model_dump_json()}"]
        arguments += ["--start-from=none", f"--out={jobs.check_name(name)}"]
        arguments += ["--finetune"] * finetune + ["--turns"] * turns
        jobs.start(name, arguments, project=project.id)
        st.rerun()
