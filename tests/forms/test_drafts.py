import pytest

from ecbm_core.forms import drafts

SHAPE = {"shape": ("oval", "round")}
YES_NO = ("no", "yes")


def values_in(found):
    assert found.problems == []
    return {each.draft.name: each.draft.values for each in found.questions}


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
        ("Classes: benign, malignant", {"class": ("benign", "malignant")}),
        ("size: <0,5 mm, 0,5-1 mm, >1 mm", {"size": ("<0,5 mm", "0,5-1 mm", ">1 mm")}),
        ("grade:1,2,3\nwing::red", {"grade": ("1", "2", "3"), "wing::red": YES_NO}),
        ("N:C ratio: low, high", {"N:C ratio": ("low", "high")}),
    ],
)
def test_pasted_questions_are_understood(text, expected):
    assert values_in(drafts.from_text(text)) == expected


@pytest.mark.parametrize("values", ["low < mid < high", "low<mid<high", "high > mid > low"])
def test_a_scale_with_a_definition(values):
    (found,) = drafts.from_text(f"grade: {values} -- By the worst part: see p. 3").questions
    assert (found.draft.values, found.draft.kind) == (("low", "mid", "high"), "ordered")
    assert not found.readings
    assert found.draft.definition == "By the worst part: see p. 3"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ok\n\nshape: oval, Oval", "Line 3: The values of shape need names that"),
        ("shape\nShape: a, b", "given twice"),
        ("a < b < c", "write a name, a colon"),
    ],
)
def test_what_cant_be_understood_is_named(text, message):
    (problem,) = drafts.from_text(text).problems
    assert message in problem


def readings_of(text):
    *_, last = drafts.from_text(text).questions
    return {(each.kind, each.unit or each.values) for each in last.readings}


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Edge (select all that apply): angular, lobed", ("several", ("angular", "lobed"))),
        ("Edge: angular, lobed (mehrere möglich)", ("several", ("angular", "lobed"))),
        ("Edge (tick all, if any)\n- angular\n- lobed", ("several", ("angular", "lobed"))),
        ("Edge: ☐ angular ☐ lobed", ("several", ("angular", "lobed"))),
        ("形状（多选）：圆形，椭圆形", ("several", ("圆形", "椭圆形"))),
        ("Largest diameter (mm)", ("number", "mm")),
        ("Breslow thickness: ____ mm", ("number", "mm")),
        ("Cup-to-disc ratio", ("number", ())),
        ("Calcified", ("one", YES_NO)),
        ("Network - typical or atypical", ("one", ("typical", "atypical"))),
        ("Netzwerk — typisch oder atypisch", ("one", ("typisch", "atypisch"))),
        ("Veil - a blue area, with no structure", ("one", YES_NO)),
        ("Grade (1-3)", ("ordered", ("1", "2", "3"))),
        ("BI-RADS: 2, 3, 4a", ("ordered", ("2", "3", "4a"))),
        ("edge: sharp, other (say, lobed)", ("one", ("sharp", "other (say, lobed)"))),
    ],
)
def test_a_line_that_could_mean_several_things_offers_the_one_that_is_meant(text, meant):
    offered = readings_of(text)
    assert meant in offered and len(offered) > 1


@pytest.mark.parametrize("text", ["shape: oval, round", "Raised? Yes / No", "shape:\n- a\n- b"])
def test_a_plain_line_needs_no_choice(text):
    assert not readings_of(text)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("margin: sharp, not sharp\nMargin (only if not sharp): a, b", {"margin": ("not sharp",)}),
        ("margin: sharp, soft, lost\nedge (unless sharp): a, b", {"margin": ("soft", "lost")}),
        ("Kalk: yes, no\nMuster: fein, grob -- nur wenn Kalk", {"Kalk": ("yes",)}),
        ("raised\nIf raised, surface: smooth, rough", {"raised": ("yes",)}),
        ("bleeding\n- none\n- present\n  - dot\n  - flame", {"bleeding": ("present",)}),
        ("bleeding\n- none\n- present\n  - shape: dot, flame", {"bleeding": ("present",)}),
    ],
)
def test_a_line_that_mentions_another_is_offered_a_condition_and_given_none(text, meant):
    parent, child = drafts.from_text(text).questions
    assert meant in child.conditions and not child.draft.only_if and not parent.conditions
    assert child.draft.name.casefold() != parent.draft.name.casefold()
