"""The text of Word, Excel and PowerPoint files."""

import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mergejudge.text import encodable

MAX_UNPACKED_BYTES = 50_000_000
MAX_CELLS = 1_000_000
_NOTICE = "[The text of an office file. Its layout, colours, pictures, charts and comments cannot be seen.]"


def office_text(name: str, content: bytes) -> str | None:
    """None for any other file, and for one that is damaged or too large."""
    if (read := _READERS.get(name.lower().rpartition(".")[2])) is None:
        return None
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_UNPACKED_BYTES:
            return None
        return encodable("\n".join([_NOTICE, *read(content)]))
    except Exception:  # the three libraries share no base class
        return None


def _word(content: bytes) -> Iterator[str]:
    import docx

    document = docx.Document(io.BytesIO(content))
    margins = (part for section in document.sections for part in (section.header, section.footer))
    for holder in (document, *(part for part in margins if not part.is_linked_to_previous)):
        yield from _blocks(holder)


def _blocks(holder: Any) -> Iterator[str]:
    for block in holder.iter_inner_content():
        if hasattr(block, "rows"):
            yield from (_row(" ".join(_blocks(cell)) for cell in row.cells) for row in block.rows)
        else:
            style = block.style.name if block.style else "Normal"
            yield block.text if style == "Normal" else f"[{style}] {block.text}"


def _excel(content: bytes) -> Iterator[str]:
    import openpyxl

    books = [openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=kept) for kept in (False, True)]
    cells = 0
    for formulas, values in zip(*(book.worksheets for book in books), strict=True):
        yield f"[Sheet] {formulas.title}"
        for written, computed in zip(formulas.values, values.values, strict=True):
            if (cells := cells + 1 + len(written)) > MAX_CELLS:
                raise ValueError("too many cells")
            pairs = zip(written, computed, strict=True)
            yield _row("" if a is None else str(a) if b in (a, None) else f"{a} -> {b}" for a, b in pairs)


def _slides(content: bytes) -> Iterator[str]:
    import pptx

    for number, slide in enumerate(pptx.Presentation(io.BytesIO(content)).slides, 1):
        yield f"[Slide {number}]"
        yield from _shapes(slide.shapes)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            yield f"[Notes] {notes.text}"


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield from (_row(cell.text for cell in row.cells) for row in shape.table.rows)
        else:
            yield shape.text_frame.text if shape.has_text_frame else f"[Not text: {shape.name}]"


def _row(cells: Iterable[str]) -> str:
    return " | ".join(cells)


_READERS: dict[str, Callable[[bytes], Iterator[str]]] = {"docx": _word, "xlsx": _excel, "xlsm": _excel, "pptx": _slides}
