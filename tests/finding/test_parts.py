"""Tiles, shared scales, and boxes from a head's outputs."""

import numpy as np
import pytest

from ecbm_core.finding import scales
from ecbm_core.finding.scales import Scale
from ecbm_core.finding.targets import CORE, nearest_boxes
from ecbm_core.finding.tiles import maps_of
from ecbm_core.finding.trained import RULER, STRIDE, boxes_in


@pytest.mark.parametrize("shape", [(1, 1), (30, 200), (128, 128), (129, 411)])
def test_tiles_give_what_the_whole_picture_would(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), dtype=np.uint8)
    maps = maps_of(lambda tiles: tiles[:, ::4, ::4], pixels, side=128, stride=4, margin=24)
    np.testing.assert_array_equal(maps, pixels[::4, ::4])


def test_pictures_share_a_scale_unless_they_plainly_have_another():
    measured = [Scale(68, 1), Scale(70, 1), Scale(75, 1), Scale(20, 0.2), Scale(28, 0.9)]
    assert scales.shared(measured) == pytest.approx([70, 70, 70, 70, 28])
    assert scales.shared([Scale(9, 0)]) == pytest.approx([9])
    assert scales.shared([]) == []


def test_boxes_come_back_from_their_targets_also_where_they_touch():
    boxes = np.array([[30, 40, 32, 30], [58, 42, 26, 26], [84, 80, 14, 14]], float)
    distance, nearest = nearest_boxes(boxes, (24, 24), STRIDE)
    score = np.where(distance < CORE, 5, -5)
    sizes = np.log(np.maximum(nearest[..., 2:], 1) / RULER)
    found = boxes_in(np.dstack([score, score, nearest[..., :2] / RULER, sizes]))
    wanted = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    np.testing.assert_allclose(sorted(found.tolist()), wanted)
