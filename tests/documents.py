"""Office files for tests, and a way to change their XML."""

import io
import zipfile

import docx
import openpyxl
import pptx


def saved(document):
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def word(*lines):
    document = docx.Document()
    for line in lines:
        document.add_paragraph(line)
    return saved(document)


def excel(*lines):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append([line])
    return saved(book)


def slides(*lines):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(0, 0, 9, 9).text = "\n".join(lines)
    return saved(deck)


def edited(content, *replacements, added=None):
    """Each replacement is made in whichever part holds its text."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = {name: archive.read(name) for name in archive.namelist()} | (added or {})
    for old, new in replacements:
        [name] = [name for name, part in parts.items() if old.encode() in part]
        parts[name] = parts[name].replace(old.encode(), new.encode())
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as result:
        for name, part in parts.items():
            result.writestr(name, part)
    return stream.getvalue()
