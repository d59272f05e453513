"""A detected test suite."""

import re
from dataclasses import dataclass
from functools import cached_property

from mergejudge.core.config import Backstop

_LANGUAGES = {
    **dict.fromkeys(("pytest", "unittest"), "python"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "node"),
    **dict.fromkeys(("maven", "gradle"), "java"),
}


@dataclass(frozen=True)
class Detected:
    tool: str
    folder: str  # empty for the root
    image: str
    setup: str
    run: str
    members: tuple[str, ...]  # the folders of the projects that it tests, where a command must name each one
    suffix: str = ""  # tells it from another suite of the same tool in the same folder
    is_primary: bool = False  # the root's own pytest, test script, Go module or crate

    @property
    def name(self) -> str:
        return re.sub(r"[^\w.-]+", "-", "-".join(filter(None, (self.tool, self.folder, self.suffix))))

    @property
    def language(self) -> str:
        return language_of(self.tool)

    @property
    def program(self) -> str:
        return "mvn" if self.tool == "maven" else self.tool

    @cached_property
    def backstop(self) -> Backstop:
        return Backstop(name=self.name, dir=self.folder or ".", image=self.image, setup=self.setup, run=self.run)


def language_of(tool: str) -> str:
    """Takes the name of a tool or of a test runner."""
    return _LANGUAGES.get(tool, tool)
