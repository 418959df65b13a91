"""What a long task tells whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    """`done` of `total` in a stage; `figures` come at the end of an epoch."""

    stage: str
    done: int = 0
    total: int = 1
    figures: dict[str, float] = field(default_factory=dict)


Progress = Callable[[Step], None]


def silent(step: Step) -> None:
    """Progress that nobody watches."""
