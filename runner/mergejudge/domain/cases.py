"""What a repository asks."""

import re
from pathlib import Path
from typing import Literal

from mergejudge.domain.base import Value

Kind = Literal["task", "trigger", "check", "step", "backstop", "scope"]
MatcherTest = Literal["exists", "folder", "text", "json", "finished", "time", "tool", "skill"]


class Matcher(Value):
    test: MatcherTest
    path: str = ""  # a glob in the workspace; with none it is about the reply
    operands: list[str] = []  # patterns, or the names of tools or skills
    any_will_do: bool = False
    negated: bool = False  # none may be found
    whole: bool = False  # about the agent's last message, not all that it said
    written_only: bool = False  # an input that is unchanged does not count
    other_operands: list[str] = []  # a second reading, which must give the same result
    doubt: str = ""  # names the two readings
    limit_ms: int = 0


class Assertion(Value):
    text: str
    line: int | None = None
    matcher: Matcher | None = None
    context: str = ""  # its other fields, for the judge

    @property
    def asked(self) -> str:
        return f"{self.text} (Its author adds: {self.context})" if self.context else self.text


class Skill(Value):
    name: str
    title: str = ""  # the name in its header
    description: str = ""
    needs: list[str] = []  # tools that no sandbox brings by itself
    instructions: str
    files: dict[str, Path]  # what an agent may see: never the evals. Those that it links to start with ../

    @property
    def folder_name(self) -> str:
        return self.name.rpartition("/")[2]


class Input(Value):
    path: str  # in the workspace
    source: Path
    origin: str | None = None  # in the repository, unless the case holds the content itself
    from_skill: bool = False  # such a file stays out of the control

    @property
    def is_the_skill(self) -> bool:
        """Under test itself, where other inputs are part of the bar."""
        return self.from_skill and re.search(r"(?i)(^|/)(skill\.md$|scripts/|references/)", self.path) is not None


class Check(Value):
    """An outcome check's own fields. Its description is its case's assertion, and its instructions are the prompt."""

    tags: list[str] = []
    targets: list[str] = []
    script: bytes | None = None  # Python
    script_path: str | None = None
    command: str | None = None  # a shell line
    digest: str = ""  # as eval-banana computes it

    @property
    def is_judged(self) -> bool:
        return self.script is None and self.command is None


class Action(Value):
    """A scenario step's own fields. Its intent is its case's prompt."""

    surface: str
    after: list[str] = []  # ids
    trace: str = ""


class Case(Value):
    id: str
    kind: Kind = "task"
    file: str | None = None
    line: int | None = None
    group: str = ""  # its skill's name, or its file's
    home: str | None = None  # its skill's folder, or its file if it has no skill
    skill: Skill | None = None
    offered: list[Skill] = []  # where the agent must choose by itself
    player: str = ""  # which of several agents
    prompt: str = ""
    replies: list[str] = []  # the user's later messages
    expected_output: str = ""
    assertions: list[Assertion] = []
    inputs: list[Input] = []
    notes: list[str] = []  # a person's, for the judge
    check: Check | None = None
    action: Action | None = None
    repeat: int = 0  # how many earlier cases of its skill ask the same
    gap: str | None = None  # why the case cannot run
    written: str = ""  # its entry in the file, kept where that was not understood

    @property
    def shared_id(self) -> str:
        """The same for all agents."""
        return self.id.removesuffix(f"@{self.player}") if self.player else self.id

    @property
    def own_id(self) -> str:
        return self.shared_id.removeprefix(f"{self.group}/")

    @property
    def is_an_agents(self) -> bool:
        return self.kind in ("task", "trigger")

    @property
    def is_scripted(self) -> bool:
        return self.check is not None and not self.check.is_judged
