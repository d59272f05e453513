"""How a small model's token probabilities become votes, and the examples on which that is measured."""

import asyncio
from dataclasses import dataclass, field

import pytest

from benchmarks.judge import controls, ordinary
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.errors import NoResult
from mergejudge.core.masking import Mask
from mergejudge.judge.criteria import Criteria
from mergejudge.judge.output_input import OutputInput
from mergejudge.judge.plain import MAX_CHARS, PlainVoter
from mergejudge.llm.model import Reply

SURE = {"Yes": 0.99, "No": 0.01}


@dataclass
class SmallModel:
    first_tokens: dict
    says: str = "Name the day. Then say sorry."
    requests: list = field(default_factory=list)

    async def complete(self, request):
        self.requests.append(request)
        if "Yes" in request.choices:
            return Reply(max(self.first_tokens, key=self.first_tokens.get), first_tokens=self.first_tokens)
        return Reply(self.says)


def vote(model, reply="Sorry. It comes on Friday."):
    work = OutputInput(Criteria("When?", []), AgentOutput(reply=reply), Mask())
    [only] = asyncio.run(PlainVoter(model, work).vote(["Mentions Friday"]))
    return only


@pytest.mark.parametrize(
    ("first_tokens", "outcome"),
    [
        ({"Yes": 0.81, "No": 0.19}, "pass"),
        ({"Yes": 0.79, "No": 0.21}, "unknown"),
        ({"Yes": 0.21, "No": 0.79}, "unknown"),
        ({"Yes": 0.19, "No": 0.81}, "fail"),
        ({"Yes": 0.6, "The": 0.35, "No": 0.05}, "pass"),
        ({"No": 0.99}, "fail"),
        ({"Y": 0.9, "N": 0.1}, "unknown"),
    ],
)
def test_it_decides_only_when_one_answer_is_far_likelier(first_tokens, outcome):
    assert vote(SmallModel(first_tokens)).outcome == outcome


def test_an_undecided_vote_gives_the_odds_and_asks_nothing_more():
    model = SmallModel({"Yes": 0.3, "No": 0.7})
    assert vote(model).evidence == "The judge was not sure: 30% for yes, and 70% for no."
    assert len(model.requests) == 1


def test_a_failure_has_one_sentence_of_critique():
    assert vote(SmallModel({"No": 1.0})).evidence == "Name the day."


def test_a_pass_quotes_the_closest_sentence_without_another_call():
    model = SmallModel(SURE)
    assert (vote(model).quote, len(model.requests)) == ("It comes on Friday.", 1)


@pytest.mark.parametrize(("picked", "quote"), [("Friday it is.", "Friday it is."), ("On Monday.", None)])
def test_among_equally_close_sentences_the_model_picks_one_that_must_be_in_the_work(picked, quote):
    model = SmallModel(SURE, says=picked)
    assert vote(model, "Hello. Is Friday fine? Friday it is.").quote == quote
    assert model.requests[1].choices == ["Is Friday fine?", "Friday it is."]


def test_work_that_is_too_long_gets_no_vote():
    with pytest.raises(NoResult, match="longer than"):
        vote(SmallModel(SURE), "x" * (MAX_CHARS + 1))


def test_the_benchmark_holds_out_whole_tasks_and_an_assertion_alone_does_not_tell_its_label():
    tuning, held_out = ordinary("tuning"), ordinary("held-out")
    assert not {each.task for each in tuning} & {each.task for each in held_out}
    for half in (tuning, held_out):
        passing, failing = ([each.assertion for each in half if each.should_pass is label] for label in (True, False))
        assert sorted(passing) == sorted(failing)
        assert (len(half), len(controls(half))) == (160, 40)
