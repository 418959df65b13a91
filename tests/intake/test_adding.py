"""Adding images: at once, killed, and on a full disk."""

import errno
import os

import pytest

from ecbm_core import Project, StorageError
from ecbm_core.store import pictures
from tests.support import processes
from tests.support.bird_images import bird_image
from tests.support.projects import Work, as_file, photo, photo_files, save_photos, stored_pictures

ADD = """
from ecbm_core import Project
from ecbm_core.intake import regions
from ecbm_core.store import pictures
project = Project.open("study")
{}
added = project.add(sys.argv[1])
print(added.new, added.known)
"""


def images_of(work):
    return {case.image for case in work.project.cases}


def test_two_adds_at_once_count_each_image_once(work, home, tmp_path):
    folder = save_photos(tmp_path / "in", 112)
    printed = processes.run_twice_at_once(ADD.format("wait_for_the_others()"), folder)
    (new, known), (other_new, other_known) = (map(int, line.split()) for line in printed)
    assert (new + other_new, known + other_known) == (100, 124)
    assert work.counts() == {"open": 112}
    assert stored_pictures(home) == images_of(work)


@pytest.mark.parametrize("moment", ["os, 'fsync', 5", "regions, 'new_cases', 30"])
def test_a_killed_add_leaves_nothing_after_the_next(work, home, tmp_path, moment):
    processes.run_until_killed(
        ADD.format(f"kill_after({moment})"), save_photos(tmp_path / "in", 60)
    )
    assert stored_pictures(home) > images_of(work)
    work.add(photo_files(1))
    assert stored_pictures(home) == images_of(work)
    assert list((work.project.pictures.folder / "incoming").iterdir()) == []
    assert {path.stem for path in work.project.pictures.folder.rglob("*.jpg")} <= images_of(work)


def fill_the_database(work, monkeypatch):
    work.project.database.run("PRAGMA max_page_count = 1")


def fail_after(owner, name, calls):
    def fill(work, monkeypatch):
        original = getattr(owner, name)
        done = []

        def failing(*arguments, **options):
            done.append(arguments)
            if len(done) > calls:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, failing)

    return fill


@pytest.mark.parametrize(
    "fill",
    [
        fill_the_database,
        fail_after(os, "fsync", 25),
        fail_after(pictures.Staging, "publish", 25),
    ],
)
def test_a_full_disk_leaves_no_image_without_a_case(work, home, monkeypatch, fill):
    files = photo_files(60)
    fill(work, monkeypatch)
    with pytest.raises(StorageError, match="is full"):
        work.add(files)
    assert stored_pictures(home) == images_of(work)
    assert work.counts() == {"open": len(images_of(work))}


def test_an_image_that_is_open_elsewhere_can_be_added(work, first):
    assert work.reading(1).after
    other = Work.start(work.store, first, photo_files(1), name="other")
    assert other.labels(1) == work.labels(1)
    work.do("delete", 1)
    assert work.add(photo_files(1)).new == 1


def test_the_same_content_under_a_new_name_is_the_same_case(work):
    added = work.add([as_file("copy.png", photo(1))])
    assert list(added.images.values()) == [work.case(1).image]
    assert (added.new, added.known) == (0, 1)


def test_drawings_are_no_masks_and_are_numbered_in_the_order_given(tmp_path):
    paths = [tmp_path / f"bird{seed}.png" for seed in range(45, 60)]
    for seed, path in enumerate(paths, 45):
        bird_image(seed).save(path)
    project = Project.create("drawings", classes=["finch", "wren"])
    project.add(paths)
    assert project.labels()["image"].tolist() == [path.name for path in paths]
