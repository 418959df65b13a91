"""Accuracy, calibration and the effect of corrections."""
