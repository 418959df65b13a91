"""Energy-based Concept Bottleneck Models: predict concepts and a class, and take corrections.

>>> import ecbm_core
>>> model = ecbm_core.load("drawn-birds")
>>> post = model.observe("bird.jpg").posterior({"crest": "yes"})
>>> post.top_class in model.schema.classes
True

The names in `__all__` are the public interface. Importing this package does not import torch.
"""

from typing import TYPE_CHECKING

from ecbm_core.errors import (
    DataError,
    EcbmError,
    ImageError,
    ModelError,
    SchemaError,
    StorageError,
)
from ecbm_core.inference.posterior import Posterior
from ecbm_core.model.case import Case
from ecbm_core.model.library import load
from ecbm_core.model.model import Model

if TYPE_CHECKING:
    from ecbm_core.project import Project
else:

    def __getattr__(name: str) -> type:
        """Import `Project` on first use, so that a program that only predicts starts sooner."""
        if name != "Project":
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        from ecbm_core.project import Project

        return Project


__all__ = [
    "Case",
    "DataError",
    "EcbmError",
    "ImageError",
    "Model",
    "ModelError",
    "Posterior",
    "Project",
    "SchemaError",
    "StorageError",
    "load",
]
