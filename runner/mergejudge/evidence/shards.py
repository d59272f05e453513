"""A run in parts: which case falls to which, and what each part says about the whole."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Self

from mergejudge.domain import Case, Value

MAX_SHARDS = 256  # as many as a matrix has jobs
EMPTY_SHARD = "scope:empty-shard"


class Part(Value):
    index: int
    count: int

    @classmethod
    def parse(cls, written: str) -> Self:
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", written)
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
            raise ValueError(f"'{written}' is not I/N, with I from 1 to N and N at most {MAX_SHARDS}")
        return cls(index=int(found[1]), count=int(found[2]))

    @property
    def name(self) -> str:
        return f"shard {self}"

    @property
    def note(self) -> str:
        return f"This is {self.name}. Only mergejudge merge gives the verdict."

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


class Shard(Part):
    whole: list[str]  # the steps of all shards
    plan: dict[str, str]  # fingerprints of what all shards must agree on


def deal(cases: Iterable[Case], count: int) -> dict[str, int]:
    """Each skill's cases in turn, so that an edit to one skill moves no other's away from its shard's cache."""
    dealt, shards = Counter[str](), {}
    for case in cases:
        group = case.id.partition("/")[0]
        # Scripts share the backstop's set-up, and steps their stack.
        shards[case.id] = (
            1 if case.is_scripted or case.action else (zlib.crc32(group.encode()) + dealt[group]) % count + 1
        )
        dealt[group] += not case.is_scripted
    return shards
