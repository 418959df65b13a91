"""A path -> a Dataset, whatever kind of data is there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ecbm_core.data.dataset import Dataset
from ecbm_core.data.feature_files import with_features
from ecbm_core.data.known import awa2, celeba, cub, drawn_birds, wbcatt
from ecbm_core.data.known.listed import without_absent, without_empty_classes
from ecbm_core.data.tables.formats import label_studio
from ecbm_core.data.tables.reader import read_table
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.sheets import SUFFIXES
from ecbm_core.errors import DataError, choices
from ecbm_core.schema import Schema
from ecbm_core.storage.paths import data_home

# Whether a folder is a known data set as its owners ship it, and what reads it then.
# To add a data set, give it a module in known/ and a line here. The first match wins.
_LAYOUTS: dict[Callable[[Path], bool], Callable[[Path], Dataset]] = {
    wbcatt.matches: wbcatt.read,
    drawn_birds.matches: drawn_birds.read,
    cub.matches: cub.read,
    cub.matches_traveling: cub.read_traveling,
    awa2.matches: awa2.read,
    celeba.matches: celeba.read,
}


def open_dataset(source: str | Path, options: Options | None = None) -> Dataset:
    """Read labelled data: a table, a folder with one table, a known data set's folder, or the name
    of any of these under ECBM_DATA.

        data = open_dataset("leaves/labels.csv", Options(class_column="species"))
        data.split("test").paths
    """
    options = options or Options()
    path = locate(source, options)
    if path.is_dir():
        return _open_known(path, options)
    data = read_table(path, options).possible()
    return with_features(data, options.features) if options.features else data


def locate(source: str | Path, options: Options) -> Path:
    """The table, or the known data set's folder, that `open_dataset` would read."""
    path = Path(source).expanduser()
    if not path.exists() and (data_home() / path).exists():
        path = data_home() / path
    if not path.exists():
        raise DataError(f"There is no {source}, here or in {data_home()}. Check the path.")
    path = path.absolute()
    if not path.is_dir() or is_known_layout(path):
        return path
    tables = tables_in(path)
    if options.class_table is not None:
        tables = [table for table in tables if table.resolve() != options.class_table.resolve()]
    if len(tables) != 1:
        found = f"{len(tables)} tables" if tables else "no table and no known data set"
        raise DataError(
            f"{path} holds {found}. Give the path of a CSV, TSV or xlsx file. "
            "Class folders and files of boxes are added to a project, and trained on there."
        )
    return tables[0]


def is_known_layout(folder: Path) -> bool:
    return any(matches(folder) for matches in _LAYOUTS)


def tables_in(folder: Path) -> list[Path]:
    visible = folder.glob("[!.~]*")  # Excel's lock files start with a tilde
    files = sorted(path for path in visible if path.is_file())
    tables = [path for path in files if path.suffix.lower() in SUFFIXES]
    return tables or [path for path in files if label_studio.is_json_export(path)]


def _open_known(folder: Path, options: Options) -> Dataset:
    data = _read_known(folder)
    if options.confined:
        allowed = data_home().resolve()
        if not all(path.resolve().is_relative_to(allowed) for path in data.paths):
            raise DataError(f"The data set in {folder.name} lists images outside the data folder.")
    data = with_features(data, options.features) if options.features else without_absent(data)
    if options.concepts is not None:
        data = _with_only(data, options.concepts)
    return without_empty_classes(data)


def _read_known(folder: Path) -> Dataset:
    read = next(read for matches, read in _LAYOUTS.items() if matches(folder))
    try:
        return read(folder)
    except OSError as error:
        raise DataError(
            f"The data set in {folder} is incomplete: {error}. Unpack it again."
        ) from error
    except (ValueError, LookupError) as error:
        raise DataError(
            f"The data set in {folder} has a damaged annotation file. Unpack it again."
        ) from error


def _with_only(data: Dataset, concepts: Sequence[str]) -> Dataset:
    names = data.schema.names
    for name in concepts:
        if name not in names:
            raise DataError(f"{data.name} has no concept '{name}'. {choices(name, names)}")
    if not concepts:
        raise DataError(f"--concepts names none of the concepts of {data.name}.")
    keep = [g for g, name in enumerate(names) if name in concepts]
    kept = tuple(data.schema.concepts[g] for g in keep)
    schema = Schema(concepts=kept, classes=data.schema.classes)
    return replace(data, schema=schema, concepts=data.concepts[:, keep])
