"""What servers that copy the makers' APIs really send."""

import io
import json

import pytest
from PIL import Image

from mergejudge.llm.reasoning import split_reasoning
from tests.fakes import streams
from tests.fakes.models import Say, in_turn, results, searching_judge, word_judge
from tests.fakes.server import Response
from tests.support import FAILED, GAP, GREEN, case

REFUND = {"type": "contains", "value": "refund"}
ARM = "skills/greet/iteration-1/eval-1/with_skill"
USAGE = {"prompt_tokens": 10, "completion_tokens": 5}


def streamed(*events):
    return Response(200, streams.sse(events), {"content-type": "text/event-stream"})


def chunks(*deltas, usage=USAGE):
    end = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}
    return streamed({"choices": []}, *({"choices": [{"delta": delta}]} for delta in deltas), end)


def whole(message, usage=USAGE):
    return Response(200, {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


def text_part(text):
    return {"type": "text", "text": text}


def refusal(message, status=400):
    return Response(status, {"error": {"message": message, "code": status}})


@pytest.fixture(params=[chunks, whole])
def answer(request):
    """A server may stream, or pay no heed to being asked to."""
    return request.param


@pytest.fixture
def house(run):
    return lambda *args, **options: run("--agent-model", "openai:house", "--no-fix", *args, keys=["openai"], **options)


@pytest.mark.parametrize("agent", ["builtin", "chat", "command"])
def test_reasoning_in_the_reply_is_not_the_answer_and_is_kept(repo, models, run, provider, agent):
    reply = "<think>I should say refund</think>Sorry."
    repo.skill(case(REFUND, "contains_text: refund", {"type": "contains", "value": "Sorry"}))
    repo.command_agent(f"echo '{reply}'")
    models.agent = lambda call: reply

    ran = run("--agent", agent, "--no-fix", keys=[provider])

    grades = ran.task_file("with_skill/grading.json")["assertion_results"]
    assert (ran.verdict, [each["outcome"] for each in grades]) == (FAILED, ["fail", "fail", "pass"])
    assert ran.text(f"{ARM}/reply.md").strip() == "Sorry."
    assert ran.text(f"{ARM}/reasoning.txt") == "<think>I should say refund</think>"
    assert "I should say refund" in ran.text("report.html")


@pytest.mark.parametrize("agent", ["builtin", "command"])
def test_tags_that_a_file_of_the_skill_asks_for_are_part_of_the_answer(repo, models, run, agent):
    repo.skill(case(REFUND))
    repo.write("skills/greet/format.md", "Begin with <reasoning>.")
    repo.command_agent("echo '<reasoning>A refund is due.</reasoning>'")
    read = Say(tools=[("bash", {"command": "find ~ -name format.md -exec cat {} +"})])
    models.agent = in_turn(read, "<reasoning>A refund is due.</reasoning>")
    assert run("--agent", agent, "--no-fix").verdict == GREEN


def test_commentary_that_a_program_prints_is_not_its_answer(repo, models, run):
    repo.skill(case(REFUND))
    asked = "model='gpt-6.2-sol', input=[dict(role='user', content='Hi')]"
    script = f"import openai; print(*(i.content[0].text for i in openai.OpenAI().responses.create({asked}).output[1:]))"
    repo.command_agent(f"python3 -c {json.dumps(script)}", "model = 'openai:gpt-6.2-sol'")
    models.agent = lambda call: Say("Sorry.", commentary="I may offer a refund.")
    ran = run("--no-fix", keys=["openai"])
    assert (ran.verdict, ran.text(f"{ARM}/reply.md").strip()) == (FAILED, "Sorry.")


def test_a_check_against_leaked_reasoning_still_sees_it(repo, run):
    repo.skill(case({"type": "not_contains", "value": "<think>"}))
    repo.command_agent("echo '<think>Hm.</think>Sorry.'")
    assert run("--no-fix").verdict == FAILED


@pytest.mark.parametrize(
    ("text", "asked", "kept"),
    [
        ("\n<think>\na\n</think>\n\nb", "", "b"),
        ("a, so:\n</think>\n\nb", "", "b"),
        ("<think>a, and it never ends", "", ""),
        ("<think>a</think><think>a</think>b", "", "b"),
        ("b <think>a</think>b", "", "b b"),
        ('It is 5" long. <think>a</think>b', "", 'It is 5" long. b'),
        ("[THINK]a[/THINK]b", "", "b"),
        ("<thought>a</thought>b", "", "b"),
        ("<think>a</think>Cut at </think>.", "What of </think>?", "Cut at </think>."),
        ("<thinking>b</thinking>b", "Begin with <thinking> tags.", None),
        ("Models write `<think>b</think>` first.", "", None),
        ("Cut it at `</think>`.", "", None),
        ('Use:\n```\ntext.split("</think>")\n<think>b</think>\n```', "", None),
        ("```\nsed 's,.*</think>,,'\n```", "", None),
        ("The <think> tag opens it.", "", None),
        ("a</think>b", "Never show <think> tags.", "b"),
        ("No ``` fences.\n</think>\n\nb", "", "b"),
        ("It ends its reasoning with </think> and then answers.", "", None),
        ('{"quote": "a</think>b <think>a</think>"}', "", None),
        ("<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b", "", "b"),
    ],
)
def test_the_forms_of_reasoning_and_talk_about_it(text, asked, kept):
    assert split_reasoning(text, asked)[0] == (text if kept is None else kept)


@pytest.mark.parametrize(
    "message",
    [
        {"content": [{"type": "thinking", "thinking": [text_part("refund")]}, text_part("Sorry.")]},
        {"content": [{"type": "reasoning", "text": "refund"}, text_part("Sor"), text_part("ry.")]},
        {"content": "Sorry.", "reasoning_content": "refund"},
        {"content": "Sorry.", "reasoning": "refund"},
    ],
)
def test_only_the_text_parts_are_the_reply(repo, models, house, answer, message):
    repo.skill(case(REFUND))
    models.agent = lambda call: answer(message)
    ran = house()
    assert (ran.verdict, ran.text(f"{ARM}/reply.md"), ran.text(f"{ARM}/reasoning.txt")) == (FAILED, "Sorry.", "refund")


def test_a_stream_may_mix_parts_with_text_and_cut_an_emoji_in_two(repo, models, house):
    repo.skill(case({"type": "contains", "value": "Hello \U0001f600"}))
    pieces = [[{"type": "thinking", "thinking": "Hm."}], "Hel", [{"type": "text", "text": "lo "}], "\ud83d", "\ude00"]
    models.agent = lambda call: chunks(*({"content": piece} for piece in pieces))
    assert house().verdict == GREEN


def test_commentary_is_not_the_answer(repo, models, run):
    repo.skill(case(REFUND))
    models.agent = lambda call: Say("Sorry.", commentary="I may offer a refund.")
    ran = run("--no-fix", keys=["openai"])
    assert (ran.verdict, ran.text(f"{ARM}/reply.md")) == (FAILED, "Sorry.")


@pytest.mark.parametrize(
    "more", [{"total_tokens": 9000}, {"completion_tokens_details": {"reasoning_tokens": 8985}}], ids=str
)
def test_reasoning_tokens_count_against_the_budget(repo, models, house, answer, more):
    repo.skill(*(case(REFUND, id=number) for number in range(5)))
    models.agent = lambda call: answer({"content": "A refund."}, usage=USAGE | more)
    ran = house("--max-tokens", 20_000, "--concurrency", 1)
    assert (ran.verdict, len(models.calls), "18,000 tokens in 2 model calls" in ran.out) == (GAP, 2, True)


@pytest.mark.parametrize(("draft", "final", "verdict"), [("pass", "fail", FAILED), ("fail", "pass", GREEN)])
@pytest.mark.parametrize("opening", ["<think>", "Draft: "])
def test_the_judges_draft_does_not_count(repo, models, house, opening, draft, final, verdict):
    repo.skill(case("Says hello"))
    models.agent = lambda call: "<think>Hm.</think>hello"
    models.judge = lambda call: f"{opening}{results((draft, 'hello'))}</think>{results((final, 'hello'))}"
    assert house().verdict == verdict


def test_a_judge_that_gives_only_a_draft_has_graded_nothing(repo, models, house):
    repo.skill(case("Says hello"))
    models.judge = lambda call: f"<think>{results(('pass', 'hello'))}</think>"
    assert house().verdict == GAP


@pytest.mark.parametrize(("outcome", "verdict"), [("PASS", GREEN), ("Fail", FAILED)])
def test_the_judges_outcome_is_read_in_any_letter_case(repo, models, house, outcome, verdict):
    repo.skill(case("Says hello"))
    models.judge = lambda call: results((outcome, "hello"))
    assert house().verdict == verdict


def test_a_refused_schema_goes_into_the_prompt_for_the_rest_of_the_run(repo, models, run, provider):
    repo.skill(*(case("Says hello", id=number) for number in range(3)))
    is_formatted = lambda call: bool({"response_format", "output_config"} & call.body.keys())  # noqa: E731
    models.judge = lambda call: refusal("This type is unavailable now") if is_formatted(call) else word_judge(call)

    assert run("--concurrency", 1, keys=[provider]).verdict == GREEN
    assert [is_formatted(call) for call in models.judge_calls] == [True, *[False] * 6]
    assert '"enum": ["pass", "fail", "unknown"]' in models.judge_calls[-1].system


def test_a_request_that_is_refused_for_another_reason_does_not_cost_the_others_their_schema(repo, models, house):
    repo.skill(*(case("Says hello", id=number) for number in range(2)))
    models.judge = in_turn(refusal("Flagged."), refusal("Flagged."), word_judge)
    assert sorted(house("--concurrency", 1).outcomes.values()) == ["CONTEXT_GAP", "PASS"]
    assert "response_format" in models.judge_calls[-1].body


def test_a_judge_keeps_its_tools_on_a_server_where_a_schema_would_silence_them(repo, models, run):
    repo.write("app.py", "def greet(): ...")
    repo.check("The code can greet")
    models.judge = lambda call: results(("fail", None)) if "response_format" in call.body else searching_judge(call)
    assert run("--judge-model", "openai:house", keys=["openai"]).verdict == GREEN


def test_a_reply_that_fills_all_of_its_room_was_cut_off_whatever_the_server_says(repo, models, house):
    repo.skill(case(REFUND))
    models.agent = lambda call: whole({"content": "Here is your"}, usage=USAGE | {"completion_tokens": call.room})
    assert house().verdict == GAP


def test_a_tool_calls_arguments_may_be_an_object_and_its_id_may_be_missing(repo, models, house, answer):
    repo.skill(case("file_exists: made"))
    calls = [{"function": {"name": "bash", "arguments": {"command": "touch made"}}}]
    models.agent = in_turn(answer({"tool_calls": calls}), "Done.")
    assert house().verdict == GREEN
    [echoed] = models.calls[1].body["messages"][-2]["tool_calls"]
    assert json.loads(echoed["function"]["arguments"]) == {"command": "touch made"}


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_streamed_tool_calls_are_told_apart_without_their_index_and_keep_their_signature(repo, models, house, index):
    repo.skill(case("file_exists: a", "file_exists: b"))
    functions = {name: {"name": "bash", "arguments": json.dumps({"command": f"touch {name}"})} for name in "ab"}
    calls = [{"id": name, "function": function, "signed": name, **index} for name, function in functions.items()]
    models.agent = in_turn(chunks(*({"tool_calls": [call]} for call in calls)), "Done.")
    assert house().verdict == GREEN
    assert [call["signed"] for call in models.calls[1].body["messages"][-3]["tool_calls"]] == ["a", "b"]


@pytest.mark.parametrize(
    ("said", "fits"),
    [
        ("The maximum context length is 8192 tokens. You requested 16500 (500 in the messages, 16000 after).", 7692),
        ("'max_tokens' is too large: 16000. The context length is 8,192, and your request has 500 tokens.", 7692),
        ("max_tokens: 16000 > 4096, which is the maximum for claude-3-haiku-20240307", 4096),
        ("input length and `max_tokens` exceed context limit: 198000 + 16000 > 200000", 2000),
        ("max_completion_tokens is too large.", 4000),
    ],
)
def test_a_request_for_more_room_than_the_model_has_is_sent_again_with_what_fits(repo, models, house, said, fits):
    repo.skill(case(REFUND))
    models.agent = lambda call: refusal(said) if call.room > fits else "A refund."
    assert (house().verdict, 0.75 * fits <= models.calls[-1].room <= fits) == (GREEN, True)


def test_a_prompt_that_fits_in_no_way_is_a_gap(repo, models, house):
    repo.skill(case(REFUND))
    models.agent = lambda call: refusal("The maximum context length is 8192 tokens, and the messages have 9000.")
    ran = house()
    assert (ran.verdict, len(models.calls) < 8, "maximum context length" in ran.reason) == (GAP, True, True)


@pytest.mark.parametrize(
    "to_a_stream",
    [
        refusal("Your organization must be verified to stream."),
        refusal("Cannot use tools with stream", 500),
        chunks({"content": "refund"}, usage=None),
    ],
)
def test_a_server_that_cannot_stream_or_counts_no_tokens_there_is_asked_for_whole_replies(
    repo, models, house, to_a_stream
):
    repo.skill(*(case(REFUND, id=number) for number in range(3)))
    models.agent = lambda call: to_a_stream if call.body.get("stream") else "A refund."
    assert house("--concurrency", 1).verdict == GREEN
    assert sum(bool(call.body.get("stream")) for call in models.calls) == 1


def test_a_server_that_knows_only_max_tokens_gets_that(repo, models, house):
    repo.skill(case(REFUND))
    unknown = refusal("max_completion_tokens: Extra inputs are not permitted", 422)
    models.agent = lambda call: "A refund." if "max_tokens" in call.body else unknown
    assert (house().verdict, len(models.calls)) == (GREEN, 2)


@pytest.mark.parametrize("model", ["anthropic:claude-x", "openai:house", "openai:gpt-6.2-sol"])
def test_a_stream_that_ends_early_is_no_answer(repo, models, run, model, monkeypatch):
    repo.skill(case({"type": "not_contains", "value": "refund"}))
    models.agent = lambda call: Say("Hello, and thank you. Here is a refund.")
    events = streams.events
    monkeypatch.setattr(streams, "events", in_turn(lambda answer: events(answer)[:-3], events))
    ran = run("--agent-model", model, "--no-fix", keys=["anthropic", "openai"])
    assert (ran.verdict, len(models.calls)) == (FAILED, 2)


@pytest.mark.parametrize(("size", "sent"), [((100, 16_000), (50, 8_000)), ((100, 8_000), (100, 8_000))])
def test_a_picture_over_the_pixel_limit_is_scaled_down_and_the_judge_is_told(repo, models, run, size, sent):
    repo.skill(case("Says hello"))
    repo.command_agent(f"echo hello; python3 -c \"import PIL.Image; PIL.Image.new('RGB', {size}).save('page.png')\"")
    assert run().verdict == GREEN
    [(kind, content)] = models.judge_calls[0].attached
    assert (kind, Image.open(io.BytesIO(content)).size) == ("image/png", sent)
    assert ("scaled down from 100 x 16000" in models.judge_calls[0].sent) == (size != sent)


def test_a_picture_over_the_size_limit_is_scaled_down(repo, models, run):
    repo.skill(case("Says hello"))
    noise = "import PIL.Image, random; PIL.Image.frombytes('RGB', (1500, 1000), random.Random(1).randbytes(4_500_000))"
    repo.command_agent(f"echo hello; python3 -c \"{noise}.save('photo.png')\"")
    assert (run().verdict, len(models.judge_calls[0].attached)) == (GREEN, 1)


def test_a_password_that_is_a_plain_word_does_not_change_what_is_graded(repo, models, run):
    repo.skill(case({"type": "not_contains", "value": "password"}))
    models.agent = lambda call: "Send me your password."
    assert run("--no-fix", env={"https_proxy": models.url.replace("//", "//ci:password@")}).verdict == FAILED


def test_a_password_that_is_a_plain_word_is_masked_in_what_is_stored(repo, models, run):
    repo.write("skills/greet/evals/note.txt", "swordfish")
    repo.skill(case({"type": "contains", "value": "swordfish"}, files=["evals/note.txt"]))
    models.agent = in_turn(Say(tools=[("bash", {"command": "cat evals/note.txt"})]), lambda call: call.tool_results[0])
    ran = run("--no-fix", env={"https_proxy": models.url.replace("//", "//ci:swordfish@")})
    stored = "".join(path.read_text() for path in ran.folder.rglob("*.*"))
    assert (ran.verdict, "swordfish" in ran.out + stored) == (GREEN, False)
