"""Has a model write checks from the goal of a change. The model sees the goal, and never the implementation."""

from pydantic import ValidationError

from mergejudge.core.errors import NoResult
from mergejudge.core.text import encodable, fingerprint
from mergejudge.judge.structured import lists_under
from mergejudge.judge.voter import InvalidReply, prompt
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
    last_error = ""
    for _ in range(2):
        question = prompt("author", goal=encodable(goal), fence=goal_id(goal)[:16], most=MAX_DERIVED, error=last_error)
        reply = await model.complete(Request([question], schema=_SCHEMA))
        try:
            return Derived(goal=goal_id(goal), checks=_checks(reply))
        except InvalidReply as error:
            last_error = str(error)
    raise NoResult(f"the model gave no usable checks: {last_error}")


def _checks(reply: Reply) -> list[DerivedCheck]:
    found = lists_under("checks", reply.text) if reply.stop == "done" else []
    if len(found) != 1:
        raise InvalidReply('the reply must hold exactly one whole JSON object with the key "checks"')
    try:
        checks = [DerivedCheck.model_validate(each) for each in found[0]]
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))[:40]
        raise InvalidReply(
            f'"{field}" is not allowed as given: a check has an id, a description and instructions'
        ) from None
    if len(checks) > MAX_DERIVED or len({check.id.lower() for check in checks}) < len(checks):
        raise InvalidReply(f"there must be at most {MAX_DERIVED} checks, each with an id of its own")
    return checks
