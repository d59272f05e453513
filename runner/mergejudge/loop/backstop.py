"""The repository's own tests. No judge: the exit code decides, and a report can only make it stricter."""

import glob
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mergejudge.config import Backstop, DetectedBackstop
from mergejudge.domain import BackstopResult, Blocked, NoResult, Outcome, Step, Tally
from mergejudge.evidence.folder import RunFolder, slug
from mergejudge.git import ask_git
from mergejudge.loop.tally import MAX_JUNIT_BYTES, from_junit, from_output
from mergejudge.sandbox.base import (
    SETUP_TIMEOUT,
    TMP,
    WORKSPACE,
    Finished,
    Sandbox,
    Sandboxes,
    Spec,
    setup_fault,
    strict,
)
from mergejudge.suites.declared.files import locate
from mergejudge.suites.skills import Shelf
from mergejudge.suites.tree import Tree
from mergejudge.text import count, some

TAIL_CHARS = 3_000
_RUNS_PYTEST = re.compile(r"(?<![\w/-])pytest(?![\w./-])")
_NO_RUNNER = re.compile(r"No module named '?pytest'?$", re.MULTILINE)
_NOT_FOUND, _KILLED, _PYTEST_FOUND_NOTHING = 127, 137, 5

JobResult = Literal["success", "failure", "cancelled", "skipped", "elsewhere"]


@dataclass(frozen=True)
class TeamJob:
    """Tests that ran in a job of the team's own."""

    result: JobResult
    junit: str | None = None  # a glob, from the root
    name: str = "workflow-job"


async def run_backstop(backstop: Backstop, shelf: Shelf, sandboxes: Sandboxes, folder: RunFolder) -> Step:
    def is_stale_report(path: str) -> bool:
        return path.endswith(".xml") and f"{path}/".startswith(f"{backstop.junit}/")

    tree = shelf.tree
    files = {f"{WORKSPACE}/{path}": tree.root / path for path in tree.files if not is_stale_report(path)}
    output, exit_code, tests = "", None, None
    try:
        async with sandboxes.open(Spec(backstop.image or "", files, network=True, heavy=True)) as sandbox:
            await set_up(sandbox, backstop.setup)
            script = f"{_pytest_options(backstop, shelf)}\n{backstop.run}"
            done = await sandbox.run(strict(script), backstop.timeout)
            output, exit_code = folder.mask(done.output), done.exit_code
            if exit_code is None:
                outcome, reason = Outcome.FAIL, f"the tests ran past their {backstop.timeout:g} s"
            else:
                tests = await _count(backstop, sandbox, done)
                outcome, reason = _judge_exit(exit_code, tests, output)
    except NoResult as trouble:
        outcome, reason, output = trouble.outcome, str(trouble), folder.mask(trouble.output) or output
    folder.write(log := f"backstop/{slug(backstop.name)}/output.log", output)
    tail = output if len(output) <= TAIL_CHARS else output[-TAIL_CHARS:].split("\n", 1)[-1]
    result = BackstopResult(
        command=backstop.run, image=backstop.image, exit_code=exit_code, tests=tests, output_tail=tail, log=log
    )
    return _step(backstop.name, outcome, reason, result, tree)


async def set_up(sandbox: Sandbox, script: str | None) -> None:
    if script and (fault := setup_fault(prepared := await sandbox.run(strict(script), SETUP_TIMEOUT))):
        raise Blocked(f"the tests did not run: {fault}", prepared.output)


def adopt_job(job: TeamJob, tree: Tree) -> Step:
    tests = None
    try:
        if job.result == "elsewhere":
            raise Blocked("the job with the tests ran on another commit")
        if job.result in ("cancelled", "skipped"):
            raise Blocked(f"the job with the tests was {job.result}")
        if job.junit:
            tests = _tally(_reports_at(tree.source, job.junit), job.junit)
        outcome, reason = _conclude(job.result == "success", tests, "the job with the tests")
    except NoResult as trouble:
        outcome, reason = trouble.outcome, str(trouble)
        if job.result == "failure":
            outcome, reason = Outcome.FAIL, f"the job with the tests failed; {trouble}"
    return _step(job.name, outcome, reason, BackstopResult(tests=tests), tree)


def _pytest_options(backstop: Backstop, shelf: Shelf) -> str:
    """Tests among a skill's eval inputs are material for the agent, and often fail on purpose."""
    folders, tree = sorted(shelf.evals_folders), shelf.tree
    fixtures = [folder for folder in folders if any(name.endswith(".py") for name, _ in tree.under(folder))]
    ignored = shlex.quote(shlex.join(f"--ignore={folder}" for folder in fixtures))
    report = "" if backstop.junit else " --junitxml=$TMPDIR/junit.xml"
    return f'export PYTEST_ADDOPTS={ignored}"{report}"'


async def _count(backstop: Backstop, sandbox: Sandbox, done: Finished) -> Tally | None:
    place = f"{WORKSPACE}/{backstop.junit}" if backstop.junit else f"{TMP}/junit.xml"
    printed = from_output(done.output)
    try:
        found = (await sandbox.collect(place, MAX_JUNIT_BYTES)).files
        reports = {name: content for name, content in found.items() if name == "." or name.endswith(".xml")}
        if not reports and not backstop.junit:
            if printed is None and (isinstance(backstop, DetectedBackstop) or _RUNS_PYTEST.search(backstop.run)):
                raise NoResult("the command left no count of its tests")
            return printed
        reported = _tally(reports, backstop.junit or "junit.xml")
    except NoResult:
        if done.exit_code == 0:
            raise
        return printed  # a failure stands without its report
    # A script may run several suites, of which pytest's own report covers only the last.
    several = len(_RUNS_PYTEST.findall(backstop.run)) > 1
    return (
        printed if printed and not backstop.junit and (several or not reported.passed + reported.failed) else reported
    )


def _judge_exit(code: int, tests: Tally | None, output: str) -> tuple[Outcome, str]:
    if not (tests and tests.failed):
        if code == _NOT_FOUND or (code and _NO_RUNNER.search(output)):
            raise Blocked("the tests did not run: a tool is missing from the image")
        if code == _KILLED:
            raise Blocked("the tests were killed, most likely at the memory cap")
    if code and "fatal: not a git repository" in output:
        raise Blocked("the tests need .git, which their copy lacks: run them in your own job, with backstop-result")
    found_nothing = code == _PYTEST_FOUND_NOTHING and tests is not None and not tests.passed
    return _conclude(code == 0 or found_nothing, tests, "the command", f" with exit code {code}")


def _conclude(succeeded: bool, tests: Tally | None, what: str, how: str = "") -> tuple[Outcome, str]:
    if tests and tests.failed:
        return Outcome.FAIL, f"{count(tests.failed, 'test')} failed" + (
            f": {some(tests.failing)}" if tests.failing else ""
        )
    if not succeeded:
        return Outcome.FAIL, f"{what} failed{how}"
    if tests is None:
        return Outcome.PASS, f"{what} succeeded; its tests were not counted"
    if not tests.passed:
        return Outcome.GAP, "no test ran" + (f" ({tests.skipped} skipped)" if tests.skipped else "")
    return Outcome.PASS, str(tests)


def _tally(reports: Mapping[str, bytes], named: str) -> Tally:
    if not reports:
        raise NoResult(f"there is no fresh JUnit file at {named}")
    return Tally.sum(from_junit(named if name == "." else name, content) for name, content in reports.items())


def _reports_at(root: Path, pattern: str) -> dict[str, bytes]:
    matches = [root / match for match in sorted(glob.glob(pattern, root_dir=root, recursive=True))]  # noqa: PTH207
    paths = [file for path in matches for file in (sorted(path.rglob("*.xml")) if path.is_dir() else [path])]
    committed = {root / name for name in (ask_git(root, "ls-files", "-z") or "").split("\0")}
    # A report that came with the change proves nothing, nor one that a link of the change leads to.
    paths = [path for path in paths if committed.isdisjoint([path.resolve(), path, *path.parents[: -len(root.parts)]])]
    if sum(path.stat().st_size for path in paths if path.is_file()) > MAX_JUNIT_BYTES:
        raise NoResult(f"the JUnit files hold more than {MAX_JUNIT_BYTES:,} bytes")
    return {str(path): path.read_bytes() for path in paths if path.is_file()}


def _step(name: str, outcome: Outcome, reason: str, result: BackstopResult, tree: Tree) -> Step:
    result = result.model_copy(update={"places": locate(tree, result.tests.failing if result.tests else [])})
    return Step(id=f"backstop/{name}", outcome=outcome, reason=reason, surface="backstop", result=result)
