"""Predictions for every case at once, against those on a person's screen and against a fresh
start."""

import shutil
from contextlib import suppress

import numpy as np
import pytest

import ecbm_core
from ecbm_core import SchemaError
from ecbm_core.forms import question_edits
from ecbm_core.forms.question_edits import Edit
from ecbm_core.predictions import predictor
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.questions import CLASS
from tests.support.projects import Work, as_file, forget_arrays, photo, photo_files, values_of


def edit_at_random(work, rng):
    question = rng.choice(list(work.project.record().questions))
    one, other = rng.permutation(question.value_names)[:2].tolist()
    kind, name = [("merge", other), ("retire", ""), ("add_value", f"new {rng.random()}")][
        rng.integers(3)
    ]
    edit = Edit(
        kind=kind, question=question.name, value=None if kind == "add_value" else one, name=name
    )
    with suppress(SchemaError):  # it would leave one value
        question_edits.apply(work.project, edit)


def answer_at_random(work, rng, count):
    for case in rng.choice(work.project.cases.numbers(), count).tolist():
        question = rng.choice(list(work.predictions.questions))
        value = rng.choice([*question.value_names, None])
        work.answer(case, question.name or "class", value)


@pytest.mark.parametrize(
    ("model", "seed"), [("first", 0), ("first", 1), ("blood-cells", 2), ("blood-cells", 3)]
)
def test_the_batch_gives_each_case_what_its_screen_shows(store, first, model, seed):
    """`blood-cells` knows no concepts of some classes, and of none that people add."""
    rng = np.random.default_rng(seed)
    work = Work.start(store, ecbm_core.load(model), photo_files(10))
    question_edits.apply(work.project, Edit(kind="add_value", question="class", name="added"))
    work.answer(1, "class", "added")
    work.do("crop", 2, box=(0, 0, 30, 30))
    for _ in range(4):
        answer_at_random(work, rng, 6)
        edit_at_random(work, rng)
        predictions = work.predictions
        predictions.refresh()
        for case in work.project.cases:
            screen, final = work.reading(case.number), work.labels(case.number)
            asked = predictions.questions  # in which no value is retired
            answered = {q for q, value in screen.review.values.items() if asked.today(q, value)}
            on_screen = {q: each for q, each in screen.inferred.items() if q not in answered}
            in_table = {q: each for q, each in final.items() if each.source == "model"}
            assert values_of(in_table) == values_of(on_screen)
            (exported,) = predictions.for_reviews([(case, screen.review)])
            for name, label in on_screen.items():
                assert in_table[name].probability == pytest.approx(label.probability, abs=2e-4)
                assert exported[name][:2] == label[:2]
            (confidence,) = predictions.predicted(np.array([case.number]), "confidence")
            assert confidence == pytest.approx(screen.before.confidence, abs=1e-4)


def arrays_of(work):
    predictions = work.predictions
    predictions.refresh()
    both = predictions.matrix.arrays, predictions.table.arrays
    return [(name, each[name]) for each in both for name in each.blank_rows(0)]


def test_following_the_record_gives_what_reading_it_afresh_does(work):
    rng = np.random.default_rng(0)
    for step in range(8):
        answer_at_random(work, rng, 5)
        work.accept(int(rng.choice(work.project.cases.numbers())), by="bob")
        with pytest.raises(ZeroDivisionError), work.project.transaction():
            work.answer(work.project.cases.numbers().tolist()[0], "tail", "long", by="rolled back")
            arrays_of(work)
            _ = 1 / 0
        if step % 2:
            work.do("delete", int(rng.choice(work.project.cases.numbers())))
        if step % 3:
            work.add([as_file(f"new{step}.png", photo(100 + step))])
        if step == 4:
            forget_arrays()
        followed = arrays_of(work)
        if step in (3, 7):
            forget_arrays()
            for kind in ("answers", "predictions"):
                shutil.rmtree(work.project.derived / kind, ignore_errors=True)
            for (name, one), (_, other) in zip(followed, arrays_of(work), strict=True):
                if one.dtype.kind == "f":
                    np.testing.assert_allclose(one, other, atol=1e-4, err_msg=name)
                else:
                    np.testing.assert_array_equal(one, other, name)


def test_a_snapshot_does_not_see_later_answers(work):
    before = work.labels(1)
    with work.project.snapshot() as earlier:
        work.answer(1, "class", "jay")
        work.do("delete", 2)
        assert work.counts("status") == {"open": 11}
        predictions = Predictions(earlier)
        assert len(predictions.matrix.numbers) == 12
        assert predictions.final_labels(predictions.statements([1])).of_row(0) == before
    assert work.labels(1)[CLASS][:2] == ("jay", "answered")


def test_a_request_infers_a_few_cases_and_those_that_it_shows(work, second, monkeypatch):
    monkeypatch.setattr(predictor, "_MOST_INFERRED", 2)
    ecbm_core.Project.open("study").use_model(second)
    assert work.predictions.waiting() == 10
    assert work.labels(12)["wing"].source == "model"
    work.predictions.refresh()
    assert work.predictions.waiting() == 0


def test_a_change_of_model_touches_no_case(work, second):
    work.answer(1, "crest", "yes")
    dump = "SELECT * FROM cases JOIN reviews ON case_number = number JOIN answers ON review = id"
    before = list(map(tuple, work.project.database.run(dump))), work.project.bulk.latest_revision()
    work.use(second)
    assert work.labels(1)["wing"].source == "model"
    assert before == (
        list(map(tuple, work.project.database.run(dump))),
        work.project.bulk.latest_revision(),
    )
