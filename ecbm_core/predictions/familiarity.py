"""Whether a project's images, taken together, are unlike those that its model was trained on, and
the short round of questions that adapts the model to them."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ecbm_core.errors import ImageError
from ecbm_core.model.model import Model
from ecbm_core.networks.specs import Finder
from ecbm_core.predictions import learned
from ecbm_core.records import labels
from ecbm_core.records.cases import CaseRecord, Mark
from ecbm_core.records.form import CLASS
from ecbm_core.schema import Spec
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.search import Filter

ROUND = 50  # answers
_SECTION = "familiarity"
_FEWEST_UNUSUAL = 5
_UNUSUAL_SHARE = 0.3  # where 2% to 4% of the model's own held-out images are
_SAMPLED = 7
_FROM_HOME = Recent[bool](1024)  # by image


Stage = Literal["offered", "begun", "over"]  # of the round


class _Setting(Spec):
    stage: Stage = "offered"


class AdaptingRound(NamedTuple):
    stage: Stage
    answers: int
    wanted: int


def is_unfamiliar(project: ProjectStore, model: Model) -> bool:
    """Many of its cases are unusual, or the model has to recolour most of them."""
    cases = project.search.count_of(labels.ALL)
    unusual = project.search.count_of(Mark("warning", labels.UNUSUAL))
    if _are_many(unusual, cases):
        return True
    if model.finder is None or not cases:
        return False
    as_added = Filter(least_certain_first=False)
    places = range(0, cases, max(1, cases // _SAMPLED))
    numbers = [
        n for place in places for n in project.search.numbers(as_added, limit=1, offset=place)
    ]
    sample = filter(None, map(project.cases.find, numbers))
    return _are_from_elsewhere(project, model.finder, sample)


def are_unfamiliar(project: ProjectStore, model: Model, cases: Sequence[CaseRecord]) -> bool:
    """The same for some of its cases, such as one patient's."""
    if _are_many(sum(case.unusual for case in cases), len(cases)):
        return True
    in_order = sorted(cases, key=lambda case: case.number)
    sample = in_order[:: max(1, len(cases) // _SAMPLED)]
    return model.finder is not None and _are_from_elsewhere(project, model.finder, sample)


def _are_many(unusual: int, cases: int) -> bool:
    return unusual >= max(_FEWEST_UNUSUAL, _UNUSUAL_SHARE * cases)


def _are_from_elsewhere(project: ProjectStore, finder: Finder, cases: Iterable[CaseRecord]) -> bool:
    from_home = [_is_from_home(project, finder, case) for case in cases]
    return from_home.count(False) > len(from_home) / 2


def _is_from_home(project: ProjectStore, finder: Finder, case: CaseRecord) -> bool:
    known = _FROM_HOME.get(case.image)
    if known is not None:
        return known
    try:
        with project.pictures.opened(case.image, case.name) as image:
            return _FROM_HOME.put(case.image, finder.is_from_home(image))
    except ImageError:
        return True


def is_in_first_round(project: ProjectStore, model: Model | None) -> bool:
    """Whether a model that finds cells has yet to get its answers about another laboratory's."""
    if model is None or model.finder is None:
        return False
    return project.reviews.count_answers(CLASS) < ROUND and is_unfamiliar(project, model)


def notice(project: ProjectStore, model: Model | None) -> AdaptingRound | None:
    """What every page says about it just now. A project is offered the round only once."""
    stage = project.settings.get(_SECTION, _Setting).stage
    if model is None or stage == "over" or project.study.design().is_frozen:
        return None
    if stage == "offered" and not (_has_heard_nobody(model) and is_unfamiliar(project, model)):
        return None
    wanted = min(ROUND, project.search.count_of(labels.ALL))
    answers = project.reviews.count_answers(CLASS if model.finder else None)
    return AdaptingRound(stage, min(answers, wanted), wanted)


def _has_heard_nobody(model: Model) -> bool:
    """It has not learned from any project's answers."""
    return model.manifest.training.keys().isdisjoint({learned.KEY, "answers"})


def go_on_to(project: ProjectStore, stage: Stage) -> None:
    with project.writing():
        project.settings.put(_SECTION, _Setting(stage=stage))
