"""The exact solvers against a sum over all states, for both kinds of model."""

import numpy as np
from hypothesis import given, settings

from ecbm_core.inference.policies import information
from ecbm_core.networks.solver import Solver
from ecbm_core.schema import UNKNOWN
from tests.support.brute_force import (
    all_states,
    assert_close,
    brute_force,
    conditioned,
    small_models,
)


def for_each_image(model, x):
    return np.array([x] * len(model.data))


def belief_in(joint, model):
    return joint.given(
        for_each_image(model, model.answers), for_each_image(model, model.known_class)
    )


@settings(max_examples=60)
@given(small_models())
def test_props_3_1_a_1_and_a_2(model):
    schema = model.data.schema
    states = all_states(schema)
    joint = Solver(model.energies).joint(model.data.features)
    belief = belief_in(joint, model)
    for i, features in enumerate(model.data.features):
        before = brute_force(model.energies, features)
        p = conditioned(states, before, model.answers, model.known_class)
        assert_close(belief.classes[i], p.sum(0))
        assert_close(belief.concepts[i], p.sum(1) @ schema.one_hot(states))
        s, y = np.unravel_index(p.argmax(), p.shape)
        chances = joint.chance_of(
            belief, for_each_image(model, states[s]), for_each_image(model, y)
        )
        assert_close(chances[i], p.max())


@settings(max_examples=20)
@given(small_models())
def test_a_joint_of_one_image_answers_many_rows_as_a_batch_of_its_copies_does(model):
    schema, features, rng = model.data.schema, model.data.features, np.random.default_rng(0)
    values = rng.integers(UNKNOWN, schema.sizes, (6, len(schema.sizes)))
    classes = rng.integers(UNKNOWN, len(schema.classes), 6)
    alone, copies = (
        Solver(model.energies).joint(features[:1].repeat(count, 0)).given(values, classes)
        for count in (1, 6)
    )
    for name in ("classes", "concepts", "leftover", "log_evidence"):
        assert_close(getattr(alone, name), getattr(copies, name))


@settings(max_examples=40)
@given(small_models(scale=60))
def test_extreme_energies_never_give_nan(model):
    schema = model.data.schema
    belief = belief_in(Solver(model.energies).joint(model.data.features), model)
    assert_close(belief.classes.sum(1), 1)
    assert_close(schema.per_concept(belief.concepts), 1)
    assert np.isfinite(information(schema, belief)).all()
