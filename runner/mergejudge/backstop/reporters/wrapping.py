"""Ways to reach a runner and its reports, whatever command starts it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mergejudge.backstop.reporters.base import PLUGINS, RESULTS, ROOT_FILE, Reporter
from mergejudge.results.test_result import TestResult


class WrappingReporter(Reporter):
    """Puts the script <program>_hook/<program> in front of the program."""

    program: str

    def files(self) -> Mapping[str, bytes]:
        return files_in(f"{self.program}_hook") | files_in("shell")

    def prepare(self, only: Sequence[TestResult]) -> str:
        return put_in_front(self.program)


def files_in(folder: str) -> dict[str, bytes]:
    """The files of a folder next to this module."""
    return {f"{folder}/{file.name}": file.read_bytes() for file in Path(__file__).with_name(folder).iterdir()}


def put_in_front(program: str) -> str:
    """A shell line that puts our script of that name first on the PATH. It reads the program's path from `real`."""
    return f'mergejudge_program={program}; . "${PLUGINS}/shell/in_front.sh"'


def copy_new_files(pattern: str, folder: str) -> str:
    """A shell line that copies the files which this run wrote, with their paths, to a folder of the results."""
    copy = 'for file; do mkdir -p "$0/${file%/*}" && cp "$file" "$0/$file"; done'
    return (
        f"find . -name .git -prune -o -name node_modules -prune -o -type f -path '{pattern}' "
        f"""-newer "${RESULTS}/{ROOT_FILE}" -exec sh -c '{copy}' "${RESULTS}/{folder}" {{}} +"""
    )
