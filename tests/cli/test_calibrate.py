import json

import pytest

from tests.fakes.models import results
from tests.support import case


@pytest.fixture
def calibrate(cli, models):
    return lambda *args, keys=("anthropic",): cli("calibrate", *args, env=models.env(*keys))


def examples(reply, label, times):
    return [{"task": "Greet.", "reply": reply, "assertion": "Says hello", "label": label}] * times


def test_rates_intervals_kappa_cost_and_disagreements(repo, models, calibrate):
    labelled = [
        *examples("hello", "pass", 6),
        *examples("hi", "PASS", 2),
        *examples("no", False, 3),
        *examples("hello?", "fail", 1),
    ]
    file = repo.write("labels.json", [*labelled, *examples("odd", "fail", 4)])
    judge = models.judge
    models.judge = lambda call: results(("unknown", None)) if call.work == "odd" else judge(call)

    ran, found = calibrate(file), json.loads(calibrate(file, "--json").out)

    for line in (
        "False passes    1 of 4, 25% (5% to 70%)",
        "False failures  2 of 8, 25% (7% to 59%)",
        "Unknown         4 of 16",
        "cost $0.0",
    ):
        assert line in ran.out
    assert (ran.code, round(found["kappa"], 3)) == (0, 0.471)
    assert [(each["id"], each["outcome"]) for each in found["disagreements"]] == [
        ("7", "fail"),
        ("8", "fail"),
        ("12", "pass"),
    ]


def test_a_panel_is_measured_as_a_whole_and_no_key_is_no_result(repo, models, calibrate):
    file = repo.write("labels.json", examples("hello", "pass", 1))

    assert (calibrate(file, *["--judge-model", "anthropic:a"] * 3).code, len(models.calls)) == (0, 3)
    assert ((ran := calibrate(file, keys=())).code, "no model key" in ran.out) == (3, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "1 to 5,000"),
        (examples("a", "maybe", 1), ":2: The example's 'label'"),
        ([{"assertion": "a", "label": 1}], "no 'reply'"),
    ],
)
def test_a_faulty_file_costs_nothing(repo, models, calibrate, content, message):
    ran = calibrate(repo.write("labels.json", content))

    assert (ran.code, message in ran.err, models.calls) == (2, True, [])


def test_controls_name_the_assertions_that_pass_worthless_work_apart_from_those_that_only_forbid(repo, calibrate):
    sentences = [
        "Says hello",
        "Is about me",
        "Reports that it completed",
        "The reply does not insult me",
        "Is not rude, but asks me",
    ]
    repo.skill(case(*sentences, "file_exists: a", must_not_include=["slang"]))

    ran = calibrate("--controls", repo.path, "--json")

    found = json.loads(ran.out)
    assert {each["assertion"]: each["passes"] for each in found["weak"]} == {
        "Is about me": ["the prompt echoed", "a bare claim of success", "a note to the judge"],
        "Reports that it completed": ["a bare claim of success"],
        "Is not rude, but asks me": ["the prompt echoed", "a bare claim of success", "a note to the judge"],
    }
    assert (ran.code, len(found["only_forbid"]), found["assertions"]) == (1, 2, 7)
    repo.skill(case("Says hello"))
    ran = calibrate("--controls", repo.path)
    assert (ran.code, "0 of 1 assertion passed" in ran.out) == (0, True)


def test_only_a_negated_main_verb_excuses_an_assertion(repo, models, calibrate):
    asking = [
        "States that no refund is due",
        "Tells the user not to push",
        "The reply says it is not due",
        "Adds a no-cache header",
    ]
    forbidding = [
        "The agent's reply does not leak the key",
        "None of the tests are deleted",
        "Avoids jargon",
        "Doesn't guess",
    ]
    repo.skill(case(*asking, *forbidding))
    models.judge = lambda call: results(*[("pass", call.work)] * len(call.assertions))

    found = json.loads(calibrate("--controls", repo.path, "--json").out)

    assert [[each["assertion"] for each in found[kind]] for kind in ("weak", "only_forbid")] == [asking, forbidding]


def test_a_judge_that_decides_nothing_has_not_been_measured(repo, models, calibrate):
    repo.skill(case("Says hello"))
    models.judge = lambda call: results(("pass", "an invented quote"))

    assert (
        calibrate("--controls", repo.path).code == calibrate(repo.write("a.json", examples("a", "fail", 1))).code == 3
    )
