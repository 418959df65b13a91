"""The default energies, whose global term sums over concepts in closed form:

exp(-E_global(c, y)) = sum_h pi[y,h] * prod_g theta[y,h,g,c_g]
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from ecbm_core.inference.mixture import THETA_FLOOR, MixturePrior
from ecbm_core.inference.order import along_outputs
from ecbm_core.networks.energies import Energies, RelaxedEnergy, keep_label
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import Schema


class _AlongOrder(nn.Module):
    """Smooths the rows of a last layer's weights, as inference/order.py describes."""

    matrix: Tensor

    def __init__(self, schema: Schema, like: Tensor) -> None:
        super().__init__()
        matrix = along_outputs(schema, np.eye(len(like)))
        self.register_buffer("matrix", torch.tensor(matrix).to(like), persistent=False)

    def forward(self, weight: Tensor) -> Tensor:
        return self.matrix @ weight

    def right_inverse(self, weight: Tensor) -> Tensor:
        return torch.linalg.solve(self.matrix.cpu(), weight.cpu()).to(weight)


class ClosedFormEnergies(Energies):
    rules_out: Tensor | None  # that of the schema's conditions, on the device

    def __init__(self, schema: Schema, spec: EnergySpec, *, dropout: float = 0.0) -> None:
        super().__init__(schema, spec.features)
        n_classes = len(schema.classes)
        n_values = schema.n_values
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(spec.features, n_classes + n_values)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.deep_head = None
        if spec.hidden:
            self.deep_head = nn.Sequential(
                nn.Linear(spec.features, spec.hidden),
                nn.GELU(),
                nn.Dropout(dropout),
                nn.Linear(spec.hidden, n_classes + n_values),
            )
        self.pi_logits = nn.Parameter(torch.zeros(n_classes, spec.components))
        self.theta_logits = nn.Parameter(torch.zeros(n_classes, spec.components, n_values))
        rules_out = torch.tensor(schema.conditions.rules_out) if schema.conditions else None
        self.register_buffer("rules_out", rules_out, persistent=False)

    def log_pi(self) -> Tensor:
        """[Y, H]"""
        return self.pi_logits.log_softmax(-1)

    def theta(self) -> Tensor:
        """[Y, H, G, V], 0 in the padding."""
        theta = self.padded(self.theta_logits).softmax(-1) + THETA_FLOOR * self.valid
        return theta / theta.sum(-1, keepdim=True)

    def first_layers(self) -> list[nn.Linear]:
        if self.deep_head is None:
            return [self.head]
        return [self.head, cast(nn.Linear, self.deep_head[0])]

    @contextmanager
    def being_fitted(self) -> Iterator[None]:
        last_layers = [self.head, self.deep_head[-1]] if self.deep_head else [self.head]
        last_layers *= self.schema.has_order
        for layer in last_layers:
            smoothing = _AlongOrder(self.schema, cast(Tensor, layer.weight))
            parametrize.register_parametrization(layer, "weight", smoothing)
        try:
            yield
        finally:
            for layer in last_layers:
                parametrize.remove_parametrizations(layer, "weight")

    def image_energies(self, features: Tensor) -> tuple[Tensor, Tensor]:
        z = self.dropout(self.standardise(features))
        logits = self.head(z)
        if self.deep_head is not None:
            logits = logits + self.deep_head(z)
        n_classes = len(self.schema.classes)
        return -logits[:, :n_classes], -logits[:, n_classes:]

    def exact_prior(self) -> MixturePrior:
        theta = self.theta()[..., self.valid].flatten(0, 1).T.contiguous()
        return MixturePrior(self.log_pi().cpu().double().numpy(), theta.cpu().double().numpy())

    def _log_sum(self, class_logits: Tensor, logits: Tensor, theta: Tensor) -> Tensor:
        """[B] log of exp(-E_joint) summed over all (c, y); logits are [B, Y] and [B, G, V]."""
        if not self.schema.concepts:
            return (class_logits[:, :, None] + self.log_pi()).logsumexp((1, 2))
        top = logits.detach().amax(-1, keepdim=True)
        s = torch.einsum("bgv,yhgv->gbyh", (logits - top).exp(), theta)
        log_w = class_logits[:, :, None] + self.log_pi() + s.log().sum(0)
        return log_w.logsumexp((1, 2)) + top.sum((1, 2))

    def joint_loss(
        self, e_class: Tensor, e_concept: Tensor, concepts: Tensor, classes: Tensor
    ) -> Tensor:
        """[B] the exact -log p(c, y | x), summed over whatever the labels leave unknown. A label
        for a conditional concept rules out the values of its ancestors that would switch it off."""
        theta = self.theta()
        # Normalising keeps both sums small, so that float32 can subtract them.
        logits = self.padded(-e_concept).log_softmax(-1)
        of_class, of_values = keep_label(-e_class, classes), keep_label(logits, concepts)
        if self.rules_out is not None:
            is_out = (concepts >= 0).to(self.rules_out.dtype) @ self.rules_out > 0
            n_classes = e_class.shape[1]
            of_class = of_class.masked_fill(is_out[:, :n_classes], -torch.inf)
            of_values = of_values.masked_fill(is_out[:, n_classes:][:, self.slots], -torch.inf)
        return self._log_sum(-e_class, logits, theta) - self._log_sum(of_class, of_values, theta)

    def loss(self, features: Tensor, concepts: Tensor, classes: Tensor) -> Tensor:
        e_class, e_concept = self.weighted_energies(features)
        return self.joint_loss(e_class, e_concept, concepts, classes)

    def relaxed(self, features: Tensor) -> RelaxedEnergy:
        """There are no embeddings to mix here, so the probabilities mix exp(-E). Mixing E itself
        strands the descent in local minima once there are a hundred concepts."""
        e_class, e_concept = self.weighted_energies(features)
        theta = self.theta()
        logits = self.padded(-e_concept)

        def energy(c: Tensor, y: Tensor) -> Tensor:
            log_c = c[:, self.slots].clamp_min(1e-30).log()
            log_y = y.clamp_min(1e-30).log()
            return -self._log_sum(log_y - e_class, log_c + logits, theta)

        return energy
