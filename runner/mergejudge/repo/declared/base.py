"""A test, as its file declares it."""

from dataclasses import dataclass

FOCUS = "(focus)"  # stands for a mark that keeps all other tests from running


@dataclass(frozen=True)
class Declared:
    name: str
    line: int
    group: str = ""  # its classes or suites
    body: tuple[str, ...] = ()  # words, for knowing it again under another name
    marks: frozenset[str] = frozenset()  # all that can keep it from running or from failing, whatever the layout

    @property
    def title(self) -> str:
        return f"{self.group} {self.name}".strip()
