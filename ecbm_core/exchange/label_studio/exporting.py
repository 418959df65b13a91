"""A project as a ZIP for Label Studio: tasks with predictions, a labelling setup, and the images.

The formats are at https://labelstud.io/guide/predictions and https://labelstud.io/tags/choices.
"""

import json
import re
import zipfile
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np

from ecbm_core.errors import DataError, ImageError
from ecbm_core.images.boxes import Box
from ecbm_core.images.cutout import cut_out
from ecbm_core.images.encode import to_png
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import Form
from ecbm_core.store.project import ProjectStore

# Keys of a task's data, so that answers find their way back.
IMAGE_ID, REGION = "ecbm_image", "ecbm_region"
CANT_TELL = "can't tell"
_PICTURE = "ecbm_picture"  # the Image tag's name, which no question may share
_PNG = b"\x89PNG"
_SIDES = 256, 2048  # the least and the most pixels of a region's picture
_MOST_VIEWS = 16  # in a task's one picture


def region_text(box: Box | None) -> str:
    return " ".join(map(str, box or ()))


def write(project: ProjectStore, file: IO[bytes], progress: Progress = silent) -> int:
    """Write a task for each case. Return how many were left out, since their image is missing."""
    predictions = Predictions(project)
    if not predictions.questions:
        raise DataError("The project has no questions yet, so there is nothing to ask.")
    predictions.refresh(progress)
    folder = re.sub(r"[^A-Za-z0-9]+", "-", f"ecbm {project.name}").strip("-")
    total = project.cases.count()
    tasks = []
    with zipfile.ZipFile(file, "w") as archive:
        for done, case in enumerate(project.cases, 1):
            progress(Step("Packing images", done, max(done, total)))
            try:
                content = _picture(project, case)
            except ImageError:
                continue
            path = f"{folder}/images/{case.number}.{'png' if content.startswith(_PNG) else 'jpg'}"
            archive.writestr(path, content)
            tasks.append(_task(case, path, predictions))
        archive.writestr(f"{folder}/tasks.json", json.dumps(tasks, ensure_ascii=False, indent=1))
        archive.writestr(f"{folder}/config.xml", _config(predictions.questions))
    return total - len(tasks)


def _picture(project: ProjectStore, case: CaseRecord) -> bytes:
    if case.further_views:
        return to_png(project.pictures.side_by_side(case.views, _SIDES[1], _MOST_VIEWS))
    if case.box is None:
        return project.pictures.as_plain_file(case.image, case.name)
    with project.pictures.opened(case.image, case.name) as image:
        return to_png(cut_out(image, case.box, *_SIDES))


def _task(case: CaseRecord, path: str, predictions: Predictions) -> dict[str, Any]:
    data = {
        "image": f"/data/local-files/?d={path}",
        "ecbm_name": case.name,
        IMAGE_ID: case.image,
        REGION: region_text(case.box),
    }
    numbers, form = np.array([case.number]), predictions.questions.whole
    (values,), (probabilities,) = predictions.values(numbers, unaided=True)
    predicted = zip(form.by_name, form.value_names[values], probabilities.tolist(), strict=True)
    known = [(name, value, probability) for name, value, probability in predicted if value]
    if not (known and predictions.model):
        return {"data": data}
    results = [
        {
            "id": f"q{number}",
            "from_name": name or "class",
            "to_name": _PICTURE,
            "type": "choices",
            "value": {"choices": [value]},
            "score": probability,
        }
        for number, (name, value, probability) in enumerate(known, 1)
    ]
    (confidence,) = predictions.predicted(numbers, "confidence")
    prediction = {
        "model_version": f"{predictions.model.name} {predictions.version}",
        "score": round(float(confidence), 4),  # that every value is right
        "result": results,
    }
    return {"data": data, "predictions": [prediction]}


def _config(questions: Form) -> str:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name=_PICTURE, value="$image", zoomControl="true")
    for question in questions:
        ElementTree.SubElement(view, "Header", value=question.label, size="6")
        choices = ElementTree.SubElement(
            view,
            "Choices",
            name=question.name or "class",
            toName=_PICTURE,
            choice="single",
            showInline="true",
        )
        for value in dict.fromkeys([*question.value_names, CANT_TELL]):
            ElementTree.SubElement(choices, "Choice", value=value)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"
