"""The paper's own energies: the three networks of Table 2 and the losses of Eqs. 5, 8 and 10."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from ecbm_core.errors import ModelError
from ecbm_core.inference.enumeration import MAX_STATES, StateTable, count_states
from ecbm_core.networks.energies import Energies, RelaxedEnergy, keep_label
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import Array, Schema

PAPER_GLOBAL_WEIGHT = 0.01  # at inference, against 1 for the class and the concepts
_PERTURBED_CONCEPTS = 0.2  # the share of its concepts that a perturbed pair has changed


@dataclass(frozen=True)
class NeuralLoss:
    """The settings of Eq. 2."""

    concept: float = 0.3  # lambda_c of Eq. 2
    global_: float = 0.3  # lambda_g
    negatives: int = 64
    perturb: float = 0.2  # the share of pairs whose concepts are perturbed


def _gated(x: Tensor, embedding: Tensor) -> Tensor:
    """The step that all three networks of Table 2 share."""
    return (x * (normalize(embedding, dim=-1) + 1)).relu()


class NeuralEnergies(Energies):
    global_weight: Tensor

    def __init__(
        self,
        schema: Schema,
        spec: EnergySpec,
        *,
        dropout: float = 0.0,
        recipe: NeuralLoss | None = None,
    ) -> None:
        if schema.conditions:
            raise ModelError(
                "The paper's neural energies can't follow questions that apply only sometimes. "
                "Use the default energies, or a form without conditions."
            )
        super().__init__(schema, spec.features)
        hidden = spec.hidden
        n_concepts = len(schema.concepts)
        self.recipe = recipe or NeuralLoss()
        self.register_buffer("global_weight", torch.tensor(PAPER_GLOBAL_WEIGHT))
        self.class_embedding = nn.Parameter(torch.randn(len(schema.classes), hidden))  # u
        # One row per value: a yes/no concept's two rows are the paper's v- and v+.
        self.concept_embedding = nn.Parameter(torch.randn(schema.n_values, hidden))
        self.dropout = nn.Dropout(dropout)
        self.class_in = nn.Linear(spec.features, hidden)
        self.class_out = nn.Linear(hidden, 1)
        self.concept_in = nn.Linear(spec.features, hidden)
        # Row g is concept g's FC(hidden, 1).
        self.concept_out = nn.Parameter(torch.randn(n_concepts, hidden) / hidden**0.5)
        # The projection of the concatenated embeddings, a block for each concept.
        self.project = nn.Parameter(
            torch.randn(n_concepts, hidden, hidden) / (n_concepts * hidden) ** 0.5
        )
        self.global_out = nn.Linear(hidden, 1)

    def first_layers(self) -> list[nn.Linear]:
        return [self.class_in, self.concept_in]

    def _image_codes(self, features: Tensor) -> tuple[Tensor, Tensor]:
        z = self.standardise(features)
        return self.dropout(self.class_in(z)), self.dropout(self.concept_in(z))

    def image_energies(self, features: Tensor) -> tuple[Tensor, Tensor]:
        # A unit vector plus 1 is never negative, so the gate can move outside the ReLU: that
        # gives Table 2's energies for every class and value as one matrix product.
        z_class, z_concept = self._image_codes(features)
        class_gates = (normalize(self.class_embedding, dim=-1) + 1) * self.class_out.weight
        gates = (normalize(self.concept_embedding, dim=-1) + 1) * self.concept_out[self.owner]
        e_class = z_class.relu() @ class_gates.T + self.class_out.bias
        e_concept = z_concept.relu() @ gates.T
        return e_class, e_concept

    def _projected(self) -> Tensor:
        """[K, hidden] each embedding through its block. The projection is linear, so a mix of these
        rows equals the projection of the concatenated, mixed embeddings."""
        return (self.concept_embedding[self.slots] @ self.project)[self.valid]

    def _global(self, codes: Tensor) -> Tensor:
        """[S, hidden] projected concept vectors -> E_global [S, Y]; Eq. 9."""
        weights = self.class_embedding.relu() * self.global_out.weight
        return (normalize(codes, dim=-1) + 1) @ weights.T + self.global_out.bias

    def _one_hot(self, concepts: Tensor) -> Tensor:
        return one_hot(concepts, self.slots.shape[1])[..., self.valid].float()

    def global_energy(self, concepts: Tensor) -> Tensor:
        """[S, G] whole concept vectors -> unweighted E_global [S, Y]."""
        return self._global(self._one_hot(concepts) @ self._projected())

    def exact_prior(self) -> StateTable | None:
        if count_states(self.schema) > MAX_STATES:
            return None
        projected = self._projected()

        def energy(states: Array) -> Array:
            codes = self._one_hot(torch.tensor(states, device=projected.device)) @ projected
            return (self.global_weight * self._global(codes)).cpu().double().numpy()

        return StateTable.of(self.schema, energy)

    def relaxed(self, features: Tensor) -> RelaxedEnergy:
        z_class, z_concept = self._image_codes(features)
        projected = self._projected()
        embeddings = self.concept_embedding[self.slots]  # [G, V, hidden]

        def energy(c: Tensor, y: Tensor) -> Tensor:
            u = y @ self.class_embedding  # [B, hidden]
            v = torch.einsum("bgv,gvh->bgh", c[:, self.slots] * self.valid, embeddings)
            e_class = self.class_out(_gated(z_class, u))[:, 0]
            e_concept = (_gated(z_concept[:, None], v) * self.concept_out).sum(-1)
            e_global = self.global_out(_gated(u, c @ projected))[:, 0]
            return (
                self.class_weight * e_class
                + e_concept @ self.concept_weight
                + self.global_weight * e_global
            )

        return energy

    def settled(self, features: Tensor, values: Tensor, classes: Tensor, is_free: Tensor) -> Tensor:
        """[B, G] from `values`, by changing one free concept at a time while that lowers Eq. 12."""
        _, e_concept = self.weighted_energies(features)
        projected = self._projected()
        of_class = (self.class_embedding.relu() * self.global_out.weight)[classes, None]
        for _ in self.schema.concepts:
            chosen = self.starts + values  # [B, G]
            replaced = chosen[:, self.owner]  # [B, K] what each value would take the place of
            codes = projected[chosen].sum(1, keepdim=True) + projected - projected[replaced]
            e_global = self.global_weight * (normalize(codes, dim=-1) * of_class).sum(-1)
            energy = e_concept + e_global
            change = (energy - energy.gather(1, replaced)).masked_fill(~is_free[:, self.owner], 0)
            lowest, best = change.min(1, keepdim=True)
            if bool((lowest >= 0).all()):
                break
            changed = values.scatter(1, self.owner[best], best - self.starts[self.owner[best]])
            values = torch.where(lowest < 0, changed, values)
        return values

    def loss(self, features: Tensor, concepts: Tensor, classes: Tensor) -> Tensor:
        """Eq. 2."""
        e_class, e_concept = self.image_energies(features)
        logits = self.padded(-e_concept)
        class_loss = (-e_class).logsumexp(-1) - keep_label(-e_class, classes).logsumexp(-1)
        if not self.schema.concepts:
            return class_loss
        concept_loss = (logits.logsumexp(-1) - keep_label(logits, concepts).logsumexp(-1)).sum(1)
        # The global energy takes whole vectors, so a prediction stands in for a missing label.
        filled = torch.where(concepts < 0, logits.argmax(-1), concepts)
        global_loss = self.global_loss(filled, classes)
        return class_loss + self.recipe.concept * concept_loss + self.recipe.global_ * global_loss

    def _perturb(self, concepts: Tensor, rate: Tensor) -> Tensor:
        """Give each concept another value with probability `rate` [S, 1]."""
        sizes = self.valid.sum(1)
        change, pick = torch.rand(2, *concepts.shape, device=concepts.device)
        other = (concepts + 1 + (pick * (sizes - 1)).long()) % sizes
        return torch.where(change < rate, other, concepts)

    def _negatives(self, concepts: Tensor) -> Tensor:
        """Copies of some of the vectors, with anything from one concept to half of them changed."""
        count = self.recipe.negatives
        device = concepts.device
        lowest_rate = min(0.5, 1 / concepts.shape[1])
        rates = lowest_rate * (0.5 / lowest_rate) ** torch.rand(count, 1, device=device)
        originals = concepts[torch.randint(len(concepts), (count,), device=device)]
        return self._perturb(originals, rates)

    def global_loss(self, concepts: Tensor, classes: Tensor) -> Tensor:
        """[B] Eq. 10. Its sum runs over all classes, and over the batch's concept vectors plus
        negative samples."""
        batch = len(concepts)
        if self.training:
            is_perturbed = torch.rand(batch, 1, device=concepts.device) < self.recipe.perturb
            concepts = self._perturb(concepts, torch.where(is_perturbed, _PERTURBED_CONCEPTS, 0.0))
        vectors = torch.cat([concepts, self._negatives(concepts)])
        # Each vector counts once, as in the full sum.
        distinct, places = vectors.unique(dim=0, return_inverse=True)
        logits = -self.global_energy(distinct)
        return logits.logsumexp((0, 1)) - keep_label(logits[places[:batch]], classes).logsumexp(-1)
