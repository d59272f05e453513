"""Which agent a user asks for."""

from dataclasses import dataclass

from mergejudge.core.config import AgentKind


@dataclass(frozen=True)
class AgentSpec:
    """None means: as the configuration says. A command agent may have no model."""

    kind: AgentKind | None = None
    model: str | None = None
