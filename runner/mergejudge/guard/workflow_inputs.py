"""Reads workflow files, to find the steps that run the gate and the inputs that they are given."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from mergejudge.core.documents import parse_yaml
from mergejudge.core.errors import UserError
from mergejudge.core.text import fingerprint
from mergejudge.options.inputs import INPUTS

MAX_NESTING = 10  # of workflows and actions that use one another, as on GitHub
MAX_MATRIX_JOBS = 256
MAX_STEPS = 100_000
_DISTINCTIVE_INPUTS = {"anthropic-api-key", "openai-api-key", "backstop-result"}
_EXPRESSION = re.compile(r"\$\{\{(.*?)(?:\}\}|\Z)", re.DOTALL)
_REFERENCE = re.compile(r"(?<![\w.'-])(?:inputs|env|matrix|steps|needs)(?:\.[\w-]+|\['[\w-]+'\])+", re.IGNORECASE)

Read = Callable[[str], str]  # returns a file's text, given its path in the repository. Empty if it is missing


@dataclass(frozen=True)
class GateStep:
    """One use of the action. A job with a matrix has one for each combination."""

    workflow: str
    job: str
    matrix: Mapping[str, Any]
    condition: str
    inputs: Mapping[str, str]  # an expression that only GitHub can evaluate is left in place
    remote: str = ""  # another repository's reusable workflow, which may pass these inputs to the gate
    action: str = ""  # OWNER/REPO as the step names it; empty for a copy in this repository

    def written(self, name: str) -> str:
        return self.inputs.get(name, "${{ remote }}" if self.remote else "")

    @property
    def merges(self) -> bool:
        return self.written("merge").lower() == "true"


def is_expression(value: str) -> bool:
    return "${{" in value


def literal_inputs(text: str, job: str | None = None) -> dict[str, str | None] | None:
    """The inputs of the gate's step in one workflow, or None if it has no such step.

    `job` is GITHUB_JOB, and chooses among several steps. An input is None if it is an expression,
    or if the steps give it different values. To follow local workflows and actions too, use `gate_steps`.
    """
    found = gate_steps(lambda path: text if path == "workflow" else "", "workflow")
    steps = [step for step in found if not step.remote and not step.merges]
    steps = [step for step in steps if step.job == job] or steps
    if not steps:
        return None
    inputs: dict[str, str | None] = {}
    for name in {name for step in steps for name in step.inputs}:
        value, *others = {step.written(name) for step in steps}
        inputs[name] = None if others or is_expression(value) else value
    return inputs


def gate_steps(read: Read, workflow: str, action: str = "") -> list[GateStep]:
    """Includes the steps in local workflows and actions that it uses. `action` is OWNER/REPO of a fork of ours."""
    return list(_Reader(read, action).workflow(workflow, GateStep(workflow, "", {}, "", {}), None, 0))


def read_workflow(text: str, path: str) -> dict[str, Any]:
    try:
        return _as_dict(parse_yaml(text.removeprefix("\ufeff"), path))
    except UserError:  # GitHub does not run it either
        return {}


class _Reader:
    def __init__(self, read: Read, action: str) -> None:
        self._read = read
        self._action = action.lower()
        self._files: dict[str, dict[str, Any]] = {}
        self._visited = 0

    def workflow(self, path: str, parent: GateStep, given: Mapping[str, str] | None, depth: int) -> Iterator[GateStep]:
        """`given` holds the inputs from the calling job, if this is a reusable workflow."""
        workflow = self._file(path)
        context: dict[str, Any] = {}
        if given is not None:
            context["inputs"] = _defaults(_as_dict(workflow.get("on")).get("workflow_call")) | dict(given)
        jobs = {name: _as_dict(job) for name, job in _as_dict(workflow.get("jobs")).items()}
        context["needs"] = {name: {"outputs": _Outputs(job)} for name, job in jobs.items()}
        for name, job in jobs.items():
            for matrix in _combinations(_as_dict(job.get("strategy")).get("matrix")):
                self._count_step(path)
                scope = context | {"matrix": matrix}
                scope["env"] = _resolved(workflow.get("env"), scope) | _resolved(job.get("env"), scope)
                current = replace(parent, job=name, matrix=matrix, inputs=_resolved(job.get("with"), scope))
                uses = str(job.get("uses") or "")
                local = _local_path(uses)
                if not uses:
                    yield from self._steps(job.get("steps"), current, scope, depth)
                elif local is None:
                    yield replace(current, remote=uses.partition("@")[0])
                elif depth < MAX_NESTING:
                    yield from self.workflow(local, current, current.inputs, depth + 1)

    def _steps(self, written: Any, parent: GateStep, context: dict[str, Any], depth: int) -> Iterator[GateStep]:
        steps = _as_dicts(written)
        context = context | {"steps": {str(step.get("id")).lower(): _Outputs(step) for step in steps}}
        for step in steps:
            self._count_step(parent.workflow)
            uses = str(step.get("uses") or "")
            if not uses:
                continue
            scope = context | {"env": context["env"] | _resolved(step.get("env"), context)}
            condition = parent.condition + str(step.get("if") or "")
            current = replace(parent, condition=condition, inputs=_resolved(step.get("with"), scope))
            action = self._local_action(uses)
            repository = uses.partition("@")[0].lower()
            if action.get("name") == "mergejudge" and _defaults(action).keys() >= _DISTINCTIVE_INPUTS:
                yield current
            elif action and depth < MAX_NESTING:
                scope["inputs"] = _defaults(action) | dict(current.inputs)
                yield from self._steps(_as_dict(action.get("runs")).get("steps"), current, scope, depth + 1)
            elif self._is_ours(repository, set(current.inputs)):
                yield replace(current, action=repository)

    def _is_ours(self, action: str, inputs: set[str]) -> bool:
        """A fork under another name is recognised by its inputs."""
        return (
            "mergejudge" in action
            or action == self._action
            or (inputs <= INPUTS.keys() and bool(inputs & _DISTINCTIVE_INPUTS))
        )

    def _local_action(self, uses: str) -> dict[str, Any]:
        folder = _local_path(uses)
        if folder is None:
            return {}
        stem = posixpath.normpath(f"{folder}/action")
        return self._file(f"{stem}.yml") or self._file(f"{stem}.yaml")

    def _file(self, path: str) -> dict[str, Any]:
        if path not in self._files:
            self._files[path] = read_workflow(self._read(path), path)
        return self._files[path]

    def _count_step(self, path: str) -> None:
        self._visited += 1
        if self._visited > MAX_STEPS:
            raise UserError(f"More than {MAX_STEPS:,} steps, counting all matrix jobs and calls", "Split it", path)


@dataclass(frozen=True)
class _Outputs:
    """The outputs of a step or a job. They are unknown, so they count as changed if the step or job is edited."""

    source: Any


def _local_path(uses: str) -> str | None:
    return posixpath.normpath(uses[2:]) if uses.startswith(("./", "$/")) else None


def _defaults(callee: Any) -> dict[str, str]:
    declared = _as_dict(_as_dict(callee).get("inputs"))
    return _resolved({name: _as_dict(each).get("default") for name, each in declared.items()}, {})


def _combinations(written: Any) -> list[dict[str, Any]]:
    """The jobs of a matrix, after its exclude and include lists are applied as GitHub does."""
    matrix = _as_dict(written)
    axes = {name: values for name, values in matrix.items() if name not in ("include", "exclude")}
    choices = [values if isinstance(values, list) else [values] for values in axes.values()]
    product = itertools.islice(itertools.product(*choices), MAX_STEPS) if axes else []
    everything = (dict(zip(axes, values, strict=True)) for values in product)
    excluded = _as_dicts(matrix.get("exclude"))
    kept = (each for each in everything if not any(rule.items() <= each.items() for rule in excluded))
    original = list(itertools.islice(kept, MAX_MATRIX_JOBS))
    added = []
    for extra in _as_dicts(matrix.get("include")):
        fitting = [each for each in original if all(each[name] == extra[name] for name in axes.keys() & extra.keys())]
        for each in fitting:
            each.update(extra)
        if not fitting:
            added.append(extra)
    return [*original, *added] or [{}]


def _resolved(written: Any, context: Mapping[str, Any]) -> dict[str, str]:
    """Fills in the references that the files define, so that an edit to any of them changes the value."""

    def fill_in(expression: re.Match[str]) -> str:
        source = expression[1].strip()
        value = _look_up(source, context) if _REFERENCE.fullmatch(source) else None
        if value is not None:
            return value
        referenced = [_look_up(name, context) for name in _REFERENCE.findall(source)]
        known = [each for each in referenced if each is not None]
        return "${{ " + " ".join([*source.split(), *map(fingerprint, known)]) + " }}"

    return {
        name.lower(): _EXPRESSION.sub(fill_in, str(value or "")).strip() for name, value in _as_dict(written).items()
    }


def _look_up(reference: str, context: Mapping[str, Any]) -> str | None:
    value: Any = context
    for key in re.findall(r"[\w-]+", reference.lower()):
        if isinstance(value, _Outputs):
            break
        value = next((each for name, each in _as_dict(value).items() if name.lower() == key), None)
    if isinstance(value, _Outputs):
        return "${{ " + f"{reference} {fingerprint(value.source)}" + " }}"
    return value if isinstance(value, str) else None


def _as_dict(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _as_dicts(value: Any) -> list[dict[str, Any]]:
    return [dict(each) for each in value if isinstance(each, dict)] if isinstance(value, list) else []
