"""The shards of a run, put together as if one run had made them all."""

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
from mergejudge.results.folder import Run, RunFolder, read_run
from mergejudge.results.manifest import LOG_FILE, Manifest, Setting, Spend, now, overall
from mergejudge.results.repair import PATCH_FILE
from mergejudge.results.shards import EMPTY_SHARD, Part, Shard
from mergejudge.results.weak_evidence import skills_that_never_passed
from mergejudge.run.finalize import conclude

T = TypeVar("T")
_NOT_OF_CASES = ("qa", "repair")


@dataclass(frozen=True)
class _Piece:
    path: Path
    shard: Shard
    manifest: Manifest
    steps: list[CaseResult]


def merge(paths: Sequence[Path], folder: RunFolder) -> tuple[Run, list[Path]]:
    """Also returns the shards that went into the run."""
    problems: list[Problem] = []
    pieces = _matching(list(_read(paths, problems)), problems)
    steps = [step for piece in pieces for step in piece.steps if step.id != EMPTY_SHARD]
    for step in steps:
        folder.append(step)
    mender = max(pieces, key=_patch_worth, default=None)
    for piece in pieces:
        of_cases = [path.name for path in piece.path.iterdir() if path.is_dir() and path.name not in _NOT_OF_CASES]
        _copy(piece.path, of_cases, folder)
    if mender:
        _copy(mender.path, ["repair", PATCH_FILE], folder)
    return conclude(folder, _manifest(pieces, mender, folder, problems)), [piece.path for piece in pieces]


def run_folders(paths: Sequence[Path]) -> list[Path]:
    """A folder of run folders stands for them all."""
    inner = ([] if (path / LOG_FILE).exists() else sorted(path.glob(f"*/{LOG_FILE}")) for path in paths)
    return [
        each for path, logs in zip(paths, inner, strict=True) for each in [log.parents[1] for log in logs] or [path]
    ]


def _read(paths: Sequence[Path], problems: list[Problem]) -> Iterator[_Piece]:
    for path in paths:
        run = read_run(path)
        if not run.manifest or ("INCOMPLETE_DATA" in run.verdict.codes and not run.manifest.problems):
            problems.append(Problem(cause=f"{path}: {run.verdict.reason.rstrip('.')}", fix="Run that shard again"))
        elif not run.manifest.shard:  # a shard that was refused has only the reason for that
            whole = Problem(cause=f"{path} is no shard", fix="Merge only runs that were given --shard")
            problems += run.manifest.problems or [whole]
        else:
            yield _Piece(path, run.manifest.shard, run.manifest, run.steps)


def _matching(found: list[_Piece], problems: list[Problem]) -> list[_Piece]:
    """One of each shard of the run that most of them belong to."""
    if not found:
        return []
    found.sort(key=lambda piece: piece.shard.index)
    kinds = Counter(str(piece.shard.plan) for piece in found)
    model = max(found, key=lambda piece: kinds[str(piece.shard.plan)]).shard
    kept: dict[int, _Piece] = {}
    for piece in found:
        shard = piece.shard
        if other := [name for name in {**model.plan, **shard.plan} if shard.plan.get(name) != model.plan.get(name)]:
            cause = f"Shard {shard} in {piece.path} is of another run: it differs in {some(other)}"
            problems.append(Problem(cause=cause, fix="Run all shards on one commit, with the same inputs"))
        elif (first := kept.setdefault(shard.index, piece)) is not piece:
            cause = f"Shard {shard} is given twice, in {first.path} and {piece.path}"
            problems.append(Problem(cause=cause, fix="Give each once"))
    absent = [str(Part(index=n, count=model.count)) for n in range(1, model.count + 1) if n not in kept]
    if absent:
        problems.insert(0, Problem(cause=f"Shard {some(absent, 10)} is missing", fix="Run it, and merge again"))
    return list(kept.values())


def _manifest(pieces: list[_Piece], mender: _Piece | None, folder: RunFolder, problems: list[Problem]) -> Manifest:
    parts, steps = [piece.manifest for piece in pieces], folder.steps
    subjects = {id_: subject for part in parts for id_, subject in part.subjects.items()}
    never_passed = skills_that_never_passed(steps, {name for part in parts for name in part.affected}, subjects)
    gaps = _once([*(gap for part in parts for gap in part.gaps), *never_passed])
    planned = _once(id_ for piece in pieces for id_ in piece.shard.whole)
    lines: dict[str, dict[int, int]] = {}
    for file, moved in (each for part in parts for each in part.head_lines.items()):
        lines[file] = lines.get(file, {}) | moved
    whole = {
        "task_id": uuid.uuid4().hex,
        "recorded_at": now(),
        "outcome": overall(steps, gaps),
        "planned": planned,
        "step_count": len(steps),
        "passed": sum(step.outcome is Outcome.PASS for step in steps),
        "failed": sum(step.outcome is Outcome.FAIL for step in steps),
        "problems": _once([*problems, *(problem for part in parts for problem in part.problems)]),
        "log_sha256": folder.log_digest(),
    }
    if mender is None:
        return Manifest.model_validate({**whole, "commit": None})
    return parts[0].model_copy(
        update={
            **whole,
            "shard": None,
            "gaps": gaps,
            "head_lines": lines,
            "started_at": min(part.started_at for part in parts),
            "subjects": subjects,
            "repair": mender.manifest.repair,
            "setting": _setting(pieces),
            "spend": _spend([each for part in parts for each in part.spend]),
            "cache_hits": sum(part.cache_hits for part in parts),
            "duration_ms": max(part.duration_ms for part in parts),
        }
    )


def _setting(pieces: list[_Piece]) -> Setting:
    settings = [piece.manifest.setting for piece in pieces]
    own = {text for piece in pieces for text in (piece.shard.name, piece.shard.note)}
    return settings[0].model_copy(
        update={
            "agent": next((each.agent for each in settings if each.agent), None),
            "judge": next((each.judge for each in settings if each.judge), None),
            "only": [each for each in settings[0].only if each not in own],
            "notes": _once(note for each in settings for note in each.notes if note not in own),
        }
    )


def _spend(parts: list[Spend]) -> list[Spend]:
    def total(own: list[Spend]) -> Spend:
        costs = [each.cost_usd for each in own if each.cost_usd is not None]
        return Spend(
            model=own[0].model,
            calls=sum(each.calls for each in own),
            usage=sum((each.usage for each in own), Usage()),
            cost_usd=sum(costs) if len(costs) == len(own) else None,
            errors=sorted({error for each in own for error in each.errors}),
        )

    return [total([each for each in parts if each.model == name]) for name in _once(each.model for each in parts)]


def _patch_worth(piece: _Piece) -> int:
    repair = piece.manifest.repair
    return -1 if repair is None else len(repair.offer.fixed) if repair.offer else 0


def _copy(source: Path, names: list[str], folder: RunFolder) -> None:
    def links(place: str, entries: list[str]) -> list[str]:
        return [name for name in entries if Path(place, name).is_symlink()]

    for name in names:
        if (path := source / name).is_dir() and not path.is_symlink():
            shutil.copytree(path, folder.path / name, ignore=links, dirs_exist_ok=True)
        elif path.is_file() and not path.is_symlink():
            shutil.copyfile(path, folder.path / name)


def _once(items: Iterable[T]) -> list[T]:
    return list({repr(item): item for item in items}.values())
