"""mergejudge loop: runs one skill's evals into its next iteration folder, as skill-eval does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mergejudge.agents.spec import AgentSpec
from mergejudge.cases.scope import Scope
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cli import flags
from mergejudge.cli.options import Options
from mergejudge.cli.session import run_gate
from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.git import ask_git, prefix_of
from mergejudge.core.nested import at
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.text import some
from mergejudge.evals.discovery import find_evals
from mergejudge.interop import skill_eval_settings as skill_eval
from mergejudge.interop.iterations import Iterations, copied, other_version
from mergejudge.interop.skill_loop import IterationFolder, LoopSettings, OneSkillScope, has_all_controls, plan_loop
from mergejudge.repo.tree import Tree
from mergejudge.report.terminal import Terminal
from mergejudge.report.wording import percent
from mergejudge.results.lift import lifts
from mergejudge.skills.skill import Skill


@dataclass(frozen=True, kw_only=True)
class _LoopOptions(Options):
    chosen_agents: Sequence[AgentSpec] = ()  # unlike those of `run`, they may be of different kinds

    @property
    def scope(self) -> Scope:
        return OneSkillScope(self.only, trials=self.trials)

    @property
    def agents(self) -> Sequence[AgentSpec]:
        return self.chosen_agents


@flags.with_flags("max_fix_attempts", "judge_models", "trials", "sandbox", "cache", "max_cost", "prices", "pass_env")
def loop(
    options: _LoopOptions,
    path: Annotated[Path, Argument(exists=True, file_okay=False, help="A skill's folder, or one in it.")] = Path(),
    fix: Annotated[bool, Option(help="Retry a failed case with the judge's critique.")] = False,
    baseline: Annotated[str, Option(metavar="none|previous|PATH", help="The skill that the control has.")] = "none",
    baseline_only: Annotated[bool, Option("--baseline-only", help="Run only the control.")] = False,
    evals: Annotated[list[str] | None, Option("--eval", metavar="ID", help="Only this case. Repeatable.")] = None,
    models: Annotated[
        str | None, Option(metavar="AGENT[:MODEL],...", help="pi, claude, codex or our own kinds.")
    ] = None,
    parallel: Annotated[int, flags.like("concurrency")] = Options.concurrency,
    timeout: Annotated[
        float | None, Option(metavar="TIME", parser=flags.checked(skill_eval.seconds), help="For an agent, as in 10m.")
    ] = None,
    _: Annotated[bool, Option("--yes", "-y", hidden=True)] = False,  # skill-eval asks before it spends
) -> None:
    """Run, grade and benchmark one skill, into the next <skill>-workspace/iteration-N/."""
    here = _skill_around(path.resolve())
    snapshot, folder = _snapshot_around(here)
    skill = _skill_in(snapshot, folder)
    iterations = Iterations(here)
    terminal = Terminal()
    settings = skill_eval.Settings.read(
        [Path.home() / ".config/skill-eval/config.yaml", here / skill_eval.FILE_NAME], models
    )
    other = None
    if baseline != "none":
        other = other_version(skill, iterations.last_snapshot() if baseline == "previous" else Path(baseline).resolve())
    options = replace(
        options,
        path=snapshot.tree.root,
        out=iterations.next,
        only=_ids(snapshot, folder, evals or []),
        chosen_agents=settings.agents,
        timeout=timeout,
        judge_models=options.judge_models or settings.judges,
        fix=fix,
        repair=False,
        concurrency=parallel,
    )
    with scratch_folder("skill") as scratch:  # its author may go on editing during the run
        skill = copied(skill, scratch / "skill")
        own = LoopSettings(folder, other and copied(other, scratch / "control"), baseline_only)
        run = run_gate(options, terminal, partial(plan_loop, own), IterationFolder)
        iterations.save_snapshot(skill)
    if compared := iterations.compare([sorted(step.id for step in run.steps), baseline]):
        terminal.say(_change(*compared[1:]), lead=f"Since iteration {compared[0]}: ", lead_style="bold")
    if baseline_only and has_all_controls(run):
        for lift in lifts(run.steps):
            rate = percent(at(lift.summary(), "baseline", "pass_rate", "mean"))
            terminal.say(f"{lift.name}: {rate}. The skill itself was not run", lead="Control: ", lead_style="bold")
        raise typer.Exit
    raise typer.Exit(run.exit_code(None))


def _skill_around(path: Path) -> Path:
    for folder in (path, *path.parents):
        if any(folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")) and folder.name:
            return folder
    raise UserError(f"There is no SKILL.md in {path} or above it", "Run this in a skill's folder")


def _snapshot_around(here: Path) -> tuple[Snapshot, str]:
    """Also gives the skill's folder in it. A skill that no repository tracks is taken as a repository of its own."""
    if top := ask_git(here, "rev-parse", "--show-toplevel"):
        snapshot = Snapshot.read(Tree(Path(top)))
        folder = prefix_of(here).rstrip("/")
        if folder in snapshot.skills.names:
            return snapshot, folder
    return Snapshot.read(Tree(here)), ""


def _skill_in(snapshot: Snapshot, folder: str) -> Skill:
    try:
        return snapshot.skills.skill(folder)
    except (NoResult, KeyError) as error:
        raise UserError(f"The skill cannot be read: {error}", "Fix it, and check that git does not ignore it") from None


def _ids(snapshot: Snapshot, folder: str, asked: list[str]) -> list[str]:
    known = {case.own_id: case.id for case in find_evals(snapshot).cases if case.group_path == folder}
    wanted = [each.strip() for listed in asked for each in listed.split(",")]
    if known and (unknown := [each for each in wanted if each not in known]):
        raise UserError(f"--eval {unknown[0]} is not a case of this skill", f"Its ids are {some(list(known), 20)}")
    return [known[each] for each in wanted if each in known]


def _change(before: Any, after: Any) -> str:
    old, new = (at(side, "with_skill", "pass_rate", "mean") for side in (before, after))
    lifts = [at(side, "delta", "pass_rate") for side in (before, after)]
    known = [f"{round(lift * 100):+d}" for lift in lifts if isinstance(lift, int | float)]
    return f"pass rate {percent(old)} to {percent(new)}" + (f", lift {' to '.join(known)} points" if known[1:] else "")
