"""The share of labels that is right: overall, against answers, and by question."""

import streamlit as st

from app.progress import charts
from app.shared import blinding
from app.shared.charts import show_chart
from app.shared.text import plain
from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.labelling.status import about_unseen
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.reports.sentences import counted, percent_down
from ecbm_core.store.project import ProjectStore

_HOW = (
    "Some questions are drawn at random and asked with the model's value hidden, as are those on "
    "the first whole images. How often the model agreed is carried over to the labels that nobody "
    "has answered. “Right” means what your reviewers would answer, so a mistake that they all make "
    "is not counted."
)


@st.fragment(run_every=2)
def _until_predicted(project: ProjectStore) -> None:
    blinding.guard(project, "viewer")
    waiting = Predictions(project).waiting()
    if not waiting:
        st.rerun()
    st.write(f"The model has {counted(waiting, 'case')} still to look at. The figure follows.")


def headline(project: ProjectStore, accuracy: Accuracy) -> None:
    checks = counted(accuracy.checks, "random check")
    unseen = about_unseen(Predictions(project))
    if accuracy.is_measured:
        st.header(f"{percent_down(accuracy.estimate)} of the labels are right", anchor=False)
        interval = f"{percent_down(accuracy.low)} to {percent_down(accuracy.high)}"
        st.write(f"The 95% interval is **{interval}**. It rests on {checks}.")
    elif accuracy.waiting:
        st.header("Not measured yet", anchor=False)
        _until_predicted(project)
    elif unseen:
        st.header("Not measured yet", anchor=False)
        st.write(f"The model has been compared with {checks}, too few for an honest figure.")
    else:
        st.header("Not measured yet", anchor=False)
        st.write(
            f"There have been {checks}, too few for an honest figure. Go on labelling, and let "
            "the model choose what to ask: it mixes the checks in by itself."
        )
    effort = (
        f"{counted(accuracy.answers, 'answer')} so far, for {counted(accuracy.labels, 'label')}."
    )
    if accuracy.unlabelled:
        effort += f" Without a value yet, or disputed: {accuracy.unlabelled:,}."
    if accuracy.cant_tell:
        effort += f" Left empty and not counted, as nobody could tell: {accuracy.cant_tell:,}."
    if accuracy.left.numbers:
        effort += f" Numbers still to measure: {accuracy.left.numbers:,}."
    st.write(effort)
    if unseen:
        st.warning(plain(unseen))
    if accuracy.second_looks:
        looked_at = counted(accuracy.second_looks, "label")
        st.write(
            f"Second looks changed {accuracy.changed:,} of {looked_at}. The figure allows for such "
            "mistakes among the answers that were given only once."
        )
    if accuracy.taken_as_right:
        unmeasured = counted(accuracy.taken_as_right, "answer")
        st.write(f"Taken as right, with no second look to go by: {unmeasured}.")
    if accuracy.imported:
        st.write(
            f"Imported, and checked by nobody here: {counted(accuracy.imported, 'label')}. "
            "Cases > Likely errors finds the wrong ones quickest. Label then checks some of the "
            "others, to measure the mistakes that no model notices."
        )
    outcomes = [each.label for each in Predictions(project).questions if each.is_outcome]
    if outcomes:
        st.write(
            plain(f"Not in this figure, as nobody is asked an outcome: {', '.join(outcomes)}.")
        )
    st.caption(_HOW)


def curve(project: ProjectStore, accuracy: Accuracy) -> None:
    if not accuracy.is_measured:
        return
    earlier = [point for point in project.curve() if point.answers < accuracy.answers]
    if earlier:
        st.subheader("As answers came in", anchor=False)
        target = project.learning.settings().target
        chart = charts.against_answers([*earlier, accuracy], target)
        show_chart(chart, "The share of labels that is right, by the number of answers")
        st.caption("The band is the 95% interval, and the dashed line is your target.")


def by_question(project: ProjectStore, accuracy: Accuracy) -> None:
    if not accuracy.is_measured or len(accuracy.by_question) < 2:
        return
    questions = Predictions(project).questions.by_name
    weakest_first = sorted(accuracy.by_question.items(), key=lambda item: item[1].estimate)
    rows = [
        {
            "Question": questions[name].label,
            "Right": percent_down(share.estimate),
            "95% interval": f"{percent_down(share.low)} to {percent_down(share.high)}",
            "Answers": share.answers,
            "Random checks": share.checks,
        }
        for name, share in weakest_first
        if name in questions
    ]
    st.subheader("Each question, the weakest first", anchor=False)
    st.dataframe(rows, hide_index=True, height="content" if len(rows) <= 20 else "auto")
