"""Which of a project's cases are one patient's. Splits, folds and intervals all go by this.

Cases belong together if they share a group, a DICOM patient id or a picture, directly or through
other cases. A patient id that can't tell patients apart, as an anonymiser's, is not used.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecbm_core.data.splits import is_one_patient
from ecbm_core.data.tables.cells import folded
from ecbm_core.records.cases import PSEUDONYM
from ecbm_core.schema import Array


class Patients(NamedTuple):
    of_case: Array  # [N] numbered from 0, in the order of their first cases
    grouped: int  # how many cases have a group or a patient id that is used
    has_one_id: bool  # so DICOM's patient id is not used


def patients_among(
    groups: Sequence[str | None],
    pseudonyms: Sequence[str | None],
    rows: Array,
    images: Sequence[str],
) -> Patients:
    """Return the patients of N cases, from their `groups` and the `pseudonyms` that they keep
    beside them. The case in each of `rows` shows the picture at the same place in `images`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, names = len(groups), {name for name in {*groups, *pseudonyms} if name}
    ids = set(filter(PSEUDONYM.fullmatch, names))
    own = [g if g in ids else p or "" for g, p in zip(groups, pseudonyms, strict=True)]
    has_one_id = is_one_patient(own)
    names -= set(own) if has_one_id else set()

    # A graph whose nodes are the cases, then the names, and then the pictures.
    nodes: dict[str, int] = {}
    node_of: dict[str | None, int] = {
        name: nodes.setdefault(f"group {folded(name)}", n + len(nodes)) for name in names
    }
    named = np.array([[node_of.get(x, -1) for x in each] for each in (groups, pseudonyms)], int)
    shown = np.array([nodes.setdefault(image, n + len(nodes)) for image in images], int)
    is_named = named >= 0
    edges = np.r_[is_named.nonzero()[1], rows], np.r_[named[is_named], shown]
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(n + len(nodes) + 1,) * 2)
    _, parts = connected_components(graph, directed=False)
    return Patients(parts[:n].astype(int), int(is_named.any(0).sum()), has_one_id)
