"""`ecbm train` with its defaults on the blood cells: time, memory and accuracy."""

from functools import partial
from pathlib import Path

import numpy as np

import ecbm_core
from benchmarks.processes import Cost, cost_of
from benchmarks.results import Measurement, Result, at_least, at_most, below, seconds
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.sources import open_dataset
from ecbm_core.images.decode import open_image
from ecbm_core.model.backbone import Backbone
from ecbm_core.storage.spreadsheet import to_csv
from ecbm_core.training.settings import Settings

_DECODED = 256  # images at a time
_SAMPLE = 1000  # images in the small run


def _train(data: Path | str, *, out: Path, home: Path) -> Cost:
    return cost_of("train", data, "--out", out, "--no-project", home=home)


def _bare_backbone_seconds(paths: list[Path]) -> float:
    """The network alone, in the same precision, on images that are already decoded."""
    settings = Settings().for_this_computer()
    extractor = Backbone(settings.backbone_spec, settings.preprocessing).extractor
    total = 0.0
    for first in range(0, len(paths), _DECODED):
        images = [open_image(path) for path in paths[first : first + _DECODED]]
        pixels = np.stack([settings.preprocessing.pixels(image) for image in images])
        total += seconds(partial(extractor, pixels))
    return total


def _write_sample(data: Dataset, table: Path) -> None:
    """A seeded sample of the data, as a user's table."""
    schema = data.schema
    rows = [["image", "class", "split", *schema.names]]
    for i in np.random.default_rng(0).permutation(len(data))[:_SAMPLE]:
        assert data.images is not None
        class_name = schema.classes[data.classes[i]]
        values = schema.decode(data.concepts[i]).values()
        rows.append([str(data.images[i]), class_name, data.splits[i], *values])
    table.write_bytes(to_csv(rows))


def run(scratch: Path) -> Result:
    data = open_dataset("wbcatt")
    sample = scratch / "sample.csv"
    _write_sample(data, sample)
    small = _train(sample, out=scratch / "small", home=scratch / "home of small")
    first = _train("wbcatt", out=scratch / "full", home=scratch / "home")
    second = _train("wbcatt", out=scratch / "full", home=scratch / "home")  # features are cached
    bare_seconds = _bare_backbone_seconds(data.paths)
    macro_f1 = ecbm_core.load(scratch / "full").manifest.reports["test"].macro_f1
    assert macro_f1
    measurements = [
        Measurement(
            f"First run on {len(data):,} images, against the bare backbone",
            first.seconds / bare_seconds,
            detail=f"{first.seconds:.0f} s against {bare_seconds:.0f}",
            target=at_most(1.3),
        ),
        Measurement(
            "Second run",
            second.seconds / bare_seconds,
            detail=f"{second.seconds:.0f} s",
            target=at_most(0.2),
        ),
        Measurement(
            f"Time, against {_SAMPLE:,} images",
            first.seconds / small.seconds,
            form=".1f",
            detail=f"those take {small.seconds:.0f} s",
            target=at_most(len(data) / _SAMPLE),
        ),
        Measurement(
            f"Peak memory, against {_SAMPLE:,} images",
            first.megabytes / small.megabytes,
            detail=f"{first.megabytes:.0f} MB against {small.megabytes:.0f}",
            target=below(1.5),
        ),
        Measurement(
            "Macro-F1 on the test split", macro_f1.value, form=".2%", target=at_least(0.89)
        ),
    ]
    return Result(measurements)
