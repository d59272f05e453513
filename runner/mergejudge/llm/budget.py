"""Caps a run's spending in dollars and tokens. Each call reserves the most that it can use before it starts."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from math import inf

from mergejudge.core.errors import NoResult
from mergejudge.llm.model import Attachment, Reply, Request, ToolResults
from mergejudge.llm.prices import Prices
from mergejudge.llm.usage import Usage

MIN_REPLY_TOKENS = 200  # with fewer left, a call is not worth making
FRAME_TOKENS = 50  # what a provider adds around each message
TOOLS_TOKENS = 750  # what it adds around tools or a schema
IMAGE_TOKENS = 5_000
TOKENS_PER_DOLLAR = 200_000  # for a model whose price is unknown


@dataclass(frozen=True)
class _Amount:
    usd: float = 0
    tokens: float = 0

    def __add__(self, other: "_Amount") -> "_Amount":
        return _Amount(self.usd + other.usd, self.tokens + other.tokens)


class InterruptedCall(Exception):
    """A failed call that may be billed. Its usage is unknown, so it is charged the most that it could have used."""


class BudgetRanOut(NoResult):
    """The call would have gone over the cap on money or tokens."""


class Budget:
    def __init__(self, prices: Prices, max_usd: float | None = None, max_tokens: int | None = None) -> None:
        self.is_set = (max_usd, max_tokens) != (None, None)
        self.prices = prices
        self._cap = _Amount(inf if max_usd is None else max_usd, inf if max_tokens is None else max_tokens)
        self._spent = _Amount()
        self._reserved: list[tuple[str, _Amount]] = []
        self._excess: dict[str, Usage] = {}  # the most by which each model has exceeded our estimate
        self._unpriced: set[str] = set()
        self._waiting_follow_ups = 0
        self._changed = asyncio.Condition()

    @property
    def notes(self) -> list[str]:
        return [
            f"The price of {model} is unknown, so the budget of ${self._cap.usd:g} counts as"
            f" {self._cap.usd * TOKENS_PER_DOLLAR:,.0f} tokens for it. To count dollars, give its price."
            for model in sorted(self._unpriced)
        ]

    async def spend(self, model: str, request: Request, call: Callable[[Request], Awaitable[Reply]]) -> Reply:
        """When little is left, calls run one at a time and get fewer tokens for their reply. Raises BudgetRanOut."""
        if not self.is_set:
            return await call(request)
        prompt_tokens = _max_prompt_tokens(request)
        reply_tokens, reserved = await self._reserve(model, prompt_tokens, request)
        used = _Amount()
        try:
            reply = await call(replace(request, max_tokens=reply_tokens))
            used = self._charge(model, reply.usage, prompt_tokens, reply_tokens) or reserved
        except InterruptedCall:
            used = reserved
            raise
        finally:
            self._spent += used
            self._reserved.remove((model, reserved))
            async with self._changed:
                self._changed.notify_all()
        if reply.stop == "cut off" and reply_tokens < request.max_tokens:
            raise self._ran_out(self._worst_case(model, prompt_tokens, request.max_tokens))
        return reply

    async def _reserve(self, model: str, prompt_tokens: int, request: Request) -> tuple[int, _Amount]:
        def may_start() -> bool:
            # Work that is partly paid for is finished first.
            if not request.is_follow_up and self._waiting_follow_ups:
                return False
            # A model's first call runs alone, to show how many tokens its endpoint adds.
            if model not in self._excess and any(model == name for name, _ in self._reserved):
                return False
            return not self._reserved or self._fits(self._worst_case(model, prompt_tokens, request.max_tokens))

        async with self._changed:
            if request.is_follow_up:
                self._waiting_follow_ups += 1
            try:
                await self._changed.wait_for(may_start)
            finally:
                if request.is_follow_up:
                    self._waiting_follow_ups -= 1
                    if not self._waiting_follow_ups:
                        self._changed.notify_all()
            reply_tokens = request.max_tokens
            while not self._fits(needed := self._worst_case(model, prompt_tokens, reply_tokens)):
                if reply_tokens <= MIN_REPLY_TOKENS:
                    raise self._ran_out(needed)
                reply_tokens = max(MIN_REPLY_TOKENS, reply_tokens * 4 // 5)
            self._reserved.append((model, needed))
            return reply_tokens, needed

    def _worst_case(self, model: str, prompt_tokens: int, reply_tokens: int) -> _Amount:
        usage = Usage(input_tokens=prompt_tokens, output_tokens=reply_tokens) + self._excess.get(model, Usage())
        cached = usage.model_copy(update={"cache_write_tokens": usage.input_tokens})
        return max(self._amount(model, usage), self._amount(model, cached), key=lambda amount: amount.usd)

    def _charge(self, model: str, usage: Usage, prompt_tokens: int, reply_tokens: int) -> _Amount | None:
        seen = self._excess.get(model, Usage())
        self._excess[model] = Usage(
            input_tokens=max(seen.input_tokens, usage.input_tokens - prompt_tokens),
            output_tokens=max(seen.output_tokens, usage.output_tokens - reply_tokens),
        )
        return self._amount(model, usage) if usage.total else None

    def _amount(self, model: str, usage: Usage) -> _Amount:
        usd = 0 if self._cap.usd == inf else self.prices.cost(model, [usage])
        if usd is None:
            self._unpriced.add(model)
            usd = usage.total / TOKENS_PER_DOLLAR
        return _Amount(usd, usage.total)

    def _fits(self, amount: _Amount) -> bool:
        total = sum((reserved for _, reserved in self._reserved), self._spent + amount)
        return total.usd <= self._cap.usd and total.tokens <= self._cap.tokens

    def _ran_out(self, needed: _Amount) -> BudgetRanOut:
        is_in_dollars = (self._spent + needed).usd > self._cap.usd or self._cap.tokens == inf
        cap = f"${self._cap.usd:g}" if is_in_dollars else f"{self._cap.tokens:,} tokens"
        return BudgetRanOut(f"the budget of {cap} ran out")


def worst_case_usage(request: Request) -> Usage:
    return Usage(input_tokens=_max_prompt_tokens(request), output_tokens=request.max_tokens)


def _max_prompt_tokens(request: Request) -> int:
    """An upper bound, as no token is shorter than a byte. For earlier turns the model's own count is used."""
    if request.relayed:
        return TOOLS_TOKENS + _size(json.dumps(request.relayed.body, ensure_ascii=False))
    last = request.messages[-1]
    if isinstance(last, ToolResults):
        previous = request.messages[-2]
        if isinstance(previous, Reply) and previous.usage.total:
            return previous.usage.total + _size(last)
    metadata = [request.schema, *((tool.name, tool.description, tool.schema) for tool in request.tools)]
    framing = TOOLS_TOKENS + len(json.dumps(metadata)) if any(metadata) else 0
    return framing + _size(request.system) + sum(map(_size, request.messages)) + sum(map(_size, request.attachments))


def _size(part: str | Reply | ToolResults | Attachment) -> int:
    if isinstance(part, Attachment):  # we do not count a PDF's pages, so its size is a guess
        return IMAGE_TOKENS if part.is_image else max(4 * IMAGE_TOKENS, len(part.base64) // 10)
    if isinstance(part, ToolResults):
        return sum(_size(text) for _, text in part.by_call) + sum(map(_size, part.attachments))
    return FRAME_TOKENS + len((part if isinstance(part, str) else json.dumps(part.wire)).encode(errors="replace"))
