"""What a run was asked to do, and what its reports must say about that."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mergejudge.agents.spec import AgentSpec
from mergejudge.cli.clients import SandboxKind
from mergejudge.cli.model_selection import ModelSelection
from mergejudge.core.text import fingerprint
from mergejudge.core.values import FailOn, Healed
from mergejudge.llm.prices import Price
from mergejudge.results.goal import Goal
from mergejudge.results.shards import Shard
from mergejudge.run.plan import Plan, Scope
from mergejudge.skills.skill import Skill
from mergejudge.trials.cache_store import MAX_BYTES


@dataclass(frozen=True)
class Options:
    """None means: as the configuration says."""

    path: Path
    out: Path | None = None
    scope: Scope = field(default_factory=Scope)
    goal: Goal | None = None
    players: Sequence[AgentSpec] = ()
    timeout: float | None = None
    judge_models: Sequence[str] = ()
    sandbox: SandboxKind = SandboxKind.DOCKER
    baseline: bool = True
    control_skill: Skill | None = None
    controls_only: bool = False
    max_fix_attempts: int | None = None
    repair: bool | None = None
    concurrency: int = 8
    pass_env: Sequence[str] = ()
    healed: Healed = Healed.YELLOW
    fail_on: FailOn = FailOn.YELLOW
    cache_dir: Path | None = None  # None: no cache
    cache_bytes: int = MAX_BYTES
    max_cost: float | None = None
    max_tokens: int | None = None
    prices: Sequence[Price] = ()
    untrusted: bool = False

    def notes(self, plan: Plan) -> list[str]:
        scope, gate = self.scope, plan.gate
        is_regression = gate.mode == "regression" and any(not (c.action or c.is_scripted) for c in plan.cases)
        caps = [f"${self.max_cost or 0:g}"] * (self.max_cost is not None)
        caps += [f"{self.max_tokens or 0:,} tokens"] * (self.max_tokens is not None)
        notes = {
            "The code is untrusted, so no variable was passed in.": self.untrusted and self.pass_env,
            f"Partial run: only {', '.join(scope.filters)}.": scope.filters,
            "The control has an earlier version of the skill.": self.control_skill,
            scope.shard.note if scope.shard else "": scope.shard,
            f"Only the checks in {scope.check_dir} were read.": scope.check_dir,
            f"Each case has {gate.trials} trials, of which {gate.min_pass_rate:.0%} must pass.": gate.trials > 1,
            "Regression mode: a case that is flaky, or fails on the base too, is tolerated.": is_regression
            and plan.base,
            "Regression mode, with no base: a case must pass most of its trials.": is_regression and not plan.base,
            f"The budget is {' and '.join(caps)}{' a shard' * bool(scope.shard)}.": caps,
            f"Healed cases count as {self.healed.upper()}.": self.healed is not Healed.YELLOW,
            f"The gate is set to fail-on {self.fail_on}.": self.fail_on is not FailOn.YELLOW,
        }
        unset = [f"{name} is not set, so it was not passed in." for name in self.pass_env if name not in os.environ]
        return [*(note for note, applies in notes.items() if applies), *unset]

    def shard(self, plan: Plan, cast: ModelSelection) -> Shard | None:
        if (part := self.scope.shard) is None:
            return None
        repository, scope = plan.repository, self.scope
        skills = (
            [repository.footprints.of(folder) for folder in sorted(repository.footprints.names)] if repository else []
        )
        checks = [case.check.digest for case in repository.suite.cases if case.check] if repository else []
        agreed = {
            "the number of shards": part.count,
            "the commit": plan.tree.commit,
            "the files": [plan.tree.commit and plan.tree.digest(), skills, checks, plan.config.model_dump()],
            "the base": plan.base.commit if plan.base else scope.base,
            "the steps": [plan.of_all_shards, scope.filters, scope.from_pull],
            "the models": [cast.players, cast.judges],
            "the flags": [
                *(self.sandbox, self.baseline, self.max_fix_attempts, self.pass_env, self.healed, self.fail_on),
                *(self.untrusted, plan.gate.trials),
            ],
        }
        prints = {name: fingerprint(value) for name, value in agreed.items()}
        return Shard(index=part.index, count=part.count, whole=plan.whole_ids, plan=prints)
