"""One patient's or slide's count, as the page, the PDF and `ecbm count` all show it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ecbm_core.evaluation.counts import Differential, differential
from ecbm_core.model.manifest import Counting
from ecbm_core.printing.blocks import (
    Block,
    Cell,
    Column,
    Heading,
    Paragraph,
    Table,
    percentage,
    rounded,
)
from ecbm_core.records.clock import now
from ecbm_core.records.questions import ARTEFACT
from ecbm_core.storage.recent import cached_property

_USUAL_TOTAL = 100  # for a differential count
_MOST_NAMED = 8
EMPTY = "No cell found"
UNFAMILIAR = (
    "These images are unlike those that the model was trained on. Its own accuracy figures don't "
    "apply to them."
)


class Counted(NamedTuple):
    """What a count needs to know of a case."""

    image: str  # its name
    name: str  # of its class
    is_checked: bool = False  # a person gave, accepted or adjudicated that class
    is_doubtful: bool = False  # nobody has, and the model warns about it


class LeftOut(NamedTuple):
    """Cells, fields or files that are in no row of a count, for one reason."""

    why: str
    names: Sequence[str]  # of the file of each
    unnamed: int = 0  # how many more there are

    @property
    def size(self) -> int:
        return len(self.names) + self.unnamed

    def in_full(self) -> str:
        names = [name + f" (×{n})" * (n > 1) for name, n in Counter(self.names).items()]
        names += [f"{self.unnamed:,} more"] if self.unnamed else []
        return f"{self.why} ({self.size:,}): {', '.join(names)}."


def _listed(people: Sequence[str]) -> str:
    more = f" and {len(people) - _MOST_NAMED} more" if len(people) > _MOST_NAMED else ""
    return ", ".join(people[:_MOST_NAMED]) + more


@dataclass(frozen=True)
class Count:
    title: str
    classes: Sequence[str]
    cases: Sequence[Counted]
    rules: Counting
    model: str = ""  # its name and version
    checkers: Sequence[str] = ()
    cautions: Sequence[str] = ()
    scale: str = ""  # in words
    images: int = 0  # with those that gave no case
    # For each image in which a cell could be missed, who has found none missing.
    fields: Sequence[Collection[str]] = ()
    left_out: Sequence[LeftOut] = ()

    @cached_property
    def figures(self) -> Differential:
        found = Counter(case.name for case in self.cases)
        counts = dict.fromkeys(self.classes, 0) | found
        artefacts = [name for name in counts if name.casefold() == ARTEFACT.casefold()]
        left_out = (*self.rules.left_out, *artefacts)
        return differential(counts, self.rules.model_copy(update={"left_out": left_out}))

    @property
    def checked(self) -> int:
        return sum(case.is_checked for case in self.cases)

    def table(self) -> Table:
        """Return the count as a table, with the classes of the total first."""
        figures, total = self.figures, self.rules.total
        checked = Counter(case.name for case in self.cases if case.is_checked)
        share: dict[str, Cell] = {name: percentage(f) for name, f in figures.shares.items()}
        for name, figure in figures.per_hundred.items():
            share[name] = rounded(figure, 1, unit=" per 100")
        share |= {name: None for name in figures.counts if name not in share}
        rows = [[name, figures.counts[name], share[name], checked[name]] for name in share]
        columns = [
            Column("Class"),
            Column("Count"),
            Column(f"Of the {total}", "95% interval"),
            Column("Checked by a person"),
        ]
        note = "The intervals allow for how few were counted, not for wrong classes."
        if apart := [name for name in share if name not in figures.shares]:
            note = f"Not among the {total}: {', '.join(apart)}. {note}"
        if self.rules.note:
            note = f"{note} {self.rules.note}"
        return Table("count", f"Total of {total}: {figures.total:,}", columns, rows, note=note)

    def checking(self) -> str:
        if not self.checked:
            return "Nobody has checked this count. Every class is the model's."
        who = _listed(self.checkers)
        rest = "" if self.checked == len(self.cases) else " The rest are the model's."
        return f"A person checked {self.checked:,} of {len(self.cases):,} ({who}).{rest}"

    @property
    def checked_fields(self) -> int:
        return sum(map(bool, self.fields))

    def field_checking(self) -> str:
        """Return how far people have looked for missed cells; nothing where none can be missed."""
        if not self.fields:
            return ""
        who = _listed(sorted(set[str]().union(*self.fields)))
        fields = f"{len(self.fields):,} field{'' if len(self.fields) == 1 else 's'}"
        said = f"A person checked {self.checked_fields:,} of {fields} for missed cells"
        return f"{said} ({who})." if who else f"{said}."

    def warnings(self) -> list[str]:
        notes = list(self.cautions)
        if unchecked := len(self.fields) - self.checked_fields:
            notes.append(f"Cells may be missing. Fields that nobody has checked: {unchecked:,}.")
        notes += [f"{each.why}, so left out: {each.size:,}." for each in self.left_out]
        if doubtful := sum(case.is_doubtful for case in self.cases):
            notes.append(f"Doubted by the model, and not yet checked: {doubtful:,}.")
        if self.rules.caution and self.checked < len(self.cases):
            notes.append(self.rules.caution)
        if self.rules.per_hundred and self.figures.total < _USUAL_TOTAL:
            notes.append(f"Fewer than {_USUAL_TOTAL} {self.rules.total} were counted.")
        return notes

    def everything_left_out(self) -> list[LeftOut]:
        """Return `left_out`, and then the artefacts."""
        rejected = [c.image for c in self.cases if c.name.casefold() == ARTEFACT.casefold()]
        return [*self.left_out, *([LeftOut("Artefacts", rejected)] if rejected else [])]

    def to_pdf(self) -> bytes:
        from ecbm_core.printing.typeset import document  # loads its fonts

        about = f"From {self.images:,} image{'' if self.images == 1 else 's'}."
        about += f" Model {self.model}." if self.model else ""
        blocks: list[Block] = [Paragraph(warning, "warning") for warning in self.warnings()]
        checking = filter(None, [self.checking(), self.field_checking(), self.scale])
        blocks += [self.table(), *map(Paragraph, checking)]
        if left_out := self.everything_left_out():
            blocks += [Heading("Left out"), *(Paragraph(x.in_full(), "small") for x in left_out)]
        return document(self.title, f"{about} Printed {now()[:16].replace('T', ' ')} UTC.", blocks)
