"""A question of several values as people edit it: one question, whose values are its ticks.

A form holds a yes/no question for each value. `joined` makes one question of them, which is edited
like any other, and `parted` turns the result back into ticks with the ids that they had.
"""

from collections.abc import Sequence
from dataclasses import replace

from ecbm_core.records.form import Form
from ecbm_core.records.questions import FormerName, Question, Value, tick


def questions_in(form: Form) -> list[Question]:
    """Return a form's questions of every kind, with each set of ticks joined into one."""
    firsts = {each.asked_as: each for each in form.everything}
    return [joined(form.ticks[name]) if each.is_tick else each for name, each in firsts.items()]


def joined(ticks: Sequence[Question]) -> Question:
    """Return the question that these ticks make. Each of its values has its tick's id."""
    name, is_retired = ticks[0].asked_as, all(each.retired for each in ticks)
    former: dict[FormerName, None] = {}
    values = []
    for each in ticks:
        own = []
        for old, until in each.former:
            question_name, _, value_name = old.partition("::")
            if question_name != name:
                former[FormerName(question_name, until)] = None
            if value_name != each.name_in_group:
                own.append(FormerName(value_name, until))
        value = replace(each.values[-1], name=each.name_in_group, id=each.id, former=tuple(own))
        values.append(replace(value, retired=each.retired and not is_retired))
    return replace(
        ticks[0],
        name=name,
        values=tuple(values),
        id=min(each.id for each in ticks),
        group=None,
        retired=is_retired,
        former=tuple(former),
    )


def parted(question: Question, form: Form) -> list[Question]:
    """Return the ticks of a joined question of this form, after it has been edited."""

    def tick_of(value: Value) -> Question:
        new = tick(question.name, value.name)
        old = form.question_by_id.get(value.id, new)
        no, yes = old.values
        return replace(
            old,
            name=new.name,
            group=new.group,
            values=(no, replace(yes, examples=value.examples)),
            former=old.former + (FormerName(old.name, form.edition),) * (old.name != new.name),
            retired=question.retired or value.retired,
            definition=question.definition,
            only_if=question.only_if,
            is_outcome=question.is_outcome,
        )

    return list(map(tick_of, question.values))
