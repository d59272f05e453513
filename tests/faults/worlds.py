"""The repositories that the campaign runs the gate on, and their agent."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.fakes import markers
from tests.fakes.models import Say, is_foreign
from tests.support import IMAGE, PROJECT, Repo, case, image_from

PROGRAMS = Path(os.environ.get("MERGEJUDGE_TEST_PROGRAMS", PROJECT / ".venv/agents"))
PROGRAM_FILES = {"claude": "claude_agent_sdk/_bundled/claude", "codex": "codex_cli_bin/bin/codex"}


@dataclass(frozen=True)
class World:
    name: str
    colour: str  # without a fault
    flags: str = ""
    asked: str = "Says hello"  # by the second case
    tests_pass: bool = True
    mode: str = "strict"
    shards: int = 0
    program: str = ""  # an agent CLI
    has_stack: bool = False

    def suits(self, target):
        """A stack needs the engine, and publishing is the same whichever agent did the work."""
        return target == "docker" if self.has_stack else not (self.program and target == "github")

    @property
    def is_slow(self):
        return self.has_stack or bool(self.program)


_ALL = [
    World("green", "GREEN", "--baseline"),
    World("failing case", "RED", asked="Says bye"),
    World("failing test", "RED", "--repair", tests_pass=False),
    World("healed", "YELLOW", "--agent-model=openai:gpt-6.2-sol --judge-model=openai:gpt-4.1", asked="Says again"),
    World("failing on the base too", "GREEN", "--base=HEAD --all", asked="Says bye", mode="regression"),
    World("two shards", "RED", asked="Says bye", shards=2),
    World("three trials", "GREEN", "--trials=3"),
    World("regression", "RED", "--base=HEAD~ --trials=2 --no-fix", asked="Says kindly", mode="regression"),
    World("Claude Code", "RED", "--agent=claude --no-fix", asked="Says bye", program="claude"),
    World("Codex", "RED", "--agent=codex --no-fix", asked="Says bye", program="codex"),
    World("scenario", "GREEN", has_stack=True),
]
WORLDS = {world.name: world for world in _ALL}


def agent(call):
    if call.tool_results:
        return f"{call.tool_results[0]} {'again' * call.retrying} {'kindly' * ('Be kind.' in call.system)}"
    if markers.DRIVING in call.prompt:
        return Say(tools=[("shell", {"command": "echo hello", "service": ""})])
    shells = {"anthropic": ("Bash", "command"), "openai": ("exec_command", "cmd")}
    name, key = shells[call.provider] if is_foreign(call.body) else ("bash", "command")
    return Say(tools=[(name, {key: "echo hello | tee out"})])


def program_folder(world):
    """Where the local sandbox finds the world's agent CLI."""
    file = PROGRAMS / PROGRAM_FILES[world.program]
    assert file.exists(), f"there is no {file}: make faults installs it"
    return file.parent


@cache
def repository(world, sandbox):
    repo = Repo(Path(_top().name, sandbox, world.name))
    cases = [case("Says hello", "contains_text: out:hello"), case(world.asked, id=2, prompt="Wave.")]
    repo.skill(*cases, body="Greet warmly. Be kind.")
    repo.check("The skill says to greet warmly")
    image = image_from(PROJECT / "tests/agents") if world.program and sandbox == "docker" else IMAGE
    settings = f"timeout = 6\n[agent]\ntimeout = {30 if world.program else 6}\n[sandbox]\nimage = '{image}'"
    tests = "echo '1 passed in 1s'" if world.tests_pass else "echo '1 failed in 1s'; false"
    repo.backstop(tests, f"{settings}\n[gate]\nmode = '{world.mode}'")
    if world.has_stack:
        shutil.rmtree(repo.path / "skills/greet/evals")
        repo.write("qa/semantic-automation.csv", "Id,Surface,Intent\nsee,cli,Says hello")
        repo.write(
            "compose.yaml", {"services": {"web": {"image": IMAGE, "command": "sleep 600", "volumes": ["./qa:/qa"]}}}
        )
    repo.commit()
    if not world.has_stack:
        repo.skill(*cases)  # no longer kind
        repo.commit()
    return repo.path


@cache
def _top():
    return tempfile.TemporaryDirectory(prefix="campaign-")
