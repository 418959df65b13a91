"""What `ecbm doctor` tries on each device, on synthetic birds in a home of its own."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch

from ecbm_core.data.dataset import Dataset
from ecbm_core.data.known import drawn_birds
from ecbm_core.images.decode import open_image
from ecbm_core.model import library
from ecbm_core.model.loading import load_energies
from ecbm_core.model.model import Model
from ecbm_core.networks.devices import SETTING
from ecbm_core.progress import Step
from ecbm_core.project import Project
from ecbm_core.schema import Array
from ecbm_core.training.launch import start_fabric
from ecbm_core.training.loop import Learner, fit
from ecbm_core.training.settings import make_settings

_MODEL = "drawn-birds"
_IMAGES = 48
_ANSWERED = 32  # of them
_QUESTIONS = ("crest", "tail_length", "breast_colour")
_EPOCHS = 3


class _Result(NamedTuple):
    figures: Array  # to compare between devices
    speed: str
    fault: str = ""


@dataclass(frozen=True)
class TrialOutcome:
    device: str
    trial: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return (
            f"{self.device:<8}{self.trial:<15}{'ok' if self.passed else 'FAILED':<8}{self.detail}"
        )


def _birds(folder: Path, model: Model) -> Dataset:
    samples = [drawn_birds.sample(seed) for seed in range(_IMAGES)]
    paths = [folder / f"{seed:03}.png" for seed in range(_IMAGES)]
    for path, sample in zip(paths, samples, strict=True):
        sample.drawing.image.save(path)
    return Dataset(
        name="synthetic birds",
        schema=model.schema,
        concepts=np.array([model.schema.encode(sample.concepts) for sample in samples]),
        classes=np.array([model.schema.class_index(sample.species) for sample in samples]),
        splits=np.full(_IMAGES, "train"),
        images=np.array(paths),
    )


def _prediction(model: Model, birds: Dataset) -> _Result:
    pixels = np.stack([model.preprocessing.pixels(open_image(path)) for path in birds.paths])
    model.extractor(pixels)  # the first pass sets the device up
    start = time.perf_counter()
    features = model.extractor(pixels)
    speed = f"{_IMAGES / (time.perf_counter() - start):,.0f} images/s"
    belief = model.solver.joint(features).prediction()
    descent = model.observe_features(features[0]).posterior({"crest": "yes"}, solver="gradient")
    is_right = belief.classes.argmax(1) == birds.classes
    is_sound = is_right.mean() > 0.7 and descent.values["crest"] == "yes"
    return _Result(belief.concepts, speed, "" if is_sound else "the predictions are wrong")


def _live_learning(model: Model, birds: Dataset) -> _Result:
    """A simulated reviewer teaches the model a question that it lacks."""
    concepts = {concept.name: concept.values for concept in model.schema.concepts}
    asked = {name: concepts[name] for name in _QUESTIONS} | {"crested": concepts["crest"]}
    project = Project.create("trial", concepts=asked, model=model)
    project.add(birds.paths)
    truth = np.array(concepts["crest"])[birds.concepts[:, model.schema.concept_index("crest")]]
    for case, value in enumerate(truth[:_ANSWERED], 1):
        project.answer(case, "crested", value, reviewer="simulated")
    project.labels()
    start = time.perf_counter()
    has_learned = project.learn()
    speed = f"a refit in {time.perf_counter() - start:.1f} s"
    unanswered = project.labels()[_ANSWERED:]
    is_sound = has_learned and (unanswered["crested"] == truth[_ANSWERED:]).mean() > 0.7
    figures = unanswered["crested_probability"].to_numpy(float)
    return _Result(figures, speed, "" if is_sound else "nothing was learned")


def _fine_tuning(model: Model, birds: Dataset) -> _Result:
    """From the model's backbone and blank image energies, so that there is much to learn."""
    settings = make_settings(
        start=model.manifest, finetune=True, epochs=_EPOCHS, batch_size=16, dropout=0, lr=1e-3
    )
    energies = load_energies(model.folder, model.manifest)
    for layer in energies.first_layers():
        torch.nn.init.zeros_(layer.weight)
    learner = Learner(energies, model.backbone.network())
    fabric = start_fabric()
    steps: list[Step] = []
    start = time.perf_counter()
    fit(fabric, learner, birds, None, settings, progress=steps.append)
    speed = f"{_EPOCHS * _IMAGES / (time.perf_counter() - start):,.0f} images/s"
    losses = np.array([step.figures["training loss"] for step in steps if step.figures])
    return _Result(losses / losses[0], speed, "" if losses[-1] < losses[0] else "the loss rose")


_TRIALS: dict[str, Callable[[Model, Dataset], _Result]] = {
    "prediction": _prediction,
    "live learning": _live_learning,
    "fine-tuning": _fine_tuning,
}
_TOLERANCE = 0.03  # in the mean, for a GPU's bfloat16


def _judged(device: str, trial: str, result: _Result, on_cpu: _Result | None) -> TrialOutcome:
    if result.fault:
        return TrialOutcome(device, trial, False, result.fault)
    if on_cpu is None:
        return TrialOutcome(device, trial, True, result.speed)
    gap = float(np.abs(result.figures - on_cpu.figures).mean())
    return TrialOutcome(
        device, trial, gap <= _TOLERANCE, f"{result.speed}; {gap:.4f} from the CPU's"
    )


def run_trials(devices: Sequence[str]) -> Iterator[TrialOutcome]:
    """The CPU goes first, and the others are compared with it."""
    on_cpu: dict[str, _Result] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        birds = _birds(Path(scratch), library.load(_MODEL))
        for number, device in enumerate(reversed(devices)):
            home = Path(scratch, f"home {number}")
            # A copy, since a folder's loaded networks are shared, and stay on their device.
            folder = shutil.copytree(library.bundled()[_MODEL], home / "models" / "trial")
            for trial, run in _TRIALS.items():
                try:
                    with patch.dict(os.environ, {"ECBM_HOME": str(home), SETTING: device}):
                        result = run(Model(folder), birds)
                except Exception as error:  # whatever it is, it is what the doctor is to report
                    result = _Result(np.zeros(0), "", f"{type(error).__name__}: {error}")
                yield _judged(device, trial, result, on_cpu.get(trial))
                if number == 0 and not result.fault:
                    on_cpu[trial] = result
