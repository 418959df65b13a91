import ssl
import subprocess
import sys
import threading

import pytest

from ecbm_core import EcbmError
from ecbm_core.networks import backbones, devices
from ecbm_core.networks.specs import BackboneSpec
from tests.support.bird_images import bird_image

LOADED_BY_PREDICT = """
import sys
from ecbm_core import cli
status = cli.run(["predict", "drawn-birds", sys.argv[1]])
print(status, sorted({"torch", "timm", "onnxruntime"} & set(sys.modules)))
"""


@pytest.mark.parametrize(
    ("setting", "chosen"),
    [("", "cuda:0"), ("CPU", "cpu"), ("cuda", "cuda:0"), ("cuda:1", "cuda:1")],
)
def test_one_setting_chooses_the_device(monkeypatch, setting, chosen):
    monkeypatch.setattr(devices, "present_devices", lambda: ("cuda:0", "cuda:1", "cpu"))
    monkeypatch.setenv("ECBM_DEVICE", setting)
    assert devices.chosen_device() == chosen


@pytest.mark.parametrize(("setting", "cause"), [("gpu", "Set it to auto"), ("cuda:99", "has")])
def test_a_device_that_is_not_there_is_refused(monkeypatch, setting, cause):
    monkeypatch.setenv("ECBM_DEVICE", setting)
    with pytest.raises(EcbmError, match=cause):
        devices.chosen_device()


@pytest.mark.parametrize(
    ("starts", "chosen", "cause"), [(True, "cuda:1", "of 7.5 or more"), (False, "cpu", "driver")]
)
def test_a_card_that_is_counted_but_unusable_is_passed_over(monkeypatch, starts, chosen, cause):
    monkeypatch.setattr(devices, "_may_have_gpu", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.is_available", lambda: starts)
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_75", "sm_120", "compute_120"])
    monkeypatch.setattr(
        "torch.cuda.get_device_capability", {"cuda:0": (6, 1), "cuda:1": (8, 6)}.get
    )
    for name in ("unusable_cards", "present_devices"):  # without their caches
        monkeypatch.setattr(devices, name, getattr(devices, name).__wrapped__)
    monkeypatch.setenv("ECBM_DEVICE", "auto")
    assert devices.chosen_device() == chosen
    if starts:
        monkeypatch.setenv("ECBM_DEVICE", "cuda")
        assert devices.chosen_device() == chosen
    monkeypatch.setenv("ECBM_DEVICE", "cuda:0")
    with pytest.raises(EcbmError, match=cause):
        devices.chosen_device()


def test_a_failed_download_names_its_first_cause(monkeypatch):
    def download(*_):
        raise OSError("We couldn't connect.") from ssl.SSLError(1, "certificate verify failed")

    monkeypatch.setattr(backbones, "_dino", download)
    with pytest.raises(EcbmError, match="SSLError: certificate verify failed"):
        backbones.build_backbone(BackboneSpec(name="facebook/dinov2-small"), 56, pretrained=True)


def test_threads_take_turns_on_mps():
    entered = threading.Event()

    def enter():
        with devices.in_turn("mps:0"):
            entered.set()

    with devices.in_turn("mps"):
        threading.Thread(target=enter).start()
        assert not entered.wait(0.1)
    assert entered.wait(10)


def test_a_prediction_needs_no_torch_and_a_refusal_no_backbone(tmp_path, monkeypatch):
    def last_line(path):
        command = [sys.executable, "-c", LOADED_BY_PREDICT, str(path)]
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1]

    monkeypatch.setenv("ECBM_DEVICE", "cpu")
    bird_image(1).save(tmp_path / "bird.png")
    (tmp_path / "bad.png").write_text("no image")
    assert last_line(tmp_path / "bird.png") == "0 ['onnxruntime']"
    assert last_line(tmp_path / "bad.png") == "2 []"
