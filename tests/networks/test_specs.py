import numpy as np
import pytest
from PIL import Image

from ecbm_core.networks.specs import BackboneSpec, Preprocessing, features_key


@pytest.mark.parametrize(
    ("backbone", "preprocessing", "weights", "key"),
    [
        pytest.param(None, None, None, "c7abe5e76d513543", id="ready-made features"),
        pytest.param(
            BackboneSpec(name="facebook/dinov2-small"),
            Preprocessing(size=168),
            None,
            "bfb15ca7a04affc4",
            id="published weights",
        ),
        pytest.param(
            BackboneSpec(name="resnet18", stages=1, stored=True),
            Preprocessing(size=32),
            0,
            "a6655d576ebc42f8",
            id="a seed",
        ),
        pytest.param(
            BackboneSpec(name="resnet18.a1_in1k", stored=True),
            Preprocessing(size=144, centre=0.64, turns=True),
            "ab" * 32,
            "4b25088f9ad8d6c1",
            id="a digest",
        ),
    ],
)
def test_stored_features_keep_their_keys(backbone, preprocessing, weights, key):
    """These keys come from the release at 93dffc2, and are on users' disks."""
    assert features_key(backbone, preprocessing, weights) == key


def test_surroundings_change_the_key_of_stored_features():
    backbone = BackboneSpec(name="facebook/dinov2-small")
    framings = [Preprocessing(size=168, surroundings=share) for share in (0, 0.2, 0.35)]
    assert len({features_key(backbone, framing, None) for framing in framings}) == 3


@pytest.mark.parametrize(
    ("surroundings", "crop", "seen"),
    [
        (0.0, (40, 30, 60, 40), (40, 30, 60, 40)),
        (0.35, (40, 30, 60, 40), (33, 23, 67, 47)),
        (0.35, (0, 50, 40, 80), (0, 36, 54, 80)),
        (0.35, None, (0, 0, 100, 80)),
    ],
)
def test_the_backbone_sees_a_region_with_its_surroundings(surroundings, crop, seen):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (80, 100, 3), np.uint8))
    preprocessing = Preprocessing(size=32, surroundings=surroundings)
    assert preprocessing.seen_box(image, crop) == seen
    expected = image.resize((32, 32), Image.Resampling.BICUBIC, seen)
    np.testing.assert_array_equal(preprocessing.pixels(image, crop), expected)
