from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from ecbm_core.store.settings import Design
from ecbm_core.studies.dealing import deal

ANN = [6, 3, 8, 2, 1, 5, 4, 7]  # with seed 7; a published study's order must be had again


def order_of(dealt, reader):
    return [
        each.case for each in sorted(dealt.new, key=lambda d: d.position) if each.reader == reader
    ]


@settings(max_examples=60, derandomize=True)
@given(
    st.integers(1, 80), st.integers(1, 6), st.integers(1, 6), st.integers(0, 100), st.integers(0, 9)
)
def test_each_case_gets_its_readers_and_each_reader_a_fair_share(
    cases, people, overlap, percent, seed
):
    overlap = min(overlap, people)
    readers = tuple("abcdef"[:people])
    design = Design(readers=readers, overlap=overlap, shared_percent=percent, seed=seed)
    dealt = deal(design, range(1, cases + 1), {}, {})
    shared = round(cases * percent / 100)
    per_case = Counter(each.case for each in dealt.new)
    assert sorted(per_case.values()) == [1] * (cases - shared) + [overlap] * shared
    assert len({(each.case, each.reader) for each in dealt.new}) == len(dealt.new)
    loads = [len(order_of(dealt, reader)) for reader in readers]
    assert max(loads) - min(loads) <= 1
    assert dealt.short == 0


def test_the_seed_alone_decides_and_each_reader_has_an_order_of_their_own():
    design = Design(readers=("ann", "bob"), seed=7)
    dealt = deal(design, range(1, 9), {}, {})
    assert order_of(dealt, "ann") == ANN
    assert order_of(dealt, "bob") not in (ANN, sorted(ANN))
    assert deal(design, range(8, 0, -1), {}, {}) == dealt
    other = deal(design.model_copy(update={"seed": 8}), range(1, 9), {}, {})
    assert order_of(other, "ann") != ANN


def test_every_pair_of_readers_shares_cases():
    dealt = deal(Design(readers=tuple("abcd")), range(1, 121), {}, {})
    pairs = Counter(
        frozenset(each.reader for each in dealt.new if each.case == case) for case in range(1, 121)
    )
    assert len(pairs) == 6
    assert min(pairs.values()) >= 10
