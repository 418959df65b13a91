"""A correction, a heatmap and batch prediction, each against its plain counterpart."""

import contextlib
import io
from pathlib import Path

import numpy as np
import torch

import ecbm_core
from benchmarks.results import Measurement, Result, at_least, at_most, seconds
from ecbm_core import cli
from ecbm_core.data.sources import open_dataset
from ecbm_core.explain import heatmaps
from ecbm_core.images.decode import open_image
from ecbm_core.inference.mixture import Mixture
from ecbm_core.model.folder import BACKBONE, read_arrays
from ecbm_core.model.tables import heatmap_items, pooled_tables
from ecbm_core.networks.backbones import BackboneNetwork, build_backbone
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.networks.weights import from_arrays
from ecbm_core.schema import Array, Condition, Schema
from tests.support.random_models import make_schema, random_data, random_model

# The size of CUB's problem, with random energies.
_CONCEPTS = 112
_SCHEMA = make_schema([2] * _CONCEPTS, 200)
_FEATURES = 384

_FILES = 256


def bare_backbone(model: ecbm_core.Model) -> BackboneNetwork:
    """The model's network as timm builds it: nothing fused, in the default memory layout."""
    assert model.manifest.backbone
    backbone = build_backbone(model.manifest.backbone, model.preprocessing.size, pretrained=False)
    from_arrays(backbone, read_arrays(model.folder, BACKBONE))
    return backbone.eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]


def _with_conditions(schema: Schema) -> Schema:
    """In every other group of four, the last three apply only if the first is `yes`."""
    concepts = list(schema.concepts)
    for g in (g for g in range(len(concepts)) if 0 < g % 8 < 4):
        only_if = Condition(question=concepts[g - g % 8].name, values=("yes",))
        concepts[g] = concepts[g].model_copy(update={"only_if": only_if})
    return Schema(concepts=tuple(concepts), classes=schema.classes)


def _correction(scratch: Path) -> list[Measurement]:
    features = np.random.default_rng(0).normal(size=_FEATURES)

    def seconds_with(spec: EnergySpec, repeats: int, schema: Schema = _SCHEMA) -> float:
        case = random_model(scratch / "model", schema, spec).observe_features(features)

        def correct() -> object:
            post = case.posterior({"concept_3": "yes", "concept_40": "no"})
            return post.classes, post.concepts

        correct()  # the first call also predicts
        return seconds(correct, repeats)

    exact = seconds_with(EnergySpec(features=_FEATURES), repeats=500)
    conditional = seconds_with(EnergySpec(features=_FEATURES), 500, _with_conditions(_SCHEMA))
    descent = seconds_with(EnergySpec(kind="neural", features=_FEATURES, hidden=512), repeats=7)
    return [
        Measurement(
            "One correction, 112 concepts and 200 classes (ms)", exact * 1e3, target=at_most(1)
        ),
        Measurement(
            "The time with 14 conditions on 42 of those concepts, against none",
            conditional / exact,
            detail=f"{conditional * 1e3:.2f} ms",
            target=at_most(1.5),
        ),
        Measurement(
            "Its speed against Algorithm 1 on the paper's model",
            descent / exact,
            form=".0f",
            detail=f"{descent * 1e3:.0f} ms",
            target=at_least(200),
        ),
    ]


def _heatmap_by_loop(model: ecbm_core.Model, vectors: Array) -> Array:
    """p(c_k | c_k'), one image and one pair at a time."""
    items = heatmap_items(_SCHEMA)
    pairs = np.zeros((_CONCEPTS, _CONCEPTS))
    for features in vectors:
        joint = model.solver.joint(features[None])
        assert isinstance(joint, Mixture)
        w = np.exp(joint.log_w[0])  # [Z]
        q = joint.q[0, items]  # [I, Z]
        for i, j in np.ndindex(pairs.shape):
            pairs[i, j] += (w * q[i] * (q[j] if i != j else 1)).sum()
    return pairs / pairs.diagonal()[:, None]


def _heatmap(scratch: Path) -> Measurement:
    model = random_model(scratch / "model", _SCHEMA, EnergySpec(features=_FEATURES))
    data = random_data(_SCHEMA, 512, _FEATURES)

    def vectorised() -> Array:
        return heatmaps.concept_concept(pooled_tables(_SCHEMA, model.solver.chunks(data))).values

    fast = seconds(vectorised, repeats=9)
    expected = vectorised()

    def loop_and_compare() -> None:
        """The two agree as far as the energies, which are float32, allow."""
        np.testing.assert_allclose(expected, _heatmap_by_loop(model, data.vectors), atol=1e-6)

    slow = seconds(loop_and_compare)
    return Measurement(
        "A 112 × 112 heatmap against a loop over 512 images and pairs",
        slow / fast,
        form=".0f",
        detail=f"{fast * 1e3:.0f} ms",
        target=at_least(100),
    )


def _prediction() -> Measurement:
    model = ecbm_core.load("blood-cells")
    paths = open_dataset("wbcatt").split("val").paths[:_FILES]
    pixels = np.stack([model.preprocessing.pixels(open_image(path)) for path in paths])

    def predict() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            cli.run(["predict", "blood-cells", "--json", *map(str, paths)])

    turns = [(seconds(lambda: model.extractor(pixels)), seconds(predict)) for _ in range(3)]
    backbone_seconds, command_seconds = np.median(turns, axis=0).tolist()
    return Measurement(
        f"`ecbm predict` on {len(paths)} cells against the backbone alone",
        backbone_seconds / command_seconds,
        detail=f"{len(paths) / command_seconds:.1f} images/s",
        target=at_least(0.85),
    )


def run(scratch: Path) -> Result:
    return Result([*_correction(scratch), _heatmap(scratch), _prediction()])
