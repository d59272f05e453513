"""Gets votes from a small model that cannot write the JSON reply. It is asked true or false, then for evidence."""

import re
from collections.abc import Sequence

from mergejudge.core.errors import NoResult
from mergejudge.core.text import one_line
from mergejudge.judge.quotes import Quotable
from mergejudge.judge.voter import JudgeInput, ToolUse, Vote, prompt
from mergejudge.llm.model import Model, Reply, Request

MAX_CHARS = 12_000
REASON_TOKENS = 48
QUOTE_CHARS = 120
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|\n")


class PlainVoter:
    def __init__(self, model: Model, judge_input: JudgeInput) -> None:
        self.replies: list[str] = []
        self.tool_uses: list[list[ToolUse]] = []
        self._model = model
        self._input = judge_input
        self._text = ""
        self._reasons: dict[str, str] = {}

    async def vote(self, assertions: Sequence[str], vote_index: int) -> list[Vote]:
        self._text = self._input.plain_text()
        if len(self._text) > MAX_CHARS:
            raise NoResult(f"the work is longer than the {MAX_CHARS:,} characters that a small judge can read")
        return [await self._vote(assertion, vote_index) for assertion in assertions]

    async def _vote(self, assertion: str, vote_index: int) -> Vote:
        # Decoding is greedy, so each vote words the question differently.
        answer = await self._ask("decide", assertion, vote_index=vote_index, choices=("True", "False"))
        if answer.text.strip() == "False":
            return Vote("fail", await self._reason(assertion))
        if answer.text.strip() != "True":
            return Vote("unknown", "The judge answered neither true nor false.")
        sentences = [each.strip()[:QUOTE_CHARS] for each in _SENTENCE_END.split(self._text) if re.search(r"\w", each)]
        # The model tends to pick the first sentence, so offer only those that share most words with the assertion.
        words = set(re.findall(r"\w{4,}", assertion.lower()))
        overlaps = {each: len(words.intersection(re.findall(r"\w+", each.lower()))) for each in sentences}
        most = max(overlaps.values(), default=0)
        candidates = [each for each, overlap in overlaps.items() if overlap == most]
        picked = (await self._ask("point", assertion, choices=candidates)).text.strip()
        quote = picked if picked and Quotable([self._text]).holds(picked) else None
        return Vote("pass", "The judge found this true of the work.", quote)

    async def _reason(self, assertion: str) -> str:
        if assertion not in self._reasons:
            reply = await self._ask("explain", assertion)
            self._reasons[assertion] = one_line(_SENTENCE_END.split(reply.text.strip())[0])
        return self._reasons[assertion]

    async def _ask(self, question: str, assertion: str, vote_index: int = 0, choices: Sequence[str] = ()) -> Reply:
        text = prompt("plain", question=question, work=self._text, assertion=assertion, vote_index=vote_index)
        max_tokens = QUOTE_CHARS if choices else REASON_TOKENS
        request = Request([text], system="You check texts.", choices=choices, max_tokens=max_tokens)
        reply = await self._model.complete(request)
        self.replies.append(reply.text)
        return reply
