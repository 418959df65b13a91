"""What a person does to an image's boxes: adding and moving one, and saying that none is missing.

Each is an entry in the log of the cases, whose `value` is a box as `left,top,right,bottom`:

| `action` | The person | `value` |
| --- | --- | --- |
| `draw_box` | drew the case's box | that box |
| `point_box` | clicked in its middle, so its size is a guess | that box |
| `move_box` | drew it again | the box before |
| `check_field` | found nothing missing in its image | its box at that time, if it had one |
| `uncheck_field` | took that back | the same |

A box is rejected by answering that it is an artefact.
"""

from dataclasses import replace

from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box
from ecbm_core.intake import regions
from ecbm_core.records.cases import ADDING_A_BOX, CHECKING_A_FIELD, MOVING_A_BOX, CaseRecord
from ecbm_core.records.reviews import LogEntry
from ecbm_core.store.project import ProjectStore

_CHECKED, _UNCHECKED = CHECKING_A_FIELD


class FieldEditor:
    """Makes one person's change, within a transaction."""

    def __init__(self, project: ProjectStore, reviewer: str, key: str, at: str) -> None:
        self._project = project
        self._entry = LogEntry(reviewer, at, "", key=key)

    def _log(self, case: CaseRecord, action: str) -> None:
        box = ",".join(map(str, case.box)) if case.box else None
        self._project.reviews.append_to_log(
            case.number, replace(self._entry, action=action, value=box)
        )

    def add_box(self, beside: CaseRecord, box: Box | None, *, is_pointed: bool) -> CaseRecord:
        is_new = self._project.cases.at(beside.image, box) is None
        case = regions.draw(self._project, beside, box)
        if is_new:
            self._log(case, ADDING_A_BOX[is_pointed])
        return case

    def move_box(self, case: CaseRecord, box: Box | None) -> None:
        regions.move(self._project, case, box, self._entry.reviewer)
        self._log(case, MOVING_A_BOX)

    def remove_box(self, case: CaseRecord) -> None:
        """Take back a box that this person added. An image's only case becomes an empty field."""
        project, reviewer = self._project, self._entry.reviewer
        log = project.reviews.log(case.number)
        if not any(each.action in ADDING_A_BOX and each.reviewer == reviewer for each in log):
            raise DataError("Only whoever added a box can take it back. Mark it as an artefact.")
        reviews = project.reviews.stored(case.number)
        is_answered = any(each.says_anything for each in reviews)
        if is_answered or project.adjudications.of_case(case.number):
            raise DataError("It has been answered since. Mark it as an artefact.")
        if project.assignments.of_case(case.number):
            raise DataError("A study has given it to its readers. Mark it as an artefact.")
        if len(project.cases.of_image(case.image)) > 1:
            project.cases.delete(case.number)
        else:
            project.cases.save(replace(case, box=None, origin="empty"))
            for review in reviews:  # or a redo would bring back an answer about the box
                project.reviews.delete(case.number, review)

    def check(self, image: str, *, is_checked: bool) -> None:
        for case in self._project.cases.of_image(image):
            self._log(case, _CHECKED if is_checked else _UNCHECKED)


def has_boxes(project: ProjectStore) -> bool:
    """Return whether people have drawn any of a project's regions, or a finder has found any."""
    return len(project.cases.from_origins(("drawn", "found"))) > 0
