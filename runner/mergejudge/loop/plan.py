"""What a run will do, settled before anything is spent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mergejudge.changes.bar import moves
from mergejudge.config import FILE_NAME, Backstop, Config, matches
from mergejudge.domain import Case, Problem, UserError
from mergejudge.evidence.manifest import Gap, Waived
from mergejudge.loop.backstop import TeamJob
from mergejudge.suites.repository import Repository
from mergejudge.suites.tree import Tree

_ADD_EVALS = "Put evals/evals.json beside a SKILL.md, or name a [[backstop]] in mergejudge.toml to gate on tests alone"


@dataclass
class Plan:
    tree: Tree
    config: Config = field(default_factory=Config)
    cases: list[Case] = field(default_factory=list)
    backstops: list[Backstop] = field(default_factory=list)
    team_job: TeamJob | None = None
    waived: list[Waived] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def backstop_ids(self) -> list[str]:
        return [f"backstop/{each.name}" for each in (*self.backstops, self.team_job) if each]

    @property
    def ids(self) -> list[str]:
        return [*(case.id for case in self.cases), *self.backstop_ids]


def make_plan(
    root: Path,
    only: Sequence[str] = (),
    team_job: TeamJob | None = None,
    base: str | None = None,
    workflow: str | None = None,
) -> Plan:
    try:
        repository = Repository(root)
    except UserError as error:  # with no settings, neither the cases nor the tests can be run as meant
        return Plan(Tree(root), problems=[error.problem])

    suite, shelf = repository.suite, repository.shelf
    plan = Plan(repository.tree, repository.config, team_job=team_job, problems=list(suite.problems))
    plan.backstops = repository.backstops if plan.config.backstop or not team_job else []
    plan.gaps = moves(repository, base, workflow) if base else []
    _choose(plan, suite.cases, only)

    if not plan.ids and not plan.problems:
        cause = "every case is waived" if plan.waived else "no evals and no tests were found"
        plan.problems.append(Problem(cause=f"Nothing to evaluate: {cause}", mend=_ADD_EVALS))
    elif not suite.cases and not suite.problems and not (plan.config.backstop or team_job):
        # Evals that were moved or deleted must not turn the gate into a plain test run unnoticed.
        plan.gaps.append(Gap(code="CONTEXT_GAP", reason=f"No evals were found. {_ADD_EVALS}"))
    if not plan.backstop_ids:
        plan.notes.append("No tests were found at the root, so there is no backstop.")
    if plan.config.fix.repair:
        plan.notes.append("This version offers no patches, so repair = true has no effect.")
    for name in plan.config.skills.keys() - shelf.names.values():
        plan.notes.append(f"[skills.{name}] in {FILE_NAME} names no skill.")
    return plan


def _choose(plan: Plan, cases: list[Case], only: Sequence[str]) -> None:
    ids = [*(case.id for case in cases), *plan.backstop_ids]
    for pattern in only:
        if not any(matches(id_, pattern) for id_ in ids):
            plan.problems.append(Problem(cause=f"--only {pattern} matches nothing", mend="See mergejudge list for ids"))
    for pattern in dict.fromkeys(pattern for waiver in plan.config.waive for pattern in waiver.cases):
        if not any(matches(case.id, pattern) for case in cases):
            plan.notes.append(f"The waiver {pattern} matches no case.")
    for case in cases:
        if waiver := plan.config.waiver_for(case.id):
            plan.waived.append(Waived(id=case.id, reason=waiver.reason))
        elif not only or any(matches(case.id, pattern) for pattern in only):
            plan.cases.append(case)
    if only and not plan.problems and not any(matches(id_, pattern) for id_ in plan.ids for pattern in only):
        plan.problems.append(Problem(cause="--only matches only waived cases", mend="Remove their waiver to run them"))
