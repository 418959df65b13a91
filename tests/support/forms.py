"""A clinical form with every kind of question."""

import json

from ecbm_core.forms.positive_class import positive_class
from ecbm_core.records import form_specs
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
