"""A repository as a check's judge meets it: the diff, the check's targets, and tools for the rest."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from mergejudge.domain import Case, NoResult, Place
from mergejudge.judge.browsing import DIFF, TOOLS, Browser
from mergejudge.judge.parts import Part, attach_what_fits, fence_for, show_what_fits
from mergejudge.judge.quotes import Quotable, normalise
from mergejudge.judge.voter import Fault, Result, Vote, prompt
from mergejudge.llm.model import ToolCall
from mergejudge.masking import Mask
from mergejudge.text import printable, some

SHOWN_CHARS = 60_000  # of the diff, and again of the targets
READ_CHARS = 240_000  # what one vote may get from its tools: about 60,000 tokens
MAX_LISTED = 100
_LINE_NUMBER = re.compile(r"^ *\d+\| ?", re.MULTILINE)


class ChangeExhibit:
    cites, max_turns = True, 25

    def __init__(self, case: Case, browser: Browser, changed: list[str] | None, mask: Mask) -> None:
        """`changed` is None without a base."""
        self.browser, self.instructions = browser, mask(case.prompt)
        self.changed = changed if changed is None else [printable(path) for path in changed]
        named = {path: browser.files_under(path) for path in (case.check.targets if case.check else [])}
        self.missing = [path for path, files in named.items() if not files]
        self.target_files = list(dict.fromkeys(file for files in named.values() for file in files))
        self.targets = [part for file in self.target_files[:MAX_LISTED] if (part := browser.part(file))]
        self.diff = [part] if changed and (part := browser.part(DIFF)) else []
        for parts in (self.targets, self.diff):
            show_what_fits(parts, SHOWN_CHARS)
        self.attachments = attach_what_fits(self.targets)
        self.root = Part("the root folder", browser.listing(""), shown=True)
        self.fence = fence_for([*self.targets, *self.diff, self.root])

    def question(self, assertions: Sequence[str], faults: Collection[str]) -> str:
        return prompt("check", exhibit=self, assertions=assertions, faults=faults, most=MAX_LISTED)

    def reading(self) -> "_Reading":
        return _Reading(self)

    def plain_text(self) -> str:
        if not self.targets or len(self.targets) < len(self.target_files) or any(p.text is None for p in self.targets):
            raise NoResult("a judge with no tools can grade only a check whose target_paths are text files")
        return "\n\n".join(f"{part.name}:\n{part.text}" for part in self.targets)


class _Reading:
    tools = TOOLS

    def __init__(self, exhibit: ChangeExhibit) -> None:
        self._exhibit, self._browser, self._room = exhibit, exhibit.browser, READ_CHARS
        shown = [part.name for part in (*exhibit.targets, *exhibit.diff) if part.shown]
        self._met = dict.fromkeys(shown)  # files of which it has seen something
        self._covered = set(shown)  # and those that it has read or searched in full
        self._lines: dict[str, set[int]] = defaultdict(set)
        self._has_listed = False

    def answer(self, call: ToolCall) -> str:
        if fault := call.fault(TOOLS):
            return fault
        if self._room <= 0:
            return 'You have read all that you may. Answer now, with "unknown" if you could not find out.'
        given = call.arguments
        if call.name == "list_files":
            found, self._has_listed = self._browser.listing(given["path"]), True
        elif call.name == "search":
            found = self._search(given["pattern"], given["path"])
        else:
            found = self._read(given["path"].strip(), given["from_line"].strip())
        self._room -= len(found)
        # A file that was not shown could hold the fence; the judge is the only one that is told it.
        fence = f"data-{self._exhibit.fence}"
        return f"<{fence}>\n{found.replace(fence, 'data')}\n</{fence}>"

    def vote(self, result: Result) -> Vote:
        quote = _LINE_NUMBER.sub("", result.quote or "").strip()
        source = self._source_of(quote, result.file) if quote else None
        if result.outcome == "pass" and quote and not source:
            raise Fault(f"the quote for assertion {result.id} is not in any file that was read")
        if result.outcome != "unknown" and not (source and result.outcome == "fail"):
            if unread := [path for path in self._exhibit.target_files if path not in self._covered]:
                raise Fault(f"assertion {result.id} was decided without reading {some(unread)}")
            if not (source or self._covered or self._has_listed or self._exhibit.missing):
                raise Fault(f"assertion {result.id} was decided without reading a whole file or a whole search")
        return Vote(result.outcome, result.evidence, quote if source else None, self._place(result, source, quote))

    def _source_of(self, quote: str, cited: str | None) -> Part | None:
        """The cited file is tried first, and the diff last: it alone has lines that were removed."""
        real = self._browser.real(cited or "")
        for path in sorted(self._met, key=lambda path: (path != real, path == DIFF)):
            part = self._browser.part(path)
            if part and part.text and Quotable([part.text]).holds(quote):
                changed = (self._browser.part(each) for each in [real or ""] if path == DIFF)
                return next((each for each in changed if each and Quotable([each.text or ""]).holds(quote)), part)
        return None

    def _place(self, result: Result, source: Part | None, quote: str) -> Place | None:
        """The quote's own line, where the judge has miscounted."""
        part = source if source and source.name != DIFF else self._browser.part(result.file or "")
        if part is None or part.name == DIFF:
            return None
        lines, claimed = (part.text or "").split("\n"), result.line or 1
        opening = normalise(quote.partition("\n")[0].partition("...")[0]) if part is source else ""
        fitting = [number for number, line in enumerate(lines, 1) if opening and opening in normalise(line)]
        line = min(fitting, key=lambda number: abs(number - claimed), default=min(max(claimed, 1), len(lines)))
        return Place(file=part.name, line=line)

    def _read(self, path: str, from_line: str) -> str:
        if (part := self._browser.part(path)) is None:
            return "No such file is in the repository."
        if part.text is None:
            return "This file is binary or too large, and cannot be seen. What rests on it is unknown."
        page, numbers = self._browser.page(part.text, max(1, int(from_line[:9])) if from_line.isdecimal() else 1)
        self._met[part.name] = None
        self._lines[part.name].update(numbers)
        if len(self._lines[part.name]) > part.text.count("\n"):
            self._covered.add(part.name)
        return page

    def _search(self, pattern: str, folder: str) -> str:
        if not (paths := self._browser.files_under(folder)):
            return "Nothing is there to search."
        try:
            hits, is_whole = self._browser.search(pattern, paths)
        except ValueError as error:
            return f"The pattern is not valid RE2: {error}"
        self._met |= dict.fromkeys(path for path, _ in hits)
        unseen = {part.name for part in self._exhibit.targets if part.text is None}
        self._covered |= set(paths) - unseen if is_whole else set()
        lines = [f"{printable(path)}:{hit}" for path, hit in hits]
        return "\n".join(lines if is_whole else [*lines, "There are more hits. Narrow the search."]) or "No hit."
