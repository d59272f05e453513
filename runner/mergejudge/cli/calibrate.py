"""mergejudge calibrate"""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mergejudge.calibrate.agreement import Agreement
from mergejudge.calibrate.decoys import decoys, only_forbids
from mergejudge.calibrate.examples import read_examples
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cli.flags import with_flags
from mergejudge.cli.model_selection import ModelSelection
from mergejudge.cli.models import Models
from mergejudge.cli.secrets import mask_for
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.config import Config, load_config, matches
from mergejudge.core.errors import UserError
from mergejudge.core.text import count, one_line
from mergejudge.core.values import Colour
from mergejudge.evals.discovery import runnable_tasks
from mergejudge.judge.criteria import Criteria
from mergejudge.judge.grading import grade
from mergejudge.llm.budget import Budget
from mergejudge.llm.prices import Prices
from mergejudge.options.run_flags import RunFlags
from mergejudge.repo.tree import Tree
from mergejudge.report.terminal import Terminal, print_json
from mergejudge.report.wording import cost_line
from mergejudge.results.grades import Grade
from mergejudge.results.verdict import EXIT_CODES
from mergejudge.run.registry import KINDS

_LEADS = {"only_forbid": "Only forbids", "undecided": "Undecided", "weak": "Weak"}


@with_flags("only", "judge_models", "concurrency", "max_cost", "prices")
def calibrate(
    flags: RunFlags,
    path: Annotated[
        Path, Argument(exists=True, metavar="FILE", help="Labelled examples. With --controls, the repository.")
    ] = Path(),
    controls: Annotated[
        bool, Option("--controls", help="Feed the repository's assertions work that must fail.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure the judge. Exits with 1 if an assertion passes a control, and with 3 if grades are missing."""
    if path.is_file() if controls else path.is_dir():
        raise UserError(
            "calibrate needs something to measure by", "Give a file of examples, or --controls and a repository"
        )
    models = Models(os.environ, flags.concurrency, mask_for(os.environ), Budget(Prices(flags.prices), flags.max_cost))
    bench = _Bench(load_config((path if controls else Path()).resolve()), models, flags.judge_models)
    found = (_by_controls if controls else _by_labels)(bench, path, list(flags.only) or ["*"])
    spend, terminal = models.spend(), Terminal()
    if as_json:
        shared = {"judge": bench.panel.name, "trouble": bench.error, "spend": [each.model_dump() for each in spend]}
        print_json({"schema_version": 1, **found.data, **shared})
    else:
        for lead, text in [
            ("Judge", bench.panel.name),
            *found.lines,
            ("Used", cost_line(spend)),
            *(("Note", note) for note in models.budget.notes),
            ("Not all graded", bench.error),
        ]:
            if text:
                terminal.say(text, lead=f"{lead:<16}", lead_style="bold")
    raise typer.Exit(EXIT_CODES[Colour.YELLOW if bench.error and found.colour is Colour.GREEN else found.colour])


@dataclass(frozen=True)
class _Findings:
    data: dict[str, Any]
    lines: list[tuple[str, str]]
    colour: Colour


class _Bench:
    """The gate's own judge, with its votes and its check of quotes."""

    def __init__(self, config: Config, models: Models, judges: Sequence[str]) -> None:
        self.panel, self._models = ModelSelection.choose(config, models, (), judges).panel(models), models
        self.error: str | None = None

    def grades(self, jobs: Sequence[tuple[Criteria, AgentOutput]]) -> list[list[Grade]]:
        if not jobs:
            raise UserError(
                "There is nothing to grade", "Check --only. --controls needs tasks, and does not cover checks or steps"
            )
        return asyncio.run(self._grade(jobs))

    async def _grade(self, jobs: Sequence[tuple[Criteria, AgentOutput]]) -> list[list[Grade]]:
        try:
            gradings = await asyncio.gather(*(grade(*job, self.panel.decide, mask_for(os.environ)) for job in jobs))
        finally:
            await self._models.close()
        self.error = next((str(each.error) for each in gradings if each.error), None)
        return [each.grades for each in gradings]


def _by_labels(bench: _Bench, file: Path, only: list[str]) -> _Findings:
    examples = [each for each in read_examples(file) if any(matches(each.id, glob) for glob in only)]
    grades = [each for [each] in bench.grades([(each.criteria, each.work) for each in examples])]
    agreement = Agreement.between((each.should_pass for each in examples), (each.outcome for each in grades))
    differing = [
        {
            "id": each.id,
            "line": each.line,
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
    colour = Colour.YELLOW if agreement.unknown.rate == 1 else Colour.GREEN
    return _Findings({**agreement.model_dump(), "disagreements": differing}, lines, colour)


def _by_controls(bench: _Bench, root: Path, only: list[str]) -> _Findings:
    snapshot = Snapshot.read(Tree(root))
    if problems := [problem for kind in KINDS for problem in kind.discover(snapshot).problems]:
        raise UserError(problems[0].cause, problems[0].fix, problems[0].file, problems[0].line)
    cases = [case for case in runnable_tasks(snapshot) if any(matches(case.id, glob) for glob in only)]
    graded = iter(bench.grades([(case.criteria, work) for case in cases for work in decoys(case.criteria).values()]))
    found: dict[str, list[dict[str, Any]]] = {"only_forbid": [], "undecided": [], "weak": []}
    lines: dict[str, list[tuple[str, str]]] = {kind: [] for kind in found}
    for case in cases:
        by_decoy = {name: next(graded) for name in decoys(case.criteria)}
        for index, assertion in enumerate(case.assertions):
            passes = [name for name, grades in by_decoy.items() if grades[index].outcome == "pass"]
            doubt = next(
                (grades[index].evidence for grades in by_decoy.values() if grades[index].outcome == "unknown"), None
            )
            if not passes and doubt is None:
                continue
            kind = "only_forbid" if only_forbids(assertion) else "weak" if passes else "undecided"
            found[kind].append(
                {
                    "case": case.id,
                    "file": case.file,
                    "line": assertion.line,
                    "assertion": assertion.text,
                    "passes": passes,
                }
            )
            what = f"passes {', '.join(passes)}" if passes else f"got no grade: {doubt}"
            lines[kind].append(
                (_LEADS[kind], f"{case.id} ({case.file}:{assertion.line}): “{one_line(assertion.text, 120)}” {what}")
            )
    total, (excused, undecided, weak) = sum(len(case.assertions) for case in cases), map(len, found.values())
    summary = f"{weak} of {count(total, 'assertion')} passed work that must fail"
    summary += f"; {undecided} undecided, {excused} only forbid"
    colour = Colour.RED if weak else Colour.YELLOW if undecided else Colour.GREEN
    return _Findings({"assertions": total, **found}, [*chain(*lines.values()), ("Controls", summary)], colour)
