"""Reads the files of a run folder that the HTML report embeds, within its size limits. No path can leave the folder."""

import base64
import json
import os
from collections.abc import Iterator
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
class EmbeddedFile:
    name: str
    text: str = ""
    picture: str = ""  # a data URL
    omission: str = ""  # tells the reader what is not shown


class FileReader:
    def __init__(self, run_folder: Path) -> None:
        self._root = os.path.realpath(run_folder)
        self._bytes_left = MAX_PAGE_BYTES

    def output_of(self, attempt: Attempt) -> list[EmbeddedFile]:
        folder = attempt.folder
        excerpt = EmbeddedFile("reply", attempt.excerpt, omission="This attempt's files are missing.")
        files = [
            self.text_file(f"{folder}/reply.md", "reply") or excerpt,
            *self.files_under(f"{folder}/outputs", "files/"),
            self.text_file(f"{folder}/tool-calls.txt", "tool calls"),
            self.text_file(f"{folder}/reasoning.txt", "reasoning (not graded)"),
        ]
        return [file for file in files if file]

    def case_in(self, folder: str) -> dict[str, Any]:
        """The case's prompt and assertions, or nothing if their file is missing or damaged."""
        file = self.text_file(f"{folder}/{CASE_FILE}")
        try:
            return dict(json.loads(file.text)) if file else {}
        except (ValueError, TypeError, RecursionError):
            return {}

    def files_under(self, folder: str, prefix: str = "", skipping: tuple[str, ...] = ()) -> list[EmbeddedFile]:
        """`prefix` goes before each name. `skipping` lists endings of names."""
        top = self._real_path(folder)
        if top is None:
            return []
        paths = sorted(Path(parent, name) for parent, _, names in os.walk(top) for name in names)
        names = [path.relative_to(top).as_posix() for path in paths if not path.name.endswith(skipping)]
        files = [self._read(f"{folder}/{name}", prefix + original_path(name)) for name in names[:MAX_FILES]]
        if len(names) > MAX_FILES:
            files.append(EmbeddedFile("…", omission=f"{count(len(names) - MAX_FILES, 'more file')} in the run folder."))
        return [file for file in files if file]

    def text_file(self, path: str, name: str = "") -> EmbeddedFile | None:
        """For a reply or a log, which is shown as text whatever characters it has."""
        return self._read(path, name or path, is_text=True)

    def lines_of(self, path: str) -> Iterator[bytes]:
        file = self._real_path(path)
        if file and file.is_file():
            with file.open("rb") as stream:
                yield from stream

    def _read(self, path: str, name: str, *, is_text: bool = False) -> EmbeddedFile | None:
        name = encodable(name)
        file = self._real_path(path)
        if file is None or not os.path.isfile(file):  # noqa: PTH113
            return None
        if self._bytes_left <= 0:
            return EmbeddedFile(name, omission="This page has reached its size limit. The file is in the run folder.")
        with file.open("rb") as stream:
            content = stream.read(MAX_PICTURE_BYTES)
            size = os.fstat(stream.fileno()).st_size

        media = None if is_text else media_type(content)
        if media and media.startswith("image/") and size <= MAX_PICTURE_BYTES:
            self._bytes_left -= size
            return EmbeddedFile(name, picture=f"data:{media};base64,{base64.b64encode(content).decode()}")

        start = content[:MAX_TEXT_BYTES]
        if is_text or name.endswith((".md", ".txt", ".log")):
            start = start.replace(b"\0", b"")
        text = None if media else as_text(start)
        if text is None:
            return EmbeddedFile(name, omission=f"Not text: {count(size, 'byte')}, in the run folder.")
        self._bytes_left -= len(text)
        omission = f"{count(size - MAX_TEXT_BYTES, 'more byte')} in the run folder." if size > MAX_TEXT_BYTES else ""
        return EmbeddedFile(name, text, omission=omission)

    def _real_path(self, path: str) -> Path | None:
        """None if it does not exist, or leads out of the run folder."""
        joined = f"{self._root}/{path}"
        real = os.path.realpath(joined) if os.path.lexists(joined) else ""
        return Path(real) if real.startswith(f"{self._root}/") else None
