"""Writes the manifest of a run that has ended, whether it finished, was interrupted or never started."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from mergejudge.core.errors import Problem
from mergejudge.core.git import commit_of, parents_of, prefix_of
from mergejudge.core.values import Healed, Outcome
from mergejudge.results import benchmark
from mergejudge.results.case_result import CaseResult
from mergejudge.results.comparison import summed
from mergejudge.results.folder import Run, RunFolder
from mergejudge.results.goal import Derived
from mergejudge.results.manifest import (
    HEALED,
    Gap,
    Manifest,
    Setting,
    Spend,
    now,
    overall,
    still_open,
    with_skill_steps,
)
from mergejudge.results.repair import Repair
from mergejudge.results.shards import Shard
from mergejudge.results.weak_evidence import (
    NEEDED_A_RETRY,
    SMALL_JUDGE,
    rests_on_a_small_judge,
    skills_that_never_passed,
)
from mergejudge.run.head_lines import head_lines
from mergejudge.run.plan import Plan

_ONLY_ADDED_CHECKS = (
    "All checks in this run come from the change itself, so they cannot prove it. Add tests, or merge the checks first"
)


@dataclass
class RunMetadata:
    """What a run collects besides its cases' results."""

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
    steps = folder.steps
    root = plan.tree.source
    findings = plan.findings
    commit = plan.tree.commit or commit_of(root)  # a run may end before it has its snapshot
    subjects = _Fingerprints(plan)
    gaps = still_open(findings.gaps, folder.test_proof) + folder.gaps
    gaps += [
        Gap(code=HEALED, step=step.id, reason=NEEDED_A_RETRY, fingerprint=subjects.of(step))
        for step in steps
        if step.healed and setting.healed is Healed.YELLOW
    ]
    gaps += [
        Gap(code=Outcome.GAP, step=step.id, reason=SMALL_JUDGE, fingerprint=subjects.of(step))
        for step in filter(rests_on_a_small_judge, steps)
    ]
    tolerated = {step.id: subjects.of(step) for step in steps if step.outcome is Outcome.TOLERATED}
    if metadata.shard is None or metadata.shard.count == 1:  # another shard may hold a case that passes
        gaps += skills_that_never_passed(steps, findings.affected, tolerated)
    if steps and findings.added_by_change and findings.added_by_change.issuperset(plan.whole_ids):
        gaps.append(Gap(code=Outcome.GAP, reason=_ONLY_ADDED_CHECKS, fingerprint=subjects.of(steps[0])))
    outcome = overall(steps, gaps)
    parents = parents_of(root, commit or "HEAD")
    lines = {}
    if len(parents) > 1 and not cut_short:
        lines = head_lines(plan.tree, parents[1], [*steps, *metadata.advice], gaps)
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
        head_lines=lines,
        planned=with_skill_steps(plan.ids, steps),
        step_count=len(steps),
        passed=sum(step.outcome is Outcome.PASS for step in steps),
        failed=sum(step.outcome is Outcome.FAIL for step in steps),
        gaps=gaps,
        subjects={step.id: subjects.of(step) for step in unproven} | tolerated,
        problems=[cut_short, *findings.problems] if cut_short else findings.problems,
        waived=findings.waived,
        affected=findings.affected,
        unaffected=findings.unaffected,
        not_evaluated=findings.not_evaluated,
        on_base_too=sorted(findings.on_base_too),
        shard=metadata.shard,
        cache_hits=metadata.cache_hits,
        own_checks=sorted(findings.added_by_change),
        derived=metadata.derived,
        advice=metadata.advice,
        test_proof=folder.test_proof,
        comparisons=summed(folder.comparisons),
        repair=metadata.repair,
        log_sha256=folder.log_digest(),
        setting=setting.model_copy(update={"notes": [*setting.notes, *metadata.notes]}),
        spend=list(spend),
        duration_ms=round((datetime.now(UTC) - datetime.fromisoformat(metadata.started_at)).total_seconds() * 1000),
    )
    return write_manifest(folder, manifest)


def finalize_unstarted(folder: RunFolder, problems: Sequence[Problem], setting: Setting) -> Run:
    """For a run that could not start, so that its reports can say why."""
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
    return write_manifest(folder, manifest)


def write_manifest(folder: RunFolder, manifest: Manifest) -> Run:
    run = folder.finalize(manifest)
    for skill, content in benchmark.benchmarks(run.steps, manifest.setting.agent or "agent"):
        folder.write(f"{folder.place_of(skill)}/{benchmark.FILE}", content)
    return run


class _Fingerprints:
    """Fingerprints what each result depends on: its case's content, or else every file. Acceptances are bound to it."""

    def __init__(self, plan: Plan) -> None:
        self._cases = {case.id: case for case in plan.cases}
        self._tree = plan.tree

    def of(self, result: CaseResult) -> str:
        case = self._cases.get(result.id)
        return (case.content_fingerprint() if case else None) or self._tree.digest()
