"""Which models play the agent and the judges, and what a report must say about that choice."""

from collections.abc import Sequence
from dataclasses import dataclass

from mergejudge.cli.clients import Models, provider_of
from mergejudge.config import FILE_NAME, AgentKind, Config
from mergejudge.judge.jury import Jury
from mergejudge.llm.family import bare_name, family
from mergejudge.llm.model import Unavailable


@dataclass(frozen=True)
class Cast:
    kind: AgentKind
    agent: str | None  # for a command agent, only what the configuration says that it runs
    judges: Sequence[str | None]
    config: Config

    @classmethod
    def choose(
        cls, config: Config, models: Models, kind: AgentKind | None, agent: str | None, judges: Sequence[str]
    ) -> "Cast":
        kind = kind or config.agent.kind or (AgentKind.COMMAND if config.agent.command else AgentKind.BUILTIN)
        agent = agent or config.agent.model or (None if kind is AgentKind.COMMAND else models.default())
        judge = models.default(avoiding=agent)
        if agent and kind is not AgentKind.COMMAND and (not judge or provider_of(judge) == provider_of(agent)):
            judge = agent  # with one provider, the agent's own model is the one that its endpoint is known to serve
        return cls(kind, agent, judges or config.judge.models or [judge], config)

    @property
    def kin(self) -> list[str]:
        return [judge for judge in self.judges if judge and self.agent and _line(judge) == _line(self.agent)]

    def jury(self, models: Models) -> Jury:
        return Jury([models.open(judge) for judge in self.judges], self.config.judge.quorum)

    def task_jury(self, models: Models) -> Jury:
        """For the work of an agent."""
        jury = self.jury(models)
        unknown = [
            name or f"[agent] model in {FILE_NAME}" for name in (self.agent, *self.judges) if not family(name or "")
        ]
        if self.config.judge.cross_family == "warn" or jury.outage or not (self.kin or unknown):
            return jury
        why = f"{self.kin[0]} is of the agent's family" if self.kin else f"the family of {unknown[0]} cannot be told"
        return Jury([Unavailable(jury.name, f'cross_family is "require", but {why}')])


def _line(model: str) -> str:
    return family(model) or bare_name(model)
