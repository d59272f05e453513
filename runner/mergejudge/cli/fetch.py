"""mergejudge fetch"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Argument, Option

from mergejudge.cli import action_inputs
from mergejudge.cli.app import WRONG_USAGE
from mergejudge.cli.clients import SandboxKind, refuse_local
from mergejudge.cli.job import InJob, MatrixOption, PullOption, ShaOption
from mergejudge.core.errors import Problem, UserError
from mergejudge.core.git import GitError
from mergejudge.core.values import FromPull
from mergejudge.github import fetching, triggers
from mergejudge.github.api import ApiError
from mergejudge.github.goal import read_goal
from mergejudge.github.loosening import RULES, Running, Workflows, base_values, shards_of, without_a_base, written_step
from mergejudge.github.queue import run_with_results
from mergejudge.github.record import Setup, gate_name
from mergejudge.github.target import Target, dispatched, read_target
from mergejudge.results.folder import RunFolder
from mergejudge.results.manifest import Setting
from mergejudge.run.finalize import finalize_unstarted

Compared = tuple[Workflows, Workflows] | None  # the base's and the head's, where they could be fetched


def fetch(
    scratch: Annotated[Path, Argument(metavar="DIR", help="A folder for the scratch clone.")],
    path: Annotated[Path, Option(help="The root to judge, in the job's workspace.")] = Path(),
    pr: PullOption = "",
    sha: ShaOption = "",
    checks_from_pr: Annotated[
        str, Option(metavar="MODE", help="Unless off, the description is fetched too.")
    ] = FromPull.OFF,
    sandbox: Annotated[str, Option(metavar="KIND", help="The one that the run will use.")] = SandboxKind.DOCKER,
    given: Annotated[
        list[str] | None, Option("--input", metavar="NAME=VALUE", help="Another input of the action. Repeatable.")
    ] = None,
    matrix: MatrixOption = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder, for the verdict on a wrong input.")] = None,
) -> None:
    """Get the head and the base of a job's event, and name them and the run's inputs in the step's outputs."""
    here = InJob()
    target = read_target(here.job, here.api, pr, sha)
    fetching.check_consent(target, dispatched(here.job, "sha", sha))
    # Under pull_request, GitHub itself keeps the secrets from such code.
    untrusted = bool(target.pull and target.pull.is_outside and not target.is_restricted)
    if untrusted and sandbox == SandboxKind.LOCAL:
        refuse_local(SandboxKind.LOCAL)
    inputs = {"path": str(path), "checks-from-pr": str(checks_from_pr), "sandbox": str(sandbox), **_named(given or [])}
    running = Running(here.job, inputs, matrix)
    here.set_outputs({"head": target.sha})  # from here on, whatever happens is published
    try:
        clone = fetching.Clone(scratch.resolve(), target, here.token)
        workflows = None
        with suppress(GitError):
            workflows = fetching.base_and_head(target, here.api, clone)
        mistakes, ignored = _mistakes(here, running, workflows)
        if mistakes:
            _refuse(here, target, running, mistakes, out)
        settled, loosened = _settle(here, running, workflows)
        source = fetching.fetch(target, here.api, clone, Path(settled["path"]))
    except GitError as error:
        here.warn(f"The commit {target.sha[:12]} could not be fetched: {error}")
        raise typer.Exit(1) from None
    if not source.root.is_dir():
        _refuse(here, target, running, [Problem(cause="The input path names no folder", fix="Correct it")], out)

    outputs = settled | {
        "root": str(source.root.resolve()),
        "base": settled["base"] or source.base,
        "objects": str(source.objects),
        "untrusted": "true" if untrusted else "",
        "scratch": "true" if source.is_scratch else "",
        "pull": str(target.pull.number) if target.pull else "",
        "loosened": "\n".join(loosened),
        "setup": _setup(target, clone, workflows, ignored).model_dump_json(),
        "results-run": _run_with_results(here, target, running),
    }
    if source.base == target.sha and not settled["base"]:  # there is no change to narrow the run down to
        outputs["all"] = settled["all"] or "true"
    if settled["checks-from-pr"] not in ("", FromPull.OFF):
        goal = scratch.resolve() / "goal.json"
        goal.write_text(read_goal(target, here.api).model_dump_json(), encoding="utf-8")
        outputs["goal"] = str(goal)
    here.set_outputs(outputs)
    here.terminal.say(f"Judging {target.sha[:12]} against {outputs['base'][:12]}.")


def _named(given: list[str]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise UserError("--input is not NAME=VALUE", "Write it as fail-on=red")
    return dict(each.split("=", 1) for each in given)


def _mistakes(here: InJob, running: Running, workflows: Compared) -> tuple[list[Problem], list[Problem]]:
    """Those that stop the run, and the unknown names that the base has too: these are no fault of the change."""
    step, file = written_step(running, *workflows) if workflows else None, here.job.workflow
    inherited = {name for each in (workflows[0].steps if workflows else ()) for name in each.inputs}
    unknown = action_inputs.unknown_names([step, *shards_of(step, workflows[1])] if step and workflows else [])
    mistakes = action_inputs.misspelt((name for name in unknown if name not in inherited), file)
    for name, fault in action_inputs.faults(running.inputs).items():
        is_written_out = step is not None and step.written(name) == running.value(name)
        mistakes.append(action_inputs.bad_value(name, fault, is_written_out=is_written_out, workflow=file))
        if not is_written_out:
            here.terminal.say(f"{name}: {fault}.")
    return mistakes, action_inputs.misspelt((name for name in unknown if name in inherited), file)


def _refuse(here: InJob, target: Target, running: Running, mistakes: list[Problem], out: Path | None) -> NoReturn:
    for mistake in mistakes:
        here.terminal.say(str(mistake), lead="Error: ", lead_style="bold red")
    if out:
        only = (running.value("only") or running.value("tag")).splitlines()
        finalize_unstarted(RunFolder(out, here.mask), mistakes, Setting(only=only, keyless=target.is_restricted))
    raise typer.Exit(WRONG_USAGE)


def _setup(target: Target, clone: fetching.Clone, workflows: Compared, ignored: list[Problem]) -> Setup:
    setup = Setup(is_new=bool(workflows and not workflows[0].steps), ignored_inputs=ignored)
    if target.pull and (path := target.job.workflow):
        with suppress(GitError):
            default = clone.workflows(target.job.default_ref)
            able = {
                "answers_comments": triggers.answers_comments(default, path),
                "can_be_dispatched": triggers.can_be_dispatched(default, path),
            }
            return setup.model_copy(update=able)
    return setup


def _settle(here: InJob, running: Running, workflows: Compared) -> tuple[dict[str, str], list[str]]:
    """The inputs that the run gets, and the names of those that the change loosens."""
    given = {name: running.value(name) for name in RULES}
    if fetching.is_on_default_branch(here.job):
        return given, []
    if workflows is None:
        defaults = without_a_base(running)
        for name in defaults:
            here.warn(f"The base's workflow could not be fetched, so the input {name} has its default.")
        return given | defaults, []
    loosened = base_values(running, *workflows)
    loosened |= dict.fromkeys(action_inputs.faults(loosened), "")  # or no change could correct a wrong value
    for name, value in loosened.items():
        here.warn(f"The edit to {name} can weaken the gate. Until it is merged, runs have {value or 'the default'}.")
    return given | loosened, list(loosened)


def _run_with_results(here: InJob, target: Target, running: Running) -> str:
    if here.api is None or running.merges:
        return ""
    name = gate_name(running.value("name"), None if running.value("shard") else running.matrix)
    try:
        return str(run_with_results(here.api, target, name) or "")
    except ApiError as error:
        hint = " The job needs 'checks: read'." if error.status == 403 else ""
        here.warn(f"The pull request's own results were not found, so its cases run again: {error}.{hint}")
        return ""
