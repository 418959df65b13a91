"""A reader or a model against a reference: sensitivity, specificity, predictive values and AUC.

`truth` and `said` are [N] places among a question's values, and hold no UNKNOWN.
"""

from typing import NamedTuple

import numpy as np

from ecbm_core.evaluation import intervals
from ecbm_core.evaluation.intervals import SHARE, SIGNED, paired_difference, share
from ecbm_core.model.report import Diagnostic, Figure, Guessing, QuestionFigures
from ecbm_core.schema import Array

_ROC_POINTS = 40


class _Estimate(NamedTuple):
    value: float
    influence: Array  # [N] how far each case moves it


class Difference(NamedTuple):
    """A second reading less a first, over the same cases."""

    cases: int
    helped: int  # wrong, and then right
    harmed: int
    accuracy: Figure | None
    sensitivity: Figure | None = None
    specificity: Figure | None = None
    ppv: Figure | None = None
    npv: Figure | None = None
    auc: Figure | None = None


def _area(is_positive: Array, scores: Array) -> _Estimate | None:
    """The influences are DeLong's: the share of the other kind that each case is ranked beyond."""
    from sklearn.metrics import roc_auc_score

    if is_positive.all() or not is_positive.any():
        return None

    def share_below(own: Array, others: Array) -> Array:
        others = np.sort(others)
        return (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / (
            2 * len(others)
        )

    area = float(roc_auc_score(is_positive, scores))
    positives, negatives = scores[is_positive], scores[~is_positive]
    influence = np.empty(len(scores))
    influence[is_positive] = (share_below(positives, negatives) - area) / len(positives)
    influence[~is_positive] = (1 - share_below(negatives, positives) - area) / len(negatives)
    return _Estimate(area, influence)


def auc(is_positive: Array, scores: Array, patients: Array) -> Figure | None:
    """Where no case moves it, as when all are ranked rightly, Wilson's interval stands in.

    For scores that are only yes or no it is the mean of sensitivity and specificity, and takes
    their intervals. DeLong's would take three positives, all found, for a certainty.
    """
    if scores.dtype == bool:
        found = share(scores[is_positive], patients[is_positive])
        cleared = share(~scores[~is_positive], patients[~is_positive])
        return intervals.midway(found, cleared)
    area = _area(is_positive, scores.astype(float))
    if area is None:
        return None
    fewest = _fewest(patients, is_positive, ~is_positive)
    interval = intervals.by_influence(area.value, area.influence, patients, fewest, SHARE)
    return interval or intervals.wilson(area.value, fewest)


def _fewest(patients: Array, *kinds: Array) -> float:
    """Count the patients among the kind of case that has the fewest."""
    return min(intervals.effective_count(patients[kind]) for kind in kinds)


def roc(is_positive: Array, scores: Array) -> tuple[tuple[float, float], ...]:
    """Points along the curve, as 1 - specificity and sensitivity; enough to draw it."""
    from sklearn.metrics import roc_curve

    if is_positive.all() or not is_positive.any():
        return ()
    false_alarms, found, _ = roc_curve(is_positive, scores)
    along = false_alarms + found
    kept = np.unique(along.searchsorted(np.linspace(0, 2, _ROC_POINTS)))
    return tuple(map(tuple, np.column_stack([false_alarms, found])[kept].round(3).tolist()))


def diagnostic(
    is_positive: Array, is_called: Array, patients: Array, scores: Array | None
) -> Diagnostic:
    """One value against all the others. Without `scores` there is no AUC."""
    is_right = is_positive == is_called

    def right_among(cases: Array) -> Figure | None:
        return share(is_right[cases], patients[cases])

    return Diagnostic(
        found=(is_positive & is_called).sum(),
        missed=(is_positive & ~is_called).sum(),
        false_alarms=(~is_positive & is_called).sum(),
        cleared=(~is_positive & ~is_called).sum(),
        sensitivity=right_among(is_positive),
        specificity=right_among(~is_positive),
        ppv=right_among(is_called),
        npv=right_among(~is_called),
        auc=None if scores is None else auc(is_positive, scores, patients),
    )


def commonest(truth: Array) -> int:
    return int(np.bincount(truth).argmax())


def against_guessing(is_right: Array, guess_is_right: Array, patients: Array) -> Guessing:
    gain = paired_difference(is_right, guess_is_right, patients)
    assert gain is not None
    return Guessing(value=guess_is_right.mean(), gain=gain)


def confusion(truth: Array, said: Array) -> tuple[tuple[int, int, int], ...]:
    """The true value, the value that was said and the count, for each pair that occurs."""
    size = max(truth.max(initial=0), said.max(initial=0)) + 1
    cells, counts = np.unique(truth.astype(int) * size + said, return_counts=True)
    return tuple(np.column_stack([*np.divmod(cells, size), counts]).tolist())


def question_figures(
    truth: Array,
    said: Array,
    patients: Array,
    *,
    values: int,
    probabilities: Array | None = None,
    with_roc: bool = False,
) -> QuestionFigures | None:
    """Of a question with so many `values`. `probabilities` are [N, values]."""
    patients = intervals.numbered(patients)
    accuracy = share(truth == said, patients)
    if accuracy is None:
        return None
    by_value = []
    for v in range(values):
        scores = None if probabilities is None else probabilities[:, v]
        figures = diagnostic(truth == v, said == v, patients, scores)
        if with_roc and scores is not None:
            figures = figures.model_copy(update={"roc": roc(truth == v, scores)})
        by_value.append(figures)
    guess = commonest(truth)
    return QuestionFigures(
        cases=len(truth),
        accuracy=accuracy,
        commonest=guess,
        guessing=against_guessing(truth == said, truth == guess, patients),
        confusion=confusion(truth, said),
        values=tuple(by_value),
    )


def from_confusion(cells: tuple[tuple[int, int, int], ...], values: int) -> QuestionFigures | None:
    """What counts alone can tell: no AUC, and each case taken for a patient."""
    if not cells:
        return None
    truth, said, counts = np.array(cells).T
    patients = np.arange(counts.sum())
    return question_figures(truth.repeat(counts), said.repeat(counts), patients, values=values)


def _share_among(hits: Array, cases: Array) -> _Estimate | None:
    if not cases.any():
        return None
    value = hits[cases].mean()
    return _Estimate(value, cases * (hits - value) / cases.sum())


def difference(
    truth: Array, first: Array, second: Array, patients: Array, *, positive: int | None
) -> Difference:
    """Compare a second reading with a first. Without a `positive` value, only accuracy is."""
    overall = Difference(
        cases=len(truth),
        helped=int(((first != truth) & (second == truth)).sum()),
        harmed=int(((first == truth) & (second != truth)).sum()),
        accuracy=paired_difference(second == truth, first == truth, patients),
    )
    if positive is None:
        return overall
    is_positive = truth == positive
    called_first, called_second = first == positive, second == positive

    def among(cases: Array) -> Figure | None:
        now, was = called_second == is_positive, called_first == is_positive
        return paired_difference(now[cases], was[cases], patients[cases])

    def change(hits: Array, *calls: Array) -> Figure | None:
        was, now = (_share_among(hits, called) for called in calls)
        if was is None or now is None:
            return None
        moved, count = now.influence - was.influence, _fewest(patients, *calls)
        # A few changed calls understate the spread, so one more patient counts: one with as many
        # wrong calls as is usual among those who have any, and all of them changed.
        of_wrong = patients[np.logical_or(*calls) & ~hits]
        usual = len(of_wrong) / max(1, len(np.unique(of_wrong)))
        moved = np.append(moved, usual / min(called.sum() for called in calls))
        with_one = np.append(np.unique(patients, return_inverse=True)[1], -1)
        return intervals.by_influence(now.value - was.value, moved, with_one, count, SIGNED)

    sensitivity, specificity = among(is_positive), among(~is_positive)
    return overall._replace(
        sensitivity=sensitivity,
        specificity=specificity,
        ppv=change(is_positive, called_first, called_second),
        npv=change(~is_positive, ~called_first, ~called_second),
        auc=intervals.midway(sensitivity, specificity),
    )
