"""One call grades all assertions, in JSON. Whatever is wrong with the reply is named, and asked for once more."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from mergejudge.core.errors import NoResult
from mergejudge.core.threads import in_thread
from mergejudge.judge.voter import Fault, JudgeInput, Look, Reading, Result, Vote, prompt
from mergejudge.llm.model import Message, Model, Reply, Request, ToolResults, closed_object

ROOM = 8_000
MORE_ROOM = 16_000

_RESULT = {
    "id": {"type": "integer"},
    "quote": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "evidence": {"type": "string"},
    "outcome": {"type": "string", "enum": ["pass", "fail", "unknown"]},
}
_CITATION = {
    "file": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "line": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
}


class StructuredVoter:
    def __init__(self, model: Model, judge_input: JudgeInput) -> None:
        self.replies: list[str] = []
        self.looks: list[list[Look]] = []
        self._model, self._input = model, judge_input

    async def vote(self, assertions: Sequence[str], ballot: int) -> list[Vote]:
        votes: dict[int, Vote] = {}
        faults: dict[int, str] = {}
        for room in (ROOM, MORE_ROOM):
            # A fresh conversation: a cut-off or refused turn cannot be replayed to every provider.
            question = self._input.question(assertions, faults.values())
            reading = self._input.reading()
            try:
                results = _results(await self._converse(question, reading, room), len(assertions))
            except Fault as fault:
                faults = dict.fromkeys(range(len(assertions)), str(fault))
                continue
            faults = {}
            for index, result in enumerate(results):
                try:
                    if index not in votes:  # a sound vote stands
                        votes[index] = reading.vote(result)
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
        judge_input, looks = self._input, list[Look]()
        self.looks.append(looks)
        result = closed_object({"id": _RESULT["id"], **(_CITATION if judge_input.cites else {}), **_RESULT})
        schema = closed_object({"results": {"type": "array", "items": result}})
        system = prompt("system", cites=judge_input.cites)
        request = Request(messages, system, judge_input.attachments, reading.tools, schema, max_tokens=room)
        for _ in range(judge_input.max_turns):
            reply = await self._model.complete(replace(request, messages=tuple(messages)))
            if not reply.tool_calls:
                self.replies.append(reply.text)
                return reply
            opened, answers = len(reading.attachments), []
            for call in reply.tool_calls:
                look, answer = await in_thread(partial(Look.take, reading, call))
                looks.append(look)
                answers.append((call.id, answer))
            messages += [reply, ToolResults(answers, reading.attachments[opened:])]
        raise NoResult(f"the judge was still reading after {judge_input.max_turns} turns")


def _results(reply: Reply, expected: int) -> list[Result]:
    if reply.stop != "done":
        raise Fault(f"the reply was {reply.stop}")
    found = lists_under("results", reply.text)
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


def lists_under(key: str, text: str) -> list[list[Any]]:
    """Wherever they stand: alone, in a fence or after a sentence."""
    found, at = [], 0
    opening = re.compile(r'\{\s*"')
    while start := opening.search(text, at):
        try:
            value, at = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            at = start.end()
            continue
        if isinstance(value.get(key), list):
            found.append(value[key])
    return found
