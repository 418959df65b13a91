"""Backbones, the three energies and the model folder."""
