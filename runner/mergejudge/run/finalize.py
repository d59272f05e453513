"""The manifest of a run that has ended, in whatever way."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import SequenceMatcher
from functools import cache

from mergejudge.cases.case import Case
from mergejudge.core.errors import Problem
from mergejudge.core.git import ask_git, commit_of, parents_of, prefix_of
from mergejudge.core.text import fingerprint
from mergejudge.core.values import Healed, Outcome
from mergejudge.interop.eval_banana import write_report
from mergejudge.interop.loopy_loop import write_signals
from mergejudge.repo.tree import Tree, content_id
from mergejudge.results import benchmark
from mergejudge.results.case_result import BackstopResult, CaseResult
from mergejudge.results.folder import Run, RunFolder
from mergejudge.results.goal import Derived
from mergejudge.results.manifest import HEALED, Gap, Manifest, Setting, Spend, now, overall
from mergejudge.results.repair import Repair
from mergejudge.results.shards import Shard
from mergejudge.results.weak_evidence import SMALL_JUDGE, rests_on_a_small_judge, skills_that_never_passed
from mergejudge.run.plan import Plan

MAX_MAPPED_LINES = 10_000


_ONLY_OWN = "Checks that come from the change itself prove nothing alone. Add tests, or merge the checks first"


@dataclass
class RunMetadata:
    """What a run comes by beside its steps."""

    started_at: str
    notes: list[str] = field(default_factory=list)
    derived: Derived | None = None
    advice: list[CaseResult] = field(default_factory=list)
    repair: Repair | None = None
    shard: Shard | None = None
    cache_hits: int = 0


def finalize(
    folder: RunFolder,
    plan: Plan,
    setting: Setting,
    spend: Sequence[Spend],
    metadata: RunMetadata,
    cut_short: Problem | None,
) -> Run:
    steps, root = folder.steps, plan.tree.source
    commit = plan.tree.commit or commit_of(root)  # a run may end before it has its snapshot
    subjects = _Subjects(plan)
    gaps = plan.gaps + [
        Gap(code=HEALED, step=step.id, reason="passed only after a critique", fingerprint=subjects.of(step))
        for step in steps
        if step.healed and setting.healed is Healed.YELLOW
    ]
    gaps += [
        Gap(code=Outcome.GAP, step=step.id, reason=SMALL_JUDGE, fingerprint=subjects.of(step))
        for step in filter(rests_on_a_small_judge, steps)
    ]
    tolerated = {step.id: subjects.of(step) for step in steps if step.outcome is Outcome.TOLERATED}
    if metadata.shard is None or metadata.shard.count == 1:  # another shard may hold a case that passes
        gaps += skills_that_never_passed(steps, plan.affected, tolerated)
    if steps and plan.own_checks and plan.own_checks.issuperset(plan.whole_ids):
        gaps.append(Gap(code=Outcome.GAP, reason=_ONLY_OWN, fingerprint=subjects.of(steps[0])))
    outcome, parents = overall(steps, gaps), parents_of(root, commit or "HEAD")
    acceptable = outcome == "yellow" and not cut_short
    unproven = [step for step in steps if acceptable and not step.outcome.opens_the_gate]
    manifest = Manifest(
        task_id=uuid.uuid4().hex,
        started_at=metadata.started_at,
        recorded_at=now(),
        outcome=outcome,
        commit=commit,
        parents=parents,
        prefix=prefix_of(root),
        head_lines=_head_lines(plan.tree, parents[1], [*steps, *metadata.advice], gaps)
        if parents[1:] and not cut_short
        else {},
        planned=plan.ids,
        step_count=len(steps),
        passed=sum(step.outcome is Outcome.PASS for step in steps),
        failed=sum(step.outcome is Outcome.FAIL for step in steps),
        gaps=gaps,
        subjects={step.id: subjects.of(step) for step in unproven} | tolerated,
        problems=[cut_short, *plan.problems] if cut_short else plan.problems,
        waived=plan.waived,
        affected=plan.affected,
        unaffected=plan.unaffected,
        not_evaluated=plan.not_evaluated,
        shard=metadata.shard,
        cache_hits=metadata.cache_hits,
        own_checks=sorted(plan.own_checks),
        derived=metadata.derived,
        advice=metadata.advice,
        repair=metadata.repair,
        log_sha256=folder.log_digest(),
        setting=setting.model_copy(update={"notes": [*setting.notes, *metadata.notes]}),
        spend=list(spend),
        duration_ms=round((datetime.now(UTC) - datetime.fromisoformat(metadata.started_at)).total_seconds() * 1000),
    )
    run = conclude(folder, manifest)
    write_report(folder, run, plan.cases, root)
    return run


def finalize_unstarted(folder: RunFolder, problems: Sequence[Problem], setting: Setting) -> Run:
    """For a run that was refused, so that its reports can say why."""
    manifest = Manifest(
        task_id=uuid.uuid4().hex,
        recorded_at=now(),
        outcome="yellow",
        commit=None,
        planned=[],
        step_count=0,
        passed=0,
        failed=0,
        problems=list(problems),
        log_sha256=folder.log_digest(),
        setting=setting,
    )
    return conclude(folder, manifest)


def conclude(folder: RunFolder, manifest: Manifest) -> Run:
    write_signals(folder, run := folder.finalize(manifest))
    for skill, content in benchmark.benchmarks(run.steps, manifest.setting.agent or "agent"):
        folder.write(f"{folder.place_of(skill)}/{benchmark.FILE}", content)
    return run


class _Subjects:
    """What a step is about: for a task its case, inputs and skill; for anything else, the whole tree."""

    def __init__(self, plan: Plan) -> None:
        self._cases = {case.id: case for case in plan.cases}
        self._tree_digest, self._identify = cache(plan.tree.digest), cache(content_id)
        self._skills: dict[str, str] = {}

    def of(self, step: CaseResult) -> str:
        case = self._cases.get(step.id)
        return (
            self._of_case(case) if case and (case.prompt or case.written) and case.is_an_agents else self._tree_digest()
        )

    def _of_case(self, case: Case) -> str:
        if case.group not in self._skills:
            files = {name: self._identify(path) for name, path in (case.skill.files if case.skill else {}).items()}
            self._skills[case.group] = fingerprint(files)
        inputs = {found.path: self._identify(found.source) for found in case.inputs}
        assertions = sorted(each.model_dump_json(exclude={"line"}) for each in case.assertions)
        asked = [case.prompt, case.replies, case.expected_output, assertions, case.written]
        return fingerprint([asked, inputs, self._skills[case.group]])


def _head_lines(tree: Tree, head: str, steps: Sequence[CaseResult], gaps: Sequence[Gap]) -> dict[str, dict[int, int]]:
    """Annotations go on the head, but a test merge also has the lines that the base gained meanwhile."""
    named: dict[str, set[int]] = {}
    for file, line in [*((gap.file, gap.line) for gap in gaps), *(place for step in steps for place in _places(step))]:
        if file and line:
            named.setdefault(file, set()).add(line)
    found = {}
    for file, lines in named.items():
        merged, own = tree.text(file).splitlines(), ask_git(tree.source, "cat-file", "blob", f"{head}:./{file}")
        if own is not None and merged != own.splitlines() and len(merged) <= MAX_MAPPED_LINES:
            blocks = SequenceMatcher(None, merged, own.splitlines()).get_matching_blocks()
            moved = {at + n + 1: to + n + 1 for at, to, size in blocks for n in range(size)}
            found[file] = {line: moved.get(line, 1) for line in lines}
    return found


def _places(step: CaseResult) -> list[tuple[str | None, int | None]]:
    cited = step.result.places.values() if isinstance(step.result, BackstopResult) else ()
    lines = [grade.line for grade in step.failures] + ([] if step.outcome is Outcome.PASS else [step.line])
    places = [*cited, *(grade.place for grade in step.failures if grade.place)]
    return [*((step.file, line) for line in lines), *((place.file, place.line) for place in places)]
