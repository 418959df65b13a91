"""What both kinds of model share: three energies, their weights, and Eq. 12."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from ecbm_core.inference.enumeration import StateTable
from ecbm_core.inference.mixture import MixturePrior
from ecbm_core.schema import Schema

# ([B, K] concept probabilities, [B, Y] class probabilities) -> [B] joint energy
RelaxedEnergy = Callable[[Tensor, Tensor], Tensor]


class Energies(nn.Module, ABC):
    """Holds no per-image state, so one instance serves every browser tab."""

    feature_mean: Tensor
    feature_scale: Tensor
    class_weight: Tensor  # the paper's lambdas
    concept_weight: Tensor  # [G]
    # The schema's arrays of these names, on the device:
    owner: Tensor
    slots: Tensor
    valid: Tensor
    starts: Tensor

    def __init__(self, schema: Schema, features: int) -> None:
        super().__init__()
        self.schema = schema
        self.register_buffer("feature_mean", torch.zeros(features))
        self.register_buffer("feature_scale", torch.ones(features))
        self.register_buffer("class_weight", torch.ones(()))
        self.register_buffer("concept_weight", torch.ones(len(schema.concepts)))
        for name in ("owner", "slots", "valid", "starts"):
            self.register_buffer(name, torch.tensor(getattr(schema, name)), persistent=False)

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.feature_mean) / self.feature_scale

    @torch.no_grad()
    def restandardise(self, mean: Tensor, scale: Tensor) -> None:
        """Standardise the features by these from now on, and give the same energies as before."""
        for layer in self.first_layers():
            layer.bias.add_(layer.weight @ self.standardise(mean))
            layer.weight.mul_(scale / self.feature_scale)
        self.feature_mean.copy_(mean)
        self.feature_scale.copy_(scale)

    def being_fitted(self) -> AbstractContextManager[None]:
        """Return a context in which the parameters are those that an optimiser should move."""
        return nullcontext()

    @abstractmethod
    def first_layers(self) -> list[nn.Linear]:
        """Those that take the standardised features."""

    @abstractmethod
    def image_energies(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Unweighted E_class(x, y) [B, Y] and E_concept(x, c_g = v) [B, K]; Eqs. 3 and 6."""

    @abstractmethod
    def relaxed(self, features: Tensor) -> RelaxedEnergy:
        """Eq. 12 for these images as a function of probabilities, for Algorithm 1."""

    @abstractmethod
    def exact_prior(self) -> MixturePrior | StateTable | None:
        """The global energy as the exact solvers take it; None if its space is too large."""

    @abstractmethod
    def loss(self, features: Tensor, concepts: Tensor, classes: Tensor) -> Tensor:
        """[B] training loss. Unknown labels are negative."""

    def weighted_energies(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """`image_energies`, each times its weight in Eq. 12."""
        e_class, e_concept = self.image_energies(features)
        return e_class * self.class_weight, e_concept * self.concept_weight[self.owner]

    def padded(self, logits: Tensor) -> Tensor:
        """[..., K] -> [..., G, V], with -inf in the padding."""
        return logits[..., self.slots].masked_fill(~self.valid, -torch.inf)

    def softmax(self, logits: Tensor) -> Tensor:
        """[..., K] logits -> [..., K] probabilities that sum to 1 within each concept."""
        return self.padded(logits).softmax(-1)[..., self.valid]


def keep_label(logits: Tensor, labels: Tensor) -> Tensor:
    """-inf for every option [..., n] that a label [...] rules out; an unknown rules out none."""
    options = torch.arange(logits.shape[-1], device=logits.device)
    ruled_out = (labels[..., None] != options) & (labels[..., None] >= 0)
    return logits.masked_fill(ruled_out, -torch.inf)
