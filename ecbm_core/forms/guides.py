"""Example pictures, which show reviewers what a value looks like."""

from collections.abc import Sequence
from dataclasses import replace

from PIL import Image

from ecbm_core.errors import DataError
from ecbm_core.forms import question_edits
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import to_jpeg
from ecbm_core.records.questions import Question, Value
from ecbm_core.store.project import ProjectStore

MOST_EXAMPLES = 8  # of one value
_LONGEST_SIDE = 480  # pixels


def add_example(
    project: ProjectStore,
    question: str,
    value: str,
    file: bytes,
    name: str,
    edition: int | None = None,
) -> None:
    """Give a value an example, of which only the pixels are kept. The question and the value are
    named as in `edition` of the form."""
    image = open_image(file, name=name)
    bare = Image.frombytes(image.mode, image.size, image.tobytes())
    picture = to_jpeg(bare, longest=_LONGEST_SIDE, quality=85)
    with project.transaction():
        questions, owner = question_edits.to_edit(project, question, edition)
        shown = question_edits.value_named(owner, value, edition)
        if picture in pictures_of(project, shown).values():
            return
        if len(shown.all_examples) >= MOST_EXAMPLES:
            raise DataError(f"A value can have up to {MOST_EXAMPLES} examples. Remove one first.")
        number = project.examples.add(picture)
        grown = replace(shown, examples=(*shown.examples, number))
        edited = owner.with_values(grown if each is shown else each for each in owner.values)
        question_edits.save(project, question_edits.swapped(questions, owner, edited))


def remove_example(
    project: ProjectStore, question: str, number: int, edition: int | None = None
) -> None:
    with project.transaction():
        questions, owner = question_edits.to_edit(project, question, edition)
        if any(number in value.all_examples for value in owner.values):
            edited = owner.with_values(_without(value, number) for value in owner.values)
            question_edits.save(project, question_edits.swapped(questions, owner, edited))
            project.examples.erase(number)


def _without(value: Value, number: int) -> Value:
    examples = tuple(each for each in value.examples if each != number)
    merged = tuple(_without(part, number) for part in value.merged)
    return replace(value, examples=examples, merged=merged)


def pictures_of(project: ProjectStore, value: Value) -> dict[int, bytes]:
    """Return a value's example pictures as JPEGs, by their numbers."""
    found = {number: project.examples.picture(number) for number in value.all_examples}
    return {number: picture for number, picture in found.items() if picture}


def with_examples_of(
    other: ProjectStore, new: Sequence[Question], project: ProjectStore
) -> list[Question]:
    """Within a transaction: copy the pictures that another project has for these questions."""
    theirs = {
        (question.name, value.name): value
        for question in other.record().questions
        for value in question.values
    }

    def copied(question: Question, value: Value) -> Value:
        pictures = pictures_of(other, theirs.get((question.name, value.name), value)).values()
        numbers = [project.examples.add(each) for each in pictures]
        return replace(value, examples=tuple(numbers))

    return [q.with_values(copied(q, value) for value in q.values) for q in new]
