"""One outcome check that a judge decides. Nothing runs, so there is nothing to retry."""

from mergejudge.changes.diff import Diff
from mergejudge.domain import Assertion, Attempt, Blocked, Case, Check, CheckResult, Outcome, Step
from mergejudge.evidence.folder import RunFolder, slug
from mergejudge.evidence.goal import DerivedCheck
from mergejudge.evidence.manifest import digest
from mergejudge.judge.browsing import Browser
from mergejudge.judge.change import ChangeExhibit
from mergejudge.judge.jury import Jury
from mergejudge.loop.memory import Memory
from mergejudge.loop.plan import Plan
from mergejudge.loop.trials import Draw, Yardstick, settle
from mergejudge.loop.turns import Turn
from mergejudge.loop.unfetched import excused_step, pointers_among_targets
from mergejudge.suites.repository import Repository
from mergejudge.suites.unfetched import only_pointers
from mergejudge.threads import in_thread

DERIVED = "check/from-pr"


def step_for(case: Case, outcome: Outcome, reason: str) -> Step:
    intent, line = (case.assertions[0].text, case.assertions[0].line) if case.assertions else ("", case.line)
    return Step(id=case.id, outcome=outcome, reason=reason, surface="check", intent=intent, file=case.file, line=line)


def derived_case(check: DerivedCheck) -> Case:
    assertions = [Assertion(text=check.description)]
    return Case(
        id=f"{DERIVED}/{check.id}",
        kind="check",
        prompt=check.instructions,
        assertions=assertions,
        check=Check(digest=f"sha256:{digest(check.model_dump_json().encode())}"),
    )


async def judge_check(case: Case, plan: Plan, jury: Jury, memory: Memory, folder: RunFolder, turn: Turn) -> Step:
    if case.gap or (jury.outage and not any(model.identity for model in jury.models)):
        return step_for(case, Outcome.GAP if case.gap else Outcome.BLOCKED, case.gap or jury.outage or "")
    assert plan.repository
    head, mask, replies = plan.repository, folder.mask, list[str]()
    if pointers := pointers_among_targets(case, head.tree, plan.diff.paths if plan.diff else ()):
        return step_for(case, Outcome.BLOCKED, only_pointers(pointers))

    def on(side: Repository, diff: Diff | None) -> Draw:
        async def draw(trial: int) -> Attempt:
            browser = Browser(side.tree, side.check_paths, diff.text if diff else "", mask)
            exhibit = await in_thread(lambda: ChangeExhibit(case, browser, diff.paths if diff else None, mask))
            grading = await memory.decide(jury, [case.id, trial], exhibit, [mask(case.assertions[0].text)])
            replies.extend(grading.replies)
            error = str(grading.trouble) if grading.trouble else None
            return Attempt(grades=grading.grades, error=error, blocked=isinstance(grading.trouble, Blocked))

        return draw

    def yardstick() -> Yardstick | None:
        if plan.base is None or (twin := plan.base.twin(case, head)) is None:
            return None
        return Yardstick(on(plan.base.repository, Diff([], {}, "")), {mask(twin.assertions[0].text)})

    settled = await settle(on(head, plan.diff), yardstick, plan.gate, turn)
    [grade], name = settled.attempt.grades, slug(case.id.removeprefix("check/"))
    folder.write(f"checks/{name}/judge-replies.json", {"schema_version": 1, "replies": replies})
    reason = settled.reason(grade.evidence) + (f". {grade.evidence}" if settled.record and not settled.doubt else "")
    result = CheckResult(grade=grade, trials=settled.record)
    return excused_step(step_for(case, settled.outcome, reason).model_copy(update={"result": result}), head.tree)
