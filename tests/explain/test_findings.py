"""The lists and the caption beside a heatmap."""

import numpy as np
import pytest

import ecbm_core
from ecbm_core.errors import EcbmError
from ecbm_core.explain import findings, heatmaps
from ecbm_core.explain.image_sets import Comparison, ImageSet, StoredImages
from ecbm_core.model.tables import count_tables
from tests.support.projects import FIXTURES
from tests.support.random_models import make_schema


class Counted(ImageSet):
    """Labels, and a model's likeliest values, of images that are all in the classes given."""

    owner, noun = "a test", "images"

    def __init__(self, classes, labels, said=None):
        self.schema, self.total = make_schema([2] * labels.shape[1], 2), len(labels)
        self._classes, self._values = classes, {"labels": labels, "hard": said}

    def tables(self, source):
        values = self._values[source]
        return None if values is None else count_tables(self.schema, source, values, self._classes)


def test_a_planted_dependency_leads_and_a_coincidence_does_not():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, (400, 5))
    labels[:, 1] = labels[:, 0] ^ (rng.random(400) < 0.2)
    labels[:, 3:] = np.arange(400)[:, None] == 0  # two rare values, together in one image
    labels[rng.random(labels.shape) < 0.1] = -1
    images = Counted(np.zeros(400, dtype=int), labels)
    for kind in ("concept-concept", "within-class", "joint"):
        comparison = Comparison.of(images, kind, "Class 0", "hard")
        first, *others = findings.strongest_dependencies(comparison, "labels")
        (g, v), (h, w) = divmod(first.row, 2), divmod(first.column, 2)
        assert {g, h} == {0, 1}
        given, other = (labels[(labels[:, g] == k) & (labels[:, h] >= 0), h] for k in (v, 1 - v))
        assert first.figures == (
            f"{(given == w).mean():.0%} of {len(given)}, "
            f"against {(other == w).mean():.0%} of the other {len(other)}"
        )
        assert all({each.row // 2, each.column // 2} != {0, 1} for each in others)


def test_a_dependency_of_the_class_is_given_both_ways_round():
    classes = np.repeat([0, 1], [30, 10])
    images = Counted(classes, (np.arange(40) >= 28).astype(int)[:, None])
    expected = {
        "class-concept": ("Class 1 → Concept 0: yes", "100% of 10, against 7% of the other 30"),
        "concept-class": ("Concept 0: yes → Class 1", "83% of 12, against 0% of the other 28"),
    }
    for kind, words in expected.items():
        found = findings.strongest_dependencies(Comparison.of(images, kind, None, "hard"), "labels")
        assert words in [each[2:] for each in found]


def test_the_largest_differences_come_first_unless_they_rest_on_few_images():
    classes, labels = np.repeat([0, 1], [100, 2]), np.zeros((102, 3), dtype=int)
    said = labels.copy()
    said[:3, 0] = said[:40, 1] = said[100:, 2] = 1
    comparison = Comparison.of(Counted(classes, labels, said), "class-concept", source="hard")
    assert [each[2:] for each in findings.largest_differences(comparison)] == [
        ("Class 0 → Concept 1: yes", "model 40%, labels 0% of 100"),
        ("Class 0 → Concept 0: yes", "model 3%, labels 0% of 100; may be chance"),
        ("Class 1 → Concept 2: yes", "model 100%, labels 0% of 2; few images"),
    ]


def test_a_caption_gives_the_figures_of_its_own_images():
    model = ecbm_core.load("blood-cells")
    for split, report in model.manifest.reports.items():
        caption = Comparison.of(StoredImages(model, split), "class-concept").caption()
        assert f"gets {report.concept_accuracy.value:.1%} of their concepts right" in caption
        assert "no concepts: Immature granulocyte, Erythroblast, Platelet." in caption
    within = Comparison.of(StoredImages(model), "within-class", "Basophil").caption()
    assert within.startswith("Over the 125 labelled Basophil among the 1,252 validation images")
    assert "%" not in within


def test_a_class_without_concepts_has_no_panel_and_says_why():
    comparison = Comparison.of(StoredImages(ecbm_core.load("blood-cells")), "joint", "Platelet")
    assert comparison.panels == {}
    with pytest.raises(EcbmError, match="Platelet without concepts"):
        comparison.panel("energies")


@pytest.mark.parametrize("folder", ["format-1/home/models/neural", "format-2-model/model"])
def test_stored_models_get_counts_and_intervals_from_the_tables_that_they_hold(folder):
    images = StoredImages(ecbm_core.load(FIXTURES / folder))
    commonest = images.schema.classes[images.tables("energies").mass.argmax()]
    for kind in heatmaps.KINDS:
        panels = Comparison.of(images, kind, commonest).panels
        assert list(panels) == ["energies", "labels", "difference"]
        for panel in panels.values():
            value, low, high = (each[np.isfinite(panel.values)] for each in panel.interval)
            assert ((low <= value) & (value <= high) & (low < high)).all()
    by_class = Comparison.of(images, "class-concept").labelled
    assert by_class.support[:, 0].sum() == images.total
