"""Stored features."""

import numpy as np
import pytest

from ecbm_core.store.features import as_stored, view_key
from ecbm_core.store.migrations import format_2

VIEWS = [("a" * 64, None), ("a" * 64, (1, 2, 3, 4)), ("b" * 64, None)]
KEYS = np.array([view_key(*view) for view in VIEWS], np.uint64)


@pytest.mark.parametrize(("width", "error"), [(5, 0), (1536, 0), (3072, 2e-5), (3071, 2e-5)])
def test_features_come_back_as_they_were_stored(work, width, error):
    stored = work.project.features("key")
    vectors = 1e6 * np.random.default_rng(0).standard_normal((3, width), np.float32)
    vectors[2] = 0
    stored.add(VIEWS, vectors)
    places, found = stored.read(np.array([KEYS[2], 7, KEYS[0], KEYS[1]], np.uint64))
    assert places.tolist() == [0, 2, 3]
    np.testing.assert_array_equal(found, as_stored(vectors)[[2, 0, 1]])
    assert np.abs(found[1] - vectors[0]).max() <= error * np.abs(vectors[0]).max()
    content = (work.project.derived / "features" / "key" / "vectors").read_bytes()
    assert len(content) <= 3 * 6148
    assert not error or content.startswith(format_2._halved(vectors[0]))


def test_a_write_that_was_cut_short_loses_only_its_own_vectors(work):
    stored, folder = work.project.features("key"), work.project.derived / "features" / "key"
    vectors = np.arange(12, dtype=np.float32).reshape(3, 4)
    stored.add(VIEWS[:2], vectors[:2])
    for name in ("index", "vectors"):
        (folder / name).write_bytes((folder / name).read_bytes()[:-3])
    stored.add(VIEWS[2:], vectors[2:])
    places, found = stored.read(KEYS)
    assert (places.tolist(), found.tolist()) == ([0, 2], vectors[[0, 2]].tolist())


def test_an_erased_image_leaves_no_number_of_any_of_its_boxes(work):
    stored = work.project.features("key")
    stored.add(VIEWS, np.array([[1.5] * 4, [1.5] * 4, [2.5] * 4], np.float32))
    stored.erase(["a" * 64])
    assert stored.has(KEYS).tolist() == [False, False, True]
    content = np.fromfile(work.project.derived / "features" / "key" / "vectors", "<f4")
    assert set(content.tolist()) == {0, 2.5}
