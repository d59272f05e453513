"""The job's own outputs and summary. They need no token, so they work on a fork too."""

import secrets
from collections.abc import Mapping
from pathlib import Path


def write_outputs(file: Path, outputs: Mapping[str, str]) -> None:
    delimiter = secrets.token_hex(16)
    _append(file, "".join(f"{name}<<{delimiter}\n{value}\n{delimiter}\n" for name, value in outputs.items()))


def write_summary(file: Path, markdown: str) -> None:
    _append(file, markdown)


def _append(file: Path, text: str) -> None:
    with file.open("a", encoding="utf-8", errors="replace") as stream:
        stream.write(text)
