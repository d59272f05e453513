"""mergejudge list"""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from mergejudge.agents.spec import AgentSpec
from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.checks.reader import in_eval_checks
from mergejudge.cli import flags
from mergejudge.cli.model_selection import ModelSelection, labelled
from mergejudge.cli.models import DEFAULT_MODELS, Models, provider_of
from mergejudge.core.config import FILE_NAME, AgentKind, load_config
from mergejudge.core.git import ask_git
from mergejudge.core.masking import Mask
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.text import count, one_line, some
from mergejudge.core.values import Outcome
from mergejudge.evals.discovery import Suite, add_checks, add_scenario
from mergejudge.llm.prices import Prices
from mergejudge.repo.tree import Tree
from mergejudge.report.terminal import Terminal, print_json
from mergejudge.report.wording import dollars
from mergejudge.results.case_result import CaseResult
from mergejudge.run.estimate import Estimate, estimate
from mergejudge.run.plan import LFS, SUBMODULES, Plan, Scope, make_plan
from mergejudge.skills.index import SkillIndex


def list_cases(
    path: Annotated[Path, typer.Argument(exists=True, help="The repository's root, or one eval file.")] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    base: flags.BaseOption = None,
    everything: flags.AllOption = False,
    only: flags.OnlyOption = None,
    check_dir: flags.CheckDirOption = None,
    tag: flags.TagOption = None,
    shard: flags.ShardOption = None,
    agent: flags.AgentOption = None,
    agent_model: flags.AgentModelOption = None,
    judge_model: flags.JudgeModelOption = None,
    baseline: flags.BaselineOption = True,
    trials: flags.TrialsOption = None,
    price: flags.PriceOption = None,
) -> None:
    """Show what would run, and what it would cost. Exits with 1 if a file cannot be read or there is nothing to run."""
    players = [AgentSpec(agent, model) for model in agent_model or ()] or [AgentSpec(agent)]
    scope = Scope(only or (), tag or (), check_dir, base=base, everything=everything, trials=trials, shard=shard)
    scope = replace(scope, players=list(filter(None, labelled(players))))
    with scratch_folder("base") as scratch:
        path = path.resolve()
        plan = make_plan(Tree(path), scope, scratch) if path.is_dir() else _plan_for_file(path, scope, scratch)
    cast = ModelSelection.choose(plan.config, Models(os.environ, 1, Mask()), players, judge_model or ())
    expected = _estimate(plan, cast, Prices(price or ()), baseline=baseline)
    if as_json:
        print_json(_document(plan) | {"estimate": expected.model_dump()})
    else:
        _show(plan, expected, Terminal())
    raise typer.Exit(1 if plan.problems or _failed(plan) else 0)


def _estimate(plan: Plan, cast: ModelSelection, prices: Prices, *, baseline: bool) -> Estimate:
    """With no key, for the model that the first key would bring."""
    named = {label: (kind, model or DEFAULT_MODELS["anthropic"]) for label, (kind, model) in cast.players.items()}
    players = {
        label: (AgentKind.CHAT if provider_of(model) == "local" and kind is AgentKind.BUILTIN else kind, model)
        for label, (kind, model) in named.items()
    }
    judges = [judge or next(iter(players.values()))[1] for judge in cast.judges]
    return estimate(plan, players, judges, prices, baseline=baseline)


def _plan_for_file(file: Path, scope: Scope, scratch: Path) -> Plan:
    if file.name == FILE_NAME:
        return make_plan(Tree(file.parent), scope, scratch)
    near = file.parent.parent if file.parent.name in ("evals", "qa") else file.parent
    top = ask_git(near, "rev-parse", "--show-toplevel") if ask_git(near, "ls-files", "--", str(file)) else None
    tree = Tree(Path(top) if top else Path.cwd() if near.is_relative_to(Path.cwd()) else near)
    name = file.relative_to(tree.root).as_posix()
    tree, suite = Tree(tree.root, [*tree.files, name]), Suite()
    if re.search(r"(?im)^type: *[\"']?(\w+[_-]judge|deterministic|task[_-]based)", tree.text(name)) or in_eval_checks(
        name
    ):
        add_checks(suite, tree, [name])
    elif file.suffix.lower() in (".csv", ".tsv"):
        add_scenario(suite, SkillIndex(tree, load_config(tree.root)), name, is_alone=True)
    else:
        suite = Repository(tree, lone=name).suite
    plan = Plan(tree, problems=[each for each in suite.problems if each.file == name], players=scope.players)
    plan.cases = plan.for_each_player(case for case in suite.cases if case.file == name)
    return plan


def _failed(plan: Plan) -> list[CaseResult]:
    return [step for step in plan.findings if step.outcome is Outcome.FAIL]


def _unread(plan: Plan) -> list[CaseResult]:
    return [step for step in plan.findings if step.id in (SUBMODULES, LFS)]


def _counts(plan: Plan) -> dict[str, int]:
    """Of tasks and trigger queries. One that is understood may still lack an input or its skill."""
    cases = [case for case in plan.cases if case.is_an_agents and (case.prompt or case.written)]
    understood = [case for case in cases if not case.written]
    return {"found": len(cases), "understood": len(understood), "runnable": sum(not case.gap for case in understood)}


def _document(plan: Plan) -> dict[str, Any]:
    def entry(case: Case) -> dict[str, Any]:
        assertions = [{"text": each.text, "line": each.line} for each in case.assertions]
        action = case.action.model_dump() if case.action else {}
        return {**case.model_dump(include={"id", "kind", "file", "line", "gap"}), **action, "assertions": assertions}

    configured = FILE_NAME if plan.config.backstop else None
    backstops = [Case(id=id_, kind="backstop", file=configured) for id_ in plan.backstop_ids]
    problems = [{"file": each.file, "line": each.line, "message": each.message} for each in plan.problems]
    problems += [{"file": step.file, "line": step.line, "message": step.reason} for step in _failed(plan)]
    problems += [{"file": c.file, "line": c.line, "message": f"{c.id}: {c.gap}"} for c in plan.cases if c.gap]
    problems += [{"file": None, "line": None, "message": gap.reason} for gap in plan.gaps]
    problems += [{"file": None, "line": None, "message": step.reason} for step in _unread(plan)]
    return {
        "schema_version": 1,
        "cases": [entry(case) for case in (*plan.cases, *backstops)],
        "problems": problems,
        "counts": _counts(plan),
        "notes": plan.notes,
        "waived": [each.model_dump() for each in plan.waived],
        "affected": plan.affected,
        "unaffected": plan.unaffected,
    }


def _show(plan: Plan, expected: Estimate, terminal: Terminal) -> None:
    for skill, why in plan.affected.items():
        terminal.say(f"{skill}: {why}", lead="affected ")
    for case in plan.cases:
        if case.gap:
            terminal.say(f"{case.id}: {case.gap} ({case.file}:{case.line})", lead="gap      ", lead_style="yellow")
        elif case.action:
            after = f", after {some(case.action.after)}" if case.action.after else ""
            terminal.say(
                f"{case.id}: {case.action.surface}{after}; {one_line(case.prompt, 60)}", lead=f"{case.kind:<9}"
            )
        elif case.check:
            tags = f" [{', '.join(case.check.tags)}]" if case.check.tags else ""
            terminal.say(f"{case.id}: {one_line(case.assertions[0].text, 70)}{tags}", lead=f"{case.kind:<9}")
        else:
            asked = case.assertions[0].text if case.kind == "trigger" else count(len(case.assertions), "assertion")
            what = f"{asked}; {one_line(case.prompt, 60)}"
            terminal.say(f"{case.id}: {what}", lead=f"{case.kind:<9}")
    for backstop in plan.backstops:
        terminal.say(f"backstop/{backstop.name}: {backstop.run} (in {backstop.image})", lead="backstop ")
        for line in (backstop.setup or "").splitlines():
            terminal.say(line, "dim", lead="  set-up ", lead_style="dim")
    for waived in plan.waived:
        terminal.say(f"{waived.id}: {waived.reason}", lead="waived   ")
    for gap in plan.gaps:
        terminal.say(f"{gap.reason}.", lead="gap      ", lead_style="yellow")
    for note in plan.notes:
        terminal.say(note, "dim", lead="note     ", lead_style="dim")
    for step in _unread(plan):
        terminal.say(f"{step.reason}.", lead="gap      ", lead_style="yellow")
    for step in _failed(plan):
        terminal.say(f"{step.file}: {step.reason}", lead="problem  ", lead_style="red")
    for problem in plan.problems:
        terminal.say(str(problem), lead="problem  ", lead_style="red")
    if (counts := _counts(plan))["runnable"] < counts["found"]:
        terminal.say(
            "{understood:,} of {found:,} cases are understood, and {runnable:,} can run".format(**counts),
            lead="read     ",
        )
    if expected.calls:
        calls = count(expected.likely_calls, "model call")
        calls = calls if expected.calls == expected.likely_calls else f"about {calls} (at least {expected.calls:,})"
        cost = "unknown cost (give --price)" if expected.cost_usd is None else f"about {dollars(expected.cost_usd)}"
        terminal.say(
            f"{calls}, about {count(expected.tokens, 'token')}, {cost} on {some(expected.models)}, "
            "if nothing fails and nothing is cached",
            lead="estimate ",
            lead_style="bold",
        )
