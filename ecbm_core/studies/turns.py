"""Which reading of a case a person is at, in a project with a study."""

from dataclasses import dataclass, replace

from ecbm_core.errors import DataError, MissingError
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.clock import now
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.form import Form
from ecbm_core.records.questions import Question, label_of
from ecbm_core.records.reviews import AFTER_THE_STUDY, Assignment, Review
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import Design
from ecbm_core.studies.dealing import LOWEST_POSITION


@dataclass(frozen=True)
class Turn:
    """A reader at one of their cases: at its first unfinished reading, or else at its last."""

    design: Design
    assignment: Assignment
    place: int  # in their order, from 1
    is_waiting: bool = False  # for the end of a washout, during which the case is closed

    def check_open(self) -> None:
        if self.is_waiting:
            raise MissingError("You have read this case blind. It opens again after the washout.")

    def own_review(self, project: ProjectStore) -> Review:
        """Return what this reader sees of their work on the case. After a washout, that is nothing
        of the blind reading."""
        reader, reading = self.assignment.reviewer, self.assignment.reading
        stored = project.reviews.stored(self.assignment.case_number)
        latest = {each.reviewer: each for each in stored}.get(reader)
        has_washout = self.design.has_washout
        if latest is None or self.is_waiting or (has_washout and latest.reading < reading):
            return Review(reader, reading=reading)
        seen = {k: a for k, a in latest.answers.items() if not (has_washout and a.reason == "kept")}
        return replace(latest, reading=reading, answers=seen).named(project.record().questions)

    @property
    def shows_model(self) -> bool:
        return self.design.mode == "assisted" or self.assignment.reading > 1

    def as_shown(self, case: CaseRecord) -> CaseRecord:
        """Return a case less what this reader must not see. Its number is for the store, and is
        never sent."""
        is_hidden = self.design.hides_names
        return CaseRecord(
            number=case.number,
            image=case.image,
            box=case.box,
            further_views=case.further_views,
            added="",
            name=f"Case {self.place}" if is_hidden else case.name,
            group=None if is_hidden else case.group,
        )

    def required(self, asked: Form) -> list[Question]:
        listed = self.design.required_among(asked) or asked.everything
        names = {question.asked_as for question in listed}
        for each in reversed(dependences_of(asked).values()):  # or nothing would say if it applies
            if each.child.asked_as in names:
                names.add(each.parent.asked_as)
        return [q for q in asked.everything if q.asked_as in names and not q.is_outcome]

    def unanswered(self, asked: Form, review: Review) -> list[Question]:
        return unanswered(self.required(asked), asked, review)


def unanswered(required: list[Question], asked: Form, review: Review) -> list[Question]:
    """Return those of some questions that apply, going by a person's answers, and have none."""
    done = {*review.answers, *review.measurements}
    for name, each in dependences_of(asked).items():
        is_hidden = each.parent.is_outcome  # from a reader, who must not infer it
        if not is_hidden and review.values.get(each.parent.name) not in each.values:
            done.add(name)
    return [] if review.is_empty else [each for each in required if each.name not in done]


def own(project: ProjectStore, case: int, person: str) -> list[Assignment]:
    """Return a person's assigned readings of a case."""
    return [each for each in project.assignments.of_case(case) if each.reviewer == person]


def washed_out(design: Design) -> str:
    """Return the time by which a blind reading must have been finished for its second to be due."""
    return now(seconds_ago=design.washout_days * 24 * 3600)


def turn_on(project: ProjectStore, design: Design, reader: str, case: int | None) -> Turn:
    theirs = own(project, case, reader) if case else []
    if not theirs:
        raise MissingError("This case is not among those that the study gives you.")
    present = next((each for each in theirs if not each.finished), theirs[-1])
    place = project.assignments.place(reader, present.position)
    finished = design.has_washout and theirs[0].finished
    if finished and (finished > washed_out(design) or has_blind_readings_left(project, reader)):
        return Turn(design, theirs[0], place, is_waiting=True)
    return Turn(design, present, place)


def has_blind_readings_left(project: ProjectStore, reader: str) -> bool:
    return bool(project.assignments.in_order(reader, 1, unfinished=True, limit=1))


def turn_at(project: ProjectStore, design: Design, reader: str, position: int) -> Turn:
    return turn_on(project, design, reader, project.assignments.case_at(reader, position))


def case_number(project: ProjectStore, person: str, given: int) -> int:
    """Return the number of the case that a tab names. A tab may still know a case by its position,
    from when this person was blind."""
    if given < LOWEST_POSITION:
        return given
    return project.assignments.case_at(person, given) or 0


def reading_outside(project: ProjectStore, person: str, case: int) -> int:
    """Return the reading under which to store what is said outside an assigned one. In a study,
    whoever says it could see the others' answers, so it must leave the study's figures as they
    were."""
    design = project.study.design()
    could_see = design.unblinded or design.role_of(person)
    return AFTER_THE_STUDY if design.readers and (could_see or own(project, case, person)) else 1


def record(
    project: ProjectStore,
    turn: Turn,
    asked: Form,
    *,
    seconds: float | None,
    finished: str | None = None,
) -> None:
    """Add the time of a reader's action to their assignment, and note whether it is finished.
    Taking an answer back opens it again."""
    assignment = turn.assignment
    missing = turn.unanswered(asked, turn.own_review(project))
    project.assignments.save(
        replace(
            assignment,
            seconds=round((assignment.seconds or 0) + (seconds or 0), 3),
            finished=None if missing else assignment.finished or finished,
        )
    )


def check_complete(turn: Turn, asked: Form, review: Review) -> None:
    if missing := turn.unanswered(asked, review):
        names = list(dict.fromkeys(label_of(question.asked_as) for question in missing))
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        raise DataError(f"Still to answer: {', '.join(names[:5])}{more}.")
