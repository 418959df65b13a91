import pytest

from ecbm_core.forms import drafts

SHAPE = {"shape": ("oval", "round")}
YES_NO = ("no", "yes")


def values_in(found):
    assert found.problems == []
    return {question.name: question.value_names for question in found.questions}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("shape: oval, round", SHAPE),
        ("  • **shape**: oval; round.\r\n", SHAPE),
        ("1) shape = oval | round", SHAPE),
        ("shape - oval/round", SHAPE),
        ("shape (oval, round)", SHAPE),
        ("shape: oval or round", SHAPE),
        ("Question\tValues\nshape\toval\tround\t\t", SHAPE),
        ("shape\toval, round\tThe outline", SHAPE),
        ("| Question | Values |\n|---|---|\n| shape | oval, round |", SHAPE),
        ("shape:\n- oval\n- round", SHAPE),
        ("shape\n    oval\n    round\ncalcified", SHAPE | {"calcified": YES_NO}),
        ("My list\n- shape: oval, round\n- calcified", SHAPE | {"calcified": YES_NO}),
        ("Criteria:\n- calcified\n- size < 5 mm", {"calcified": YES_NO, "size < 5 mm": YES_NO}),
        ("Is it raised? Yes / No", {"Is it raised?": YES_NO}),
        ("Classes: benign, malignant", {"": ("benign", "malignant")}),
        ("size: <0,5 mm, 0,5-1 mm, >1 mm", {"size": ("<0,5 mm", "0,5-1 mm", ">1 mm")}),
        ("edge: sharp, other (say, lobed)", {"edge": ("sharp", "other (say, lobed)")}),
        ("grade:1,2,3\nwing::red", {"grade": ("1", "2", "3"), "wing::red": YES_NO}),
        ("N:C ratio: low, high", {"N:C ratio": ("low", "high")}),
    ],
)
def test_pasted_questions_are_understood(text, expected):
    assert values_in(drafts.from_text(text)) == expected


@pytest.mark.parametrize("values", ["low < mid < high", "low<mid<high", "high > mid > low"])
def test_a_scale_with_a_definition(values):
    (found,) = drafts.from_text(f"grade: {values} -- By the worst part: see p. 3").questions
    assert (found.value_names, found.ordered) == (("low", "mid", "high"), True)
    assert found.definition == "By the worst part: see p. 3"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ok\n\nshape: oval", "Line 3: “Shape” needs at least two values"),
        ("shape: oval, Oval", "is here already"),
        ("shape\nShape: a, b", "given twice"),
        ("shape:", "write a name, a colon"),
        ("a < b < c", "write a name, a colon"),
    ],
)
def test_what_cant_be_understood_is_named(text, message):
    (problem,) = drafts.from_text(text).problems
    assert message in problem
