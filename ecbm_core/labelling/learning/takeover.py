"""Whether a new model may take over: only if the random checks don't show it worse.

Both models guess the same checks without having seen their answers. Only the checks on which one
is right and the other wrong tell them apart.
"""

import math

from ecbm_core.labelling.learning.guesses import fair_checks, guesses_of
from ecbm_core.model.joined import starts_with
from ecbm_core.model.model import Model
from ecbm_core.predictions import display, learned, models
from ecbm_core.predictions.learned import Origin
from ecbm_core.progress import Progress
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.answer_matrix import AnswerMatrix
from ecbm_core.store.project import ProjectStore

_FEWEST_CHECKS = 20  # for a model that starts from nothing to replace one that knew something
_LEEWAY = 1.3  # standard errors, by which one refit may trail the last through chance alone


def may_take_over(
    project: ProjectStore,
    matrix: AnswerMatrix,
    present: Model | None,
    origin: Origin,
    guesses: Array,
    progress: Progress,
) -> bool:
    """Return whether the new model, which made the `guesses`, may replace the present one. It gets
    no leeway against a model that somebody chose."""
    if present is None or display.has_moved_since(project, present):
        return True
    checks = fair_checks(project, matrix, present) & (guesses["value"] != UNKNOWN)
    answers = matrix.trusted["value"][checks]
    is_right = guesses["value"][checks] == answers
    before = learned.origin_of(present)
    starts_afresh = not origin.is_adapted and (before is None or before.is_adapted)
    if starts_afresh and checks.sum() < _FEWEST_CHECKS:
        return False

    def trails(rival: Model, leeway: float) -> bool:
        was_right = guesses_of(project, matrix, rival, progress)["value"][checks] == answers
        lost, won = (was_right & ~is_right).sum(), (is_right & ~was_right).sum()
        return lost - won > leeway * math.sqrt(lost + won)

    if before is None or starts_afresh:
        return not trails(present, 0)
    chosen = models.chosen_behind(project, present)
    sees_the_same = chosen and starts_with(present.backbone, chosen.backbone)
    return not trails(present, _LEEWAY) and not (chosen and sees_the_same and trails(chosen, 0))
