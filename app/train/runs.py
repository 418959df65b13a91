"""The Train page's list of runs."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from app.shared import session, widgets
from app.shared.tables.wording import for_page
from app.shared.text import plain
from ecbm_core.training.jobs import Job, all_jobs

_REFRESH_SECONDS = 1.5
_NOTES_ON_THE_DATA = 2  # a run's first notes, its counts and its columns, repeat the preview
_STAGES = {
    "Cross-validating": "Testing on images that it has not seen",
    "Calibrating": "Tuning its percentages",
}


def show_runs() -> None:
    """The list refreshes itself for as long as a run is going."""
    were_running = any(job.status == "running" for job in all_jobs())

    @st.fragment(run_every=_REFRESH_SECONDS if were_running else None)
    def runs() -> None:
        statuses = {job: job.status for job in all_jobs()}
        if were_running and "running" not in statuses.values():
            st.rerun()  # the whole page, which stops the refreshing
        for job, status in statuses.items():
            with st.container(border=True), widgets.explained_errors():
                _show_run(job, status)

    runs()


def _show_run(job: Job, status: str) -> None:
    progress = job.progress
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(job.name)}**: {status}", width="stretch")
        if status == "finished":
            _link_to_model(job, "review", "Open in Review", primary=True)
            _link_to_model(job, "report", "Model report")
        for label, action in _actions(job, status).items():
            if st.button(label, key=f"{label} {job.folder.name}"):
                action()
                st.rerun()
    if status == "running":
        _show_progress(progress)
    if status == "failed":
        error = next(message for message in job.messages if message.startswith("Error"))
        st.error(plain(for_page(error.removeprefix("Error: "))))
    if status == "stopped" and not job.was_cancelled:
        st.warning(
            "Training stopped before it finished: the computer may have been restarted, or have "
            "run out of memory. Resuming goes on from where it was."
        )
    if progress.get("curve"):
        from app.train import charts  # loads altair and pandas

        st.altair_chart(charts.losses(progress["curve"]))
    if status == "finished":
        for message in job.messages[_NOTES_ON_THE_DATA:]:
            st.caption(plain(for_page(message.removeprefix("Note: "))))


def _link_to_model(job: Job, page: str, label: str, *, primary: bool = False) -> None:
    if st.button(
        label, key=f"{page} {job.folder.name}", type="primary" if primary else "secondary"
    ):
        session.open_project_of(session.open_model(job.name), page)


def _actions(job: Job, status: str) -> dict[str, Callable[[], None]]:
    """What can be done with a run, by the label of its button."""
    if status == "running":
        return {"Cancel": job.cancel}
    if status == "stopped":
        return {"Resume": job.run, "Dismiss": job.dismiss}
    if status == "failed":
        return {"Try again": job.run, "Dismiss": job.dismiss}
    return {"Dismiss": job.dismiss}


def _show_progress(progress: dict[str, Any]) -> None:
    done = progress.get("done", 0)
    total = progress.get("total", 1)
    seconds_left = progress.get("seconds_left")
    stage = progress.get("stage", "Starting")
    text = _STAGES.get(stage, stage)
    if total > 1:
        text += f": {done:,} of {total:,}"
    if seconds_left is not None:
        text += f", about {_duration(seconds_left)} left"
    st.progress(done / total, text)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
