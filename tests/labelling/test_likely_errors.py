"""Finding wrong labels among imported ones, and keeping or changing them."""

import numpy as np
import pytest
from scipy.special import expit, logit

from ecbm_core import DataError, Project
from ecbm_core.labelling.likely_errors.remaining import ErrorChances
from ecbm_core.labelling.likely_errors.scoring import score
from ecbm_core.records.questions import label_of
from ecbm_core.server.guard import Access
from ecbm_core.server.service import service
from tests.labelling.support import QUESTIONS
from tests.server.caller import Caller
from tests.support.projects import other_value

WRONG = {(3, "crest"), (10, "class"), (25, "bill"), (41, "tail")}


def import_labels(labelling, folder, labels):
    columns = list(labels[1])
    lines = [",".join([f"{case - 1}.png", *values.values()]) for case, values in labels.items()]
    (folder / "labels.csv").write_text("\n".join([",".join(["image", *columns]), *lines]))
    labelling.project.import_answers(folder / "labels.csv", reviewer="ann")


@pytest.fixture
def imported(start, tmp_path):
    labelling = start(60)
    labels = {case: dict(values) for case, values in labelling.truth.items()}
    for case, question in WRONG:
        labels[case][question] = other_value(question, labels[case][question])
    import_labels(labelling, tmp_path, labels)
    return labelling


def pairs(table):
    return list(zip(table["case"], table["question"], strict=True))


def test_the_wrong_labels_come_first(imported):
    errors = imported.project.likely_errors(1000)
    assert len(errors) == 60 * len(QUESTIONS)
    assert set(pairs(errors[:4])) == WRONG
    assert list(errors["suggested"][:4]) == [imported.truth[c][q] for c, q in pairs(errors[:4])]
    assert errors["probability"].is_monotonic_decreasing
    assert errors["probability"][3] > 0.5 > errors["probability"][4]
    assert errors["image"][0] == f"{errors['case'][0] - 1}.png"
    with pytest.raises(DataError, match="whole number"):
        imported.project.likely_errors(-1)


def test_no_label_is_judged_by_a_model_that_saw_it(start, tmp_path):
    """The features are noise, which a model that had seen the labels would learn by heart."""
    labelling = start(60, noise=1000)
    assert labelling.project.likely_errors(5).empty
    import_labels(labelling, tmp_path, labelling.truth)
    labelling.project.learn()
    assert 0.35 < (score(labelling.work.project).labels["doubt"] > 0.5).mean() < 0.8


def test_the_other_labels_count_but_no_outcome_and_no_dependent_question(start, tmp_path):
    yes_no = {"values": ["no", "yes"]}
    form = dict.fromkeys(["a", "twin", "b", "c"], yes_no) | {
        "biopsy": yes_no | {"outcome": True},
        "detail": yes_no | {"only_if": {"c": ["yes"]}},
    }
    labelling, rng = start(80, noise=1000, form=form), np.random.default_rng(1)
    labels = {}
    for case in labelling.truth:
        a, b, c, detail = rng.choice(["no", "yes"], 4)
        labels[case] = {"a": a, "twin": a, "b": b, "biopsy": b, "c": c}
        labels[case]["detail"] = detail if c == "yes" else ""
    labels[7] |= {"a": "no", "twin": "yes"}
    import_labels(labelling, tmp_path, labels)
    labelling.project.add(tmp_path / "labels.csv")
    errors = labelling.project.likely_errors(1000)
    assert set(pairs(errors[:10])) >= {(7, "a"), (7, "twin")}
    assert "biopsy" not in set(errors["question"])
    scores, columns = score(labelling.work.project).labels, labelling.matrix.asked.column_of
    for unrelated in ("b", "c"):
        assert scores["of_value"][scores["column"] == columns[unrelated]].mean() < 0.6


def test_verdicts_settle_labels_until_errors_are_rare_and_can_be_undone(imported):
    project, tab = imported.project, Caller(imported.work.project, Access())
    assert tab.ask("/likely-errors")["state"] == "working"
    assert service.background.watch(tab.project.id).wants_scores
    score(service.project(tab.project.id))
    verdicts = []
    while (view := tab.ask("/likely-errors"))["state"] == "open":
        label = view["labels"][0]
        case, name = label["ref"]["number"], label["question"]["name"]
        assert (label["by"], label["question"]["label"]) == ("ann", label_of(name))
        shown = {"was": label["value"], "suggested": label["suggested"], "doubt": label["doubt"]}
        value = imported.truth[case][name or "class"]
        verdicts.append(
            tab.action("verdict", case, question=name, value=value, reviewer="bob", **shown)
        )
        assert "error" not in tab.send(verdicts[-1])[0]
    assert (view["state"], len(verdicts)) == ("rare", 33)
    assert view["found"] == "33 checked, 4 changed, 1 of them among the last 30."
    assert view["left"].startswith("Roughly 0 wrong among the 207 unchecked labels")
    assert imported.share_right() == 1
    assert not any(project.labels()["review_disputes"])
    assert WRONG.isdisjoint(pairs(project.likely_errors(1000)))

    first, case = verdicts[0], verdicts[0]["cases"][0]["number"]
    assert "settled since" in tab.send(first | {"key": "again"})[0]["error"]
    assert "nothing of yours" in tab.act("undo_verdict", case, undoes=first["key"])["error"]
    assert "error" not in tab.act("undo_verdict", case, undoes=first["key"], reviewer="bob")
    assert pairs(Project.open("study").likely_errors(1)) == [(case, first["question"] or "class")]
    assert tab.ask("/likely-errors")["found"].startswith("32 checked, 3 changed")


@pytest.mark.parametrize("shift", [-3, -1, 0.5])
def test_the_range_holds_the_errors_that_are_left(shift):
    hits = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        doubts = np.sort(expit(rng.normal(-4, 2, 3000)))[::-1]
        is_wrong = rng.random(3000) < expit(shift + logit(doubts))
        left = ErrorChances(doubts[150:], doubts[:150], is_wrong[:150], 0.03).left()
        hits += left.low <= is_wrong[150:].sum() <= left.high
    assert hits >= 16
