import io
import zipfile

import pytest
from PIL import Image

from ecbm_core.images import limits
from ecbm_core.intake import waiting_tables
from ecbm_core.intake.plans import undoing, waiting_files
from ecbm_core.intake.plans.inventory import Inventory
from ecbm_core.intake.plans.planning import Planner
from ecbm_core.server.service import service
from ecbm_core.studies import owners
from tests.server.caller import bird, logged_in
from tests.support.projects import encoded, photo


def test_an_upload_that_is_sent_again_counts_once(tab, project):
    first, again = (tab.upload("new.png", bird(3), key="one").json() for _ in range(2))
    assert first == again
    assert (first["added"], first["case"]) == (1, 3)
    assert project.cases.count() == 3


def test_an_upload_that_is_sent_again_does_not_bring_back_a_deleted_case(tab, project):
    tab.upload("new.png", bird(3), key="one")
    tab.act("delete", 3)
    assert tab.upload("new.png", bird(3), key="one", then_view=True).status_code == 200
    assert project.cases.count() == 2


def test_a_zip_and_a_folder_on_the_server_are_added(tab, home):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("scans/3.png", bird(3))
        archive.writestr("scans/1.png", bird(1))
    result = tab.upload("scans.zip", packed.getvalue()).json()
    assert (result["added"], result["known"]) == (1, 1)
    (home / "data" / "more").mkdir(parents=True)
    (home / "data" / "more" / "4.png").write_bytes(bird(4))
    assert tab.upload("more", b"", is_folder=True).json()["added"] == 1


@pytest.mark.parametrize("name", ["..", "../images", "missing"])
def test_only_folders_within_the_data_folder_can_be_added(tab, home, name):
    (home / "data").mkdir()
    response = tab.upload(name, b"", is_folder=True)
    assert response.status_code == 422
    assert "has no folder" in response.json()["error"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.png", b"", "is empty"),
        ("cut.png", bird(3)[:2000], "is truncated"),
        ("words.png", b"hello", "not an image"),
        ("broken.zip", b"hello", "ZIP"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("then_view", [False, True])
def test_a_bad_file_is_explained(tab, project, name, content, cause, then_view):
    reply = tab.upload(name, content, then_view=then_view).json()
    assert cause in (reply.get("error") or reply["skipped"][0])
    assert project.cases.count() == 2


def test_a_file_over_the_limit_is_refused(tab, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    response = tab.upload("huge.png", bytes(2**21))
    assert response.status_code == 422
    assert "over the limit of 1 MB" in response.json()["error"]


def test_an_upload_to_a_read_only_disk_can_be_sent_again(tab, project):
    service.project(project.id).database.run("PRAGMA query_only = ON")
    response = tab.upload("new.png", bird(3), key="one")
    assert response.status_code == 503
    assert "is read-only" in response.json()["error"]
    service.project(project.id).database.run("PRAGMA query_only = OFF")
    assert tab.upload("new.png", bird(3), key="one").json()["added"] == 1


def test_no_table_is_applied_unseen(tab, project):
    table = b"image,group\nbird1.png,A\n"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("scans/zipped.csv", table + b"\n")
    files = {"alone.csv": table, "scans/old.csv": table * 2, "scans.zip": packed.getvalue()}
    assert [tab.upload(*file).json()["tables"] for file in files.items()] == [1, 1, 1]
    waiting = {path.name: path.read_bytes() for path in waiting_tables.listed(project)}
    assert waiting == {"alone.csv": table, "old.csv": table * 2, "zipped.csv": table + b"\n"}
    assert project.cases.get(1).group is None


def test_of_a_zips_many_tables_only_a_few_wait(tab):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for n in range(21):
            archive.writestr(f"{n}.csv", f"x,y\n1,{n}")
    assert tab.upload("tables.zip", packed.getvalue()).json()["tables"] == 20


def test_of_a_folders_many_tables_only_a_few_wait(tab, project):
    replies = [tab.upload(f"scans/{n}.csv", b"x,y\n1,%d" % n).json() for n in range(21)]
    assert "add it by itself" in replies[-1]["skipped"][0]
    assert tab.upload("20.csv", b"x,y\n1,20").json()["tables"] == 1
    assert len(waiting_tables.listed(project)) == 21


def a_mask():
    mask = Image.new("L", (64, 48))
    mask.paste(255, (8, 6, 24, 18))
    return encoded(mask)


def send(tab, files, addition="one", **about):
    """Upload files as a page does, and return what came of the whole."""
    for name, content in files.items():
        reply = tab.upload(name, content, addition=addition, more_to_come=True, **about)
        assert reply.json()["added"] == 0
    return tab.upload("The upload", b"", addition=addition, ending="whole", **about).json()


def held_by(project):
    return list(project.cases), project.pictures.listed(), project.additions.listed()


def waiting_names(project):
    return sorted(file.name for each in waiting_files.listed(project) for file in each.files)


def waiting_on_disk(project):
    return [path for path in project.folder.glob("waiting*/**/*") if path.is_file()]


def test_plain_images_are_added_once_the_last_has_come(tab, project):
    tab.upload("s/a.png", encoded(photo(1)), addition="one", more_to_come=True)
    assert (project.cases.count(), waiting_files.listed(project)) == (2, [])
    result = send(tab, {"s/b.png": encoded(photo(2)), "s/readme.txt": b"Hello", "s/c.png": b"no"})
    assert (result["added"], result["waiting"], result["tables"]) == (2, 0, 0)
    assert any("c.png" in message for message in result["skipped"])
    assert waiting_on_disk(project) == []


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s/a_x.png", a_mask()),
        ("s/shape.png", a_mask()),
        ("s/a.txt", b"0 .5 .5 .2 .2"),
        ("s/t.csv", b"image,patient\na.png,P1"),
        ("Ash finch/b.png", encoded(photo(2))),
    ],
    ids=["mask", "stray mask", "boxes", "table", "class folder"],
)
def test_nothing_is_added_before_its_plan_is_seen(tab, project, name, content, is_zipped):
    before, files = held_by(project), {name: content, "s/a.png": encoded(photo(1))}
    if name.startswith("Ash"):
        files = {name: content, f"{project.record().questions.classes[1]}/a.png": encoded(photo(1))}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, each in files.items():
            archive.writestr(path, each)
    result = tab.upload("s.zip", packed.getvalue()).json() if is_zipped else send(tab, files)
    (upload,) = waiting_files.listed(project)
    assert result["waiting"] == len(upload.files) > 0
    assert held_by(project) == before
    waiting_files.cancel(project, upload.name)
    assert (held_by(project), waiting_on_disk(project)) == (before, [])


def test_boxes_are_planned_on_images_that_wait(tab, project):
    files = {"s/a_x.png": a_mask(), "s/a.txt": b"0 .5 .5 .2 .2", "s/a.png": encoded(photo(1))}
    result = send(tab, files, group="P7")
    assert (result["waiting"], result["tables"]) == (2, 1)
    assert b"s/a.png,0,40,40,60,60" in waiting_tables.listed(project)[0].read_bytes()
    waiting_files.apply(project, *waiting_files.listed(project))
    assert (project.cases.get(3).box, project.cases.get(3).group) == ((8, 6, 24, 18), "P7")
    assert waiting_files.listed(project) == []


def test_a_scan_for_an_earlier_mask_waits_too(tab, project):
    tab.upload("a_mask.png", a_mask())
    waiting_files.apply(project, *waiting_files.listed(project))
    assert tab.upload("a.png", encoded(photo(1))).json()["waiting"] == 1
    inventory = Inventory(project, list(waiting_files.listed(project)[0].files))
    assert Planner(inventory).plan().examples[0].lines() == ["mask: a_mask.png"]
    waiting_files.apply(project, *waiting_files.listed(project))
    assert project.cases.get(3).box == (8, 6, 24, 18)


def test_an_upload_that_is_chosen_twice_waits_once(tab, project):
    files = {"a.png": encoded(photo(1)), "a_x.png": a_mask(), "t.csv": b"image,ward\na.png,east"}
    for addition in ("one", "two"):
        send(tab, files, addition)
    (table,) = waiting_tables.listed(project)
    assert [each.name for each in waiting_files.listed(project)] == [
        waiting_tables.addition_of(table)
    ]


def test_cancelling_an_upload_leaves_another_with_the_same_image(tab, project):
    for name in ("x", "y"):
        send(tab, {"a.png": encoded(photo(1)), f"a_{name}.png": a_mask()}, name)
    waiting_files.cancel(project, waiting_files.listed(project)[1].name)
    assert waiting_names(project) == ["a.png", "a_x.png"]


def test_a_stopped_upload_leaves_nothing(tab, project):
    before = held_by(project)
    for name, content in {"a.png": encoded(photo(1)), "t.csv": b"image,ward\na.png,east"}.items():
        tab.upload(name, content, addition="one", more_to_come=True)
    tab.upload("The upload", b"", addition="one", ending="stopped")
    assert (held_by(project), waiting_on_disk(project)) == (before, [])


def test_stopping_an_upload_leaves_its_table_to_another_that_brought_it(tab, project):
    table = b"image,ward\na.png,east"
    send(tab, {"a.png": encoded(photo(1)), "t.csv": table})
    tab.upload("t.csv", table, addition="two", more_to_come=True)
    tab.upload("The upload", b"", addition="two", ending="stopped")
    (upload,), (kept,) = waiting_files.listed(project), waiting_tables.listed(project)
    assert waiting_tables.addition_of(kept) == upload.name


def test_a_part_that_comes_after_the_end_does_not_hide_the_plan(tab, project):
    send(tab, {"a.png": encoded(photo(1)), "a_x.png": a_mask()})
    tab.upload("a_x.png", a_mask(), addition="one", more_to_come=True)
    assert waiting_names(project) == ["a.png", "a_x.png"]


def test_the_end_of_an_upload_that_is_sent_again_names_the_same_bad_files(tab):
    for name, content in {"a.png": encoded(photo(1)), "bad.png": b"no"}.items():
        tab.upload(name, content, addition="one", more_to_come=True)
    first, again = (
        tab.upload("The upload", b"", addition="one", ending="whole", key="end").json()
        for _ in "12"
    )
    assert first == again and (first["added"], len(first["skipped"])) == (1, 1)


def test_undoing_an_upload_keeps_answers_and_takes_its_arranged_frames(tab, project):
    stack = encoded(photo(1), "TIFF", save_all=True, append_images=[photo(2)])
    frames = send(tab, {"a.png": bird(3), "again.png": bird(3), "b.tif": stack})["withFrames"]
    tab.act("note", 3, note="seen")
    tab.ask("/arrange", how="each", with_frames=frames)
    assert project.cases.count() == 5
    assert undoing.undo(project).endswith("worked on them: 1.")
    assert [case.number for case in project.cases] == [1, 2, 3]


def test_waiting_files_are_deleted_with_their_scan_but_not_with_its_namesake(tab, project):
    tab.upload("s/a.png", encoded(photo(1)))
    send(tab, {"s/a_mask.png": a_mask(), "s/b.png": bird(5), "s/a.png": encoded(photo(1))})
    send(tab, {"s/a.png": encoded(photo(2)), "s/a_x.png": a_mask()}, "two")
    tab.act("delete", 3)
    assert waiting_names(project) == ["s/a.png", "s/a_x.png", "s/b.png"]


def test_a_reviewers_masks_wait_for_an_owner(project):
    owners.add_owner(project, "olga")
    owners.set_role(project, "bob", "reviewer")
    reviewer = logged_in(project, "bob")
    reviewer.upload("a.png", encoded(photo(1)))
    assert "until an owner" in reviewer.upload("a_mask.png", a_mask()).json()["notes"][0]
    assert project.cases.get(3).box is None and len(waiting_files.listed(project)) == 1
