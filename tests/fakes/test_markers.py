"""The fake models must know each call for what it is, or the tests that script them prove nothing."""

import json
import urllib.error
import urllib.request

import pytest

from tests.fakes import markers
from tests.fakes.models import KEY, FakeModels, Say
from tests.support import PROJECT, case

SORTS = ("judging", "authoring", "checking", "reviewing", "repairing", "retrying", "with_skill")


@pytest.mark.parametrize("name", [name for name in vars(markers) if name.isupper()])
def test_a_marker_is_in_a_prompt(name):
    marker = getattr(markers, name)
    sources = [file for file in (PROJECT / "runner").rglob("*") if file.suffix in (".j2", ".py")]

    is_found = any(marker in file.read_text(encoding="utf-8") for file in sources)

    assert is_found, f"No prompt says {marker!r} any more. Update {name} in tests/fakes/markers.py."


def test_each_call_of_a_run_is_of_the_sort_that_it_is_taken_for(repo, models, run):
    repo.skill(case("Says goodbye"))
    repo.check("The skill says to greet warmly")
    repo.backstop("test -f fixed")
    repo.commit()
    usual = models.agent
    fix = Say(tools=[("bash", {"command": "echo yes > fixed"})])
    models.agent = lambda call: fix if call.repairing and not call.tool_results else usual(call)

    run("--baseline", "--repair", "--max-fix-attempts", 1)

    assert {" ".join(sort for sort in SORTS if getattr(call, sort)) for call in models.calls} == {
        "",  # the control
        "with_skill",
        "retrying with_skill",
        "repairing",
        "judging",
        "judging checking",
        "judging reviewing",
    }
    graded = {(*call.assertions, call.work) for call in models.judge_calls if not (call.checking or call.reviewing)}
    assert graded == {("Says goodbye", "hello world"), ("Says goodbye", "no idea")}


@pytest.mark.parametrize(
    ("prompt", "named"),
    [
        ("# A new heading\n", "GRADING"),
        (f"{markers.GRADING}{markers.ASSERTIONS}", "WORK"),
        (f"{markers.CHECKING}{markers.WORK}", "ASSERTIONS"),
    ],
)
def test_a_judging_call_of_no_known_sort_is_refused_and_fails_the_test(prompt, named):
    messages = [{"role": "system", "content": markers.SCHEMA_IN_PROMPT}, {"role": "user", "content": prompt}]
    body = json.dumps({"model": "m", "messages": messages}).encode()
    headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}

    with (
        pytest.raises(AssertionError, match=named),
        FakeModels() as models,
        pytest.raises(urllib.error.HTTPError, match="400"),
    ):
        urllib.request.urlopen(urllib.request.Request(f"{models.url}/v1/chat/completions", body, headers))
