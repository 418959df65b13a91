"""Planning an addition, the layouts that it knows, and undoing it."""

import json
import shutil
from functools import partial

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from ecbm_core import DataError, Project
from ecbm_core.data.choices import Choices
from ecbm_core.data.tables.finder import FolderFinder
from ecbm_core.data.tables.row_regions import masks_beside
from ecbm_core.data.tables.sheets import parse_sheet
from ecbm_core.images import masks
from ecbm_core.images.decode import decode, open_image
from ecbm_core.intake import sources, table_plans, tables
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.plans import arriving, doubts
from ecbm_core.intake.sources import Incoming
from tests.support.projects import encoded, photo, stored_bytes, stored_pictures, texture

ONE, OTHER = [8, 6, 24, 18], [32, 24, 56, 42]


@pytest.fixture
def project():
    return Project.create("study", classes=["benign", "malignant", "unknown"])


@pytest.fixture
def write(tmp_path):
    """Write files, of which a number is a photograph. Return the folder that holds them."""

    def run(files):
        for name, content in files.items():
            content = photo(content) if isinstance(content, int) else content
            if isinstance(content, Image.Image):
                content = encoded(content)
            (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "in"

    return run


def found(project, *columns):
    labels = project.labels()[list(columns)].astype(object)
    return labels.where(labels.notna(), None).to_numpy().tolist()


def painted(boxes, dtype=np.uint8, size=(64, 48)):
    values = np.zeros(size[::-1], dtype)
    for value, (left, top, right, bottom) in boxes.items():
        values[top:bottom, left:right] = value
    return values


def mask_of(*boxes):
    return Image.fromarray(sum(painted({255: box}) for box in boxes))


@pytest.mark.parametrize("rows", ["{0}/IM1.png,{0},{1}", "IM1.png,{0},{1}"])
@pytest.mark.parametrize("added", [["kim"], ["lee"], ["kim", "lee"]])
def test_each_patient_gets_their_own_row(project, write, rows, added):
    kinds = {"kim": "benign", "lee": "malignant"}
    table = "\n".join(["image,patient,class", *(rows.format(*pair) for pair in kinds.items())])
    folder = write({"scans/kim/IM1.png": 1, "scans/lee/IM1.png": 2, "t.csv": table})
    project.add([*(folder / "scans" / name for name in added), folder / "t.csv"])
    names = [f"scans/{name}/" * (len(added) > 1) + "IM1.png" for name in added]
    assert found(project, "image", "group", "reference") == [
        [image, name, kinds[name]] for image, name in zip(names, added, strict=True)
    ]


def test_an_image_that_rows_give_to_two_patients_gets_neither(project, write):
    folder = write({"IM1.png": 1, "t.csv": "image,patient,class\nIM1.png,a,benign\nIM1.png,b,"})
    assert "several patients" in project.add([folder, folder / "t.csv"]).notes[-1]
    assert found(project, "group", "reference") == [[None, None]]


def test_a_bare_name_does_not_lead_into_another_patients_folder(project, write):
    table = "image,patient,class\n1.png,P1,benign\n2.png,P2,malignant"
    folder = write({"P2/1.png": 1, "P2/2.png": 2, "t.csv": table})
    project.add([folder / "P2", folder / "t.csv"])
    assert found(project, "group", "reference") == [[None, None], ["P2", "malignant"]]


@pytest.mark.parametrize("more", [b"", b"ito/3.png,"])
def test_rows_in_another_folder_are_asked_about_together(project, store, write, more):
    project.add(write({"lee/1.png": 1, "lee/2.png": 2}) / "lee")
    own, table = store.get("study"), b"image,class\nkim/1.png,benign\nkim/2.png,malignant\n"
    sheet = parse_sheet(table + more, "t.csv")
    plan = table_plans.plan(own, sheet, Choices())
    (doubt,) = doubts.about_rows(plan.understood, tables.finder_of(own))
    assert plan.rows == 0
    table_plans.apply(own, table_plans.plan(own, sheet, Choices(images=doubt.candidates[0].picks)))
    assert found(project, "reference") == [["benign"], ["malignant"]]


def test_a_renamed_folder_is_one_question_for_all_below_it(project, store, write):
    project.add(write({"new/P1/1.png": 1, "new/P2/1.png": 2}) / "new")
    own, table = store.get("study"), b"image,class\nold/P1/1.png,benign\nold/P2/1.png,malignant"
    plan = table_plans.plan(own, parse_sheet(table, "t.csv"), Choices())
    (doubt,) = doubts.about_rows(plan.understood, tables.finder_of(own))
    assert doubt.candidates[0].picks == {2: "new/./P1/1.png", 3: "new/./P2/1.png"}


def test_training_takes_another_folder_only_if_it_is_given(write):
    folder = write({f"bert/{n}.png": n for n in range(4)})
    names = [f"anna/{n}.png" for n in range(4)]
    for root, count in (folder, 0), (folder / "bert", 4):
        assert sum(len(m.items) for m in FolderFinder(root, confined=False).match(names)) == count


def test_a_coordinate_is_no_class_and_any_word_is_no_box(project, write):
    table = "image,X,Y,BX,BY,Width,Height\na.png,16,12,8,6,16,12\nb.png,,,none,-,nil,NaN"
    notes = project.add(write({"a.png": 1, "b.png": 2, "t.csv": table}) / "t.csv").notes
    assert "2 of 2" in notes[0] and found(project, "region", "reference") == [
        [ONE, None],
        [None, None],
    ]


@pytest.mark.parametrize("name", ["{}_roi.png", "labels/{}.png", "{}.bmp"])
def test_a_missing_scans_mask_waits_if_it_is_named_like_the_others(project, write, name):
    own, lone = name.format("a"), name.format("b")
    files = {own: mask_of(ONE), lone: mask_of(OTHER), "sketch.png": mask_of(ONE, OTHER)}
    folder = write({"a.png": 1, "c.png": 3} | files)
    waits, stray = project.plan(folder).gaps
    assert "wait" in waits and f"({lone})" in waits and "(sketch.png)" in stray
    assert "(sketch.png)" in project.add(folder).notes[0]
    assert found(project, "image") == [["a.png"], ["c.png"], ["sketch.png"]]
    (folder / lone).unlink()
    project.add(write({"b.png": 2}))
    assert found(project, "image", "region")[-1] == ["b.png", OTHER]


@pytest.mark.parametrize("is_first", [False, True])
def test_a_volume_of_labels_belongs_to_the_only_scan_in_its_folder(project, store, write, is_first):
    def volume(values):
        return nibabel.Nifti1Image(values, np.diag([-1, -1, 1, 1])).to_bytes()

    scan = np.stack([np.asarray(photo(n).convert("L")).T for n in range(12)], -1)
    labels = np.zeros(scan.shape, np.uint8)
    labels[8:24, 6:18, 2] = 1
    files = {"kim/segmentation.nii": volume(labels), "kim/imaging.nii": volume(scan)}
    if is_first:
        project.add(folder := write({"kim/segmentation.nii": files.pop("kim/segmentation.nii")}))
        (folder / "kim/segmentation.nii").unlink()
    else:
        assert "1 of 1" in str(project.plan(write(files)))
    assert project.add(write(files)).masks == 1
    (case,) = store.get("study").cases
    assert [view.box for view in case.views if view.box] == [tuple(ONE)]


def test_training_finds_the_mask_in_its_scans_folder(write):
    files = {"kim/ct.png": 1, "kim/labels.png": mask_of(ONE), "kim/notes.txt": "-"}
    files |= {"lee/ct.png": 2, "lee/in no row.png": 3, "lee/labels.png": mask_of(OTHER)}
    folder = write(files).resolve()
    scans = [folder / name / "ct.png" for name in ("kim", "lee")]
    masks_of = masks_beside(scans, FolderFinder(folder, confined=False), [])
    assert masks_of == {scans[0]: [folder / "kim/labels.png"]}


def test_of_several_columns_of_numbers_none_is_guessed(project, write):
    rows = "\n1,3,2,benign\n2,1,3,malignant\n3,2,1,malignant"
    tables = {"t.csv": f"No.,a,b,class{rows}", "u.csv": f"No.,ID,b,class{rows}"}
    folder = write({f"s/00{n}.png": n for n in (1, 2, 3)} | tables)
    assert "'a' and 'b' could each" in project.add([folder / "s", folder / "t.csv"]).notes[0]
    assert found(project, "reference") == [[None]] * 3
    assert "and not 'No.' or 'b'" in project.add(folder / "u.csv").notes[1]
    assert found(project, "reference") == [["malignant"], ["malignant"], ["benign"]]


def test_a_smaller_copy_that_is_named_after_its_image_is_left_out(project, write):
    large, other = texture(1), texture(2)
    copies = {"small/a.png": large.reduce(2), "a.png.d/t.png": other.reduce(4)}
    added = project.add(
        write({"a.png": large, "a_tn.png": large.reduce(4), "x/a.png": other.reduce(2)} | copies)
    )
    assert found(project, "image") == [["a.png"], ["a.png.d/t.png"], ["x/a.png"]]
    assert "a_tn.png, small/a.png" in added.notes[0]


def test_a_folder_for_each_class(project, write):
    names = ["train/Benign/1.png", "test/malignant/1.png", "train/to sort/2.png"]
    junk = {"train/Benign/@eaDir/1.png/THUMB.png": 9}
    added = project.add(write(dict(zip(names, (1, 2, 3), strict=True)) | junk))
    assert "@eaDir" in added.notes[0]
    assert found(project, "reference", "split") == [
        ["malignant", "test"],
        ["benign", "train"],
        [None, None],
    ]


def test_numbered_folders_may_be_patients(write):
    project = Project.create("grades", classes=["0", "1", "2"])
    project.add(folder := write({f"{n}/a.png": n for n in (1, 2, 3)}))
    assert found(project, "reference") == [[None]] * 3
    project.add(folder, group_column="folder")
    assert found(project, "group") == [["1"], ["2"], ["3"]]


def coco(class_id, left, top, right, bottom):
    images = [{"id": n, "file_name": f"{n}.png", "width": 64, "height": 48} for n in (1, 2)]
    box = {"image_id": 1, "category_id": class_id, "bbox": [left, top, right - left, bottom - top]}
    classes = [{"id": 7, "name": "benign"}, {"id": 3, "name": "malignant"}]
    return json.dumps({"images": images, "annotations": [box], "categories": classes})


def voc(name, *box):
    ends = "".join(
        f"<{k}>{2 * n}</{k}>" for k, n in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return (
        "<annotation><filename>stale.jpg</filename><size><width>128</width><height>96</height>"
        f"</size><object><name>{name}</name><bndbox>{ends}</bndbox></object></annotation>"
    )


LAYOUTS = {
    "COCO": {
        "annotations/instances_train.json": coco(7, *ONE),
        "images/val/_all.json": coco(3, *OTHER),
    },
    "VOC": {"xml/train/1.xml": voc("benign", *ONE), "xml/val/1.xml": voc("malignant", *OTHER)},
    "YOLO": {
        "data.yaml": "names:\n  0: malignant\n  1: benign",
        "labels/train/1.txt": "1 0.25 0.25 0.25 0.25\r\n",
        "labels/train/2.txt": "",
        "labels/val/1.txt": "0 0.5 0.5 0.875 0.6 0.6 0.875",
    },
}


@pytest.mark.parametrize("kinds", [["COCO"], ["VOC"], ["YOLO"], list(LAYOUTS)], ids="+".join)
def test_boxes_in_their_usual_files(project, write, kinds):
    files = {"images/train/1.png": 1, "images/train/2.png": 2, "images/val/1.png": 3}
    folder = write(files | {n: text for kind in kinds for n, text in LAYOUTS[kind].items()})
    plan = project.plan(folder)
    assert [each.boxes for each in plan.examples] == [
        [(tuple(ONE), "benign")],
        [(tuple(OTHER), "malignant")],
    ]
    assert project.labels().empty
    assert project.add(folder).skipped == []
    assert found(project, "region", "reference") == [
        [ONE, "benign"],
        [None, None],
        [OTHER, "malignant"],
    ]


def test_a_damaged_file_of_boxes_is_named(project, write):
    files = {
        "1.png": 1,
        "1.xml": "<annotation><object>",
        "a.json": coco(7, *ONE)[:-9],
        "9.txt": "0 .5 .5 .1 .1",
    }
    skipped = " ".join(project.add(write(files)).skipped)
    assert all(
        cause in skipped for cause in ("damaged Pascal", "damaged COCO", "9.txt holds boxes")
    )


@pytest.mark.parametrize(
    "files",
    [
        {"jones/1.png": 1, "smith/1.txt": "0 .5 .5 .2 .2"},
        {"jones/1.png": 1, "smith/boxes.json": coco(7, *ONE)},
        {"jones/1.png": 1, "jones/2.png": 2, "smith/boxes.json": coco(7, *ONE)},
        {"train/1.png": 1, "valid/_annotations.coco.json": coco(7, *ONE)},
        {"train/1.png": 1, "train/2.png": 2, "annotations/instances_val2017.json": coco(7, *ONE)},
    ],
)
def test_boxes_do_not_go_to_a_namesake_in_another_folder(project, write, files):
    (skipped,) = project.add(write(files)).skipped
    assert skipped.startswith(list(files)[-1])
    assert found(project, "region", "reference")[0] == [None, None]


@pytest.mark.parametrize("name", ["annotations/result.json", "train.json"])
def test_boxes_cross_from_a_folder_that_is_nobodys(project, write, name):
    files = {"ward/1.png": 1, "ward/2.png": 2, name: coco(7, *ONE)}
    project.add(write({f"test run/{path}": content for path, content in files.items()}))
    assert found(project, "region") == [[ONE], [None]]


@pytest.mark.parametrize("names", [["no", "yes"], ["2", "03"]])
def test_yolo_names_are_read_as_they_are_written(write, names):
    project, listed = Project.create("named", classes=names), f"names: [{', '.join(names)}]"
    project.add(write({"1.png": 1, "1.txt": "1 .5 .5 .4 .4", "data.yaml": listed}))
    assert found(project, "reference") == [[names[1]]]


def test_a_plan_names_loose_matches_and_follows_the_options(project, write, ecbm):
    files = {"ward/a.png": 1, "drawn/a.png": mask_of(ONE), "b.png": 2, "b_left_m.png": mask_of(ONE)}
    plan = str(project.plan(folder := write(files)))
    assert "b_left_m.png on in/b.png" in plan and "drawn/a.png is a mask that fits in/ward" in plan
    write({"c.tif": encoded(photo(3), "TIFF", save_all=True, append_images=[photo(4)])})
    plan = ecbm("project", "add", "study", folder, "--dry-run", "--frames", "each", "--group", "P9")
    assert "“P9”" in plan and "as 2 cases, one for each frame" in plan


@pytest.mark.parametrize(
    ("orientation", "kind"),
    [*((n, "JPEG") for n in (5, 6, 7, 8)), (6, "PNG"), (8, "TIFF"), (6, "WEBP")],
)
def test_a_box_turns_with_its_photograph(project, write, orientation, kind):
    exif, marked = Image.Exif(), mask_of(ONE)
    exif[0x0112] = marked.getexif()[0x0112] = orientation
    table = "file,width,height,xmin,ymin,xmax,ymax\na.jpg,64,48,8,6,24,18"
    folder = write({"a.jpg": encoded(photo(1), kind, exif=exif), "t.csv": table})
    project.add(folder / "t.csv")
    assert found(project, "region") == [[list(ImageOps.exif_transpose(marked).getbbox())]]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            "x,y,width,height,original_width,original_height\n10.1,10.1,20.2,30.2,400,200",
            [40, 20, 121, 81],
        ),
        ("x %,y %,w %,h %\n10,10,20,30", [40, 20, 120, 80]),
        ("x,y,w,h\n10.1,10.1,20.2,30.2", "pixels or percentages"),
        ("x1,y1,x2,y2,img_w,img_h\n100,100,300,200,800,400", [50, 50, 150, 100]),
        ("x1,y1,x2,y2,img_w,img_h\n100,100,300,200,640,640", "another shape"),
        ("x1,y1,x2,y2,width,height\n100,100,300,200,200,100", [100, 100, 300, 200]),
        ("x,y,w,h,rotation\n110,10,20,30,45", "is turned"),
    ],
)
def test_a_box_is_placed_or_named(project, write, table, expected):
    header, row = table.split("\n")
    folder = write({"a.png": photo(1, (400, 200)), "t.csv": f"image,{header}\na.png,{row}"})
    notes = project.add(folder / "t.csv").notes
    assert found(project, "region") == [[None if isinstance(expected, str) else expected]]
    assert not isinstance(expected, str) or expected in notes[-1]


@pytest.mark.parametrize("first", [0, 1])
def test_a_box_lies_on_the_frame_that_its_row_names(project, write, first):
    stack = encoded(photo(1), "TIFF", save_all=True, append_images=[photo(2), photo(3)])
    table = f"image,slice,x,y,w,h\na.tif,{first},8,6,16,12\na.tif,{first + 2},32,24,24,18"
    project.add(write({"a.tif": stack, "t.csv": table}) / "t.csv")
    assert found(project, "image", "region", "views") == [
        ["a.tif", None, 3],
        ["a.tif", ONE, 1],
        ["a.tif (frame 3)", OTHER, 1],
    ]


def as_tiff(values, tmp_path):
    tifffile.imwrite(tmp_path / "m.tif", values)
    return (tmp_path / "m.tif").read_bytes()


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.uint32, np.int64, np.float32])
def test_each_numbered_object_is_a_region_however_small(dtype, tmp_path):
    boxes = {
        1000 + n: (4 * (n % 20), 4 * (n // 20), 4 * (n % 20) + 4, 4 * (n // 20) + 4)
        for n in range(300)
    }
    boxes[7] = (100, 0, 200, 90)
    content = as_tiff(painted(boxes, dtype, (200, 100)), tmp_path)
    mask = masks.as_mask(open_image(content), content)
    assert set(masks.regions(mask.image, (200, 100))) == set(boxes.values())


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_a_masks_ignore_value_is_no_region(project, write, mode):
    mask = Image.fromarray(painted({255: (4, 2, 28, 22), 1: ONE, 2: OTHER})).convert(mode)
    assert "ignore" in project.add(write({"a.png": 1, "a_x.png": mask})).notes[0]
    assert found(project, "region") == [[OTHER], [ONE]]


def test_names_and_birth_dates_are_stored_only_on_request(project, write, home):
    rows = [
        f"{n}.png,{name},1/2/195{n},Pöll,2024-03-0{n},Biopsy"
        for n, name in enumerate(["Ana Ruiz"] * 3 + ["Li Wei"], 1)
    ]
    table = "\n".join(["image,patient,F7,Nachname,seen,how", *rows])
    folder = write({f"{n}.png": n for n in (1, 2, 3, 4)} | {"t.csv": table})
    project.add(folder / "t.csv")
    assert not any(text.encode() in stored_bytes(home) for text in ("Ruiz", "1/2/1951", "Pöll"))
    first, same, _, other = project.labels()["group"]
    assert first == same != other
    assert found(project, "how")[0] == ["Biopsy"] and "seen" not in project.labels()
    project.add(folder / "t.csv", keep_columns=["f7"], group_column="patient")
    assert found(project, "group", "F7")[0] == ["Ana Ruiz", "1/2/1951"]


@pytest.mark.parametrize("classes", [None, ["a", "b"]])
@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("wie", ["jan smit", "ada okafor"] * 6),
        ("wie", ["JAN DE SMIT"] * 12),
        ("wie", ["smit"] * 4 + ["okafor"] * 4 + ["meyer"] * 4),
        ("谁", ["王小明"] * 4 + ["李娜"] * 4 + ["张伟"] * 4),
        ("patient", ["smit", "okafor"] * 6),
    ],
)
def test_names_are_not_stored_in_any_case_however_few(write, home, classes, header, names):
    project = Project.create("any", classes=classes, allow_empty=True)
    rows = [f"{n}.png,{name},{['east', 'west', 'north'][n % 3]}" for n, name in enumerate(names)]
    table = "\n".join([f"image,{header},ward", *rows])
    path = write({f"{n}.png": n for n in range(12)} | {"t.csv": table}) / "t.csv"
    assert f"'{header}' is not stored" in " ".join(project.add(path).notes)
    assert not any(name.encode() in stored_bytes(home) for name in names)
    assert found(project, "ward")[0] == ["east"]
    project.add(path, keep_columns=[header])
    assert names[0] in project.labels().to_csv()


@pytest.mark.parametrize("concepts", [None, {"sign": ["Skin Thickening", "Duct Changes"]}])
def test_names_are_known_by_their_cells_and_labels_stay(write, home, concepts):
    project = Project.create("any", concepts=concepts, allow_empty=True)
    people = ["Jan Smit", "Ada Okafor", "Eva Meyer"]
    surnames = ["Kowal", "Jones", "LOPEZ"]
    signs = ["Skin Thickening", "Nipple Retraction", "Duct Changes"]
    rows = [
        f"{n}.png,{people[n // 5]},{surnames[n // 5]},201{n // 5}-03-04,{signs[n % 3]}"
        for n in range(15)
    ]
    table = "\n".join(["image,wie,Patient,F7,sign", *rows])
    notes = project.add(
        write({f"{n}.png": n for n in range(15)} | {"t.csv": table}) / "t.csv"
    ).notes
    stored = stored_bytes(home)
    assert not any(text in stored for text in (b"Okafor", b"Kowal", b"LOPEZ", b"2011-03-04"))
    assert (b"Duct Changes" in stored) == bool(concepts) and project.labels()[
        "group"
    ].nunique() == 3
    assert all(f"'{name}' is not stored" in " ".join(notes) for name in ("wie", "Patient", "F7"))


def test_a_mask_waits_for_its_own_patients_scan(project, write):
    files = {f"jones/{n}.png": n for n in (1, 2)} | {
        "smith/1_mask.png": mask_of(ONE),
        "smith/2_x.png": mask_of(OTHER),
    }
    added = project.add(folder := write(files))
    assert len(added.skipped) == 2 and all("another patient's" in each for each in added.skipped)
    assert found(project, "region") == [[None], [None]]
    write({"smith/2.png": 3})
    project.add(folder)
    assert found(project, "image", "region")[1:] == [["jones/2.png", None], ["smith/2.png", OTHER]]


def test_a_table_settles_a_mask_in_another_folder(project, write):
    files = {
        "ward/a.png": 1,
        "drawn/a.png": mask_of(ONE),
        "t.csv": "image,outline\nward/a.png,drawn/a.png",
    }
    added = project.add([folder := write(files), folder / "t.csv"])
    assert (added.masks, added.skipped, found(project, "region")) == (1, [], [[ONE]])


def test_a_mask_is_not_moved_to_another_patients_scan(project, write):
    folder = write({"smith/a.png": 1, "smith/a_left_m.png": mask_of(ONE), "jones/a_left.png": 2})
    project.add(folder / "smith")
    project.add(folder / "jones")
    assert found(project, "region") == [[ONE], [None]]


def test_masks_in_doubt_are_asked_about(project, store, write):
    files = {f"ward/{n}.png": n for n in (1, 2)} | {
        "drawn/1.png": mask_of(ONE),
        "drawn/2.png": mask_of(OTHER),
    }
    files |= {"P1/a.png": 3, "P2/a.png": 4, "a_mask.png": mask_of(ONE, OTHER)}
    which, whether = doubts.about_masks(project.plan(folder := write(files)).doubts)
    assert [each.shown.name for each in which.candidates] == ["in/P1/a.png", "in/P2/a.png"]
    picks = which.candidates[1].picks | whether.candidates[0].picks
    with sources.incoming(folder) as incoming:
        assert add_files(store.get("study"), incoming, scan_of=picks).masks == 3
    assert sorted(found(project, "image", "region"), key=str) == [
        ["P1/a.png", None],
        ["P2/a.png", OTHER],
        ["P2/a.png", ONE],
        ["ward/1.png", ONE],
        ["ward/2.png", OTHER],
    ]


@pytest.mark.parametrize(
    ("files", "rows", "expected"),
    [
        (["P1/1.png", "P2/1.png"], "1.png,,malignant", [None, "malignant"]),
        (["1.png"], "P1/1.png,,benign\nP2/1.png,,malignant", ["malignant"]),
        (["1.png"], "1.png,A1,benign\n1.png,A2,malignant", ["malignant"]),
        (["1.png", "1.png"], "1.png,,malignant", [None, "malignant"]),
    ],
)
def test_a_row_in_doubt_is_asked_about(project, store, files, rows, expected):
    own, table = store.get("study"), f"image,patient,class\n{rows}".encode()
    add_files(own, [Incoming(name, partial(encoded, photo(n))) for n, name in enumerate(files)])

    def asked(picks):
        plan = table_plans.plan(own, parse_sheet(table, "t.csv"), Choices(images=picks))
        table_plans.apply(own, plan)
        return list(doubts.about_rows(plan.understood, tables.finder_of(own)))

    (doubt,) = asked({})
    assert asked(doubt.left_out) == [] and found(project, "reference") == [[None]] * len(files)
    last = [
        each for each in doubt.candidates if each.shown.image == own.cases.get(len(files)).image
    ]
    assert len(doubt.candidates) == 2 and asked(last[-1].picks) == []
    assert found(project, "reference") == [[each] for each in expected]


def test_a_plan_names_a_picture_that_is_in_two_class_folders(project, write):
    folder = write({"benign/1.png": 1, "benign/2.png": 2, "malignant/9.png": 1})
    plan = str(project.plan(folder))
    assert (
        "a class in 1 row" in plan and "benign/1.png: benign, in/malignant/9.png: malignant" in plan
    )
    project.add(folder)
    assert found(project, "reference") == [[None], ["benign"]]


def test_folders_that_are_classes_are_offered_as_such(project, store, write):
    project.add(write({"Benign/1.png": 1, "malignant/2.png": 2}), reference_column="none")
    own = store.get("study")
    table_plans.apply(own, table_plans.plan(own, arriving.folders_of(own), Choices()))
    assert found(project, "reference") == [["benign"], ["malignant"]]


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
@pytest.mark.parametrize(
    ("name", "is_first"), [("a_seg", False), ("a_lesion", False), ("a_seg", True)]
)
def test_a_volumes_mask_may_start_with_a_blank_slice(project, store, write, dtype, name, is_first):
    scan = np.stack([np.asarray(photo(n).convert("L")).T * bool(n) for n in range(4)], -1)
    mask = np.zeros(scan.shape, dtype)
    mask[8:24, 6:18, 2] = 1
    volumes = {"a.nii": scan.astype(np.int16), f"{name}.nii": mask}
    affine = np.diag([-1, -1, 1, 1])
    folder = write({n: nibabel.Nifti1Image(v, affine).to_bytes() for n, v in volumes.items()})
    if is_first:
        project.add(folder / f"{name}.nii")
    added = project.add(folder / "a.nii" if is_first else folder)
    assert (added.new, added.masks, added.skipped) == (1, 1, [])
    (case,) = store.get("study").cases
    assert [view.box for view in case.views] == [None, None, tuple(ONE), None]


def test_each_frame_of_a_mask_gives_its_own_frame_regions(project, write):
    stacks = {"a.tif": [photo(1), photo(2)], "a_seg.tif": [mask_of(ONE), mask_of(ONE, OTHER)]}
    files = {
        n: encoded(a, "TIFF", save_all=True, append_images=[b]) for n, (a, b) in stacks.items()
    }
    project.add(write(files), frames="each")
    later = "a.tif (frame 2)"
    assert found(project, "image", "region") == [["a.tif", ONE], [later, OTHER], [later, ONE]]


def test_a_fourth_channel_of_8_bits_is_no_opacity(tmp_path):
    values = np.zeros((48, 64, 4), np.uint8)
    values[:24, :, 0], values[30:40, 40:50, 3] = 200, 90
    assert (decode(as_tiff(values, tmp_path)).deep.values == values).all()


def test_arms_are_no_patients_and_unknown_can_be_a_class(project, write):
    rows = [f"{n}.png,{'AB'[n % 2]},{['Unknown', 'benign'][n % 2]},0.1" for n in range(4)]
    table = "\n".join(["image,group,class,pixel size", *rows])
    notes = project.add(write({f"{n}.png": n for n in range(4)} | {"t.csv": table}) / "t.csv").notes
    assert found(project, "group", "reference")[:2] == [[None, "unknown"], [None, "benign"]]
    assert "pixel size" not in notes[0]


def test_a_zip_is_planned_applied_and_undone(project, write, home, ecbm, tmp_path):
    table = "scan,mask,class\na.png,m1.png,benign\nb.png,,malignant\nc.png,,benign"
    files = {"s/a.png": 1, "s/b.png": 2, "s/m1.png": mask_of(ONE), "s/b_x.png": mask_of(OTHER)}
    folder = write(files | {"t.csv": table, "s/z_mask.png": mask_of(ONE, OTHER)})
    archive = shutil.make_archive(tmp_path / "all", "zip", folder)
    plan = ecbm("project", "add", "study", archive, "--dry-run")
    for said in (
        "2 images.",
        "image: 2 of 3",
        "2 of 3 rows",
        "benign; mask: s/m1.png",
        "z_mask.png",
    ):
        assert said in plan
    assert stored_pictures(home) == set()
    ecbm("project", "add", "study", archive)
    in_any_order = sorted(found(project, "region", "reference"))  # as the disk listed the files
    assert in_any_order == [[ONE, "benign"], [OTHER, "malignant"]]
    assert "2 cases added" in ecbm("project", "undo-add", "study")
    assert project.labels().empty and stored_pictures(home) == set()
    project.add(write({"z.png": 3}) / "z.png")  # for which no mask waits any longer
    assert found(project, "region") == [[None]]


def test_additions_are_undone_one_by_one(project, write, home):
    table = "image,patient,class,ward\n1.png,P1,benign,east\n2.png,P1,benign,west"
    steps = [
        lambda: project.add(write({"s/1.png": 1, "s/2.png": 2, "s/3.png": 3}) / "s"),
        lambda: project.add(write({"t.csv": table}) / "t.csv", case_column="patient"),
        lambda: project.add(write({"m/3.png": mask_of(ONE, OTHER)}) / "m"),
        lambda: project.add(write({"m/3.png": mask_of([6, 4, 26, 20])}) / "m"),
    ]
    states = []
    for step in steps:
        states.append((project.labels().to_csv(), stored_pictures(home)))
        step()
    for state in reversed(states[1:]):
        project.undo_add()
        assert (project.labels().to_csv(), stored_pictures(home)) == state
    project.undo_add()
    with pytest.raises(DataError, match="no addition"):
        project.undo_add()


def test_undoing_keeps_answers_and_takes_the_tables_labels(project, write):
    files = {"1.png": 1, "2.png": 2, "t.csv": "image,class,x,y,w,h\n1.png,benign,8,6,16,12"}
    project.add([folder := write(files), folder / "t.csv"])
    project.answer(1, "class", "malignant", reviewer="ann")
    assert "Left in place" in project.undo_add()
    assert found(project, "region", "reference", "class") == [[ONE, None, "malignant"]]


def test_undoing_keeps_answers_that_were_given_while_files_arrived(project, write):
    def answer_the_first(step):
        if len(project.labels()) == 2:
            project.answer(1, "class", "benign", reviewer="ann")

    project.add(write({"1.png": 1, "2.png": 2}), progress=answer_the_first)
    project.undo_add()
    assert found(project, "image", "class") == [["1.png", "benign"]]


def test_undoing_keeps_answers_that_came_with_the_addition(project, store, write):
    rows = store.get("study")
    folder = write({"1.png": 1, "t.csv": "image,class\n1.png,benign"})
    with rows.additions.recording():
        add_files(rows, [sources.from_path(folder / "1.png", "1.png")])
        Project(rows).import_answers(folder / "t.csv", reviewer="ann")
    project.undo_add()
    assert found(project, "class") == [["benign"]]


def test_undoing_brings_back_the_display_scale(project, store, write, tmp_path):
    def add(top):
        values = np.random.default_rng(top).integers(0, top, (2, 48, 64), np.uint16)
        project.add(
            write({f"{top}/{n}.tif": as_tiff(values[n], tmp_path) for n in (0, 1)}) / f"{top}"
        )
        return store.get("study").settings.display().scales

    first = add(1000)
    assert add(60000) != first
    for expected in (first, ()):
        project.undo_add()
        assert store.get("study").settings.display().scales == expected


def test_names_that_give_the_folders_are_patients_with_codes(project, write):
    people = ["Adler Eva", "Adler Eva", "Cohn Lea"]
    paths = [f"{name}/{side}.png" for name, side in zip(people, "lrl", strict=True)]
    rows = "".join(f"{path.replace('/', ',')},benign\n" for path in paths)
    folder = write(
        {path: n for n, path in enumerate(paths)} | {"t.csv": "Name,File,class\n" + rows}
    )
    project.add([folder, folder / "t.csv"])
    table = project.labels()
    assert "Name" not in table
    assert table["group"].str.fullmatch("Patient [0-9a-f]+").all()
    assert table["group"].factorize()[0].tolist() == [0, 0, 1]
