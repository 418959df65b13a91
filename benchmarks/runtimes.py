"""Starting `ecbm predict`, and the blood-cell backbone in each library that could run it."""

import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import ecbm_core
from benchmarks.results import Measurement, Result, Table, at_least, at_most, seconds
from ecbm_core.data.sources import open_dataset
from ecbm_core.images.decode import open_image
from ecbm_core.model.folder import BACKBONE, read_arrays
from ecbm_core.model.loading import load_extractor
from ecbm_core.networks.devices import cpu_threads
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.resnet_graph import resnet_graph
from ecbm_core.schema import Array

_IMAGES = 16
_TORCH = "torch, channels-last, with batch norms fused"
_SHIPPED = "ONNX Runtime, with Winograd's convolution (used)"


class _OpenVino(Extractor):
    def __init__(self, model: ecbm_core.Model, *, may_tile: bool) -> None:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports home
        import openvino

        super().__init__(model.preprocessing, "cpu")
        assert model.manifest.backbone
        weights = read_arrays(model.folder, BACKBONE)
        size = model.preprocessing.size
        graph = resnet_graph(model.manifest.backbone, weights, size, may_tile=may_tile)
        core = openvino.Core()
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": cpu_threads()}
        self._run = core.compile_model(core.read_model(graph), "CPU", options)

    def _mean_of_views(self, pixels: Array, views: int) -> Array:
        turned = np.concatenate([np.rot90(pixels, k, (1, 2)) for k in range(views)])
        return self._run(turned)[0].reshape(views, len(pixels), -1).mean(0)


def _in_turns(actions: dict[str, Callable[[], object]], turns: int) -> dict[str, float]:
    """The median seconds of each. They take turns, since the machine's speed drifts."""
    times = [{name: seconds(action) for name, action in actions.items()} for _ in range(1 + turns)]
    return {name: statistics.median(turn[name] for turn in times[1:]) for name in actions}


def _start_up(cell: Path, scratch: Path) -> list[Measurement]:
    def python(*arguments: object, status: int = 0) -> None:
        result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True)
        assert result.returncode == status, result.stderr

    (scratch / "bad.jpg").write_text("no image")
    predict = partial(python, "-m", "ecbm_core", "predict", "blood-cells")
    actions: dict[str, Callable[[], object]] = {
        "torch": partial(python, "-c", "import torch"),
        "One prediction": partial(predict, cell),
        "Refusing a bad file": partial(predict, scratch / "bad.jpg", status=2),
    }
    times = _in_turns(actions, 5)
    floor = times.pop("torch")
    return [
        Measurement(
            f"{what}, against `import torch`",
            time / floor,
            detail=f"{time:.1f} s against {floor:.1f}",
            target=at_most(1.5),
        )
        for what, time in times.items()
    ]


def run(scratch: Path) -> Result:
    model = ecbm_core.load("blood-cells")
    paths = open_dataset("wbcatt").split("val").paths[:_IMAGES]
    pixels = np.stack([model.preprocessing.pixels(open_image(path)) for path in paths])
    extractors = {
        _TORCH: load_extractor(model.folder, model.manifest.backbone, model.preprocessing),
        _SHIPPED: model.extractor,
        "OpenVINO": _OpenVino(model, may_tile=False),
        "OpenVINO, with Winograd's convolution": _OpenVino(model, may_tile=True),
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
    gain = times[_TORCH] / times[_SHIPPED]
    return Result(
        [
            *_start_up(paths[0], scratch),
            Measurement("Images per second, against torch", gain, target=at_least(1.3)),
        ],
        [Table(["Four turns of each image", "Images/s", "Largest change in a probability"], rows)],
    )
