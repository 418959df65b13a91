"""The questions that each kind of round would ask, across all cases. Nothing here is stored."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ecbm_core.labelling.learning.backbone import backbone_for
from ecbm_core.labelling.slips import Slips
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.predictions import familiarity, models
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.questions import CLASS, Question
from ecbm_core.records.reviews import LOOKS, Reason
from ecbm_core.records.statements import REASONS
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.answer_matrix import has_reason, latest, select

_FEWEST_WHOLE, _MOST_WHOLE = 8, 30  # images that are answered whole at first
_MOST_WHOLE_ANSWERS = 1500
_WHOLE_AMONG = 600  # cases that a varied one is drawn from
_FIRST_CHECKS = 40  # until there are so many, half of the questions are checks
_WANTED_CHECKS = 500  # over all labels; a small project needs a larger share of checks
_LEAST_SHARE, _MOST_SHARE = 0.08, 0.4
_SAME_CASE = 0.7  # what a question is worth, for each other one asked of its case at that time
_SOME = np.float32(1e-6)  # what any open question is worth
_AUDITED = 0.02  # the share of a grid's confirmed values that are asked again, at random
_FRESH = 12  # a person's latest answers, which they would only repeat from memory
_CHECKS_AMONG = 4000  # cases that the checks are drawn from, in a project of more


class Pick(NamedTuple):
    row: int
    column: int
    reason: Reason
    chance: float | None = None  # that it was drawn, if that was at random


@dataclass
class Chooser:
    """Picks questions for one person, from those in `is_free` [N, Q + M]. The form's M numbers
    follow its Q other questions."""

    snapshot: Snapshot
    person: int  # see `person_number`
    is_free: Array  # nobody holds it
    rng: np.random.Generator
    whole_cases: set[int]  # the rows of those that somebody holds, to answer them whole
    taken: Counter[Reason] = field(default_factory=Counter)  # questions, in this turn

    def __post_init__(self) -> None:
        own = self._own_answers
        # Why this person's latest question was asked.
        self.last_reason = REASONS[own["reason"][own["time"].argmax()]] if len(own) else None

    @cached_property
    def _own_answers(self) -> Array:
        answers = self.snapshot.matrix.answers
        return select(answers, answers["reviewer"] == self.person)

    @property
    def _worth(self) -> Array:
        return self.snapshot.worth

    @cached_property
    def _asks_class_first(self) -> bool:
        return familiarity.is_in_first_round(self.snapshot.predictions)

    @property
    def _applies_and_is_free(self) -> Array:
        return self.snapshot.doubts["is_askable"] & self.is_free[:, : self._worth.shape[1]]

    @property
    def _is_askable(self) -> Array:
        """[N, Q] the open questions that apply, and that nobody holds. While a model is being
        adapted to a laboratory, they are only those about the class."""
        matrix = self.snapshot.matrix
        askable = self._applies_and_is_free
        if self._asks_class_first:
            of_class = askable & [question.name == CLASS for question in matrix.questions]
            return of_class if of_class.any() else askable
        return askable

    def take(self, picks: list[Pick]) -> list[Pick]:
        """Take a round out of `is_free`, and return it with all the ticks of its questions."""
        taken, asked = [], self.snapshot.matrix.asked
        questions = [*asked, *asked.numbers.values()]
        for pick in picks:
            question = questions[pick.column]
            for column in asked.columns_asked_with(question) if question.is_tick else [pick.column]:
                if self.is_free[pick.row, column]:
                    self.is_free[pick.row, column] = False
                    taken.append(pick._replace(column=column))
            if pick.reason == "again" and dependences_of(asked):  # it may switch others off
                self.is_free[pick.row] &= ~self._is_conditional
        self.whole_cases |= {pick.row for pick in taken if pick.reason == "whole"}
        self.taken.update(pick.reason for pick in taken)
        self.last_reason = taken[0].reason if taken else self.last_reason
        return taken

    @cached_property
    def _is_conditional(self) -> Array:
        asked = self.snapshot.matrix.asked
        return np.array([bool(each.only_if) for each in (*asked, *asked.numbers.values())])

    def shuffled(self, picks: list[Pick]) -> list[Pick]:
        return [picks[place] for place in self.rng.permutation(len(picks))]

    def wants_whole(self) -> bool:
        """Return whether it is too early for single questions."""
        snapshot, matrix = self.snapshot, self.snapshot.matrix
        is_seen, askable = snapshot.table.is_seen, self._is_askable
        if not askable.any():
            return False
        if not (askable if is_seen.all() else askable[is_seen]).any():
            return True
        if models.chosen_behind(snapshot.project, snapshot.model):
            return False
        most = min(_MOST_WHOLE, _MOST_WHOLE_ANSWERS // len(matrix.questions))
        wanted = max(_FEWEST_WHOLE, min(most, len(matrix.numbers) // 8))
        always = sum(not (each.only_if or each.is_outcome) for each in matrix.questions)
        answered = np.flatnonzero(np.bincount(matrix.answers["case"]) >= max(1, always))
        finished = (~matrix.is_open[matrix.rows(answered)].any(1)).sum()
        return finished + len(self.whole_cases) < wanted

    def whole(self, cases: int) -> list[Pick]:
        """Pick every open question of some random cases: the further from those that have answers,
        the likelier."""
        askable, matrix = self._is_askable, self.snapshot.matrix
        open_questions = np.einsum("nq->n", askable, dtype=np.int16, casting="unsafe")
        at_first = {
            each.asked_as for each in matrix.questions if not (each.only_if or each.is_outcome)
        }
        is_untouched = open_questions >= max(1, len(at_first))
        rows = np.flatnonzero(is_untouched if is_untouched.any() else open_questions)
        among = min(1, _WHOLE_AMONG / max(1, len(rows)))
        rows = np.sort(self.rng.permutation(rows)[:_WHOLE_AMONG])
        known = self.rng.permutation(np.flatnonzero(~is_untouched))[:_MOST_WHOLE]
        places = self._places(np.concatenate([rows, known]))
        distances = np.full(len(rows), np.inf)
        for place in places[len(rows) :]:
            distances = np.fmin(distances, ((places[: len(rows)] - place) ** 2).sum(1))
        picks = []
        for _ in range(min(cases, len(rows))):
            has_distance = np.isfinite(distances)
            usual = distances[has_distance].mean() if has_distance.any() else 1
            weights = np.where(has_distance, distances, usual) + 1e-9
            weights *= askable[rows].any(1)
            drawn = self.rng.choice(len(rows), p=weights / weights.sum())
            chance = float(among * weights[drawn] / weights.sum())
            columns = np.flatnonzero(askable[rows[drawn]])
            if not self._asks_class_first:  # also those that wait for an answer on this screen
                is_open = np.append(matrix.is_open[rows[drawn]], matrix.lacks_number[rows[drawn]])
                columns = np.flatnonzero(is_open)
            picks += [Pick(int(rows[drawn]), int(column), "whole", chance) for column in columns]
            askable[rows[drawn]] = False
            distances = np.fmin(distances, ((places[: len(rows)] - places[drawn]) ** 2).sum(1))
        return picks

    def _places(self, rows: Array) -> Array:
        """Return [B, D] standardised features; NaN for the cases whose features are not there
        yet."""
        project = self.snapshot.project
        stored = project.features(backbone_for(project).features_key)
        found, features = stored.read(self.snapshot.matrix.views[rows])
        places = np.full((len(rows), max(1, features.shape[1])), np.nan, np.float32)
        if len(found):
            places[found] = (features - features.mean(0)) / (features.std(0) + 1e-6)
        return places

    def checks_due(self, count: int) -> int:
        """Return how many of the next so many questions should be random checks."""
        snapshot, matrix = self.snapshot, self.snapshot.matrix
        if snapshot.checks.sum() + self.taken["check"] + self.taken["whole"] < _FIRST_CHECKS:
            return math.ceil(count / 2)
        reasons: tuple[Reason, ...] = "model", "grid", "check", *LOOKS
        asked = has_reason(matrix.answers, *reasons).sum()
        asked += sum(self.taken[each] for each in reasons)
        share = np.clip(_WANTED_CHECKS / matrix.state.size, _LEAST_SHARE, _MOST_SHARE)
        done = (matrix.answers["is_check"] & ~has_reason(matrix.answers, "whole")).sum()
        done += self.taken["check"]
        return int(np.clip(round(share * (asked + count) - done), 0, math.ceil(count / 2)))

    def checks(self, count: int) -> list[Pick]:
        """Draw random checks from the open questions that the model has a view on, with a chance
        that grows as the root of its doubt. That measures the number of mistakes best."""
        candidates = self._is_askable & (self.snapshot.table["value"] != UNKNOWN)
        among = min(1, _CHECKS_AMONG * candidates.shape[1] / max(1, np.count_nonzero(candidates)))
        pool = np.arange(len(candidates))
        if among < 1:
            pool = pool[self.rng.random(len(pool)) < among]
        rows, columns = np.nonzero(candidates[pool])
        rows = pool[rows]
        count = min(count, len(rows))
        if not count:
            return []
        weights = np.sqrt(self._worth[rows, columns].astype(float).clip(0) + 1e-3)
        weights /= weights.sum()
        drawn = self.rng.choice(len(rows), count, replace=False, p=weights)
        chances = np.minimum(1, among * count * weights[drawn]).tolist()
        places = zip(rows[drawn].tolist(), columns[drawn].tolist(), chances, strict=True)
        return [Pick(row, column, "check", chance) for row, column, chance in places]

    def second_looks(self, count: int, among: Array, least_gain: float) -> tuple[list[Pick], float]:
        """Pick this person's answers that are likeliest to be mistakes, of those to the questions
        `among` [Q] on which a look gains over `least_gain`. Return their gain too."""
        if (slips := self.snapshot.slips.by_person.get(self.person)) is None:
            return [], 0
        gains = slips.gains() * (among * self.snapshot.stakes)[slips.columns]
        if (fresh := _FRESH - self.taken.total()) > 0:
            gains[latest(self.snapshot.matrix.answers["time"][slips.places], fresh)] = 0
        return self._looks(slips, gains * (gains > least_gain), count)

    def last_looks(self, size: int, among: Array) -> list[Pick]:
        """Pick the second looks that are worth asking once nothing is open: at this person's
        answers, or at imported labels, which anybody may check. Those are drawn partly at random,
        since a model can't tell the mistakes that it shares with a table."""
        snapshot, offers = self.snapshot, []
        own = snapshot.slips.by_person.get(self.person)
        target = snapshot.project.learning.settings().target
        for slips in filter(None, (own, *snapshot.slips.imported)):
            gains = slips.gains() * (among * snapshot.stakes)[slips.columns]
            gains *= slips.is_worth_a_look(target)
            if slips is not own:
                gains *= self.rng.uniform(0.5, 1.5, len(gains))
            offers.append(self._looks(slips, gains, math.ceil(size / 2)))
        return self.shuffled(max(offers, key=lambda offer: offer[1])[0]) if offers else []

    def _looks(self, slips: Slips, gains: Array, count: int) -> tuple[list[Pick], float]:
        matrix = self.snapshot.matrix
        found = np.flatnonzero(gains)
        rows = matrix.rows(matrix.answers["case"][slips.places[found]])
        found = found[_highest(gains[found] * self.is_free[rows, slips.columns[found]], 8 * count)]
        picks = self._one_on_each_case(matrix.answers[slips.places[found]], count, [])
        return picks, float(gains[found[: len(picks)]].sum())

    def audits(self, count: int, besides: list[Pick]) -> list[Pick]:
        """Pick second looks at random, among the values that this person confirmed in grids. A
        mistake that they overlooked there may surprise no model."""
        left = select(self._own_answers, self._own_answers["was_left"])
        is_once = left["earlier"] == UNKNOWN
        due = min(count, int(_AUDITED * len(left)) - (~is_once).sum() - self.taken["again"])
        if due <= 0:
            return []
        once = select(left, is_once & left["is_trusted"] & ~left["is_seconded"])
        drawn = self.rng.choice(len(once), min(len(once), 2 * due), replace=False)
        return self._one_on_each_case(once[drawn], due, besides)

    def second_opinions(self, count: int) -> list[Pick]:
        """Pick at random from other people's own answers, as far as the project wants a share of
        those from two people."""
        if not (share := self.snapshot.project.learning.settings().twice):
            return []
        given = self.snapshot.matrix.trusted
        given = select(given, ~given["was_left"] & ~given["is_imported"])
        pairs = int(given["is_seconded"].sum())
        due = min(count, int(share * len(given)) - pairs - self.taken["again"])
        alone = select(given, ~given["is_seconded"] & (given["reviewer"] != self.person))
        drawn = self.rng.choice(len(alone), np.clip(4 * due, 0, len(alone)), replace=False)
        return self._one_on_each_case(alone[drawn], max(0, due), [])

    def _one_on_each_case(self, answers: Array, count: int, besides: list[Pick]) -> list[Pick]:
        """Return the first so many answers as second looks. Two on a case might contradict."""
        rows, picks = self.snapshot.matrix.rows(answers["case"]).tolist(), []
        used = {pick.row for pick in besides}
        for row, column in zip(rows, answers["column"].tolist(), strict=True):
            if self.is_free[row, column] and row not in used:
                used.add(row)
                picks.append(Pick(row, column, "again"))
        return picks[:count]

    def singles(self, count: int, among: Array) -> list[Pick]:
        """Pick the most doubtful labels of the questions `among` [Q]. One answer may settle others
        of its case, so those count for less."""
        cells = _highest(((self._worth + _SOME) * (self._is_askable & among)).ravel(), 5 * count)
        rows, columns = np.divmod(cells, self._worth.shape[1])
        worth, best = self._worth[rows, columns], np.arange(len(cells))
        by_case = best[np.argsort(rows[best], kind="stable")]
        rank = np.arange(len(by_case)) - np.searchsorted(rows[by_case], rows[by_case])
        chosen = by_case[np.argsort(-worth[by_case] * _SAME_CASE**rank, kind="stable")[:count]]
        places = zip(rows[chosen].tolist(), columns[chosen].tolist(), strict=True)
        return [Pick(row, column, "model") for row, column in places]

    def grid(self, count: int, among: Array) -> list[Pick]:
        """Pick the most doubtful cases of the question with the most doubt, `among` [Q]."""
        return self._grid(count, self._is_askable & among)

    def grid_of(self, question: Question, count: int, cases: Array | None) -> list[Pick]:
        """Pick one question on its most doubtful cases, or on the first so many of some `cases`."""
        matrix = self.snapshot.matrix
        columns = matrix.asked.columns_asked_with(question)
        askable = self._applies_and_is_free & np.isin(np.arange(len(matrix.asked)), columns)
        if cases is None:
            return self._grid(count, askable)
        rows = matrix.find(cases)
        rows = rows[rows != UNKNOWN]
        return [Pick(int(row), columns[0], "grid") for row in rows[askable[rows].any(1)][:count]]

    def _grid(self, count: int, askable: Array) -> list[Pick]:
        worth = np.ascontiguousarray(((self._worth + _SOME) * askable).T)
        asked = self.snapshot.matrix.asked
        for ticks in asked.ticks.values():  # any of them may be the first that is open
            columns = asked.columns_asked_with(ticks[0])
            worth[columns] = worth[columns].sum(0)
        if not worth.size:
            return []
        top = min(count, worth.shape[1])
        column = int(np.partition(worth, -top)[:, -top:].sum(1).argmax())
        return [Pick(int(row), column, "grid") for row in _highest(worth[column], count)]

    def measurements(self, count: int, place: int | None = None) -> list[Pick]:
        """Pick the missing numbers of the first so many cases: all, or one of the form's."""
        matrix, first = self.snapshot.matrix, self._worth.shape[1]
        is_wanted = matrix.lacks_number & ~matrix.is_waiting[:, first:] & self.is_free[:, first:]
        if place is not None:
            is_wanted &= np.arange(is_wanted.shape[1]) == place
        rows = np.flatnonzero(is_wanted.any(1))[:count]
        cells = np.argwhere(is_wanted[rows]).tolist()
        return [Pick(int(rows[at]), first + each, "measure") for at, each in cells]


def _highest(worth: Array, count: int) -> Array:
    """Return the places of the highest so many values above 0, the highest first."""
    least = np.partition(worth, -count)[-count] if count < len(worth) else 0
    found = np.concatenate([np.flatnonzero(worth > least), np.flatnonzero(worth == least)[:count]])
    found = found[np.argsort(-worth[found], kind="stable")[:count]]
    return found[worth[found] > 0]
