"""What a run was asked to do: its flags, and what follows from them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mergejudge.agents.spec import AgentSpec
from mergejudge.cases.scope import Scope, TeamJob
from mergejudge.core.errors import UserError
from mergejudge.core.git import ask_git
from mergejudge.core.values import FromPull
from mergejudge.options.run_flags import RunFlags
from mergejudge.results.goal import Goal
from mergejudge.trials.cache_store import FOLDER, SETUPS_FOLDER


@dataclass(frozen=True, kw_only=True)
class Options(RunFlags):
    path: Path = Path()
    workflow: str | None = None  # the file and the job that run the gate, on GitHub
    job: str | None = None
    timeout: float | None = None  # for an agent, in seconds. None means that the configuration decides

    @property
    def scope(self) -> Scope:
        return Scope(
            only=self.only,
            tags=self.tags,
            rows=self.rows,
            check_dir=self.check_dir,
            team_job=TeamJob(self.backstop_result, self.backstop_junit) if self.backstop_result else None,
            base=self.base,
            workflow=self.workflow,
            job=self.job,
            from_pull=self.checks_from_pr,
            everything=self.everything,
            trials=self.trials,
            shard=self.shard,
        )

    @property
    def agents(self) -> Sequence[AgentSpec]:
        return [AgentSpec(self.agent, model) for model in self.agent_models] or [AgentSpec(self.agent)]

    @property
    def max_retries(self) -> int | None:
        """None means that the configuration decides."""
        return self.max_fix_attempts if self.fix else 0

    @property
    def cache_bytes(self) -> int:
        return self.cache_size * 1_000_000

    @cached_property
    def cache_folder(self) -> Path | None:
        if not self.cache:
            return None
        default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mergejudge")
        folder = (self.cache_dir or default).resolve()
        if any((folder / name).is_dir() and ask_git(folder / name, "ls-files") for name in (FOLDER, SETUPS_FOLDER)):
            raise UserError(
                f"The cache in {folder} is committed, so a change could forge results", "Remove it from git"
            )
        return folder

    @property
    def goal(self) -> Goal | None:
        """What checks are derived from."""
        return None if self.checks_from_pr is FromPull.OFF else self._given_goal

    @property
    def description(self) -> str:
        return self._given_goal.text.strip() if self._given_goal else ""

    @cached_property
    def _given_goal(self) -> Goal | None:
        if self.goal_file is None:
            return None
        text = self.goal_file.read_text(encoding="utf-8-sig", errors="replace")
        try:
            return Goal.model_validate_json(text) if self.goal_file.suffix == ".json" else Goal(text=text)
        except ValueError:
            raise UserError("Not a JSON file that fetch wrote", "Give a text file", str(self.goal_file)) from None
