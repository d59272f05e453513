import io

import docx
import openpyxl
import pptx
import pytest

from mergejudge.llm.family import family
from tests.fakes.models import results
from tests.fakes.server import Response
from tests.support import BLOCKED, FAILED, GAP, GREEN, INCOMPLETE, case

VOTES = {"pass": results(("pass", "hello")), "fail": results(("fail", None)), "down": Response(404, {})}
PNG, PDF = b"\x89PNG\r\n\x1a\n\0picture", b"%PDF-1.7\nno NUL here"


@pytest.mark.parametrize(
    ("votes", "quorum", "verdict"),
    [
        ("pass pass fail", "majority", GREEN),
        ("pass fail fail", "majority", FAILED),
        ("pass fail", "majority", GAP),
        ("pass pass down", "majority", GREEN),
        ("pass down down", "majority", BLOCKED),
        ("fail down", "majority", BLOCKED),
        ("pass pass fail", "all", GAP),
        ("pass pass down", "all", BLOCKED),
        ("fail fail", "all", FAILED),
    ],
)
def test_a_panel_decides_by_its_quorum_and_shows_dissent(repo, models, run, votes, quorum, verdict):
    repo.skill(case("Says hello"))
    repo.configure(f"[judge]\nquorum = '{quorum}'")
    models.judge = lambda call: VOTES[call.body["model"]]
    ran = run("--no-fix", *(f"--judge-model=anthropic:{vote}" for vote in votes.split()))
    assert ran.verdict == verdict
    assert len(models.judge_calls) <= len(votes.split())
    assert ("Another judge disagreed: anthropic:" in ran.text("summary.md")) == (len(set(votes.split())) > 1)


@pytest.mark.parametrize(
    ("model", "maker"),
    [
        ("openai:anthropic/claude-opus-5-5", "anthropic"),
        ("openai:us.anthropic.claude-sonnet-5-5-v1:0", "anthropic"),
        ("anthropic:gpt-6.2-sol", "openai"),
        ("openai:azure/o4-mini", "openai"),
        ("openai:models/gemini-4-pro", "google"),
        ("openai:llama3.3:70b", "meta"),
        ("openai:deepseek-r1-distill-qwen-32b", "deepseek"),
        ("local:HuggingFaceTB/SmolLM2-1.7B-Instruct", "huggingface"),
        ("openai:anthropic/default", "anthropic"),
        ("openai:prod-deployment", None),
    ],
)
def test_a_family_is_known_behind_any_provider(model, maker):
    assert family(model) == maker


@pytest.mark.parametrize(
    ("policy", "judge", "verdict", "shown"),
    [
        ("warn", "openai:anthropic/claude-opus-5-5", GREEN, "own family"),
        ("require", "openai:anthropic/claude-opus-5-5", BLOCKED, "is of the agent's family"),
        ("require", "openai:prod-deployment", BLOCKED, "is unknown"),
        ("require", "openai:gemini-4", GREEN, ""),
    ],
)
def test_a_judge_of_the_agents_family_is_named_or_refused(repo, run, policy, judge, verdict, shown):
    repo.skill(case("Says hello"))
    repo.configure(f"[judge]\ncross_family = '{policy}'")
    ran = run("--judge-model", judge, keys=("anthropic", "openai"))
    assert (ran.verdict, shown in ran.out, "family" in ran.out) == (verdict, True, bool(shown))


@pytest.mark.parametrize(
    "notes",
    [
        {"eval-1": "Watch the tone.", "eval-12": "", "eval-3": "Lost."},
        {
            "reviews": [
                {"run_id": "eval-1-greeting-with_skill", "feedback": "Watch the tone."},
                {"run_id": "eval-3", "feedback": "Lost."},
            ]
        },
    ],
)
def test_a_persons_notes_reach_the_judge_of_their_case_and_no_agent(repo, models, run, notes):
    repo.skill(case("Says hello", files=["evals"]), case("Says world", id=12))
    repo.write("skills/greet/evals/names.txt", "Ada")
    repo.write("skills/greet/evals/feedback.json", notes)
    ran = run("--agent", "chat")
    assert (ran.verdict, "matches no case" in ran.out) == (GREEN, True)
    assert [call.assertions for call in models.calls if "Watch the tone." in call.prompt] == [["Says hello"]] * 2
    repo.write("skills/greet/evals/feedback.json", ["Watch the tone."])
    assert run().verdict == INCOMPLETE


def produces(repo, assertion, **files):
    repo.skill(case(assertion))
    for name, content in files.items():
        repo.write(f"skills/greet/made/deep/{name.replace('_', '.')}", content)
    repo.command_agent('cp -r "$MERGEJUDGE_SKILL_DIR/made" .')


def test_pictures_and_pdfs_are_seen_as_such(repo, models, run, provider):
    produces(repo, "The chart is blue", chart_png=PNG, report_bin=PDF)
    models.judge = lambda call: results(("pass", None))
    assert (run(keys=[provider]).verdict, models.refusals) == (GREEN, [])
    assert models.judge_calls[0].attached == [("image/png", PNG), ("application/pdf", PDF)]


@pytest.mark.parametrize(
    "file",
    [{"big_png": PNG * 300_000}, {"song_mp3": b"ID3\0"}, {"torn_docx": b"PK\3\4\0"}],
    ids=["large", "audio", "torn"],
)
def test_what_cannot_be_seen_is_not_passed(repo, models, run, file):
    produces(repo, "It is good", **file)
    models.judge = lambda call: results(("pass", None))
    assert (run().verdict, models.refusals) == (GAP, [])


def test_office_files_are_read_as_text(repo, models, run):
    letter, book, deck = docx.Document(), openpyxl.Workbook(), pptx.Presentation()
    letter.add_heading("Quarterly")
    letter.add_table(1, 2).cell(0, 1).text = "Cell"
    book.active.append(["Total", "=1+2"])
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Roadmap"
    saved = {name: io.BytesIO() for name in ("a_docx", "b_xlsx", "c_pptx")}
    for document, stream in zip((letter, book, deck), saved.values(), strict=True):
        document.save(stream)
    produces(repo, "Has a Roadmap", **{name: stream.getvalue() for name, stream in saved.items()})
    assert run().verdict == GREEN
    for shown in ("[Heading 1] Quarterly", " | Cell", "Total | =1+2", "[Slide 1]\nRoadmap"):
        assert shown in models.judge_calls[0].work
