"""A heatmap's counts, intervals and cases, against counting one image at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.stats import binomtest

from ecbm_core.explain import heatmaps
from ecbm_core.explain.cell_cases import CaseLabels, HeatmapCell, HeatmapNames, expected_weights
from ecbm_core.explain.cell_intervals import design_effect, difference, wilson
from ecbm_core.model.tables import Tables, build_tables, count_tables
from ecbm_core.networks.solver import Solver
from tests.support.brute_force import assert_close, small_models
from tests.support.random_models import make_schema, random_data

SCHEMA = make_schema([2, 3, 2], 3)
VALUES = [(g, v) for g, size in enumerate(SCHEMA.sizes) for v in range(size)]


def gappy_labels(n=60):
    rng = np.random.default_rng(0)
    return rng.integers(-1, SCHEMA.sizes, (n, 3)), rng.integers(-1, 3, n)


def by_hand(kind, i, j, concepts, y):
    """Whether one image is in a cell's numerator, and in its denominator. The class is 1."""

    def has(k):
        return concepts[VALUES[k][0]] == VALUES[k][1]

    def could(k):
        return concepts[VALUES[k][0]] >= 0

    match kind:
        case "class-concept":
            return y == i and has(j), y == i and could(j)
        case "concept-class":
            return has(i) and y == j, has(i) and y >= 0
        case "joint":
            return y == 1 and has(i) and has(j), y == 1 and could(i) and could(j)
    is_in = y == 1 if kind == "within-class" else y >= 0
    return is_in and has(i) and has(j), is_in and has(i) and could(j)


@pytest.mark.parametrize("kind", heatmaps.KINDS)
def test_a_cell_of_labels_opens_exactly_the_images_that_it_counts(kind):
    concepts, classes = gappy_labels()
    heatmap = heatmaps.heatmap(count_tables(SCHEMA, "labels", concepts, classes), kind, "Class 1")
    cases = CaseLabels(SCHEMA, concepts, classes)
    within = 1 if heatmaps.KINDS[kind].needs_class else None
    for i, j in np.ndindex(heatmap.values.shape):
        images = zip(concepts, classes, strict=True)
        expected = np.array([by_hand(kind, i, j, *image) for image in images]).T
        np.testing.assert_array_equal(cases.weights(HeatmapCell(kind, within, i, j)), expected)
        k, n = expected.sum(1).tolist()
        if n == 0:
            assert np.isnan([each[i, j] for each in heatmap.interval]).all()
            continue
        assert (heatmap.counts[i, j], heatmap.support[i, j]) == pytest.approx((k, n))
        scipys = binomtest(k, n).proportion_ci(method="wilson")
        found = [each[i, j] for each in heatmap.interval]
        assert found == pytest.approx([k / n, scipys.low, scipys.high], abs=1e-6)


@settings(max_examples=10)
@given(small_models())
def test_the_images_chances_add_up_to_the_models_cell(model):
    schema, chunks = model.data.schema, list(Solver(model.energies).chunks(model.data))
    tables, names = build_tables(schema, chunks)["energies"], HeatmapNames.identity(schema)
    for kind, shape in heatmaps.KINDS.items():
        heatmap = heatmaps.heatmap(tables, kind, schema.classes[-1])
        within = len(schema.classes) - 1 if shape.needs_class else None
        cells = np.argwhere(np.isfinite(heatmap.values))
        for i, j in np.random.default_rng(0).permutation(cells)[:6]:
            cell = HeatmapCell(kind, within, i, j)
            weights = np.hstack([expected_weights(each.joint, cell, names) for each in chunks])
            assert_close(weights.sum(1), np.array([heatmap.counts[i, j], heatmap.support[i, j]]))


def covered(interval, truth):
    return ((interval.low <= truth) & (truth <= interval.high)).mean()


@pytest.mark.parametrize("n", [8, 40, 300])
def test_the_intervals_cover_the_true_share(n):
    rng = np.random.default_rng(0)
    truth, other = rng.uniform(0.02, 0.98, (2, 4000))
    labels = wilson(rng.binomial(n, truth) / n, np.full(4000, n))
    assert 0.94 < covered(labels, truth) < 0.97
    others = wilson(rng.binomial(n, other) / n, np.full(4000, n))
    assert 0.94 < covered(difference(labels, others), truth - other) < 0.97

    # A mean of probabilities varies less than a count, and so does a gap on the same images.
    chances = rng.beta(truth / 2, (1 - truth) / 2, (n, 4000))
    model = wilson(chances.mean(0), np.full(4000, n))
    drawn = wilson((rng.random(chances.shape) < chances).mean(0), np.full(4000, n))
    assert covered(model, truth) > 0.95
    assert covered(difference(model, drawn), 0) > 0.95


@pytest.mark.parametrize(("patients", "alike"), [(5, 0.3), (25, 0.05), (25, 0.3), (25, 0.9)])
def test_the_intervals_allow_for_a_patients_images_being_alike(patients, alike):
    rng = np.random.default_rng(0)
    truth, spread = rng.uniform(0.05, 0.95, 3000), 1 / alike - 1
    images = rng.integers(1, 40, (patients, 3000))
    counts = rng.binomial(images, rng.beta(truth * spread, (1 - truth) * spread, images.shape))
    shares, total = counts.sum(0) / images.sum(0), images.sum(0)
    assert covered(wilson(shares, total), truth) < 0.9
    held = covered(wilson(shares, total, design_effect(counts, images)), truth)
    assert 0.93 < held < (0.99 if patients > 5 else 0.999)  # five say little of how alike they are


def test_copies_of_an_image_make_no_interval_narrower():
    concepts, classes = gappy_labels(300)
    copies = CaseLabels(SCHEMA, np.tile(concepts, (4, 1)), np.tile(classes, 4))
    for kind, shape in heatmaps.KINDS.items():
        within = 1 if shape.needs_class else None
        assert copies.design_effects(kind, within, np.tile(np.arange(300), 4)) == pytest.approx(4)


def test_stored_sums_remember_that_patients_have_several_images(birds_model):
    data = random_data(birds_model.schema, 40, birds_model.manifest.energies.features)

    def interval(data, patients):
        sums = build_tables(data.schema, birds_model.solver.chunks(data), patients)["labels"]
        stored = Tables(data.schema, "labels", **sums.arrays())
        return np.array(heatmaps.concept_concept(stored).interval)

    patients = np.tile(np.arange(40), 3)
    assert_close(interval(data.take(patients), patients), interval(data, None))
