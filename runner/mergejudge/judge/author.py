"""Derives outcome checks from a goal. The model is given the goal and nothing else."""

from pydantic import ValidationError

from mergejudge.core.errors import NoResult
from mergejudge.core.text import encodable, fingerprint
from mergejudge.judge.structured import lists_under
from mergejudge.judge.voter import Fault, prompt
from mergejudge.llm.model import Model, Reply, Request, closed_object
from mergejudge.results.goal import MAX_DERIVED, MAX_GOAL_CHARS, Derived, DerivedCheck

_CHECK = closed_object({name: {"type": "string"} for name in ("id", "description", "instructions")})
_SCHEMA = closed_object({"checks": {"type": "array", "items": _CHECK}})


def goal_id(goal: str) -> str:
    return fingerprint(goal.split())


async def derive(goal: str, model: Model) -> Derived:
    """Raises NoResult."""
    if len(goal) > MAX_GOAL_CHARS:
        raise NoResult(f"the goal is longer than {MAX_GOAL_CHARS:,} characters")
    fault = ""
    for _ in range(2):
        question = prompt("author", goal=encodable(goal), fence=goal_id(goal)[:16], most=MAX_DERIVED, fault=fault)
        try:
            return Derived(
                goal=goal_id(goal), checks=_checks(await model.complete(Request([question], schema=_SCHEMA)))
            )
        except Fault as error:
            fault = str(error)
    raise NoResult(f"the model gave no usable checks: {fault}")


def _checks(reply: Reply) -> list[DerivedCheck]:
    if reply.stop != "done" or len(found := lists_under("checks", reply.text)) != 1:
        raise Fault('the reply must hold exactly one whole JSON object with the key "checks"')
    try:
        checks = [DerivedCheck.model_validate(each) for each in found[0]]
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))[:40]
        raise Fault(f'"{field}" is not allowed as given: a check has an id, a description and instructions') from None
    if len(checks) > MAX_DERIVED or len({check.id.lower() for check in checks}) < len(checks):
        raise Fault(f"there must be at most {MAX_DERIVED} checks, each with an id of its own")
    return checks
