"""Where the model looked, by occlusion: cover each part of the image in turn, and see how much
less the model believes something. One pass serves every concept and class, for any backbone."""

import numpy as np
from PIL import Image

from ecbm_core.errors import ModelError
from ecbm_core.images.boxes import Box
from ecbm_core.model.model import Model
from ecbm_core.networks.specs import pooled
from ecbm_core.schema import Array

GRID = 10
_PATCH = 0.22  # of the side
MANY_VIEWS = 20  # for each so many, a view has one neighbour on either side


class Losses:
    """The log-odds that a model loses from a case's features, in the first row of `features`, to
    those in each of the other rows. Each result has this `shape`."""

    def __init__(self, model: Model, features: Array, shape: tuple[int, ...]) -> None:
        self._schema = model.schema
        self._shape = shape
        if model.solver.prior is None:  # a descent ends near 0 or 1, which hides small changes
            e_class, e_concept = model.solver.image_energies(features)
            self._class_logits = -e_class
            self._concept_logits = -e_concept
        else:
            parts = np.array_split(features, min(10, len(features)))  # bounds memory
            beliefs = [model.solver.joint(part).prediction() for part in parts]
            self._class_logits = np.log(np.concatenate([b.classes for b in beliefs]) + 1e-300)
            self._concept_logits = np.log(np.concatenate([b.concepts for b in beliefs]) + 1e-300)

    def of_class(self, name: str) -> Array:
        if not self._schema.has_classes:
            raise ModelError("This model has only concepts. Choose one to see where it looked.")
        return _log_odds_lost(self._class_logits, self._schema.class_index(name)).reshape(
            self._shape
        )

    def of_concept(self, name: str, value: str) -> Array:
        g = self._schema.concept_index(name)
        logits = self._concept_logits[:, self._schema.owner == g]
        return _log_odds_lost(logits, self._schema.encode({name: value})[g]).reshape(self._shape)


class Saliency(Losses):
    """An image's maps, each a [GRID, GRID] array of the log-odds lost when a part is covered.

    `others` [V, D] are the features of its case's other views, which stay in sight.
    """

    def __init__(
        self,
        model: Model,
        image: Image.Image,
        crop: Box | None = None,
        others: Array | None = None,
        scale: float | None = None,
    ) -> None:
        covered = _covered_views(model.preprocessing.pixels(image, crop, scale))
        features = model.extractor(covered, turns=False)
        if others is not None:
            pooling = model.preprocessing.pooling
            features = np.stack([pooled(np.vstack([each, others]), pooling) for each in features])
        super().__init__(model, features, (GRID, GRID))


def without_each_view(model: Model, views: Array) -> Losses:
    """Return [V] the log-odds lost when each of a case's views [V, D] is left out. Neighbouring
    frames of a long loop stand in for each other, so they are left out with it."""
    places, reach = np.arange(len(views)), len(views) // MANY_VIEWS
    kept = [places >= 0, *(np.abs(places - place) > reach for place in places)]
    features = np.stack([pooled(views[each], model.preprocessing.pooling) for each in kept])
    return Losses(model, features, (len(views),))


def _covered_views(pixels: Array) -> Array:
    """[1 + GRID * GRID, S, S, 3] the image itself, then with each part in its median colour."""
    size = len(pixels)
    patch_centres = (np.arange(GRID) + 0.5) / GRID
    pixel_centres = (np.arange(size) + 0.5) / size
    near = np.abs(pixel_centres - patch_centres[:, None]) < _PATCH / 2  # [GRID, S]
    covered = near[:, None, :, None] & near[None, :, None, :]  # [GRID, GRID, S, S]
    backdrop = np.median(pixels, axis=(0, 1)).astype(np.uint8)
    views = np.where(covered.reshape(-1, size, size, 1), backdrop, pixels)
    return np.concatenate([pixels[None], views])


def _log_odds_lost(logits: Array, index: int) -> Array:
    """Of one column against the others, from the first row to each of the rest."""
    others = np.logaddexp.reduce(np.delete(logits, index, axis=1), axis=1)
    log_odds = logits[:, index] - others
    return log_odds[0] - log_odds[1:]
