"""`ecbm heatmap`."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from ecbm_core.cli import common
from ecbm_core.cli.held_out import open_held_out
from ecbm_core.cli.project import opened_store
from ecbm_core.cli.report import up_to_date
from ecbm_core.data.kinds import with_kinds
from ecbm_core.data.tables.roles import Options
from ecbm_core.errors import EcbmError, choices
from ecbm_core.explain import findings, heatmaps, plots
from ecbm_core.explain.cell_cases import CaseLabels
from ecbm_core.explain.image_sets import Comparison, ImageSet, StoredImages
from ecbm_core.inference.outcomes import Outcomes
from ecbm_core.model.library import load
from ecbm_core.model.model import Model
from ecbm_core.model.tables import SOURCES, Tables, build_tables, count_tables, pooled_tables
from ecbm_core.reports import heatmap_tables
from ecbm_core.schema import NO_CLASSES
from ecbm_core.storage.files import write_file

if TYPE_CHECKING:
    from ecbm_core.evaluation.evaluate import HeldOut

_SOURCES = (*SOURCES, "difference")


def heatmap(
    name: common.ModelName,
    kind: Annotated[str, typer.Argument(help=", ".join(heatmaps.KINDS))],
    out: Annotated[
        Path,
        typer.Option(
            help="A .png, .svg or .csv file. Beside NAME.csv, NAME-cells.csv gives each cell's "
            "images and interval."
        ),
    ],
    class_name: Annotated[
        str | None, typer.Option("--class", help="For joint and within-class.")
    ] = None,
    source: Annotated[str, typer.Option(help=", ".join(_SOURCES))] = "energies",
    split: Annotated[str | None, typer.Option(help="The reference images; by default val.")] = None,
    data: Annotated[
        str | None, typer.Option(help="Average over this data, not the stored tables.")
    ] = None,
    project: Annotated[
        bool, typer.Option("--project", help="MODEL names a project: use its cases and labels.")
    ] = False,
) -> None:
    """Export what the model has learned (Props. 3.2 to 3.5), and list what stands out."""
    for what, given, known in (("a heatmap", kind, heatmaps.KINDS), ("a source", source, _SOURCES)):
        if given not in known:
            raise EcbmError(f"'{given}' is not {what}. {choices(given, known)}")
    if project and (split or data):
        raise EcbmError("--project takes all the project's cases. Leave out --split and --data.")
    if project:
        with opened_store() as store:
            results = up_to_date(store.get(name))
            if reason := heatmap_tables.why_absent(results.cases.questions, kind):
                raise EcbmError(reason)
            model_only = source in ("energies", "hard")
            cases = heatmap_tables.ProjectTables(results, kind, model_only=model_only)
            _report(Comparison.of(cases, kind, class_name, source), source, out)
        return
    model = load(name)
    # The stored tables come first even with --data, so that a bad argument fails at once.
    stored = StoredImages(model, None if data else split)
    comparison = Comparison.of(stored, kind, class_name, source)
    if data:
        held_out = open_held_out(model, data, split or "all", Options())
        comparison = Comparison.of(_DataImages(model, held_out, kind), kind, class_name, source)
    _report(comparison, source, out)


def _report(comparison: Comparison, source: str, out: Path) -> None:
    """Write the files. Print their paths, what they rest on, and the lists that the page has."""
    panel, caption = comparison.panel(source), comparison.caption()
    file_format = out.suffix.lower().lstrip(".")
    files = {out: plots.export([panel], file_format, caption=caption)}
    if file_format == "csv":
        files = {out: plots.matrix(panel), out.with_stem(f"{out.stem}-cells"): files[out]}
    for path, content in files.items():
        write_file(path, content)
        print(path)
    print(f"\n{caption} {findings.average_difference(comparison)}".rstrip())
    own = comparison.source if source == "difference" else source
    lists = {
        f"Strongest dependencies ({SOURCES[own]})": findings.strongest_dependencies(
            comparison, own
        ),
        "Where the model and the labels differ most": findings.largest_differences(comparison),
    }
    for title, found in lists.items():
        if found:
            print(f"\n{title}:", *(f"  {each.names} ({each.figures})" for each in found), sep="\n")


class _DataImages(ImageSet):
    """Labelled data that the model is run over. As in a project, a heatmap that is not by class
    takes every image for one class, unless some classes must be left out."""

    def __init__(self, model: Model, held_out: "HeldOut", kind: str) -> None:
        self._held_out = held_out
        self._data = held_out.parts[0].data
        self.undescribed = model.manifest.advice.undescribed
        self._is_pooled = not (heatmaps.KINDS[kind].is_by_class or self.undescribed)
        classes = NO_CLASSES if self._is_pooled else model.schema.classes
        self.schema = with_kinds(model.schema.concepts, classes, like=model.schema)
        self.owner = f"{self._data.name}, seen by {model.name}"
        self.noun = "images"
        self.total = len(held_out)
        self.patients = held_out.patients
        self._tables = cache(self._sum)

    def tables(self, source: str) -> Tables:
        return self._tables(source)

    def case_labels(self, source: str) -> CaseLabels:
        concepts, classes = self._data.concepts, self._data.classes
        if source != "labels":
            predicted = Outcomes.predicted(self._held_out.chunks())
            concepts, classes = predicted.shown, predicted.classes
        classes = np.zeros(self.total, dtype=int) if self._is_pooled else classes
        return CaseLabels(self.schema, concepts, classes).without(self.undescribed)

    def _sum(self, source: str) -> Tables:
        if source != "energies":
            cases = self.case_labels(source)
            return count_tables(self.schema, source, cases.concepts, cases.classes)
        if self._is_pooled:
            pooled = pooled_tables(self._held_out.schema, self._held_out.chunks())
            return replace(pooled, schema=self.schema)
        return build_tables(self.schema, self._held_out.chunks())[source].without(self.undescribed)
