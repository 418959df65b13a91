"""A study in a project of tests/support/projects.py, and its readers at their pages."""

from ecbm_core.review.actions import perform
from ecbm_core.store.settings import Design
from ecbm_core.studies import lifecycle
from ecbm_core.studies.owners import Person
from tests.support.projects import action

OWNER = Person("olga")


def start_study(project, by=OWNER, **design):
    """Unless the design says otherwise: ann and bob answer the class of every case, blind."""
    usual = {"mode": "blind", "readers": ("ann", "bob"), "required": ("",)}
    design = usual | design
    design["required"] = [project.record().questions.find(name).id for name in design["required"]]
    return lifecycle.assign(project, Design(**design), by)


def cases_of(project, reader):
    """In their order."""
    return [each.case_number for each in project.assignments.page(reader, 1, limit=-1, offset=0)]


def position_of(project, reader, case):
    return next(
        each.position for each in project.assignments.of_case(case) if each.reviewer == reader
    )


def read(work, reader, kind, case, reading=1, **fields):
    """As the Review page sends it."""
    fields.setdefault("saw_model", True)
    sent = action(kind, position_of(work.project, reader, case), reader, reading=reading, **fields)
    return perform(work.predictions, sent, Person(reader))


def finish(work, reader, case, value, reading=1, seconds=1):
    read(work, reader, "answer", case, reading, question="", value=value, seconds=seconds)
    read(work, reader, "finish", case, reading)
