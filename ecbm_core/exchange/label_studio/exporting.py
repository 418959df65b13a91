"""A project as a ZIP for Label Studio: tasks with predictions, a labelling setup, and the images.

The formats are at https://labelstud.io/guide/predictions and https://labelstud.io/tags. An outcome
is in none of the files, and neither is the name of a file or of a patient.
"""

import json
import re
import zipfile
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np

from ecbm_core.errors import DataError, ImageError
from ecbm_core.exchange.answers.cell_reader import CANT_TELL, NONE_OF_THESE
from ecbm_core.forms import several
from ecbm_core.images.boxes import Box
from ecbm_core.images.cutout import cut_out
from ecbm_core.images.encode import to_png
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.conditions import dependences_of, switched_off
from ecbm_core.records.form import Form
from ecbm_core.records.questions import YES, Question
from ecbm_core.store.project import ProjectStore

# Keys of a task's data, so that answers find their way back.
IMAGE_ID, REGION = "ecbm_image", "ecbm_region"
PREDICTED = "ecbm_predicted"  # the prediction again, since only a task's data gets into a CSV
_PICTURE = "ecbm_picture"  # the Image tag's name, which no question may share
_PNG = b"\x89PNG"
_SIDES = 256, 2048  # the least and the most pixels of a region's picture
_MOST_VIEWS = 16  # in a task's one picture


def region_text(box: Box | None) -> str:
    return " ".join(map(str, box or ()))


def write(project: ProjectStore, file: IO[bytes], progress: Progress = silent) -> int:
    """Write a task for each case. Return how many were left out, since their image is missing."""
    predictions = Predictions(project)
    asked = [each for each in several.questions_in(predictions.questions) if not each.is_outcome]
    if not asked:
        raise DataError("The project has no questions for people yet, so there is nothing to ask.")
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
            tasks.append(_task(case, path, predictions, asked))
        archive.writestr(f"{folder}/tasks.json", json.dumps(tasks, ensure_ascii=False, indent=1))
        archive.writestr(f"{folder}/config.xml", _config(asked, predictions.questions))
    return total - len(tasks)


def _picture(project: ProjectStore, case: CaseRecord) -> bytes:
    if case.further_views:
        return to_png(project.pictures.side_by_side(case.views, _SIDES[1], _MOST_VIEWS))
    if case.box is None:
        return project.pictures.as_plain_file(case.image, case.name)
    with project.pictures.opened(case.image, case.name) as image:
        return to_png(cut_out(image, case.box, *_SIDES))


def _task(
    case: CaseRecord, path: str, predictions: Predictions, asked: list[Question]
) -> dict[str, Any]:
    form = predictions.questions
    data = {
        "image": f"/data/local-files/?d={path}",
        "ecbm_name": f"Case {case.number}",
        IMAGE_ID: case.image,
        REGION: region_text(case.box),
    }
    numbers, whole = np.array([case.number]), form.whole
    (ids,), (chances,) = predictions.values(numbers, unaided=True)
    values = dict(zip(whole.by_name, whole.value_names[ids], strict=True))
    probabilities = dict(zip(whole.by_name, chances.tolist(), strict=True))
    values |= dict.fromkeys(switched_off(form, values))
    results: list[dict[str, Any]] = []
    for question in asked:
        parts = form.ticks.get(question.name, [question])
        if not all(values.get(each.name) for each in parts):
            continue
        chosen = (
            [values[question.name]]
            if not question.is_tick
            else [each.name_in_group for each in parts if values[each.name] == YES]
        )
        results.append(
            {
                "id": f"q{len(results) + 1}",
                "from_name": question.name or "class",
                "to_name": _PICTURE,
                "type": "choices",
                "value": {
                    "choices": [_choice(form, question, each) for each in chosen] or [NONE_OF_THESE]
                },
                "score": min(probabilities[each.name] for each in parts),
            }
        )
    if not (results and predictions.model):
        return {"data": data | {PREDICTED: "{}"}}
    (confidence,) = predictions.predicted(numbers, "confidence")
    prediction = {
        "model_version": f"{predictions.model.name} {predictions.version}",
        "score": round(float(confidence), 4),  # that every value is right
        "result": results,
    }
    offered = {result["from_name"]: result["value"]["choices"] for result in results}
    data[PREDICTED] = json.dumps(offered, ensure_ascii=False)
    return {"data": data, "predictions": [prediction]}


def _choice(form: Form, question: Question, value: str) -> str:
    """Return a value as a choice. A condition lists choices with commas between them, so a value
    that one may name has its own commas in their wide form, which an import reads alike."""
    is_parent = any(each.parent.asked_as == question.name for each in dependences_of(form).values())
    return value.replace(",", "\N{FULLWIDTH COMMA}") if is_parent else value


def _config(asked: list[Question], form: Form) -> str:
    """Return the labelling setup. A question with a condition lies within the view of its parent,
    so that it is hidden along with that."""
    root = ElementTree.Element("View")
    ElementTree.SubElement(root, "Image", name=_PICTURE, value="$image", zoomControl="true")
    by_name = {question.name: question for question in asked}
    views = {question.name: _view_of(question, form) for question in asked}
    conditions = {each.child.asked_as: each for each in dependences_of(form).values()}
    for name, view in views.items():
        condition = conditions.get(name)
        parent = condition and by_name.get(condition.parent.asked_as)
        if not (condition and parent):
            root.append(view)
            continue
        values, when = condition.values, "choice-selected"
        if parent.is_tick:
            values = (condition.parent.name_in_group,)
            when = when if YES in condition.values else "choice-unselected"
        view.set("visibleWhen", when)
        view.set("whenTagName", parent.name or "class")
        view.set("whenChoiceValue", ",".join(_choice(form, parent, each) for each in values))
        views[parent.name].append(view)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _view_of(question: Question, form: Form) -> ElementTree.Element:
    view = ElementTree.Element("View")
    title = f"{question.label} ({question.unit})" if question.unit else question.label
    ElementTree.SubElement(view, "Header", value=title, size="6")
    names = {"name": question.name or "class", "toName": _PICTURE}
    if question.kind == "number":
        ElementTree.SubElement(view, "Number", names, step="0.01")
        return view
    how_many = "multiple" if question.is_tick else "single"
    choices = ElementTree.SubElement(view, "Choices", names, choice=how_many, showInline="true")
    further = [NONE_OF_THESE, CANT_TELL] if question.is_tick else [CANT_TELL]
    for value in dict.fromkeys([*question.value_names, *further]):
        ElementTree.SubElement(choices, "Choice", value=_choice(form, question, value))
    return view
