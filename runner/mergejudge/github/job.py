"""Writes a job's outputs, summary and annotations. They need no token, so they work for a fork too."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mergejudge.results.case_result import Annotation

MAX_LOGGED = 10  # of each level, in one step


def write_outputs(file: Path, outputs: Mapping[str, str]) -> None:
    delimiter = secrets.token_hex(16)
    _append(file, "".join(f"{name}<<{delimiter}\n{value}\n{delimiter}\n" for name, value in outputs.items()))


def write_summary(file: Path, markdown: str) -> None:
    _append(file, markdown)


def log_commands(annotations: Sequence[Annotation]) -> Iterator[str]:
    for level, is_failure in (("error", True), ("warning", False)):
        of_level = [each for each in annotations if each.is_failure == is_failure]
        for each in of_level[:MAX_LOGGED]:
            place = f"file={_escaped(each.file, ':,')},line={each.line},title={_escaped(each.title, ':,')}"
            yield f"::{level} {place}::{_escaped(each.message)}"


def _escaped(text: str, also: str = "") -> str:
    return "".join(f"%{ord(char):02X}" if char in f"%\r\n{also}" else char for char in text).replace("##[", "## [")


def _append(file: Path, text: str) -> None:
    with file.open("a", encoding="utf-8", errors="replace") as stream:
        stream.write(text)
