"""The few directions along which a project's images differ most, which is all that a head sees."""

from dataclasses import dataclass

import numpy as np

from ecbm_core.inference.doubts import Novelty
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.joined import JoinedBackbone
from ecbm_core.networks.specs import is_dino
from ecbm_core.progress import Progress, Step
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.storage.recent import Recent
from ecbm_core.store.answer_matrix import AnswerMatrix
from ecbm_core.store.project import ProjectStore
from ecbm_core.training.blocks import block_weights
from ecbm_core.training.novelty import fit_novelty

_DIRECTIONS = 256
_SAMPLE = 2000  # cases
_ANSWERED = 500  # of them, at most, are there for their answers
_NOVELTY_SAMPLE = 900
_GROWTH = 1.5  # of the cases or the answers, after which it is fitted again


@dataclass(frozen=True)
class Basis:
    mean: Array  # [D]
    scale: Array  # [D] by which the features are standardised
    axes: Array  # [D, R] for standardised features
    typical: Array  # [B, D] the features of a few cases
    novelty: Novelty  # for images like this project's
    cases: int  # how many had features when it was fitted
    answers: int

    def reduce(self, features: Array) -> Array:
        """Project features [B, D] to [B, R], with a mean square norm of 1. Whitening them does
        worse."""
        return (features - self.mean) / self.scale @ self.axes


_LATEST = Recent[Basis](2)  # by project and kind of features


def basis_of(
    project: ProjectStore, matrix: AnswerMatrix, backbone: Backbone, seen: Array, progress: Progress
) -> Basis:
    """Return the project's basis, fitted again if it has grown. `seen` [N] says which cases have
    features."""
    key = project.folder, backbone.features_key, project.settings.display().scales
    cases, answers = int(seen.sum()), matrix.lessons
    last = _LATEST.get(key)
    if last and cases < _GROWTH * last.cases and answers < _GROWTH * last.answers:
        return last
    rows = _sample(matrix, seen)
    found, features = project.features(backbone.features_key).read(matrix.views[rows])
    rows = rows[found]
    mean, spread = features.mean(0), features.std(0)
    scale = spread + 0.01 * spread.mean() + 1e-6
    standardised = (features - mean) / scale
    weights = np.ones(len(mean), np.float32)
    if backbone.spec and is_dino(backbone.spec.name):
        progress(Step("Finding what sets the images apart"))
        weights = block_weights(standardised, matrix.truth[rows]).astype(np.float32)
    elif isinstance(backbone, JoinedBackbone):  # the two backbones get equal shares
        own = backbone.general.after
        weights[own:] = np.sqrt(own / (len(mean) - own))
    progress(Step("Finding what sets the images apart"))
    from sklearn.utils.extmath import randomized_svd  # which takes seconds to import

    directions = min(_DIRECTIONS, *features.shape)
    _, singular, axes = randomized_svd(standardised * weights, directions, n_iter=1, random_state=0)
    norm = np.sqrt((singular**2).sum() / len(features)) + 1e-6
    progress(Step("Finding what sets the images apart"))
    shuffled = np.random.default_rng(0).permutation(features)[:_NOVELTY_SAMPLE]
    held_out, fitted_to = np.split(shuffled, [len(shuffled) // 3])
    basis = Basis(
        mean=mean,
        scale=scale,
        axes=(axes * weights).T / norm,
        typical=held_out.copy(),
        novelty=fit_novelty(fitted_to, held_out),
        cases=cases,
        answers=answers,
    )
    return _LATEST.put(key, basis)


def _sample(matrix: AnswerMatrix, seen: Array) -> Array:
    """Return the rows with the most answers, and others at random."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(seen))
    answers = (matrix.truth[shuffled] != UNKNOWN).sum(1)
    most_answered = shuffled[np.argsort(-answers, kind="stable")[:_ANSWERED]]
    others = shuffled[~np.isin(shuffled, most_answered)][: _SAMPLE - len(most_answered)]
    return np.sort(np.concatenate([most_answered, others]))
