"""What a repository asks."""

from mergejudge.core.assertions import Assertion
from mergejudge.core.inputs import Input
from mergejudge.core.values import Value
from mergejudge.results.case_result import Kind
from mergejudge.skills.skill import Skill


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
