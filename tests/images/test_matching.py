"""Which file a name or a mask belongs to. `A/./b.png` is the file b.png of the added folder A."""

import pytest

from ecbm_core.images.matching import Matcher, WhichScanError


def matcher(paths):
    return Matcher((path, path) for path in paths.split())


@pytest.mark.parametrize(
    ("files", "rows", "expected"),
    [
        # Another patient's file of the same name
        ("P2/./1.png", "P1/1.png P2/1.png", "- P2/./1.png"),
        ("jones/./1.png", "smith/1.png jones/1.png", "- jones/./1.png"),
        ("1.png", "smith/1.png jones/1.png", "- -"),
        ("P4/./1.png", "P1/1.png", "-"),
        ("lee/./3.png", "kim/1.png kim/3.png ito/1.png", "- - -"),
        ("P1/S1/1.png P2/S1/1.png", "P2/S1/1.png P3/S1/1.png", "P2/S1/1.png -"),
        ("s/./1/2/a.png", "2/1/a.png", "-"),
        ("lee/./1.png", "kim/1.png ito/2.png", "- -"),
        ("bert/./1.png bert/./2.png", "anna/1.png anna/2.png", "- -"),
        ("bert/left/1.png bert/right/1.png", "anna/left/1.png anna/right/1.png", "- -"),
        ("ward/./bert/visit/1.png", "C:/ward/anna/visit/1.png", "-"),
        ("test/4.png", "train/4.png", "-"),
        ("left/1.png right/4.png", "left/1.png left/4.png", "left/1.png -"),
        ("1.png", "/data/upload/1/0a1b2c3d-1.png /data/upload/1/4e5f6a7b-1.png", "- -"),
        # Another file of nearly the same name
        ("a.jpg", "a.png a.jpg", "- a.jpg"),
        ("007.png", "7 007", "- 007.png"),
        ("7.png 007.png", "007 7", "007.png 7.png"),
        # The same file, written otherwise
        ("007.png a.jpg", "7.0 A.PNG a", "007.png a.jpg a.jpg"),
        ("scans/./a.png", "C:\\old\\export\\a.png", "scans/./a.png"),
        ("all/./a.png all/./b.png", "benign/a.png malignant/b.png", "all/./a.png all/./b.png"),
        ("scans/P1/1.png scans/P2/1.png", "old/P2/1.png", "scans/P2/1.png"),
        ("P1/S1/1.png P2/S1/1.png", "P2/1.png", "P2/S1/1.png"),
        ("set/./a.png set/./more/a.png", "a.png", "set/./a.png"),
        # Either
        ("P1/./1.png P2/./1.png", "1.png", "P1/./1.png|P2/./1.png"),
    ],
)
def test_rows_match_one_to_one(files, rows, expected):
    matches = matcher(files).match(rows.split())
    assert ["|".join(match.items) or "-" for match in matches] == expected.split()


@pytest.mark.parametrize(
    ("scans", "masks", "expected"),
    [
        ("smith/image.png", "jones/mask.png", "-"),
        # In one folder, under names that have nothing in common
        ("kim/ct.png lee/ct.png", "kim/labels.png ito/labels.png", "kim/ct.png -"),
        ("kim/ct.png lee/ct.png", "kim/liver.png lee/liver.png", "kim/ct.png lee/ct.png"),
        ("kim/t1.png kim/t2.png", "kim/seg.png", "?"),
        ("ward/anna.png", "ward/bert_mask.png", "?"),
        ("ward/anna.png ward/carl.png", "ward/bert_mask.png", "-"),
        ("ward/1.png", "ward/2_mask.png", "-"),
        ("kim/left.png lee/left.png ito/right.png", "kim/right_m.png lee/right_m.png", "- -"),
        ("smith/./image.png", "jones/./mask.png", "-"),
        ("p/images/image.png", "p/masks/mask.png", "p/images/image.png"),
        ("smith/1.png jones/2.png", "jones/1_mask.png jones/2_mask.png", "- jones/2.png"),
        ("east/images/1.png west/images/2.png", "west/masks/1.png", "-"),
        ("images/smith/1.png images/jones/2.png", "masks/jones/1.png", "-"),
        ("images/P1/1.png", "masks/P2/1.png", "-"),
        ("x/1.png", "y/1.png", "?"),
        ("scans/./1.jpg", "drawn/./1.png", "scans/./1.jpg"),
        ("images/kim/1.png images/lee/1.png", "masks/lee/1.png", "images/lee/1.png"),
        ("imagesTr/1.png imagesTs/2.png", "labelsTr/1.png labelsTr/2.png", "imagesTr/1.png ?"),
        ("JPEGImages/1.jpg", "SegmentationClass/1.png", "JPEGImages/1.jpg"),
        (
            "set_Training_Data/1.jpg",
            "set_Training_Part1_GroundTruth/1.png",
            "set_Training_Data/1.jpg",
        ),
        # Folders that may be two patients' or two classes': only the user can say
        ("d/./jones/1.png", "d/./smith/1_mask.png", "?"),
        ("jones/images/1.png", "smith/masks/1_mask.png", "?"),
        ("bad/1.png bad/2.png", "ok/1_m.png ok/2_m.png bad/2_m.png", "? - bad/2.png"),
        ("jones/1.png jones/2.png", "smith/1_m.png smith/2_m.png", "? ?"),
        ("jones/1.png", "smith/1.png", "?"),
        ("lee-kim/1.png", "lee/1_m.png", "?"),
        ("1/2/a.png", "2/1/a_m.png", "?"),
        ("1/2/a.png", "1/1/a_m.png", "?"),
        ("ward/1.png", "masks/1_m.png", "ward/1.png"),
        # A number that makes it another scan's name, and one that counts masks
        ("case1.png", "case1_2_mask.png", "-"),
        ("images/a.png", "masks/a.png masks/a_2.png", "images/a.png -"),
        ("a.png", "a_1.png a_mask_2.png", "a.png a.png"),
    ],
)
def test_a_mask_keeps_to_its_own_folders(scans, masks, expected):
    def scan_of(mask):
        try:
            return matcher(scans).scan_of(mask, lambda _: True, matcher(masks)) or "-"
        except WhichScanError:
            return "?"

    assert list(map(scan_of, masks.split())) == expected.split()


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("mask.png", []), ("smith/mask.png", []), ("jones/mask.png", ["jones/mask.png"])],
)
def test_a_row_gets_a_mask_from_another_folder_only_if_it_names_that(cell, expected):
    assert matcher("jones/mask.png").named_for(cell, "smith/image.png") == expected
