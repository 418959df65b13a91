from dataclasses import replace

import numpy as np
import pytest

from ecbm_core.evaluation import rule_effects
from ecbm_core.schema import UNKNOWN


def test_the_simulated_reviewer_follows_the_apps_own_rule(data, cases, report):
    asked = 0
    right = 0
    for case, labels in zip(cases, data.concepts, strict=True):
        truth = data.schema.decode(labels)
        answers = {}
        post = case.posterior()
        while post.next_question:
            answers[post.next_question] = truth[post.next_question]
            post = case.posterior(answers)
        asked += len(answers)
        right += (post.shown == labels).sum()
    assert report.effort.answers == pytest.approx(asked / len(data))
    assert report.effort.labels_right == pytest.approx(right / data.concepts.size)


def test_images_without_concept_labels_do_not_thin_the_effort(model, data):
    def answers(images):
        (effort,) = rule_effects.effort(model.solver.chunks(images), 0.6, [0.99])
        return effort.answers

    is_kept = np.arange(len(data)) % 2 == 0
    half_labelled = replace(data, concepts=np.where(is_kept[:, None], data.concepts, UNKNOWN))
    assert answers(half_labelled) == pytest.approx(answers(data.take(is_kept)))
    assert answers(half_labelled) > 0
