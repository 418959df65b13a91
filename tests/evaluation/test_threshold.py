import numpy as np
import pytest

from ecbm_core.errors import DataError
from ecbm_core.evaluation.threshold import as_share, operating_point
from ecbm_core.schema import Decision, Schema


def chosen(risks, is_positive, wanted=0.95, patients=None):
    risks = np.broadcast_to(risks, (2, len(is_positive)))
    patients = np.arange(len(is_positive)) if patients is None else patients
    return operating_point(risks, np.array(is_positive), patients, "malignant", wanted, "here")


@pytest.mark.parametrize(("positives", "wanted"), [(19, 0.95), (99, 0.95), (49, 0.8)])
def test_new_positives_are_found_as_often_as_was_wanted(positives, wanted):
    """The risks are uniform, so a threshold t finds the share 1 - t of all positives."""
    rng = np.random.default_rng(0)
    found = [chosen(rng.random(positives), [True] * positives, wanted) for _ in range(300)]
    thresholds = [point.threshold for point in found]
    assert 1 - np.mean([each.value for each in thresholds]) == pytest.approx(wanted, abs=0.01)
    assert np.mean([each.low <= 1 - wanted <= each.high for each in thresholds]) >= 0.93


def test_the_threshold_holds_with_and_without_answers():
    unaided = np.linspace(0.21, 0.6, 40)
    point = chosen(np.array([unaided, unaided[::-1] / 2]), [True] * 40)
    assert point.threshold.value == pytest.approx(0.11, abs=0.0015)
    assert (point.unaided.sensitivity.value, point.answered.sensitivity.value) == (1, 39 / 40)


def test_a_patients_cases_count_once_towards_enough():
    point = chosen(np.linspace(0.1, 0.9, 36), [True] * 36, patients=np.arange(36) // 2)
    assert point.threshold is None
    assert (
        "at least 19 held-out patients with the class malignant, and there are 18"
        in point.in_words()
    )


def test_a_threshold_decides_the_positive_class_and_the_likeliest_the_rest():
    schema = Schema(classes=tuple("abc"), decision=Decision(positive=("b",), threshold=0.2))
    probabilities = np.array([[0.7, 0.2, 0.1], [0.3, 0.19, 0.51], [0, 1, 0]])
    assert schema.best_class(probabilities).tolist() == [1, 2, 1]
    strict = schema.deciding(Decision(positive=("b",), threshold=0.9))
    assert strict.best_class(np.array([0.05, 0.8, 0.15])) == 2


def test_a_sensitivity_is_a_share_or_a_percentage():
    assert as_share(95) == as_share(0.95) == 0.95
    for wrong in (0, 1, 100, -0.5, float("nan")):
        with pytest.raises(DataError, match="no sensitivity"):
            as_share(wrong)
