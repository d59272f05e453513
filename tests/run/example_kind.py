"""A whole kind of case: each line of smoke.txt is a command that must succeed, or fail if it starts with "!".

All cases share one sandbox.
"""

from functools import cache

from mergejudge.backstop.checkout import Setup, open_checkout
from mergejudge.cases.case import Case
from mergejudge.cases.discovery import Discovery
from mergejudge.cases.kind import CaseKind
from mergejudge.core.errors import NoResult
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import BackstopResult

FILE = "smoke.txt"


class SmokeCase(Case):
    kind: str = "smoke"
    must_fail: bool


@cache
def find_commands(snapshot):
    lines = enumerate(snapshot.tree.text(FILE).splitlines(), 1)
    cases = [
        SmokeCase(id=f"smoke/{number}", file=FILE, line=number, prompt=line.lstrip("!"), must_fail=line.startswith("!"))
        for number, line in lines
    ]
    return Discovery(cases, files=[FILE])


class Smoke(CaseKind[SmokeCase]):
    def discover(self, snapshot):
        return find_commands(snapshot)

    async def run(self, cases, change, services):
        waiting = list(cases)
        image = change.head.config.sandbox.image
        try:
            async with open_checkout(change.head, services, Setup(image), {}) as checkout:
                for case in cases:
                    done = await checkout.sandbox.run(case.prompt, 60)
                    outcome = Outcome.PASS if (done.exit_code != 0) == case.must_fail else Outcome.FAIL
                    details = BackstopResult(command=case.prompt, exit_code=done.exit_code, output_tail=done.output)
                    services.record(case.result(outcome, f"exit code {done.exit_code}", details))
                    waiting.remove(case)
        except NoResult as error:
            for case in waiting:
                services.record(case.result(error.outcome, str(error)))
