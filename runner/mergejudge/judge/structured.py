"""One call grades all assertions, in JSON. Whatever is wrong with the reply is named, and asked for once more."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, StrictInt, StrictStr, ValidationError, field_validator

from mergejudge.domain import Mark, NoResult
from mergejudge.judge.exhibit import Exhibit, Reading
from mergejudge.judge.voter import Vote, prompt
from mergejudge.llm.model import Message, Model, Reply, Request, ToolResults, closed_object
from mergejudge.text import encodable, some

ROOM = 8_000
MORE_ROOM = 16_000
MAX_TOOL_TURNS = 12

_RESULT = {
    "id": {"type": "integer"},
    "quote": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "evidence": {"type": "string"},
    "outcome": {"type": "string", "enum": ["pass", "fail", "unknown"]},
}
SCHEMA = closed_object({"results": {"type": "array", "items": closed_object(_RESULT)}})


class Result(BaseModel):
    id: StrictInt
    quote: StrictStr | None = None
    evidence: StrictStr
    outcome: Mark

    @field_validator("quote", "evidence", mode="before")
    @classmethod
    def _clean(cls, text: object) -> object:
        return encodable(text).strip() if isinstance(text, str) else text


class Fault(Exception):
    """A reply, or one result in it, cannot be used."""


class StructuredVoter:
    def __init__(self, model: Model, exhibit: Exhibit) -> None:
        self.replies: list[str] = []
        self._model, self._exhibit = model, exhibit

    async def vote(self, assertions: Sequence[str], ballot: int) -> list[Vote]:
        votes: dict[int, Vote] = {}
        faults: dict[int, str] = {}
        for room in (ROOM, MORE_ROOM):
            # A fresh conversation: a cut-off or refused turn cannot be replayed to every provider.
            question = prompt("grade", exhibit=self._exhibit, assertions=assertions, faults=faults.values())
            reading = Reading(self._exhibit)
            try:
                results = _results(await self._converse(question, reading, room), len(assertions))
            except Fault as fault:
                faults = dict.fromkeys(range(len(assertions)), str(fault))
                continue
            faults = {}
            for index, result in enumerate(results):
                try:
                    if index not in votes:  # a sound vote stands
                        votes[index] = self._checked(result, reading)
                except Fault as fault:
                    faults[index] = str(fault)
            if not faults:
                break
        return [
            votes.get(index) or Vote("unknown", f"The judge gave no usable grade: {faults[index]}.")
            for index in range(len(assertions))
        ]

    async def _converse(self, question: str, reading: Reading, room: int) -> Reply:
        messages: list[Message] = [question]
        request = Request(messages, system=prompt("system"), tools=reading.tools, schema=SCHEMA, max_tokens=room)
        for _ in range(MAX_TOOL_TURNS):
            reply = await self._model.complete(replace(request, messages=tuple(messages)))
            if not reply.tool_calls:
                self.replies.append(reply.text)
                return reply
            messages += [reply, ToolResults([(call.id, reading.answer(call)) for call in reply.tool_calls])]
        raise NoResult(f"the judge was still reading after {MAX_TOOL_TURNS} turns")

    def _checked(self, result: Result, reading: Reading) -> Vote:
        quote = result.quote if result.quote and self._exhibit.quotable.holds(result.quote) else None
        if result.outcome == "pass" and result.quote and not quote:
            raise Fault(f"the quote for assertion {result.id} is not in the work")
        # A quote can prove a failure, but what undoes a pass may stand in any part.
        unread = [] if quote and result.outcome == "fail" else reading.unread
        if result.outcome != "unknown" and (unseen := [*unread, *([] if quote else self._exhibit.binary)]):
            raise Fault(f"assertion {result.id} was decided without reading {some(unseen)}")
        return Vote(result.outcome, result.evidence, quote)


def _results(reply: Reply, expected: int) -> list[Result]:
    if reply.stop != "done":
        raise Fault(f"the reply was {reply.stop}")
    found = _objects_with_results(reply.text)
    if len(found) != 1:  # with two, one may be the work's own forgery, repeated
        raise Fault('the reply must hold exactly one JSON object with the key "results"')
    try:
        results = sorted((Result.model_validate(item) for item in found[0]), key=lambda result: result.id)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"])) or "result"
        raise Fault(f'a result\'s "{field}" is missing or invalid') from None
    if [result.id for result in results] != list(range(1, expected + 1)):
        raise Fault(f"the reply must hold one result for each id from 1 to {expected}, and no other")
    return results


def _objects_with_results(text: str) -> list[list[Any]]:
    """Wherever they stand: alone, in a fence or after a sentence."""
    found, at = [], 0
    opening = re.compile(r'\{\s*"')
    while start := opening.search(text, at):
        try:
            value, at = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            at = start.end()
            continue
        if isinstance(value.get("results"), list):
            found.append(value["results"])
    return found
