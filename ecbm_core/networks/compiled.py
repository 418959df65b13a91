"""Any network on the CPU, through OpenVINO. It is exported once, and then starts without torch."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ecbm_core.errors import ModelError
from ecbm_core.networks.devices import cpu_threads, openvino
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.specs import Precision, Preprocessing
from ecbm_core.schema import Array
from ecbm_core.storage.paths import cache_for, make_folder

if TYPE_CHECKING:
    from torch import nn

_GRAPH = "network.xml"
_KEPT = 6  # exports, of which the one that was used longest ago goes first
_HINTS = {"float32": "f32", "bfloat16": "bf16"}


def compiled(
    name: str,
    build: Callable[[], "nn.Module"],
    shape: tuple[int, ...],
    precision: Precision = "float32",
) -> Callable[[Array], Array]:
    """Return a function that runs a network on [B, *shape] bytes. Threads can share it.

    `name` must tell its weights from any other's, since `build` is called only if the cache has no
    export of that name. Each image goes through alone, on a core of its own, so its result never
    depends on the others.
    """
    core = openvino().Core()
    folder = cache_for(None) / "networks" / "-".join(map(str, (name, *shape)))
    try:
        graph = core.read_model(folder / _GRAPH)
        with suppress(OSError):
            os.utime(folder)
    except RuntimeError:  # it is not there, or is damaged
        graph = _exported(build(), shape)
        with suppress(OSError, RuntimeError):  # on a full disk it is exported again next time
            _keep(graph, folder)
    options = {
        "INFERENCE_PRECISION_HINT": _HINTS[precision],
        "NUM_STREAMS": cpu_threads(),
        "INFERENCE_NUM_THREADS": cpu_threads(),
        "ENABLE_CPU_PINNING": False,
    }
    network = core.compile_model(graph, "CPU", options)

    def run(pixels: Array) -> Array:
        requests = [network.create_infer_request() for _ in pixels]
        for request, image in zip(requests, pixels, strict=True):
            request.start_async(np.ascontiguousarray(image[None]))
        for request in requests:
            request.wait()
        return np.concatenate([request.get_output_tensor().data for request in requests])

    return run


def _exported(network: "nn.Module", shape: tuple[int, ...]) -> Any:
    import torch

    example = torch.zeros(1, *shape, dtype=torch.uint8)
    try:
        with warnings.catch_warnings(action="ignore"):  # that the trace holds for one size alone
            return openvino().convert_model(
                network.eval(), example_input=example, input=[list(example.shape)]
            )
    except Exception as error:  # the converter raises many unrelated types
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"This backbone can't be run on the CPU ({cause}). Try another."
        ) from error


def _keep(graph: Any, folder: Path) -> None:
    make_folder(folder.parent)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, folder.name)
        openvino().save_model(graph, draft / _GRAPH, compress_to_fp16=False)
        for path in draft.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    for old in sorted(folder.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-_KEPT]:
        shutil.rmtree(old, ignore_errors=True)


class CompiledExtractor(Extractor):
    def __init__(
        self,
        name: str,
        build: Callable[[], "nn.Module"],
        preprocessing: Preprocessing,
        precision: Precision,
    ) -> None:
        super().__init__(preprocessing, "cpu", batch_size=8 * cpu_threads())
        self._run = compiled(name, build, (preprocessing.size, preprocessing.size, 3), precision)

    def _features(self, pixels: Array) -> Array:
        return self._run(pixels)
