"""Carries the kinds of questions from one schema to another, and makes labels follow them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ecbm_core.schema import UNKNOWN, YES_NO, Array, Concept, Condition, Schema

# A question's name and one of its values -> the same in another schema; None if that lacks it.
# The class is named "".
Meaning = Callable[[str, str], tuple[str, str] | None]


def condition_among(
    name: str, conditions: Mapping[str, Condition | None], values: Mapping[str, Sequence[str]]
) -> Condition | None:
    """Return what is left of a concept's condition where the questions have only these `values`.
    If its parent is missing, it takes on that one's condition."""
    while only_if := conditions.get(name):
        name, own = only_if.question, values.get(only_if.question, ())
        if len(own) > 1 and (kept := tuple(value for value in own if value in only_if.values)):
            return Condition(question=name, values=kept)
    return None


def with_kinds(
    concepts: Sequence[Concept],
    classes: Sequence[str],
    *,
    like: Schema,
    meaning: Meaning = lambda name, value: (name, value),
) -> Schema:
    """Return a schema of these questions, with the kinds that they have in `like` in place of their
    own, as far as those fit the values that there are. One that `like` lacks is of no kind."""
    values = {"": tuple(classes)} | {concept.name: concept.values for concept in concepts}
    theirs = {"": like.classes} | {concept.name: concept.values for concept in like.concepts}
    own_name: dict[str, str] = {}  # by their name for a question
    meant: dict[str, dict[str, str]] = {}  # by our name for one: their name for each of our values
    for name, own in values.items():
        for value in own:
            if (pair := meaning(name, value)) and pair[1] in theirs.get(pair[0], ()):
                own_name.setdefault(pair[0], name)
                meant.setdefault(name, {})[value] = pair[1]
    their_name = {name: their for their, name in own_name.items()}

    def keeps_order(name: str) -> bool:
        places = [theirs[their_name[name]].index(value) for value in meant[name].values()]
        return sorted(places) in (places, places[::-1])

    conditions = {concept.name: concept.only_if for concept in like.concepts}
    shared = {their: list(meant[name].values()) for their, name in own_name.items()}

    def condition_of(name: str) -> Condition | None:
        found = condition_among(their_name[name], conditions, shared)
        if found is None:
            return None
        parent = own_name[found.question]
        opening = tuple(value for value, same in meant[parent].items() if same in found.values)
        return Condition(question=parent, values=opening)

    def with_kind(concept: Concept) -> Concept:
        if concept.name not in their_name:
            return Concept(name=concept.name, values=concept.values, group=concept.group)
        same = like.concepts[like.concept_index(their_name[concept.name])]
        return Concept(
            name=concept.name,
            values=concept.values,
            group=concept.group or same.group,
            ordered=same.ordered and keeps_order(concept.name),
            only_if=condition_of(concept.name),
            is_outcome=same.is_outcome,
            is_tick=same.is_tick and concept.values == YES_NO,
        )

    has_class = len(classes) > 1 and "" in their_name
    return Schema(
        concepts=tuple(map(with_kind, concepts)),
        classes=tuple(classes),
        class_is_ordered=has_class and like.class_is_ordered and keeps_order(""),
        class_is_outcome=has_class and like.class_is_outcome,
    )


def following_conditions(schema: Schema, concepts: Array, classes: Array) -> tuple[Array, Array]:
    """Return the labels `concepts` [N, G] without any `no` to a yes/no concept that is switched
    off, which is how flat tables write that; and [N, G] the labels that are then impossible."""
    tree = schema.conditions
    assert tree
    is_no = (concepts == 0) & [concept.values == YES_NO for concept in schema.concepts]
    concepts = np.where(is_no & tree.is_off(concepts, classes), UNKNOWN, concepts)
    return concepts, tree.is_impossible(concepts, classes)


def rows_by_broken_condition(
    schema: Schema, is_impossible: Array, numbers: Sequence[int] | Array
) -> dict[str, tuple[int, ...]]:
    """Return, for each condition in words, the `numbers` of the rows whose labels break it."""
    rows: dict[str, set[int]] = {}
    for row, g in np.argwhere(is_impossible).tolist():
        rows.setdefault(schema.condition_in_words(g), set()).add(int(numbers[row]))
    return {why: tuple(sorted(found)) for why, found in rows.items()}
