"""A benchmark's result is Markdown, which can replace its block in docs/benchmarks.md."""

import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def target(
    what: str, value: float, sign: str, limit: float, form: str = ".2f", detail: str = ""
) -> list[str]:
    """A row for `targets`. `sign` is ≤, ≥ or <."""
    met = {"≤": value <= limit, "≥": value >= limit, "<": value < limit}[sign]
    measured = f"{value:{form}}" + (f" ({detail})" if detail else "")
    return [what, measured, f"{sign} {limit:{form}}", "yes" if met else "**no**"]


def targets(rows: Iterable[Sequence[object]]) -> str:
    return table(["", "Measured", "Target", "Met"], rows)


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def write_block(name: str, text: str) -> None:
    path = DOCS / "benchmarks.md"
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    path.write_text(
        pattern.sub(lambda m: f"{m[1]}{text}\n{m[2]}", path.read_text("utf-8")), "utf-8"
    )
