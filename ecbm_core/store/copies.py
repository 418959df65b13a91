"""Copying projects' rows between databases: for backups, and to move a project."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ecbm_core.errors import DataError
from ecbm_core.store.database import Database
from ecbm_core.store.layout import FORMAT, PROJECT_TABLES, create_tables
from ecbm_core.store.project import new_id


@contextmanager
def _attached(target: Database, source: Path) -> Iterator[None]:
    target.run("ATTACH :path AS source", path=str(source))
    try:
        yield
    finally:
        target.run("DETACH source")


def _copy_rows(target: Database, old: int, new: int, leave_out: Collection[str] = ()) -> None:
    for table in PROJECT_TABLES:
        if table not in leave_out:
            names = [row["name"] for row in target.run(f"PRAGMA main.table_info({table})")]
            columns = ", ".join(name for name in names if name != "project")
            sql = (
                f"INSERT INTO main.{table} (project, {columns}) "
                f"SELECT :new, {columns} FROM source.{table} WHERE project = :old"
            )
            target.run(sql, old=old, new=new)


def copy_out(source: Path, path: Path, *, only: int | None = None, features: bool) -> None:
    """Write every project, or one, to a new database as they are at one moment."""
    with closing(Database(path)) as target:
        target.run("PRAGMA journal_mode = OFF")  # a copy that fails is thrown away
        create_tables(target.connection)
        # An immediate transaction would lock the source too.
        with _attached(target, source), target.transaction(writing=False):
            sql = "INSERT INTO main.projects SELECT * FROM source.projects"
            target.run(f"{sql} WHERE :only IS NULL OR id = :only", only=only)
            for row in target.run("SELECT id FROM main.projects"):
                _copy_rows(target, row["id"], row["id"], () if features else ("features",))
        if only is not None:  # this machine's paths mean nothing on another
            target.run("UPDATE projects SET model_folder = NULL")
            target.run("UPDATE models SET folder = ''")


def packed_project(packed: Database) -> int:
    """The id of the one project in a database that came in a file."""
    if packed.format > FORMAT:
        raise DataError("A newer release packed this project. Update ECBM to open it.")
    tables = {row["name"] for row in packed.run("SELECT name FROM sqlite_master")}
    if packed.format != FORMAT or not tables >= {"projects", *PROJECT_TABLES}:
        raise DataError("This file is not a packed project. Pack the project again.")
    is_sound = packed.run("PRAGMA quick_check")[0][0] == "ok"
    projects = packed.run("SELECT id FROM projects") if is_sound else []
    if len(projects) != 1:
        raise DataError("The project in this file is damaged. Pack it again.")
    return projects[0]["id"]


@contextmanager
def copying_in(path: Path, source: Path, project: int, name: str) -> Iterator[int]:
    """Copy a project in under a new id, which is yielded before the transaction ends."""
    new = new_id()
    with closing(Database(path)) as target, _attached(target, source), target.transaction():
        kept = "created, questions, settings, last_case"
        sql = f"INSERT INTO main.projects (id, name, {kept}) SELECT :new, :name, {kept}"
        try:
            target.run(f"{sql} FROM source.projects", new=new, name=name)
            _copy_rows(target, project, new)
        except sqlite3.IntegrityError as error:
            raise DataError(f"The project '{name}' could not be copied in: {error}.") from error
        yield new
