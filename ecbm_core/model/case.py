"""One image whose features are known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from PIL import Image

from ecbm_core.images import levels
from ecbm_core.images.boxes import Box
from ecbm_core.inference.doubts import CoOccurrence, Novelty
from ecbm_core.inference.posterior import InitialPrediction, Posterior
from ecbm_core.model.manifest import Manifest
from ecbm_core.networks.specs import Finder
from ecbm_core.schema import Array, GivenAnswers, Schema

if TYPE_CHECKING:
    from ecbm_core.networks.solver import Solver


NO_CELL = "No cell was found in this image, so the class may be of nothing."


def notes_on(
    image: Image.Image, region: Box | None, finder: Finder | None, scale: float | None = None
) -> list[str]:
    """Return the warnings that an image's pixels call for, whatever the model says of them."""
    if levels.is_flat(image):
        return [f"This image {levels.FLAT}"]
    cells = len(finder.cells_of(image, scale)) if finder and region is None else 1
    if cells > 1:
        return [f"This image has {cells} cells, and this is only about the one nearest its middle."]
    return [] if cells else [NO_CELL]


class Predictor(Protocol):
    """What a case needs of the `Model` that made it."""

    manifest: Manifest

    @property
    def name(self) -> str: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def solver(self) -> "Solver": ...
    @property
    def novelty(self) -> Novelty: ...
    @property
    def co_occurrence(self) -> CoOccurrence: ...


class Case:
    """An image whose features are known. It keeps no answers, so threads can share it.

    >>> case = ecbm_core.load("drawn-birds").observe("bird.jpg")
    >>> case
    <Case for 'drawn-birds': a ... × ... image>
    """

    def __init__(
        self,
        model: Predictor,
        features: Array,
        *,
        image: Image.Image | None = None,
        crop: Box | None = None,
        notes: Sequence[str] = (),
        is_whole: bool = False,
        is_at_home: bool = False,
        views: int = 1,
        schema: Schema | None = None,
    ) -> None:
        """`notes` are warnings about the image. `is_whole`, which means that no region was marked,
        speaks for an image that is not given. `schema` is the model's with a project's conditions,
        order and decision. Of several `views`, `image` and `crop` are the first. `is_at_home`
        says that the model's finder takes the image for its own laboratory's."""
        is_whole = crop is None if image else is_whole
        self.lacks_region = is_whole and model.manifest.data.on_regions
        self._limits = model.manifest.advice.limits(is_at_home=is_at_home)
        self.notes = tuple(notes)
        self.model = model
        self.schema = schema or model.schema
        self.features = features
        self.image = image
        self.crop = crop
        self.views = views
        self._predictions: dict[str | None, InitialPrediction] = {}  # by solver
        self._unanswered: dict[str | None, Posterior] = {}

    def __repr__(self) -> str:
        if self.views > 1:
            return f"<Case for {self.model.name!r}: {self.views} views>"
        if self.image is None:
            content = f"{len(self.features)} features"
        else:
            content = f"a {self.image.width} × {self.image.height} image"
        if self.crop:
            content += f", cropped to {self.crop}"
        return f"<Case for {self.model.name!r}: {content}>"

    def posterior(
        self,
        answers: GivenAnswers | None = None,
        *,
        known_class: str | None = None,
        solver: str | None = None,
    ) -> Posterior:
        """Prop. 3.1: the other concepts and the class, given the image and the answers.

        An answer of None means "can't tell", and a list answers a question of several values.
        `solver` is `exact` (the default wherever the model allows it) or `gradient` (Algorithm 1).

        >>> post = case.posterior({"crest": "yes", "tail_length": None})
        >>> post.values["crest"]
        'yes'
        >>> species = model.schema.classes[0]
        >>> case.posterior(known_class=species).top_class == species
        True
        """
        if solver not in self._predictions:
            prediction = self._predict(solver)
            self._unanswered[solver] = Posterior(prediction, {}, None)
            self._predictions[solver] = prediction
        if not answers and known_class is None:
            return self._unanswered[solver]
        return Posterior(self._predictions[solver], answers or {}, known_class)

    @cached_property
    def unusual(self) -> bool:
        """Whether the image is unlike those that the model was trained on. That can't be judged
        while the model lacks the region that it expects."""
        (unusual,) = self.model.novelty.unusual(self.features[None], self._limits.further)
        return bool(unusual) and not self.lacks_region

    def _predict(self, solver: str | None) -> InitialPrediction:
        joint = self.model.solver.joint(self.features[None], solver, schema=self.schema)
        rules = self.model.manifest.rules
        advice = self.model.manifest.advice
        return InitialPrediction(
            joint=joint,
            belief=joint.prediction(),
            unusual=self.unusual,
            co_occurrence=self.model.co_occurrence,
            margin=rules.margin,
            stop=rules.stop,
            image_notes=self.notes,
            lacks_region=self.lacks_region,
            doubt=self._limits.doubt,
            undescribed=advice.undescribed,
        )


def of_another_class(
    case: Case, answers: Mapping[str, str | None], solver: str | None
) -> Posterior:
    """For a case of a class that the model lacks, and so knows no concept of."""
    start = replace(case._predict(solver), undescribed=case.model.schema.classes)
    return Posterior(start, answers, None)
