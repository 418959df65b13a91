"""The one policy of labelling: which round comes next.

Any second opinions that the project wants come first, then whole images, and then random checks at
a steady share. Otherwise the round is whichever puts the most labels right for each second of this
person's time: a grid, single questions, or second looks. Gains are taken at the worse end of their
intervals, since that end decides when one can stop, and so what is unknown about the model or the
person gets asked.
"""

import math

import numpy as np

from ecbm_core.labelling.accuracy import measure_snapshot
from ecbm_core.labelling.calibration import UPPER, log_odds
from ecbm_core.labelling.choosing import Chooser, Pick
from ecbm_core.labelling.pace import SCREEN_SECONDS, seconds_for_answers
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.labelling.stopping import WhatIsLeft
from ecbm_core.records.conditions import dependences_of
from ecbm_core.schema import Array

_FEWEST_CHECKS = 6  # random checks or second looks that must be due to get a round of their own
_WHOLE_ANSWERS = 12  # in a round of whole images
_FAR = 2  # times the wrong labels that the target allows, by the model's own doubts
_MUCH_QUICKER = 2  # if a tile is so many times as quick, single questions are not considered


def left_if_near(snapshot: Snapshot) -> WhatIsLeft | None:
    """Return what is left to do; None while the target is far, which saves measuring."""
    project, is_open = snapshot.project, snapshot.matrix.is_open
    target = project.learning.settings().target
    doubt = np.einsum("nq,nq->", snapshot.worth, is_open)
    was_near = any(point.estimate >= target for point in project.curve()[-1:])
    is_near = was_near or doubt <= _FAR * (1 - target) * is_open.size
    return measure_snapshot(snapshot).left if is_near and is_open.size else None


def choose_round(chooser: Chooser, size: int, left: WhatIsLeft | None) -> list[Pick]:
    """Pick up to about `size` questions of one kind; none if nothing is worth asking."""
    questions = chooser.snapshot.matrix.questions
    if not questions:
        return chooser.take(chooser.measurements(size))
    opinions = chooser.second_opinions(math.ceil(size / 2))
    if len(opinions) >= min(_FEWEST_CHECKS, math.ceil(size / 2)):
        return chooser.take(opinions)
    if chooser.wants_whole():
        picks = chooser.whole(math.ceil(min(size, _WHOLE_ANSWERS) / len(questions)))
        if picks:
            return chooser.take(picks)
    due = chooser.checks_due(size)
    is_time_for_checks = chooser.last_reason != "check" and due >= min(_FEWEST_CHECKS, size // 2)
    if is_time_for_checks and (picks := chooser.checks(due)):
        return chooser.take(picks)
    is_at_target = bool(left and left.is_at_target)
    if left and is_at_target:  # what else stands in the way of stopping comes first
        if picks := chooser.measurements(size):
            return chooser.take(picks)
        for value in left.values:
            among = _columns_for(chooser.snapshot, value.column)
            if picks := _best(chooser, size, among) or chooser.last_looks(size, among):
                return chooser.take(picks)
    among = np.ones(len(questions), bool)
    picks = _best(chooser, size, among) or chooser.measurements(size)
    is_done = is_at_target or (left and left.answers == 0)
    return chooser.take(picks if picks or is_done else chooser.last_looks(size, among))


def _columns_for(snapshot: Snapshot, column: int) -> Array:
    """Return [Q] the question in a column, with all its ticks, and those that it waits for."""
    asked = snapshot.matrix.asked
    is_wanted, question = np.zeros(len(asked), bool), snapshot.matrix.questions[column]
    while True:
        is_wanted[asked.columns_asked_with(question)] = True
        if (condition := dependences_of(asked).get(question.name)) is None:
            return is_wanted
        question = condition.parent


def _best(chooser: Chooser, size: int, among: Array) -> list[Pick]:
    """Return the round that gains the most for each second, on the questions `among` [Q]; none if
    they have no open label."""
    snapshot, few = chooser.snapshot, math.ceil(size / 2)
    if not (grid := chooser.grid(size, among)):
        return []
    alone, as_tile = seconds_for_answers(snapshot.matrix, chooser.person)
    slips = snapshot.slips.by_person.get(chooser.person)
    noticed = 1 - slips.overlooks if slips else 1
    of_grid = noticed * _gain(snapshot, grid) / (SCREEN_SECONDS + len(grid) * as_tile)
    is_grid_best = len(grid) == size and noticed * alone > _MUCH_QUICKER * as_tile
    singles = [] if is_grid_best else chooser.singles(few, among)
    of_singles = _gain(snapshot, singles) / (SCREEN_SECONDS + len(singles) * alone)
    rate = max(of_grid, of_singles)

    # Looks that measure a person keep up with their work, since they may leave at any time.
    is_due = bool(slips and slips.looks_due - chooser.taken["again"] >= _FEWEST_CHECKS)
    looks, gain = chooser.second_looks(few, among, 0 if is_due else rate * alone)
    audits = chooser.audits(few - len(looks), besides=looks)
    is_better = gain / (SCREEN_SECONDS + len(looks) * alone) > rate
    if (looks and (is_due or is_better)) or len(audits) >= min(_FEWEST_CHECKS, few):
        return chooser.shuffled(looks + audits)  # so that nobody can tell which are doubted
    return grid if of_grid >= of_singles else singles


def _gain(snapshot: Snapshot, picks: list[Pick]) -> float:
    """Return how many of these open labels may be wrong, going by the random checks."""
    rows, columns = np.array([pick[:2] for pick in picks], int).reshape(-1, 2).T
    x, is_known = log_odds(snapshot.worth[rows, columns].astype(float)), snapshot.is_known[rows]
    chances = snapshot.error_rates.chance_wrong(x, is_known, columns)
    return float(np.quantile(chances.sum(1), UPPER))
