"""`ecbm export`."""

from pathlib import Path
from typing import Annotated

import typer

from ecbm_core.cli import common
from ecbm_core.errors import EcbmError
from ecbm_core.model.library import load
from ecbm_core.storage.files import new_file


def export(
    name: common.ModelName, out: Annotated[Path, typer.Option(help="An .onnx file.")]
) -> None:
    """Write a model as one ONNX file, which takes pixels and the values that the answers allow."""
    if out.suffix.lower() != ".onnx":
        raise EcbmError(f"A model is exported as ONNX, so {out.name} must end in .onnx.")
    model = load(name)

    from ecbm_core.model import portable

    with new_file(out) as file:
        portable.write_onnx(model, file)
    lines = ["The file leaves out:", *(f"- {each}" for each in portable.left_out(model))]
    common.to_stderr("\n".join(lines))
    print(out)
