import numpy as np
import pydicom
import pytest

from ecbm_core.images.scale import pixel_size
from tests.support.dicoms import dicom
from tests.support.projects import encoded, photo

GREY = np.zeros((8, 8), dtype=np.uint8)


def ultrasound(*centimetres):
    regions = []
    for delta in centimetres:
        region = pydicom.Dataset()
        region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
        region.PhysicalDeltaX = region.PhysicalDeltaY = delta
        regions.append(region)
    return dicom(GREY, SequenceOfUltrasoundRegions=regions)


def tiff(description, **options):
    return encoded(photo(1), "TIFF", tiffinfo={270: description.encode()}, **options)


def imagej(unit):
    return tiff(f"ImageJ=1.54f\nunit={unit}\n", x_resolution=2, y_resolution=4)


def ome(unit):
    units = f'PhysicalSizeXUnit="{unit}" PhysicalSizeYUnit="{unit}"' if unit else ""
    return tiff(f'<OME><Pixels PhysicalSizeX="0.5" PhysicalSizeY="0.25" {units}/></OME>')


def mammogram(**tags):
    return dicom(GREY, Modality="MG", **tags)


AT_DETECTOR = {"PixelSpacing": [0.09, 0.09], "ImagerPixelSpacing": [0.09, 0.09]}
MAGNIFIED = {"EstimatedRadiographicMagnificationFactor": 1.8}
KNOWN = {
    "magnified": (mammogram(**AT_DETECTOR, **MAGNIFIED), (0.05, 0.05)),
    "magnified, with only the detector's": (
        mammogram(ImagerPixelSpacing=[0.09, 0.09], **MAGNIFIED),
        (0.05, 0.05),
    ),
    "magnified, and corrected already": (
        mammogram(PixelSpacing=[0.05, 0.05], ImagerPixelSpacing=[0.09, 0.09], **MAGNIFIED),
        (0.05, 0.05),
    ),
    "by its distances": (
        mammogram(**AT_DETECTOR, DistanceSourceToDetector=660, DistanceSourceToPatient=440),
        (0.06, 0.06),
    ),
    "calibrated": (
        mammogram(PixelSpacing=[0.07, 0.07], PixelSpacingCalibrationType="FIDUCIAL"),
        (0.07, 0.07),
    ),
    "DICOM": (dicom(GREY, PixelSpacing=[0.5, 0.5]), (0.5, 0.5)),
    "DICOM, made square": (dicom(GREY, PixelSpacing=[0.25, 0.5]), (0.25, 0.25)),
    "ultrasound": (ultrasound(0.007, 0.007), (0.07, 0.07)),
    "ImageJ": (imagej("micron"), (5e-4, 2.5e-4)),
    "ImageJ, escaped": (imagej("\\u00B5m"), (5e-4, 2.5e-4)),
    "OME": (ome(None), (5e-4, 2.5e-4)),
    "OME in µm": (ome("µm"), (5e-4, 2.5e-4)),
    "OME, escaped": (ome("&#181;m"), (5e-4, 2.5e-4)),
    "OME in mm": (ome("mm"), (0.5, 0.25)),
}
UNKNOWN = {
    "DICOM without": dicom(GREY),
    "DICOM with zeros": dicom(GREY, PixelSpacing=[0, 0]),
    "at the detector": dicom(GREY, ImagerPixelSpacing=[0.1, 0.1]),
    "a copy of the detector's": mammogram(**AT_DETECTOR),
    "a projection that may or may not be corrected": mammogram(
        PixelSpacing=[0.09, 0.09], **MAGNIFIED
    ),
    "two scales": ultrasound(0.007, 0.01),
    "ImageJ in pixels": imagej("pixel"),
    "a print resolution": encoded(photo(1), "TIFF", dpi=(300, 300)),
    "PNG": encoded(photo(1), dpi=(300, 300)),
    "damaged": b"II*\0 and no more",
}


@pytest.mark.parametrize("kind", KNOWN)
def test_a_pixel_size_is_read(kind):
    content, millimetres = KNOWN[kind]
    assert pixel_size(content) == pytest.approx(millimetres)


@pytest.mark.parametrize("kind", UNKNOWN)
def test_a_doubtful_pixel_size_is_not(kind):
    assert pixel_size(UNKNOWN[kind]) is None
