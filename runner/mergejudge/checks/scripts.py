"""Deterministic checks. They share the backstop's image and set-up, and the exit code decides."""

import json
import re
import shlex
import time
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import dataclass

from mergejudge.backstop.blame import KILLED, NOT_EXECUTABLE, NOT_FOUND, Execution, Stage, ask_base
from mergejudge.backstop.checkout import open_checkout
from mergejudge.backstop.kind import TAIL_CHARS
from mergejudge.backstop.unfetched import excused, pointers_among_targets, with_advice
from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.checks.judged import step_for
from mergejudge.core.config import Backstop
from mergejudge.core.errors import NoResult
from mergejudge.core.masking import Mask
from mergejudge.core.text import one_line
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree
from mergejudge.repo.unfetched import only_pointers
from mergejudge.results.case_result import BackstopResult, CaseResult
from mergejudge.run.plan import Plan
from mergejudge.sandbox.base import TMP, WORKSPACE, Sandbox
from mergejudge.sandbox.provider import Sandboxes

TIMEOUT = 300
_ACTIVATE = 'for env in .venv ~/venv; do if [ -f "$env/bin/activate" ]; then . "$env/bin/activate"; break; fi; done'
_NEEDS_HISTORY = re.compile(r"^fatal: (ambiguous argument|bad revision|[Nn]ot a valid|No names found)", re.MULTILINE)
_NO_PROGRAM = re.compile(r"in _execute_child\n(  .*\n)*FileNotFoundError: .*\s*$")
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'\s*$")
# Only inside the sandbox are the absolute paths known that a script expects in its context file.
_WRITE_CONTEXT = """
import json, os, sys
context = json.load(sys.stdin)
for key in ("project_root", "source_path"):
    context[key] = os.path.abspath(context[key])
context["output_dir"] = sys.argv[1]
context["targets"] = [
    {"path": p, "resolved_path": os.path.abspath(p), "exists": os.path.exists(p), "is_dir": os.path.isdir(p)}
    for p in context["targets"]
]
json.dump(context, open(sys.argv[1] + ".json", "w"))
"""


async def run_scripts(
    cases: list[Case], plan: Plan, sandboxes: Sandboxes, mask: Mask, keep: Callable[[CaseResult], None]
) -> None:
    assert plan.repository
    by_id = {case.id: case for case in cases}
    # They share a workspace, so those that the change brings come last, where they can fix nothing.
    ordered = sorted(cases, key=lambda case: case.id in plan.own_checks)
    head = _Scripts(ordered, plan.repository, plan.backstops, sandboxes, mask)
    early = {}
    async for id_, execution in head.run(by_id):
        execution = excused(execution, plan.tree, plan.base)
        if execution.stopped_early and plan.base:
            early[id_] = execution
        else:
            keep(_step(by_id[id_], execution, mask))
    if early and plan.base:
        repository = plan.base.repository
        scripted = [case for case in repository.suite.cases if case.is_scripted]
        backstops = repository.backstops if repository.config.backstop or not plan.team_job else []
        base = _Scripts(scripted, repository, backstops, sandboxes, mask)
        settled = await ask_base(early, base.results, head.results, base_is_whole=plan.base.is_whole)
        for id_, execution in settled.items():
            keep(_step(by_id[id_], with_advice(execution, plan.tree), mask))


@dataclass(frozen=True)
class _Scripts:
    """Those of the head, or those of the base."""

    cases: list[Case]
    repository: Repository
    backstops: list[Backstop]
    sandboxes: Sandboxes
    mask: Mask

    async def results(self, ids: Collection[str]) -> dict[str, Execution]:
        return {id_: execution async for id_, execution in self.run(ids)}

    async def run(self, ids: Collection[str]) -> AsyncIterator[tuple[str, Execution]]:
        waiting = [(number, case) for number, case in enumerate(self.cases) if case.id in ids]
        if not waiting:
            return
        tree, own = self.repository.tree, self.repository.config.sandbox
        in_python = (each for each in self.backstops if "python" in f"{each.image} {each.run}" or "pytest" in each.run)
        host = next(in_python, own)
        scripts = {
            _place(case, number): case.check.script
            for number, case in enumerate(self.cases)
            if case.check and case.check.script is not None
        }
        opening = open_checkout(tree, self.sandboxes, host.image or own.image, host.setup, scripts)
        try:
            async with opening as sandbox:
                while waiting:
                    number, case = waiting[0]
                    yield case.id, await _run(sandbox, number, case, tree, self.mask)
                    del waiting[0]
        except NoResult as error:
            for _, case in waiting:
                yield case.id, Execution.prevented_by(error)


async def _run(sandbox: Sandbox, number: int, case: Case, tree: Tree, mask: Mask) -> Execution:
    assert case.check
    if pointers := pointers_among_targets(case, tree):
        return Execution(Stage.UNKNOWN, Outcome.BLOCKED, only_pointers(pointers))
    check, started = case.check, time.monotonic()
    context = {
        "check_id": case.id.removeprefix("check/"),
        "description": case.assertions[0].text,
        "project_root": ".",
        "source_path": case.file,
        "targets": [path or "." for path in check.targets],
    }
    script = shlex.quote(f"./{check.script_path}") if check.script_path else f'"$TMPDIR/check-{number}.py"'
    python = f'out=$(mktemp -d) && python3 -c {shlex.quote(_WRITE_CONTEXT)} "$out" && python3 {script} "$out.json"'
    done = await sandbox.run(f"{_ACTIVATE}\n{check.command or python}", TIMEOUT, json.dumps(context).encode())
    duration_ms = round((time.monotonic() - started) * 1000)
    stage, outcome, reason = _read_exit(done.exit_code, mask(done.output), tree)
    return Execution(stage, outcome, reason, done.output, done.exit_code, duration_ms=duration_ms)


def _read_exit(code: int | None, output: str, tree: Tree) -> tuple[Stage, Outcome, str]:
    """The output only raises a doubt. Where there is a base branch, that settles it."""
    if code is None:
        return Stage.UNKNOWN, Outcome.FAIL, f"it ran past its {TIMEOUT} s"
    last_line = one_line(output.rstrip().rpartition("\n")[2], 200)
    reason = f"exit code {code}{f': {last_line}' if last_line else ''}"
    if code == 0:
        return Stage.END, Outcome.PASS, reason
    if code == KILLED:
        return Stage.START, Outcome.BLOCKED, "it was killed"
    if code in (NOT_EXECUTABLE, NOT_FOUND) or _NO_PROGRAM.search(output):
        return Stage.START, Outcome.BLOCKED, f"a tool or script that it calls cannot be started ({reason})"
    if _NEEDS_HISTORY.search(output):
        return Stage.START, Outcome.BLOCKED, f"it asks git for a commit or tag that its copy lacks ({reason})"
    if missing := _NO_MODULE.search(output):
        if any(re.search(rf"(^|/){missing[1]}(/|\.py$)", path) for path in tree.files):
            return Stage.LOADING, Outcome.FAIL, reason
        return Stage.START, Outcome.BLOCKED, f"the module {missing[1]} is neither in the repository nor installed"
    return Stage.UNEXPLAINED, Outcome.FAIL, reason


def _place(case: Case, number: int) -> str:
    return (
        f"{WORKSPACE}/{case.check.script_path}" if case.check and case.check.script_path else f"{TMP}/check-{number}.py"
    )


def _step(case: Case, execution: Execution, mask: Mask) -> CaseResult:
    assert case.check
    result = BackstopResult(
        command=case.check.command or f"python3 {case.check.script_path or '(the inline script)'}",
        exit_code=execution.exit_code,
        output_tail=mask(execution.output)[-TAIL_CHARS:],
    )
    step = step_for(case, execution.outcome, execution.reason)
    return step.model_copy(update={"surface": "backstop", "result": result, "duration_ms": execution.duration_ms})
