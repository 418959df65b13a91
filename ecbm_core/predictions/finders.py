"""A project's finder: its model's, once that has learned from the boxes that people have added,
moved and rejected. What it learns is kept in `derived/finder/`."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image

from ecbm_core.errors import ImageError, StorageError
from ecbm_core.finding.lessons import Lesson, adapted
from ecbm_core.networks.specs import Finder
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.scales import scale_of
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import ADDING_A_BOX, CHECKING_A_FIELD, MOVING_A_BOX, CaseRecord
from ecbm_core.records.final_labels import peoples_labels
from ecbm_core.records.form import Form
from ecbm_core.records.questions import ARTEFACT, CLASS
from ecbm_core.storage.files import new_file
from ecbm_core.store.answer_matrix import matrix_of
from ecbm_core.store.project import ProjectStore

_MOST_LESSONS = 40  # images
_GIVEN = ("mask", "box")  # origins that come with all of an image's regions


def lessons_of(project: ProjectStore) -> dict[str, Lesson]:
    """Return, by image, what people have said of the boxes. Of many images, they are those that
    people corrected last, then those that they checked, then those that came with regions."""
    entries = project.reviews.logged(None, (*ADDING_A_BOX, MOVING_A_BOX, *CHECKING_A_FIELD))
    how = {number: e.action for number, e in entries if e.action not in CHECKING_A_FIELD}
    checks = [(number, e) for number, e in entries if e.action in CHECKING_A_FIELD]
    rejected = _rejected(project)
    numbers = [*reversed(how), *rejected, *(number for number, _ in reversed(checks))]
    numbers += project.cases.from_origins(("drawn", *_GIVEN)).tolist()
    cases = project.cases.among(list(dict.fromkeys(numbers))[: 50 * _MOST_LESSONS])
    image_of = {case.number: case.image for case in cases}
    latest = {(image_of.get(number), e.reviewer): e.action for number, e in checks}
    checked = {image for (image, _), action in latest.items() if action == CHECKING_A_FIELD[0]}
    rejected += _shown_as_artefacts(project, [n for n in image_of if image_of[n] in checked])
    lessons: dict[str, Lesson] = {}
    for image in dict.fromkeys(image_of.values()):
        if len(lessons) == _MOST_LESSONS:
            break
        own = project.cases.of_image(image)
        if lesson := _lesson(own, how, set(rejected), is_checked=image in checked):
            lessons[image] = lesson._replace(scale=scale_of(project, image))
    return lessons


def _artefact_class(form: Form) -> str | None:
    """Return what the class of artefacts is called now, if the form has one."""
    artefact = form.today(CLASS, ARTEFACT) if CLASS in form else None
    return artefact[1] if artefact else None


def _rejected(project: ProjectStore) -> list[int]:
    """Return the cases that people have called artefacts, the latest first."""
    form = project.record().questions
    if not (artefact := _artefact_class(form)):
        return []
    matrix = matrix_of(project, form.asked_with(models.current(project)))
    numbers = np.unique(matrix.trusted["case"][matrix.trusted["column"] == 0])[::-1]
    final = peoples_labels(project.bulk.statements(numbers, matrix.asked.whole))
    return [int(n) for row, n in enumerate(numbers) if final.label(row, 0).value == artefact]


def _shown_as_artefacts(project: ProjectStore, numbers: list[int]) -> list[int]:
    """Return those of some cases that are artefacts, also by the model's word alone. Whoever
    checked their fields saw these boxes as rejected."""
    if not (numbers and (artefact := _artefact_class(project.record().questions))):
        return []
    predictions = Predictions(project)
    said = predictions.statements(sorted(numbers))
    final = predictions.final_labels(said)
    return [int(n) for row, n in enumerate(said.numbers) if final.label(row, 0).value == artefact]


def _lesson(
    cases: list[CaseRecord], how: dict[int, str], rejected: set[int], *, is_checked: bool
) -> Lesson | None:
    """A box that a model found teaches only once a person has checked its field, or rejected it."""
    origins = {case.origin for case in cases if case.number not in rejected}
    is_complete = is_checked or ("found" not in origins and not origins.isdisjoint(_GIVEN))
    boxes, pointed, wrong = [], [], []
    for case in cases:
        if not case.box:
            continue
        if case.number in rejected:
            wrong.append(case.box)
        elif how.get(case.number) == ADDING_A_BOX[True]:
            pointed.append(case.box)
        elif is_checked or case.origin != "found":
            boxes.append(case.box)
    # A picture that was taken whole may be of an object, which has no box.
    if any(case.origin == "image" for case in cases) and not (boxes or pointed):
        return None
    lesson = Lesson(boxes, pointed, wrong, is_complete)
    return lesson if lesson.objects or wrong or is_complete else None


def pictures_of(
    project: ProjectStore, lessons: dict[str, Lesson], progress: Progress = silent
) -> Iterator[tuple[Image.Image, Lesson]]:
    for done, (image, lesson) in enumerate(lessons.items()):
        progress(Step("Learning from the boxes", done, len(lessons)))
        with suppress(ImageError), project.pictures.opened(image) as picture:
            yield picture, lesson


def current(project: ProjectStore, progress: Progress = silent) -> Finder | None:
    """Return the finder for a project's new images, if its model has one."""
    model = models.current(project)
    finder = model.finder if model else None
    if finder is None or not (lessons := lessons_of(project)):
        return finder
    digest = hashlib.sha256(repr(lessons).encode() + finder.trained.head.tobytes()).hexdigest()
    file = project.derived / "finder" / f"{digest[:16]}.npy"
    try:
        head = np.load(file)
    except (OSError, ValueError, EOFError):
        head = adapted(finder.trained, pictures_of(project, lessons, progress)).head
        with suppress(OSError, StorageError):  # it can be learned again
            for folder in (project.derived, file.parent):
                folder.mkdir(exist_ok=True)
            for earlier in file.parent.glob("*.npy"):
                earlier.unlink()
            with new_file(file) as stream:
                np.save(stream, head)
    return finder.with_head(head)
