"""Presents a repository to the judge of a check: the diff, the check's target files, and tools to read the rest."""

import re
from collections.abc import Collection, Sequence

from mergejudge.core.errors import NoResult
from mergejudge.core.masking import Mask
from mergejudge.core.text import printable
from mergejudge.judge.browsing import DIFF, Browser
from mergejudge.judge.exploration import Exploration
from mergejudge.judge.parts import Part, attach_what_fits, fence_for, show_what_fits
from mergejudge.judge.voter import prompt

SHOWN_CHARS = 60_000  # of the diff, and again of the targets
MAX_LISTED = 100


class RepositoryInput:
    cites = True
    max_turns = 25

    def __init__(
        self, instructions: str, targets: Sequence[str], browser: Browser, changed: list[str] | None, mask: Mask
    ) -> None:
        """`changed` is None if there is no base branch to compare with."""
        self.browser = browser
        self.instructions = mask(instructions)
        self.changed = changed if changed is None else [printable(path) for path in changed]
        named = {path: browser.files_under(path) for path in targets}
        self.missing = [path for path, files in named.items() if not files]
        self.target_files = list(dict.fromkeys(file for files in named.values() for file in files))
        self.targets = [part for file in self.target_files[:MAX_LISTED] if (part := browser.part(file))]
        # A binary file that merely lies in a target folder need not be seen.
        self.required = [file for file in self.target_files if file in named or _is_text(browser.part(file))]
        whole = browser.part(DIFF) if changed else None
        pieces = re.split(r"^(?=diff --git )", (whole and whole.text) or "", flags=re.MULTILINE)
        self.diff = [
            Part(piece.partition("\n")[0], piece) for piece in sorted(filter(None, pieces), key=len)[:MAX_LISTED]
        ]
        for parts in (self.targets, self.diff):
            show_what_fits(parts, SHOWN_CHARS)
        self.shows_whole_diff = all(part.shown for part in self.diff) and len(pieces) <= MAX_LISTED + 1
        self.attachments = attach_what_fits(self.targets)
        # Without file counts, so that an unrelated new file does not change the prompt and miss the cache.
        self.root = Part("the root folder", browser.listing("", counted=False), shown=True)
        self.fence = fence_for([*self.targets, *self.diff, self.root])

    def question(self, assertions: Sequence[str], errors: Collection[str]) -> str:
        return prompt("check", judge_input=self, assertions=assertions, errors=errors, most=MAX_LISTED)

    def new_session(self) -> Exploration:
        shown = [part for part in self.targets if part.shown]
        return Exploration(self.browser, self.fence, shown, self.required, self.diff, self.shows_whole_diff, self.root)

    def plain_text(self) -> str:
        if not self.targets or len(self.targets) < len(self.target_files) or any(p.text is None for p in self.targets):
            raise NoResult("a judge with no tools can grade only a check whose target_paths are text files")
        return "\n\n".join(f"{part.name}:\n{part.text}" for part in self.targets)


def _is_text(part: Part | None) -> bool:
    return part is not None and part.text is not None
