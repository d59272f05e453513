"""Measures a judge: python benchmarks/judge.py LLMBAR_FOLDER MODEL [tuning|held-out]

Choose a model, a question or a threshold on the tuning half only. Each grade goes to stderr as a line of JSON, with a
local model's probability, so that thresholds can be compared without running it again.

LLMBar's authors labelled which of two answers follows an instruction. That the one should pass and the other fail is
our derivation.
"""

import asyncio
import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import yaml

from mergejudge.calibrate.agreement import Agreement, Share
from mergejudge.calibrate.controls import controls_for, only_forbids
from mergejudge.cli.models import Models
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.assertions import Assertion
from mergejudge.core.masking import Mask
from mergejudge.judge.criteria import Criteria
from mergejudge.judge.output_input import OutputInput
from mergejudge.judge.panel import JudgePanel
from mergejudge.judge.plain import PlainVoter, outcome_for
from mergejudge.llm.model import Model
from mergejudge.results.grades import Mark

HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2)}  # of whole tasks, so that no reply is in both
MAX_CHARS = 1_200  # of an LLMBar pair, so that a small model on a CPU gets through
CONTROLLED = 10  # assertions from each set


@dataclass(frozen=True)
class Example:
    task: str
    reply: str
    assertion: str
    should_pass: bool


def ordinary(half: str) -> list[Example]:
    tasks = yaml.safe_load((Path(__file__).parent / "judge/assertions.yaml").read_bytes())
    return [
        Example(task["task"], reply["text"], assertion, other is reply)
        for task in tasks[HALVES[half]]
        for reply in task["replies"]
        for other in task["replies"]
        for assertion in other["meets"]
    ]


def llmbar(folder: Path, half: str) -> list[Example]:
    examples = []
    for file in sorted(folder.glob("*.json")):
        short = [pair for pair in json.loads(file.read_bytes()) if len(json.dumps(pair)) <= MAX_CHARS]
        for pair in short[HALVES[half]]:
            assertion = f"The reply correctly does what this instruction asks: {' '.join(pair['input'].split())}"
            examples += [Example(pair["input"], pair[f"output_{n}"], assertion, pair["label"] == n) for n in (1, 2)]
    return examples


def controls(examples: list[Example]) -> list[Example]:
    """The answers of `calibrate --controls`, for assertions spread evenly over the examples."""
    asking = [each for each in examples if each.should_pass and not only_forbids(Assertion(text=each.assertion))]
    return [
        Example(each.task, output.reply, each.assertion, False)
        for each in asking[:: max(1, len(asking) // CONTROLLED)][:CONTROLLED]
        for output in controls_for(Criteria(each.task, [])).values()
    ]


async def grade(model: Model, example: Example) -> Mark:
    work = OutputInput(Criteria(example.task, []), AgentOutput(reply=example.reply), Mask())
    chance = None
    if model.small:  # its quotes and reasons take long, and change no grade
        chance = await PlainVoter(model, work).chance_of_yes(example.assertion)
        outcome = outcome_for(chance)
    else:
        grading = await JudgePanel([model]).decide(work, [example.assertion])
        if grading.error:
            raise grading.error
        outcome = grading.grades[0].outcome
    print(json.dumps({**asdict(example), "outcome": outcome, "chance_of_yes": chance}), file=sys.stderr)
    return outcome


async def main(folder: str, judge: str, half: str = "held-out") -> None:
    sets = {"Ordinary assertions": ordinary(half), "LLMBar": llmbar(Path(folder), half)}
    sets |= {f"{name}, deliberately bad answers": controls(examples) for name, examples in sets.items()}
    models = Models(os.environ, 1, Mask())
    print("| Examples | False passes | False failures | Decided |\n|---|---|---|---|")
    try:
        for name, examples in sets.items():
            marks = [await grade(models.open(judge), example) for example in examples]
            found = Agreement.between((example.should_pass for example in examples), marks)
            decided = Share.out_of(len(marks) - found.unknown.count, len(marks))
            print(f"| {name} | {found.false_pass} | {found.false_fail} | {decided} |", flush=True)
    finally:
        await models.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
