"""Chooses the models for the agents and the judges, from the flags, the configuration and the keys that are set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mergejudge.agents.spec import AgentSpec
from mergejudge.cli.clients import PROGRAMS
from mergejudge.cli.models import DEFAULT_MODELS, Models
from mergejudge.core.config import FILE_NAME, AgentKind, Config, api_of, check_model, provider_of, providers_of
from mergejudge.core.errors import UserError
from mergejudge.judge.panel import JudgePanel
from mergejudge.llm.family import bare_name, family
from mergejudge.llm.model import Unavailable

MAX_AGENTS = 10


def with_action_inputs(specs: Sequence[AgentSpec], inputs: Mapping[str, str]) -> list[AgentSpec]:
    """The agents as they would be with these values of the action's agent and agent-model. Raises ValueError."""
    agents = _distinct(specs)
    if "agent" in inputs:
        kind = AgentKind(inputs["agent"]) if inputs["agent"] else None
        agents = [replace(spec, kind=kind) for spec in agents]
    if "agent-model" in inputs:
        models = [check_model(line.strip()) for line in inputs["agent-model"].splitlines() if line.strip()]
        # A model that the change adds is compared with the base branch's first model.
        first = next(iter(models), None)
        agents = [spec if spec.model in models else replace(spec, model=first) for spec in agents]
    return agents


def by_label(specs: Sequence[AgentSpec]) -> dict[str, AgentSpec]:
    """Gives the agents the shortest labels that tell them apart. A single agent has the empty label."""
    agents = _distinct(specs)
    if len(agents) > MAX_AGENTS:
        raise UserError(f"A run has at most {MAX_AGENTS} agents", "Name fewer models")
    if len(agents) == 1:
        return {"": agents[0]}
    kinds_differ = len({spec.kind for spec in agents}) > 1
    labels = [_label(spec, with_kind=kinds_differ, with_provider=False) for spec in agents]
    if len(set(labels)) < len(labels):
        labels = [_label(spec, with_kind=kinds_differ, with_provider=True) for spec in agents]
    return {label or "default": spec for label, spec in zip(labels, agents, strict=True)}


@dataclass(frozen=True)
class ModelSelection:
    agents: dict[str, tuple[AgentKind, str | None]]  # by label, each with its model
    judges: Sequence[str | None]
    config: Config

    @classmethod
    def choose(
        cls, config: Config, models: Models, specs: Sequence[AgentSpec], judges: Sequence[str]
    ) -> "ModelSelection":
        """All agents have the same judges, so that they can be compared."""
        agents = {label: _kind_and_model(spec, config, models) for label, spec in by_label(specs).items()}
        kind, model = next(iter(agents.values()))
        default_judge = _default_judge(kind, model, models)
        return cls(agents, judges or config.judge.models or [default_judge], config)

    @property
    def agent_models(self) -> list[str | None]:
        return [model for _, model in self.agents.values()]

    @property
    def same_family_judges(self) -> list[str]:
        families = {_family_or_name(model) for model in self.agent_models if model}
        return [judge for judge in self.judges if judge and _family_or_name(judge) in families]

    def panel(self, models: Models) -> JudgePanel:
        return JudgePanel([models.open(judge) for judge in self.judges], self.config.judge.quorum)

    def task_panel(self, models: Models) -> JudgePanel:
        """The panel that grades an agent's output. The configuration may require it to be of another family."""
        panel = self.panel(models)
        if self.config.judge.cross_family == "warn" or panel.outage:
            return panel
        if why := self._why_not_cross_family():
            return JudgePanel([Unavailable(panel.name, f'cross_family is "require", but {why}')])
        return panel

    def _why_not_cross_family(self) -> str | None:
        if self.same_family_judges:
            return f"{self.same_family_judges[0]} is of the agent's family"
        for model in (*self.agent_models, *self.judges):
            if not family(model or ""):
                name = model or f"[agent] model in {FILE_NAME}"
                return f"the family of {name} is unknown"
        return None


def _distinct(specs: Sequence[AgentSpec]) -> list[AgentSpec]:
    """With no spec, a run has one agent with the default settings."""
    return list(dict.fromkeys(specs)) or [AgentSpec()]


def _label(spec: AgentSpec, *, with_kind: bool, with_provider: bool) -> str:
    parts = (spec.model or "").split(":", 1)
    if not with_provider:
        parts = parts[-1:]
    if with_kind and spec.kind:
        parts = [str(spec.kind), *parts]
    return "-".join(filter(None, parts))


def _kind_and_model(spec: AgentSpec, config: Config, models: Models) -> tuple[AgentKind, str | None]:
    kind = spec.kind or config.agent.kind or (AgentKind.COMMAND if config.agent.command else AgentKind.BUILTIN)
    program = PROGRAMS.get(kind)
    if program is None:
        return kind, spec.model or config.agent.model or (None if kind is AgentKind.COMMAND else models.default())
    if spec.model and api_of(spec.model) != program.api:
        raise UserError(f"{kind} cannot run {spec.model}", f"Name a model that starts with {providers_of(program.api)}")
    configured = config.agent.model if api_of(config.agent.model or "") == program.api else None
    return kind, spec.model or configured or DEFAULT_MODELS[program.api]


def _default_judge(kind: AgentKind, agent_model: str | None, models: Models) -> str | None:
    judge = models.default(avoiding=agent_model)
    if not agent_model:
        return judge
    if kind is not AgentKind.COMMAND and (not judge or provider_of(judge) == provider_of(agent_model)):
        return agent_model  # with one provider, this is the only model that its endpoint is known to serve
    if not judge and models.is_configured(agent_model):
        return agent_model
    return judge


def _family_or_name(model: str) -> str:
    return family(model) or bare_name(model)
