"""Whether the class's probabilities hold after answers, and where their evidence comes from."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import log_softmax

from ecbm_core.data.dataset import Dataset
from ecbm_core.evaluation.intervals import POSITIVE, bootstrapped, numbered, share
from ecbm_core.evaluation.metrics import calibration, resamples
from ecbm_core.model.report import SURE, AfterAnswers
from ecbm_core.networks.solver import Solver
from ecbm_core.schema import UNKNOWN, Array

Answered = Literal["none", "half", "all"]
_SHARES: dict[Answered, float] = {"none": 0.0, "half": 0.5, "all": 1.0}


class _Beliefs(NamedTuple):
    """What a model believes of the class of N images."""

    log_p: Array  # [len(_SHARES), N, Y] with each share of the concepts answered
    usual: Array  # [N, Y] the log odds before any evidence, from an average image's class energy
    direct: Array  # [N, Y] what the image's own class energy adds to those


def revealed(concepts: Array, part: float, seed: int) -> Array:
    """Return the labels [B, G] with a random `part` of each row's kept, and the rest UNKNOWN.
    With one seed, a larger part keeps all that a smaller one does."""
    is_labelled = concepts != UNKNOWN
    keys = np.random.default_rng(seed).random(concepts.shape) + ~is_labelled
    rank = keys.argsort(1).argsort(1)
    return np.where(rank < np.ceil(part * is_labelled.sum(1))[:, None], concepts, UNKNOWN)


def _beliefs(parts: Iterable[tuple[Solver, Dataset]]) -> _Beliefs:
    """Run exact solvers on their held-out images, with the true concepts as answers."""
    log_p: list[Array] = []
    usual, direct = [], []
    for solver, data in parts:
        assert solver.prior is not None
        for chunk in solver.chunks(data):
            askable = np.where(solver.schema.is_outcome, UNKNOWN, chunk.concepts)
            answers = [revealed(askable, part, len(log_p)) for part in _SHARES.values()]
            log_p.append(log_softmax([chunk.joint.log_prob(each) for each in answers], 2))
        e_class, e_concept = solver.image_energies(data.vectors)
        average = e_class.mean(0, keepdims=True)
        blank = solver.prior.joint(solver.schema, average, np.zeros_like(e_concept[:1]))
        usual.append(blank.log_prob(blank.no_answers()).repeat(len(data), 0))
        direct.append(average - e_class)
    return _Beliefs(np.concatenate(log_p, 1), np.concatenate(usual), np.concatenate(direct))


def _share_from_image(log_p: Array, usual: Array, direct: Array) -> float:
    """Return the share of the evidence for the class that the image gives directly.

    An image's log odds of the likeliest class against the runner-up have three parts: the `usual`
    ones, the `direct` ones, and the rest, which comes through the concepts. The share is the total
    size of the second over that of the last two. The arguments are [N, Y].
    """
    rivals = np.argsort(log_p, axis=1)[:, -2:]
    of_image, of_concepts = (
        np.abs(np.diff(np.take_along_axis(part, rivals, 1))).sum()
        for part in (direct, log_p - usual - direct)
    )
    return float(of_image / max(of_image + of_concepts, 1e-12))


def after_answers(
    parts: Sequence[tuple[Solver, Dataset]], patients: Array | None = None
) -> tuple[AfterAnswers, ...]:
    """Measure the class with none, half and all of the true concepts given. All three rest on the
    same images: those that have a class and a concept. `patients` are [N], in the parts' order."""
    is_used = np.concatenate([_has_class_and_concept(data) for _, data in parts])
    if not (parts[0][0].schema.has_classes and is_used.any()):
        return ()
    beliefs = _beliefs(parts)
    truth = np.concatenate([data.classes for _, data in parts])[is_used]
    patients = np.flatnonzero(is_used) if patients is None else numbered(patients[is_used])
    draws = resamples(patients)

    def figures(answered: Answered, log_p: Array) -> AfterAnswers:
        shown = parts[0][0].schema.best_class(np.exp(log_p))
        confidence, is_right = np.exp(log_p[np.arange(len(truth)), shown]), shown == truth
        losses = -log_p[np.arange(len(truth)), truth]
        accuracy = share(is_right, patients)
        log_loss = bootstrapped(draws @ losses / draws.sum(1), patients, POSITIVE)
        assert accuracy and log_loss
        everything = np.ones((len(truth), 1), bool)
        return AfterAnswers(
            answered=answered,
            images=len(truth),
            accuracy=accuracy,
            log_loss=log_loss,
            calibration=calibration(
                draws, patients, confidence[:, None], is_right[:, None], everything
            ),
            sure=(confidence > SURE).sum(),
            sure_and_wrong=(confidence[~is_right] > SURE).sum(),
            from_image=_share_from_image(log_p, beliefs.usual[is_used], beliefs.direct[is_used]),
        )

    return tuple(map(figures, _SHARES, beliefs.log_p[:, is_used]))


def _has_class_and_concept(data: Dataset) -> Array:
    return (data.classes != UNKNOWN) & (data.concepts != UNKNOWN).any(1)
