"""Runs the checks that are scripts or commands. They use the backstop's image and set-up. The exit code decides."""

import json
import re
import shlex
import time
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass

from mergejudge.backstop.blame import KILLED, NOT_EXECUTABLE, NOT_FOUND, Execution, StoppedAt, check_against_base
from mergejudge.backstop.checkout import ACTIVATE, borrowed_setup, open_checkout
from mergejudge.backstop.discovery import backstops_we_run
from mergejudge.backstop.running import TAIL_CHARS
from mergejudge.backstop.uncovered import suites_to_run
from mergejudge.backstop.unfetched import block_if_unfetched, with_unfetched_hint
from mergejudge.cases.change import Change
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.checks.case import CheckCase
from mergejudge.checks.comparison import new_checks
from mergejudge.checks.discovery import find_checks
from mergejudge.core.config import Backstop
from mergejudge.core.errors import NoResult
from mergejudge.core.masking import Mask
from mergejudge.core.text import one_line
from mergejudge.core.values import Outcome
from mergejudge.repo.tree import Tree
from mergejudge.repo.unfetched import only_pointers
from mergejudge.results.case_result import BackstopResult, CaseResult
from mergejudge.sandbox.base import TMP, WORKSPACE, Sandbox

TIMEOUT = 300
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


async def run_scripts(cases: Sequence[CheckCase], change: Change, services: Services) -> None:
    tree = change.head.tree
    base = change.base
    mask = services.mask
    by_id = {case.id: case for case in cases}
    # They share a workspace, so new checks run last, where they cannot help an older one pass.
    added = new_checks(change)
    ordered = sorted(cases, key=lambda case: case.id in added)
    on_head = _Scripts(ordered, change.head, suites_to_run(change), services)
    stopped_early = {}
    async for id_, execution in on_head.run(by_id):
        execution = block_if_unfetched(execution, tree, base)
        if execution.stopped_early and base:
            stopped_early[id_] = execution
        else:
            services.record(_result(by_id[id_], execution, mask))
    if stopped_early and base:
        scripts = [case for case in find_checks(base).cases if not case.is_judged]
        on_base = _Scripts(scripts, base, backstops_we_run(base), services)
        settled = await check_against_base(stopped_early, on_base.results, on_head.results, base_is_whole=base.is_whole)
        for id_, execution in settled.items():
            services.record(_result(by_id[id_], with_unfetched_hint(execution, tree), mask))


@dataclass(frozen=True)
class _Scripts:
    """The script checks of one snapshot, which all run in one sandbox."""

    cases: list[CheckCase]
    snapshot: Snapshot
    backstops: list[Backstop]
    services: Services

    async def results(self, ids: Collection[str]) -> dict[str, Execution]:
        return {id_: execution async for id_, execution in self.run(ids)}

    async def run(self, ids: Collection[str]) -> AsyncIterator[tuple[str, Execution]]:
        waiting = [(number, case) for number, case in enumerate(self.cases) if case.id in ids]
        if not waiting:
            return
        tree = self.snapshot.tree
        setup = borrowed_setup(self.snapshot, self.backstops, ".", in_python=True)
        scripts = {
            _path_in_sandbox(case, number): case.script
            for number, case in enumerate(self.cases)
            if case.script is not None
        }
        opening = open_checkout(self.snapshot, self.services, setup, scripts)
        try:
            async with opening as checkout:
                while waiting:
                    number, case = waiting[0]
                    yield case.id, await _run(checkout.sandbox, number, case, tree, self.services.mask)
                    del waiting[0]
        except NoResult as error:
            for _, case in waiting:
                yield case.id, Execution.prevented_by(error)


async def _run(sandbox: Sandbox, number: int, case: CheckCase, tree: Tree, mask: Mask) -> Execution:
    if pointers := case.unfetched_targets(tree):
        return Execution(StoppedAt.UNKNOWN, Outcome.BLOCKED, only_pointers(pointers))
    started = time.monotonic()
    context = {
        "check_id": case.id.removeprefix("check/"),
        "description": case.assertions[0].text,
        "project_root": ".",
        "source_path": case.file,
        "targets": [path or "." for path in case.targets],
    }
    script = shlex.quote(f"./{case.script_path}") if case.script_path else f'"$TMPDIR/check-{number}.py"'
    python = f'out=$(mktemp -d) && python3 -c {shlex.quote(_WRITE_CONTEXT)} "$out" && python3 {script} "$out.json"'
    done = await sandbox.run(f"{ACTIVATE}\n{case.command or python}", TIMEOUT, json.dumps(context).encode())
    duration_ms = round((time.monotonic() - started) * 1000)
    stopped_at, outcome, reason = _read_exit(done.exit_code, mask(done.output), tree)
    return Execution(stopped_at, outcome, reason, done.output, done.exit_code, duration_ms=duration_ms)


def _read_exit(code: int | None, output: str, tree: Tree) -> tuple[StoppedAt, Outcome, str]:
    """The output only suggests why a script failed. If there is a base branch, a run on it decides."""
    if code is None:
        return StoppedAt.UNKNOWN, Outcome.FAIL, f"it timed out after {TIMEOUT} s"
    last_line = one_line(output.rstrip().rpartition("\n")[2], 200)
    reason = f"exit code {code}: {last_line}" if last_line else f"exit code {code}"
    if code == 0:
        return StoppedAt.END, Outcome.PASS, reason
    if code == KILLED:
        return StoppedAt.START, Outcome.BLOCKED, "it was killed"
    if code in (NOT_EXECUTABLE, NOT_FOUND) or _NO_PROGRAM.search(output):
        return StoppedAt.START, Outcome.BLOCKED, f"a tool or script that it calls cannot be started ({reason})"
    if _NEEDS_HISTORY.search(output):
        return (
            StoppedAt.START,
            Outcome.BLOCKED,
            f"it needs a git commit or tag that the sandbox does not have ({reason})",
        )
    if missing := _NO_MODULE.search(output):
        if any(re.search(rf"(^|/){missing[1]}(/|\.py$)", path) for path in tree.files):
            return StoppedAt.LOADING, Outcome.FAIL, reason
        return StoppedAt.START, Outcome.BLOCKED, f"the module {missing[1]} is neither in the repository nor installed"
    return StoppedAt.UNEXPLAINED, Outcome.FAIL, reason


def _path_in_sandbox(case: CheckCase, number: int) -> str:
    return f"{WORKSPACE}/{case.script_path}" if case.script_path else f"{TMP}/check-{number}.py"


def _result(case: CheckCase, execution: Execution, mask: Mask) -> CaseResult:
    result = BackstopResult(
        command=case.command or f"python3 {case.script_path or '(the inline script)'}",
        exit_code=execution.exit_code,
        output_tail=mask(execution.output)[-TAIL_CHARS:],
    )
    shown_as_tests = {"surface": "backstop", "duration_ms": execution.duration_ms}
    return case.result(execution.outcome, execution.reason, result).model_copy(update=shown_as_tests)
