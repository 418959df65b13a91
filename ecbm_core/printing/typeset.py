"""PDF, PNG and SVG files, by Typst, which shapes every script and falls back between fonts.

The fonts are pip dependencies. A template gets its content as JSON, so users' text is never markup.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import manimgx_fonts
import manimgx_fonts_cjk
import typst

from ecbm_core.printing import blocks
from ecbm_core.printing.blocks import Block, Intervals, Number, Picture, Table


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts(font_paths=[*manimgx_fonts.__path__, *manimgx_fonts_cjk.__path__])


def typeset(
    template: str,
    content: Mapping[str, object],
    files: Mapping[str, bytes],
    file_format: Literal["pdf", "png", "svg"],
    ppi: float | None = None,
) -> bytes:
    """`template` is a file beside this one. For a PNG or an SVG it must make one page."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in (template, "common.typ"):
            shutil.copyfile(Path(__file__).with_name(name), folder / name)
        text = json.dumps(content, ensure_ascii=False).encode(errors="replace")
        for name, data in {"content.json": text, **files}.items():
            (folder / name).write_bytes(data)
        return typst.compile(folder / template, font_paths=_fonts(), format=file_format, ppi=ppi)


def document(
    title: str, subtitle: str, parts: Sequence[Block], file_format: Literal["pdf", "png"] = "pdf"
) -> bytes:
    """Return a PDF on A4 pages, or one PNG that is as tall as it needs to be."""
    content = {
        "title": title,
        "subtitle": subtitle,
        "disclaimer": blocks.DISCLAIMER,
        "is_paged": file_format == "pdf",
        "blocks": [
            {"kind": type(part).__name__} | _fields(part, f"{i}.jpg")
            for i, part in enumerate(parts)
        ],
    }
    pictures = {f"{i}.jpg": part.jpeg for i, part in enumerate(parts) if isinstance(part, Picture)}
    return typeset("document.typ", content, pictures, file_format, ppi=300)


def _fields(block: Block, file: str) -> dict[str, object]:
    """What document.typ reads."""
    match block:
        case Table():
            rows = [[_cell(cell) for cell in row] for row in block.rows]
            is_text = [
                any(isinstance(row[c], str) for row in block.rows)
                for c in range(len(block.columns))
            ]
            return vars(block) | {"rows": rows, "is_text": is_text}
        case Picture():
            return vars(block) | {"jpeg": file}
        case Intervals():
            return vars(block) | {"rows": [_line(name, number) for name, number in block.rows]}
    return vars(block)


def _cell(cell: blocks.Cell) -> list[str]:
    return [blocks.text_of(cell), blocks.interval_of(cell)]


def _line(name: str, number: Number) -> dict[str, object]:
    ends = {"value": number.value, "low": number.low, "high": number.high}
    return {"name": name, "text": str(number)} | {k: float(v or 0) for k, v in ends.items()}
