import gzip
import io
import zipfile

import pytest
from PIL import Image

from ecbm_core.data.tables.sheets import read_sheet
from ecbm_core.images import limits
from ecbm_core.intake import waiting_tables
from ecbm_core.intake.importing import describe_cases
from ecbm_core.intake.plans import undoing, waiting_files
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


def test_masks_and_boxes_wait_until_they_have_been_seen(tab, project):
    mask, drawing = Image.new("L", (64, 48)), Image.new("L", (64, 48))
    mask.paste(255, (8, 6, 24, 18))
    drawing.paste(255, (1, 1, 9, 9))
    files = {
        "s/a_x.png": encoded(mask),
        "s/shape.png": encoded(drawing),
        "s/a.txt": b"0 .5 .5 .2 .2",
    }
    for name, content in files.items():
        assert tab.upload(name, content, addition="one", more_to_come=True).json()["added"] == 0
    last = tab.upload("s/a.png", encoded(photo(1)), addition="one").json()
    assert (last["added"], last["waiting"], last["tables"]) == (2, 1, 1)
    assert project.cases.get(3).box is None
    assert b"s/a.png,0,40,40,60,60" in waiting_tables.listed(project)[0].read_bytes()
    waiting_files.apply(project, waiting_files.listed(project))
    assert (project.cases.get(3).box, waiting_files.listed(project)) == ((8, 6, 24, 18), {})


def test_undoing_an_upload_keeps_answers_and_takes_its_arranged_frames(tab, project):
    stack = encoded(photo(1), "TIFF", save_all=True, append_images=[photo(2)])
    for name in ("a.png", "again.png"):
        tab.upload(name, bird(3), addition="one", more_to_come=True)
        if name == "a.png":
            tab.act("note", 3, note="seen")
    frames = tab.upload("b.tif", stack, addition="one").json()["withFrames"]
    tab.ask("/arrange", how="each", with_frames=frames)
    assert project.cases.count() == 5
    assert undoing.undo(project).endswith("worked on them: 1.")
    assert [case.number for case in project.cases] == [1, 2, 3]


@pytest.mark.parametrize("is_applied", [False, True])
def test_an_upload_with_its_masks_and_table_is_one_addition(tab, project, is_applied):
    mask, table = Image.new("L", (64, 48)), b"image,patient\na.png,P1\nbird1.png,P2"
    mask.paste(255, (8, 6, 24, 18))
    before = list(project.cases), project.pictures.listed(), project.additions.listed()
    for name, content in {"s/a.png": encoded(photo(1)), "s/a_mask.png": encoded(mask)}.items():
        tab.upload(name, content, addition="one", more_to_come=True)
    tab.upload("s/t.csv", table, addition="one")
    masks, (waiting,) = waiting_files.listed(project), waiting_tables.listed(project)
    (journal,) = waiting_files.journals_of(project, {}, waiting)
    assert waiting_files.journals_of(project, masks) == [journal]
    if is_applied:
        with project.additions.recording(journal):
            waiting_files.apply(project, masks)
            describe_cases(project, read_sheet(waiting))
        assert (project.cases.get(1).group, project.cases.get(3).box) == ("P2", (8, 6, 24, 18))
    project.backups.make()
    undoing.undo(project) if is_applied else undoing.cancel(project, journal)
    backups = b"".join(
        gzip.decompress(path.read_bytes()) for path in project.folder.glob("backups/*.gz")
    )
    assert is_applied or b"s/a.png" not in backups
    assert [(c.number, c.group) for c in project.cases] == [(c.number, c.group) for c in before[0]]
    assert (project.pictures.listed(), project.additions.listed()) == before[1:]
    assert not [path for path in project.folder.glob("waiting*/**/*") if path.is_file()]
    assert waiting_tables.listed(project) == []


def test_waiting_files_are_deleted_with_their_scan(tab, project):
    mask = Image.new("L", (64, 48))
    mask.paste(255, (8, 6, 24, 18))
    tab.upload("s/a.png", encoded(photo(1)))
    files = {
        "s/a_mask.png": encoded(mask),
        "s/b_mask.png": encoded(mask),
        "s/a.txt": b"0 .5 .5 .2 .2",
    }
    for name, content in files.items():
        tab.upload(name, content, addition="one", more_to_come=True)
    tab.act("delete", 3)
    assert [file.name for file in waiting_files.listed(project)] == ["s/b_mask.png"]


def test_a_reviewers_masks_wait_for_an_owner(project):
    owners.add_owner(project, "olga")
    owners.set_role(project, "bob", "reviewer")
    mask, reviewer = Image.new("L", (64, 48)), logged_in(project, "bob")
    mask.paste(255, (8, 6, 24, 18))
    reviewer.upload("a.png", encoded(photo(1)))
    assert "until an owner" in reviewer.upload("a_mask.png", encoded(mask)).json()["notes"][0]
    assert project.cases.get(3).box is None and len(waiting_files.listed(project)) == 1
