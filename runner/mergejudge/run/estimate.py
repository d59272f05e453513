"""What a plan will use if nothing fails and nothing is in the cache."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mergejudge.cases.case import Case
from mergejudge.core.config import AgentKind
from mergejudge.core.values import Value
from mergejudge.evals.trigger import DECIDING
from mergejudge.judge.output_input import SHOWN_INPUT_CHARS
from mergejudge.judge.repository_input import SHOWN_CHARS
from mergejudge.llm.prices import Prices
from mergejudge.llm.usage import Usage
from mergejudge.run.plan import Plan

# Guesses, which the manual states.
CHARS_A_TOKEN = 4
TOOL_TURNS = 4
TURN_TOKENS = 1_000  # what an agent writes in a turn, and what a turn's tools return
GRADE_TOKENS = 100
OWN_PROMPT_TOKENS = 600
PROGRAM_PROMPT_TOKENS = 15_000  # that of Claude Code or Codex


Conversation = tuple[str, list[Usage]]  # a model and its calls, of which the first is certain


class Estimate(Value):
    calls: int  # at least
    likely_calls: int
    tokens: int
    cost_usd: float | None
    models: list[str]


def estimate(
    plan: Plan, players: Mapping[str, tuple[AgentKind, str]], judges: Sequence[str], prices: Prices, *, baseline: bool
) -> Estimate:
    def conversations(case: Case) -> Iterator[Conversation]:
        if case.check:
            return _of_check(case, plan, judges)
        if case.action:
            return _of_step(case, next(iter(players.values()))[1], judges)
        return _of_task(case, *players[case.player], judges, baseline)

    talks = [talk for case in plan.cases if not (case.gap or case.is_scripted) for talk in conversations(case)]
    calls = {model: [call for name, each in talks if name == model for call in each] for model in dict(talks)}
    costs, trials = [prices.cost(model, each) for model, each in calls.items()], plan.gate.trials
    return Estimate(
        calls=trials * len(talks),
        likely_calls=trials * sum(map(len, calls.values())),
        tokens=trials * sum(call.total for each in calls.values() for call in each),
        cost_usd=None if None in costs else trials * sum(cost or 0 for cost in costs),
        models=list(calls),
    )


def _of_task(case: Case, kind: AgentKind, agent: str, judges: Sequence[str], baseline: bool) -> Iterator[Conversation]:
    inputs, judged = _size([found.source for found in case.inputs]), [a.text for a in case.assertions if not a.matcher]
    asked = len(case.prompt + case.expected_output + "".join(judged)) + min(inputs, SHOWN_INPUT_CHARS)
    given = len(case.prompt) + (inputs if kind is AgentKind.CHAT else 0)
    given += PROGRAM_PROMPT_TOKENS * CHARS_A_TOKEN * (kind in (AgentKind.CLAUDE, AgentKind.CODEX))
    turns = (1 if kind is AgentKind.CHAT else TOOL_TURNS) + len(case.replies)
    if case.kind == "trigger":
        offer, matcher = sum(len(each.description) for each in case.offered), case.assertions[0].matcher
        run = _talk(agent, offer + given, turns if matcher and matcher.negated else 1, TURN_TOKENS)
        yield from [] if kind is AgentKind.COMMAND else [run] * DECIDING
        return
    for skill in (case.skill.instructions, *[""] * baseline) if case.skill else [""]:
        if kind is not AgentKind.COMMAND:
            yield _talk(agent, len(skill) + given, turns, TURN_TOKENS)
        work = TURN_TOKENS * CHARS_A_TOKEN * (1 if kind is AgentKind.CHAT else TOOL_TURNS)
        yield from (_talk(judge, asked + work, 1, GRADE_TOKENS * len(judged)) for judge in judges if judged)


def _of_step(case: Case, driver: str, judges: Sequence[str]) -> Iterator[Conversation]:
    yield _talk(driver, len(case.prompt), TOOL_TURNS, GRADE_TOKENS)
    yield from (_talk(judge, TURN_TOKENS * CHARS_A_TOKEN * TOOL_TURNS, 1, GRADE_TOKENS) for judge in judges)


def _of_check(case: Case, plan: Plan, judges: Sequence[str]) -> Iterator[Conversation]:
    assert case.check
    targets = [plan.tree.root / real for path in case.check.targets for _, real in plan.tree.under(path) if real]
    shown = min(_size(targets), SHOWN_CHARS) + min(len(plan.diff.text) if plan.diff else 0, SHOWN_CHARS)
    yield from (_talk(judge, len(case.prompt) + shown, TOOL_TURNS, GRADE_TOKENS) for judge in judges)


def _talk(model: str, chars: int, turns: int, written: int) -> Conversation:
    start, growth = OWN_PROMPT_TOKENS + chars // CHARS_A_TOKEN, written + TURN_TOKENS
    return model, [Usage(input_tokens=start + n * growth, output_tokens=written) for n in range(turns)]


def _size(files: Sequence[Path]) -> int:
    return sum(file.stat().st_size for file in files)
