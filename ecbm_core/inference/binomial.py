"""The 95% interval of a share, on which those of the reports and the heatmaps are built."""

import numpy as np

from ecbm_core.schema import Array

Z_95 = 1.959964  # standard deviations on each side of the mean that hold 95% of a normal variable


def wilson_ends(share: Array | float, n: Array | float) -> tuple[Array, Array]:
    """Return the lower and the upper end of Wilson's interval. Unlike SciPy's, it takes any n."""
    z2 = Z_95**2 / n
    centre = (share + z2 / 2) / (1 + z2)
    reach = np.sqrt(z2 * share * (1 - share) + z2**2 / 4) / (1 + z2)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)
