"""Merges the run folders of shards into one, as if a single run had produced it."""

import shutil
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from mergejudge.core.errors import Problem
from mergejudge.core.text import some
from mergejudge.core.values import Outcome
from mergejudge.llm.usage import Usage
from mergejudge.results.case_result import CaseResult
from mergejudge.results.comparison import summed
from mergejudge.results.folder import Run, RunFolder, read_run
from mergejudge.results.manifest import LOG_FILE, Manifest, Setting, Spend, now, overall, still_open, with_skill_steps
from mergejudge.results.repair import PATCH_FILE
from mergejudge.results.shards import EMPTY_SHARD, Part, Shard
from mergejudge.results.weak_evidence import skills_that_never_passed
from mergejudge.run.finalize import write_manifest

T = TypeVar("T")
_NOT_CASE_FOLDERS = ("qa", "repair")


@dataclass(frozen=True)
class _ShardRun:
    path: Path
    shard: Shard
    manifest: Manifest
    steps: list[CaseResult]


def merge(paths: Sequence[Path], folder: RunFolder) -> tuple[Run, list[Path]]:
    """Returns the merged run, and the folders of the shards that it includes."""
    problems: list[Problem] = []
    runs = _matching(list(_read(paths, problems)), problems)
    steps = [step for run in runs for step in run.steps if step.id != EMPTY_SHARD]
    for step in steps:
        folder.append(step)
    best_repair = max(runs, key=_repair_rank, default=None)
    for run in runs:
        case_folders = [
            path.name for path in run.path.iterdir() if path.is_dir() and path.name not in _NOT_CASE_FOLDERS
        ]
        _copy(run.path, case_folders, folder)
    if best_repair:
        _copy(best_repair.path, ["repair", PATCH_FILE], folder)
    merged = write_manifest(folder, _manifest(runs, best_repair, folder, problems))
    return merged, [run.path for run in runs]


def run_folders(paths: Sequence[Path]) -> list[Path]:
    """Replaces a folder of run folders with those that it contains."""
    found = []
    for path in paths:
        logs = [] if (path / LOG_FILE).exists() else sorted(path.glob(f"*/{LOG_FILE}"))
        found += [log.parents[1] for log in logs] or [path]
    return found


def _read(paths: Sequence[Path], problems: list[Problem]) -> Iterator[_ShardRun]:
    for path in paths:
        run = read_run(path)
        if not run.manifest or ("INCOMPLETE_DATA" in run.verdict.codes and not run.manifest.problems):
            problems.append(Problem(cause=f"{path}: {run.verdict.reason.rstrip('.')}", fix="Run that shard again"))
        elif not run.manifest.shard:  # a shard that could not start records only why
            not_a_shard = Problem(cause=f"{path} is not a shard", fix="Merge only runs that were given --shard")
            problems += run.manifest.problems or [not_a_shard]
        else:
            yield _ShardRun(path, run.manifest.shard, run.manifest, run.steps)


def _matching(runs: list[_ShardRun], problems: list[Problem]) -> list[_ShardRun]:
    """Keeps one run for each shard, of the plan that most of them have. Reports the others, and missing shards."""
    if not runs:
        return []
    runs.sort(key=lambda run: run.shard.index)
    plan_counts = Counter(str(run.shard.plan) for run in runs)
    expected = max(runs, key=lambda run: plan_counts[str(run.shard.plan)]).shard
    kept: dict[int, _ShardRun] = {}
    for run in runs:
        shard = run.shard
        differences = [key for key in expected.plan | shard.plan if shard.plan.get(key) != expected.plan.get(key)]
        if differences:
            cause = f"Shard {shard} in {run.path} belongs to another run: it differs in {some(differences)}"
            problems.append(Problem(cause=cause, fix="Run all shards on one commit, with the same inputs"))
        elif shard.index in kept:
            cause = f"Shard {shard} is given twice, in {kept[shard.index].path} and {run.path}"
            problems.append(Problem(cause=cause, fix="Give each shard once"))
        else:
            kept[shard.index] = run
    missing = [str(Part(index=n, count=expected.count)) for n in range(1, expected.count + 1) if n not in kept]
    if missing:
        problems.insert(0, Problem(cause=f"Shard {some(missing, 10)} is missing", fix="Run it, and merge again"))
    return list(kept.values())


def _manifest(
    runs: list[_ShardRun], best_repair: _ShardRun | None, folder: RunFolder, problems: list[Problem]
) -> Manifest:
    manifests = [run.manifest for run in runs]
    steps = folder.steps
    subjects = {id_: subject for manifest in manifests for id_, subject in manifest.subjects.items()}
    affected = {skill for manifest in manifests for skill in manifest.affected}
    never_passed = skills_that_never_passed(steps, affected, subjects)
    proof = next(filter(None, (manifest.test_proof for manifest in manifests)), None)
    gaps = still_open(_unique([*(gap for manifest in manifests for gap in manifest.gaps), *never_passed]), proof)
    planned = with_skill_steps(_unique(id_ for run in runs for id_ in run.shard.whole), steps)
    lines: dict[str, dict[int, int]] = {}
    for manifest in manifests:
        for file, moved in manifest.head_lines.items():
            lines[file] = lines.get(file, {}) | moved
    whole = {
        "task_id": uuid.uuid4().hex,
        "recorded_at": now(),
        "outcome": overall(steps, gaps),
        "planned": planned,
        "step_count": len(steps),
        "passed": sum(step.outcome is Outcome.PASS for step in steps),
        "failed": sum(step.outcome is Outcome.FAIL for step in steps),
        "problems": _unique([*problems, *(problem for manifest in manifests for problem in manifest.problems)]),
        "log_sha256": folder.log_digest(),
    }
    if best_repair is None:
        return Manifest.model_validate({**whole, "commit": None})
    return manifests[0].model_copy(
        update={
            **whole,
            "shard": None,
            "gaps": gaps,
            "head_lines": lines,
            "started_at": min(manifest.started_at for manifest in manifests),
            "subjects": subjects,
            "test_proof": proof,
            "comparisons": summed(each for manifest in manifests for each in manifest.comparisons),
            "repair": best_repair.manifest.repair,
            "setting": _setting(runs),
            "spend": _spend([each for manifest in manifests for each in manifest.spend]),
            "cache_hits": sum(manifest.cache_hits for manifest in manifests),
            "duration_ms": max(manifest.duration_ms for manifest in manifests),
        }
    )


def _setting(runs: list[_ShardRun]) -> Setting:
    settings = [run.manifest.setting for run in runs]
    about_a_shard = {text for run in runs for text in (run.shard.name, run.shard.note)}
    return settings[0].model_copy(
        update={
            "agent": next((each.agent for each in settings if each.agent), None),
            "judge": next((each.judge for each in settings if each.judge), None),
            "only": [each for each in settings[0].only if each not in about_a_shard],
            "notes": _unique(note for each in settings for note in each.notes if note not in about_a_shard),
        }
    )


def _spend(spends: list[Spend]) -> list[Spend]:
    def total(own: list[Spend]) -> Spend:
        costs = [each.cost_usd for each in own if each.cost_usd is not None]
        return Spend(
            model=own[0].model,
            calls=sum(each.calls for each in own),
            usage=sum((each.usage for each in own), Usage()),
            cost_usd=sum(costs) if len(costs) == len(own) else None,
            errors=sorted({error for each in own for error in each.errors}),
        )

    models = _unique(each.model for each in spends)
    return [total([each for each in spends if each.model == model]) for model in models]


def _repair_rank(run: _ShardRun) -> int:
    """Only one patch can be offered: the one that fixes most cases."""
    repair = run.manifest.repair
    if repair is None:
        return -1
    return len(repair.offer.fixed) if repair.offer else 0


def _copy(source: Path, names: list[str], folder: RunFolder) -> None:
    def links(place: str, entries: list[str]) -> list[str]:
        return [name for name in entries if Path(place, name).is_symlink()]

    for name in names:
        path = source / name
        if path.is_symlink():
            continue
        if path.is_dir():
            shutil.copytree(path, folder.path / name, ignore=links, dirs_exist_ok=True)
        elif path.is_file():
            shutil.copyfile(path, folder.path / name)


def _unique(items: Iterable[T]) -> list[T]:
    return list({repr(item): item for item in items}.values())
