"""A model as the rest of the runner calls it: within the budget, throttled, and retried."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.masking import Mask
from mergejudge.core.text import encodable, one_line
from mergejudge.llm.backoff import Backoff, Clock
from mergejudge.llm.budget import BrokenCall, Budget, most_usage
from mergejudge.llm.failures import CallFailed, Cause
from mergejudge.llm.fallbacks import Fallbacks
from mergejudge.llm.model import Provider, Reply, Request
from mergejudge.llm.reasoning import without_reasoning
from mergejudge.llm.throttle import Throttle
from mergejudge.llm.usage import Usage

# For one call. Other calls' answers keep the model in use, so a request that always fails needs a bound of its own.
MAX_TRIES = {Cause.BUSY: 100, Cause.ERROR: 10, Cause.TIMEOUT: 3}
SILENCE_BEFORE_PROBE = 10


class Rejected(NoResult):
    """The endpoint will not take this request. It may take another."""


@dataclass(frozen=True)
class Shared:
    """What all models of a run have in common."""

    slots: asyncio.Semaphore
    mask: Mask
    budget: Budget
    show_wait: Callable[[float, str], None]  # the seconds, and why


class Endpoint:
    def __init__(self, name: str, provider: Provider, shared: Shared) -> None:
        self.name = name
        self.small = provider.small
        self.identity = f"{name} {provider.origin}"
        self.answers = 0
        self.calls = 0  # also those that broke off
        self.usage = Usage()
        self.cost_usd: float | None = 0.0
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
            except BrokenCall as broken:  # the next try needs room of its own in the budget
                self._stop_if_spent(failures, str(broken))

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
                started, round_ = time.monotonic(), self._backoff.round
                try:
                    return self._accept(await self._fallbacks.send(request), request, time.monotonic() - started)
                except CallFailed as failure:
                    reason = f"{self.name}: {one_line(self._shared.mask(str(failure)), 300)}"
                    # Once the model has answered, a 403 or 404 is a filter's or a router's word on this one request.
                    if failure.cause is Cause.REQUEST or (failure.status in (403, 404) and self.answers):
                        raise Rejected(reason) from None
                    if failure.cause is Cause.BUSY:
                        slow_down()
                    failures[failure.cause] += 1
                    if wait := self._backoff.failed(failure, reason, round_):
                        self._shared.show_wait(wait, reason)
                    if failure.may_be_billed:
                        self._count(most_usage(request))
                        raise BrokenCall(reason) from None
                    self._stop_if_spent(failures, reason)

    def _stop_if_spent(self, failures: Counter[Cause], reason: str) -> None:
        if self.outage or any(failures[cause] >= most for cause, most in MAX_TRIES.items()):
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
        """A long answer and a dead endpoint are both silent; a cheap second request tells them apart."""
        call = asyncio.ensure_future(self._provider.send(request))
        try:
            while not (await asyncio.wait([call], timeout=SILENCE_BEFORE_PROBE))[0]:
                if self._probe is None or self._probe.done():
                    self._probe = asyncio.ensure_future(self._provider.reachable())
                probe, answered = self._probe, self.answers
                await asyncio.wait([call, probe], return_when=asyncio.FIRST_COMPLETED)
                if not call.done() and not probe.result() and self.answers == answered:
                    cause = Cause.ERROR if answered else Cause.ENDPOINT
                    raise CallFailed("the endpoint does not answer", cause, may_be_billed=bool(answered))
            return call.result()
        finally:
            call.cancel()
