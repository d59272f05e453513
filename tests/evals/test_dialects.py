"""Shapes that eval files have in public repositories."""

import json

import pytest
import yaml

from tests.support import FAILED, GAP, GREEN, WEAKENED, case

EVALS = "skills/greet/evals/evals.json"
REPLY = 'Hello, World. {"a": 1}'


@pytest.mark.parametrize(
    "content",
    [
        [{"id": 7, "prompt": "p", "assertions": ["a"]}],
        {"cases": [{"eval_id": 7.0, "query": "p", "expectations": ["a"]}]},
        {"testCases": [{"name": "7", "question": "p", "Expected Behavior": ["a"]}]},
        {"scenarios": {"7": {"input": "p", "rubric": [{"text": "a", "weight": 2}]}}},
        {"behavior_evals": [{"id": "7", "task": "p", "judge": {"rubric": ["a"]}}], "notes": "n"},
        {"id": 7, "prompt": "p", "checks": [{"id": "x", "description": "a"}], "expected_checks": ["label"]},
    ],
)
def test_every_frame_and_alias_gives_the_same_case_in_json_and_yaml(repo, listed, content):
    for name, text in (("a/evals/evals.json", json.dumps(content)), ("b/evals/evals.yaml", yaml.safe_dump(content))):
        repo.write(f"{name[0]}/SKILL.md", "A skill.")
        repo.write(name, text)

    found = [(each["id"], each["gap"], [a["text"] for a in each["assertions"]]) for each in listed()["cases"]]

    assert found == [("a/7", None, ["a"]), ("b/7", None, ["a"])]


@pytest.mark.parametrize(
    ("content", "loads"),
    [
        ([{"query": "p", "should_trigger": True}, {"prompt": "q", "should_trigger": "false"}], [True, False]),
        ({"queries": [{"q": "p", "expect": "no-trigger"}, {"query": "q", "should_fire": True}]}, [False, True]),
        ({"should_trigger": ["p"], "near_neighbor": [{"text": "q"}]}, [True, False]),
        ({"evals": [{"prompt": "p", "type": "activation"}]}, [True]),
        ({"evals": [{"prompt": "p", "type": "activation", "should_activate": False}]}, [False]),
        ({"trigger_evals": {"should_not_trigger": ["p"]}}, [False]),
    ],
)
def test_trigger_queries_keep_their_polarity(repo, listed, content, loads):
    repo.skill()
    repo.write(EVALS, content)

    found = [(each["kind"], "not" not in each["assertions"][0]["text"], each["gap"]) for each in listed()["cases"]]

    assert found == [("trigger", each, None) for each in loads]


def test_all_lists_are_joined_and_negative_ones_are_negated(repo, models, run):
    sentence = {"type": "semantic", "text": "Is warm", "signals": ["dear"]}
    repo.skill(case("Says hello", expectations=[sentence], must_not=["Uses slang"], forbidden_behaviors=["Swears"]))

    run("--no-fix")

    assert models.judge_calls[0].assertions == [
        "Says hello",
        'Is warm (Its author adds: {"signals": ["dear"], "type": "semantic"})',
        "The work does not do this: Uses slang",
        "The work does not do this: Swears",
    ]


def test_typed_checks_are_computed_with_no_model(repo, run):
    checks = [
        ({"type": "contains", "value": "World"}, "pass"),
        ({"type": "contains", "value": "world"}, "fail"),
        ({"type": "not_contains", "value": "World"}, "fail"),
        ({"type": "icontains-any", "value": ["moon", "WORLD"]}, "pass"),
        ({"type": "regex_match", "pattern": r"^Hello(?=,)"}, "pass"),
        ({"type": "output_not_matches", "pattern": r"\p{Emoji_Presentation}"}, "pass"),
        ({"check_method": "grep_all", "patterns": ["Hello", "Moon"]}, "fail"),
        ({"type": "file_exists", "path": "out/a.json"}, "pass"),
        ({"type": "file_not_exists", "path": "out/a.json"}, "fail"),
        ({"type": "file_matches_glob", "glob": "**/*.{json,yaml}"}, "pass"),
        ({"type": "dir_exists", "path": "out"}, "pass"),
        ({"type": "file_contains", "file": "out/a.json", "literal": "[1"}, "pass"),
        ({"type": "file_not_contains", "path": "absent", "pattern": "x"}, "fail"),
        ({"type": "json_valid", "file": "out/a.json"}, "pass"),
        ({"type": "file_matches", "path": "slow", "pattern": r"^(?=a)(a|aa)+\1$"}, "unknown"),
        ({"type": "not_regex", "value": "/hello/i"}, "fail"),
        ({"type": "not_contains", "value": "/Hel+o/"}, "unknown"),
        ({"type": "file_not_exists", "path": "out/[a-z].json"}, "fail"),
        ("is valid JSON", "fail"),
        ("does not contain 'moon'", "pass"),
        ("matches regex /W.rld/", "pass"),
    ]
    repo.skill(case(*(check for check, _ in checks), must_include=["Hello"]))
    repo.command_agent(f"mkdir out; echo [1] > out/a.json; echo {'a' * 200}! > slow; echo '{REPLY}'")

    graded = run("--no-fix", keys=()).task_file("with_skill/grading.json")["assertion_results"]

    assert [each["outcome"] for each in graded] == [*(outcome for _, outcome in checks), "pass"]


@pytest.mark.parametrize(
    "content",
    [
        [case(expected_output="A goodbye", must_not_include=["TODO"])],
        [case("Says hello", expected={"contains": ["hello"], "not_contains": ["world"]})],
        {"negative": [case(expected_output="A goodbye")]},
    ],
)
def test_a_guard_or_a_lists_name_does_not_stand_in_for_what_is_asked(repo, run, content):
    repo.skill()
    repo.write(EVALS, content)

    assert run("--no-fix").verdict == FAILED


def test_an_input_beside_the_prompt_reaches_the_agent(repo, models, run):
    repo.skill(case("Says hello", input="For Ada."))

    assert (run().verdict, models.calls[0].prompt) == (GREEN, "Greet me.\n\nFor Ada.")


def test_a_data_set_is_named_and_not_run_but_a_skill_called_files_is_no_fixture(repo, listed):
    repo.write("files/SKILL.md", "")
    repo.write("evals/files/evals.json", [case("a")])
    repo.write("data/eval/qa.jsonl", '{"question": "2+2", "ground_truth": "4"}')

    assert [each["id"] for each in listed()["cases"]] == ["files/1"]
    assert "data/eval/qa.jsonl looks like evals" in listed()["notes"][0]


def test_empty_work_passes_no_negated_check(repo, run):
    repo.skill(case(must_not_include=["slang"]))
    repo.command_agent("true")

    assert run("--no-fix").verdict == FAILED


def test_a_check_whose_operand_changes_under_the_same_sentence_weakens_the_gate(repo, run):
    repo.skill(case({"text": "It greets", "type": "contains", "value": "hello there"}))
    base = repo.commit()
    repo.skill(case({"text": "It greets", "type": "contains", "value": "hello"}))

    assert run("--base", base).verdict == WEAKENED


def test_inputs_may_be_inline_or_under_any_kind_of_name(repo, run):
    files = [{"path": "src/a.txt", "content": "inline"}, "evals\\数据 1.csv", "e\u0301.txt"]
    repo.skill(case("contains_text: all:inline,table,accent", input_files=files))
    repo.write("skills/greet/evals/数据 1.csv", ",table")
    repo.write("skills/greet/evals/\u00e9.txt", ",accent")
    repo.command_agent("cat src/* evals/* *.txt > all")

    assert run().verdict == GREEN


@pytest.mark.parametrize(
    ("path", "named"),
    [("evals/greet/evals.json", {}), ("testing/greet/evals/evals.json", {}), ("qa/my.evals.json", {"skill": "Greet"})],
)
def test_evals_apart_from_their_skill_are_matched_by_name(repo, run, path, named):
    for name in ("greet", "other"):
        repo.write(f"skills/{name}/SKILL.md", f"---\ndescription: {name}\n---\n")
    repo.write(path, {**named, "evals": [case("Says hello")]})

    ran = run()

    assert (ran.verdict, [id_.partition("/")[0] for id_ in ran.steps]) == (GREEN, ["greet"])


def test_evals_with_no_skill_are_plain_prompts_with_no_control(repo, models, run):
    repo.write("evals/tone.json", {"evals": [case("Has no idea")]})

    ran = run("--baseline")

    assert (ran.outcomes, len(models.agent_calls), "plain prompts" in ran.out) == ({"tone/1": "PASS"}, 1, True)


def test_a_name_that_fits_two_skills_is_a_gap_until_the_configuration_chooses(repo, run):
    for folder in ("a/greet", "b/greet"):
        repo.write(f"{folder}/SKILL.md", "---\ndescription: d\n---\n")
    repo.write("evals/greet/evals.json", [case("Says hello")])
    assert run().verdict == GAP

    repo.configure('[skills."a/greet"]\nevals = ["evals/greet/"]')
    assert run().outcomes == {"a/greet/1": "PASS"}


def test_include_and_exclude_steer_discovery_and_say_what_they_leave_out(repo, listed):
    repo.skill(case("a"))
    repo.skill(case("a"), at="vendor/theirs")
    repo.write("skills/greet/odd.json", [case("a")])

    repo.configure("[discovery]\nexclude = ['vendor/']")
    assert [each["id"] for each in listed()["cases"]] == ["greet/1"]
    assert "vendor/theirs/evals/evals.json" in listed()["notes"][0]
    repo.configure("[discovery]\ninclude = ['**/odd.json']")
    assert [each["id"] for each in listed()["cases"]] == ["greet/odd/1"]


def test_evals_among_earlier_results_are_named_and_not_run(repo, listed):
    repo.skill(case("a"))
    repo.write("eval-workspace/iteration-1/evals.json", [case("a")])

    assert [each["id"] for each in listed()["cases"]] == ["greet/1"]
    assert "eval-workspace/iteration-1/evals.json" in listed()["notes"][0]


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        pytest.param("evals.yaml", LAUGHS, "More than 500,000 values", id="aliases-that-multiply"),
        pytest.param("evals.yaml", "a: &a x\nb: [" + "*a," * 10_001 + "]", "More than 10,000 aliases", id="aliases"),
        pytest.param("evals.yaml", "[" * 5_000, "more than 100 levels", id="depth"),
        pytest.param("evals.json", " " * 10_000_001, "Larger than 10,000,000 bytes", id="size"),
        pytest.param("evals.jsonl", '{"prompt": "p"}\n' * 5_001, "More than 5,000 cases", id="cases"),
    ],
)
def test_a_file_past_a_limit_is_refused(repo, cli, name, content, message):
    repo.write("greet/SKILL.md", "")
    repo.write(f"greet/evals/{name}", content)

    ran = cli("list", repo.path)

    assert (ran.code, message in ran.out) == (1, True)
