"""The images that heatmaps are drawn over, and the caption that says what a heatmap rests on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np

from ecbm_core.errors import EcbmError
from ecbm_core.explain import heatmaps
from ecbm_core.explain.cell_cases import CaseLabels
from ecbm_core.explain.heatmaps import KINDS, Heatmap
from ecbm_core.model.manifest import Combination
from ecbm_core.model.model import Model
from ecbm_core.model.tables import Tables
from ecbm_core.schema import Array, Schema

_MOST_NAMED = 4  # classes in a sentence


class ImageSet(ABC):
    """A model's held-out images, a project's cases, or a data set."""

    owner: str  # the name of the model, the project or the data
    noun: str  # such as "validation images"
    total: int
    schema: Schema
    undescribed: tuple[str, ...] = ()  # classes for which the model has no concepts
    patients: Array | None = None  # [N] only where `case_labels` are at hand
    model_only = False  # whether the labels are left out on purpose
    how_to_label = ""  # sentences on what would fill a blank heatmap of the labels

    @abstractmethod
    def tables(self, source: str) -> Tables | None:
        """The sums for a key of SOURCES; None for the model's, where there is no model to ask."""

    def case_labels(self, source: str) -> CaseLabels | None:
        """Each image's values, for `labels` or `hard`; None where only the sums are kept."""
        return None

    def typical(self, y: int) -> tuple[Combination, ...]:
        """The most typical combinations of concepts in a class."""
        return ()

    def remarks(self, within: int | None) -> list[str]:
        """Sentences about these images, or about those of one class, to end the caption."""
        return []

    @cached_property
    def shares_patients(self) -> bool:
        """Whether some of several patients have several images. A lone one's count singly."""
        return self.patients is not None and 1 < len(np.unique(self.patients)) < len(self.patients)

    def heatmap(self, source: str, kind: str, class_name: str | None) -> Heatmap | None:
        """With intervals that allow for patients who have several images."""
        return self._recent_heatmaps(source, kind, class_name)

    @cached_property
    def _recent_heatmaps(self) -> Callable[[str, str, str | None], Heatmap | None]:
        return lru_cache(maxsize=8)(self._make_heatmap)

    def _make_heatmap(self, source: str, kind: str, class_name: str | None) -> Heatmap | None:
        tables = self.tables(source)
        if tables is None:
            return None
        heatmap = heatmaps.heatmap(tables, kind, class_name)
        if not self.shares_patients:
            return heatmap
        cases = self.case_labels("labels" if source == "labels" else "hard")
        assert cases is not None and self.patients is not None
        within = self.class_of(kind, class_name)
        return replace(heatmap, design_effect=cases.design_effects(kind, within, self.patients))

    def class_of(self, kind: str, class_name: str | None) -> int | None:
        """The class that a heatmap is drawn within; None if its kind takes all classes."""
        if class_name is None or not KINDS[kind].needs_class:
            return None
        return self.schema.class_index(class_name)


class StoredImages(ImageSet):
    """The held-out images whose sums a model was saved with. `reference` names the split."""

    def __init__(self, model: Model, reference: str | None = None) -> None:
        self._read = cache(lambda source: model.tables(source, reference))
        self._read("labels")  # which refuses an unknown reference
        self.model = model
        self.reference = reference or next(iter(model.manifest.references))
        is_folded = bool(model.manifest.training.get("cross_validated"))
        self.is_cross_validated = is_folded and self.reference == "val"
        self.owner = model.name
        self.noun = model.manifest.kind_of(self.reference)
        self.total = model.manifest.references[self.reference].images
        self.schema = model.schema
        self.undescribed = model.manifest.advice.undescribed

    def tables(self, source: str) -> Tables:
        return self._read(source)

    def typical(self, y: int) -> tuple[Combination, ...]:
        return self.model.manifest.references[self.reference].typical[y]

    def remarks(self, within: int | None) -> list[str]:
        """A model that only guesses has heatmaps that match the labels' too, so give its accuracy.
        That is known for these images together, and not for one class of them."""
        report = self.model.manifest.reports.get(self.reference)
        if within is not None or not (report and report.concept_accuracy):
            return []
        right = f"Image by image, the model gets {report.concept_accuracy.value:.1%} of their "
        if guessing := report.guessing.get("concept_accuracy"):
            baseline = f"{guessing.compared_with('always guessing')} ({guessing.value:.1%})"
            return [f"{right}concepts right, {baseline}."]
        return [f"{right}concepts right."]


@dataclass(frozen=True)
class Comparison:
    """The model's heatmap and the labels', both whole, over the same images."""

    images: ImageSet
    kind: str
    within: int | None  # the class, for a kind that needs one
    source: str  # of `predicted`: `energies` or `hard`
    predicted: Heatmap | None  # None if there is no model, or all its cells are blank
    labelled: Heatmap

    @classmethod
    def of(
        cls, images: ImageSet, kind: str, class_name: str | None = None, source: str = "energies"
    ) -> "Comparison":
        """The model's side is from its likeliest values if `source` is `hard`, and else from its
        probabilities."""
        source = "hard" if source == "hard" else "energies"
        labelled = images.heatmap("labels", kind, class_name)
        assert labelled is not None
        predicted = images.heatmap(source, kind, class_name)
        if predicted and predicted.is_blank:
            predicted = None
        return cls(images, kind, images.class_of(kind, class_name), source, predicted, labelled)

    @cached_property
    def panels(self) -> dict[str, Heatmap]:
        """Those of the model, the labels and their `difference` that have a cell, by source."""
        panels = {"labels": self.labelled}
        if self.predicted:
            difference = self.predicted.minus(self.labelled)
            panels = {self.source: self.predicted, **panels, "difference": difference}
        return {source: panel for source, panel in panels.items() if not panel.is_blank}

    def panel(self, source: str) -> Heatmap:
        """One of `panels`. Raises an error that says why, if there is no such one."""
        if source not in self.panels:
            raise EcbmError(self.why_blank(source))
        return self.panels[source]

    def why_blank(self, source: str = "labels") -> str:
        """Why there is nothing to draw from this source."""
        images = self.images
        name = None if self.within is None else images.schema.classes[self.within]
        if name in images.undescribed and (source != "labels" or self.labelled.is_blank):
            return (
                f"The model has learned the class {name} without concepts, so there is no heatmap "
                "within it. Choose another class."
            )
        if source == "difference" and self.predicted and not self.labelled.is_blank:
            return "No cell has images both by the model and by the labels, so none is compared."
        these = f"None of the {images.noun} of {images.owner}"
        if images.model_only:
            if self.predicted:
                return "Choose the project's labelled cases to see the labels beside the model."
        elif not images.total or source == "labels" or (source == "difference" and self.predicted):
            needs = "a class and a concept" if KINDS[self.kind].is_by_class else "a concept"
            if not images.total:
                reason = f"No case of {images.owner} has a concept labelled yet."
            elif name:
                reason = f"{these} is labelled {name} and has a concept labelled."
            else:
                reason = f"{these} has {needs} labelled."
            return f"{reason} {images.how_to_label}".strip()
        if images.tables(self.source) is None:
            return f"'{images.owner}' has no model that can run, so only its labels can be drawn."
        return f"{these} is {f'{name} to' if name else 'described by'} the model."

    def caption(self) -> str:
        """How many images the heatmaps rest on, which ones, and what was left out."""
        images = self.images
        labelled = self._images_counted("labels")
        if self.within is not None and not images.model_only:
            name = images.schema.classes[self.within]
            sentences = [
                f"Over the {labelled:,} labelled {name} among the {images.total:,} {images.noun} "
                f"of {images.owner}."
            ]
        elif labelled == images.total or self.labelled.is_blank:
            sentences = [f"Over {images.total:,} {images.noun} of {images.owner}."]
        else:
            sentences = [
                f"Over {labelled:,} of the {images.total:,} {images.noun} of {images.owner}; the "
                "others have no class or no concepts."
            ]
        stated = images.total if images.model_only else labelled
        if self.predicted and (own := self._images_counted(self.source)) != stated:
            which = "counts {:,}" if self.within is None else "puts {:,} in this class"
            sentences.append(f"The model {which.format(own)}.")
        if self.within is None and (lacking := self._classes_without_concepts()):
            sentences.append(f"Left out, with no concepts: {_listed(lacking)}.")
        return " ".join([*sentences, *images.remarks(self.within), *self._about_patients()])

    def _about_patients(self) -> list[str]:
        """Why the intervals are wider than the numbers of images suggest, if they are."""
        images = self.images
        drawn = self.predicted if images.model_only and self.predicted else self.labelled
        if not (np.asarray(drawn.design_effect) > 1).any():
            return []
        cases = images.case_labels("labels" if drawn is self.labelled else "hard")
        if cases is None or images.patients is None:
            return ["The intervals count a patient's images as one."]
        among = cases.classes >= 0 if self.within is None else cases.classes == self.within
        count = len(np.unique(images.patients[among]))
        return [f"The intervals allow for shared patients or images, of which there are {count:,}."]

    def _images_counted(self, source: str) -> int:
        tables = self.images.tables(source)
        assert tables is not None
        mass = tables.mass * tables.answerable.any(1)
        return round(float(mass.sum() if self.within is None else mass[self.within]))

    def _classes_without_concepts(self) -> list[str]:
        """Return the classes whose concepts the model never learned and nobody has labelled."""
        images, labels = self.images, self.images.tables("labels")
        assert labels is not None
        described = np.array(images.schema.classes)[labels.answerable.any(1)]
        return [name for name in images.undescribed if name not in described]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
