"""mergejudge run"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mergejudge.agents.spec import AgentSpec
from mergejudge.cases.scope import JobResult, Scope, TeamJob
from mergejudge.cli import flags
from mergejudge.cli.clients import SandboxKind, refuse_local
from mergejudge.cli.options import Options
from mergejudge.cli.secrets import mask_for
from mergejudge.cli.session import run_gate
from mergejudge.core.config import MAX_JUDGES
from mergejudge.core.errors import UserError
from mergejudge.core.values import FailOn, FromPull, Healed
from mergejudge.github.target import workflow
from mergejudge.interop.loopy_loop import write_signals
from mergejudge.report.terminal import Terminal
from mergejudge.results.folder import RunFolder
from mergejudge.results.goal import Goal
from mergejudge.results.manifest import Setting
from mergejudge.run.finalize import finalize_unstarted


def run(
    path: Annotated[Path, Argument(exists=True, file_okay=False, help="The repository's root.")] = Path(),
    out: flags.OutOption = None,
    base: flags.BaseOption = None,
    everything: flags.AllOption = False,
    only: flags.OnlyOption = None,
    check_dir: flags.CheckDirOption = None,
    tag: flags.TagOption = None,
    shard: flags.ShardOption = None,
    checks_from_pr: Annotated[FromPull, Option(help="What checks derived from --goal-file may do.")] = FromPull.OFF,
    goal_file: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="A description, as text or from fetch.")
    ] = None,
    agent: flags.AgentOption = None,
    agent_model: flags.AgentModelOption = None,
    judge_model: flags.JudgeModelOption = None,
    sandbox: flags.SandboxOption = SandboxKind.DOCKER,
    baseline: flags.BaselineOption = True,
    trials: flags.TrialsOption = None,
    fix: Annotated[bool, Option(help="Retry a failed case with the judge's critique.")] = True,
    max_fix_attempts: flags.MaxFixAttemptsOption = None,
    repair: Annotated[bool | None, Option(help="Offer a proven patch for what fails. [default: on]")] = None,
    concurrency: flags.ConcurrencyOption = 8,
    cache: flags.CacheOption = True,
    cache_dir: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="[default: mergejudge in the user's cache folder]")
    ] = None,
    cache_size: Annotated[int, Option(metavar="MB", min=1, help="The least recently used results go first.")] = 500,
    max_cost: flags.MaxCostOption = None,
    max_tokens: Annotated[int | None, Option(metavar="N", min=0, help="Use no more tokens than this.")] = None,
    price: flags.PriceOption = None,
    untrusted: Annotated[bool, Option("--untrusted", help="A fork's code: containers only, no variables.")] = False,
    pass_env: flags.PassEnvOption = None,
    healed: Annotated[Healed, Option(help="What a pass after a critique counts as.")] = Healed.YELLOW,
    fail_on: Annotated[FailOn, Option(help="The mildest verdict that closes the gate.")] = FailOn.YELLOW,
    backstop_result: Annotated[JobResult | None, Option(help="The result of your own job with the tests.")] = None,
    backstop_junit: Annotated[str | None, Option(metavar="GLOB", help="That job's JUnit files.")] = None,
) -> None:
    """Run the evals and the tests, and give a verdict."""
    with _explaining_in_a_job(out, [*(only or ()), *(tag or ())]):
        if len(judge_model or ()) > MAX_JUDGES:
            raise UserError(f"A panel has at most {MAX_JUDGES} judges", "Give --judge-model less often")
        if checks_from_pr is not FromPull.OFF and goal_file is None:
            raise UserError("--checks-from-pr needs --goal-file", "Give a file with the description")
        if backstop_junit and not backstop_result:
            raise UserError("--backstop-junit needs --backstop-result", "Give the job's result too")
        if untrusted:
            refuse_local(sandbox)
        team_job = TeamJob(backstop_result, backstop_junit) if backstop_result else None
        options = Options(
            path=path,
            out=out,
            scope=Scope(
                only or (),
                tag or (),
                check_dir,
                team_job,
                base,
                workflow(os.environ),
                checks_from_pr,
                everything,
                trials,
                shard,
                job=os.environ.get("GITHUB_JOB"),
            ),
            goal=_read_goal(goal_file) if goal_file and checks_from_pr is not FromPull.OFF else None,
            players=[AgentSpec(agent, model) for model in agent_model or ()] or [AgentSpec(agent)],
            judge_models=judge_model or (),
            repair=repair,
            sandbox=sandbox,
            baseline=baseline,
            max_fix_attempts=max_fix_attempts if fix else 0,
            concurrency=concurrency,
            pass_env=pass_env or (),
            healed=healed,
            fail_on=fail_on,
            cache_dir=flags.cache_folder(cache_dir) if cache else None,
            cache_bytes=cache_size * 1_000_000,
            max_cost=max_cost,
            max_tokens=max_tokens,
            prices=price or (),
            untrusted=untrusted,
        )
        verdict = run_gate(options, Terminal()).verdict
    raise typer.Exit(verdict.exit_code(fail_on))


@contextmanager
def _explaining_in_a_job(out: Path | None, only: list[str]) -> Iterator[None]:
    """A later step publishes the run folder, and could otherwise only say that it is empty."""
    try:
        yield
    except UserError as error:
        if out and os.environ.get("GITHUB_ACTIONS") == "true" and not any(out.glob("*")):
            folder = RunFolder(out, mask_for(os.environ))
            write_signals(folder, finalize_unstarted(folder, [error.problem], Setting(only=only)))
        raise


def _read_goal(file: Path) -> Goal:
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    try:
        return Goal.model_validate_json(text) if file.suffix == ".json" else Goal(text=text)
    except ValueError:
        raise UserError("Not a goal that fetch wrote", "Give a text file", str(file)) from None
