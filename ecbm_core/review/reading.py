"""One case as one person has it in front of them."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import NamedTuple

from ecbm_core.errors import DataError, ImageError, ModelError
from ecbm_core.images.boxes import Box
from ecbm_core.images.levels import FLAT
from ecbm_core.inference.posterior import Posterior
from ecbm_core.model.case import NO_CELL, Case
from ecbm_core.networks.specs import Finder
from ecbm_core.predictions.output_map import OutputMap
from ecbm_core.predictions.predictor import Observed, Predictions, StillLookingError, labels_of
from ecbm_core.predictions.scales import scale_of
from ecbm_core.records import labels
from ecbm_core.records.final_labels import FinalLabels, peoples_labels
from ecbm_core.records.labels import status_of
from ecbm_core.records.questions import CLASS
from ecbm_core.records.reviews import Labels, Review
from ecbm_core.storage.recent import Recent, cached_property
from ecbm_core.studies.turns import Turn

_OFF_THE_SCALE = (
    "On the project's display scale, which the model sees too, this image is almost all one shade. "
    "Light shows it in another window."
)
_FRAMES = Recent[Box](256)


class Shift(NamedTuple):
    """A probability before any answer, and after this person's."""

    was: float
    now: float


class Reading:
    """A case with one person's review, and the model's posteriors `before` and `after` their
    answers. Those two are in the model's own names, and None where no model can run. All else is in
    the form's present names."""

    def __init__(
        self,
        predictions: Predictions,
        number: int,
        reviewer: str,
        solver: str | None = None,
        turn: Turn | None = None,
    ) -> None:
        """With a study's `turn`, it holds only what that reader may see."""
        self._predictions = predictions
        self.project = predictions.project
        self.model = predictions.model
        self.questions = predictions.questions
        self.case = self.project.cases.get(number)
        self.reviews = self.project.reviews.of_case(number)
        self.review = self.reviews.get(reviewer) or Review(reviewer)
        self.turn = turn
        self.solver = solver
        if turn:
            self._restrict(turn)
        self.observed: Observed | None = None
        self.before: Posterior | None = None
        self.after: Posterior | None = None
        self.problem = ""  # why the model says nothing
        self.is_waiting = False  # and that it will soon
        if self.model is None:
            return
        try:
            observed = predictions.observe(self.case, self.review.crop or self.case.box)
            if observed:
                self.before = observed.given({}, solver)
                self.after = observed.after(self._answers_for_model, self.outputs, solver)
                self.observed = observed
        except (ImageError, ModelError) as error:
            self.problem, self.is_waiting = str(error), isinstance(error, StillLookingError)

    def _restrict(self, turn: Turn) -> None:
        self.case = turn.as_shown(self.case)
        turn.check_open()
        self.review = turn.own_review(self.project)
        self.reviews = {self.review.reviewer: self.review}
        if not turn.shows_model:
            self.model = None

    @property
    def is_second_reading(self) -> bool:
        """Whether a study's reader is weighing the model's opinion against their blind answers."""
        return bool(self.turn and self.turn.assignment.reading > 1)

    @property
    def _answers_for_model(self) -> Mapping[str, str | None]:
        return {} if self.is_second_reading else self.review.values

    @property
    def is_unusual(self) -> bool:
        """Whether the model finds the image unlike its training data."""
        return bool(self.observed and self.observed.case.unusual)

    @property
    def lacks_region(self) -> bool:
        """Whether the model learned from regions, and is shown a whole image."""
        return bool(self.observed and self.observed.case.lacks_region)

    @property
    def is_by_gradient(self) -> bool:
        """Whether the probabilities come from Algorithm 1, and so are rough."""
        if not (self.model and self.after):
            return False
        return self.solver == "gradient" or self.model.solver.prior is None

    @property
    def baseline(self) -> Posterior | None:
        """`before`, for comparing concepts with. None if the model knows none of the new class."""
        return self.before if self.after and self.after.is_described else None

    def predicted(self) -> tuple[Case, Posterior]:
        """Return the model's case and `after`, or raise a DataError that says why there is none."""
        if not (self.observed and self.after):
            absent = "This reading is blind." if self.turn else "This project has no model to ask."
            raise DataError(self.problem or absent)
        return self.observed.case, self.after

    @cached_property
    def overruled(self) -> list[str]:
        """The questions whose accepted value stands though the model now says another."""
        return [
            name
            for name, label in labels.accepted(self.review).items()
            if name in self.inferred and self.inferred[name].value != label.value
        ]

    @cached_property
    def first(self) -> Labels:
        """The model's values before any answer."""
        return labels_of(self.before, self.outputs) if self.before else {}

    @cached_property
    def inferred(self) -> Labels:
        return labels_of(self.after, self.outputs) if self.after else {}

    @cached_property
    def labels(self) -> Labels:
        """What stands on this person's screen."""
        return labels.own_labels(self.review, self.inferred, self.questions)

    @cached_property
    def ruled_out(self) -> set[str]:
        """The questions that do not apply, by what this person has said."""
        return labels.ruled_out(self.review, self.questions)

    @property
    def outputs(self) -> OutputMap:
        return self._predictions.outputs

    @cached_property
    def final(self) -> FinalLabels:
        """The case's final labels as far as people decide them. A blind reader must not see
        them."""
        return peoples_labels(self._predictions.statements([self.case.number]))

    @property
    def first_class(self) -> str | None:
        return self.first.get(CLASS, labels.NO_LABEL).value

    @cached_property
    def classes(self) -> dict[str, Shift]:
        """Each class's probability. It is empty where the model knows no classes.

        A class that the person has set is left aside, or it would be certain by definition.
        """
        if not (self.observed and self.before and CLASS in self.outputs.source):
            return {}
        of_concepts = {name: v for name, v in self._answers_for_model.items() if name != CLASS}
        after = self.observed.after(of_concepts, self.outputs, self.solver)
        was, now = (self.outputs.class_probabilities(each) for each in (self.before, after))
        return {name: Shift(was[name], now[name]) for name in now}

    @property
    def warnings(self) -> list[str]:
        pictures, notes = self.project.pictures, []
        if pictures.is_flat(self.case.image):
            notes.append(
                _OFF_THE_SCALE if pictures.summary(self.case.image) else f"This image {FLAT}"
            )
        if self.case.origin == "empty" and not (notes or self.turn):
            notes.append(NO_CELL)
        if self.before and self.after:
            notes += (self.after if self.outputs.is_verbatim else self.before).warnings
        return notes

    @property
    def next_question(self) -> str | None:
        """The most informative of the open concepts that are still asked."""
        if self.turn or not self.after or self.after.next_question is None:
            return None
        name = self.outputs.question.get(self.after.next_question)
        if name and self._can_ask(name):
            return name
        unanswered = filter(self._can_ask, self.inferred.keys() - {CLASS, *self.review.answers})
        return min(unanswered, key=lambda n: (self.inferred[n].probability, n), default=None)

    def _can_ask(self, name: str) -> bool:
        is_off = self.labels.get(name) == labels.NOT_APPLICABLE
        return not (is_off or self.questions.by_name[name].is_outcome)

    def seen_box(self, size: tuple[int, int], *, cropped: bool = True, view: int = 0) -> Box:
        """Return the part of the image that the model is shown. Round a cell, it may reach beyond
        it.

        With `cropped` False, it is the part that the model would be shown without the crop. A
        crop is of the first `view`.
        """
        image, box = self.case.views[view]
        box = (self.review.crop if cropped and not view else None) or box
        if self.model and self.model.finder:
            return self._frame(self.model.finder, image, box)
        framing = self.model.manifest.preprocessing if self.model else None
        return framing.box_in(*size, box) if framing else box or (0, 0, *size)

    def _frame(self, finder: Finder, image_id: str, box: Box | None) -> Box:
        case, pictures = self.case, self.project.pictures
        scale = scale_of(self.project, image_id)
        key = image_id, pictures.stamp(image_id), box, finder.ruler, scale
        if known := _FRAMES.get(key):
            return known
        try:
            with pictures.opened(image_id, case.name) as image:
                return _FRAMES.put(key, finder.frame(image, box, scale))
        except ImageError:  # `problem` says so
            return box or (0, 0, 1, 1)

    def _prediction(self) -> dict[str, object]:
        if self.after is None:
            return {}
        if self.outputs.is_verbatim:
            return self.after.to_dict()
        found = self.outputs.probabilities(self.after)
        concepts = {
            name: {"value": label.value, "probabilities": found[name], "source": label.source}
            for name, label in self.inferred.items()
            if name != CLASS
        }
        return self.after.to_dict() | {
            "class": self.inferred.get(CLASS, labels.NO_LABEL).value,
            "class_probabilities": found.get(CLASS, {}),
            "next_question": self.next_question,
            "warnings": self.warnings,
            "concepts": concepts,
        }

    def to_dict(self) -> dict[str, object]:
        """Return the review, then what `ecbm predict --json` prints, then this person's log."""
        answers = self.review.values
        accepted = labels.accepted(self.review)
        log = self.project.reviews.log(self.case.number)
        return {
            "project": self.project.name,
            "case": self.case.number,
            "image": self.case.name,
            "region": self.case.box,
            "model": self.model and self.model.name,
            "model_version": self.model and self.model.version,
            "reviewer": self.review.reviewer,
            "status": status_of(self.review),
            "note": self.review.note,
            "crop": self.review.crop,
            "answers": {name: value for name, value in answers.items() if name != CLASS},
            "numbers": self.review.measurements,
            "nothing_to_describe": self.review.is_empty,
            "answered_class": answers.get(CLASS),
            "accepted": {name or "class": label.value for name, label in accepted.items()},
            "predicted_class": self.first_class,
            **self._prediction(),
            "log": [asdict(entry) for entry in log if entry.reviewer == self.review.reviewer],
        }
