"""mergejudge fetch: the action's step that gets the commits, checks the inputs and turns them into flags for `run`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Argument, Option

from mergejudge.cli import action_inputs
from mergejudge.cli.app import WRONG_USAGE
from mergejudge.cli.clients import refuse_local
from mergejudge.cli.job import JobContext, MatrixOption, PullOption, ShaOption
from mergejudge.core.errors import Problem
from mergejudge.core.git import GitError
from mergejudge.core.values import FromPull, SandboxKind
from mergejudge.github import fetching, triggers
from mergejudge.github.api import ApiError
from mergejudge.github.goal import read_goal
from mergejudge.github.queue import run_with_results
from mergejudge.github.record import Setup, gate_name
from mergejudge.github.target import Target, dispatch_input, read_target
from mergejudge.github.weakened_inputs import RunningStep, base_values, reset_without_a_base, shards_of, written_step
from mergejudge.github.workflows import Workflows
from mergejudge.options.inputs import CHECKED_INPUTS, INPUTS, run_arguments
from mergejudge.options.run_flags import ACTION_MAX_COST
from mergejudge.results.folder import RunFolder
from mergejudge.results.manifest import Setting
from mergejudge.run.finalize import finalize_unstarted

BaseAndHead = tuple[Workflows, Workflows]


def fetch(
    scratch: Annotated[Path, Argument(metavar="DIR", help="A folder for the scratch clone.")],
    path: Annotated[
        Path, Option(envvar=INPUTS["path"].variable, help="The repository's root, in the job's workspace.")
    ] = Path(),
    pr: PullOption = "",
    sha: ShaOption = "",
    matrix: MatrixOption = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder, for the verdict on a wrong input.")] = None,
) -> None:
    """Fetch the head and the base of a job's event, and write them and the flags for run to the step's outputs.

    The action's other inputs are read from variables such as MERGEJUDGE_INPUT_FAIL_ON.
    """
    context = JobContext()
    target = read_target(context.job, context.api, pr, sha)
    fetching.check_reviewed_commit(target, dispatch_input(context.job, "sha", sha))
    given = {name: os.environ.get(each.variable, "") for name, each in CHECKED_INPUTS.items()}
    running = RunningStep(context.job, given | {"path": str(path)}, matrix)
    # In a pull_request run, GitHub itself withholds the secrets from a fork's code.
    untrusted = bool(target.pull and target.pull.is_outside and not target.is_restricted)
    if untrusted and running.value("sandbox") == SandboxKind.LOCAL:
        refuse_local(SandboxKind.LOCAL)
    context.set_outputs({"head": target.sha})  # from here on, whatever happens is published
    try:
        clone = fetching.Clone(scratch.resolve(), target, context.token)
        workflows = None
        with suppress(GitError):
            workflows = fetching.base_and_head(target, context.api, clone)
        mistakes, ignored = _check_inputs(context, running, workflows)
        if mistakes:
            _refuse(context, target, running, mistakes, out)
        inputs, loosened = _guard_inputs(context, running, workflows)
        source = fetching.fetch(target, context.api, clone, Path(inputs["path"]))
    except GitError as error:
        context.warn(f"The commit {target.sha[:12]} could not be fetched: {error}")
        raise typer.Exit(1) from None
    if not source.root.is_dir():
        _refuse(context, target, running, [Problem(cause="The input path names no folder", fix="Correct it")], out)

    with_defaults = _with_defaults(inputs, target, source)
    base = with_defaults["base"]
    flags = run_arguments(with_defaults)
    if untrusted:
        flags.append("--untrusted")
    derives_checks = inputs["checks-from-pr"] not in ("", FromPull.OFF)
    if derives_checks or (target.pull and not target.is_restricted):  # the test proof's judge reads it too
        goal_file = scratch.resolve() / "goal.json"
        goal = read_goal(target, context.api, derives_checks=derives_checks)
        goal_file.write_text(goal.model_dump_json(), encoding="utf-8")
        flags.append(f"--goal-file={goal_file}")
    outputs = {
        "flags": "\n".join(flags),
        "pass-env": "\n".join(INPUTS["pass-env"].values(inputs["pass-env"])),
        "base": base,
        "root": str(source.root.resolve()),
        "objects": str(source.objects),
        "untrusted": "true" if untrusted else "",
        "pull": str(target.pull.number) if target.pull else "",
        "loosened": "\n".join(loosened),
        "setup": _setup(target, clone, workflows, ignored).model_dump_json(),
        "results-run": _run_with_results(context, target, running),
    }
    context.set_outputs(inputs | outputs)
    context.terminal.say(f"Judging {target.sha[:12]} against {base[:12]}.")


def _with_defaults(given: dict[str, str], target: Target, source: fetching.Source) -> dict[str, str]:
    """Fills in the values that depend on the event, or that differ from those of the command line."""
    inputs = dict(given)
    if not inputs["base"]:
        inputs["base"] = source.base
        if source.base == target.sha and not inputs["all"]:  # there is no change to narrow the run down to
            inputs["all"] = "true"
    if not inputs["max-cost"] and not inputs["max-tokens"]:
        inputs["max-cost"] = str(ACTION_MAX_COST)
    if source.is_scratch and inputs["backstop-result"]:  # the test job ran on the checkout, which is another commit
        inputs["backstop-result"] = "elsewhere"
    return inputs


def _check_inputs(
    context: JobContext, running: RunningStep, workflows: BaseAndHead | None
) -> tuple[list[Problem], list[Problem]]:
    """The mistakes that stop the run, and the unknown names that are ignored because the base branch has them too."""
    mistakes: list[Problem] = []
    ignored: list[Problem] = []
    step = written_step(running, *workflows) if workflows else None
    if step and workflows:
        base, head = workflows
        on_base = action_inputs.unknown_names(base.steps)
        for name in action_inputs.unknown_names([step, *shards_of(step, head)]):
            problems = ignored if name in on_base else mistakes
            problems.append(action_inputs.unknown_input(name, context.job.workflow))
    for name, error in action_inputs.value_errors(running.inputs).items():
        is_literal = step is not None and step.written(name) == running.value(name)
        mistakes.append(action_inputs.invalid_value(name, error, is_literal=is_literal, workflow=context.job.workflow))
        if not is_literal:
            context.terminal.say(f"{name}: {error}.")
    return mistakes, ignored


def _refuse(
    context: JobContext, target: Target, running: RunningStep, mistakes: list[Problem], out: Path | None
) -> NoReturn:
    for mistake in mistakes:
        context.terminal.say(str(mistake), lead="Error: ", lead_style="bold red")
    if out:
        only = (running.value("only") or running.value("tag")).splitlines()
        finalize_unstarted(RunFolder(out, context.mask), mistakes, Setting(only=only, keyless=target.is_restricted))
    raise typer.Exit(WRONG_USAGE)


def _setup(target: Target, clone: fetching.Clone, workflows: BaseAndHead | None, ignored: list[Problem]) -> Setup:
    setup = Setup(is_new=bool(workflows and not workflows[0].steps), ignored_inputs=ignored)
    path = target.job.workflow
    if target.pull and path:
        with suppress(GitError):
            on_default_branch = clone.workflows(target.job.default_ref)
            abilities = {
                "answers_comments": triggers.answers_comments(on_default_branch, path),
                "can_be_dispatched": triggers.can_be_dispatched(on_default_branch, path),
            }
            return setup.model_copy(update=abilities)
    return setup


def _guard_inputs(
    context: JobContext, running: RunningStep, workflows: BaseAndHead | None
) -> tuple[dict[str, str], list[str]]:
    """The inputs that the run gets, and the names of those that keep the base branch's value."""
    given = {name: running.value(name) for name in running.inputs}
    if fetching.is_on_default_branch(context.job):
        return given, []
    if workflows is None:
        defaults = reset_without_a_base(running)
        for name in defaults:
            context.warn(f"The base branch's workflow could not be fetched, so the input {name} has its default.")
        return given | defaults, []
    kept = base_values(running, *workflows)
    # If the base branch's value is invalid, the default applies. Otherwise no pull request could correct it.
    kept |= dict.fromkeys(action_inputs.value_errors(kept), "")
    for name, value in kept.items():
        context.warn(f"The edit to {name} can weaken the gate. Until it is merged, runs use {value or 'the default'}.")
    return given | kept, list(kept)


def _run_with_results(context: JobContext, target: Target, running: RunningStep) -> str:
    if context.api is None or running.merges:
        return ""
    name = gate_name(running.value("name"), None if running.value("shard") else running.matrix)
    try:
        return str(run_with_results(context.api, target, name) or "")
    except ApiError as error:
        hint = " The job needs 'checks: read'." if error.status == 403 else ""
        context.warn(f"The pull request's own results were not found, so its cases run again: {error}.{hint}")
        return ""
