"""Wraps a provider with the budget, the throttle and retries. This is the `Model` that the rest of the runner calls."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.masking import Mask
from mergejudge.core.text import encodable, one_line
from mergejudge.llm.backoff import Backoff, Clock
from mergejudge.llm.budget import Budget, BudgetRanOut, InterruptedCall, worst_case_usage
from mergejudge.llm.failures import CallFailed, Cause, ModelError
from mergejudge.llm.fallbacks import Fallbacks
from mergejudge.llm.model import Provider, Reply, Request
from mergejudge.llm.reasoning import without_reasoning
from mergejudge.llm.throttle import Throttle
from mergejudge.llm.usage import Usage

# Limits for a single call. Other calls' successes reset the back-off, so a request that always fails needs its own.
MAX_TRIES = {Cause.BUSY: 100, Cause.ERROR: 10, Cause.TIMEOUT: 3}
SILENCE_BEFORE_PROBE = 10


class Rejected(NoResult):
    """The endpoint refused this request, but may accept others."""


@dataclass(frozen=True)
class SharedResources:
    """What all models of a run have in common."""

    slots: asyncio.Semaphore
    mask: Mask
    budget: Budget
    show_wait: Callable[[float, str], None]  # the seconds, and why


class Endpoint:
    def __init__(self, name: str, provider: Provider, shared: SharedResources) -> None:
        self.name = name
        self.small = provider.small
        self.identity = f"{name} {provider.origin}"
        self.answers = 0
        self.calls = 0  # includes interrupted ones
        self.usage = Usage()
        self.cost_usd: float | None = 0.0
        self.errors: set[ModelError] = set()
        self._provider = provider
        self._shared = shared
        self._fallbacks = Fallbacks(self._send)
        self._backoff = Backoff(Clock())
        self._throttle = Throttle()
        self._probe: asyncio.Task[bool] | None = None

    @property
    def outage(self) -> str | None:
        return self._backoff.outage

    async def complete(self, request: Request) -> Reply:
        failures = Counter[Cause]()
        while True:
            try:
                return await self._shared.budget.spend(self.name, request, lambda sized: self._retry(sized, failures))
            except InterruptedCall as error:  # the next try needs its own reservation in the budget
                self._stop_if_out_of_tries(failures, str(error))
            except BudgetRanOut:
                self.errors.add(ModelError.BUDGET)
                raise

    async def close(self) -> None:
        if self._probe:
            self._probe.cancel()
        await self._provider.close()

    async def _retry(self, request: Request, failures: Counter[Cause]) -> Reply:
        while True:
            async with self._throttle.admit(self._shared.slots) as slow_down:
                await self._backoff.wait()
                if self.outage:
                    raise Blocked(self.outage)
                started = time.monotonic()
                round_ = self._backoff.round
                try:
                    return self._accept(await self._fallbacks.send(request), request, time.monotonic() - started)
                except CallFailed as failure:
                    reason = f"{self.name}: {one_line(self._shared.mask(str(failure)), 300)}"
                    # Once the model has answered, a 403 or 404 comes from a filter or router, for this request only.
                    if failure.cause is Cause.REQUEST or (failure.status in (403, 404) and self.answers):
                        raise Rejected(reason) from None
                    if failure.cause is Cause.BUSY:
                        slow_down()
                    failures[failure.cause] += 1
                    if wait := self._backoff.failed(failure, reason, round_, has_answered=self.answers > 0):
                        self._shared.show_wait(wait, reason)
                    if failure.may_be_billed:
                        self._count(worst_case_usage(request))
                        raise InterruptedCall(reason) from None
                    self._stop_if_out_of_tries(failures, reason)

    def _stop_if_out_of_tries(self, failures: Counter[Cause], reason: str) -> None:
        if self.outage or any(failures[cause] >= limit for cause, limit in MAX_TRIES.items()):
            self.errors.add(ModelError.ACCESS if failures[Cause.ENDPOINT] else ModelError.OUTAGE)
            raise Blocked(self.outage or reason) from None

    def _accept(self, reply: Reply, request: Request, seconds: float) -> Reply:
        self._backoff.succeeded()
        self._throttle.recover()
        self.answers += 1
        self._count(reply.usage)
        reply = without_reasoning(reply, request)
        text = self._shared.mask.for_an_agent.except_words(encodable(reply.text))
        return replace(reply, text=text, seconds=reply.seconds or seconds)

    def _count(self, usage: Usage) -> None:
        self.calls += 1
        self.usage += usage
        if self.cost_usd is not None:
            cost = self._shared.budget.prices.cost(self.name, [usage])
            self.cost_usd = None if cost is None else self.cost_usd + cost

    async def _send(self, request: Request) -> Reply:
        """A slow answer looks like a dead endpoint, so during a long wait a cheap second request tells them apart."""
        call = asyncio.ensure_future(self._provider.send(request))
        try:
            while not (await asyncio.wait([call], timeout=SILENCE_BEFORE_PROBE))[0]:
                if self._probe is None or self._probe.done():
                    self._probe = asyncio.ensure_future(self._provider.reachable())
                probe = self._probe
                answered = self.answers
                await asyncio.wait([call, probe], return_when=asyncio.FIRST_COMPLETED)
                if not call.done() and not probe.result() and self.answers == answered:
                    cause = Cause.ERROR if answered else Cause.ENDPOINT
                    raise CallFailed("the endpoint does not answer", cause, may_be_billed=bool(answered))
            return call.result()
        finally:
            call.cancel()
