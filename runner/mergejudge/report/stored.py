"""The files of a run folder, as far as one page can hold them. No path leads out of it."""

import base64
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mergejudge.core.text import as_text, count, encodable, media_type
from mergejudge.results.file_names import original_path
from mergejudge.results.grades import Attempt
from mergejudge.results.task_layout import CASE_FILE

MAX_TEXT_BYTES = 200_000
MAX_PICTURE_BYTES = 4_000_000
MAX_FILES = 30  # of one attempt
MAX_PAGE_BYTES = 50_000_000


@dataclass(frozen=True)
class Stored:
    name: str
    text: str = ""
    picture: str = ""  # a data URL
    lack: str = ""  # what is not shown


class Store:
    def __init__(self, root: Path) -> None:
        self._root, self._room = os.path.realpath(root), MAX_PAGE_BYTES

    def work(self, attempt: Attempt) -> list[Stored]:
        folder, lost = attempt.folder, Stored("reply", attempt.excerpt, lack="This attempt's files are missing.")
        found = [self.file(f"{folder}/reply.md", "reply") or lost, *self.under(f"{folder}/outputs", "files/")]
        found += filter(None, [self.file(f"{folder}/tool-calls.txt", "tool calls")])
        found += filter(None, [self.file(f"{folder}/reasoning.txt", "reasoning (not graded)")])
        return found

    def case(self, folder: str) -> dict[str, Any]:
        with suppress(ValueError, TypeError, RecursionError):
            return dict(json.loads(stored.text if (stored := self.file(f"{folder}/{CASE_FILE}")) else ""))
        return {}

    def under(self, folder: str, prefix: str = "", skipping: tuple[str, ...] = ()) -> list[Stored]:
        top = self._inside(folder)
        paths = sorted(Path(place, name) for place, _, names in (os.walk(top) if top else ()) for name in names)
        names = [path.relative_to(top or "").as_posix() for path in paths if not path.name.endswith(skipping)]
        read = (self._read(f"{folder}/{name}", prefix + original_path(name)) for name in names[:MAX_FILES])
        found = [each for each in read if each]
        more = Stored("…", lack=f"{count(len(names) - MAX_FILES, 'more file')} in the run folder.")
        return [*found, more] if names[MAX_FILES:] else found

    def file(self, path: str, name: str = "") -> Stored | None:
        """A reply or a log, which is text whatever characters it holds."""
        return self._read(path, name or path, is_text=True)

    def _read(self, path: str, name: str, *, is_text: bool = False) -> Stored | None:
        name = encodable(name)
        if (file := self._inside(path)) is None or not os.path.isfile(file):  # noqa: PTH113
            return None
        if self._room <= 0:
            return Stored(name, lack="This page is full. The file is in the run folder.")
        with file.open("rb") as stream:
            content, size = stream.read(MAX_PICTURE_BYTES), os.fstat(stream.fileno()).st_size
        kind = "" if is_text else media_type(content) or ""
        if kind.startswith("image/") and size <= MAX_PICTURE_BYTES:
            self._room -= size
            return Stored(name, picture=f"data:{kind};base64,{base64.b64encode(content).decode()}")
        start = content[:MAX_TEXT_BYTES]
        is_text = is_text or (not kind and name.endswith((".md", ".txt", ".log")))
        if kind or (text := as_text(start.replace(b"\0", b"") if is_text else start)) is None:
            return Stored(name, lack=f"Not text: {count(size, 'byte')}, in the run folder.")
        self._room -= len(text)
        lack = f"{count(size - MAX_TEXT_BYTES, 'more byte')} in the run folder." if size > MAX_TEXT_BYTES else ""
        return Stored(name, text, lack=lack)

    def _inside(self, path: str) -> Path | None:
        written = f"{self._root}/{path}"
        real = os.path.realpath(written) if os.path.lexists(written) else ""
        return Path(real) if real.startswith(f"{self._root}/") else None
