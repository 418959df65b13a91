"""One person's change to one case: written to their review, to the log, and as a step to undo."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from ecbm_core.errors import DataError, EcbmError
from ecbm_core.images.boxes import Box
from ecbm_core.intake import regions
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records import wording
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import ARTEFACT, CLASS, Question, question
from ecbm_core.records.reviews import (
    Acceptance,
    Answer,
    Change,
    Label,
    Labels,
    LogEntry,
    Reason,
    Review,
    UndoStep,
)

_NOTE = "your note"
_HIDDEN = ("whole", "check", "again")  # reasons for which the model's value is not shown
_PAUSE = timedelta(seconds=30)  # after which more typing is a step of its own


class Editor:
    """Use it once, within a transaction. It raises before it writes anything."""

    def __init__(
        self,
        predictions: Predictions,
        case: CaseRecord,
        reviewer: str,
        key: str,
        at: str,
        *,
        reading: int = 1,
        saw_model: bool | None = None,
    ) -> None:
        """A later `reading` than the stored one is written with its first change."""
        self._predictions = predictions
        self._project = predictions.project
        self._case = case
        self._reviewer = reviewer
        self._key = key
        self._at = at
        self._stored = self._project.reviews.of_case(case.number)
        self._review = self._stored.get(reviewer) or Review(reviewer, reading=reading)
        if self._review.reading < reading:
            carried = self._review.carried_into(reading, at, saw_model)
            self._review = wording.review_today(carried, self._project.record().questions)

    @property
    def review(self) -> Review:
        """As it was before the change."""
        return self._review

    def answer(
        self,
        question: str,
        value: str | None,
        *,
        seconds: float | None = None,
        saw_model: bool | None = None,
        reason: Reason = "own",
        shown_version: str = "",
    ) -> None:
        """`shown_version` is of the model on their screen, which may have been changed since."""
        # A page may still show a question that came with a model which has just been changed.
        # It may also show a name that has since been changed. The answer is kept as it was given.
        questions = self._project.record().questions
        question, value = questions.spelled(question, value)
        asked = questions.find(question)
        if shown_version and not self._predictions.is_current(shown_version):
            predicted, version = None, shown_version
        else:
            predicted = self._first_prediction(asked.name)
            version = self._predictions.version if predicted else ""
        if predicted and not questions.today(question, predicted.value):
            predicted = None  # it is a value of the question that this one was merged into
        answer = Answer(
            value=value,
            at=self._at,
            seconds=seconds,
            saw_model=saw_model,
            reason=reason,
            model_version=version,
            predicted=predicted and predicted.value,
            predicted_probability=predicted and predicted.probability,
        )
        answer = self._as_asked(answer, question, asked)
        replaced = wording.stored_names(self._review, question, questions, merged=False)
        change = Change(answers=dict.fromkeys(replaced) | {question: answer}, skipped=False)
        what = "can't tell" if value is None else value
        self._keep_questions([asked.name])
        self._step(f"your answer “{asked.label}: {what}”", change)
        self._write(
            "cant_tell" if value is None else "answer",
            change,
            concept=question or "class",
            value=value,
            model_version=version or self._predictions.version,
            predicted=answer.predicted,
            predicted_probability=answer.predicted_probability,
        )

    def _as_asked(self, answer: Answer, name: str, asked: Question) -> Answer:
        """With why it was asked. Only the server's own record makes an answer a random check."""
        before = self._review.as_given.answers.get(name)
        held = self._project.holds.find(self._case.number, asked.name)
        if answer.reason in _HIDDEN:
            answer = replace(answer, reason="own")
        if before:  # a check stays one when it is put right, or only mistakes would drop out
            answer = replace(answer, chance=before.chance, earlier=before.earlier)
            if before.reason in _HIDDEN and answer.saw_model is False:
                answer = replace(answer, reason=before.reason, saw_model=bool(before.saw_model))
        if held is None or held.reviewer != self._reviewer:
            return answer
        self._project.holds.release([held])
        if held.reason == "again" and before:
            return replace(
                before,  # which has the prediction that came first
                value=answer.value,
                at=answer.at,
                seconds=answer.seconds,
                saw_model=before.saw_model or answer.saw_model,
                reason="again",
                earlier=before.earlier or before.value,
            )
        is_from_another_page = held.reason == "grid" and answer.reason != "grid"
        if is_from_another_page or (held.reason in _HIDDEN and answer.saw_model):
            return answer
        answer = replace(answer, reason=held.reason, chance=held.chance)
        if held.reason == "grid" and held.predicted and name == asked.name:
            return replace(
                answer,
                model_version=held.model_version,
                predicted=held.predicted,
                predicted_probability=held.predicted_probability,
            )
        return answer

    def take_over(self, answers: dict[str, Answer], acceptance: Acceptance | None) -> None:
        """What this person said in another program, in today's names."""
        questions = self._project.record().questions
        changed: dict[str, Answer | None] = {}
        for name, answer in answers.items():
            replaced = wording.stored_names(self._review, name, questions, merged=False)
            changed |= dict.fromkeys(replaced) | {name: answer}
        self._keep_questions([*answers, *(acceptance.labels if acceptance else ())])
        change = (
            Change(answers=changed, acceptance=acceptance)
            if acceptance
            else Change(answers=changed)
        )
        self._do("import", "importing your answers", change)

    def artefact(self, saw_model: bool | None, shown_version: str) -> None:
        """An answer like any other. The project gains the class when it is first used."""
        questions = self._project.record().questions
        if CLASS not in questions:
            raise DataError("This project has no classes.")
        if not any(name.casefold() == ARTEFACT.casefold() for name in questions.classes):
            self._project.save_questions(questions.including([question(CLASS, [ARTEFACT])]))
        self.answer(CLASS, ARTEFACT, saw_model=saw_model, shown_version=shown_version)

    def release(self, question: str) -> None:
        questions = self._project.record().questions
        asked = questions.find(question)
        if given := wording.stored_names(self._review, question, questions, merged=True):
            change = Change(answers=dict.fromkeys(given))
            self._step(f"taking back “{asked.label}”", change)
            self._write("release", change, concept=asked.name or "class")

    def reset(self) -> None:
        change = Change(answers=dict.fromkeys(self._review.as_given.answers))
        self._do("reset", "clearing your answers", change)

    def note(self, text: str) -> None:
        """A note is saved as it is typed, and one spell of typing is undone as a whole."""
        if text == self._review.note:
            return
        reviews, number = self._project.reviews, self._case.number
        last = reviews.to_undo(number, self._review)
        if last and last.what == _NOTE and self._goes_on_from(last):
            reviews.drop_steps(number, self._review, after=last.number)
        else:
            self._step(_NOTE, Change(note=text))
        self._write("note", Change(note=text), value=text)

    def _goes_on_from(self, step: UndoStep) -> bool:
        paused = datetime.fromisoformat(self._at) - datetime.fromisoformat(self._review.at)
        return paused < _PAUSE and _tab_of(step.key) == _tab_of(self._key)

    def crop(self, box: Box | None) -> None:
        if box:
            regions.check_box(self._project, self._case, box)
        self._do("crop", "your crop" if box else "clearing your crop", Change(crop=box))

    def accept(self, shown: Labels, model_version: str) -> None:
        """`shown` is what was on this person's screen, whatever the model says by now."""
        questions = self._project.record().questions
        stood = {}
        for name, label in shown.items():
            asked = questions.find(name)
            if label.value is not None and asked.name not in self._review.answers:
                source = "propagated" if label.source == "propagated" else "predicted"
                question, value = questions.spelled(name, label.value)
                stood[question] = Label(value, source, label.probability)
        version = self._version_behind(stood, [self._review]) or model_version
        self._accept("accept", Acceptance(self._at, stood, version))

    def accept_in_bulk(self) -> None:
        """The values behind its card, without the case having been opened."""
        others = [review for name, review in self._stored.items() if name != self._reviewer]
        if any(review.flagged for review in self._stored.values()):
            raise DataError("It is flagged.")
        if self._review.acceptance:
            raise DataError("You have accepted it already.")
        if any(review.answers for review in others):
            raise DataError("Someone else has answered it.")
        stood = {
            name: Label(label.value, "predicted", label.probability)
            for name, label in wording.still_asked(
                self._case.labels, self._predictions.questions
            ).items()
            if label.value is not None and name not in self._review.answers
        }
        if not stood:
            raise DataError("It has no prediction to accept.")
        version = self._version_behind(stood, others) or self._case.model_version
        self._accept("bulk_accept", Acceptance(self._at, stood, version, in_bulk=True))

    @staticmethod
    def _version_behind(shown: Labels, reviews: Sequence[Review]) -> str:
        """Accepted values stay on the screen when the model changes, and are still the earlier
        model's. Empty unless they are the values of one of these reviews' acceptances."""
        for review in reviews:
            earlier = review.acceptance
            if earlier and _values(shown).items() <= _values(earlier.labels).items():
                return earlier.model_version
        return ""

    def _accept(self, action: str, acceptance: Acceptance) -> None:
        if not acceptance.labels and not self._review.answers:
            raise DataError("There is nothing to accept yet. Answer a question, or skip the case.")
        earlier = self._review.acceptance
        if (
            earlier
            and not earlier.in_bulk
            and _values(earlier.labels) == _values(acceptance.labels)
        ):
            return
        self._keep_questions(list(acceptance.labels))
        self._do(action, "accepting", Change(acceptance=acceptance, skipped=False))

    def finish(self) -> None:
        """End a reading of a study. Its answers stand, and nothing of the model's does."""
        self._write("finish", Change())

    def withdraw(self) -> None:
        self._do("withdraw", "withdrawing your acceptance", Change(acceptance=None))

    def skip(self) -> None:
        if not self._review.acceptance:
            self._do("skip", "skipping", Change(skipped=True))

    def flag(self) -> None:
        self._do("flag", "your flag", Change(flagged=True))

    def resolve(self, flaggers: Sequence[str]) -> None:
        """Anyone may lower the flags that they have seen. Flagging again is the way back."""
        reviews = dict(self._stored)
        if self._reviewer in flaggers and self._review.flagged:
            reviews[self._reviewer] = self._review
        for name in flaggers:
            if name in reviews and reviews[name].flagged:
                reviews[name] = replace(reviews[name], flagged=False)
                self._log(LogEntry(self._reviewer, self._at, "resolve", value=name, key=self._key))
        self._predictions.save(self._case, reviews, self._stored)

    def undo(self, only: str | None = None) -> str:
        """Returns what was undone. With `only`, the last step must be the action of that key."""
        step = self._project.reviews.to_undo(self._case.number, self._review)
        if step is None:
            raise DataError("There is nothing of yours to undo on this case.")
        if only not in (None, step.key):
            raise DataError("You have changed it since.")
        return self._reverse("undo", step)

    def redo(self) -> str:
        step = self._project.reviews.to_redo(self._case.number, self._review)
        if step is None:
            raise DataError("There is nothing to redo on this case.")
        return self._reverse("redo", step)

    def carry_over(self, earlier_names: Sequence[str]) -> None:
        """Make what this tab said under an earlier name this person's. The log keeps both names."""
        earlier = self._stored.get(earlier_names[0]) if earlier_names else None
        if earlier is None or earlier is self._review:
            raise DataError("Nothing was saved on it under the earlier name.")
        if self._review.says_anything:
            raise DataError("It already has a review under the new name.")
        number = self._case.number
        if self._project.assignments.of_case(number):
            raise DataError("In a study, work stays under the name that it was given to.")
        theirs = [e for e in self._project.reviews.log(number) if e.reviewer == earlier.reviewer]
        if any(_tab_of(entry.key) != _tab_of(self._key) for entry in theirs):
            raise DataError("Some of it was saved elsewhere, perhaps by someone else.")
        self._project.reviews.delete(number, earlier)
        self._project.reviews.drop_steps(number, self._review)
        reviews = {name: review for name, review in self._stored.items() if review is not earlier}
        reviews[self._reviewer] = replace(earlier, reviewer=self._reviewer)
        entry = LogEntry(
            self._reviewer, self._at, "carry_over", value=earlier.reviewer, key=self._key
        )
        self._log(entry)
        self._predictions.save(self._case, reviews, self._stored)

    def _first_prediction(self, question: str) -> Label | None:
        observed = self._predictions.stored(self._case, self._review.crop or self._case.box)
        try:
            return (
                observed.labels({}, self._predictions.questions).get(question) if observed else None
            )
        except EcbmError:
            return None

    def _keep_questions(self, names: list[str]) -> None:
        questions = self._project.record().questions
        used = {questions.find(name).name for name in names}
        if questions.borrowed & used:
            self._project.save_questions(questions.keeping(used))

    def _do(self, action: str, what: str, change: Change) -> None:
        """What changes nothing is neither logged nor a step."""
        if self._review.after(change) != self._review.as_given:
            self._step(what, change)
            self._write(action, change)

    def _check_not_overtaken(self, change: Change) -> None:
        """An action that waited in a closed tab must not replace what was said after it."""
        if self._review.at <= self._at:
            return
        for entry in self._project.reviews.log(self._case.number):
            is_later = entry.reviewer == self._reviewer and entry.at > self._at
            is_from_elsewhere = _tab_of(entry.key) != _tab_of(self._key)
            if not (is_later and is_from_elsewhere and entry.change):
                continue
            if change.overlaps(Change.model_validate_json(entry.change)):
                raise DataError("It arrived late, and you have changed the same thing since.")

    def _step(self, what: str, change: Change) -> None:
        self._check_not_overtaken(change)
        reviews, number = self._project.reviews, self._case.number
        last = reviews.to_undo(number, self._review)
        place = last.number if last else 0
        reviews.drop_steps(number, self._review, after=place)
        step = UndoStep(place + 1, what, self._review.inverse_of(change), self._key)
        reviews.save_step(number, self._review, step)

    def _reverse(self, action: str, step: UndoStep) -> str:
        self._check_not_overtaken(step.change)
        back = replace(step, change=self._review.inverse_of(step.change), undone=not step.undone)
        self._project.reviews.save_step(self._case.number, self._review, back)
        self._write(action, step.change, value=step.what)
        return step.what

    def _write(self, action: str, change: Change, **details: Any) -> None:
        details.setdefault("model_version", self._predictions.version)
        entry = LogEntry(
            reviewer=self._reviewer,
            at=self._at,
            action=action,
            change=change.to_json(),
            key=self._key,
            **details,
        )
        self._log(entry)
        review = replace(self._review.after(change), at=max(self._at, self._review.at))
        self._predictions.save(self._case, self._stored | {self._reviewer: review}, self._stored)

    def _log(self, entry: LogEntry) -> None:
        self._project.reviews.append_to_log(
            self._case.number, replace(entry, reading=self._review.reading)
        )


def _values(labels: Labels) -> dict[str, str | None]:
    return {name: label.value for name, label in labels.items()}


def _tab_of(key: str | None) -> str:
    """A page ends each key with `@` and its tab."""
    return (key or "").partition("@")[2]
