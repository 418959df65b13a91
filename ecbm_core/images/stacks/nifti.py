"""NIfTI volumes. A frame is a slice along the file's third axis, turned as a radiologist sees it:
the head or else the front at the top, and the patient's right or else the front at the left."""

import gzip
import io
import logging
from typing import Any, NamedTuple

import nibabel
import numpy as np
from nibabel import orientations
from numpy.typing import NDArray
from PIL import Image

from ecbm_core.errors import ImageError
from ecbm_core.images.deep import Coding, DeepImage, from_samples
from ecbm_core.images.limits import MAX_VOLUME_BYTES, check_pixels
from ecbm_core.storage.recent import Recent

logging.getLogger("nibabel.global").disabled = True  # it logs the header's faults

_MILLIMETRES = {"meter": 1000.0, "mm": 1.0, "micron": 1e-3}
_MOST_OBLONG = 20


class _Volume(NamedTuple):
    slices: NDArray[Any]  # [time points, slices, H, W, samples]
    spacing: tuple[float, float]  # between columns and between rows
    millimetres: float | None  # in the unit of that
    slope: float
    intercept: float


_LATEST = Recent[_Volume](1)


def _opened(content: bytes) -> Any:
    """Return nibabel's image, of which only the header has been read."""
    file = io.BytesIO(content)
    stream: Any = gzip.GzipFile(fileobj=file) if content.startswith(b"\x1f\x8b") else file
    kind = nibabel.Nifti2Image if stream.read(7).endswith(b"n+2") else nibabel.Nifti1Image
    stream.seek(0)
    return kind.from_stream(stream)


def _volume(content: bytes, name: str) -> _Volume:
    """Return a file's slices. It is unpacked once for all of them."""
    key = len(content), hash(content)
    if known := _LATEST.get(key):
        return known
    image = _opened(content)
    if np.prod(image.shape, dtype=float) * image.get_data_dtype().itemsize > MAX_VOLUME_BYTES:
        limit = MAX_VOLUME_BYTES // 1024**2
        raise ImageError(f"{name} unpacks to over {limit:,} MB. Crop it, or save fewer slices.")
    values = image.dataobj.get_unscaled()
    if values.dtype.kind == "c":
        raise ImageError(f"{name} holds complex numbers. Save their magnitude.")
    values = values.reshape((*(*values.shape, 1, 1)[:3], -1), order="F")
    # The axes are now towards the patient's left, back and feet.
    axes = orientations.io_orientation(image.affine) * [1, -1]
    turned = orientations.apply_orientation(values, axes)
    through = int(axes[2, 0])
    across, down = (axis for axis in range(3) if axis != through)
    # The slices stay in the file's order, so that their numbers are those of other programs.
    slices = turned.transpose(3, through, down, across)[:, :: int(axes[2, 1])]
    fields = slices.dtype.names  # R, G and B
    slices = np.stack([slices[each] for each in fields], -1) if fields else slices[..., None]
    zooms = np.array((*image.header.get_zooms(), 1, 1)[:3], float)[np.argsort(axes[:, 0])]
    unit = _MILLIMETRES.get(image.header.get_xyzt_units()[0])
    scaling = float(image.dataobj.slope), float(image.dataobj.inter)
    return _LATEST.put(key, _Volume(slices, (zooms[across], zooms[down]), unit, *scaling))


def count_frames(content: bytes) -> int:
    return int(np.prod(_volume(content, "").slices.shape[:2]))


def _square_side(volume: _Volume) -> float | None:
    """Return the side of the square pixels that oblong ones are enlarged into."""
    shorter, longer = sorted(volume.spacing)
    return shorter if 1.01 * shorter < longer <= _MOST_OBLONG * shorter else None


def pixel_spacing(content: bytes) -> tuple[float, float] | None:
    """Return the width and the height of a decoded pixel in millimetres, if the file has a unit."""
    volume = _volume(content, "")
    width, height = (side, side) if (side := _square_side(volume)) else volume.spacing
    unit = volume.millimetres
    return (float(width * unit), float(height * unit)) if unit else None


def decode(content: bytes, name: str, frame: int) -> DeepImage | Image.Image:
    volume = _volume(content, name)
    values = volume.slices[divmod(frame, volume.slices.shape[1])]
    values = values.astype(values.dtype.newbyteorder("="), order="C")
    size = values.shape[1], values.shape[0]
    if side := _square_side(volume):
        size = round(size[0] * volume.spacing[0] / side), round(size[1] * volume.spacing[1] / side)
    check_pixels(*size, name)
    is_scaled = (volume.slope, volume.intercept) != (1, 0)
    if values.dtype == np.uint8 and not is_scaled:
        picture = from_samples(values, has_alpha=values.shape[2] == 4)
        assert isinstance(picture, Image.Image)
        return picture.resize(size, Image.Resampling.NEAREST)  # it may be a mask
    coding = Coding(slope=volume.slope, intercept=volume.intercept, size=size if side else None)
    return DeepImage(values, coding)
