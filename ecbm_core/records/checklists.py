"""Groups of yes/no concepts that are shown as one line each, such as `Breast colour: yellow`: the
ticks of a question of several values, and in a long form any such group."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ecbm_core.records.form import Form
from ecbm_core.records.questions import YES, Question
from ecbm_core.schema import YES_NO, readable, sentence_case

_SHORT_FORM = 16  # concepts; so many fit on a laptop's screen with a row each


class Checklist(NamedTuple):
    """A group whose concepts are all yes/no. Any number of them may be present."""

    label: str
    members: tuple[Question, ...]

    def present(self, values: Mapping[str, str | None]) -> list[Question]:
        """Return the members that `values`, keyed by question name, gives as `yes`."""
        return [member for member in self.members if values.get(member.name) == YES]


def group_label(group: str) -> str:
    """Return a group's name as pages show it."""
    return sentence_case(readable(group))


def name_within_group(question: Question) -> str:
    """Return a concept's name without its group's: `blue` for `wing_color::blue`."""
    return readable(question.name_in_group)


@lru_cache(maxsize=16)
def checklists_of(questions: Form) -> dict[str, Checklist]:
    """Return each concept's checklist, by the concept's name."""
    is_long = len(questions.concepts) > _SHORT_FORM
    groups = defaultdict(list)
    for question in questions.concepts:
        if question.group and (is_long or question.is_tick):
            groups[question.group].append(question)
    checklists = [
        Checklist(group_label(group), tuple(members))
        for group, members in groups.items()
        if all(member.value_names == YES_NO for member in members)
    ]
    return {member.name: checklist for checklist in checklists for member in checklist.members}


def title_and_value(questions: Form, name: str, value: str) -> tuple[str, str]:
    """Return a concept and its value as people say them: (`Wing color`, `not blue`) for a member
    of a checklist, and else the concept's label and the value."""
    question = questions.by_name[name]
    checklist = checklists_of(questions).get(name)
    if checklist is None:
        return question.label, value
    member = name_within_group(question)
    return checklist.label, member if value == YES else f"not {member}"
