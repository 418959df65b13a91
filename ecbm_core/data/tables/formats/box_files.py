"""Boxes as COCO, YOLO or Pascal VOC have them, as the rows of a table: one for each box, and one
for each image that has none. A file of another kind gives None."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from ecbm_core.errors import DataError

Row = dict[str, str]
IMAGE, CLASS = "image", "class"
_SIZE = ("image width", "image height")
_EDGES = ("left (px)", "top (px)", "right (px)", "bottom (px)")


def _box(*edges: float) -> Row:
    return {
        name: f"{edge:.6f}".rstrip("0").rstrip(".")
        for name, edge in zip(_EDGES, edges, strict=True)
    }


def is_coco(content: bytes) -> bool:
    """By a glance at a file that may be any JSON. Label Studio's is a list."""
    is_object = content[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    return is_object and all(
        key in content for key in (b'"images"', b'"file_name"', b'"annotations"')
    )


def coco_rows(content: bytes, name: str) -> list[Row] | None:
    """An annotation's `attributes`, as CVAT writes them, become further columns."""
    if not is_coco(content):
        return None
    try:
        data = json.loads(content)
        if not (isinstance(data, dict) and "images" in data):
            return None
        classes = {each["id"]: str(each["name"]) for each in data.get("categories", ())}
        boxes = defaultdict(list)
        for each in data["annotations"]:
            row = {CLASS: classes.get(each.get("category_id"), "")} | _coco_box(each)
            more = each.get("attributes")
            more = (
                {key: str(value) for key, value in more.items()} if isinstance(more, dict) else {}
            )
            boxes[each["image_id"]].append(row | {k: v for k, v in more.items() if k not in row})
        return [
            {IMAGE: str(image["file_name"])}
            | {key: cell for key, cell in row.items() if key != IMAGE}
            | dict(
                zip(
                    _SIZE, (str(image.get(side) or "") for side in ("width", "height")), strict=True
                )
            )
            for image in data["images"]
            for row in boxes.get(image["id"], [{}])
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(f"{name} is a damaged COCO file. Export it again.") from error


def _coco_box(annotation: Mapping[str, Any]) -> Row:
    if annotation.get("bbox"):
        left, top, width, height = map(float, annotation["bbox"])
        return _box(left, top, left + width, top + height)
    outlines = annotation.get("segmentation")
    points = [n for outline in outlines for n in outline] if isinstance(outlines, list) else []
    return _around(points) if points else {}


def _around(points: list[float]) -> Row:
    across, down = points[::2], points[1::2]
    return _box(min(across), min(down), max(across), max(down))


def voc_rows(content: bytes, name: str) -> list[Row] | None:
    if b"<annotation" not in content:
        return None
    try:
        root = ElementTree.fromstring(content)
        if root.tag != "annotation":
            return None
        size = (root.findtext(f"size/{side}", "").strip() for side in ("width", "height"))
        boxes = [
            {CLASS: each.findtext("name", "").strip()}
            | _box(*(float(box.findtext(end, "")) for end in ("xmin", "ymin", "xmax", "ymax")))
            for each in root.findall("object")
            if (box := each.find("bndbox")) is not None
        ]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{name} is a damaged Pascal VOC file. Export it again.") from error
    image, sides = root.findtext("filename", "").strip(), dict(zip(_SIZE, size, strict=True))
    return [{IMAGE: image} | box | sides for box in boxes or [{}]]


def yolo_rows(content: bytes, *, has_keypoints: bool = False) -> list[Row] | None:
    """A line is a class's number, then a box's centre and size or an outline's points, in shares of
    the image. The class stays a number here."""
    rows = []
    for label, *rest in filter(
        None, map(bytes.split, content.removeprefix(b"\xef\xbb\xbf").splitlines())
    ):
        try:
            numbers, class_ = list(map(float, rest)), int(float(label))
        except (ValueError, OverflowError):
            return None
        is_outline = len(numbers) > 5 and not has_keypoints
        numbers = numbers[: len(numbers) // 2 * 2 if is_outline else 4]
        if len(numbers) < 4 or not all(math.isfinite(n) and -0.5 < n < 1.5 for n in numbers):
            return None
        if not is_outline:
            x, y, width, height = numbers
            numbers = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        edges = _around([100 * min(1, max(0, n)) for n in numbers])
        rows.append(
            {CLASS: str(class_)} | {edge.replace("px", "%"): cell for edge, cell in edges.items()}
        )
    return rows or [{}]


def yolo_settings(content: bytes, name: str) -> tuple[dict[str, str], bool] | None:
    """Return the classes' names by number, from a `data.yaml` or a list with one on each line; and
    whether a box is followed by keypoints."""
    if not name.lower().endswith((".yaml", ".yml")):
        lines = content.decode("utf-8-sig", errors="replace").strip().splitlines()
        return {str(n): line.strip() for n, line in enumerate(lines)}, False
    import yaml

    try:
        data = yaml.load(content, yaml.BaseLoader)  # only text, so that `no` and `2` stay names
        names = data["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {str(n): each for n, each in pairs if isinstance(each, str)}, "kpt_shape" in data
    except (yaml.YAMLError, LookupError, TypeError, RecursionError):
        return None
