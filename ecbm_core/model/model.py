"""A trained model, ready to look at images."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ecbm_core.errors import ImageError, ModelError, choices
from ecbm_core.images.boxes import Box
from ecbm_core.images.decode import ImageSource, open_frames
from ecbm_core.images.levels import Scales
from ecbm_core.inference.doubts import CoOccurrence, Novelty
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.case import Case, notes_on
from ecbm_core.model.folder import BACKBONE, ENERGIES, TABLES, damaged, read_arrays, read_manifest
from ecbm_core.model.joined import JoinedBackbone
from ecbm_core.model.manifest import Manifest
from ecbm_core.model.tables import SOURCES, Tables
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.specs import Finder, Preprocessing, pooled
from ecbm_core.networks.stored_solver import StoredSolver, shapes_of
from ecbm_core.schema import Schema

if TYPE_CHECKING:
    from ecbm_core.networks.energies import Energies


def _in_torch(folder: Path, manifest: Manifest) -> "Energies":
    from ecbm_core.model.loading import load_energies

    return load_energies(folder, manifest)


class Model:
    """Get one from `ecbm_core.load`. Threads can share it.

    The networks are loaded when first needed.

    >>> ecbm_core.load("drawn-birds")
    <Model 'drawn-birds', version ...: ... classes, ... concepts>
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = manifest = read_manifest(folder)
        weights = folder, manifest.files.get(BACKBONE), manifest.data.credit
        self.own_backbone = own = Backbone(manifest.backbone, manifest.preprocessing, *weights)
        self.backbone = JoinedBackbone.of(own, manifest.general) if manifest.general else own
        self.features_key = self.backbone.features_key

    def __repr__(self) -> str:
        return f"<Model {self.name!r}, version {self.version}: {self.schema.size_in_words()}>"

    @cached_property
    def name(self) -> str:
        """The name of the model's folder.

        >>> model.name
        'drawn-birds'
        """
        return self.folder.name

    @cached_property
    def version(self) -> str:
        """A hash of all that decides what the model says: its weights, its names, its framing and
        its rules. Copying or renaming the model does not change it.

        >>> ecbm_core.load(model.folder).version == model.version
        True
        """
        parts = {
            "vocabulary",
            "preprocessing",
            "backbone",
            "general",
            "energies",
            "rules",
            "advice",
        }
        # Neither the model that it points to nor its note decides what this one says.
        ignored = {"advice": {"for_unusual", "concepts_note"}}
        # Without defaults, so that a field which a later format adds changes no version.
        design = self.manifest.model_dump(
            mode="json", include=parts, exclude=ignored, exclude_defaults=True
        )
        if not design.get("advice"):  # it held only what is ignored
            design.pop("advice", None)
        text = json.dumps([design, self.manifest.files], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @cached_property
    def weights_version(self) -> str:
        """A hash of the weights alone, by which a review database of format 1 knows the model."""
        digests = self.manifest.files[ENERGIES] + self.manifest.files.get(BACKBONE, "")
        return hashlib.sha256(digests.encode()).hexdigest()[:12]

    @cached_property
    def schema(self) -> Schema:
        """The classes and the concepts that the model knows.

        >>> "crest" in [concept.name for concept in model.schema.concepts]
        True
        """
        return self.manifest.vocabulary

    def observe(
        self,
        image: ImageSource | Sequence[ImageSource],
        *,
        crop: Box | Sequence[Box | None] | None = None,
    ) -> Case:
        """Run the backbone on a path, bytes or a PIL image, or on a list of these that are the
        views of one case. Each frame of a file is a view too.

        `crop` (left, top, right, bottom, in pixels) replaces the model's own framing. To
        a model that finds cells, it only says which cell is meant. With a list of images, give
        a list of crops.

        >>> model.observe("bird.jpg", crop=(10, 10, 110, 110))
        <Case for 'drawn-birds': a ... image, cropped to (10, 10, 110, 110)>
        >>> model.observe(["bird.jpg", "bird.jpg"], crop=[None, (10, 10, 110, 110)])
        <Case for 'drawn-birds': 2 views>
        """
        sources: list[Any] = [image]
        crops: list[Any] = [crop]
        if isinstance(image, list | tuple):
            sources, crops = list(image), list(crop or [None] * len(image))
            are_boxes = not any(isinstance(each, Real) for each in crops)
            if not sources or len(crops) != len(sources) or not are_boxes:
                raise ImageError(
                    "Give at least one image, and a crop or None for each, or no crop."
                )
        first, pixels = None, []
        for source, box in zip(sources, crops, strict=True):
            for picture in open_frames(source, scales=self.scales):
                first = first or picture
                pixels.append(self.preprocessing.pixels(picture, box))
        features = pooled(self.extractor(np.stack(pixels)), self.preprocessing.pooling)
        notes = notes_on(first, crops[0], self.finder) if first else []
        is_at_home = bool(first and self.finder and self.finder.is_from_home(first))
        return Case(
            self,
            features,
            image=first,
            crop=crops[0],
            notes=notes,
            is_at_home=is_at_home,
            views=len(pixels),
        )

    def observe_features(self, features: ArrayLike) -> Case:
        """A case from features that were computed elsewhere.

        >>> vector = model.observe("bird.jpg").features
        >>> model.observe_features(vector)
        <Case for 'drawn-birds': ... features>
        """
        vector = np.asarray(features, dtype=np.float32)
        width = self.manifest.energies.features
        if vector.shape != (width,) or not np.isfinite(vector).all():
            raise ModelError(f"'{self.name}' takes {width} finite numbers per image.")
        return Case(self, vector)

    @property
    def preprocessing(self) -> Preprocessing:
        return self.backbone.preprocessing

    @property
    def scales(self) -> Scales:
        """The display scales of the deep images that it learned from."""
        return self.manifest.preprocessing.scales if self.manifest.preprocessing else ()

    @property
    def finder(self) -> Finder | None:
        """What finds the cases in an image, if the model brings that with it."""
        return self.manifest.preprocessing.finding if self.manifest.preprocessing else None

    @cached_property
    def solver(self) -> Solver:
        """The quickest way to run the energies. Only the way that needs torch imports it."""
        if self.manifest.energies.kind == "neural":
            return Solver(_in_torch(self.folder, self.manifest))
        arrays = read_arrays(self.folder, ENERGIES)
        shapes = {name: array.shape for name, array in arrays.items()}
        if shapes != shapes_of(self.schema, self.manifest.energies):
            raise damaged(self.folder, f"{ENERGIES} does not fit the manifest")
        return StoredSolver(self.schema, arrays, partial(_in_torch, self.folder, self.manifest))

    @property
    def extractor(self) -> Extractor:
        return self.backbone.extractor

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(**read_arrays(self.folder, TABLES, "novelty/"))

    @cached_property
    def co_occurrence(self) -> CoOccurrence:
        return CoOccurrence(self.schema, **read_arrays(self.folder, TABLES, "together/"))

    def tables(self, source: str = "energies", reference: str | None = None) -> Tables:
        """The stored sums behind the heatmaps; by default over the validation images."""
        known = list(self.manifest.references)
        reference = reference or next(iter(known), "val")
        if reference not in known:
            raise ModelError(
                f"'{self.name}' has no heatmaps for '{reference}'. {choices(reference, known)}"
            )
        if source not in SOURCES:
            raise ModelError(f"'{source}' is no source of a heatmap. {choices(source, SOURCES)}")
        arrays = read_arrays(self.folder, TABLES, f"{reference}/{source}/")
        if not arrays:
            raise damaged(self.folder, f"{TABLES} has nothing for '{reference}'")
        return Tables(self.schema, source, **arrays).without(self.manifest.advice.undescribed)
