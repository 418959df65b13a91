"""Which questions are worth asking, across all cases. Nothing here is stored."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ecbm_core.labelling import slips
from ecbm_core.labelling.learning.backbone import backbone_for
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.predictions import familiarity, models
from ecbm_core.records.questions import CLASS, Question
from ecbm_core.records.reviews import Reason
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.answer_matrix import has_reason, person_key

_FEWEST_WHOLE, _MOST_WHOLE = 8, 60  # images that are answered whole at first
_MOST_WHOLE_ANSWERS = 1500
_WHOLE_AMONG = 600  # cases that a varied one is drawn from
_FIRST_CHECKS = 40  # until there are so many, half of the questions are checks
_WANTED_CHECKS = 500  # over all labels; a small project needs a larger share of checks
_LEAST_SHARE, _MOST_SHARE = 0.12, 0.4
_SAME_CASE = 0.7  # what a question is worth, for each other one asked of its case at that time
_SOME = np.float32(1e-6)  # what any open question is worth
_MOST_AGAIN = 0.25  # of the questions
_CHECKS_AMONG = 4000  # cases that the checks are drawn from, in a project of more


class Pick(NamedTuple):
    row: int
    column: int
    reason: Reason
    chance: float | None = None  # that it was drawn, if that was at random


@dataclass
class Chooser:
    """Picks questions for one person. Each is taken out of `is_free` [N, Q + M], so none comes
    twice. The form's M numbers follow its Q other questions. The ticks of a question of several
    values are always picked together."""

    snapshot: Snapshot
    reviewer: str
    is_free: Array  # nobody else holds it
    rng: np.random.Generator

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

    def _take(self, picks: list[Pick]) -> list[Pick]:
        taken, asked = [], self.snapshot.matrix.asked
        questions = [*asked, *asked.numbers.values()]
        for pick in picks:
            question = questions[pick.column]
            ticks = asked.ticks[question.asked_as] if question.is_tick else ()
            for column in [asked.column_of[each.name] for each in ticks] or [pick.column]:
                if self.is_free[pick.row, column]:
                    self.is_free[pick.row, column] = False
                    taken.append(pick._replace(column=column))
        return taken

    def wants_whole(self, held: int) -> bool:
        """Return whether it is too early for single questions. `held` whole cases are being
        answered."""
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
        return (~matrix.is_open[matrix.rows(answered)].any(1)).sum() + held < wanted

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
        return self._take(picks)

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
        if snapshot.checks.sum() < _FIRST_CHECKS:
            return math.ceil(count / 2)
        asked = has_reason(matrix.answers, "model", "grid", "check", "again").sum()
        share = np.clip(_WANTED_CHECKS / matrix.state.size, _LEAST_SHARE, _MOST_SHARE)
        done = (matrix.answers["is_check"] & ~has_reason(matrix.answers, "whole")).sum()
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
        return self._take([Pick(row, column, "check", chance) for row, column, chance in places])

    def again(self, count: int) -> list[Pick]:
        """Pick this person's most surprising answers, while a second look is as likely to change a
        label as one of the next so many open questions is."""
        matrix = self.snapshot.matrix
        chance, askable = slips.chance_of_change(self.snapshot), self._is_askable
        if np.count_nonzero(askable) < count:
            is_outdone = chance <= 0.2
        else:
            is_better = askable & (self._worth >= np.float32(chance))
            is_outdone = int(np.count_nonzero(is_better)) >= count
        if is_outdone:
            return []
        found = slips.suspects(self.snapshot)
        found = found[found["reviewer"] == person_key(self.reviewer)]
        places = zip(matrix.rows(found["case"]).tolist(), found["column"].tolist(), strict=True)
        picks = [Pick(row, column, "again") for row, column in places if self.is_free[row, column]]
        most = min(math.ceil(_MOST_AGAIN * count), 3 + 2 * slips.changed(self.snapshot))
        return self._take(picks[:most])

    def audits(self, count: int) -> list[Pick]:
        """Pick second looks at random, among the values that this person confirmed in grids."""
        due = slips.audits_due(self.snapshot, self.reviewer, self.rng)[:count]
        rows = self.snapshot.matrix.rows(due["case"])
        places = zip(rows.tolist(), due["column"].tolist(), strict=True)
        return self._take([Pick(*place, "again") for place in places if self.is_free[place]])

    def singles(self, count: int) -> list[Pick]:
        """Pick the most doubtful questions. One answer may settle others of its case, so those
        count for less."""
        cells = _highest(np.where(self._is_askable, self._worth + _SOME, 0).ravel(), 5 * count)
        rows, columns = np.divmod(cells, self._worth.shape[1])
        worth, best = self._worth[rows, columns], np.arange(len(cells))
        by_case = best[np.argsort(rows[best], kind="stable")]
        rank = np.arange(len(by_case)) - np.searchsorted(rows[by_case], rows[by_case])
        chosen = by_case[np.argsort(-worth[by_case] * _SAME_CASE**rank, kind="stable")[:count]]
        places = zip(rows[chosen].tolist(), columns[chosen].tolist(), strict=True)
        return self._take([Pick(row, column, "model") for row, column in places])

    def grid(self, count: int, column: int | None = None) -> list[Pick]:
        """Pick one question's most doubtful cases; by default of the question with the most
        doubt."""
        askable = self._is_askable if column is None else self._applies_and_is_free
        worth = np.ascontiguousarray(((self._worth + _SOME) * askable).T)
        asked = self.snapshot.matrix.asked
        for ticks in asked.ticks.values():  # any of them may be the first that is open
            columns = [asked.column_of[each.name] for each in ticks]
            worth[columns] = worth[columns].sum(0)
        if not len(worth):
            return []
        if column is None:
            top = min(count, worth.shape[1])
            column = int(np.partition(worth, -top)[:, -top:].sum(1).argmax())
        return self._take(
            [Pick(int(row), column, "grid") for row in _highest(worth[column], count)]
        )

    def grid_of(self, cases: Array, count: int, question: Question) -> list[Pick]:
        """Pick one question on the first so many of some cases on which it can be asked."""
        matrix = self.snapshot.matrix
        ticks = matrix.asked.ticks.get(question.asked_as, [question])
        columns, rows = [matrix.asked.column_of[each.name] for each in ticks], matrix.find(cases)
        rows = rows[rows != UNKNOWN]
        rows = rows[self._applies_and_is_free[rows][:, columns].any(1)][:count]
        return self._take([Pick(int(row), columns[0], "grid") for row in rows])

    def measurements(self, count: int, place: int | None = None) -> list[Pick]:
        """Pick the missing numbers of the first so many cases: all, or one of the form's."""
        matrix, first = self.snapshot.matrix, self._worth.shape[1]
        is_wanted = matrix.lacks_number & ~matrix.is_waiting[:, first:] & self.is_free[:, first:]
        if place is not None:
            is_wanted &= np.arange(is_wanted.shape[1]) == place
        rows = np.flatnonzero(is_wanted.any(1))[:count]
        cells = np.argwhere(is_wanted[rows]).tolist()
        return self._take([Pick(int(rows[at]), first + each, "measure") for at, each in cells])


def _highest(worth: Array, count: int) -> Array:
    """Return the places of the highest so many values above 0, the highest first."""
    least = np.partition(worth, -count)[-count] if count < len(worth) else 0
    found = np.concatenate([np.flatnonzero(worth > least), np.flatnonzero(worth == least)[:count]])
    found = found[np.argsort(-worth[found], kind="stable")[:count]]
    return found[worth[found] > 0]
