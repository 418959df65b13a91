import pytest

from ecbm_core.errors import DataError, SchemaError
from ecbm_core.forms import question_edits
from ecbm_core.forms.question_edits import Edit
from ecbm_core.predictions import search
from tests.support.projects import Work, photo_files


@pytest.fixture
def work(store, first):
    """Ann and bob dispute the crest and the bill of case 1."""
    work = Work.start(store, first, photo_files(2))
    for question, values in {"crest": ("no", "yes"), "bill": ("cone", "hook")}.items():
        for reader, value in zip(("ann", "bob"), values, strict=True):
            work.answer(1, question, value, reader)
    return work


def settle(work, question, value, **fields):
    work.do("adjudicate", 1, "olga", question=question, value=value, **fields)


def test_a_settlement_is_the_final_label_and_the_originals_stay(work, second):
    originals = work.records("reviews")
    settle(work, "crest", "yes", note="Plain at full size")
    assert work.counts("warning")[search.DISPUTED] == 1
    settle(work, "bill", None)
    assert search.DISPUTED not in work.counts("warning")
    assert work.records("reviews") == originals
    work.answer(1, "crest", "yes", "ann")
    work.use(second)
    assert work.labels(1)["crest"][:2] == ("yes", "adjudicated")
    row = work.records("labels")[0]
    assert (row["crest"], row["crest_source"], row["crest_probability"]) == (
        "yes",
        "adjudicated",
        1,
    )
    assert (row["bill"], row["bill_source"], row["bill_probability"]) == (None, "adjudicated", None)
    assert (row["adjudicated_by"], row["adjudication_note"]) == ("olga", "Plain at full size")


def test_the_latest_settlement_counts_and_a_late_one_does_not_replace_it(work):
    settle(work, "bill", "cone")
    settle(work, "bill", "needle", waited=0.5)
    with pytest.raises(DataError, match="olga has settled this since"):
        settle(work, "bill", "hook", waited=600)
    with pytest.raises(SchemaError, match="spoon"):
        settle(work, "bill", "spoon")
    settled = [entry.value for entry in work.project.reviews.log(1) if entry.action == "adjudicate"]
    assert settled == ["cone", "needle"]
    assert work.labels(1)["bill"].value == "needle"


def test_a_settlement_follows_a_renamed_value(work):
    settle(work, "bill", "hook")
    question_edits.apply(
        work.project, Edit(kind="rename", question="bill", value="hook", name="hooked")
    )
    work.predictions.refresh()
    assert work.labels(1)["bill"][:2] == ("hooked", "adjudicated")
    assert work.records("labels")[0]["bill"] == "hooked"
