"""What a study's blind reader is sent in place of the queue: their own cases, in their own order.

Nothing here depends on a prediction, a reference label or anybody else's answer.
"""

from datetime import datetime, timedelta
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from ecbm_core.images.boxes import Box
from ecbm_core.records.labels import NO_LABEL
from ecbm_core.records.questions import CLASS
from ecbm_core.records.reviews import Assignment, Label
from ecbm_core.review.actions import CaseRef
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import Design
from ecbm_core.studies import turns

_MOST_PASSED_OVER = 500


class ShownLabel(TypedDict):
    value: str | None
    source: str
    probability: float | None


def shown_label(label: Label) -> ShownLabel:
    return {"value": label.value, "source": label.source, "probability": label.probability}


class NothingToRead(TypedDict):
    title: str
    text: str


class Card(TypedDict):
    ref: CaseRef
    name: str
    isRegion: bool
    group: str | None
    heldOut: bool
    crop: Box | None  # a reviewer's, which its picture shows
    shownClass: ShownLabel
    uncertain: bool
    waiting: bool
    statuses: list[str]
    warnings: list[str]


_Counts = dict[str, int]
FilterCounts = TypedDict(
    "FilterCounts",
    {
        "status": _Counts,
        "class": _Counts,
        "split": _Counts,
        "warning": _Counts,
        "assigned": _Counts,
    },
)


class Cards(TypedDict):
    cards: list[Card]
    matching: int
    cases: int
    counts: FilterCounts
    forReader: NotRequired[NothingToRead]


class Found(NamedTuple):
    position: int | None
    passed_over: list[str]  # the names of cases whose image is missing


class Reader:
    def __init__(self, project: ProjectStore, design: Design, name: str) -> None:
        self._project = project
        self._design = design
        self._name = name
        tallies = project.assignments.tallies(name)
        # With a washout, the blind readings are a job of their own, and come first.
        is_blind_due = design.has_washout and turns.has_blind_readings_left(project, name)
        self._reading = 1 if is_blind_due else design.readings
        last = [each for each in tallies if each.reading == self._reading]
        self.assigned = sum(each.assigned for each in last)
        self.finished = sum(each.finished for each in last)

    def _turn(self, assignment: Assignment) -> turns.Turn:
        return turns.turn_on(self._project, self._design, self._name, assignment.case_number)

    def following(self, after: int, *, unfinished: bool) -> Found:
        """The case after this position, going round."""
        project = self._project
        passed_over: list[str] = []
        for each in project.assignments.in_order(
            self._name,
            self._reading,
            after=after,
            unfinished=unfinished or self._reading < self._design.readings,
            due=turns.washed_out(self._design) if self._design.has_washout else "",
            limit=_MOST_PASSED_OVER,
        ):
            case = project.cases.get(each.case_number)
            if project.pictures.is_whole(case.image):
                return Found(each.position, passed_over)
            passed_over.append(self._turn(each).as_shown(case).name)
        return Found(None, passed_over)

    def image_at(self, position: int) -> str:
        number = self._project.assignments.case_at(self._name, position)
        return self._project.cases.get(number or 0).image

    def _next_due(self) -> datetime | None:
        """Return when the next washout ends, if no second reading is due already."""
        first = self._reading > 1 and self._project.assignments.first_to_read_again(self._name)
        if not (first and self._design.has_washout and first > turns.washed_out(self._design)):
            return None
        return (datetime.fromisoformat(first) + timedelta(self._design.washout_days)).astimezone()

    def nothing_to_read(self) -> NothingToRead:
        """What to tell them when no case is waiting."""
        readers, owners = (", ".join(each) for each in (self._design.readers, self._design.owners))
        if not self._name:
            title = "This project is a reader study"
            text = "Press “Give your name” above, and you get the cases that are yours."
        elif not self.assigned:
            title = f"This study has no cases for “{self._name}”"
            text = f"Its readers are: {readers}. If you should be among them, ask {owners}."
        elif due := self._next_due():
            title = f"Your next reading, with the model, opens on {due:%d %B %Y at %H:%M}"
            text = f"The study waits {self._design.washout_days} days, so that you forget the case."
        elif self.finished < self.assigned:
            title = "The images of your remaining cases are missing"
            text = f"Ask {owners} to add them again."
        else:
            title = f"You have finished all your cases: {self.assigned:,}"
            text = "Thank you. Cases leads back to any of them until the study ends."
        return {"title": title, "text": text}

    def listing(self, page: int, size: int) -> Cards:
        listed = self._project.assignments.page(
            self._name, self._reading, limit=size, offset=page * size
        )
        statuses = {"open": self.assigned - self.finished, "finished": self.finished}
        return {
            "cards": [self._card(each) for each in listed],
            "matching": self.assigned,
            "cases": self.assigned,
            "counts": {"status": statuses, "class": {}, "split": {}, "warning": {}, "assigned": {}},
            "forReader": self.nothing_to_read(),
        }

    def _card(self, assignment: Assignment) -> Card:
        project = self._project
        turn = self._turn(assignment)
        case = turn.as_shown(project.cases.get(assignment.case_number))
        review = turn.own_review(project)
        own_class = review.values.get(CLASS)
        return {
            "ref": CaseRef(
                number=assignment.position, image=case.image[:16], views=len(case.views)
            ),
            "name": case.name,
            "isRegion": case.box is not None,
            "group": case.group,
            "heldOut": False,
            "crop": None,
            "shownClass": shown_label(Label(own_class, "yours") if own_class else NO_LABEL),
            "uncertain": False,
            "waiting": False,
            "statuses": ["finished" if assignment.finished else "open"]
            + ["flagged"] * review.flagged,
            "warnings": [],
        }
