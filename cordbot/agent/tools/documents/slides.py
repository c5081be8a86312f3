"""Converts PowerPoint files to Markdown."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from cordbot.agent.tools.documents import tables


def read(data: bytes) -> str:
    from pptx import Presentation

    lines = []
    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        hidden = " (hidden)" if slide.element.get("show") == "0" else ""
        lines.append(f"## Slide {number}{hidden}")
        lines += _texts(slide.shapes)
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text:
            lines.append(f"Speaker's notes: {notes.text}")
    return "\n\n".join(filter(None, lines)).replace("\v", "\n")


def _texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if shape.has_text_frame:
            yield "\n".join("  " * line.level + line.text for line in shape.text_frame.paragraphs)
        elif hasattr(shape, "shapes"):
            yield from _texts(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield tables.as_csv([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            for plot in shape.chart.plots:
                series = ([each.name, *map(tables.plain, each.values)] for each in plot.series)
                yield tables.as_csv([["Chart", *plot.categories], *series])
        elif not hasattr(shape, "begin_x"):  # A connecting line says nothing.
            yield f"[picture or diagram, not shown: {shape.name}]"
