"""Scores application.py in pydantic-evals or in inspect-ai."""

import sys

import application
import workload

ROWS = workload.prompts(int(sys.argv[2]))


def in_pydantic_evals() -> bool:
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    cases = [Case(inputs={"text": text}, expected_output="on course") for text in ROWS]
    dataset = Dataset(name="rows", cases=cases, evaluators=[EqualsExpected()])
    report = dataset.evaluate_sync(application.answer, max_concurrency=workload.CONCURRENCY, progress=False)
    return sum(each.value for case in report.cases for each in case.assertions.values()) == len(ROWS)


def in_inspect() -> bool:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput
    from inspect_ai.scorer import exact
    from inspect_ai.solver import solver

    @solver
    def ask():
        async def solve(state, generate):
            state.output = ModelOutput.from_content("application", await application.answer({"text": state.input_text}))
            return state

        return solve

    task = Task(dataset=[Sample(input=text, target="on course") for text in ROWS], solver=ask(), scorer=exact())
    [log] = eval(task, model="mockllm/model", max_samples=workload.CONCURRENCY, display="none")
    return bool(log.results and log.results.scores[0].metrics["mean"].value == 1)


sys.exit(not {"pydantic-evals": in_pydantic_evals, "inspect-ai": in_inspect}[sys.argv[1]]())
