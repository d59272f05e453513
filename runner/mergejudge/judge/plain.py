"""Gets votes from a small model that cannot write the JSON reply. It is asked yes or no, then for evidence."""

import re
from collections.abc import Sequence

from mergejudge.core.errors import NoResult
from mergejudge.core.text import one_line
from mergejudge.judge.quotes import Quotable
from mergejudge.judge.voter import JudgeInput, ToolUse, Vote, prompt
from mergejudge.llm.model import Model, Reply, Request
from mergejudge.results.grades import Mark

MAX_CHARS = 12_000
REASON_TOKENS = 48
QUOTE_CHARS = 120
# Chosen together with the question. After changing either, measure again with benchmarks/judge.py.
PASS_FROM = 0.8
FAIL_UP_TO = 0.2
_SYSTEM = "You check texts."
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|\n")


def outcome_for(chance_of_yes: float) -> Mark:
    if chance_of_yes >= PASS_FROM:
        return "pass"
    return "fail" if chance_of_yes <= FAIL_UP_TO else "unknown"


class PlainVoter:
    def __init__(self, model: Model, judge_input: JudgeInput) -> None:
        self.replies: list[str] = []
        self.tool_uses: list[list[ToolUse]] = []
        self._model = model
        self._input = judge_input

    async def vote(self, assertions: Sequence[str]) -> list[Vote]:
        """Nothing is sampled, so a second vote would repeat the first."""
        return [await self._vote(assertion) for assertion in assertions]

    async def chance_of_yes(self, assertion: str) -> float:
        reply = await self._ask("decide", assertion, max_tokens=1, choices=("Yes", "No"))
        yes, no = reply.first_tokens.get("Yes", 0), reply.first_tokens.get("No", 0)
        return yes / (yes + no) if yes + no else 0.5

    async def _vote(self, assertion: str) -> Vote:
        chance = await self.chance_of_yes(assertion)
        match outcome_for(chance):
            case "pass":
                return Vote("pass", "The judge found this true of the work.", await self._quote(assertion))
            case "fail":
                return Vote("fail", await self._reason(assertion))
            case _:
                return Vote("unknown", f"The judge was not sure: {chance:.0%} for yes, and {1 - chance:.0%} for no.")

    async def _quote(self, assertion: str) -> str | None:
        work = self._work()
        sentences = [each.strip()[:QUOTE_CHARS] for each in _SENTENCE_END.split(work) if re.search(r"\w", each)]
        # The model tends to pick the first sentence, so offer only those that share most words with the assertion.
        words = set(re.findall(r"\w{4,}", assertion.lower()))
        overlaps = {each: len(words.intersection(re.findall(r"\w+", each.lower()))) for each in sentences}
        most = max(overlaps.values(), default=0)
        candidates = [each for each, overlap in overlaps.items() if overlap == most]
        if len(candidates) < 2:
            return next(iter(candidates), None)
        picked = (await self._ask("point", assertion, max_tokens=QUOTE_CHARS, choices=candidates)).text.strip()
        return picked if picked and Quotable([work]).holds(picked) else None

    async def _reason(self, assertion: str) -> str:
        reply = await self._ask("explain", assertion, max_tokens=REASON_TOKENS)
        return one_line(_SENTENCE_END.split(reply.text.strip())[0])

    async def _ask(self, question: str, assertion: str, max_tokens: int, choices: Sequence[str] = ()) -> Reply:
        text = prompt("plain", question=question, work=self._work(), assertion=assertion)
        reply = await self._model.complete(Request([text], system=_SYSTEM, choices=choices, max_tokens=max_tokens))
        self.replies.append(reply.text)
        return reply

    def _work(self) -> str:
        work = self._input.plain_text()
        if len(work) > MAX_CHARS:
            raise NoResult(f"the work is longer than the {MAX_CHARS:,} characters that a small judge can read")
        return work
