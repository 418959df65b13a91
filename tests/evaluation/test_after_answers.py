"""The class's figures with none, half and all of the concepts answered."""

from dataclasses import replace

import numpy as np
import pytest

from ecbm_core.evaluation.after_answers import after_answers, revealed
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import UNKNOWN
from tests.support.brute_force import WIDTH, all_states
from tests.support.random_models import make_schema, random_data, random_energies

SCHEMA = make_schema([2, 3, 2], 3)


@pytest.fixture
def energies():
    return random_energies(SCHEMA, EnergySpec(features=WIDTH, components=2), scale=2)


@pytest.fixture
def data():
    return random_data(SCHEMA, 60, WIDTH)


def test_more_answers_include_the_fewer_and_only_labels_are_revealed():
    labels = np.array([[0, 1, 1, 0], [1, UNKNOWN, UNKNOWN, 0]] * 20)
    none, half, everything = (revealed(labels, part, seed=3) for part in (0, 0.5, 1))
    assert (none == UNKNOWN).all()
    assert (everything == labels).all()
    assert (half != UNKNOWN).sum(1).tolist() == [2, 1] * 20
    assert ((half == labels) | (half == UNKNOWN)).all()
    assert len(np.unique(half[::2] == UNKNOWN, axis=0)) > 1


def test_the_figures_are_those_of_the_sum_over_all_states(energies, data):
    solver = Solver(energies)
    joint, rows = solver.joint(data.features), np.arange(len(data))
    every = [np.exp(joint.log_prob(np.tile(state, (len(data), 1)))) for state in all_states(SCHEMA)]
    answered = np.exp(joint.log_prob(data.concepts))
    none, _, everything = after_answers([(solver, data)])
    for found, p in [(none, sum(every)), (everything, answered / answered.sum(1, keepdims=True))]:
        is_wrong, is_sure = p.argmax(1) != data.classes, p.max(1) > 0.99
        assert found.log_loss.value == pytest.approx(-np.log(p[rows, data.classes]).mean(), 1e-4)
        assert found.accuracy.value == pytest.approx(1 - is_wrong.mean())
        assert (found.sure, found.sure_and_wrong) == (is_sure.sum(), (is_sure & is_wrong).sum())
    assert everything.sure_and_wrong > 0  # the labels are random


def test_nothing_comes_from_the_image_directly_without_a_class_energy(energies, data):
    energies.class_weight.zero_()
    assert [each.from_image for each in after_answers([(Solver(energies), data)])] == [0, 0, 0]


def test_all_of_it_does_where_the_concepts_say_nothing_of_the_class(energies, data):
    energies.theta_logits.data.zero_()
    shares = [each.from_image for each in after_answers([(Solver(energies), data)])]
    assert shares == pytest.approx([1, 1, 1], abs=1e-4)


def test_images_without_a_class_or_without_concepts_are_left_out(energies, data):
    data.classes[:10] = UNKNOWN
    data.concepts[10:25] = UNKNOWN
    assert {each.images for each in after_answers([(Solver(energies), data)])} == {35}
    unlabelled = replace(data, classes=np.full(len(data), UNKNOWN))
    assert after_answers([(Solver(energies), unlabelled)]) == ()
