"""Errors stay short, however long the input that they quote."""

import pytest

import ecbm_core
from ecbm_core import EcbmError, StorageError
from tests.support.bird_images import bird_image
from tests.support.leaves import as_csv, cycled, table_of, write_photos

HUGE = {"one word": "x" * 900_000, "words with quotes": "it's a 'b' " * 90_000}
each_huge_text = pytest.mark.parametrize("text", HUGE.values(), ids=HUGE)


@each_huge_text
def test_an_error_keeps_its_cause_and_its_fix(birds_model, text):
    case = birds_model.observe(bird_image(0))
    with pytest.raises(EcbmError, match=r"is not a value of crest\. Choose from: no, yes") as error:
        case.posterior({"crest": text})
    assert len(str(error.value)) <= 2000
    assert len(StorageError(text, for_page=text).for_page) <= 2000


@each_huge_text
def test_python_refuses_a_huge_name(birds_model, text):
    for call in (ecbm_core.load, ecbm_core.Project.open, birds_model.observe):
        with pytest.raises(EcbmError) as error:
            call(text)
        assert len(str(error.value)) <= 2000


@pytest.mark.parametrize(
    "command",
    [
        "{}",
        "train {} --out m",
        "train a.csv --out {}",
        "evaluate drawn-birds {}",
        "heatmap drawn-birds {} --out a.png",
        "heatmap drawn-birds joint --class {} --out a.png",
        "count {}",
        "data get {}",
        "project create {} --classes a,b",
        "project unpack {}",
    ],
)
def test_commands_refuse_a_huge_name(ecbm, command):
    assert len(ecbm(*command.format(HUGE["one word"]).split(), fails=True)) < 2100


def test_a_table_with_a_huge_value_is_refused(ecbm, tmp_path):
    write_photos(tmp_path / "photos")
    table = table_of({"class": cycled("oak", "x" * 5000), "edge": cycled("cut", "cut", "wavy")})
    (tmp_path / "leaves.csv").write_text(as_csv(table))
    error = ecbm("data", "check", tmp_path / "leaves.csv", "--class-column=class", fails=True)
    assert "up to 200 characters" in error
    assert len(error) < 500
