"""A heatmap cell's figures in words, for the page, the pictures and the command alike."""

import numpy as np

from ecbm_core.explain.heatmaps import Heatmap


def images(count: float) -> str:
    """A number of images. One that adds up probabilities has a decimal."""
    return f"{count:,.1f}".removesuffix(".0")


def signed(number: float, decimals: int) -> str:
    """With a plus or a true minus sign, unless it rounds to 0."""
    rounded = round(number, decimals)
    return f"{rounded:+.{decimals}f}".replace("-", "−") if rounded else f"{0:.{decimals}f}"


def number(heatmap: Heatmap, row: int, column: int) -> str:
    """What is written in the cell: a whole percentage, or nothing."""
    value = 100 * float(heatmap.values[row, column])
    if np.isnan(value):
        return ""
    return signed(value, 0) if heatmap.signed else f"{value:.0f}"


def estimate(heatmap: Heatmap, row: int, column: int) -> str:
    """Such as `93.4% (95% interval 87.5% to 96.6%)`."""
    value, low, high = (100 * float(each[row, column]) for each in heatmap.interval)
    if np.isnan(value):
        return "No images to count"
    if heatmap.signed:
        return f"{signed(value, 1)} points (95% interval {signed(low, 1)} to {signed(high, 1)})"
    return f"{value:.1f}% (95% interval {low:.1f}% to {high:.1f}%)"


def counts(heatmap: Heatmap, row: int, column: int) -> str:
    """Such as `113 of 121 images`; for a difference, the model's and the labels'."""
    if np.isnan(heatmap.values[row, column]):
        return ""
    if heatmap.terms:
        return ", against ".join(counts(term, row, column) for term in heatmap.terms)
    among = images(heatmap.support[row, column])
    noun = "image" if among == "1" else "images"
    return f"{images(heatmap.counts[row, column])} of {among} {noun}"
