"""From names and the environment to open models, an agent and sandboxes."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from enum import StrEnum
from itertools import chain
from urllib.parse import urlsplit

from mergejudge.agents.base import Agent
from mergejudge.agents.builtin import BuiltinAgent
from mergejudge.agents.chat import ChatAgent
from mergejudge.agents.claude import CLAUDE
from mergejudge.agents.codex import CODEX
from mergejudge.agents.command import CommandAgent
from mergejudge.agents.headless import HeadlessAgent
from mergejudge.config import FILE_NAME, AgentConfig, AgentKind
from mergejudge.domain import Usage, UserError
from mergejudge.evidence.manifest import Spend
from mergejudge.llm.anthropic import AnthropicProvider
from mergejudge.llm.budget import Budget
from mergejudge.llm.endpoint import Endpoint, Provider
from mergejudge.llm.family import family
from mergejudge.llm.local import LocalProvider
from mergejudge.llm.model import Model, Unavailable
from mergejudge.llm.openai import OpenAIProvider
from mergejudge.llm.prices import Prices
from mergejudge.masking import Mask
from mergejudge.sandbox.base import OnDemand, Sandboxes
from mergejudge.sandbox.secrets import sandbox_secrets

DEFAULT_MODELS = {"anthropic": "anthropic:claude-sonnet-5-5", "openai": "openai:gpt-6.2-sol"}
PROGRAMS = {AgentKind.CLAUDE: CLAUDE, AgentKind.CODEX: CODEX}
KEY_VARIABLES = {"anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "openai": ("OPENAI_API_KEY",)}
_OPENAI_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


class SandboxKind(StrEnum):
    DOCKER = "docker"
    LOCAL = "local"


def refuse_local(sandbox: SandboxKind) -> None:
    if sandbox is SandboxKind.LOCAL:
        raise UserError("The local sandbox would put untrusted code beside the keys", "Use the docker sandbox")


def provider_of(model: str) -> str:
    return model.partition(":")[0]


def mask_for(environ: Mapping[str, str], passed: Iterable[str] = ()) -> Mask:
    names = [*chain(*KEY_VARIABLES.values()), "HF_TOKEN", "GITHUB_TOKEN", "MERGEJUDGE_CACHE_SECRET"]
    headers = [value for provider in KEY_VARIABLES for value in _custom_headers(environ, provider).values()]
    keys = [*(environ.get(name, "") for name in names), *headers, *sandbox_secrets(environ)]
    return Mask(keys, [environ.get(name, "") for name in passed])


def _custom_headers(environ: Mapping[str, str], provider: str) -> dict[str, str]:
    lines = (line.partition(":") for line in environ.get(f"{provider.upper()}_CUSTOM_HEADERS", "").splitlines())
    return {name.strip().lower(): value.strip() for name, colon, value in lines if colon}


def _is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.isprintable()
    except ValueError:
        return False


class Models:
    """Opens each model once, so that an agent and a judge that share one also share its outage."""

    def __init__(self, environ: Mapping[str, str], concurrency: int, mask: Mask, budget: Budget | None = None) -> None:
        self._environ, self._mask, self.budget = environ, mask, budget or Budget(Prices())
        self._slots = asyncio.Semaphore(concurrency)
        self._endpoints: dict[str, Endpoint] = {}

    def key(self, provider: str) -> str:
        return next(filter(None, (self._environ.get(name, "").strip() for name in KEY_VARIABLES.get(provider, ()))), "")

    def default(self, avoiding: str | None = None) -> str | None:
        """A hosted model that has a key, of another family than `avoiding` where there is one."""
        usable = [model for provider, model in DEFAULT_MODELS.items() if self.key(provider)]
        return min(
            usable,
            key=lambda model: (
                family(model) == family(avoiding or ""),
                provider_of(model) == provider_of(avoiding or ""),
            ),
            default=None,
        )

    def open(self, model: str | None) -> Model:
        if model is None:
            return Unavailable("no model", "no model key: set ANTHROPIC_API_KEY or OPENAI_API_KEY")
        provider = provider_of(model)
        if provider != "local":
            key, variable = self.key(provider), KEY_VARIABLES[provider][0]
            if not key:
                return Unavailable(model, f"no key for {model}: set {variable}")
            if not (key.isascii() and key.isprintable()):
                return Unavailable(model, f"{variable} holds a line break or another character that no key has")
            if not _is_url(self._environ.get(variable := f"{provider.upper()}_BASE_URL") or "https://default"):
                return Unavailable(model, f"{variable} is not an http or https URL")
        if model not in self._endpoints:
            self._endpoints[model] = Endpoint(model, self._provider(model), self._slots, self._mask, self.budget)
        return self._endpoints[model]

    def spend(self) -> list[Spend]:
        cost = self.budget.prices.cost
        charged = {name: [*each.calls, *each.broken_calls] for name, each in self._endpoints.items()}
        return [
            Spend(model=name, calls=len(calls), usage=sum(calls, Usage()), cost_usd=cost(name, calls))
            for name, calls in charged.items()
        ]

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()

    def _provider(self, model: str) -> Provider:
        provider, _, name = model.partition(":")
        environ, key = self._environ, self.key(provider)
        url, headers = environ.get(f"{provider.upper()}_BASE_URL"), _custom_headers(environ, provider)
        if provider == "anthropic":
            return AnthropicProvider(name, key, url, headers)
        if provider == "openai":
            account = {
                header: environ[variable] for header, variable in _OPENAI_ACCOUNT.items() if environ.get(variable)
            }
            token_field = environ.get("MERGEJUDGE_OPENAI_TOKEN_FIELD") or "max_completion_tokens"
            return OpenAIProvider(name, key, url, account | headers, token_field)
        os.environ.setdefault("RUST_LOG", "off")  # the engine would log to our stdout
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        return LocalProvider(name)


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
        provider = provider_of(name or "")
        is_relayed = models.key(provider) and passed.keys().isdisjoint(KEY_VARIABLES[provider])
        return CommandAgent(models.open(name) if is_relayed else None, sandboxes, config, passed)
    model = models.open(name)
    if kind in PROGRAMS:
        return HeadlessAgent(PROGRAMS[kind], model, sandboxes, config, passed)
    return (
        ChatAgent(model, config)
        if kind is AgentKind.CHAT or model.small
        else BuiltinAgent(model, sandboxes, config, passed)
    )
