"""One retry policy for every model: wait together, and give up once."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal, Protocol

from mergejudge.domain import Blocked, NoResult, Usage
from mergejudge.llm.budget import BrokenCall, Budget, most_usage
from mergejudge.llm.model import Reply, Request
from mergejudge.llm.throttle import Throttle
from mergejudge.masking import Mask
from mergejudge.text import encodable, one_line

MAX_FAILED_ROUNDS = 5  # one more for an endpoint that has answered
MAX_TRIES = 4 * MAX_FAILED_ROUNDS  # other calls' successes reset the shared count, so each has a bound of its own
FIRST_BACKOFF = 0.5
PATIENCE_UNPROVEN = 25  # seconds of failure allowed to an endpoint that has never answered
PATIENCE_PROVEN = 130  # two full rate-limit windows
SILENCE_BEFORE_PROBE = 10

_SPENT_QUOTA = ("insufficient_quota", "credit balance", "billing_error", "usage limits")


class CallFailed(Exception):
    """`scope` says what is at fault: this moment, this request, or the endpoint for good."""

    def __init__(
        self, message: str, scope: Literal["moment", "request", "endpoint"], wait: float = 0, status: int = 0
    ) -> None:
        super().__init__(message)
        self.scope, self.wait, self.status = scope, wait, status

    @classmethod
    def from_status(cls, status: int, body: str, headers: Mapping[str, str]) -> "CallFailed":
        message = f"HTTP {status}: {body}"
        if status in (401, 403):
            return cls(f"{'the key' if status == 401 else 'access'} was refused ({message})", "endpoint", status=status)
        if status in (402, 404, 410) or any(sign in body.lower() for sign in _SPENT_QUOTA):
            return cls(message, "endpoint")
        if status in (408, 409, 429) or status >= 500:
            return cls(message, "moment", _retry_after(headers.get("retry-after", "0")), status)
        return cls(message, "request")


class BrokeOff(CallFailed):
    """The request arrived and was not refused, so the provider may bill it."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "moment")


class Rejected(NoResult):
    """The endpoint will not take this request. It may take another."""


class Provider(Protocol):
    small: bool
    origin: str  # where the model comes from

    async def send(self, request: Request) -> Reply:
        """One try. Raises CallFailed."""

    async def reachable(self) -> bool:
        """Whether anything at all answers a cheap request."""

    async def close(self) -> None: ...


class Endpoint:
    """A Model. All calls share one count of failures, so a dead endpoint costs one wait, not one per case."""

    def __init__(self, name: str, provider: Provider, slots: asyncio.Semaphore, mask: Mask, budget: Budget) -> None:
        self.name = name
        self.small, self.identity = provider.small, f"{name} {provider.origin}"
        self.outage: str | None = None
        self.calls: list[Usage] = []
        self.broken_calls: list[Usage] = []
        self._provider, self._slots, self._mask, self._budget = provider, slots, mask, budget
        self._throttle, self._failed_rounds = Throttle(), 0
        self._failing_since = self._resume_at = 0.0
        self._probe: asyncio.Task[bool] | None = None

    async def complete(self, request: Request) -> Reply:
        for _ in range(MAX_TRIES):
            try:
                return await self._budget.spend(self.name, request, self._persist)
            except BrokenCall as broken:  # the next try needs room of its own in the budget
                reason = str(broken)
            if self.outage:
                break
        raise Blocked(self.outage or reason)

    async def close(self) -> None:
        if self._probe:
            self._probe.cancel()
        await self._provider.close()

    async def _persist(self, request: Request) -> Reply:
        for _ in range(MAX_TRIES):
            async with self._throttle.admit(self._slots) as slow_down:
                while not self.outage and (pause := self._resume_at - time.monotonic()) > 0:
                    await asyncio.sleep(min(pause, 0.5))
                if self.outage:
                    raise Blocked(self.outage)
                started, round_ = time.monotonic(), self._failed_rounds
                try:
                    reply = await self._send(request)
                except CallFailed as failure:
                    reason = self._describe(failure)
                    # Once the key has worked, a 403 is a filter's verdict on this one request.
                    if failure.scope == "request" or (failure.status == 403 and self.calls):
                        raise Rejected(reason) from None
                    if failure.status in (429, 529):
                        slow_down()
                    self._back_off(failure, reason, started, round_)
                    if isinstance(failure, BrokeOff):
                        self.broken_calls.append(most_usage(request))
                        raise BrokenCall(reason) from None
                else:
                    self._failed_rounds = 0
                    self._throttle.recover()
                    self.calls.append(reply.usage)
                    seconds = reply.seconds or time.monotonic() - started
                    return replace(reply, text=self._mask.except_words(encodable(reply.text)), seconds=seconds)
        raise Blocked(reason)

    def _back_off(self, failure: CallFailed, reason: str, started: float, round_: int) -> None:
        now = time.monotonic()
        if self._failed_rounds == 0:
            self._failing_since = now if self.calls else started
        if self._failed_rounds <= round_:  # calls that were in flight together fail as one round
            self._failed_rounds += 1
        wait = max(failure.wait, FIRST_BACKOFF * 2 ** (self._failed_rounds - 1))
        self._resume_at = max(self._resume_at, now + wait)
        patience = PATIENCE_PROVEN if self.calls or failure.status == 429 else PATIENCE_UNPROVEN
        out_of_patience = self._resume_at - self._failing_since > patience
        out_of_rounds = self._failed_rounds >= MAX_FAILED_ROUNDS + bool(self.calls)
        if failure.scope == "endpoint" or out_of_rounds or out_of_patience:
            self.outage = self.outage or reason

    async def _send(self, request: Request) -> Reply:
        """A long answer and a dead endpoint are both silent; a cheap second request tells them apart."""
        call = asyncio.ensure_future(self._provider.send(request))
        try:
            while not (await asyncio.wait([call], timeout=SILENCE_BEFORE_PROBE))[0]:
                if self._probe is None or self._probe.done():
                    self._probe = asyncio.ensure_future(self._provider.reachable())
                probe, answered = self._probe, len(self.calls)
                await asyncio.wait([call, probe], return_when=asyncio.FIRST_COMPLETED)
                if not call.done() and not probe.result() and len(self.calls) == answered:
                    silence = "the endpoint does not answer"
                    raise BrokeOff(silence) if self.calls else CallFailed(silence, "endpoint")
            return call.result()
        finally:
            call.cancel()

    def _describe(self, failure: CallFailed) -> str:
        return f"{self.name}: {one_line(self._mask(str(failure)), 300)}"


def _retry_after(header: str) -> float:
    try:
        return max(0.0, float(header))
    except ValueError:
        try:
            return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return 0
