"""Both fitters let the values of an ordered question learn from their neighbours."""

import numpy as np
import pytest

from ecbm_core.data.dataset import Dataset
from ecbm_core.inference.order import smoother
from ecbm_core.inference.shrinkage import SharedTerms, Terms
from ecbm_core.labelling.learning import head
from ecbm_core.labelling.learning.start import DEFAULT_STRENGTHS, Start
from ecbm_core.networks.solver import Solver
from ecbm_core.schema import UNKNOWN, Concept, Schema
from ecbm_core.training import learners, loop
from ecbm_core.training.launch import start_fabric
from ecbm_core.training.settings import Settings
from tests.support.brute_force import slopes

STEPS = tuple("12345678")


def graded(ordered):
    """One of twelve features gives both the class and a grade; 40 cases are for training."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 12)).astype(np.float32)
    labels = (4 + 2 * features[:, :1] + rng.normal(0, 0.7, (600, 2))).clip(0, 7).astype(int)
    grade = Concept(name="grade", values=STEPS, ordered=ordered)
    schema = Schema(concepts=(grade,), classes=STEPS, class_is_ordered=ordered)
    splits = np.where(np.arange(600) < 40, "train", "test")
    return Dataset("graded", schema, labels[:, :1], labels[:, 1], splits, features=features)


def in_numpy(train, features):
    schema = train.schema
    start = Start(schema, None, np.full(16, UNKNOWN), np.zeros((8, 1)), np.zeros((8, 1, 8)))
    allowed = np.hstack([np.eye(8, dtype=bool)[train.classes], schema.one_hot(train.concepts)])
    examples = head.Examples(train.vectors / 12**0.5, np.zeros(allowed.shape), allowed)
    penalties = start.penalties(12, DEFAULT_STRENGTHS)
    fitted = head.fit(schema, start.head(examples, examples.offsets), penalties, examples)
    energies = -fitted.logits(schema, features / 12**0.5, 0)
    return fitted.prior(schema).joint(schema, *np.hsplit(energies, [8]))


def in_torch(train, features):
    settings = Settings(hidden=8, epochs=60, lr=5e-3)
    energies, _ = learners.new_energies(train, 12, settings)
    names = set(energies.state_dict())
    loop.fit(start_fabric(), loop.Learner(energies), train, None, settings)
    assert set(energies.state_dict()) == names
    return Solver(energies).joint(features)


@pytest.mark.parametrize("fitter", [in_numpy, in_torch])
def test_the_order_makes_new_labels_likelier(fitter):
    def losses(data):
        test = data.split("test")
        belief = fitter(data.split("train"), test.vectors).prediction()
        of_class = belief.classes[np.arange(len(test)), test.classes]
        return -np.log([of_class, data.schema.pick(belief.concepts, test.concepts)[:, 0]]).mean(1)

    assert (losses(graded(True)) < losses(graded(False)) - 0.02).all()


def test_smoothing_keeps_constants_and_leaves_two_values_alone():
    np.testing.assert_allclose(smoother(2), np.eye(2), atol=1e-12)
    np.testing.assert_allclose(smoother(6) @ np.ones(6), 1)


def test_the_gradient_goes_back_through_the_smoothing():
    rng = np.random.default_rng(0)
    scale = Concept(name="grade", values=STEPS[:4], ordered=True)
    schema = Schema(
        concepts=(Concept(name="halo"), scale), classes=STEPS[:3], class_is_ordered=True
    )
    shared = SharedTerms(schema, np.zeros((3, 2)), rng.normal(size=(3, 2, 6)))
    terms = [rng.normal(size=each.shape) for each in shared.filled(0, 0, 0, 0)]
    by_pi, weights = rng.normal(size=(3, 2)), rng.normal(size=(3, 2, 6))

    def loss(terms):
        pi, log_theta = shared.logits(Terms(*terms))
        return (by_pi * pi).sum() + (weights * log_theta).sum()

    log_theta = shared.logits(Terms(*terms))[1]
    by_theta = weights - np.exp(log_theta) * schema.per_concept(weights)[..., schema.owner]
    for found, expected in zip(
        shared.gradient(log_theta, by_pi, by_theta), slopes(loss, terms), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-6)
