"""What every report says about the options that a run was made with."""

import os
from collections.abc import Iterator

from mergejudge.cli.options import Options
from mergejudge.core.values import FailOn, Healed
from mergejudge.run.plan import Plan


def notes_on(options: Options, plan: Plan) -> Iterator[str]:
    scope = options.scope
    gate = plan.change.gate
    if options.untrusted and options.pass_env:
        yield "The code is untrusted, so no variable was passed in."
    if scope.filters:
        yield f"Partial run: only {', '.join(scope.filters)}."
    if scope.shard:
        yield scope.shard.note
    if scope.check_dir:
        yield f"Only the checks in {scope.check_dir} were read."
    if gate.trials > 1:
        yield f"Each case has {gate.trials} trials, of which {gate.min_pass_rate:.0%} must pass."
    if plan.config.gate.mode == "regression" and any(case.has_trials for case in plan.cases):
        if plan.change.base:
            yield "Regression mode: a case that is flaky, or fails on the base too, is tolerated."
        else:
            yield "Regression mode, with no base: a case must pass most of its trials."
    for suite in plan.config.backstop:
        if suite.mode == "regression":
            yield f"backstop/{suite.name} is in regression mode: a test that fails on the base branch too is tolerated."
    if caps := " and ".join(_caps(options)):
        yield f"The budget is {caps} a shard." if scope.shard else f"The budget is {caps}."
    if options.healed is not Healed.YELLOW:
        yield f"Healed cases count as {options.healed.upper()}."
    if options.fail_on is not FailOn.YELLOW:
        yield f"The gate is set to fail-on {options.fail_on}."
    for name in options.pass_env:
        if name not in os.environ:
            yield f"{name} is not set, so it was not passed in."


def _caps(options: Options) -> Iterator[str]:
    if options.max_cost is not None:
        yield f"${options.max_cost:g}"
    if options.max_tokens is not None:
        yield f"{options.max_tokens:,} tokens"
