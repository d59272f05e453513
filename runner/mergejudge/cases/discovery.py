"""What a kind finds in one snapshot."""

from dataclasses import dataclass, field
from typing import Generic

from mergejudge.cases.case import C
from mergejudge.core.config import Config
from mergejudge.core.errors import Problem


@dataclass
class Discovery(Generic[C]):
    cases: list[C] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # files that cannot be read, which make the run RED
    gaps: dict[str, str] = field(default_factory=dict)  # a file that should have run -> why it does not
    notes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # every file of this kind, including those that are left out
    left_out: set[str] = field(default_factory=set)  # those files that [discovery] leaves out
    set_aside: set[str] = field(default_factory=set)  # the ids that the kind's own settings leave out
    is_guessed: bool = False  # nobody wrote or configured these cases, so alone they do not make a gate

    @property
    def has_written_cases(self) -> bool:
        """Cases in a file that cannot be read count too."""
        return bool(self.cases or self.problems) and not self.is_guessed

    def gating(self, config: Config) -> list[C]:
        """The cases that are neither set aside nor waived."""
        return [case for case in self.cases if case.id not in self.set_aside and not config.waiver_for(case.id)]
