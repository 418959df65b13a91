"""Features -> energies -> a joint, by the exact route or by Algorithm 1.

torch is imported only where it is used, which a `StoredSolver`'s exact route never does.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ecbm_core.errors import ModelError, choices
from ecbm_core.inference.enumeration import MAX_STATES, StateTable
from ecbm_core.inference.factorised import Factorised
from ecbm_core.inference.joint import Joint, Labelled
from ecbm_core.inference.mixture import MixturePrior
from ecbm_core.networks.devices import in_turn
from ecbm_core.schema import Array, Schema

if TYPE_CHECKING:
    import torch

    from ecbm_core.networks.energies import Energies

SOLVERS = ("exact", "gradient")

_NUMBERS_PER_CHUNK = 1_500_000  # bounds memory, whatever the number of images
# Images per call of torch. Its threads and NumPy's fight over the cores each time they take turns.
_BLOCK = 1024


class LabelledFeatures(Protocol):
    """What a solver needs of a data set."""

    def __len__(self) -> int: ...
    @property
    def vectors(self) -> Array: ...  # [N, D]
    @property
    def concepts(self) -> Array: ...  # [N, G]
    @property
    def classes(self) -> Array: ...  # [N]


class Solver:
    """The energies run in torch, on their device. The exact sums run in NumPy, in float64: they
    are too small to gain from a GPU."""

    def __init__(self, energies: "Energies") -> None:
        self.energies = energies.eval()
        self.schema = energies.schema

    @cached_property
    def prior(self) -> MixturePrior | StateTable | None:
        """The global energy in a form that can be summed exactly, if there is one."""
        with self.in_torch():
            return self.energies.exact_prior()

    @contextmanager
    def in_torch(self) -> Iterator[None]:
        """Round any use of the energies."""
        import torch

        with in_turn(self.energies.feature_mean.device), torch.no_grad():
            yield

    def tensor(self, features: Array) -> "torch.Tensor":
        import torch

        return torch.tensor(features, dtype=torch.float32, device=self.energies.feature_mean.device)

    def _weighted_energies(self, features: Array) -> list[Array]:
        with self.in_torch():
            weighted = self.energies.weighted_energies(self.tensor(features))
            return [energy.cpu().numpy() for energy in weighted]

    def image_energies(self, features: Array) -> tuple[Array, Array]:
        """Weighted E_class [B, Y] and E_concept [B, K]."""
        e_class, e_concept = (energy.astype(float) for energy in self._weighted_energies(features))
        if not (np.isfinite(e_class).all() and np.isfinite(e_concept).all()):
            raise ModelError("The model's energies are not finite. Check the features' scale.")
        return e_class, e_concept

    def _exact(self, solver: str | None) -> MixturePrior | StateTable | None:
        """The prior to sum over, or None for Algorithm 1."""
        if solver is not None and solver not in SOLVERS:
            raise ModelError(f"'{solver}' is not a solver. {choices(solver, SOLVERS)}")
        if solver == "exact" and self.prior is None:
            raise ModelError(
                f"This model has more than {MAX_STATES:,} combinations of concepts and classes, "
                "too many to sum exactly. Use the gradient solver."
            )
        return None if solver == "gradient" else self.prior

    def joint(
        self, features: Array, solver: str | None = None, *, schema: Schema | None = None
    ) -> Joint:
        """`solver` is `exact` or `gradient`; by default exact wherever that is possible. `schema`
        gives the same questions other conditions, another order or another decision."""
        prior, schema = self._exact(solver), schema or self.schema
        if prior is None:
            return Factorised(schema, len(features), partial(self._descend, features))
        joint = prior.joint(schema, *self.image_energies(features))
        if isinstance(prior, StateTable) and schema.conditions:  # its sums know no conditions
            return Factorised.of(joint)
        return joint

    def _descend(self, features: Array, values: Array, classes: Array) -> tuple[Array, Array]:
        from ecbm_core.networks.gradient import descend

        with self.in_torch():
            return descend(self.energies, self.tensor(features), values, classes)

    def chunks(self, data: LabelledFeatures, solver: str | None = None) -> Iterator[Labelled]:
        """The joints of a data set whose features are known."""
        numbers_per_image = self.prior.cost if self.prior else 256 * len(self.schema.concepts)
        chunk_size = int(np.clip(_NUMBERS_PER_CHUNK // numbers_per_image, 1, _BLOCK))
        block_size = _BLOCK // chunk_size * chunk_size  # a whole number of chunks
        for first in range(0, len(data), block_size):
            joints = self._joints(data.vectors[first : first + block_size], chunk_size, solver)
            for start, joint in zip(itertools.count(first, chunk_size), joints):
                rows = slice(start, start + chunk_size)
                yield Labelled(joint, data.concepts[rows], data.classes[rows])

    def _joints(self, features: Array, size: int, solver: str | None) -> Iterator[Joint]:
        """One for each `size` images. The exact ones share a single call of the energies."""
        parts = [slice(start, start + size) for start in range(0, len(features), size)]
        prior = self._exact(solver)
        if prior is None:
            return (self.joint(features[rows], solver) for rows in parts)
        e_class, e_concept = self.image_energies(features)
        return (prior.joint(self.schema, e_class[rows], e_concept[rows]) for rows in parts)
