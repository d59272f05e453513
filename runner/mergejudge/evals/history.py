"""Remembers that a version of a change may have made a case worse, so that the next cannot pass by one lucky trial."""

from functools import cached_property

from mergejudge.trials.cache import ResultCache

TRIALS_AFTER_A_REGRESSION = 6


class History:
    def __init__(self, cache: ResultCache, on_base: object, version: str) -> None:
        """`on_base` identifies the case on the base branch, and `version` what the change makes of it."""
        self._cache = cache
        self._on_base = on_base
        self._version = version

    @cached_property
    def skill_was_worse(self) -> bool:
        return self._was_worse("skill")

    @property
    def least_trials(self) -> int:
        return TRIALS_AFTER_A_REGRESSION if self.skill_was_worse or self._was_worse("case") else 0

    def note_worse_case(self) -> None:
        self._cache.keep_first([self._on_base, "case"], self._version)

    def note_worse_skill(self) -> None:
        self._cache.keep_first([self._on_base, "skill"], self._version)

    def _was_worse(self, what: str) -> bool:
        """The first version that was worse does not count against itself, so that running it again is the same."""
        return self._cache.first_kept([self._on_base, what]) not in (None, self._version)
