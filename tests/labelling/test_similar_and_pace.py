"""The nearest cases, against brute force; and each person's pace."""

import numpy as np
import pytest

from ecbm_core.labelling import similar
from ecbm_core.labelling.learning.backbone import backbone_for
from ecbm_core.labelling.pace import minutes_for_everything, paces


def test_the_nearest_cases_are_those_of_brute_force(labelling, monkeypatch):
    monkeypatch.setattr(similar, "_CANDIDATES", 30)
    rows = labelling.work.project
    _, features = rows.features(backbone_for(rows).features_key).read(labelling.matrix.views)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    for case in (1, 50):
        distances = 1 - features @ features[case - 1]
        found = labelling.project.similar(case, 5)
        assert found["case"].tolist() == (np.argsort(distances)[1:6] + 1).tolist()
        assert found["distance"].tolist() == pytest.approx(np.sort(distances)[1:6], abs=1e-5)
    gone = int(found["case"][0])
    labelling.work.do("delete", gone)
    assert gone not in labelling.project.similar(50, 500)["case"].tolist()


def test_a_pace_leaves_out_breaks_and_tells_grids_apart(labelling):
    work = labelling.work
    work.do("answer", 1, question="crest", value="no", seconds=4)
    work.do("answer", 2, question="crest", value="no", seconds=4000)
    work.do("answer", [3, 4], question="crest", value="no", seconds=1, reason="grid")
    (pace,) = paces(work.project)
    assert (pace.labels, pace.seconds, pace.seconds_alone) == (4, 126, 62)
    assert (pace.minutes_for(40), minutes_for_everything([pace], 60)) == (21, 62)
