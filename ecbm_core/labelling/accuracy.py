"""The share of a project's final labels that is right, from its random checks.

"Right" is what its reviewers would answer. A label without a value is not right. Left out are one
that a person could not tell, one that does not apply, and an outcome, which nobody is asked.
The labels of a case that has nothing to describe are wrong until somebody has said so.
"""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from ecbm_core.errors import StorageError
from ecbm_core.labelling.calibration import DRAWS, UPPER
from ecbm_core.labelling.forecast import Forecast, Work, in_order
from ecbm_core.labelling.rare_values import ValueCount, count_values
from ecbm_core.labelling.snapshot import (
    ANSWERED,
    BIN_LOG_ODDS,
    BLANK,
    DISPUTED,
    KINDS,
    UNCOUNTED,
    Snapshot,
    links_of,
)
from ecbm_core.labelling.stopping import WhatIsLeft, what_is_left
from ecbm_core.records.projects import Estimate
from ecbm_core.records.reviews import LOOKS
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import LabelState, has_reason, select
from ecbm_core.store.project import ProjectStore

FEWEST_CHECKS = 20
_FEW_UNSEEN = 0.002  # of the cases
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
    disputed: int = field(repr=False)
    cant_tell: int = field(repr=False)  # labels that are left empty, and are not among `labels`
    waiting: int = field(repr=False)  # cases that the model must see before there is a figure
    imported: int = field(repr=False)  # labels from a file that nobody has checked here
    taken_as_right: int = field(repr=False)  # one person's answers, which nothing measures
    by_question: dict[str, Share] = field(repr=False)
    values: list[ValueCount] = field(repr=False)  # empty until it is measured
    second_looks: int = field(repr=False)  # labels that their person was asked again
    changed: int = field(repr=False)  # of those
    left: WhatIsLeft = field(repr=False)  # under the project's targets
    _forecast: Forecast = field(repr=False)

    @property
    def can_stop(self) -> bool:
        """Whether the Label page says "You can stop": the whole interval is at the project's
        target, no rare value may be mostly missed, and every number is measured.

        >>> project.accuracy().can_stop
        False
        """
        return self.left.can_stop

    def more_answers(self, target: float) -> int | None:
        """Return about how many answers it takes until the whole interval is at this share; None
        until it is measured.

        >>> project.accuracy().more_answers(0.99) is None
        True
        """
        if not self.is_measured:
            return None
        return 0 if self.low >= target else self._forecast.answers(self.low, target)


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
    known = np.flatnonzero(snapshot.is_known)
    tally = np.zeros((count, 2, KINDS), int)
    for q, kinds in enumerate(kind.T):
        of_known = np.bincount(kinds[known], minlength=KINDS)
        tally[q] = np.bincount(kinds, minlength=KINDS) - of_known, of_known
    return tally


def _wrong_open(groups: _Groups, chances: Array, clustering: float, questions: int) -> Array:
    """Return [DRAWS, Q] how many of each question's open labels are wrong."""
    of_question = csr_array(
        (groups.counts, (np.arange(len(groups.counts)), groups.columns)),
        shape=(len(groups.counts), questions),
    )
    variance = clustering * (chances * (1 - chances)) @ of_question
    noise = np.random.default_rng(1).standard_normal(variance.shape)
    return np.clip(
        np.round(chances @ of_question + np.sqrt(variance) * noise), 0, of_question.sum(0)
    )


def _share_off(of_parent: Array, of_child: Array) -> float:
    """Return the share of the model's mistakes on a question that switch another off, going by its
    doubts. The arguments [N] are the kinds of their labels."""
    is_open = of_parent < BLANK
    doubts = expit(BIN_LOG_ODDS)[of_parent[is_open]]
    return float(np.average(of_child[is_open] == UNCOUNTED, weights=doubts)) if len(doubts) else 0


def _wrong(snapshot: Snapshot, of_open: Array) -> Array:
    """Return [DRAWS, Q] the wrong labels: the model's `of_open`, and people's. A wrong value also
    spoils the questions that it switches on or off."""
    given, missing = np.zeros((2, *of_open.shape))
    given += sum(each.wrong(of_open.shape[1]) for each in snapshot.slips.every)
    for child, parent in links_of(snapshot.matrix.asked):
        given[:, child] += given[:, parent]
        # What the model has wrongly switched on is in the child's own doubt already.
        share = _share_off(*snapshot.doubts["kind"][:, [parent, child]].T)
        rng = np.random.default_rng(parent)  # one mistake switches off all of a parent's children
        missing[:, child] = rng.binomial(of_open[:, parent].astype(int), share) + missing[:, parent]
    return of_open + given + missing


def _share(right: Array, labels: int, answers: int, checks: int) -> Share:
    low, estimate, high = np.quantile(right / max(1, labels), [0.025, 0.5, 0.975]).tolist()
    return Share(estimate, low, high, int(answers), int(checks))


def measure(project: ProjectStore) -> Accuracy:
    """Estimate the share with the predictions that there are. A case that the model has not seen
    has no labels."""
    return measure_snapshot(Snapshot(project))


def measure_snapshot(snapshot: Snapshot) -> Accuracy:
    matrix, count = snapshot.matrix, len(snapshot.matrix.questions)
    tally = _tally(snapshot)
    kinds = tally.sum(1)
    labels = kinds.sum(1) - kinds[:, UNCOUNTED]
    labelled = labels - kinds[:, BLANK] - kinds[:, DISPUTED]

    columns, is_known, bins = np.nonzero(tally[:, :, : len(BIN_LOG_ODDS)])
    groups = _Groups(columns, is_known == 1, BIN_LOG_ODDS[bins], tally[columns, is_known, bins])
    rates = snapshot.error_rates
    chances = rates.chance_wrong(groups.x, groups.is_known, groups.columns)
    wrong = _wrong(snapshot, _wrong_open(groups, chances, rates.clustering, count))
    right = np.maximum(0, labelled - wrong)
    if empty := snapshot.unseen_empty:
        filled_in = (snapshot.doubts["kind"][empty.is_unseen] < BLANK).sum(0)
        right -= empty.draws(DRAWS)[:, None] * filled_in * right / np.maximum(1, labelled)

    times_asked = (
        1 + (matrix.answers["earlier"] != UNKNOWN) + has_reason(matrix.answers, *LOOKS[1:])
    )
    answers = np.bincount(matrix.answers["column"], times_asked, count)
    checks = np.bincount(matrix.trusted["column"][snapshot.checks], minlength=count)
    ticks = snapshot.ticks
    whole = _share(
        right.sum(1), labels.sum(), *(round((each / ticks).sum()) for each in (answers, checks))
    )
    is_settled = bool(labels.sum()) and not kinds[:, : BLANK + 1].any()
    waiting = _waiting(snapshot)
    is_measured = is_settled or (whole.checks >= FEWEST_CHECKS and not waiting)
    work = Work.of(groups.columns, groups.counts, np.median(chances, axis=0), is_open=True)
    forecast = _forecast(snapshot, work, whole.answers, kinds)
    numbers, settings = int(snapshot.numbers_due.sum()), snapshot.project.learning.settings()
    values, left = [], WhatIsLeft(is_at_target=False, values=[], numbers=numbers, answers=None)
    if is_measured:
        values = count_values(snapshot, wrong, kinds[:, BLANK])
        left = what_is_left(whole.low, values, numbers, forecast, settings)
    trusted = matrix.trusted
    repeated = select(matrix.answers, matrix.answers["earlier"] != UNKNOWN)
    return Accuracy(
        **vars(whole),
        is_measured=is_measured,
        values=values,
        waiting=waiting,
        imported=int((has_reason(trusted, "imported") & ~trusted["is_seconded"]).sum()),
        taken_as_right=_taken_as_right(snapshot, int(kinds[:, ANSWERED].sum())),
        labels=int(labels.sum()),
        disputed=int(kinds[:, DISPUTED].sum()),
        unlabelled=int((labels - labelled).sum()),
        cant_tell=int(np.count_nonzero(matrix.state == np.int8(LabelState.CANT_TELL))),
        by_question={
            question.name: _share(right[:, q], labels[q], answers[q], checks[q])
            for q, question in enumerate(matrix.questions)
            if not question.is_outcome
        },
        second_looks=len(repeated),
        changed=int((repeated["earlier"] != repeated["value"]).sum()),
        left=left,
        _forecast=forecast,
    )


def _taken_as_right(snapshot: Snapshot, answered: int) -> int:
    """Count those of the `answered` labels that neither a second person nor a model of mistakes
    stands behind."""
    matrix = snapshot.matrix
    trusted = select(matrix.trusted, ~matrix.asked.is_outcome[matrix.trusted["column"]])
    measured = sum(len(each.places) for each in snapshot.slips.every)
    return max(0, answered - int(trusted["is_seconded"].sum()) - measured)


def _waiting(snapshot: Snapshot) -> int:
    """Count the cases that a model is still looking at, if they would make any figure too low."""
    matrix = snapshot.matrix
    unseen = int(matrix.is_open[~snapshot.table.is_seen].any(1).sum()) if snapshot.model else 0
    if unseen <= _FEW_UNSEEN * len(matrix.numbers):
        return 0
    return min(unseen, snapshot.predictions.waiting())


def _forecast(snapshot: Snapshot, of_open: Work, so_far: int, kinds: Array) -> Forecast:
    """Return what answers can gain: those to open labels, second looks, and a first look at each
    case that may have nothing to describe. `kinds` [Q, KINDS] counts the labels."""
    project, ticks, count = snapshot.project, snapshot.ticks, len(kinds)
    settings = project.learning.settings()
    work = [of_open, Work.of(np.arange(count), kinds[:, BLANK], 1.0, is_open=True)]
    beyond_reach = np.zeros((DRAWS, count))
    for slips in snapshot.slips.every:
        is_asked = slips.is_worth_a_look(settings.target)
        gains = slips.gains(0.5) * snapshot.stakes[slips.columns]
        work.append(Work.of(slips.columns[is_asked], np.ones(1), gains[is_asked], is_open=False))
        beyond_reach += slips.wrong(count, ~is_asked)
    for place, (columns, counts, gains, is_open) in enumerate(work):
        work[place] = Work(columns, counts / ticks[columns], gains * ticks[columns], is_open)
    if empty := snapshot.unseen_empty:
        cases = empty.is_unseen.sum(keepdims=True)
        work.append(Work.of(np.array([UNKNOWN]), cases, empty.share * count, is_open=False))
    learns = settings.learns and not project.study.design().is_frozen
    labels = max(1, int(kinds[:, :UNCOUNTED].sum()))
    share = np.quantile(beyond_reach.sum(1), UPPER) / labels
    disputed = int(kinds[:, DISPUTED].sum()) / labels
    return Forecast(in_order(work), so_far if learns else None, float(share), disputed)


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
