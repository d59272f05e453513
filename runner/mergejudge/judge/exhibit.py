"""The work as the judge meets it: fenced parts, a list of what did not fit, and tools to read the rest."""

import hashlib
from dataclasses import dataclass

from mergejudge.domain import Case, Work
from mergejudge.judge.quotes import Quotable
from mergejudge.llm.model import Tool, ToolCall
from mergejudge.masking import Mask
from mergejudge.text import as_text, printable

SHOWN_CHARS = 160_000
SHOWN_INPUT_CHARS = 40_000
PAGE_CHARS = 40_000
MAX_HITS = 50

TOOLS = (
    Tool("list_files", "List every part of the work and every input, with its number of pages.", {}),
    Tool("read_file", "Read one page of a part.", {"path": "The part's name, as listed.", "page": 'From "1".'}),
    Tool("search", "Find a text, in any letter case, in the whole of the work.", {"text": "Plain text, no pattern."}),
)


@dataclass
class Part:
    name: str
    text: str | None  # None: binary
    shown: bool = False

    @property
    def pages(self) -> int:
        return max(1, -(-len(self.text or "") // PAGE_CHARS))

    @property
    def size(self) -> str:
        return "binary, cannot be read" if self.text is None else f"{len(self.text):,} characters, {self.pages} page(s)"


class Exhibit:
    def __init__(self, case: Case, work: Work, mask: Mask) -> None:
        self.prompt, self.expected_output, work = mask(case.prompt), mask(case.expected_output), mask(work)
        self.parts = [Part("reply", work.reply)]
        self.parts += [Part(f"files/{_label(name)}", as_text(content)) for name, content in sorted(work.files.items())]
        remarks = [f"{_label(path)} was deleted" for path in work.deleted]
        remarks += [f"{_label(path)} exists, and is {why}" for path, why in work.left_out.items()]
        remarks += [f"{_label(path)}/ is a new folder" for path in sorted(work.folders)]
        extra = (("tool-calls", work.tool_calls), ("workspace-changes", "\n".join(remarks)))
        self.parts += [Part(name, text) for name, text in extra if text]
        self.inputs = [Part(f"inputs/{_label(i.path)}", mask(as_text(i.source.read_bytes()))) for i in case.inputs]
        _show_what_fits(self.parts, SHOWN_CHARS)
        _show_what_fits(self.inputs, SHOWN_INPUT_CHARS)
        self.binary = [part.name for part in self.parts if part.text is None]
        self.quotable = Quotable(part.text for part in self.parts if part.text)
        # The work cannot hold its own digest, so it cannot close the fence.
        everything = "\0".join(f"{part.name}\0{part.text}" for part in (*self.parts, *self.inputs))
        self.fence = hashlib.sha256(everything.encode()).hexdigest()[:16]


class Reading:
    """One vote's use of the tools, and how much of the work it has covered."""

    def __init__(self, exhibit: Exhibit) -> None:
        self._exhibit = exhibit
        self._parts = {part.name: part for part in (*exhibit.parts, *exhibit.inputs)}
        self._pages_read: set[tuple[str, int]] = set()
        self._searched = False

    @property
    def tools(self) -> tuple[Tool, ...]:
        return TOOLS if any(not part.shown and part.text for part in self._parts.values()) else ()

    @property
    def unread(self) -> list[str]:
        return [part.name for part in self._exhibit.parts if part.text is not None and not self._covered(part)]

    def answer(self, call: ToolCall) -> str:
        if fault := call.fault(TOOLS):
            return fault
        if call.name == "list_files":
            found = "\n".join(f"{part.name}: {part.size}" for part in self._parts.values())
        elif call.name == "search":
            found = self._search(call.arguments["text"])
        else:
            found = self._read(call.arguments["path"], call.arguments["page"].strip())
        return f"<data-{self._exhibit.fence}>\n{found}\n</data-{self._exhibit.fence}>"

    def _covered(self, part: Part) -> bool:
        read = all((part.name, page) in self._pages_read for page in range(1, part.pages + 1))
        return part.shown or read or self._searched

    def _read(self, name: str, page: str) -> str:
        part = self._parts.get(name) or self._parts.get(f"files/{name}")
        if part is None or part.text is None:
            return "No readable part has that name. Use list_files."
        if page not in map(str, range(1, part.pages + 1)):
            return f"The pages are 1 to {part.pages}."
        self._pages_read.add((part.name, int(page)))
        return part.text[(int(page) - 1) * PAGE_CHARS : int(page) * PAGE_CHARS]

    def _search(self, text: str) -> str:
        wanted, hits = text.lower(), list[str]()
        for part in self._exhibit.parts:
            content = part.text or ""
            lowered, at = content.lower(), 0
            while (at := lowered.find(wanted, at)) >= 0:
                if len(hits) == MAX_HITS:
                    return "\n".join([*hits, "There are more hits. Search for something narrower."])
                around = content[max(0, at - 200) : at + len(wanted) + 200]
                hits.append(f"{part.name}, page {at // PAGE_CHARS + 1}: {around}")
                at += max(1, len(wanted))
        self._searched = True
        return "\n".join(hits) or "No hit."


def _label(path: str) -> str:
    return " ".join(printable(path).split())


def _show_what_fits(parts: list[Part], room: int) -> None:
    """Whole parts or nothing: a part is never cut."""
    for part in parts:
        if part.text is not None and len(part.text) <= room:
            part.shown, room = True, room - len(part.text)
