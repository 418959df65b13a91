"""A differential count: how many of each class, as shares of the total with 95% intervals.

The intervals are Clopper and Pearson's, since Wilson's is too narrow for a class that is seen only
once or twice. They allow for how few were counted, and not for wrong classes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy.special import betaincinv

from ecbm_core.model.manifest import Counting
from ecbm_core.model.report import Figure


@dataclass(frozen=True)
class Differential:
    counts: dict[str, int]  # of every class
    total: int  # of the classes in `shares`
    shares: dict[str, Figure | None]  # None where the total is 0
    per_hundred: dict[str, Figure | None]  # of the total, which they are not part of


def differential(counts: Mapping[str, int], rules: Counting) -> Differential:
    apart = {*rules.per_hundred, *rules.left_out}
    in_total = {name: n for name, n in counts.items() if name not in apart}
    total = sum(in_total.values())
    return Differential(
        counts=dict(counts),
        total=total,
        shares={name: _share(n, total) if total else None for name, n in in_total.items()},
        per_hundred={
            name: _per_hundred(n, total) for name, n in counts.items() if name in rules.per_hundred
        },
    )


def _share(n: int, total: int) -> Figure:
    low = betaincinv(n, total - n + 1, 0.025) if n else 0
    high = betaincinv(n + 1, total - n, 0.975) if n < total else 1
    return Figure(value=n / total, low=low, high=high)


def _per_hundred(n: int, total: int) -> Figure | None:
    """The interval is that of n's share of both, turned into odds."""
    if not total:
        return None
    share = _share(n, n + total)
    low, high = (100 * p / (1 - p) for p in (share.low, share.high))
    return Figure(value=100 * n / total, low=low, high=high)
