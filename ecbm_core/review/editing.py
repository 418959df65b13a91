"""One person's change to one case: written to their review, to the log, and as a step to undo."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from ecbm_core.errors import DataError, EcbmError
from ecbm_core.images.boxes import Box
from ecbm_core.intake import regions
from ecbm_core.predictions.predictor import Predictions, labels_of
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.conditions import dependences_of, why_not_applicable
from ecbm_core.records.form import Form
from ecbm_core.records.labels import accepted, ruled_out
from ecbm_core.records.questions import ARTEFACT, CLASS, label_of, question
from ecbm_core.records.reviews import (
    LOOKS,
    WHOLE_CASE,
    Acceptance,
    Answer,
    Change,
    Given,
    Label,
    Labels,
    LogEntry,
    Reason,
    Review,
    UndoStep,
)
from ecbm_core.review.given_answers import part_meant, read_answer

_NOTE = "your note"
_CANT_TELL = "can't tell"
_HIDDEN = ("whole", "check", *LOOKS)  # reasons for which the model's value is not shown
_PAUSE = timedelta(seconds=30)  # after which more typing is a step of its own


class Editor:
    """Makes one change to a person's review, within a transaction. If it raises, nothing has been
    written."""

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
        edition: int | None = None,
        starts_blank: bool = False,
    ) -> None:
        """A later `reading` than the stored one is written with its first change, and takes over
        the answers; if it `starts_blank`, nothing else. `edition` is that of the form on the
        person's screen, whose names may have been changed since."""
        self._predictions = predictions
        self._project = predictions.project
        self._form = self._project.record().questions
        self._edition = edition
        self._case = case
        self._reviewer = reviewer
        self._key = key
        self._at = at
        self._stored = {each.reviewer: each for each in self._project.reviews.stored(case.number)}
        self._review = self._stored.get(reviewer) or Review[int](reviewer, reading=reading)
        if self._review.reading < reading:
            earlier = self._review
            if starts_blank:  # its answers stay out of sight, for what is not answered again
                answers = {key: each for key, each in earlier.answers.items() if key != WHOLE_CASE}
                earlier = Review[int](reviewer, answers=answers)
            self._review = earlier.carried_into(reading, at, saw_model)

    @property
    def review(self) -> Review:
        """The person's review as it was before the change."""
        return self._review.named(self._form)

    def answer(
        self,
        question: str,
        value: Given,
        *,
        seconds: float | None = None,
        saw_model: bool | None = None,
        reason: Reason = "own",
        shown_version: str = "",
        was_suggested: bool = False,
    ) -> None:
        """Record an answer, which `was_suggested` if it only confirms a grid's value.
        `shown_version` is of the model on their screen, which may have been changed since. So may
        the form: an answer to a question that has just been merged stays with that question."""
        given = read_answer(self._form, question, value, self._edition)
        shared = Answer[int](
            None, self._at, seconds and seconds / len(given.parts), saw_model, reason
        )
        answers = {
            own: replace(shared, value=value, given_as=names, number=number)
            for own, value, names, number in given.parts
        }
        if was_suggested:
            answers = {
                own: replace(each, predicted=each.value, model_version=shown_version)
                for own, each in answers.items()
            }
        way = self._way_for(answers)
        consequences = self._with_consequences(answers, way)  # first, since it may refuse them
        answers = {
            own: self._with_prediction(self._as_asked(answer, own), own, shown_version)
            for own, answer in answers.items()
        }
        fields = {"answers": way.answers | consequences | answers, "skipped": False}
        change = way.model_copy(update=fields)
        first, *others = answers.values()
        self._keep_questions(answers)
        self._step(f"your answer “{given.label}: {given.words or _CANT_TELL}”", change)
        self._write(
            "cant_tell" if value is None else "answer",
            change,
            concept=given.question or "class",
            value=given.words,
            model_version=first.model_version or self._predictions.version,
            predicted=None if others else self._form.value_names[first.predicted or 0],
            predicted_probability=None if others else first.predicted_probability,
        )

    def _with_prediction(self, answer: Answer[int], own: int, shown_version: str) -> Answer[int]:
        """Return an answer with the prediction that it was given against. A grid's tile and a
        second look have theirs already."""
        asked = self._form.question_by_id.get(own)
        if asked is None or answer.predicted or answer.reason in LOOKS:
            return answer
        if shown_version and not self._predictions.is_current(shown_version):
            return replace(answer, model_version=shown_version)
        predicted = self._first_prediction(asked.name) if own == asked.id else None
        if not (predicted and predicted.value):
            return answer
        return replace(
            answer,
            model_version=self._predictions.version,
            predicted=self._form.ids_of(asked.name, predicted.value)[1],
            predicted_probability=predicted.probability,
        )

    def _way_for(self, new: Collection[int]) -> Change:
        """Return the taking back of this person's values that switch off a question which a round
        has put to them. A round goes by the final labels, so those values have been overruled."""
        form, conditions = self._form, dependences_of(self._form)
        if not conditions:
            return Change()
        asked = (form.question_by_id | form.number_by_id)[next(iter(new))]
        held = self._project.holds.find(self._case.number, asked.id) if asked.only_if else None
        if not held or held.reviewer != self._reviewer or held.reason == "whole":
            return Change()
        seen = {name: label.value for name, label in accepted(self.review).items()}
        seen, in_the_way = seen | self.review.values, set()
        while condition := conditions.get(asked.name):
            asked = condition.parent
            if seen.get(asked.name) not in (None, *condition.values):
                in_the_way |= {each.id for each in asked.parts}
        change = Change(answers=dict.fromkeys(in_the_way & self._review.answers.keys()))
        if (before := self._review.acceptance) and in_the_way & before.labels.keys():
            labels = {own: each for own, each in before.labels.items() if own not in in_the_way}
            return Change(answers=change.answers, acceptance=replace(before, labels=labels))
        return change

    def _with_consequences(
        self, new: Mapping[int, Answer[int]], first: Change | None = None
    ) -> dict[int, Answer[int] | None]:
        """Return new answers together with the taking back of any that they contradict. Raise if
        one of them does not apply, going by this person's other values after a `first` change."""
        answers: dict[int, Answer[int] | None] = {**new}
        if new and WHOLE_CASE in self._review.answers:
            answers[WHOLE_CASE] = None
        if not dependences_of(self._form):
            return answers
        after = self._review.after(first or Change()).after(Change(answers=answers))
        off = ruled_out(after.named(self._form), self._form)
        questions = self._form.question_by_id | self._form.number_by_id
        for own in (each for each in after.answers if each and questions[each].name in off):
            if own in new:
                raise DataError(why_not_applicable(self._form, questions[own]))
            answers[own] = None
        return answers

    def mark_empty(self, *, is_empty: bool, saw_model: bool | None) -> None:
        """Say that there is nothing to describe, in place of any answers; or take that back."""
        if is_empty == (WHOLE_CASE in self._review.answers):
            return
        if not is_empty:
            change = Change(answers={WHOLE_CASE: None})
            self._do("release", "taking back “nothing to describe”", change)
            return
        mark = Answer[int](None, self._at, saw_model=saw_model)
        for held in self._project.holds.questions():  # in place of a random check, it is one
            is_own = (held.case_number, held.reviewer) == (self._case.number, self._reviewer)
            if is_own and held.chance and not saw_model:
                mark = replace(mark, reason=held.reason, chance=held.chance)
        answers = dict.fromkeys(self._review.answers) | {WHOLE_CASE: mark}
        change = Change(answers=answers, acceptance=None, skipped=False)
        self._do("nothing_to_describe", "“nothing to describe”", change)

    def _as_asked(self, answer: Answer[int], own: int) -> Answer[int]:
        """Return an answer with why it was asked. Only the server's own record of that makes an
        answer a random check."""
        before = self._review.answers.get(own)
        asked = self._form.question_by_id.get(own) or self._form.number_by_id[own]
        held = self._project.holds.find(self._case.number, asked.id)
        if answer.reason in (*_HIDDEN, "imported"):
            answer = replace(answer, reason="own")
        if before:  # a check stays one when it is put right, or only mistakes would drop out
            answer = replace(answer, chance=before.chance, earlier=before.earlier)
            is_same = answer.value == before.value and before.reason != "kept"
            if is_same and self._project.adjudications.of_case(self._case.number):
                answer = replace(answer, at=before.at)  # so that it makes no settlement lapse
            if before.reason in _HIDDEN and answer.saw_model is False:
                answer = replace(answer, reason=before.reason, saw_model=bool(before.saw_model))
        if held is None or held.reviewer != self._reviewer:
            return answer
        self._project.holds.release([held])
        if held.reason == "again" and before:
            has_changed = before.earlier not in (None, before.value) or before.reason in LOOKS[1:]
            later: Reason = "third" if answer.value == before.value else "unsettled"
            return replace(
                before,  # which has the prediction that came first
                value=answer.value,
                given_as=answer.given_as,
                at=answer.at,
                seconds=(answer.seconds or 0) + (before.seconds or 0) or None,
                saw_model=before.saw_model or answer.saw_model,
                reason=later if has_changed else "again",
                earlier=before.earlier or before.value,
            )
        is_from_another_page = held.reason == "grid" and answer.reason != "grid"
        if is_from_another_page or (held.reason in _HIDDEN and answer.saw_model):
            return answer
        answer = replace(answer, reason=held.reason, chance=held.chance)
        if held.reason == "grid" and held.predicted and own == asked.id:
            return replace(
                answer,
                model_version=held.model_version,
                predicted=held.predicted,
                predicted_probability=held.predicted_probability,
            )
        return answer

    def import_answers(
        self,
        answers: Mapping[str, Given],
        accepted: Labels,
        *,
        saw_model: bool | None,
        version: str,
        number: int,
        withdrawn: Collection[str] = (),
    ) -> None:
        """Record what this person answered in a table or in another program, and accepted of a
        model there. `number` is that of the import. The `withdrawn` answers were never theirs."""
        shared = Answer[int](None, self._at, None, saw_model, "imported", import_number=number)
        meant = (read_answer(self._form, *pair, self._edition) for pair in answers.items())
        given = self._with_consequences(
            {
                own: replace(shared, value=value, given_as=names, number=measured)
                for each in meant
                for own, value, names, measured in each.parts
            }
        )
        taken_back = [self._form.by_name[name].id for name in withdrawn]
        acceptance = self._acceptance(accepted, version, withdrawn=taken_back)
        changed = dict.fromkeys(taken_back) | given
        change = Change(answers=changed)
        if accepted:
            change = Change(answers=changed, acceptance=acceptance)
        self._keep_questions([*given, *acceptance.labels])
        self._do("import", "importing your answers", change)

    def undo_import(self, number: int, undone: Collection[int]) -> None:
        """Bring back what an import replaced, except where the person has changed it since. No
        answer comes back that is from an import which has been `undone` itself."""
        imports, case, review = self._project.imports, self._case.number, self._review
        replaced = imports.replaced(number, case, review)
        answers: dict[int, Answer[int] | None] = {}
        for own, earlier in replaced.answers.items():
            present = review.answers.get(own)
            is_imported = present and present.reason == "imported"
            if present and not (is_imported and present.import_number == number):
                continue
            if not present and self._was_taken_back(own):
                continue
            while earlier and earlier.import_number and earlier.import_number in undone:
                earlier = imports.replaced(earlier.import_number, case, review).answers.get(own)
            answers[own] = earlier
        if len(review.after(Change(answers=answers)).answers) > 1:
            answers.pop(WHOLE_CASE, None)  # they have described something since
        change = Change(answers=answers)
        if "acceptance" in replaced.model_fields_set and not self._has_accepted_here():
            change = Change(answers=answers, acceptance=replaced.acceptance)
        self._do("undo_import", "undoing an import", change)

    def _own_entries(self) -> list[LogEntry]:
        log = self._project.reviews.log(self._case.number)
        return [entry for entry in log if entry.reviewer == self._reviewer and entry.change]

    def _was_taken_back(self, own: int) -> bool:
        """Return whether the last change to a question's answer was the person's, not an
        import's."""
        for entry in reversed(self._own_entries()):
            if own in Change.model_validate_json(entry.change or "").answers:
                return entry.action != "import"
        return False

    def _has_accepted_here(self) -> bool:
        since = takewhile(lambda entry: entry.action != "import", reversed(self._own_entries()))
        return any(entry.action in ("accept", "bulk_accept") for entry in since)

    def artefact(self, saw_model: bool | None, shown_version: str) -> None:
        """Answer that the case is an artefact. The project gains that class when it is first
        used."""
        if CLASS not in self._form:
            raise DataError("This project has no classes.")
        if not any(name.casefold() == ARTEFACT.casefold() for name in self._form.classes):
            with_artefact = self._form.including(Form([question(CLASS, [ARTEFACT])]))
            self._project.save_questions(with_artefact)
            self._form = self._project.record().questions
        self.answer(CLASS, ARTEFACT, saw_model=saw_model, shown_version=shown_version)

    def release(self, question: str) -> None:
        """Take back the answer to a question, and to those that have been merged into it."""
        asked = self._form.find_asked(question, self._edition)
        parts = (part for each in asked for part in each.parts)
        if given := [part.id for part in parts if part.id in self._review.answers]:
            change = Change(answers=dict.fromkeys(given))
            name = asked[0].asked_as if len(asked) > 1 else asked[0].name
            self._step(f"taking back “{label_of(name)}”", change)
            self._write("release", change, concept=name or "class")

    def reset(self) -> None:
        change = Change(answers=dict.fromkeys(self._review.answers))
        self._do("reset", "clearing your answers", change)

    def note(self, text: str) -> None:
        """Save a note. A note is saved as it is typed, and one spell of typing is undone as a
        whole."""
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

    def _acceptance(
        self, shown: Labels, version: str, *, in_bulk: bool = False, withdrawn: Collection[int] = ()
    ) -> Acceptance[int]:
        """Return the acceptance of those of these values that the person has not answered."""
        remaining = self._form.question_by_id
        answered = {remaining[each].id for each in self._review.answers if each in remaining}
        answered -= set(withdrawn)
        labels, given_as = {}, {}
        for name, (value, source, probability) in shown.items():
            if not value:
                continue
            own, chosen, names, _ = part_meant(self._form, name, value, self._edition)
            if remaining[own].id not in answered and not remaining[own].is_outcome:
                source = "propagated" if source == "propagated" else "predicted"
                labels[own], given_as[own] = Label(chosen, source, probability), names
        return Acceptance(self._at, labels, version, in_bulk, given_as)

    def accept(self, shown: Labels, model_version: str) -> None:
        """Record that the person lets the values stand. `shown` is what was on this person's
        screen, whatever the model says by now."""
        self._accept("accept", self._acceptance(shown, model_version), [self._review])

    def accept_in_bulk(self, final: Labels) -> None:
        """Accept the final labels behind a card, without the case having been opened."""
        others = [review for name, review in self._stored.items() if name != self._reviewer]
        if any(review.flagged for review in self._stored.values()):
            raise DataError("It is flagged.")
        if self._review.acceptance:
            raise DataError("You have accepted it already.")
        if any(review.answers for review in others):
            raise DataError("Someone else has answered it.")
        self._edition, asked = None, self._predictions.questions
        shown = {name: label for name, label in final.items() if asked.today(name, label.value)}
        acceptance = self._acceptance(shown, self._predictions.version, in_bulk=True)
        if not acceptance.labels:
            raise DataError("It has no prediction to accept.")
        self._accept("bulk_accept", acceptance, others)

    def _values(self, acceptance: Acceptance[int]) -> set[int]:
        return {self._form.remaining.item(label.value or 0) for label in acceptance.labels.values()}

    def _accept(
        self, action: str, acceptance: Acceptance[int], seen: Sequence[Review[int]]
    ) -> None:
        """Accepted values stay on the screen when the model changes, and are still the earlier
        model's. So values that are those of a `seen` review's acceptance get its model's
        version."""
        if not acceptance.labels and not self._review.answers:
            raise DataError("There is nothing to accept yet. Answer a question, or skip the case.")
        values, own = self._values(acceptance), self._review.acceptance
        if own and not own.in_bulk and self._values(own) == values:
            return
        for earlier in (review.acceptance for review in reversed(seen) if review.acceptance):
            if values <= self._values(earlier) and earlier.model_version:
                acceptance = replace(acceptance, model_version=earlier.model_version)
        self._keep_questions(acceptance.labels)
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
        """Lower some people's flags. Anyone may lower the flags that they have seen. Flagging again
        is the way back."""
        reviews = dict(self._stored)
        if self._reviewer in flaggers and self._review.flagged:
            reviews[self._reviewer] = self._review
        for name in flaggers:
            if name in reviews and reviews[name].flagged:
                self._save(replace(reviews[name], flagged=False))
                self._log("resolve", value=name)

    def undo(self, only: str | None = None) -> str:
        """Undo the last step, and return what it was. With `only`, the last step must be the action
        of that key."""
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
        if self._reviewer in earlier_names:  # they have only spelled it differently
            return
        earlier = self._stored.get(earlier_names[0]) if earlier_names else None
        if earlier is None:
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
        self._save(replace(earlier, reviewer=self._reviewer))
        self._log("carry_over", value=earlier.reviewer)

    def _first_prediction(self, question: str) -> Label | None:
        """Return the model's value without any answer; None if it has none or can't run."""
        predictions = self._predictions
        observed = predictions.stored(self._case, self._review.crop or self._case.box)
        with suppress(EcbmError):
            if observed:
                return labels_of(observed.given({}), predictions.outputs).get(question)
        return None

    def _keep_questions(self, ids: Iterable[int]) -> None:
        """Make the project's own whichever of these questions a model has only lent."""
        questions = self._form.question_by_id
        used = {questions[each].name for each in ids if each in questions}
        if self._form.borrowed & used:
            self._project.save_questions(self._form.keeping(used))

    def _do(self, action: str, what: str, change: Change) -> None:
        """Apply a change as a step that can be undone, unless it changes nothing."""
        if self._review.after(change) != self._review:
            self._step(what, change)
            self._write(action, change)

    def _check_not_overtaken(self, change: Change) -> None:
        """Refuse an action that waited in a closed tab, if it would replace what was said after
        it."""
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
        self._log(action, change=change.to_json(), **details)
        self._save(replace(self._review.after(change), at=max(self._at, self._review.at)))

    def _save(self, review: Review[int]) -> None:
        self._project.reviews.save(self._case.number, review, self._stored.get(review.reviewer))

    def _log(self, action: str, **details: Any) -> None:
        details |= {"key": self._key, "reading": self._review.reading}
        entry = LogEntry(self._reviewer, self._at, action, **details)
        self._project.reviews.append_to_log(self._case.number, entry)


def _tab_of(key: str | None) -> str:
    """Return the browser tab that sent an action. A page ends each key with `@` and its tab."""
    return (key or "").partition("@")[2]
