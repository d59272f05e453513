import json

import pytest

from tests.support import GAP, GREEN, INCOMPLETE, case

EVALS = "skills/greet/evals/evals.json"


def ids(listing):
    return [each["id"] for each in listing["cases"]]


def test_list_gives_ids_kinds_lines_and_assertions(repo, listed):
    repo.skill()
    repo.write(EVALS, '{"evals": [\n{"id": 0, "prompt": "p",\n"assertions": ["a"],\n"expectations": ["b"]}]}')
    repo.backstop("true")
    task, backstop = listed()["cases"]
    assertions = [{"text": "a", "line": 3}, {"text": "b", "line": 4}]
    assert task == {"id": "greet/0", "kind": "task", "file": EVALS, "line": 2, "gap": None, "assertions": assertions}
    assert (backstop["id"], backstop["kind"]) == ("backstop/tests", "backstop")
    assert ids(listed(repo.path / EVALS)) == ["greet/0"]


def test_each_skill_is_found_once_and_never_beneath_another_skills_evals(repo, listed):
    for folder in ("skills/greet", ".claude/skills/hidden", "a/twin", "b/twin", "skills/greet/evals/files/fixture"):
        repo.skill(case("a"), at=folder)
    repo.skill(case("a"), at="node_modules/dep")
    repo.link(".claude/skills/greet", "../../skills/greet")
    repo.link("farm/SKILL.md", "../skills/greet/SKILL.md")
    repo.link("farm/evals", "../skills/greet/evals")
    repo.link("skills/greet/loop", "..")
    listing = listed()
    assert (ids(listing), listing["problems"]) == (["hidden/1", "a/twin/1", "b/twin/1", "greet/1"], [])


def test_a_repository_that_is_one_skill_runs(repo, run):
    repo.skill(case("Says hello"), at=".")
    repo.commit()
    assert run().outcomes == {"repo/1": "PASS"}
    repo.write("SKILL.md", "---\nname: greet\ndescription: Greets.\n---\n")
    assert run().outcomes == {"greet/1": "PASS"}


def test_an_earlier_run_folder_is_neither_searched_nor_shown_to_agents(repo, run, cli):
    repo.skill(case("file_exists: s/SKILL.md", "matches_text: seen:^$"), at=".")
    repo.command_agent("mkdir -p s/evals; touch s/SKILL.md s/evals/evals.json; grep -rl 'ches[_]text' ~ > seen || true")
    assert cli("run", repo.path, "--sandbox", "local", "--out", repo.path / "results").code == 0
    assert run().outcomes == {"repo/1": "PASS"}


def test_a_file_as_people_save_it_reads_like_a_clean_one(repo, listed):
    repo.skill()
    entry = {
        "ID": " 1 ",
        "Prompt": "p",
        "Expected Output": "e",
        "Assertions": [" a ", "", None],
        "files": ["evals\\in put"],
    }
    repo.write("skills/greet/evals/in put", "")
    repo.write(EVALS, b"\xef\xbb\xbf" + json.dumps([None, entry, {}], indent=1).replace("\n", "\r\n").encode())
    [found] = listed()["cases"]
    assert (found["id"], found["gap"], found["assertions"][0]["text"], found["line"]) == ("greet/1", None, "a", 3)


def test_with_no_assertions_the_expected_output_is_judged(repo, models, run):
    repo.skill(case(expected_output="A hello"))
    assert run().verdict == GREEN
    assert models.judge_calls[0].assertions == ["The work agrees with the expected output: A hello"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (case(), "nothing to grade"),
        ({"id": 1, "assertions": ["a"]}, "no 'prompt'"),
        (case("a", {"type": "regex"}), "not a known check"),
        (case({"type": "contains", "value": "a", "at_least": 2}), "not a known check"),
        (case({"text": "It builds", "command": "make"}), "never run"),
        (case({"type": "none_of", "checks": ["a"]}), "not a known check"),
        (case({"type": "not_contains", "value": "a", "source": "a.txt"}), "not a known check"),
        *((case("a", **{key: "b"}), repr(key)) for key in ("regex", "max_words", "auto_reply", "polarity")),
        (case("a", setup="npm ci"), "'setup'"),
        (case("a", fail_if="b"), "'fail_if'"),
        (case("a", red_flags=["b"]), "'red_flags'"),
        (case("a", user_replies=[{"when": "b"}]), "'user_replies'"),
        (case(asertions=["a"], expected_output="e"), "'asertions'"),
        (case(should_trigger="maybe"), "neither true nor false"),
        (case("matches_text: f:(open"), "not a valid pattern"),
        (case("file_exists: ../f"), "inside the agent's workspace"),
        (case("a", files=["none.csv"]), "'none.csv' is missing"),
        (case("a", files=["../../../outside.txt"]), "leads out"),
        (case("a", files=["escape"]), "leads out"),
        (case("a", files=[".git/config"]), "leads out"),
        (case("a", files=["evals/evals.json"]), "its assertions"),
        ("just a string", "not an object"),
    ],
)
def test_a_case_that_cannot_run_is_a_gap_among_good_ones(repo, run, tmp_path, entry, cause):
    (tmp_path / "outside.txt").write_text("secret")
    repo.link("escape", "../outside.txt")
    repo.skill(entry, case("Says hello", id=2, name="a label", tags=["x"]))
    repo.commit()
    ran = run()
    assert (ran.verdict, ran.outcomes) == (GAP, {"greet/1": "CONTEXT_GAP", "greet/2": "PASS"})
    assert cause in ran.reason


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (EVALS, {"tests": [case("a")]}),
        (EVALS, {"evals": []}),
        (EVALS, {"evals": [case("a")], "edge": [case("a")]}),
        (EVALS, {"evals": [case("a")], "defaults": {"must_not": ["a"]}}),
        ("skills/greet/evals/more.json", {"examples": [case("a")]}),
        ("skills/greet/tests/cases.json", {"suite": {"cases": [case("a")]}}),
        (EVALS, {"evals": [case("a")], "trigger_evals": [{"query": "q"}]}),
        ("skills/greet/evals/more.jsonl", '{"prompt": "p"}'),
        ("skills/greet/eval.yaml", "tasks: []"),
        ("eval_checks/tidy.yaml", "id: tidy"),
        ("qa/semantic-automation.csv", "Id,Surface,Intent\na,api,Go"),
    ],
)
def test_what_cannot_be_read_is_named_as_a_gap(repo, listed, path, content):
    repo.skill(case("a"))
    repo.write(path, content)
    assert [each["file"] for each in listed()["cases"] if each["gap"]] == [path]


def test_a_link_out_of_the_repository_stops_its_skill(repo, listed):
    repo.skill(case("a"))
    repo.link("skills/greet/notes", "/etc/passwd")
    assert "skills/greet/notes leads out" in listed()["cases"][0]["gap"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"evals": [\n{"id": 1},\n]}', ":2: Not valid JSON: a trailing comma"),
        ('{"evals": [\n{"id": 1}\n{"id": 2}]}', ":3: Not valid JSON"),
        ('{"evals": [\n{"id": 1},\n{"id": "1"}]}', ":3: The id '1' is used on line 2 too"),
        ('{"evals": [\n{"assertions": ["a"], "assertions": ["b"]}]}', ":2: The key 'assertions' is given twice"),
        pytest.param("[" * 100_000, ": Nested too deeply", id="deep"),
        pytest.param("[" * 102 + "]" * 102, ": Nested too deeply", id="just too deep"),
        pytest.param(str([0] * 500_000), ": More than 500,000 values", id="many"),
        pytest.param("9" * 5000, ": A number is too long", id="long number"),
        ("{}".encode("utf-16"), ": Not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_red_with_its_line_and_the_rest_still_runs(repo, run, content, message):
    repo.skill(case("Says hello"), at="skills/other")
    repo.skill()
    repo.write(EVALS, content)
    ran = run()
    assert (ran.code, ran.verdict, ran.outcomes) == (1, INCOMPLETE, {"other/1": "PASS"})
    assert EVALS + message in ran.out


@pytest.mark.parametrize(("name", "is_array"), [("evals.json", True), ("evals.jsonl", False), ("evals.jsonl", True)])
def test_lines_stay_right_after_text_that_looks_like_json(repo, listed, name, is_array):
    first = r'{"prompt": "\" {[null\n\\", "_notes": [-1.5e+3, NaN, true, null, {}, [[]]], "assertions": ["Greets"]}'
    second = '{"prompt": "Go",\n"assertions":\n[\n"Greets",\n{"type": "contains", "value": 19.90}]}'
    repo.write("skills/greet/SKILL.md", "")
    repo.write(f"skills/greet/evals/{name}", f"[{first},\n\n{second}]" if is_array else f"{first}\n\n{second}")

    cases = listed()["cases"]

    assert [(each["line"], [one["line"] for one in each["assertions"]]) for each in cases] == [(1, [1]), (3, [6, 7])]


@pytest.mark.parametrize("link", ["skills/greet/evals", EVALS])
def test_evals_behind_a_dangling_link_are_a_gap(repo, listed, link):
    repo.write("skills/greet/SKILL.md", "")
    repo.link(link, "moved")
    assert [each["gap"] for each in listed()["cases"]] == ["this link leads nowhere"]


def test_committed_evidence_hides_nothing_and_proves_nothing(repo, run):
    repo.skill(case("Says goodbye"), at="team/greet")
    repo.write("team/verdict.json", {"verdict": "GREEN"})
    repo.write("team/qa/semantic-eval-run.log", '{"stepId": "greet/1", "outcome": "PASS"}')
    assert run().outcomes == {"greet/1": "FAIL"}
