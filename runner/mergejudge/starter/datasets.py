"""Finds files that look like labelled datasets, so that init can suggest a suite."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from mergejudge.backstop.proof.ownership import own_files
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.errors import UserError
from mergejudge.core.text import plain_key
from mergejudge.suites.tables import plain, read_records

MIN_ROWS = 10
MAX_TRIED = 200
MAX_SUGGESTED = 3
_LABELS = ("label", "expected", "expected_output", "ideal", "answer", "ground_truth", "target", "category", "intent")
_NOT_INPUTS = ("", "id", "tag", "tags", "critical", *_LABELS)


@dataclass(frozen=True)
class Dataset:
    name: str
    file: str
    inputs: list[str]
    label: str


def likely_datasets(snapshot: Snapshot) -> list[Dataset]:
    files = sorted(path for path in own_files(snapshot) if path.lower().endswith((".csv", ".tsv", ".jsonl")))
    return [found for file in files[:MAX_TRIED] for found in _as_a_dataset(file, snapshot)][:MAX_SUGGESTED]


def _as_a_dataset(file: str, snapshot: Snapshot) -> Iterator[Dataset]:
    tree = snapshot.tree
    if tree.real(file) != file:
        return
    with (tree.root / file).open(encoding="utf-8", errors="replace") as stream:
        start = plain(stream.read(5_000))
    for label in (each for each in _LABELS if each in start):
        with suppress(UserError):
            records = read_records(tree.root / file, file, [label])
            inputs = [name for name in records[0].values if name not in _NOT_INPUTS]
            if inputs and len(records) >= MIN_ROWS:
                name = "".join(filter(lambda each: each.isalnum() or each == "_", plain_key(PurePosixPath(file).stem)))
                yield Dataset(name or "dataset", file, inputs, label)
                return
