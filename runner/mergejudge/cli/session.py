"""One run, wired together from its options: open the clients, run the gate, and leave evidence on every way out."""

import asyncio
import os
import signal
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mergejudge.cli.clients import Models, SandboxKind, family, make_agent, mask_for, open_sandboxes
from mergejudge.config import AgentKind
from mergejudge.domain import FailOn, Healed, Problem
from mergejudge.evidence.folder import Run, RunFolder
from mergejudge.evidence.manifest import Setting
from mergejudge.llm.model import Model
from mergejudge.loop.backstop import TeamJob
from mergejudge.loop.gate import Gate
from mergejudge.loop.plan import Plan, make_plan
from mergejudge.loop.task import TaskRunner
from mergejudge.report.markdown import render
from mergejudge.report.terminal import Terminal
from mergejudge.text import count


@dataclass(frozen=True)
class Options:
    """None means: as the configuration says."""

    path: Path
    out: Path | None = None
    only: Sequence[str] = ()
    agent: AgentKind | None = None
    agent_model: str | None = None
    judge_model: str | None = None
    sandbox: SandboxKind = SandboxKind.DOCKER
    baseline: bool = True
    max_fix_attempts: int | None = None
    concurrency: int = 8
    pass_env: Sequence[str] = ()
    healed: Healed = Healed.YELLOW
    fail_on: FailOn = FailOn.YELLOW
    team_job: TeamJob | None = None


def run_gate(options: Options, terminal: Terminal) -> Run:
    terminal.mask = mask_for(os.environ, options.pass_env)
    plan = make_plan(options.path, options.only, options.team_job)
    run, folder = asyncio.run(_run(options, plan, terminal))
    folder.write("summary.md", render(run))
    terminal.say()
    terminal.show(run)
    terminal.say(str(folder.path), lead="Run folder: ")
    return run


async def _run(options: Options, plan: Plan, terminal: Terminal) -> tuple[Run, RunFolder]:
    config, models = plan.config, Models(os.environ, options.concurrency, terminal.mask)
    kind = options.agent or config.agent.kind or (AgentKind.COMMAND if config.agent.command else AgentKind.BUILTIN)
    agent_model, judge = _choose_models(options, plan, kind, models)
    sandboxes = open_sandboxes(options.sandbox, os.environ, options.concurrency)
    passed = {name: os.environ[name] for name in options.pass_env if name in os.environ}
    agent = make_agent(kind, config.agent, agent_model, sandboxes, passed)
    setting = Setting(
        agent=agent.name if plan.cases and (kind is AgentKind.COMMAND or not agent_model.outage) else None,
        judge=judge.name,
        sandbox=options.sandbox,
        only=list(options.only),
        fail_on=options.fail_on,
        notes=[*plan.notes, *_notes(options, kind, agent_model, judge)],
    )
    folder = RunFolder(options.out, terminal.mask)
    budget = config.fix.max_attempts if options.max_fix_attempts is None else options.max_fix_attempts
    tasks = TaskRunner(agent, judge, config, folder, terminal, options.baseline, budget, options.healed)
    gate = Gate(plan, tasks, sandboxes, options.concurrency)

    who = f"; agent: {setting.agent}; judge: {setting.judge}" if setting.agent else ""
    terminal.say(f"{count(len(plan.cases), 'case')}, {count(len(plan.backstop_ids), 'backstop')}{who}", "bold")
    with terminal.watching(len(plan.ids)):
        cut_short = await _until_done_or_signalled(gate, folder)
        await sandboxes.close()
        await models.close()
    return gate.seal(setting, models.spend(), cut_short), folder


async def _until_done_or_signalled(gate: Gate, folder: RunFolder) -> Problem | None:
    running = asyncio.ensure_future(gate.run())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Only the first signal cancels: a second would interrupt the clean-up.
        asyncio.get_running_loop().add_signal_handler(number, lambda: running.cancelling() or running.cancel())
    try:
        await running
    except asyncio.CancelledError:
        return Problem(cause="The run was interrupted", mend="Run it again")
    except Exception:
        folder.write("crash.txt", traceback.format_exc())
        return Problem(cause="mergejudge itself failed, not the change", mend="Report crash.txt from the run folder")
    return None


def _choose_models(options: Options, plan: Plan, kind: AgentKind, models: Models) -> tuple[Model, Model]:
    if all(case.gap for case in plan.cases):  # no SDK is needed
        return models.open(None), models.open(None)
    agent = None if kind is AgentKind.COMMAND else options.agent_model or plan.config.agent.model or models.default()
    judge = options.judge_model or next(iter(plan.config.judge.models), None)
    if judge is None and agent:
        other = models.default(avoiding=agent)
        # With one family, the agent's own model is the one that its endpoint is known to serve.
        judge = other if other and family(other) != family(agent) else agent
    return models.open(agent), models.open(judge or models.default())


def _notes(options: Options, kind: AgentKind, agent_model: Model, judge: Model) -> list[str]:
    same_family = family(agent_model.name) == family(judge.name) and not judge.outage
    notes = {
        "The judge is of the agent's own family, and may favour its work.": same_family,
        "A local model has no tools, so it ran as the chat agent.": kind is AgentKind.BUILTIN and agent_model.small,
        "The judge is a small local model, and errs often.": judge.small,
        f"Partial run: only {', '.join(options.only)}.": options.only,
        f"Healed cases count as {options.healed.upper()}.": options.healed is not Healed.YELLOW,
        f"The gate is set to fail-on {options.fail_on}.": options.fail_on is not FailOn.YELLOW,
    }
    unset = [f"{name} is not set, so it was not passed in." for name in options.pass_env if name not in os.environ]
    return [*(note for note, applies in notes.items() if applies), *unset]
