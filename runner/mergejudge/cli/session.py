"""One run, wired together from its options: open the clients, run the gate, and leave evidence on every way out."""

import os
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mergejudge.cli.clients import Models, SandboxKind, family, make_agent, mask_for, open_sandboxes
from mergejudge.cli.interruption import Interruption
from mergejudge.config import AgentKind
from mergejudge.domain import FailOn, Healed, Problem, UserError
from mergejudge.evidence.folder import Run, RunFolder
from mergejudge.evidence.manifest import Setting, now
from mergejudge.github.target import workflow
from mergejudge.llm.model import Model
from mergejudge.loop.backstop import TeamJob
from mergejudge.loop.gate import run_steps
from mergejudge.loop.plan import Plan, make_plan
from mergejudge.loop.sealing import seal
from mergejudge.loop.task import TaskRunner
from mergejudge.report.markdown import render
from mergejudge.report.terminal import Terminal
from mergejudge.suites.tree import Tree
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
    base: str | None = None
    max_cost: float | None = None
    untrusted: bool = False


def run_gate(options: Options, terminal: Terminal) -> Run:
    terminal.mask = mask_for(os.environ, options.pass_env)
    session = _Session(options, terminal)
    run = session.run()
    session.folder.write("summary.md", render(run))
    terminal.say()
    terminal.show(run)
    terminal.say(str(session.folder.path), lead="Run folder: ")
    return run


class _Session:
    def __init__(self, options: Options, terminal: Terminal) -> None:
        self._options, self._terminal = options, terminal
        self._started_at = now("milliseconds")
        self._models = Models(os.environ, options.concurrency, terminal.mask, options.max_cost)
        self._plan = Plan(Tree(options.path, files=()))
        self._setting = Setting(
            sandbox=options.sandbox,
            only=list(options.only),
            healed=options.healed,
            fail_on=options.fail_on,
            keyless=not self._models.default()
            and "local" not in map(family, (options.agent_model or "", options.judge_model or "")),
        )

    @cached_property
    def folder(self) -> RunFolder:
        """Made late, so that it is no part of the plan's tree, and wrong usage leaves nothing behind."""
        return RunFolder(self._options.out, self._terminal.mask)

    def run(self) -> Run:
        options, cut_short = self._options, None
        try:
            with Interruption() as interruption:
                self._plan = make_plan(options.path, options.only, options.team_job, options.base, workflow(os.environ))
                interruption.run(self._run_steps())
            return self._seal(None)
        except UserError:
            raise
        except KeyboardInterrupt:
            cut_short = Problem(cause="The run was interrupted", mend="Run it again")
        except Exception:
            self.folder.write("crash.txt", traceback.format_exc())
            cut_short = Problem(
                cause="mergejudge itself failed, not the change", mend="Report crash.txt from the run folder"
            )
        return self._seal(cut_short)

    def _seal(self, cut_short: Problem | None) -> Run:
        return seal(self.folder, self._plan, self._setting, self._models.spend(), self._started_at, cut_short)

    async def _run_steps(self) -> None:
        options, plan, terminal, config = self._options, self._plan, self._terminal, self._plan.config
        kind = options.agent or config.agent.kind or (AgentKind.COMMAND if config.agent.command else AgentKind.BUILTIN)
        agent_model, judge = _choose_models(options, plan, kind, self._models)
        sandboxes = open_sandboxes(options.sandbox, os.environ, options.concurrency)
        passed = {name: os.environ[name] for name in options.pass_env if name in os.environ and not options.untrusted}
        agent = make_agent(kind, config.agent, agent_model, sandboxes, passed)
        works = bool(plan.cases) and (kind is AgentKind.COMMAND or not agent_model.outage)
        chosen = {
            "agent": agent.name if works else None,
            "judge": judge.name,
            "notes": [*plan.notes, *_notes(options, kind, agent_model, judge)],
        }
        self._setting = self._setting.model_copy(update=chosen)
        budget = config.fix.max_attempts if options.max_fix_attempts is None else options.max_fix_attempts
        lacking = [name for name in options.pass_env if name not in passed]
        tasks = TaskRunner(
            agent, judge, config, self.folder, terminal, options.baseline, budget, options.healed, lacking
        )

        who = f"; agent: {agent.name}; judge: {judge.name}" if works else ""
        terminal.say(f"{count(len(plan.cases), 'case')}, {count(len(plan.backstop_ids), 'backstop')}{who}", "bold")
        with terminal.watching(len(plan.ids)):
            try:
                await run_steps(plan, tasks, sandboxes, options.concurrency)
            finally:
                await sandboxes.close()
                await self._models.close()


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
        "The code is untrusted, so no variable was passed in.": options.untrusted and options.pass_env,
        f"Partial run: only {', '.join(options.only)}.": options.only,
        f"Healed cases count as {options.healed.upper()}.": options.healed is not Healed.YELLOW,
        f"The gate is set to fail-on {options.fail_on}.": options.fail_on is not FailOn.YELLOW,
    }
    unset = [f"{name} is not set, so it was not passed in." for name in options.pass_env if name not in os.environ]
    return [*(note for note, applies in notes.items() if applies), *unset]
