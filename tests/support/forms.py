"""A clinical form with every kind of question."""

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
