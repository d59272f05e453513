"""The workload in pydantic-evals: an LLMJudge for each assertion, or one StructuredJudge for all, for each vote."""

import sys

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import LLMJudge, StructuredJudge

import workload

model = OpenAIChatModel(workload.MODEL)
agent = Agent(model, instructions=workload.SKILL)
votes = [{f"vote_{vote}_on_{n}": text for n, text in enumerate(workload.ASSERTIONS)} for vote in range(workload.VOTES)]
judges = [StructuredJudge(rubrics, model=model) for rubrics in votes]
if "structured" not in sys.argv:
    judges = [LLMJudge(rubric=text, model=model) for rubrics in votes for text in rubrics.values()]


async def attempt(prompt: str) -> str:
    return (await agent.run(prompt)).output


cases = [Case(inputs=prompt) for prompt in workload.prompts(int(sys.argv[1]))]
dataset = Dataset(name="reports", cases=cases, evaluators=judges)
report = dataset.evaluate_sync(attempt, max_concurrency=workload.CONCURRENCY, progress=False)
passes = sum(each.value for case in report.cases for each in case.assertions.values())
sys.exit(passes != len(cases) * sum(map(len, votes)))
