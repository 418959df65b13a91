"""A simulated reviewer, at a project whose features follow from its true labels."""

from dataclasses import dataclass

import numpy as np

from ecbm_core import Project
from ecbm_core.labelling.learning import backbone
from ecbm_core.store.answer_matrix import matrix_of
from tests.support.projects import CLASSES, CONCEPTS, Work, as_file, other_value, photo

QUESTIONS = {"class": CLASSES, **CONCEPTS}


@dataclass
class Labelling:
    project: Project
    work: Work
    truth: dict  # by case and question

    @classmethod
    def of(cls, store, project, cases, noise, rng):
        work = Work.open(store, project.name)
        work.add([as_file(f"{seed}.png", photo(seed, (16, 16))) for seed in range(cases)])
        model = backbone.backbone_for(work.project)
        size = model.preprocessing.size
        width = model.extractor(np.zeros((1, size, size, 3), np.uint8)).shape[1]
        directions = np.random.default_rng(0)
        looks = {
            (question, value): directions.normal(size=width)
            for question, values in QUESTIONS.items()
            for value in values
        }
        truth = {}
        for case in work.project.cases:
            true = truth[case.number] = {q: str(rng.choice(v)) for q, v in QUESTIONS.items()}
            features = sum(looks[pair] for pair in true.items()) + noise * rng.normal(size=width)
            work.project.features(model.features_key).add([(case.image, None)], features[None])
        return cls(project, work, truth)

    @property
    def matrix(self):
        return matrix_of(self.work.project, self.work.predictions.questions)

    def answer_asked(self, count, reviewer="ann", wrongly=False):
        asks = self.project.next_questions(count, reviewer=reviewer)
        for ask in asks:
            value = self.truth[ask.case][ask.question]
            if wrongly:
                value = other_value(ask.question, value)
            self.project.answer(ask.case, ask.question, value, reviewer=reviewer)
        return asks

    def share_right(self):
        table = self.project.labels().set_index("case")
        return np.mean(
            [
                table.loc[case, question] == value
                for case, values in self.truth.items()
                for question, value in values.items()
            ]
        )
