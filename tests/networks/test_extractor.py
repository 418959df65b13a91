import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import ecbm_core
from ecbm_core import ModelError
from ecbm_core.model.folder import BACKBONE, read_arrays
from ecbm_core.model.loading import load_extractor
from ecbm_core.networks import backbones
from ecbm_core.networks.backbones import build_backbone
from ecbm_core.networks.onnx_extractor import OnnxExtractor
from ecbm_core.networks.specs import BackboneSpec, Preprocessing
from ecbm_core.networks.weights import from_arrays
from tests.support.bird_images import bird_image


@pytest.mark.parametrize("name", ["blood-cells", "drawn-birds"])
def test_tuning_a_backbone_for_speed_keeps_its_features(name):
    model = ecbm_core.load(name)
    plain = build_backbone(model.manifest.backbone, model.preprocessing.size, pretrained=False)
    from_arrays(plain, read_arrays(model.folder, BACKBONE))
    pixels = model.preprocessing.pixels(bird_image(1))[None]
    with torch.no_grad():
        expected = plain.eval()(torch.tensor(pixels)).numpy()
    atol = 1e-3 if model.extractor.device == "cpu" else 0.2  # a GPU works in bfloat16
    np.testing.assert_allclose(model.extractor(pixels, turns=False), expected, atol=atol)


def test_the_runtimes_average_the_same_turns(birds_model):
    pixels = np.stack([birds_model.preprocessing.pixels(bird_image(seed)) for seed in range(3)])
    expected = load_extractor(
        birds_model.folder, birds_model.manifest.backbone, birds_model.preprocessing
    )(pixels, turns=True)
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


def test_dinos_registers_are_not_taken_for_patches(tmp_path):
    from transformers import Dinov2WithRegistersConfig, Dinov2WithRegistersModel

    shape = {"hidden_size": 8, "num_hidden_layers": 4, "num_attention_heads": 2, "patch_size": 14}
    dino = Dinov2WithRegistersModel(Dinov2WithRegistersConfig(**shape)).eval()
    dino.save_pretrained(tmp_path)
    one_patch = torch.randn(1, 3, 14, 14)
    features = backbones._DinoFeatures(backbones._published_dino(str(tmp_path)))(one_patch)
    tokens = dino(one_patch).last_hidden_state
    torch.testing.assert_close(features[:, -16:], torch.cat([tokens[:, 0], tokens[:, -1]], 1))
