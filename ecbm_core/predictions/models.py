"""Which model helps a project, and which project a model's name leads to."""

from pathlib import Path

from ecbm_core.errors import ModelError, SchemaError
from ecbm_core.model import finding, library
from ecbm_core.model.folder import MANIFEST
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned
from ecbm_core.records import form
from ecbm_core.records.clock import now
from ecbm_core.records.form import Form
from ecbm_core.records.names import free_name
from ecbm_core.records.projects import ModelUse
from ecbm_core.storage.paths import home
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore

_LEARNED_KEPT = 3
_ANSWERS_OF_A_PROJECT = "the answers in "  # how the name of such a data set begins


def find(use: ModelUse) -> Model | None:
    if not use.version:
        return None
    if use.is_learned and not finding.versions_of(Path(use.folder)):  # its home has moved
        folder = learned.folder_of(use.version, home())
        return finding.by_version(use.version, str(folder)) if folder else None
    return finding.by_version(use.version, use.folder) or finding.successor(use.version)


def current(project: ProjectStore) -> Model | None:
    """The latest in its history that is still on this computer. So deleting a model brings back
    the one before it, and restoring it undoes that."""
    for use in project.models():
        model = find(use)
        if model or not use.version:
            return model
    return None


def use(project: ProjectStore, model: Model | None) -> None:
    """Let this model help from now on. No answer changes.

    Whoever turns away from a model, other than to a new one, does not want learning to bring it
    back at once. So that turns learning off.
    """
    with project.writing():
        if project.study.design().is_frozen:
            raise ModelError(
                f"The model of '{project.name}' is frozen for its study. To change it, an owner "
                "must first unfreeze it on the Study page."
            )
        if _is_a_step_back(project, model):
            project.learning.change(learns=False)
        if model is None:
            project.add_model(ModelUse(now()))
            return
        own, offered = project.record().questions, form.of_model(model)
        if own and not own.overlaps(offered):
            raise ModelError(
                f"'{model.name}' answers none of this project's questions. Choose another model, "
                "or start a new project with it."
            )
        project.save_questions(own.including(offered, borrowed=bool(own)))
        is_learned = learned.origin_of(model) is not None
        project.add_model(ModelUse(now(), model.name, model.version, str(model.folder), is_learned))


def take_up_successor(project: ProjectStore, model: Model | None) -> None:
    """Where an update has replaced the project's bundled model: ask the new one's questions too,
    and put it in the history. Answers and settings stay as they are."""
    if model is None or not model.manifest.replaces:
        return
    versions = {use.version for use in project.models()}
    if model.version not in versions and not versions.isdisjoint(model.manifest.replaces):
        with project.writing():
            own = project.record().questions
            project.save_questions(own.including(form.of_model(model), borrowed=True))
            project.add_model(ModelUse(now(), model.name, model.version, str(model.folder)))


def _is_a_step_back(project: ProjectStore, model: Model | None) -> bool:
    helper = current(project)
    if model is None or helper is None:
        return helper is not None
    origin = learned.origin_of(helper)
    is_earlier = bool(learned.origin_of(model)) or bool(origin and origin.chosen == model.version)
    return is_earlier and model.version != helper.version


def use_learned(project: ProjectStore, model: Model, name: str) -> None:
    """Within a transaction: take in a folder that has just been written, and let it help."""
    folder = learned.install(model, name, project.home)
    project.add_model(ModelUse(now(), name, model.version, str(folder), is_learned=True))
    project.learning.forget_learned_models(keep=_LEARNED_KEPT)


def chosen_behind(project: ProjectStore, model: Model | None) -> Model | None:
    """The model itself, or for a learned one the model that somebody chose before it."""
    origin = model and learned.origin_of(model)
    if not origin:
        return model
    uses = (use for use in project.models() if origin.chosen == use.version)
    return next(filter(None, map(find, uses)), None)


def learned_from_answers(project: ProjectStore, model: Model) -> bool:
    """Whether it may have been taught the very answers that it is to be compared with."""
    manifest = model.manifest
    started_from = manifest.training.get("started_from", {}).get("data", "")
    return (
        any(use.is_learned and use.version == model.version for use in project.models())
        or "learned" in manifest.training
        or any(
            name.startswith(_ANSWERS_OF_A_PROJECT) for name in (manifest.data.name, started_from)
        )
    )


def check_not_frozen(store: Store, folder: Path) -> None:
    """Before the model in this folder is deleted."""
    for name, project in store.projects().items():
        model = current(project) if project.study.design().is_frozen else None
        if model and model.folder.resolve() == folder.resolve():
            raise ModelError(f"This model is frozen for the study '{name}', so it must stay.")


def create(
    store: Store,
    name: str,
    asked: Form | None = None,
    model: Model | None = None,
    *,
    found_by_folder: bool = False,
) -> ProjectStore:
    """With the questions that are given, and those of the model."""
    if not asked and model is None:
        raise SchemaError("A project needs questions. Give it classes, concepts or a model.")
    with store.database.transaction():
        folder = model.folder if model and found_by_folder else None
        project = store.create(name, asked or Form(), folder)
        if model:
            use(project, model)
    return project


def _is_named(model: Model) -> bool:
    named = library.available().get(model.name)
    return named is not None and named.resolve() == model.folder


def named_after(store: Store, model: Model) -> ProjectStore | None:
    if _is_named(model):
        return store.projects().get(model.name)
    return store.of_model_folder(model.folder)


def _new_for(store: Store, model: Model) -> ProjectStore:
    taken = set(store.projects()) | (set() if _is_named(model) else set(library.available()))
    by_folder = not _is_named(model) and store.of_model_folder(model.folder) is None
    return create(store, free_name(model.name, taken), None, model, found_by_folder=by_folder)


def _has_same_classes(project: ProjectStore, model: Model) -> bool:
    """Whether the model is plainly about the same thing as the project."""
    own = project.record().questions
    return any(own.today(form.CLASS, name) for name in model.schema.classes)


def for_model(store: Store, name: str) -> ProjectStore:
    """The project that `ecbm queue` and `?model=` mean by a model's name or folder. It is made on
    first use, and takes up a new model of that name if its own are all gone."""
    project = store.projects().get(name)
    is_listed = name in library.available()
    folder = Path(name).expanduser()
    if not is_listed and not (folder / MANIFEST).is_file():  # its work outlives a model
        project = project or store.of_model_folder(folder.resolve())
        if project:
            return project
    if is_listed and project and current(project):
        return project
    model = library.load(name)
    with store.database.transaction():
        project = named_after(store, model) or _new_for(store, model)
        history = project.models()
        has_lost_its_model = history and history[0].version and not current(project)
        is_frozen = project.study.design().is_frozen
        if has_lost_its_model and not is_frozen and _has_same_classes(project, model):
            use(project, model)
    return project


def helped_by(store: Store, model: Model) -> ProjectStore:
    """A project in which this very model helps; a new one if there is none."""
    candidates = [named_after(store, model), *store.projects().values()]
    for project in filter(None, candidates):
        helper = current(project)
        if helper and helper.version == model.version:
            return project
    return _new_for(store, model)


def after_training(store: Store, model: Model) -> tuple[ProjectStore, str | None]:
    """The project for a model that was just saved, and what to say of any that had its name.

    That project takes the new model if they share classes. If not, it keeps the replaced model,
    and gives up its name, which must lead to the new one.
    """
    with store.database.transaction():
        project = named_after(store, model)
        if project is None:
            return _new_for(store, model), None
        if project.study.design().is_frozen:
            news = f"The project '{project.name}' keeps its model, which is frozen for its study."
            return _new_for(store, model), news
        if _has_same_classes(project, model):
            helper = current(project)
            if not helper or helper.version != model.version:
                use(project, model)
            return project, f"The project '{project.name}' uses the new model. No answer changed."
        history = project.models()
        if not history or history[0].folder != str(model.folder):
            return _new_for(store, model), None
        project.rename(free_name(project.name, {*store.projects(), *library.available()}))
        news = f"The earlier model's work is about other classes. It is now in '{project.name}'."
        return _new_for(store, model), news
