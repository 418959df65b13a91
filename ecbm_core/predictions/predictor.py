"""What a project's model makes of its cases, and keeping the stored predictions up to date."""

import threading
import time
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from ecbm_core.errors import EcbmError, ImageError, ModelError
from ecbm_core.images.boxes import Box
from ecbm_core.inference.posterior import Posterior
from ecbm_core.model.case import Case, of_another_class
from ecbm_core.model.model import Model
from ecbm_core.networks.batch import features_of
from ecbm_core.predictions import models
from ecbm_core.predictions.vocabulary import vocabulary_of
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records import labels, wording
from ecbm_core.records.cases import CaseRecord, Mark
from ecbm_core.records.form import CLASS, Form
from ecbm_core.records.reviews import Labels, Review
from ecbm_core.schema import Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore

_BATCH = 32  # cases to a transaction
_RETRY_SECONDS = 30  # before a model that could not be loaded is tried again


class Observed:
    """A case as one model sees it, with the posteriors that were last asked of it."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self._posteriors = Recent[Posterior](4)

    def given(self, answers: Mapping[str, str | None], solver: str | None = None) -> Posterior:
        """Answers that the model has no word for are left out."""
        key = frozenset(answers.items()), solver
        posterior = self._posteriors.get(key)
        if posterior is None:
            schema = self.case.model.schema
            known_class = answers.get(CLASS) if answers.get(CLASS) in schema.classes else None
            posterior = self.case.posterior(
                schema.known(answers), known_class=known_class, solver=solver
            )
        return self._posteriors.put(key, posterior)

    def after(
        self, answers: Mapping[str, str | None], asked: Form, solver: str | None = None
    ) -> Posterior:
        """`given`, for answers in today's names, which need not be the model's."""
        model = self.case.model
        vocabulary = vocabulary_of(model.schema, asked)
        told = vocabulary.for_model(answers)
        is_stranger = answers.get(CLASS) and not vocabulary.models_values(CLASS, answers[CLASS])
        if is_stranger and model.manifest.advice.undescribed:
            return of_another_class(self.case, model.schema.known(told), solver)
        return self.given(told, solver)

    def labels(self, answers: Mapping[str, str | None], asked: Form) -> Labels:
        return labels_of(self.after(answers, asked), asked)


@lru_cache(maxsize=16)
def labels_of(posterior: Posterior, asked: Form) -> Labels:
    """In today's names. One click asks for these several times, so callers share the result, and
    must not change it."""
    return vocabulary_of(posterior.joint.schema, asked).labels(posterior)


_ON_SCREEN = Recent[Observed](32)  # the cases that people have open
_BACKBONE = threading.Lock()  # so that two requests for one case share one pass
_FAILURES: dict[str, tuple[float, ModelError]] = {}  # by model version


def seen_box(case: CaseRecord, reviews: Iterable[Review]) -> Box | None:
    """What the model is shown for the case as a whole: the latest crop, else its own extent."""
    cropped = [review for review in reviews if review.crop]
    return max(cropped, key=lambda review: review.at).crop if cropped else case.box


class Predictions:
    """A project with the model that helps it now. Make one for each request or batch."""

    def __init__(self, project: ProjectStore, model: Model | None = None) -> None:
        """Give a `model` only to compute features with it."""
        self.project = project
        self.model = model or models.current(project)
        self.questions = project.record().questions.asked_with(self.model)
        self.version = self.model.version if self.model else ""
        self._at_hand = Recent[Observed](4)

    def is_current(self, version: str) -> bool:
        return version == self.version or bool(self.model and version == self.model.weights_version)

    def load_model(self) -> None:
        """Raises a ModelError if it can't run. This may take seconds, so do it outside a
        transaction."""
        self.load_backbone()
        if self.model:
            _ = self.model.solver

    def load_backbone(self) -> None:
        if self.model is None:
            return
        failed_at, error = _FAILURES.get(self.version, (0.0, None))
        if error and time.monotonic() - failed_at < _RETRY_SECONDS:
            raise ModelError(str(error))
        try:
            _ = self.model.preprocessing, self.model.extractor
        except ModelError as failure:
            _FAILURES[self.version] = time.monotonic(), failure
            raise

    def warm_up(self) -> None:
        """Load the energies now, if cases have predictions, and not within a transaction."""
        unpredicted = labels.model_mark("", self.questions).name
        if self.model and self.project.search.counts("model").keys() - {"", unpredicted}:
            with suppress(ModelError):
                _ = self.model.solver.prior

    def _key(self, case: CaseRecord, box: Box | None) -> Hashable:
        return self.version, case.image, self.project.pictures.stamp(case.image), box

    def stored(self, case: CaseRecord, box: Box | None) -> Observed | None:
        """The case, if its features are known. The backbone does not run."""
        if self.model is None:
            return None
        key = self._key(case, box)
        observed = _ON_SCREEN.get(key) or self._at_hand.get(key)
        if observed is None:
            features = self.project.cases.features(case.number, box, self.model.features_key)
            if features is not None:
                known = Case(self.model, features, is_whole=box is None)
                observed = self._at_hand.put(key, Observed(known))
        return observed

    def observe(self, case: CaseRecord, box: Box | None) -> Observed | None:
        """For a case that somebody has open. The backbone runs if it must."""
        if self.model is None:
            return None
        key = self._key(case, box)
        if observed := self.stored(case, box):
            return _ON_SCREEN.put(key, observed)
        self.load_model()
        with _BACKBONE:
            if observed := _ON_SCREEN.get(key):
                return observed
            (features,) = self.model.extractor(self._pixels((case, box))[None])
            return _ON_SCREEN.put(key, Observed(Case(self.model, features, is_whole=box is None)))

    def _pixels(self, part: tuple[CaseRecord, Box | None]) -> Array:
        assert self.model is not None
        case, box = part
        with self.project.pictures.opened(case.image, case.name) as image:
            return self.model.preprocessing.pixels(image, box)

    def _usable(self, case: CaseRecord, box: Box | None) -> Observed | None:
        """A model that can't run must not keep an answer from being saved."""
        observed = self.stored(case, box)
        if observed is None:
            return None
        try:
            observed.given({})
        except EcbmError:
            return None
        return observed

    def _keep_features(self, case: CaseRecord, box: Box | None, observed: Observed | None) -> None:
        """They may be only in memory, from a page that has this image open. The case is stored."""
        if observed and self.model:
            key = self.model.features_key
            self.project.cases.save_features(case.number, box, key, observed.case.features)

    def save(
        self,
        case: CaseRecord,
        reviews: Mapping[str, Review],
        stored: Mapping[str, Review],
        *,
        last_try: bool = False,
    ) -> None:
        """Within a transaction: write a case and its reviews, with all that follows from them.

        `stored` are the reviews as they were read. A case whose features are not known is left
        for `refresh`, unless this is the `last_try`.
        """
        record = self.project.record()
        questions = record.questions  # an answer may just have changed them
        asked = questions.asked_with(self.model)
        is_outdated = self._has_missed_an_edit(case, questions)
        is_predicted = True
        everyone = []
        for review in reviews.values():
            before = stored.get(review.reviewer)
            is_fresh = self.is_current(review.model_version) and not is_outdated
            today = review if review is before else wording.review_today(review, questions)
            everyone.append(today)
            if review is not before or not is_fresh:
                observed = self._usable(case, review.crop or case.box)
                self._keep_features(case, review.crop or case.box, observed)
                is_predicted = is_predicted and observed is not None
                inferred = observed.labels(today.values, asked) if observed else {}
                version = self.version if observed else ""
                updated = replace(review, inferred=inferred, model_version=version)
                self.project.reviews.save(case.number, updated, before)
        box = seen_box(case, everyone)
        observed = self._usable(case, box)
        settled = self._settled(case, questions)
        known = labels.agreed_answers(everyone) | {n: each.value for n, each in settled.items()}
        inferred = observed.labels(known, asked) if observed else {}
        case = replace(
            case,
            labels=labels.final_labels(everyone, inferred) | settled,
            model_version=self.version if last_try or (observed and is_predicted) else "",
            confidence=observed.given({}).confidence if observed else 1.0,
            unusual=bool(observed and observed.case.unusual),
        )
        needed = self.project.needed_questions(record)
        marks = labels.marks_of(case, everyone, questions, needed)
        if observed and observed.case.lacks_region:
            marks.add(Mark("warning", labels.NO_REGION))
        self.project.cases.save(case, marks)
        self._keep_features(case, box, observed)

    def _settled(self, case: CaseRecord, questions: Form) -> Labels:
        if not labels.is_adjudicated(case):  # which spares most clicks a query
            return {}
        given = self.project.adjudications.of_case(case.number)
        return labels.settled_labels(wording.settlements_today(given, questions))

    def _has_missed_an_edit(self, case: CaseRecord, questions: Form) -> bool:
        if not questions.edition:
            return False
        mark = labels.model_mark(case.model_version, questions)
        return mark not in self.project.cases.marks(case.number)

    def resave(self, case: CaseRecord, *, last_try: bool = False) -> None:
        """`save`, where no review has changed."""
        reviews = self.project.reviews.of_case(case.number)
        self.save(case, reviews, reviews, last_try=last_try)

    def waiting(self) -> int:
        """How many cases have no prediction from this model, for today's questions, yet."""
        return sum(self._stale().values())

    def _stale(self) -> dict[str, int]:
        """How many cases have each `model` mark that is not the present one."""
        questions = self.project.record().questions
        versions = (self.version, self.model.weights_version) if self.model else ("",)
        current = {labels.model_mark(version, questions).name for version in versions}
        counts = self.project.search.counts("model")
        return {name: n for name, n in counts.items() if name not in current}

    def refresh(self, progress: Progress = silent) -> None:
        """Predict every case that is waiting. The backbone runs only where it has changed."""
        total, done = self.waiting(), 0
        while done < total and (count := self.refresh_some(_BATCH)):
            done += count
            progress(Step("Predicting", min(done, total), total))

    def refresh_some(self, limit: int) -> int:
        """Returns how many were predicted. One whose image is gone counts, with no prediction."""
        models.take_up_successor(self.project, self.model)
        search = self.project.search
        stale = list(self._stale())
        cases = search.with_mark(Mark("model", stale[0]), limit) if stale else []
        if not cases:
            return 0
        if self.model:
            _ = self.model.solver.prior
        computed = self._compute_features(cases)
        with self.project.writing():
            for number in (case.number for case in cases):
                case = self.project.cases.find(number)  # it may have changed or gone meanwhile
                if case is None:
                    continue
                self._save_features(number, computed)
                self.resave(case, last_try=True)
        return len(cases)

    def store_features(self, cases: list[CaseRecord]) -> None:
        """Compute those that these cases lack, and predict nothing."""
        computed = self._compute_features(cases)
        with self.project.alone():
            for number in computed:
                if self.project.cases.find(number):
                    self._save_features(number, computed)

    def _save_features(self, number: int, computed: dict[int, dict[Box | None, Array]]) -> None:
        for box, features in computed.get(number, {}).items():
            assert self.model is not None
            self.project.cases.save_features(number, box, self.model.features_key, features)

    def _compute_features(self, cases: list[CaseRecord]) -> dict[int, dict[Box | None, Array]]:
        if self.model is None:
            return {}
        needed = []
        computed: dict[int, dict[Box | None, Array]] = {}
        for case in cases:
            reviews = self.project.reviews.of_case(case.number).values()
            boxes = {seen_box(case, reviews), *(review.crop or case.box for review in reviews)}
            for box in boxes:
                if observed := self.stored(case, box):  # perhaps only in memory
                    computed.setdefault(case.number, {})[box] = observed.case.features
                else:
                    needed.append((case, box))
        if not needed:
            return computed
        self.load_backbone()
        extractor = self.model.extractor
        for (case, box), features in features_of(lambda: extractor, needed, self._pixels):
            if not isinstance(features, ImageError):
                computed.setdefault(case.number, {})[box] = features
        return computed
