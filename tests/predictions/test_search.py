"""Filters, order and the next case, against brute force."""

import itertools
from dataclasses import replace

import pytest

from ecbm_core.predictions.search import DISPUTED, Filter
from ecbm_core.records.questions import CLASS
from tests.support.projects import as_file, photo, values_of

STATUSES = {
    "accepted": {1, 2},
    "bulk accepted": {2, 3},
    "flagged": {3, 4},
    "skipped": {5},
    "open": {6, 7, 8, 9, 10, 11, 12, 13, 14},
}
DISPUTED_CASES = {1, 7}
FINISHED_BY_ANN = {1, 2, 4, 5}
CHOICES = {
    "status": [None, *STATUSES],
    "class_name": [None, "jay", ""],
    "group": [None, "odd"],
    "warning": [None, DISPUTED],
    "name": ["", " PHOTO1", "strasse 5%"],
    "value": [None, ("crest", "yes")],
    "least_certain_first": [True, False],
}


@pytest.fixture
def busy(work):
    """Its last two cases have no prediction, and so tie in the order of doubt."""
    work.add([as_file("Straße 5%.png", photo(50)), as_file("Strasse 50.png", photo(51))])
    work.accept(1)
    work.accept(2)
    work.do("bulk_accept", [2, 3], "bob")
    work.do("flag", 3, "bob")
    work.do("flag", 4)
    work.do("skip", 5)
    work.do("answer", [1, 6, 7, 11], "cy", question="class", value="jay")
    work.do("answer", [1, 7, 8, 11], "cy", question="crest", value="yes")
    work.answer(7, "crest", "no", "bob")
    with work.project.transaction():
        for number in range(1, 15, 2):
            work.project.cases.save(replace(work.case(number), group="odd"))
    return work


def fits(labels_of, case, only):
    labels = labels_of[case.number]
    return (
        (only.status is None or case.number in STATUSES[only.status])
        and only.class_name in (None, labels.get(CLASS) or "")
        and only.group in (None, case.group)
        and (only.warning is None or case.number in DISPUTED_CASES)
        and only.name.strip().casefold() in case.name.casefold()
        and (only.value is None or only.value in labels.items())
    )


def test_every_filter_lists_counts_and_goes_round_as_brute_force_does(busy):
    search = busy.search
    cases = list(busy.project.cases)
    labels_of = {case.number: values_of(busy.labels(case.number)) for case in cases}
    confidence = {n: busy.reading(n, "nobody").before.confidence for n in range(1, 13)}
    for chosen in itertools.product(*CHOICES.values()):
        only = Filter(**dict(zip(CHOICES, chosen, strict=True)))
        in_order = cases
        if only.least_certain_first:
            in_order = sorted(cases, key=lambda case: confidence.get(case.number, 1))
        expected = [case.number for case in in_order if fits(labels_of, case, only)]
        assert search.numbers(only) == expected
        assert search.numbers(only, limit=2, offset=1) == expected[1:3]
        assert search.count(only) == len(expected)
        assert search.following(only, None) == next(iter(expected), None)
        passed_over = {8} if only.status in ("flagged", "skipped") else {8, *FINISHED_BY_ANN}
        for place in (0, 6, 12, 13):
            onward = [case.number for case in in_order[place + 1 :] + in_order[:place]]
            left = [number for number in onward if number in set(expected) - passed_over]
            found = search.following(only, in_order[place].number, avoid=[8], unfinished_by="ann")
            assert found == next(iter(left), None)


def test_someone_elses_acceptance_is_offered_for_a_second_opinion(busy):
    accepted = Filter(status="accepted", least_certain_first=False)
    assert busy.search.following(accepted, None, unfinished_by="cy") == 1
    assert busy.search.following(accepted, None, unfinished_by="ann") is None
    assert busy.counts() == {status: len(cases) for status, cases in STATUSES.items()}
