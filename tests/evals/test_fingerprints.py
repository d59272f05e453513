"""A maintainer's acceptance must outlast a release that only rewords a message."""

from mergejudge.cases.comparison import content_of
from mergejudge.core.assertions import Assertion, Matcher
from mergejudge.evals.case import EvalCase


def fingerprints(message, operand="a"):
    matcher = Matcher(test="text", operands=[operand], other_operands=["b"], doubt=message)
    assertions = [Assertion(text="Greets", matcher=matcher)]
    case = EvalCase(id="greet/1", group="greet", group_path="greet", prompt="Hi.", assertions=assertions, gap=message)
    return case.content_fingerprint(), content_of(case)


def test_our_messages_do_not_change_a_fingerprint():
    assert fingerprints("one wording") == fingerprints("another wording")


def test_an_operand_changes_every_fingerprint():
    assert set(fingerprints("one wording")).isdisjoint(fingerprints("one wording", operand="c"))
