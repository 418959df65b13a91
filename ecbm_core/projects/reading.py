"""One case as one person has it in front of them."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import NamedTuple

from ecbm_core.errors import ImageError, ModelError
from ecbm_core.explain.summary import summary
from ecbm_core.images.boxes import Box
from ecbm_core.images.levels import FLAT
from ecbm_core.inference.posterior import Posterior
from ecbm_core.networks.specs import Finder
from ecbm_core.projects import labels
from ecbm_core.projects.export_columns import status_of
from ecbm_core.projects.predictions import Observed, Predictions, labels_of
from ecbm_core.projects.questions import CLASS
from ecbm_core.projects.recent import Recent
from ecbm_core.projects.records import Labels, Review
from ecbm_core.projects.turns import Turn
from ecbm_core.projects.vocabulary import Vocabulary, vocabulary_of

_FRAMES = Recent[Box](256)


class Shift(NamedTuple):
    """A probability before any answer, and after this person's."""

    was: float
    now: float


class Reading:
    """`before` and `after` are None where there is no model, or where it can't run. They are in
    the model's names, and all else is in today's."""

    def __init__(
        self,
        predictions: Predictions,
        number: int,
        reviewer: str,
        solver: str | None = None,
        turn: Turn | None = None,
    ) -> None:
        """With a study's `turn`, it holds only what that reader may see."""
        self.project = predictions.project
        self.model = predictions.model
        self.questions = predictions.questions
        self.case = self.project.cases.get(number)
        self.reviews = self.project.reviews.of_case(number)
        self.review = self.reviews.get(reviewer) or Review(reviewer)
        self.turn = turn
        if turn:
            self._restrict(turn)
        self.observed: Observed | None = None
        self.before: Posterior | None = None
        self.after: Posterior | None = None
        self.problem = ""  # why the model says nothing
        if self.model is None:
            return
        # A second reading is for weighing the model's own opinion against the blind answers.
        answers = {} if turn and turn.assignment.reading > 1 else self.review.values
        try:
            observed = predictions.observe(self.case, self.review.crop or self.case.box)
            if observed:
                self.before = observed.given({}, solver)
                self.after = observed.after(answers, self.questions, solver)
                self.observed = observed
        except (ImageError, ModelError) as error:
            self.problem = str(error)

    def _restrict(self, turn: Turn) -> None:
        self.case = turn.as_shown(self.case)
        self.review = replace(self.review, reading=turn.assignment.reading, inferred={})
        self.reviews = {self.review.reviewer: self.review}
        if not turn.shows_model:
            self.model = None

    @cached_property
    def first(self) -> Labels:
        """The model's values before any answer."""
        return labels_of(self.before, self.questions) if self.before else {}

    @cached_property
    def inferred(self) -> Labels:
        return labels_of(self.after, self.questions) if self.after else {}

    @cached_property
    def labels(self) -> Labels:
        """What stands on this person's screen."""
        return labels.own_labels(replace(self.review, inferred=self.inferred))

    @property
    def vocabulary(self) -> Vocabulary:
        assert self.model is not None
        return vocabulary_of(self.model.schema, self.questions)

    @property
    def first_class(self) -> str | None:
        return self.first.get(CLASS, labels.NO_LABEL).value

    @cached_property
    def classes(self) -> dict[str, Shift]:
        """Each class's probability. It is empty where the model knows no classes."""
        if not (self.before and self.after and CLASS in self.vocabulary.source):
            return {}
        was, now = (self.vocabulary.of(CLASS, each) for each in (self.before, self.after))
        return {name: Shift(was[name], now[name]) for name in now}

    @property
    def warnings(self) -> list[str]:
        notes = [f"This image {FLAT}"] if self.project.pictures.is_flat(self.case.image) else []
        if self.before and self.after:
            notes += (self.after if self.vocabulary.is_verbatim else self.before).warnings
        return notes

    @property
    def next_question(self) -> str | None:
        """The most informative of the open concepts that are still asked."""
        if not self.after or self.after.next_question is None:
            return None
        if name := self.vocabulary.question.get(self.after.next_question):
            return name
        unanswered = self.inferred.keys() - {CLASS, *self.review.answers}
        return min(unanswered, key=lambda n: (self.inferred[n].probability, n), default=None)

    @property
    def summary(self) -> str:
        if not (self.model and self.before and self.after and self.vocabulary.is_verbatim):
            return ""
        return summary(self.model.schema, self.before, self.after)

    def seen_box(self, size: tuple[int, int]) -> Box:
        """The part of the image that the model is shown. Round a cell, it may reach beyond it."""
        if self.model and self.model.finder:
            return self._frame(self.model.finder)
        box = self.review.crop or self.case.box
        framing = self.model.manifest.preprocessing if self.model else None
        return framing.box_in(*size, box) if framing else box or (0, 0, *size)

    def _frame(self, finder: Finder) -> Box:
        case, box = self.case, self.review.crop or self.case.box
        if known := _FRAMES.get((case.image, box)):
            return known
        try:
            with self.project.pictures.opened(case.image, case.name) as image:
                return _FRAMES.put((case.image, box), finder.frame(image, box))
        except ImageError:  # `problem` says so
            return box or (0, 0, 1, 1)

    def _prediction(self) -> dict[str, object]:
        if self.after is None:
            return {}
        if self.vocabulary.is_verbatim:
            return self.after.to_dict()
        found = self.vocabulary.probabilities(self.after)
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
        """The review, then what `ecbm predict --json` prints, then this person's log."""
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
            "answered_class": answers.get(CLASS),
            "accepted": {name or "class": label.value for name, label in accepted.items()},
            "predicted_class": self.first_class,
            **self._prediction(),
            "log": [asdict(entry) for entry in log if entry.reviewer == self.review.reviewer],
        }
