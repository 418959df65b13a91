"""A class's most typical combinations of concepts, as a table."""

from collections.abc import Sequence

import streamlit as st

from ecbm_core.explain.image_sets import ImageSet
from ecbm_core.model.manifest import Combination
from ecbm_core.schema import YES_NO, Concept, Schema

_LIST_ALL_UP_TO = 30  # concepts


def show_typical(images: ImageSet, class_name: str) -> None:
    if images.model_only:
        st.info("Choose the project's labelled cases, or the model's own images, to see these.")
        return
    typical = images.typical(images.schema.class_index(class_name))
    if not typical:
        st.info("This class has too few images with every concept labelled.")
        return
    listed = _worth_listing(images.schema, typical)
    labels = [concept.label for concept in listed.values()]
    table = {"Concept": ["How likely the model finds it", "Share of the labels", *labels]}
    for rank, combination in enumerate(typical, 1):
        shares = ["–" if p is None else f"{p:.1%}" for p in (combination.model, combination.labels)]
        # UNKNOWN is -1, so it picks what is appended.
        values = [
            (*each.values, "not applicable")[combination.values[g]] for g, each in listed.items()
        ]
        table[f"No. {rank}"] = [*shares, *values]
    st.dataframe(table, hide_index=True, height="content")


def _worth_listing(schema: Schema, typical: Sequence[Combination]) -> dict[int, Concept]:
    """The concepts by index. A long list leaves out those that are "no" in every combination."""
    concepts = dict(enumerate(schema.concepts))
    if len(concepts) <= _LIST_ALL_UP_TO:
        return concepts

    def always_no(g: int) -> bool:
        is_yes_no = concepts[g].values == YES_NO
        return is_yes_no and all(combination.values[g] < 1 for combination in typical)

    return {g: concept for g, concept in concepts.items() if not always_no(g)}
