"""Which model helps a project, and which project goes with a model."""

from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from ecbm_core.data.dataset import View
from ecbm_core.errors import DamagedError, ImageError, ModelError
from ecbm_core.model import finding, library
from ecbm_core.model.manifest import Counting
from ecbm_core.model.model import Model
from ecbm_core.model.report import OperatingPoint
from ecbm_core.predictions import display, learned
from ecbm_core.predictions.output_map import OutputMap, output_map
from ecbm_core.records import form
from ecbm_core.records.clock import now
from ecbm_core.records.decisions import THRESHOLDS, WISH, ChosenThreshold, ChosenThresholds, Wish
from ecbm_core.records.form import Form
from ecbm_core.records.names import free_name
from ecbm_core.records.projects import ModelUse
from ecbm_core.records.questions import CLASS
from ecbm_core.schema import Decision, Spec
from ecbm_core.storage.paths import home
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore
from ecbm_core.training import fingerprints, seen_splits

_LEARNED_KEPT = 3
_ANSWERS_OF_A_PROJECT = "the answers in "  # how the name of such a data set begins
_FOREIGN = "foreign_models"  # a section of the settings
_MARKED = "marked_splits"  # another


class _Foreign(Spec):
    versions: tuple[str, ...] = ()  # of the models that were learned in other projects


class _Marked(Spec):
    version: str = ""  # of the model whose splits the cases are marked with
    last_case: int = 0  # that had been added by then
    last_decoded: int = 0  # the case up to which the pixels have been compared too

    @property
    def reach(self) -> tuple[str, int]:
        return self.version, self.last_case


def find(use: ModelUse) -> Model | None:
    """Return the model of an entry in a history, if it is still on this computer."""
    if not use.version:
        return None
    return finding.by_version(use.version, use.folder) or finding.successor(use.version)


def current(project: ProjectStore) -> Model | None:
    """Return the latest model in the history that is still on this computer. So deleting a model
    brings back the one before it, and restoring it undoes that."""
    for use in project.history.entries():
        model = find(use)
        if model and use.version in model.manifest.replaces and project.study.design().is_frozen:
            return None  # a study that had no copy of its own, and must not go on with another
        if model or not use.version:
            return model
    return None


def keep_if_frozen(project: ProjectStore) -> None:
    """Give a frozen study its own copy of its model, if it has none yet."""
    if project.study.design().is_frozen and (model := current(project)):
        use = next(each for each in project.history.entries() if find(each))
        project.history.keep_copy(use, model.folder)


def lost_model(project: ProjectStore) -> str:
    """Return what to tell people if the model that the project learned last can't be opened."""
    for use in project.history.entries()[:1]:
        if use.is_learned and not find(use):
            instead = f"'{model.name}' helps" if (model := current(project)) else "no model helps"
            return (
                f"The model that was learned from the answers is damaged or missing, so {instead} "
                "until it has been learned again. No answer is lost."
            )
        if not use.is_learned and find(use) and not current(project):
            return (
                f"The study's model, version {use.version} of '{use.name}', was replaced by an "
                "update. Put that release's model folder into the library to go on with it."
            )
    return ""


def edition_of(project: ProjectStore, model: Model) -> int | None:
    """Return the edition of the form when the project first took up a model; None if it hasn't."""
    versions = {model.version, model.weights_version, *model.manifest.replaces}
    uses = project.history.entries()
    return min((use.edition for use in uses if use.version in versions), default=None)


def outputs_in(project: ProjectStore, model: Model, questions: Form) -> OutputMap:
    """Return which of a project's questions and values a model's outputs stand for, and by which
    threshold it decides."""
    decision = decision_of(threshold_of(project, model), questions)
    return output_map(model.schema, questions, edition_of(project, model), decision)


def wish_of(project: ProjectStore) -> Wish:
    return project.settings.get(WISH, Wish)


def threshold_of(project: ProjectStore, model: Model) -> ChosenThreshold | None:
    """Return what was chosen for a model, for the project's present wish; None if nothing was."""
    wish = wish_of(project)
    latest = project.settings.get(THRESHOLDS, ChosenThresholds).latest if wish.sensitivity else ()
    return next((e for e in latest if (e.version, e.wish) == (model.version, wish)), None)


def operating_point(project: ProjectStore) -> OperatingPoint | None:
    """Return the present model's threshold and what it rests on, if one is wanted and chosen."""
    model = current(project) if wish_of(project).sensitivity else None
    chosen = model and threshold_of(project, model)
    positive = chosen and chosen.wish.positive_in(project.record().questions)
    return chosen.point.model_copy(update={"positive": positive}) if chosen and positive else None


def decision_of(chosen: ChosenThreshold | None, questions: Form) -> Decision | None:
    """Return a chosen threshold as a decision in the form's present names, if there is one."""
    if chosen and chosen.point.threshold and (positive := chosen.wish.positive_in(questions)):
        return Decision(positive=(positive,), threshold=chosen.point.threshold.value)
    return None


def keep_threshold(project: ProjectStore, chosen: ChosenThreshold) -> None:
    with project.transaction():
        latest = project.settings.get(THRESHOLDS, ChosenThresholds).latest
        others = [each for each in latest if each.version != chosen.version][: _LEARNED_KEPT + 1]
        project.settings.put(THRESHOLDS, ChosenThresholds(latest=(chosen, *others)))


def _take_up_decision(project: ProjectStore, model: Model) -> None:
    """Adopt a model's positive class and threshold, unless the project has its own."""
    decision, point, wish = model.schema.decision, model.manifest.operating_point, wish_of(project)
    edition, questions = edition_of(project, model), project.record().questions
    ids = decision and questions.known_ids(CLASS, decision.positive[0], edition)
    if not (ids and ids[1]) or wish.positive not in (0, ids[1]):
        return
    wish = Wish(positive=ids[1], sensitivity=wish.sensitivity or (point and point.wanted) or None)
    project.settings.put(WISH, wish)
    if point and point.wanted == wish.sensitivity and not threshold_of(project, model):
        keep_threshold(project, ChosenThreshold(version=model.version, wish=wish, point=point))


def counting_rules(project: ProjectStore, model: Model, questions: Form) -> Counting:
    """Return a model's rules for a count, with the present names of the classes."""
    rules, edition = model.manifest.advice.counting, edition_of(project, model)

    def today(classes: tuple[str, ...]) -> tuple[str, ...]:
        found = (questions.today(CLASS, name, edition) or ("", name) for name in classes)
        return tuple(name for _, name in found if name)

    return rules.model_copy(
        update={"per_hundred": today(rules.per_hundred), "left_out": today(rules.left_out)}
    )


def _enter(project: ProjectStore, model: Model, name: str) -> None:
    """Add a model to the history. One that comes back keeps the edition that its names are of."""
    known = edition_of(project, model)
    edition = project.record().questions.edition if known is None else known
    is_learned = learned.origin_of(model) is not None
    project.history.add(
        ModelUse(now(), name, model.version, str(model.folder), is_learned, edition)
    )


def use(project: ProjectStore, model: Model | None) -> None:
    """Let this model help from now on. No answer changes.

    Whoever turns away from a model, other than to a new one, does not want learning to bring it
    back at once. So that turns learning off.
    """
    with project.transaction():
        if project.study.design().is_frozen:
            raise ModelError(
                f"The model of '{project.name}' is frozen for its study. To change it, an owner "
                "must first unfreeze it on the Study page."
            )
        if _is_a_step_back(project, model):
            project.learning.change(learns=False)
        if model is None:
            project.history.add(ModelUse(now()))
            mark_splits(project)
            return
        own, offered = project.record().questions, form.of_model(model)
        if own and not own.overlaps(offered):
            raise ModelError(
                f"'{model.name}' answers none of this project's questions. Choose another model, "
                "or start a new project with it."
            )
        edition = edition_of(project, model)
        if edition is None and learned.origin_of(model):
            versions = *project.settings.get(_FOREIGN, _Foreign).versions, model.version
            project.settings.put(_FOREIGN, _Foreign(versions=versions))
        project.save_questions(own.including(offered, borrowed=bool(own), edition=edition))
        _enter(project, model, model.name)
        _take_up_decision(project, model)
        display.take_up(project, model)
        mark_splits(project)


def _knows_its_images(model: Model) -> bool:
    return bool(seen_splits.known_to(model) or fingerprints.known_to(model))


def mark_splits(project: ProjectStore) -> None:
    """Mark each case with its split in the training of the model in use, or of the one behind a
    learned model, so that no figure counts what it has learned. This goes by the files, and is
    quick. Where the marks are up to date, nothing is written."""
    model = chosen_behind(project, current(project))
    model = model if model and _knows_its_images(model) else None
    wanted = (model.version, project.cases.last_number()) if model else ("", 0)
    if project.settings.get(_MARKED, _Marked).reach == wanted:
        return
    known = seen_splits.known_to(model) if model else {}
    with project.transaction():
        marked, numbers = project.settings.get(_MARKED, _Marked), project.cases.numbers()
        marked = marked if marked.version == wanted[0] else _Marked(version=wanted[0])
        for case in project.cases.among(numbers[numbers > marked.last_case]):
            if (split := seen_splits.split_of(known, case.views)) != case.model_split:
                project.cases.save_model_split(case.number, split)
        project.settings.put(_MARKED, marked.model_copy(update={"last_case": wanted[1]}))


def mark_by_pixels(project: ProjectStore, most: int | None = None) -> None:
    """As `mark_splits`, and also find the training images that are in another file now, or that
    the model knows only by their fingerprints. That decodes at `most` so many cases."""
    mark_splits(project)
    marked, model = project.settings.get(_MARKED, _Marked), chosen_behind(project, current(project))
    if not model or marked.last_decoded >= marked.last_case:
        return
    numbers, known = project.cases.numbers(), fingerprints.known_to(model)
    due = numbers[(numbers > marked.last_decoded) & (numbers <= marked.last_case)]

    @cache
    def was_learned(picture: str) -> bool:
        if project.pictures.summary(picture):  # fingerprints ignore the project's display scale
            return int(fingerprints.of_views([View(project.pictures.path(picture))])[0]) in known
        with suppress(ImageError), project.pictures.opened(picture) as image:
            return fingerprints.of_image(image) in known
        return False

    unmarked = [case for case in project.cases.among(due[:most]) if not case.model_split]
    found = [case for case in unmarked if known and any(was_learned(v.image) for v in case.views)]
    reached = int(due[most - 1]) if most and most < len(due) else marked.last_case
    with project.transaction():
        if (present := project.settings.get(_MARKED, _Marked)).version == marked.version:
            for case in found:
                project.cases.save_model_split(case.number, "train")
            project.settings.put(_MARKED, present.model_copy(update={"last_decoded": reached}))


def take_up_successor(project: ProjectStore, model: Model) -> bool:
    """Where an update has replaced the project's bundled model, ask the new one's questions too and
    put it in the history. Return whether that was so. Answers and settings stay as they are."""
    versions = {use.version for use in project.history.entries()}
    if model.version in versions or versions.isdisjoint(model.manifest.replaces):
        return False
    with project.transaction():
        own, edition = project.record().questions, edition_of(project, model)
        project.save_questions(own.including(form.of_model(model), borrowed=True, edition=edition))
        _enter(project, model, model.name)
    return True


def _is_a_step_back(project: ProjectStore, model: Model | None) -> bool:
    present = current(project)
    if model is None or present is None:
        return present is not None
    origin = learned.origin_of(present)
    is_earlier = bool(learned.origin_of(model)) or bool(origin and origin.chosen == model.version)
    return is_earlier and model.version != present.version


def use_learned(project: ProjectStore, model: Model, name: str) -> None:
    """Within a transaction: take in a model that has just been written, and let it help."""
    _enter(project, model, name)
    project.history.forget_learned(keep=_LEARNED_KEPT)


def was_learned_here(project: ProjectStore, model: Model) -> bool:
    """Return whether a model was fitted to this project's answers, and not to another's."""
    is_foreign = model.version in project.settings.get(_FOREIGN, _Foreign).versions
    return learned.origin_of(model) is not None and not is_foreign


def chosen_behind(project: ProjectStore, model: Model | None) -> Model | None:
    """Return the model itself, or for a learned one the model that somebody chose before it."""
    origin = model and learned.origin_of(model)
    if not origin:
        return model
    uses = (use for use in project.history.entries() if origin.chosen == use.version)
    return next(filter(None, map(find, uses)), None)


def learned_from_answers(project: ProjectStore, model: Model) -> bool:
    """Return whether a model may have been taught the very answers that it is compared with."""
    manifest = model.manifest
    started_from = manifest.training.get("started_from", {}).get("data", "")
    return (
        any(use.is_learned and use.version == model.version for use in project.history.entries())
        or "learned" in manifest.training
        or any(
            name.startswith(_ANSWERS_OF_A_PROJECT) for name in (manifest.data.name, started_from)
        )
    )


def readable(store: Store) -> dict[str, ProjectStore]:
    """Return the projects by name, less those whose record is damaged."""
    found = {}
    for name, project in store.projects().items():
        with suppress(DamagedError):
            project.record()
            found[name] = project
    return found


def check_not_frozen(store: Store, folder: Path) -> None:
    """Raise if a study needs the model in this folder, which is about to be deleted."""
    for name, project in readable(store).items():
        model = current(project) if project.study.design().is_frozen else None
        if model and model.folder.resolve() == folder.resolve():
            raise ModelError(f"This model is frozen for the study '{name}', so it must stay.")


def create(
    store: Store, name: str, asked: Form | None = None, model: Model | None = None
) -> ProjectStore:
    """Make a project with the questions that are given, and those of the model."""
    return store.create(name, asked or Form(), partial(use, model=model) if model else None)


def _is_named(folder: Path) -> bool:
    named = library.available().get(folder.name)
    return named is not None and named.resolve() == folder


def named_after(store: Store, folder: Path) -> ProjectStore | None:
    """Return the project that has the name of the model in a folder; for one outside the library,
    the latest that began with a model there."""
    folder = folder.resolve()
    if folder.parent == (home() / "models").resolve() or _is_named(folder):
        return store.projects().get(folder.name)
    firsts = [(each.history.entries()[-1:], each) for each in readable(store).values()]
    found = [(use.at, each) for uses, each in firsts for use in uses if use.folder == str(folder)]
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _new_for(store: Store, model: Model) -> ProjectStore:
    taken = set(store.projects()) | (set() if _is_named(model.folder) else set(library.available()))
    return create(store, free_name(model.name, taken), None, model)


def _has_same_classes(project: ProjectStore, model: Model) -> bool:
    """Return whether a model is plainly about the same thing as a project."""
    own = project.record().questions
    return any(own.today(CLASS, name) for name in model.schema.classes)


def for_model(store: Store, name: str) -> ProjectStore:
    """Return the project that has the name of a model in the library. It is made on first use, and
    takes up a new model of that name if its own are all gone."""
    project = store.projects().get(name)
    if project and current(project):
        return project
    model = library.load(name)
    with store.locked():
        project = named_after(store, model.folder) or _new_for(store, model)
        history = project.history.entries()
        has_lost_its_model = history and history[0].version and not current(project)
        is_frozen = project.study.design().is_frozen
        if has_lost_its_model and not is_frozen and _has_same_classes(project, model):
            use(project, model)
    return project


def helped_by(store: Store, model: Model) -> ProjectStore:
    """Return a project in which this very model helps, and not a copy of it under another name;
    a new one if there is none."""
    for project in filter(None, [named_after(store, model.folder), *readable(store).values()]):
        present = current(project)
        if present and present.folder == model.folder:
            return project
    return _new_for(store, model)


def after_training(store: Store, model: Model) -> tuple[ProjectStore, str | None]:
    """Return the project for a model that was just saved, and what to say of any that had its name.

    That project takes the new model if they share classes. If not, it keeps the replaced model,
    and gives up its name, which must lead to the new one.
    """
    with store.locked():
        project = named_after(store, model.folder)
        if project is None:
            return _new_for(store, model), None
        if project.study.design().is_frozen:
            news = f"The project '{project.name}' keeps its model, which is frozen for its study."
            return _new_for(store, model), news
        if _has_same_classes(project, model):
            present = current(project)
            if not present or present.version != model.version:
                use(project, model)
            return project, f"The project '{project.name}' uses the new model. No answer changed."
        history = project.history.entries()
        if not history or history[0].folder != str(model.folder):
            return _new_for(store, model), None
        project.rename(free_name(project.name, {*store.projects(), *library.available()}))
        news = f"The earlier model's work is about other classes. It is now in '{project.name}'."
        return _new_for(store, model), news
