"""Extracts the text of Word, Excel and PowerPoint files.

We walk their whole XML, because libraries skip the elements that they do not know, such as content controls.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

MAX_UNPACKED_BYTES = 50_000_000
MAX_CELLS = 1_000_000
NOTICE = "[The text of an office file. Its layout, colours, number formats, pictures and macros cannot be seen.]"

# The label for text outside the main flow, by the type of the relationship that leads to its part.
_ASIDES = {
    "header": "Header",
    "footer": "Footer",
    "footnotes": "Footnote",
    "endnotes": "Endnote",
    "comments": "Comment",
    "threadedComment": "Comment",
    "notesSlide": "Notes",
    "chart": "Chart",
    "chartEx": "Chart",
    "chartUserShapes": "Chart",
    "chartsheet": "Chart",
    "diagramData": "Diagram",
    "drawing": "Text box",
    "slideLayout": "Layout",
    "slideMaster": "Layout",
}
_EMBEDDED = ("aFChunk", "oleObject", "package", "subDocument")
_CHANGES = {"ins": "Inserted", "moveTo": "Inserted", "del": "Deleted", "moveFrom": "Deleted"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "\u2011"}
_PLAIN_FORMATS = ("0", "49")  # Excel's General and Text
_NO_TEXT = ("pPr", "rPr", "Fallback")  # a fallback repeats its neighbour, for older programs


class Line(NamedTuple):
    text: str
    label: str = ""
    is_aside: bool = False  # it is outside the flow of the text, as a header is


@dataclass(frozen=True)
class Document:
    marked: list[Line]  # tracked changes are marked as such
    versions: list[list[Line]]  # one with tracked changes accepted and one with them rejected, if there are any
    unread: list[str]
    has_number_formats: bool


class _Link(NamedTuple):
    kind: str
    target: str
    is_external: bool


def read_office(content: bytes) -> Document | None:
    """None for any other file, and for one that is damaged or too large."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            return None
        reader = _Reader(archive)
        marked = list(reader.lines(content))
        omissions = ("Deleted", "Inserted") if reader.has_changes else ()
        versions = [list(_Reader(archive, omitted).lines(content)) for omitted in omissions]
        return Document(marked, versions or [marked], reader.unread, reader.has_number_formats())
    except Exception:  # zipfile, the XML parser and openpyxl share no base class
        return None


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, omitted: str = "") -> None:
        """`omitted` is the kind of tracked change to leave out. If it is empty, both kinds are kept and marked."""
        self.has_changes = False
        self.unread: list[str] = []
        self._archive = archive
        self._omitted = omitted
        self._names = {name.lower(): name for name in archive.namelist()}
        self._seen: set[str] = set()
        self._main = next(link.target for link in self._links("").values() if link.kind == "officeDocument")

    def lines(self, content: bytes) -> Iterator[Line]:
        root = self._xml(self._main)
        if _name(root) == "document":
            yield from self._blocks(root)
        elif _name(root) == "workbook":
            yield from _cells(content)
        elif _name(root) == "presentation":
            yield from self._slides(root)
        else:
            raise ValueError("not a known kind of office file")
        yield from self._asides(self._main, "main")

    def has_number_formats(self) -> bool:
        """With a number format, a cell that stores 0.2 may show 20%."""
        formats = (each for part in self._style_parts for each in part.iterfind("{*}cellXfs/{*}xf"))
        return any(each.get("numFmtId", "0") not in _PLAIN_FORMATS for each in formats)

    def _slides(self, root: Element) -> Iterator[Line]:
        links = self._links(self._main)
        for number, entry in enumerate(root.iterfind("{*}sldIdLst/{*}sldId"), 1):
            part = links[_attribute(entry, "id")].target
            slide = self._xml(part)
            is_hidden = slide.get("show") in ("0", "false")
            yield Line("", f"Slide {number}, hidden" if is_hidden else f"Slide {number}", is_aside=True)
            yield from self._blocks(slide)
            yield from self._asides(part, "slide")

    def _asides(self, part: str, kind: str) -> Iterator[Line]:
        for link in self._links(part).values():
            is_unused = (kind, link.kind) in (("slideMaster", "slideLayout"), ("main", "slideMaster"))
            if link.target in self._seen or is_unused:
                continue
            self._seen.add(link.target)
            if link.kind == "hyperlink":
                yield Line(link.target, "Link", is_aside=True)
            elif link.kind in _EMBEDDED and not kind.startswith("chart"):  # a chart holds its own values
                self.unread.append(posixpath.basename(link.target))
            elif link.kind == "worksheet":
                yield from self._page_margins(link.target)
                yield from self._asides(link.target, link.kind)
            elif link.kind in _ASIDES and not link.is_external:
                label = _ASIDES[link.kind]
                root = self._xml(link.target)
                for shape in root.findall(".//{*}sp") if label == "Layout" else ():
                    if shape.find(".//{*}ph") is not None:  # "Click to edit", which no slide shows
                        shape.clear()
                yield from (Line(line.text, label, is_aside=True) for line in self._blocks(root) if line.text.strip())
                yield from self._asides(link.target, link.kind)

    def _page_margins(self, sheet: str) -> Iterator[Line]:
        for _, node in ElementTree.iterparse(self._open(sheet)):
            found = re.fullmatch("(?:odd|even|first)(Header|Footer)", _name(node))
            if found and node.text:
                yield Line(re.sub(r'&(?:[A-Z]|\d+|"[^"]*")', " ", node.text).strip(), found[1], is_aside=True)
            node.clear()

    def _blocks(self, node: Element) -> Iterator[Line]:
        name = _name(node)
        if name == "p":
            floating: list[Line] = []
            yield Line(self._inline(node, floating), self._style(node))
            yield from floating
        elif name in ("text", "v"):  # a comment, or a value in a chart
            yield Line("".join(node.itertext()))
        elif name in ("docPr", "cNvPr") and node.get("descr"):
            yield Line(node.get("descr", ""), "Description of a picture or shape", is_aside=True)
        elif name not in _NO_TEXT:
            lines = [line for child in node for line in self._blocks(child)]
            if name in ("tr", "tc"):
                yield Line((" | " if name == "tr" else " ").join(line.text for line in lines if not line.is_aside))
            yield from (line for line in lines if line.is_aside or name not in ("tr", "tc"))

    def _inline(self, node: Element, floating: list[Line]) -> str:
        """Text boxes go to `floating`, so that they split no sentence."""
        name = _name(node)
        if name in ("t", "delText"):
            return node.text or ""
        if name in ("drawing", "pict", "object"):
            floating += self._blocks(node)
            return ""
        if name in _NO_TEXT or name in _CHARACTERS:
            return _CHARACTERS.get(name, "")
        change = _CHANGES.get(name)
        if change and change == self._omitted:
            return ""
        inner: list[Line] = []
        text = "".join(self._inline(child, inner) for child in node)
        floating += (line._replace(label=change or line.label) for line in inner)
        self.has_changes |= bool(change)
        return f"[{change}: {text}]" if change and text and not self._omitted else text

    def _style(self, paragraph: Element) -> str:
        style = paragraph.find("{*}pPr/{*}pStyle")
        name = "" if style is None else self._styles.get(_attribute(style, "val"), "")
        return "" if name == "Normal" else name[:1].upper() + name[1:]

    @cached_property
    def _style_parts(self) -> list[Element]:
        return [self._xml(link.target) for link in self._links(self._main).values() if link.kind == "styles"]

    @cached_property
    def _styles(self) -> dict[str, str]:
        styles = (style for part in self._style_parts for style in part.iterfind("{*}style"))
        return {_attribute(s, "styleId"): _attribute(name, "val") for s in styles for name in s.iterfind("{*}name")}

    def _links(self, part: str) -> dict[str, _Link]:
        folder, name = posixpath.split(part)
        file = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {}
        for node in self._xml(file) if file.lower() in self._names else ():
            target = node.get("Target", "")
            is_external = node.get("TargetMode") == "External"
            if not is_external:
                target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
            links[node.get("Id", "")] = _Link(posixpath.basename(node.get("Type", "")), target, is_external)
        return links

    def _xml(self, part: str) -> Element:
        return ElementTree.parse(self._open(part)).getroot()

    def _open(self, part: str) -> Any:
        return self._archive.open(self._names.get(part.lower()) or self._names[unquote(part).lower()])


def _cells(content: bytes) -> Iterator[Line]:
    import openpyxl

    books = [openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=kept) for kept in (False, True)]
    cells = 0
    for formulas, values in zip(*(book.worksheets for book in books), strict=True):
        yield Line(formulas.title, "Sheet" if formulas.sheet_state == "visible" else "Hidden sheet", is_aside=True)
        for sheet in (formulas, values):
            sheet.reset_dimensions()  # what a file says of its own size is often wrong
        for written, computed in zip(formulas.values, values.values, strict=True):
            cells += 1 + len(written)
            if cells > MAX_CELLS:
                raise ValueError("too many cells")
            yield Line(_row(map(_cell, written, computed)))


def _cell(written: Any, computed: Any) -> str:
    import openpyxl

    if hasattr(written, "ref"):  # an array formula, or a data table
        written = getattr(written, "text", "=TABLE()")
    if written is None:
        return ""
    text = str(written) if computed in (written, None) else f"{written} -> {computed}"
    return str(openpyxl.utils.escape.unescape(text))


def _row(cells: Iterable[str]) -> str:
    filled = list(cells)
    while filled and not filled[-1]:
        filled.pop()
    return " | ".join(filled)


def _name(node: Element) -> str:
    """The tag without its namespace, which differs between the programs and their versions."""
    return node.tag.rpartition("}")[2]


def _attribute(node: Element, name: str) -> str:
    return next((value for key, value in node.items() if key.endswith(f"}}{name}")), "")
