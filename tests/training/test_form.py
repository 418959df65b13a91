"""`ecbm train --form`, and what the saved model then does."""

import json

import numpy as np
import pytest

import ecbm_core
from ecbm_core import cli
from ecbm_core.data.kinds import with_kinds
from ecbm_core.explain import heatmaps, reasons
from ecbm_core.explain.cell_cases import HeatmapCell, HeatmapNames, expected_weights
from ecbm_core.model.tables import pooled_tables
from ecbm_core.records import form_specs
from ecbm_core.records.form import of_schema
from ecbm_core.records.model_schemas import schema_of
from ecbm_core.schema import UNKNOWN, Concept, Condition, Schema
from tests.support.forms import LESION_SCHEMA, LESIONS, random_schema
from tests.support.random_models import random_data

EDGES = ["angular", "spiculated", "angular&spiculated"]


def write_lesions(folder):
    """Row 2 is circumscribed and spiculated, and row 3 has a category that the form lacks."""
    rng = np.random.default_rng(0)
    grade = rng.normal(size=240)
    lines = ["Margin,Edge,Category,size,Biopsy"]
    for each in grade:
        is_sharp = each + rng.normal(0, 0.5) < 0
        margin = "circumscribed," if is_sharp else f"not circumscribed,{rng.choice(EDGES)}"
        category = LESIONS["category"]["values"][int(np.clip(3 + 1.5 * each, 0, 5))]
        biopsy = "malignant" if each + rng.normal(0, 0.7) > 0.3 else "benign"
        lines.append(f"{margin},{category},{rng.uniform(3, 30):.1f},{biopsy}")
    lines[1:3] = "circumscribed,spiculated,3,4.5,benign", "circumscribed,,1,5.5,benign"
    (folder / "t.csv").write_text("\n".join(lines))
    (folder / "form.json").write_text(json.dumps(LESIONS))
    np.save(folder / "f.npy", np.outer(grade, np.ones(6)) + rng.normal(size=(240, 6)))
    return [str(folder / "t.csv"), f"--features={folder / 'f.npy'}"]


def test_a_form_gives_a_model_its_kinds_and_a_threshold(tmp_path, capsys):
    table = write_lesions(tmp_path)
    options = [f"--form={tmp_path / 'form.json'}", "--sensitivity=0.95", "--epochs=8", "--hidden=0"]
    assert cli.run(["train", *table, "--out=m", "--lr=0.01", *options]) == 0
    printed = capsys.readouterr()
    assert "Row 2: Not used, since 'edge' applies only if margin is not circ" in printed.err
    assert "Row 3: Not used, since the form has no '1' for 'Category'" in printed.err
    assert "For a sensitivity of 95%, the model says malignant from a risk of" in printed.out
    model = ecbm_core.load("m")
    schema, point = model.schema, model.manifest.operating_point
    assert schema.deciding(None) == LESION_SCHEMA
    assert schema.threshold == point.threshold.value < 0.5

    on_val = model.manifest.reports["val"]
    assert on_val.class_details.values[1].sensitivity.value == point.unaided.sensitivity.value
    irregular = on_val.concepts["margin"].details.values[1]
    assert on_val.concepts["edge::angular"].details.cases == irregular.found + irregular.missed
    for source in ("energies", "hard", "labels"):
        drawn = heatmaps.concept_concept(model.tables(source))
        assert np.isnan(drawn.values[0, 2:6]).all()  # the edges, given a circumscribed margin
        assert np.nanmax(drawn.values[2:6, 0]) == 0
        assert drawn.values[1, 2:4].sum() == pytest.approx(1)

    posteriors = [model.observe_features(np.full(6, x)).posterior() for x in np.linspace(-2, 2, 40)]
    assert any(schema.threshold <= each.risk < 0.5 for each in posteriors)
    for each in posteriors:
        assert (each.top_class == "malignant") == (each.risk >= each.to_dict()["threshold"])

    case = model.observe_features(np.zeros(6))
    post = case.posterior({"margin": "circumscribed"})
    weighed = reasons.evidence(case, post)
    assert set(weighed.concepts) == {"margin", "category"}
    odds = post.classes[weighed.leader] / post.classes[weighed.runner_up]
    assert weighed.image + sum(weighed.concepts.values()) == pytest.approx(np.log(odds))
    flip = reasons.fewest_changes(case, post)
    assert case.posterior({"margin": "circumscribed"} | flip.changes).top_class == flip.new_class
    assert flip.new_class != post.top_class

    chunks = list(model.solver.chunks(random_data(schema, 20, 6)))
    drawn = heatmaps.concept_concept(pooled_tables(schema, chunks))
    for row, column in [(7, 3), (3, 5), (0, 3), (3, 1)]:
        cell = HeatmapCell("concept-concept", None, row, column)
        weights = expected_weights(chunks[0].joint, cell, HeatmapNames.identity(schema))
        assert weights.among.sum() == pytest.approx(drawn.support[row, column], abs=1e-9)

    assert cli.run(["evaluate", "m", *table, "--no-curves"]) == 0
    assert f"On {model.manifest.reports['test'].images} images" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--sensitivity=0.9"], "Name that with --positive"),
        (["--positive=cancer"], "'cancer' is not a class"),
        (["--form=form.json", "--kind=neural"], "can't follow questions that apply only sometimes"),
    ],
)
def test_training_refuses_what_it_cannot_do(tmp_path, capsys, monkeypatch, options, error):
    monkeypatch.chdir(tmp_path)
    assert cli.run(
        ["train", *write_lesions(tmp_path), "--out=m", "--class-column=Biopsy", *options]
    )
    assert error in capsys.readouterr().err


def test_kinds_go_from_a_form_to_a_model_and_back():
    assert schema_of(form_specs.form_of(form_specs.read(LESIONS))) == LESION_SCHEMA
    for seed in range(10):
        schema = random_schema(np.random.default_rng(seed))
        again = schema_of(of_schema(schema))
        assert (again.conditions.rules_out == schema.conditions.rules_out).all()
        assert again.ordered.tolist() == schema.ordered.tolist()


def test_a_concept_whose_parent_is_left_out_takes_on_its_condition():
    mass = Concept(name="mass")
    calcified = Concept(name="calcified", only_if=Condition(question="mass", values=("yes",)))
    coarse = Concept(name="coarse", only_if=Condition(question="calcified", values=("yes",)))
    whole = Schema(concepts=(mass, calcified, coarse))
    assert (
        with_kinds([mass, coarse], whole.classes, like=whole).concepts[1].only_if
        == calcified.only_if
    )
    assert with_kinds([coarse], whole.classes, like=whole).conditions is None


def test_a_flat_tables_noes_are_no_contradiction_and_a_tick_implies_its_parent():
    data = random_data(LESION_SCHEMA, 2, 1)
    data.concepts[:] = [[0, 0, 0, 1], [UNKNOWN, 1, 0, 1]]
    possible = data.possible()
    assert possible.concepts.tolist() == [[0, UNKNOWN, UNKNOWN, 1], [1, 1, 0, 1]]
    assert not possible.problems
