"""A data set's regions, as https://cocodataset.org/#format-data describes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ecbm_core.exchange.dataset.labels import REFERENCE_SUFFIX, CaseLabels
from ecbm_core.images import masks
from ecbm_core.images.boxes import Box, overlap
from ecbm_core.records.questions import CLASS
from ecbm_core.storage.recent import Recent
from ecbm_core.store.project import ProjectStore

FILE = "coco.json"
NO_CLASS = "unlabelled"
_SAME_REGION = 0.5  # the overlap of a case's box with that of the part of a mask that it is about
_Parts = list[tuple[Box, NDArray[np.bool_]]]


class Regions:
    """Each case with a box is an annotation. Its category is people's class, else a table's, else
    the model's."""

    def __init__(self, project: ProjectStore) -> None:
        self._project = project
        self._images: dict[str, dict[str, Any]] = {}
        question = project.record().questions.by_name.get(CLASS)
        self._categories = list(question.value_names if question else ())
        self._latest = Recent[_Parts](32)
        self.annotations: list[dict[str, Any]] = []

    def add_image(self, picture: str, file_name: str) -> None:
        width, height = self._project.pictures.size(picture)
        entry = {"file_name": file_name, "width": width, "height": height}
        self._images[picture] = {"id": len(self._images) + 1, **entry}

    def add(
        self, picture: str, box: Box | None, of_image: Sequence[str], case: int, labels: CaseLabels
    ) -> str | None:
        """Add a view, if it is a region. Return which of its image's masks is about it, if any."""
        if box is None:
            return next(iter(of_image), None)
        final, listed = labels.get("class"), labels.get(f"class{REFERENCE_SUFFIX}")
        is_a_guess = labels.get("class_source") == "model"
        category = str((listed if is_a_guess else final) or final or listed or NO_CLASS)
        if category not in self._categories:
            self._categories.append(category)
        left, top, right, bottom = box
        mask, inside = self._outline(picture, box, of_image) or (None, None)
        self.annotations.append(
            {
                "id": len(self.annotations) + 1,
                "image_id": self._images[picture]["id"],
                "category_id": self._categories.index(category) + 1,
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top) if inside is None else int(inside.sum()),
                "segmentation": [] if inside is None else _run_lengths(inside),
                "iscrowd": 0,
                "case": case,
                "attributes": {name: cell for name, cell in labels.items() if cell is not None},
            }
        )
        return mask

    def _outline(
        self, picture: str, box: Box, of_image: Sequence[str]
    ) -> tuple[str, NDArray[np.bool_]] | None:
        """Return the mask that marks this box, and [H, W] the pixels that it marks there."""
        parts = [(name, *part) for name in of_image for part in self._parts(picture, name)]
        best = max(parts, key=lambda part: overlap(part[1], box), default=None)
        if best is None or overlap(best[1], box) < _SAME_REGION:
            return None
        name, (left, top, right, bottom), inside = best
        whole = Image.new("1", self._project.pictures.size(picture))
        whole.paste(Image.fromarray(inside).resize((right - left, bottom - top)), (left, top))
        return name, np.asarray(whole)

    def _parts(self, picture: str, mask: str) -> _Parts:
        """They are found once for all of an image's regions."""
        if (known := self._latest.get((picture, mask))) is not None:
            return known
        size = self._project.pictures.size(picture)
        with self._project.pictures.opened(mask) as image:
            return self._latest.put((picture, mask), masks.parts_of(image, size))

    def as_dict(self) -> dict[str, object]:
        return {
            "info": {"description": "Written by ECBM. See README.md."},
            "licenses": [],
            "images": list(self._images.values()),
            "annotations": self.annotations,
            "categories": [{"id": n, "name": name} for n, name in enumerate(self._categories, 1)],
        }


def _run_lengths(inside: NDArray[np.bool_]) -> dict[str, list[int]]:
    """Return COCO's uncompressed RLE: runs down each column in turn, the first of them unmarked."""
    pixels = inside.ravel(order="F")
    changes = np.flatnonzero(np.diff(pixels, prepend=False))
    return {"size": list(inside.shape), "counts": np.diff([0, *changes, pixels.size]).tolist()}
