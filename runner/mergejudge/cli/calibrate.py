"""mergejudge calibrate"""

import asyncio
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mergejudge.cli import flags
from mergejudge.cli.casting import Cast
from mergejudge.cli.clients import Models, mask_for
from mergejudge.config import Config, load_config, matches
from mergejudge.domain import Case, Colour, Grade, UserError, Work
from mergejudge.evidence.agreement import Agreement
from mergejudge.evidence.verdict import EXIT_CODES
from mergejudge.judge.decoys import decoys, only_forbids
from mergejudge.judge.grading import grade
from mergejudge.llm.budget import Budget
from mergejudge.llm.prices import Prices
from mergejudge.report.terminal import Terminal
from mergejudge.report.wording import cost_line
from mergejudge.suites.labelled import read_examples
from mergejudge.suites.repository import Repository
from mergejudge.suites.tree import Tree
from mergejudge.text import count, one_line


def calibrate(
    path: Annotated[
        Path, Argument(exists=True, metavar="FILE", help="Labelled examples. With --controls, the repository.")
    ] = Path(),
    controls: Annotated[
        bool, Option("--controls", help="Feed the repository's assertions work that must fail.")
    ] = False,
    only: flags.OnlyOption = None,
    judge_model: flags.JudgeModelOption = None,
    concurrency: flags.ConcurrencyOption = 8,
    max_cost: flags.MaxCostOption = None,
    price: flags.PriceOption = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure the judge. Exits with 1 if an assertion passes a control, and with 3 if the judge could not be asked."""
    if controls != path.is_dir():
        raise UserError(
            "calibrate needs something to measure by", "Give a file of examples, or --controls and a repository"
        )
    models = Models(os.environ, concurrency, mask_for(os.environ), Budget(Prices(price or ()), max_cost))
    bench = _Bench(load_config((path if controls else Path()).resolve()), models, judge_model or ())
    found, lines = _by_controls(bench, path, only or ["*"]) if controls else _by_labels(bench, path, only or ["*"])
    spend = models.spend()
    if as_json:
        shared = {"judge": bench.jury.name, "trouble": bench.trouble, "spend": [each.model_dump() for each in spend]}
        print(json.dumps({"schema_version": 1, **found, **shared}, indent=2))
    else:
        ending = [("Used", cost_line(spend)), *[("Not all graded", bench.trouble or "")] * bool(bench.trouble)]
        for lead, text in [("Judge", bench.jury.name), *lines, *ending]:
            Terminal().say(text, lead=f"{lead:<16}", lead_style="bold")
    raise typer.Exit(1 if found.get("weak") else EXIT_CODES[Colour.YELLOW] if bench.trouble else 0)


class _Bench:
    """The gate's own judge, with its votes and its check of quotes."""

    def __init__(self, config: Config, models: Models, judges: Sequence[str]) -> None:
        self.jury, self._models = Cast.choose(config, models, (), judges).jury(models), models
        self.trouble: str | None = None

    def grades(self, jobs: Sequence[tuple[Case, Work]]) -> list[list[Grade]]:
        if not jobs:
            raise UserError("There is nothing to grade", "See mergejudge list for the tasks, and check --only")
        return asyncio.run(self._grade(jobs))

    async def _grade(self, jobs: Sequence[tuple[Case, Work]]) -> list[list[Grade]]:
        try:
            gradings = await asyncio.gather(*(grade(*job, self.jury.decide, mask_for(os.environ)) for job in jobs))
        finally:
            await self._models.close()
        self.trouble = next((str(each.trouble) for each in gradings if each.trouble), None)
        return [each.grades for each in gradings]


_Findings = tuple[dict[str, Any], list[tuple[str, str]]]  # as JSON, and as lines


def _by_labels(bench: _Bench, file: Path, only: list[str]) -> _Findings:
    examples = [each for each in read_examples(file) if any(matches(each.case.id, glob) for glob in only)]
    grades = [each for [each] in bench.grades([(each.case, each.work) for each in examples])]
    agreement = Agreement.between((each.should_pass for each in examples), (each.outcome for each in grades))
    differing = [
        {
            "id": each.case.id,
            "line": each.case.line,
            "label": label,
            **given.model_dump(include={"text", "outcome", "evidence"}),
        }
        for each, given in zip(examples, grades, strict=True)
        if given.outcome not in (label := "pass" if each.should_pass else "fail", "unknown")
    ]
    lines = [
        (
            f"Wrong {each['outcome']}",
            f"{each['id']} (line {each['line']}): {one_line(each['text'], 120)} -> {each['evidence']}",
        )
        for each in differing
    ]
    lines += [("False passes", str(agreement.false_pass)), ("False failures", str(agreement.false_fail))]
    lines += [
        ("Unknown", str(agreement.unknown)),
        ("Kappa", "n/a" if agreement.kappa is None else f"{agreement.kappa:.2f}"),
    ]
    return {**agreement.model_dump(), "disagreements": differing}, lines


def _by_controls(bench: _Bench, root: Path, only: list[str]) -> _Findings:
    repository = Repository(Tree(root))
    if problems := repository.suite.problems:
        raise UserError(problems[0].cause, problems[0].mend, problems[0].file, problems[0].line)
    cases = [
        c for c in repository.gating if c.kind == "task" and not c.gap and any(matches(c.id, glob) for glob in only)
    ]
    graded = iter(bench.grades([(case, work) for case in cases for work in decoys(case).values()]))
    found: dict[str, list[dict[str, Any]]] = {"weak": [], "only_forbid": [], "undecided": []}
    for case in cases:
        by_decoy = {name: next(graded) for name in decoys(case)}
        for index, assertion in enumerate(case.assertions):
            marks = {name: grades[index].outcome for name, grades in by_decoy.items()}
            passes = [name for name, mark in marks.items() if mark == "pass"]
            if passes or "unknown" in marks.values():
                kind = "undecided" if not passes else "only_forbid" if only_forbids(assertion) else "weak"
                place = {"case": case.id, "file": case.file, "line": assertion.line}
                found[kind].append({**place, "assertion": assertion.text, "passes": passes})
    lines = [
        (
            lead,
            "{case} ({file}:{line}): “{0}”{1}".format(
                one_line(each["assertion"], 120), _passing(each["passes"]), **each
            ),
        )
        for lead, kind in (("Only forbids", "only_forbid"), ("Undecided", "undecided"), ("Weak", "weak"))
        for each in found[kind]
    ]
    total = sum(len(case.assertions) for case in cases)
    summary = f"{len(found['weak'])} of {count(total, 'assertion')} passed work that must fail"
    return {"assertions": total, **found}, [*lines, ("Controls", summary)]


def _passing(names: list[str]) -> str:
    return f" passes {', '.join(names)}" if names else ""
