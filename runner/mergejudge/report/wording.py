"""Phrases that the terminal and the comment share."""

import re
from collections.abc import Sequence

from mergejudge.core.text import count, one_line, some
from mergejudge.core.values import Colour, Outcome
from mergejudge.results.activation import Activation
from mergejudge.results.case_result import CaseResult, CheckResult, Stop, TaskResult, TriggerResult
from mergejudge.results.folder import Run
from mergejudge.results.intervals import MIN_CASES
from mergejudge.results.lift import Lift
from mergejudge.results.manifest import RUBRIC_CHANGED, Gap, Manifest, Spend
from mergejudge.results.repair import PATCH_FILE, Patch

RAN_OUT = re.compile(r"the budget of .{1,30} ran out")
STOPS = {
    Stop.PASSED: "all assertions passed",
    Stop.PLATEAU: "the same assertions failed twice in a row",
    Stop.BUDGET: "no attempts were left",
    Stop.UNGRADED: "an attempt could not be graded in full",
}
_ADVICE = {
    ("failed", "backstop"): "Make the repository's tests pass.",
    ("failed", "step"): "Mend the product where the step failed, or correct a step that is wrong.",
    ("failed", ""): "Change the skill so that the failed assertions hold, or correct one that is wrong.",
    ("failed", "check"): "Make the failed checks hold, or correct one that is wrong.",
    ("failed", "trigger"): "Reword the skill's description, or correct a query that is wrong.",
    ("healed", ""): "Put what the critique said into the skill: its users get no critique.",
    ("blocked", ""): "Supply what the blocked cases lacked, then run again. This is not a fault in the change.",
    ("crashed", ""): "Read the agent's error: it crashed, and the base did not show whether the change is the cause.",
    ("ungraded", ""): "The judge or the agent gave no usable answer, which is no fault of the cases. Run again.",
    ("failed", "scope"): "Fix the file named above, so that agents can load the skill.",
    ("gap", "scope"): "Add evals or tests, or have a maintainer accept the gap.",
    ("blocked", "backstop"): "Give the tests what they lacked. Their image and set-up are a [[backstop]] setting.",
    ("gap", ""): "Mend the cases with a gap, or set them aside with [[waive]] in mergejudge.toml.",
    ("gap", "backstop"): "Make the tests run and be counted. A [[backstop]] can name their JUnit file.",
}
_WORST_FIRST = ("failed", "healed", "blocked", "gap", "held up", "tolerated", "passed")
_LABELS = {
    Outcome.PASS: "passed",
    Outcome.FAIL: "failed",
    Outcome.BLOCKED: "blocked",
    Outcome.GAP: "gap",
    Outcome.TOLERATED: "tolerated",
}


def label(step: CaseResult) -> str:
    return "healed" if step.healed and step.outcome is Outcome.PASS else _LABELS[step.outcome]


def worst_first(steps: Sequence[CaseResult]) -> list[CaseResult]:
    """A cause comes before the steps that it blocks."""
    return sorted(steps, key=lambda step: _WORST_FIRST.index("held up" if step.blocked_by else label(step)))


def held_up_by(cause: CaseResult, steps: Sequence[CaseResult]) -> str:
    ids = {cause.id: None}
    for step in steps if cause.kind == "step" else ():
        ids |= {step.id: None} if not ids.keys().isdisjoint(step.blocked_by) else {}
    return some(list(ids)[1:], 10)


def place(step: CaseResult) -> str:
    if cited := next((grade.place for grade in step.first_grades if grade.place), None):
        return f"{cited.file}:{cited.line}"
    return ":".join(str(part) for part in (step.file, step.line) if part)


def before_and_after(gap: Gap) -> list[str]:
    sides = (("@@ before @@", "-", gap.before), ("@@ after @@", "+", gap.after))
    return [
        line
        for title, sign, lines in sides
        for line in (title, *([f"{sign} {each}" for each in lines] or ["  (nothing)"]))
    ]


def patch_line(patch: Patch) -> str:
    return f"not offered, because {patch.flaw.rstrip('.')}" if patch.flaw else f"proven to mend {some(patch.mended)}"


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.0%}"


def first_rate(lift: Lift) -> str:
    if lift.first_interval is None or lift.cases < MIN_CASES:
        return percent(lift.first)
    return "{} ({:.0%} to {:.0%})".format(percent(lift.first), *lift.first_interval)


def points(lift: Lift) -> str:
    if lift.lift is None:
        return "n/a"
    interval = " to ".join(f"{round(end * 100):+d}" for end in lift.lift_interval or ())
    return f"{round(lift.lift * 100):+d} points ({', '.join(filter(None, (interval, lift.reading)))})"


def lift_line(lift: Lift) -> str:
    if not lift.complete:
        return f"{len(lift.graded)} of {lift.cases} graded, so no rate is given"
    control = "" if lift.control is None else f", control {percent(lift.control)}, lift {points(lift)}"
    return f"first attempt {first_rate(lift)}{control}, best attempt {percent(lift.best)}"


def activation_line(activation: Activation) -> str:
    if activation.graded < activation.total:
        return f"{activation.graded} of {activation.total} graded, so no rate is given"
    rates = f"precision {percent(activation.precision)}, recall {percent(activation.recall)}"
    return f"{rates}, over {activation.total} {'query' if activation.total == 1 else 'queries'}"


def lift_remarks(lift: Lift) -> list[str]:
    idle = [f"{id_} “{one_line(text, 80)}”" for id_, text in lift.idle]
    unpaired = [id_ for id_, task in lift.graded.items() if task.control and id_ not in lift.paired]
    remarks = {
        f"Worse with the skill than without: {some(lift.made_worse, 10)}.": lift.made_worse,
        f"The control passes these as well, so they do not test the skill: {some(idle, 10)}.": idle,
        f"The control was not graded, so no lift is given: {some(unpaired)}.": unpaired,
    }
    return [remark for remark, applies in remarks.items() if applies]


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:.2f}"


def cost_line(spend: Sequence[Spend]) -> str:
    tokens, calls = sum(each.usage.total for each in spend), sum(each.calls for each in spend)
    cost = dollars(known := sum(each.cost_usd or 0 for each in spend))
    if unpriced := [each.model for each in spend if each.cost_usd is None]:
        cost = f"{f'at least {cost}' if known else 'unknown'} (no price for {', '.join(unpriced)})"
    return f"{count(tokens, 'token')} in {count(calls, 'model call')}, cost {cost}"


def spend_line(manifest: Manifest) -> str:
    unseen = ", without the command agent's own use" if manifest.setting.agent == "command" else ""
    kept = f"; {count(manifest.cache_hits, 'result')} from the cache" if manifest.cache_hits else ""
    return f"{cost_line(manifest.spend)}{unseen}, {manifest.duration_ms / 1000:.0f} s{kept}"


def _state(step: CaseResult) -> str:
    """Its label, or the cause where that calls for other advice."""
    if isinstance(step.result, TaskResult) and step.outcome is Outcome.BLOCKED and step.result.attempts[0].crashed:
        return "crashed"
    was_run = isinstance(step.result, TaskResult | CheckResult | TriggerResult)
    is_about_a_check = any(grade.computed and grade.outcome == "unknown" for grade in step.first_grades)
    if step.outcome is Outcome.GAP and was_run and (step.kind == "trigger" or not is_about_a_check):
        return "ungraded"
    return "healed" if step.healed else label(step)


def next_steps(run: Run) -> list[str]:
    if run.verdict.colour is Colour.GREEN:
        return []
    if run.manifest and run.manifest.problems:
        return [f"{run.manifest.problems[0].fix}."]
    if "INCOMPLETE_DATA" in run.verdict.codes:
        return ["Nothing is proven about this commit. Read the job's log for the cause, then run again."]
    repair = run.manifest.repair if run.manifest else None
    mended = repair.offer.mended if repair and repair.offer else []
    steps = [step for step in run.steps if step.id not in mended and not step.blocked_by]
    unpaid = {step.id for step in steps if step.outcome is Outcome.GAP and RAN_OUT.search(step.reason)}
    states = {(_state(step), step.kind) for step in steps if step.id not in unpaid}
    states = {(state, kind if (state, kind) in _ADVICE else "") for state, kind in states}
    moved = ["Put the bar back, or have a maintainer accept the move."] if RUBRIC_CHANGED in run.verdict.codes else []
    offer = (
        [f"Read {PATCH_FILE} in the run folder, and apply it with git apply: it mends {some(mended)}."]
        if mended
        else []
    )
    budget = ["Raise the budget, or run again: what was paid for is in the cache."] if unpaid else []
    return [*offer, *(text for state, text in _ADVICE.items() if state in states), *budget, *moved]
