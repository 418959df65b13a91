"""A finder that was trained on many pictures: it measures their scale, and boxes their objects.

Its network is trained at about one scale, at which the ruler is RULER pixels wide. For each place,
a linear head on the network's features gives:

| Output | Is |
| --- | --- |
| 0 | The log odds that an object's middle is here |
| 1 | The same for a minor object: one that is not counted, but that a picture may be of |
| 2, 3 | The way to that object's middle, in rulers |
| 4, 5 | The logarithms of its width and height, in rulers |

The network also says how likely the picture is to be near that scale, and how many octaves off. It
is an ONNX file, with the head in its metadata, so that finding needs neither torch nor an export.
"""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ecbm_core.finding.scales import Scale
from ecbm_core.finding.targets import places
from ecbm_core.finding.tiles import Network, Window, maps_of, padded, resized
from ecbm_core.images.boxes import Box
from ecbm_core.schema import Array
from ecbm_core.storage.recent import Recent

RULER = 16
STRIDE = 4
SIDE = 96  # of the pictures that it is trained on
_TILE, _MARGIN = 128, 24  # for larger ones
_NARROWEST = 3  # pixels across a ruler
_MOST_ACROSS = 400  # rulers along a picture's longer side
_LIKELY = 0.3  # since a missed object is harder to notice than a false one
_SAME_OBJECT = 0.55  # two middles that are closer than this share of a box's width
_MEASURED = Recent[Scale](64)  # since each object of a picture asks for it


class Sighted(NamedTuple):
    objects: list[Box]  # from the top down
    minor: list[tuple[float, float]]  # their middles


@dataclass(frozen=True, eq=False)
class TrainedFinder:
    file: Path
    head: Array  # [features + 1, 6], with the bias last
    curvature: Array  # of the training loss for one object, in the weights of the first output

    @classmethod
    def load(cls, file: Path) -> "TrainedFinder":
        stored = _session(file).get_modelmeta().custom_metadata_map
        return cls(
            file, *(np.array(json.loads(stored[name]), "f4") for name in ("head", "curvature"))
        )

    def _network(self, tiles: Array) -> Array:
        (maps,) = _session(self.file).run(None, {"pixels": tiles})
        return maps

    def _maps(self, network: Network, pixels: Array) -> Array:
        side = SIDE if max(pixels.shape) <= SIDE else _TILE
        return maps_of(network, pixels, side=side, stride=STRIDE, margin=_MARGIN)

    def with_head(self, head: Array) -> "TrainedFinder":
        return replace(self, head=head)

    def measure(self, image: Image.Image) -> Scale:
        """Try every octave, and then look again at the best one's estimate."""
        glance = image.resize((48, 48), Image.Resampling.NEAREST).tobytes()
        if known := _MEASURED.get(key := (self.file, image.size, glance)):
            return known
        widest, narrowest = max(image.size) / 1.6, max(_NARROWEST, max(image.size) / _MOST_ACROSS)
        octaves = np.arange(max(1, np.log2(widest / narrowest) + 0.5))
        best = max(self._readings(image, widest / 2**octaves), key=lambda each: each.confidence)
        again = self._readings(image, best.width * np.array([0.87, 1.15]))
        width = np.sqrt(again[0].width * again[1].width)
        confidence = (again[0].confidence + again[1].confidence) / 2
        return _MEASURED.put(key, Scale(max(float(width), narrowest), confidence))

    def _readings(self, image: Image.Image, widths: Array) -> list[Scale]:
        """Return what the network reads off a picture, if the ruler is taken to be each width."""
        parts = [
            [resized(image, RULER / width, each) for each in _windows(image, SIDE * width / RULER)]
            for width in widths
        ]
        tiles = np.stack([padded(part, SIDE) for some in parts for part in some])
        outputs, readings = iter(self._network(tiles)[..., -2:]), []
        for width, some in zip(widths, parts, strict=True):
            shapes = [-(-np.array(part.shape[:2]) // STRIDE) for part in some]
            seen = [next(outputs)[:rows, :columns].reshape(-1, 2) for rows, columns in shapes]
            logits, octaves = np.vstack(seen).T
            fits = _sigmoid(logits)
            # Part of a picture may be bare, or beyond the eyepiece.
            confidence = np.sort(fits)[len(fits) // 2 :].mean()
            off = np.clip(np.average(octaves, weights=fits + 0.01), -1, 1)
            readings.append(Scale(float(width * 2**off), float(confidence)))
        return readings

    def features(self, pixels: Array) -> Array:
        """Return [H, W, features + 1] for a picture at the network's scale. The last is 1."""
        maps = self._maps(self._network, pixels)
        maps[..., -2] = 1
        return maps[..., :-1]

    def search(self, image: Image.Image, scale: float, window: Window | None = None) -> Sighted:
        """Find the objects of a picture whose ruler is `scale` pixels wide, or of a part of it."""
        left, top, right, bottom = window = window or (0, 0, *image.size)
        scale = max(scale, max(right - left, bottom - top) / _MOST_ACROSS)
        pixels = resized(image, RULER / scale, window)

        def outputs(tiles: Array) -> Array:
            return self._network(tiles)[..., :-2] @ self.head[:-1] + self.head[-1]

        said = self._maps(outputs, pixels)
        stretch = np.array([right - left, bottom - top]) / pixels.shape[1::-1]
        corners = boxes_in(said).reshape(-1, 2, 2) * stretch + [left, top]
        corners = corners.clip([left, top], [right, bottom]).round().astype(int).reshape(-1, 4)
        objects = [(a, b, c, d) for a, b, c, d in corners.tolist() if a < c and b < d]
        minor = places(said.shape, STRIDE)[_sigmoid(said[..., 1]) > _LIKELY] * stretch + [left, top]
        objects.sort(key=lambda box: (box[1] + box[3], box[0]))
        return Sighted(objects, [(x, y) for x, y in minor.tolist()])


def boxes_in(said: Array) -> Array:
    """Return [N, 4] the corners of the objects in the head's outputs. Every likely place votes for
    a box, and votes for one object are averaged."""
    chances = _sigmoid(said[..., 0])
    is_voting = chances > _LIKELY / 3
    votes, chance = said[is_voting], chances[is_voting]
    middles = places(said.shape, STRIDE)[is_voting] + RULER * votes[:, 2:4]
    sizes = RULER * np.exp(votes[:, 4:].clip(-2, 2))
    is_open, boxes = np.ones(len(votes), bool), []
    for first in np.argsort(-chance)[: np.count_nonzero(chance > _LIKELY)]:
        if not is_open[first]:
            continue
        (rest,) = is_open.nonzero()
        apart = np.hypot(*((middles[rest] - middles[first]) / sizes[first]).T)
        is_open[rest[apart < _SAME_OBJECT]] = False
        agreeing = rest[apart < _SAME_OBJECT / 2]
        if chance[agreeing].sum() > 3 * _LIKELY:  # a core has several places
            middle, size = (np.average(a[agreeing], 0, chance[agreeing]) for a in (middles, sizes))
            boxes.append([*(middle - size / 2), *(middle + size / 2)])
    return np.reshape(boxes, (-1, 4))


def _sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _windows(image: Image.Image, side: float) -> list[Window]:
    """Return the parts to measure: the middle, and four round it if the picture is far larger."""
    whole = np.array(image.size, float)
    size = np.minimum(side, whole)
    shares = [(0.5, 0.5)]
    if whole.max() > max(2 * side, 512):
        shares += [(0.2, 0.3), (0.7, 0.2), (0.8, 0.7), (0.3, 0.8)]
    corners = (whole - size) * shares
    far = np.minimum(corners + size, whole)
    return [(a, b, c, d) for a, b, c, d in np.hstack([corners, far]).tolist()]


@cache
def _session(file: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the pictures are shared out among the cores
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
