"""The share of right labels. `python -m benchmarks coverage` measures its interval at length."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from ecbm_core.labelling.accuracy import _share_off, measure
from ecbm_core.labelling.calibration import calibrate
from ecbm_core.labelling.learning import refit
from ecbm_core.labelling.learning.start import DEFAULT_STRENGTHS
from ecbm_core.labelling.snapshot import ANSWERED, UNCOUNTED
from ecbm_core.progress import silent
from ecbm_core.records.statements import REASONS
from ecbm_core.store.answer_matrix import has_reason
from tests.labelling.support import QUESTIONS
from tests.support.projects import other_value, photo_files


@pytest.mark.parametrize("shift", [-1.5, 0, 2])
def test_the_checks_correct_a_model_that_is_too_sure_or_too_modest(shift):
    rng = np.random.default_rng(0)
    x = rng.normal(-3, 1.5, 3000)
    nothing = np.zeros(len(x), int)
    is_wrong = rng.random(len(x)) < expit(x + shift)
    calibration = calibrate(x, nothing, nothing, np.arange(len(x)), is_wrong, questions=1)
    low, high = np.quantile(calibration.chance_wrong(x, nothing, nothing).mean(1), [0.025, 0.975])
    assert low < expit(x + shift).mean() < high
    assert high - low < 0.15


def test_checks_on_doubtful_labels_show_that_a_modest_model_is_right_on_the_rest():
    rng = np.random.default_rng(0)
    nothing = np.zeros(500, int)
    doubtful, rest = rng.normal(-2, 1.2, 500), np.full(500, -4.0)
    is_wrong = rng.random(500) < expit(2 * doubtful + 1)
    calibration = calibrate(doubtful, nothing, nothing, np.arange(500), is_wrong, questions=1)
    low, high = np.quantile(calibration.chance_wrong(rest, nothing, nothing)[:, 0], [0.025, 0.975])
    assert low < expit(2 * rest[0] + 1) < high


def test_confidence_alone_measures_nothing(labelling):
    for case in range(1, 41):
        for question, value in labelling.truth[case].items():
            labelling.work.answer(case, question, value)
    labelling.project.learn()
    accuracy = labelling.project.accuracy()
    assert (accuracy.checks, accuracy.is_measured) == (0, False)
    assert accuracy.more_answers(0.99) is None


def test_the_interval_holds_the_truth_and_narrows_on_a_hard_task(start):
    labelling = start(noise=5)
    widths = []
    for _ in range(3):
        labelling.answer_asked(110)
        labelling.project.learn()
        accuracy = labelling.project.accuracy()
        assert accuracy.low <= labelling.share_right() <= accuracy.high < 1
        widths.append(accuracy.high - accuracy.low)
    assert widths[0] > widths[-1]
    assert 0 == accuracy.more_answers(0.5) < accuracy.more_answers(0.999) <= 480
    assert sum(share.checks for share in accuracy.by_question.values()) == accuracy.checks
    assert [point.answers for point in labelling.work.project.curve()] == [110, 220, 330]


def test_there_is_no_figure_while_the_model_has_images_to_look_at(learned):
    learned.work.add(photo_files(3))
    assert not measure(learned.work.project).is_measured
    assert learned.project.accuracy().is_measured


def test_imported_labels_are_not_taken_to_be_right(labelling, tmp_path):
    rows = [["image", *QUESTIONS]]
    for case, true in labelling.truth.items():
        said = {q: other_value(q, value) if case % 10 == 0 else value for q, value in true.items()}
        rows.append([f"{case - 1}.png", *(said[name] for name in QUESTIONS)])
    (tmp_path / "labels.csv").write_text("\n".join(map(",".join, rows)))
    labelling.project.import_answers(tmp_path / "labels.csv", reviewer="ann")
    for _ in range(2):
        accuracy = labelling.project.accuracy()
        assert accuracy.imported == 480
        assert accuracy.low <= labelling.share_right() + 0.005 <= accuracy.high
        labelling.project.learn()


@pytest.mark.parametrize("checker", ["ann", "bob"])
def test_imported_mistakes_that_the_model_shares_are_found_by_checks(start, tmp_path, checker):
    labelling = start(50)
    project, rows = labelling.project, [["image", *QUESTIONS]]
    for case, true in labelling.truth.items():
        rows.append([f"{case - 1}.png", *true.values()])
        if case % 4 == 0:  # which the features don't show
            true["crest"] = other_value("crest", true["crest"])
    (tmp_path / "labels.csv").write_text("\n".join(map(",".join, rows)))
    project.import_answers(tmp_path / "labels.csv", reviewer="ann")
    project.learn()
    project._rows.learning.change(target=0.999)  # which one mistake in 200 labels would miss
    assert labelling.share_right() == 0.94
    assert not project.accuracy().can_stop
    while labelling.answer_asked(24, reviewer=checker):
        assert labelling.share_right() >= 0.99 or not project.accuracy().can_stop
    accuracy = project.accuracy()
    assert accuracy.left.answers == 0
    assert accuracy.disputed + accuracy.changed == 12


def test_a_models_value_is_not_right_where_nobody_could_tell(labelling):
    project = labelling.project
    for case in range(1, 121, 4):
        labelling.truth[case] = dict.fromkeys(QUESTIONS)
    labelling.answer_asked(150)
    project.learn()
    accuracy, table = project.accuracy(), project.labels().set_index("case")
    guessed = sum((table.loc[1::4, f"{name}_source"] == "model").sum() for name in QUESTIONS)
    assert accuracy.cant_tell == 120 - guessed > 0
    truth = 1 - guessed / accuracy.labels
    assert accuracy.low <= truth <= accuracy.high < 0.96
    assert accuracy.estimate == pytest.approx(truth, abs=0.05)


def test_a_second_look_at_a_whole_case_leaves_it_unknown_to_its_guesses(labelling):
    """Second looks go to the model's mistakes, which would then all seem to be on known cases."""
    labelling.answer_asked(48)
    project, matrix = labelling.work.project, labelling.matrix
    answers = matrix.answers.copy()
    assert has_reason(answers, "whole").all()
    answers["reason"][1::8] = REASONS.index("again")
    matrix = replace(matrix, arrays=matrix.arrays.replacing(answers=answers))
    _, fitting = refit.prepare(project, matrix, None, silent)
    assert has_reason(fitting.matrix.trusted, "again").sum() == 6
    assert not fitting.run(DEFAULT_STRENGTHS).guesses["knew_case"].any()


def test_only_the_open_labels_say_how_often_a_mistake_switches_a_question_off():
    of_parent = np.array([ANSWERED] * 8 + [20, 20, 20, 20])
    of_child = np.array([ANSWERED] * 8 + [UNCOUNTED, UNCOUNTED, UNCOUNTED, 20])
    assert _share_off(of_parent, of_child) == pytest.approx(0.75)
    assert _share_off(of_parent[:8], of_child[:8]) == 0
