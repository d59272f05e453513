"""The read-only tools with which a judge lists, reads and searches a repository. Every answer has a size limit."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mergejudge.core.masking import Mask
from mergejudge.core.text import count, printable, shorten
from mergejudge.judge import patterns
from mergejudge.judge.parts import Part
from mergejudge.llm.model import Tool
from mergejudge.repo.tree import Tree

DIFF = "(diff)"
MAX_FILE_BYTES = 20_000_000
PAGE_CHARS = 24_000
MAX_ENTRIES = 300
MAX_HITS = 60
SEARCH_SECONDS = 10
NO_HIT = "No hit. That does not count as reading. Read the text, or search so broadly that there are hits."

_FOLDER = 'A folder or a file, from the root. "" is the root.'
TOOLS = (
    Tool("list_files", "List one folder.", {"path": _FOLDER}),
    Tool(
        "read_file",
        "Read a file, with line numbers, or see a picture or PDF.",
        {"path": "From the root.", "from_line": 'From "1".'},
    ),
    Tool("search", "Find lines, in any letter case.", {"pattern": "A regular expression.", "path": _FOLDER}),
)


class Browser:
    def __init__(self, tree: Tree, hidden: set[str], diff: str, mask: Mask) -> None:
        self._tree = tree
        self._hidden = hidden
        self._diff = diff
        self._mask = mask

    def with_diff(self, diff: str) -> "Browser":
        return Browser(self._tree, self._hidden, diff, self._mask)

    def files_under(self, path: str) -> list[str]:
        """The files' real paths, so that a link cannot lead to a hidden file."""
        found = (real for _, real in self._tree.under(path.strip().strip("/")))
        return list(dict.fromkeys(real for real in found if real and real not in self._hidden))

    def real(self, path: str) -> str | None:
        real = self._tree.real(path.strip().lstrip("/"))
        return real if real and real in self._tree and real not in self._hidden else None

    def part(self, path: str) -> Part | None:
        real = DIFF if path == DIFF else self.real(path)
        return self._read(real) if real and (real == DIFF or (self._tree.root / real).is_file()) else None

    def listing(self, path: str, *, counted: bool = True) -> str:
        names = (name for name, real in self._tree.under(path.strip().strip("/")) if real and real not in self._hidden)
        entries = Counter("".join(name.partition("/")[:2]) or path for name in names)
        lines = [
            f"{name} ({count(n, 'file')})" if counted and name[-1:] == "/" else name for name, n in entries.items()
        ]
        if len(lines) > MAX_ENTRIES:
            lines = [*lines[:MAX_ENTRIES], f"And {len(lines) - MAX_ENTRIES:,} more. Use search."]
        return printable("\n".join(lines))

    def page(self, text: str, start: int) -> tuple[str, range]:
        """One page of the text from line `start`, and the numbers of the lines that it shows in full."""
        lines = text.split("\n")
        shown: list[str] = []
        chars_left = PAGE_CHARS
        for number, line in enumerate(lines[start - 1 :], start):
            chars_left -= len(line) + 8  # with its line number
            if chars_left < 0:
                if not shown:
                    return f"{number}| {line[:PAGE_CHARS]}\n[This line is cut. Use search for the rest.]", range(0)
                return "\n".join([*shown, f"[It goes on, to line {len(lines)}.]"]), range(start, number)
            shown.append(f"{number}| {line}")
        return "\n".join(shown) or f"It has {count(len(lines), 'line')}.", range(start, len(lines) + 1)

    def search(self, pattern: str, paths: list[str]) -> "Found":
        """Raises ValueError and TimeoutError."""
        wanted = f"(?im){pattern}"
        searcher = patterns.Searcher(SEARCH_SECONDS)
        patterns.check(wanted)
        found = Found()
        for path in paths:
            text = self._read(path).text
            if text is None:
                found.skipped.append(path)
            for hit in _hits(searcher, wanted, text) if text else ():
                if len(found.hits) == MAX_HITS:
                    return replace(found, is_complete=False)
                found.hits.append((path, hit))
        return found

    def _read(self, real: str) -> Part:
        if real == DIFF:
            return Part(DIFF, self._mask(self._diff))
        file = self._tree.root / real
        if file.stat().st_size > MAX_FILE_BYTES:
            return Part(real, None)
        return Part.of(real, file.read_bytes(), self._mask)


@dataclass
class Found:
    hits: list[tuple[str, str]] = field(default_factory=list)  # path, line
    skipped: list[str] = field(default_factory=list)  # files that are not text
    is_complete: bool = True


def _hits(searcher: patterns.Searcher, wanted: str, text: str) -> Iterator[str]:
    content = unicodedata.normalize("NFC", text if patterns.names_hidden_characters(wanted) else printable(text))
    at = 0
    number = 0
    while at <= len(content) and (found := searcher.search(wanted, content, at)):
        number += content.count("\n", at, found.start()) + 1
        start = content.rfind("\n", 0, found.start()) + 1
        end = content.find("\n", found.start())
        end = len(content) if end < 0 else end
        yield f"{number}| {shorten(content[max(start, found.start() - 150) : min(end, found.start() + 1000)], 300)}"
        at = end + 1
