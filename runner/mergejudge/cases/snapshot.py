"""One side of a change: the files of a commit, with its configuration and its skills."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from mergejudge.cases.scope import Scope
from mergejudge.core.config import Config, covers, load_config
from mergejudge.core.text import fingerprint
from mergejudge.repo.tree import Tree, file_state
from mergejudge.skills.index import SkillIndex


@dataclass(frozen=True, eq=False)
class Snapshot:
    """It never changes, so what is read from it can be cached with functools.cache."""

    tree: Tree
    config: Config
    scope: Scope

    @classmethod
    def read(cls, tree: Tree, scope: Scope | None = None) -> Self:
        """Raises UserError if the configuration cannot be read."""
        return cls(tree, load_config(tree.root), scope or Scope())

    @cached_property
    def skills(self) -> SkillIndex:
        return SkillIndex(self.tree, self.config)

    @cached_property
    def digest(self) -> str:
        """Unlike the tree's own digest, it covers untracked files and executable bits, which tests can depend on."""
        return fingerprint(self.states)

    @cached_property
    def states(self) -> dict[str, str]:
        """What git would compare, for each file and each submodule that is not checked out."""
        files = {name: self.tree.root / name for name in self.tree.files}
        states = {name: str(file.readlink()) if file.is_symlink() else file_state(file) for name, file in files.items()}
        return states | self.tree.missing_submodules

    def excludes(self, path: str) -> bool:
        """Whether [discovery] in the configuration leaves this file out."""
        return covers(self.config.discovery.exclude, path)
