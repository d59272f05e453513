"""mergejudge run"""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mergejudge.cli.clients import SandboxKind, refuse_local
from mergejudge.cli.session import Options, run_gate
from mergejudge.config import MAX_JUDGES, AgentKind, check_model
from mergejudge.domain import FailOn, FromPull, Healed, UserError
from mergejudge.evidence.goal import Goal
from mergejudge.github.target import workflow
from mergejudge.loop.backstop import JobResult, TeamJob
from mergejudge.loop.plan import Scope
from mergejudge.report.terminal import Terminal

CheckDirOption = Annotated[str | None, Option(metavar="DIR", help="Read checks from here, not from eval_checks/.")]
TagOption = Annotated[
    list[str] | None, Option("--tag", metavar="TAG", help="Only the checks with this tag. Repeatable.")
]


def model_name(spec: str) -> str:
    try:
        return check_model(spec)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def run(
    path: Annotated[Path, Argument(exists=True, file_okay=False, help="The repository's root.")] = Path(),
    out: Annotated[Path | None, Option(metavar="DIR", help="A new run folder. [default: a temporary one]")] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="Report what makes the gate easier than it is here.")
    ] = None,
    only: Annotated[list[str] | None, Option(metavar="GLOB", help="Run only these case ids. Repeatable.")] = None,
    check_dir: CheckDirOption = None,
    tag: TagOption = None,
    checks_from_pr: Annotated[FromPull, Option(help="What checks derived from --goal-file may do.")] = FromPull.OFF,
    goal_file: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="A description, as text or from fetch.")
    ] = None,
    agent: Annotated[AgentKind | None, Option(help="The kind of agent. [default: builtin]")] = None,
    agent_model: Annotated[
        str | None, Option(metavar="M", parser=model_name, help="anthropic:NAME, openai:NAME or local:HUB_ID_OR_FOLDER")
    ] = None,
    judge_model: Annotated[
        list[str] | None, Option(metavar="M", parser=model_name, help="Repeat it for a panel.")
    ] = None,
    sandbox: Annotated[SandboxKind, Option(help="local runs agents and tests on this machine.")] = SandboxKind.DOCKER,
    baseline: Annotated[bool, Option(help="Run each case without its skill too, as a control.")] = True,
    fix: Annotated[bool, Option(help="Retry a failed case with the judge's critique.")] = True,
    max_fix_attempts: Annotated[
        int | None, Option(metavar="N", min=0, max=20, help="Attempts after the first. [default: 3]")
    ] = None,
    repair: Annotated[bool | None, Option(help="Offer a proven patch for what fails. [default: on]")] = None,
    concurrency: Annotated[int, Option(metavar="N", min=1, max=256, help="Model calls, and containers, at once.")] = 8,
    max_cost: Annotated[float | None, Option(metavar="USD", min=0, help="Make no further call past this.")] = None,
    untrusted: Annotated[bool, Option("--untrusted", help="A fork's code: containers only, no variables.")] = False,
    pass_env: Annotated[
        list[str] | None, Option(metavar="NAME", help="Pass a variable into agents' sandboxes. Repeatable.")
    ] = None,
    healed: Annotated[Healed, Option(help="What a pass after a critique counts as.")] = Healed.YELLOW,
    fail_on: Annotated[FailOn, Option(help="The mildest verdict that closes the gate.")] = FailOn.YELLOW,
    backstop_result: Annotated[JobResult | None, Option(help="The result of your own job with the tests.")] = None,
    backstop_junit: Annotated[str | None, Option(metavar="GLOB", help="That job's JUnit files.")] = None,
) -> None:
    """Run the evals and the tests, and give a verdict."""
    if len(judge_model or ()) > MAX_JUDGES:
        raise UserError(f"A panel has at most {MAX_JUDGES} judges", "Give --judge-model less often")
    if checks_from_pr is not FromPull.OFF and goal_file is None:
        raise UserError("--checks-from-pr needs --goal-file", "Give a file with the description")
    if backstop_junit and not backstop_result:
        raise UserError("--backstop-junit needs --backstop-result", "Give the job's result too")
    if any("=" in name for name in pass_env or ()):
        raise UserError("--pass-env takes a variable's name, not its value", "Export the variable, and give its name")
    if untrusted:
        refuse_local(sandbox)
    team_job = TeamJob(backstop_result, backstop_junit) if backstop_result else None
    options = Options(
        path=path,
        out=out,
        scope=Scope(only or (), tag or (), check_dir, team_job, base, workflow(os.environ), checks_from_pr),
        goal=_read_goal(goal_file) if goal_file and checks_from_pr is not FromPull.OFF else None,
        agent=agent,
        agent_model=agent_model,
        judge_models=judge_model or (),
        repair=repair,
        sandbox=sandbox,
        baseline=baseline,
        max_fix_attempts=max_fix_attempts if fix else 0,
        concurrency=concurrency,
        pass_env=pass_env or (),
        healed=healed,
        fail_on=fail_on,
        max_cost=max_cost,
        untrusted=untrusted,
    )
    raise typer.Exit(run_gate(options, Terminal()).verdict.exit_code(fail_on))


def _read_goal(file: Path) -> Goal:
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    try:
        return Goal.model_validate_json(text) if file.suffix == ".json" else Goal(text=text)
    except ValueError:
        raise UserError("Not a goal that fetch wrote", "Give a text file", str(file)) from None
