"""The kind of agent and the model that a user asks for."""

from dataclasses import dataclass

from mergejudge.core.config import AgentKind


@dataclass(frozen=True)
class AgentSpec:
    """A field that is None is taken from the configuration. A command agent may have no model."""

    kind: AgentKind | None = None
    model: str | None = None
