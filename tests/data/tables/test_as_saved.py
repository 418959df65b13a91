"""Headers, signs, formulas and letters, as other programs save them."""

import io

import openpyxl
import pytest

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.preparing import prepare
from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.data.tables.sheets import parse_sheet
from tests.support.leaves import as_csv


def as_xlsx(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell_range in merged:
        book.active.merge_cells(cell_range)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("header", [",id,class", '"id","class"', "Scans\n,id,class"])
def test_the_rows_own_numbers_need_no_title(header):
    sheet = parse_sheet(f"{header}\n0,s1,a\n1,s2,b\n2,s3,a".encode(), "t.csv")
    assert (list(sheet.columns["id"]), list(sheet.columns["class"])) == (
        ["s1", "s2", "s3"],
        list("aba"),
    )


@pytest.mark.parametrize("sign", "&#~\\•")
def test_any_sign_may_stand_between_values(sign):
    concepts = cells.concepts_in("edge", ["cut", f"cut{sign}wavy", "lobed"])
    assert [each.concept.name for each in concepts] == ["edge::cut", "edge::lobed", "edge::wavy"]
    assert len(cells.concepts_in("edge", [f"a{sign}b", f"c{sign}d"])) == 1


def test_any_sign_may_stand_between_files():
    assert files_in("a#1.png#a&2.png; b.png") == ["a#1.png", "a&2.png", "b.png"]
    assert files_in("['a.png', 'b.png']") == ["a.png", "b.png"]


@pytest.mark.parametrize(
    "header", ["Do not consider this image", "Don't analyse", "Skip this scan"]
)
def test_an_order_about_rows_is_no_concept(header):
    sheet = parse_sheet(f"file,{header}\na.png,0\nb.png,1\nc.png,0".encode(), "t.csv")
    assert prepare(sheet).sheet.rows == [2, 4]


@pytest.mark.parametrize("is_workbook", [False, True])
def test_ticks_under_one_heading_are_one_column(is_workbook):
    rows = [
        ["", "", "Clinical Diagnosis", "", "", ""],
        ["file", "asymmetry", "common", "atypical", "melanoma", "dots"],
    ]
    rows += [
        [f"{n}.png", n % 2, *("X" * (n % 3 == k) for k in range(3)), "AT"[n % 2]] for n in range(9)
    ]
    content = as_xlsx(rows, ["C1:E1"]) if is_workbook else as_csv(rows).encode()
    columns = prepare(parse_sheet(content, "t")).sheet.columns
    assert columns["Clinical Diagnosis"][:3] == ["common", "atypical", "melanoma"]


def test_a_formula_without_a_value_is_unknown_and_named():
    sheet = parse_sheet(
        as_xlsx([["file", "n", "big"], ["a.png", 1, "=B2>0"], ["b.png", 0, "x"]]), "t"
    )
    assert list(sheet.columns["big"]) == ["?", "x"]
    assert "no saved value" in sheet.problems[0].message and "C2" in sheet.problems[0].message


def test_a_few_chinese_letters_far_down_are_read():
    content = "file,class\n" + "".join(f"{n}.png,other\n" for n in range(15_000)) + "z.png,良性"
    assert parse_sheet(content.encode(), "t.csv").columns["class"][-1] == "良性"
