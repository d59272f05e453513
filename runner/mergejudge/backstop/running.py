"""Runs one test suite of the repository, or takes its result from another job of the workflow."""

from collections.abc import Collection

from mergejudge.backstop.blame import Execution, StoppedAt, check_against_base
from mergejudge.backstop.discovery import backstops_of
from mergejudge.backstop.junit import from_reports, untracked_reports
from mergejudge.backstop.suite import outcome_of, run_suite
from mergejudge.backstop.unfetched import block_if_unfetched, describe_unfetched, with_unfetched_hint
from mergejudge.cases.change import Change
from mergejudge.cases.scope import TeamJob
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.values import Outcome
from mergejudge.repo.declared.files import locate
from mergejudge.repo.tree import Tree
from mergejudge.results.case_result import BackstopResult, CaseResult
from mergejudge.results.folder import slug

TAIL_CHARS = 3_000


async def run_backstop(backstop: Backstop, change: Change, services: Services) -> CaseResult:
    head = change.head
    base = change.base
    folder = services.folder
    name = backstop.name
    logs = f"backstop/{slug(name)}"

    async def run_on(side: Snapshot, suite: Backstop) -> Execution:
        return await run_suite(suite, side, services.sandboxes, change.case_inputs(side))

    async def run_head(_: Collection[str]) -> dict[str, Execution]:
        return {name: await run_on(head, backstop)}

    async def run_base(_: Collection[str]) -> dict[str, Execution]:
        if base is None or not backstops_of(base):
            return {}
        # If the base has no suite of this name, the change may only have renamed it.
        suite = next((each for each in backstops_of(base) if each.name == name), backstop)
        if execution.stopped_at is StoppedAt.SETUP:  # only the set-up needs to be compared
            suite = Backstop(image=suite.image, setup=suite.setup, run="true")
        on_base = await run_on(base, suite)
        folder.write(f"{logs}/base.log", on_base.output)
        return {name: on_base}

    execution = block_if_unfetched(await run_on(head, backstop), head.tree, base)
    tests_failed = execution.stopped_at is StoppedAt.END and execution.outcome is Outcome.FAIL
    may_lack_files = tests_failed and describe_unfetched(head.tree)
    if base and (execution.stopped_early or may_lack_files):
        final = await check_against_base({name: execution}, run_base, run_head, base_is_whole=base.is_whole)
        execution = final[name]
    execution = with_unfetched_hint(execution, head.tree)
    output = folder.mask(execution.output)
    folder.write(f"{logs}/output.log", output)
    result = BackstopResult(
        command=backstop.run,
        image=backstop.image,
        exit_code=execution.exit_code,
        tests=execution.tests,
        output_tail=output if len(output) <= TAIL_CHARS else output[-TAIL_CHARS:].split("\n", 1)[-1],
        log=f"{logs}/output.log",
    )
    return _result(name, execution.outcome, execution.reason, result, head.tree)


def result_of_job(job: TeamJob, tree: Tree) -> CaseResult:
    tests = None
    try:
        if job.result == "elsewhere":
            raise Blocked("the job with the tests ran on another commit")
        if job.result in ("cancelled", "skipped"):
            raise Blocked(f"the job with the tests was {job.result}")
        if job.junit:
            tests = from_reports(
                untracked_reports(tree.source, job.junit), job.junit, succeeded=job.result == "success"
            )
        outcome, reason = outcome_of(job.result == "success", tests, "the job with the tests")
    except NoResult as error:
        has_failed = job.result == "failure"
        outcome = Outcome.FAIL if has_failed else error.outcome
        reason = f"the job with the tests failed; {error}" if has_failed else str(error)
    return _result(job.name, outcome, reason, BackstopResult(tests=tests), tree)


def _result(name: str, outcome: Outcome, reason: str, result: BackstopResult, tree: Tree) -> CaseResult:
    result = result.model_copy(update={"places": locate(tree, result.tests.failing if result.tests else [])})
    return CaseResult(id=f"backstop/{name}", outcome=outcome, reason=reason, surface="backstop", result=result)
