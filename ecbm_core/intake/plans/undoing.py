"""Undoing an addition of images, masks or a table."""

from ecbm_core.errors import DataError
from ecbm_core.intake.plans import waiting_files
from ecbm_core.predictions import display
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.upkeep.additions import Journal
from ecbm_core.store.upkeep.erasures import Erasure

_BATCH = 500  # cases or images to a transaction


def summary(journal: Journal) -> str:
    """Say what an addition did, as in "12 cases added and 3 changed"."""
    counts = {"added": journal.n_new, "changed": journal.n_changed}
    parts = [f"{n:,} {'case' if n == 1 else 'cases'} {what}" for what, n in counts.items() if n]
    return " and ".join(parts) or "no case changed"


def undo(project: ProjectStore, progress: Progress = silent) -> str:
    """Undo the latest addition, with whatever still waits of it. Return what to tell the user. No
    answer is lost. An interrupted undoing can be repeated."""
    if project.study.design().is_running:
        raise DataError("A study is running, so its cases can't be changed. End it first.")
    additions = project.additions
    latest = next(iter(additions.listed()), None)
    if latest is None:
        raise DataError("There is no addition to undo. Deleting a case makes earlier ones final.")
    journal = additions.read(latest)
    waiting_files.cancel(project, latest.name)
    additions.restore_files(journal)
    # New cases go first, since an earlier one may need its place back.
    cases = sorted(journal.cases, key=lambda number: journal.cases[number] is not None)
    images, n_staying = list(journal.images), 0
    for start in range(0, len(cases), _BATCH):
        with project.transaction():
            some = cases[start : start + _BATCH]
            n_staying += sum(not additions.restore_case(journal, number) for number in some)
        progress(Step("Undoing the addition", start, len(cases)))
    for start in range(0, len(images), _BATCH):
        with project.transaction():
            some = images[start : start + _BATCH]
            pictures = [each for image in some for each in additions.restore_image(journal, image)]
            project.erasures.add(Erasure(pictures=tuple(pictures)))
    if kinds := [scale.kind for scale in project.settings.display().scales]:
        with project.transaction():
            display.follow(project, kinds)
    project.finish_erasing()
    latest.unlink(missing_ok=True)
    staying = f" Left in place, since people have worked on them: {n_staying:,}." * bool(n_staying)
    return f"The addition is undone ({summary(journal)}).{staying}"
