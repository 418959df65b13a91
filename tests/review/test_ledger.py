"""Several people work while models come and go and questions are edited. The exports and the counts
always equal a ledger that is kept here, in plain dicts and from the glossary's definitions.

The ledger knows each question and value by its first name, whatever the project calls it by now.
"""

import copy
import itertools
import shutil
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import ecbm_core
from ecbm_core import DataError, SchemaError
from ecbm_core.forms import question_edits
from ecbm_core.forms.question_edits import Edit
from ecbm_core.model import library
from ecbm_core.predictions import models
from ecbm_core.store.home import Store
from tests.support.projects import (
    CLASSES,
    CONCEPTS,
    LATER_CONCEPTS,
    Work,
    action,
    forget_arrays,
    photo,
    photo_files,
    values_of,
)

CASES = (1, 2)
PEOPLE = ("ann", "bob", "cy")
FIRST_QUESTIONS = {"class", *CONCEPTS}
VALUES = {"class": CLASSES} | CONCEPTS | LATER_CONCEPTS
# What may be merged: `tail` into `crest`, with these values; and a value into its first sibling.
TAIL_AS_CREST = {"short": "no", "long": "yes"}
SPARE = {"class": "jay", "bill": "needle"}  # each may also be retired
CLOCK = itertools.count()

cases = st.sampled_from(CASES)
people = st.sampled_from(PEOPLE)
questions = st.sampled_from(list(VALUES))


@dataclass
class Facts:
    """What one person has said about one case."""

    answers: dict = field(default_factory=dict)  # None is "can't tell"
    times: dict = field(default_factory=dict)  # of the answers
    accepted: dict | None = None
    in_bulk: bool = False
    note: str = ""
    flagged: bool = False
    skipped: bool = False

    @property
    def chosen(self):
        return {question: value for question, value in self.answers.items() if value}

    @property
    def let_stand(self):
        accepted = self.accepted or {}
        return {name: value for name, value in accepted.items() if name not in self.answers}

    @property
    def acceptance(self):
        if self.accepted is None:
            return ""
        return "bulk accepted" if self.in_bulk else "accepted"


class Entry:
    """One person's facts on one case, with the way back and forth."""

    def __init__(self):
        self.facts = Facts()
        self.to_undo = []  # each step holds the fields that it changed, as they were
        self.to_redo = []

    def change(self, **fields):
        is_more_typing = self.to_undo and fields.keys() == self.to_undo[-1].keys() == {"note"}
        earlier = self._swap(fields)
        if not is_more_typing:
            self.to_undo.append(earlier)
        self.to_redo.clear()

    def undo(self):
        self.to_redo.append(self._swap(self.to_undo.pop()))

    def redo(self):
        self.to_undo.append(self._swap(self.to_redo.pop()))

    def _swap(self, fields):
        earlier = {name: copy.copy(getattr(self.facts, name)) for name in fields}
        vars(self.facts).update(fields)
        return earlier


def named(by_question):
    return {name or "class": value for name, value in by_question.items()}


def sole(values):
    return next(iter(values)) if len(set(values)) == 1 else None


class Wording:
    """What has been renamed, merged and retired."""

    def __init__(self):
        self.names = {}  # each one's names, the latest last
        self.merged = set()
        self.retired = set()

    def name(self, first):
        return self.names.get(first, [first])[-1]

    def meant(self, question, value=None):
        if question == "tail" and "tail" in self.merged:
            return "crest", TAIL_AS_CREST.get(value)
        return question, VALUES[question][0] if value in self.merged else value

    def sources(self, question):
        return [each for each in VALUES if self.meant(each)[0] == question]

    def counted(self, values, order=lambda question: question != "tail"):
        """Of two merged questions, the last in this order."""
        return dict(self.meant(q, values[q]) for q in sorted(values, key=order))

    def is_asked(self, question, value):
        return question not in self.retired and value not in self.retired

    def first(self, name):
        return next((first for first, names in self.names.items() if name in names[-1:]), name)

    def in_first_names(self, record):
        """An exported record, which must hold no former name but under `given_as`."""
        if not isinstance(record, dict):
            assert record not in self.names, f"{record} has been renamed"
            return self.first(record)
        found = {}
        for key, cell in record.items():
            name, source, _ = key.partition("_source")
            if not key.endswith("given_as"):
                found[self.in_first_names(name) + source] = self.in_first_names(cell)
        return found


class Ledger:
    def __init__(self, predict):
        self.predict = predict
        self.entries = {(case, who): Entry() for case in CASES for who in PEOPLE}
        self.questions = set(FIRST_QUESTIONS)  # and any that somebody has used
        self.history = ["first"]
        self.deleted = set()
        self.wording = Wording()

    @property
    def model(self):
        return next((name for name in self.history[::-1] if name not in self.deleted), None)

    def everyone(self, case):
        return [self.facts(case, who) for who in PEOPLE]

    def facts(self, case, who):
        """As they count after the merges."""
        facts = self.entries[case, who].facts
        answers = self.wording.counted(facts.answers, facts.times.get)
        accepted = facts.accepted and self.wording.counted(facts.accepted)
        return replace(facts, answers=answers, accepted=accepted)

    def counted(self, case):
        """Everybody's facts, less the values that have been retired."""

        def kept(values):
            return {q: value for q, value in values.items() if value not in self.wording.retired}

        return [
            replace(f, answers=kept(f.answers), accepted=f.accepted and kept(f.let_stand))
            for f in self.everyone(case)
        ]

    def predicted(self, case, answers):
        """The model is told the answers that are asked for and are just one of its own values."""
        if not self.model:
            return {}
        wording, told = self.wording, {}
        for question, value in answers.items():
            own = [v for v in VALUES[question] if wording.meant(question, v)[1] == value]
            if len(own) == 1 and wording.is_asked(question, value):
                told[question] = value
        found = {}
        for question, (value, p) in self.predict(self.model, case, frozenset(told.items())).items():
            if question not in wording.merged and wording.is_asked(*wording.meant(question, value)):
                summed = Counter()
                for each in p:
                    summed[wording.meant(question, each)[1]] += p[each]
                found[question] = max(summed, key=summed.get) if len(summed) < len(p) else value
        return found

    def final_labels(self, case):
        """By question: its value and its source."""
        everyone = self.counted(case)
        strongest_first = {
            "answered": [facts.chosen for facts in everyone],
            "accepted": [facts.let_stand for facts in everyone if not facts.in_bulk],
            "bulk accepted": [facts.let_stand for facts in everyone if facts.in_bulk],
        }
        final = {}
        for source, opinions in strongest_first.items():
            for question in VALUES.keys() - final.keys():
                votes = [opinion[question] for opinion in opinions if question in opinion]
                if votes:
                    final[question] = (votes[0], source) if sole(votes) else (None, "disputed")
        for facts in everyone:
            for question in facts.answers.keys() - facts.chosen.keys():
                final.setdefault(question, (None, "cant_tell"))
        agreed = {name: value for name, (value, source) in final.items() if source == "answered"}
        for question, value in self.predicted(case, agreed).items():
            final.setdefault(question, (value, "model"))
        return dict.fromkeys(self.questions - self.wording.merged, (None, "none")) | final

    def screen(self, case, who):
        facts = self.facts(case, who)
        return self.predicted(case, facts.chosen) | facts.let_stand | facts.chosen

    def statuses(self, case):
        found = set()
        needed = self.questions - self.wording.merged - self.wording.retired
        for facts in self.counted(case):
            if facts.acceptance:
                found.add(facts.acceptance)
            elif facts.answers and facts.answers.keys() >= needed:
                found.add("answered")
            if facts.flagged:
                found.add("flagged")
        is_skipped = any(facts.skipped for facts in self.everyone(case))
        return found or {"skipped" if is_skipped else "open"}

    def is_disputed(self, case):
        opinions = [f.chosen if f.in_bulk else f.let_stand | f.chosen for f in self.counted(case)]
        stood_behind = {pair for opinion in opinions for pair in opinion.items()}
        answered = {question for facts in self.counted(case) for question in facts.chosen}
        untold = {q for facts in self.counted(case) for q in facts.answers.keys() - facts.chosen}
        return len(stood_behind) > len(dict(stood_behind)) or bool(answered & untold)

    def review_row(self, case, who):
        facts = self.facts(case, who)
        if not (facts.answers or facts.acceptance or facts.note or facts.flagged):
            return None
        unanswered = facts.let_stand if facts.acceptance else self.screen(case, who)
        cells = {question: (value, "the model's") for question, value in unanswered.items()}
        for question, value in facts.answers.items():
            cells[question] = (value, "confirmed") if value else (None, "cant_tell")
        return case, who, cells, facts.acceptance, facts.flagged, facts.note


def review_row(record):
    """An exported review, in the ledger's form."""
    exported = {"class": {"value": record["class"], "source": record["class_source"]}}
    cells = {}
    for question, cell in (exported | record["concepts"]).items():
        if cell["source"] in ("predicted", "propagated"):
            cells[question] = cell["value"], "the model's"
        elif cell["source"] == "cant_tell":
            cells[question] = None, "cant_tell"
        elif cell["source"]:
            cells[question] = cell["value"], cell["source"]
    who, case = record["reviewer"], record["review_case"]
    return case, who, cells, record["review_acceptance"], record["review_flag"], record["note"]


class People(RuleBasedStateMachine):
    def __init__(self, home, predict):
        super().__init__()
        self.home = home
        store = Store()
        self.work = Work.start(store, ecbm_core.load("first"), photo_files(len(CASES)))
        models.use(self.work.project, ecbm_core.load("second"))  # so that `wing` is known
        self.work.use(ecbm_core.load("first"))
        self.ledger = Ledger(predict)
        self.ledger.history = ["first", "second", "first"]
        self.sent = []
        self.drawn = []  # the form's edition and its wording before each rename

    def teardown(self):
        self.work.store.close()
        for kept in library.kept_models():
            kept.restore(library.free_folder(kept.name))
        shutil.rmtree(self.home / "projects")

    def send(self, kind, case, who, *, is_allowed=True, **fields):
        sent = action(kind, case, who, **fields)
        if is_allowed:
            self.sent.append((sent, self.work.send(sent)))
        else:
            with pytest.raises(DataError):
                self.work.send(sent)
        return self.ledger.entries[case, who]

    @rule(
        case=cases, who=people, question=questions, choice=st.integers(0, 3), age=st.integers(0, 2)
    )
    def answer(self, case, who, question, choice, age=0):
        """With an `age`, from a page that still shows former names."""
        value = [*VALUES[question], None, None][choice]
        edition, wording = [(None, self.ledger.wording), *self.drawn[::-1]][: age + 1][-1]
        said = {
            "question": wording.name(question),
            "value": wording.name(value),
            "edition": edition,
        }
        time.sleep(0.001)  # answers are timed to the millisecond
        entry = self.send("answer", case, who, **said)
        answers = entry.facts.answers | {question: value}
        times = entry.facts.times | {question: next(CLOCK)}
        entry.change(answers=answers, times=times, skipped=False)
        self.ledger.questions.add(question)

    @rule(case=cases, who=people)
    def answer_the_first_questions(self, case, who):
        for question in sorted(FIRST_QUESTIONS):
            self.answer(case, who, question, 0)

    @rule(case=cases, who=people, question=questions)
    def take_back(self, case, who, question):
        entry = self.send("release", case, who, question=question)
        wording = self.ledger.wording
        gone = wording.sources(wording.meant(question)[0])
        answers = {q: value for q, value in entry.facts.answers.items() if q not in gone}
        if answers != entry.facts.answers:
            entry.change(answers=answers)

    @rule(case=cases, who=people, text=st.sampled_from(["", "A note", "Another"]))
    def note(self, case, who, text):
        entry = self.send("note", case, who, note=text)
        if text != entry.facts.note:
            entry.change(note=text)

    @rule(case=cases, who=people)
    def undo(self, case, who):
        entry = self.ledger.entries[case, who]
        self.send("undo", case, who, is_allowed=bool(entry.to_undo))
        if entry.to_undo:
            entry.undo()

    @rule(case=cases, who=people)
    def redo(self, case, who):
        entry = self.ledger.entries[case, who]
        self.send("redo", case, who, is_allowed=bool(entry.to_redo))
        if entry.to_redo:
            entry.redo()

    @rule(steps=st.integers(1, 3), back_again=st.integers(0, 2))
    def think_again(self, steps, back_again):
        """About the latest action's case, where there is most to undo."""
        for sent, _ in self.sent[-1:]:
            for _ in range(steps):
                self.undo(sent.cases[0].number, sent.reviewer)
            for _ in range(back_again):
                self.redo(sent.cases[0].number, sent.reviewer)

    @rule(case=cases, who=people)
    def flag(self, case, who):
        entry = self.send("flag", case, who)
        if not entry.facts.flagged:
            entry.change(flagged=True)

    @rule(case=cases, who=people, flaggers=st.lists(people, min_size=1, unique=True))
    def resolve(self, case, who, flaggers):
        self.send("resolve", case, who, people=flaggers)
        for flagger in flaggers:
            self.ledger.entries[case, flagger].facts.flagged = False

    @rule(case=cases, who=people)
    def skip(self, case, who):
        entry = self.send("skip", case, who)
        if not (entry.facts.acceptance or entry.facts.skipped):
            entry.change(skipped=True)

    @rule(case=cases, who=people)
    def accept(self, case, who):
        entry = self.ledger.entries[case, who]
        facts = self.ledger.facts(case, who)
        answers = facts.answers
        stood = {q: value for q, value in self.ledger.screen(case, who).items() if q not in answers}
        shown = self.work.reading(case, who).labels
        assert stood.items() <= self.ledger.wording.in_first_names(named(values_of(shown))).items()
        is_allowed = bool(stood or answers)
        self.send("accept", case, who, labels=shown, is_allowed=is_allowed)
        if is_allowed and (facts.in_bulk or stood != facts.accepted):
            entry.change(accepted=stood, in_bulk=False, skipped=False)
            self.ledger.questions.update(stood)

    @rule(case=cases, who=people)
    def accept_in_bulk(self, case, who):
        self.work.predictions.refresh()
        entry = self.ledger.entries[case, who]
        everyone = self.ledger.everyone(case)
        card = self.ledger.final_labels(case)
        own = everyone[PEOPLE.index(who)]
        stood = {q: value for q, (value, _) in card.items() if value and q not in own.answers}
        stood = {q: value for q, value in stood.items() if self.ledger.wording.is_asked(q, value)}
        is_flagged = any(facts.flagged for facts in everyone)
        others_answered = any(facts.answers for facts in everyone if facts is not own)
        is_allowed = bool(stood) and not (is_flagged or others_answered or entry.facts.acceptance)
        self.send("bulk_accept", case, who, is_allowed=is_allowed)
        if is_allowed:
            entry.change(accepted=stood, in_bulk=True, skipped=False)
            self.ledger.questions.update(stood)

    @rule(place=st.integers(0, 50))
    def send_again(self, place):
        if self.sent:
            sent, result = self.sent[place % len(self.sent)]
            assert self.work.send(sent) == result

    @rule(name=st.sampled_from(["first", "second", None]))
    def change_the_model(self, name):
        if name not in self.ledger.deleted:
            models.use(self.work.project, ecbm_core.load(name) if name else None)
            self.ledger.history.append(name)

    @rule(name=st.sampled_from(["first", "second"]))
    def delete_or_restore_a_model(self, name):
        if name in self.ledger.deleted:
            (kept,) = (kept for kept in library.kept_models() if kept.name == name)
            kept.restore(library.free_folder(name))
        else:
            library.delete(name)
        self.ledger.deleted ^= {name}

    def edit(self, kind, question, value=None, *, is_allowed=True, **fields):
        today = self.ledger.wording.name
        edit = Edit(kind=kind, question=today(question), value=today(value), **fields)
        with nullcontext() if is_allowed else pytest.raises(SchemaError):
            question_edits.apply(self.work.project, edit)
        if is_allowed:
            self.ledger.questions.add(question)
        return is_allowed

    @rule(question=questions, choice=st.integers(-1, 1), reuses=st.booleans())
    def rename(self, question, choice, reuses):
        """It may take a name that another has given up."""
        wording = self.ledger.wording
        value = None if choice < 0 else VALUES[question][-choice]
        first, name = value or question, f"name {next(CLOCK)}"
        given_up = {each for names in wording.names.values() for each in names[1:-1]}
        if reuses:
            name = min(given_up - {names[-1] for names in wording.names.values()}, default=name)
        self.drawn.append((self.work.project.record().questions.edition, copy.deepcopy(wording)))
        is_allowed = first != "class" and not wording.merged & {question, value}
        if self.edit("rename", question, value, name=name, is_allowed=is_allowed):
            wording.names.setdefault(first, [first]).append(name)

    @rule(question=st.sampled_from(["class", "bill", "tail"]))
    def merge_or_part(self, question):
        wording = self.ledger.wording
        part = SPARE.get(question, question)
        whole = ("crest",) if question == "tail" else (question, VALUES[question][0])
        if part in wording.merged:
            self.edit("unmerge", *whole, name=wording.name(part))
        elif question == "tail":
            names = {wording.name(own): wording.name(v) for own, v in TAIL_AS_CREST.items()}
            self.edit("merge", "tail", name=wording.name("crest"), counts_as=names)
        else:
            self.edit("merge", question, part, name=wording.name(whole[1]))
        wording.merged ^= {part}

    @rule(question=st.sampled_from(["class", "bill", "tail"]), whole=st.booleans())
    def retire_or_bring_back(self, question, whole):
        wording = self.ledger.wording
        value = None if whole else SPARE.get(question)
        first = value or question
        kind = "bring_back" if first in wording.retired else "retire"
        if self.edit(kind, question, value, is_allowed=first not in wording.merged):
            wording.retired ^= {first}

    @rule()
    def refresh_in_part(self):
        self.work.predictions.refresh(most=1)

    @rule()
    def restart(self):
        self.work.store.close()
        forget_arrays()
        self.work = Work.open(Store())

    @rule()
    def delete_what_is_derived(self):
        shutil.rmtree(self.work.project.derived, ignore_errors=True)
        self.restart()

    @invariant()
    def the_record_equals_the_ledger(self):
        """An export refreshes the predictions. So a copy is exported, and later steps meet cases
        that are still waiting. Once none is, the project itself must give the same."""
        statuses = Counter(status for case in CASES for status in self.ledger.statuses(case))
        assert self.work.counts() == statuses
        shutil.rmtree(self.home / "copy", ignore_errors=True)
        shutil.copytree(self.home / "projects", self.home / "copy" / "projects")
        with Store(self.home / "copy") as store:
            self._compare_exports(Work.open(store))
        if not self.work.predictions.waiting():
            self._compare_exports(self.work)

    def _compare_exports(self, work):
        classes = Counter()
        wording = self.ledger.wording
        for case, record in zip(CASES, work.records("labels"), strict=True):
            cells = wording.in_first_names(record)
            expected = self.ledger.final_labels(case)
            assert {q: (cells[q], cells[f"{q}_source"]) for q in VALUES if q in cells} == expected
            assert set(cells["review_status"].split("; ")) == self.ledger.statuses(case)
            classes[wording.name(expected["class"][0]) or ""] += 1
        assert work.counts("class") == classes
        disputed = [case for case in CASES if self.ledger.is_disputed(case)]
        assert work.counts("warning").get("reviewers differ", 0) == len(disputed)
        expected_rows = [self.ledger.review_row(case, who) for case in CASES for who in PEOPLE]
        exported = map(wording.in_first_names, work.records("reviews"))
        assert list(map(review_row, exported)) == list(filter(None, expected_rows))


def test_the_exports_and_the_counts_always_equal_the_ledger(home, first, second):
    observed = {
        (model.name, case): model.observe(photo(case))
        for model in (first, second)
        for case in CASES
    }

    @cache
    def predict(name, case, answers):
        seen = observed[name, case]
        concepts = {q: value for q, value in answers if q in seen.model.schema.names}
        post = seen.posterior(concepts, known_class=dict(answers).get("class"))
        concepts = {name: (value, post.concepts[name]) for name, value in post.values.items()}
        return {"class": (post.top_class, post.classes), **concepts}

    limits = settings(max_examples=20, stateful_step_count=50)
    run_state_machine_as_test(lambda: People(home, predict), settings=limits)
