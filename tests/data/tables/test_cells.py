"""What the cells of a column mean. A label of -1 is unknown."""

import pytest

from ecbm_core.data.tables import cells


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["yes", "", "No"], {"c": [1, -1, 0]}),
        (["x", "", "X"], {"c": [1, 0, 1]}),
        (["✓", "x", ""], {"c": [1, 0, -1]}),
        (["+", "-", ""], {"c": [1, 0, -1]}),
        (["1.0", "0,0", "n/a"], {"c": [1, 0, -1]}),
        (["1.000e+00", "0E+00", "1"], {"c": [1, 0, 1]}),
        (["Yes.", "ｎｏ", "#DIV/0!"], {"c": [1, 0, -1]}),
        (["-", "+", "++", ""], {"c": [2, 0, 1, -1]}),
        (["yes", "Y", "no", "maybe"], {"c": [2, 2, 1, 0]}),
        (["nil", "None", ""], {"c": [0, 1, -1]}),
        (["red; blue", "Red", ""], {"c::blue": [1, 0, -1], "c::red": [1, 1, -1]}),
    ],
)
def test_what_cells_mean(column, expected):
    found = cells.concepts_in("c", column)
    assert {each.concept.name: each.labels.tolist() for each in found} == expected


def test_a_heading_is_not_part_of_the_first_value_under_it():
    margins = ["smooth", "irregular - angular&lobed", "irregular - lobed", "irregular - spiky"]
    margins.append("irregular - spiky&angular&lobed")
    found = {each.concept.name: each.labels.tolist() for each in cells.concepts_in("edge", margins)}
    assert {name: labels[:4] for name, labels in found.items()} == {
        "edge::smooth": [1, 0, 0, 0],
        "edge::irregular": [0, 1, 1, 1],
        "edge::angular": [0, 1, 0, 0],
        "edge::lobed": [0, 1, 1, 0],
        "edge::spiky": [0, 0, 0, 1],
    }


def test_a_dash_that_heads_no_list_is_part_of_its_value():
    signs = ["mass - solid;pain", "mass - cystic", "pain", "mass - solid"]
    names = {each.concept.name for each in cells.concepts_in("sign", signs)}
    assert names == {"sign::mass - solid", "sign::mass - cystic", "sign::pain"}
