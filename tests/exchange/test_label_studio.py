"""Answers from Label Studio's exports, and tasks for it, in the formats that it documents."""

import io
import json
import re
import zipfile
from urllib.parse import parse_qs, urlparse
from xml.etree import ElementTree

import pytest
from PIL import Image

from ecbm_core import Project
from ecbm_core.data.choices import Choices
from ecbm_core.data.sources import open_dataset
from ecbm_core.exchange.label_studio import exporting, importing
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.records import form_specs
from ecbm_core.records.form import Form
from ecbm_core.schema import Concept, Schema
from ecbm_core.store.home import Store
from tests.support.forms import LESIONS
from tests.support.label_studio import annotation, chose, task
from tests.support.leaves import as_csv
from tests.support.projects import TINY_MODEL, Work, save_photos
from tests.support.random_models import random_model

QUESTIONS = {"crest": ["no", "yes"], **{f"marks::{m}": ["no", "yes"] for m in ("a", "b", "c")}}


@pytest.fixture
def folder(tmp_path):
    return save_photos(tmp_path / "photos", 3)


@pytest.fixture
def study(store):
    Project.create("study", classes=["benign", "malignant"], concepts=QUESTIONS)
    return Work.open(store)


@pytest.fixture
def send(ecbm, folder):
    def run(content, *flags, **options):
        is_table = isinstance(content, str)
        path = folder / ("export.csv" if is_table else "export.json")
        path.write_text(content if is_table else json.dumps(content))
        return ecbm("project", "import", "study", path, *flags, **options)

    return run


def everything(work):
    return {
        (case.name, name): review.values
        for case in work.project.cases
        for name, review in work.project.reviews.of_case(case.number).items()
    }


def test_json_gives_only_what_annotators_said(study, send):
    ann = {"id": 4, "email": "ann@example.org"}
    predicted = [
        {"model_version": "1", "result": [chose("dx", "malignant"), chose("crest", "yes")]}
    ]
    region = chose("crest", "yes")
    region["value"] |= {"x": 1, "y": 1, "width": 5, "height": 5}
    tasks = [
        task(
            "photo1.png",
            annotation(ann, chose("dx", "Benign"), chose("marks", "a", "b")),
            annotation(7, chose("crest", "can't tell"), chose("marks", "b"), chose("dx", "cyst")),
            annotation(8, chose("dx", "malignant"), was_cancelled=True),
            predictions=predicted,
        ),
        task("photo2.png", predictions=predicted, drafts=[annotation(7, chose("dx", "benign"))]),
        task("photo3.png", annotation(7, region, chose(None, "yes"), chose("dx", "benign"))),
    ]
    tasks[2]["data"]["crest"] = "yes"
    assert (
        send(tasks, "--annotator", "7=Bo")
        == "Added 3; 0 already there; 0 skipped.\nImported 7 answers.\n"
    )
    assert everything(study) == {
        ("photo1.png", "ann@example.org"): {"": "benign", "marks::a": "yes", "marks::b": "yes"},
        ("photo1.png", "Bo"): {"crest": None, "marks::a": "no", "marks::b": "yes"},
        ("photo3.png", "Bo"): {"": "benign"},
    }
    answer = study.review(1, "Bo").answers["marks::b"]
    assert (answer.at, answer.saw_model) == ("2025-03-01T10:00:00.000+00:00", None)


def test_a_prediction_that_was_left_as_it_was_is_only_accepted(study, send):
    predicted = [{"result": [chose("dx", "benign"), chose("crest", "no")]}]
    results = chose("dx", "benign", origin="prediction"), chose("crest", "yes", origin="prediction")
    send([task("photo1.png", annotation(1, *results), predictions=predicted)])
    labels = study.labels(1)
    assert labels[""][:2] == ("benign", "accepted") and labels["crest"][:2] == ("yes", "answered")
    assert study.review(1, "Label Studio user 1").answers["crest"].saw_model


def test_importing_again_or_late_replaces_nothing(study, send):
    first = [task("photo1.png", annotation({"email": "ann"}, chose("crest", "yes")))]
    send(first)
    assert "Imported 0 answers; 1 were already there" in send(first)
    study.answer(1, "crest", "no")
    send(first)
    assert study.review(1).values == {"crest": "no"}
    study.do("undo", [1])
    assert study.review(1).values == {"crest": "yes"}


def test_csv(study, send):
    header = [
        "annotation_id",
        "annotator",
        "choice",
        "crest",
        "image",
        "label",
        "marks",
        "prediction",
    ]
    several = json.dumps({"choices": ["a", "c"]})
    rows = [
        [
            1,
            3,
            "benign",
            "yes",
            "/data/upload/1/0a1b2c3d-photo1.png",
            "malignant",
            several,
            "malignant",
        ],
        [2, 3, "", "", "/data/upload/1/0a1b2c3d-photo2.png", "benign", "a", "benign"],
        ["", "None", "", "", "/data/upload/1/0a1b2c3d-photo3.png", "benign", "", ""],
    ]
    send(as_csv([header, *rows]), "--no-prefilled")
    assert everything(study) == {
        ("photo1.png", "Label Studio user 3"): {
            "": "benign",
            "crest": "yes",
            "marks::a": "yes",
            "marks::c": "yes",
        },
        ("photo2.png", "Label Studio user 3"): {"marks::a": "yes", "marks::c": "no"},
    }


def test_a_project_without_questions_takes_the_exports(store, send):
    store.create("study", Form())
    said = [("a", "thin, long"), ("b", "thin"), ("a", "long")]
    send(
        [
            task(f"photo{i}.png", annotation(1, chose("label", y), chose("bill", bill)))
            for i, (y, bill) in enumerate(said, 1)
        ]
    )
    labels = Project.open("study").labels()
    assert list(zip(labels["class"], labels["bill"], strict=True)) == said


def test_what_is_no_export_is_refused_and_an_export_is_no_reference(study, send, folder):
    assert "no export of Label Studio" in send("image,crest\nphoto1.png,yes", fails=True)
    assert "not an export of Label Studio" in send({"images": []}, fails=True)
    assert not list(study.project.cases)
    assert "no answer" in send([task("photo1.png", annotation(1, chose("x", "y")))], fails=True)
    (folder / "e.csv").write_text("image,label,annotator,annotation_id\nphoto1.png,benign,1,1")
    assert "ecbm project import" in Project.open("study").add(folder / "e.csv").notes[0]
    assert study.case(1).reference is None


def test_an_export_can_be_trained_on(folder):
    tasks = [
        task(f"photo{i}.png", annotation(1, chose("label", y), chose("marks", *marks)))
        for i, (y, marks) in enumerate([("x", "ab"), ("y", "a"), ("y", "b")], 1)
    ]
    (folder / "export.json").write_text(json.dumps(tasks))
    data = open_dataset(folder)
    assert (data.schema.classes, data.schema.names) == (("x", "y"), ("marks::a", "marks::b"))
    assert data.concepts.tolist() == [[1, 1], [1, 0], [0, 1]]


def test_tasks_hold_predictions_and_their_answers_find_their_way_back(work, ecbm, send, tmp_path):
    work.answer(1, "crest", "yes", by="somebody")
    work.do("region", [1], box=(4, 4, 30, 30))
    ecbm("project", "tasks", "study", "--out", tmp_path / "tasks.zip")
    with zipfile.ZipFile(tmp_path / "tasks.zip") as archive:
        text = archive.read("ecbm-study/tasks.json")
        tasks = json.loads(text)
        setup = ElementTree.fromstring(archive.read("ecbm-study/config.xml"))
        for each in tasks:
            (path,) = parse_qs(urlparse(each["data"]["image"]).query)["d"]
            Image.open(io.BytesIO(archive.read(path))).load()
    assert len(tasks) == 13 and b"somebody" not in text
    offered = {tag.get("name"): [c.get("value") for c in tag] for tag in setup.iter("Choices")}
    (prediction,) = tasks[1]["predictions"]
    assert 0 <= prediction["score"] <= 1 and prediction["model_version"].startswith("first")
    assert [result["from_name"] for result in prediction["result"]] == list(offered)
    for result in prediction["result"]:
        (value,) = result["value"]["choices"]
        assert (result["type"], result["to_name"]) == ("choices", setup.find("Image").get("name"))
        assert value in offered[result["from_name"]]
        assert value == work.labels(2)[result["from_name"].replace("class", "")].value

    tasks[12]["annotations"] = [annotation({"email": "bo"}, chose("crest", "no"))]
    assert send(tasks) == "Imported 1 answer.\n"
    assert work.review(13, "bo").values == {"crest": "no"}


def test_nothing_is_imported_that_its_annotator_may_not_have_said(study, send):
    send(
        [
            task("photo1.png", annotation(7, chose("crest", "yes"), updated_by=8)),
            task("photo2.png", annotation(7, chose("crest", "no", origin=""), parent_prediction=3)),
            task(
                "photo3.png",
                annotation(7, chose("marks", "a", "b")),
                annotation(8, chose("marks", "cannot assess")),
            ),
        ]
    )
    ticked = {"marks::a": "yes", "marks::b": "yes"}
    assert everything(study) == {("photo3.png", "Label Studio user 7"): ticked}


def test_an_annotator_is_one_reviewer_in_any_spelling(study, send):
    def by(name, image):
        return task(image, annotation({"id": 1, "email": name}, chose("crest", "yes")))

    send([by("Ann@example.org", "photo1.png"), by("ann@example.org", "photo2.png")])
    send([by("ANN@example.org", "photo3.png")])
    assert study.project.reviews.reviewers() == ["Ann@example.org"]
    assert len(everything(study)) == 3


def measured(name, number):
    return {"from_name": name, "type": "number", "value": {"number": number}, "origin": "manual"}


def test_every_kind_of_question_goes_there_and_back_but_no_outcome(ecbm, send, folder, tmp_path):
    margins = {"values": ["sharp", "soft, or lost"]}
    edge = LESIONS["edge"] | {"only_if": {"margin": ["soft, or lost"]}}
    size = LESIONS["size"] | {"only_if": {"edge": ["angular"]}}
    project = Project.create(
        "study", form=LESIONS | {"margin": margins, "edge": edge, "size": size}
    )
    (folder / "t.csv").write_text("image,class\nphoto1.png,malignant")
    project.add([folder, folder / "t.csv"])
    ecbm("project", "tasks", "study", "--out", tmp_path / "tasks.zip")
    with zipfile.ZipFile(tmp_path / "tasks.zip") as archive:
        text, config = (archive.read(f"ecbm-study/{name}") for name in ("tasks.json", "config.xml"))
    assert not re.search(b"malignant|photo1", text + config)
    outer, inner = ElementTree.fromstring(config).iterfind(".//View[@visibleWhen]")
    (soft,) = outer.get("whenChoiceValue").split(",")
    assert f'<Choice value="{soft}"'.encode() in config
    assert (outer.get("whenTagName"), outer.find("Choices").get("choice")) == ("margin", "multiple")
    assert inner in list(outer) and inner.find("Number").get("name") == "size"
    assert (inner.get("whenTagName"), inner.get("whenChoiceValue")) == ("edge", "angular")

    said = [
        [chose("margin", soft), chose("edge", "angular"), measured("size", 12.5)],
        [chose("margin", "sharp"), chose("edge", "angular"), chose("class", "benign")],
        [chose("margin", soft), chose("edge", "none of these"), measured("size", 3)],
    ]
    tasks = json.loads(text)
    for each, results in zip(tasks, said, strict=True):
        each["annotations"] = [annotation({"email": "bo"}, *results)]
    assert send(tasks) == "Imported 6 answers.\n"
    assert "Imported 0 answers; 6 were already there" in send(tasks)
    labels = project.labels().astype(object).fillna("")
    assert labels[["class", "edge::angular", "edge::spiculated", "size"]].values.tolist() == [
        ["malignant", "yes", "no", 12.5],
        ["", "", "", ""],
        ["", "no", "no", ""],
    ]
    plan, _ = importing.plan_from_file(Store().get("study"), folder / "export.json", Choices())
    notes = " ".join(map(str, plan.problems))
    assert "'edge' is left out: it applies only if margin is soft" in notes
    assert "nobody is asked for an outcome: 'class'" in notes


def test_a_prediction_lists_its_ticks_and_is_possible_under_the_form(store, folder, home):
    form = {name: LESIONS[name] for name in ("class", "margin", "edge")}
    concepts = tuple(
        Concept(name=each.name, values=each.value_names)
        for each in form_specs.form_of(form_specs.read(form)).concepts
    )
    schema = Schema(classes=("benign", "malignant"), concepts=concepts)
    Project.create("study", form=form).add(folder)
    project, seen = store.get("study"), set()
    for seed in range(6):
        spec = EnergySpec(features=1)
        model = random_model(
            home / "models" / f"m{seed}", schema, spec, seed=seed, sees_like=TINY_MODEL
        )
        Project(project).use_model(model)
        exporting.write(project, file := io.BytesIO())
        tasks = json.loads(zipfile.ZipFile(file).read("ecbm-study/tasks.json"))
        for each, (_, row) in zip(tasks, Project(project).labels().iterrows(), strict=True):
            said = {r["from_name"]: r["value"]["choices"] for r in each["predictions"][0]["result"]}
            ticked = [v for v in form["edge"]["values"] if row[f"edge::{v}"] == "yes"]
            edge = {"edge": ticked or ["none of these"]} if row["margin"] != "circumscribed" else {}
            assert said == {"margin": [row["margin"]], **edge}
            seen.add(row["margin"])
    assert len(seen) == 2


def test_user_1_of_another_installation_is_another_person(study, send):
    def export(day, value, updated=None):
        times = {
            "created_at": f"2025-03-0{day}T09:00Z",
            "updated_at": f"2025-03-0{updated or day}T09:00Z",
        }
        return [task("photo1.png", annotation(1, chose("crest", value), **times))]

    for each in export(5, "yes"), export(3, "no"), export(5, "yes"), export(3, "no"):
        send(each)
    assert study.labels(1)["crest"].source == "disputed"
    send(export(3, "yes", updated=7))
    assert everything(study) == {
        ("photo1.png", "Label Studio user 1"): {"crest": "yes"},
        ("photo1.png", "Label Studio user 1 (2)"): {"crest": "yes"},
    }


@pytest.mark.parametrize("order", [1, -1])
def test_the_json_decides_what_was_an_untouched_prediction(study, send, order):
    results = chose("class", "benign", origin="prediction"), chose("crest", "yes")
    full = [task("photo1.png", annotation(1, *results))]
    at = full[0]["annotations"][0]["updated_at"]
    header = "annotation_id,annotator,class,crest,image,created_at,updated_at"
    for each in [f"{header}\n1,1,benign,yes,photo1.png,{at},{at}", full][::order] * 2:
        send(each, "--no-prefilled")
    labels = study.labels(1)
    assert labels[""][:2] == ("benign", "accepted") and labels["crest"][:2] == ("yes", "answered")


def test_own_tasks_name_no_file_and_their_csv_shows_an_untouched_prediction(work, send):
    exporting.write(work.project, file := io.BytesIO())
    text = zipfile.ZipFile(file).read("ecbm-study/tasks.json")
    assert work.case(1).name.encode() not in text
    data, before = json.loads(text)[0]["data"], work.labels(1)
    other = "no" if before["crest"].value == "yes" else "yes"
    row = data | {"annotation_id": 1, "annotator": 1, "class": before[""].value, "crest": other}
    send(as_csv([list(row), list(row.values())]))
    assert [work.labels(1)[name].source for name in ("", "crest")] == ["accepted", "answered"]


def test_a_csv_with_its_tasks_own_predictions_shows_which_were_untouched(study, send):
    header = "annotation_id,annotator,image,class,model_guess"
    send(f"{header}\n1,1,photo1.png,benign,benign\n2,1,photo2.png,malignant,benign")
    assert [study.labels(case)[""].source for case in (1, 2)] == ["accepted", "answered"]


def test_a_csv_that_started_from_predictions_gives_no_answers(study, send):
    send("annotation_id,annotator,image,class\n1,1,photo1.png,benign", "--prefilled")
    assert study.labels(1)[""][:2] == ("benign", "accepted")


@pytest.mark.parametrize("predictions", ["", "pred_class", "pred_marks::a"])
def test_a_csv_gives_no_answer_that_may_be_a_prediction(study, send, predictions):
    said = "benign" if "class" in predictions else "no"
    header = f"annotation_id,annotator,image,class,crest,marks::a,{predictions or 'id'}"
    table = f"{header}\n1,1,photo1.png,benign,yes,no,{said}\n2,1,photo2.png,benign,no,no,{said}"
    assert "--no-prefilled" in send(table, fails=True) and not list(study.project.cases)
    send(table, "--prefilled")
    assert study.labels(1)["crest"][:2] == ("yes", "accepted")


def test_a_choice_about_a_box_is_not_the_images(study, send):
    place = {"x": 1, "y": 1, "width": 5, "height": 5}
    box = {"id": "a", "from_name": "box", "type": "rectangle", "value": place}
    send([task("photo3.png", annotation(1, box, chose("crest", "yes") | {"id": "a"}))], fails=True)
    rows = [
        ["annotation_id", "annotator", "image", "box", "class", "crest"],
        [1, 1, "photo1.png", json.dumps([place]), "malignant", "yes"],
        [2, 1, "photo2.png", "", "benign", ""],
    ]
    send(as_csv(rows), "--no-prefilled")
    assert [*everything(study).values()] == [{"": "malignant"}, {"": "benign"}]
