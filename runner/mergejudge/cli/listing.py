"""mergejudge list"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from mergejudge.cli.run import CheckDirOption, TagOption
from mergejudge.config import FILE_NAME
from mergejudge.domain import Case
from mergejudge.loop.plan import Plan, Scope, make_plan
from mergejudge.report.terminal import Terminal
from mergejudge.suites.discover import read_lone_file
from mergejudge.suites.skills import Shelf
from mergejudge.suites.tree import Tree
from mergejudge.text import count, one_line


def list_cases(
    path: Annotated[Path, typer.Argument(exists=True, help="The repository's root, or one eval file.")] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    check_dir: CheckDirOption = None,
    tag: TagOption = None,
) -> None:
    """Show what would run. Exits with 1 if a file cannot be read or there is nothing to run."""
    plan = (
        make_plan(path, Scope(tags=tag or (), check_dir=check_dir)) if path.is_dir() else _plan_for_file(path.resolve())
    )
    if as_json:
        print(json.dumps(_document(plan), indent=2))
    else:
        _show(plan, Terminal())
    raise typer.Exit(1 if plan.problems else 0)


def _plan_for_file(file: Path) -> Plan:
    if file.name == FILE_NAME:
        return make_plan(file.parent)
    skill = file.parent.parent if file.parent.name == "evals" else file.parent
    tree = Tree(Path.cwd() if skill.is_relative_to(Path.cwd()) else skill)
    folder = "/".join(skill.relative_to(tree.root).parts)
    suite = read_lone_file(Shelf(tree), folder, file.relative_to(tree.root).as_posix())
    return Plan(tree, cases=suite.cases, problems=suite.problems)


def _document(plan: Plan) -> dict[str, Any]:
    def entry(case: Case) -> dict[str, Any]:
        assertions = [{"text": each.text, "line": each.line} for each in case.assertions]
        return {**case.model_dump(include={"id", "kind", "file", "line", "gap"}), "assertions": assertions}

    configured = FILE_NAME if plan.config.backstop else None
    backstops = [Case(id=id_, kind="backstop", file=configured) for id_ in plan.backstop_ids]
    problems = [{"file": each.file, "line": each.line, "message": each.message} for each in plan.problems]
    problems += [{"file": c.file, "line": c.line, "message": f"{c.id}: {c.gap}"} for c in plan.cases if c.gap]
    problems += [{"file": None, "line": None, "message": gap.reason} for gap in plan.gaps]
    return {
        "schema_version": 1,
        "cases": [entry(case) for case in (*plan.cases, *backstops)],
        "problems": problems,
        "waived": [each.model_dump() for each in plan.waived],
    }


def _show(plan: Plan, terminal: Terminal) -> None:
    for case in plan.cases:
        if case.gap:
            terminal.say(f"{case.id}: {case.gap} ({case.file}:{case.line})", lead="gap      ", lead_style="yellow")
        elif case.check:
            tags = f" [{', '.join(case.check.tags)}]" if case.check.tags else ""
            terminal.say(f"{case.id}: {one_line(case.assertions[0].text, 70)}{tags}", lead=f"{case.kind:<9}")
        else:
            what = f"{count(len(case.assertions), 'assertion')}; {one_line(case.prompt, 60)}"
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
    for problem in plan.problems:
        terminal.say(str(problem), lead="problem  ", lead_style="red")
