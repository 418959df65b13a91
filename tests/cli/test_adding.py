import shutil

from tests.support.projects import csv_rows


def test_adding_skips_bad_files_and_known_images(ecbm, birds, tmp_path):
    folder = tmp_path / "in" / "sub"
    folder.mkdir(parents=True)
    for name in ("a.jpg", "again.jpg"):
        shutil.copy(birds / "images" / "bird20000.jpg", folder / name)
    (folder / "bad.jpg").write_bytes(b"no")
    ecbm("project", "create", "study", "--model", "drawn-birds")
    add = "project", "add", "study"
    assert ecbm(*add, folder.parent) == "Added 1; 1 already there; 1 skipped.\n"
    archive = shutil.make_archive(tmp_path / "zipped", "zip", folder)
    assert ecbm(*add, archive) == "Added 0; 2 already there; 1 skipped.\n"
    out = tmp_path / "x.csv"
    ecbm("project", "export", "study", "--per-reviewer", "--out", out)
    assert csv_rows(out.read_bytes()) == []
    ecbm("project", "export", "study", "--out", out)
    (row,) = csv_rows(out.read_bytes())
    assert (row["image"], row["crest_source"]) == ("sub/a.jpg", "model")
