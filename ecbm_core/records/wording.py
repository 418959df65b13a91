"""What people said, in the names that its questions and values have today.

Nothing stored is rewritten when a question is renamed or merged, so a merge can be undone.
"""

from collections.abc import Iterable
from dataclasses import replace

from ecbm_core.records.form import Form, Names
from ecbm_core.records.reviews import Adjudication, Answer, Given, Labels, Review


def review_today(review: Review, questions: Form) -> Review:
    """Of one person's answers to two merged questions, the later counts."""
    if not questions.edition:
        return review
    given = review.as_given
    answers, acceptance = {}, given.acceptance
    names: dict[str, Names] = {}
    if acceptance:
        for name in _merged_first(acceptance.labels, questions):
            value = acceptance.labels[name].value
            names[_today(name, value, questions)[0]] = name, value
        acceptance = replace(acceptance, labels=labels_today(acceptance.labels, questions))
    for name in sorted(_merged_first(given.answers, questions), key=lambda n: given.answers[n].at):
        answer = given.answers[name]
        question, _ = _today(name, answer.value, questions)
        answers[question] = _answer_today(name, answer, questions)
        names[question] = name, answer.value
    changed = {name: said for name, said in names.items() if said != _today(*said, questions)}
    return replace(
        review,
        answers=answers,
        acceptance=acceptance,
        inferred=labels_today(review.inferred, questions),
        given=Given(given.answers, given.acceptance, changed),
    )


def labels_today(labels: Labels, questions: Form) -> Labels:
    """Of two merged questions' labels, that of the question which remains counts."""
    found = {}
    for name in _merged_first(labels, questions):
        question, value = _today(name, labels[name].value, questions)
        found[question] = labels[name]._replace(value=value)
    return found


def settlements_today(given: Iterable[Adjudication], questions: Form) -> dict[str, Adjudication]:
    """The latest for each question."""
    found = {}
    for each in given:
        question, value = _today(each.question, each.value, questions)
        found[question] = replace(each, question=question, value=value)
    return found


def still_asked(labels: Labels, asked: Form) -> Labels:
    """A model's labels in today's names, less what has been retired."""
    if not asked.edition:
        return labels
    today = labels_today(labels, asked)
    return {name: label for name, label in today.items() if asked.today(name, label.value)}


def stored_names(review: Review, name: str, questions: Form, *, merged: bool) -> list[str]:
    """Under which this person's answers to a question are stored. Without `merged`, two questions
    that have been merged still count as two."""
    question = questions.find(name)
    same = question.names if merged else question.part_named(name).own_names
    return [each for each in review.as_given.answers if each in same]


def _merged_first(names: Iterable[str], questions: Form) -> list[str]:
    def remains(name: str) -> bool:
        today = questions.today(name, None)
        return today is None or name in questions.by_name[today[0]].own_names

    return sorted(names, key=remains)


def _today(question: str, value: str | None, questions: Form) -> Names:
    return questions.today(question, value) or (question, value)


def _answer_today(question: str, answer: Answer, questions: Form) -> Answer:
    return replace(
        answer,
        value=_today(question, answer.value, questions)[1],
        predicted=_today(question, answer.predicted, questions)[1],
        earlier=_today(question, answer.earlier, questions)[1],
    )
