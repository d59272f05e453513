"""The trials of a task or a check, and the outcome that they amount to."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace

from mergejudge.core.config import GateConfig
from mergejudge.core.errors import NoResult
from mergejudge.core.text import one_line, some
from mergejudge.core.values import Label, Outcome
from mergejudge.results.case_result import Trials
from mergejudge.results.grades import Attempt
from mergejudge.trials.sampling import Need, weigh, weigh_alone
from mergejudge.trials.scheduler import Stage, Turn

RunTrial = Callable[[int], Coroutine[None, None, Attempt]]  # by the trial's number
_Question = frozenset[str]  # do these assertions hold together?


@dataclass(frozen=True)
class BaseBranchRun:
    """The same case on the base."""

    run_trial: RunTrial
    assertions: set[str]


@dataclass(frozen=True)
class TrialsOutcome:
    outcome: Outcome
    trials: Trials
    shown: int  # the index of the trial that stands for all
    error: str = ""  # why there is no result
    witness: str = ""  # the assertion that got worse, where the counts of whole trials do not show it

    @property
    def attempt(self) -> Attempt:
        return self.trials.head[self.shown]

    @property
    def repeated_trials(self) -> Trials | None:
        return self.trials if self.trials.head[1:] else None

    def reason(self, alone: str) -> str:
        """`alone` is what a single trial would say."""
        if not self.repeated_trials:
            return self.error or alone
        label = f"{self.trials.label}: " if self.trials.label else ""
        return f"{self.error} ({self.trials})" if self.error else f"{label}{self.witness or self.trials}"


async def run_trials(
    run_trial: RunTrial, find_base: Callable[[], BaseBranchRun | None], gate: GateConfig, turn: Turn
) -> TrialsOutcome:
    async with asyncio.TaskGroup() as group:
        others = [group.create_task(run_trial(number)) for number in range(2, gate.trials + 1)]
        first = await run_trial(1)
    head = [first, *(each.result() for each in others)]
    trials, failed = Trials(planned=len(head), head=head), [n for n, each in enumerate(head) if each.failures]
    at_best = 1 - len(failed) / len(head)
    if max(at_best, round(at_best, 2)) < gate.min_pass_rate or not at_best:  # 0.67 is how people write two of three
        if gate.mode == "strict":
            return TrialsOutcome(Outcome.FAIL, trials, failed[0])
        await turn.wait_for(Stage.EXTRA_TRIALS)
        try:
            base_run = find_base()
        except NoResult as cause:
            alone = await _investigate(run_trial, None, head, failed[0])
            error = f"it fails, and may on the base too, but {cause}"
            return replace(alone, outcome=Outcome.GAP, error=error) if alone.outcome is Outcome.FAIL else alone
        return await _investigate(run_trial, base_run, head, failed[0])
    if (ungraded := next((n for n, each in enumerate(head) if not each.graded and n not in failed), None)) is not None:
        return _unproven(trials, ungraded, head[ungraded], "")
    return TrialsOutcome(Outcome.PASS, trials, next(n for n, each in enumerate(head) if each.all_passed))


async def _investigate(
    run_trial: RunTrial, base_run: BaseBranchRun | None, head: list[Attempt], shown: int
) -> TrialsOutcome:
    """Each failed assertion is weighed too, so that one which the base fails cannot hide another."""
    planned, base = len(head), list[Attempt]()
    asked = {grade.text for grade in head[shown].grades}
    failed = {grade.text for each in head for grade in each.failures}
    old = asked & base_run.assertions if base_run else set()
    groups = [asked - old, *({text} for text in sorted(failed & old)), old]
    questions = list(dict.fromkeys(frozenset(group) for group in groups if group & failed))

    def so_far(label: Label | None = None) -> Trials:
        return Trials(planned=planned, head=head, base=base, label=label)

    while questions:
        findings: dict[_Question, Label | Need] = {}
        for question in questions:
            sides = [head, base] if question <= old else [head]
            if unclear := next((each for side in sides for each in side if _holds(question, each) is None), None):
                return _unproven(so_far(), shown, unclear, "the sampling was cut short: ")
            marks = [[bool(_holds(question, each)) for each in side] for side in sides]
            findings[question] = weigh(marks[0], marks[1], planned) if marks[1:] else weigh_alone(*marks)
        for question, finding in findings.items():
            if finding in (Label.REGRESSION, Label.NEW):
                telling = next(n for n, each in enumerate(head) if not _holds(question, each))
                is_hidden = finding is Label.REGRESSION and not any(each.all_passed for each in base)
                witness = _witness(question, head, base) if is_hidden else ""
                return TrialsOutcome(Outcome.FAIL, so_far(Label(finding)), telling, witness=witness)
        if Need.MORE_THAN_ALLOWED in findings.values():
            return TrialsOutcome(Outcome.GAP, so_far(), shown, "it may have got worse, but the trials cannot tell")
        questions = [question for question, finding in findings.items() if isinstance(finding, Need)]
        if questions and base_run and findings[questions[0]] is Need.BASE:
            base.append(await base_run.run_trial(len(base) + 1))
        elif questions:
            head.append(await run_trial(len(head) + 1))
    if unclear := next((each for each in head if not each.graded), None):
        return _unproven(so_far(), shown, unclear, "")
    is_flaky = any(each.all_passed for each in head) or not base
    return TrialsOutcome(Outcome.TOLERATED, so_far(Label.FLAKY if is_flaky else Label.PRE_EXISTING), shown)


def _witness(question: _Question, head: list[Attempt], base: list[Attempt]) -> str:
    here, there = (f"{sum(bool(_holds(question, each)) for each in side)} of {len(side)}" for side in (head, base))
    return f"“{one_line(some(sorted(question)), 200)}” held in {here} trials, and in {there} on the base"


def _holds(assertions: _Question, attempt: Attempt) -> bool | None:
    outcomes = {grade.outcome for grade in attempt.grades if grade.text in assertions}
    return False if "fail" in outcomes else True if outcomes == {"pass"} else None


def _unproven(trials: Trials, shown: int, cause: Attempt, lead: str) -> TrialsOutcome:
    unknown = next((each.evidence for each in cause.grades if each.outcome == "unknown"), "")
    return TrialsOutcome(
        Outcome.BLOCKED if cause.blocked else Outcome.GAP, trials, shown, lead + (cause.error or unknown)
    )
