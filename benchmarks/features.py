"""Adding 2,000 cells and computing their features, against the last release and the bare runtimes.

Run as a script, this file is the user's side, with either release.
"""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.results import Measurement, Result, Table, at_least, at_most, seconds
from ecbm_core import Project
from ecbm_core.data.sources import open_dataset
from ecbm_core.images.decode import open_image
from ecbm_core.schema import Array

_CELLS = 2000
_BARE = 48  # of them, in each of three turns
_GAINS = {"float32": 1.7, "bfloat16": 3}
_WITHOUT_BFLOAT16 = {"ECBM_PRECISION": "float32"}


def _add_and_look(listed: Path) -> tuple[float, float]:
    """Return the seconds, with those for loading the backbone, and the peak megabytes."""
    import resource

    paths = listed.read_text("utf-8").splitlines()
    started = time.perf_counter()
    project = Project.create("cells", classes=["one", "other"])
    project.add(paths)
    project.learn()
    elapsed = time.perf_counter() - started
    if project._rows.learning.settings().is_offline:  # in both releases
        sys.exit("A stand-in took the backbone's place. Install the `benchmarks` extra, online.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return elapsed, peak / (2**20 if psutil.MACOS else 2**10)


def _bare(paths: list[Path], scratch: Path) -> dict[str, float]:
    """Return each runtime's images per second, on all cores and on decoded images."""
    import onnxruntime
    import torch

    from ecbm_core.labelling.learning.backbone import published
    from ecbm_core.networks.devices import best_precision, cpu_threads
    from ecbm_core.training.settings import size_for

    backbone = published(size_for(_CELLS))
    pixels = np.stack([backbone.preprocessing.pixels(open_image(path)) for path in paths[:_BARE]])
    network, graph = backbone.network().eval(), str(scratch / "network.onnx")
    torch.onnx.export(network, (torch.tensor(pixels[:1]),), graph, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)

    def in_onnx_runtime(images: Array) -> None:
        with ThreadPoolExecutor(cpu_threads()) as pool:
            list(pool.map(lambda each: session.run(None, {"x": each[None]}), images))

    def in_torch(images: Array, is_halved: bool = False) -> None:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, is_halved):
            for batch in torch.tensor(images).split(8):
                network(batch)

    runs: dict[str, Callable[[Array], object]] = {
        "torch, float32": in_torch,
        "ONNX Runtime, float32": in_onnx_runtime,
        "OpenVINO, float32": backbone.extractor_on("cpu"),
    }
    if best_precision("cpu") == "bfloat16":
        runs["torch, bfloat16"] = partial(in_torch, is_halved=True)
        runs["OpenVINO, bfloat16"] = published(size_for(_CELLS), precision="bfloat16").extractor
    turns = [{name: seconds(partial(run, pixels)) for name, run in runs.items()} for _ in range(3)]
    return {name: _BARE / float(np.median([turn[name] for turn in turns])) for name in runs}


def run(scratch: Path) -> Result:
    from benchmarks import released  # which the release lacks
    from ecbm_core.networks.devices import best_precision

    paths, listed = open_dataset("wbcatt").split("test").paths[:_CELLS], scratch / "cells.txt"
    listed.write_text("\n".join(map(str, paths)), "utf-8")

    def cost(code: Path, settings: dict[str, str]) -> list[float]:
        with patch.dict(os.environ, settings | {"ECBM_DEVICE": "cpu"}):
            printed = released.output_of(Path(__file__), listed, code=code)
        return [float(each) for each in printed.split()[-2:]]

    before, _ = cost(released.checkout(scratch), {})
    precisions: dict[str, dict[str, str]] = {"float32": _WITHOUT_BFLOAT16} | {
        best_precision("cpu"): {}
    }
    # Before torch is loaded here, since a child inherits its parent's peak of memory.
    costs = {name: cost(released.TODAY, settings) for name, settings in precisions.items()}
    bare, found = _bare(paths, scratch), []
    for precision, (now, megabytes) in costs.items():
        fastest = max(rate for name, rate in bare.items() if name.endswith(precision))
        found += [
            Measurement(
                f"In {precision}: the speed against {released.RELEASE}",
                before / now,
                detail=f"{now:.0f} s against {before:.0f}",
                target=at_least(_GAINS[precision]),
            ),
            Measurement(
                "Against the fastest bare runtime", _CELLS / now / fastest, target=at_least(0.85)
            ),
            Measurement("Peak memory, in MB", megabytes, form=",.0f", target=at_most(1500)),
        ]
    rows = [[name, f"{rate:.1f}"] for name, rate in bare.items()]
    return Result(found, [Table(["The bare backbone", "Images/s"], rows)])


if __name__ == "__main__":
    print(*_add_and_look(Path(sys.argv[1])))
