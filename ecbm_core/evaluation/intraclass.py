"""The intraclass correlation of readers' numbers: ICC(2,1) of Shrout and Fleiss (1979).

    number[reader, case] = mean + of_case + of_reader + error
    ICC = var(of_case) / (var(of_case) + var(of_reader) + var(error))

So it measures the absolute agreement of single readers. The variances are Henderson's (method I),
which allows for missing numbers and gives the textbook's figure where none is missing.
"""

from typing import NamedTuple

import numpy as np

from ecbm_core.data.patients import t_95
from ecbm_core.evaluation import intervals
from ecbm_core.model.report import Figure
from ecbm_core.schema import Array

_FEWEST_UNITS = 4  # patients, for an interval


class NumberAgreement(NamedTuple):
    cases: int  # that two or more readers measured
    patients: int
    readers: int
    icc: Figure | None  # None if the cases are too few, or all the numbers are the same
    difference: float  # the mean absolute one between two readers, in the numbers' unit


def _sums(numbers: Array) -> Array:
    """Return [N, 4 + 2 R] what each case adds to the sums from which the ICC follows."""
    is_given, y = ~np.isnan(numbers), np.nan_to_num(numbers)
    n = is_given.sum(0)
    return np.vstack([np.ones_like(n), n**2, (y**2).sum(0), y.sum(0) ** 2 / n, is_given, y]).T


def _icc(sums: Array) -> float:
    cases, squared_counts, total, by_case = sums[:4]
    counts, totals = np.split(sums[4:], 2)
    counts, totals = counts[counts > 0], totals[counts > 0]
    n, readers = counts.sum(), len(counts)
    if cases < 2 or readers < 2:
        return np.nan
    observed = np.array([total, by_case, (totals**2 / counts).sum()]) - totals.sum() ** 2 / n
    # What each of those three is expected to hold of the variances of case, reader and error.
    expected = np.array([[n, n, n], [n, cases, cases], [readers, n, readers]])
    expected -= [squared_counts / n, (counts**2).sum() / n, 1]
    variances = np.linalg.lstsq(expected, observed)[0]
    return float(np.clip(variances[0] / variances.sum(), -1, 1)) if observed[0] > 1e-12 else np.nan


def _figure(by_unit: Array) -> Figure | None:
    """Return the ICC with a jackknife's interval over the units, on Fisher's scale."""
    count, whole = len(by_unit), by_unit.sum(0)
    if count < _FEWEST_UNITS or np.isnan(value := _icc(whole)):
        return None
    without_each = np.nan_to_num([_icc(whole - unit) for unit in by_unit])
    z = np.arctanh(np.clip([value, *without_each], -1 + 1e-9, 1 - 1e-9))
    reach = t_95(count) * np.sqrt((count - 1) * z[1:].var())
    low, high = np.tanh([z[0] - reach, z[0] + reach])
    return Figure(value=value, low=min(low, value), high=max(high, value))


def number_agreement(numbers: Array, patients: Array) -> NumberAgreement | None:
    """Measure the agreement of `numbers` [readers, N], which are NaN where a reader gave none.
    Return None if no case has two."""
    is_shared = (~np.isnan(numbers)).sum(0) > 1
    if not is_shared.any():
        return None
    numbers, patients = numbers[:, is_shared], patients[is_shared]
    one, other = np.triu_indices(len(numbers), 1)
    by_case = _sums((numbers - np.nanmean(numbers)) / (np.nanstd(numbers) or 1))
    units = intervals.resampling_units(patients)
    by_unit = np.zeros((units.max() + 1, by_case.shape[1]))
    np.add.at(by_unit, units, by_case)
    return NumberAgreement(
        cases=len(patients),
        patients=len(np.unique(patients)),
        readers=int((~np.isnan(numbers)).any(1).sum()),
        icc=_figure(by_unit),
        difference=float(np.nanmean(np.abs(numbers[one] - numbers[other]))),
    )
