"""A sandbox's one way to its model: over the stream of a command, so that it needs no network and meets no key."""

import asyncio
import json
import secrets
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mergejudge.agents.base import AgentTask
from mergejudge.agents.relay_rules import Asked, Forbidden, admit
from mergejudge.core.config import api_of
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.text import one_line
from mergejudge.llm.endpoint import Rejected
from mergejudge.llm.model import Model, Reply
from mergejudge.sandbox.base import Pipe, Sandbox

MAX_REQUEST_BYTES = 50_000_000
MAX_AT_ONCE = 8
START_TIMEOUT = 60
SHORTEST_ASIDE = 12  # a shorter one may stand in other text by chance


class Relay:
    def __init__(self, model: Model, job: AgentTask, may_go_on: Callable[[], Awaitable[bool]] | None = None) -> None:
        self.url, self.token = "", f"relay-{secrets.token_hex(16)}"
        self.calls = self.tokens = 0
        self.last: Reply | None = None
        self.reasoning: list[str] = []
        self._answers: set[str] = set()
        self.refusal: str | None = None  # the last thing that was not relayed
        self.was_stopped = False
        self._model, self._job, self._may_go_on = model, job, may_go_on
        self._trouble: NoResult | None = None
        self._rejection: NoResult | None = None  # of the last request
        self._calling: set[asyncio.Task[None]] = set()

    @property
    def exports(self) -> str:
        """For a shell. The SDKs read these."""
        api, name = api_of(self._model.name) or "", self._model.name.partition(":")[2]
        values = {"BASE_URL": self.url + "/v1" * (api == "openai"), "API_KEY": self.token, "MODEL": name}
        variables = {f"{api.upper()}_{key}": value for key, value in values.items()} | {"MERGEJUDGE_MODEL": name}
        return f"export {shlex.join(f'{key}={value}' for key, value in variables.items())}"

    def answer_in(self, printed: str) -> str:
        """A program's output does not tell a model's commentary from its answer, but the model's replies do."""
        for aside in self.reasoning:
            is_distinct = len(aside) >= SHORTEST_ASIDE or aside == printed
            if is_distinct and not any(aside in answer for answer in self._answers):
                printed = printed.replace(aside, "")
        return printed

    def check(self, output: str) -> None:
        """Work that a model's failure cut short is no work. Raises NoResult."""
        if error := self._trouble or self._rejection:
            raise (Blocked if isinstance(error, Blocked) else NoResult)(str(error), output)

    @asynccontextmanager
    async def serving(self, sandbox: Sandbox) -> AsyncIterator[None]:
        tunnel = Path(__file__).with_name("tunnel.py").read_text(encoding="utf-8")
        pipe = await sandbox.connect(f"exec python3 -I -c {shlex.quote(tunnel)}")
        await pipe.send(b"\n")
        lines = pipe.lines(MAX_REQUEST_BYTES)
        try:
            self.url = f"http://127.0.0.1:{json.loads(await asyncio.wait_for(anext(lines), START_TIMEOUT))['port']:d}"
        except (StopAsyncIteration, TimeoutError, ValueError, LookupError, TypeError):
            raise Blocked("the relay to the model did not start: the sandbox's image needs python3") from None
        server = asyncio.ensure_future(self._serve(pipe, lines))
        try:
            yield
            server.cancel()
            await asyncio.gather(*self._calling)  # they are paid for, so they must be counted
        finally:
            for task in (server, *self._calling):
                task.cancel()

    async def _serve(self, pipe: Pipe, lines: AsyncIterator[bytes]) -> None:
        async for line in lines:
            while len(self._calling) >= MAX_AT_ONCE:
                await asyncio.wait(self._calling, return_when=asyncio.FIRST_COMPLETED)
            with suppress(ValueError):
                self._calling.add(task := asyncio.ensure_future(self._pass_on(Asked.model_validate_json(line), pipe)))
                task.add_done_callback(self._calling.discard)
        self._trouble = self._trouble or NoResult("the relay to the model was ended, or got too large a request")

    async def _pass_on(self, asked: Asked, pipe: Pipe) -> None:
        try:
            status, (kind, body) = 200, (await self._ask(asked)).wire
        except (Forbidden, NoResult) as error:
            said = {"type": "invalid_request_error", "message": f"mergejudge: {error}"}
            status, kind, body = 400, "application/json", json.dumps({"type": "error", "error": said})
        await pipe.send(json.dumps({"id": asked.id, "status": status, "type": kind, "body": body}).encode() + b"\n")

    async def _ask(self, asked: Asked) -> Reply:
        try:
            if self.token not in (asked.headers.get("x-api-key"), asked.headers.get("authorization", "")[7:]):
                raise Forbidden("the key is not the one in the environment")
            request = admit(asked, self._model.name, network=self._job.sandbox.network, is_follow_up=self.calls > 0)
        except Forbidden as error:
            self.refusal = one_line(self._job.mask(str(error)), 200) if asked.method == "POST" else self.refusal
            raise
        if self._trouble:
            raise self._trouble
        try:
            if self._may_go_on and not await self._may_go_on():
                self.was_stopped = True
                raise Forbidden("the run is over")
            self.calls += 1
            assert request.relayed
            masked = replace(request.relayed, body=self._job.mask(request.relayed.body))
            self.last = reply = await self._model.complete(replace(request, relayed=masked))
        except Rejected as error:  # the program may try again in another way
            self._rejection = error
            raise
        except NoResult as error:
            self._trouble = error
            raise
        self.reasoning += reply.reasoning
        self._answers.add(reply.text)
        self._rejection, self.tokens = None, self.tokens + reply.usage.total
        return reply
