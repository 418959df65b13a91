"""The exact posterior as one torch module, for export. It takes the answers as a mask.

The sums are those of inference/mixture.py and gates.py, or of enumeration.py, with u = 0 for each
value that the mask rules out. tests/model/test_portable.py holds them together.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ecbm_core.inference.enumeration import StateTable
from ecbm_core.inference.mixture import MixturePrior
from ecbm_core.networks.energies import Energies
from ecbm_core.schema import Array

_RULED_OUT = -1e4  # a log whose exp is 0


def _constant(array: Array) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float64)


class MaskedPosterior(nn.Module):
    """Pixels [B, S, S, 3] and which outputs are allowed [B, Y + K] -> the probabilities of the
    classes [B, Y], of the values given that their concepts apply [B, K], and that they do [B, G].
    A model without classes has no Y here, and one without concepts returns the classes alone."""

    def __init__(
        self, backbone: nn.Module, energies: Energies, prior: MixturePrior | StateTable, turns: bool
    ) -> None:
        super().__init__()
        self.backbone, self.energies = backbone, energies
        self._prior, self._turns, self._schema = prior, turns, energies.schema
        schema = self._schema
        self._members = _constant(
            schema.owner[:, None] == np.arange(len(schema.concepts))
        )  # [K, G]

    def forward(self, pixels: Tensor, allowed: Tensor) -> tuple[Tensor, ...]:
        schema, prior, allowed = self._schema, self._prior, allowed.double()
        e_class, e_concept = (
            e.double() for e in self.energies.weighted_energies(self._seen(pixels))
        )
        n_classes = len(schema.classes)
        if not schema.concepts:
            log_prior = prior.log_scale if isinstance(prior, StateTable) else np.zeros(n_classes)
            return ((_constant(log_prior) - e_class + allowed.log()).softmax(1).float(),)
        if not schema.has_classes:
            allowed = torch.cat([torch.ones_like(allowed[:, :1]), allowed], 1)
        if schema.conditions:  # an answer says that its concept applies
            is_answered = ((1 - allowed[:, n_classes:]) @ self._members).clamp(max=1)
            allowed = allowed * (is_answered @ _constant(schema.conditions.rules_out) < 0.5)
        class_logits = allowed[:, :n_classes].log() - e_class
        logits = allowed[:, n_classes:].log() - e_concept
        log_u = logits - logits[:, self.energies.slots].amax(2)[:, self.energies.owner]
        if isinstance(prior, StateTable):
            outputs = self._enumerated(prior, class_logits, log_u)
        else:
            outputs = self._mixed(prior, class_logits, log_u.exp())
        return tuple(each.float() for each in outputs[not schema.has_classes :])

    def _seen(self, pixels: Tensor) -> Tensor:
        views = [pixels.float()]
        for _ in range(3 * self._turns):
            views.append(views[-1].flip(2).transpose(1, 2))
        features = self.backbone(torch.cat(views))
        return features.reshape(len(views), -1, len(self.energies.feature_mean)).mean(0)

    def _mixed(self, prior: MixturePrior, class_logits: Tensor, u: Tensor) -> tuple[Tensor, ...]:
        schema, slots, owner = self._schema, self.energies.slots, self.energies.owner
        (n_classes, components), tree = prior.log_pi.shape, schema.conditions
        terms = u[:, :, None] * _constant(prior.theta)  # [B, K, Z]
        s = (terms[:, slots] * _constant(schema.valid[..., None])).sum(2)  # [B, G, Z]
        log_w = (class_logits[:, :, None] + _constant(prior.log_pi)).flatten(1) + s.log().sum(1)
        w, q = log_w.softmax(1)[:, None], terms / s[:, owner]  # [B, 1, Z] and [B, K, Z]
        classes, values = w.reshape(-1, n_classes, components).sum(2), (w * q).sum(2)
        if tree is None:
            return classes, values, values @ self._members
        # [B, C, Z] that each gate's own parent opens it, and then w times that it is open
        opens = _constant(tree.opens[:, n_classes:]) @ q
        opens = opens + _constant(tree.opens[:, :n_classes].repeat(components, 1))
        is_open: list[Tensor] = []
        for gate, above in enumerate(tree.above.tolist()):
            is_open.append(opens[:, gate : gate + 1] * (is_open[above] if above >= 0 else w))
        weights = torch.cat([*is_open, w], 1)[:, torch.tensor(tree.gate_of % (len(is_open) + 1))]
        applies = weights.sum(2)  # [B, G]
        chances, both = applies[:, owner], (weights[:, owner] * q).sum(2)
        return classes, torch.where(chances > 0, both / chances, values), applies

    def _enumerated(
        self, table: StateTable, class_logits: Tensor, log_u: Tensor
    ) -> tuple[Tensor, ...]:
        a, b, fit = map(_constant, (table.a, table.b, table.fit))
        u_a, u_b = ((log_u.clamp(min=_RULED_OUT) @ half.T).exp() for half in (a, b))
        over_a, over_b = (u_b @ fit.transpose(1, 2)) * u_a, (u_a @ fit) * u_b  # [Y, B, states]
        total = over_b.sum(2)
        classes = (total.T.log() + _constant(table.log_scale) + class_logits).softmax(1)
        values = ((over_a @ a + over_b @ b) * (classes.T / total)[..., None]).sum(0)
        return classes, values, values @ self._members
