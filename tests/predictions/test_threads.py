"""Predictions, as several threads use them."""

import threading
import time

from ecbm_core.predictions.predictor import Predictions


def test_a_click_reads_the_answers_while_another_thread_waits_to_read_them(work):
    work.answer(1, "crest", "yes")
    ours, theirs, read = Predictions(work.project), Predictions(work.project), []
    waiting = threading.Thread(target=lambda: read.append(theirs.matrix), daemon=True)

    def click():
        with work.project.transaction():
            waiting.start()
            time.sleep(0.2)
            read.append(ours.matrix)
        waiting.join()

    clicking = threading.Thread(target=click, daemon=True)
    clicking.start()
    clicking.join(30)
    assert [len(matrix.answers) for matrix in read] == [1, 1]
