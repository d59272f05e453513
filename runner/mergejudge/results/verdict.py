"""The verdict: a pure, total function of manifest and log. The first rule that fits decides."""

from collections import defaultdict

from mergejudge.core.text import count, one_line, some
from mergejudge.core.values import Colour, FailOn, Value
from mergejudge.results.evidence import Claims, Incomplete, Line, check_agreement, read_claims, read_lines
from mergejudge.results.manifest import RUBRIC_CHANGED

EXIT_CODES = {Colour.GREEN: 0, Colour.RED: 1, Colour.YELLOW: 3}
_PASSED = ("PASS", "TOLERATED")


class Verdict(Value):
    colour: Colour
    reason: str
    codes: list[str] = []
    steps: list[Line] = []
    commit: str | None = None

    def exit_code(self, fail_on: FailOn) -> int:
        untested = any(step.kind == "backstop" and step.outcome not in _PASSED for step in self.steps)
        excusable = self.colour is Colour.YELLOW and not untested and RUBRIC_CHANGED not in self.codes
        opens = fail_on is FailOn.NEVER or (fail_on is FailOn.RED and excusable)
        return 0 if opens else EXIT_CODES[self.colour]


def decide(manifest: bytes | None, log: bytes | None) -> Verdict:
    claims, lines = None, []
    try:
        claims = read_claims(manifest)
        lines = read_lines(log)
        if claims.problems:
            more = f" ({count(len(claims.problems) - 1, 'more problem')})" if claims.problems[1:] else ""
            colour, reason, codes = Colour.RED, f"{claims.problems[0]}{more}", ["INCOMPLETE_DATA"]
        else:
            check_agreement(claims, lines, log or b"")
            order = {id_: position for position, id_ in enumerate(claims.planned or [])}
            lines.sort(key=lambda line: order.get(line.id, 0))  # the log has them as they ended
            colour, reason, codes = _weigh(claims, lines)
    except Incomplete as why:
        colour, reason, codes = Colour.RED, f"The evidence is incomplete: {why}.", ["INCOMPLETE_DATA"]
    commit = claims.commit if claims else None
    return Verdict(colour=colour, reason=one_line(reason, 900), codes=codes, steps=lines, commit=commit)


def _weigh(claims: Claims, lines: list[Line]) -> tuple[Colour, str, list[str]]:
    failed = [line.id for line in lines if line.outcome == "FAIL"]
    unproven = [line for line in lines if line.outcome not in (*_PASSED, "FAIL")]
    codes = list(dict.fromkeys([*(line.outcome for line in unproven), *(gap.code for gap in claims.gaps)]))
    steps, tolerated = count(len(lines), "step"), sum(line.outcome == "TOLERATED" for line in lines)
    also = f" {tolerated} tolerated, as flaky or failing on the base too." if tolerated else ""
    also += f" Not evaluated, for want of evals: {some(claims.not_evaluated)}." if claims.not_evaluated else ""

    if failed and claims.outcome == "fail":
        return Colour.RED, f"{len(failed)} of {steps} failed: {some(failed)}.{also}", ["CODE_BUG"]
    if failed:
        raise Incomplete(f"the manifest says {claims.outcome}, but {some(failed)} failed")
    if claims.outcome == "fail":
        if not any(line.outcome == "BLOCKED_DEPENDENCY" for line in lines):
            raise Incomplete("the manifest says fail, but no step failed or was blocked")
        return Colour.YELLOW, "dependencies unresolved — not a product code failure", codes
    if unproven or claims.gaps:
        return Colour.YELLOW, " ".join([*_unproven(unproven, lines), *_gaps(claims)]) + also, codes
    if claims.outcome != "pass":
        code = "BLOCKED_DEPENDENCY" if claims.outcome == "red_infra" else "CONTEXT_GAP"
        return Colour.YELLOW, f"The manifest says {claims.outcome}.", [code]
    if not (ran := [line for line in lines if line.kind != "scope"]):
        return Colour.GREEN, f"Nothing had to run: {lines[0].reason}.{also}", []
    return Colour.GREEN, f"{len(ran) - tolerated} of {count(len(ran), 'step')} passed.{also}", []


def _unproven(unproven: list[Line], lines: list[Line]) -> list[str]:
    """Steps that share a cause are named together, so that an outage is said once."""
    by_cause: dict[str, list[str]] = defaultdict(list)
    for line in unproven:
        by_cause[line.reason.rstrip(".") or line.outcome].append(line.id)
    sentences = [f"{some(ids, 2)}: {one_line(cause, 250)}." for cause, ids in by_cause.items()][:2]
    cases = [line for line in lines if line.kind not in ("backstop", "scope")]
    graded = sum(line.outcome in _PASSED for line in cases)
    return [f"{graded} of {len(cases)} graded.", *sentences] if graded < len(cases) else sentences


def _gaps(claims: Claims) -> list[str]:
    moves = [gap.reason for gap in claims.gaps if gap.code == RUBRIC_CHANGED]
    by_cause: dict[str, list[str]] = defaultdict(list)
    for gap in claims.gaps:
        cause = f"The bar moved: {some(moves, 2)}" if gap.code == RUBRIC_CHANGED else gap.reason.rstrip(".")
        by_cause[cause] += [gap.step] if gap.step else []
    return [f"{some(ids, 2)}: {cause}." if ids else f"{cause}." for cause, ids in by_cause.items()]
