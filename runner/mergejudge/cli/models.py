"""From models' names and the environment to open models."""

import asyncio
import os
from collections.abc import Mapping

from mergejudge.core.config import APIS
from mergejudge.core.masking import Mask
from mergejudge.llm.accounts import NotSetUp, account
from mergejudge.llm.anthropic import AnthropicProvider
from mergejudge.llm.budget import Budget
from mergejudge.llm.endpoint import Endpoint, SharedResources
from mergejudge.llm.family import family
from mergejudge.llm.local import LocalProvider
from mergejudge.llm.model import Model, Provider, Unavailable
from mergejudge.llm.openai import OpenAIProvider
from mergejudge.llm.prices import Prices
from mergejudge.report.terminal import Terminal
from mergejudge.results.manifest import Spend

DEFAULT_MODELS = {"anthropic": "anthropic:claude-sonnet-5-5", "openai": "openai:gpt-6.2-sol"}
# Any of these shows that the provider is meant to be used.
_LOGINS = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FEDERATION_RULE_ID"),
    "openai": ("OPENAI_API_KEY",),
}


def provider_of(model: str) -> str:
    return model.partition(":")[0]


class Models:
    """Opens each model once, so that an agent and a judge that share one also share its outage."""

    def __init__(
        self,
        environ: Mapping[str, str],
        concurrency: int,
        mask: Mask,
        budget: Budget | None = None,
        terminal: Terminal | None = None,
    ) -> None:
        self.budget = budget or Budget(Prices())
        self._environ = environ
        self._shared = SharedResources(
            asyncio.Semaphore(concurrency), mask, self.budget, (terminal or Terminal(errors=True)).waiting
        )
        self._endpoints: dict[str, Endpoint] = {}

    def can_call(self, model: str) -> bool:
        """It has credentials, or has shown that the machine has. On a fork no hosted model does."""
        has_answered = model in self._endpoints and self._endpoints[model].answers > 0
        return provider_of(model) == "local" or has_answered or self._has_credentials(provider_of(model))

    def has_login(self, model: str) -> bool:
        """Whether the environment is set up for a hosted model, even if wrongly."""
        provider = provider_of(model)
        if provider in _LOGINS:
            return any(self._environ.get(name, "").strip() for name in _LOGINS[provider])
        try:
            return provider in APIS and bool(account(provider, self._environ))
        except NotSetUp:
            return False

    def default(self, avoiding: str | None = None) -> str | None:
        """A hosted model that has a login, of another family than `avoiding` where there is one."""
        return min(
            filter(self.has_login, DEFAULT_MODELS.values()),
            key=lambda model: (
                not self._has_credentials(provider_of(model)),
                family(model) == family(avoiding or ""),
                provider_of(model) == provider_of(avoiding or ""),
            ),
            default=None,
        )

    def open(self, model: str | None) -> Model:
        if model is None:
            cloud = next(filter(self._has_credentials, APIS), None)
            hint = f", or name a {cloud}: model as the agent's" if cloud else ""
            return Unavailable("no model", f"no model key: set ANTHROPIC_API_KEY or OPENAI_API_KEY{hint}")
        if model not in self._endpoints:
            try:
                self._endpoints[model] = Endpoint(model, self._provider(model), self._shared)
            except NotSetUp as error:
                return Unavailable(model, f"{model} cannot be called: {error}")
        return self._endpoints[model]

    def spend(self) -> list[Spend]:
        return [
            Spend(model=name, calls=each.calls, usage=each.usage, cost_usd=each.cost_usd, errors=sorted(each.errors))
            for name, each in self._endpoints.items()
        ]

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()

    def _has_credentials(self, provider: str) -> bool:
        try:
            return account(provider, self._environ).has_credentials
        except NotSetUp:
            return False

    def _provider(self, model: str) -> Provider:
        provider, _, name = model.partition(":")
        if provider == "local":
            os.environ.setdefault("RUST_LOG", "off")  # the engine would log to our stdout
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
            return LocalProvider(name)
        if APIS[provider] == "anthropic":
            return AnthropicProvider(name, account(provider, self._environ))
        token_field = self._environ.get("MERGEJUDGE_OPENAI_TOKEN_FIELD") or "max_completion_tokens"
        return OpenAIProvider(name, account(provider, self._environ), token_field)
