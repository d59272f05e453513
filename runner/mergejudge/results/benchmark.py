"""Each skill's benchmark.json, with skill-eval's fields."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mergejudge.results.activation import Activation, activations
from mergejudge.results.case_result import CaseResult
from mergejudge.results.lift import Lift, lifts, mean, spread
from mergejudge.results.manifest import now

FILE = "benchmark.json"


def benchmarks(steps: Sequence[CaseResult], agent: str) -> Iterator[tuple[str, dict[str, Any]]]:
    all_lifts, all_activations = lifts(steps), activations(steps)
    for skill in sorted({each.skill for each in all_lifts} | {each.skill for each in all_activations}):
        own = [lift for lift in all_lifts if lift.skill == skill] or [Lift(skill, "", {})]
        models = {lift.player or agent: lift.summary() | (lift.findings() if own[1:] else {}) for lift in own}
        found = {"schema_version": 1, "skill_name": skill, "generated_at": now(), "models": models}
        found |= _of_several(own) if own[1:] else {"run_summary": own[0].summary(), **own[0].findings()}
        if counts := [each.counts for each in all_activations if each.skill == skill]:
            found["activation"] = Activation(skill, "", sum(counts, Counter())).summary()
        yield skill, found


def _of_several(own: list[Lift]) -> dict[str, Any]:
    """Each model's mean is one observation."""

    def across(values: list[Any]) -> Any:
        if not isinstance(values[0], dict):
            return mean([each for each in values if each is not None])
        if "mean" in values[0]:
            return spread([each["mean"] for each in values if each["mean"] is not None])
        return {key: across([each[key] for each in values]) for key in values[0]}

    ranked = sorted((lift for lift in own if lift.first is not None), key=lambda lift: -(lift.first or 0))
    ends = {"best_model": ranked[0].player, "worst_model": ranked[-1].player} if ranked[1:] else {}
    return {"run_summary": across([lift.summary() for lift in own]), **ends}
