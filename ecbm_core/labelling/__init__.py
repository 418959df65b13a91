"""Labelling with a model's help: what to ask next, and the share of labels that is right."""
