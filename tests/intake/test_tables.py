"""What a table says about a project's cases."""

from dataclasses import replace

import pytest

from ecbm_core import DataError, Project
from ecbm_core.data.choices import Choices
from ecbm_core.data.tables.sheets import parse_sheet
from ecbm_core.intake import table_plans
from ecbm_core.intake.importing import describe_cases
from ecbm_core.intake.table_labels import TableLabels
from tests.support.forms import LESIONS
from tests.support.projects import Work, as_file, photo, save_photos


@pytest.fixture
def folder(tmp_path):
    return save_photos(tmp_path / "scans", 3)


@pytest.fixture
def project(folder):
    project = Project.create("study", classes=["benign", "malignant"])
    project.add(folder)
    return project


@pytest.fixture
def apply(project, tmp_path):
    """Add a table that lies apart from the images; returns the notes on its rows."""

    def add_table(*lines, **columns):
        (tmp_path / "tables").mkdir(exist_ok=True)
        (tmp_path / "tables" / "t.csv").write_text("\n".join(lines), "utf-8")
        return project.add(tmp_path / "tables" / "t.csv", **columns).notes[1:]

    return add_table


def column(project, name):
    cells = project.labels()[name]
    return cells.astype(object).where(cells.notna(), None).tolist()


def test_groups_references_and_other_columns_are_nobodys_answers(project, apply):
    notes = apply(
        "File,Patient ID,Diagnosis,Age,notes,split",
        "PHOTO1.PNG,007,Benign,61,,train",
        "photo2,007,cyst,,hard,test",
        "photo3.png,,?,48,,",
        "photo9.png,008,benign,50,,test",
    )
    assert notes == [
        "Row 3: the reference label is none of the project's classes. It was kept.",
        "Row 5: no image here has that name.",
    ]
    assert column(project, "group") == ["007", "007", None]
    assert column(project, "reference") == ["benign", "cyst", None]
    assert column(project, "split") == ["train", "test", None]
    assert column(project, "Age") == ["61", None, "48"]
    assert column(project, "table: notes") == [None, "hard", None]
    assert column(project, "class_source") == ["none"] * 3


def test_columns_can_be_named_and_a_later_table_overrides(project, apply):
    apply("image,patient,label", "photo1.png,a,benign", "photo2.png,b,benign")
    lines = "image,patient,site,label", "photo1.png,x,Leeds,malignant", "photo2.png,y,,malignant"
    apply(*lines, group_column="Site", reference_column="none")
    assert column(project, "group") == ["Leeds", "b", None]
    assert column(project, "reference") == ["benign", "benign", None]


def test_rows_about_one_image_add_up_unless_they_differ(project, apply):
    notes = apply(
        "image,patient,label,split",
        "photo1.png,a,,train",
        "photo1.png,,benign,test",
        "photo1.png,a,malignant,test",
    )
    assert notes == [
        "Row 4: an earlier row of the same case differs in “label”, so that is unknown."
    ]
    assert [column(project, name)[0] for name in ("group", "reference", "split")] == [
        "a",
        None,
        "train",
    ]


def test_a_column_that_is_not_there_is_refused_before_anything_is_added(folder):
    project = Project.create("study", classes=["benign", "malignant"])
    (folder / "t.csv").write_text("image,site\nphoto1.png,Leeds")
    with pytest.raises(DataError, match="site"):
        project.add([folder, folder / "t.csv"], group_column="sight")
    with pytest.raises(DataError, match="needs a table"):
        project.add(folder, group_column="site")
    assert project.labels().empty


def test_a_table_brings_its_images_but_is_not_used_unasked(folder):
    project = Project.create("study", classes=["benign", "malignant"])
    (folder / "t.csv").write_text("image,slide\nphoto2.png,s1")
    assert project.add(folder / "t.csv").new == 1
    assert project.add(folder).notes == ["t.csv was not used. To use it, add it by its own path."]
    assert column(project, "group") == ["s1", None, None]


def test_boxes_become_regions_each_with_its_own_reference(project, apply):
    lines = (
        "image,xmin,ymin,xmax,ymax,label",
        "photo1.png,1,2,20,22,benign",
        "photo1.png,30.4,-1,65,48,malignant",
        "photo2.png,0.1,0.1,0.5,0.5,benign",
        'photo2.png,"1,024",2,20,22,benign',
        "photo2.png,1,2,,22,benign",
        "photo3.png,,,,,benign",
    )
    for _ in range(2):
        assert apply(*lines) == [
            "Rows 4, 5, 6: the box is not four numbers of pixels inside the image."
        ]
        assert column(project, "region") == [[1, 2, 20, 22], None, None, [30, 0, 64, 48]]
        assert column(project, "reference") == ["benign", None, "benign", "malignant"]


def test_a_box_may_be_a_corner_and_a_size(project, apply):
    apply("image,x,y,width,height", "photo1.png,1,2,20,22")
    assert column(project, "region")[0] == [1, 2, 21, 24]


@pytest.mark.parametrize(
    ("header", "cell", "millimetres"),
    [
        ("Pixel size (mm)", "0.07", 0.07),
        ("pixel_size_cm", '"0,007"', 0.07),
        ("Pixel spacing", "70 µm", 0.07),
        ("Pixel size (microns)", "70", 0.07),
        ("Pixel_size", "0.007", None),
        ("Pixel size (mm)", "0", None),
    ],
)
def test_a_pixel_size_needs_its_unit(apply, store, header, cell, millimetres):
    notes = apply(f"image,{header}", f"photo1.png,{cell}")
    project = store.get("study")
    size = project.images.find(project.cases.get(1).image).pixel_size
    if millimetres:
        assert size == pytest.approx((millimetres, millimetres))
    else:
        assert size is None
        assert "needs a number and a unit" in notes[0]


def test_an_export_of_reviews_gives_no_reference_labels(project, apply):
    apply("image,class", "photo1.png,benign")
    apply("image,class,class_source", "photo1.png,malignant,predicted")
    assert column(project, "reference")[0] == "benign"


def test_a_patient_is_one_in_any_letter_case(project, apply, store):
    apply("image,patient,label", "photo1.png,P01,benign", "photo2.png,p01,malignant")
    apply("image,patient", "photo3.png,p01")
    assert column(project, "group") == ["P01"] * 3

    stored = store.get("study")
    with stored.transaction():  # as an earlier release stored it
        stored.cases.save(replace(stored.cases.get(2), group="p01"))
    assert stored.cases.groups() == {"P01": 3}
    assert sorted(stored.cases.in_group("p01")) == [1, 2, 3]
    assert len(set(stored.cases.as_columns().patients.of_case)) == 1


@pytest.fixture
def lesions(store):
    Project.create("lesions", form=LESIONS)
    work = Work.open(store, "lesions")
    work.add([as_file(f"{n}.png", photo(n)) for n in (1, 2, 3)])
    return work.project


def table_of(*lines):
    return parse_sheet("\n".join(lines).encode(), "table.csv")


def test_a_row_that_the_form_rules_out_is_named(lesions):
    table = table_of(
        "image,margin,edge",
        "1.png,not circumscribed,angular",
        "2.png,circumscribed,angular",
        "3.png,circumscribed,not applicable",
    )
    problems = table_plans.plan(lesions, table, Choices()).understood.problems
    (problem,) = [each for each in problems if each.kind == "impossible row"]
    assert problem.rows == (3,) and "'edge' applies only if" in problem.message
    assert str(problem) in describe_cases(lesions, table)


def test_a_case_that_a_table_lacks_has_no_ticks_from_it(lesions):
    describe_cases(lesions, table_of("image,class", "1.png,benign", "2.png,benign", "3.png,benign"))
    describe_cases(lesions, table_of("image,edge", "1.png,angular&spiculated", "2.png,angular"))
    form = lesions.record().questions
    labels = TableLabels(lesions.cases, [1, 2, 3], form)
    assert labels.of(form.by_name["edge::angular"]).tolist() == [1, 1, -1]
    assert labels.of(form.by_name["edge::spiculated"]).tolist() == [1, 0, -1]
