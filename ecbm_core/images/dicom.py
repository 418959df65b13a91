"""DICOM pixels, and how a viewer would show them. No tag leaves this module but the numbers that
size and draw them, and the `Identity`, which is never stored as it is."""

import copy
import io
import logging
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pydicom
from PIL import Image
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from ecbm_core.errors import ImageError
from ecbm_core.images.deep import Coding, DeepImage, from_samples
from ecbm_core.images.levels import Window, to_bytes_range
from ecbm_core.images.limits import check_pixels
from ecbm_core.schema import Array
from ecbm_core.storage.recent import Recent

# pydicom's warnings and log lines quote the tags that they are about.
logging.getLogger("pydicom").disabled = True
logging.getLogger("pydicom").propagate = False
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")

_CENTIMETRES = 3  # PS3.3 C.8.5.5.1.15
_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
_SQUARE_WITHIN = 0.01
_MOST_OBLONG = 20  # a pixel's height over its width; more is a faulty tag
_PROJECTIONS = ("CR", "DX", "MG", "XA", "RF", "IO", "PX", "RG")  # modalities that magnify
_CURVE_STEPS = 1025  # at most, of a window that is not linear
_HEADERS = Recent[pydicom.Dataset](2)


class Identity(NamedTuple):
    """Whose a file is, and where it stands among others. A tag that is missing is blank."""

    patient: str = ""  # the patient's id, or else the study's
    series: str = ""
    instance: int = 0


def _read(content: bytes, name: str, *, with_pixels: bool = True) -> pydicom.Dataset:
    if pydicom.uid.DeflatedExplicitVRLittleEndian.encode() in content[:1024]:
        raise ImageError(
            f"{name} is a deflated DICOM, whose size can't be checked. Export it plain."
        )
    data = pydicom.dcmread(io.BytesIO(content), force=True, stop_before_pixels=not with_pixels)
    if "TransferSyntaxUID" not in data.file_meta:
        data.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return data


def _header(content: bytes, name: str = "") -> pydicom.Dataset:
    """Return a file's tags without its pixels. They are parsed once for all of its frames."""
    key = len(content), hash(content)
    return _HEADERS.get(key) or _HEADERS.put(key, _read(content, name, with_pixels=False))


def count_frames(content: bytes) -> int:
    return int(_header(content).get("NumberOfFrames") or 1)


def identity(content: bytes) -> Identity:
    found = Identity()
    with suppress(Exception):  # a tag that can't be read is no reason to refuse the image
        data = _header(content)
        patient = str(data.get("PatientID") or "").strip() or data.get("StudyInstanceUID")
        found = Identity(str(patient or ""), str(data.get("SeriesInstanceUID") or ""))
        found = found._replace(instance=int(data.get("InstanceNumber") or 0))
    return found


def _in_patient(data: pydicom.Dataset) -> list[float] | None:
    """Return the spacing between rows and between columns in the patient, if that is known.

    X-rays spread, so a projection is larger at the detector. Its Pixel Spacing has been corrected
    for that only if it differs from the detector's, or names a calibration (PS3.3 10.7.1.1).
    """
    spacing = [float(side) for side in data.get("PixelSpacing") or ()]
    at_detector = data.get("ImagerPixelSpacing") or data.get("NominalScannedPixelSpacing") or ()
    at_detector = [float(side) for side in at_detector]
    if not at_detector and data.get("Modality") not in _PROJECTIONS:
        return spacing
    if spacing and at_detector and not np.allclose(spacing, at_detector, rtol=1e-3, atol=0):
        return spacing
    factor = _magnification(data)
    if at_detector and factor:
        return [side / factor for side in at_detector]
    return spacing if data.get("PixelSpacingCalibrationType") or factor == 1 else None


def _magnification(data: pydicom.Dataset) -> float | None:
    if factor := data.get("EstimatedRadiographicMagnificationFactor"):
        return float(factor)
    detector, patient = data.get("DistanceSourceToDetector"), data.get("DistanceSourceToPatient")
    return float(detector) / float(patient) if detector and patient else None


def pixel_spacing(content: bytes, frame: int) -> tuple[float, float] | None:
    """Width and height of a decoded pixel in millimetres, in the patient."""
    data = _header(content)
    if spacing := _in_patient(_for_frame(data, frame, "PixelMeasuresSequence")):
        between_rows, between_columns = spacing
        across, down = _stretch(data, frame)
        return between_columns / across, between_rows / down
    ultrasound = {
        (10 * abs(region.PhysicalDeltaX), 10 * abs(region.PhysicalDeltaY))
        for region in data.get("SequenceOfUltrasoundRegions", [])
        if region.PhysicalUnitsXDirection == region.PhysicalUnitsYDirection == _CENTIMETRES
    }
    return ultrasound.pop() if len(ultrasound) == 1 and _stretch(data, frame) == (1, 1) else None


def _stretch(data: pydicom.Dataset, frame: int) -> tuple[float, float]:
    """By how much to widen and to heighten the picture, so that its pixels are square."""
    measures = _for_frame(data, frame, "PixelMeasuresSequence")
    for tag in _SPACINGS:
        with suppress(TypeError, ValueError, ZeroDivisionError):
            height, width = map(float, measures.get(tag) or data.get(tag))
            oblong = max(height / width, width / height)
            if 1 + _SQUARE_WITHIN < oblong <= _MOST_OBLONG:
                return (oblong, 1) if width > height else (1, oblong)
            break
    return 1, 1


def decode(content: bytes, name: str, frame: int) -> DeepImage | Image.Image:
    try:
        data = _header(content, name) if frame else _read(content, name)
        if "Rows" not in data:
            raise ImageError(f"{name} is a DICOM without an image, or is damaged.")
        across, down = _stretch(data, frame)
        size = round(data.Columns * across), round(data.Rows * down)
        check_pixels(*size, name)
        syntax = data.file_meta.TransferSyntaxUID
        if not _can_decode(syntax):
            raise ImageError(
                f"{name} is compressed in a way that ECBM can't read. Export it plain."
            )
        if frame:  # straight from the file, so that the other frames are not copied
            pixels = pixel_array(io.BytesIO(content), index=frame, transfer_syntax_uid=syntax)
        else:
            pixels = pixel_array(data, index=0)
        image = _with_coding(data, pixels, frame)
        if isinstance(image, DeepImage):
            coding = image.coding.model_copy(update={"size": None if image.size == size else size})
            image = replace(image, coding=coding, profile=data.get("ICCProfile"))
            is_deep = pixels.itemsize > 1 or len(coding.windows) > 1
            return image if is_deep else image.drawn()
        image.info["icc_profile"] = data.get("ICCProfile")
        return image if image.size == size else image.resize(size, Image.Resampling.BICUBIC)
    except ImageError:
        raise
    except Exception:  # dropped, since its text may quote a tag
        raise ImageError(f"{name} is a truncated or damaged DICOM. Export it again.") from None


def _can_decode(syntax: str) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _for_frame(data: pydicom.Dataset, frame: int, sequence: str) -> pydicom.Dataset:
    """Enhanced files keep their rescale and window in functional groups."""
    per_frame = data.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    groups = [*per_frame, *data.get("SharedFunctionalGroupsSequence", [])]
    for group in groups:
        if group.get(sequence):
            return group.get(sequence)[0]
    return data


def _with_coding(data: pydicom.Dataset, pixels: Array, frame: int) -> DeepImage | Image.Image:
    if data.PhotometricInterpretation == "PALETTE COLOR":
        return _through_palette(copy.deepcopy(data), pixels)  # which changes the tags
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.ndim == 3:
        return from_samples(pixels, has_alpha=False)
    padding = _padding(data, pixels)
    rescaling = _for_frame(data, frame, "PixelValueTransformationSequence")
    slope, intercept = rescaling.get("RescaleSlope"), rescaling.get("RescaleIntercept")
    if rescaling.get("ModalityLUTSequence"):
        pixels, slope, intercept = apply_modality_lut(pixels, rescaling), None, None
        padding = padding and tuple(sorted(apply_modality_lut(np.array(padding, int), rescaling)))
    # PS3.3 C.8.11.3.1.2: where a file has both, they say the same thing.
    shape = data.get("PresentationLUTShape")
    coding = Coding(
        slope=float(slope or 1),
        intercept=float(intercept or 0),
        windows=_windows(data, _for_frame(data, frame, "FrameVOILUTSequence")),
        padding=padding,
        is_inverted=data.PhotometricInterpretation == "MONOCHROME1" or shape == "INVERSE",
        is_scan=True,
        is_ct=data.get("Modality") == "CT",
    )
    return DeepImage(pixels[..., None], coding)


def _padding(data: pydicom.Dataset, pixels: Array) -> Any:
    """Return the lowest and the highest value that lie outside the scanner's field of view, or None
    (PS3.3 C.7.5.1.1.2)."""
    ends = [data.get(tag) for tag in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    given = [end for end in ends if isinstance(end, int)]
    limits = np.array(given).astype(pixels.dtype)  # a signed value is often written unsigned
    return (float(limits.min()), float(limits.max())) if given else None


def _windows(data: pydicom.Dataset, source: pydicom.Dataset) -> tuple[Window, ...]:
    """Return a file's windows (PS3.3 C.11.2), and after them its lookup tables."""
    centres, widths = (np.ravel(source.get(tag, ())) for tag in ("WindowCenter", "WindowWidth"))
    function = source.get("VOILUTFunction") or "LINEAR"
    found = [
        _window(float(centre), float(width), function)
        for centre, width in zip(centres, widths, strict=False)
        if centre is not None and width is not None and width > 0
    ]
    for table in source.get("VOILUTSequence") or ():
        entries, first = _entries(data, table.LUTDescriptor, table.LUTData), table.LUTDescriptor[1]
        steps = np.linspace(0, len(entries) - 1, min(len(entries), _CURVE_STEPS))
        shades = np.interp(steps, np.arange(len(entries)), entries) * 255 / _white_of(entries)
        found.append(
            Window(low=first, high=first + len(entries) - 1, curve=shades.round().tolist())
        )
    return tuple(dict.fromkeys(found))


def _window(centre: float, width: float, function: str) -> Window:
    if function == "SIGMOID":  # it is black and white two widths from its centre
        shades = 255 / (1 + np.exp(-np.linspace(-8, 8, _CURVE_STEPS)))
        return Window(
            low=centre - 2 * width, high=centre + 2 * width, curve=shades.round().tolist()
        )
    is_exact = function == "LINEAR_EXACT" or width <= 1
    return Window(low=centre - width / 2, high=centre + width / 2 - (not is_exact))


def _entries(data: pydicom.Dataset, descriptor: list[int], content: bytes | list[int]) -> Array:
    """A lookup table, whichever its byte order, and whether an entry takes one byte or two."""
    if not isinstance(content, bytes):
        return np.array(content, dtype=np.uint16)
    count = descriptor[0] or 2**16
    word = "<u2" if data.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
    kind = word if len(content) >= 2 * count else "u1"
    return np.frombuffer(content, kind, count).astype(np.uint16)


def _white_of(entries: Array) -> int:
    """Tables often declare more bits than they use."""
    return max(255, 2 ** int(entries.max()).bit_length() - 1)


def _through_palette(data: pydicom.Dataset, pixels: Array) -> Image.Image:
    descriptor = data.RedPaletteColorLookupTableDescriptor
    for colour in ("Red", "Green", "Blue", "Alpha"):
        tag = f"{colour}PaletteColorLookupTableData"
        if tag in data:  # pydicom reads it in this machine's byte order
            data[tag].value = _entries(data, descriptor, data[tag].value).tobytes()
    every_index = np.arange(descriptor[0] or 2**16) + descriptor[1]
    white = _white_of(apply_color_lut(every_index, data)[..., :3])
    return to_bytes_range(apply_color_lut(pixels, data)[..., :3], 0, white)
