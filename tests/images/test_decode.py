"""Any image file gives upright 8-bit RGB, or an error that names it."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from pydicom import uid

from ecbm_core import ImageError
from ecbm_core.images.decode import open_image
from tests.support.dicoms import dicom

ORANGE = (230, 120, 30)
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40, 3), dtype=np.uint8))


def saved(image, file_format, **options):
    buffer = io.BytesIO()
    if file_format == "HEIC":
        pillow_heif.from_pillow(image).save(buffer, quality=95)
    else:
        image.save(buffer, file_format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("file_format", "mode"),
    [
        ("JPEG", "RGB"),
        ("JPEG", "CMYK"),
        ("PNG", "RGBA"),
        ("PNG", "P"),
        ("TIFF", "CMYK"),
        ("BMP", "RGB"),
        ("WEBP", "RGB"),
        ("HEIC", "RGB"),
    ],
)
def test_formats_are_known_by_content(tmp_path, file_format, mode):
    image = Image.new("RGB", (32, 24), ORANGE)
    image = image.quantize() if mode == "P" else image.convert(mode)
    path = tmp_path / "wrong.txt"
    path.write_bytes(saved(image, file_format))
    decoded = open_image(path)
    assert (decoded.mode, decoded.size, decoded.info) == ("RGB", (32, 24), {})
    np.testing.assert_allclose(decoded.getpixel((9, 9)), ORANGE, atol=5)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_rotation(file_format):
    image = Image.new("RGB", (60, 30), "black")
    image.paste("white", (0, 0, 30, 30))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # a quarter turn clockwise
    upright = open_image(saved(image, file_format, exif=exif))
    assert upright.size == (30, 60)
    assert upright.getpixel((15, 10))[0] > 240
    assert upright.getpixel((15, 50))[0] < 15


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("shown", "corner"),
    [
        pytest.param((90, 90, 90), 0, id="a scan"),
        pytest.param((220, 220, 220), 0, id="a bright scan"),
        pytest.param((170, 70, 30), 255, id="a dark picture in colour"),
        pytest.param((235, 190, 220), 255, id="a stained slide"),
        pytest.param((0, 0, 0), 255, id="a drawing in black"),
    ],
)
@pytest.mark.parametrize("n_marks", [0, 4])
def test_transparent_corners_are_black_only_round_a_grey_scan(file_format, shown, corner, n_marks):
    image = Image.new("RGBA", (16, 16), (0, 0, 0, 0))
    image.paste((*shown, 255), (2, 2, 14, 14))
    image.paste("yellow", (4, 4, 4 + n_marks, 5))
    options = {"lossless": True} if file_format == "WEBP" else {}
    assert open_image(saved(image, file_format, **options)).getpixel((0, 0)) == (corner,) * 3


def test_a_damaged_colour_profile_is_ignored():
    image = Image.new("RGB", (8, 8), ORANGE).convert("CMYK")
    decoded = open_image(saved(image, "JPEG", icc_profile=b"not a profile"))
    np.testing.assert_allclose(decoded.getpixel((4, 4)), ORANGE, atol=5)


@pytest.mark.parametrize("white", [65535, 4095])
@pytest.mark.parametrize("file_format", ["PNG", "TIFF"])
def test_16_bit_grey_is_scaled_not_clipped(file_format, white):
    image = Image.fromarray(np.array([[0, white // 4, white]], dtype=np.uint16))
    pixels = np.asarray(open_image(saved(image, file_format)))
    assert pixels[0, :, 0].tolist() == [0, 64, 255]


def png_claiming(width, height):
    """One pixel, under a header that gives another size and has a valid checksum."""
    content = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


HUGE_DICOM = dicom(np.zeros((2, 2), dtype=np.uint8), Rows=20_000, Columns=20_000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b"", "empty", id="empty"),
        pytest.param(b"name,class\n", "not an image", id="text"),
        pytest.param(saved(NOISE, "JPEG")[:900], "truncated", id="short JPEG"),
        pytest.param(saved(NOISE, "PNG")[:900], "truncated", id="short PNG"),
        pytest.param(png_claiming(11_000, 11_000), "100 megapixels", id="over our limit"),
        pytest.param(png_claiming(90_000, 90_000), "100 megapixels", id="over Pillow's limit"),
        pytest.param(HUGE_DICOM, "100 megapixels", id="huge DICOM"),
    ],
)
def test_bad_files_are_named(content, cause):
    with pytest.raises(ImageError, match=f"cell.jpg .*{cause}"):
        open_image(content, name="cell.jpg")


SAMPLES = {name: saved(NOISE, name) for name in ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "HEIC")}
SAMPLES["DICOM"] = dicom(np.asarray(NOISE), "RGB")
SAMPLES["RLE DICOM"] = dicom(np.asarray(NOISE), "RGB", uid.RLELossless)


@settings(max_examples=400)
@given(
    sample=st.sampled_from(list(SAMPLES)),
    changes=st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=5),
    bytes_cut=st.just(0) | st.integers(1, 9000),
)
def test_damaged_files_give_an_image_or_a_named_error(sample, changes, bytes_cut):
    content = bytearray(SAMPLES[sample])
    for place, byte in changes:
        content[place % len(content)] = byte
    try:
        assert open_image(bytes(content[: len(content) - bytes_cut])).mode == "RGB"
    except ImageError as error:
        assert str(error).startswith("The image ")
