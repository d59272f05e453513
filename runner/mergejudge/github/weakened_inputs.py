"""Finds the action's inputs that a pull request weakens. Those keep the base branch's value until it is merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mergejudge.github.record import gate_name
from mergejudge.github.target import Job
from mergejudge.github.workflows import Workflows
from mergejudge.guard.workflow_inputs import GateStep, is_expression
from mergejudge.options.inputs import GUARDED_INPUTS
from mergejudge.options.run_flags import DEFAULT_CHECK_DIR
from mergejudge.options.weakening import lines

_USED_WHEN_MERGING = ("fail-on", "self-accept", "only", "tag")
_FOLDERS = ("path", "check-dir")
# If the base branch cannot be read, these could pass the gate, or hide that nothing was compared.
_UNSAFE_WITHOUT_A_BASE = ("fail-on", "self-accept", "base")


@dataclass(frozen=True)
class RunningStep:
    """What the action knows about its own step. GitHub has already evaluated the inputs."""

    job: Job
    inputs: Mapping[str, str]
    matrix: Any

    def value(self, name: str) -> str:
        return self.inputs.get(name, "").strip()

    @property
    def merges(self) -> bool:
        return self.value("merge").lower() == "true"


def reset_without_a_base(running: RunningStep) -> dict[str, str]:
    """The inputs that fall back to their defaults if the base branch cannot be read, each with an empty value."""
    given = [name for name in _UNSAFE_WITHOUT_A_BASE if running.value(name)]
    return {name: "" for name in given if GUARDED_INPUTS[name].is_weakened("", running.value(name))}


def base_values(running: RunningStep, base: Workflows, head: Workflows) -> dict[str, str]:
    """The base branch's value of each input that the change weakens. A newly installed gate has none."""
    if base.texts == head.texts:
        return {}
    step = _own_step(running, base.steps, head.steps)
    base_step = _step_on_base(step, base.steps, head.steps)
    if base_step is None:
        return {}
    values = {}
    for name in _USED_WHEN_MERGING if running.merges else GUARDED_INPUTS:
        before = base_step.written(name)
        now = running.value(name)
        is_unedited = before == step.written(name)
        if name in _FOLDERS and (is_expression(before) or is_unedited):
            continue
        if is_expression(before):
            if is_unedited:
                continue
            before = ""  # only GitHub could evaluate it, so the default takes its place
        if before != now and GUARDED_INPUTS[name].is_weakened(before, now):
            values[name] = before
    if running.merges and not running.value("fail-on") and base_step.written("fail-on") == "yellow":
        values["fail-on"] = "yellow"  # when it is unset, a merge uses the shards' value, which may be milder
    return _without_needed_edits(values, running, base_step, base, head)


def written_step(running: RunningStep, base: Workflows, head: Workflows) -> GateStep | None:
    """The running step as its workflow has it. None if it is in another repository's workflow or action."""
    step = _own_step(running, base.steps, head.steps)
    is_local = step in head.steps and not step.remote
    is_this_job = step.job == running.job.id and step.action == running.job.action.lower()
    return step if is_local and is_this_job else None


def shards_of(step: GateStep, head: Workflows) -> list[GateStep]:
    """The steps whose results this step merges."""
    if not step.merges:
        return []
    siblings = [other for other in head.steps if other.workflow == step.workflow and other.action == step.action]
    return [other for other in siblings if other.inputs.get("shard") and not other.remote]


def _without_needed_edits(
    values: dict[str, str], running: RunningStep, base_step: GateStep, base: Workflows, head: Workflows
) -> dict[str, str]:
    """Lets through the edits that the rest of the change depends on. A maintainer must still accept the workflow."""

    def is_gone(folder: Path) -> bool:
        """A folder that neither commit has may be the one that the job checks out into."""
        return not head.commit_has(folder) and (base.commit_has(folder) or not folder.is_dir())

    if "path" in values and is_gone(Path(values["path"])):
        del values["path"]
    root = Path(values.get("path", running.value("path")))
    if "check-dir" in values and is_gone(root / (values["check-dir"] or DEFAULT_CHECK_DIR)):
        del values["check-dir"]
    if any(step.merges for step in head.steps if running.job.workflow in (None, step.workflow)):
        values.pop("shard", None)
    added_models = set(lines(running.value("agent-model"))) - set(lines(base_step.written("agent-model")))
    if added_models and "agent-model" not in values:
        values.pop("price", None)
    if not values.get("backstop-result", running.value("backstop-result")):  # backstop-junit is invalid without it
        values.pop("backstop-junit", None)
        if running.value("backstop-junit") and "backstop-result" in values:
            values["backstop-junit"] = ""
    return values


def _own_step(running: RunningStep, base: Sequence[GateStep], head: Sequence[GateStep]) -> GateStep:
    """GitHub names only the job. If several steps fit equally well, this assumes one that the change edits."""
    job = running.job

    def similarity(step: GateStep) -> tuple[bool, bool, int, bool]:
        same_matrix = gate_name("", step.matrix).lower() == gate_name("", running.matrix).lower()
        same_inputs = sum(step.written(name) == running.value(name) for name in running.inputs)
        return step.job == job.id, same_matrix, same_inputs, step not in base

    in_workflow = [step for step in head if job.workflow in (None, step.workflow)]
    local = [step for step in in_workflow if not step.remote]
    not_found = GateStep(job.workflow or "", job.id, running.matrix or {}, "", running.inputs)
    return max(local or in_workflow, key=similarity, default=not_found)


def _step_on_base(step: GateStep, base: Sequence[GateStep], head: Sequence[GateStep]) -> GateStep | None:
    """The base branch's step that posts under the same name, or else one that the change renamed."""

    def similarity(other: GateStep) -> tuple[object, ...]:
        return (
            other.workflow == step.workflow,
            other.merges == step.merges,
            other.job == step.job,
            other.condition == step.condition,
            other.matrix == step.matrix,
            other.written("path") == step.written("path"),
            len(other.inputs.items() & step.inputs.items()),
        )

    candidates = [other for other in base if other.remote in ("", step.remote)]
    names_now = {(other.workflow, _name(other)) for other in head if other.remote in ("", step.remote)}
    renamed = [other for other in candidates if (other.workflow, _name(other)) not in names_now]
    likely = [other for other in candidates if _name(other) == _name(step)]
    if not any(other.workflow == step.workflow for other in likely):
        likely += [other for other in renamed if other.workflow == step.workflow]
    return max(likely or renamed, key=similarity, default=None)


def _name(step: GateStep) -> str:
    """Shards have the name of the job that merges them."""
    return gate_name(step.inputs.get("name", ""), None if step.inputs.get("shard") else step.matrix)
