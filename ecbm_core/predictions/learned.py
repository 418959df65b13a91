"""What a model that a project has learned from its own answers says about itself."""

from ecbm_core.inference.shrinkage import BY_CLASS_PENALTIES, BY_COMPONENT_PENALTY
from ecbm_core.model.model import Model
from ecbm_core.schema import Spec

KEY = "learned"  # under `training` in the manifest


class Origin(Spec):
    """What a model was learned from."""

    answers: int  # that it was fitted to
    digest: str  # of those answers and their questions
    chosen: str = ""  # the version of the model that somebody chose before it, if any
    is_adapted: bool = False  # from that model; else it shares only the backbone
    is_stand_in: bool = False  # its backbone is a bundled model's, for want of a download
    is_only_corrections: bool = False  # so the model that it adapts was held firmly
    penalty: float  # on the weights from the image to the concepts
    class_penalty: float | None = None  # on those to the class; None if it is the same
    by_class_penalty: float = BY_CLASS_PENALTIES[0]  # on the links between concepts and class
    by_component_penalty: float = BY_COMPONENT_PENALTY  # on those among the concepts
    penalty_answers: int  # how many there were when those were chosen


def origin_of(model: Model) -> Origin | None:
    """Return what a model was learned from; None for one that somebody chose."""
    stored = model.manifest.training.get(KEY)
    return Origin.model_validate(stored) if stored else None


def lineage(model: Model | None) -> str:
    """Return a name that changes with the model's version, except from one refit to the next."""
    if model is None:
        return ""
    origin = origin_of(model)
    return f"learned after {origin.chosen}" if origin else model.version


def name_after(base: Model | None) -> str:
    return f"{base.name}, adapted" if base else "learned from your answers"
