import numpy as np
from PIL import Image

from ecbm_core.store.pictures import strip_dicom_tags
from tests.support.dicoms import dicom
from tests.support.projects import as_file, encoded, photo, stored_bytes


def test_no_patient_tag_is_stored(work, home):
    exif = Image.Exif()
    exif[0x010E] = "Secret description"
    jpeg = as_file("photo.jpg", encoded(photo(50), "JPEG", exif=exif))
    work.add([jpeg, as_file("scan.dcm", dicom(np.asarray(photo(50)), "RGB"))])
    assert b"Secret" not in stored_bytes(home)
    with Image.open(work.project.pictures.path(work.case(14).image)) as stored:
        assert stored.tobytes() == photo(50).tobytes()


def test_dicoms_uploaded_for_training_lose_their_tags(tmp_path):
    content = dicom(np.full((8, 8, 3), 9, dtype=np.uint8), "RGB")
    (tmp_path / "IM0001").write_bytes(content)
    (tmp_path / "IM0002").write_bytes(content[:-99])
    strip_dicom_tags(tmp_path)
    assert b"Secret" not in stored_bytes(tmp_path)
    assert Image.open(tmp_path / "IM0001").getpixel((0, 0)) == (9, 9, 9)


def test_a_jpeg_is_kept_as_it_is_but_for_its_comment(work, home):
    content = encoded(photo(51), "JPEG", comment="Jane Doe")
    file = as_file("commented.jpg", content)
    picture = work.add([file]).images[file]
    assert b"Jane Doe" not in stored_bytes(home)
    assert work.project.pictures.for_display(picture) == encoded(photo(51), "JPEG")
    assert work.project.pictures.is_displayed_as(picture, content)
    assert not work.project.pictures.is_displayed_as(picture, encoded(photo(51)))
