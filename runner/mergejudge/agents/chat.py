"""One reply, no tools and no sandbox. The skill is the system prompt, and the inputs are in the message."""

from mergejudge.agents.base import Job, finished
from mergejudge.domain import NoResult, Work
from mergejudge.llm.model import Model, Request
from mergejudge.text import as_text, printable

MAX_INPUT_BYTES = 400_000


class ChatAgent:
    writes_files = False

    def __init__(self, model: Model) -> None:
        self.name = f"chat on {model.name}"
        self.identity = model.identity and ["chat", model.identity]
        self._model = model

    async def attempt(self, job: Job) -> Work:
        if sum(found.source.stat().st_size for found in job.inputs) > MAX_INPUT_BYTES:
            raise NoResult(f"the chat agent takes at most {MAX_INPUT_BYTES:,} bytes of input")
        attached = {}
        for found in job.inputs:
            if (text := as_text(found.source.read_bytes())) is None:
                raise NoResult(f"the chat agent cannot read the binary input {found.path}")
            attached[printable(found.path)] = text
        system = job.skill.instructions if job.skill else ""
        reply = finished(await self._model.complete(Request([job.brief(attached)], system=system)))
        return Work(reply=reply.text, tokens=reply.usage.total)
