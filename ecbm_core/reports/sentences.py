"""What the report says in words. Every statement comes from the record."""

import math
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from ecbm_core.evaluation.agreement import Weights
from ecbm_core.evaluation.intervals import MOST_UNITS, RESAMPLES
from ecbm_core.predictions.models import learned_from_answers
from ecbm_core.predictions.search import count_disputed
from ecbm_core.printing.blocks import percentage
from ecbm_core.records.questions import ANYTHING, CLASS, label_of
from ecbm_core.reports.accuracy import ReferenceAccuracy
from ecbm_core.reports.agreement import AgreementOptions, QuestionAgreement
from ecbm_core.reports.given_values import AnswerMode
from ecbm_core.reports.model_answers import ModelAnswers
from ecbm_core.reports.ratings import FIRST, ReaderRatings
from ecbm_core.reports.results import Results

NO_POSITIVE = (
    "Nobody has named the class to find, so there is no sensitivity, specificity, predictive "
    "value or AUC. Choose it on the Agreement page, or give --positive to ecbm project report."
)
NOT_INDEPENDENT = (
    "The model learned from people's answers, which may include these readers' answers on these "
    "very cases. It is not independent of them, and may do worse on new cases."
)
CROSS_VALIDATED = (
    "The model learned from this project's labels. Each case that it learned from is predicted "
    "here by a fit that left out its patient, in five folds. Its settings, and any threshold, were "
    "chosen on these cases, so it may do a little worse on new ones."
)
_FEW_PATIENTS = 20
_MOST_NAMED = 12
_MODES = {
    "assisted": "The project was set to assisted reading, which shows the model's prediction.",
    "blind": "The study was set to blind reading, in which a reader is shown no prediction, no "
    "reference label and no other reader's answer.",
    "blind then assisted": "The study was set to blind and then assisted reading: a reader first "
    "saw no prediction, reference label or other reader's answer, and then read the case again "
    "with the model's prediction. Both readings were kept.",
}


def percent_down(share: float) -> str:
    """Rounded down, so that it never shows a target which has not been reached."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:.1f}%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def what_counts(counting: AgreementOptions) -> str:
    if counting.accepted_too:
        return (
            "This counts answers and accepted values. Accepted values come from the model, which "
            "flatters the agreement."
        )
    return (
        "This counts only the answers that people gave, and no value that they merely accepted, or "
        "confirmed in a grid."
    )


def agreement_cautions(
    said: ReaderRatings, found: Sequence[QuestionAgreement], reading: int, weights: Weights
) -> Iterator[str]:
    if reading == FIRST and (seen := said.count(AnswerMode.WITH_MODEL, FIRST)):
        yield (
            f"The model's prediction was in view for {counted(seen, 'answer')}. Readers who see "
            "the same suggestion tend to agree more."
        )
    if reading == FIRST and said.unblinded:
        yield (
            f"Left out: {counted(said.unblinded, 'answer')} from outside the study's readings: "
            "from before it began, from somebody who is not its reader, or from after its end."
        )
    if found and not any(each.weights for each in found) and weights != "linear":
        yield f"No question that was compared is ordered, so kappa has no {weights} weights."
    few = [each.question.label for each in found if each.figures.patients < _FEW_PATIENTS]
    if few:
        yield (
            f"Fewer than {_FEW_PATIENTS} patients stand behind the figures for {listed(few)}, so "
            "even the intervals are rough."
        )


def what_it_learned(model: ModelAnswers | None) -> str:
    """Say what the figures are worth of a model that has learned from a project's labels."""
    return CROSS_VALIDATED if model and model.is_cross_validated else NOT_INDEPENDENT


def accuracy_cautions(results: Results, found: ReferenceAccuracy) -> Iterator[str]:
    cases, model = results.cases, results.model
    if results.model_problem:
        yield f"The model is left out. {results.model_problem}"
    if model and found.model:
        if not model.is_independent:
            yield what_it_learned(model)
        best = found.model[0]
        if not best.guessing.is_beaten:
            verdict = best.guessing.compared_with("always guessing the commonest class")
            yield (
                f"The model is {verdict}: "
                f"it is right in {percentage(best.accuracy.value)} of cases, and guessing in "
                f"{percentage(best.guessing.value)}."
            )
        known = {model.model.version, model.model.weights_version}
        if set(results.project.reviews.models_shown()) - known:
            yield "The model's figures are of the present model. Readers were shown another too."
    if model and CLASS in model.outputs.source:
        waiting = int(((cases.references >= 0) & (model.values(CLASS) < 0)).sum())
        if waiting:
            yield f"The model's figures leave out {counted(waiting, 'case')} that it has not seen."
    if cases.foreign_references:
        yield (
            f"The figures leave out {counted(cases.foreign_references, 'case')} whose reference "
            "label is none of the project's classes."
        )
    if found.positive is None:
        yield NO_POSITIVE
        return
    is_positive = cases.references == cases.questions.classes.index(found.positive)
    kinds = {found.positive: is_positive, "another class": (cases.references >= 0) & ~is_positive}
    for kind, among in kinds.items():
        if len(set(cases.patients[among].tolist())) < _FEW_PATIENTS:
            yield (
                f"Fewer than {_FEW_PATIENTS} patients have {kind} as their reference, so even the "
                "intervals are rough."
            )


def methods(
    results: Results, counting: AgreementOptions, accuracy: ReferenceAccuracy | None
) -> str:
    parts = [
        *_material(results),
        *_reading(results),
        *_model(results),
        *_adjudication(results),
        *_agreement(results, counting),
        *(_accuracy(results, accuracy) if accuracy else ()),
        f"The analysis used ECBM {version('ecbm')} and scikit-learn {version('scikit-learn')}.",
    ]
    return " ".join(parts)


def _material(results: Results) -> Iterator[str]:
    cases = results.cases
    yield f"The project held {counted(len(cases), 'case')}."
    if cases.grouped == len(cases) > 0:
        yield f"They came from {counted(cases.patient_count, 'patient')} (or other groups)."
    elif cases.grouped:
        yield (
            f"A patient (or other group) was recorded for {cases.grouped:,} of them; each other "
            f"image was taken as one patient, giving {cases.patient_count:,}."
        )
    else:
        yield "No patients were recorded, so each image was taken as one patient."


def _reading(results: Results) -> Iterator[str]:
    project, said = results.project, results.said(True)
    if not said.readers:
        yield "Nobody has read a case yet."
        return
    answered = (
        q for q in said.cases.questions.everything if q.name in {*said.ratings, *said.numbers}
    )
    asked = list(dict.fromkeys(label_of(question.asked_as) for question in answered))
    asked = asked or [ANYTHING.label]
    days = project.reviews.days_of_reading()
    when = f" from {days[0]} to {days[1]}" if days else ""
    if days and days[0] == days[1]:
        when = f" on {days[0]}"
    yield f"Cases were read by {counted(len(said.readers), 'reader')}{when}, for: {listed(asked)}."
    design = project.study.design()
    if design.mode != "assisted" or project.reviews.models_shown():
        yield _MODES[design.mode]
    if design.has_washout:
        yield (
            f"The second reading came at least {counted(design.washout_days, 'day')} after the "
            "first, and did not show the reader's earlier answers."
        )
    elif design.readings > 1:
        yield "The second reading followed at once, with no washout period."
    if workloads := project.assignments.workloads().values():
        is_all = design.shared_percent == 100
        shared = "each case" if is_all else f"{design.shared_percent}% of the cases"
        rest = "" if is_all else ", and the rest to one"
        overlap = min(design.overlap, len(design.readers))
        finished, assigned = sum(w.finished for w in workloads), sum(w.assigned for w in workloads)
        yield (
            f"The design gave {shared} to {counted(overlap, 'reader')}{rest}, in a random order "
            f"for each reader (seed {design.seed}). Of {counted(assigned, 'assigned reading')}, "
            f"{finished:,} had been finished. Reading time excludes idle time."
        )
        enough = project.assignments.count_cases_with(overlap if is_all else 1)
        if short := len(results.cases) - enough:
            yield (
                f"Of the cases, {short:,} had fewer readers. Nobody was given a case that they had "
                "worked on before the study, and those earlier answers are in no figure."
            )
        if design.hides_names:
            yield "File names were hidden."
    ways = {
        "with no prediction in view": AnswerMode.ALONE,
        "with the model's prediction in view": AnswerMode.WITH_MODEL,
        "with no record of whether a prediction was in view": AnswerMode.NOT_RECORDED,
    }
    given = [
        f"{counted(n, 'answer')} {way}"
        for way, how in ways.items()
        if (n := said.count(how, FIRST))
    ]
    if given:
        yield f"The first readings held {listed(given)}."


def _model(results: Results) -> Iterator[str]:
    project, model = results.project, results.cases.model
    if model:
        yield (
            f"The model was {model.name} (version {model.version}), an energy-based concept "
            f"bottleneck model trained on {model.manifest.data.name}."
        )
        shown = set(project.reviews.models_shown())
        if project.study.design().is_frozen and shown <= {model.version, model.weights_version}:
            yield "The study was set to keep the model unchanged."
        if learned_from_answers(project, model):
            yield what_it_learned(results.model)
    present = (model.version, model.weights_version) if model else ()
    if others := [each for each in project.reviews.models_shown() if each not in present]:
        yield f"Readers were shown the predictions of {counted(len(others), 'earlier model')}."


def _adjudication(results: Results) -> Iterator[str]:
    project = results.project
    if settled := project.adjudications.cases_by_adjudicator():
        by = listed([f"{name} ({counted(n, 'case')})" for name, n in settled.items()])
        yield f"Labels were adjudicated by {by}; the figures use the readers' own answers."
    if disputed := count_disputed(project):
        yield f"Disputes remained open on {counted(disputed, 'case')}."


def _agreement(results: Results, counting: AgreementOptions) -> Iterator[str]:
    if numbers := [question.label for question in results.number_agreement(FIRST)]:
        yield (
            f"Agreement on {listed(numbers)} was measured by the intraclass correlation for the "
            "absolute agreement of single readers, ICC(2,1), with a 95% interval from a jackknife "
            "over patients."
        )
    found = results.agreement(counting, FIRST)
    if not found:
        return
    if any(each.question.is_tick for each in found):
        yield "In a question of several values, each was compared as present or absent."
    if any(each.question.only_if for each in found):
        yield "A conditional question was compared only between readers for whom it applied."
    what = "answers and accepted values" if counting.accepted_too else "answers only"
    yield f"Agreement counted {what}, and left out “can't tell”."
    several = any(each.figures.readers > 2 for each in found)
    mean = ", averaged over the pairs of readers by their shared cases," if several else ""
    yield f"It was measured by Cohen's kappa{mean} and by Krippendorff's alpha."
    if ordered := [each.question.label for each in found if each.weights]:
        yield f"For {listed(ordered)}, kappa had {counting.weights} weights and alpha was ordinal."
    batches = (
        f", in {MOST_UNITS:,} random batches" if results.cases.patient_count > MOST_UNITS else ""
    )
    yield (
        f"Their 95% intervals are t intervals on Fisher's scale, from {RESAMPLES:,} resamples of "
        f"patients{batches}."
    )
    if any(each.figures.same == 1 and each.figures.kappa for each in found):
        yield "Where agreement was perfect, the lower limit is Wilson's, corrected for chance."


def _accuracy(results: Results, found: ReferenceAccuracy) -> Iterator[str]:
    references = results.cases.references
    recorded = f"A reference class was recorded for {counted(int((references >= 0).sum()), 'case')}"
    if found.positive is None:
        yield f"{recorded}."
    else:
        positives = int((references == results.cases.questions.classes.index(found.positive)).sum())
        yield (
            f"{recorded}, of which {positives:,} had the positive class, {found.positive}; all "
            "other classes counted as negative."
        )
    yield (
        "Proportions have Wilson 95% intervals, with Korn and Graubard's effective number of "
        "cases. All intervals allow for several cases from one patient."
    )
    if found.over_readers:
        yield (
            "Readers were treated as fixed, and also as random, by Obuchowski and Rockette's "
            "method with Hillis's degrees of freedom, covariances from a jackknife over patients, "
            "and intervals on the logit scale. For few readers and patients these were widened: "
            "the readers' variance component was kept from falling below 0, and the degrees of "
            "freedom were at most the harmonic mean of the readers' and the patients', weighted "
            "by their shares of the variance."
        )
    elif found.readers:
        yield "Readers were treated as fixed."
    if found.readers and found.positive:
        yield (
            "A reader's AUC is the mean of sensitivity and specificity, with their intervals "
            "squared and added."
        )
    if found.model:
        area = ", and its AUC has DeLong's interval on the logit scale" if found.positive else ""
        point = results.operating_point
        rule = "the median" if results.cases.questions.by_name[CLASS].ordered else "its likeliest"
        rule = "decided by a threshold" if point and point.threshold else rule
        yield f"The model's class was {rule} before any answer{area}."
        if point:
            yield point.in_words()
        if point and point.threshold:
            yield "The cases that it was chosen on are no independent test of that sensitivity."
    if any(each.arm.accepted for each in found.readers):
        yield "A reader who accepted the model's class was counted as having decided on it."
    if found.assistance:
        others = ", sensitivity and specificity, and a t interval for the predictive values"
        yield (
            "The effect of assistance is the paired difference between each reader's two readings "
            f"of a case, with Newcombe's interval for accuracy{others if found.positive else ''}."
        )
