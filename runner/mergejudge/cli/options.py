"""What a run was asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mergejudge.agents.spec import AgentSpec
from mergejudge.cases.scope import Scope
from mergejudge.cli.clients import SandboxKind
from mergejudge.core.values import FailOn, Healed
from mergejudge.llm.prices import Price
from mergejudge.results.goal import Goal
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
