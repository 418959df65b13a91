"""Setting a question's condition, and refusing the edits that would change one by the way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ecbm_core.errors import SchemaError
from ecbm_core.records.conditions import Dependence, check_conditions, dependences_of
from ecbm_core.records.form import Form
from ecbm_core.records.questions import OnlyIf, Question, label_of


def condition_from(only_if: Mapping[str, Sequence[str]]) -> OnlyIf | None:
    """Return a condition as it is written in a form file: one question, with some of its values."""
    if len(only_if) > 1 or not all(only_if.values()):
        raise SchemaError("A condition names one question, and at least one of its values.")
    return next((OnlyIf(name, tuple(values)) for name, values in only_if.items()), None)


def check_usable(form: Form) -> None:
    """Raise a SchemaError unless each condition of a question that is asked can be met."""
    check_conditions(form)
    for child in form.everything:
        if not child.only_if or not (child.name in form.own or child.name in form.numbers):
            continue
        parent = form.question_by_id[int(child.only_if.question)]
        if not child.retired and (parent.retired or _are_retired(dependences_of(form)[child.name])):
            raise SchemaError(
                f"“{_title(child)}” could never be asked, since it applies only when "
                f"“{_title(parent)}” has an answer that would be retired. First change its "
                "condition, or retire it too."
            )


def _are_retired(condition: Dependence) -> bool:
    return all(each.retired for each in condition.parent.values if each.name in condition.values)


def check_merge(before: Form, after: Form) -> None:
    """Raise a SchemaError if a merge makes a question apply to other cases than it did."""
    for name, now in dependences_of(after).items():
        was = dependences_of(before).get(name)
        if was and any(
            was.is_on[v.id] != now.is_on[after.remaining[v.id]] for v in was.parent.values
        ):
            raise SchemaError(
                f"“{_title(was.child)}” applies only if {was.in_words()}, and this merge would "
                "change which cases those are. First change its condition."
            )


def after_unmerge(before: Form, after: Form) -> Form:
    """Return a form in which a value that has been parted from another still switches on what the
    two did together."""

    def kept(child: Question) -> Question:
        was, now = (dependences_of(each).get(child.name) for each in (before, after))
        if not (was and now):
            return child
        on = (v.id for v in now.parent.values if was.is_on[before.remaining[v.id]])
        return replace(child, only_if=OnlyIf(now.parent.id, tuple(on)))

    return Form(map(kept, after.everything), after.edition)


def check_alike(form: Form, source: Question, target: Question) -> None:
    """Raise a SchemaError unless two questions that are to be merged apply to the same cases."""
    conditions = [dependences_of(form).get(each.name) for each in (source, target)]
    one, other = (each and (each.parent.id, each.values) for each in conditions)
    if one != other:
        raise SchemaError("These two apply to different cases. First give them the same condition.")


def _title(question: Question) -> str:
    return label_of(question.asked_as)
