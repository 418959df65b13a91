"""How large a pixel is, where a file says so beyond doubt. A print resolution says nothing."""

import html
import io
import math
import re
from contextlib import suppress
from typing import NamedTuple

from PIL import Image

from ecbm_core.images.formats import is_dicom, is_nifti

MILLIMETRES = {
    "cm": 10.0,
    "mm": 1.0,
    "um": 1e-3,
    "µm": 1e-3,
    "μm": 1e-3,
    "micron": 1e-3,
    "microns": 1e-3,
    "nm": 1e-6,
}
_DESCRIPTION, _X_RESOLUTION, _Y_RESOLUTION, _ORIENTATION = 270, 282, 283, 274


class PixelSize(NamedTuple):
    width_mm: float
    height_mm: float


def pixel_size(content: bytes, frame: int = 0) -> PixelSize | None:
    """From a DICOM, a NIfTI, an OME-TIFF or an ImageJ TIFF."""
    try:
        if is_dicom(content):
            from ecbm_core.images import dicom

            size = dicom.pixel_spacing(content, frame)
        elif is_nifti(content):
            from ecbm_core.images.stacks import nifti

            size = nifti.pixel_spacing(content)
        else:
            size = _of_tiff(content) if content.startswith((b"II", b"MM")) else None
    except Exception:  # a scale that can't be read is no reason to refuse the image
        return None
    is_sound = size is not None and all(0 < side < math.inf for side in size)
    return PixelSize(*size) if size and is_sound else None


def _of_tiff(content: bytes) -> tuple[float, float] | None:
    tags = Image.open(io.BytesIO(content), formats=["TIFF"]).getexif()
    description = tags.get(_DESCRIPTION, "")
    with suppress(UnicodeError):  # Pillow reads it as Latin-1, and OME writes UTF-8
        description = description.encode("latin-1").decode()
    if tags.get(_ORIENTATION, 1) != 1:
        return None
    if description.startswith("ImageJ="):
        settings = dict(line.partition("=")[::2] for line in description.splitlines())
        unit = MILLIMETRES[settings["unit"].replace("\\u00B5", "µ")]
        return unit / float(tags[_X_RESOLUTION]), unit / float(tags[_Y_RESOLUTION])
    ome = dict(re.findall(r'PhysicalSize(\w+)="([^"]*)"', html.unescape(description))[::-1])
    if not ome:
        return None
    width, height = (float(ome[axis]) * MILLIMETRES[ome.get(f"{axis}Unit", "um")] for axis in "XY")
    return width, height
