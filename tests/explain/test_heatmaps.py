import numpy as np
import pytest
from hypothesis import given, settings

from ecbm_core.explain import heatmaps
from ecbm_core.model.tables import build_tables, count_tables, pooled_tables
from ecbm_core.networks.solver import Solver
from tests.support.brute_force import all_states, assert_close, brute_force, small_models
from tests.support.random_models import make_schema


def assert_ratio(heatmap, counts, support):
    """The cells are `counts` over `support`, and blank where there is too little of that."""
    support = np.broadcast_to(support, counts.shape)
    assert_close(heatmap.support, support)
    expected = np.where(support > heatmaps.MIN_SUPPORT, counts / (support + 1e-300), np.nan)
    clear_of_the_limit = np.abs(support - heatmaps.MIN_SUPPORT) > 1e-3
    assert_close(heatmap.values[clear_of_the_limit], expected[clear_of_the_limit])


@settings(max_examples=25)
@given(small_models())
def test_props_3_2_to_3_5(model):
    schema = model.data.schema
    solver = Solver(model.energies)
    tables = build_tables(schema, solver.chunks(model.data))["energies"]
    p = sum(brute_force(model.energies, features) for features in model.data.features)  # [S, Y]
    x = schema.one_hot(all_states(schema)).astype(float)  # [S, K]
    of_class = p.sum(0)
    of_state = p.sum(1)

    assert_ratio(heatmaps.class_concept(tables), p.T @ x, of_class[:, None])
    assert_ratio(heatmaps.concept_class(tables), x.T @ p, (of_state @ x)[:, None])
    direct = heatmaps.concept_concept(pooled_tables(schema, solver.chunks(model.data)))
    for heatmap in (heatmaps.concept_concept(tables), direct):
        assert_ratio(heatmap, (x.T * of_state) @ x, (of_state @ x)[:, None])
    for y, name in enumerate(schema.classes):
        pairs = (x.T * p[:, y]) @ x
        assert_ratio(heatmaps.joint_in_class(tables, name), pairs, of_class[y])
        assert_ratio(heatmaps.within_class(tables, name), pairs, (p[:, y] @ x)[:, None])


def test_label_heatmaps_count_only_what_is_labelled():
    schema = make_schema([2, 2], 2)
    concepts = np.array([[1, 1], [1, -1], [1, 0], [1, 1], [-1, 1], [0, -1]])
    tables = count_tables(schema, "labels", concepts, np.zeros(6, dtype=int))
    assert heatmaps.class_concept(tables).values[0, 1] == pytest.approx(4 / 5)
    assert heatmaps.concept_concept(tables).values[1, 3] == pytest.approx(2 / 3)
    assert heatmaps.joint_in_class(tables, "Class 0").values[1, 3] == pytest.approx(2 / 3)
    assert np.isnan(heatmaps.concept_concept(tables).values[0, 3])
    assert np.isnan(heatmaps.class_concept(tables).values[1]).all()


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("class-concept", "p(cₖ | y)"),
        ("concept-class", "p(y | cₖ)"),
        ("joint", "p(cₖ, cₖ′ | y)"),
        ("within-class", "p(cₖ | cₖ′, y)"),
        ("concept-concept", "p(cₖ | cₖ′)"),
    ],
)
def test_each_name_gives_its_own_heatmap(birds_model, kind, formula):
    heatmap = heatmaps.heatmap(birds_model.tables(), kind, birds_model.schema.classes[0])
    assert heatmap.formula == formula
