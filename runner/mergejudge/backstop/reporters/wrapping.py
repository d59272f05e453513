"""Puts a script of ours in front of a program, to reach it whatever command starts it."""

from pathlib import Path

from mergejudge.backstop.reporters.base import PLUGINS, RESULTS


def files_in(folder: str) -> dict[str, bytes]:
    """The files of a folder next to this module."""
    return {f"{folder}/{file.name}": file.read_bytes() for file in Path(__file__).with_name(folder).iterdir()}


def put_in_front(folder: str, program: str) -> str:
    """Shell lines that put our script of that name first on the PATH. It reads the program's path from `real`."""
    return f"""command -v {program} >"${PLUGINS}/{folder}/real"
chmod +x "${PLUGINS}/{folder}/{program}"
export PATH="${PLUGINS}/{folder}:$PATH" {PLUGINS} {RESULTS}"""
