"""What people have said about every case of a project, as arrays that follow the record.

There are N cases. `label` and `source` have a column for each question of the whole form. The other
arrays have one for each of the Q questions that are asked, and give a value by its place.
"""

import hashlib
import zlib
from collections.abc import Set
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum
from functools import lru_cache

import numpy as np

from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.final_labels import FinalLabels, LabelSource, final_numbers, peoples_labels
from ecbm_core.records.form import Form
from ecbm_core.records.questions import Question
from ecbm_core.records.reviews import LOOKS, Reason
from ecbm_core.records.statements import NO_VALUE, REASONS, Statements
from ecbm_core.records.statuses import statuses
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.bulk import CaseState
from ecbm_core.store.case_arrays import ArrayCache, CaseArrays
from ecbm_core.store.features import FeatureStore, view_key
from ecbm_core.store.project import ProjectStore

AT_ODDS = -2  # in place of a value, where people have given or accepted different ones
SPLITS = ("", "trained on", "held out")
LONGEST_SECONDS = 120  # an answer that took longer had a break in it
READ_AT_ONCE = 2000  # cases to a query, for which other queries wait
READING = "Reading the answers"  # a stage for which every thread that wants the answers waits
_MOST_CHECKS = 3000  # beyond which more would hardly narrow an interval


class LabelState(IntEnum):
    OPEN = 0  # nobody has answered, though somebody may have accepted a value
    TRUSTED = 1  # from a table, adjudicated, or answered with nobody against it. Only these teach.
    DOUBTED = 2  # answered, but another value was accepted, or it was seen in another crop
    DISPUTED = 3  # answered differently
    CANT_TELL = 4
    NOT_ASKED = 5  # it does not apply, or is an outcome that no table gave


ENTRY = np.dtype(
    [
        ("time", np.float64),
        ("reviewer", np.int64),  # see `person_number`
        ("case", np.int32),
        ("seconds", np.float16),  # 0 where that is not known
        ("column", np.int16),
        ("value", np.int16),  # UNKNOWN for "can't tell"
        ("earlier", np.int16),  # the first value, if it was asked again
        ("reason", np.int8),  # see `has_reason`
        ("is_check", bool),  # drawn at random, and answered without the model's value
        ("is_imported", bool),  # at first, though a second look may have changed it
        ("was_left", bool),  # it began as the model's value, which a grid showed
        ("is_trusted", bool),  # the first answer that gave a trusted label, or the check that did
        ("is_seconded", bool),  # it is an adjudication, or somebody else has judged the label
    ]
)


@lru_cache(maxsize=1024)
def person_number(name: str) -> int:
    """Return the number that stands for a person in the arrays."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest())


def has_reason(answers: Array, *reasons: Reason) -> Array:
    """Return whether each answer was given for one of these reasons."""
    return np.array([each in reasons for each in REASONS])[answers["reason"]]


def first_values(answers: Array) -> Array:
    """Return each answer's value before any second look."""
    return np.where(answers["earlier"] == UNKNOWN, answers["value"], answers["earlier"])


@dataclass(frozen=True, eq=False)
class AnswerMatrix:
    """A project's answers at one moment. An object never changes, so threads share it."""

    asked: Form
    arrays: CaseArrays
    layout: str  # a hash of what decides the arrays' columns and values, which no rename changes
    revision: int  # the latest of any case, when it was read

    @property
    def numbers(self) -> Array:
        """[N] of the cases, rising."""
        return self.arrays.numbers

    @property
    def state(self) -> Array:
        """[N, Q] a LabelState."""
        return self.arrays["state"]

    @property
    def stated(self) -> Array:
        """[N, Q] the final label where people gave or accepted it; else UNKNOWN or AT_ODDS."""
        return self.arrays["stated"]

    @property
    def views(self) -> Array:
        """[N] the key of what the model is shown: the latest crop, else the case's own extent."""
        return self.arrays["view"]

    @property
    def answers(self) -> Array:
        """An ENTRY for each answer of a latest reading and each adjudication, by case and
        column."""
        return self.arrays["answers"]

    @cached_property
    def questions(self) -> list[Question]:
        return list(self.asked)

    @cached_property
    def is_open(self) -> Array:
        return self.state == np.int8(LabelState.OPEN)

    @property
    def lacks_number(self) -> Array:
        """[N, M] for each of the form's numbers: nobody has given it, and it may apply."""
        return self.arrays["lacks_number"]

    @property
    def is_waiting(self) -> Array:
        """[N, Q + M] it has a condition, and nobody has said yet that this holds."""
        return self.arrays["is_waiting"]

    @cached_property
    def finished(self) -> int:
        """How many cases have an answer to every question that applies."""
        is_unfinished = self.is_open.any(1) | self.lacks_number.any(1)
        return int((~is_unfinished).sum()) if self.asked.everything else 0

    @property
    def is_finished(self) -> bool:
        return 0 < self.finished == len(self.numbers)

    @cached_property
    def truth(self) -> Array:
        """[N, Q] what may be learned from; UNKNOWN elsewhere."""
        return self.truth_of(slice(None))

    def truth_of(self, rows: Array | slice) -> Array:
        is_trusted = self.state[rows] == np.int8(LabelState.TRUSTED)
        return np.where(is_trusted, self.stated[rows], np.int16(UNKNOWN))

    def evidence(self, rows: Array) -> Array:
        """Return [B, Q] the answers that these cases' other labels are inferred from. No outcome is
        among them, or a finding would agree with the biopsy because it was inferred from it."""
        state = self.state[rows]
        is_given = (state == LabelState.TRUSTED) | (state == LabelState.DOUBTED)
        return np.where(is_given & ~self.asked.is_outcome, self.stated[rows], UNKNOWN)

    def have_features(self, rows: Array, stored: FeatureStore) -> Array:
        """Return whether these cases can be predicted, both with and without anybody's crop."""
        return stored.has(self.views[rows]) & stored.has(self.arrays["own_view"][rows])

    @cached_property
    def outcomes(self) -> Array:
        """[N, outcomes] the part of `truth` that is of outcomes."""
        state, stated = (each[:, self.asked.is_outcome] for each in (self.state, self.stated))
        return np.where(state == LabelState.TRUSTED, stated, np.int16(UNKNOWN))

    @cached_property
    def lessons(self) -> int:
        """How many labels there are to learn from: the trusted answers, and the outcomes."""
        of_concepts = ~self.asked.is_outcome[self.trusted["column"]]
        return int(of_concepts.sum() + (self.outcomes != UNKNOWN).sum())

    @cached_property
    def trusted(self) -> Array:
        """Of `answers`, one for each trusted label."""
        return select(self.answers, self.answers["is_trusted"])

    @cached_property
    def checks(self) -> Array:
        """Which of `trusted` are random checks; of very many, the latest."""
        found = np.flatnonzero(self.trusted["is_check"])
        is_kept = np.zeros(len(self.trusted), bool)
        is_kept[found[latest(self.trusted["time"][found], _MOST_CHECKS)]] = True
        return is_kept

    def checks_and_latest(self, count: int) -> Array:
        """Return which of `trusted` are `checks`, or among the latest so many."""
        is_wanted = self.checks.copy()
        is_wanted[latest(self.trusted["time"], count)] = True
        return is_wanted

    @cached_property
    def digest(self) -> str:
        """A checksum of everything that a refit learns from."""
        trusted = self.trusted
        parts = [trusted[name].tobytes() for name in ("case", "column", "value")]
        parts.append(self.outcomes.tobytes())
        kinds = [(q.name, q.ordered, q.only_if) for q in self.questions if q.ordered or q.only_if]
        names = repr([(each.name, each.value_names) for each in self.questions] + kinds).encode()
        crops = self.views[self.views != self.arrays["own_view"]].tobytes()
        return f"{zlib.crc32(b''.join([*parts, names, crops])):08x}"

    def trusting_only(self, kept: Array) -> "AnswerMatrix":
        """Return the matrix as if, of `trusted`, only those that are `kept` had been given. The
        outcomes stay."""
        answers = self.trusted[kept]
        state = np.where(self.asked.is_outcome, self.state, np.int8(LabelState.OPEN))
        state[self.rows(answers["case"]), answers["column"]] = LabelState.TRUSTED
        return replace(self, arrays=self.arrays.replacing(state=state, answers=answers))

    def rows(self, numbers: Array) -> Array:
        """Return the rows of cases that are known to be here."""
        return np.searchsorted(self.numbers, numbers)

    def find(self, numbers: Array) -> Array:
        """Return the row of each case, or UNKNOWN."""
        rows = self.rows(numbers)
        is_here = rows < len(self.numbers)
        is_here[is_here] = self.numbers[rows[is_here]] == numbers[is_here]
        return np.where(is_here, rows, UNKNOWN)

    def keys(self, numbers: Array, columns: Array) -> Array:
        """Return one number for each pair of a case and a question, in the order of `answers`."""
        return numbers.astype(np.int64) * len(self.asked) + columns


def select(entries: Array, wanted: Array) -> Array:
    """Return `entries[wanted]`, which NumPy would copy slowly, field by field."""
    return entries.take(np.flatnonzero(wanted))


def latest(times: Array, count: int) -> Array:
    """Return the places of the latest so many times, in no order. A tie goes to the later place."""
    cutoff = np.partition(times, -count)[-count] if len(times) > count else -np.inf
    return np.append(np.flatnonzero(times == cutoff), np.flatnonzero(times > cutoff))[-count:]


_CACHE = ArrayCache[AnswerMatrix]("answers", keep=1)


def matrix_of(project: ProjectStore, asked: Form, progress: Progress = silent) -> AnswerMatrix:
    """Return the answers as they are now. Only the cases that have changed are read."""
    with _CACHE.one_at_a_time(project):
        return _brought_up_to_date(project, asked, progress)


def _brought_up_to_date(project: ProjectStore, asked: Form, progress: Progress) -> AnswerMatrix:
    needed = project.needed_questions(asked.whole)
    layout = layout_of(asked, frozenset(needed))
    last = _CACHE.last(project, layout)
    with project.reading():
        revision, count = project.bulk.latest_revision(), project.cases.count()
        if last and (last.revision, len(last.numbers)) == (revision, count):
            if last.asked is asked:
                return last
            return _CACHE.put(project, layout, replace(last, asked=asked))
        # Unless a case has been deleted, or this is an earlier moment, the later changes are all.
        numbers, stamps = project.bulk.revisions(last.revision if last else 0)
        arrays = last.arrays if last else _CACHE.load(project, layout, _blank(asked))
        every = arrays.numbers
        if len(numbers) and numbers[-1] > every[-1:].sum():
            every = np.append(every, numbers[numbers > every[-1:].sum()])
        is_all_new = len(numbers) == count  # as after a restore
        if not last or last.revision > revision or len(every) != count or is_all_new:
            every, stamps = project.bulk.revisions() if last else (numbers, stamps)
            numbers = every[arrays.over(every)["stamps"] != stamps]
    arrays = arrays.over(every)
    for start in range(0, len(numbers), READ_AT_ONCE):
        progress(Step(READING, start, len(numbers)))
        some = numbers[start : start + READ_AT_ONCE]
        with project.reading():
            cases, said = project.bulk.states(some), project.bulk.statements(some, asked.whole)
        arrays = arrays.patched(np.searchsorted(every, some), _derive(cases, said, asked, needed))
    return _CACHE.put(project, layout, AnswerMatrix(asked, arrays, layout, revision))


@lru_cache(maxsize=32)
def layout_of(asked: Form, needed: frozenset[str] = frozenset()) -> str:
    """Return a hash of all in a form that decides how answers are read into arrays. `needed` are
    the questions without which a case is not finished."""
    whole = asked.whole
    tables = whole.columns, whole.remaining, whole.is_retired, asked.columns, asked.places
    rules = [(q.id, q.name in needed, q.only_if, q.is_outcome, q.retired) for q in whole.everything]
    shapes = [*rules, *_blank(asked).blank_rows(0), ENTRY, REASONS]
    content = b"".join([*map(bytes, tables), repr(shapes).encode()])
    return hashlib.blake2b(content, digest_size=8).hexdigest()


def _blank(asked: Form) -> CaseArrays:
    return CaseArrays(
        {
            "label": np.zeros((1, len(asked.whole)), np.int32),
            "source": np.zeros((1, len(asked.whole)), np.int8),
            "is_backed": np.zeros((1, len(dependences_of(asked.whole))), bool),
            "state": np.zeros((1, len(asked)), np.int8),
            "lacks_number": np.zeros((1, len(asked.numbers)), bool),
            "is_waiting": np.zeros((1, len(asked.everything)), bool),
            "stated": np.full((1, len(asked)), UNKNOWN, np.int16),
            "is_empty": np.zeros(1, bool),  # somebody found nothing to describe
            "is_empty_check": np.zeros(1, bool),  # and that on a case which was drawn at random
            "status": np.zeros(1, np.int8),
            "is_disputed": np.zeros(1, bool),
            "split": np.zeros(1, np.int8),  # its place among SPLITS
            "view": np.zeros(1, np.uint64),
            "own_view": np.zeros(1, np.uint64),  # without anybody's crop
            "is_whole": np.zeros(1, bool),  # the model is shown the whole image
            "answers": np.zeros(0, ENTRY),
        }
    )


def _derive(
    cases: list[CaseState], said: Statements, asked: Form, needed: Set[str]
) -> dict[str, Array]:
    """Return these cases' rows of each array in `_blank`."""
    final = peoples_labels(said)
    boxes = [said.crops.get(row, case.box) for row, case in enumerate(cases)]
    own_views = np.array([view_key(c.image, c.box, c.further_views) for c in cases], np.uint64)
    views = own_views.copy()
    for row, crop in said.crops.items():
        views[row] = view_key(cases[row].image, crop, cases[row].further_views)

    # An answer about another crop than the model's can't teach it.
    saw_the_same = [(each.crop or cases[each.row].box) == boxes[each.row] for each in said.reviews]
    answers = said.latest_of(said.answers)
    fits = np.array(saw_the_same, bool)[answers["review"]] & (answers["value"] != NO_VALUE)
    is_of_view = np.zeros(final.value.shape, bool)
    is_of_view[said.cells(answers[fits])] = True

    checks = said.empty_marks[said.empty_marks["is_check"]]
    state, stated = _states(final, is_of_view, asked)
    return {
        "stamps": np.array([case.revision for case in cases]),
        "label": final.value,
        "source": final.source,
        "is_backed": final.is_backed,
        "state": state,
        "lacks_number": _lacks_number(said, final, asked, state),
        "is_waiting": _is_waiting(final, asked),
        "stated": stated,
        "is_empty": final.is_empty,
        "is_empty_check": final.is_empty
        & np.isin(np.arange(len(cases)), said.rows[checks["review"]]),
        "status": statuses(said, needed),
        "is_disputed": np.asarray(final.is_unsettled.any(1)),
        "split": np.array([bool(case.split) + (case.split in ("val", "test")) for case in cases]),
        "view": views,
        "own_view": own_views,
        "is_whole": np.array([box is None for box in boxes]),
        "answers": _entries(said, answers, asked, state, stated),
    }


def _states(final: FinalLabels, is_of_view: Array, asked: Form) -> tuple[Array, Array]:
    stated = np.where(final.source == LabelSource.DISPUTED, AT_ODDS, asked.places[final.value])
    state = np.full(stated.shape, LabelState.OPEN, np.int8)
    state[final.cant_tell] = LabelState.CANT_TELL
    state[final.is_answered] = LabelState.TRUSTED
    is_doubted = (stated == UNKNOWN) | final.differ | ~is_of_view
    state[final.is_answered & is_doubted] = LabelState.DOUBTED
    state[final.is_answered & (stated == AT_ODDS)] = LabelState.DISPUTED
    is_settled = final.source == LabelSource.ADJUDICATED
    state[is_settled] = np.where(stated[is_settled] < 0, LabelState.CANT_TELL, LabelState.TRUSTED)
    is_blank = state == LabelState.OPEN
    state[is_blank & (final.source == LabelSource.CANT_TELL)] = LabelState.CANT_TELL
    state[is_blank & final.is_empty[:, None] & (stated == AT_ODDS)] = LabelState.DISPUTED
    state[(final.source == LabelSource.NOT_APPLICABLE) | (is_blank & final.form.is_outcome)] = (
        LabelState.NOT_ASKED
    )
    is_listed = final.source == LabelSource.REFERENCE
    state[is_listed] = np.where(stated[is_listed] < 0, LabelState.NOT_ASKED, LabelState.TRUSTED)
    for name, each in dependences_of(final.form).items():  # below an outcome that no table gave
        if name in final.form:
            own, above = (state[:, final.form.column_of[n]] for n in (name, each.parent.name))
            own[(own == LabelState.OPEN) & (above == LabelState.NOT_ASKED)] = LabelState.NOT_ASKED
    return state[:, asked.in_whole], stated[:, asked.in_whole]


def _lacks_number(said: Statements, final: FinalLabels, asked: Form, state: Array) -> Array:
    lacks, numbers = (
        np.zeros((len(said.numbers), len(asked.numbers)), bool),
        final_numbers(said, final),
    )
    for place, (name, question) in enumerate(asked.numbers.items()):
        lacks[:, place] = (numbers[name][1] == LabelSource.NONE) & (not question.is_outcome)
        if each := dependences_of(asked).get(name):
            lacks[:, place] &= state[:, asked.column_of[each.parent.name]] != LabelState.NOT_ASKED
    return lacks


def _is_waiting(final: FinalLabels, asked: Form) -> Array:
    is_waiting = np.zeros((len(final.value), len(asked.everything)), bool)
    for column, name in enumerate((*asked.by_name, *asked.numbers)):
        if each := dependences_of(final.form).get(name):
            of_parent = final.value[:, final.form.column_of[each.parent.name]]
            is_waiting[:, column] = ~each.is_on[of_parent]
    return is_waiting


def _entries(said: Statements, answers: Array, asked: Form, state: Array, stated: Array) -> Array:
    """Return an ENTRY for each answer and adjudication to a question that is asked."""
    people = np.array([person_number(review.reviewer) for review in said.reviews], np.int64)
    first_value = np.where(answers["earlier"] != NO_VALUE, answers["earlier"], answers["value"])
    is_from_grid = has_reason(answers, "grid", *LOOKS) & (answers["saw_model"] == 1)
    entries = np.zeros(len(answers) + len(said.settlements), ENTRY)
    rows = np.append(said.rows[answers["review"]], [each.row for each in said.settlements])
    given = entries[: len(answers)]
    for name in ("time", "column", "reason", "is_check", "is_imported"):
        given[name] = answers[name]
    given["seconds"] = np.nan_to_num(answers["seconds"]).clip(0, LONGEST_SECONDS)
    given["reviewer"] = people[answers["review"]]
    given["value"], given["earlier"] = (asked.places[answers[n]] for n in ("value", "earlier"))
    given["was_left"] = (
        is_from_grid & (first_value != NO_VALUE) & (first_value == answers["predicted"])
    )
    for entry, each in zip(entries[len(answers) :], said.settlements, strict=True):
        entry["time"] = datetime.fromisoformat(each.at).timestamp()
        entry["reviewer"], entry["column"] = person_number(each.adjudicator), each.column
        entry["value"], entry["earlier"] = asked.places[each.value], UNKNOWN

    columns = asked.columns[[question.id for question in said.form]][entries["column"]]
    entries["column"], rows = columns, rows.astype(int)
    is_settlement = (np.arange(len(entries)) >= len(answers))[columns != UNKNOWN]
    entries, rows = entries[columns != UNKNOWN], rows[columns != UNKNOWN]
    entries["case"], cells = said.numbers[rows], (rows, entries["column"])
    gives_truth = (state[cells] == LabelState.TRUSTED) & (stated[cells] == entries["value"])
    keys = rows * len(asked) + entries["column"]
    order = np.lexsort((entries["time"], ~entries["is_check"], ~gives_truth, keys))
    entries, is_first = entries[order], np.diff(keys[order], prepend=-1) != 0
    entries["is_trusted"] = is_first & gives_truth[order]
    # Neither an import, nor a bulk answer, nor a confirmed tile judges a label.
    was_judged = ~has_reason(entries, "imported", "bulk")
    was_judged &= ~entries["was_left"] | (entries["earlier"] != UNKNOWN)
    label = np.cumsum(is_first) - 1
    entries["is_seconded"] = np.bincount(label, was_judged)[label] > was_judged
    entries["is_seconded"] |= is_settlement[order]
    return entries
