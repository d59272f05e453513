"""mergejudge fetch"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mergejudge.cli.clients import SandboxKind, refuse_local
from mergejudge.cli.job import InJob, MatrixOption, PullOption, ShaOption
from mergejudge.domain import FromPull, UserError
from mergejudge.git import GitError
from mergejudge.github import fetching
from mergejudge.github.api import ApiError
from mergejudge.github.goal import read_goal
from mergejudge.github.loosening import RULES, Running, without_a_base
from mergejudge.github.queue import run_with_results
from mergejudge.github.record import gate_name
from mergejudge.github.target import Target, dispatched, read_target


def fetch(
    scratch: Annotated[Path, Argument(metavar="DIR", help="A folder for the scratch clone.")],
    path: Annotated[Path, Option(help="The root to judge, in the job's workspace.")] = Path(),
    pr: PullOption = "",
    sha: ShaOption = "",
    checks_from_pr: Annotated[FromPull, Option(help="Unless off, the description is fetched too.")] = FromPull.OFF,
    sandbox: Annotated[SandboxKind, Option(help="The one that the run will use.")] = SandboxKind.DOCKER,
    given: Annotated[
        list[str] | None, Option("--input", metavar="NAME=VALUE", help="Another input of the action. Repeatable.")
    ] = None,
    matrix: MatrixOption = None,
) -> None:
    """Get the head and the base of a job's event, and name them and the run's inputs in the step's outputs."""
    here = InJob()
    target = read_target(here.job, here.api, pr, sha)
    fetching.check_consent(target, dispatched(here.job, "sha", sha))
    # Under pull_request, GitHub itself keeps the secrets from such code.
    untrusted = bool(target.pull and target.pull.is_outside and not target.is_restricted)
    if untrusted:
        refuse_local(sandbox)
    inputs = {"path": str(path), "checks-from-pr": str(checks_from_pr), "sandbox": str(sandbox), **_named(given or [])}
    running = Running(here.job, inputs, matrix)
    here.set_outputs({"head": target.sha})  # from here on, whatever happens is published
    try:
        clone = fetching.Clone(scratch.resolve(), target, here.token)
        settled, loosened = _settle(here, target, clone, running)
        source = fetching.fetch(target, here.api, clone, Path(settled["path"]))
    except GitError as error:
        here.warn(f"The commit {target.sha[:12]} could not be fetched: {error}")
        raise typer.Exit(1) from None

    outputs = settled | {
        "root": str(source.root.resolve()),
        "base": settled["base"] or source.base,
        "objects": str(source.objects),
        "untrusted": "true" if untrusted else "",
        "scratch": "true" if source.is_scratch else "",
        "pull": str(target.pull.number) if target.pull else "",
        "loosened": "\n".join(loosened),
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


def _settle(here: InJob, target: Target, clone: fetching.Clone, running: Running) -> tuple[dict[str, str], list[str]]:
    """The inputs that the run gets, and the names of those that the change loosens."""
    given = {name: running.value(name) for name in RULES}
    try:
        loosened = fetching.loosened_inputs(target, here.api, clone, running)
    except GitError:
        defaults = without_a_base(running)
        for name in defaults:
            here.warn(f"The base's workflow could not be fetched, so the input {name} has its default.")
        return given | defaults, []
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
