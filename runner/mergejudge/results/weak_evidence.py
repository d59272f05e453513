"""Finds steps that did not fail, but that prove too little for a GREEN."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from mergejudge.core.text import fingerprint
from mergejudge.core.values import Outcome
from mergejudge.llm.family import is_too_small_to_judge
from mergejudge.results.case_result import CaseResult, TaskResult, TriggerResult
from mergejudge.results.grades import Grade
from mergejudge.results.manifest import Gap

NEEDED_A_RETRY = "failed at first, and passed only when it was retried with the judge's critique"
SMALL_JUDGE = "graded only by a small judge model, and small models pass many wrong answers"


def rests_on_a_small_judge(step: CaseResult) -> bool:
    grades = step.result.attempts[step.result.best].grades if isinstance(step.result, TaskResult) else step.first_grades
    return step.outcome.opens_the_gate and any(map(has_only_small_judges, grades))


def has_only_small_judges(grade: Grade) -> bool:
    return bool(grade.judges) and all(map(is_too_small_to_judge, grade.judges))


def skills_that_never_passed(
    steps: Sequence[CaseResult], changed: Collection[str], subjects: Mapping[str, str]
) -> list[Gap]:
    """If every case of a skill fails on the base branch too, a change could break the skill unnoticed."""
    by_skill: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for step in steps:
        if isinstance(step.result, TaskResult | TriggerResult) and step.result.skill in changed:
            by_skill[step.result.skill, step.result.agent_label].append(step)
    gaps = []
    for (skill, agent), own in sorted(by_skill.items()):
        relevant = _steps_that_need_the_skill(own)
        if all(map(_always_failed, relevant)):
            name = f"{skill}@{agent}" if agent else skill
            reason = f"No case of {name} passes, here or on the base branch, so nothing shows that the skill works"
            content = fingerprint(sorted(subjects.get(step.id, "") for step in relevant))
            gaps.append(Gap(code=Outcome.GAP, reason=reason, fingerprint=content))
    return gaps


def _steps_that_need_the_skill(steps: list[CaseResult]) -> list[CaseResult]:
    """Even a broken skill passes a query that must not load it, so those count only if there is nothing else."""
    tasks = [step for step in steps if isinstance(step.result, TaskResult)]
    should_load = [step for step in steps if isinstance(step.result, TriggerResult) and step.result.expected]
    return tasks or should_load or steps


def _always_failed(step: CaseResult) -> bool:
    return step.outcome is Outcome.TOLERATED and not (step.trials and any(each.all_passed for each in step.trials.head))
