import pytest

from ecbm_core.store.home import Store
from tests.support.projects import LATER_CONCEPTS, Work, photo_files, tiny_model


@pytest.fixture
def store(home):
    with Store() as store:
        yield store


@pytest.fixture
def first(home):
    return tiny_model(home / "models" / "first", seed=1)


@pytest.fixture
def second(home):
    """It has no word for `tail`, and brings `wing`."""
    return tiny_model(home / "models" / "second", seed=2, concepts=LATER_CONCEPTS)


@pytest.fixture
def work(store, first):
    """The project `study`, with twelve predicted cases."""
    return Work.start(store, first, photo_files(12))
