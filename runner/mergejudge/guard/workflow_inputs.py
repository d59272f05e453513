"""The inputs that a workflow gives to the gate's step, as far as its files tell."""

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
_TELLING_INPUTS = {"anthropic-api-key", "openai-api-key", "backstop-result"}
_EXPRESSION = re.compile(r"\$\{\{(.*?)(?:\}\}|\Z)", re.DOTALL)
_REFERENCE = re.compile(r"(?<![\w.'-])(?:inputs|env|matrix|steps|needs)(?:\.[\w-]+|\['[\w-]+'\])+", re.IGNORECASE)

Read = Callable[[str], str]  # a file's text by its path from the repository's top, empty if there is none


@dataclass(frozen=True)
class GateStep:
    """One use of the action. A job with a matrix has one for each combination."""

    workflow: str
    job: str
    matrix: Mapping[str, Any]
    condition: str
    inputs: Mapping[str, str]  # what only GitHub can evaluate is still an expression
    remote: str = ""  # a workflow of another repository, which may run the gate and hand it these inputs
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

    `job` is GITHUB_JOB, and chooses among several steps. An input is None where the text does not settle it: it is an
    expression, or the steps differ in it. To follow local workflows and actions too, use `gate_steps`.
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
    """Also those in the local workflows and actions that it uses. `action` is OWNER/REPO of a copy of ours."""
    return list(_Reader(read, action).workflow(workflow, GateStep(workflow, "", {}, "", {}), None, 0))


def read_workflow(text: str, path: str) -> dict[str, Any]:
    try:
        return _table(parse_yaml(text.removeprefix("\ufeff"), path))
    except UserError:  # GitHub does not run it either
        return {}


class _Reader:
    def __init__(self, read: Read, action: str) -> None:
        self._read = read
        self._action = action.lower()
        self._files: dict[str, dict[str, Any]] = {}
        self._visited = 0

    def workflow(self, path: str, place: GateStep, given: Mapping[str, str] | None, depth: int) -> Iterator[GateStep]:
        """`given` is what its caller passes, if it has one."""
        workflow = self._file(path)
        context: dict[str, Any] = {}
        if given is not None:
            context["inputs"] = _defaults(_table(workflow.get("on")).get("workflow_call")) | dict(given)
        jobs = {name: _table(job) for name, job in _table(workflow.get("jobs")).items()}
        context["needs"] = {name: {"outputs": _Computed(job)} for name, job in jobs.items()}
        for name, job in jobs.items():
            for matrix in _combinations(_table(job.get("strategy")).get("matrix")):
                self._count(path)
                inner = context | {"matrix": matrix}
                inner["env"] = _resolved(workflow.get("env"), inner) | _resolved(job.get("env"), inner)
                here = replace(place, job=name, matrix=matrix, inputs=_resolved(job.get("with"), inner))
                uses = str(job.get("uses") or "")
                if not uses:
                    yield from self._steps(job.get("steps"), here, inner, depth)
                elif (local := _local_path(uses)) is None:
                    yield replace(here, remote=uses.partition("@")[0])
                elif depth < MAX_NESTING:
                    yield from self.workflow(local, here, here.inputs, depth + 1)

    def _steps(self, written: Any, place: GateStep, context: dict[str, Any], depth: int) -> Iterator[GateStep]:
        steps = _tables(written)
        context = context | {"steps": {str(step.get("id")).lower(): _Computed(step) for step in steps}}
        for step in steps:
            self._count(place.workflow)
            if not (uses := str(step.get("uses") or "")):
                continue
            inner = context | {"env": context["env"] | _resolved(step.get("env"), context)}
            condition = place.condition + str(step.get("if") or "")
            here = replace(place, condition=condition, inputs=_resolved(step.get("with"), inner))
            action = self._local_action(uses)
            if action.get("name") == "mergejudge" and _defaults(action).keys() >= _TELLING_INPUTS:
                yield here
            elif action and depth < MAX_NESTING:
                inner["inputs"] = _defaults(action) | dict(here.inputs)
                yield from self._steps(_table(action.get("runs")).get("steps"), here, inner, depth + 1)
            elif self._is_ours(named := uses.partition("@")[0].lower(), set(here.inputs)):
                yield replace(here, action=named)

    def _is_ours(self, action: str, inputs: set[str]) -> bool:
        """A copy under another name is known by its inputs."""
        return (
            "mergejudge" in action
            or action == self._action
            or (inputs <= INPUTS.keys() and bool(inputs & _TELLING_INPUTS))
        )

    def _local_action(self, uses: str) -> dict[str, Any]:
        if (folder := _local_path(uses)) is None:
            return {}
        yml, yaml = (posixpath.normpath(f"{folder}/action.{ending}") for ending in ("yml", "yaml"))
        return self._file(yml) or self._file(yaml)

    def _file(self, path: str) -> dict[str, Any]:
        if path not in self._files:
            self._files[path] = read_workflow(self._read(path), path)
        return self._files[path]

    def _count(self, path: str) -> None:
        self._visited += 1
        if self._visited > MAX_STEPS:
            raise UserError(f"More than {MAX_STEPS:,} steps, with matrices and calls written out", "Split it", path)


@dataclass(frozen=True)
class _Computed:
    """The outputs of a step or a job. They are unknown, and count as changed when it is."""

    source: Any


def _local_path(uses: str) -> str | None:
    return posixpath.normpath(uses[2:]) if uses.startswith(("./", "$/")) else None


def _defaults(callee: Any) -> dict[str, str]:
    declared = _table(_table(callee).get("inputs"))
    return _resolved({name: _table(each).get("default") for name, each in declared.items()}, {})


def _combinations(written: Any) -> list[dict[str, Any]]:
    matrix = _table(written)
    axes = {name: values for name, values in matrix.items() if name not in ("include", "exclude")}
    choices = [values if isinstance(values, list) else [values] for values in axes.values()]
    product = itertools.islice(itertools.product(*choices), MAX_STEPS) if axes else []
    everything = (dict(zip(axes, values, strict=True)) for values in product)
    excluded = _tables(matrix.get("exclude"))
    kept = (each for each in everything if not any(rule.items() <= each.items() for rule in excluded))
    original = list(itertools.islice(kept, MAX_MATRIX_JOBS))
    added = []
    for extra in _tables(matrix.get("include")):
        fitting = [each for each in original if all(each[name] == extra[name] for name in axes.keys() & extra.keys())]
        for each in fitting:
            each.update(extra)
        if not fitting:
            added.append(extra)
    return [*original, *added] or [{}]


def _resolved(written: Any, context: Mapping[str, Any]) -> dict[str, str]:
    """What the files define is filled in, so that a value differs wherever on its way it was edited."""

    def fill_in(expression: re.Match[str]) -> str:
        source = expression[1].strip()
        if _REFERENCE.fullmatch(source) and (value := _look_up(source, context)) is not None:
            return value
        known = [value for name in _REFERENCE.findall(source) if (value := _look_up(name, context)) is not None]
        return "${{ " + " ".join([*source.split(), *map(fingerprint, known)]) + " }}"

    return {name.lower(): _EXPRESSION.sub(fill_in, str(value or "")).strip() for name, value in _table(written).items()}


def _look_up(reference: str, context: Mapping[str, Any]) -> str | None:
    value: Any = context
    for key in re.findall(r"[\w-]+", reference.lower()):
        if isinstance(value, _Computed):
            break
        value = next((each for name, each in _table(value).items() if name.lower() == key), None)
    if isinstance(value, _Computed):
        return "${{ " + f"{reference} {fingerprint(value.source)}" + " }}"
    return value if isinstance(value, str) else None


def _table(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _tables(value: Any) -> list[dict[str, Any]]:
    return [dict(each) for each in value if isinstance(each, dict)] if isinstance(value, list) else []
