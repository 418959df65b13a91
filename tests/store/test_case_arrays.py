"""Lists of entries that are patched case by case."""

import numpy as np

from ecbm_core.store.case_arrays import CaseArrays

ENTRY = np.dtype([("case", np.int32), ("value", np.int16)])


def test_a_patched_list_is_each_cases_latest_entries_in_the_order_of_the_cases():
    rng, numbers = np.random.default_rng(0), np.arange(3, 40, 3)
    arrays, latest = CaseArrays({"list": np.zeros(0, ENTRY)}).over(numbers), {}
    for _ in range(300):
        rows = np.flatnonzero(rng.random(len(numbers)) < rng.choice([0, 0.2, 0.5, 1]))
        new = {
            case: [(case, value) for value in rng.integers(99, size=rng.integers(3)).tolist()]
            for case in numbers[rows].tolist()
        }
        entries = np.array([each for own in new.values() for each in own], ENTRY)
        arrays, latest = arrays.patched(rows, {"list": entries}), latest | new
        if rng.random() < 0.5:
            assert arrays["list"].tolist() == sorted_by_case(latest)


def sorted_by_case(entries):
    return [each for case in sorted(entries) for each in entries[case]]
