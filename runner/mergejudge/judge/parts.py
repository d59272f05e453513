"""Files as a judge can take them: as text, as a picture or a PDF, or not at all."""

import base64
import hashlib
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
    name: str
    text: str | None  # None: it is no text
    media: bytes = b""  # a picture or a PDF
    shown: bool = False
    is_incomplete: bool = False  # some of its text could not be read

    @classmethod
    def of(cls, name: str, content: bytes, mask: Mask) -> "Part":
        name = encodable(name)
        if media_type(content):
            return cls(name, None, b"" if mask.withholds(content) else content)
        if (found := read(content)) is None:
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
        return max(1, -(-len(self.text or "") // PAGE_CHARS))

    @property
    def size(self) -> str:
        if self.text is not None:
            return f"{len(self.text):,} characters, {self.pages} page(s)"
        return "attached below" if self.shown else "binary, cannot be seen"


def show_what_fits(parts: list[Part], room: int) -> None:
    """Whole parts or nothing: a part is never cut."""
    for part in parts:
        if part.text is not None and len(part.text) <= room:
            part.shown, room = True, room - len(part.text)


def attach_what_fits(parts: Iterable[Part]) -> list[Attachment]:
    attachments, room = list[Attachment](), MAX_ATTACHED_BYTES * 4 // 3  # in base64
    for part in parts:
        if len(attachments) < MAX_ATTACHMENTS and part.attachment and len(part.attachment.base64) <= room:
            part.shown, room = True, room - len(part.attachment.base64)
            attachments.append(part.attachment)
    return attachments


def fence_for(parts: Iterable[Part]) -> str:
    """The work cannot hold its own digest, so it cannot close the fence."""
    return hashlib.sha256("\0".join(f"{part.name}\0{part.text}" for part in parts).encode()).hexdigest()[:16]
