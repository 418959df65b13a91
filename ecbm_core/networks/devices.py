"""Which processor runs the networks. torch is imported only where there may be a GPU."""

import ctypes
import os
import platform
import re
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import psutil

from ecbm_core.errors import EcbmError
from ecbm_core.networks.specs import Precision

SETTING = "ECBM_DEVICE"
_ON_MPS = threading.RLock()


def _may_have_gpu() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return os.access("/dev/kfd", os.F_OK)  # an AMD card, which torch also calls cuda
    return True


@cache
def unusable_cards() -> dict[str, str]:
    """Return why each card can't be used that the driver counts. Nothing is put on any card."""
    if not _may_have_gpu():
        return {}
    import torch

    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if cards and not torch.cuda.is_available():
        return dict.fromkeys(cards, "CUDA does not start. The driver may be too old for torch.")
    built_for = [int(each) for each in re.findall(r"sm_(\d+)", str(torch.cuda.get_arch_list()))]
    oldest = divmod(min(built_for, default=0), 10)
    cause = f"This build of torch needs a compute capability of {oldest[0]}.{oldest[1]} or more."
    return {card: cause for card in cards if torch.cuda.get_device_capability(card) < oldest}


@cache
def present_devices() -> tuple[str, ...]:
    """Return those that can be used, the fastest first."""
    if not _may_have_gpu():
        return ("cpu",)
    import torch

    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    usable = [card for card in cards if card not in unusable_cards()]
    return (*usable, *(["mps"] if torch.backends.mps.is_available() else []), "cpu")


def chosen_device() -> str:
    """The one that ECBM_DEVICE names; by default the fastest."""
    wanted = os.environ.get(SETTING, "").strip().lower() or "auto"
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise EcbmError(f"{SETTING} is '{wanted}'. Set it to auto, cpu, cuda, cuda:N or mps.")
    if wanted == "cpu":
        return wanted
    present = present_devices()
    first_card = present[0] if present[0].startswith("cuda") else "cuda:0"
    name = {"auto": present[0], "cuda": first_card}.get(wanted, wanted)
    if cause := unusable_cards().get(name):
        raise EcbmError(f"{SETTING} is '{wanted}', but that card can't be used. {cause}")
    if name not in present:
        raise EcbmError(f"{SETTING} is '{wanted}', but this computer has {', '.join(present)}.")
    return name


def openvino() -> Any:
    """Return the OpenVINO module, without the part that reports its use to its makers."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


@cache
def best_precision(device: str) -> Precision:
    """Return bfloat16 if the device computes in it: a recent card, or a processor with AVX-512 BF16
    or AMX. ECBM_PRECISION can rule it out."""
    wanted = os.environ.get("ECBM_PRECISION", "").strip().lower() or "auto"
    if wanted not in ("auto", "float32"):
        raise EcbmError(f"ECBM_PRECISION is '{wanted}'. Set it to auto or float32.")
    if wanted == "float32":
        return "float32"
    if device.startswith("cuda"):
        import torch

        is_native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        is_native = device == "cpu" and "BF16" in _cpu_capabilities()
    return "bfloat16" if is_native else "float32"


def _cpu_capabilities() -> list[str]:
    return openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def is_one_card_named() -> bool:
    return ":" in os.environ.get(SETTING, "")


def in_turn(device: object) -> AbstractContextManager[Any]:
    """Threads must take turns on MPS, where two at once crash the process."""
    return _ON_MPS if str(device).startswith("mps") else nullcontext()


def cpu_threads() -> int:
    """As torch counts them: OMP_NUM_THREADS, or the real cores that this process may use."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    if given.isdecimal() and int(given):
        return int(given)
    cores = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if sys.platform == "linux" else cores
