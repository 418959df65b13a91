"""A mask beside a scan is an overlay with regions, never a case."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from ecbm_core import Project
from ecbm_core.data.tables.sheets import parse_sheet
from ecbm_core.intake import regions
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.importing import describe_cases
from ecbm_core.intake.sources import incoming
from tests.support.projects import Work, as_file, encoded, photo, stored_bytes, stored_pictures
from tests.support.studies import cases_of, start_study

BOX = (10, 8, 30, 28)
SMALLER = (40, 30, 56, 44)


def mask(*boxes, mode="L", ink=255, paper=0):
    image = Image.new(mode, (64, 48), paper)
    for left, top, right, bottom in boxes:
        ImageDraw.Draw(image).rectangle((left, top, right - 1, bottom - 1), ink)
    return image


def palette_mask():
    image = mask(BOX, mode="P", ink=1)
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


@pytest.fixture
def work(store, first):
    return Work.start(store, first, [])


def extents(work):
    return [(case.name, case.box) for case in work.project.cases]


@pytest.mark.parametrize(
    ("scan", "its_mask"),
    [
        ("case001.png", "case001_tumor.png"),
        ("benign (1).png", "benign (1)_mask.png"),
        ("benign (1).png", "benign (1)_mask_1.png"),
        ("ISIC_0001.jpg", "ISIC_0001_segmentation.png"),
        ("a.png", "A-GT.PNG"),
        ("a.png", "a.mask.png"),
        ("a.png", "mask_a.png"),
        ("scan7.png", "scan7Mask.png"),
        ("image_07.png", "mask_07.png"),
        ("img07.png", "mask07.png"),
        ("21_img.png", "21_seg.png"),
        ("bus_0001-l.png", "mask_0001-l.png"),
        ("images/7.jpg", "masks/7.png"),
        ("images/7.png", "labels/7.png"),
        ("p1/scan.png", "p1/mask.png"),
        ("p1/image.png", "p1/lesion.png"),
        ("007.png", "Läsion_007.png"),
        ("case7.png", "case7outline.png"),
        ("7_img.png", "7_nodule.png"),
    ],
)
def test_a_mask_finds_its_scan(work, scan, its_mask):
    files = [as_file(its_mask, mask(BOX)), as_file(scan, photo(1)), as_file("else.png", photo(2))]
    assert str(work.add(files)) == "Added 2; 0 already there; 1 used as masks; 0 skipped."
    assert extents(work) == [(scan, BOX), ("else.png", None)]
    assert work.case(1).origin == "mask"
    assert len(work.project.images.masks(work.case(1).image)) == 1
    work.add(files)
    assert len(extents(work)) == 2


KINDS = {
    "0 and 1": encoded(mask(BOX, ink=1)),
    "one bit": encoded(mask(BOX, mode="1", ink=1)),
    "sixteen bits": encoded(mask(BOX, mode="I;16", ink=1), "TIFF"),
    "palette": encoded(palette_mask()),
    "black on white": encoded(mask(BOX, ink=0, paper=255)),
    "red on transparent": encoded(mask(BOX, mode="RGBA", ink=(255, 0, 0, 255))),
    "white on transparent": encoded(mask(BOX, mode="RGBA", ink=(255, 255, 255, 255))),
    "black on transparent": encoded(mask(BOX, mode="RGBA", ink=(0, 0, 0, 255))),
    "half opaque": encoded(mask(BOX, mode="RGBA", ink=(255, 255, 0, 100))),
    "only opacity": encoded(mask(BOX, mode="LA", ink=(255, 255), paper=(255, 0))),
    "a transparent hole": encoded(mask(BOX, mode="LA", ink=(0, 0), paper=(0, 255))),
    "transparent palette": encoded(palette_mask(), transparency=0),
    "transparent TIFF": encoded(mask(BOX, mode="RGBA", ink=(255,) * 4), "TIFF"),
    "a colour map": encoded(mask(BOX, mode="RGB", ink=(253, 231, 36), paper=(68, 1, 84))),
    "JPEG": encoded(mask(BOX), "JPEG", quality=70),
}


@pytest.mark.parametrize("order", ["together", "scan first", "mask first"])
def test_any_kind_of_mask_gives_its_region_under_any_name(work, order):
    scans = [as_file(f"{n}.png", photo(n)) for n in range(len(KINDS))]
    masks = [as_file(f"{n}_tumour.png", content) for n, content in enumerate(KINDS.values())]
    adds = {"together": [masks + scans], "scan first": [scans, masks], "mask first": [masks, scans]}
    for files in adds[order]:
        work.add(files)
    assert dict(zip(KINDS, extents(work), strict=True)) == {
        kind: (f"{n}.png", BOX) for n, kind in enumerate(KINDS)
    }
    assert work.project.waiting_masks.listed() == []


def test_a_study_of_a_zip_deals_each_scan_once(work):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for n in range(20):
            archive.writestr(f"scans/case{n:03}_tumor.png", KINDS["white on transparent"])
            archive.writestr(f"scans/case{n:03}.jpg", encoded(photo(n), "JPEG"))
    with incoming(packed) as files:
        work.add(files)
    start_study(work.project)
    assert [work.case(number).box for number in cases_of(work.project, "ann")] == [BOX] * 20


def patchwork():
    """Twelve tissue classes in colours, with no empty ground."""
    colours = np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8)
    colours[1, 1] = 0
    return Image.fromarray(colours).resize((64, 48), Image.Resampling.NEAREST)


def faint_spots():
    """A fluorescence image from which the background has been subtracted."""
    pixels = np.zeros((48, 64), np.uint8)
    pixels[10:22, 20:40] = np.random.default_rng(0).integers(20, 200, (12, 20))
    return Image.fromarray(pixels)


@pytest.mark.parametrize("name", ["a_mask.png", "masks/a.png", "a_Umriss.png", "konturen/a.png"])
@pytest.mark.parametrize(
    ("image", "n_masks", "n_cases"),
    [
        (mask(BOX).resize((32, 24), Image.Resampling.NEAREST), 1, 1),
        (mask(paper=255), 1, 1),
        (mask(BOX).filter(ImageFilter.GaussianBlur(2)), 1, 1),
        (patchwork(), 1, 11),
        (faint_spots(), 0, 2),
        (photo(2), 0, 2),
    ],
    ids=["scaled", "blank", "blurred", "patchwork", "faint spots", "photograph"],
)
def test_no_word_in_a_path_decides_what_is_a_mask(work, name, image, n_masks, n_cases):
    added = work.add([as_file("a.png", photo(1)), as_file(name, image)])
    assert (added.masks, len(extents(work))) == (n_masks, n_cases)


def test_a_scaled_mask_marks_the_same_part_of_its_scan(work):
    halved = mask(BOX).resize((32, 24), Image.Resampling.NEAREST)
    work.add([as_file("a.png", photo(1)), as_file("a_x.png", halved)])
    assert extents(work) == [("a.png", BOX)]


def test_a_shape_on_transparent_may_fill_most_of_its_scan(work):
    large = mask((0, 0, 60, 48), mode="RGBA", ink=(255,) * 4)
    work.add([as_file("a.png", photo(1)), as_file("a_x.png", large)])
    assert extents(work) == [("a.png", (0, 0, 60, 48))]


def test_a_line_drawing_on_transparent_is_a_case(work):
    drawing = Image.new("RGBA", (300, 300))
    ImageDraw.Draw(drawing).ellipse((20, 20, 280, 280), outline="black", width=3)
    assert str(work.add([as_file("clock.png", drawing)])).startswith("Added 1")


@pytest.mark.parametrize("ink", ["black", "red", "grey"])
def test_a_filled_shape_on_transparent_is_a_case_without_a_scan(work, ink):
    added = work.add([as_file("shape.png", mask(BOX, mode="RGBA", ink=ink))])
    assert (added.new, added.skipped) == (1, [])


def test_a_mostly_black_slice_is_not_its_neighbours_mask(work):
    last_slice = Image.new("RGB", (64, 48))
    last_slice.paste(photo(2, (14, 14)).convert("L"), (20, 20))
    work.add([as_file("head.png", photo(1)), as_file("head_2.png", last_slice)])
    assert extents(work) == [("head.png", None), ("head_2.png", None)]


@pytest.mark.parametrize("patients", [("P1", "P2"), ("smith", "jones")])
def test_waiting_masks_go_to_their_own_folders(work, patients):
    one, other = patients
    work.add([as_file(f"{one}/mask.png", mask(BOX)), as_file(f"{other}/mask.png", mask(SMALLER))])
    work.add([as_file(f"{one}/image.png", photo(1))])
    work.add([as_file(f"{other}/image.png", photo(2))])
    assert extents(work) == [(f"{one}/image.png", BOX), (f"{other}/image.png", SMALLER)]


def test_each_blob_is_a_region_but_for_specks(work):
    work.add([as_file("a.png", photo(1)), as_file("a_mask.png", mask(SMALLER, BOX, (0, 0, 1, 1)))])
    assert extents(work) == [("a.png", BOX), ("a.png", SMALLER)]
    assert [row["class_source"] for row in work.records("labels")] == ["model", "model"]


@pytest.mark.parametrize("name", ["a_mask.png", "a_tumor.png"])
def test_an_empty_mask_leaves_the_whole_image(work, name):
    work.add([as_file("a.png", photo(1)), as_file(name, mask())])
    assert extents(work) == [("a.png", None)]


def test_a_black_and_white_picture_is_a_case_and_may_have_a_mask(work):
    files = [as_file("masks/1.png", mask(SMALLER)), as_file("shapes/1.png", mask(BOX))]
    work.add([*files, as_file("shapes/1_b.png", mask(BOX, SMALLER))])
    assert extents(work) == [("shapes/1.png", SMALLER), ("shapes/1_b.png", None)]


def test_a_photo_of_a_mask_is_a_case(work):
    work.add([as_file("face.png", photo(1)), as_file("face_mask.png", photo(2))])
    assert extents(work) == [("face.png", None), ("face_mask.png", None)]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a_mask.png", "one bit"), ("a_x.png", "white on transparent"), ("a_x.png", "only opacity")],
)
def test_a_mask_without_its_scan_is_no_case_and_waits(work, home, name, kind):
    (message,) = work.add([as_file(name, KINDS[kind])]).skipped
    assert "no image here has its name" in message
    assert stored_pictures(home) == set()
    assert work.add([as_file("a.png", photo(1))]).masks == 1
    assert extents(work) == [("a.png", BOX)]


def test_waiting_masks_are_deleted_with_their_project(work, home):
    work.add([as_file("Smith_mask.png", mask(BOX))])
    work.store.delete(work.project)
    assert b"Smith" not in stored_bytes(home)


def test_a_waiting_mask_is_deleted_with_the_image_that_it_is_named_after(work, home):
    misfit = mask(BOX, mode="LA", ink=(255, 255)).resize((40, 48))
    names = ("Smith_John_tumor.png", "Jones_tumor.png")
    work.add([as_file("Smith_John.png", photo(1)), *(as_file(name, misfit) for name in names)])
    work.do("delete", 1)
    assert b"Smith" not in stored_bytes(home)
    assert [each.name for each in work.project.waiting_masks.listed()] == ["Jones_tumor.png"]


@pytest.mark.parametrize("is_answered_first", [False, True])
@pytest.mark.parametrize("redrawn", [(7, 5, 33, 31), (13, 11, 27, 25)])
def test_a_redrawn_mask_moves_its_case(work, home, redrawn, is_answered_first):
    work.add([as_file("a.png", photo(1))])
    steps = [
        lambda: work.add([as_file("a_tumor.png", mask(BOX))]),
        lambda: work.answer(1, "crest", "yes"),
    ]
    for step in steps[:: -1 if is_answered_first else 1]:
        step()
    work.add([as_file("a_tumor.png", mask(redrawn))])
    assert extents(work) == [("a.png", redrawn)]
    assert work.review(1).values == {"crest": "yes"}
    assert len(stored_pictures(home)) == 2


def test_each_part_of_a_redrawn_mask_keeps_its_own_case(work):
    work.add([as_file("a.png", photo(1)), as_file("a_x.png", mask(BOX, SMALLER, (50, 2, 60, 12)))])
    shrunk, grown = (12, 10, 22, 20), (34, 24, 60, 46)
    work.add([as_file("a_x.png", mask(shrunk, grown))])
    assert {case.number: case.box for case in work.project.cases} == {1: shrunk, 2: grown}


@pytest.mark.parametrize("is_answered", [False, True])
def test_a_mask_moves_to_a_likelier_scan_unless_it_has_answers(work, is_answered):
    work.add([as_file("pat_1.png", photo(1))])
    work.add([as_file("pat_1_left_tumor.png", KINDS["white on transparent"])])
    if is_answered:
        work.answer(1, "crest", "yes")
    (note,) = work.add([as_file("pat_1_left.png", photo(2))]).notes
    boxes = [BOX, None] if is_answered else [None, BOX]
    assert ("stays on pat_1.png" if is_answered else "moved from pat_1.png") in note
    assert extents(work) == list(zip(["pat_1.png", "pat_1_left.png"], boxes, strict=True))
    assert [bool(work.project.images.masks(case.image)) for case in work.project.cases] == [
        bool(box) for box in boxes
    ]


def test_a_mask_that_was_stored_as_a_case_is_put_right_when_added_again(work):
    files = [as_file("a.png", photo(1)), as_file("a_x.png", KINDS["white on transparent"])]
    add_files(work.project, files, find_masks=False)
    work.add(files)
    assert extents(work) == [("a.png", BOX)]


def test_a_mask_that_fits_two_scans_is_not_guessed(work):
    scans = [as_file("x/a.png", photo(1)), as_file("y/a.png", photo(2))]
    added = work.add([*scans, as_file("a_mask.png", mask(BOX)), as_file("y/a_gt.png", mask(BOX))])
    assert added.skipped == [
        "a_mask.png is a mask that fits 2 images, such as x/a.png and y/a.png, so it was not used. "
        "Put it in its image's folder and name it after that image, or name it in a table."
    ]
    assert extents(work) == [("x/a.png", None), ("y/a.png", BOX)]


def test_an_answered_scan_stays_one_case_round_all_of_its_masks(work):
    work.add([as_file("a.png", photo(1))])
    work.answer(1, "crest", "yes")
    assert work.add([as_file("a_x.png", KINDS["white on transparent"])]).notes == []
    assert extents(work) == [("a.png", BOX)]
    (note,) = work.add([as_file("a_y.png", mask(SMALLER))]).notes
    assert "stays one case" in note
    assert extents(work) == [("a.png", (10, 8, 56, 44))]
    assert work.review(1).values == {"crest": "yes"}


def describe(work, *lines):
    return describe_cases(work.project, parse_sheet("\n".join(lines).encode(), "table.csv"))


def references(work):
    return {case.box: case.reference for case in work.project.cases}


def test_an_answered_scan_takes_its_only_box(work):
    work.add([as_file("a.png", photo(1))])
    work.answer(1, "crest", "yes")
    describe(work, "image,left,top,right,bottom", "a.png,10,8,30,28")
    assert extents(work) == [("a.png", BOX)]


@pytest.mark.parametrize("order", ["sotT", "otsT", "sTot", "sTto", "osTtT", "stTo"])
def test_a_reference_goes_to_the_lesion_that_its_row_names(work, order):
    """s is the scan, t the mask of its tumour, o that of another lesion, and T the table."""
    lines = ["scan,outline,further,class", "a.png,a_tumor.png,a_other1.png,wren"]
    steps = {
        "s": lambda: work.add([as_file("a.jpg", photo(1))]),
        "t": lambda: work.add([as_file("a_tumor.png", KINDS["white on transparent"])]),
        "o": lambda: work.add([as_file("a_other1.png", mask(SMALLER, mode="LA", ink=(255, 255)))]),
        "T": lambda: describe(work, *lines),
    }
    for step in order:
        steps[step]()
    assert references(work) == {BOX: "wren", SMALLER: None}


@pytest.mark.parametrize("order", ["12T", "1T2", "T12", "bT", "Tb", "TB", "BT"])
def test_a_row_that_names_none_of_several_lesions_labels_none(work, order):
    """1 and 2 are a mask each, b one mask of both, B a table of boxes, and T that of labels."""
    work.add([as_file("a.png", photo(1))])
    boxes = [f"a.png,{','.join(map(str, box))}" for box in (BOX, SMALLER)]
    steps = {
        "1": lambda: work.add([as_file("a_mask.png", mask(SMALLER))]).notes,
        "2": lambda: work.add([as_file("a_mask_1.png", mask(BOX))]).notes,
        "b": lambda: work.add([as_file("a_mask.png", mask(BOX, SMALLER))]).notes,
        "B": lambda: describe(work, "image,left,top,right,bottom", *boxes),
        "T": lambda: describe(work, "image,patient,class,crest", "a.png,P1,wren,yes"),
    }
    notes = [steps[step]() for step in order]
    assert references(work) == {BOX: None, SMALLER: None} and "several" in notes[-1][-1]
    assert {(c.group, c.columns.get("crest")) for c in work.project.cases} == {("P1", None)}


@pytest.mark.parametrize("is_table_first", [False, True])
def test_a_row_that_names_a_mask_labels_all_its_parts(work, is_table_first):
    work.add([as_file("a.png", photo(1))])
    steps = [
        lambda: work.add([as_file("a_mask.png", mask(BOX, SMALLER))]),
        lambda: describe(work, "image,mask,class", "a.png,a_mask.png,wren"),
    ]
    for step in steps[:: -1 if is_table_first else 1]:
        step()
    assert references(work) == {BOX: "wren", SMALLER: "wren"}


def test_a_row_about_a_field_labels_all_the_cells_that_were_found(work):
    work.add([as_file("a.png", photo(1))])
    with work.project.transaction():
        regions.given_with_image(work.project, work.case(1).image, [BOX, SMALLER], "found")
    describe(work, "image,class", "a.png,wren")
    assert references(work) == {BOX: "wren", SMALLER: "wren"}


@pytest.mark.parametrize("is_table_first", [False, True])
@pytest.mark.parametrize("kind", ["white on transparent", "one bit"])
def test_a_table_ties_a_mask_of_any_name_to_its_scan(work, kind, is_table_first):
    work.add([as_file("a.png", photo(1))])
    steps = [
        lambda: work.add([as_file("m17.png", KINDS[kind])]),
        lambda: describe(work, "image,mask,class", "a.png,m17.png,wren"),
    ]
    for step in steps[:: -1 if is_table_first else 1]:
        step()
    assert references(work) == {BOX: "wren"}


def test_the_breast_scans_get_their_lesions_and_references(real_data):
    folder = real_data("breast")
    names = ("case001", "case022", "case045")
    project = Project.create("breast", classes=["benign", "malignant", "normal"])
    files = [path for name in names for path in (folder / "scans").glob(f"{name}*")]
    assert project.add([*files, next(folder.glob("*.xlsx"))]).masks == 4
    found = project.labels().fillna({"region_mask": "", "reference": ""})
    assert dict(zip(found["region_mask"], found["reference"], strict=True)) == {
        "case001_tumor.png": "benign",
        "case022_tumor.png": "benign",
        "case022_other1.png": "",
        "case022_other2.png": "",
        "": "normal",
    }
    with Image.open(folder / "scans" / "case001_tumor.png") as drawn:
        assert found["region"][0] == list(drawn.getbbox())


def test_two_scans_share_an_identical_mask_until_both_are_deleted(work, home):
    scans = [as_file("a.png", photo(1)), as_file("b.png", photo(2))]
    work.add([*scans, as_file("a_mask.png", mask(BOX)), as_file("b_mask.png", mask(BOX))])
    assert extents(work) == [("a.png", BOX), ("b.png", BOX)]
    work.do("delete", 1)
    assert len(stored_pictures(home)) == 2
    work.do("delete", 2)
    assert stored_pictures(home) == set()


def test_a_folder_of_masks_can_be_added_by_itself(tmp_path):
    for folder, image in {"scans": photo(1), "masks": mask(BOX)}.items():
        (tmp_path / folder).mkdir()
        image.save(tmp_path / folder / "a.jpg")
    project = Project.create("study", classes=["benign", "malignant"])
    project.add(tmp_path / "scans")
    assert project.add(tmp_path / "masks").masks == 1
    assert project.labels()["region"].tolist() == [list(BOX)]
