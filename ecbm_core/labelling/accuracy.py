"""The share of a project's final labels that is right, from its random checks.

"Right" is what its reviewers would answer. A label without a value is not right. Left out are one
that a person could not tell, one that does not apply, and an outcome, which nobody is asked.
The labels of a case that has nothing to describe are wrong until somebody has said so.
"""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ecbm_core.errors import StorageError
from ecbm_core.labelling import slips
from ecbm_core.labelling.calibration import DRAWS, ErrorRates, calibrate, log_odds
from ecbm_core.labelling.learning.guesses import known_cases
from ecbm_core.labelling.rare_values import ValueCount, count_values
from ecbm_core.labelling.snapshot import (
    ANSWERED,
    BIN_LOG_ODDS,
    BLANK,
    DISPUTED,
    KINDS,
    UNCOUNTED,
    Snapshot,
)
from ecbm_core.records.projects import Estimate
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore

FEWEST_CHECKS = 20
_FEW_UNSEEN = 0.002  # of the cases
_CHECKS_AHEAD = 0.12  # the share of further answers that will be checks
_LEARNING = 0.3  # the model's mistakes fall about as the answers to this power
_CURVE_STEP = 1.03  # the growth of the answers between two points of the curve


@dataclass(frozen=True)
class Share:
    estimate: float
    low: float
    high: float
    answers: int
    checks: int


@dataclass(frozen=True)
class Accuracy:
    """`estimate` is the share of the final labels that is right, and `low` to `high` its 95%
    interval. Until `is_measured` there are too few random checks, or predictions are missing.

    >>> accuracy = project.accuracy()
    >>> accuracy.low <= accuracy.estimate <= accuracy.high
    True
    """

    estimate: float
    low: float
    high: float
    is_measured: bool = field(repr=False)
    checks: int
    answers: int
    labels: int = field(repr=False)
    unlabelled: int = field(repr=False)  # without a value, or disputed
    waiting: int = field(repr=False)  # cases that the model must see before there is a figure
    imported: int = field(repr=False)  # labels from a file that nobody has checked here
    to_measure: int = field(repr=False)  # numbers that are missing; no model gives those
    by_question: dict[str, Share] = field(repr=False)
    values: list[ValueCount] = field(repr=False)  # empty until it is measured
    _outlook: "_Outlook" = field(repr=False)

    def more_answers(self, target: float) -> int | None:
        """Return about how many answers it takes until the whole interval is at this share; None
        until it is measured.

        >>> project.accuracy().more_answers(0.99) is None
        True
        """
        if not self.is_measured:
            return None
        if self.low >= target:
            return 0
        # The interval's reach shrinks about as the wrong labels do.
        gain = (1 - self.estimate) * (1 - (1 - target) / (1 - self.low))
        return self._outlook.answers_to_gain(max(1, gain * self.labels), self.answers)


@dataclass(frozen=True)
class _Outlook:
    """The open labels in groups, those most likely to be wrong first."""

    counts: Array
    chances: Array
    learns: bool

    def answers_to_gain(self, labels: float, so_far: int) -> int:
        wrong = np.append(0, np.cumsum(self.counts * self.chances))
        asked = np.append(0, np.cumsum(self.counts))
        tried = np.linspace(0, asked[-1], 2000)
        answers = np.minimum(tried / (1 - _CHECKS_AHEAD), asked[-1])
        left = wrong[-1] - np.interp(tried, asked, wrong)
        if self.learns:
            left *= (1 + answers / max(1, so_far)) ** -_LEARNING
        is_enough = wrong[-1] - left >= labels
        needed = answers[is_enough.argmax()] if is_enough.any() else asked[-1]
        return int(min(asked[-1], float(f"{np.ceil(needed):.2g}")))


@dataclass(frozen=True)
class _Groups:
    """Open labels with a value, of one question and about one doubt."""

    columns: Array
    is_known: Array  # the model has learned from other answers on their cases
    x: Array  # the log odds of their doubt
    counts: Array


def _tally(snapshot: Snapshot) -> Array:
    """Count the labels: [Q, 2, KINDS] by question, by whether the model has learned from other
    answers on their case, and by kind."""
    kind, count = snapshot.doubts["kind"], len(snapshot.matrix.asked)
    known = np.flatnonzero(known_cases(snapshot.project, snapshot.model, snapshot.matrix))
    tally = np.zeros((count, 2, KINDS), int)
    for q, kinds in enumerate(kind.T):
        of_known = np.bincount(kinds[known], minlength=KINDS)
        tally[q] = np.bincount(kinds, minlength=KINDS) - of_known, of_known
    return tally


def _calibration(snapshot: Snapshot) -> ErrorRates:
    places = np.flatnonzero(snapshot.checks)
    checks, guesses = snapshot.matrix.trusted.take(places), snapshot.guesses.take(places)
    return calibrate(
        x=log_odds(1 - guesses["probability"].astype(float)),
        is_known=guesses["knew_case"],
        columns=checks["column"],
        cases=checks["case"],
        is_wrong=guesses["value"] != checks["value"],
        questions=len(snapshot.matrix.questions),
    )


def _wrong_open(groups: _Groups, chances: Array, clustering: float, questions: int) -> Array:
    """Return [DRAWS, Q] how many of each question's open labels are wrong."""
    of_question = np.eye(questions)[groups.columns] * groups.counts[:, None]
    variance = clustering * (chances * (1 - chances)) @ of_question
    noise = np.random.default_rng(1).standard_normal(variance.shape)
    return np.clip(
        np.round(chances @ of_question + np.sqrt(variance) * noise), 0, of_question.sum(0)
    )


def _share(right: Array, labels: int, answers: int, checks: int) -> Share:
    low, estimate, high = np.quantile(right / max(1, labels), [0.025, 0.5, 0.975]).tolist()
    return Share(estimate, low, high, int(answers), int(checks))


def measure(project: ProjectStore) -> Accuracy:
    """Estimate the share with the predictions that there are. A case that the model has not seen
    has no labels."""
    snapshot = Snapshot(project)
    matrix, count = snapshot.matrix, len(snapshot.matrix.questions)
    tally = _tally(snapshot)
    kinds = tally.sum(1)
    labels = kinds.sum(1) - kinds[:, UNCOUNTED]
    labelled, answered = labels - kinds[:, BLANK] - kinds[:, DISPUTED], kinds[:, ANSWERED]

    columns, is_known, bins = np.nonzero(tally[:, :, : len(BIN_LOG_ODDS)])
    groups = _Groups(columns, is_known == 1, BIN_LOG_ODDS[bins], tally[columns, is_known, bins])
    calibration = _calibration(snapshot)
    chances = calibration.chance_wrong(groups.x, groups.is_known, groups.columns)
    right = labelled - _wrong_open(groups, chances, calibration.clustering, count)
    wrong = labelled - right
    further = [(kinds[:, BLANK].sum(), 1.0)]  # how many answers gain so many labels each
    if empty := snapshot.unseen_empty:
        filled_in = (snapshot.doubts["kind"][empty.is_unseen] < BLANK).sum(0)
        right -= empty.draws(DRAWS)[:, None] * filled_in * right / np.maximum(1, labelled)
        cases = int(empty.is_unseen.sum())
        further.append((cases, empty.share * filled_in.sum() / max(1, cases)))
    before_slips = right.copy()
    right -= slips.remaining_share(snapshot, DRAWS)[:, None] * answered
    right -= slips.wrong_imports(snapshot, DRAWS)
    right = np.maximum(0, right - slips.overlooked(snapshot, DRAWS))

    times_asked = 1 + (matrix.answers["earlier"] != UNKNOWN)
    answers = np.bincount(matrix.answers["column"], times_asked, count)
    checks = np.bincount(matrix.trusted["column"][snapshot.checks], minlength=count)
    # The ticks of one question are one answer.
    ticks = np.array([len(matrix.asked.ticks.get(q.asked_as, [q])) for q in matrix.questions])
    whole = _share(
        right.sum(1), labels.sum(), *(round((each / ticks).sum()) for each in (answers, checks))
    )
    is_settled = bool(labels.sum()) and not kinds[:, : BLANK + 1].any()
    waiting = _waiting(snapshot)
    is_measured = is_settled or (whole.checks >= FEWEST_CHECKS and not waiting)
    return Accuracy(
        **vars(whole),
        is_measured=is_measured,
        values=count_values(snapshot, wrong + before_slips - right, kinds[:, BLANK])
        if is_measured
        else [],
        waiting=waiting,
        imported=int(slips.unchecked_imports(snapshot).sum()),
        to_measure=int(snapshot.numbers_due.sum()),
        labels=int(labels.sum()),
        unlabelled=int((labels - labelled).sum()),
        by_question={
            question.name: _share(right[:, q], labels[q], answers[q], checks[q])
            for q, question in enumerate(matrix.questions)
            if not question.is_outcome
        },
        _outlook=_outlook(project, groups, chances, further),
    )


def _waiting(snapshot: Snapshot) -> int:
    """Count the cases that a model is still looking at, if they would make any figure too low."""
    matrix = snapshot.matrix
    unseen = int(matrix.is_open[~snapshot.table.is_seen].any(1).sum()) if snapshot.model else 0
    if unseen <= _FEW_UNSEEN * len(matrix.numbers):
        return 0
    return min(unseen, snapshot.predictions.waiting())


def _outlook(
    project: ProjectStore, groups: _Groups, chances: Array, further: list[tuple[int, float]]
) -> _Outlook:
    """Return what answers can gain: those to the `groups`, and so many `further` ones that each
    gain so many labels."""
    counts = np.append(groups.counts, [count for count, _ in further])
    gains = np.append(np.median(chances, axis=0), [gain for _, gain in further])
    order = np.argsort(-gains)
    learns = project.learning.settings().learns and not project.study.design().is_frozen
    return _Outlook(counts[order], gains[order], learns)


def measure_and_note(project: ProjectStore) -> Accuracy:
    """Measure the share, and add it to the Progress page's curve if the answers have moved on."""
    accuracy = measure(project)
    last = max((point.answers for point in project.curve()), default=0)
    is_complete = accuracy.unlabelled <= 0.02 * accuracy.labels  # not while images are waiting
    if accuracy.is_measured and is_complete and not last <= accuracy.answers < _CURVE_STEP * last:
        point = Estimate(accuracy.answers, accuracy.estimate, accuracy.low, accuracy.high)
        with suppress(StorageError):  # the figure itself is worth more than its curve
            project.add_to_curve(point)
    return accuracy
