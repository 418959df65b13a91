"""Answers that may be slips of the hand or the eye, and how many slips there seem to be."""

import numpy as np

from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import has_reason, person_key, select

_SURPRISING = 0.15  # a model that had not seen the answer gave it less than this
_CONFIDENT = 0.9
_AUDITED = 0.04  # the share of the values left standing in a grid that are asked again, at random
_OVERLOOKED = (0.2, 10.0)  # a Beta prior on the share of those that are wrong
_UNCOMPARED = 0.3  # the share of imported labels that may be wrong, until a model has a view
_RECENT = 30  # second looks, by which the worth of another is judged


def suspects(snapshot: Snapshot) -> Array:
    """Return the surprising answers that nobody has looked at twice, the most surprising first."""
    trusted, guesses = snapshot.matrix.trusted, snapshot.guesses
    is_surprising = (guesses["of_answer"] < _SURPRISING) & (guesses["value"] != trusted["value"])
    # A correction on the Review page, made against the model's value, is meant.
    was_asked = ~has_reason(trusted, "own", "bulk", "imported")
    is_once = trusted["is_single"] & (trusted["earlier"] == UNKNOWN)
    found = np.flatnonzero(is_once & is_surprising & was_asked)
    return trusted[found[np.argsort(guesses["of_answer"][found])]]


def changed(snapshot: Snapshot) -> int:
    """Count the answers that a second look has changed."""
    answers = snapshot.matrix.answers
    return int(((answers["earlier"] != UNKNOWN) & (answers["earlier"] != answers["value"])).sum())


def chance_of_change(snapshot: Snapshot) -> float:
    """Return the chance that a second look puts an answer right, going by the latest ones."""
    answers = snapshot.matrix.answers
    repeated = select(answers, answers["earlier"] != UNKNOWN)
    latest = repeated[np.argsort(repeated["time"])[-_RECENT:]]
    return ((latest["earlier"] != latest["value"]).sum() + 1) / (len(latest) + 3)


def remaining_share(snapshot: Snapshot, draws: int) -> Array:
    """Return [draws] the share of answers that are slips still. It is 0 until a second look finds
    one.

    Where the model is confident nearly every slip is surprising, so those answers give the rate.
    """
    trusted, guesses = snapshot.matrix.trusted, snapshot.guesses
    was_repeated = trusted["earlier"] != UNKNOWN
    was_changed = was_repeated & (trusted["earlier"] != trusted["value"])
    first_values = np.where(was_repeated, trusted["earlier"], trusted["value"])
    is_confident = guesses["probability"] >= _CONFIDENT
    surprising = is_confident & (first_values != guesses["value"])
    repeated, found = (surprising & was_repeated).sum(), (surprising & was_changed).sum()
    if not found:
        return np.zeros(draws)
    rng = np.random.default_rng(0)
    are_surprising = rng.beta(surprising.sum(), (is_confident & ~surprising).sum() + 1, draws)
    are_slips = rng.beta(found, repeated - found + 1, draws)
    return np.maximum(0, are_surprising * are_slips - was_changed.mean())


def _confirmed_in_grids(snapshot: Snapshot) -> tuple[Array, Array]:
    """Return the answers that confirmed a grid's value: those given once, and those asked again."""
    left = select(snapshot.matrix.answers, snapshot.matrix.answers["was_left"])
    was_repeated = left["earlier"] != UNKNOWN
    return select(left, ~was_repeated), select(left, was_repeated)


def audits_due(snapshot: Snapshot, reviewer: str, rng: np.random.Generator) -> Array:
    """Return some of the values that this person confirmed in a grid. A mistake that they
    overlooked there surprises no model, so only chance can find it."""
    once, again = (
        select(each, each["reviewer"] == person_key(reviewer))
        for each in _confirmed_in_grids(snapshot)
    )
    due = int(_AUDITED * (len(once) + len(again))) - len(again)
    return once[rng.choice(len(once), min(len(once), max(0, due)), replace=False)]


def overlooked(snapshot: Snapshot, draws: int) -> Array:
    """Return [draws, Q] how many of the values that were confirmed in a grid are wrong."""
    once, again = _confirmed_in_grids(snapshot)
    found = (again["earlier"] != again["value"]).sum()
    wrong, right = _OVERLOOKED
    shares = np.random.default_rng(2).beta(wrong + found, right + len(again) - found, draws)
    return shares[:, None] * np.bincount(once["column"], minlength=len(snapshot.matrix.questions))


def unchecked_imports(snapshot: Snapshot) -> Array:
    """Return which of `matrix.trusted` are imported labels that nobody else has given or
    settled."""
    trusted = snapshot.matrix.trusted
    return has_reason(trusted, "imported") & trusted["is_single"]


def wrong_imports(snapshot: Snapshot, draws: int) -> Array:
    """Return [draws, Q] how many imported labels are wrong. Nothing measures that, so it is any
    share from none up to that at which a model that did not see them disagrees with them."""
    trusted, guessed, is_imported = (
        snapshot.matrix.trusted,
        snapshot.guesses["value"],
        unchecked_imports(snapshot),
    )
    size, is_guessed = len(snapshot.matrix.questions), is_imported & (guessed != UNKNOWN)
    imported, compared, differing = (
        np.bincount(trusted["column"][each], minlength=size)
        for each in (is_imported, is_guessed, is_guessed & (guessed != trusted["value"]))
    )
    shares = np.random.default_rng(5).uniform(-0.1, 1, draws).clip(0)  # so that none is plausible
    return shares[:, None] * imported * (differing + _UNCOMPARED) / (compared + 1)
