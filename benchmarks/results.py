"""What a benchmark returns. The docs get its figures; only the console speaks of its targets."""

import re
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs" / "development"


@dataclass(frozen=True)
class Target:
    relation: str  # to the limit, in words
    limit: float
    is_met_by: Callable[[float], bool]


def at_least(limit: float) -> Target:
    return Target("at least", limit, lambda measured: measured >= limit)


def at_most(limit: float) -> Target:
    return Target("at most", limit, lambda measured: measured <= limit)


def below(limit: float) -> Target:
    return Target("below", limit, lambda measured: measured < limit)


@dataclass(frozen=True)
class Measurement:
    what: str
    measured: float
    _: KW_ONLY
    form: str = ".2f"  # how to format `measured`
    detail: str = ""  # follows it in brackets
    target: Target | None = None

    def figure(self) -> str:
        number = format(self.measured, self.form)
        return f"{number} ({self.detail})" if self.detail else number

    def miss(self) -> str | None:
        """A sentence, if there is a target and it was missed."""
        if self.target is None or self.target.is_met_by(self.measured):
            return None
        limit = format(self.target.limit, self.form)
        return f"{self.what} is {self.figure()}, and should be {self.target.relation} {limit}."


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        rule = ["---"] * len(self.header)
        return "\n".join(f"| {' | '.join(cells)} |" for cells in (self.header, rule, *self.rows))


@dataclass(frozen=True)
class Result:
    measurements: Sequence[Measurement] = ()
    tables: Sequence[Table] = ()  # further figures, shown below the measurements
    faults: Sequence[str] = ()  # sentences about failed checks that are not numbers

    def markdown(self) -> str:
        """The figures, without their targets."""
        tables = list(self.tables)
        if self.measurements:
            rows = [[each.what, each.figure()] for each in self.measurements]
            tables.insert(0, Table(["", "Measured"], rows))
        return "\n\n".join(table.markdown() for table in tables)

    def misses(self) -> list[str]:
        sentences = [each.miss() for each in self.measurements]
        return [sentence for sentence in sentences if sentence] + list(self.faults)


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def write_block(name: str, text: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->` in the docs."""
    block = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    for path in DOCS.parent.rglob("*.md"):
        page, found = block.subn(lambda _: f"{text}\n", path.read_text("utf-8"))
        if found:
            path.write_text(page, "utf-8")
            return
    raise LookupError(f"No page in {DOCS.parent} has a block for '{name}'. Add its two markers.")
