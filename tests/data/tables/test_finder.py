"""Which file a cell leads to."""

import pytest
from PIL import Image

from ecbm_core import DataError
from tests.support.leaves import as_csv, leaves_with, read, with_rows_for


def test_a_namesake_in_another_folder_is_not_taken(folder):
    (folder / "more").mkdir()
    Image.new("RGB", (8, 8)).save(folder / "more" / "leaf1.png")
    data = read(folder, as_csv(with_rows_for("more/leaf1.png", "more/leaf2.png")))
    assert [(problem.kind, problem.rows) for problem in data.problems] == [
        ("other folder", (27,)),
        ("ambiguous image", (3,)),
        ("missing image", (27,)),
    ]


def test_a_confined_table_cannot_reach_outside_its_folder(folder):
    outside = folder.parent / "private.png"
    Image.new("RGB", (8, 8)).save(outside)
    (folder / "link.png").symlink_to(outside)
    table = as_csv(with_rows_for(str(outside), "../private.png", "link.png"))
    assert len(read(folder, table)) == 27
    assert len(read(folder, table, confined=True)) == 24


@pytest.mark.parametrize(
    "cell",
    [
        "/data/local-files/?d=set/photos/d%C3%A9j%C3%A0%20vu%20(1).png",
        "https://example.org/leaves/d%C3%A9j%C3%A0%20vu%20(1).png?signature=1",
        "/data/upload/7/0a1b2c3d-déjà_vu_1.png",
        "/data/upload/déjà_vu_1_Xy12abZ.png",
    ],
)
def test_addresses_lead_to_their_files(folder, cell):
    Image.new("RGB", (8, 8)).save(folder / "photos" / "déjà vu (1).png")
    assert read(folder, as_csv(with_rows_for(cell))).paths[-1].name == "déjà vu (1).png"


def test_the_column_whose_files_are_there_names_the_images(folder):
    sources = [f"https://example.org/{i}.jpg" for i in range(24)]
    table = leaves_with({"file": [f"leaf{i}" for i in range(24)], "image_url": sources})
    assert read(folder, table).columns["file"] == "image"


def test_a_linked_folder_is_followed_unless_confined(folder):
    (folder / "photos").rename(folder.parent / "disk")
    (folder / "photos").symlink_to(folder.parent / "disk")
    (folder / "photos" / "loop").symlink_to(folder)
    assert len(read(folder, leaves_with({}))) == 24
    with pytest.raises(DataError, match="link"):
        read(folder, leaves_with({}), confined=True)
