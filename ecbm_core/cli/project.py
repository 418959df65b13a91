"""`ecbm project`."""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ecbm_core.cli import common
from ecbm_core.cli.table_options import ChoicesFile, Encoding, choices_from, names_in
from ecbm_core.data.tables.formats.label_studio import ANNOTATOR
from ecbm_core.errors import DamagedError, EcbmError, StorageError
from ecbm_core.exchange import other_columns, packing
from ecbm_core.exchange.answers import saving
from ecbm_core.exchange.export import check_format
from ecbm_core.exchange.label_studio import exporting
from ecbm_core.exchange.label_studio import importing as answers
from ecbm_core.forms import question_edits
from ecbm_core.forms.positive_class import positive_class
from ecbm_core.intake.adding import Added
from ecbm_core.intake.plans.planning import AdditionPlan
from ecbm_core.intake.views import CasesOf
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.predictions.search import Search
from ecbm_core.project import Project
from ecbm_core.records import form_specs
from ecbm_core.storage.files import new_file
from ecbm_core.store.home import Store, restore_damaged
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import GENERAL_BACKBONES
from ecbm_core.studies import owners

commands = typer.Typer(help="Projects: people's images, questions and answers.")

Name = Annotated[str, typer.Argument(help="The project's name.")]
FormFile = Annotated[
    Path | None, typer.Option(help="A JSON file of questions of any kind, with their conditions.")
]


@contextmanager
def opened_store() -> Iterator[Store]:
    try:
        with Store() as store:
            yield store
            store.back_up_if_due()
    except DamagedError as error:
        raise StorageError(_with_way_back(error)) from error


def _with_way_back(error: DamagedError) -> str:
    way_back = " To go back to it, run `ecbm project restore`." if error.has_backup else ""
    return f"{error}{way_back}"


def _print_added(added: Added) -> None:
    for message in added.skipped:
        common.note(f"Skipped: {message}")
    for message in added.notes:
        common.note(message)
    print(added)


@commands.command()
def create(
    name: Name,
    model: Annotated[str | None, typer.Option(help="Its questions become the project's.")] = None,
    classes: Annotated[str | None, typer.Option(help="As A,B.")] = None,
    concept: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B", help="With its values; repeatable.")
    ] = None,
    form: FormFile = None,
    backbone: Annotated[
        str, typer.Option(help="To learn on; also -base or -large.")
    ] = GENERAL_BACKBONES[0],
) -> None:
    """Start a project with your own questions, or with a model's."""
    concepts: dict[str, list[str]] = {}
    for text in concept or []:
        concept_name, equals, values = text.partition("=")
        if not equals or concept_name in concepts:
            raise EcbmError(f"--concept takes NAME=A,B, once for each concept, not '{text}'.")
        concepts[concept_name] = names_in(values) or []
    with opened_store():
        project = Project.create(
            name,
            classes=names_in(classes),
            concepts=concepts,
            form=form,
            model=model,
            backbone=backbone,
        )
    print(f"Created {project.name}")


@commands.command()
def questions(name: Name, form: FormFile = None) -> None:
    """Print a project's questions as a form file. With --form, first add those that it lacks."""
    with opened_store() as store:
        project = store.get(name)
        if form and (present := question_edits.add_form(project, form_specs.read(form))):
            common.note(f"Already there, and left as they are: {', '.join(present)}.")
        specs = form_specs.specs_of(Predictions(project).questions, positive_class(project))
    typer.echo(form_specs.as_file(specs), nl=False)  # as bytes, so that it is UTF-8 everywhere


def _summary(name: str, project: ProjectStore) -> dict[str, Any]:
    predictions = Predictions(project)
    model, search = predictions.model, Search(predictions)
    return {
        "name": name,
        "model": model and model.name,
        "cases": project.cases.count(),
        "statuses": search.counts("status"),
        "classes": {k: n for k, n in search.counts("class").items() if k},
    }


@commands.command("list")
def list_projects(as_json: common.Json = False) -> None:
    """Each project, with its model and its counts."""
    listed = []
    with opened_store() as store:
        projects = store.projects()
        for name, project in projects.items():
            try:
                listed.append(_summary(name, project))
            except DamagedError as error:
                common.note(f"{name}: {_with_way_back(error)}")
    if as_json:
        print(json.dumps(listed))
        return
    for entry in listed:
        print(f"{entry['name']}: {entry['cases']:,} cases, model {entry['model'] or 'none'}")
    if not projects:
        common.note("There is no project yet. Start one with `ecbm project create`.")


def _print_plan(plan: AdditionPlan, printed: set[str]) -> None:
    if plan.matched:
        print(plan, file=sys.stderr)
        printed.update(plan.gaps)


def _one_or_each(bar: ExitStack, question: str) -> CasesOf:
    bar.close()  # or the progress bar would draw over the question
    while (answer := typer.prompt(f"{question} (one/each)", err=True)) not in ("one", "each"):
        common.note("Type one or each.")
    return answer


@commands.command()
def add(
    name: Name,
    sources: Annotated[list[Path], typer.Argument(metavar="FOLDER_ZIP_IMAGE_OR_TABLE...")],
    group: Annotated[str | None, typer.Option(help="The images' patient or slide.")] = None,
    image_column: Annotated[str | None, typer.Option(help="Names the images.")] = None,
    group_column: Annotated[str | None, typer.Option(help="A patient or slide; or 'none'.")] = None,
    reference_column: Annotated[str | None, typer.Option(help="The true class; or 'none'.")] = None,
    case_column: Annotated[
        str | None, typer.Option(help="Rows that share it are views of one case.")
    ] = None,
    frames: Annotated[
        CasesOf | None, typer.Option(help="A file's frames: one case, or a case each.")
    ] = None,
    series: Annotated[
        CasesOf | None, typer.Option(help="A DICOM series' files: one case, or a case each.")
    ] = None,
    keep_columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="Store these names or dates.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan, and change nothing.")
    ] = False,
    choices: ChoicesFile = None,
    encoding: Encoding = None,
) -> None:
    """Add images, masks, boxes and tables. Bad files are listed and skipped."""
    printed: set[str] = set()
    reading: dict[str, Any] = {
        "group": group,
        "frames": frames,
        "series": series,
        "image_column": image_column,
        "group_column": group_column,
        "reference_column": reference_column,
        "case_column": case_column,
        "keep_columns": names_in(keep_columns) or (),
        "choices": choices_from(choices, encoding),
    }
    with opened_store() as store:
        project = Project(store.get(name))
        if dry_run:
            with common.shown_progress() as progress:
                plan = project.plan(sources, progress=progress, **reading)
            print(plan)
            return
        with ExitStack() as bar:
            can_ask = sys.stdin.isatty() and sys.stderr.isatty()
            added = project.add(
                sources,
                progress=bar.enter_context(common.shown_progress()),
                ask=partial(_one_or_each, bar) if can_ask else None,
                show=partial(_print_plan, printed=printed),
                **reading,
            )
        _print_added(replace(added, notes=[note for note in added.notes if note not in printed]))


@commands.command()
def undo_add(name: Name) -> None:
    """Undo the latest addition of images, masks or a table. No answer is lost."""
    with opened_store() as store, common.shown_progress() as progress:
        undone = Project(store.get(name)).undo_add(progress=progress)
    print(undone)


@commands.command()
def export(
    name: Name,
    out: Annotated[Path, typer.Option(help="A .csv, .jsonl or .xlsx file.")],
    per_reviewer: Annotated[
        bool, typer.Option("--per-reviewer", help="One row per case, reviewer and reading.")
    ] = False,
) -> None:
    """Write the final labels, one row per case, each with its source."""
    with opened_store() as store:
        project = Project(store.get(name))
        file_format = out.suffix.lower().lstrip(".")
        check_format(file_format)
        with common.shown_progress() as progress:
            exported = project.export(progress=progress)
        with new_file(out) as file:
            exported.write(file, "reviews" if per_reviewer else "labels", file_format)
        caution = "" if per_reviewer else other_columns.caution(store.get(name))
    if exported.problem:
        common.note(exported.problem)
    if caution:
        common.note(caution)
    print(out)


@commands.command()
def dataset(name: Name, out: Annotated[Path, typer.Option(help="A new folder.")]) -> None:
    """Write the images, masks and labels under neutral names, with COCO regions and a card."""
    from ecbm_core.exchange.dataset.writing import write_folder  # SciPy is slow to import

    with opened_store() as store, common.shown_progress() as progress:
        written = write_folder(store.get(name), out, progress)
    for message in written.notes:
        common.note(message)
    print(out)


@commands.command("import")
def import_answers(
    name: Name,
    file: Annotated[Path, typer.Argument(help="A table, or Label Studio's JSON or CSV export.")],
    reviewer: Annotated[str | None, typer.Option(help="Whose answers a table holds.")] = None,
    annotator: Annotated[
        list[str] | None,
        typer.Option(metavar="ID=NAME", help="An annotator's name here; repeatable."),
    ] = None,
    prefilled: Annotated[
        bool | None,
        typer.Option(help="Did annotators start from predictions? Needed for a CSV or JSON-MIN."),
    ] = None,
    choices: ChoicesFile = None,
    encoding: Encoding = None,
) -> None:
    """Import a table's columns as one person's answers, or Label Studio's as its annotators'."""
    chosen = choices_from(choices, encoding)
    if reviewer is not None:
        if annotator:
            raise EcbmError("Give --reviewer for a table, or --annotator for Label Studio's file.")
        with opened_store() as store, common.shown_progress() as progress:
            imported = Project(store.get(name)).import_answers(
                file, reviewer=reviewer, choices=chosen, progress=progress
            )
        for message in imported.notes:
            common.note(message)
        print(imported)
        return
    names = dict(chosen.of(ANNOTATOR).values)
    for text in annotator or []:
        there, _, here = text.partition("=")
        if not (there.strip() and here.strip()):
            raise EcbmError(f"--annotator takes ID=NAME, not '{text}'.")
        names[there.strip()] = here.strip()
    with opened_store() as store, common.shown_progress() as progress:
        project = store.get(name)
        chosen = chosen.with_column(ANNOTATOR, values=names)
        chosen = chosen if prefilled is None else chosen.but(prefilled=prefilled)
        plan, added = answers.plan_from_file(project, file, chosen, progress)
        if added.new or added.skipped:
            _print_added(added)
        for problem in plan.problems:
            common.note(problem)
        if not plan.annotations:
            raise EcbmError(f"{file.name} holds no answer to this project's questions and images.")
        imported = saving.apply(project, plan, progress)
    common.note(f"Columns with answers: {', '.join(plan.columns)}.")
    common.note(f"Annotators: {', '.join(plan.by_annotator())}.")
    print(imported)


@commands.command()
def undo_import(
    name: Name,
    number: Annotated[int | None, typer.Option(help="From 1; by default the latest.")] = None,
) -> None:
    """Undo an import of answers. What people have changed since stays."""
    with opened_store() as store, common.shown_progress() as progress:
        file = Project(store.get(name)).undo_import(number, progress=progress)
    print(f"Undid the import of {file}")


@commands.command()
def tasks(name: Name, out: Annotated[Path, typer.Option(help="A .zip file.")]) -> None:
    """Write Label Studio tasks with the model's predictions, their setup and their images."""
    if out.suffix.lower() != ".zip":
        raise EcbmError(f"The tasks come with their images, so {out.name} must end in .zip.")
    with opened_store() as store, common.shown_progress() as progress:
        project = store.get(name)
        with new_file(out) as file:
            missing = exporting.write(project, file, progress)
    if missing:
        common.note(f"{missing:,} cases are left out, since their stored images are missing.")
    print(out)


@commands.command("owners")
def show_owners(
    name: Name,
    new: Annotated[
        str | None, typer.Option("--set", metavar="A,B", help="Their logins, or their names.")
    ] = None,
) -> None:
    """Show or replace those who may change a project's design, delete from it, and unblind it."""
    with opened_store() as store:
        project = store.get(name)
        if new is not None:
            owners.set_owners(project, new.split(","))
        print("\n".join(project.study.design().owners) or "It has no owner, so it is everybody's.")


@commands.command()
def pack(
    name: Name,
    out: Annotated[Path | None, typer.Option(help=f"By default NAME{packing.SUFFIX}.")] = None,
) -> None:
    """Put a project, with its images and its models, into one file. The app may be running."""
    out = out or Path()
    if out.is_dir():
        out /= name + packing.SUFFIX
    with opened_store() as store, common.shown_progress() as progress:
        project = store.get(name)
        with new_file(out) as file:
            missing = packing.pack(project, file, progress)
        caution = other_columns.caution(project)
    if caution:
        common.note(caution)
    if missing:
        common.note(f"{missing:,} stored images are missing. Their cases and answers are packed.")
    print(out)


@commands.command()
def unpack(
    file: Annotated[Path, typer.Argument(help="A file that `ecbm project pack` wrote.")],
    name: Annotated[str | None, typer.Option(help="By default, the name that it had.")] = None,
) -> None:
    """Add a packed project to this computer's."""
    with opened_store() as store, common.shown_progress() as progress:
        print(f"Unpacked {packing.unpack(store, file, name, progress).name}")


@commands.command()
def delete(
    name: Name, yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False
) -> None:
    """Delete a project for good, with its answers and its images. Its models stay."""
    with opened_store() as store:
        project = store.get(name)
        what = f"'{name}' and everything said about its cases"
        with suppress(StorageError):  # it may be damaged, or the disk full
            what = f"'{name}' and everything said about its {project.cases.count():,} cases"
        if not yes and not sys.stdin.isatty():
            raise EcbmError(f"This would delete {what}. Add --yes to go ahead.")
        if not yes:
            typer.confirm(f"Delete {what} for good?", abort=True, err=True)
        store.delete(project)
    print(f"Deleted {name}")


@commands.command()
def restore() -> None:
    """Replace the record of each damaged project with its latest backup."""
    for line in restore_damaged():
        print(line)
