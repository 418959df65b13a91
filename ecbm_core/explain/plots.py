"""Heatmaps as files: PNG and SVG for print, and CSV. No browser is needed."""

import html
import math
from collections import Counter
from collections.abc import Sequence
from itertools import product
from os.path import commonprefix

import numpy as np
from PIL import Image, ImageColor

from ecbm_core.errors import EcbmError
from ecbm_core.explain import cell_words
from ecbm_core.explain.heatmaps import Heatmap
from ecbm_core.images.encode import to_png
from ecbm_core.printing.typeset import typeset
from ecbm_core.schema import Array
from ecbm_core.storage.spreadsheet import to_csv

FORMATS = {"png": "image/png", "svg": "image/svg+xml", "csv": "text/csv"}
PALE_UNDER = 5  # images; a cell that is a share of fewer is drawn pale
PALENESS = 0.8  # the share of white in such a cell's colour
_BLANK = (217, 217, 217)
_MAX_PIXELS = 40_000_000
_NUMBERS_UP_TO = 4096  # cells in a panel, which is more than any screen shows
SHORT = 44  # characters


def colour_scale(heatmap: Heatmap) -> list[str]:
    """Evenly spaced, from the lowest value to the highest. The page uses them too."""
    from plotly.colors import diverging, sequential

    return diverging.RdBu_r if heatmap.signed else sequential.Viridis


def colour_range(heatmap: Heatmap) -> tuple[float, float]:
    """0 to 1; for differences, as far each way as the largest, rounded up to a twentieth."""
    if not heatmap.signed:
        return 0.0, 1.0
    largest = np.nan_to_num(np.abs(heatmap.values)).max()
    reach = max(0.05, math.ceil(largest * 20) / 20)
    return -reach, reach


def short_labels(labels: Sequence[str], longest: int = SHORT) -> list[str]:
    """For a screen. A long one loses its middle, unless that is where it differs from another."""

    def cut(label: str, middle: str = "") -> str:
        if len(label) <= longest:
            return label
        return f"{label[: longest - 15 - len(middle)]}{middle}…{label[-14:]}"

    def by_its_difference(label: str) -> str:
        others = set(labels) - {label}
        shared = max(len(commonprefix([label, other])) for other in others)  # noqa: RUF071
        return cut(label, f"…{label[max(0, shared - 4) :][:14]}")

    uses = Counter(map(cut, set(labels)))
    return [cut(label) if uses[cut(label)] == 1 else by_its_difference(label) for label in labels]


def shown(values: Array) -> Array:
    """To a tenth of a percent, as the page gives them. The CSV has three more digits."""
    return values.astype(float).round(3) + 0.0  # adding 0 takes the sign from -0


def filled(panels: Sequence[Heatmap]) -> tuple[list[int], list[int]]:
    """The rows and the columns in which some panel has a value. Only they are drawn."""
    has_value = np.any([np.isfinite(panel.values) for panel in panels], axis=0)
    return np.flatnonzero(has_value.any(1)).tolist(), np.flatnonzero(has_value.any(0)).tolist()


def about_empty_lines(panels: Sequence[Heatmap]) -> str:
    """A sentence about the rows and columns that `filled` leaves out; empty if there are none."""
    counts = np.subtract(panels[0].values.shape, [len(each) for each in filled(panels)])
    named = zip(counts.tolist(), ("row", "column"), strict=True)
    empty = [f"{n} {noun}{'s' * (n > 1)}" for n, noun in named if n]
    return f"Not drawn, for want of images: {' and '.join(empty)}." if empty else ""


def is_pale(panel: Heatmap) -> Array:
    """[rows, columns] whether a cell has a value that rests on very few images."""
    return np.isfinite(panel.values) & (panel.support.round(1) < PALE_UNDER)


def about_weak_cells(panels: Sequence[Heatmap]) -> str:
    """A sentence for pale cells and one for grey cells, each only if the panels have some."""
    sentences = []
    if any(is_pale(panel).any() for panel in panels):
        sentences.append(f"Pale cells rest on fewer than {PALE_UNDER} images.")
    if any(np.isnan(panel.values).any() for panel in panels):
        sentences.append("Grey cells have no images to count.")
    return " ".join(sentences)


def export(panels: Sequence[Heatmap], file_format: str, *, caption: str = "") -> bytes:
    """Panels with the same rows and columns, as a picture or as a CSV with a line for each cell."""
    if file_format not in FORMATS:
        raise EcbmError(f"Can't write a heatmap as '{file_format}'. Use .png, .svg or .csv.")
    if file_format == "csv":
        return _cell_table(panels)
    rows, columns = filled(panels)
    if not rows:
        raise EcbmError(f"There is nothing to draw: no image counts in '{panels[0].title}'.")
    caption = f"{caption} {about_empty_lines(panels)}".strip()
    return _figure([panel.select(rows, columns) for panel in panels], file_format, caption)


def matrix(heatmap: Heatmap) -> bytes:
    """A CSV of the values alone, laid out as the picture is."""
    lines = zip(heatmap.rows, _for_csv(heatmap.values), strict=True)
    return to_csv([[heatmap.row_title, *heatmap.columns], *([name, *line] for name, line in lines)])


def _for_csv(values: Array, decimals: int = 6) -> list[list[float | None]]:
    return np.where(np.isnan(values), np.array(None), values.round(decimals) + 0).tolist()


def _cell_table(panels: Sequence[Heatmap]) -> bytes:
    """A difference gives the model's images under `Images` and `Out of`, and then the labels'."""
    first = panels[0]
    is_same = first.column_title == first.row_title
    header = ["Source", first.row_title, "With" if is_same else first.column_title]
    header += ["Share", "95% low", "95% high", "Images", "Out of"]
    if any(panel.signed for panel in panels):
        header += ["Images by the labels", "Out of, by the labels"]
    lines: list[Sequence[object]] = [header]
    for panel in panels:
        figures = [_for_csv(each) for each in panel.interval]
        for term in panel.terms or [panel]:
            figures += [_for_csv(term.counts, 3), _for_csv(term.support, 3)]
        for (i, row), (j, column) in product(enumerate(panel.rows), enumerate(panel.columns)):
            line = [panel.source, row, column, *(each[i][j] for each in figures)]
            lines.append(line + [None] * (len(header) - len(line)))
    return to_csv(lines)


def _figure(panels: Sequence[Heatmap], file_format: str, caption: str) -> bytes:
    """Lengths are in points."""
    first = panels[0]
    n_rows, n_columns = first.values.shape
    is_stacked = n_columns > 1.5 * n_rows
    span = 720 if is_stacked or len(panels) == 1 else 400
    with_numbers = first.values.size <= _NUMBERS_UP_TO
    cell = float(np.clip(span / max(n_rows, n_columns), 18 if with_numbers else 10, 32))
    cell_width = max(cell, 130 / n_columns)  # a panel is as wide as its colour bar
    cell_height = min(cell, max(14, 450 / n_rows))
    font_size = min(9, 0.75 * cell)
    content = {
        "title": first.title,
        "formula": first.formula,
        "caption": f"{caption} {about_weak_cells(panels)}".strip(),
        "rows": first.rows,
        "columns": first.columns,
        "row_title": first.row_title,
        "column_title": first.column_title,
        "cell_width": cell_width,
        "cell_height": cell_height,
        "font_size": font_size,
        "is_stacked": is_stacked,
        "panels": [
            _panel(panel, f"{i}.png", with_numbers=with_numbers) for i, panel in enumerate(panels)
        ],
    }
    files = {f"{i}.png": _as_png(_colours(panel)) for i, panel in enumerate(panels)}
    if file_format == "svg":
        return _described(typeset("heatmap.typ", content, files, "svg"), first)
    names = font_size * max(map(len, (*first.rows, *first.columns))) + 100  # at most
    down, across = (len(panels), 1) if is_stacked else (1, len(panels))
    area = (names + across * n_columns * cell_width) * (names + down * n_rows * cell_height)
    return typeset("heatmap.typ", content, files, "png", min(300, 72 * (_MAX_PIXELS / area) ** 0.5))


def _described(svg: bytes, heatmap: Heatmap) -> bytes:
    """Its letters are outlines, so that they need no font. This lets a program read the names."""
    words = (
        f"{heatmap.title}. Rows: {'; '.join(heatmap.rows)}. Columns: {'; '.join(heatmap.columns)}."
    )
    legible = html.escape("".join(filter(str.isprintable, words)))
    return svg.replace(b"</svg>", f"<desc>{legible}</desc></svg>".encode())


def _colours(panel: Heatmap) -> Array:
    """[rows, columns, 3]"""
    stops = np.array([ImageColor.getrgb(colour) for colour in colour_scale(panel)])
    places = np.linspace(*colour_range(panel), len(stops))
    colours = np.stack([np.interp(panel.values, places, channel) for channel in stops.T], -1)
    colours += PALENESS * is_pale(panel)[..., None] * (255 - colours)
    return np.where(np.isnan(panel.values)[..., None], _BLANK, colours).round().astype(np.uint8)


def is_dark(panel: Heatmap) -> Array:
    """[rows, columns] whether a cell's number must be white to be read."""
    return _colours(panel) @ (0.3, 0.59, 0.11) < 110


def _as_png(colours: Array) -> bytes:
    """Several pixels to a cell, so that no viewer blurs one into the next."""
    times = max(4, 1600 // max(colours.shape))
    return to_png(Image.fromarray(colours.repeat(times, 0).repeat(times, 1)))


def _panel(panel: Heatmap, file: str, *, with_numbers: bool) -> dict[str, object]:
    low, high = colour_range(panel)
    dark = is_dark(panel)
    cells = np.argwhere(np.isfinite(panel.values)).tolist() if with_numbers else []
    return {
        "source": panel.source,
        "file": file,
        "low": f"{100 * low:.0f} points".replace("-", "−") if panel.signed else "0%",
        "high": f"+{100 * high:.0f}" if panel.signed else "100%",
        "colours": [
            "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(each)) for each in colour_scale(panel)
        ],
        "numbers": [[i, j, cell_words.number(panel, i, j), bool(dark[i, j])] for i, j in cells],
    }
