"""`ecbm doctor`."""

import json
import platform
from dataclasses import asdict
from importlib import metadata

from ecbm_core.cli import common
from ecbm_core.errors import EcbmError
from ecbm_core.networks import devices
from ecbm_core.storage.paths import data_home, home

_PACKAGES = ("ecbm", "torch", "timm", "lightning", "openvino", "onnxruntime", "streamlit")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _chosen() -> str:
    try:
        return devices.chosen_device()
    except EcbmError as error:
        return f"none. {error}"


def _installation() -> dict[str, str]:
    return {
        "System": f"{platform.platform()}, {devices.cpu_threads()} threads",
        "Python": platform.python_version(),
        **{package: _version(package) for package in _PACKAGES},
        "ECBM_HOME": str(home()),
        "ECBM_DATA": str(data_home()),
        "Devices": ", ".join(devices.present_devices()),
        **{f"Unusable {card}": cause for card, cause in devices.unusable_cards().items()},
        "Chosen device": _chosen(),
        "Precision": ", ".join(
            f"{devices.best_precision(each)} on {each}" for each in devices.present_devices()
        ),
    }


def doctor(as_json: common.Json = False) -> int:
    """Report the installation, and try prediction, learning and fine-tuning on each device.

    It needs no download and no data, and changes nothing. The exit status is 1 if a trial fails.
    """
    installation = _installation()
    if not as_json:
        for name, value in installation.items():
            print(f"{name:<17}{value}", flush=True)
        print()

    from ecbm_core.cli.trials import run_trials  # loads torch

    outcomes = []
    for outcome in run_trials(devices.present_devices()):
        outcomes.append(outcome)
        if not as_json:
            print(outcome, flush=True)
    if as_json:
        print(json.dumps({"installation": installation, "trials": list(map(asdict, outcomes))}))
    is_well = all(outcome.passed for outcome in outcomes) and not _chosen().startswith("none")
    return 0 if is_well else 1
