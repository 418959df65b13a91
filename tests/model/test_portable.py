"""An exported model gives the posterior that ECBM gives."""

import io
import json

import numpy as np
import onnxruntime
import pytest

from ecbm_core import ModelError
from ecbm_core.model.portable import write_onnx
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import Concept, Condition, Schema
from tests.support.projects import TINY_MODEL, photo
from tests.support.random_models import make_schema, random_model

CLASSES = ("a", "b", "c")
PLAIN = (Concept(name="mass"), Concept(name="margin", values=("sharp", "soft", "lost")))
GATED = (
    Concept(name="mass", only_if=Condition(question="", values=("a", "b"))),
    PLAIN[1].model_copy(update={"only_if": Condition(question="mass", values=("yes",))}),
    Concept(name="spiked", only_if=Condition(question="margin", values=("soft", "lost"))),
    Concept(name="dark"),
)
ANSWERS = [{}, {"class": "b"}, {"mass": "no"}, {"margin": "soft"}, {"spiked": "yes", "dark": "no"}]


@pytest.mark.parametrize(
    ("schema", "spec"),
    [
        (Schema(classes=CLASSES, concepts=GATED), {"components": 3, "hidden": 8}),
        (Schema(concepts=PLAIN), {"components": 2}),
        (Schema(classes=CLASSES), {}),
        (Schema(classes=CLASSES, concepts=PLAIN), {"kind": "neural", "hidden": 8}),
    ],
    ids=["conditions", "no classes", "no concepts", "neural"],
)
def test_it_agrees_with_the_posterior(tmp_path, schema, spec):
    model = random_model(
        tmp_path / "m", schema, EnergySpec(features=1, **spec), sees_like=TINY_MODEL
    )
    write_onnx(model, file := io.BytesIO())
    session = onnxruntime.InferenceSession(file.getvalue())
    columns = json.loads(session.get_modelmeta().custom_metadata_map["allowed"])
    answers = [each for each in ANSWERS if each.keys() <= {name for name, _ in columns}]
    inputs = {
        "pixels": np.stack([model.preprocessing.pixels(photo(n)) for n in range(len(answers))]),
        "allowed": np.array([[each.get(q, v) == v for q, v in columns] for each in answers]),
    }
    names = [output.name for output in session.get_outputs()]
    found = dict(zip(names, session.run(None, inputs), strict=True))
    assert ("classes" in found, "concepts" in found) == (schema.has_classes, bool(schema.concepts))
    for n, given in enumerate(map(dict, answers)):
        known_class = given.pop("class", None)
        belief = model.observe(photo(n)).posterior(given, known_class=known_class).belief
        for name, output in found.items():
            np.testing.assert_allclose(output[n], np.squeeze(getattr(belief, name)), atol=1e-4)


def test_a_model_without_an_exact_posterior_is_refused(tmp_path):
    schema, spec = make_schema([2] * 25, 3), EnergySpec(kind="neural", features=1, hidden=8)
    with pytest.raises(ModelError, match="exact posterior"):
        write_onnx(random_model(tmp_path / "m", schema, spec, sees_like=TINY_MODEL), io.BytesIO())
