"""A model's own backbone with a general one beside it.

A backbone that was tuned on one laboratory's images has forgotten what tells another's apart. So a
model that is adapted to those sees a general backbone's features too, after its own.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ecbm_core.model.backbone import Backbone
from ecbm_core.model.manifest import General
from ecbm_core.networks.extractor import Extractor
from ecbm_core.networks.specs import Preprocessing, features_key
from ecbm_core.schema import Array

if TYPE_CHECKING:
    from ecbm_core.networks.backbones import BackboneNetwork


@dataclass(frozen=True, kw_only=True)
class JoinedBackbone(Backbone):
    general: General

    @classmethod
    def of(cls, own: Backbone, general: General) -> "JoinedBackbone":
        return cls(**{f.name: getattr(own, f.name) for f in fields(Backbone)}, general=general)

    @cached_property
    def own(self) -> Backbone:
        return Backbone(**{field.name: getattr(self, field.name) for field in fields(Backbone)})

    @cached_property
    def _second(self) -> Backbone:
        return Backbone(self.general.backbone, Preprocessing(size=self.general.size))

    @property
    def _middle(self) -> slice:
        start = (self.preprocessing.size - self.general.size) // 2
        return slice(start, start + self.general.size)

    @cached_property
    def features_key(self) -> str:
        return features_key(None, None, self.own.features_key + self._second.features_key)

    def network(self) -> "BackboneNetwork":
        from ecbm_core.model.side_by_side import SideBySide

        return SideBySide(self.own.network(), self._second.network(), self._middle)

    def extractor_on(self, device: str) -> Extractor:
        parts = self.own.extractor_on(device), self._second.extractor_on(device)
        return _JoinedExtractor(*parts, self._middle)


class _JoinedExtractor(Extractor):
    def __init__(self, own: Extractor, second: Extractor, middle: slice) -> None:
        super().__init__(own.preprocessing, own.device, second.batch_size)
        self._own, self._second, self._middle = own, second, middle

    def _features(self, pixels: Array) -> Array:
        middle = pixels[:, self._middle, self._middle]
        return np.hstack([self._own(pixels, turns=False), self._second(middle)])


def starts_with(backbone: Backbone, first: Backbone) -> bool:
    """Return whether a backbone's features are another's, or begin with them."""
    own = backbone.own if isinstance(backbone, JoinedBackbone) else backbone
    return first.features_key in (backbone.features_key, own.features_key)
