"""Conditional concepts, against a sum over all states of random forms."""

import itertools

import numpy as np
import pytest
import torch

from ecbm_core.errors import ModelError, SchemaError
from ecbm_core.explain import reasons
from ecbm_core.labelling.learning import head
from ecbm_core.model.case import Case
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.predictions.output_map import output_map
from ecbm_core.records.form import of_schema
from ecbm_core.schema import UNKNOWN, Concept, Condition, Schema
from tests.support.brute_force import WIDTH, all_states, assert_close, brute_force
from tests.support.forms import LESION_SCHEMA, random_schema
from tests.support.random_models import random_energies, random_model

SPEC = EnergySpec(features=WIDTH, components=2)


def as_seen(schema, state, y):
    """A state with UNKNOWN for what is switched off, by following the conditions' names."""
    values = {"": schema.classes[y]} | schema.decode(state)
    parents = {concept.name: concept.only_if for concept in schema.concepts}

    def applies(name):
        only_if = parents.get(name)
        return not only_if or (
            values[only_if.question] in only_if.values and applies(only_if.question)
        )

    return np.where([applies(name) for name in schema.names], state, UNKNOWN)


class Form:
    """A random form and model, two images, and each outcome [S] with its probability [2, S]."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.schema = schema = random_schema(self.rng)
        self.energies = random_energies(schema, SPEC, seed)
        self.features = self.rng.normal(size=(2, WIDTH)).astype(np.float32)
        outcomes = list(itertools.product(all_states(schema), range(len(schema.classes))))
        self.values = np.array([as_seen(schema, *each) for each in outcomes])
        self.classes = np.array([y for _, y in outcomes])
        self.p = np.array([brute_force(self.energies, x).ravel() for x in self.features])

    def some_answers(self):
        """Part of a possible outcome."""
        s = self.rng.integers(len(self.classes))
        values = np.where(self.rng.random(self.values.shape[1]) < 0.5, self.values[s], UNKNOWN)
        return values, self.classes[s] if self.rng.random() < 0.3 else UNKNOWN

    def fits(self, values, y):
        has_values = ((self.values == values) | (values == UNKNOWN)).all(1)
        return has_values & ((self.classes == y) | (y == UNKNOWN))


@pytest.fixture(scope="module", params=range(12))
def form(request):
    return Form(request.param)


@pytest.mark.parametrize("images", [[0, 1], [0]])
def test_the_sums_after_answers_equal_brute_force(form, images):
    schema, joint = form.schema, Solver(form.energies).joint(form.features[images])
    for _ in range(10):
        values, classes = map(np.array, zip(form.some_answers(), form.some_answers(), strict=True))
        belief, log_prob = joint.given(values, classes), joint.log_prob(values)
        for row in range(2):
            before = form.p[images[row % len(images)]]
            by_class = np.bincount(form.classes, before * form.fits(values[row], UNKNOWN))
            assert_close(np.exp(log_prob[row]), by_class)
            p = before * form.fits(values[row], classes[row])
            assert_close(belief.log_evidence[row], np.log(p.sum()))
            p /= p.sum()
            assert_close(belief.classes[row], np.bincount(form.classes, p))
            applies = p @ (form.values != UNKNOWN)
            assert_close(belief.applies[row], applies)
            can_apply = applies[schema.owner] > 0
            expected = (p @ schema.one_hot(form.values))[can_apply] / applies[schema.owner][
                can_apply
            ]
            assert_close(belief.concepts[row, can_apply], expected)


def test_pairs_and_whole_vectors_equal_brute_force(form):
    schema, joint = form.schema, Solver(form.energies).joint(form.features)
    items, p = np.arange(schema.n_values), form.p.sum(0)
    has_value, applies = schema.one_hot(form.values), form.values != UNKNOWN
    events = np.append(items, len(items) + schema.conditions.gate_of % len(schema.conditions.shuts))
    sums = joint.gate_sums(items, len(schema.classes))[:, events[:, None], events]
    for y in range(len(schema.classes)):
        occurs, of_class = np.hstack([has_value, applies]), p * (form.classes == y)
        assert_close(sums[y], (occurs.T * of_class) @ occurs)
        vectors = np.unique(form.values[form.classes == y], axis=0)
        expected = [of_class[(form.values == vector).all(1)].sum() for vector in vectors]
        assert_close(joint.vector_sums(vectors, y), expected)
    assert_close(joint.pooled_pair_sums(items), (has_value.T * p) @ has_value)


def test_both_fitters_have_the_exact_loss(form):
    schema, energies = form.schema, form.energies
    e_class, e_concept = Solver(energies).image_energies(form.features)
    outputs = len(schema.classes) + schema.n_values
    pi, theta = (x.detach().double().numpy() for x in (energies.pi_logits, energies.theta_logits))
    gain = np.zeros(1 + len(schema.concepts))
    same = head.Head(np.eye(outputs), np.zeros(outputs), gain, pi, theta)
    logits = -np.hstack([e_class, e_concept])
    for _ in range(5):
        answers = [form.some_answers(), form.some_answers()]
        expected = [-np.log(p @ form.fits(*each)) for p, each in zip(form.p, answers, strict=True)]
        values, classes = map(np.array, zip(*answers, strict=True))
        in_torch = energies.loss(*map(torch.tensor, (form.features, values, classes)))
        assert_close(in_torch.detach(), expected)
        allowed = output_map(schema, of_schema(schema)).allowed(np.column_stack([classes, values]))
        examples = head.Examples(logits, 0 * logits, allowed)
        assert_close(head.loss(schema, same, examples)[0], sum(expected))


@pytest.mark.parametrize("solver", ["exact", "gradient"])
def test_a_posterior_shows_only_what_is_possible(form, solver, tmp_path):
    schema = form.schema
    case = random_model(tmp_path / "model", schema, SPEC).observe_features(form.features[0])
    for _ in range(10 if solver == "exact" else 1):
        values, y = form.some_answers()
        known = None if y == UNKNOWN else schema.classes[y]
        post = case.posterior(schema.decode(values), known_class=known, solver=solver)
        assert ((form.values == post.shown).all(1) & (form.classes == post.shown_class)).any()
        assert (post.shown == values)[values != UNKNOWN].all()
        for name, value in post.values.items():
            assert (value is None) == (post.sources[name] == "not applicable")
        assert post.next_question is None or post.values[post.next_question] is not None


@pytest.mark.parametrize("kind", ["closed-form", "neural"])
def test_a_flat_model_follows_conditions_and_gives_reasons(form, kind, tmp_path):
    schema = form.schema
    plain = [Concept(name=each.name, values=each.values) for each in schema.concepts]
    spec = EnergySpec(kind=kind, features=WIDTH, hidden=4)
    model = random_model(tmp_path / "model", Schema(concepts=plain, classes=schema.classes), spec)
    case = Case(model, form.features[0], schema=schema)
    for _ in range(3):
        answers = form.some_answers()[0]
        post = case.posterior(schema.decode(answers))
        assert ((form.values == post.shown).all(1) & (form.classes == post.shown_class)).any()
        weighed = reasons.evidence(case, post)
        assert list(weighed.concepts) == list(schema.decode(post.shown))
        assert np.isfinite([weighed.total, *weighed.concepts.values()]).all()
        if flip := reasons.fewest_changes(case, post):
            changes = schema.encode(flip.changes)
            changed = schema.possible(np.where(changes == UNKNOWN, answers, changes), UNKNOWN)
            assert case.posterior(schema.decode(changed)).top_class == flip.new_class


def test_labels_are_impossible_exactly_if_no_outcome_has_them(form):
    schema = form.schema
    for _ in range(50):
        values = form.rng.integers(UNKNOWN, schema.sizes)
        y = form.rng.integers(UNKNOWN, len(schema.classes))
        kept = schema.possible(values, y)
        assert (kept == values).all() == form.fits(values, y).any()
        assert form.fits(kept, y).any()


@pytest.fixture(scope="module")
def lesion(tmp_path_factory):
    model = random_model(tmp_path_factory.mktemp("lesion") / "model", LESION_SCHEMA, SPEC)
    return model.observe_features(np.ones(WIDTH))


def test_a_list_answers_a_question_of_several_values(lesion):
    post = lesion.posterior({"Edge": ["angular"]})
    assert post.values["edge::angular"] == "yes"
    assert post.values["edge::spiculated"] == "no"
    assert post.concepts["margin"] == pytest.approx({"circumscribed": 0, "not circumscribed": 1})
    assert lesion.posterior({"edge": []}).values["edge::angular"] == "no"
    with pytest.raises(SchemaError, match="'lobed' is not a value of edge"):
        lesion.posterior({"edge": ["lobed"]})
    with pytest.raises(SchemaError, match="'margin' has one value"):
        lesion.posterior({"margin": ["circumscribed"]})


def test_a_question_that_is_off_has_no_value_and_no_probability(lesion):
    post = lesion.posterior({"margin": "circumscribed", "edge": None})
    off = {"value": None, "probabilities": {}, "source": "not applicable"}
    assert post.to_dict()["concepts"]["edge::angular"] == off
    assert post.probability({"edge::angular": "no"}, "benign") == 0
    everything = lesion.posterior(post.values, known_class=post.top_class)
    assert everything.confidence == pytest.approx(1)
    with pytest.raises(SchemaError, match="'edge' applies only if margin is not circumscribed"):
        lesion.posterior({"margin": "circumscribed", "edge": ["spiculated"]})


def test_a_parent_is_asked_before_its_child(tmp_path):
    for seed in range(6):
        model = random_model(tmp_path / str(seed), LESION_SCHEMA, SPEC, seed=seed)
        case, answers = model.observe_features(np.ones(WIDTH)), {}
        while name := (post := case.posterior(answers)).next_question:
            assert "margin" in answers or not name.startswith("edge")
            answers[name] = post.values[name]


def test_an_ordered_question_shows_its_median():
    scale = Concept(name="category", values=("2", "3", "4", "5"), ordered=True)
    schema = Schema(
        concepts=(Concept(name="halo"), scale), classes=tuple("abc"), class_is_ordered=True
    )
    assert schema.best(np.array([0.4, 0.6, 0.0, 0.4, 0.3, 0.3])).tolist() == [1, 2]
    assert schema.best_class(np.array([0.45, 0.15, 0.4])) == 1


@pytest.mark.parametrize(
    ("parent", "value", "why"),
    [("b", "yes", "circle"), ("b", "maybe", "unknown value"), ("c", "yes", "unknown value")],
)
def test_a_schema_refuses_conditions_that_cannot_be_followed(parent, value, why):
    first = Concept(name="a", only_if=Condition(question=parent, values=(value,)))
    second = Concept(name="b", only_if=Condition(question="a", values=("yes",)))
    with pytest.raises(ValueError, match=why):
        Schema(concepts=(first, second))


def test_the_neural_energies_refuse_conditions():
    with pytest.raises(ModelError, match="can't follow questions that apply only sometimes"):
        random_energies(LESION_SCHEMA, EnergySpec(kind="neural", features=WIDTH, hidden=4))
