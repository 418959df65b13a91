"""Records the answers that were read from a file, as one import that can be undone as a whole.

Importing a file again changes nothing, even where somebody has corrected its answers here since.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import Problem
from ecbm_core.errors import DataError
from ecbm_core.exchange.answers.cell_reader import Values
from ecbm_core.forms import question_edits
from ecbm_core.intake import tables
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.clock import now
from ecbm_core.records.conditions import switched_off
from ecbm_core.records.final_labels import peoples_labels
from ecbm_core.records.form import Form
from ecbm_core.records.imports import ImportRecord, annotation_key, import_key
from ecbm_core.records.reviews import Change, Label
from ecbm_core.review.editing import Editor
from ecbm_core.review.given_answers import read_answer
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies import turns

_BATCH = 100  # annotations to a transaction
_MODEL = "Label Studio"  # as the version of whatever model made an accepted prediction


@dataclass(frozen=True)
class Annotation:
    """What a file says that one person answered on one case."""

    case: int
    annotator: str
    at: str | None  # None if the file doesn't say
    answers: Values
    accepted: dict[str, str]
    saw_model: bool | None
    may_be_prefilled: bool = False  # its file can't tell an answer from an untouched prediction
    made: str | None = None  # when it was first given, if its annotator is told apart by that


@dataclass
class Plan:
    """What importing would write."""

    file: str
    questions: Form  # the project's; or, if it has none, the file's
    columns: list[str]  # that hold answers
    choices: Choices | None = None  # to be kept for the next file
    replaces: bool = False  # whether its answers, which have no time, replace earlier ones
    annotations: list[Annotation] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def by_annotator(self) -> Counter[str]:
        counts = Counter[str]()
        for each in self.annotations:
            counts[each.annotator] += _count(self.questions, each.answers)
        return counts


def _asked_as(form: Form, name: str) -> str:
    return form.by_name[name].asked_as if name in form else name


def _count(form: Form, names: Iterable[str]) -> int:
    """Count questions as people do: all the ticks of one are one answer."""
    return len({_asked_as(form, name) for name in names})


@dataclass
class Imported:
    """What an import did. `notes` name the columns that were used, and what was left out."""

    answers: int = 0
    accepted: int = 0
    replaced: int = 0  # of the answers: those that took the place of an earlier import's
    already: int = 0  # there as they are, or changed here since
    switched_off: Counter[str] = field(default_factory=Counter)  # by an answer that was given here
    overruled: int = 0  # of the answers: those that did not become the final label
    notes: list[str] = field(default_factory=list)
    number: int | None = None  # by which it can be undone; None if it changed nothing

    def __str__(self) -> str:
        parts = ["Imported 1 answer" if self.answers == 1 else f"Imported {self.answers:,} answers"]
        if self.accepted:
            parts.append(
                f"{self.accepted:,} predictions that were left unchanged count as accepted"
            )
        if self.already:
            parts.append(f"{self.already:,} were already there, or have been changed here since")
        parts += [
            f"{count:,} to '{name}' are left out, since an answer given here switches it off"
            for name, count in self.switched_off.items()
        ]
        return "; ".join(parts) + "."


def check_no_study(project: ProjectStore) -> None:
    if project.study.design().is_running:
        raise DataError("A reader study is running in this project. Import once it has ended.")


def apply(project: ProjectStore, planned: Plan, progress: Progress = silent) -> Imported:
    """Record the planned answers. Doing it again changes nothing, and no answer replaces a later
    one of the same person."""
    if planned.annotations and not project.record().questions.everything:
        question_edits.add(project, list(planned.questions))
    predictions = Predictions(project)
    predictions.warm_up()
    imported = Imported(notes=list(map(str, planned.problems)))
    total, at, people = len(planned.annotations), now(), ", ".join(planned.by_annotator())
    for start in range(0, total, _BATCH):
        with project.transaction():
            check_no_study(project)
            number = imported.number or project.imports.next_number()
            written = [
                (each.case, _write(predictions, each, number, planned.replaces, imported))
                for each in planned.annotations[start : start + _BATCH]
            ]
            if imported.answers or imported.accepted:
                imported.number = number
                saved = imported.answers + imported.accepted
                project.imports.save(ImportRecord(number, at, people, planned.file, saved))
        imported.overruled += _count_overruled(predictions, written)
        progress(Step("Importing answers", min(start + _BATCH, total), total))
    if imported.replaced and not planned.replaces:
        imported.notes.append(
            f"Answers that replaced the same annotator's from an earlier import: "
            f"{imported.replaced:,}. If they are two people, undo this import and rename one."
        )
    if imported.overruled:
        imported.notes.append(
            f"Answers that did not become the final label: {imported.overruled:,}. Somebody has "
            "said otherwise, which is settled under Study > Adjudicate."
        )
    if planned.choices:
        tables.save_choices(project, planned.choices)
    return imported


def _count_overruled(predictions: Predictions, written: list[tuple[int, Values]]) -> int:
    """Count the answers that are in dispute, or that an adjudication stands against."""
    final = peoples_labels(predictions.statements([case for case, _ in written]))
    form, count = final.form, 0
    for row, (_, answers) in enumerate(written):
        labels = dict(zip(form.by_name, form.value_names[final.value[row]], strict=True))
        count += _count(form, (n for n, v in answers.items() if v and labels.get(n, v) != v))
    return count


def _imported_before(project: ProjectStore, case: int, reviewer: str) -> dict[int, object]:
    """Return, by question id, the value id or number that this person's latest import gave, among
    the imports that have not been undone."""
    keys = {import_key(each.number) for each in project.imports.listed() if not each.is_undone}
    given: dict[int, object] = {}
    for entry in project.reviews.log(case):
        if entry.reviewer == reviewer and entry.key in keys and entry.change:
            answers = Change.model_validate_json(entry.change).answers
            given |= {q: each.value or each.number for q, each in answers.items() if each}
    return given


def _write(
    predictions: Predictions,
    annotation: Annotation,
    number: int,
    replaces: bool,
    imported: Imported,
) -> Values:
    """Record what is new in an annotation, count it in `imported`, and return its new answers."""
    project, form = predictions.project, predictions.questions.whole
    case = project.cases.find(annotation.case)
    if case is None:
        return {}
    at, reviewer = annotation.at or now(), project.spelling(annotation.annotator)
    reading = turns.reading_outside(project, reviewer, case.number)
    editor = Editor(predictions, case, reviewer, import_key(number), at, reading=reading)
    review = editor.review
    before = _imported_before(project, case.number, reviewer) if review.at else {}

    acceptance = review.acceptance
    stands = acceptance.labels if acceptance and acceptance.model_version == _MODEL else {}

    def is_news(name: str, value: str | float | None) -> bool:
        if annotation.may_be_prefilled and name in stands and stands[name].value == value:
            return False
        if before and (name in review.answers or name not in stands):
            part = read_answer(form, name, value, None).parts[0]
            if before.get(part.question, "") == (part.value or part.number):
                return False
        if name in review.measurements:
            earlier, earlier_at = review.measurements[name], review.at
            return earlier != value and (replaces or earlier_at < (annotation.at or ""))
        if answer := review.answers.get(name):
            return answer.value != value and (replaces or answer.at < (annotation.at or ""))
        return True

    answers = {name: value for name, value in annotation.answers.items() if is_news(name, value)}
    stood = {name: Label(value, "predicted") for name, value in annotation.accepted.items()}
    accepted = {} if review.acceptance else stood
    withdrawn = [  # what a CSV of the same annotation made an answer of
        name
        for name, value in ({} if annotation.may_be_prefilled else annotation.accepted).items()
        if (answer := review.answers.get(name))
        and (answer.reason, answer.value, answer.at) == ("imported", value, annotation.at)
    ]
    accepted = stood if withdrawn and stands else accepted
    values = review.values | {name: v for name, v in answers.items() if not isinstance(v, float)}
    off = switched_off(form, values) & answers.keys()
    answers = {name: value for name, value in answers.items() if name not in off}
    imported.switched_off.update({_asked_as(form, name) for name in off})
    try:
        editor.import_answers(
            answers,
            accepted,
            saw_model=annotation.saw_model,
            version=_MODEL,
            number=number,
            withdrawn=withdrawn,
        )
    except DataError:  # they have changed the same thing here since
        answers, accepted = {}, {}
    if annotation.made:
        project.save_receipt(annotation_key(case.number, reviewer), {"made": annotation.made})
    earlier = {name for name, answer in review.answers.items() if answer.reason == "imported"}
    imported.replaced += _count(form, earlier & answers.keys())
    imported.answers += _count(form, answers)
    imported.accepted += _count(form, accepted)
    offered = _count(form, {*annotation.answers, *stood} - off)
    imported.already += offered - _count(form, [*answers, *accepted])
    return answers
