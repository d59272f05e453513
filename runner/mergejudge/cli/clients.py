"""Creates the agent and the sandboxes that the options name."""

from collections.abc import Mapping

from mergejudge.agents.base import Agent
from mergejudge.agents.builtin import BuiltinAgent
from mergejudge.agents.chat import ChatAgent
from mergejudge.agents.claude import CLAUDE
from mergejudge.agents.codex import CODEX
from mergejudge.agents.command import CommandAgent
from mergejudge.agents.headless import HeadlessAgent
from mergejudge.cli.models import Models
from mergejudge.cli.secrets import KEY_VARIABLES
from mergejudge.core.config import FILE_NAME, AgentConfig, AgentKind, provider_of
from mergejudge.core.errors import UserError
from mergejudge.core.values import SandboxKind
from mergejudge.sandbox.provider import OnDemand, Sandboxes

PROGRAMS = {AgentKind.CLAUDE: CLAUDE, AgentKind.CODEX: CODEX}


def refuse_local(sandbox: SandboxKind) -> None:
    """Call this when the code under test is untrusted."""
    if sandbox is SandboxKind.LOCAL:
        raise UserError("The local sandbox would let untrusted code read the API keys", "Use the docker sandbox")


def open_sandboxes(kind: SandboxKind, environ: Mapping[str, str], limit: int, *, untrusted: bool = False) -> Sandboxes:
    def make() -> Sandboxes:
        if kind is SandboxKind.LOCAL:
            from mergejudge.sandbox.local import LocalSandboxes

            return LocalSandboxes(environ, limit)
        from mergejudge.sandbox.docker import DockerSandboxes

        return DockerSandboxes(environ, limit, untrusted=untrusted)

    return OnDemand(kind, make)


def make_agent(
    kind: AgentKind,
    name: str | None,
    config: AgentConfig,
    models: Models,
    sandboxes: Sandboxes,
    passed: Mapping[str, str],
) -> Agent:
    if kind is AgentKind.COMMAND:
        if not config.command:
            raise UserError("--agent command needs a command", f"Set command under [agent] in {FILE_NAME}")
        has_its_own_key = not passed.keys().isdisjoint(KEY_VARIABLES.get(provider_of(name or ""), ()))
        is_relayed = models.is_configured(name or "") and not has_its_own_key
        return CommandAgent(models.open(name) if is_relayed else None, sandboxes, config, passed)
    model = models.open(name)
    if kind in PROGRAMS:
        return HeadlessAgent(PROGRAMS[kind], model, sandboxes, config, passed)
    if kind is AgentKind.CHAT or model.small:
        return ChatAgent(model, config)
    return BuiltinAgent(model, sandboxes, config, passed)
