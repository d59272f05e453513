"""The change under test: its head, and the base branch that it is compared with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from mergejudge.cases.base_branch import Base
from mergejudge.cases.scope import Scope
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import GateConfig
from mergejudge.repo.tree import content_id


@dataclass(frozen=True, eq=False)
class Change:
    head: Snapshot
    case_inputs: Callable[[Snapshot], set[str]]  # the files that cases of any kind take as their input
    base: Base | None = None
    edits_workflow: bool = False  # whether it edits the gate's workflow, which may then name other models
    base_inputs: Mapping[str, str] = field(default_factory=dict)  # the base's values of the action's inputs that differ

    @property
    def scope(self) -> Scope:
        return self.head.scope

    @cached_property
    def gate(self) -> GateConfig:
        """The configuration's [gate], with --trials and the default mode applied."""
        gate = self.head.config.gate
        mode = gate.mode or ("regression" if self.base else "strict")
        return gate.model_copy(update={"trials": self.scope.trials or gate.trials, "mode": mode})

    @cached_property
    def changed_paths(self) -> set[str]:
        """What it adds, edits or deletes. With no base, that is everything."""
        on_base = self.base.states if self.base else {}
        return {path for path, _ in on_base.items() ^ self.head.states.items()}

    def keeps(self, file: str | None) -> bool:
        """Whether the file is the same on the base."""
        if self.base is None or file is None:
            return False
        trees = (self.base.tree, self.head.tree)
        return len({content_id(tree.root / file) if file in tree else "" for tree in trees}) == 1
