"""One outcome check that a judge decides. Nothing runs, so there is nothing to retry."""

from mergejudge.backstop.unfetched import excused_step, pointers_among_targets
from mergejudge.cases.case import Case, Check
from mergejudge.cases.snapshot import Repository
from mergejudge.core.assertions import Assertion
from mergejudge.core.errors import Blocked
from mergejudge.core.threads import in_thread
from mergejudge.core.values import Outcome
from mergejudge.judge.browsing import Browser
from mergejudge.judge.panel import JudgePanel
from mergejudge.judge.repository_input import RepositoryInput
from mergejudge.repo.diff import Diff
from mergejudge.repo.unfetched import only_pointers
from mergejudge.results.case_result import CaseResult, CheckResult
from mergejudge.results.folder import RunFolder, slug
from mergejudge.results.goal import DerivedCheck
from mergejudge.results.grades import Attempt
from mergejudge.results.manifest import digest
from mergejudge.run.plan import Plan
from mergejudge.trials.cache import ResultCache
from mergejudge.trials.running import BaseBranchRun, RunTrial, run_trials
from mergejudge.trials.scheduler import Turn

DERIVED = "check/from-pr"


def step_for(case: Case, outcome: Outcome, reason: str) -> CaseResult:
    intent, line = (case.assertions[0].text, case.assertions[0].line) if case.assertions else ("", case.line)
    return CaseResult(
        id=case.id, outcome=outcome, reason=reason, surface="check", intent=intent, file=case.file, line=line
    )


def derived_case(check: DerivedCheck) -> Case:
    assertions = [Assertion(text=check.description)]
    return Case(
        id=f"{DERIVED}/{check.id}",
        kind="check",
        prompt=check.instructions,
        assertions=assertions,
        check=Check(digest=f"sha256:{digest(check.model_dump_json().encode())}"),
    )


async def judge_check(
    case: Case, plan: Plan, panel: JudgePanel, memory: ResultCache, folder: RunFolder, turn: Turn
) -> CaseResult:
    if case.gap or (panel.outage and not any(model.identity for model in panel.models)):
        return step_for(case, Outcome.GAP if case.gap else Outcome.BLOCKED, case.gap or panel.outage or "")
    assert plan.repository
    head, mask, replies = plan.repository, folder.mask, list[str]()
    if pointers := pointers_among_targets(case, head.tree, plan.diff.paths if plan.diff else ()):
        return step_for(case, Outcome.BLOCKED, only_pointers(pointers))

    def on(side: Repository, diff: Diff | None) -> RunTrial:
        async def draw(trial: int) -> Attempt:
            browser = Browser(side.tree, side.check_paths, diff.text if diff else "", mask)
            judge_input = await in_thread(lambda: RepositoryInput(case, browser, diff.paths if diff else None, mask))
            grading = await memory.decide(panel, [case.id, trial], judge_input, [mask(case.assertions[0].text)])
            replies.extend(grading.replies)
            error = str(grading.error) if grading.error else None
            return Attempt(grades=grading.grades, error=error, blocked=isinstance(grading.error, Blocked))

        return draw

    def base_run() -> BaseBranchRun | None:
        if plan.base is None or (base_case := plan.base.base_case(case, head)) is None:
            return None
        return BaseBranchRun(on(plan.base.repository, Diff([], {}, "")), {mask(base_case.assertions[0].text)})

    settled = await run_trials(on(head, plan.diff), base_run, plan.gate, turn)
    [grade], name = settled.attempt.grades, slug(case.id.removeprefix("check/"))
    folder.write(f"checks/{name}/judge-replies.json", {"schema_version": 1, "replies": replies})
    reason = settled.reason(grade.evidence) + (f". {grade.evidence}" if settled.record and not settled.doubt else "")
    result = CheckResult(grade=grade, trials=settled.record)
    return excused_step(step_for(case, settled.outcome, reason).model_copy(update={"result": result}), head.tree)
