"""All in a repository that bears on one skill's cases. Where two commits agree on it, the cases need not run."""

import os.path
import re
from functools import cache, cached_property
from pathlib import Path

from mergejudge.config import FILE_NAME, Config, covers
from mergejudge.domain import Case
from mergejudge.suites.links import linked_files
from mergejudge.suites.skills import Shelf, join
from mergejudge.suites.tree import content_id
from mergejudge.text import fingerprint

Footprint = dict[str, str]  # a path -> its state
_PATH = re.compile(r"[\w./-]+")


class Footprints:
    def __init__(self, shelf: Shelf, config: Config, cases: list[Case]) -> None:
        self._shelf, self._tree, self._config = shelf, shelf.tree, config
        self._folders = {name: folder for folder, name in shelf.names.items()}
        self._cases: dict[str | None, list[Case]] = {}
        for case in cases:
            self._cases.setdefault(self.folder_of(case), []).append(case)
        self.of, self.tools = cache(self._of), cache(self._tools)

    def folder_of(self, case: Case) -> str | None:
        """The skill that a case belongs to, even if that skill cannot be read."""
        parts = [] if case.check else case.id.split("/")
        names = ("/".join(parts[:end]) for end in range(len(parts) - 1, 0, -1))
        folders = (self._folders[name] for name in names if name in self._folders)
        return next((each for each in folders if (case.file or "").startswith(f"{each}/".lstrip("/"))), None)

    def folder_at(self, file: str) -> str | None:
        """The skill whose evals/ holds a file."""
        folder = f"/{file}".rpartition("/evals/")[0].lstrip("/")
        return folder if folder in self._shelf.names and "/evals/" in f"/{file}" else None

    def surroundings(self, folder: str) -> str:
        """What a case's result rests on beside the case and the skill."""
        config = self._config
        tables = (config.agent, config.judge, config.sandbox_for(self._shelf.names[folder]))
        return fingerprint([[table.model_dump() for table in tables], self.tools(folder)])

    def _of(self, folder: str) -> Footprint:
        tree, config, cases = self._tree, self._config, self._cases.get(folder, [])
        own = {join(folder, name): self._state(real) for name, real in tree.under(folder)}
        inputs = {found.source.relative_to(tree.root).as_posix() for case in cases for found in case.inputs}
        used = {path: self._state(path) for path in (*inputs, *linked_files(tree, folder))}
        asked = [(case.id, case.gap, not config.waiver_for(case.id)) for case in cases]
        settings = [self.surroundings(folder), config.gate.model_dump(), config.fix.max_attempts, asked]
        return {**self.tools(folder), **used, **own, f"its settings in {FILE_NAME}": fingerprint(settings)}

    def _tools(self, folder: str) -> Footprint:
        """The files under depends_on, and the scripts that the agent's command or the set-up names."""
        tree, config, name = self._tree, self._config, self._shelf.names[folder]
        globs, inside = config.skills[name].depends_on if name in config.skills else [], f"{folder}/".lstrip("/")
        named = [
            path
            for path in (self._reachable if globs else ())
            if covers(globs, path) and (not path.startswith(inside) or self._is_material(path))
        ]
        outside = {}
        for word in _PATH.findall(f"{config.agent.command or ''} {config.sandbox_for(name).setup or ''}"):
            endings = ("/".join(word.split("/")[start:]) for start in range(word.count("/") + 1))
            if script := next((each for each in endings if not each.startswith("/") and each in tree), None):
                named += [] if "/" not in word and script.lower() == "skill.md" else [script]
            elif word.startswith("/") and os.path.isfile(word):  # noqa: PTH113  # the local sandbox can reach it
                outside[word] = content_id(Path(word))
        return outside | {join(path, inner): self._state(real) for path in named for inner, real in tree.under(path)}

    def unmatched(self, globs: list[str]) -> list[str]:
        return [glob for glob in globs if glob[0] != "!" and not any(covers([glob], path) for path in self._reachable)]

    @cached_property
    def _reachable(self) -> list[str]:
        """Also by way of links to folders."""
        tree = self._tree
        links = (path for path in tree.files if (tree.root / path).is_symlink())
        return [*tree.files, *(join(link, name) for link in links for name, _ in tree.under(link) if name)]

    def _is_material(self, path: str) -> bool:
        """In a skill's evals/, where it is no part of the skill, and no eval file."""
        return self._shelf.in_evals(path) and not self._shelf.holds_assertions(path)

    def _state(self, real: str | None) -> str:
        if real is None:
            return "outside"
        file = self._tree.root / real
        return f"{content_id(file)} {file.stat().st_mode & 0o100}"


def differences(old: Footprint, new: Footprint) -> list[str]:
    """The files, and only failing those the settings, which follow from them."""
    changed = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    return [name for name in changed if not name.startswith("its settings in ")] or changed
