"""Files as a judge can take them: as text, as a picture or a PDF, or not at all."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from mergejudge.judge.reading import read
from mergejudge.llm.model import Attachment
from mergejudge.masking import Mask
from mergejudge.text import encodable, media_type

PAGE_CHARS = 40_000
MAX_ATTACHMENTS = 20
MAX_IMAGE_BYTES = 3_700_000  # 5 MB in base64, which every provider takes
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
    attachments, room = list[Attachment](), MAX_ATTACHED_BYTES
    for part in parts:
        kind = media_type(part.media)
        fits = len(part.media) <= min(room, room if kind == "application/pdf" else MAX_IMAGE_BYTES)
        if kind and fits and len(attachments) < MAX_ATTACHMENTS:
            part.shown, room = True, room - len(part.media)
            attachments.append(Attachment(part.name, kind, base64.b64encode(part.media).decode()))
    return attachments


def fence_for(parts: Iterable[Part]) -> str:
    """The work cannot hold its own digest, so it cannot close the fence."""
    return hashlib.sha256("\0".join(f"{part.name}\0{part.text}" for part in parts).encode()).hexdigest()[:16]
