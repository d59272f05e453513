"""Reads a file as text. The judge and the matchers both use this, so that they see the same words."""

import codecs
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from mergejudge.core.text import media_type, readable, some
from mergejudge.judge.office import NOTICE, Line, read_office


@dataclass(frozen=True)
class Text:
    raw: str

    @cached_property
    def plain(self) -> str:
        return readable(self.raw)

    @cached_property
    def with_hidden_characters(self) -> str:
        return unicodedata.normalize("NFC", self.raw)


class Version(NamedTuple):
    body: Text
    asides: Text = Text("")  # headers, notes, comments and the like


@dataclass(frozen=True)
class Content:
    labelled: str  # for the judge: the same text, with a label on lines such as an office file's headers
    versions: tuple[Version, ...]  # with tracked changes there are two: accepted, and rejected
    unread: str = ""  # why some of the text may be missing
    has_number_formats: bool = False  # a number or a date may be displayed differently from how it is stored

    @classmethod
    def of_text(cls, text: str) -> "Content":
        return cls(text, (Version(Text(text)),), "it is not all UTF-8" if "\ufffd" in text else "")


def read(content: bytes) -> Content | None:
    """None for a picture, a PDF and any other binary file."""
    if content.startswith(b"PK\3\4"):
        return _office(content)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    return None if "\0" in text or media_type(content) else Content.of_text(text)


@lru_cache(maxsize=8)  # every check of a case asks again
def _office(content: bytes) -> Content | None:
    document = read_office(content)
    if document is None:
        return None
    unread = f"it embeds {some(document.unread)}" if document.unread else ""
    lines = [NOTICE]
    if unread:
        lines.append(f"[Some of its text is missing here: {unread}]")
    lines += [f"[{line.label}] {line.text}".rstrip() if line.label else line.text for line in document.marked]
    return Content(
        "\n".join(lines),
        tuple(map(_version, document.versions)),
        unread,
        document.has_number_formats,
    )


def _version(lines: list[Line]) -> Version:
    body = (line.text for line in lines if not line.is_aside)
    asides = (line.text for line in lines if line.is_aside and line.text)
    return Version(Text("\n".join(body)), Text("\n".join(asides)))
