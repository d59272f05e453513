"""One run, wired together from its options: open the clients, run the gate, and leave evidence on every way out."""

import asyncio
import os
import traceback
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from mergejudge.agents.base import Agent
from mergejudge.checks.from_pull import check_goal
from mergejudge.cli.clients import make_agent, open_sandboxes
from mergejudge.cli.interruption import Interruption
from mergejudge.cli.model_selection import ModelSelection, labelled, with_inputs
from mergejudge.cli.models import Models, provider_of
from mergejudge.cli.options import Options
from mergejudge.cli.secrets import credential_files, mask_for
from mergejudge.core.config import AgentKind, Config
from mergejudge.core.errors import Problem, UserError, system_error
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.text import count, one_line
from mergejudge.core.values import FromPull, Healed, Outcome
from mergejudge.evals.task import TaskRunner
from mergejudge.judge.panel import JudgePanel
from mergejudge.llm.budget import Budget
from mergejudge.llm.prices import Prices
from mergejudge.repair.proof import faults_of
from mergejudge.repair.repairer import Repairer
from mergejudge.repo.copies import take_snapshot
from mergejudge.repo.tree import Tree
from mergejudge.report import html
from mergejudge.report.files import write_reports
from mergejudge.report.terminal import Terminal
from mergejudge.results.folder import Run, RunFolder
from mergejudge.results.manifest import Setting, now
from mergejudge.results.repair import Repair
from mergejudge.run.execute import Gate
from mergejudge.run.finalize import RunMetadata, finalize
from mergejudge.run.plan import Plan, make_plan
from mergejudge.sandbox.provider import Sandboxes
from mergejudge.trials.cache import ResultCache
from mergejudge.trials.cache_store import CacheStore


def run_gate(options: Options, terminal: Terminal) -> Run:
    terminal.mask = mask_for(os.environ, options.pass_env)
    session = _Session(options, terminal)
    run = session.run()
    write_reports(session.folder, run)
    terminal.say()
    terminal.show(run)
    terminal.say(str(session.folder.path), lead="Run folder: ")
    terminal.say((session.folder.path.resolve() / html.FILE).as_uri(), lead="Report: ")
    return run


class _Session:
    def __init__(self, options: Options, terminal: Terminal) -> None:
        self._options, self._terminal = options, terminal
        budget = Budget(Prices(options.prices), options.max_cost, options.max_tokens)
        self._models = Models(os.environ, options.concurrency, terminal.mask, budget, terminal)
        self._cache = CacheStore(options.cache_dir, os.environ.get("MERGEJUDGE_CACHE_SECRET", ""), options.cache_bytes)
        self._memory: ResultCache | None = None
        self._passed = {
            name: os.environ[name] for name in options.pass_env if name in os.environ and not options.untrusted
        }
        self._plan = Plan(Tree(options.path, files=()))
        self._metadata = RunMetadata(now("milliseconds"), derived=options.goal.earlier if options.goal else None)
        self._is_repairing = False
        self._scratch = ExitStack()
        self._setting = Setting(
            sandbox=options.sandbox,
            only=[*options.scope.filters, *([options.scope.shard.name] if options.scope.shard else [])],
            healed=options.healed,
            fail_on=options.fail_on,
        )

    @cached_property
    def folder(self) -> RunFolder:
        """Made late, so that it is no part of the plan's tree, and wrong usage leaves nothing behind."""
        return RunFolder(self._options.out, self._terminal.mask, is_one_skills=self._options.scope.skill is not None)

    @property
    def _is_keyless(self) -> bool:
        cast = self._cast()
        return not any(map(self._models.can_call, filter(None, [self._models.default(), *cast.agents, *cast.judges])))

    def run(self) -> Run:
        try:
            with Interruption() as interruption:
                scope = replace(self._options.scope, players=list(filter(None, labelled(self._options.players))))
                self._plan = make_plan(self._snapshot(), scope, self._scratch.enter_context(scratch_folder("base")))
                interruption.run(self._run())
            return self._finalize(None)
        except UserError:
            raise
        except KeyboardInterrupt:
            return self._finalize(Problem(cause="The run was interrupted", fix="Run it again"))
        except Exception as error:
            if fault := system_error(error):
                return self._finalize(fault)
            self.folder.write("crash.txt", traceback.format_exc())
            cause = f"mergejudge itself failed, not the change ({one_line(str(error), 200)})"
            return self._finalize(Problem(cause=cause, fix="Report crash.txt from the run folder"))
        finally:
            self._scratch.close()
            self._cache.prune()

    def _snapshot(self) -> Tree:
        scratch = self._scratch.enter_context(scratch_folder("head"))
        is_job = os.environ.get("GITHUB_ACTIONS") == "true"
        check_dir, secret = self._options.scope.check_dir, credential_files(os.environ)
        return take_snapshot(self._options.path, scratch, is_job=is_job, check_dir=check_dir, secret=secret)

    def _finalize(self, cut_short: Problem | None) -> Run:
        if cut_short and self._is_repairing:  # the verdict was settled, and stays
            self._metadata.repair, cut_short = Repair(stop=cut_short.clause), None
        self._metadata.cache_hits = self._memory.hits if self._memory else 0
        self._metadata.notes += filter(None, [self._cache.fault, *self._models.budget.notes])
        self._metadata.shard = self._options.shard(self._plan, self._cast())
        setting = self._setting.model_copy(update={"keyless": self._is_keyless})
        return finalize(self.folder, self._plan, setting, self._models.spend(), self._metadata, cut_short)

    def _cast(self) -> ModelSelection:
        options = self._options
        return ModelSelection.choose(self._plan.config, self._models, options.players, options.judge_models)

    async def _run(self) -> None:
        options, plan, terminal = self._options, self._plan, self._terminal
        cast = self._cast()
        sandboxes = open_sandboxes(options.sandbox, os.environ, options.concurrency, untrusted=options.untrusted)
        gate = self._open_gate(cast, sandboxes)
        who = "".join(f"; {role}: {name}" for role, name in self._setting if role in ("agent", "judge") and name)
        terminal.say(f"{count(len(plan.cases), 'case')}, {count(len(plan.backstop_ids), 'backstop')}{who}", "bold")
        with terminal.watching(len(plan.ids)):
            try:
                await self._run_gate(gate)
                self._metadata.repair = await self._repair(cast, gate)
            finally:
                await sandboxes.close()
                await self._models.close()

    async def _run_gate(self, gate: Gate) -> None:
        scope = self._options.scope
        is_ours = self._plan.repository and (not scope.shard or scope.shard.index == 1)
        goal, mode = self._options.goal if is_ours else None, scope.from_pull
        async with asyncio.TaskGroup() as group:
            group.create_task(gate.run(self._plan))
            if goal and mode is FromPull.GATE:
                group.create_task(check_goal(goal, mode, gate, self._plan, self._metadata))
        if goal and mode is FromPull.ADVISE:  # last, so that it spends nothing that the gate needs
            await check_goal(goal, mode, gate, self._plan, self._metadata)

    def _open_gate(self, cast: ModelSelection, sandboxes: Sandboxes) -> Gate:
        """Only models that have work are opened, so that reports name no other."""
        options, plan, models = self._options, self._plan, self._models
        runnable = [case for case in plan.cases if not case.gap]
        has_tasks = any(case.kind == "task" for case in runnable)
        has_steps = any(case.action for case in runnable)
        is_judged = (
            has_tasks
            or has_steps
            or any(case.check and case.check.is_judged for case in runnable)
            or bool(options.goal and not options.goal.skipped)
        )
        players = cast.players if any(case.is_an_agents for case in runnable) else {}
        agents = {label: self._agent(*player, plan.config, sandboxes) for label, player in players.items()}
        panel = cast.panel(models) if is_judged else JudgePanel([models.open(None)])
        driver = models.open((cast.agents[0] or models.default()) if has_steps else None)
        names = [agent.name for agent in agents.values() if agent.identity]
        notes = {
            "The judge is of the agent's own family, and may favour its work.": has_tasks
            and cast.kin
            and not panel.outage,
            "A local model has no tools, so it ran as the chat agent.": any(
                kind is AgentKind.BUILTIN and provider_of(model or "") == "local" for kind, model in players.values()
            ),
        }
        chosen = {
            "agent": ", ".join([*names, *[f"a driver on {driver.name}"] * bool(driver.identity)]) or None,
            "judge": None if panel.outage else panel.name,
            "notes": [*plan.notes, *(note for note, applies in notes.items() if applies), *options.notes(plan)],
        }
        self._setting = self._setting.model_copy(update=chosen)
        budget = plan.config.fix.max_attempts if options.max_fix_attempts is None else options.max_fix_attempts
        lacking = [name for name in options.pass_env if name not in self._passed]
        task_panel = cast.task_panel(models) if has_tasks else panel
        self._memory = memory = ResultCache(self._cache, sandboxes, self._passed, self._terminal.mask)
        tasks = TaskRunner(
            agents=agents,
            base_agents=self._base_agents(agents, sandboxes),
            judge=task_panel,
            memory=memory,
            folder=self.folder,
            progress=self._terminal,
            baseline=options.baseline,
            budget=budget,
            healed=options.healed,
            lacking=lacking,
            control_skill=options.control_skill,
            controls_only=options.controls_only,
        )
        return Gate(tasks, panel, driver, sandboxes, options.concurrency, models.budget.is_set)

    def _base_agents(self, agents: dict[str, Agent], sandboxes: Sandboxes) -> dict[str, Agent]:
        """A change of agent or model is compared with the base as it was."""
        base = self._plan.base
        if base is None:
            return agents
        config, found = base.with_its_own_scripts(), {}
        if not base.replaced_inputs and config.agent == self._plan.config.agent:
            return agents
        try:
            for label, player in zip(agents, with_inputs(self._options.players, base.replaced_inputs), strict=False):
                [chosen] = ModelSelection.choose(config, self._models, [player], ()).players.values()
                found[label] = self._agent(*chosen, config, sandboxes)
        except (UserError, ValueError):  # the flags ask for what only the head configures
            return agents
        return found

    def _agent(self, kind: AgentKind, model: str | None, settings: Config, sandboxes: Sandboxes) -> Agent:
        config = settings.agent.model_copy(update={"timeout": self._options.timeout or settings.agent.timeout})
        return make_agent(kind, model, config, self._models, sandboxes, self._passed)

    async def _repair(self, cast: ModelSelection, gate: Gate) -> Repair | None:
        options, plan = self._options, self._plan
        # No file bears on a plain prompt.
        plain = {case.id for case in plan.cases if case.is_an_agents and not (case.skill or case.offered)}
        faulty = [
            step
            for step in self.folder.steps
            if faults_of(step)
            and step.id not in plain
            and not (step.outcome is Outcome.PASS and options.healed is Healed.GREEN)
        ]
        is_wanted = plan.config.fix.repair if options.repair is None else options.repair
        if not (is_wanted and gate.tasks.budget and faulty) or plan.problems or self._is_keyless:
            return None
        self._is_repairing = True
        if any(step.kind == "backstop" and step.outcome is Outcome.BLOCKED for step in self.folder.steps):
            return Repair(stop="no patch can be proven, since the tests did not run")
        if plan.team_job:
            return Repair(stop="no patch can be proven, since the tests run in a job of your own")
        kind, name = next(iter(cast.players.values()))
        # A command agent may be the very application under test, and no coding agent.
        is_command = kind is AgentKind.COMMAND and plan.config.fix.agent == "command"
        name = name if is_command else name or self._models.default()
        panel, model = cast.panel(self._models), self._models.open(None if is_command else name)
        if why := panel.outage or (
            not is_command and (model.outage or (model.small and "a local model cannot edit files"))
        ):
            return Repair(stop=why)
        agent = self._agent(kind if is_command else AgentKind.BUILTIN, name, plan.config, gate.sandboxes)
        self._terminal.started("repair")
        return await Repairer(replace(gate, panel=panel), plan, agent).run(gate.tasks.budget)
