"""Lets a program in a sandbox call its model, without a network or a key.

tunnel.py takes HTTP requests inside the sandbox and prints them. The relay checks each one, and makes the call.
"""

import asyncio
import json
import secrets
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mergejudge.agents.base import AgentTask
from mergejudge.agents.relay_rules import Forbidden, HttpRequest, admit
from mergejudge.core.config import api_of
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.text import one_line
from mergejudge.llm.endpoint import Rejected
from mergejudge.llm.model import Model, Reply
from mergejudge.sandbox.base import Pipe, Sandbox

MAX_REQUEST_BYTES = 50_000_000
MAX_AT_ONCE = 8
START_TIMEOUT = 60
MIN_REASONING_CHARS = 12  # shorter reasoning could occur in other text by chance


class Relay:
    def __init__(
        self, model: Model, task: AgentTask, may_continue: Callable[[], Awaitable[bool]] | None = None
    ) -> None:
        self.url = ""
        self.token = f"relay-{secrets.token_hex(16)}"
        self.calls = 0
        self.tokens = 0
        self.last: Reply | None = None
        self.reasoning: list[str] = []
        self._answers: set[str] = set()
        self.refusal: str | None = None  # why the last forbidden request was not relayed
        self.was_stopped = False
        self._model = model
        self._task = task
        self._may_continue = may_continue
        self._error: NoResult | None = None  # it ends the attempt
        self._rejection: NoResult | None = None  # set if the endpoint rejected the last request
        self._in_flight: set[asyncio.Task[None]] = set()

    @property
    def exports(self) -> str:
        """A shell line that points the provider's SDK at the relay."""
        api = api_of(self._model.name) or ""
        name = self._model.name.partition(":")[2]
        url = f"{self.url}/v1" if api == "openai" else self.url
        values = {"BASE_URL": url, "API_KEY": self.token, "MODEL": name}
        variables = {f"{api.upper()}_{key}": value for key, value in values.items()} | {"MERGEJUDGE_MODEL": name}
        return f"export {shlex.join(f'{key}={value}' for key, value in variables.items())}"

    def answer_in(self, printed: str) -> str:
        """Removes the model's reasoning from what a program printed. The replies that we relayed show which it is."""
        for thought in self.reasoning:
            is_distinct = len(thought) >= MIN_REASONING_CHARS or thought == printed
            if is_distinct and not any(thought in answer for answer in self._answers):
                printed = printed.replace(thought, "")
        return printed

    def check(self, output: str) -> None:
        """Raises NoResult if a model call failed, because output that was cut short by that must not be graded."""
        if error := self._error or self._rejection:
            raise (Blocked if isinstance(error, Blocked) else NoResult)(str(error), output)

    @asynccontextmanager
    async def serving(self, sandbox: Sandbox) -> AsyncIterator[None]:
        tunnel = Path(__file__).with_name("tunnel.py").read_text(encoding="utf-8")
        pipe = await sandbox.connect(f"exec python3 -I -c {shlex.quote(tunnel)}")
        await pipe.send(b"\n")
        lines = pipe.lines(MAX_REQUEST_BYTES)
        try:
            first_line = await asyncio.wait_for(anext(lines), START_TIMEOUT)
            self.url = f"http://127.0.0.1:{json.loads(first_line)['port']:d}"
        except (StopAsyncIteration, TimeoutError, ValueError, LookupError, TypeError):
            raise Blocked("the relay to the model did not start: the sandbox's image needs python3") from None
        server = asyncio.ensure_future(self._serve(pipe, lines))
        try:
            yield
            server.cancel()
            await asyncio.gather(*self._in_flight)  # they are paid for, so they must be counted
        finally:
            for each in (server, *self._in_flight):
                each.cancel()

    async def _serve(self, pipe: Pipe, lines: AsyncIterator[bytes]) -> None:
        async for line in lines:
            while len(self._in_flight) >= MAX_AT_ONCE:
                await asyncio.wait(self._in_flight, return_when=asyncio.FIRST_COMPLETED)
            with suppress(ValueError):
                call = asyncio.ensure_future(self._pass_on(HttpRequest.model_validate_json(line), pipe))
                self._in_flight.add(call)
                call.add_done_callback(self._in_flight.discard)
        self._error = self._error or NoResult("the relay to the model was stopped, or got a request that is too large")

    async def _pass_on(self, incoming: HttpRequest, pipe: Pipe) -> None:
        try:
            status = 200
            content_type, body = (await self._ask(incoming)).wire
        except (Forbidden, NoResult) as error:
            status = 400
            content_type = "application/json"
            detail = {"type": "invalid_request_error", "message": f"mergejudge: {error}"}
            body = json.dumps({"type": "error", "error": detail})
        response = {"id": incoming.id, "status": status, "type": content_type, "body": body}
        await pipe.send(json.dumps(response).encode() + b"\n")

    async def _ask(self, incoming: HttpRequest) -> Reply:
        try:
            bearer_token = incoming.headers.get("authorization", "")[len("Bearer ") :]
            if self.token not in (incoming.headers.get("x-api-key"), bearer_token):
                raise Forbidden("the key is not the one in the environment")
            request = admit(incoming, self._model.name, network=self._task.sandbox.network, is_follow_up=self.calls > 0)
        except Forbidden as error:
            if incoming.method == "POST":
                self.refusal = one_line(self._task.mask(str(error)), 200)
            raise
        if self._error:
            raise self._error
        try:
            if self._may_continue and not await self._may_continue():
                self.was_stopped = True
                raise Forbidden("the run is over")
            self.calls += 1
            assert request.relayed
            masked = replace(request.relayed, body=self._task.mask(request.relayed.body))
            reply = await self._model.complete(replace(request, relayed=masked))
        except Rejected as error:  # the program may try again in another way
            self._rejection = error
            raise
        except NoResult as error:
            self._error = error
            raise
        self.last = reply
        self.reasoning += reply.reasoning
        self._answers.add(reply.text)
        self._rejection = None
        self.tokens += reply.usage.total
        return reply
