"""Finding the images that a model's stored heatmaps were summed over. The model keeps none.

A project holds them after training on a table, and a bundled model's data may be on this computer.
Images are taken for the model's own only if their labels add up to exactly its stored table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.shared import blinding, bundled_images
from app.shared.results import results_of
from app.shared.session import Current
from ecbm_core.explain.cell_cases import (
    CaseLabels,
    HeatmapCell,
    HeatmapNames,
    ImageWeights,
    expected_weights,
)
from ecbm_core.explain.image_sets import StoredImages
from ecbm_core.inference.joint import Joint
from ecbm_core.model.tables import count_tables
from ecbm_core.progress import Progress
from ecbm_core.records.questions import CLASS
from ecbm_core.reports.results import Results
from ecbm_core.schema import UNKNOWN, Array


@dataclass(frozen=True)
class HeldOutImages:
    stored: StoredImages
    items: list[int] | list[Path]  # [N] the project's case numbers, or else files
    labels: CaseLabels
    joints: Callable[[], Iterator[tuple[Array, Joint]]]  # with their places among the N

    def weights(self, source: str, cell: HeatmapCell) -> ImageWeights:
        """How much each image adds to a cell of this source's heatmap."""
        if source == "labels":
            return self.labels.weights(cell)
        schema, left_out = self.stored.schema, self.stored.undescribed
        names = HeatmapNames.identity(schema, left_out)
        weights = np.zeros((2, len(self.items)))
        for places, joint in self.joints():
            if source == "energies":
                weights[:, places] = expected_weights(joint, cell, names)
            else:
                belief = joint.prediction()
                classes = schema.best_class(belief.classes)
                shown = schema.applicable(schema.best(belief.concepts), classes)
                said = CaseLabels(schema, shown, classes)
                weights[:, places] = said.without(left_out).weights(cell)
        return ImageWeights(*weights)


def find_held_out(
    current: Current, stored: StoredImages, progress: Progress
) -> HeldOutImages | None:
    """Find the images that a model's stored heatmaps were summed over.

    Return None if they are neither in the project nor among the data on this computer.
    """
    found = _in_project(results_of(current), stored)
    if found and _adds_up(found):
        return found
    found = _in_bundled_data(stored, progress)
    return found if found and _adds_up(found) else None


def _adds_up(found: HeldOutImages) -> bool:
    labels = found.labels
    recount = count_tables(labels.schema, "labels", labels.concepts, labels.classes)
    return bool(np.array_equal(recount.pairs, found.stored.tables("labels").pairs))


def _in_project(results: Results, stored: StoredImages) -> HeldOutImages | None:
    """The cases that are marked with the split, with the labels of the table that brought them."""
    cases, schema = results.cases, stored.schema
    splits = ["train", "val"] if stored.is_cross_validated else [stored.reference]
    among = np.isin(cases.splits, splits)
    if not among.any():
        return None

    def labels_of(question: str, values: tuple[str, ...]) -> Array:
        """[N] as places among the model's own `values`."""
        labels = np.full(len(cases), UNKNOWN)
        codes = {
            v: code
            for v, value in enumerate(values)
            if (code := cases.code(question, value, of_model=True))
        }
        today = {name: cases.questions.by_name[name] for name, _ in codes.values()}
        given = {name: results.truth.from_tables(each) for name, each in today.items()}
        for v, (name, place) in codes.items():
            labels[given[name] == place] = v
        return labels

    def joints() -> Iterator[tuple[Array, Joint]]:
        return results.model.joints(among) if results.model else iter(())

    concepts = np.column_stack([labels_of(each.name, each.values) for each in schema.concepts])
    classes = labels_of(CLASS, schema.classes) if schema.has_classes else 0
    labels = CaseLabels(schema, concepts, np.where(among, classes, UNKNOWN))
    return HeldOutImages(stored, cases.numbers.tolist(), labels.without(stored.undescribed), joints)


def _in_bundled_data(stored: StoredImages, progress: Progress) -> HeldOutImages | None:
    model = stored.model
    found = bundled_images.data_of(model, stored.reference, progress)
    if found is None:
        return None
    blinding.guard_labelled_data()
    data = found.in_terms_of(model.schema)

    def joints() -> Iterator[tuple[Array, Joint]]:
        """The model looks at the images again, which takes a while the first time."""
        from ecbm_core.training.features import as_seen_by  # loads torch

        seen = as_seen_by(model, data, progress)
        place_of = {path: place for place, path in enumerate(data.paths)}
        places = np.array([place_of[path] for path in seen.paths])
        for chunk in model.solver.chunks(seen):
            yield places[: len(chunk.joint)], chunk.joint
            places = places[len(chunk.joint) :]

    labels = CaseLabels(model.schema, data.concepts, data.classes).without(stored.undescribed)
    return HeldOutImages(stored, data.paths, labels, joints)
