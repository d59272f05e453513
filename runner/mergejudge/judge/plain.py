"""For small models, which cannot keep to the JSON reply: decide one plain question, then point or explain."""

import re
from collections.abc import Sequence

from mergejudge.core.errors import NoResult
from mergejudge.core.text import one_line
from mergejudge.judge.quotes import Quotable
from mergejudge.judge.voter import JudgeInput, Look, Vote, prompt
from mergejudge.llm.model import Model, Reply, Request

MAX_CHARS = 12_000
REASON_TOKENS = 48
QUOTE_CHARS = 120
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|\n")


class PlainVoter:
    def __init__(self, model: Model, judge_input: JudgeInput) -> None:
        self.replies: list[str] = []
        self.looks: list[list[Look]] = []
        self._model, self._input = model, judge_input
        self._work = ""
        self._reasons: dict[str, str] = {}

    async def vote(self, assertions: Sequence[str], ballot: int) -> list[Vote]:
        self._work = self._input.plain_text()
        if len(self._work) > MAX_CHARS:
            raise NoResult(f"the work is longer than the {MAX_CHARS:,} characters that a small judge can read")
        return [await self._vote(assertion, ballot) for assertion in assertions]

    async def _vote(self, assertion: str, ballot: int) -> Vote:
        # Decoding is greedy, so each ballot words the question differently.
        answer = await self._ask("decide", assertion, ballot=ballot, choices=("True", "False"))
        if answer.text.strip() == "False":
            return Vote("fail", await self._reason(assertion))
        if answer.text.strip() != "True":
            return Vote("unknown", "The judge answered neither true nor false.")
        sentences = [each.strip()[:QUOTE_CHARS] for each in _SENTENCE_END.split(self._work) if re.search(r"\w", each)]
        # Left to itself it picks the first sentence, so it chooses among those that echo the assertion most.
        words = set(re.findall(r"\w{4,}", assertion.lower()))
        echoes = {each: len(words.intersection(re.findall(r"\w+", each.lower()))) for each in sentences}
        most = max(echoes.values(), default=0)
        sentences = [each for each, echo in echoes.items() if echo == most]
        picked = (await self._ask("point", assertion, choices=sentences)).text.strip()
        quote = picked if picked and Quotable([self._work]).holds(picked) else None
        return Vote("pass", "The judge found this true of the work.", quote)

    async def _reason(self, assertion: str) -> str:
        if assertion not in self._reasons:
            reply = await self._ask("explain", assertion)
            self._reasons[assertion] = one_line(_SENTENCE_END.split(reply.text.strip())[0])
        return self._reasons[assertion]

    async def _ask(self, question: str, assertion: str, ballot: int = 0, choices: Sequence[str] = ()) -> Reply:
        text = prompt("plain", question=question, work=self._work, assertion=assertion, ballot=ballot)
        room = QUOTE_CHARS if choices else REASON_TOKENS
        reply = await self._model.complete(Request([text], system="You check texts.", choices=choices, max_tokens=room))
        self.replies.append(reply.text)
        return reply
