"""A run can be split into shards. This is what each shard stores about the whole run."""

import re
from typing import Self

from mergejudge.core.values import Value

MAX_SHARDS = 256  # the most jobs that a GitHub matrix can have
EMPTY_SHARD = "scope:empty-shard"


class Part(Value):
    """Which shard of how many, as in --shard 2/3."""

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
