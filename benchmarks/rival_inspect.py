"""The workload in inspect-ai: a scorer for each vote on each assertion, and its cache where that can be asked for."""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import generate, system_message

import workload

TEMPLATE = "Question: {question}\nAnswer: {answer}\nCriterion: ASSERTION\n{instructions}"

task = Task(
    dataset=[Sample(input=prompt, target="A report.") for prompt in workload.prompts(int(sys.argv[1]))],
    solver=[system_message(workload.SKILL), generate(cache=True)],
    scorer=[
        model_graded_qa(TEMPLATE.replace("ASSERTION", assertion)) for assertion in workload.ASSERTIONS * workload.VOTES
    ],
)
[log] = eval(task, model=f"openai-api/openai/{workload.MODEL}", max_connections=workload.CONCURRENCY, display="none")
sys.exit(not (log.results and all(score.metrics["accuracy"].value == 1 for score in log.results.scores)))
