import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import ecbm_core
from ecbm_core import ModelError
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.folder import BACKBONE, read_arrays
from ecbm_core.networks import compiled
from ecbm_core.networks.backbones import build_backbone
from ecbm_core.networks.published import weights_file
from ecbm_core.networks.resnet.onnx_extractor import OnnxExtractor
from ecbm_core.networks.specs import BackboneSpec, Preprocessing
from ecbm_core.networks.torch_extractor import TorchExtractor
from ecbm_core.networks.weights import from_arrays, to_arrays
from tests.support.bird_images import bird_image


@pytest.mark.parametrize("name", ["blood-cells", "drawn-birds"])
def test_tuning_a_backbone_for_speed_keeps_its_features(name):
    model = ecbm_core.load(name)
    plain = build_backbone(model.manifest.backbone, model.preprocessing.size, pretrained=False)
    from_arrays(plain, read_arrays(model.folder, BACKBONE))
    pixels = model.preprocessing.pixels(bird_image(1))[None]
    with torch.no_grad():
        expected = plain.eval()(torch.tensor(pixels)).numpy()
    atol = 1e-3 if model.extractor.device == "cpu" else 0.05  # a GPU's convolutions round more
    np.testing.assert_allclose(model.extractor(pixels, turns=False), expected, atol=atol)


def test_the_runtimes_average_the_same_turns(birds_model):
    pixels = np.stack([birds_model.preprocessing.pixels(bird_image(seed)) for seed in range(3)])
    in_torch = TorchExtractor(birds_model.backbone.network(), birds_model.preprocessing, "cpu")
    expected = in_torch(pixels, turns=True)
    np.testing.assert_allclose(birds_model.extractor(pixels, turns=True), expected, atol=1e-3)


@pytest.mark.parametrize("size", [16, 75, 100, 130, 160, 224])
def test_the_graph_gives_torchs_features_however_the_tiles_overhang(size):
    model = ecbm_core.load("blood-cells")
    spec, weights = model.manifest.backbone, read_arrays(model.folder, BACKBONE)
    plain = build_backbone(spec, size, pretrained=False)
    from_arrays(plain, weights)
    pixels = np.stack([Preprocessing(size=size).pixels(bird_image(seed)) for seed in range(3)])
    with torch.no_grad():
        expected = plain.eval()(torch.tensor(pixels)).numpy()
    features = OnnxExtractor(spec, weights, Preprocessing(size=size))(pixels)
    np.testing.assert_allclose(features, expected, atol=1e-4 * expected.max())


def test_a_forked_child_and_a_late_thread_can_still_predict():
    program = """
import multiprocessing, threading, numpy, ecbm_core
extractor = ecbm_core.load("drawn-birds").extractor
predict = lambda: print(len(extractor(numpy.zeros((4, 112, 112, 3), "uint8"))), flush=True)
predict()
child = multiprocessing.get_context("fork").Process(target=predict)
child.start()
child.join()
threading.Thread(target=lambda: (threading.main_thread().join(), predict())).start()
"""
    settings = os.environ | {"OMP_NUM_THREADS": "2", "ECBM_DEVICE": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=settings, timeout=120)
    assert printed.split() == [b"4"] * 3


def test_a_stage_of_swin_gives_one_feature_per_channel():
    spec = BackboneSpec(name="swin_tiny_patch4_window7_224", stages=1)
    assert build_backbone(spec, 224, pretrained=False).width(224) == 192


@pytest.mark.parametrize("name", ["resnet18", "facebook/dinov2-small"])
def test_a_bad_stage_is_named_before_any_download(name):
    with pytest.raises(ModelError, match="--stages"):
        build_backbone(BackboneSpec(name=name, stages=7), 64, pretrained=True)


DINO = BackboneSpec(name="facebook/dinov2-small")
NOISE = np.random.default_rng(0).integers(0, 256, (5, 56, 56, 3), dtype=np.uint8)
# The first feature of each block for NOISE[0], as release a4dd14e computed them.
RELEASED = [-0.0765, -2.0704, -0.835, -0.5777, 0.0514, -0.2534, 1.7415, 0.6495]


@pytest.fixture
def dino_weights():
    try:
        return load_file(weights_file(DINO.name, DINO.pinned_revision))
    except OSError as error:
        pytest.skip(str(error))


def test_the_default_backbone_is_exported_once_and_gives_the_released_features(dino_weights):
    extractor = Backbone(DINO, Preprocessing(size=56)).extractor_on("cpu")
    features = extractor(NOISE)
    np.testing.assert_allclose(features[0, ::384], RELEASED, atol=1e-3)
    assert (extractor(NOISE[3:4]) == features[3]).all()
    program = """
import sys, numpy
from ecbm_core.labelling.learning.backbone import published
print(published(56).extractor_on("cpu")(numpy.zeros((1, 56, 56, 3), "uint8")).shape[1])
print("torch" in sys.modules, sys.modules["openvino_telemetry"])
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["3072", "False", "None"]


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_dino_that_an_earlier_format_stored_gives_the_same_features(dino_weights, is_renamed):
    """It has the names of whichever version of transformers was installed."""

    def stored(name):
        if is_renamed:
            name = re.sub(r"attention\.attention\.([qkv])\w+", r"attention.\1_proj", name)
            name = name.replace("output.dense", "o_proj")
        return f"net.dino.{name}"

    weights = {stored(name): each for name, each in dino_weights.items()}
    spec = DINO.model_copy(update={"stored": True})
    network = Backbone(spec, Preprocessing(size=56), unsaved=weights).network()
    with torch.no_grad():
        features = network(torch.tensor(NOISE[:1]))
    np.testing.assert_allclose(features[0, ::384], RELEASED, atol=1e-3)


def test_any_backbone_is_exported_and_a_damaged_export_is_made_again(home):
    spec = BackboneSpec(name="resnet10t", stages=1, stored=True)
    network = build_backbone(spec, 56, pretrained=False).eval()
    backbone = Backbone(spec, Preprocessing(size=56), digest="a", unsaved=to_arrays(network))
    with torch.no_grad():
        expected = network(torch.tensor(NOISE)).numpy()
    np.testing.assert_allclose(backbone.extractor_on("cpu")(NOISE), expected, atol=1e-4)
    (weights,) = home.glob("cache/networks/*/*.bin")
    weights.write_bytes(weights.read_bytes()[:100])
    np.testing.assert_allclose(backbone.extractor_on("cpu")(NOISE), expected, atol=1e-4)
    assert weights.stat().st_size > 100


@pytest.mark.parametrize("here", ["float32", "bfloat16"])
def test_a_model_keeps_its_precision_wherever_the_processor_has_it(monkeypatch, here):
    asked = []
    monkeypatch.setenv("ECBM_DEVICE", "cpu")
    monkeypatch.setattr("ecbm_core.model.backbone.best_precision", lambda _: here)
    monkeypatch.setattr(compiled, "compiled", lambda *arguments: asked.append(arguments[-1]))
    full = Backbone(DINO, Preprocessing(size=56))
    halved = Backbone(DINO.model_copy(update={"precision": "bfloat16"}), full.framing)
    assert full.extractor and halved.extractor
    assert asked == ["float32", here]
    assert (halved.features_key == full.features_key) == (here == "float32")


def test_only_another_revision_than_the_pinned_one_changes_the_features_key():
    keys = [
        Backbone(DINO.model_copy(update={"revision": each}), Preprocessing(size=56)).features_key
        for each in (None, DINO.pinned_revision, "0" * 40)
    ]
    assert keys[0] == keys[1] != keys[2]
