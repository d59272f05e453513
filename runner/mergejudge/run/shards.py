"""Which case falls to which shard."""

import zlib
from collections import Counter
from collections.abc import Iterable

from mergejudge.cases.case import Case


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
