"""A form's questions as a model holds them. `form.of_schema` goes the other way."""

from functools import lru_cache

from ecbm_core.data.kinds import condition_among
from ecbm_core.errors import SchemaError
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS
from ecbm_core.schema import NO_CLASSES, YES_NO, Concept, Condition, Schema


@lru_cache(maxsize=16)
def schema_of(form: Form) -> Schema:
    """Return the questions that have two values or more, with their kinds. A number is none of
    them. Raise a SchemaError if that leaves nothing."""
    values = {question.name: question.value_names for question in form if len(question.values) > 1}
    if not values:
        raise SchemaError("The form has no question with values, so there is nothing to learn.")
    conditions = {
        name: Condition(question=each.parent.name, values=each.values)
        for name, each in dependences_of(form.whole).items()
        if each.values
    }
    concepts = tuple(
        Concept(
            name=question.name,
            values=question.value_names,
            group=question.group,
            ordered=question.ordered,
            only_if=condition_among(question.name, conditions, values),
            is_outcome=question.is_outcome,
            is_tick=question.is_tick and question.value_names == YES_NO,
        )
        for question in form.concepts
        if question.name in values
    )
    return Schema(
        concepts=concepts,
        classes=values.get(CLASS, NO_CLASSES),
        class_is_ordered=CLASS in values and form.by_name[CLASS].ordered,
        class_is_outcome=CLASS in values and form.by_name[CLASS].is_outcome,
    )
