"""A project's report: one PDF, each of its tables as CSV, and its figures as JSON."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from ecbm_core.evaluation.multireader import TTest
from ecbm_core.model.report import Diagnostic, Figure
from ecbm_core.printing.blocks import Block, Heading, Paragraph, Table
from ecbm_core.printing.typeset import document
from ecbm_core.records.clock import now
from ecbm_core.records.questions import ANYTHING, CLASS
from ecbm_core.reports import sentences, tables
from ecbm_core.reports.accuracy import EVERYONE, Performance, ReferenceAccuracy
from ecbm_core.reports.agreement import AgreementOptions, QuestionAgreement
from ecbm_core.reports.ratings import FIRST, SECOND
from ecbm_core.reports.results import Results
from ecbm_core.storage.recent import cached_property

NO_PAIRS = "No question has been answered by two people on the same case yet."
NO_REFERENCES = "No case has a reference class, so there is nothing to judge readers or model by."


class StudyReport:
    """A project's report as blocks to print. The Agreement page draws these same sections."""

    def __init__(
        self, results: Results, counting: AgreementOptions, positive: str | None = None
    ) -> None:
        self.results = results
        self.counting = counting
        self.positive = positive

    @cached_property
    def accuracy(self) -> ReferenceAccuracy | None:
        return self.results.accuracy(self.positive)

    @property
    def methods(self) -> str:
        return sentences.methods(self.results, self.counting, self.accuracy)

    def methods_section(self) -> Iterator[Block]:
        yield Paragraph(self.methods)
        readers = tables.readers(
            self.results.said(True), self.results.project.assignments.workloads()
        )
        if readers.rows:
            yield readers

    def agreement_section(self, reading: int) -> Iterator[Block]:
        """Yield the section on agreement, without its chart and its pairs."""
        found = self.results.agreement(self.counting, reading)
        said = self.results.said(self.counting.accepted_too)
        yield Paragraph(sentences.what_counts(self.counting))
        for caution in sentences.agreement_cautions(said, found, reading, self.counting.weights):
            yield Paragraph(caution, "warning")
        numbers = self.results.number_agreement(reading)
        if found or not numbers:
            yield tables.agreement(found, reading) if found else Paragraph(NO_PAIRS)
        if numbers:
            yield tables.number_agreement(numbers, reading)

    def accuracy_section(self) -> Iterator[Block]:
        found = self.accuracy
        if found is None:
            yield Paragraph(NO_REFERENCES)
            return
        for caution in sentences.accuracy_cautions(self.results, found):
            yield Paragraph(caution, "warning")
        yield tables.accuracy(found)
        if found.assistance:
            yield tables.assistance(found)
        if found.over_readers:
            yield tables.over_readers(found)
        yield tables.counts(found)
        roc = tables.roc(found)
        if roc.curves or roc.dots:
            yield roc

    @cached_property
    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Heading("Methods"), *self.methods_section()]
        blocks.append(Heading("Between readers", "Inter-reader agreement"))
        for reading in (FIRST, SECOND):
            found = self.results.agreement(self.counting, reading)
            if found or reading == FIRST or self.results.number_agreement(reading):
                blocks += self.agreement_section(reading)
            chart = tables.agreement_chart(found, reading)
            if len(chart.rows) > 1:
                blocks.append(chart)
            if any(each.figures.readers > 2 for each in found):
                blocks.append(tables.pairs(found, reading))
        return [*blocks, Heading("Against the reference"), *self.accuracy_section()]

    def pdf(self) -> bytes:
        when = now()[:16].replace("T", " ")
        return document(self.results.project.name, f"Reader study report, {when} UTC.", self.blocks)

    def csv_files(self) -> dict[str, bytes]:
        return {f"{b.name}.csv": b.to_csv() for b in self.blocks if isinstance(b, Table)}

    def files(self) -> dict[str, bytes]:
        return {"report.pdf": self.pdf(), **self.csv_files()}

    def zip(self) -> bytes:
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in self.files().items():
                archive.writestr(name, content)
        return file.getvalue()

    def to_dict(self) -> dict[str, Any]:
        """Return the figures unrounded. docs/reference/statistics.md lists the keys."""

        def by_question(reading: int) -> dict[str, Any]:
            found = self.results.agreement(self.counting, reading)
            names = {CLASS: "class", ANYTHING.name: ANYTHING.label.lower()}
            return {names.get(e.question.name, e.question.name): _agreement(e) for e in found}

        def by_number(reading: int) -> dict[str, Any]:
            found = self.results.number_agreement(reading).items()
            return {q.name: _plain_fields(each._asdict()) | {"unit": q.unit} for q, each in found}

        accuracy = self.accuracy
        changes = accuracy.assistance.items() if accuracy else ()
        return {
            "project": self.results.project.name,
            "cases": len(self.results.cases),
            "patients": self.results.cases.patient_count,
            "counts_accepted": self.counting.accepted_too,
            "agreement": by_question(FIRST),
            "agreement_with_model": by_question(SECOND),
            "numbers": by_number(FIRST),
            "numbers_with_model": by_number(SECOND),
            "threshold": (point := self.results.operating_point) and point.model_dump(mode="json"),
            "positive": accuracy.positive if accuracy else None,
            "accuracy": [_performance(each) for each in accuracy.rows] if accuracy else [],
            "assistance": [
                {"reader": reader or EVERYONE} | _plain_fields(change._asdict())
                for reader, change in changes
            ],
            "multireader": [
                {"condition": condition}
                | {name: e and _plain_fields(e._asdict()) for name, e in figures._asdict().items()}
                for condition, figures in (accuracy.over_readers.items() if accuracy else ())
            ],
            "cautions": [
                b.text for b in self.blocks if isinstance(b, Paragraph) and b.style == "warning"
            ],
            "methods": self.methods,
        }


def _plain(value: object) -> object:
    if isinstance(value, TTest):  # Hillis's own, less its interval, which is too narrow
        return {"standard_error": value.standard_error, "freedom": value.freedom, "p": value.p}
    return value.model_dump() if isinstance(value, Figure) else value


def _plain_fields(fields: dict[str, object]) -> dict[str, object]:
    return {name: _plain(value) for name, value in fields.items()}


def _kappa(figure: Figure | None) -> dict[str, float | None]:
    if figure is None:
        return dict.fromkeys(("kappa", "low", "high"))
    return {"kappa": figure.value, "low": figure.low, "high": figure.high}


def _agreement(found: QuestionAgreement) -> dict[str, Any]:
    figures = found.figures
    return _kappa(figures.kappa) | {
        "n": figures.cases,
        "patients": figures.patients,
        "same": figures.same,
        "weights": found.weights,
        "alpha": _plain(figures.alpha),
        "cant_tell": found.cant_tell,
        "pairs": [
            {
                "readers": [found.readers[i] for i in pair.readers],
                "n": pair.cases,
                "same": pair.same,
            }
            | _kappa(pair.kappa)
            for pair in figures.pairs
        ],
    }


def _performance(found: Performance) -> dict[str, Any]:
    names = [name for name in Diagnostic.model_fields if name != "roc"]
    return {
        "who": found.arm.who,
        "condition": found.arm.condition,
        "n": found.cases,
        "cant_tell": found.cant_tell,
        "accepted": found.arm.accepted,
        "accuracy": _plain(found.accuracy),
        **{name: _plain(found.figures and getattr(found.figures, name)) for name in names},
    }
