import csv
import os
from pathlib import Path

# Spinning threads starve a server, a browser and a test that share two cores. torch and numpy
# read these when they are imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

import pytest
from hypothesis import HealthCheck, settings

import ecbm_core
from ecbm_core import cli
from ecbm_core.data.known import drawn_birds, wbcatt
from ecbm_core.storage.paths import data_home
from ecbm_core.store.home import Store
from tests.support.projects import LATER_CONCEPTS, Work, photo_files, tiny_model

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

REAL_DATA = data_home().resolve()  # read before any test moves ECBM_DATA
# Started first, so that no worker is left with a long file while the other has nothing to do.
LONGEST = (
    "tests/app/",
    "tests/training/",
    "tests/review/",
    "tests/test_documented.py",
    "tests/test_table1.py",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ECBM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ECBM_DATA", str(tmp_path / "home" / "data"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    def folder(name):
        if not (REAL_DATA / name).is_dir():
            pytest.skip(f"{name} is not under ECBM_DATA")
        return REAL_DATA / name

    return folder


@pytest.fixture(scope="session")
def cells(real_data):
    return wbcatt.read(real_data("wbcatt"))


@pytest.fixture(scope="session")
def birds_model():
    return ecbm_core.load("drawn-birds")


@pytest.fixture(scope="session")
def birds(tmp_path_factory) -> Path:
    """96 drawn birds in `images/`, and `labels.csv` as a user might keep it."""
    folder = tmp_path_factory.mktemp("birds")
    (folder / "images").mkdir()
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["photo", "family", "bill", "crest", "tail"])
        for seed in range(20_000, 20_096):
            species, concepts, drawing = drawn_birds.sample(seed, foliage=False)
            drawing.image.save(folder / "images" / f"bird{seed}.jpg")
            described = [concepts[name] for name in ("bill_shape", "crest", "tail_length")]
            table.writerow([f"bird{seed}.jpg", species.split()[1], *described])
    return folder


@pytest.fixture
def ecbm(capsys):
    """Run the command in this process; returns its output, or its error with `fails=True`."""

    def run(*arguments, fails=False):
        status = cli.run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert status == (2 if fails else 0), err
        assert "Traceback" not in err
        return err if fails else out

    return run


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
