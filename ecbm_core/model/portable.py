"""A model as one ONNX file, which gives the exact posterior without ECBM."""

import copy
import io
import json
import warnings
from collections.abc import Iterator
from typing import IO

import onnx
import torch

from ecbm_core.errors import ModelError
from ecbm_core.model.masked_posterior import MaskedPosterior
from ecbm_core.model.model import Model

_OPSET = 18
INPUTS = ("pixels", "allowed")


def left_out(model: Model) -> Iterator[str]:
    """Yield a sentence for each thing that ECBM does with this model, and the file does not."""
    framing, schema = model.preprocessing, model.schema
    square = f"{framing.size} × {framing.size} pixels"
    if framing.finder:
        yield (
            "The finder, which finds each cell, frames it at one magnification and adjusts its "
            f"colours. The file takes such a frame, of {square}, and is wrong on any other picture."
        )
    else:
        whole = (
            f"the central square ({framing.centre:.0%} of the shorter side)"
            if framing.centre
            else "the whole image"
        )
        margin = f" with {framing.surroundings:.0%} of its longer side added all round"
        region = f"a region{margin * bool(framing.surroundings)}"
        yield f"Framing: resize {whole} or {region} to {square}, with Pillow's bicubic filter."
    yield "Decoding: give upright 8-bit RGB." + (
        " Show deep images through the `scales` in the file's metadata." * bool(model.scales)
    )
    yield "Pooling the views of a case: each image is a case."
    if schema.threshold or schema.has_order:
        yield "Choosing a value by the threshold, or as the median of ordered values."
    if undescribed := model.manifest.advice.undescribed:
        yield f"Hiding the concepts of classes that were learned without: {', '.join(undescribed)}."
    yield "Warnings, such as that of an unusual image, and the choice of the next question."


def write_onnx(model: Model, file: IO[bytes]) -> None:
    framing, schema, prior = model.preprocessing, model.schema, model.solver.prior
    if prior is None:
        raise ModelError(
            f"'{model.name}' has too many combinations of values for an exact posterior. "
            "To export it, train it with the default energies."
        )
    energies = copy.deepcopy(model.solver.energies).cpu()
    module = MaskedPosterior(model.backbone.network(), energies, prior, framing.turns).eval()
    classes = schema.classes if schema.has_classes else ()
    outputs = ["classes"] * bool(classes) + ["concepts", "applies"] * bool(schema.concepts)
    pixels = torch.zeros(2, framing.size, framing.size, 3, dtype=torch.uint8)
    allowed = torch.ones(2, len(classes) + schema.n_values, dtype=torch.bool)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # of constants in the trace
        torch.onnx.export(
            module,
            (pixels, allowed),
            traced := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(INPUTS),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in (*INPUTS, *outputs)},
            opset_version=_OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(traced.getvalue())
    described = {
        "model": {
            "name": model.name,
            "version": model.version,
            "credit": model.manifest.data.credit,
        },
        "allowed": [*(("class", name) for name in classes), *schema.value_names],
        "classes": classes,
        "concepts": schema.value_names,
        "applies": schema.names,
        "schema": schema.model_dump(mode="json", exclude_defaults=True),
        "preprocessing": framing.model_dump(mode="json", exclude={"scales"}),
        "scales": [scale.model_dump(mode="json") for scale in model.scales],
        "left_out": list(left_out(model)),
    }
    onnx.helper.set_model_props(graph, {key: json.dumps(each) for key, each in described.items()})
    graph.doc_string = (
        "`pixels` are bytes [batch, size, size, RGB]. `allowed` is true for each value that the "
        "answers allow, and so all true without answers. The metadata names the columns, as JSON. "
        f"Left out: {' '.join(left_out(model))}"
    )
    file.write(graph.SerializeToString())
