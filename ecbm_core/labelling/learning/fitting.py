"""From a matrix to a fitted head, with cross-validated guesses for the answers that it learned."""

from dataclasses import dataclass, replace

import numpy as np

from ecbm_core.inference.joint import Joint
from ecbm_core.labelling.learning import guesses
from ecbm_core.labelling.learning.basis import Basis
from ecbm_core.labelling.learning.head import Examples, Head, fit
from ecbm_core.labelling.learning.start import DEFAULT_STRENGTHS, Start, Strengths
from ecbm_core.labelling.learning.strengths import FOLDS, choose_strengths
from ecbm_core.model.backbone import Backbone
from ecbm_core.predictions.output_map import output_map
from ecbm_core.progress import Progress, Step
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import cached_property
from ecbm_core.store.answer_matrix import AnswerMatrix, has_reason
from ecbm_core.store.project import ProjectStore

_MOST_CASES = 12_000
_LATEST_ANSWERS = 4000  # that are always learned from
_MANY_CASES = 6000  # of which half teach nearly as much, so that two folds will do
_CASES_FOR_PENALTY = 400
_FEWEST_FAIR = 20  # answers to choose a penalty by
_MOSTLY = 0.75
_MARGIN = 0.1  # the lead by which other answers change a shown value


@dataclass(frozen=True)
class Fitted:
    head: Head
    guesses: Array  # one for each of `AnswerMatrix.trusted`


class Fitting:
    """The answered cases of a matrix, ready to be learned from."""

    def __init__(
        self,
        project: ProjectStore,
        matrix: AnswerMatrix,
        backbone: Backbone,
        start: Start,
        basis: Basis,
        progress: Progress,
    ) -> None:
        self.matrix = matrix
        self.start = start
        self.basis = basis
        self.outputs = output_map(start.schema, matrix.asked)
        self.margin = start.base.manifest.rules.margin if start.base else _MARGIN
        self._project = project
        self._progress = progress
        rows, inputs, offsets = [], [], []
        wanted, stored = _rows_for(matrix), project.features(backbone.features_key)
        for found, features in stored.batches(matrix.views[wanted]):
            progress(Step("Recalling the images", found[0], len(wanted)))
            rows.append(wanted[found])
            inputs.append(basis.reduce(features))
            offsets.append(start.offsets(features))
        self.rows = np.concatenate(rows)
        allowed = self.outputs.allowed(matrix.truth[self.rows])
        self.examples = Examples(np.concatenate(inputs), np.concatenate(offsets), allowed)
        self._typical_offsets = start.offsets(basis.typical)

    @property
    def is_unfamiliar(self) -> bool:
        """Whether most of the project's images are unlike those that the base was trained on."""
        base, typical = self.start.base, self.basis.typical
        return base is not None and base.novelty.unusual(typical).mean() > 0.5

    def _fit(self, examples: Examples, strengths: Strengths) -> Head:
        first = self.start.head(examples, self._typical_offsets)
        penalties = self.start.penalties(examples.inputs.shape[1], strengths)
        return fit(self.start.schema, first, penalties, examples, self._progress)

    @cached_property
    def _fair(self) -> Array:
        """[B, Q] the labels that nobody picked for being the model's mistakes. Where people mostly
        agree with the base, they are plainly not just correcting it."""
        if self.start.base:
            guessed = guesses.guesses_of(self._project, self.matrix, self.start.base)["value"]
            agrees = (guessed == self.matrix.trusted["value"])[guessed != UNKNOWN]
            if agrees.sum() > _MOSTLY * len(agrees):
                return self.matrix.truth[self.rows]
        return _fair_labels(self.matrix)[self.rows]

    @property
    def _has_fair_labels(self) -> bool:
        """A few whole cases are not enough to cross-validate on, however many labels they have."""
        is_fair = self._fair != UNKNOWN
        return bool(is_fair.sum() >= _FEWEST_FAIR and is_fair.any(1).sum() > FOLDS)

    @property
    def is_only_corrections(self) -> bool:
        """True if the answers only correct a model that already fits these images, and so are a
        biased sample."""
        return bool(self.start.base) and not self._has_fair_labels and not self.is_unfamiliar

    def best_strengths(self) -> Strengths:
        """Choose the penalties by cross-validation, if there are answers enough for that."""
        if self.is_only_corrections:
            firm = max(10.0, len(self.matrix.trusted) / 4)  # only what it lacks is learned
            return Strengths(firm, firm)
        if not (self._has_fair_labels or self.start.base):
            return DEFAULT_STRENGTHS
        fair = self._fair if self._has_fair_labels else self.matrix.truth[self.rows]
        some = np.argsort(-(fair != UNKNOWN).sum(1), kind="stable")[:_CASES_FOR_PENALTY]
        learned = self.examples.take(some)
        scored = replace(learned, allowed=self.outputs.allowed(fair[some]))
        return choose_strengths(self.start, self._fit, learned, scored)

    def without(self, is_held_out: Array, strengths: Strengths) -> Head:
        """Fit a head to all but the examples that are marked in `is_held_out` [B]."""
        return self._fit(self.examples.take(~is_held_out), strengths)

    def run(self, strengths: Strengths) -> Fitted:
        """Fit the head, and cross-validate it. The folds hold out single labels, and not whole
        cases. Weights that have seen some of a case's answers are surer of the rest than they
        should be, and most open labels are on such cases. Only a case that was drawn to be answered
        whole stays in one fold."""
        trusted = self.matrix.trusted
        answered_rows = self.matrix.rows(trusted["case"])
        known = np.flatnonzero(np.isin(answered_rows, self.rows))
        example, column = np.searchsorted(self.rows, answered_rows[known]), trusted["column"][known]
        folds = 2 if len(self.rows) > _MANY_CASES else FOLDS
        within_case = np.arange(len(known)) - np.searchsorted(example, example)
        # By case: a second look replaces an answer's reason, and goes to the model's mistakes.
        is_whole = np.isin(example, example[has_reason(trusted, "whole")[known]])
        fold = (example + np.where(is_whole, 0, within_case)) % folds
        made = guesses.no_guesses(self.matrix)
        for each in range(folds if len(known) else 0):
            is_out = fold == each
            labels = self.matrix.truth[self.rows]
            labels[example[is_out], column[is_out]] = UNKNOWN
            # An outcome is never known to a guess, so a case that is answered whole hides it too.
            labels[np.ix_(example[is_out & is_whole], self.matrix.asked.is_outcome)] = UNKNOWN
            is_learned = (labels != UNKNOWN).any(1)
            examples = replace(self.examples, allowed=self.outputs.allowed(labels))
            head = self._fit(examples.take(is_learned), strengths)
            made[known[is_out]] = self._guess(head, known[is_out])
            made["knew_case"][known[is_out]] = is_learned[example[is_out]]
        return Fitted(self._fit(self.examples, strengths), made)

    def _guess(self, head: Head, wanted: Array) -> Array:
        schema = self.start.schema
        prior = head.prior(schema)
        logits = head.logits(schema, self.examples.inputs, self.examples.offsets)

        def joint_of(rows: Array) -> Joint:
            energies = -logits[np.searchsorted(self.rows, rows)]
            return prior.joint(schema, *np.hsplit(energies, [len(schema.classes)]))

        return guesses.guess(
            self.matrix,
            wanted,
            joint_of,
            outputs=self.outputs,
            prior=prior,
            margin=self.margin,
            progress=self._progress,
        )


def _rows_for(matrix: AnswerMatrix) -> Array:
    """Return the rows of the cases that have a label. Of very many, they are those with a recent
    answer or a check, and others at random."""
    trusted, is_wanted = matrix.trusted, matrix.checks_and_latest(_LATEST_ANSWERS)
    with_outcome = matrix.numbers[(matrix.outcomes != UNKNOWN).any(1)]
    shuffled = np.random.default_rng(0).permutation(np.union1d(trusted["case"], with_outcome))
    comes_first = np.isin(shuffled, trusted["case"][is_wanted])
    return np.sort(matrix.rows(shuffled[np.argsort(~comes_first, kind="stable")][:_MOST_CASES]))


def _fair_labels(matrix: AnswerMatrix) -> Array:
    """Return [N, Q] the truth, where the question was put to a person, or they answered the whole
    case, or it is an outcome."""
    trusted = matrix.trusted
    is_fair = np.zeros(matrix.state.shape, bool)
    was_asked = trusted["is_check"] | ~has_reason(trusted, "own", "bulk", "imported")
    is_fair[matrix.rows(trusted["case"]), trusted["column"]] = was_asked
    is_fair[:, matrix.asked.is_outcome] = True
    if len(matrix.questions) > 2:
        is_fair[~matrix.is_open.any(1)] = True
    return np.where(is_fair, matrix.truth, UNKNOWN)
