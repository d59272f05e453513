"""Runs one check that a judge decides. No agent works on it, so there is nothing to retry."""

from functools import partial

from mergejudge.backstop.unfetched import block_if_pointer_was_read
from mergejudge.cases.change import Change
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.checks.case import CheckCase
from mergejudge.checks.comparison import base_check, shown_diff
from mergejudge.checks.discovery import defining_files
from mergejudge.core.errors import Blocked
from mergejudge.core.threads import in_thread
from mergejudge.core.values import Outcome
from mergejudge.judge.browsing import Browser
from mergejudge.judge.repository_input import RepositoryInput
from mergejudge.repo.diff import Diff
from mergejudge.repo.unfetched import only_pointers
from mergejudge.results.case_result import CaseResult, CheckResult
from mergejudge.results.folder import slug
from mergejudge.results.grades import Attempt
from mergejudge.trials.running import BaseBranchRun, run_trials
from mergejudge.trials.scheduler import Turn


async def judge_check(case: CheckCase, change: Change, services: Services, turn: Turn) -> CaseResult:
    judge = services.judge
    mask = services.mask
    if case.gap:
        return case.result(Outcome.GAP, case.gap)
    if judge.outage and not any(model.identity for model in judge.models):
        return case.result(Outcome.BLOCKED, judge.outage)
    diff = shown_diff(change)
    if pointers := case.unfetched_targets(change.head.tree, diff.paths if diff else ()):
        return case.result(Outcome.BLOCKED, only_pointers(pointers))
    replies: list[str] = []

    async def run_trial(side: Snapshot, diff: Diff | None, trial: int) -> Attempt:
        browser = Browser(side.tree, defining_files(side), diff.text if diff else "", mask)
        changed = diff.paths if diff else None
        shown = await in_thread(lambda: RepositoryInput(case.prompt, case.targets, browser, changed, mask))
        grading = await services.cache.grade(judge, [case.id, trial], shown, [mask(case.assertions[0].text)])
        replies.extend(grading.replies)
        error = str(grading.error) if grading.error else None
        return Attempt(grades=grading.grades, error=error, blocked=isinstance(grading.error, Blocked))

    def base_run() -> BaseBranchRun | None:
        if change.base and (on_base := base_check(case, change.base)):
            return BaseBranchRun(partial(run_trial, change.base, Diff([], "")), {mask(on_base.assertions[0].text)})
        return None

    tried = await run_trials(partial(run_trial, change.head, diff), base_run, change.gate, turn)
    [grade] = tried.attempt.grades
    name = slug(case.id.removeprefix("check/"))
    services.folder.write(f"checks/{name}/judge-replies.json", {"schema_version": 1, "replies": replies})
    reason = tried.reason(grade.evidence)
    if tried.repeated_trials and not tried.error:
        reason += f". {grade.evidence}"
    result = case.result(tried.outcome, reason, CheckResult(grade=grade, trials=tried.repeated_trials))
    return block_if_pointer_was_read(result, change.head.tree)
