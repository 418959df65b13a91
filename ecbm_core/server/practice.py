"""Projects in a temporary folder, which end with the server. They hold the examples, so that
those never enter anybody's record, and uploads for as long as the home can't be written."""

import tempfile
import threading
from functools import cached_property, partial
from pathlib import Path

from ecbm_core.errors import MissingError
from ecbm_core.intake.sources import Incoming
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.project import Project
from ecbm_core.server.examples import examples_for
from ecbm_core.store.home import Store
from ecbm_core.store.project import ProjectStore


class Practice:
    def __init__(self) -> None:
        self._by_version: dict[str, ProjectStore] = {}
        self._lock = threading.Lock()

    @cached_property
    def store(self) -> Store:
        self._folder = tempfile.TemporaryDirectory(prefix="ecbm-", ignore_cleanup_errors=True)
        return Store(Path(self._folder.name))

    def holds(self, project: int) -> bool:
        return any(each.id == project for each in list(self._by_version.values()))

    def project_for(self, model: Model) -> ProjectStore:
        with self._lock:
            if model.version not in self._by_version:
                created = models.create(self.store, f"Practice {model.version}", model=model)
                self._by_version[model.version] = created
            return self._by_version[model.version]

    def example(self, model: Model | None, index: int) -> tuple[ProjectStore, int]:
        """The project that holds it, and its number there."""
        examples = examples_for(model)
        if model is None or not examples:
            raise MissingError("This project's model has no examples.")
        example = examples[index % len(examples)]
        project = self.project_for(model)
        file = Incoming(example.name, partial(bytes, example.content))
        image = Project(project).add_files([file]).images[file]
        return project, project.cases.of_image(image)[0].number
