"""A project in the layout of Hugging Face's imagefolder, with COCO for its regions, and a card.

Files go by a case's number, and patients by a number of their own. Of what people and tables have
said, only the form's values are in it. So the key to it is the final table, which the owner keeps.
"""

import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ecbm_core.data.tables.cells import folded
from ecbm_core.errors import DataError, ImageError
from ecbm_core.exchange.dataset import card, coco
from ecbm_core.exchange.dataset.labels import CROP, CaseLabels, LabelColumns
from ecbm_core.exchange.export import Export
from ecbm_core.images import jpeg
from ecbm_core.images.encode import to_png
from ecbm_core.images.masks import as_grey
from ecbm_core.labelling.accuracy import measure
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.cases import CaseRecord
from ecbm_core.storage.files import new_folder
from ecbm_core.storage.spreadsheet import to_csv
from ecbm_core.store.project import ProjectStore

_ABOUT = ("file_name", "case", "view", "patient", "split", "left", "top", "right", "bottom")
_FILES = ("mask", "own_values", "pixel_width_mm", "pixel_height_mm")
_SPLITS = ("train", "val", "test")  # the later is the more held out
Put = Callable[[str, bytes], object]  # given a file's path within the data set, and its content


@dataclass
class WrittenDataset:
    cases: int = 0
    notes: list[str] = field(default_factory=list)


def write_folder(project: ProjectStore, out: Path, progress: Progress = silent) -> WrittenDataset:
    """Write a new folder. It appears whole or not at all."""
    out = out.expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out} is there already. Name a new or an empty folder.")
    with new_folder(out) as folder:

        def put(name: str, content: bytes) -> None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

        return _write(project, put, progress)


def write_zip(project: ProjectStore, file: IO[bytes]) -> WrittenDataset:
    with zipfile.ZipFile(file, "w") as archive:
        return _write(project, archive.writestr, silent)


def _write(live: ProjectStore, put: Put, progress: Progress) -> WrittenDataset:
    written = WrittenDataset()
    if problem := Export(live, progress=progress).problem:  # which predicts the cases that wait
        written.notes.append(problem)
    with live.snapshot() as project:
        predictions, total = Predictions(project), project.cases.count()
        columns = LabelColumns(predictions, taken=[*_ABOUT, *_FILES, CROP, "image"])
        files, rows = _Files(project, put), []
        for done, (case, labels) in enumerate(columns.of_every_case(), 1):
            progress(Step("Writing the images", done, total))
            if own := files.rows_of(case, labels):
                columns.count(labels)
                rows += own
                written.cases += 1
        if not written.cases:
            raise DataError("The project has no images to write. Add them first.")
        if left_out := total - written.cases:
            written.notes.append(f"Cases left out, since a stored image is missing: {left_out:,}.")

        every = [*_ABOUT[:3], *columns.header, *_ABOUT[3:], CROP, *_FILES]
        if all(row["view"] == 1 for row in rows):
            every.remove("view")
        used = {name for row in rows for name, cell in row.items() if cell is not None}
        header = [name for name in every if name in used or name in columns.always]
        lines = ([row.get(name) for name in header] for row in rows)
        put("metadata.csv", to_csv([header, *lines], for_excel=False))
        splits = _put_splits(rows, header, put) if files.split_of else []
        if files.regions.annotations:
            put(coco.FILE, json.dumps(files.regions.as_dict(), ensure_ascii=False).encode())
        contents = card.DatasetContents(
            cases=written.cases,
            left_out=left_out,
            images=len(files.images),
            patients=len(files.patients),
            without_patient=len({row["case"] for row in rows if not row["patient"]}),
            regions=len(files.regions.annotations),
            header=header,
            splits=splits,
        )
        put("README.md", card.text(predictions, contents, columns, measure(project)).encode())
    return written


def _splits_of_images(project: ProjectStore) -> dict[str, str]:
    """Return each image's split; nothing if no case has one. It is the most held out of its cases'.
    Without any, it is the most held out of its patient's, or else train."""
    cases = sorted(project.cases, key=lambda c: _SPLITS.index(c.split_in_use or "train"))
    marked = [(case, case.split_in_use) for case in cases if case.split_in_use]
    of_group = {folded(case.group): split for case, split in marked if case.group}
    found = {view.image: split for case, split in marked for view in case.views}
    for case in cases if marked else ():
        for view in case.views:
            found.setdefault(view.image, of_group.get(folded(case.group or ""), "train"))
    return found


def _put_splits(rows: Sequence[dict[str, object]], header: list[str], put: Put) -> list[str]:
    """Write each split's rows beside its images, where the `datasets` library looks for them, and
    return the splits. It wants the same types in each, which a CSV with a blank column lacks."""
    import pandas as pd  # which is slow to import

    table = pd.DataFrame(rows, columns=header).convert_dtypes()
    folders, _, table["file_name"] = (table["file_name"].str.rpartition("/")[n] for n in range(3))
    for folder, own in table.groupby(folders):
        own.to_parquet(file := io.BytesIO(), index=False)
        put(f"{folder}/metadata.parquet", file.getvalue())
    return [split for split in _SPLITS if (folders == f"images/{split}").any()]


@dataclass(frozen=True)
class _Image:
    file_name: str
    masks: dict[str, str]  # by picture, each one's file
    own_values: str | None
    pixel_size: tuple[float, ...]  # empty if it is not known


class _Files:
    """Writes each image once, with its masks, under the number of the first case that shows it."""

    def __init__(self, project: ProjectStore, put: Put) -> None:
        self._project, self._put = project, put
        self.images: dict[str, _Image] = {}
        self.patients: dict[str, str] = {}
        self.regions = coco.Regions(project)
        self.split_of = _splits_of_images(project)

    def rows_of(self, case: CaseRecord, labels: CaseLabels) -> list[dict[str, object]]:
        """Return a row for each view, or none if any of their pictures is missing."""
        try:
            for view in case.views:
                self._project.pictures.check(view.image)
        except ImageError:
            return []
        patient = None
        if case.group:
            patient = self.patients.setdefault(folded(case.group), f"P{len(self.patients) + 1:05}")
        about = {"case": case.number, "patient": patient, "split": case.split_in_use}
        rows: list[dict[str, object]] = []
        for place, (picture, box) in enumerate(case.views, 1):
            image = self._image(picture, f"{case.number:06}" + f"-{place:03}" * (place > 1))
            mask = self.regions.add(picture, box, list(image.masks), case.number, labels)
            rows.append(
                {"file_name": image.file_name, "view": place, **about, **labels}
                | dict(zip(_ABOUT[-4:], box or (), strict=False))
                | {"mask": image.masks.get(mask or ""), "own_values": image.own_values}
                | dict(zip(_FILES[-2:], image.pixel_size, strict=False))
            )
        return rows

    def _image(self, picture: str, stem: str) -> _Image:
        if picture not in self.images:
            pictures = self._project.pictures
            folder = f"images/{self.split_of[picture]}" if self.split_of else "images"
            name = self._picture(picture, f"{folder}/{stem}")
            own_values = f"values/{stem}.tif" if pictures.summary(picture) else None
            if own_values:
                self._put(own_values, pictures.read(picture))
            masks = dict(self._masks(self._project.images.masks(picture), stem))
            known = self._project.images.find(picture)
            size = tuple(known.pixel_size or ()) if known else ()
            self.images[picture] = _Image(name, masks, own_values, size)
            self.regions.add_image(picture, name)
        return self.images[picture]

    def _masks(self, masks: Sequence[str], stem: str) -> Iterator[tuple[str, str]]:
        for place, mask in enumerate(masks, 1):
            try:
                yield mask, self._mask(mask, f"masks/{stem}" + f"_{place}" * (place > 1))
            except ImageError:  # its regions still have their boxes
                continue

    def _mask(self, mask: str, stem: str) -> str:
        with self._project.pictures.opened(mask) as image:
            grey = as_grey(image)
        if grey is None:
            return self._picture(mask, stem)
        self._put(f"{stem}.png", to_png(grey))
        return f"{stem}.png"

    def _picture(self, picture: str, stem: str) -> str:
        content = self._project.pictures.as_plain_file(picture)
        name = f"{stem}.{'jpg' if jpeg.is_jpeg(content) else 'png'}"
        self._put(name, content)
        return name
