"""The one description of a case, as the page is sent it and as the PDF prints it."""

import io
import json
import math

import numpy as np
import pytest
from PIL import Image, ImageOps
from pydantic_core import to_jsonable_python

import ecbm_core
from ecbm_core.explain.saliency import Saliency
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.printing.blocks import percent
from ecbm_core.reports import case_report as reports
from ecbm_core.reports.case_report import case_report, evidence_png
from ecbm_core.review.where import EvidenceMap, evidence_map
from ecbm_core.schema import Concept, Schema
from ecbm_core.server.requests import Viewer
from ecbm_core.server.views import view_of
from tests.support.bird_images import bird_image
from tests.support.documents import text_in
from tests.support.guessing import guessing_model
from tests.support.projects import TINY_MODEL, Work, as_file, photo_files, tiny_model
from tests.support.random_models import random_model
from tests.support.smears import field


def shown_and_printed(work, case=1):
    """Return the page's view and the PDF's text, having checked that the PDF has all its words."""
    viewer = Viewer(project=work.project.id, reviewer="ann")
    view = to_jsonable_python(view_of(work.predictions, case, viewer))
    text = text_in(case_report(work.reading(case)))
    words = [
        view["summary"],
        view["framing"],
        view["conceptsNote"],
        f"{view['verdict']['heading']} {view['verdict']['note']}",
        view["classesTitle"],
        *(f"{each['name']} {each['figure']}" for each in view["classes"]),
        *(notice["text"] for notice in view["notices"]),
        *view["remarks"],
        *view["cautions"].values(),
    ]
    assert [each for each in words if each not in text] == []
    return view, text


@pytest.fixture
def bird(store, birds_model):
    return Work.start(store, birds_model, [as_file("bird.png", bird_image(10_333))])


def test_an_accepted_class_is_not_said_to_have_changed(bird):
    accepted = bird.accept(1)[""]
    colours = bird.reading(1).after.concepts["breast_colour"]
    bird.answer(1, "breast_colour", sorted(colours, key=colours.get)[-2])
    inferred = bird.reading(1).after.top_class
    assert inferred != accepted
    view, text = shown_and_printed(bird)
    assert view["verdict"]["heading"] == accepted
    assert view["verdict"]["note"] == f"Accepted by you. The model now says {inferred}."
    assert "What you accepted stands" in text and "changed" not in view["summary"]
    bird.do("withdraw", 1)
    view, _ = shown_and_printed(bird)
    assert f"from {accepted.lower()} to {inferred.lower()}" in view["summary"]


def test_a_class_that_is_set_keeps_the_models_own_probability(bird, birds_model):
    expected = birds_model.observe(bird_image(10_333)).posterior({"crest": "yes"}).classes
    unlikely = min(expected, key=expected.get)
    bird.answer(1, "crest", "yes")
    bird.answer(1, "class", unlikely)
    view, text = shown_and_printed(bird)
    now = {each["name"]: each["now"] for each in view["classes"]}
    assert now == pytest.approx({name: expected[name] for name in now}, abs=1e-3)
    assert f"{unlikely} {percent(expected[unlikely])}" in text
    assert "leaving your choice aside" in text


def test_a_crop_a_flag_and_the_evidence_are_printed(bird):
    bird.do("crop", 1, box=(40, 40, 280, 280))
    bird.do("flag", 1, by="bob")
    _, text = shown_and_printed(bird)
    assert "from your crop" in text and "Flagged by bob" in text and "Where it looked" not in text
    evidence = evidence_map(bird.reading(1), concept="crest")
    text = text_in(case_report(bird.reading(1), evidence=evidence))
    assert evidence.caption in text and " ".join(evidence.scale.ticks) in text


def test_a_missing_region_is_the_only_reason_given_for_doubt(store, birds_model, monkeypatch):
    work = Work.start(store, birds_model, photo_files(1))
    model = work.predictions.model
    card = model.manifest.data.model_copy(update={"on_regions": True})
    monkeypatch.setattr(model, "manifest", model.manifest.model_copy(update={"data": card}))
    work.add([as_file("whole.png", Image.effect_noise((64, 48), 80))])
    work.predictions.refresh()
    view, text = shown_and_printed(work, 2)
    assert view["verdict"]["heading"] == "No region marked"
    assert "unlike the training data" not in text and "Press “Add region”" in text
    assert work.search.has_warning("no region marked")[1]
    assert not work.search.has_warning("unfamiliar image")[1]


def test_the_makers_note_on_the_concepts_is_shown_and_printed(bird, monkeypatch):
    assert shown_and_printed(bird)[0]["conceptsNote"] == ""
    model = bird.predictions.model
    advice = model.manifest.advice.model_copy(update={"concepts_note": "They are of the species."})
    monkeypatch.setattr(model, "manifest", model.manifest.model_copy(update={"advice": advice}))
    assert shown_and_printed(bird)[0]["conceptsNote"] == "They are of the species."


def test_a_class_without_concepts_is_said_to_be_one(store):
    work = Work.start(store, ecbm_core.load("blood-cells"), [as_file("film.png", field())])
    work.answer(1, "granularity", "yes")
    work.answer(1, "class", "Platelet")
    view, _ = shown_and_printed(work)
    assert view["framing"] == "The model has not learned the concepts of this class."
    assert view["outlook"] is None


def test_a_question_that_the_report_finds_no_better_than_guessing_says_so(store, home):
    work = Work.start(
        store, guessing_model(home / "models" / "m"), [as_file("bird.png", bird_image(1))]
    )
    view, _ = shown_and_printed(work)
    caution = "The model is no better than guessing here."
    assert view["cautions"] == {"": caution, "crest": caution}


def test_a_long_form_is_worded_by_its_groups(store, home):
    concepts = tuple(
        Concept(name=f"{part}_colour::{colour}", group=f"{part}_colour")
        for part in ("breast", "belly", "wing", "tail", "crown", "nape")
        for colour in ("red", "blue", "grey")
    )
    schema = Schema(concepts=concepts, classes=("finch", "wren"))
    model = random_model(
        home / "models" / "m", schema, EnergySpec(features=1), sees_like=TINY_MODEL
    )
    work = Work.start(store, model, photo_files(1))
    first = work.reading(1).after.values
    absent = next(name for name, value in first.items() if value == "no")
    work.answer(1, absent, "yes")
    view, text = shown_and_printed(work)
    group, colour = absent.replace("_", " ").split("::")
    assert view["summary"].startswith(f"You set {group} to {colour}.")
    values = work.reading(1).after.values
    for part in ("breast", "belly", "wing"):
        present = [c for c in ("red", "blue", "grey") if values[f"{part}_colour::{c}"] == "yes"]
        assert f"{part.title()} colour {' '.join(present) or 'none'}" in text


def test_the_scale_gives_the_odds_that_covering_a_part_loses(bird, birds_model):
    found = evidence_map(bird.reading(1))
    lost = Saliency(birds_model, bird_image(10_333)).of_class(found.label)
    assert found.weights * found.peak == pytest.approx(lost.clip(0), abs=1e-6)
    assert (
        found.scale.colours[-1]
        == "#" + bytes(np.asarray(found.overlay)[lost == lost.max()][0]).hex()
    )
    for peak, ticks in ((100, ["1", "10", "100"]), (1e10, ["1", "100,000", "10¹⁰"])):
        assert EvidenceMap("", found.weights, math.log(peak), found.seen).scale.ticks == ticks


def test_only_the_map_has_colour_over_a_region_with_its_surroundings(store, home, monkeypatch):
    folder = tiny_model(home / "models" / "wide").folder
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["preprocessing"]["surroundings"] = 0.5
    (folder / "manifest.json").write_text(json.dumps(manifest))
    red = ImageOps.colorize(Image.linear_gradient("L").resize((400, 400)), "darkred", "red")
    work = Work.start(store, ecbm_core.load(folder), [as_file("red.png", red)])
    work.do("region", 1, box=(150, 150, 250, 250))
    reading = work.reading(2)
    everywhere = EvidenceMap("finch", np.ones((10, 10)), 1.0, reading.seen_box((400, 400)))
    assert Image.open(io.BytesIO(evidence_png(reading, everywhere))).width > 1000
    monkeypatch.setattr(reports, "document", lambda title, subtitle, blocks, kind: blocks[0].jpeg)
    picture = np.asarray(Image.open(io.BytesIO(evidence_png(reading, everywhere)))).astype(int)
    rows, columns = (np.ptp(picture, axis=2) > 60).nonzero()
    coloured = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) * 400 / len(picture)
    assert coloured == pytest.approx([100, 100, 300, 300], abs=2)
