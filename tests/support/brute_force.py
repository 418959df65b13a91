"""p(c, y | x) by writing out every state, and small random models to check against it."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from hypothesis import strategies as st
from torch.nn.functional import normalize

from ecbm_core.data.dataset import Dataset
from ecbm_core.networks.energies import Energies
from ecbm_core.networks.neural import NeuralEnergies
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import UNKNOWN, Array
from tests.support.random_models import make_schema, random_data, random_energies, random_model

WIDTH = 5  # features per image
KINDS = ["closed-form", "neural"]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=3e-5)


@dataclass(frozen=True)
class ThreeEnergies:
    """Of one (x, c, y)."""

    e_class: torch.Tensor
    e_concept: torch.Tensor  # [G]
    e_global: torch.Tensor


def table_2(net, z, c, y):
    """The paper's three networks, written out."""
    u = net.class_embedding[y]
    v = net.concept_embedding[net.schema.starts + c]
    z_class = net.class_in(z)
    z_concept = net.concept_in(z)
    projected = v.flatten() @ net.project.flatten(0, 1)
    gated_concepts = torch.relu(z_concept * normalize(v, dim=1) + z_concept)
    return ThreeEnergies(
        e_class=net.class_out(torch.relu(z_class * normalize(u, dim=0) + z_class))[0],
        e_concept=(gated_concepts * net.concept_out).sum(1),
        e_global=net.global_out(torch.relu(u * normalize(projected, dim=0) + u))[0],
    )


def _closed_form(net, z, c, y):
    by_class, by_value = net.image_energies(z[None])
    theta = net.theta()[y][:, np.arange(len(c)), c].double()
    return ThreeEnergies(
        e_class=by_class[0, y],
        e_concept=by_value[0, net.schema.starts + c],
        e_global=-(net.log_pi()[y].exp() * theta.prod(1)).sum().log(),
    )


def _joint_energy(net, z, c, y):
    """Eq. 12."""
    if isinstance(net, NeuralEnergies):
        terms = table_2(net, z, c, y)
        of_global = net.global_weight * terms.e_global
    else:
        terms = _closed_form(net, z, c, y)
        of_global = terms.e_global
    return net.class_weight * terms.e_class + net.concept_weight @ terms.e_concept + of_global


def all_states(schema):
    """[S, G] every concept vector."""
    return np.array(list(itertools.product(*map(range, schema.sizes))))


@torch.no_grad()
def brute_force(energies, features):
    """p(c, y | x) [S, Y], with a row for each of `all_states`."""
    states = all_states(energies.schema)
    joint = np.zeros((len(states), len(energies.schema.classes)))
    for s, y in np.ndindex(joint.shape):
        joint[s, y] = _joint_energy(energies, torch.tensor(features), states[s], y)
    p = np.exp(joint.min() - joint)
    return p / p.sum()


def conditioned(states, p, answers, known_class=UNKNOWN):
    """`p` [S, Y] given the answers [G] and the class."""
    state_fits = ((states == answers) | (answers == UNKNOWN)).all(1)
    class_fits = (np.arange(p.shape[1]) == known_class) | (known_class == UNKNOWN)
    p = p * np.outer(state_fits, class_fits)
    return p / p.sum()


@dataclass(frozen=True)
class SmallModel:
    """Energies, three images, and what is known of each of them."""

    energies: Energies
    data: Dataset
    answers: Array  # [G]
    known_class: int


@st.composite
def small_models(draw, kinds=KINDS, scale=1):
    sizes = draw(st.lists(st.integers(2, 3), min_size=1, max_size=4))
    schema = make_schema(sizes, n_classes=draw(st.integers(2, 3)))
    kind = draw(st.sampled_from(kinds))
    spec = EnergySpec(kind=kind, features=WIDTH, hidden=6, components=draw(st.integers(1, 3)))
    seed = draw(st.integers(0, 1000))
    return SmallModel(
        energies=random_energies(schema, spec, seed, scale),
        data=random_data(schema, 3, WIDTH, seed),
        answers=np.array([draw(st.integers(UNKNOWN, size - 1)) for size in sizes]),
        known_class=draw(st.integers(UNKNOWN, len(schema.classes) - 1)),
    )


def small_case(folder, kind, seed):
    """A case of a random model that is saved in `folder`, and its p(c, y | x)."""
    schema = make_schema([2, 3, 2, 2], 3)
    spec = EnergySpec(kind=kind, features=WIDTH, hidden=6, components=2)
    model = random_model(folder, schema, spec, seed=seed)
    (features,) = random_data(schema, 1, WIDTH, seed).features
    return model.observe_features(features), brute_force(model.solver.energies.cpu(), features)


def case_with_too_many_states(folder):
    """A case of a neural model that only Algorithm 1 can solve."""
    spec = EnergySpec(kind="neural", features=WIDTH, hidden=8)
    model = random_model(folder, make_schema([2] * 30, 4), spec)
    return model.observe_features(np.ones(WIDTH))


def slopes(function, arrays, step=1e-5):
    """The gradient of a function of several arrays, by central differences."""
    arrays = [array.astype(float) for array in arrays]
    found = [np.zeros_like(array) for array in arrays]
    for array, slope in zip(arrays, found, strict=True):
        for place in np.ndindex(array.shape):
            for sign in (1, -1):
                array[place] += sign * step
                slope[place] += sign * function(arrays) / (2 * step)
                array[place] -= sign * step
    return found
