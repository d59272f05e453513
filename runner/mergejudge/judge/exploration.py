"""One vote's way through a repository, and whether its result rests on what it saw there."""

import re
from collections import defaultdict
from functools import cached_property

from mergejudge.core.text import count, printable, some
from mergejudge.core.values import Place
from mergejudge.judge.browsing import DIFF, TOOLS, Browser
from mergejudge.judge.parts import Part, attach_what_fits
from mergejudge.judge.quotes import Quotable, normalise
from mergejudge.judge.voter import Fault, Result, Vote
from mergejudge.llm.model import Attachment, ToolCall

READ_CHARS = 240_000  # what one vote may get from its tools: about 60,000 tokens
_LINE_NUMBER = re.compile(r"^(\S*:)? *\d+\| ?", re.MULTILINE)
_DIFF_SIGN = re.compile(r"^[+-]", re.MULTILINE)


class Exploration:
    tools = TOOLS

    def __init__(
        self,
        browser: Browser,
        fence: str,
        shown: list[Part],
        required: list[str],
        diff: list[Part],
        knows_diff: bool,
        root: Part,
    ) -> None:
        self.attachments: list[Attachment] = []
        self._browser, self._fence, self._required, self._room = browser, f"data-{fence}", required, READ_CHARS
        self._has_diff, self._media = bool(diff), [part for part in shown if part.media]
        self._met = dict.fromkeys(part.name for part in shown)  # files of which it has seen something
        self._covered = {*self._met, *([DIFF] if diff and knows_diff else [])}  # read or searched in full
        self._lines: dict[str, set[int]] = defaultdict(set)
        self._listings, self._refused = [root.text or ""], list[str]()

    def answer(self, call: ToolCall) -> str:
        if fault := call.usage_error(TOOLS):
            return fault
        if self._room <= 0:
            return 'You have read all that you may. Answer now, with "unknown" if you could not find out.'
        given = call.arguments
        if call.name == "search":
            found = self._search(given["pattern"], given["path"].strip())
        elif call.name == "read_file":
            found = self._read(given["path"].strip(), given["from_line"].strip())
        elif found := self._browser.listing(given["path"]):
            self._listings.append(found)
        self._room -= len(found)
        return f"<{self._fence}>\n{found.replace(self._fence, 'data') or 'Nothing is there.'}\n</{self._fence}>"

    def vote(self, result: Result) -> Vote:
        quote = _LINE_NUMBER.sub("", result.quote or "").strip()
        source = self._source_of(quote, result.file) if quote else None
        # A file's name, or a line that the change removed, is a true quote. But it shows no code, so it counts as none.
        is_true = source or not quote or Quotable([*self._listings, *self._diff_texts]).holds(quote)
        if result.outcome == "pass" and not is_true:
            raise Fault(f"the quote for assertion {result.id} is not in any file that was read")
        if result.outcome != "unknown" and not (source and result.outcome == "fail"):
            unread = [path for path in self._required if path not in self._covered]
            if result.outcome == "pass" and not source:
                unread += [*self._refused, *([DIFF] if self._has_diff and DIFF not in self._covered else [])]
            if unread:
                raise Fault(f"assertion {result.id} was decided without reading {some(unread)}")
            if not (source or self._covered or self._listings[1:] or (quote and is_true)):
                raise Fault(f"assertion {result.id} was decided without reading a whole file or a whole search")
        return Vote(result.outcome, result.evidence, quote if source else None, self._place(result, source, quote))

    @cached_property
    def _diff_texts(self) -> list[str]:
        text = (diff.text or "") if self._has_diff and (diff := self._browser.part(DIFF)) else ""
        return [text, _DIFF_SIGN.sub("", text)]

    def _source_of(self, quote: str, cited: str | None) -> Part | None:
        """The file that holds it as it stands now. The cited one is tried first."""
        real, paths = self._browser.real(cited or ""), [path for path in self._met if path != DIFF]
        if any(map(Quotable(self._diff_texts).holds, filter(normalise, quote.split("...")))):
            paths += re.findall(r"^\+\+\+ b/(.*?)\t?$", self._diff_texts[0], re.MULTILINE)
        parts = [part for path in sorted(paths, key=lambda path: path != real) if (part := self._browser.part(path))]
        for pieces in ([quote], [_DIFF_SIGN.sub("", quote)], list(filter(normalise, quote.split("...")))):
            holders = [
                next((part for part in parts if Quotable([part.text or ""]).holds(piece)), None) for piece in pieces
            ]
            if holders and all(holders) and all(map(str.strip, pieces)):
                return holders[0]
        return None

    def _place(self, result: Result, source: Part | None, quote: str) -> Place | None:
        """The quote's own line, where the judge has miscounted."""
        if (part := source or self._browser.part(result.file or "")) is None or part.name == DIFF:
            return None
        lines, claimed = (part.text or "").split("\n"), result.line or 1
        opening = normalise(quote.partition("\n")[0].partition("...")[0].lstrip("+")) if source else ""
        fitting = [number for number, line in enumerate(lines, 1) if opening and opening in normalise(line)]
        line = min(fitting, key=lambda number: abs(number - claimed), default=min(max(claimed, 1), len(lines)))
        return Place(file=part.name, line=line)

    def _read(self, path: str, from_line: str) -> str:
        if (part := self._browser.part(path)) is None:
            return "No such file is in the repository."
        if part.text is None:
            return self._attach(part)
        page, numbers = self._browser.page(part.text, max(1, int(from_line[:9])) if from_line.isdecimal() else 1)
        self._met[part.name] = None
        self._lines[part.name].update(numbers)
        if len(self._lines[part.name]) > part.text.count("\n"):
            self._covered.add(part.name)
        return page

    def _attach(self, part: Part) -> str:
        if part.name not in self._covered:
            attached = attach_what_fits([*self._media, part])
            if not part.shown:
                self._refused.append(part.name)
                return "This file is binary or too large, and cannot be seen. What rests on it is unknown."
            self._media.append(part)
            self._covered.add(part.name)
            self.attachments.append(attached[-1])
        return "It is attached."

    def _search(self, pattern: str, folder: str) -> str:
        paths = [] if folder == DIFF else self._browser.files_under(folder)
        paths += (
            [DIFF]
            if self._has_diff and folder in (DIFF, "", ".", "/") and (folder == DIFF or DIFF not in self._covered)
            else []
        )
        if not paths:
            return ""
        try:
            found = self._browser.search(pattern, paths)
        except ValueError as error:
            return f"The pattern is not valid: {error}"
        except TimeoutError:
            return "The search took too long. Simplify the pattern, or name a folder."
        self._met |= dict.fromkeys(path for path, _ in found.hits)
        self._covered |= set(paths).difference(found.skipped) if found.is_whole else set()
        lines = [printable(f"{path}:{hit}") for path, hit in found.hits] or ["No hit."]
        lines += [] if found.is_whole else ["There are more hits. Narrow the search."]
        skipped = f"Not searched, as they are no text: {count(len(found.skipped), 'file')}: {some(found.skipped, 20)}."
        return "\n".join([*lines, *([printable(skipped)] if found.skipped else [])])
