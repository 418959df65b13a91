"""From a table's preview to a project's questions, and on to what a new model learns from."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest

from app.shared.tables.wording import for_page
from ecbm_core import DataError, Project, cli, load
from ecbm_core.data.choices import Choices
from ecbm_core.data.known import drawn_birds
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.guesses import one_hot
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.sheets import parse_sheet
from ecbm_core.exchange import packing
from ecbm_core.forms import question_edits
from ecbm_core.intake import importing, table_plans, waiting_tables
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.plans import waiting_files
from ecbm_core.labelling.learning.dataset import Selection, project_dataset
from ecbm_core.labelling.learning.new_model import learnable
from ecbm_core.model import library
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.questions import question
from ecbm_core.training import fingerprints
from tests.support.leaves import as_csv, cycled, in_runs, table_of, write_photos
from tests.support.projects import Work

BOTH = Selection(uses_table=True)
SPECIES = {"species": cycled("Oak", "Ash")}


@pytest.fixture
def project(store, tmp_path):
    write_photos(tmp_path / "photos")
    Project.create("leaves", allow_empty=True).add(tmp_path / "photos")
    return store.get("leaves")


def apply(project, rows, **choices):
    content = rows if isinstance(rows, bytes) else as_csv(rows).encode()
    plan = table_plans.plan(project, parse_sheet(content, "t.csv"), Choices(**choices))
    table_plans.add_lacking(project, plan)
    if plan.rows:
        table_plans.apply(project, plan)
    return plan


def training_data(project, selection):
    return learnable(project_dataset(project, selection))


def labels_by_image(data):
    decoded = zip(fingerprints.of_each(data), data.classes, data.concepts, strict=True)
    return {image: (data.schema.classes[y], data.schema.decode(c)) for image, y, c in decoded}


def leaf(project, number):
    """The case of a row of the table."""
    return next(case for case in project.cases if case.name == f"leaf{number}.png")


def labels_of(project, number, selection=BOTH):
    data = training_data(project, selection)
    row = [path.name for path in data.paths].index(leaf(project, number).image)
    return data.schema.decode(data.concepts[row])


def test_a_project_teaches_what_its_table_would(project, tmp_path):
    columns = {
        "Q7": cycled("big", "small", "8", "large", ""),
        "edge": cycled("cut", "cut_wavy", "wavy", "", "lobed"),
        "hairy": cycled("x", "", ""),
    }
    rows = table_of(SPECIES | columns)[:21]  # four images have no row, and so no tick
    said = {
        "Q7": {"name": "size", "values": {"8": None, "big": "large"}, "order": ["small", "large"]},
        "edge": {"separator": "_"},
    }
    plan = apply(project, rows, columns=said)
    assert plan.gaps == ["Images with no row: 4, such as “leaf20.png”."]
    assert project.record().questions.by_name["size"].ordered

    (tmp_path / "photos" / "t.csv").write_text(as_csv(rows))
    direct = open_dataset(tmp_path / "photos" / "t.csv", Options(choices=Choices(columns=said)))
    data = training_data(project, BOTH)
    assert (data.schema.classes, data.schema.names) == (direct.schema.classes, direct.schema.names)
    assert list(data.schema.ticks["edge"]) == ["cut", "lobed", "wavy"]
    assert labels_by_image(data) == labels_by_image(direct)


def test_a_table_gives_questions_before_there_are_images(store):
    Project.create("empty", allow_empty=True)
    plan = apply(store.get("empty"), table_of(SPECIES | {"shape": cycled("oval", "oval", "round")}))
    assert not plan.rows
    asked = {each.name: each.value_names for each in store.get("empty").record().questions}
    assert asked == {"": ("Ash", "Oak"), "shape": ("oval", "round")}


def test_a_later_table_uses_the_projects_questions_and_adds_values(project):
    first = {"edge": cycled("cut", "cut; wavy", "lobed"), "size": cycled("small", "large", "small")}
    apply(project, table_of(SPECIES | first)[:13])
    later = [
        ["file", "Edge", "size"],
        ["leaf20.png", "wavy", "LARGE"],
        ["leaf21.png", "cut", "huge"],
    ]
    apply(project, later)
    assert project.record().questions.by_name["size"].value_names == ("large", "small", "huge")
    ticks = {"edge::cut": "no", "edge::lobed": "no", "edge::wavy": "yes"}
    assert labels_of(project, 20) == ticks | {"size": "large"}


def test_concepts_per_class_fill_in_what_a_row_leaves_open(project):
    apply(project, table_of(SPECIES | {"colour": ["red", "green", "green", *[""] * 21]}))
    for bark in ("smooth", "flaky"):  # the second corrects the first
        rows = [["tree", "colour", "bark"], ["oak", "green", bark], ["ash", "red", "rough"]]
        assert apply(project, rows).is_per_class
    assert labels_of(project, 0) == {"colour": "red", "bark": "flaky"}
    assert labels_of(project, 4) == {"colour": "green", "bark": "flaky"}
    assert not any("'bark'" in each.message for each in training_data(project, BOTH).problems)


def test_answers_fill_the_tables_gaps_and_can_be_chosen_alone(project):
    apply(project, table_of(SPECIES | {"size": cycled("small", "large", "")}))
    for number in range(12):
        value = ("large", "small")[number % 2]
        Project(project).answer(leaf(project, number).number, "size", value, reviewer="ann")
    sizes = [
        [labels_of(project, number, selection).get("size") for number in (0, 2)]
        for selection in (BOTH, Selection(uses_table=True, uses_answers=False), Selection())
    ]
    assert sizes == [["small", "large"], ["small", None], ["large", "large"]]
    assert not training_data(project, Selection()).schema.has_classes


def test_a_models_values_in_an_export_are_no_labels(project):
    apply(project, table_of(SPECIES | {"size": ["small", "large", *[""] * 22]}))
    sources = cycled("answered", "model", "accepted")
    export = table_of({"size": cycled("large", "small"), "size_source": sources})
    plan = apply(project, export, columns={"size": {"role": "concept"}})
    assert "16 of 24 values are the model's own" in str(plan.understood.problems[0])
    sizes = [labels_of(project, number).get("size") for number in range(6)]
    assert sizes == ["large", "large", None, "small", None, None]
    assert "size" not in leaf(project, 2).columns
    apply(project, table_of({"size": cycled("large", "small")}))
    assert labels_of(project, 4) == {"size": "large"}


@pytest.mark.parametrize("is_from_format_2", [False, True])
def test_a_second_export_does_not_turn_a_models_value_into_a_label(project, is_from_format_2):
    apply(project, table_of(SPECIES | {"size": ["small", "large", *[""] * 22]}))
    as_concept = {"size": {"role": "concept"}}
    first = {"size": "small", "size_source": "model"}
    if is_from_format_2:  # which stored an export whole
        with project.transaction():
            project.cases.save(replace(leaf(project, 2), columns=first, editions={}))
    else:
        apply(project, [["image", *first], ["leaf2.png", *first.values()]], columns=as_concept)
    apply(project, [["image", *first], ["leaf2.png", "", "disputed"]], columns=as_concept)
    assert labels_of(project, 2) == {}


def test_a_projects_own_export_changes_no_label(store, project):
    apply(project, table_of(SPECIES | {"size": cycled("small", "large", "")}))
    for number in (0, 2):
        Project(project).answer(leaf(project, number).number, "size", "large", reviewer="ann")
    apply(project, Work(store, project).export("labels", "csv"))
    Project(project).answer(leaf(project, 2).number, "size", "small", reviewer="ann")
    assert [labels_of(project, n)["size"] for n in range(3)] == ["small", "large", "small"]
    assert len(project.record().questions) == 2


def test_an_other_column_is_no_label_whatever_its_name(project):
    apply(
        project, table_of(SPECIES | {"size": cycled("small", "large", ""), "tick": cycled("x", "")})
    )
    others = {"size": cycled("large", "small"), "shape": cycled("oval", "round")}
    apply(project, table_of(others), columns={name: {"role": "ignored"} for name in others})
    with project.transaction():
        question_edits.add(project, [question("shape", ("oval", "round"))])
    assert labels_of(project, 0) == {"size": "small", "tick": "yes"}
    assert labels_of(project, 5) == {"tick": "no"}
    exported = Project(project).labels().set_index("image").loc["leaf0.png"]
    kept = exported[["table: size", "other: size", "table: shape"]]
    assert kept.tolist() == ["small", "large", "oval"]
    apply(project, table_of({"shape": others["shape"]}))
    assert labels_of(project, 0)["shape"] == "oval"


def test_leaks_are_named_and_a_patient_stays_in_one_split(project):
    columns = {
        "patient": cycled(*(f"{p}{n}" for n in range(6) for p in "Pp")),
        "split": ["test", *["train"] * 23],
        "slide id": in_runs("s1", "s2"),
        "acorns": cycled("yes", "no"),
    }
    apply(project, table_of(SPECIES | columns), columns={"slide id": {"role": "ignored"}})
    data = training_data(project, BOTH)
    assert (data.splits == "test").sum() == 4
    said = " ".join(for_page(str(problem)) for problem in data.problems)
    for words in (
        "'acorns' gives the class away",
        "'slide id' may group",
        "patient, image or near copy: 3",
    ):
        assert words in said
    assert "--" not in said
    assert not training_data(
        project, Selection(uses_table=True, left_out=("acorns",))
    ).schema.concepts


def test_too_few_labels_are_explained(project):
    apply(project, table_of(SPECIES)[:5])
    with pytest.raises(DataError, match=r"4 cases .* a label from a table or an answer"):
        training_data(project, BOTH)


def test_a_known_data_set_comes_as_images_and_a_table(store, home):
    drawn_birds.write(folder := home / "data" / "birds", count=24)
    Project.create("drawn", allow_empty=True)
    project, addition = store.get("drawn"), Addition("one")
    (*images, table), _ = importing.known_data_set(folder)
    for image in images:
        waiting_files.keep(project, addition, image)
    waiting_files.apply(project, *waiting_files.listed(project))
    apply(project, table.read())
    data, known = training_data(project, BOTH), open_dataset(folder)
    assert (data.credit, data.splits.tolist()) == (known.credit, known.splits.tolist())
    for concept, labels in zip(data.schema.concepts, data.concepts.T, strict=True):
        given = [known.schema.decode(each)[concept.name] for each in known.concepts]
        assert [concept.values[label] for label in labels] == given


def test_the_marks_are_those_of_the_model_in_use(store, project):
    apply(project, table_of(SPECIES | {"size": cycled("small", "large", "large")}))
    for number in range(24):
        value = ("large", "small")[number % 2]
        Project(project).answer(leaf(project, number).number, "size", value, reviewer="ann")
    tiny = ["--backbone=resnet18", "--no-pretrained", "--stages=1", "--size=32", "--epochs=1"]
    assert (
        cli.run(["train", "leaves", "--out=a", f"--selection={BOTH.model_dump_json()}", *tiny]) == 0
    )
    assert cli.run(["train", "leaves", "--out=b", *tiny]) == 0
    data = training_data(project, BOTH)
    np.testing.assert_array_equal(fingerprints.trained_on(load("a"), data), data.splits != "test")
    splits = {"a": data.splits.tolist(), "b": project_dataset(project).splits.tolist()}
    assert splits["a"] != splits["b"]

    def marks(of):
        return [case.split_in_use for case in of.cases]

    assert not any(marks(project))
    apply(project, table_of({"split": ["val"] * 24}), columns={"split": {"role": "split"}})
    shutil.rmtree(project.derived)
    for name in "abab":
        Project(project).use_model(name)
        assert marks(project) == project.cases.as_columns().splits == splits[name]
    packing.pack(project, packed := io.BytesIO())
    Project(copy := packing.unpack(store, packed, "copy")).use_model("a")
    assert marks(copy) == splits["a"]
    library.delete("b")
    Predictions(project).refresh()
    assert marks(project) == splits["a"]
    Project(project).use_model(None)
    assert marks(project) == ["val"] * 24


def test_a_waiting_table_outlasts_a_deleted_case(store, project):
    waiting_tables.keep(project, "x" * 10 + "." + "y" * 55 + ".csv", b"image,size")
    (table,) = waiting_tables.listed(project)
    (choices := table.with_name(".choices.json")).write_text("{}")
    Work(store, project).do("delete", 1)
    project.finish_erasing()
    assert table.exists() and choices.exists()
    waiting_tables.discard(table)
    Work(store, project).do("delete", 2)
    project.finish_erasing()
    assert not any(project.waiting_tables.iterdir())


def test_tick_columns_that_were_not_joined_are_pointed_out(project):
    ticks = {"oval": cycled("x", "", ""), "round": cycled("", "x", ""), "long": cycled("", "", "x")}
    rows = table_of(SPECIES | ticks)
    assert one_hot.unjoined(apply(project, rows, joined={}).understood.sheet) == list(ticks)
    assert not one_hot.unjoined(
        apply(project, rows, joined={"shape": list(ticks)}).understood.sheet
    )


def test_a_models_class_in_an_export_is_no_reference_even_if_that_column_is_chosen(project):
    export = b"image,class,class_source,review_status\n"
    export += (
        b"leaf0.png,Oak,answered,open\nleaf1.png,Ash,model,open\nleaf2.png,Ash,answered,open\n"
    )
    apply(project, export, columns={"class": {"role": "class"}})
    assert [leaf(project, n).reference for n in range(3)] == ["Oak", None, "Ash"]
