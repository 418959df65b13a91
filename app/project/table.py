"""A table's preview: its columns, what applying it would do, and the button that does it.

What a table is for follows from its columns. It describes images, gives concepts per class, holds
answers from Label Studio, or can only supply questions.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from app.project import answers, doubts, label_studio
from app.project import plan as plans
from app.shared import session, widgets
from app.shared.blinding import for_owners
from app.shared.tables import editor
from app.shared.tables.controls import showing
from app.shared.tables.draft import ChoicesDraft
from app.shared.text import plain
from app.shared.widgets import Tell
from ecbm_core.data.choices import Role
from ecbm_core.data.dataset import first_few
from ecbm_core.data.tables import sheets, views
from ecbm_core.data.tables.formats.label_studio import is_exported
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.intake import table_plans, table_questions, tables, waiting_tables
from ecbm_core.intake.plans.waiting_files import WaitingUpload
from ecbm_core.intake.table_plans import TablePlan
from ecbm_core.progress import Progress
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, label_of
from ecbm_core.reports.sentences import counted
from ecbm_core.store.project import ProjectStore

_ROLES: dict[Role, str] = {
    "image": "Image",
    "view": "Further view",
    "case": "Case, of several rows",
    "group": "Patient or group",
    "class": "Class",
    "concept": "Concept",
    "number": "Number",
    "split": "Train or test",
    "region": "Box or mask",
    "ignored": "Other column",
}
_IS_OUTCOME = {
    True: "Yes. It is the final label, and nobody is asked for it.",
    False: "No. People answer the class. This is compared with them, or saved as answers.",
}
_BOX_UNITS = {"pixels": "Pixels", "percent": "Percent of the image"}
_NAMES_NO_IMAGE = (
    "{} names none of these images. If it is about something else, discard the table. Otherwise "
    "make one of its columns the Image."
)
_MEANINGS = (
    "The **class** is the conclusion, such as the diagnosis. A **concept** is something that can "
    "be seen in the image. Nobody is shown what the table says of a case while they answer it."
)


def show(project: ProjectStore, waiting: Sequence[Path], uploads: Sequence[WaitingUpload]) -> None:
    """Show one of the waiting tables, until it is applied or discarded. The files of its own
    upload, if that is among the `uploads`, are planned and applied with it."""
    left, right = st.columns([6, 5], gap="large")
    with left, st.container(horizontal=True, vertical_alignment="center"):
        table = waiting[0]
        if len(waiting) > 1:
            table = st.selectbox(
                "Table",
                waiting,
                format_func=lambda path: f"{path.name} (one of {len(waiting)} tables)",
                label_visibility="collapsed",
            )
        else:
            st.markdown(f"**{plain(table.name)}**", width="content")
        own = waiting_tables.addition_of(table)
        upload = next((each for each in uploads if each.name == own), None)
        if st.button("Discard the table" if upload else "Discard", key=f"discard {table}"):
            waiting_tables.discard(table)
            st.rerun()
        if upload:
            plans.offer_cancelling(project, upload)
    draft = ChoicesDraft(table)
    choices, content = draft.choices, sheets.read_bytes(table)

    def read() -> Sheet:
        key = table, choices.encoding, choices.sheets
        return session.kept("sheet", key, lambda: sheets.parse_sheet(content, table.name, choices))

    def plan_for(sheet: Sheet) -> TablePlan:
        finder = plans.inventory_of(project, upload).finder
        key = table, choices, finder
        return session.kept("plan", key, lambda: table_plans.plan(project, sheet, choices, finder))

    def understand(sheet: Sheet) -> Understanding:
        if is_exported(sheet.columns):
            return label_studio.understand(project, content, sheet, draft)
        return plan_for(sheet).understood

    with left:
        shown = editor.read(draft, read, understand)
        if shown is None:
            return
        is_answers = is_exported(read().columns)
        if not is_answers:
            st.caption(_MEANINGS)
        editor.show_columns(
            draft, shown, label_studio.ROLES if is_answers else _ROLES, project.record().questions
        )
    with right, widgets.explained_errors():
        if upload and (is_answers or not plan_for(read()).rows):  # the files must come first
            if not is_answers:
                st.info(plain(_NAMES_NO_IMAGE.format(table.name)))
            plans.show_upload(project, upload, may_cancel=False)
            return
        doubts.ask_about_rows(plans.inventory_of(project, upload), shown, draft)
        if is_answers:
            label_studio.offer_import(project, content, shown, draft, table)
        else:
            _ask_about_rows(draft, shown)
            _ask_about_pixel_size(draft, shown.sheet)
            _ask_about_box_unit(draft, shown)
            _offer_applying(project, read(), plan_for(read()), draft, upload, table)


def _ask_about_rows(draft: ChoicesDraft, shown: Understanding) -> None:
    """Where rows share an id and all their labels, ask whether they are one case."""
    name = views.possible_case_column(shown.sheet, shown.roles)
    if name is None or draft.choices.of(name).role:
        return
    with st.container(border=True):
        st.write(plain(f"Rows with the same “{name}” have the same labels. What are they?"))
        answers: dict[Role, str] = {"case": "Views of one case", "group": "A case each"}
        with st.container(horizontal=True):
            for role, label in answers.items():
                st.button(
                    label,
                    on_click=for_owners(draft.change_column),
                    args=(name,),
                    kwargs={"role": role},
                )


def _ask_about_pixel_size(draft: ChoicesDraft, sheet: Sheet) -> None:
    """Ask for the unit of a pixel size that has none, since the ruler can't do without it."""
    name = tables.pixel_size_column(sheet)
    if name and (draft.choices.of(name).unit or tables.lacks_unit(sheet, name)):
        st.radio(
            plain(f"Which unit is “{name}” in? Without it there is no ruler."),
            ["µm", "mm", "cm"],
            index=None,
            horizontal=True,
            **showing(
                f"pixel unit {draft.key}",
                draft.choices.of(name).unit,
                lambda unit: draft.change_column(name, unit=unit),
            ),
        )


def _ask_about_box_unit(draft: ChoicesDraft, shown: Understanding) -> None:
    box = shown.roles.regions.box
    if box and (box.unit is None or draft.choices.box_unit):
        st.radio(
            "What are the numbers of the boxes?",
            list(_BOX_UNITS),
            format_func=_BOX_UNITS.__getitem__,
            index=None,
            horizontal=True,
            **showing(
                f"box unit {draft.key}",
                draft.choices.box_unit,
                lambda unit: draft.change(box_unit=unit),
            ),
        )


def _offer_keeping(draft: ChoicesDraft, shown: Understanding) -> None:
    """A column that may tell who a patient is is stored only once it has been ticked."""
    for name, why in tables.identifying(shown.sheet, shown.roles).items():
        st.checkbox(
            plain(f"Store “{name}”, though {why}"),
            help="Otherwise it is left out. If it names the patients, they get codes instead.",
            **showing(
                f"keep {draft.key} {name}",
                bool(draft.choices.of(name).keep),
                partial(_keep, draft, name),
            ),
        )


def _keep(draft: ChoicesDraft, name: str, is_kept: bool) -> None:
    draft.change_column(name, keep=is_kept or None)


def _offer_applying(
    project: ProjectStore,
    as_saved: Sheet,
    plan: TablePlan,
    draft: ChoicesDraft,
    upload: WaitingUpload | None,
    table: Path,
) -> None:
    st.subheader("What it would do", anchor=False)
    if plan.rows:
        st.write(plain(plan.summary))
    plans.show(project, upload, plan, (draft.key, draft.choices))
    _offer_keeping(draft, plan.understood)
    form = project.record().questions
    adds_questions = _offer_questions(plan, form, draft)
    has_class = CLASS in form or adds_questions
    is_settled = plan.is_per_class or not has_class or _ask_about_outcome(project, plan, draft)
    gaining = _offer_values(plan, form, draft.key)
    is_adding = adds_questions or bool(gaining)
    label = "Add only its questions" if is_adding and not plan.rows else "Apply the table"
    whose = answers.ask_whose(
        project, as_saved, plan, draft.key, adds_questions=adds_questions, adds_files=bool(upload)
    )
    is_ready = is_settled and bool(plan.rows or is_adding) and whose != ""
    with st.container(horizontal=True, vertical_alignment="center"):
        key = f"apply {draft.key} {upload and upload.name}"
        is_pressed = st.button(label, key, type="primary", disabled=not is_ready)
        if not is_settled:
            st.caption("First say whether the class is an outcome.")
        elif upload:
            st.caption("This adds the upload's files too.")

    def use(progress: Progress, tell: Tell) -> None:
        table_plans.add_lacking(project, plan, questions=adds_questions, values_of=gaining)
        if not plan.rows:
            tell("success", "The questions were added. The table waits for its images.")
            return
        if whose:
            answers.save(project, as_saved, plan, whose, progress, tell)
        else:
            applied = table_plans.apply(project, plan)
            tell("success", f"Applied {counted(applied.rows, 'row')}.")
            for note in applied.notes():
                tell("warning", note)
        waiting_tables.discard(table)

    with st.container():
        if is_pressed and is_ready:
            plans.apply(project, waiting_tables.addition_of(table), upload, use)
    with st.container():
        editor.show_problems(plan.understood.problems)


def _offer_questions(plan: TablePlan, form: Form, draft: ChoicesDraft) -> bool:
    """Return whether the project is to get the questions that it lacks for the table."""
    shown = plan.understood
    if unasked := table_plans.unasked_columns(shown):

        def make_concepts() -> None:
            choices = draft.choices
            for name in unasked:
                choices = choices.with_column(name, role="concept")
            draft.set(choices)

        st.caption(plain(f"Only kept, since no question matches them: {first_few(unasked, 20)}"))
        st.button("Make questions of these", on_click=for_owners(make_concepts))
    names = list(dict.fromkeys(each.asked_as or "class" for each in plan.new_questions(form)))
    if not names:
        return False
    is_meant = plan.is_per_class or not (plan.rows and form.everything) or names != ["class"]
    st.caption(plain(f"New questions: {first_few(names, 20)}"))
    label = "Add them to the project's questions"
    return st.checkbox(label, is_meant, key=f"questions {draft.key} {is_meant}")


def _ask_about_outcome(project: ProjectStore, plan: TablePlan, draft: ChoicesDraft) -> bool:
    """Ask once whether the class column is an outcome. Return whether that is settled."""
    class_ = plan.understood.roles.class_
    if class_ is None:
        return True
    own = project.record().questions.by_name.get(CLASS)
    if own and own.is_outcome:
        st.write(plain(f"The class is an outcome, so “{class_.name}” gives its final labels."))
        return True
    chosen = draft.choices.of(class_.name).outcome
    if chosen is None and tables.saved_choices(project).of(class_.name).outcome is False:
        chosen = False
    st.radio(
        plain(f"Is “{class_.name}” an established outcome, such as the result of a biopsy?"),
        list(_IS_OUTCOME),
        format_func=_IS_OUTCOME.__getitem__,
        index=None,
        **showing(
            f"outcome {draft.key}",
            chosen,
            lambda yes: draft.change_column(class_.name, outcome=yes),
        ),
    )
    return chosen is not None


def _offer_values(plan: TablePlan, form: Form, key: str) -> list[str]:
    """Return the project's questions that are to get the table's further values."""
    outcomes = {each.question.asked_as for each in plan.labels if each.question.is_outcome}
    gaining = []
    for name, values in table_questions.new_values(plan.labels, form).items():
        listed = first_few([f"“{value}”" for value in values], 12)
        is_needed = name in outcomes or plan.is_per_class or not plan.rows
        st.write(plain(f"{label_of(name)} lacks {listed}, which the table has."))
        label = plain(f"Add to the values of {name or 'the class'}")
        if st.checkbox(label, is_needed, key=f"values of {key} {name} {is_needed}"):
            gaining.append(name)
        else:
            st.caption(
                "Otherwise those rows give no label for it. Under the column's Values, you can "
                "also read one value as another."
            )
    return gaining
