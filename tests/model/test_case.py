from concurrent.futures import ThreadPoolExecutor

import pytest

from ecbm_core import SchemaError
from tests.support.bird_images import bird_image


def test_answers_are_order_free_and_never_run_the_backbone(birds_model, monkeypatch):
    case = birds_model.observe(bird_image(10_001))
    monkeypatch.setattr(type(birds_model), "extractor", None)
    both_orders = [
        {"breast_colour": "yellow", "crest": "yes"},
        {"crest": "yes", "breast_colour": "yellow"},
    ]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda answers: case.posterior(answers).to_dict(), both_orders * 4))
    assert all(result == results[0] for result in results)


def test_an_unknown_value_is_named(birds_model):
    case = birds_model.observe(bird_image(10_001))
    with pytest.raises(SchemaError, match=r"'pink' is not a value of crest\. Choose from: no, yes"):
        case.posterior({"crest": "pink"})
