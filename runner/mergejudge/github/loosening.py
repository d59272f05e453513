"""A change does not loosen the gate that judges it: such an input of our step keeps the base's value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from mergejudge.core.git import ask_git, git
from mergejudge.github.record import gate_name
from mergejudge.github.target import Job
from mergejudge.guard.workflow_inputs import GateStep, gate_steps, is_expression
from mergejudge.options.inputs import GUARDED_INPUTS
from mergejudge.options.run_flags import DEFAULT_CHECK_DIR
from mergejudge.options.weakening import lines

_READ_BY_MERGE = ("fail-on", "self-accept", "only", "tag")
_FOLDERS = ("path", "check-dir")
# Where the base cannot be read, these could open the gate or hide that nothing was compared.
_UNSAFE_ALONE = ("fail-on", "self-accept", "base")


@dataclass(frozen=True)
class Running:
    """What the action knows of its own step."""

    job: Job
    inputs: Mapping[str, str]
    matrix: Any

    def value(self, name: str) -> str:
        return self.inputs.get(name, "").strip()

    @property
    def merges(self) -> bool:
        return self.value("merge").lower() == "true"


class Workflows:
    """Those of one commit."""

    def __init__(self, repository: Path, commit: str, action: str) -> None:
        self._repository = repository
        self._commit = commit
        self._paths = set(git(repository, "ls-tree", "-r", "-t", "-z", "--name-only", commit).split("\0"))
        self.texts: dict[str, str] = {}
        files = (path for path in self._paths if Path(path).parent == Path(".github/workflows"))
        read = cache(self._read)
        self.steps = [
            step
            for path in sorted(files)
            if path.endswith((".yml", ".yaml"))
            for step in gate_steps(read, path, action)
        ]

    def has(self, path: Path) -> bool:
        return path == Path() or path.as_posix() in self._paths

    def _read(self, path: str) -> str:
        if path not in self._paths:
            return ""
        self.texts[path] = ask_git(self._repository, "cat-file", "blob", f"{self._commit}:{path}") or ""
        return self.texts[path]


def without_a_base(running: Running) -> dict[str, str]:
    return {
        name: ""
        for name in _UNSAFE_ALONE
        if running.value(name) and GUARDED_INPUTS[name].is_weakened("", running.value(name))
    }


def base_values(running: Running, base: Workflows, head: Workflows) -> dict[str, str]:
    """For each input that the change loosens. A gate that the change installs has none."""
    if base.texts == head.texts:
        return {}
    step = _own_step(running, base.steps, head.steps)
    if (earlier := _counterpart(step, base.steps, head.steps)) is None:
        return {}
    values = {}
    for name in _READ_BY_MERGE if running.merges else GUARDED_INPUTS:
        before, now = earlier.written(name), running.value(name)
        if name in _FOLDERS and (is_expression(before) or before == step.written(name)):
            continue
        if is_expression(before):
            if before == step.written(name):
                continue
            before = ""  # only GitHub could evaluate it, so the default stands in
        if before != now and GUARDED_INPUTS[name].is_weakened(before, now):
            values[name] = before
    if running.merges and not running.value("fail-on") and earlier.written("fail-on") == "yellow":
        values["fail-on"] = "yellow"  # or it would be the shards' own
    return _workable(values, running, earlier, base, head)


def written_step(running: Running, base: Workflows, head: Workflows) -> GateStep | None:
    """The running step as its workflow has it. None where it lies in another repository's workflow or action."""
    step, job = _own_step(running, base.steps, head.steps), running.job
    is_ours = step in head.steps and not step.remote and (step.job, step.action) == (job.id, job.action.lower())
    return step if is_ours else None


def shards_of(step: GateStep, head: Workflows) -> list[GateStep]:
    """Those whose results a step merges."""
    kin = (other for other in head.steps if (other.workflow, other.action) == (step.workflow, step.action))
    return [other for other in kin if step.merges and other.inputs.get("shard") and not other.remote]


def _workable(
    values: dict[str, str], running: Running, earlier: GateStep, base: Workflows, head: Workflows
) -> dict[str, str]:
    """Without those that the rest of the change calls for. The edit to the workflow is still a gap."""

    def is_gone(folder: Path) -> bool:
        """One that neither commit has may be the folder of a checkout."""
        return not head.has(folder) and (base.has(folder) or not folder.is_dir())

    if "path" in values and is_gone(Path(values["path"])):
        del values["path"]
    root = Path(values.get("path", running.value("path")))
    if "check-dir" in values and is_gone(root / (values["check-dir"] or DEFAULT_CHECK_DIR)):
        del values["check-dir"]
    if any(step.merges for step in head.steps if running.job.workflow in (None, step.workflow)):
        values.pop("shard", None)
    added_models = set(lines(running.value("agent-model"))) - set(lines(earlier.written("agent-model")))
    if added_models and "agent-model" not in values:
        values.pop("price", None)
    if not values.get("backstop-result", running.value("backstop-result")):
        values.pop("backstop-junit", None)
        if running.value("backstop-junit") and "backstop-result" in values:
            values["backstop-junit"] = ""
    return values


def _own_step(running: Running, base: Sequence[GateStep], head: Sequence[GateStep]) -> GateStep:
    """GitHub names only the job. Of steps that cannot be told apart, it is taken to be one that the change edits."""
    job = running.job

    def likeness(step: GateStep) -> tuple[bool, bool, int, bool]:
        same_matrix = gate_name("", step.matrix).lower() == gate_name("", running.matrix).lower()
        same_inputs = sum(step.written(name) == running.value(name) for name in running.inputs)
        return step.job == job.id, same_matrix, same_inputs, step not in base

    own = [step for step in head if job.workflow in (None, step.workflow)]
    unseen = GateStep(job.workflow or "", job.id, running.matrix or {}, "", running.inputs)
    return max([step for step in own if not step.remote] or own, key=likeness, default=unseen)


def _counterpart(step: GateStep, base: Sequence[GateStep], head: Sequence[GateStep]) -> GateStep | None:
    """The base's step that posts under the same name, or else one that the change renamed."""

    def likeness(other: GateStep) -> tuple[object, ...]:
        return (
            other.workflow == step.workflow,
            other.merges == step.merges,
            other.job == step.job,
            other.condition == step.condition,
            other.matrix == step.matrix,
            other.written("path") == step.written("path"),
            len(other.inputs.items() & step.inputs.items()),
        )

    gates = [other for other in base if other.remote in ("", step.remote)]
    names_now = {(other.workflow, _name(other)) for other in head if other.remote in ("", step.remote)}
    namesakes = [other for other in gates if _name(other) == _name(step)]
    renamed = [other for other in gates if (other.workflow, _name(other)) not in names_now]
    nearby = [other for other in renamed if other.workflow == step.workflow]
    if not any(other.workflow == step.workflow for other in namesakes):
        namesakes += nearby
    return max(namesakes or renamed, key=likeness, default=None)


def _name(step: GateStep) -> str:
    """Shards have the name of the job that merges them."""
    return gate_name(step.inputs.get("name", ""), None if step.inputs.get("shard") else step.matrix)
