"""Sends a refused request again in a simpler form, because compatible servers often lack parts of an API."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from mergejudge.llm.budget import MIN_REPLY_TOKENS
from mergejudge.llm.failures import CallFailed, Cause
from mergejudge.llm.model import Reply, Request

_ABOUT_LENGTH = re.compile(r"max_\w*tokens|maximum tokens|context (length|window|limit)|request too large")
_ABOUT_STREAMING = re.compile(r"(?<!up)(?<!down)stream")
_UNSUPPORTED = re.compile(r"cannot use|not (supported|implemented)|unsupported")
_NUMBER = re.compile(r"(?<![\w.-])\d{1,3}(?:,\d{3})+(?!\w)|(?<![\w.-])\d{1,9}(?![\w-])")


class Fallbacks:
    """Each model has one. It remembers for the rest of the run if the server refuses schemas or streaming."""

    def __init__(self, send: Callable[[Request], Awaitable[Reply]]) -> None:
        self._send = send
        self._streams = True
        self._refuses_schemas: set[bool] = set()  # True: in requests with tools. False: in those without

    async def send(self, asked: Request) -> Reply:
        """Raises CallFailed."""
        request = replace(asked, streams=self._streams)
        if request.schema and bool(request.tools) in self._refuses_schemas:
            request = request.with_the_schema_in_the_prompt()
        while True:
            try:
                reply = await self._send(request)
                break
            except CallFailed as failure:
                simpler = _simpler(request, failure)
                if simpler is None:
                    raise
                request = simpler
        if asked.schema and not request.schema:
            self._refuses_schemas.add(bool(request.tools))
        if not asked.relayed and not (request.streams and reply.usage.total):  # some streams leave out the usage
            self._streams = False
        if reply.stop == "done" and reply.usage.output_tokens == request.max_tokens:  # some servers do not say so
            return replace(reply, stop="cut off", tool_calls=[])
        return reply


def _simpler(request: Request, failure: CallFailed) -> Request | None:
    message = str(failure).lower()
    is_refused = failure.cause is Cause.REQUEST
    if is_refused and _ABOUT_LENGTH.search(message):
        tokens = _reply_tokens_that_fit(message, failure.status, request.max_tokens)
        return replace(request, max_tokens=tokens) if tokens >= MIN_REPLY_TOKENS else None
    if request.relayed or not failure.status:
        return None
    is_denied = is_refused or failure.status == 403 or (failure.status in (500, 501) and _UNSUPPORTED.search(message))
    if request.streams and is_denied and _ABOUT_STREAMING.search(message):
        return replace(request, streams=False)
    # Servers word this refusal in too many ways, so we simply try.
    return request.with_the_schema_in_the_prompt() if is_refused and request.schema else None


def _reply_tokens_that_fit(message: str, status: int, asked: int) -> int:
    """Servers word this error differently, so only its numbers are read. If they do not help, try half as many."""
    numbers = {int(each.replace(",", "")) for each in _NUMBER.findall(message)} - {status, asked}
    without_sums = sorted(number for number in numbers if number - asked not in numbers)
    prompt, limit = [0, 0, *without_sums][-2:]  # the largest is the limit, and the next the prompt's size
    return limit - prompt if MIN_REPLY_TOKENS <= limit - prompt < asked * 0.9 else asked // 2
