"""The Train page's last step: a name and settings, then `ecbm train` in the background."""

import streamlit as st

from app.shared import widgets
from app.train import uploads
from app.train.source import TrainingSource
from ecbm_core.data.dataset import Dataset
from ecbm_core.storage.files import write_file
from ecbm_core.training import jobs

_CHOICES = "choices.json"


def offer_training(source: TrainingSource, data: Dataset) -> None:
    name = st.text_input(
        "Name of the model", "my-model", width=240, key="model_name", persist_state="session"
    ).strip()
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
    if not st.button("Start training", type="primary"):
        return
    with widgets.explained_errors():
        folder = jobs.check_name(name)
        files = source.uploads
        flags = {"--images": source.options.images, "--class-table": source.options.class_table}
        if data.choices:
            files = files or uploads.new_place()
            write_file(files / _CHOICES, data.choices.as_file())
            flags["--choices"] = files / _CHOICES
        arguments = [str(source.path), "--confined", f"--out={folder}"]
        arguments += [f"{flag}={value}" for flag, value in flags.items() if value]
        if finetune:
            arguments.append("--finetune")
        if turns:
            arguments.append("--turns")
        jobs.start(name, arguments, uploads=files)
        st.rerun()
