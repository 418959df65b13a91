import numpy as np
import pytest

from ecbm_core.explain.cell_cases import HeatmapCell
from ecbm_core.explain.heatmaps import KINDS, heatmap
from ecbm_core.explain.image_sets import Comparison
from ecbm_core.reports.heatmap_tables import ProjectTables
from ecbm_core.reports.results import Results
from tests.reports.test_agreement import edit
from tests.support.projects import csv_rows


def cells_of(work, source, kind="class-concept"):
    over = ProjectTables(Results(work.project), kind, model_only=source != "labels")
    found = heatmap(over.tables(source), kind)
    rows = zip(found.rows, found.values, strict=True)
    return {name: dict(zip(found.columns, row, strict=True)) for name, row in rows}


def test_the_models_heatmap_is_its_joint_in_todays_names(work):
    posteriors = [work.reading(case).before for case in range(1, 13)]
    jay_with = {
        bill: sum(each.probability({"bill": bill}, "jay") for each in posteriors)
        for bill in ("cone", "hook", "needle")
    }
    edit(work, "merge", "bill", "hook", name="cone")
    edit(work, "rename", "class", "jay", name="crow")
    expected = (jay_with["cone"] + jay_with["hook"]) / sum(jay_with.values())
    assert cells_of(work, "energies")["crow"]["Bill: cone"] == pytest.approx(expected)


def test_the_labels_are_never_the_models_values(work, second, ecbm, tmp_path):
    work.accept(4)
    unlabelled = Comparison.of(ProjectTables(Results(work.project), "joint"), "joint", "jay")
    assert not unlabelled.panels
    assert "labelled yet. Labels come from people's answers" in unlabelled.why_blank()

    for case, tail in enumerate(["long", "long", "short"], 1):
        work.answer(case, "class", "jay")
        work.answer(case, "tail", tail)
    out = tmp_path / "map.csv"
    ecbm("heatmap", "study", "class-concept", "--project", "--source", "labels", "--out", out)
    finch, _, jay = csv_rows(out.read_bytes())
    assert float(jay["Tail: long"]) == pytest.approx(2 / 3, abs=1e-6)
    assert jay["Crest: yes"] == finch["Tail: long"] == ""
    ecbm("heatmap", "study", "class-concept", "--project", "--out", out)
    written = float(csv_rows(out.read_bytes())[2]["Crest: yes"])
    assert written == pytest.approx(cells_of(work, "energies")["jay"]["Crest: yes"], abs=1e-6)

    work.use(second)  # which has no word for the tail
    by_value = cells_of(work, "energies", "concept-concept")
    given = by_value[max(("Crest: no", "Crest: yes"), key=lambda v: by_value[v][v] == 1)]
    assert np.isnan(given["Tail: long"])
    assert given["Wing: plain"] + given["Wing: barred"] == pytest.approx(1)


@pytest.mark.parametrize("source", ["energies", "hard", "labels"])
def test_the_cases_behind_each_cell_add_up_to_it_after_a_merge(work, source):
    work.answer(1, "class", "jay")
    work.answer(1, "bill", "hook")
    work.answer(2, "tail", None)
    edit(work, "merge", "bill", "hook", name="cone")
    results = Results(work.project)
    for kind in KINDS:
        over = ProjectTables(results, kind, model_only=source != "labels")
        name = over.schema.classes[over.tables(source).mass.argmax()]
        found = over.heatmap(source, kind, name)
        for i, j in np.argwhere(np.isfinite(found.values)):
            weights = over.weights(source, HeatmapCell(kind, over.class_of(kind, name), i, j))
            expected = [found.counts[i, j], found.support[i, j]]
            assert np.sum(weights, axis=1) == pytest.approx(expected, abs=1e-4)


def test_the_caption_counts_the_cases_that_are_drawn_and_quotes_no_other_images(work):
    for case, name in enumerate(["jay", "jay", "wren"], 1):
        work.answer(case, "class", name)
        work.answer(case, "tail", "long")
    work.answer(4, "class", "jay")  # and no concept
    work.answer(5, "tail", "short")  # and no class

    def caption(kind, class_name=None, *, model_only=False):
        over = ProjectTables(Results(work.project), kind, model_only=model_only)
        return Comparison.of(over, kind, class_name).caption()

    assert caption("concept-concept").startswith("Over 4 labelled cases of study. Too few are")
    assert caption("concept-concept").endswith("Cases with no concept labelled are left out: 8.")
    assert caption("class-concept").startswith("Over 3 of the 4 labelled cases of study;")
    assert caption("joint", "jay").startswith("Over the 2 labelled jay among the 4 labelled cases")
    assert caption("class-concept", model_only=True) == "Over 12 cases of study."


def test_a_patients_cases_widen_the_intervals(work):
    for case in range(1, 13):
        work.answer(case, "class", "jay")
        work.answer(case, "tail", "long")

    def lowest():
        over = ProjectTables(Results(work.project), "class-concept")
        found = over.heatmap("labels", "class-concept", None)
        return found.interval.low[found.rows.index("jay"), found.columns.index("Tail: long")]

    assert lowest() == pytest.approx(12 / (12 + 1.96**2), abs=1e-4)
    work.do("group", range(1, 7), value="a")
    work.do("group", range(7, 13), value="b")
    assert lowest() == pytest.approx(2 / (2 + 1.96**2), abs=1e-4)
    over = ProjectTables(Results(work.project), "class-concept")
    assert (
        "patients or images, of which there are 2."
        in Comparison.of(over, "class-concept").caption()
    )
