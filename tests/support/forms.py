"""A clinical form with every kind of question, and random ones with conditions."""

import json

import numpy as np

from ecbm_core.forms.positive_class import positive_class
from ecbm_core.records import form_specs
from ecbm_core.schema import Concept, Condition, Schema
from ecbm_core.store.home import Store

LESIONS = {
    "class": {"values": ["benign", "malignant"], "positive": "malignant", "outcome": True},
    "margin": {"values": ["circumscribed", "not circumscribed"]},
    "edge": {
        "kind": "several",
        "values": ["angular", "spiculated"],
        "only_if": {"margin": ["not circumscribed"]},
    },
    "category": {"kind": "ordered", "values": ["2", "3", "4a", "4b", "4c", "5"]},
    "size": {"kind": "number", "unit": "mm"},
}


def questions_of(project):
    """Return the questions that a project asks, as its form file would give them."""
    with Store() as store:
        stored = store.get(project.name)
        asked = stored.record().questions.asked_with(None)
        return json.loads(form_specs.as_file(form_specs.specs_of(asked, positive_class(stored))))


_NOT_CIRCUMSCRIBED = Condition(question="margin", values=("not circumscribed",))
LESION_SCHEMA = Schema(
    classes=("benign", "malignant"),
    class_is_outcome=True,
    concepts=(
        Concept(name="margin", values=("circumscribed", "not circumscribed")),
        Concept(name="edge::angular", group="edge", is_tick=True, only_if=_NOT_CIRCUMSCRIBED),
        Concept(name="edge::spiculated", group="edge", is_tick=True, only_if=_NOT_CIRCUMSCRIBED),
        Concept(name="category", values=("2", "3", "4a", "4b", "4c", "5"), ordered=True),
    ),
)


def random_schema(rng: np.random.Generator) -> Schema:
    """Four concepts in any order, most of which depend on another or on the class."""
    values = {"": ("a", "b", "c")[: rng.integers(2, 4)]}
    concepts = []
    for name in "pqrs":
        parent = str(rng.choice([*values, list(values)[-1]]))
        some = rng.permutation(values[parent])[: rng.integers(1, len(values[parent]))]
        only_if = Condition(question=parent, values=some.tolist())
        values[name] = ("x", "y", "z")[: rng.integers(2, 4)]
        concepts.append(
            Concept(
                name=name,
                values=values[name],
                only_if=only_if if name == "s" or rng.random() < 0.7 else None,
                ordered=rng.random() < 0.3,
            )
        )
    return Schema(concepts=[concepts[g] for g in rng.permutation(4)], classes=values[""])
