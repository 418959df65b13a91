"""Between torch modules and arrays."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from ecbm_core.schema import Array


def to_arrays(module: nn.Module, *, half: bool = False) -> dict[str, Array]:
    """A module's weights. `half` rounds its matrices and kernels to float16, halving the file."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}
    return {
        name: array.astype(np.float16) if half and array.ndim > 1 else array
        for name, array in arrays.items()
    }


def from_arrays(module: nn.Module, arrays: Mapping[str, Array]) -> None:
    """Strict: a missing, extra or misshapen array is an error."""
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
