"""Projects of the breast scans, with the clinic's form and the biopsy as an outcome."""

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.reviewers import Answers, Reviewer, Session
from benchmarks.simulated import fill
from ecbm_core import Project
from ecbm_core.labelling.learning.backbone import backbone_for
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.schema import Array
from ecbm_core.storage.paths import data_home
from ecbm_core.store.home import Store
from tests.support import breast


@dataclass(frozen=True)
class Scans:
    """BrEaST's 256 scans: a new project's features of each, and what its workbook says."""

    features: Array
    answers: list[Answers]
    biopsies: list[str]

    @classmethod
    def read(cls) -> "Scans":
        """Add the scans and their masks to a project as a user does, and let it look at them."""
        folder, name = data_home() / "breast", uuid.uuid4().hex
        project = Project.create(name, form=breast.FORM)
        for pattern in ("*.jpg", "*_tumor.png"):
            project.add(sorted((folder / "scans").glob(pattern)))
        project.learn()
        stems = [Path(image).stem for image in project.labels()["image"]]
        with Store() as store:
            rows = store.get(name)
            stored = rows.features(backbone_for(rows).features_key)
            _, features = stored.read(Predictions(rows).matrix.views)
        given, workbook = breast.answers(folder), breast.workbook(folder)
        biopsies = workbook.set_index("Image_filename")["Classification"]
        return cls(features, [given[s] for s in stems], [biopsies[f"{s}.png"] for s in stems])

    def session(
        self, count: int, seed: int, reviewer: Reviewer, scratch: Path, form: Any = breast.FORM
    ) -> Session:
        """Return a reviewer at a new project of so many of the scans, in a seeded order."""
        rng, name = np.random.default_rng(seed), uuid.uuid4().hex
        order = rng.permutation(len(self.answers))[:count]
        project = Project.create(name, form=form)
        with Store() as store:
            fill(store.get(name), self.features[order])
        rows = [(f"{case}.jpg", self.biopsies[each]) for case, each in enumerate(order, 1)]
        pd.DataFrame(rows, columns=["image", "biopsy"]).to_csv(scratch / f"{name}.csv", index=False)
        project.add(scratch / f"{name}.csv", reference_column="biopsy")
        return Session(project, lambda case: self.answers[order[case - 1]], reviewer, rng)
