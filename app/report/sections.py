"""The Model report's sections, from the top of the page to the bottom."""

from collections.abc import Sequence

import streamlit as st

from app.report import charts, probabilities, questions
from app.shared import blocks, widgets
from app.shared.charts import show_chart
from app.shared.results import results_of
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.labelling.status import about_unseen
from ecbm_core.model.manifest import Manifest
from ecbm_core.model.model import Model
from ecbm_core.model.report import Curve, Report, as_risk
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.printing.blocks import Paragraph, percentage
from ecbm_core.reports import sentences

# The main figures, by their fields in a `Report`: everyday words, and the technical term.
_HEADLINE = {
    "class_accuracy": ("Class right", "Class accuracy"),
    "concept_accuracy": ("Concepts right", "Concept accuracy"),
    "overall_concept_accuracy": ("Images with every concept right", "Overall concept accuracy"),
    "macro_f1": ("Concepts, rare values counted equally", "Macro-F1"),
}


def point_to_saving(current: Current, model: Model) -> bool:
    """Say so if the model is one that the project is still learning. Returns whether it is."""
    is_learned = any(
        u.is_learned and u.version == model.version for u in current.project.history.entries()
    )
    if not is_learned or model.manifest.reports:
        return False
    text = (
        "This model is still learning from the answers. It gets a report when you save it to the "
        "library, which tests it on answers that it has not seen."
    )
    widgets.show_empty(text, "Save it, on Progress", "progress")
    return True


def on_its_own_images(current: Current, model: Model) -> None:
    split, report = list(model.manifest.reports.items())[-1]  # the test split's, if there is one
    measured = questions.stored(model.schema, report)
    _data(model.manifest, split, report)
    _how_it_decided(current, model)
    blocks.show(questions.verdicts(measured))
    _headline(report)
    probabilities.show(report)
    if report.findings():
        _answers(report)
    if measured:  # these last, since they can run to hundreds of rows
        questions.in_detail(current, measured, split)
        blocks.show([questions.overview(measured)])
    if report.macro_f1:
        blocks.heading("Each concept, with rare values counted equally", "Macro-F1")
        show_chart(charts.concept_f1(report), "Each concept's score, the worst first", width=720)


def on_the_project(current: Current) -> None:
    results = results_of(current)
    with st.spinner("Comparing the model with the labels..."):
        measured = questions.on_project(results)
    st.write(
        "This compares the model's first answer with the labels of a table that you added, or "
        "else with what people answered. Cases marked for training are left out."
    )
    cautions = [results.model_problem, about_unseen(Predictions(current.project))]
    if waiting := Predictions(current.project).waiting():
        cautions.append(f"The model has yet to look at {sentences.counted(waiting, 'case')}.")
    if results.model and not results.model.is_independent:
        cautions.append(sentences.what_it_learned(results.model))
    blocks.show(Paragraph(caution, "warning") for caution in cautions if caution)
    if not measured:
        st.info("No case has such a label yet. Answer some, or add a table under Project.")
        return
    if any((results.truth.peoples(each.name) >= 0).any() for each in results.cases.questions):
        st.caption("Where people answered mainly to correct it, the model looks worse than it is.")
    blocks.show([*questions.verdicts(measured), questions.overview(measured)])
    questions.in_detail(current, measured, None)


def _data(manifest: Manifest, split: str, report: Report) -> None:
    """What the model was trained and measured on."""
    card, held_out = manifest.data, manifest.kind_of(split)
    if split != "test":
        held_out += ", on which its settings were also chosen"
    trained = f"Trained on {card.counts.get('train', 0):,} images of {card.name}"
    st.write(plain(f"{trained}; measured on {report.images:,} {held_out}."))
    expects = f"It expects: {card.expects}" if card.expects else ""
    st.caption(plain(f"{expects} {card.credit}"))


def _how_it_decided(current: Current, model: Model) -> None:
    """The stored figures follow the model's own threshold, which need not be the project's."""
    if threshold := model.schema.threshold:
        st.caption(
            f"These figures use the threshold that the model was saved with, {as_risk(threshold)}. "
            "It gets fewer classes right in all, so as to miss fewer of the class to find."
        )
    elif models.wish_of(current.project).sensitivity:
        st.caption("These figures are of the likeliest class, and not of the project's threshold.")


def _headline(report: Report) -> None:
    columns = iter(st.columns(len(_HEADLINE)))
    for field, (name, term) in _HEADLINE.items():
        figure, guessing = percentage(getattr(report, field)), report.guessing.get(field)
        if figure is None:
            continue
        with next(columns).container(border=True, gap=None, height="stretch"):
            st.metric(name, figure.text)
            lines = [f"{term}; 95% interval {figure.interval}"]
            if guessing:
                verdict = guessing.compared_with("always guessing").capitalize()
                lines.append(f"{verdict} ({percentage(guessing.value)})")
            st.caption("  \n".join(lines))


def _answers(report: Report) -> None:
    blocks.heading("What answers do", "Interventions by a simulated reviewer")
    st.markdown("\n".join(f"- {plain(line)}" for line in report.findings()))
    if not report.curves:
        return
    curves = _choose_curves(report.curves)
    measured = {
        field: name for field, (name, _) in _HEADLINE.items() if getattr(curves[0], field, ())
    }
    for column, (field, title) in zip(st.columns(len(measured)), measured.items(), strict=True):
        with column:
            show_chart(charts.intervention(curves, field, title), f"{title}, as answers come in")
    if curves[0].helped:
        _helped_and_harmed(curves)


def _choose_curves(curves: Sequence[Curve]) -> list[Curve]:
    """The curves of the simulation that the user picks, one for each order of asking."""
    has_groups = any(curve.unit == "group" for curve in curves)
    with st.container(horizontal=True, vertical_alignment="center"):
        by_group = st.toggle("Answer whole groups", disabled=not has_groups)
        propagation = st.toggle("Let an answer move the other values", value=True)
        some_wrong = st.toggle("10% of answers are wrong")
    unit = "group" if by_group else "concept"
    return [
        curve
        for curve in curves
        if curve.unit == unit
        and curve.propagation == propagation
        and (curve.wrong_answers > 0) == some_wrong
    ]


def _helped_and_harmed(curves: Sequence[Curve]) -> None:
    first = curves[0]
    st.caption(
        f"Of {first.images:,} images, how many classes the answers put right, and how many wrong:"
    )
    table = {"Answers": [curve.order.capitalize() for curve in curves]}
    for step in range(1, len(first.asked)):  # step 0 is before any answer
        changes = [f"+{curve.helped[step]} / −{curve.harmed[step]}" for curve in curves]
        table[str(first.asked[step])] = changes
    st.dataframe(table, hide_index=True)


def settings(model: Model) -> None:
    rules = model.manifest.rules.model_dump()
    with st.expander("Training settings, for specialists"):
        st.json({"version": model.version, "rules": rules, **model.manifest.training})
