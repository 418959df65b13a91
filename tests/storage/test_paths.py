"""The home holds patients' images, so other accounts must not be able to read it."""

import os
import stat

import pytest

from ecbm_core import Project
from ecbm_core.storage.files import new_folder, write_file
from ecbm_core.storage.paths import make_folder

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def mode_of(folder):
    return stat.S_IMODE(folder.stat().st_mode)


def save_model(home):
    with new_folder(home / "models" / "mine"):
        pass


@pytest.mark.parametrize(
    "first_write",
    [
        lambda home: Project.create("study", classes=["a", "b"]),
        lambda home: write_file(home / "cache" / "choices" / "a.json", b""),
        save_model,
    ],
)
def test_a_new_home_is_private(home, first_write):
    first_write(home)
    assert mode_of(home) == 0o700


@pytest.mark.parametrize(
    ("before", "after"),
    [(0o755, 0o700), (0o775, 0o770), (0o2755, 0o2755), (0o1755, 0o1755), (0o777, 0o777)],
)
def test_an_existing_home_is_closed_unless_it_is_shared(home, birds, before, after):
    Project.create("study", classes=["a", "b"]).add(birds / "images" / "bird20000.jpg")
    home.chmod(before)
    Project.create("another", classes=["a", "b"])
    assert mode_of(home) == after


def test_a_folder_with_other_files_is_left_alone(home):
    home.mkdir()
    home.chmod(0o755)
    (home / "thesis.tex").touch()
    make_folder(home / "models")
    assert mode_of(home) == 0o755


def test_writing_elsewhere_makes_no_home(home, tmp_path):
    write_file(tmp_path / "out" / "labels.csv", b"")
    assert not home.exists()
