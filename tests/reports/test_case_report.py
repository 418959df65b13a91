import pytest

from ecbm_core.printing.blocks import DISCLAIMER, percent
from ecbm_core.reports.case_report import case_report, evidence_png
from ecbm_core.review.where import evidence_map
from ecbm_core.review.why import WeighedFinding
from ecbm_core.server.requests import Viewer
from ecbm_core.server.views import view_of
from ecbm_core.store import pictures
from tests.support.documents import SCRIPTS, fonts_in, text_in
from tests.support.projects import as_file, photo


def test_it_keeps_a_whole_note_in_any_script_and_the_whole_name(work):
    name = "a_long_name_" * 12 + ".dcm (frame 17)"
    work.add([as_file(name, photo(99))])
    words = [f"word{i}" for i in range(1000)]
    markup = '#panic("x") $a$ *b* <c> //'
    work.do("note", 13, note="\n".join([*SCRIPTS, markup, " ".join(words)]))
    pdf = case_report(work.reading(13))
    text = text_in(pdf)
    assert set(words) <= set(text.split())
    assert all(part in text for part in (*SCRIPTS[:2], markup, DISCLAIMER, "What makes"))
    assert name.replace(" ", "") in text.replace(" ", "")
    for script in ("CJK", "Devanagari", "Arabic"):
        assert any(font.startswith(f"NotoSans{script}") for font in fonts_in(pdf))


def test_its_percentages_are_those_of_the_screen(work):
    for case in range(1, 13):
        view = view_of(work.predictions, case, Viewer(project=work.project.id, reviewer="ann"))
        exact = [p for each in work.reading(case).after.concepts.values() for p in each.values()]
        assert view["percents"] == list(map(percent, exact))
    value, p = max(work.reading(1).after.concepts["bill"].items(), key=lambda item: item[1])
    assert f"Bill {value} {percent(p)}" in text_in(case_report(work.reading(1)))


def test_it_needs_neither_a_model_nor_the_image(work):
    work.answer(1, "crest", "yes")
    work.answer(1, "bill", None)
    work.use(None)
    work.project.pictures.discard(work.case(1).image)
    text = text_in(case_report(work.reading(1)))
    for part in ("Crest yes your answer", "you can't tell", "photo1.png is missing"):
        assert part in text


@pytest.mark.parametrize(
    ("weight", "words"),
    [(0.01, "no effect"), (1, "2.7× for"), (-5, "150× against"), (9000, ">1,000× for")],
)
def test_evidence_in_words(weight, words):
    assert WeighedFinding("", weight).words == words


def test_it_does_not_wait_for_the_record_while_it_holds_a_large_image(work, monkeypatch):
    """A transaction may be waiting for a large image too, so both would wait for ever."""
    database = work.project.database
    connected = database._connected

    def with_no_image_held():
        assert not pictures._ONE_LARGE_IMAGE._is_owned()
        return connected()

    monkeypatch.setattr(pictures, "_LARGE", 0)
    monkeypatch.setattr(database, "_connected", with_no_image_held)
    work.answer(1, "crest", "yes")
    reading = work.reading(1)
    evidence = evidence_map(reading)
    assert "Where it looked" in text_in(case_report(reading, evidence=evidence))
    assert evidence_png(reading, evidence).startswith(b"\x89PNG")
