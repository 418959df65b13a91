"""Time one correction. As a script it times a flat form, and also runs on the earlier release."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.results import seconds
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import Schema
from tests.support.random_models import make_schema, random_model

# The size of CUB's problem, with random energies.
SCHEMA = make_schema([2] * 112, 200)
FEATURES = 384


def correction_seconds(schema: Schema, spec: EnergySpec, repeats: int) -> float:
    features = np.random.default_rng(0).normal(size=FEATURES)
    with tempfile.TemporaryDirectory() as folder:
        case = random_model(Path(folder) / "model", schema, spec).observe_features(features)

        def correct() -> object:
            post = case.posterior({"concept_3": "yes", "concept_40": "no"})
            return post.classes, post.concepts

        correct()  # the first call also predicts
        return seconds(correct, repeats)


if __name__ == "__main__":
    print(correction_seconds(SCHEMA, EnergySpec(features=FEATURES), 2000))
