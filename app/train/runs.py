"""The Train page's list of runs."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from app.shared import blinding, session, widgets
from app.shared.session import Current
from app.shared.tables.wording import for_page
from app.shared.text import plain
from ecbm_core.model import library
from ecbm_core.model.report import HEADLINE
from ecbm_core.project import Project
from ecbm_core.training.jobs import Job, all_jobs

_REFRESH_SECONDS = 1.5
_STAGES = {
    "Cross-validating": "Testing on images that it has not seen",
    "Calibrating": "Tuning its percentages",
}


def show_runs(current: Current) -> None:
    """List this project's runs, and an earlier release's, which are no project's. The list
    refreshes itself while one is going."""
    jobs = [job for job in all_jobs() if job.project in (current.project.id, None)]
    were_running = any(job.status == "running" for job in jobs)

    @st.fragment(run_every=_REFRESH_SECONDS if were_running else None)
    def runs() -> None:
        blinding.guard(current.project, "owner")  # a click here reruns only this function
        statuses = {job: job.status for job in jobs if job.folder.exists()}
        if were_running and "running" not in statuses.values():
            st.rerun()  # the whole page, which stops the refreshing
        for job, status in statuses.items():
            with st.container(border=True), widgets.explained_errors():
                _show_run(current, job, status)

    runs()


def _show_run(current: Current, job: Job, status: str) -> None:
    progress = job.progress
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(job.name)}**: {status}", width="stretch")
        if status == "finished" and job.project == current.project.id:
            _offer_model(current, job)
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
    if status == "finished":
        _show_result(job)
    if progress.get("curve"):
        from app.train import charts  # loads altair and pandas

        with st.expander("How it learned", expanded=status == "running"):
            st.altair_chart(charts.losses(progress["curve"]))


def _show_result(job: Job) -> None:
    """Give the figures by which to decide whether to use the model, and what they rest on."""
    if job.name in library.available():
        *_, report = session.open_model(job.name).manifest.reports.values()
        lines = [f"On the {report.images:,} cases that were set aside, with 95% intervals:"]
        for field, guessing in report.guessing.items():
            if field in ("class_accuracy", "concept_accuracy") and (got := getattr(report, field)):
                lines.append(f"- {HEADLINE[field]} {got}; guessing gets {guessing.value:.1%}")
        st.markdown("\n".join(lines))
    for message in job.messages:
        st.caption(plain(for_page(message.removeprefix("Note: "))))


def _offer_model(current: Current, job: Job) -> None:
    key = job.folder.name
    if job.name not in library.available():
        return
    model = session.open_model(job.name)
    if model.version not in {use.version for use in current.project.history.entries()}:
        if st.button("Use it in this project", key=f"use {key}", type="primary"):
            Project(current.project).use_model(model)
            widgets.remember(
                "success", f"The project now uses “{job.name}”. No answer has changed."
            )
            st.rerun()
        return
    for page, label in {"review": "Open in Review", "report": "See its report"}.items():
        if st.button(label, key=f"{page} {key}"):
            session.go_to(page)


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
