"""What boxes say about each place of a feature map."""

import numpy as np

from ecbm_core.schema import Array

# Distances from a box's middle, where its ellipse lies at 1. A trained finder's score is high
# within the CORE and low beyond the EDGE, so objects that touch have a gap between them.
CORE, EDGE = 0.4, 0.65


def places(shape: tuple[int, ...], stride: float) -> Array:
    """Return [H, W, 2] the x and y of each place's middle, in pixels."""
    return (np.moveaxis(np.indices(shape[:2])[::-1], 0, -1) + 0.5) * stride


def nearest_boxes(
    boxes: Array, shape: tuple[int, ...], stride: float, core: float = CORE
) -> tuple[Array, Array]:
    """Return each place's distance [H, W] from the nearest of the boxes [N, 4], and that box
    [H, W, 4] as seen from the place. A box is its middle's x and y, its width and its height."""
    at = places(shape, stride)
    distance, nearest = np.full(shape[:2], np.inf), np.zeros((*shape[:2], 4))
    for box in boxes:
        # However small a box is, some place lies in its core.
        radii = np.maximum(box[2:] / 2, 0.72 * stride / core)
        first, last = np.clip([box[:2] - 2 * radii, box[:2] + 2 * radii], 0, None) // stride
        near = np.s_[int(first[1]) : int(last[1]) + 1, int(first[0]) : int(last[0]) + 1]
        own = np.linalg.norm((at[near] - box[:2]) / radii, axis=2)
        nearest[near][own < distance[near]] = box
        distance[near] = np.minimum(own, distance[near])
    nearest[..., :2] -= at
    return distance, nearest
