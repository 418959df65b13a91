"""Synthetic projects, whose features are written straight to the store."""

import numpy as np
import pytest

from ecbm_core import Project
from ecbm_core.labelling.learning import backbone
from ecbm_core.model import finding
from ecbm_core.store.home import Store
from tests.labelling.support import Labelling
from tests.support.projects import CLASSES, CONCEPTS, TINY_MODEL


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    """A tiny backbone stands where the general one would be downloaded."""
    monkeypatch.setattr(backbone, "_general", lambda project: finding.shared(TINY_MODEL).backbone)


@pytest.fixture
def start(home):
    with Store() as store:

        def make(cases=120, *, noise=0.3, name="study", seed=0, **options):
            project = Project.create(name, **options or {"classes": CLASSES, "concepts": CONCEPTS})
            return Labelling.of(store, project, cases, noise, np.random.default_rng(seed))

        yield make


@pytest.fixture
def labelling(start):
    return start()


@pytest.fixture
def learned(labelling):
    labelling.answer_asked(160)
    assert labelling.project.learn()
    return labelling
