"""Nucleated cells in a picture whose red cells have a known width.

Nuclei are what takes the most stain. Those that touch are parted at their neck, lobes that lie
close are joined, and each nucleus then takes the stained cytoplasm round it. Lengths here are in
red cells' widths, and areas in red cells' areas.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from ecbm_core.images.boxes import Box
from ecbm_core.schema import Array
from ecbm_core.smears.stain import absorbance, nuclear_stain

_UNIT = 24  # pixels across a red cell, in the copy that is searched
_UNIT_AREA = np.pi / 4 * _UNIT**2
FAINTEST_NUCLEUS = 0.18  # in nuclear stain, above that of the red cells
_SMALLEST_LOBE = 0.05
_SMALLEST_NUCLEUS = 0.27
_WHOLE_NUCLEUS = 0.65  # two round parts of this area are two cells, unless they fit in a small one
_ROUND = 0.62  # a part's area, as a share of that of a disc as long as it
_SMALL_CELL = 2.1
_WIDEST_NUCLEUS = 2.9
_WIDEST_GAP = 0.6  # between two lobes
_CYTOPLASM = 0.55  # the farthest that it lies from the nucleus
_THIN_RIM = 0.12  # of cytoplasm, at the least
_PALE_RIM = 0.3  # the same round a lobed nucleus, where it may be too pale to see


@dataclass(frozen=True)
class FoundCell:
    box: Box

    @property
    def centre(self) -> tuple[float, float]:
        left, top, right, bottom = self.box
        return (left + right) / 2, (top + bottom) / 2


def find_cells(image: Image.Image, background: Array, red_cell: float) -> list[FoundCell]:
    """From the top down. `red_cell` is a red cell's width in pixels."""
    size = np.maximum(np.rint(np.array(image.size) * _UNIT / red_cell), 1).astype(int)
    copy = image.resize(tuple(size.tolist()), Image.Resampling.BILINEAR, reducing_gap=3)
    stain = _above_red_cells(absorbance(copy, background))
    nuclei = _without_platelets(stain, _joined(_parts(_nuclear(stain))))
    if not nuclei:
        return []
    to_pixels = np.tile(np.array(image.size) / size, 2)
    cells = []
    for extent in _extents(stain, nuclei):
        left, top, right, bottom = np.rint(extent * to_pixels).astype(int).tolist()
        box = max(0, left), max(0, top), min(image.width, right), min(image.height, bottom)
        cells.append(FoundCell(box))
    return sorted(cells, key=lambda cell: cell.centre[::-1])


def _above_red_cells(absorbed: Array) -> Array:
    """[H, W] the nuclear stain, less what the red cells have of it. They are the palest of what is
    not bare glass, and their share grows where they overlap."""
    stain = ndimage.gaussian_filter(nuclear_stain(absorbed), 0.6)
    covered = absorbed[..., 1] > 0.12
    if not covered.any():
        return stain
    return np.maximum(stain - min(np.quantile(stain[covered], 0.3), 0.25 * stain.max()), 0)


def _nuclear(stain: Array) -> Array:
    """[H, W] whether a pixel has over half the stain of the darkest spot nearby."""
    smooth = ndimage.gaussian_filter(stain, 0.06 * _UNIT)
    darkest = ndimage.maximum_filter(smooth, round(1.6 * _UNIT))
    faintest = max(FAINTEST_NUCLEUS, 0.35 * smooth.max())
    mask = (stain > 0.62 * darkest) & (darkest > faintest)
    return ndimage.binary_opening(mask)


def _parts(mask: Array) -> list[Array]:
    """Each piece of nucleus, as [N, 2] rows and columns."""
    labels, _ = ndimage.label(mask)
    parts = []
    for number, window in enumerate(ndimage.find_objects(labels), 1):
        piece = np.pad(labels[window] == number, 1)
        if piece.sum() > _SMALLEST_LOBE * _UNIT_AREA:
            corner = np.array([edge.start - 1 for edge in window])
            parts += [part + corner for part in _parted(piece)]
    return parts


def _parted(piece: Array) -> list[Array]:
    """Nuclei that touch come apart as they are worn away from the edge."""
    points = np.argwhere(piece)
    if len(points) < 2 * _WHOLE_NUCLEUS * _UNIT_AREA:
        return [points]
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(piece))
    cores, count = ndimage.label(depth > max(0.33 * _UNIT, 0.7 * min(depth.max(), 0.9 * _UNIT)))
    if count < 2:
        return [points]
    _, nearest = KDTree(np.argwhere(cores)).query(points)
    owner = cores[cores > 0][nearest]
    return [points[owner == number] for number in range(1, count + 1)]


def _joined(parts: list[Array]) -> list[Array]:
    """Whole nuclei. Those parts are joined first that together are the most compact, since the
    nearest lobe may be a touching cell's."""
    if len(parts) < 2:
        return parts
    centres = KDTree([part.mean(0) for part in parts])
    trees = [KDTree(part) for part in parts]
    gaps = {
        (a, b): trees[a].query(parts[b])[0].min() / _UNIT
        for a, b in centres.query_pairs(_WIDEST_NUCLEUS * _UNIT)
    }
    close = [pair for pair, gap in gaps.items() if gap < _WIDEST_GAP]
    nuclei = dict(enumerate(parts))
    owner = np.arange(len(parts))
    for a, b in sorted(close, key=lambda pair: _width(parts[pair[0]], parts[pair[1]])):
        kept, gone = owner[a], owner[b]
        if kept != gone and _are_one(nuclei[kept], nuclei[gone], gaps[a, b]):
            nuclei[kept] = np.vstack([nuclei[kept], nuclei.pop(gone)])
            owner[owner == gone] = kept
    return list(nuclei.values())


def _width(first: Array, second: Array) -> float:
    both = np.vstack([first, second])
    return pdist(both[:: len(both) // 200 + 1]).max() / _UNIT


def _are_one(first: Array, second: Array, gap: float) -> bool:
    are_large = min(len(first), len(second)) > _WHOLE_NUCLEUS * _UNIT_AREA
    are_round = _is_round(first) and _is_round(second)
    look_like_two = are_large and (are_round or gap > _WIDEST_GAP / 2)
    return bool(_width(first, second) < (_SMALL_CELL if look_like_two else _WIDEST_NUCLEUS))


def _is_round(part: Array) -> bool:
    disc = 4 * np.pi * np.linalg.eigvalsh(np.cov(part.T, bias=True)).max()
    return bool(len(part) > _ROUND * disc)


def _without_platelets(stain: Array, nuclei: list[Array]) -> list[Array]:
    """A giant platelet is as large as an erythroblast's nucleus, but paler."""
    darkest = np.quantile(stain[stain > 0.5 * stain.max()], 0.8) if nuclei else 0

    def is_nucleus(points: Array) -> bool:
        area = len(points) / _UNIT_AREA
        is_dark = np.median(stain[tuple(points.T)]) > 0.65 * darkest
        return area > (_SMALLEST_NUCLEUS if is_dark else _WHOLE_NUCLEUS)

    return list(filter(is_nucleus, nuclei))


def _extents(stain: Array, nuclei: list[Array]) -> list[Array]:
    """Left, top, right and bottom of each nucleus with its cytoplasm."""
    owner = np.zeros(stain.shape, dtype=int)
    for number, nucleus in enumerate(nuclei, 1):
        owner[tuple(nucleus.T)] = number
    distance, nearest = ndimage.distance_transform_edt(owner == 0, return_indices=True)
    owner = owner[tuple(nearest)]
    levels = np.array([0] + [np.median(stain[tuple(nucleus.T)]) for nucleus in nuclei])
    is_stained = (stain > 0.09 * levels[owner]) & (distance < _CYTOPLASM * _UNIT)
    rims = np.array([0] + [_THIN_RIM if _is_round(nucleus) else _PALE_RIM for nucleus in nuclei])
    is_body = ndimage.binary_opening(is_stained, iterations=3) | (distance < rims[owner] * _UNIT)
    is_body = ndimage.binary_propagation(distance == 0, mask=is_body)
    return [
        np.array([columns.start, rows.start, columns.stop, rows.stop])
        for rows, columns in ndimage.find_objects(owner * is_body)
    ]
