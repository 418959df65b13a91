"""Trains the finder's network in two stages. The first sees no source with boxes, so that the
second can be repeated with each of those left out. The second has harder slides too."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from benchmarks.blood_finder.network import FEATURES, FinderNetwork, as_onnx
from benchmarks.blood_finder.photographs import photograph
from benchmarks.blood_finder.slides import slide
from benchmarks.blood_finder.sources import BOXED, SOURCES, Picture, pictures_of
from ecbm_core.finding.targets import CORE, EDGE, nearest_boxes
from ecbm_core.finding.trained import RULER, SIDE, STRIDE
from ecbm_core.networks.weights import from_arrays, to_arrays
from ecbm_core.schema import Array
from ecbm_core.storage.paths import product_root

_BATCH = 24
_FIRST_STEPS, _SECOND_STEPS = 3800, 1400
_SLIDES = 40  # at a time; now and then one is replaced
_IN_A_CORE = 7  # places, for the usual cell
_FROM_SLIDES = 0.6
_IN_RANGE, _OUT_OF_RANGE = 0.6, 0.8  # octaves; the network is told nothing about what lies between


def _kept_in() -> Path:
    return product_root() / "build" / "blood-finder"


def weights_without(left_out: str | None) -> Path:
    """Return the file of a finder that has never seen one source. It is trained once."""
    first = _kept_in() / "first-stage.safetensors"
    second = _kept_in() / f"without-{left_out or 'none'}.safetensors"
    sources, file = [name for name in SOURCES if name != left_out], second.with_suffix(".onnx")
    if not first.exists():
        _train([name for name in SOURCES if name not in BOXED], None, _FIRST_STEPS, first)
    if not second.exists():
        _train(sources, first, _SECOND_STEPS, second)
    if not file.exists():
        file.write_bytes(_exported(second, sources))
    return file


@torch.no_grad()
def _exported(weights: Path, sources: Sequence[str]) -> bytes:
    network = FinderNetwork().eval()
    from_arrays(network, safetensors.numpy.load_file(weights))
    curvature, cells = torch.zeros(FEATURES + 1, FEATURES + 1), 0.0
    batches = _batches(sources, np.random.default_rng(0), is_hard=True, slides=10)
    for pixels, distance, *_, octaves in itertools.islice(batches, 20):
        is_taught = (octaves.abs()[:, None, None] < _IN_RANGE) & (
            (distance < CORE) | (distance > EDGE)
        )
        features = network(pixels)[is_taught][:, :FEATURES]
        chance = network.head(features)[:, :1].sigmoid()
        inputs = torch.nn.functional.pad(features, (0, 1), value=1)
        curvature += inputs.T @ (inputs * chance * (1 - chance))
        cells += float((distance[is_taught] < CORE).sum()) / _IN_A_CORE
    return as_onnx(network, curvature / cells)


def _batches(
    sources: Sequence[str], rng: np.random.Generator, *, is_hard: bool, slides: int = _SLIDES
) -> Iterator[list[Tensor]]:
    pictures = [pictures_of(name, _kept_in()) for name in sources]
    shares = np.array([2.0 if name == "barcelona" else 1.0 for name in sources])
    everything = [each for some in pictures for each in some]

    def some_source() -> int:
        return int(rng.choice(len(sources), p=shares / shares.sum()))

    def new_slide() -> Picture:
        return slide(pictures[some_source()], everything, rng, is_hard=is_hard)

    made = [new_slide() for _ in range(slides)]
    while True:
        if rng.random() < 0.025:
            made = [*made[1:], new_slide()]
        rows = []
        for _ in range(_BATCH):
            among = made if rng.random() < _FROM_SLIDES else pictures[some_source()]
            shot = photograph(among[rng.integers(len(among))], rng)
            maps = [shot.pixels, *_targets(shot.cells), _targets(shot.platelets)[0], shot.is_film]
            turns, step = int(rng.integers(4)), int(rng.choice([-1, 1]))
            maps = [np.rot90(each, turns)[::step] for each in maps]
            maps[2] = _turned_boxes(maps[2], turns, step)
            rows.append([*maps, np.float32(shot.octaves)])
        yield [torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)]


def _turned_boxes(wanted: Array, turns: int, step: int) -> Array:
    for _ in range(turns):
        wanted = wanted[..., [1, 0, 3, 2]] * np.array([1, -1, 1, 1], np.float32)
    return wanted * np.array([1, step, 1, 1], np.float32)


def _targets(boxes: Array) -> tuple[Array, Array]:
    """Return each place's distance from a box's middle, and the box outputs that are wanted there.
    On a sliver, the distance is one at which nothing is taught."""
    shape = SIDE // STRIDE, SIDE // STRIDE
    distance, box = nearest_boxes(np.hstack([boxes[:, :2], abs(boxes[:, 2:])]), shape, STRIDE)
    slivers = boxes[boxes[:, 2] < 0]
    if len(slivers):
        on_sliver = nearest_boxes(np.hstack([slivers[:, :2], -slivers[:, 2:]]), shape, STRIDE)[0]
        distance[(on_sliver <= distance) & (distance < 1)] = EDGE
    wanted = np.dstack([box[..., :2] / RULER, np.log(np.maximum(box[..., 2:], 1) / RULER)])
    return distance.astype(np.float32), wanted.astype(np.float32)


def _finding_loss(logits: Tensor, distance: Tensor, is_taught: Tensor) -> Tensor:
    is_core = distance < CORE
    weight = is_taught * (is_core | (distance > EDGE))
    total = cross_entropy(logits, is_core.float(), weight.float(), reduction="sum")
    return total / ((is_core * is_taught).sum() + 50)


def _losses(network: FinderNetwork, batch: list[Tensor]) -> Tensor:
    pixels, distance, wanted, to_platelet, is_film, octaves = batch
    maps = network(pixels)
    said, (fit, scale) = network.head(maps[..., :FEATURES]), maps[..., FEATURES:].unbind(-1)
    off = octaves.abs()[:, None, None]
    is_near = off < 0.9
    is_on_cell = is_near & (distance < EDGE)
    box = ((said[..., 2:] - wanted).abs().sum(-1) * is_on_cell).sum() / (is_on_cell.sum() + 1)
    is_clear = ((off < _IN_RANGE) | (off > _OUT_OF_RANGE)).float()
    fits = cross_entropy(fit, (is_film & (off < _IN_RANGE)).float(), is_clear)
    weight = is_film * (fit.detach().sigmoid() + 0.01)
    pooled = (weight * scale).sum((1, 2)) / (weight.sum((1, 2)) + 1e-3)
    each = ((scale - octaves[:, None, None]).abs() * is_film * (off < 1.2)).mean()
    measured = ((pooled - octaves).abs() * (octaves.abs() < 1.2)).mean()
    cells = _finding_loss(said[..., 0], distance, is_near)
    platelets = _finding_loss(said[..., 1], to_platelet, is_near)
    return torch.stack([cells, 0.15 * platelets, box, fits, 2 * measured, 2 * each])


def _train(sources: Sequence[str], start: Path | None, steps: int, out: Path) -> None:
    torch.manual_seed(0)
    network = FinderNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    torch.nn.init.constant_(network.head.bias[:2], -4)
    if start:
        from_arrays(network, safetensors.numpy.load_file(start))
    rate = 3e-3 if start else 6e-3
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.08)
    batches, seen = _batches(sources, np.random.default_rng(steps), is_hard=bool(start)), []
    for step, batch in zip(range(1, steps + 1), batches, strict=False):
        losses = _losses(network, batch)
        optimiser.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        schedule.step()
        seen.append(losses.detach().numpy())
        if step % 100 == 0:
            print(out.stem, step, np.mean(seen[-100:], 0).round(3), flush=True)
    arrays = {name: np.ascontiguousarray(a) for name, a in to_arrays(network, half=True).items()}
    safetensors.numpy.save_file(arrays, out)
