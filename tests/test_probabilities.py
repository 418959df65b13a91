"""On a small set with noisy concepts that go together, answers must help and not mislead."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from ecbm_core.data.dataset import Dataset
from ecbm_core.evaluation.after_answers import revealed
from ecbm_core.inference.shrinkage import unlike_components
from ecbm_core.labelling.learning.head import Examples, fit
from ecbm_core.labelling.learning.start import Start
from ecbm_core.labelling.learning.strengths import choose_strengths
from ecbm_core.schema import UNKNOWN
from ecbm_core.training import pipeline
from ecbm_core.training.settings import Settings
from tests.support.random_models import make_schema

SCHEMA = make_schema([2] * 10, 2)
TRAINING, WIDTH = 160, 64


def lesions(count, seed):
    """Every concept, the class and a few features are noisy signs of one hidden severity."""
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=(count, 1))
    features = rng.normal(size=(count, WIDTH))
    features[:, :4] += 0.5 * severity
    concepts = severity + 0.6 * rng.normal(size=(count, 10)) > np.linspace(-1, 1.5, 10)
    classes = severity[:, 0] + 0.6 * rng.normal(size=count) > 0.5
    return Dataset(
        name="synthetic lesions",
        schema=SCHEMA,
        concepts=concepts.astype(int),
        classes=classes.astype(int),
        splits=np.full(count, "train"),
        features=features.astype(np.float32),
    )


def by_training(train, test, tmp_path):
    return pipeline.train(train, tmp_path / "model", Settings()).solver.joint(test.features)


def by_a_refit(train, test, tmp_path):
    outputs = 2 + SCHEMA.n_values
    theta = np.tile(unlike_components(SCHEMA, 4), (2, 1, 1))
    start = Start(SCHEMA, None, np.full(outputs, UNKNOWN), np.zeros((2, 4)), theta)
    allowed = np.hstack([np.eye(2, dtype=bool)[train.classes], SCHEMA.one_hot(train.concepts)])
    examples = Examples(train.features / WIDTH**0.5, start.offsets(train.features), allowed)

    def fitted(some, strengths):
        first = start.head(some, some.offsets)
        return fit(SCHEMA, first, start.penalties(WIDTH, strengths), some)

    head = fitted(examples, choose_strengths(start, fitted, examples, examples))
    logits = head.logits(SCHEMA, test.features / WIDTH**0.5, start.offsets(test.features))
    return head.prior(SCHEMA).joint(SCHEMA, *np.hsplit(-logits, [2]))


@pytest.mark.parametrize("fitter", [by_training, by_a_refit])
def test_the_class_gets_better_with_answers_and_is_not_too_sure(fitter, tmp_path):
    train, test = lesions(TRAINING, seed=0), lesions(4000, seed=1)
    joint, rows = fitter(train, test, tmp_path), np.arange(len(test))
    answers = [revealed(test.concepts, part, seed=0) for part in (0, 0.5, 1)]
    log_p = log_softmax([joint.log_prob(each) for each in answers], 2)
    none, half, everything = -log_p[:, rows, test.classes].mean(1)
    regression = LogisticRegression().fit(train.concepts, train.classes)
    its_loss = -regression.predict_log_proba(test.concepts)[rows, test.classes].mean()
    assert none > half > everything
    assert everything < its_loss + 0.02
    is_sure = log_p.max(2) > np.log(0.99)
    assert (is_sure & (log_p.argmax(2) != test.classes)).sum() <= 0.02 * is_sure.sum()
