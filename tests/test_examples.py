"""Each public name has an example in its docstring, and the examples run.

They may use `model`, `case` and `post`: the model of drawn birds, what it makes of `bird.jpg`, and
the posterior without answers. Those of `Project` may use `project`, which is named `study` and has
that model and that image.
"""

import doctest
import inspect

import pytest

import ecbm_core
from ecbm_core.intake.adding import Added
from ecbm_core.schema import Concept, Schema
from tests.support.bird_images import bird_image

MEMBERS = {
    ecbm_core.Model: "observe observe_features name version schema",
    ecbm_core.Case: "posterior",
    ecbm_core.Project: (
        "create open name model use_model add answer next_questions learn accuracy labels "
        "import_answers undo_import likely_errors find_objects set_scale"
    ),
    ecbm_core.Posterior: (
        "classes concepts top_class values sources uncertain confidence next_question warnings "
        "to_dict probability"
    ),
}


def public_names():
    found = {"ecbm_core": ecbm_core, "Schema": Schema, "Concept": Concept, "Added": Added}
    for name in ecbm_core.__all__:
        found[name] = getattr(ecbm_core, name)
    for owner, members in MEMBERS.items():
        for member in members.split():
            found[f"{owner.__name__}.{member}"] = getattr(owner, member)
    return found


@pytest.mark.parametrize("name", public_names())
def test_the_example_runs(name, birds_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bird_image(1).save("bird.jpg")
    case = birds_model.observe("bird.jpg")
    given = {"ecbm_core": ecbm_core, "model": birds_model, "case": case, "post": case.posterior()}
    given |= {"Project": ecbm_core.Project, "Added": Added}
    if name.startswith("Project."):
        given["project"] = ecbm_core.Project.create("study", model=birds_model)
        given["project"].add("bird.jpg")
    docstring = inspect.cleandoc(public_names()[name].__doc__)
    example = doctest.DocTestParser().get_doctest(docstring, given, name, None, None)
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example)
    assert result.attempted > 0
    assert result.failed == 0
