"""`Project`: people's images, questions and answers, for use from Python."""

import os
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from ecbm_core.data.choices import Choices
from ecbm_core.data.tables.cells import folded
from ecbm_core.data.tables.roles import Options
from ecbm_core.errors import DataError, ModelError, SchemaError, choices
from ecbm_core.exchange.answers import from_tables, saving, undoing
from ecbm_core.exchange.export import Export
from ecbm_core.forms.positive_class import ask_for_sensitivity, name_positive_class
from ecbm_core.intake import importing
from ecbm_core.intake.adding import Added, add_files
from ecbm_core.intake.fields.proposals import Proposed, find_the_rest, rescale
from ecbm_core.intake.groups import Addition
from ecbm_core.intake.plans.planning import AdditionPlan
from ecbm_core.intake.plans.undoing import undo as undo_addition
from ecbm_core.intake.sources import Incoming
from ecbm_core.intake.views import CasesOf
from ecbm_core.model import library
from ecbm_core.model.model import Model
from ecbm_core.model.report import OperatingPoint
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.search import Filter
from ecbm_core.progress import Progress, silent
from ecbm_core.records import form_specs
from ecbm_core.records.names import reviewer_name
from ecbm_core.records.reviews import Given
from ecbm_core.review.actions import Action, AnswerAction, CaseRef, EmptyAction, Result, perform
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import GENERAL_BACKBONES
from ecbm_core.studies.owners import Person

if TYPE_CHECKING:
    import pandas as pd

    from ecbm_core.labelling.accuracy import Accuracy
    from ecbm_core.labelling.asking import Ask, Round

PathLike = str | os.PathLike[str]


def _loaded(model: PathLike | Model | None) -> Model | None:
    if model is None or isinstance(model, Model):
        return model
    return library.load(model if isinstance(model, str) else Path(model))


def _as_paths(source: PathLike | Iterable[PathLike]) -> list[Path]:
    listed = [source] if isinstance(source, str | os.PathLike) else source
    return [Path(path).expanduser() for path in listed]


def _table_options(
    image: str | None,
    group: str | None,
    reference: str | None,
    case: str | None,
    keep: Sequence[str],
    chosen: Choices | None,
) -> Options:
    chosen = chosen or Choices()
    for name in [keep] if isinstance(keep, str) else keep:
        chosen = chosen.with_column(name, keep=True)
    return Options(image, reference, patient_column=group, case_column=case, choices=chosen)


def _as_given(value: object) -> Given:
    """Return any answer as text or a list of texts. The question decides what a text means."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [str(each) for each in value]
    return None if value is None else str(value)


def _check_count(n: object, of: str) -> None:
    if isinstance(n, bool) or not isinstance(n, Integral) or int(n) < 0:
        raise DataError(f"The number of {of} must be a whole number from 0, not {n!r}.")


class Project:
    """Get one from `Project.create` or `Project.open`. It is the project that the app shows, and
    both can work on it at once. No change of model alters what a person said.

    >>> Project.create("sketches", model="drawn-birds")
    <Project 'sketches': 0 cases, ... questions, model 'drawn-birds'>
    """

    def __init__(self, rows: ProjectStore) -> None:
        self._rows = rows

    def __repr__(self) -> str:
        predictions = Predictions(self._rows)
        model = f"model {predictions.model.name!r}" if predictions.model else "no model"
        questions = {question.asked_as for question in predictions.questions.everything}
        size = f"{self._rows.cases.count():,} cases, {len(questions)} questions"
        return f"<Project {self.name!r}: {size}, {model}>"

    @classmethod
    def create(
        cls,
        name: str,
        *,
        classes: Sequence[str] | None = None,
        concepts: Mapping[str, Sequence[str]] | None = None,
        form: Mapping[str, object] | PathLike | None = None,
        model: PathLike | Model | None = None,
        allow_empty: bool = False,
        backbone: str = GENERAL_BACKBONES[0],
    ) -> "Project":
        """A new project, which asks for a class, for concepts, or for what a model predicts. With
        `allow_empty` it needs none of these, and gets its questions in the app. One with no model
        learns on a `backbone`; facebook/dinov2-base and -large see more, and are slower.

        >>> shapes = {"shape": ["oval", "irregular"]}
        >>> Project.create("scans", classes=["benign", "malignant"], concepts=shapes)
        <Project 'scans': 0 cases, 2 questions, no model>

        A `form`, or its JSON file, can also have other kinds of question, and conditions.

        >>> edge = {"kind": "several", "values": ["angular", "spiculated"]}
        >>> edge["only_if"] = {"shape": ["irregular"]}
        >>> form = {"shape": {"values": shapes["shape"]}, "edge": edge}
        >>> Project.create("lesions", form=form | {"size": {"kind": "number", "unit": "mm"}})
        <Project 'lesions': 0 cases, 3 questions, no model>
        """
        if form is not None and (classes or concepts):
            raise SchemaError("Give either a form, or classes and concepts.")
        specs = form_specs.read(form) if form is not None else {}
        asked = form_specs.form_of(specs) if specs else form_specs.as_typed(classes, concepts or {})
        if not (asked.everything or model or allow_empty):
            raise SchemaError("A project needs questions. Give it classes, concepts or a model.")
        if backbone not in GENERAL_BACKBONES:
            raise SchemaError(
                f"'{backbone}' can't be the backbone. {choices(backbone, GENERAL_BACKBONES)}"
            )
        rows = models.create(Store(), name, asked, _loaded(model))
        if backbone != GENERAL_BACKBONES[0]:
            rows.learning.change(backbone=backbone)
        if positive := form_specs.positive_in(specs):
            name_positive_class(rows, positive)
        return cls(rows)

    @classmethod
    def open(cls, name: str) -> "Project":
        """The project of this name.

        >>> Project.open("study")
        <Project 'study': ...>
        """
        return cls(Store().get(name))

    @property
    def name(self) -> str:
        """As the app's picker shows it.

        >>> project.name
        'study'
        """
        return self._rows.name

    @property
    def model(self) -> Model | None:
        """The model that helps now, if any.

        >>> project.model.name
        'drawn-birds'
        """
        return models.current(self._rows)

    def use_model(self, model: PathLike | Model | None) -> None:
        """Change the model, or go on without one. Name the earlier model to undo it.

        >>> project.use_model(None)
        >>> project.model is None
        True
        """
        models.use(self._rows, _loaded(model))

    def add(
        self,
        source: PathLike | Iterable[PathLike],
        *,
        group: str | None = None,
        image_column: str | None = None,
        group_column: str | None = None,
        reference_column: str | None = None,
        case_column: str | None = None,
        keep_columns: Sequence[str] = (),
        choices: Choices | None = None,
        frames: CasesOf | None = None,
        series: CasesOf | None = None,
        ask: Callable[[str], CasesOf] | None = None,
        show: Callable[[AdditionPlan], None] | None = None,
        progress: Progress = silent,
    ) -> Added:
        """Add a folder, a ZIP, an image, a table, or a list of these.

        A mask beside its scan gives an overlay and regions. A table gives its images groups,
        reference labels, boxes and other columns; those that are not named here are guessed. A bad
        file is listed in the result's `skipped`, and the rest go on. `choices` say how to read a
        table, and `progress` is called with each step. `group` names the patient or slide of all
        the images, and moves those that were under another. A column that looks like names or
        dates is stored only if it is among the `keep_columns`. Boxes as COCO, YOLO or VOC,
        and folders that are named after classes, are read as tables. `show` is given the plan
        before anything is changed.

        Rows that share a value of `case_column` become the views of one case. So do a file's
        frames, unless `frames` is "each", and the files of a DICOM series, if `series` is "one".
        Where one of these two is needed and not given, `ask` is called with the question, and
        returns "one" or "each". Without it, the result's `notes` say what was done.

        >>> print(project.add(["bird.jpg"]))
        Added 0; 1 already there; 0 skipped.
        """
        columns = image_column, group_column, reference_column, case_column
        added = importing.add_paths(
            self._rows,
            _as_paths(source),
            _table_options(*columns, keep_columns, choices),
            progress,
            group=group,
            frames=frames,
            series=series,
            ask=ask,
            show=show,
        )
        self._rows.backups.make_if_due()
        return added

    def plan(
        self,
        source: PathLike | Iterable[PathLike],
        *,
        group: str | None = None,
        image_column: str | None = None,
        group_column: str | None = None,
        reference_column: str | None = None,
        case_column: str | None = None,
        keep_columns: Sequence[str] = (),
        choices: Choices | None = None,
        frames: CasesOf | None = None,
        series: CasesOf | None = None,
        progress: Progress = silent,
    ) -> AdditionPlan:
        """What `add` would do, without doing it. The result has the lists `matched` and `gaps`.

        >>> project.plan("bird.jpg").matched
        ['1 image, of which 1 already here.']
        """
        columns = image_column, group_column, reference_column, case_column
        options = _table_options(*columns, keep_columns, choices)
        return importing.plan_paths(
            self._rows,
            _as_paths(source),
            options,
            progress,
            group=group,
            frames=frames,
            series=series,
        )

    def undo_add(self, *, progress: Progress = silent) -> str:
        """Undo the latest `add`, or the latest addition in the app, and return what was undone. A
        case that somebody has worked on since stays, with its answers.

        >>> from pathlib import Path
        >>> _ = Path("patients.csv").write_text("image,patient\\nbird.jpg,P1")
        >>> _ = project.add("patients.csv")
        >>> project.undo_add()
        'The addition is undone (1 case changed).'
        """
        return undo_addition(self._rows, progress)

    def answer(
        self,
        case: int,
        question: str,
        value: str | Iterable[str] | float | None,
        *,
        reviewer: str,
        saw_model: bool | None = None,
        key: str | None = None,
    ) -> None:
        """Record one person's value for `class` or a concept: a list for a question of several
        values, and a number where one is asked for. None is "can't tell".

        An answer that switches another question off takes back this person's answer to that. One to
        a question that they have switched off is refused.

        `saw_model` says whether the model's value was in sight. A call with the `key` of an earlier
        one does nothing, so it can be repeated safely. An answer to a question of `next_round` is
        recorded as the Label page would record it.

        >>> project.answer(1, "crest", "yes", reviewer="ann")
        """
        from ecbm_core.labelling.asking import tile_held

        number = self._rows.cases.get(int(case)).number
        tile = tile_held(self._rows, reviewer_name(reviewer), number, str(question))
        action = AnswerAction(
            key=key or uuid.uuid4().hex,
            saw_model=bool(tile.predicted) if tile and saw_model is None else saw_model,
            reason="grid" if tile else "own",
            kind="answer",
            cases=[CaseRef(number=number)],
            reviewer=reviewer_name(reviewer),
            question=str(question),
            value=_as_given(value),
        )
        self.perform(action)
        self._rows.backups.make_if_due()

    def import_answers(
        self,
        table: PathLike,
        *,
        reviewer: str,
        choices: Choices | None = None,
        progress: Progress = silent,
    ) -> saving.Imported:
        """Record a table's cells as one person's answers. One column names images of the project,
        and the others are named as questions. A blank is no answer. Of an export of ECBM, only the
        cells that were edited count. The result's `notes` name what was left out.

        >>> from pathlib import Path
        >>> _ = Path("answers.csv").write_text("image,crest\\nbird.jpg,no")
        >>> print(project.import_answers("answers.csv", reviewer="cleo"))
        Imported 1 answer...
        """
        path = Path(table).expanduser()
        planned = from_tables.plan_from_file(self._rows, path, reviewer, choices or Choices())
        imported = saving.apply(self._rows, planned, progress)
        self._rows.backups.make_if_due()
        return imported

    def undo_import(self, number: int | None = None, *, progress: Progress = silent) -> str:
        """Undo the latest import of answers, or the one of this `number`, and return its file's
        name. What it replaced comes back, and what people have changed since stays.

        >>> from pathlib import Path
        >>> _ = Path("answers.csv").write_text("image,crest\\nbird.jpg,yes")
        >>> imported = project.import_answers("answers.csv", reviewer="cleo")
        >>> project.undo_import(imported.number)
        'answers.csv'
        """
        return undoing.undo(self._rows, number, progress).file

    def nothing_to_describe(self, case: int, *, reviewer: str) -> None:
        """Record that no question applies to a case, as on a normal scan. It replaces this person's
        answers, and their next answer takes it back. An outcome stays.

        >>> project.nothing_to_describe(1, reviewer="ann")
        >>> project.labels()["crest_source"][0]
        'not applicable'
        """
        cases = [CaseRef(number=self._rows.cases.get(int(case)).number)]
        key, name = uuid.uuid4().hex, reviewer_name(reviewer)
        self.perform(EmptyAction(key=key, kind="empty", cases=cases, reviewer=name, is_empty=True))

    def next_questions(self, n: int, *, reviewer: str) -> "list[Ask]":
        """The first `n` questions of this person's next rounds; fewer only when no more are open.
        None has a suggestion. Random checks are among them, so don't look at the model's values.

        They come again until they are answered. For ten minutes, other reviewers get them only if
        nothing else is open.

        >>> for ask in project.next_questions(2, reviewer="ann"):
        ...     project.answer(ask.case, ask.question, ask.values[0], reviewer="ann")
        """
        from ecbm_core.labelling.asking import next_questions

        _check_count(n, "questions")
        name = reviewer_name(reviewer)
        self._predict_waiting()
        asks = next_questions(self._rows, name, int(n))
        return [replace(ask, question=ask.question or "class") for ask in asks]

    def next_round(self, *, reviewer: str, question: str | None = None) -> "list[Ask]":
        """The questions that the Label page would show this person now; empty when none is left.
        With a `question`, they are a grid of that one. In a grid, `suggested` is the model's value.

        >>> for ask in project.next_round(reviewer="ann"):
        ...     project.answer(ask.case, ask.question, ask.values[0], reviewer="ann")
        """
        self._predict_waiting()
        if question is not None:
            question = Predictions(self._rows).questions.find_asked(question)[0].asked_as
        asks = self.round_for_page(reviewer=reviewer, question=question).asks
        return [replace(ask, question=ask.question or "class") for ask in asks]

    def learn(self) -> bool:
        """Fit a model to the answers now, as the app does in the background. Returns whether it
        took over: it does not if the answers are too few, or the random checks show it worse.

        The first call runs the backbone on every image.

        >>> project.learn()
        False
        """
        from ecbm_core.labelling.accuracy import measure_and_note
        from ecbm_core.labelling.learning.refit import (
            compute_features_to_adapt,
            compute_missing_features,
            refit,
        )

        if self._rows.study.design().is_frozen:
            raise ModelError("The model is frozen for this project's study, so it can't learn.")
        compute_missing_features(self._rows)
        compute_features_to_adapt(self._rows)
        has_taken_over = refit(self._rows) == "took over"
        measure_and_note(self._rows)
        return has_taken_over

    def find_objects(self, *, group: str | None = None, progress: Progress = silent) -> Proposed:
        """Learn from the boxes that people have added, moved and rejected, and from those of masks
        and tables. Then box the rest, in the images that nobody has checked: in all of them, or in
        those of a patient or slide.

        >>> project.find_objects()
        Traceback (most recent call last):
        ecbm_core.errors.DataError: There is no box to learn from yet. Draw a few first.
        """
        from ecbm_core.labelling.learning.backbone import maps_for

        slides = self._rows.cases.groups_by_image()
        images = [e for e in slides if group is None or folded(slides[e]) == folded(group)]
        return find_the_rest(self._rows, images, lambda: maps_for(self._rows), progress)

    def set_scale(self, case: int, width: float | None) -> Proposed:
        """Say how many pixels across a red cell is, for a model that finds blood cells. That holds
        for the case's image, and for those of its patient or slide that shared its scale. Cells are
        then looked for again in those that nobody has checked. None goes back to what is measured.

        >>> project.set_scale(1, 70)
        Traceback (most recent call last):
        ecbm_core.errors.DataError: This project's model has no scale to correct.
        """
        return rescale(self._rows, self._rows.cases.get(case).image, width)

    def find(self, positive: str, *, sensitivity: float | None = None) -> OperatingPoint | None:
        """Name the class to find. With a `sensitivity`, the model gives that class from a threshold
        of risk that is chosen on held-out cases, and else where it is the likeliest. Returns the
        threshold and what it rests on; None without a sensitivity, or until there is a model.

        >>> species = project.model.schema.classes[0]
        >>> print(project.find(species, sensitivity=0.95).in_words())
        There is no threshold yet: a sensitivity of 95% takes at least 19 held-out patients ...
        """
        from ecbm_core.labelling.learning.refit import choose_threshold

        with self._rows.transaction():
            name_positive_class(self._rows, positive)
            ask_for_sensitivity(self._rows, sensitivity)
        choose_threshold(self._rows)
        if sensitivity:
            self._predict_waiting()
        return models.operating_point(self._rows)

    def accuracy(self, *, wait: bool = True) -> "Accuracy":
        """The share of `labels()` that is right, with a 95% interval, from the random checks.
        The model first predicts any case that it has not seen, unless `wait` is False.

        >>> accuracy = project.accuracy()
        >>> accuracy.low <= accuracy.estimate <= accuracy.high
        True
        """
        from ecbm_core.labelling.accuracy import measure_and_note

        if wait:
            self._predict_waiting()
        return measure_and_note(self._rows)

    def likely_errors(self, n: int, *, progress: Progress = silent) -> "pd.DataFrame":
        """The `n` answered labels that are likeliest to be wrong, the likeliest first: `case`,
        `image`, `question`, `value`, the `suggested` one, and the `probability` that it is wrong.

        Each is judged from its image and the case's other labels, by a model that was fitted
        without that case. That takes about as long as `learn`. Settled labels are left out.

        >>> list(project.likely_errors(100).columns)
        ['case', 'image', 'question', 'value', 'suggested', 'probability']
        """
        import pandas as pd

        from ecbm_core.labelling.likely_errors.listing import ErrorList
        from ecbm_core.labelling.likely_errors.scoring import score

        _check_count(n, "labels")
        scores = score(self._rows, progress)
        errors = ErrorList(self._rows, Predictions(self._rows).matrix, scores).first(int(n))
        names = {each: self._rows.cases.get(each).name for each in {e.case for e in errors}}
        rows = [
            (e.case, names[e.case], e.question.name or "class", e.value, e.suggested, e.probability)
            for e in errors
        ]
        columns = ["case", "image", "question", "value", "suggested", "probability"]
        return pd.DataFrame(rows, columns=columns)

    def similar(self, case: int, n: int = 10) -> "pd.DataFrame":
        """The `n` other cases that look most like this one, the nearest first: `case`, `image`, and
        `distance`, which is 0 for the same picture. The backbone first looks at any new image.

        >>> list(project.similar(1).columns)
        ['case', 'image', 'distance']
        """
        import pandas as pd

        from ecbm_core.labelling.learning.refit import compute_missing_features
        from ecbm_core.labelling.similar import nearest

        _check_count(n, "cases")
        compute_missing_features(self._rows)
        found = nearest(self._rows, Predictions(self._rows).matrix, int(case), int(n))
        rows = [(each.case, self._rows.cases.get(each.case).name, each.distance) for each in found]
        return pd.DataFrame(rows, columns=["case", "image", "distance"])

    def _predict_waiting(self) -> None:
        try:
            Predictions(self._rows).refresh()
        except ModelError as error:
            warnings.warn(f"Some predictions are missing. {error}", stacklevel=3)

    def labels(self) -> "pd.DataFrame":
        """The final labels, one row per case: `case`, `image`, each question with its source, their
        probabilities, and what else is known of the case. The model first predicts any case that
        it has not seen.

        A source is `reference`, `adjudicated`, `answered`, `accepted`, `bulk accepted`, `model`,
        or, with no value, `disputed`, `cant_tell`, `not applicable` or `none`. A question of
        several values has a yes/no column for each, such as `edge::angular`.

        >>> project.answer(1, "crest", "yes", reviewer="ann")
        >>> project.labels()[["case", "image", "crest", "crest_source"]].values.tolist()
        [[1, 'bird.jpg', 'yes', 'answered']]
        """
        import pandas as pd

        export = self.export()
        if export.problem:
            warnings.warn(export.problem, stacklevel=2)
        with export.final_labels() as (header, rows):
            return pd.DataFrame(rows, columns=header)

    # The rest serves the app and the commands. It takes and returns types that are not public.

    def add_files(self, files: Sequence[Incoming], *, addition: Addition | None = None) -> Added:
        """As `add`, for uploaded images and masks."""
        return add_files(self._rows, files, addition=addition)

    def perform(self, action: Action, person: Person | None = None) -> Result:
        """As `answer`, for any action. `person` is whoever sent it from a page."""
        return perform(Predictions(self._rows), action, person)

    def round_for_page(
        self,
        *,
        reviewer: str,
        question: str | None,
        value: int | None = None,
        size: int = 24,
        left_out: Sequence[tuple[int, str]] = (),
    ) -> "Round":
        """As `next_round`, with all that the Label page needs. It does not wait for the model."""
        from ecbm_core.labelling.asking import next_round

        name = reviewer_name(reviewer)
        return next_round(
            self._rows, name, question=question, value=value, size=size, left_out=left_out
        )

    def export(self, only: Filter | None = None, progress: Progress = silent) -> Export:
        """As `labels`, ready to be written to a file in either layout."""
        return Export(self._rows, only, progress)
