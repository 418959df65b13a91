"""DICOM pixels as a viewer would show them. No tag leaves this module but their size, and the
`Identity`, which is never stored as it is."""

import copy
import io
import logging
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pydicom
from PIL import Image, ImageOps
from pydicom.pixels import (
    apply_color_lut,
    apply_modality_lut,
    apply_voi,
    apply_windowing,
    get_decoder,
    pixel_array,
)

from ecbm_core.errors import ImageError
from ecbm_core.images.levels import is_flat, range_of, to_8_bits, to_bytes_range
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


def decode(content: bytes, name: str, frame: int) -> Image.Image:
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
        image = _render(data, pixels, frame)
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


def _render(data: pydicom.Dataset, pixels: Array, frame: int) -> Image.Image:
    if data.PhotometricInterpretation == "PALETTE COLOR":
        return _through_palette(copy.deepcopy(data), pixels)  # which changes the tags
    if pixels.ndim == 3:
        return to_8_bits(pixels)
    padding = _padding(data, pixels)
    values = apply_modality_lut(pixels, _for_frame(data, frame, "PixelValueTransformationSequence"))
    image = _as_the_file_asks(data, values, _for_frame(data, frame, "FrameVOILUTSequence"))
    if image is None or is_flat(image):  # its window may be for another depth
        low, high = range_of(values[~padding] if padding.any() else values)
        if low == high:  # all but a few pixels are alike, so those few are the picture
            low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if image is None or low < high:
            image = to_bytes_range(values, low, high)
    # PS3.3 C.8.11.3.1.2: where a file has both, they say the same thing.
    shape = data.get("PresentationLUTShape")
    if data.PhotometricInterpretation == "MONOCHROME1" or shape == "INVERSE":
        image = ImageOps.invert(image)
    if padding.any() and not padding.all():
        image.paste(0, mask=Image.fromarray(padding))
    return image


def _padding(data: pydicom.Dataset, pixels: Array) -> Array:
    """[H, W] what lies outside the scanner's field of view (PS3.3 C.7.5.1.1.2)."""
    ends = [data.get(tag) for tag in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    given = [end for end in ends if isinstance(end, int)]
    if not given:
        return np.zeros(pixels.shape, dtype=bool)
    limits = np.array(given).astype(pixels.dtype)  # a signed value is often written unsigned
    return (limits.min() <= pixels) & (pixels <= limits.max())


def _first(value: Any) -> float:
    """A tag may hold one number or several."""
    return float(np.ravel(value)[0])


def _as_the_file_asks(
    data: pydicom.Dataset, values: Array, source: pydicom.Dataset
) -> Image.Image | None:
    """Through the first window (PS3.3 C.11.2), else the lookup table. None if there is neither."""
    plain = pydicom.Dataset()  # from which pydicom takes the range of its result
    if source.get("WindowCenter") is not None and _first(source.get("WindowWidth") or 0) > 0:
        plain.PhotometricInterpretation = "MONOCHROME2"
        plain.BitsStored, plain.PixelRepresentation = 8, 0
        plain.WindowCenter = _first(source.WindowCenter)
        plain.WindowWidth = _first(source.WindowWidth)
        usual = "LINEAR" if plain.WindowWidth > 1 else "LINEAR_EXACT"
        plain.VOILUTFunction = source.get("VOILUTFunction") or usual
        return to_bytes_range(apply_windowing(values, plain), 0, 255)
    if source.get("VOILUTSequence"):
        given = source.VOILUTSequence[0]
        entries = _entries(data, given.LUTDescriptor, given.LUTData)
        table = pydicom.Dataset()
        table.add_new("LUTDescriptor", "SS", [len(entries), given.LUTDescriptor[1], 16])
        table.add_new("LUTData", "US", entries.tolist())
        plain.VOILUTSequence = [table]
        first = given.LUTDescriptor[1]
        inside = values.astype(np.int64).clip(first, first + len(entries) - 1)
        return to_bytes_range(apply_voi(inside, plain), 0, _white_of(entries))
    return None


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
