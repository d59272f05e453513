"""A test, as its file declares it."""

from dataclasses import dataclass

FOCUS = "(focus)"  # the name for a mark such as .only, which keeps all other tests from running


@dataclass(frozen=True)
class Declared:
    name: str
    line: int
    group: str = ""  # its classes or suites
    body: tuple[str, ...] = ()  # its words, by which a renamed test is recognised
    marks: frozenset[str] = frozenset()  # whatever can skip it or let it fail, without formatting

    @property
    def title(self) -> str:
        return f"{self.group} {self.name}".strip()
