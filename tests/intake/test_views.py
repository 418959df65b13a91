"""Cases of several views: from frames, from DICOM series, and from tables."""

import io
import re

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageOps

from ecbm_core import Project
from ecbm_core.data.dataset import View
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.roles import Options
from ecbm_core.errors import DataError
from ecbm_core.exchange import packing
from ecbm_core.labelling.learning.dataset import Selection, project_dataset
from ecbm_core.predictions import thresholds
from ecbm_core.predictions.predictor import Predictions, features_of_views
from ecbm_core.reports.case_report import case_report
from ecbm_core.reports.ratings import ReportCases
from ecbm_core.review.where import evidence_map
from ecbm_core.training import fingerprints, seen_splits
from tests.support.dicoms import dicom
from tests.support.projects import Work, encoded, photo, stored_bytes

BOX, OTHER_BOX = (10, 8, 30, 28), (40, 20, 60, 40)


@pytest.fixture
def work(store, first):
    return Work.start(store, first, [])


@pytest.fixture
def add(work, tmp_path):
    """Write files, given as images, bytes or a table's lines, and add them."""

    def run(files, **options):
        for name, content in files.items():
            if isinstance(content, list):
                content = "\n".join(content).encode()
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else encoded(content)
            )
        return Project(work.project).add([tmp_path / name for name in files], **options)

    return run


def loop(kind, seeds=(1, 2, 3), **tags):
    first, *later = map(photo, seeds)
    if kind == "DICOM":
        return dicom(np.stack([first, *later]), "RGB", **tags)
    return encoded(
        first,
        kind,
        save_all=True,
        append_images=later,
        **{"WEBP": {"lossless": True}}.get(kind, {}),
    )


def slice_of(seed, **tags):
    return dicom(np.asarray(photo(seed)), "RGB", **tags)


def mask(box):
    image = Image.new("RGB", photo(1).size)
    ImageDraw.Draw(image).rectangle([box[0], box[1], box[2] - 1, box[3] - 1], fill="white")
    return image


def views(work):
    """Return the names of each case's views."""
    names = {image: name for name, image in work.project.images.names()}
    return [[names[view.image] for view in case.views] for case in work.project.cases]


@pytest.mark.parametrize("kind", ["DICOM", "TIFF", "GIF", "PNG", "WEBP"])
def test_every_frame_is_kept_as_a_view(work, add, kind):
    added = add({"loop": loop(kind)})
    assert added.new == 1 and "all kept as the views of one case" in added.notes[0]
    assert views(work) == [["loop", "loop (frame 2)", "loop (frame 3)"]]
    for seed, view in enumerate(work.case(1).views, 1):
        with work.project.pictures.opened(view.image) as image:
            assert np.abs(np.asarray(image, int) - photo(seed)).mean() < (
                6 if kind == "GIF" else 0.1
            )


def test_a_tiffs_thumbnail_is_no_frame(work, add):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(np.asarray(photo(1)))
        writer.write(np.asarray(photo(1, (8, 6))), subfiletype=1)
    add({"a.tif": file.getvalue()})
    assert views(work) == [["a.tif"]]


def test_frames_are_parted_and_joined_again_until_somebody_has_answered(work, add):
    files = {"a.tif": loop("TIFF"), "t.csv": ["image,class", "a.tif,wren"]}
    add(files, ask=lambda question: "each")
    assert [(case.reference, case.group) for case in work.project.cases] == [("wren", "a.tif")] * 3
    add(files, frames="one")
    assert views(work) == [["a.tif", "a.tif (frame 2)", "a.tif (frame 3)"]]
    work.answer(1, "crest", "yes")
    assert "stays one case" in add(files, frames="each").notes[0]
    assert len(views(work)) == 1
    with pytest.raises(DataError, match="frames must be 'one' or 'each'"):
        add(files, frames="all")


def test_two_files_of_one_name_keep_their_own_frames(work, add):
    add({"IM1": loop("DICOM", (1, 2))})
    add({"IM1": loop("DICOM", (3, 4, 5))}, frames="each")
    assert [len(case.views) for case in work.project.cases] == [2, 1, 1, 1]


def test_a_series_is_one_case_only_when_that_is_said(work, add):
    files = {
        f"{n}.dcm": slice_of(n, SeriesInstanceUID="1.2.3", InstanceNumber=9 - n) for n in (1, 2, 3)
    }
    files["4.dcm"] = slice_of(4, SeriesInstanceUID="1.2.4")
    assert "3 DICOM files make up 1 series" in add(files).notes[0]
    assert len(views(work)) == 4
    add(files, series="one")
    assert views(work) == [["3.dcm", "2.dcm", "1.dcm"], ["4.dcm"]]
    add(files, series="each")
    assert sorted(views(work)) == [[name] for name in files]


def test_cases_that_were_answered_apart_stay_apart(work, add):
    files = {f"{n}.dcm": slice_of(n, SeriesInstanceUID="1.2.3") for n in (1, 2)}
    add(files)
    for case in (1, 2):
        work.answer(case, "crest", "yes")
    assert "worked on them separately" in add(files, series="one").notes[0]
    assert len(views(work)) == 2


def patients_files(table_has_lesions):
    files = {f"{n}.dcm": slice_of(n, PatientID=f"SECRET-{n // 4}") for n in range(40)}
    rows = [
        f"{n}.dcm,{('wren', 'finch')[n % 2]},{('no', 'yes')[n % 3 > 0]},L{n // 2}"
        for n in range(40)
    ]
    lines = ["image,class,crest,lesion_id", *rows]
    return files | {"t.csv": lines if table_has_lesions else [x.rpartition(",")[0] for x in lines]}


@pytest.mark.parametrize("table_has_lesions", [False, True])
def test_a_dicom_patient_stays_in_one_split(work, add, tmp_path, home, table_has_lesions):
    add(patients_files(table_has_lesions))
    in_project = project_dataset(work.project, Selection(uses_table=True))
    for data in (in_project, open_dataset(tmp_path / "t.csv")):
        by_patient = data.splits.reshape(10, 4)
        assert (by_patient == by_patient[:, :1]).all() and len(set(data.splits)) == 2
    assert len({case.pseudonym for case in work.project.cases}) == 10
    salt = re.search(r'"salt":"(\w+)"', work.project.database.value("SELECT settings FROM project"))
    exported = work.export("labels", "csv")
    assert b"SECRET" not in stored_bytes(home) + exported and salt[1].encode() not in exported


def test_a_pseudonym_differs_between_projects(work, add, store, first, tmp_path):
    add({"a.dcm": slice_of(1)})
    other = Work.start(store, first, [], name="other")
    Project(other.project).add([tmp_path / "a.dcm"])
    assert work.case(1).group != other.case(1).group


def test_one_patient_id_for_all_files_is_named_and_not_used(add, tmp_path):
    add(patients_files(False) | {f"{n}.dcm": slice_of(n, PatientID="ANON") for n in range(40)})
    data = open_dataset(tmp_path / "t.csv")
    assert set(data.splits) == {"train", "test"}
    assert any("same DICOM patient id" in str(problem) for problem in data.problems)


PHOTOS = {f"{name}.png": photo(seed) for seed, name in enumerate("abcde")}
WIDE = ["photo,close,class,crest", "a.png,b.png,wren,yes", "a.png,c.png,finch,no", ",d.png,wren,no"]
LONG = [
    "image,lesion_id,class,crest,bill",
    *("a.png,1,wren,yes,cone", "b.png,1,,no,", "c.png,2,wren,no,hook", "d.png,2,finch,no,hook"),
    "e.png,3,finch,yes,cone",
]


def in_training(table, **options):
    data = open_dataset(table, Options(concepts=["crest"], **options))
    return data, [[view.path.name for view in case] for case in data.cases]


def test_a_rows_images_are_one_case_and_may_be_shared(work, add, tmp_path):
    for _ in range(2):  # the second time changes nothing
        add(PHOTOS | {"t.csv": WIDE}, image_column="photo")
        assert views(work) == [["b.png", "a.png"], ["c.png", "a.png"], ["d.png"], ["e.png"]]
        assert [case.reference for case in work.project.cases] == ["wren", "finch", "wren", None]
    data, names = in_training(tmp_path / "t.csv", image_column="photo")
    assert names == [["a.png", "b.png"], ["a.png", "c.png"], ["d.png"]]
    assert data.patients[0] == data.patients[1] != data.patients[2]


def test_rows_that_share_an_id_are_one_case_unless_their_classes_differ(work, add, tmp_path):
    expected = [["a.png", "b.png"], ["c.png"], ["d.png"], ["e.png"]]
    for _ in range(2):
        notes = " ".join(add(PHOTOS | {"t.csv": LONG}, case_column="lesion_id").notes)
        assert views(work) == expected
    assert "differ in 'crest', so it is unknown" in notes and "stay a case each" in notes
    assert (work.case(1).reference, work.case(1).columns["bill"]) == ("wren", "cone")
    data, names = in_training(tmp_path / "t.csv", case_column="lesion_id")
    assert names == expected and data.concepts[:, 0].tolist() == [-1, 0, 0, 1]


def test_rows_that_could_be_one_case_are_named(work, add):
    lines = [
        "image,lesion_id,class",
        "a.png,1,wren",
        "b.png,1,wren",
        "c.png,2,finch",
        "d.png,3,wren",
    ]
    assert "give --case-column" in " ".join(add(PHOTOS | {"t.csv": lines}).notes)
    assert len(views(work)) == 5


@pytest.mark.parametrize("are_masks_first", [False, True])
def test_each_view_has_the_region_of_its_own_mask(work, add, tmp_path, are_masks_first):
    steps = [{"a_mask.png": mask(BOX), "b_mask.png": mask(OTHER_BOX)}, {"t.csv": WIDE[:2]}]
    add({name: PHOTOS[name] for name in ("a.png", "b.png")})
    for files in steps[:: 1 if are_masks_first else -1]:
        add(files, image_column="photo" if "t.csv" in files else None)
    assert [[view.box for view in case.views] for case in work.project.cases] == [[BOX, OTHER_BOX]]


def test_each_box_on_a_loop_is_a_case_of_every_frame(work, add):
    rows = [f"a.tif,{','.join(map(str, box))}" for box in (BOX, OTHER_BOX)]
    add({"a.tif": loop("TIFF"), "t.csv": ["image,left,top,right,bottom", *rows]})
    found = [[view.box for view in case.views] for case in work.project.cases]
    assert found == [[BOX] * 3, [OTHER_BOX] * 3]


def test_a_mask_with_frames_marks_each_frame(work, add):
    masks = encoded(mask(BOX), "TIFF", save_all=True, append_images=[mask(OTHER_BOX)])
    add({"a.tif": loop("TIFF", (1, 2)), "a_mask.tif": masks})
    assert [[view.box for view in case.views] for case in work.project.cases] == [[BOX, OTHER_BOX]]


@pytest.mark.parametrize("is_table_first", [False, True])
def test_a_second_lesion_takes_no_label_though_the_table_names_no_mask(work, add, is_table_first):
    masks = {"a_tumor.png": mask(BOX), "b_other1.png": mask(OTHER_BOX), "b_tumor.png": mask(BOX)}
    add({name: PHOTOS[name] for name in ("a.png", "b.png")})
    table = {"t.csv": ["image,patient,class,crest", "a.png,P1,wren,no", "b.png,P2,finch,yes"]}
    for files in [masks, table][:: -1 if is_table_first else 1]:
        add(files)
    found = {
        c.box: (c.group, c.reference, c.columns.get("crest"))
        for c in work.project.cases
        if c.name == "b.png"
    }
    assert found == {BOX: ("P2", None, None), OTHER_BOX: ("P2", None, None)}
    assert work.case(1).reference == "wren"


def test_a_project_predicts_a_case_as_the_saved_model_does(work, add, first, tmp_path):
    add({"a.tif": loop("TIFF"), "b.png": photo(1)})
    work.predictions.refresh()
    singles = [first.observe(photo(seed)).features for seed in (1, 2, 3)]
    together = first.observe(tmp_path / "a.tif").features
    np.testing.assert_allclose(together, np.mean(singles, axis=0), atol=1e-4)
    np.testing.assert_allclose(work.reading(1).observed.case.features, together, atol=1e-3)
    np.testing.assert_allclose(work.reading(2).observed.case.features, singles[0], atol=1e-3)
    work.do("crop", 1, box=BOX)
    cropped = first.observe(list(map(photo, (1, 2, 3))), crop=[BOX, None, None]).features
    np.testing.assert_allclose(work.reading(1).observed.case.features, cropped, atol=1e-3)


def test_where_it_looked_names_the_view_without_which_most_is_lost(work, add, first):
    add({"a.tif": loop("TIFF")})
    reading = work.reading(1)
    each = features_of_views(work.project, first.backbone, reading.case, None)
    for name in first.schema.classes:
        without = [first.observe_features(np.delete(each, v, 0).mean(0)) for v in range(3)]
        expected = np.argmin([case.posterior().classes[name] for case in without])
        assert evidence_map(reading, class_name=name).view == expected
    assert case_report(reading, evidence=evidence_map(reading, view=2)).startswith(b"%PDF")


def test_a_long_loop_opens_before_the_model_has_seen_it(work, add):
    add({"a.png": photo(9), "b.tif": loop("TIFF", range(6))})
    assert "still looking at the 6 views" in work.reading(2).problem
    work.predictions.refresh(most=0)
    assert work.reading(2).after is not None


def test_exports_packs_and_deleting_know_views(work, add, store, home, tmp_path):
    add(PHOTOS | {"t.csv": WIDE, "loop.tif": loop("TIFF", (7, 8))}, image_column="photo")
    listed = [(row["views"], row["view_files"]) for row in work.records("labels")]
    assert listed == [
        (2, "b.png; a.png"),
        (2, "c.png; a.png"),
        (1, "d.png"),
        (1, "e.png"),
        (2, "loop.tif"),
    ]
    numbers = work.project.cases.numbers().tolist()
    for number, name in zip(numbers, ["wren", "finch"] * 3, strict=False):
        work.answer(number, "", name)
    (tmp_path / "export.csv").write_bytes(work.export("labels", "csv"))
    assert [len(case) for case in open_dataset(tmp_path / "export.csv").cases] == [2, 2, 1, 1, 2]

    packing.pack(work.project, file := io.BytesIO())
    copy = Work(store, packing.unpack(store, file, "copy"))
    assert views(copy) == views(work)
    for number, left in zip(numbers, [6, 4, 3, 2, 0], strict=True):  # a.png goes with its last case
        work.do("delete", number)
        assert len(work.project.pictures.listed()) == len(work.project.images.pictures()) == left
    assert all(map(copy.project.pictures.is_whole, copy.project.images.pictures()))


def patients_everywhere(work):
    """Count the patients of the threshold, of the reports and of training."""
    project = work.project
    in_training = project_dataset(project, Selection(uses_table=True)).patients
    for_threshold = thresholds.patients_of(
        project, Predictions(project).matrix, project.cases.numbers()
    )
    return len(set(for_threshold)), ReportCases(project).patient_count, len(set(in_training))


def test_a_patient_is_the_same_everywhere(work, add):
    add(patients_files(table_has_lesions=True))
    assert patients_everywhere(work) == (10, 10, 10)
    with work.project.transaction():
        for number, view in ((1, work.case(40).views[0]), (5, work.case(40).views[0])):
            work.project.cases.save_views(number, [view])
    assert patients_everywhere(work) == (8, 8, 8)


def test_one_patient_id_for_all_files_is_used_nowhere_in_a_project(work, add):
    files = patients_files(False) | {f"{n}.dcm": slice_of(n, PatientID="ANON") for n in range(40)}
    assert any("same DICOM patient id" in note for note in add(files).notes)
    assert patients_everywhere(work) == (40, 40, 40)


SERIES = {f"{n}.dcm": slice_of(n, SeriesInstanceUID="1.2.3", InstanceNumber=n) for n in range(3)}


@pytest.mark.parametrize("is_joined_first", [False, True])
def test_labels_that_differ_within_a_series_become_unknown(work, add, is_joined_first):
    table = {"t.csv": ["image,crest,bill", "0.dcm,yes,?", "1.dcm,no,cone", "2.dcm,yes,"]}
    add(SERIES)
    steps = [lambda: add(table), lambda: add(SERIES, series="one")]
    notes = [step().notes for step in steps[:: -1 if is_joined_first else 1]]
    assert any("“crest”" in note and "unknown" in note for note in notes[-1])
    assert [case.labels for case in work.project.cases] == [{"crest": "?", "bill": "cone"}]


def test_a_joined_series_whose_rows_differ_in_class_has_none(work, add):
    add(SERIES, series="one")
    notes = add({"t.csv": ["image,class", "0.dcm,wren", "1.dcm,finch", "2.dcm,wren"]}).notes
    assert work.case(1).reference is None and "differs in “class”" in notes[-1]


def test_an_answered_file_takes_its_place_in_its_series(work, add):
    add(SERIES)
    work.answer(3, "crest", "yes")
    (note,) = [note for note in add(SERIES, series="one").notes if "worked on" in note]
    assert note.startswith("2.dcm") and "3 views" in note
    assert views(work) == [list(SERIES)] and work.review(3).values == {"crest": "yes"}


@pytest.mark.parametrize("order", ["abT", "Tab", "Tba", "aTb"])
def test_regions_on_two_views_are_not_paired_by_a_guess(work, add, order):
    both = Image.fromarray(np.asarray(mask(BOX)) | np.asarray(mask(OTHER_BOX)))
    steps = {"a": {"a_mask.png": both}, "b": {"b_mask.png": ImageOps.mirror(both)}}
    add({name: PHOTOS[name] for name in ("a.png", "b.png")})
    for step in order:
        files = steps.get(step, {"t.csv": WIDE[:2]})
        notes = add(files, image_column="photo" if step == "T" else None).notes
    assert any("which region" in note for note in notes)
    on_a = [case for case in work.project.cases if case.name == "a.png"]
    found = {case.box: (case.reference, [v.box for v in case.further_views]) for case in on_a}
    assert found == {BOX: (None, [None]), OTHER_BOX: (None, [None])}


def test_a_model_remembers_every_frame(work, add, tmp_path):
    loops = {f"{n}.tif": loop("TIFF", (2 * n, 2 * n + 1)) for n in range(10)}
    rows = [f"{n}.tif,{('wren', 'finch')[n % 2]},{('no', 'yes')[n % 3 > 0]}" for n in range(10)]
    add(loops | {"t.csv": ["image,class,crest", *rows]}, frames="each")
    data = open_dataset(tmp_path / "t.csv")
    remembered = seen_splits.to_remember(data, None)
    known = {k: name.split("/")[1] for name, keys in remembered.items() for k in keys.tolist()}
    for case in work.project.cases:
        assert seen_splits.split_of(known, case.views) == data.splits[int(case.name[0])]
    stored = [View(work.project.pictures.path(case.image)) for case in work.project.cases]
    assert set(fingerprints.of_each(data)) == set(fingerprints.of_views(stored))
    assert len(set(fingerprints.of_each(data))) == 20
