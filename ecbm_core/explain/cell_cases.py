"""Which images stand behind a heatmap's cell, where the images themselves are at hand.

A cell is a share: of the images that meet its condition, those that have its outcome too. With
labels, each image counts wholly or not at all. With the model's probabilities, each counts by its
chance. Either way the images' weights add up to the cell's numerator and denominator.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ecbm_core.explain.cell_intervals import design_effect
from ecbm_core.explain.heatmaps import KINDS
from ecbm_core.inference.joint import Joint
from ecbm_core.model.tables import heatmap_items
from ecbm_core.schema import UNKNOWN, Array, Schema


class HeatmapCell(NamedTuple):
    """A place in a whole heatmap, before any filter."""

    kind: str  # a key of KINDS
    within: int | None  # the class, for a kind that needs one
    row: int
    column: int


class ImageWeights(NamedTuple):
    """[N] how much each image adds to a cell."""

    counted: Array  # to its numerator
    among: Array  # to its denominator

    @property
    def others(self) -> Array:
        """Of the images that meet the cell's condition and lack its outcome."""
        return np.maximum(self.among - self.counted, 0)

    def raised_over(self, other: "ImageWeights") -> Array:
        """How far each image makes this cell's share higher than the other's."""
        return np.maximum(self.counted - other.counted, other.others - self.others).clip(0)


@dataclass(frozen=True)
class CaseLabels:
    """Each image's labels, or the model's likeliest values. One without a class counts nowhere."""

    schema: Schema
    concepts: Array  # [N, G]
    classes: Array  # [N]

    def without(self, classes: Sequence[str]) -> "CaseLabels":
        """With the images of these classes left out."""
        left_out = np.isin(self.classes, np.flatnonzero(np.isin(self.schema.classes, classes)))
        return CaseLabels(self.schema, self.concepts, np.where(left_out, UNKNOWN, self.classes))

    def weights(self, cell: HeatmapCell) -> ImageWeights:
        rows, columns = self._axes(cell.kind, cell.within)
        return ImageWeights(
            (rows.counted[:, cell.row] & columns.counted[:, cell.column]).astype(float),
            (rows.among[:, cell.row] & columns.among[:, cell.column]).astype(float),
        )

    def design_effects(self, kind: str, within: int | None, patients: Array) -> Array:
        """[rows, columns] how many of a cell's images are worth one independent image."""
        rows, columns = self._axes(kind, within)
        effects = np.ones((rows.among.shape[1], columns.among.shape[1]))
        by_patient = np.argsort(patients, kind="stable")
        for i in range(len(effects)):
            images = by_patient[rows.among[by_patient, i]]
            firsts = np.unique(patients[images], return_index=True)[1]
            if len(firsts) < len(images):
                counted = rows.counted[images, i, None] & columns.counted[images]
                effects[i] = design_effect(
                    np.add.reduceat(counted, firsts, dtype=float),
                    np.add.reduceat(columns.among[images], firsts, dtype=float),
                )
        return effects

    def _axes(self, kind: str, within: int | None) -> tuple[ImageWeights, ImageWeights]:
        """Masks [N, rows] and [N, columns]. A cell has the images of its row and its column."""
        items, shape = heatmap_items(self.schema), KINDS[kind]
        is_in = (self.classes != UNKNOWN if within is None else self.classes == within)[:, None]
        of_class = self.classes[:, None] == np.arange(len(self.schema.classes))
        axes = {
            "classes": ImageWeights(of_class, np.broadcast_to(is_in, of_class.shape)),
            "values": ImageWeights(
                self.schema.one_hot(self.concepts)[:, items] & is_in,
                (self.concepts != UNKNOWN)[:, self.schema.owner[items]] & is_in,
            ),
        }
        rows = axes[shape.rows]
        if shape.is_conditional:
            rows = ImageWeights(rows.counted, rows.counted)
        return rows, axes[shape.columns]


class HeatmapNames(NamedTuple):
    """1 where one of a model's names stands for one of a heatmap's. Several may stand for one."""

    values: Array  # [the model's K, I]
    classes: Array  # [the model's Y, Y]; all 0 for a class that is left out

    @classmethod
    def identity(cls, schema: Schema, left_out: Sequence[str] = ()) -> "HeatmapNames":
        """For a heatmap in the model's own names."""
        classes = np.diag(~np.isin(schema.classes, left_out)).astype(float)
        return cls(np.eye(schema.n_values)[:, heatmap_items(schema)], classes)


def expected_weights(joint: Joint, cell: HeatmapCell, names: HeatmapNames) -> ImageWeights:
    """Each image's chance, under the model, of being in a cell's numerator and its denominator."""
    shape = KINDS[cell.kind]
    classes = names.classes.sum(1) if cell.within is None else names.classes[:, cell.within]
    values: list[Array] = []
    among: list[Array] = []
    classes_among = classes
    axes = (shape.rows, cell.row, shape.is_conditional), (shape.columns, cell.column, False)
    for axis, place, is_condition in axes:
        if axis == "classes":
            classes = names.classes[:, place]
            classes_among = classes if is_condition else classes_among
            continue
        values.append(own := np.flatnonzero(names.values[:, place]))
        if is_condition:
            among.append(own)
        elif joint.schema.conditions:  # the concept applies: it has any of its values
            among.append(np.flatnonzero(np.isin(joint.schema.owner, joint.schema.owner[own])))
    return ImageWeights(_chance(joint, values, classes), _chance(joint, among, classes_among))


def _chance(joint: Joint, values: Sequence[Array], classes: Array) -> Array:
    """[B] the chance of one value from each of `values` (places among the K), and one of the
    `classes` (a mask)."""
    schema, total = joint.schema, np.zeros(len(joint))
    for places in itertools.product(*values):
        distinct = np.unique(places).astype(int)
        owners = schema.owner[distinct]
        if len(set(owners)) == len(owners):  # two values of one concept exclude each other
            answers = joint.no_answers()
            answers[:, owners] = distinct - schema.starts[owners]
            if (schema.possible(answers[0], UNKNOWN) == answers[0]).all():
                total += np.exp(joint.log_prob(answers)) @ classes
    return total
