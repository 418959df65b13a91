"""Label Studio's JSON exports, as the rows that its CSV export would have: one per annotation.

The format is at https://labelstud.io/guide/task_format. A task's predictions, its drafts and its
cancelled annotations are nobody's answers, and give no cell.
"""

import ast
import json
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ecbm_core.data.tables.formats.grids import clean
from ecbm_core.errors import DataError

ANNOTATOR, ANNOTATION = "annotator", "annotation_id"
BOOKKEEPING = (
    "id", ANNOTATOR, ANNOTATION, "created_at", "updated_at", "lead_time", "agreement", "history",
)  # fmt: skip
_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*\]\s*$|(\[\s*)?\{\s*")')
_GLANCE = 64 * 1024  # bytes
_STARTED_FROM_UNKNOWN = (
    "It began as a prediction that the export lacks, so nobody can tell what the annotator chose. "
    "It is left out."
)
_EDITED_BY_ANOTHER = "Somebody other than its annotator has edited it, so it is left out."
_OF_A_REGION = {"x", "y", "points", "rle", "start"}  # in a result's value


@dataclass
class Row:
    cells: dict[str, str]
    is_full: bool = False  # it is from the full JSON export, which alone tells the following
    answered: set[str] = field(default_factory=set)  # the columns that the annotator filled
    prefilled: set[str] = field(default_factory=set)  # those of them left as a model had them
    saw_model: bool = False
    doubt: str = ""  # why it can't be told who chose its values
    left_out: int = 0  # results that are no choice about the whole image


def is_json(content: bytes, name: str) -> bool:
    return name.lower().endswith(".json") or _START.match(content) is not None


def is_exported(headers: Container[str]) -> bool:
    return ANNOTATOR in headers and ANNOTATION in headers


def is_json_export(path: Path) -> bool:
    """By a glance at a file that may be any JSON."""
    if path.suffix.lower() != ".json":
        return False
    with suppress(OSError), path.open("rb") as file:
        return re.search(rb'"(completed_by|annotation_id)"', file.read(_GLANCE)) is not None
    return False


def read_rows(content: bytes, name: str) -> list[Row]:
    try:
        tasks = json.loads(content)
        return [
            row for task in (tasks if isinstance(tasks, list) else [tasks]) for row in _rows(task)
        ]
    except (ValueError, RecursionError) as error:
        raise DataError(f"{name} is not valid JSON. Export it again, as JSON or CSV.") from error
    except (AttributeError, LookupError, TypeError) as error:
        raise DataError(
            f"{name} is JSON, but not an export of Label Studio. Save it as CSV or .xlsx."
        ) from error


def _as_cell(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _rows(task: dict[str, Any]) -> Iterator[Row]:
    if "data" not in task:  # JSON-MIN, which is flat already
        if ANNOTATOR not in task:
            raise LookupError(ANNOTATOR)
        yield Row({name: _as_cell(value) for name, value in task.items()})
        return
    data = {name: _as_cell(value) for name, value in task["data"].items()}
    data.setdefault("id", _as_cell(task.get("id")))
    annotations = task.get("annotations") or task.get("completions") or []
    submitted = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
    if not submitted:
        yield Row(data | {ANNOTATOR: "", ANNOTATION: ""}, is_full=True)
    for annotation in submitted:
        yield _row(data, annotation, _predictions_behind(task, annotation))


def _predictions_behind(task: dict[str, Any], annotation: dict[str, Any]) -> list[dict[str, Any]]:
    """The results that the annotation may have started from. An export may hold only their ids."""
    known = [annotation.get("prediction"), *(task.get("predictions") or [])]
    return [
        result for each in known if isinstance(each, dict) for result in each.get("result") or []
    ]


def _row(data: dict[str, str], annotation: dict[str, Any], predicted: list[dict[str, Any]]) -> Row:
    row = Row(dict(data), is_full=True, saw_model=bool(annotation.get("parent_prediction")))
    results = annotation.get("result") or []
    # A choice about a region has that region's id, and need not repeat its place.
    regions = {each.get("id") for each in results if _is_of_a_region(each.get("value"))} - {None}
    for result in results:
        chosen = [] if result.get("id") in regions else _chosen(result)
        name = clean(result.get("from_name") or "")
        if not (chosen and name):
            row.left_out += 1
            continue
        if name in data:
            row.cells[f"_data_{name}"] = data[name]  # as the CSV export names it
        row.cells[name] = chosen[0] if len(chosen) == 1 else _as_cell({"choices": chosen})
        row.answered.add(name)
        origin = result.get("origin") or ""
        offered = [sorted(_chosen(each)) for each in predicted if each.get("from_name") == name]
        # A changed choice may keep the origin "prediction", so the values are compared too.
        is_as_offered = sorted(chosen) in offered or not offered
        started_from_one = origin == "prediction" or (not origin and row.saw_model and offered)
        if started_from_one and is_as_offered:
            row.prefilled.add(name)
        if row.saw_model and not (origin or predicted):
            row.doubt = _STARTED_FROM_UNKNOWN
        row.saw_model |= origin.startswith("prediction")
    author, editor = (_user_id(annotation.get(key)) for key in ("completed_by", "updated_by"))
    if author and editor and author != editor:
        row.doubt = _EDITED_BY_ANOTHER
    row.cells[ANNOTATOR] = _annotator(annotation)
    row.cells[ANNOTATION] = _as_cell(annotation.get("id"))
    for name in ("created_at", "updated_at", "lead_time"):
        row.cells[name] = _as_cell(annotation.get(name))
    return row


def _chosen(result: dict[str, Any]) -> list[str]:
    """What a Choices, Taxonomy, Rating or Number tag says of the whole image."""
    value = result.get("value") or {}
    if _is_of_a_region(value):
        return []
    return [str(each) for each in values_in(value)]


def _is_of_a_region(value: object) -> bool:
    return isinstance(value, dict) and bool(_OF_A_REGION & value.keys())


def holds_regions(cell: str) -> bool:
    """Return whether a cell of a CSV or JSON-MIN export lists regions that somebody drew."""
    with suppress(ValueError, RecursionError):
        return cell.startswith("[{") and any(map(_is_of_a_region, json.loads(cell)))
    return False


def values_in(value: dict[str, Any]) -> list[object]:
    """Those of a result's `value`. A nested choice is a path, whose last step counts."""
    for tag in ("choices", "taxonomy"):
        if isinstance(value.get(tag), list):
            return [each[-1] if each and isinstance(each, list) else each for each in value[tag]]
    return [value[tag] for tag in ("rating", "number") if value.get(tag) is not None]


def _user_id(user: object) -> object:
    return user.get("id") if isinstance(user, dict) else user


def _annotator(annotation: dict[str, Any]) -> str:
    """Their email, if the export has it; else their number."""
    who = annotation.get("completed_by")
    if isinstance(who, dict):
        full_name = f"{who.get('first_name') or ''} {who.get('last_name') or ''}".strip()
        return _as_cell(who.get("email") or full_name or who.get("id"))
    email = re.search(r"[^\s,]+@[^\s,]+", annotation.get("created_username") or "")
    return email[0] if email else _as_cell(who)


def listed_in(cell: str) -> list[str] | None:
    """The values of a cell that is written as JSON or as a Python list; None for any other."""
    if not cell.startswith(("[", "{")):
        return None
    try:
        parsed = ast.literal_eval(cell) if cell.startswith("['") else json.loads(cell)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return None
    values: list[object] = []
    for each in parsed if isinstance(parsed, list) else [parsed]:
        if isinstance(each, dict) and values_in(each):
            values += values_in(each)
        elif isinstance(each, str):
            values.append(each)
        else:
            return None
    return [clean(str(value)) for value in values]
