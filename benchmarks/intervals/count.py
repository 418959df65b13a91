"""The figures of a simulated differential count."""

import numpy as np

from ecbm_core.evaluation.counts import differential
from ecbm_core.model.manifest import Counting

SIZES = (100, 200, 400)  # cells in the total
_SHARES = (0.595, 0.3, 0.07, 0.024, 0.01, 0.001)
_PER_HUNDRED = (1, 10)


def held(size: int, rng: np.random.Generator) -> dict[str, bool]:
    """Count until the total has this size, and return which intervals hold the truth."""
    shares = {f"A share of {share:.1%}": share for share in _SHARES}
    apart = {f"{rate} per 100": rate for rate in _PER_HUNDRED}
    counts = dict(zip(shares, rng.multinomial(size, _SHARES).tolist(), strict=True))
    counts |= {name: rng.negative_binomial(size, 100 / (100 + n)) for name, n in apart.items()}
    count, truth = differential(counts, Counting(per_hundred=tuple(apart))), shares | apart
    figures = (count.shares | count.per_hundred).items()
    return {name: each.low <= truth[name] <= each.high for name, each in figures if each}
