"""`ecbm data check`."""

import json
import shutil

from tests.support.leaves import HEADER, ROWS, as_csv, leaves_with, read
from tests.support.projects import texture


def test_check_reports_problems_by_row(folder, ecbm):
    header = [*HEADER, "set"]
    rows = [[*row, "train"] for row in ROWS]
    rows[2][header.index("colour")] = "gren"
    rows[5][header.index("set")] = "test"
    photos = folder / "photos"
    (photos / "leaf0.png").unlink()
    (photos / "leaf1.png").write_bytes(b"oops")
    shutil.copy(photos / "leaf4.png", photos / "leaf5.png")
    read(folder, as_csv([["Title"], header, *rows]))  # so leaf 0 is in row 3

    found = json.loads(ecbm("data", "check", folder, "--json"))
    assert found["n_images"] == 22
    assert found["classes"] == {"Oak": 11, "Érable": 11}
    assert found["concepts"]["spotted"] == {"no": 10, "yes": 12}
    assert {problem["kind"]: problem["rows"] for problem in found["problems"]} == {
        "missing image": [3],
        "broken image": [4],
        "rare value": [5],
        "duplicate across splits": [7],
        "conflicting labels": [7, 8],
    }
    assert "Row 5: colour = 'gren'" in ecbm("data", "check", folder)


def test_near_copies_are_pointed_out_and_kept_in_one_split(folder, ecbm):
    for i in range(12):  # leaves 0 and 12 are copies, and have the same labels
        texture(i).save(folder / "photos" / f"leaf{i}.png")
        texture(i).resize((90, 70)).save(folder / "photos" / f"leaf{i + 12}.png", "JPEG")
    seeded = read(folder, leaves_with({})).splits.tolist()
    assert seeded[:12] == seeded[12:] and set(seeded) == {"train", "test"}

    given = leaves_with({"split": ["train"] * 23 + ["test"]})
    assert (read(folder, given, keeps_split=True).splits == "test").sum() == 1
    assert read(folder, given).splits.tolist() == (["train"] * 11 + ["test"]) * 2
    moved, *pairs = json.loads(ecbm("data", "check", folder, "--json"))["problems"]
    assert (moved["kind"], moved["rows"]) == ("duplicate across splits", [13])
    assert [(each["kind"], each["rows"]) for each in pairs] == [
        ("near copy", [row, row + 12]) for row in range(2, 14)
    ]


def test_check_says_when_there_is_too_little_to_train(folder, ecbm):
    read(folder, as_csv([HEADER, *ROWS[:8]]))
    problem = json.loads(ecbm("data", "check", folder, "--json"))["problems"][0]
    assert problem["kind"] == "too few images"
    small = ["--backbone", "resnet18", "--no-pretrained", "--size", 32]
    assert problem["message"] in ecbm("train", folder, *small, "--out", "m", fails=True)
