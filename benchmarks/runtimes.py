"""`ecbm predict` against the last release, and the blood-cell backbone in each runtime."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ecbm_core
from benchmarks import released
from benchmarks.results import Measurement, Result, Table, at_least, at_most, seconds
from ecbm_core.data.sources import open_dataset
from ecbm_core.images.decode import open_image
from ecbm_core.networks.compiled import CompiledExtractor
from ecbm_core.networks.torch_extractor import TorchExtractor

_IMAGES = 16
_MANY = 200  # pictures in one command
_TORCH = "torch"
_EXPORTED = "OpenVINO, as for any other backbone"
_SHIPPED = "ONNX Runtime, with Winograd's convolution (used)"


def _in_turns(actions: dict[str, Callable[[], object]], turns: int) -> dict[str, float]:
    """The median seconds of each. They take turns, since the machine's speed drifts."""
    times = [{name: seconds(action) for name, action in actions.items()} for _ in range(1 + turns)]
    return {name: statistics.median(turn[name] for turn in times[1:]) for name in actions}


def _commands(cells: list[Path], scratch: Path) -> Iterator[Measurement]:
    def predict(code: Path, files: list[Path]) -> None:
        command = [sys.executable, "-m", "ecbm_core", "predict", "blood-cells", *map(str, files)]
        subprocess.run(command, capture_output=True, cwd=code, check=True)

    codes = {"now": released.TODAY, "before": released.checkout(scratch)}
    for what, files, turns in (("one cell", cells[:1], 5), (f"{_MANY} cells", cells, 2)):
        times = _in_turns(
            {name: partial(predict, code, files) for name, code in codes.items()}, turns
        )
        yield Measurement(
            f"`ecbm predict` on {what}: the time against {released.RELEASE}",
            times["now"] / times["before"],
            detail=f"{times['now']:.1f} s against {times['before']:.1f}",
            target=at_most(1),
        )


def run(scratch: Path) -> Result:
    model = ecbm_core.load("blood-cells")
    paths = open_dataset("wbcatt").split("val").paths[:_MANY]
    pixels = np.stack([model.preprocessing.pixels(open_image(path)) for path in paths[:_IMAGES]])
    extractors = {
        _TORCH: TorchExtractor(model.backbone.network(), model.preprocessing, "cpu"),
        _EXPORTED: CompiledExtractor(
            "cells", model.backbone.network, model.preprocessing, "float32"
        ),
        _SHIPPED: model.extractor,
    }
    times = _in_turns({name: partial(each, pixels) for name, each in extractors.items()}, 12)
    beliefs = {
        name: model.solver.joint(each(pixels)).prediction() for name, each in extractors.items()
    }
    rows = [
        [
            name,
            f"{_IMAGES / times[name]:.1f}",
            f"{np.abs(belief.concepts - beliefs[_TORCH].concepts).max():.0e}",
        ]
        for name, belief in beliefs.items()
    ]
    gain = times[_EXPORTED] / times[_SHIPPED]
    return Result(
        [
            *_commands(paths, scratch),
            Measurement(
                "The hand-built graph's speed, against an export", gain, target=at_least(4 / 3)
            ),
        ],
        [Table(["Four turns of each image", "Images/s", "Largest change in a probability"], rows)],
    )
