"""A clinical form from answers to the final table: ticks, numbers, conditions and an outcome."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from ecbm_core import Project
from ecbm_core.errors import DataError, SchemaError
from ecbm_core.forms import question_edits
from ecbm_core.forms.question_edits import Edit
from ecbm_core.labelling.learning import backbone
from ecbm_core.predictions.search import Filter
from ecbm_core.records.questions import ANYTHING, NOTHING, SOMETHING
from ecbm_core.reports.agreement import AgreementOptions
from ecbm_core.reports.document import StudyReport
from ecbm_core.reports.results import Results
from ecbm_core.review import why
from ecbm_core.review.case_description import describe
from tests.support.forms import LESIONS
from tests.support.projects import Work, as_file, photo

ROUGH, SMOOTH = "not circumscribed", "circumscribed"
TICKS = ["edge::angular", "edge::spiculated"]


class Lesions:
    """A project with the form, and synthetic features from which its true labels can be told."""

    def __init__(self, store, cases, form=LESIONS):
        self.project = Project.create("lesions", form=form)
        self.work = Work.open(store, "lesions")
        self.work.add([as_file(f"{seed}.png", photo(seed, (16, 16))) for seed in range(cases)])
        rows, rng, self.truth = self.work.project, np.random.default_rng(0), {}
        model = backbone.backbone_for(rows)
        size = model.preprocessing.size
        width = model.extractor(np.zeros((1, size, size, 3), np.uint8)).shape[1]
        looks = rng.normal(size=(3, width))
        for case in list(rows.cases):
            is_rough, *ticks = traits = rng.random(3) < 0.5
            edge = [name for name, on in zip(("angular", "spiculated"), ticks, strict=True) if on]
            self.truth[case.number] = {
                "class": "malignant" if is_rough else "benign",
                "margin": ROUGH if is_rough else SMOOTH,
                "category": "5" if is_rough else "2",
                "size": 10.0 + case.number,
            } | ({"edge": edge} if is_rough else {})
            features = (2 * traits - 1) @ looks + 0.2 * rng.normal(size=width)
            rows.features(model.features_key).add([(case.image, None)], features[None])

    def give_outcomes(self, outcomes):
        with self.work.project.transaction():
            for number, outcome in outcomes.items():
                self.work.project.cases.save(replace(self.work.case(number), reference=outcome))

    def answer(self, case, by="ann", **values):
        for question, value in values.items():
            self.project.answer(case, question, value, reviewer=by)

    def answer_rounds(self, most=1000):
        asked = []
        while most and (asks := self.project.next_round(reviewer="ann")):
            for ask in asks:  # a KeyError is a question that does not apply
                self.answer(ask.case, **{ask.question: self.truth[ask.case][ask.question]})
            asked, most = asked + asks, most - 1
        return asked

    def row(self, case, *questions):
        found = self.work.records("labels")[case - 1]
        return [(found[name], found[f"{name}_source"]) for name in questions]


@pytest.fixture
def few(store):
    return Lesions(store, 6)


@pytest.fixture
def taught(store):
    lesions = Lesions(store, 60)
    lesions.give_outcomes({case: lesions.truth[case]["class"] for case in range(1, 41)})
    for case in range(1, 31):
        lesions.answer(case, **{q: v for q, v in lesions.truth[case].items() if q != "class"})
    assert lesions.project.learn()
    return lesions


def assert_possible(rows):
    for row in rows:
        has_edge = any(row[name] in ("yes", "no") for name in TICKS)
        assert not (has_edge and row["margin"] == SMOOTH), row
        assert (row["margin"] == SMOOTH) <= (row[f"{TICKS[0]}_source"] == "not applicable"), row


def test_ticks_and_a_number_are_exported(few):
    few.answer(1, margin=ROUGH, edge=["Angular"], size=12.5)
    few.answer(2, margin=ROUGH, edge=[], size=np.int64(7))
    assert few.row(1, *TICKS, "size") == [(v, "answered") for v in ("yes", "no", 12.5)]
    assert few.row(2, *TICKS, "size") == [(v, "answered") for v in ("no", "no", 7)]
    assert few.row(3, "size") == [(None, "none")]
    table = few.project.labels()
    assert (table["size"].dtype, table["size_unit"][0]) == (float, "mm")
    first, _ = csv.DictReader(io.StringIO(few.work.export("reviews", "csv").decode("utf-8-sig")))
    assert (first["size"], first["size_unit"], first[TICKS[0]]) == ("12.5", "mm", "yes")


@pytest.mark.parametrize(
    ("question", "value", "cause"),
    [
        ("edge", "angular", "takes a list"),
        ("edge", ["round"], "not a value of edge"),
        ("margin", [ROUGH], "takes one value"),
        ("size", "large", "a number in mm"),
        ("size", float("nan"), "a number in mm"),
        ("size", True, "a number in mm"),
    ],
)
def test_an_answer_of_the_wrong_kind_is_refused(few, question, value, cause):
    with pytest.raises(SchemaError, match=cause):
        few.answer(1, **{question: value})
    assert not few.work.project.reviews.of_case(1)


def test_one_person_cannot_call_a_mass_circumscribed_and_spiculated(few):
    few.answer(1, margin=ROUGH, edge=["spiculated"])
    few.answer(1, margin=SMOOTH)
    assert few.row(1, *TICKS) == [(None, "not applicable")] * 2
    with pytest.raises(DataError, match="“Edge” applies only if margin is not circumscribed"):
        few.answer(1, edge=["spiculated"])
    few.work.do("undo", 1)
    assert few.row(1, "margin", TICKS[1]) == [(ROUGH, "answered"), ("yes", "answered")]


def test_a_tick_against_another_persons_margin_is_a_dispute(few):
    few.answer(1, margin=SMOOTH)
    few.answer(1, "bob", edge=["spiculated"])
    assert few.row(1, "margin") == [(None, "disputed")]
    few.work.do("adjudicate", 1, "cy", question="margin", value=SMOOTH)
    assert few.row(1, "margin", TICKS[1]) == [(SMOOTH, "adjudicated"), (None, "not applicable")]


def test_nothing_to_describe_switches_off_all_but_the_outcome(taught):
    taught.project.nothing_to_describe(1, reviewer="ann")
    off = [(None, "not applicable")] * 4
    assert taught.row(1, "margin", TICKS[0], "category", "size") == off
    assert taught.row(1, "class") == [(taught.truth[1]["class"], "reference")]
    assert taught.work.records("labels")[0]["review_status"] == "answered"
    assert 1 not in {ask.case for ask in taught.answer_rounds()}
    taught.answer(1, category="3")
    assert [source for _, source in taught.row(1, "category", "margin")] == ["answered", "model"]


@pytest.mark.parametrize(
    ("settled", "label"), [(NOTHING, (None, "not applicable")), (SOMETHING, ("3", "answered"))]
)
def test_whether_there_is_anything_to_describe_can_be_disputed_and_settled(few, settled, label):
    few.project.nothing_to_describe(1, reviewer="ann")
    few.answer(1, "bob", category="3")
    assert few.row(1, "category") == [(None, "disputed")]
    few.work.do("adjudicate", 1, "cy", question=ANYTHING.name, value=settled)
    assert few.row(1, "category") == [label]
    assert few.work.search.count(Filter(warning="reviewers differ")) == 0


def test_the_model_does_not_fill_in_what_nobody_could_tell(taught):
    taught.answer(50, margin=None, category=None)
    assert taught.row(50, "margin", TICKS[0], "category") == [(None, "cant_tell")] * 3


def test_an_outcome_is_learned_and_never_overruled(taught):
    wrong = {"benign": "malignant", "malignant": "benign"}[taught.truth[41]["class"]]
    before = taught.row(41, "margin", "category")
    taught.give_outcomes({41: wrong, 42: "normal"})
    taught.work.accept(41)
    taught.work.do("withdraw", 41)
    assert taught.row(41, "class", "margin", "category") == [(wrong, "reference"), *before]
    assert taught.row(42, "class") == [(None, "reference")]
    learned, unseen = (taught.work.records("labels")[case - 1] for case in (35, 50))
    for column in ("class_model", "class_model_probability: benign"):
        assert learned[column] is None is not unseen[column]
    for case in range(43, 61):
        assert taught.row(case, "class") == [(taught.truth[case]["class"], "model")]


def test_outcomes_alone_teach_a_model(store):
    lesions = Lesions(store, 40)
    lesions.give_outcomes({case: lesions.truth[case]["class"] for case in range(1, 31)})
    assert lesions.project.learn()
    assert lesions.row(35, "class") == [(lesions.truth[35]["class"], "model")]


def test_a_retired_value_leaves_the_table_and_is_asked_again(taught):
    case = next(each for each in range(1, 31) if taught.truth[each]["category"] == "2")
    question_edits.apply(taught.work.project, Edit(kind="retire", question="category", value="2"))
    assert taught.row(case, "category")[0][0] != "2"
    asks = taught.project.next_questions(1000, reviewer="ann")
    assert (case, "category") in {(ask.case, ask.question) for ask in asks}


def test_rounds_ask_what_applies_once_and_never_the_outcome(store):
    lesions = Lesions(store, 40)
    asked = lesions.answer_rounds(4)
    lesions.project.learn()
    asked += lesions.answer_rounds()
    once = [(ask.case, ask.question) for ask in asked if ask.reason != "again"]
    due = [(case, q) for case, true in lesions.truth.items() for q in true if q != "class"]
    assert sorted(once) == sorted(due)
    assert any(isinstance(ask.suggested, list) for ask in asked if ask.question == "edge")
    accuracy = lesions.project.accuracy()
    assert accuracy.answers == sum(ask.kind != "number" for ask in asked)
    assert accuracy.labels == sum(2 + 2 * ("edge" in true) for true in lesions.truth.values())
    assert (accuracy.unlabelled, accuracy.left.numbers) == (0, 0)
    assert lesions.work.predictions.matrix.is_finished


def test_a_form_of_one_number_is_asked_to_the_end(store):
    lesions = Lesions(store, 5, {"size": LESIONS["size"]})
    assert len(lesions.answer_rounds()) == 5
    assert lesions.project.labels()["size"].tolist() == [11, 12, 13, 14, 15]


def test_no_history_gives_an_impossible_row(taught):
    work, rng = taught.work, np.random.default_rng(1)
    deeds = [
        *(("answer", {"question": "margin", "value": each}) for each in (ROUGH, SMOOTH, None)),
        *(("answer", {"question": "edge", "value": each}) for each in (["angular"], [], None)),
        ("answer", {"question": TICKS[1], "value": "yes"}),
        *(("release", {"question": each}) for each in ("margin", "edge")),
        *(("adjudicate", {"question": "margin", "value": each}) for each in (ROUGH, SMOOTH)),
        ("adjudicate", {"question": TICKS[0], "value": "yes"}),
        ("empty", {"is_empty": True}),
        *((kind, {}) for kind in ("undo", "redo", "accept", "bulk_accept")),
    ]
    for _ in range(6):
        for _ in range(40):
            case, by = int(rng.integers(25, 45)), str(rng.choice(["ann", "bob"]))
            kind, fields = deeds[rng.integers(len(deeds))]
            try:
                work.accept(case, by) if kind == "accept" else work.do(kind, case, by, **fields)
            except DataError:
                continue
        rows = work.records("labels")
        assert_possible(rows)
        with_edge = [row["case"] for row in rows if row[TICKS[0]] == "yes"]
        assert sorted(work.search.numbers(Filter(value=(TICKS[0], "yes")))) == with_edge
        reviews = csv.DictReader(io.StringIO(work.export("reviews", "csv").decode("utf-8-sig")))
        assert_possible(reviews)
        assert not any(r["margin_model"] == SMOOTH and r[f"{TICKS[0]}_model"] for r in rows)


def test_the_report_compares_numbers_and_only_what_applied_for_both(few):
    for case in range(1, 6):
        few.answer(case, margin=ROUGH, edge=["angular"] * (case % 2), size=10 * case)
        few.answer(case, "bob", size=10 * case + 2, margin=SMOOTH if case == 1 else ROUGH)
        if case > 1:
            few.answer(case, "bob", edge=["angular"] * (case % 2))
    few.project.nothing_to_describe(6, reviewer="ann")
    few.answer(6, "bob", margin=SMOOTH)
    report = StudyReport(Results(few.work.project), AgreementOptions())
    found = report.to_dict()
    assert {name: each["n"] for name, each in found["agreement"].items()} == {
        "margin": 5,
        **dict.fromkeys(TICKS, 4),
        "anything to describe": 6,
    }
    size = found["numbers"]["size"]
    assert (size["difference"], size["unit"]) == (2, "mm")
    assert size["icc"]["value"] == pytest.approx(250 / 252)
    assert few.row(2, "size") == [(21, "answered")]
    assert few.work.records("labels")[1]["size_spread"] == 2
    assert b"ICC(2,1)" in report.files()["numbers.csv"]


def test_unseen_cases_with_nothing_to_describe_count_as_wrong_labels(store):
    lesions = Lesions(store, 200, {name: LESIONS[name] for name in ("margin", "category")})
    normal = set(range(4, 201, 4))
    for _ in range(8):
        for ask in lesions.project.next_round(reviewer="ann"):
            if ask.case in normal:
                lesions.project.nothing_to_describe(ask.case, reviewer="ann")
            else:
                lesions.answer(ask.case, **{ask.question: lesions.truth[ask.case][ask.question]})
        lesions.project.learn()
    right = [
        row["case"] not in normal and row[name] == lesions.truth[row["case"]][name]
        for row in lesions.work.records("labels")
        for name in ("margin", "category")
        if row[f"{name}_source"] != "not applicable"
    ]
    accuracy = lesions.project.accuracy()
    assert accuracy.low <= np.mean(right) <= accuracy.high
    assert accuracy.estimate < 0.93


def test_a_report_does_not_score_a_model_on_outcomes_that_it_learned(store):
    lesions, rng = Lesions(store, 80), np.random.default_rng(0)
    lesions.give_outcomes(
        {case: str(rng.choice(["benign", "malignant"])) for case in lesions.truth}
    )
    stored = lesions.work.project.features(backbone.backbone_for(lesions.work.project).features_key)
    views = [(case.image, None) for case in lesions.work.project.cases]
    stored.add(views, rng.normal(size=(80, len(stored.get(*views[0])))))
    assert lesions.project.learn()
    report = StudyReport(Results(lesions.work.project), AgreementOptions())
    (row,) = (each for each in report.to_dict()["accuracy"] if "model" in each["who"])
    assert row["who"] == "The model (cross-validated)"
    assert row["auc"]["low"] < 0.5 < row["auc"]["high"]


def test_a_reader_cannot_switch_off_a_biopsy(store):
    biopsy = {"values": ["no", "yes"], "outcome": True, "only_if": {"margin": [ROUGH]}}
    lesions = Lesions(store, 1, {"margin": LESIONS["margin"], "cancer": biopsy})
    with lesions.work.project.transaction():
        lesions.work.project.cases.save(replace(lesions.work.case(1), columns={"cancer": "yes"}))
    lesions.answer(1, margin=SMOOTH)
    assert lesions.row(1, "cancer", "margin") == [("yes", "reference"), (None, "disputed")]


def test_what_waits_for_a_missing_outcome_or_a_cant_tell_holds_nothing_up(store):
    grade = {"values": ["1", "2"], "only_if": {"class": ["malignant"]}}
    size = LESIONS["size"] | {"only_if": {"margin": [ROUGH]}}
    form = {"class": LESIONS["class"], "margin": LESIONS["margin"], "grade": grade, "size": size}
    lesions = Lesions(store, 1, form)
    lesions.answer(1, margin=None)
    assert lesions.work.predictions.matrix.is_finished
    assert lesions.row(1, "size") == [(None, "cant_tell")]


def test_review_shows_the_outcome_only_to_somebody_who_is_done(taught):
    taught.give_outcomes({50: "proven"})
    assert describe(taught.work.reading(50), (16, 16)).verdict.heading != "proven"
    taught.work.accept(50)
    assert describe(taught.work.reading(50), (16, 16)).verdict.heading == "proven"


@pytest.mark.parametrize("classes", [["benign", "malignant"], ["benign", "malignant", "normal"]])
@pytest.mark.parametrize("condition", [{}, {"only_if": {"class": ["benign", "malignant"]}}])
def test_a_case_is_explained_whatever_the_classes(store, classes, condition):
    form = LESIONS | {"class": {"values": classes}, "margin": LESIONS["margin"] | condition}
    lesions = Lesions(store, 20, form)
    for case in range(1, 16):
        lesions.answer(case, **lesions.truth[case])
    assert lesions.project.learn()
    lesions.answer(20, edge=["angular"])
    found = why.explain(lesions.work.reading(20), None)
    assert sum(part.weight for part in found.parts) == pytest.approx(found.total.weight)


def test_weights_apply_to_a_forms_scale_and_the_report_says_when_it_has_none(few):
    def report():
        options = AgreementOptions(weights="quadratic")
        return StudyReport(Results(few.work.project), options).to_dict()

    caution = "No question that was compared is ordered, so kappa has no quadratic weights."
    for by in ("ann", "bob"):
        few.answer(1, by, margin=ROUGH)
    assert caution in report()["cautions"]
    for by in ("ann", "bob"):
        few.answer(1, by, category="3")
    assert report()["agreement"]["category"]["weights"] == "quadratic"
    assert caution not in report()["cautions"]
