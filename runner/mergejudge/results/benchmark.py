"""Builds each skill's benchmark.json, with the fields that skill-eval's viewer reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mergejudge.results.activation import Activation, activations
from mergejudge.results.case_result import CaseResult
from mergejudge.results.lift import Lift, lifts, mean, spread
from mergejudge.results.manifest import now

FILE = "benchmark.json"


def benchmarks(steps: Sequence[CaseResult], agent: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each skill's name with the content of its file."""
    all_lifts = lifts(steps)
    all_activations = activations(steps)
    for skill in sorted({each.skill for each in all_lifts} | {each.skill for each in all_activations}):
        by_agent = [lift for lift in all_lifts if lift.skill == skill] or [Lift(skill, "", {})]
        content = {"schema_version": 1, "skill_name": skill, "generated_at": now()}
        content |= _for_several_agents(by_agent, agent) if len(by_agent) > 1 else _for_one_agent(by_agent[0], agent)
        if counts := [each.counts for each in all_activations if each.skill == skill]:
            content["activation"] = Activation(skill, "", sum(counts, Counter())).summary()
        yield skill, content


def _for_one_agent(lift: Lift, default_name: str) -> dict[str, Any]:
    return {"models": {lift.agent or default_name: lift.summary()}, "run_summary": lift.summary(), **lift.findings()}


def _for_several_agents(by_agent: list[Lift], default_name: str) -> dict[str, Any]:
    content: dict[str, Any] = {
        "models": {lift.agent or default_name: lift.summary() | lift.findings() for lift in by_agent},
        "run_summary": _combined([lift.summary() for lift in by_agent]),
    }
    ranked = sorted((lift for lift in by_agent if lift.first is not None), key=lambda lift: -(lift.first or 0))
    if len(ranked) > 1:
        content["best_model"] = ranked[0].agent
        content["worst_model"] = ranked[-1].agent
    return content


def _combined(values: list[Any]) -> Any:
    """Merges summaries of the same shape, field by field. Each agent's mean counts as one observation."""
    if not isinstance(values[0], dict):
        return mean([each for each in values if each is not None])
    if "mean" in values[0]:
        return spread([each["mean"] for each in values if each["mean"] is not None])
    return {key: _combined([each[key] for each in values]) for key in values[0]}
