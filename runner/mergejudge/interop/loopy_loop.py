"""Writes goal_check.json and control.json, from which loopy-loop learns whether its goal is met."""

from collections.abc import Sequence

from mergejudge.core.values import Colour, Label
from mergejudge.llm.family import bare_name
from mergejudge.results.case_result import CaseResult
from mergejudge.results.folder import Run, RunFolder
from mergejudge.results.manifest import Manifest
from mergejudge.results.test_result import FailureLabel


def write_signals(folder: RunFolder, run: Run) -> None:
    manifest = run.manifest
    reason = run.verdict.reason
    ran_everything = manifest is not None and not manifest.setting.only
    still_fails = any(map(_fails_on_the_base_too, run.steps))
    is_green = run.verdict.colour is Colour.GREEN and ran_everything and not still_fails
    folder.write("goal_check.json", {"schema_version": 1, "goal_met": is_green, "reason": reason})
    is_met = is_green and manifest is not None and _is_confirmed(run.steps, manifest)
    if is_green and not is_met:
        reason += " The loop continues, because neither tests nor two different judges confirm this result."
    state = {"state": "stopped", "stop_reason": "goal_met"} if is_met else {"state": "running", "stop_reason": None}
    folder.write("control.json", {"schema_version": 1, **state, "reason": reason})


def _fails_on_the_base_too(step: CaseResult) -> bool:
    if step.command_run:
        return any(test.label is FailureLabel.ALREADY_FAILING for test in step.command_run.failed_tests)
    return step.trials is not None and step.trials.label is Label.PRE_EXISTING


def _is_confirmed(steps: Sequence[CaseResult], manifest: Manifest) -> bool:
    """Whether tests or two different judges confirm a GREEN. Checks that the change itself adds do not count."""
    existing = [step for step in steps if step.id not in manifest.own_checks]
    grades = [grade for step in existing for grade in step.first_grades]
    twice_judged = all(
        grade.outcome == "pass" and (grade.computed or len({*map(bare_name, grade.judges)}) > 1) for grade in grades
    )
    has_tests = any(step.id.startswith("backstop/") for step in existing)  # script checks share their surface
    return has_tests or (twice_judged and any(grade.judges for grade in grades))
