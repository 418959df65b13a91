"""The Model report's sections on whether the percentages hold, and on what they rest."""

from collections.abc import Sequence

import streamlit as st

from app.report import charts
from app.shared import blocks
from app.shared.charts import show_chart
from ecbm_core.model.report import AfterAnswers, Calibration, Report
from ecbm_core.printing.blocks import Cell, Column, Table, percentage, rounded


def show(report: Report) -> None:
    blocks.heading("Does 80% mean 80%?", "Calibration")
    of_class = {f"Class, {each.title.lower()}": each.calibration for each in report.after_answers}
    of_class = of_class or {"Class, no answers": report.class_calibration}
    _charts(of_class | {"Concepts, no answers": report.concept_calibration})
    if report.after_answers:
        blocks.show([_table(report.after_answers)])
        _from_image(report.after_answers[0], report.after_answers[-1])


def _table(after_answers: Sequence[AfterAnswers]) -> Table:
    columns = [
        Column("Concepts"),
        Column("Class right", "accuracy"),
        Column("Calls over 99% that are wrong"),
        Column("Surprise at the true class", "log loss; lower is better"),
    ]
    rows: list[list[Cell]] = [
        [
            each.title,
            percentage(each.accuracy),
            f"{each.sure_and_wrong:,} of {each.sure:,}",
            rounded(each.log_loss, 3),
        ]
        for each in after_answers
    ]
    note = (
        f"On the {after_answers[0].images:,} images that have a class and concepts. A simulated "
        "reviewer gives the true values, and the half is drawn at random. Small figures are 95% "
        "intervals."
    )
    return Table("after-answers", "The class, as answers come in", columns, rows, note=note)


def _charts(by_name: dict[str, Calibration]) -> None:
    st.caption("Points below the dashed line are overconfident. Bars are 95% intervals.")
    measured = {name: figures for name, figures in by_name.items() if figures.error}
    for column, name in zip(st.columns(max(2, len(measured))), measured, strict=False):
        column.write(f"**{name}**")
        column.caption(f"Off by {measured[name].error} on average (expected calibration error)")
        with column:
            show_chart(charts.calibration(measured[name]), "How often it is right, by confidence")


def _from_image(unaided: AfterAnswers, answered: AfterAnswers) -> None:
    blocks.heading("How much of the class comes from the image directly?", "Concept leakage")
    st.write(
        f"With no answers, **{unaided.from_image:.0%}** of the evidence for the class comes "
        "straight from the image, and the rest through the concepts. With every concept answered, "
        f"**{answered.from_image:.0%}** does. The higher these are, the less a correction moves "
        "the class."
    )
