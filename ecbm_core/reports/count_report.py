"""One patient's or slide's count, as the page, the one-page PDF and `ecbm count` all show it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ecbm_core.evaluation.counts import Differential, differential
from ecbm_core.model.manifest import Counting
from ecbm_core.printing.blocks import Block, Cell, Column, Paragraph, Table, percentage, rounded
from ecbm_core.records.clock import now
from ecbm_core.records.questions import ARTEFACT
from ecbm_core.storage.recent import cached_property

_USUAL_TOTAL = 100  # for a differential count
_MOST_NAMED = 8
UNFAMILIAR = (
    "These images are unlike those that the model was trained on. Its own accuracy figures don't "
    "apply to them."
)


class Counted(NamedTuple):
    """What a count needs to know of a case."""

    image: str
    name: str  # of its class
    is_checked: bool = False  # a person gave, accepted or adjudicated that class
    is_doubtful: bool = False  # nobody has, and the model warns about it


@dataclass(frozen=True)
class Count:
    title: str
    classes: Sequence[str]
    cases: Sequence[Counted]
    rules: Counting
    model: str = ""  # its name and version
    checkers: Sequence[str] = ()
    cautions: Sequence[str] = ()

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
        who = ", ".join(self.checkers[:_MOST_NAMED])
        if len(self.checkers) > _MOST_NAMED:
            who += f" and {len(self.checkers) - _MOST_NAMED} more"
        rest = "" if self.checked == len(self.cases) else " The rest are the model's."
        return f"A person checked {self.checked:,} of {len(self.cases):,} ({who}).{rest}"

    def warnings(self) -> list[str]:
        notes = list(self.cautions)
        if doubtful := sum(case.is_doubtful for case in self.cases):
            notes.append(f"Doubted by the model, and not yet checked: {doubtful:,}.")
        if self.rules.caution and self.checked < len(self.cases):
            notes.append(self.rules.caution)
        if self.rules.per_hundred and self.figures.total < _USUAL_TOTAL:
            notes.append(f"Fewer than {_USUAL_TOTAL} {self.rules.total} were counted.")
        return notes

    def to_pdf(self) -> bytes:
        from ecbm_core.printing.typeset import document  # loads its fonts

        images = len({case.image for case in self.cases})
        about = f"From {images:,} image{'' if images == 1 else 's'}."
        about += f" Model {self.model}." if self.model else ""
        blocks: list[Block] = [Paragraph(warning, "warning") for warning in self.warnings()]
        blocks += [self.table(), Paragraph(self.checking())]
        return document(self.title, f"{about} Printed {now()[:16].replace('T', ' ')} UTC.", blocks)
