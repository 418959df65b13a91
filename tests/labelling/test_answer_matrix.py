"""What counts as truth to learn from."""

import time
from concurrent.futures import ThreadPoolExecutor

from ecbm_core.labelling.learning.dataset import project_dataset
from ecbm_core.schema import UNKNOWN
from ecbm_core.store import answer_matrix
from ecbm_core.store.answer_matrix import LabelState
from ecbm_core.store.bulk import Bulk
from ecbm_core.store.case_arrays import ArrayCache
from tests.support.projects import other_value


def state_of(labelling, case, question):
    matrix = labelling.matrix
    return matrix.state[case - 1, matrix.asked.column_of[question]]


def test_an_answer_teaches_until_it_is_disputed_or_taken_back(labelling):
    work = labelling.work
    work.answer(1, "crest", "yes")
    assert state_of(labelling, 1, "crest") == LabelState.TRUSTED
    work.answer(1, "crest", "no", by="bob")
    assert state_of(labelling, 1, "crest") == LabelState.DISPUTED
    assert len(labelling.matrix.trusted) == 0
    work.do("undo", 1, by="bob")
    assert labelling.matrix.trusted["value"].tolist() == [1]
    work.answer(1, "crest", None)
    assert state_of(labelling, 1, "crest") == LabelState.CANT_TELL
    assert (labelling.matrix.truth == UNKNOWN).all()


def test_accepted_guesses_teach_nothing_but_put_a_different_answer_in_doubt(learned):
    learned.project.labels()
    case = int(learned.matrix.numbers[learned.matrix.is_open.all(1)][0])
    before = learned.matrix.digest
    accepted = learned.work.accept(case, by="bob")
    learned.work.answer(case, "crest", other_value("crest", accepted["crest"]))
    assert state_of(learned, case, "crest") == LabelState.DOUBTED
    assert state_of(learned, case, "tail") == LabelState.OPEN
    assert learned.matrix.digest == before
    assert not learned.project.learn()


def test_an_adjudicated_value_teaches_in_place_of_the_disputed_ones(labelling):
    work = labelling.work
    for case in range(1, 13):
        work.answer(case, "bill", "cone")
        work.answer(case, "bill", "hook", by="bob")
    assert len(labelling.matrix.trusted) == 0
    for case in range(1, 13):
        work.do("adjudicate", case, by="cy", question="bill", value="needle")
    work.do("adjudicate", 12, by="cy", question="bill", value=None)
    assert labelling.matrix.trusted["value"].tolist() == [2] * 11
    assert state_of(labelling, 12, "bill") == LabelState.CANT_TELL
    assert project_dataset(work.project).concepts[:, 1].tolist() == [2] * 11


def test_a_deleted_case_leaves_with_its_answers(labelling):
    labelling.work.answer(1, "crest", "yes")
    labelling.work.answer(2, "crest", "no")
    assert len(labelling.matrix.trusted) == 2
    labelling.work.do("delete", 1)
    assert labelling.matrix.trusted["case"].tolist() == [2]
    assert 1 not in labelling.matrix.numbers


def test_threads_that_want_the_answers_at_once_read_them_once(work, monkeypatch):
    form, read, statements = work.project.record().questions, [], Bulk.statements

    def slowly(*arguments, **options):
        read.append(len(arguments[1]))
        time.sleep(0.1)
        return statements(*arguments, **options)

    monkeypatch.setattr(Bulk, "statements", slowly)
    monkeypatch.setattr(answer_matrix, "_CACHE", ArrayCache(None, keep=1))
    monkeypatch.setattr(ArrayCache, "load", lambda self, project, name, blank: blank)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: answer_matrix.matrix_of(work.project, form), range(4)))
    assert read == [12]
