"""All in a repository that bears on one skill's cases. Where two commits agree on it, the cases need not run."""

import os.path
import re
from functools import cache, cached_property
from pathlib import Path

from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import FILE_NAME, covers
from mergejudge.core.text import fingerprint
from mergejudge.evals.case import EvalCase
from mergejudge.evals.discovery import FoundEvals, find_evals
from mergejudge.repo.tree import content_id, file_state, join
from mergejudge.skills.index import SkillIndex

Footprint = dict[str, str]  # a path -> its state
_SETTINGS = f"its settings in {FILE_NAME}"  # the one entry that is no file
_PATH = re.compile(r"[\w./-]+")


class Footprints:
    """By home: a skill's folder, or an eval file that has no skill."""

    def __init__(self, index: SkillIndex, suite: FoundEvals) -> None:
        self._skills, self._tree, self._config, self._homes = index, index.tree, index.config, suite.homes
        self.names = {home: home for home in suite.homes.values()} | index.names
        self._cases: dict[str, list[EvalCase]] = {}
        for case in suite.cases:
            self._cases.setdefault(case.home, []).append(case)
            self.names[case.home] = case.group
        self.own, self.rivals, self.tools = cache(self._own), cache(self._rivals), cache(self._tools)

    def of(self, home: str) -> Footprint:
        return self.rivals(home) | self.own(home)

    def surroundings(self, home: str) -> str:
        """What a case's result rests on beside the case and the skill."""
        config, name = self._config, self.names[home]
        tables = (config.agent, config.judge, config.sandbox_for(name))
        return fingerprint([[table.model_dump() for table in tables], config.auto_reply_for(name), self.tools(home)])

    def _own(self, home: str) -> Footprint:
        tree, config, cases = self._tree, self._config, self._cases.get(home, [])
        own = {join(home, name): self._state(real) for name, real in tree.under(home)}
        inputs = {found.origin for case in cases for found in case.inputs if found.origin}
        files = (file for file, its in self._homes.items() if its == home)
        used = {path: self._state(tree.real(path)) for path in (*inputs, *files, *self._skills.linked_files(home))}
        asked = [(case.own_id, case.gap, not config.waiver_for(case.id)) for case in cases]
        settings = [self.surroundings(home), config.gate.model_dump(), config.fix.max_attempts, asked]
        return {**self.tools(home), **used, **own, _SETTINGS: fingerprint(settings)}

    def _rivals(self, home: str) -> Footprint:
        """The other skills that the agent is offered, in the cases where it must choose."""
        offered = next((case.offered for case in self._cases.get(home, []) if case.offered), [])
        others = (skill for skill in offered if skill.name != self.names[home])
        return {f"the header of {skill.folder_name}": fingerprint([skill.title, skill.description]) for skill in others}

    def _tools(self, home: str) -> Footprint:
        """The files under depends_on, and the scripts that the agent's command or the set-up names."""
        tree, config, name = self._tree, self._config, self.names[home]
        globs, inside = config.skills[name].depends_on if name in config.skills else [], f"{home}/".lstrip("/")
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
        return self._skills.in_evals(path) and not self._skills.holds_assertions(path)

    def _state(self, real: str | None) -> str:
        if real is None:
            return "outside"
        file = self._tree.root / real
        return file_state(file) if file.exists() else "missing"


@cache
def footprints_of(snapshot: Snapshot) -> Footprints:
    return Footprints(snapshot.skills, find_evals(snapshot))


def differences(old: Footprint, new: Footprint) -> list[str]:
    """The files, and only failing those the settings, which follow from them."""
    changed = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    return [name for name in changed if name != _SETTINGS] or changed
