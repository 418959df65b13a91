"""What an owner does to a reader study: start it, change it, and end it."""

from collections import defaultdict

from ecbm_core.errors import DataError
from ecbm_core.predictions import models
from ecbm_core.records.clock import now
from ecbm_core.records.names import spellings_of
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import Design
from ecbm_core.studies.dealing import Deal, deal
from ecbm_core.studies.owners import Person, as_owner, distinct_names

# What the report says of every reading must hold for the first ones too.
FIXED_ONCE_BEGUN = {
    "mode": "mode",
    "hides_names": "hiding of names",
    "seed": "seed",
    "washout_days": "washout period",
    "required": "questions to answer",
}
_CHOSEN = {"readers", "overlap", "shared_percent", "is_frozen", *FIXED_ONCE_BEGUN}


def assign(project: ProjectStore, wanted: Design, by: Person) -> Deal:
    """Start the study or change it, and deal every case again that its reader has not begun."""
    if not by.name:
        raise DataError("Give your name first. Whoever starts a study owns it.")
    with as_owner(project, by) as present:
        readers = distinct_names(project, wanted.readers)
        # They may be among the readers whom they have just named, under another spelling.
        owner = spellings_of(by.name, readers) or distinct_names(project, [by.name])
        design = present.model_copy(
            update={
                **wanted.model_dump(include=_CHOSEN),
                "readers": readers,
                "owners": present.owners + (() if present.has_owner(by.name) else tuple(owner)),
            }
        )
        _check_possible(project, design)
        if project.assignments.has_begun():
            _check_consistent(present, design)
        if model := models.current(project):
            models.take_up_successor(project, model)
        project.study.save_design(design)
        models.keep_if_frozen(project)
        return _deal(project, design)


def _check_possible(project: ProjectStore, design: Design) -> None:
    model = models.current(project)
    asked = project.record().questions.asked_with(model)
    if design.unblinded:
        raise DataError("This study has ended. Start a new project for another.")
    if not design.readers:
        raise DataError("Name at least one reader.")
    if design.overlap > len(design.readers):
        raise DataError(
            f"A case can't have {design.overlap} readers when the study has "
            f"{len(design.readers)}. Name more readers, or lower the number."
        )
    if not asked:
        raise DataError("Add the project's questions first.")
    if not project.cases.count():
        raise DataError("Add the project's images first.")
    if model is None and design.mode != "blind":
        raise DataError(
            "This project has no model to assist the readers. Let them read blind, or choose a "
            "model under Model > Library."
        )


def _check_consistent(present: Design, design: Design) -> None:
    """Raise if a new design can't take the place of one under which reading has begun."""
    for field, what in FIXED_ONCE_BEGUN.items():
        if getattr(present, field) != getattr(design, field):
            raise DataError(f"Reading has begun, so the {what} can't be changed.")
    if design.is_frozen and not present.is_frozen:
        raise DataError("Reading has begun, so it is too late to freeze the model for the study.")
    for name in design.readers:
        if design.blinds(name) and not present.blinds(name):
            raise DataError(f"{name} has been able to see the answers, and can't be a reader now.")


def _deal(project: ProjectStore, design: Design) -> Deal:
    begun = project.assignments.take_back_unread(staying=design.readers)
    in_order = sorted((each.position, each.reviewer) for kept in begun.values() for each in kept)
    reading = {
        case: [each.reviewer for each in kept if each.finished or each.reviewer in design.readers]
        for case, kept in begun.items()
    }
    # What somebody did to a case before the study is no reading of the study's.
    barred: dict[int, list[str]] = defaultdict(list)
    for reviewer in project.reviews.reviewers():
        if as_reader := spellings_of(reviewer, design.readers):
            for case in project.reviews.cases_of(reviewer).tolist():
                barred[case] += as_reader
    cases = project.cases.numbers().tolist()
    dealt = deal(design, cases, reading, barred, {name: last for last, name in in_order})
    project.assignments.add(dealt.new, design.readings)
    if not project.assignments.count_cases():
        raise DataError("These readers have worked on every case already. Name other readers.")
    return dealt


def call_off(project: ProjectStore, by: Person) -> None:
    """Make it an ordinary project again, before anybody has begun."""
    with as_owner(project, by) as design:
        if project.assignments.has_begun():
            raise DataError("Reading has begun, so the study can only be ended.")
        project.assignments.take_back_unread()
        project.study.save_design(
            Design(owners=design.owners, members=design.members, tied=design.tied)
        )


def end(project: ProjectStore, by: Person) -> None:
    """End a study for good: everybody sees everything, and the readings stay as they are."""
    with as_owner(project, by) as design:
        if design.is_running:
            others = [name for name in design.readers if not design.has_owner(name)]
            members = {name: design.role_of(name) for name in others}  # who stay in the project
            project.study.change(unblinded=now(), members=design.members | members)


def has_finished(project: ProjectStore, reader: str) -> bool:
    tallies = project.assignments.tallies(project.spelling(reader))
    return all(each.finished == each.assigned for each in tallies)


def unblind_self(project: ProjectStore, owner: Person) -> None:
    """Let an owner who is a reader too see everything. The others stay blind."""
    with as_owner(project, owner) as design:
        if not has_finished(project, owner.name):
            raise DataError("Finish your own cases first.")
        unblinded = dict.fromkeys([*design.unblinded_owners, project.spelling(owner.name)])
        project.study.change(unblinded_owners=tuple(unblinded))


def unfreeze(project: ProjectStore, by: Person) -> None:
    with as_owner(project, by):
        project.study.change(is_frozen=False)
