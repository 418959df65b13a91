"""The options that say how to read a table, written once for every command that reads one."""

import csv
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ecbm_core.data.choices import Choices, read_choices
from ecbm_core.data.tables.roles import Options


def names_in(listed: str | None) -> list[str] | None:
    """`A,B` as a list; a name that holds a comma goes in double quotes."""
    if listed is None:
        return None
    names = next(csv.reader([listed]))
    return [name.strip() for name in names if name.strip()]


def _absolute(path: Path | None) -> Path | None:
    return None if path is None else path.expanduser().absolute()


def choices_from(file: Path | None, encoding: str | None) -> Choices:
    chosen = read_choices(file.expanduser()) if file else Choices()
    return chosen.but(encoding=encoding or chosen.encoding)


def _flag(help_text: str) -> Any:
    return typer.Option(help=help_text, rich_help_panel="Table")


ChoicesFile = Annotated[Path | None, _flag("A JSON file that says how to read the table.")]
Encoding = Annotated[str | None, _flag("Of a CSV file, such as cp1250.")]


def _table_options(
    image_column: Annotated[str | None, _flag("Names the images.")] = None,
    class_column: Annotated[str | None, _flag("Holds the class.")] = None,
    split_column: Annotated[str | None, _flag("Holds train, val or test; or 'none'.")] = None,
    patient_column: Annotated[str | None, _flag("Keeps a patient in one split; or 'none'.")] = None,
    case_column: Annotated[str | None, _flag("Rows that share it are views of one case.")] = None,
    concepts: Annotated[str | None, _flag("Columns to use, as A,B.")] = None,
    images: Annotated[Path | None, _flag("The images' folder, if not the table's.")] = None,
    class_table: Annotated[Path | None, _flag("Concepts given per class.")] = None,
    features: Annotated[Path | None, _flag("A .npy or .npz to use in place of images.")] = None,
    choices: ChoicesFile = None,
    encoding: Encoding = None,
) -> Options:
    """Each parameter is a flag of every command that reads a table."""
    return Options(
        image_column=image_column,
        class_column=class_column,
        split_column=split_column,
        patient_column=patient_column,
        case_column=case_column,
        concepts=names_in(concepts),
        images=_absolute(images),
        class_table=_absolute(class_table),
        features=_absolute(features),
        choices=choices_from(choices, encoding),
    )


def with_table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the table's flags in place of its keyword-only parameter `options`.

    @commands.command()
    @with_table_options
    def check(data: common.Data, *, options: Options) -> None: ...
    """
    flags = inspect.signature(_table_options).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in flags}
        return command(**arguments, options=_table_options(**given))

    # Typer reads a command's flags from its signature.
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if parameter.name == "options":
            parameters += [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags.values()]
        else:
            parameters.append(parameter)
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
