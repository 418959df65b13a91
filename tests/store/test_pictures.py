import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from ecbm_core import ImageError
from ecbm_core.images.decode import open_image
from tests.support.dicoms import dicom
from tests.support.projects import Work, as_file, encoded, photo, stored_bytes


def test_no_patient_tag_is_stored(work, home):
    exif = Image.Exif()
    exif[0x010E] = "Secret description"
    jpeg = as_file("photo.jpg", encoded(photo(50), "JPEG", exif=exif))
    work.add([jpeg, as_file("scan.dcm", dicom(np.asarray(photo(50)), "RGB"))])
    assert b"Secret" not in stored_bytes(home)
    with Image.open(work.project.pictures.path(work.case(14).image)) as stored:
        assert stored.tobytes() == photo(50).tobytes()


def test_a_jpeg_is_kept_as_it_is_but_for_its_comment(work, home):
    content = encoded(photo(51), "JPEG", comment="Jane Doe")
    file = as_file("commented.jpg", content)
    picture = work.add([file]).images[file]
    assert b"Jane Doe" not in stored_bytes(home)
    assert work.project.pictures.for_display(picture) == encoded(photo(51), "JPEG")
    assert work.project.pictures.is_displayed_as(picture, content)
    assert not work.project.pictures.is_displayed_as(picture, encoded(photo(51)))


def exif(orientation):
    tags = Image.Exif()
    tags[0x010E], tags[0x0112] = "Secret description", orientation
    return tags


def profile(*, swaps_colours):
    """sRGB's, or one in which red and green have changed places."""
    content = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    if not swaps_colours:
        return content
    swapped = content.replace(b"rXYZ", b"tXYZ").replace(b"gXYZ", b"rXYZ").replace(b"tXYZ", b"gXYZ")
    return swapped.replace("sRGB".encode("utf-16-be"), "Odd ".encode("utf-16-be"))


def grainy(size=(160, 120)):
    grain = np.random.default_rng(0).integers(0, 32, (*size[::-1], 3), dtype=np.uint8)
    return Image.fromarray(np.asarray(photo(60, size)) ^ grain)


JPEGS = {
    **{f"orientation {n}": encoded(grainy(), "JPEG", exif=exif(n)) for n in (1, 3, 6, 7)},
    "progressive": encoded(grainy(), "JPEG", exif=exif(8), progressive=True, xmp=b"Secret"),
    "restarts": encoded(grainy(), "JPEG", exif=exif(1), restart_marker_rows=1),
    "sRGB": encoded(grainy(), "JPEG", exif=exif(1), icc_profile=profile(swaps_colours=False)),
    "profile": encoded(grainy(), "JPEG", exif=exif(6), icc_profile=profile(swaps_colours=True)),
    "CMYK": encoded(grainy().convert("CMYK"), "JPEG", exif=exif(1)),
    "RGB": encoded(grainy(), "JPEG", exif=exif(1), keep_rgb=True),
    "trailer": encoded(grainy(), "JPEG") + b"Secret\xff\xd9",
    "two images": encoded(grainy(), "MPO", exif=exif(1), save_all=True, append_images=[photo(1)]),
}


@pytest.mark.parametrize("kind", JPEGS)
def test_a_jpeg_keeps_its_compressed_pixels_and_loses_its_metadata(store, first, kind):
    work = Work.start(store, first, [as_file("photo.jpg", JPEGS[kind])])
    pictures, picture, original = work.project.pictures, work.case(1).image, open_image(JPEGS[kind])
    stored = pictures.read(picture)
    assert stored.startswith(b"\xff\xd8")
    assert len(stored) < len(JPEGS[kind])
    assert b"Secret" not in stored
    assert (b"ICC_PROFILE" in stored) == (kind == "profile")
    assert pictures.size(picture) == original.size
    assert open_image(stored).tobytes() == original.tobytes()
    for sent in (pictures.for_display(picture), pictures.as_plain_file(picture)):
        as_drawn = Image.open(io.BytesIO(sent))  # by a program that heeds no tag and no profile
        assert (as_drawn.size, as_drawn.tobytes()) == (original.size, original.tobytes())
    again = work.add([as_file("photo.jpg", JPEGS[kind])])
    assert (again.known, again.notes) == (1, [])


@pytest.mark.parametrize(
    "content", [encoded(grainy()), JPEGS["orientation 1"]], ids=["PNG", "JPEG"]
)
def test_a_damaged_picture_is_not_served_and_adding_it_repairs_every_link(store, first, content):
    files = [as_file("photo", content)]
    one, other = (Work.start(store, first, files, name) for name in ("one", "other"))
    picture = one.case(1).image
    path, sound = one.project.pictures.path(picture), one.project.pictures.for_display(picture)
    assert path.samefile(other.project.pictures.path(picture))
    with path.open("r+b") as file:
        file.seek(len(sound) // 2)
        file.write(b"damage")
    for work in (one, other):
        for serve in (work.project.pictures.for_display, work.project.pictures.thumbnail):
            with pytest.raises(ImageError, match="missing or damaged"):
                serve(picture)
    assert one.add(files).restored == 1
    assert [work.project.pictures.for_display(picture) for work in (one, other)] == [sound] * 2
    assert path.samefile(other.project.pictures.path(picture))


def test_a_damaged_picture_is_not_shared(store, first):
    files = [as_file("photo.png", grainy())]
    one = Work.start(store, first, files, "one")
    picture = one.case(1).image
    path = one.project.pictures.path(picture)
    path.write_bytes(path.read_bytes().replace(b"IDAT", b"IDAX"))
    assert Work.start(store, first, files, "other").project.pictures.read(picture)
