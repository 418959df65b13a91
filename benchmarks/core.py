"""A correction, a heatmap and batch prediction, each against its plain counterpart."""

import contextlib
import io
from pathlib import Path

import numpy as np
import torch

import ecbm_core
from benchmarks import correction, released
from benchmarks.correction import FEATURES, SCHEMA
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
from tests.support.random_models import random_data, random_model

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
    spec, neural = (
        EnergySpec(features=FEATURES),
        EnergySpec(kind="neural", features=FEATURES, hidden=512),
    )
    exact = correction.correction_seconds(SCHEMA, spec, repeats=2000)
    conditional = correction.correction_seconds(_with_conditions(SCHEMA), spec, repeats=2000)
    before = float(released.output_of(Path(correction.__file__), code=released.checkout(scratch)))
    descent = correction.correction_seconds(SCHEMA, neural, repeats=7)
    return [
        Measurement(
            "One correction, 112 concepts and 200 classes (ms)", exact * 1e3, target=at_most(1)
        ),
        Measurement(
            f"With 14 conditions on 42 of them, against none in {released.RELEASE}",
            conditional / before,
            detail=f"{conditional * 1e3:.2f} ms against {before * 1e3:.2f}",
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
    items = heatmap_items(SCHEMA)
    pairs = np.zeros((len(items), len(items)))
    for features in vectors:
        joint = model.solver.joint(features[None])
        assert isinstance(joint, Mixture)
        w = np.exp(joint.log_w[0])  # [Z]
        q = joint.q[0, items]  # [I, Z]
        for i, j in np.ndindex(pairs.shape):
            pairs[i, j] += (w * q[i] * (q[j] if i != j else 1)).sum()
    return pairs / pairs.diagonal()[:, None]


def _heatmap(scratch: Path) -> Measurement:
    model = random_model(scratch / "model", SCHEMA, EnergySpec(features=FEATURES))
    data = random_data(SCHEMA, 512, FEATURES)

    def vectorised() -> Array:
        return heatmaps.concept_concept(pooled_tables(SCHEMA, model.solver.chunks(data))).values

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
