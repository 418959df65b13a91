"""A project's settings: one JSON object, with a section for each feature."""

from typing import TypeVar

from ecbm_core.schema import Spec
from ecbm_core.store.database import Rows

Section = TypeVar("Section", bound=Spec)


class ProjectSettings(Rows):
    def get(self, name: str, kind: type[Section]) -> Section:
        """With the defaults of `kind` for whatever has not been set."""
        sql = "SELECT json_extract(settings, :path) FROM projects WHERE id = :project"
        return kind.model_validate_json(self._value(sql, path=f"$.{name}") or "{}")

    def put(self, name: str, section: Spec) -> None:
        sql = (
            "UPDATE projects SET settings = json_set(settings, :path, json(:section)), "
            "revision = revision + 1 WHERE id = :project"
        )
        self._run(sql, path=f"$.{name}", section=section.model_dump_json(exclude_defaults=True))
