"""Steps that do not fail, and yet prove too little for GREEN."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from mergejudge.core.text import fingerprint
from mergejudge.core.values import Outcome
from mergejudge.llm.family import is_too_small_to_judge
from mergejudge.results.case_result import CaseResult, TaskResult, TriggerResult
from mergejudge.results.manifest import Gap

SMALL_JUDGE = "only a small judge graded it, and those pass most wrong answers. Use a larger model to prove it"


def rests_on_a_small_judge(step: CaseResult) -> bool:
    grades = step.result.attempts[step.result.best].grades if isinstance(step.result, TaskResult) else step.first_grades
    judged = [grade for grade in grades if grade.judges]
    return step.outcome.opens_the_gate and any(all(map(is_too_small_to_judge, grade.judges)) for grade in judged)


def skills_that_never_passed(
    steps: Sequence[CaseResult], changed: Collection[str], subjects: Mapping[str, str]
) -> list[Gap]:
    """Where every case fails on the base too, a change could ruin the skill unseen."""
    by_skill: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for step in steps:
        if isinstance(step.result, TaskResult | TriggerResult) and step.result.skill in changed:
            by_skill[step.result.skill, step.result.player].append(step)
    gaps = []
    for (skill, player), own in sorted(by_skill.items()):
        # Even a ruined skill passes a query that must not load it.
        tasks = [step for step in own if isinstance(step.result, TaskResult)]
        telling = tasks or [step for step in own if getattr(step.result, "expected", False)] or own
        if all(map(_always_failed, telling)):
            name = f"{skill}@{player}" if player else skill
            reason = f"No case of {name} passes, here or on the base, so nothing shows that it works after this change"
            about = fingerprint(sorted(subjects.get(step.id, "") for step in telling))
            gaps.append(Gap(code=Outcome.GAP, reason=reason, fingerprint=about))
    return gaps


def _always_failed(step: CaseResult) -> bool:
    return step.outcome is Outcome.TOLERATED and not (step.trials and any(each.all_passed for each in step.trials.head))
