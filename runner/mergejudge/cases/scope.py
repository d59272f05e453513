"""What the command line says about which cases run, and against which base."""

from collections.abc import Sequence
from dataclasses import dataclass

from mergejudge.core.config import matches
from mergejudge.core.values import FromPull, JobResult
from mergejudge.results.shards import Part


@dataclass(frozen=True)
class TeamJob:
    """Tests that ran in another job of the user's workflow."""

    result: JobResult
    junit: str | None = None  # a glob, from the root
    name: str = "workflow-job"


@dataclass(frozen=True)
class Scope:
    only: Sequence[str] = ()
    tags: Sequence[str] = ()
    rows: Sequence[str] = ()  # of suites
    check_dir: str | None = None
    team_job: TeamJob | None = None
    base: str | None = None
    workflow: str | None = None  # the file that started the run
    from_pull: FromPull = FromPull.OFF
    everything: bool = False  # also run the cases that the change cannot affect
    trials: int | None = None
    shard: Part | None = None
    agents: Sequence[str] = ()  # their labels, where there are several
    job: str | None = None  # the gate's job in that workflow

    @property
    def filters(self) -> list[str]:
        """What makes the run a partial one."""
        return [*self.only, *(f"tag {tag}" for tag in self.tags), *(f"row {row}" for row in self.rows)]

    @property
    def skips_unaffected(self) -> bool:
        return not self.everything and not self.only

    def asks_for(self, id_: str) -> bool:
        return not self.only or any(matches(id_, pattern) for pattern in self.only)
