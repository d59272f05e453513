"""Which models play the agent and the judges, and what a report must say about that choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mergejudge.agents.spec import AgentSpec
from mergejudge.cli.clients import PROGRAMS
from mergejudge.cli.models import DEFAULT_MODELS, Models, provider_of
from mergejudge.core.config import FILE_NAME, AgentKind, Config, api_of, check_model, providers_of
from mergejudge.core.errors import UserError
from mergejudge.judge.panel import JudgePanel
from mergejudge.llm.family import bare_name, family
from mergejudge.llm.model import Unavailable

MAX_PLAYERS = 10


def with_inputs(players: Sequence[AgentSpec], inputs: Mapping[str, str]) -> list[AgentSpec]:
    """As the action's inputs agent and agent-model would have made them. Raises ValueError."""
    found = list(dict.fromkeys(players)) or [AgentSpec()]
    if "agent" in inputs:
        found = [replace(each, kind=AgentKind(inputs["agent"]) if inputs["agent"] else None) for each in found]
    if "agent-model" in inputs:
        before = [check_model(line.strip()) for line in inputs["agent-model"].splitlines() if line.strip()]
        # A model that the change adds is compared with the base's first.
        first = next(iter(before), None)
        found = [each if each.model in before else replace(each, model=first) for each in found]
    return found


def labelled(asked: Sequence[AgentSpec]) -> dict[str, AgentSpec]:
    """By the shortest names that tell them apart. One alone needs none."""
    players = list(dict.fromkeys(asked)) or [AgentSpec()]
    if len(players) > MAX_PLAYERS:
        raise UserError(f"A run has at most {MAX_PLAYERS} agents", "Name fewer models")
    if not players[1:]:
        return {"": players[0]}
    has_kinds = len({player.kind for player in players}) > 1
    names = [[str(each.kind or "")] * has_kinds + (each.model or "").split(":", 1) for each in players]
    short = ["-".join(filter(None, (*name[:has_kinds], name[-1]))) for name in names]
    labels = short if len(set(short)) == len(short) else ["-".join(filter(None, name)) for name in names]
    return {label or "default": player for label, player in zip(labels, players, strict=True)}


@dataclass(frozen=True)
class ModelSelection:
    players: dict[str, tuple[AgentKind, str | None]]
    judges: Sequence[str | None]
    config: Config

    @classmethod
    def choose(
        cls, config: Config, models: Models, asked: Sequence[AgentSpec], judges: Sequence[str]
    ) -> "ModelSelection":
        """All agents have the same judges, so that they can be compared."""
        players = {label: _settled(player, config, models) for label, player in labelled(asked).items()}
        kind, agent = next(iter(players.values()))
        judge = models.default(avoiding=agent)
        if agent and kind is not AgentKind.COMMAND and (not judge or provider_of(judge) == provider_of(agent)):
            judge = agent  # with one provider, the agent's own model is the one that its endpoint is known to serve
        elif agent and not judge and models.has_login(agent):
            judge = agent
        return cls(players, judges or config.judge.models or [judge], config)

    @property
    def agents(self) -> list[str | None]:
        return [model for _, model in self.players.values()]

    @property
    def kin(self) -> list[str]:
        lines = {_line(agent) for agent in self.agents if agent}
        return [judge for judge in self.judges if judge and _line(judge) in lines]

    def panel(self, models: Models) -> JudgePanel:
        return JudgePanel([models.open(judge) for judge in self.judges], self.config.judge.quorum)

    def task_panel(self, models: Models) -> JudgePanel:
        """For the work of an agent."""
        panel = self.panel(models)
        unknown = [
            name or f"[agent] model in {FILE_NAME}" for name in (*self.agents, *self.judges) if not family(name or "")
        ]
        if self.config.judge.cross_family == "warn" or panel.outage or not (self.kin or unknown):
            return panel
        why = f"{self.kin[0]} is of the agent's family" if self.kin else f"the family of {unknown[0]} cannot be told"
        return JudgePanel([Unavailable(panel.name, f'cross_family is "require", but {why}')])


def _settled(player: AgentSpec, config: Config, models: Models) -> tuple[AgentKind, str | None]:
    kind = player.kind or config.agent.kind or (AgentKind.COMMAND if config.agent.command else AgentKind.BUILTIN)
    if (program := PROGRAMS.get(kind)) is None:
        return kind, player.model or config.agent.model or (None if kind is AgentKind.COMMAND else models.default())
    if player.model and api_of(player.model) != program.api:
        raise UserError(
            f"{kind} cannot run {player.model}", f"Name a model that starts with {providers_of(program.api)}"
        )
    configured = config.agent.model if api_of(config.agent.model or "") == program.api else None
    return kind, player.model or configured or DEFAULT_MODELS[program.api]


def _line(model: str) -> str:
    return family(model) or bare_name(model)
