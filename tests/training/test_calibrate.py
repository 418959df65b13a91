"""Calibration finds the weights that the labels were drawn with, and rules that meet their aims."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from ecbm_core.evaluation import rule_effects
from ecbm_core.model.manifest import Rules
from ecbm_core.model.report import Effort, Propagation
from ecbm_core.networks import neural
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import UNKNOWN
from ecbm_core.training.calibrate import Fold, as_held_out, choose_rules, fit_weights, set_weights
from tests.support.brute_force import WIDTH, all_states
from tests.support.random_models import make_schema, random_data, random_energies

SCHEMA = make_schema([2, 3, 2], 3)


def closed_form(class_weight=1.0, concept_weight=1.0):
    """The same energies each time, but for their weights."""
    energies = random_energies(SCHEMA, EnergySpec(features=WIDTH, components=2))
    set_weights(energies, {"class_weight": class_weight, "concept_weight": concept_weight})
    return energies


def neural_energies(of_image=1.0, of_global=0.01):
    """Likewise, and strong enough that the grid's weights can be told apart."""
    energies = random_energies(SCHEMA, EnergySpec(kind="neural", features=WIDTH, hidden=8), scale=2)
    with torch.no_grad():
        energies.global_out.weight *= 4
    weights = {"class_weight": of_image, "concept_weight": of_image, "global_weight": of_global}
    set_weights(energies, weights)
    return energies


def drawn_from(energies, images, seed=0):
    """Random features, with labels drawn from p(c, y | x)."""
    data = random_data(SCHEMA, images, WIDTH, seed)
    joint = Solver(energies).joint(data.features)
    states = all_states(SCHEMA)
    log_p = np.stack([joint.log_prob(np.tile(state, (images, 1))) for state in states], axis=1)
    noisy = log_p + np.random.default_rng(seed).gumbel(size=log_p.shape)  # its largest is a draw
    s, y = np.unravel_index(noisy.reshape(images, -1).argmax(1), log_p.shape[1:])
    return replace(data, concepts=states[s], classes=y)


def predicted_by(energies, images):
    """Random features, labelled with what the energies predict."""
    data = random_data(SCHEMA, images, WIDTH)
    belief = Solver(energies).joint(data.features).prediction()
    return replace(data, concepts=SCHEMA.best(belief.concepts), classes=belief.classes.argmax(1))


def calibrated(energies, data):
    fit_weights(energies, [Fold(energies, data)])
    return energies


def test_the_closed_form_recovers_each_weight():
    truth = closed_form(class_weight=0.5, concept_weight=[3.0, 1.5, 2.0])
    found = calibrated(closed_form(), drawn_from(truth, 3000))
    np.testing.assert_allclose(found.class_weight, 0.5, rtol=0.2)
    np.testing.assert_allclose(found.concept_weight, [3.0, 1.5, 2.0], rtol=0.2)


def test_every_fold_counts_and_gets_the_same_weights_as_the_final_energies():
    folds = [
        Fold(closed_form(), drawn_from(closed_form(class_weight=0.3), 600, seed=1)),
        Fold(closed_form(), drawn_from(closed_form(class_weight=4.0), 600, seed=2)),
    ]
    final = closed_form(class_weight=9.0, concept_weight=9.0)
    fit_weights(final, folds)
    assert 0.7 < final.class_weight < 2.5
    for fold in folds:
        assert fold.energies.class_weight == final.class_weight
        assert torch.equal(fold.energies.concept_weight, final.concept_weight)


def test_an_image_that_says_nothing_of_the_class_leaves_the_base_rates():
    shares = np.array([0.8, 0.15, 0.05])
    energies = closed_form()
    energies.theta_logits.data.zero_()
    energies.head.bias.data[:3] = torch.tensor(np.log(shares))
    data = drawn_from(energies, 2000)
    data = replace(data, classes=np.random.default_rng(1).choice(3, 2000, p=shares))
    fit_weights(energies, [Fold(energies, data)], np.log(shares))
    predicted = Solver(energies).joint(data.features).prediction().classes
    assert energies.class_weight < 0.15
    np.testing.assert_allclose(predicted.mean(0), shares, atol=0.02)


def test_with_few_images_the_concepts_weights_stay_together():
    data = drawn_from(closed_form(concept_weight=[0.1, 3.0, 3.0]), 10)
    weights = calibrated(closed_form(), data).concept_weight
    assert weights.max() < 1.5 * weights.min()


def test_a_few_images_without_a_mistake_do_not_make_the_model_certain():
    found = calibrated(closed_form(), predicted_by(closed_form(class_weight=50.0), 4))
    assert 1 < found.class_weight < 4


def test_many_images_without_a_mistake_give_a_bounded_weight():
    found = calibrated(closed_form(), predicted_by(closed_form(class_weight=1000.0), 3000))
    assert 10 < found.class_weight < 21


@pytest.mark.parametrize(("of_image", "of_global"), [(0.5, 1.0), (1.0, 0.3)])
def test_the_neural_grid_finds_the_likeliest_weights(of_image, of_global):
    data = drawn_from(neural_energies(of_image, of_global), 2000)
    found = calibrated(neural_energies(), data)
    np.testing.assert_allclose(found.class_weight, of_image)
    np.testing.assert_allclose(found.concept_weight, of_image)
    np.testing.assert_allclose(found.global_weight, of_global)


def test_the_neural_grid_learns_from_classes_alone():
    data = drawn_from(neural_energies(0.5, 1.0), 2000)
    data.concepts[:] = UNKNOWN
    np.testing.assert_allclose(calibrated(neural_energies(), data).global_weight, 1.0)


@pytest.mark.parametrize("unlabelled", ["concepts", "classes"])
def test_without_an_exact_sum_the_most_accurate_weights_win(monkeypatch, unlabelled):
    monkeypatch.setattr(neural, "MAX_STATES", 0)
    data = predicted_by(neural_energies(of_global=1.0), 40)
    getattr(data, unlabelled)[:] = UNKNOWN
    np.testing.assert_allclose(calibrated(neural_energies(), data).global_weight, 1.0)


@pytest.fixture
def held_out():
    return as_held_out([Fold(closed_form(), drawn_from(closed_form(), 300))])


def pretend_margins(monkeypatch, repaired, broken):
    """Both are counts by margin; any other margin repairs and breaks nothing."""

    def propagation(chunks, margins):
        return [
            Propagation(
                corrections=50,
                others_wrong=50,
                repaired=repaired.get(margin, 0),
                broken=broken.get(margin, 0),
            )
            for margin in margins
        ]

    monkeypatch.setattr(rule_effects, "propagation", propagation)


def pretend_stops(monkeypatch, labels_right):
    """`labels_right` is a function of the margin and the stop."""

    def effort(chunks, margin, stops):
        return [Effort(answers=1, labels_right=labels_right(margin, stop)) for stop in stops]

    monkeypatch.setattr(rule_effects, "effort", effort)


def test_breaking_a_value_costs_more_than_repairing_one_gains(held_out, monkeypatch):
    pretend_margins(monkeypatch, repaired={0.2: 20, 0.4: 10, 0.8: 5}, broken={0.2: 10, 0.4: 2})
    assert choose_rules(held_out).margin == 0.4


def test_only_the_margins_offered_are_tried(held_out, monkeypatch):
    pretend_margins(monkeypatch, repaired={0.4: 10, 0.8: 5}, broken={})
    assert choose_rules(held_out, (0.7, 0.8)).margin == 0.8


def test_the_default_margin_wins_a_tie(held_out, monkeypatch):
    pretend_margins(monkeypatch, repaired={}, broken={})
    assert choose_rules(held_out).margin == Rules().margin


def test_the_stop_is_judged_with_the_chosen_margin(held_out, monkeypatch):
    pretend_margins(monkeypatch, repaired={0.3: 1}, broken={})
    pretend_stops(monkeypatch, lambda margin, stop: 1 if stop > 0.499 + margin else 0)
    assert choose_rules(held_out) == Rules(margin=0.3, stop=0.8)


def test_if_no_stop_is_good_enough_nearly_everything_is_asked(held_out, monkeypatch):
    pretend_stops(monkeypatch, lambda margin, stop: 0.98)
    assert choose_rules(held_out).stop == 0.9999


def test_the_stop_leaves_99_percent_of_labels_right_and_asks_no_more(held_out):
    rules = choose_rules(held_out)
    stops = [rules.stop - 0.005, rules.stop]
    lower, chosen = rule_effects.effort(held_out.chunks(), rules.margin, stops)
    assert lower.labels_right < 0.991 <= chosen.labels_right
