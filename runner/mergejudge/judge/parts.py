"""Prepares files for a judge, as text or as an attached picture or PDF, and chooses which fit in the prompt."""

import base64
import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from mergejudge.core.masking import Mask
from mergejudge.core.text import encodable, media_type
from mergejudge.judge.pictures import Picture, fitted
from mergejudge.judge.reading import read
from mergejudge.llm.model import Attachment

PAGE_CHARS = 40_000
MAX_ATTACHMENTS = 20
MAX_ATTACHED_BYTES = 20_000_000


@dataclass
class Part:
    """One named piece of what is judged, such as a file or the reply."""

    name: str
    text: str | None  # None if it is not text
    media: bytes = b""  # a picture or a PDF
    shown: bool = False
    is_incomplete: bool = False  # some of its text could not be read

    @classmethod
    def of(cls, name: str, content: bytes, mask: Mask) -> "Part":
        name = encodable(name)
        if media_type(content):
            return cls(name, None, b"" if mask.withholds(content) else content)
        found = read(content)
        if found is None:
            return cls(name, None)
        return cls(name, mask(encodable(found.labelled)), is_incomplete=bool(found.unread))

    @cached_property
    def attachment(self) -> Attachment | None:
        kind = media_type(self.media)
        sent = kind and (Picture(self.media) if kind == "application/pdf" else fitted(self.media))
        if not sent:
            return None
        return Attachment(
            self.name + sent.remark, media_type(sent.content) or "", base64.b64encode(sent.content).decode()
        )

    @property
    def pages(self) -> int:
        return max(1, math.ceil(len(self.text or "") / PAGE_CHARS))

    @property
    def size(self) -> str:
        if self.text is not None:
            return f"{len(self.text):,} characters, {self.pages} page(s)"
        return "attached below" if self.shown else "binary, cannot be seen"


def show_what_fits(parts: list[Part], max_chars: int) -> None:
    """Marks the parts that go into the prompt. A part is shown whole or not at all."""
    chars_left = max_chars
    for part in parts:
        if part.text is not None and len(part.text) <= chars_left:
            part.shown = True
            chars_left -= len(part.text)


def attach_what_fits(parts: Iterable[Part]) -> list[Attachment]:
    attachments: list[Attachment] = []
    bytes_left = MAX_ATTACHED_BYTES * 4 // 3  # in base64
    for part in parts:
        if len(attachments) < MAX_ATTACHMENTS and part.attachment and len(part.attachment.base64) <= bytes_left:
            part.shown = True
            bytes_left -= len(part.attachment.base64)
            attachments.append(part.attachment)
    return attachments


def fence_for(parts: Iterable[Part]) -> str:
    """A name for the tags around the parts. Text cannot contain its own hash, so it cannot close the tags."""
    return hashlib.sha256("\0".join(f"{part.name}\0{part.text}" for part in parts).encode()).hexdigest()[:16]
