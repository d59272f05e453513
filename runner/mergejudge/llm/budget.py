"""Caps on money and tokens. A call sets aside the most that it can use before it starts, so that they hold."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from math import inf

from mergejudge.core.errors import NoResult
from mergejudge.llm.model import Attachment, Reply, Request, ToolResults
from mergejudge.llm.prices import Prices
from mergejudge.llm.usage import Usage

LEAST_ROOM = 200  # tokens for a reply: with fewer left, a call is not worth making
FRAME_TOKENS, TOOLS_TOKENS = 50, 750  # what a provider puts around the messages, and around tools or a schema
IMAGE_TOKENS = 5_000
TOKENS_PER_DOLLAR = 200_000  # for a model whose price is unknown


@dataclass(frozen=True)
class _Amount:
    usd: float = 0
    tokens: float = 0

    def __add__(self, other: "_Amount") -> "_Amount":
        return _Amount(self.usd + other.usd, self.tokens + other.tokens)


class BrokenCall(Exception):
    """The model may have worked on it, and did not say how much. So it is charged the most that it could use."""


class Budget:
    def __init__(self, prices: Prices, max_usd: float | None = None, max_tokens: int | None = None) -> None:
        self.is_set = (max_usd, max_tokens) != (None, None)
        self.prices = prices
        self._cap = _Amount(inf if max_usd is None else max_usd, inf if max_tokens is None else max_tokens)
        self._spent = _Amount()
        self._held: list[tuple[str, _Amount]] = []
        self._excess: dict[str, Usage] = {}  # what each model has been seen to use beyond its bound
        self._unpriced: set[str] = set()
        self._waiting_sequels = 0
        self._changed = asyncio.Condition()

    @property
    def notes(self) -> list[str]:
        return [
            f"The price of {model} is unknown, so the budget of ${self._cap.usd:g} counts as"
            f" {self._cap.usd * TOKENS_PER_DOLLAR:,.0f} tokens for it. To count dollars, give its price."
            for model in sorted(self._unpriced)
        ]

    async def spend(self, model: str, request: Request, call: Callable[[Request], Awaitable[Reply]]) -> Reply:
        """Near the end, calls go one by one and get less room for their reply. Raises NoResult."""
        if not self.is_set:
            return await call(request)
        prompt = _prompt_bound(request)
        room, held = await self._hold(model, prompt, request)
        used = _Amount()
        try:
            reply = await call(replace(request, max_tokens=room))
            used = self._charge(model, reply.usage, prompt, room) or held
        except BrokenCall:
            used = held
            raise
        finally:
            self._spent += used
            self._held.remove((model, held))
            async with self._changed:
                self._changed.notify_all()
        if reply.stop == "cut off" and room < request.max_tokens:
            raise self._ran_out(self._most(model, prompt, request.max_tokens))
        return reply

    async def _hold(self, model: str, prompt: int, request: Request) -> tuple[int, _Amount]:
        def may_go() -> bool:
            # Work that is paid for is finished first. A model's first call goes alone, to show what its endpoint adds.
            if not request.is_sequel and self._waiting_sequels:
                return False
            if model not in self._excess and any(model == name for name, _ in self._held):
                return False
            return not self._held or self._fits(self._most(model, prompt, request.max_tokens))

        async with self._changed:
            self._waiting_sequels += request.is_sequel
            try:
                await self._changed.wait_for(may_go)
            finally:
                self._waiting_sequels -= request.is_sequel
                if request.is_sequel and not self._waiting_sequels:
                    self._changed.notify_all()
            room = request.max_tokens
            while not self._fits(most := self._most(model, prompt, room)):
                if room <= LEAST_ROOM:
                    raise self._ran_out(most)
                room = max(LEAST_ROOM, room * 4 // 5)
            self._held.append((model, most))
            return room, most

    def _most(self, model: str, prompt: int, room: int) -> _Amount:
        usage = Usage(input_tokens=prompt, output_tokens=room) + self._excess.get(model, Usage())
        stored = usage.model_copy(update={"cache_write_tokens": usage.input_tokens})
        return max(self._amount(model, usage), self._amount(model, stored), key=lambda amount: amount.usd)

    def _charge(self, model: str, usage: Usage, prompt: int, room: int) -> _Amount | None:
        seen = self._excess.get(model, Usage())
        self._excess[model] = Usage(
            input_tokens=max(seen.input_tokens, usage.input_tokens - prompt),
            output_tokens=max(seen.output_tokens, usage.output_tokens - room),
        )
        return self._amount(model, usage) if usage.total else None

    def _amount(self, model: str, usage: Usage) -> _Amount:
        usd = 0 if self._cap.usd == inf else self.prices.cost(model, [usage])
        if usd is None:
            self._unpriced.add(model)
            usd = usage.total / TOKENS_PER_DOLLAR
        return _Amount(usd, usage.total)

    def _fits(self, amount: _Amount) -> bool:
        total = sum((held for _, held in self._held), self._spent + amount)
        return total.usd <= self._cap.usd and total.tokens <= self._cap.tokens

    def _ran_out(self, needed: _Amount) -> NoResult:
        is_money = (self._spent + needed).usd > self._cap.usd or self._cap.tokens == inf
        return NoResult(
            f"the budget of {f'${self._cap.usd:g}' if is_money else f'{self._cap.tokens:,} tokens'} ran out"
        )


def most_usage(request: Request) -> Usage:
    return Usage(input_tokens=_prompt_bound(request), output_tokens=request.max_tokens)


def _prompt_bound(request: Request) -> int:
    """No token is shorter than a byte. What the model has read before, it has counted itself."""
    if request.relayed:
        return TOOLS_TOKENS + _size(json.dumps(request.relayed.body, ensure_ascii=False))
    last = request.messages[-1]
    if isinstance(last, ToolResults) and isinstance(before := request.messages[-2], Reply) and before.usage.total:
        return before.usage.total + _size(last)
    metadata = [request.schema, *((tool.name, tool.description, tool.schema) for tool in request.tools)]
    framing = TOOLS_TOKENS + len(json.dumps(metadata)) if any(metadata) else 0
    return framing + _size(request.system) + sum(map(_size, request.messages)) + sum(map(_size, request.attachments))


def _size(part: str | Reply | ToolResults | Attachment) -> int:
    if isinstance(part, Attachment):  # a PDF's pages cannot be counted from outside, so this one is a guess
        return IMAGE_TOKENS if part.is_image else max(4 * IMAGE_TOKENS, len(part.base64) // 10)
    if isinstance(part, ToolResults):
        return sum(_size(text) for _, text in part.by_call) + sum(map(_size, part.attachments))
    return FRAME_TOKENS + len((part if isinstance(part, str) else json.dumps(part.wire)).encode(errors="replace"))
