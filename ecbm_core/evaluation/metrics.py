"""Eqs. 16 to 18, macro-F1, calibration and each value's figures, with 95% intervals.

A share of images gets Wilson's interval, which stays honest near 100%. Everything else gets a
bootstrap over patients, and macro-F1 at least the width that each value's own cases give it.
"""

from collections.abc import Iterable

import numpy as np

from ecbm_core.evaluation import diagnostic, intervals
from ecbm_core.evaluation.diagnostic import against_guessing, question_figures
from ecbm_core.evaluation.intervals import SHARE, SIGNED, Bounds, bootstrapped, ratio, share
from ecbm_core.inference.joint import Labelled
from ecbm_core.inference.outcomes import Outcomes
from ecbm_core.model.report import (
    Bin,
    Calibration,
    ConceptFigures,
    Figure,
    Guessing,
    QuestionFigures,
    Report,
)
from ecbm_core.schema import UNKNOWN, Array, Schema

_RESAMPLES = 200
_BINS = 10


def resamples(patients: Array) -> Array:
    """[R + 1, N] how often each bootstrap sample holds each image; the first row is the data."""
    units = intervals.resampling_units(patients)
    return intervals.draws(units.max() + 1, _RESAMPLES).astype(np.float32)[:, units]


def measure(schema: Schema, chunks: Iterable[Labelled], patients: Array | None = None) -> Report:
    """The figures for predictions without any answer. `patients` are [N], in the chunks' order."""
    outcomes = Outcomes.predicted(chunks)
    images = len(outcomes.classes)
    patients = np.arange(images) if patients is None else intervals.numbered(patients)
    draws = resamples(patients)
    labelled = outcomes.true_concepts != UNKNOWN  # [N, G]
    right = outcomes.concepts == outcomes.true_concepts  # [N, G]
    has_concepts = labelled.any(1)
    has_class = (outcomes.true_classes != UNKNOWN) & schema.has_classes
    class_right = outcomes.classes == outcomes.true_classes

    accuracy = ratio(draws @ right.sum(1), draws @ labelled.sum(1))
    f1 = _macro_f1(schema, draws, outcomes, outcomes.concepts)
    reach = _f1_reach(schema, outcomes, patients)
    by_concept = {}
    for g, name in enumerate(schema.names):
        details = _of_concept(schema, outcomes, patients, g)
        by_concept[name] = ConceptFigures(
            accuracy=details.accuracy if details else None,
            macro_f1=_widened(_score(f1[:, g], patients[labelled[:, g]]), reach[:, [g]], SHARE),
            details=details,
        )
    of_class = question_figures(
        outcomes.true_classes[has_class],
        outcomes.classes[has_class],
        patients[has_class],
        values=len(schema.classes),
        probabilities=outcomes.class_probabilities[has_class],
        with_roc=True,
    )
    guessing = _guessing_concepts(schema, outcomes, patients, draws, f1, reach)
    if of_class:
        guessing["class_accuracy"] = of_class.guessing
    all_right = (right == labelled).all(1)
    return Report(
        images=images,
        concept_accuracy=_score(accuracy, patients[has_concepts]),
        overall_concept_accuracy=share(all_right[has_concepts], patients[has_concepts]),
        class_accuracy=of_class.accuracy if of_class else None,
        macro_f1=_widened(_score(_mean_f1(f1), patients[has_concepts]), reach, SHARE),
        concepts=by_concept,
        confusion=of_class.confusion if of_class else (),
        class_calibration=calibration(
            draws,
            patients,
            outcomes.class_confidence[:, None],
            class_right[:, None],
            has_class[:, None],
        ),
        concept_calibration=calibration(
            draws, patients, outcomes.concept_confidence, right, labelled
        ),
        class_details=of_class,
        guessing=guessing,
    )


def _of_concept(
    schema: Schema, outcomes: Outcomes, patients: Array, g: int
) -> QuestionFigures | None:
    labelled = outcomes.true_concepts[:, g] != UNKNOWN
    return question_figures(
        outcomes.true_concepts[labelled, g],
        outcomes.concepts[labelled, g],
        patients[labelled],
        values=schema.sizes[g],
        probabilities=outcomes.concept_probabilities[:, schema.owner == g][labelled],
    )


def _guessing_concepts(
    schema: Schema, outcomes: Outcomes, patients: Array, draws: Array, f1: Array, reach: Array
) -> dict[str, Guessing]:
    """The concepts' main figures, against always guessing each one's commonest label."""
    truth = outcomes.true_concepts
    labelled = truth != UNKNOWN
    if not labelled.any():
        return {}
    commonest = [diagnostic.commonest(g[g != UNKNOWN]) if g.max() >= 0 else 0 for g in truth.T]
    guesses = np.broadcast_to(commonest, truth.shape)
    right, guessed = outcomes.concepts == truth, guesses == truth
    some = labelled.any(1)
    guessed_f1 = _mean_f1(_macro_f1(schema, draws, outcomes, guesses))
    f1_gain = bootstrapped(_mean_f1(f1) - guessed_f1, patients[some], SIGNED)
    f1_gain = _widened(f1_gain, reach, SIGNED)
    of_label = np.broadcast_to(patients[:, None], truth.shape)[labelled]
    found = {
        "concept_accuracy": against_guessing(right[labelled], guessed[labelled], of_label),
        "overall_concept_accuracy": against_guessing(
            (right == labelled).all(1)[some], (guessed == labelled).all(1)[some], patients[some]
        ),
        "macro_f1": f1_gain and Guessing(value=guessed_f1[0], gain=f1_gain),
    }
    return {name: each.counted(int(some.sum())) for name, each in found.items() if each}


def _score(samples: Array, patients: Array) -> Figure | None:
    """Without one mistake every resample is perfect too, so Wilson's interval stands in."""
    if samples[0] == 1:
        return share(np.ones(len(patients), dtype=bool), patients)
    return bootstrapped(samples, patients, SHARE)


def _mean_f1(f1: Array) -> Array:
    """Over the concepts that have labels."""
    return ratio(np.nansum(f1, 1), np.isfinite(f1).sum(1))


def _macro_f1(schema: Schema, draws: Array, outcomes: Outcomes, said: Array) -> Array:
    """[R + 1, G] the mean F1 of what was `said`, over the values that were labelled or that the
    model predicted. So a guess is scored on the same values as the model."""
    truth = outcomes.true_concepts
    is_label, is_said, is_predicted = (
        schema.one_hot(np.where(truth == UNKNOWN, UNKNOWN, each))
        for each in (truth, said, outcomes.concepts)
    )
    hits = draws @ (is_label & is_said)
    f1 = np.nan_to_num(ratio(2 * hits, draws @ is_label + draws @ is_said))
    occurs = draws @ (is_label | is_predicted) > 0
    return ratio(schema.per_concept(f1), schema.per_concept(occurs.astype(float)))


def _f1_reach(schema: Schema, outcomes: Outcomes, patients: Array) -> Array:
    """Return [2, G] how far below and above each concept's macro-F1 its values' own intervals
    reach, squared and added; NaN without labels. Resampling can't show that for a value which two
    or three patients have.

    A value's F1 is 2s / (1 + s), where s is the share that is right of the cases that are labelled
    or predicted so."""
    truth, squares = outcomes.true_concepts, np.zeros((3, len(schema.owner)))
    is_label = schema.one_hot(truth)
    is_predicted = schema.one_hot(np.where(truth == UNKNOWN, UNKNOWN, outcomes.concepts))
    for k, (has, said) in enumerate(zip(is_label.T, is_predicted.T, strict=True)):
        if right := share((has & said)[has | said], patients[has | said]):
            low, value, high = (2 * s / (1 + s) for s in (right.low, right.value, right.high))
            high = high if has.any() else 1  # nothing shows how well it would be found
            squares[:, k] = (value - low) ** 2, (high - value) ** 2, 1
    sums = schema.per_concept(squares)
    return ratio(np.sqrt(sums[:2]), sums[2])


def _widened(figure: Figure | None, reach: Array, bounds: Bounds) -> Figure | None:
    """Widen the interval of a mean over concepts to at least what their `_f1_reach` gives it."""
    if figure is None:
        return None
    below, above = np.sqrt(np.nansum(reach**2, 1)) / np.isfinite(reach).sum(1)
    low, high = np.clip([figure.value - below, figure.value + above], *bounds)
    return Figure(value=figure.value, low=min(figure.low, low), high=max(figure.high, high))


def calibration(
    draws: Array, patients: Array, confidence: Array, right: Array, labelled: Array
) -> Calibration:
    """Accuracy by confidence. `draws` are the `resamples` of `patients`, and the other arguments
    are [N, any number of predictions per image].

    The error sums the sizes of the bins' gaps, so noise alone raises it. Its interval reaches as
    far as resampling moves those gaps in all, which holds 0 for a calibrated model.
    """
    bin_of = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    of_label = np.broadcast_to(patients[:, None], right.shape)
    bins, gaps = [], []
    for b in range(_BINS):
        inside = labelled & (bin_of == b)
        if accuracy := share(right[inside], of_label[inside]):
            mean = confidence[inside].mean()
            bins.append(Bin(confidence=mean, accuracy=accuracy, count=inside.sum()))
            gaps.append(draws @ ((confidence - right) * inside).sum(1))
    if not bins:
        return Calibration(error=None, bins=())
    shares = ratio(np.array(gaps), draws @ labelled.sum(1))
    value = float(np.abs(shares[:, 0]).sum())
    reach = np.nanquantile(np.abs(shares - shares[:, :1]).sum(0), 0.975)
    error = Figure(value=value, low=max(0, value - reach), high=min(1, value + reach))
    return Calibration(error=error, bins=tuple(bins))
