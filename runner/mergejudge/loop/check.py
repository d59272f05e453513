"""One outcome check that a judge decides. Nothing runs, so there is nothing to retry."""

from mergejudge.domain import Assertion, Blocked, Case, Check, CheckResult, Outcome, Step
from mergejudge.evidence.folder import RunFolder, slug
from mergejudge.evidence.goal import DerivedCheck
from mergejudge.evidence.manifest import digest
from mergejudge.judge.browsing import Browser
from mergejudge.judge.change import ChangeExhibit
from mergejudge.judge.jury import Jury
from mergejudge.loop.plan import Plan
from mergejudge.threads import in_thread

DERIVED = "check/from-pr"


def step_for(case: Case, outcome: Outcome, reason: str) -> Step:
    intent, line = (case.assertions[0].text, case.assertions[0].line) if case.assertions else ("", case.line)
    return Step(id=case.id, outcome=outcome, reason=reason, kind="check", intent=intent, file=case.file, line=line)


def derived_case(check: DerivedCheck) -> Case:
    assertions = [Assertion(text=check.description)]
    return Case(
        id=f"{DERIVED}/{check.id}",
        kind="check",
        prompt=check.instructions,
        assertions=assertions,
        check=Check(digest=f"sha256:{digest(check.model_dump_json().encode())}"),
    )


async def judge_check(case: Case, plan: Plan, jury: Jury, folder: RunFolder) -> Step:
    if case.gap or jury.outage:
        return step_for(case, Outcome.GAP if case.gap else Outcome.BLOCKED, case.gap or jury.outage or "")
    hidden, diff = plan.repository.check_paths if plan.repository else set(), plan.diff
    browser = Browser(plan.tree, hidden, diff.text if diff else "", folder.mask)
    exhibit = await in_thread(lambda: ChangeExhibit(case, browser, diff.paths if diff else None, folder.mask))
    grading = await jury.decide(exhibit, [folder.mask(case.assertions[0].text)])
    [grade] = grading.grades
    folder.write(
        f"checks/{slug(case.id.removeprefix('check/'))}/judge-replies.json",
        {"schema_version": 1, "replies": grading.replies},
    )
    unproven = Outcome.BLOCKED if isinstance(grading.trouble, Blocked) else Outcome.GAP
    outcome = {"pass": Outcome.PASS, "fail": Outcome.FAIL}.get(grade.outcome, unproven)
    step = step_for(case, outcome, str(grading.trouble or grade.evidence))
    return step.model_copy(update={"result": CheckResult(grade=grade)})
