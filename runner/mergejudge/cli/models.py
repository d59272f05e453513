"""Opens models by their names, with the credentials in the environment."""

import asyncio
import os
from collections.abc import Mapping

from mergejudge.cli.secrets import KEY_VARIABLES
from mergejudge.core.config import APIS, provider_of
from mergejudge.core.masking import Mask
from mergejudge.llm.accounts import Account, NotSetUp, account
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
# A login that needs no stored key.
_FEDERATION_VARIABLES = {"anthropic": ("ANTHROPIC_FEDERATION_RULE_ID",)}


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
        terminal = terminal or Terminal(errors=True)
        self._shared = SharedResources(asyncio.Semaphore(concurrency), mask, self.budget, terminal.waiting)
        self._endpoints: dict[str, Endpoint] = {}

    def is_configured(self, model: str) -> bool:
        """Whether the user has set up this hosted model's provider, even if wrongly."""
        provider = provider_of(model)
        if provider in KEY_VARIABLES:
            names = (*KEY_VARIABLES[provider], *_FEDERATION_VARIABLES.get(provider, ()))
            return any(self._environ.get(name, "").strip() for name in names)
        return self._account(provider) is not None

    def can_call(self, model: str) -> bool:
        """A cloud's SDK may find the machine's own credentials, which only an answer can show."""
        provider = provider_of(model)
        has_answered = model in self._endpoints and self._endpoints[model].answers > 0
        return provider == "local" or has_answered or self._has_credentials(provider)

    def default(self, avoiding: str | None = None) -> str | None:
        """The default model of a configured provider, if possible of another family than `avoiding`."""

        def drawbacks(model: str) -> tuple[bool, bool, bool]:
            provider = provider_of(model)
            is_same_family = family(model) == family(avoiding or "")
            return not self._has_credentials(provider), is_same_family, provider == provider_of(avoiding or "")

        return min(filter(self.is_configured, DEFAULT_MODELS.values()), key=drawbacks, default=None)

    def open(self, model: str | None) -> Model:
        if model is None:
            cloud = next(filter(self._has_credentials, APIS), None)
            hint = f", or choose an agent model that starts with {cloud}:" if cloud else ""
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

    def _account(self, provider: str) -> Account | None:
        try:
            return account(provider, self._environ) if provider in APIS else None
        except NotSetUp:
            return None

    def _has_credentials(self, provider: str) -> bool:
        found = self._account(provider)
        return found is not None and found.has_credentials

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
