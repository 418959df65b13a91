"""The report's tables and charts, in a clinician's words with the technical term beneath."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ecbm_core.evaluation.intraclass import NumberAgreement
from ecbm_core.model.report import Diagnostic
from ecbm_core.printing.blocks import (
    Cell,
    Column,
    Intervals,
    Roc,
    Table,
    percentage,
    points,
    rounded,
)
from ecbm_core.records.questions import Question
from ecbm_core.reports.accuracy import CHANGE, EVERYONE, ReferenceAccuracy
from ecbm_core.reports.agreement import QuestionAgreement
from ecbm_core.reports.given_values import AnswerMode, ReaderPass
from ecbm_core.reports.ratings import FIRST, SECOND, ReaderRatings
from ecbm_core.store.assignments import Workload

DIAGNOSTIC_COLUMNS = (
    Column("Found", "sensitivity"),
    Column("Rightly cleared", "specificity"),
    Column("Right when it says so", "PPV"),
    Column("Right when it says not", "NPV"),
    Column("Tells them apart", "AUC"),
)
_SAME = Column("Same value", "observed agreement")
_FILE_SUFFIX = {FIRST: "", SECOND: "-with-model"}
_IN_READING = {FIRST: "", SECOND: ", in the second reading, with the model"}


def diagnostic_cells(figures: Diagnostic) -> list[Cell]:
    shares = figures.sensitivity, figures.specificity, figures.ppv, figures.npv
    return [*map(percentage, shares), rounded(figures.auc, 3)]


def diagnostic_note(positive: str) -> str:
    return (
        f"Found: of the cases that are {positive}, the share called so. Rightly cleared: of the "
        f"others, the share not called {positive}. The next two, the predictive values, hold only "
        "where it is as common as here. An AUC of 0.5 is guessing, and 1 is perfect."
    )


def agreement(found: Sequence[QuestionAgreement], reading: int) -> Table:
    has_several = any(each.figures.readers > 2 for each in found)
    columns = [
        Column("Question"),
        Column("Readers"),
        Column("Cases", "n"),
        Column("Patients"),
        _SAME,
        Column("Beyond chance", "mean Cohen's kappa" if has_several else "Cohen's kappa"),
        Column("All readers at once", "Krippendorff's alpha"),
        Column("Left out", "can't tell"),
    ]
    rows: list[list[Cell]] = [
        [
            each.question.label,
            each.figures.readers,
            each.figures.cases,
            each.figures.patients,
            percentage(each.figures.same),
            rounded(each.figures.kappa, 2),
            rounded(each.figures.alpha, 2),
            each.cant_tell,
        ]
        for each in found
    ]
    if any(each.weights for each in found):
        columns.append(Column("Near misses count in part", "weights"))
        for row, each in zip(rows, found, strict=True):
            row.append(each.weights or "no")
    note = (
        "Kappa and alpha are 1 where readers always agree, and 0 where they agree no more than by "
        "chance. A dash means that only one value was ever given. Small figures are 95% intervals."
    )
    title = f"How well the readers agree{_IN_READING[reading]}"
    return Table(f"agreement{_FILE_SUFFIX[reading]}", title, columns, rows, note=note)


def number_agreement(found: Mapping[Question, NumberAgreement], reading: int) -> Table:
    columns = [Column("Question"), Column("Readers"), Column("Cases", "n"), Column("Patients")]
    columns += [Column("Agreement", "ICC(2,1)"), Column("Apart by", "mean absolute difference")]
    rows: list[list[Cell]] = [
        [
            f"{question.label} ({question.unit})" if question.unit else question.label,
            *(each.readers, each.cases, each.patients),
            rounded(each.icc, 2),
            rounded(each.difference, max(0, 2 - math.floor(math.log10(each.difference or 1)))),
        ]
        for question, each in found.items()
    ]
    note = (
        "The intraclass correlation is 1 where readers always give the same number, and 0 where "
        "they differ as much as cases do. A dash means too few cases, or no variation. Small "
        "figures are 95% intervals."
    )
    title = f"How well the readers' numbers agree{_IN_READING[reading]}"
    return Table(f"numbers{_FILE_SUFFIX[reading]}", title, columns, rows, note=note)


def agreement_chart(found: Sequence[QuestionAgreement], reading: int) -> Intervals:
    kappas = [(each.question.label, rounded(each.figures.kappa, 2)) for each in found]
    title = f"Agreement beyond chance (kappa){_IN_READING[reading]}"
    return Intervals(title, [(name, kappa) for name, kappa in kappas if kappa])


def pairs(found: Sequence[QuestionAgreement], reading: int) -> Table:
    columns = [Column(title) for title in ("Question", "One reader", "The other")]
    columns += [Column("Cases", "n"), _SAME, Column("Beyond chance", "Cohen's kappa")]
    rows: list[list[Cell]] = [
        [
            each.question.label,
            *(each.readers[i] for i in pair.readers),
            pair.cases,
            percentage(pair.same),
            rounded(pair.kappa, 2),
        ]
        for each in found
        for pair in each.figures.pairs
    ]
    title = f"Each pair of readers{_IN_READING[reading]}"
    return Table(f"pairs{_FILE_SUFFIX[reading]}", title, columns, rows)


def accuracy(found: ReferenceAccuracy) -> Table:
    columns = [Column("Who"), Column("Readings", "n"), Column("Class right", "accuracy")]
    rows: list[list[Cell]] = [
        [
            each.arm.name,
            each.cases,
            percentage(each.accuracy),
            *(diagnostic_cells(each.figures) if each.figures else ()),
        ]
        for each in found.rows
    ]
    title, note = "The class, against the reference", "Small figures are 95% intervals."
    if found.positive and (guessed := found.guessing.figures):
        columns += DIAGNOSTIC_COLUMNS
        rows[-1][-1] = rounded(0.5, 3) if guessed.auc else None  # it is not estimated
        title = f"Finding {found.positive}, against the reference"
        note = (
            f"{diagnostic_note(found.positive)} A reader gives a class and no score, so their AUC "
            f"is the mean of sensitivity and specificity. {note}"
        )
    return Table("accuracy", title, columns, rows, "Diagnostic accuracy", note)


def counts(found: ReferenceAccuracy) -> Table:
    of_positive = [
        Column("Found", "true positives"),
        Column("Missed", "false negatives"),
        Column("False alarms", "false positives"),
        Column("Cleared", "true negatives"),
    ]
    columns = [Column("Who"), *(of_positive if found.positive else ())]
    columns += [Column("Left out", "can't tell"), Column("The model's, let stand", "accepted")]
    rows: list[list[Cell]] = []
    for each in found.rows:
        own = each.figures
        counted = (own.found, own.missed, own.false_alarms, own.cleared) if own else ()
        rows.append([each.arm.name, *counted, each.cant_tell, each.arm.accepted])
    title = f"The counts behind finding {found.positive}" if found.positive else "Other counts"
    return Table("counts", title, columns, rows)


def assistance(found: ReferenceAccuracy) -> Table:
    columns = [
        Column("Reader"),
        Column("Read twice", "n"),
        Column("Put right"),
        Column("Put wrong"),
        Column("Class right", "accuracy"),
        *(DIAGNOSTIC_COLUMNS if found.positive else ()),
    ]
    rows: list[list[Cell]] = [
        [
            reader or EVERYONE,
            change.cases,
            change.helped,
            change.harmed,
            *map(points, (change.accuracy, change.sensitivity, change.specificity)),
            *map(points, (change.ppv, change.npv)),
            rounded(change.auc, 3, is_signed=True),
        ]
        for reader, change in found.assistance.items()
    ]
    return Table(
        "assistance",
        "What the model's help changed",
        columns,
        [row[: len(columns)] for row in rows],
        "Paired difference: with the model less alone, in percentage points but for the AUC",
        "An interval that includes 0 does not show that the help made a difference. A dash means "
        "that nothing changed, or that there was nothing to count.",
    )


def _p_value(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else "< 0.001"


def over_readers(found: ReferenceAccuracy) -> Table:
    columns = [Column("Reading"), Column("Figure"), Column("Readers"), Column("Mean over readers")]
    columns += [Column("Degrees of freedom"), Column("Could be chance", "p")]
    columns += [Column("Before widening", "Hillis's degrees of freedom")]
    rows: list[list[Cell]] = []
    for condition, figures in found.over_readers.items():
        is_change = condition == CHANGE
        for name, each in zip(
            ("Accuracy", "Sensitivity", "Specificity", "AUC"), figures, strict=True
        ):
            if each is None:
                continue
            mean = (points if is_change else percentage)(each.figure)
            if name == "AUC":
                mean = rounded(each.figure, 3, is_signed=is_change)
            p, published = _p_value(each.p) if is_change else None, None
            if hillis := each.hillis:
                published = f"{hillis.freedom:.1f}" if hillis.freedom < 1000 else "over 1,000"
                published += f" (p: {_p_value(hillis.p)})" * is_change
            freedom = rounded(each.freedom, 1)
            rows.append([condition.capitalize(), name, each.readers, mean, freedom, p, published])
    return Table(
        "multireader",
        "What to expect of other readers like these",
        columns,
        rows,
        "Multi-reader, multi-case analysis (Obuchowski-Rockette)",
        "These 95% intervals allow for other readers as well as other patients; those above hold "
        "for these readers alone. They are widened, since the published method is too sure of "
        "itself with few readers or patients. A figure that did not vary at all is left out.",
    )


def roc(found: ReferenceAccuracy) -> Roc:
    dots = {
        each.arm.name: (1 - each.figures.specificity.value, each.figures.sensitivity.value)
        for each in found.readers
        if each.figures and each.figures.specificity and each.figures.sensitivity
    }
    title = f"Finding {found.positive}, and the false alarms that it costs"
    curves: dict[str, Sequence[tuple[float, float]]] = {
        each.arm.name: each.figures.roc for each in found.model if each.figures and each.figures.roc
    }
    return Roc(title, curves, dots)


def readers(said: ReaderRatings, workloads: dict[tuple[str, int], Workload]) -> Table:
    """Return the table of what each reader did. `said` holds accepted values too."""
    columns = [Column("Reader"), Column("Reading"), Column("Cases")]
    columns += [Column("Answers", term) for term in ("model hidden", "model shown", "not recorded")]
    columns.append(Column("Values let stand", "accepted"))
    if workloads:
        columns += [Column("Assigned"), Column("Finished"), Column("Seconds per case", "median")]
    rows = []
    for reader, reading in sorted({*said.passes, *workloads}):
        reader_pass = ReaderPass(reader, reading)
        own = [each[reader_pass] for each in said.ratings.values() if reader_pass in each]
        row: list[Cell] = [reader, "first" if reading == FIRST else "second"]
        row.append(int(np.any([each.how for each in own], axis=0).sum()))
        row += [
            said.count(how, reading, reader) for how in AnswerMode if how != AnswerMode.NOT_AT_ALL
        ]
        if workloads:
            work = workloads.get((reader, reading), Workload(0, 0, None))
            row += [work.assigned, work.finished, rounded(work.median_seconds, 1)]
        rows.append(row)
    return Table("readers", "Who read what", columns, rows)
