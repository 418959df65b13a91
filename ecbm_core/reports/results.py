"""A project's figures as of one revision. Each is worked out when it is first asked for."""

from functools import cache

from ecbm_core.errors import ModelError
from ecbm_core.evaluation.diagnostic import question_figures
from ecbm_core.evaluation.intraclass import NumberAgreement
from ecbm_core.forms.positive_class import positive_class
from ecbm_core.model.report import QuestionFigures
from ecbm_core.predictions import models
from ecbm_core.records.questions import Question
from ecbm_core.reports import accuracy, agreement
from ecbm_core.reports.accuracy import ReferenceAccuracy
from ecbm_core.reports.agreement import AgreementOptions, QuestionAgreement
from ecbm_core.reports.model_answers import ModelAnswers
from ecbm_core.reports.ratings import ReaderRatings, ReportCases, read_ratings
from ecbm_core.reports.truth import Truth
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.project import ProjectStore


class Results:
    def __init__(self, project: ProjectStore) -> None:
        self.project = project
        models.mark_by_pixels(project)
        with project.snapshot() as snapshot:
            self.cases = ReportCases(snapshot)
            named = positive_class(snapshot)
            self.operating_point = models.operating_point(snapshot)
        self.positive = named if named in self.cases.questions.classes else None
        self.model_problem = ""  # why `model` is None, though the project has one
        # Each object keeps its own results, and they go with it.
        self.said = cache(self._said)
        self.agreement = cache(self._agreement)
        self.number_agreement = cache(self._number_agreement)
        self.accuracy = cache(self._accuracy)

    def _said(self, accepted_too: bool) -> ReaderRatings:
        return read_ratings(self.project, self.cases, accepted_too=accepted_too)

    def _agreement(self, counting: AgreementOptions, reading: int) -> list[QuestionAgreement]:
        return agreement.compare(self.said(counting.accepted_too), counting.weights, reading)

    def _number_agreement(self, reading: int) -> dict[Question, NumberAgreement]:
        has_numbers = bool(self.cases.questions.numbers)
        return agreement.compare_numbers(self.said(False), reading) if has_numbers else {}

    @property
    def has_references(self) -> bool:
        return bool((self.cases.references >= 0).any())

    def _accuracy(self, positive: str | None) -> ReferenceAccuracy | None:
        """Return the figures against the reference labels; None if no case has one. `positive`
        takes the place of the project's positive class."""
        questions = self.cases.questions
        if positive is not None:
            positive = questions.find("class").find_value(positive)
        if not self.has_references:
            return None
        return accuracy.measure(self.said(True), self.model, positive or self.positive)

    @cached_property
    def model(self) -> ModelAnswers | None:
        """The model's predictions; None if it can't run, so the readers still get figures."""
        if self.cases.model is None:
            return None
        try:
            answers = ModelAnswers(self.project, self.cases, self.cases.model)
            _ = answers.probabilities
        except ModelError as error:
            self.model_problem = str(error)
            return None
        return answers

    @cached_property
    def truth(self) -> Truth:
        return Truth(self.project, self.cases)

    @cached_property
    def model_figures(self) -> dict[str, QuestionFigures]:
        """By question, over the cases that have a label and are not marked for training."""
        model, found = self.model, {}
        for question in self.cases.questions:
            if model is None or question.name not in model.probabilities:
                continue
            truth, said = self.truth.of(question), model.if_it_applies(question.name)
            among = (truth >= 0) & (said >= 0) & (self.cases.splits != "train")
            figures = question_figures(
                truth[among],
                said[among],
                self.cases.patients[among],
                values=len(question.values),
                probabilities=model.probabilities[question.name][among],
                with_roc=True,
            )
            if figures:
                found[question.name] = figures
        return found
