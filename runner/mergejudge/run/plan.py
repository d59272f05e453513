"""What a run will do, settled before anything is spent."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mergejudge.backstop.kind import TeamJob
from mergejudge.backstop.runners import new_suites, unrun_suites
from mergejudge.cases.base_branch import Base
from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.core.config import FILE_NAME, Backstop, Config, GateConfig, matches, shares_a_tag
from mergejudge.core.errors import Problem, UserError
from mergejudge.core.text import count, encodable, fingerprint, some
from mergejudge.core.values import FromPull, Outcome
from mergejudge.evals.affected import Reach
from mergejudge.evals.loading import unloadable_skills
from mergejudge.guard.compare import compare
from mergejudge.repo.diff import Diff
from mergejudge.repo.tree import Tree, is_pointer
from mergejudge.repo.unfetched import not_checked_out, only_pointers
from mergejudge.results.case_result import CaseResult
from mergejudge.results.manifest import Gap, Waived
from mergejudge.results.shards import EMPTY_SHARD, Part
from mergejudge.run.shards import deal
from mergejudge.scenarios.reader import with_prerequisites
from mergejudge.skills.submodules import not_excluded, with_cases

UNAFFECTED = "scope:unaffected"
NOTHING_TO_RUN = "scope:nothing-to-run"
SUBMODULES, LFS = "scope:submodules", "scope:lfs"
_ADD_EVALS = "Write evals/evals.json beside a SKILL.md or checks in eval_checks/, or name a [[backstop]]"


@dataclass(frozen=True)
class Scope:
    """What the command line says about the plan."""

    only: Sequence[str] = ()
    tags: Sequence[str] = ()
    check_dir: str | None = None
    team_job: TeamJob | None = None
    base: str | None = None
    workflow: str | None = None
    from_pull: FromPull = FromPull.OFF
    everything: bool = False  # also what the change cannot affect
    trials: int | None = None
    shard: Part | None = None
    players: Sequence[str] = ()  # where there are several agents
    job: str | None = None  # in the workflow
    skill: str | None = None  # the folder of the only one that runs, with no checks and no tests

    @property
    def filters(self) -> list[str]:
        return [*self.only, *(f"tag {tag}" for tag in self.tags), *["one skill"] * (self.skill is not None)]


@dataclass
class Plan:
    tree: Tree
    repository: Repository | None = None
    cases: list[Case] = field(default_factory=list)
    backstops: list[Backstop] = field(default_factory=list)
    team_job: TeamJob | None = None
    diff: Diff | None = None
    own_checks: set[str] = field(default_factory=set)  # brought by the change itself
    waived: list[Waived] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gate: GateConfig = field(default_factory=GateConfig)
    base: Base | None = None
    affected: dict[str, str] = field(default_factory=dict)  # skill -> why
    unaffected: list[str] = field(default_factory=list)  # skills, and files of no skill
    not_evaluated: list[str] = field(default_factory=list)  # changed skills that have no case
    always_compared: set[str] = field(default_factory=set)  # cases that run though nothing of theirs changed
    findings: list[CaseResult] = field(default_factory=list)  # steps that the plan itself settles
    of_all_shards: list[str] = field(default_factory=list)
    players: Sequence[str] = ()

    @property
    def config(self) -> Config:
        return self.repository.config if self.repository else Config()

    @property
    def backstop_ids(self) -> list[str]:
        return [f"backstop/{each.name}" for each in (*self.backstops, self.team_job) if each]

    @property
    def ids(self) -> list[str]:
        return [*(each.id for each in self.findings), *(case.id for case in self.cases), *self.backstop_ids]

    @property
    def whole_ids(self) -> list[str]:
        return [id_ for id_ in dict.fromkeys([*self.of_all_shards, *self.ids]) if id_ != EMPTY_SHARD]

    def gate_for(self, case: Case) -> GateConfig:
        """Even in strict mode, a case that the change leaves alone fails only if it got worse."""
        return (
            self.gate.model_copy(update={"mode": "regression"}) if case.shared_id in self.always_compared else self.gate
        )

    def for_each_player(self, cases: Iterable[Case]) -> list[Case]:
        return [
            case.model_copy(update={"id": f"{case.id}@{player}", "player": player}) if player else case
            for case in cases
            for player in (self.players if self.players and case.is_an_agents and not case.gap else [""])
        ]


def make_plan(tree: Tree, scope: Scope, scratch: Path) -> Plan:
    """The base is copied into `scratch`."""
    team_job = scope.team_job
    try:
        repository = Repository(tree, scope.check_dir)
    except UserError as error:  # with no settings, neither the cases nor the tests can be run as meant
        _block_pointers(plan := Plan(tree, problems=[error.problem]))
        return plan

    suite = repository.suite
    plan = Plan(tree, repository, team_job=team_job, problems=list(suite.problems), notes=list(suite.notes))
    plan.players = scope.players
    plan.backstops = repository.backstops if plan.config.backstop or not team_job else []
    plan.gate = plan.config.gate.model_copy(update={"trials": scope.trials or plan.config.gate.trials})
    plan.gaps += [_gap(tree, reason) for reason in suite.gaps]
    _choose(plan, repository, scope)
    if scope.skill is not None:
        return _of_one_skill(plan, repository, scope.skill)
    _block_pointers(plan)
    _add_missing_submodules(plan, repository, scope)
    if scope.base:
        is_read = scope.from_pull is not FromPull.OFF or any(case.check for case in plan.cases)
        compared = compare(
            repository, scope.base, scope.workflow, scope.job, scratch, with_diff=is_read, has_team_job=bool(team_job)
        )
        plan.gaps += compared.moves
        plan.diff, plan.own_checks, plan.base = compared.diff, set(compared.new_checks), compared.base

    is_gated = suite.cases or suite.problems or plan.config.backstop or team_job
    if not plan.ids and not plan.problems and scope.from_pull is not FromPull.GATE:
        cause = "every case is set aside" if suite.cases else "no evals and no tests were found"
        if plan.base:  # the pull request that installs the gate must be one that a maintainer can accept
            plan.findings.append(_finding(NOTHING_TO_RUN, f"{cause}. {_ADD_EVALS}", Outcome.GAP))
        else:
            plan.problems.append(Problem(cause=f"Nothing to evaluate: {cause}", fix=_ADD_EVALS))
    elif not (is_gated or plan.findings) and scope.from_pull is FromPull.OFF:
        # Evals that were moved or deleted must not turn the gate into a plain test run unnoticed.
        plan.gaps.append(Gap(code="CONTEXT_GAP", reason=f"No evals were found. {_ADD_EVALS}"))
    if not team_job:
        _add_new_suites(plan, repository)
    if not plan.backstop_ids:
        plan.notes.append("No tests were found at the root, so there is no backstop.")
    for name in sorted(plan.config.skills.keys() - set(repository.footprints.names.values())):
        plan.notes.append(f"[skills.{name}] in {FILE_NAME} names no skill.")
    for name, settings in plan.config.skills.items():
        if unmatched := repository.footprints.unmatched(settings.depends_on):
            plan.notes.append(f"depends_on of {name} matches no file: {some(unmatched)}.")
    broken, already_broken = unloadable_skills(repository, plan.base.repository if plan.base else None)
    plan.findings += [step for step in broken if not scope.only or any(matches(step.id, each) for each in scope.only)]
    if plan.base:
        reach = Reach(plan.base, repository)
        _describe_reach(plan, repository, reach, already_broken)
        if not scope.everything and not scope.only:
            _narrow(plan, reach)
    plan.cases = plan.for_each_player(plan.cases)
    if scope.shard:
        _take_shard(plan, repository, scope.shard)
    return plan


def _choose(plan: Plan, repository: Repository, scope: Scope) -> None:
    cases, only = repository.suite.cases, scope.only
    ids, checks = [*(case.id for case in cases), *plan.backstop_ids], [case.check for case in cases if case.check]
    if scope.check_dir and not (checks or plan.problems or repository.tree.submodules_at(scope.check_dir)):
        plan.problems.append(
            Problem(cause=f"--check-dir {scope.check_dir} holds no check", fix="Name it from the root")
        )
    for tag in scope.tags:
        if not any(shares_a_tag(check.tags, [tag]) for check in checks):
            plan.problems.append(Problem(cause=f"--tag {tag} matches no check", fix="See mergejudge list for tags"))
    if left_out := [case.id for case in cases if not repository.is_chosen(case)]:
        plan.notes.append(f"[checks] in {FILE_NAME} leaves out {len(left_out)} of {len(checks)}: {some(left_out)}.")
        if len(left_out) == len(checks):
            plan.gaps.append(Gap(code="CONTEXT_GAP", reason=f"[checks] in {FILE_NAME} chooses no check"))
    for pattern in only:
        if not any(matches(id_, pattern) for id_ in ids):
            plan.problems.append(Problem(cause=f"--only {pattern} matches nothing", fix="See mergejudge list for ids"))
    for pattern in dict.fromkeys(pattern for waiver in plan.config.waive for pattern in waiver.cases):
        if not any(matches(id_, pattern) for id_ in (*ids, *(f"backstop/{s.name}" for s in repository.detected))):
            plan.notes.append(f"The waiver {pattern} matches no case.")
    asked = (case.id for case in cases if not only or any(matches(case.id, pattern) for pattern in only))
    wanted = {case.id for case in with_prerequisites(asked, cases)}
    for case in filter(repository.is_chosen, cases):
        if case.check and scope.tags and not shares_a_tag(case.check.tags, scope.tags):
            continue
        if waiver := plan.config.waiver_for(case.id):
            plan.waived.append(Waived(id=case.id, reason=waiver.reason))
        elif case.id in wanted:
            plan.cases.append(case)
    if only and not plan.problems and not any(matches(id_, pattern) for id_ in plan.ids for pattern in only):
        plan.problems.append(Problem(cause="--only matches only cases that are set aside", fix=f"See {FILE_NAME}"))


def _block_pointers(plan: Plan) -> None:
    """A file that was not fetched is no mistake in it."""
    tree = plan.tree
    unfetched = {each.file for each in plan.problems if each.file and is_pointer(tree.root / each.file)}
    plan.problems = [each for each in plan.problems if each.file not in unfetched]
    if unfetched:
        plan.findings.append(_finding(LFS, only_pointers(sorted(unfetched)), Outcome.BLOCKED))


def _add_missing_submodules(plan: Plan, repository: Repository, scope: Scope) -> None:
    missing = sorted(plan.tree.missing_submodules)
    named = plan.tree.submodules_at(scope.check_dir) if scope.check_dir else []
    # A run of everything cannot leave one unread on a guess. A change cannot affect one that it does not move.
    suspects = (with_cases if scope.base and not scope.everything else not_excluded)(repository.skills)
    unread = sorted({*suspects, *named}) if plan.ids or plan.problems else missing
    if unread and not scope.only:
        plan.findings.append(
            _finding(SUBMODULES, f"skills or checks may go unread, since {not_checked_out(unread)}", Outcome.GAP)
        )
    if others := [path for path in missing if scope.only or path not in unread]:
        plan.notes.append(encodable(f"Not checked out, and so not searched for skills or checks: {some(others, 10)}."))


def _add_new_suites(plan: Plan, head: Repository) -> None:
    added = new_suites(plan.base.repository if plan.base else None, head)
    plan.backstops = [*plan.backstops, *added]
    for suite in unrun_suites(head):
        unnamed = f"No [[backstop]] in {FILE_NAME} names the {suite.name} suite"
        if not any(each.run == suite.run for each in added):
            plan.notes.append(f"{unnamed}, so it was not run.")
        elif plan.base:  # once this is merged, the suite would look left out on purpose
            plan.gaps.append(Gap(code=Outcome.GAP, reason=f"{unnamed}, which is new. Add one to keep it running"))
        else:
            plan.notes.append(f"{unnamed}, so it ran as detected. To leave it out, waive backstop/{suite.name}.")


def _of_one_skill(plan: Plan, repository: Repository, folder: str) -> Plan:
    homes, own = repository.suite.homes, {case.id for case in repository.suite.cases if case.home == folder}
    plan.cases = plan.for_each_player(case for case in plan.cases if case.id in own)
    plan.problems = [each for each in plan.problems if each.file is None or homes.get(each.file) == folder]
    broken, _ = unloadable_skills(repository, None)
    plan.findings = [step for step in broken if posixpath.dirname(step.file or "") == folder]
    _block_pointers(plan)
    plan.backstops, plan.gaps, plan.waived = [], [], [each for each in plan.waived if each.id in own]
    if not (plan.cases or plan.problems or LFS in plan.ids):
        plan.problems.append(
            Problem(cause="Nothing to evaluate: the skill has no cases", fix="Run mergejudge init here")
        )
    return plan


def _describe_reach(plan: Plan, head: Repository, reach: Reach, already_broken: list[CaseResult]) -> None:
    plan.affected = reach.affected(plan.cases)
    evaluated = {case.home for case in head.gating} | {head.suite.homes.get(p.file or "") for p in plan.problems}
    others = (folder for folder in head.skills.folders if folder not in evaluated)
    plan.not_evaluated = [head.skills.names[folder] for folder in others if reach.is_edited(folder)]
    for step in already_broken:
        if reach.is_edited(posixpath.dirname(step.file or "")):
            plan.notes.append(f"Warning, not from this change: {step.file}: {step.reason}")


def _narrow(plan: Plan, reach: Reach) -> None:
    skipped = {case.id: case.group for case in plan.cases if not reach.why_it_runs(case)}
    plan.cases = [case for case in plan.cases if case.id not in skipped]
    plan.always_compared = {case.id for case in plan.cases if reach.leaves_alone(case)}
    plan.unaffected = list(dict.fromkeys(skipped.values()))
    if skipped:
        plan.notes.append(
            f"Skipped {count(len(skipped), 'case')}, of {some(plan.unaffected, 20)}: "
            "the change touches none of their files, inputs or settings."
        )
    old = [problem for problem in plan.problems if reach.predates(problem)]
    plan.problems = [problem for problem in plan.problems if problem not in old]
    for problem in old:
        if reach.is_out_of_reach(problem):
            plan.notes.append(f"Warning, not from this change: {problem}")
        else:
            plan.gaps.append(_gap(plan.tree, f"It cannot be read on the base either: {problem}"))
    if (skipped or old) and not any(case.is_an_agents for case in plan.cases) and not plan.findings:
        plan.findings.append(_finding(UNAFFECTED, "the change affects no skill whose evals can be run"))


def _take_shard(plan: Plan, repository: Repository, part: Part) -> None:
    plan.of_all_shards, shards = plan.ids, deal(repository.suite.cases, part.count)
    plan.cases = [case for case in plan.cases if shards[case.shared_id] == part.index]
    if part.index > 1:
        plan.backstops, plan.team_job, plan.findings = [], None, []
    if not plan.ids:
        plan.findings.append(_finding(EMPTY_SHARD, f"no case falls to shard {part}"))


def _gap(tree: Tree, reason: str) -> Gap:
    """About cases that did not run, so an acceptance of it holds for these very files alone."""
    return Gap(code=Outcome.GAP, reason=reason, fingerprint=fingerprint([reason, tree.digest()]))


def _finding(id_: str, reason: str, outcome: Outcome = Outcome.PASS) -> CaseResult:
    return CaseResult(id=id_, outcome=outcome, reason=reason, surface="scope")
