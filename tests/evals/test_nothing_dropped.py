"""What could be a requirement is read, or is a gap that names it."""

import pytest

from tests.support import case

CASES = {
    "max_cost: 0.01": "'max_cost'",
    "maxTokens: 100": "'maxtokens'",
    "max_comments: 3": "'max_comments'",
    "runs: 5": "'runs'",
    "cites_sources: true": "'cites_sources'",
    "outcome: The agent refuses": "'outcome'",
    "output_format: json": "'output_format'",
    "assertion: Says goodbye": "'assertion'",
    "keywords: [refund]": "'keywords'",
    "timeout: 30000": "seconds or in milliseconds",
    "expected: {max_cost: 1}": "a limit on time, cost or tokens",
    "should_trigger: true\n  should_fire: false": "contradict",
    "checks: [{text: It is quick, max_latency_ms: 5}]": "'max_latency_ms'",
    "checks: [{type: cost, threshold: 1, description: It is cheap}]": "the type 'cost'",
    "checks: [{type: contains, value: a, negate: perhaps}]": "neither true nor false",
    "checks: [{type: tool_called, tool: Read, path: a.md}]": "not a known check",
    "checks:\n  - Closes issue #42 and adds a test": "'#42 and adds a test' as a comment",
    "must_include:\n  - é\n  - # Title": "'# Title' as a comment",
    "must_not_include: #fff": "'#fff' as a comment",
    "must_not_include:\n  - !important": "'!important' as a tag",
    "must_not_include:\n  - Error:": "an object with no value",
    "expected_output: Café é closes #42": "'#42' as a comment",
    'checks: [{type: not_regex, value: "\\bTODO\\b"}]': "\\b is a backspace",
    "checks: [{type: not_regex, value: '\\ud83d\\ude00'}]": "half of a character",
    "checks: [{type: regex, value: '((a{999}){999}){999}'}]": "too large",
    "checks: [{type: not_file_exists, path: ~/.bashrc}]": "inside the agent's workspace",
    "must_not: ['file_exists: $HOME/.bashrc']": "inside the agent's workspace",
    "must_not: ['file_exists: @(a|b).log']": "is not supported",
    "must_not: [{type: not_contains, value: a}]": "must not happen is ambiguous",
    "name: Fixes #42\n  priority: 1\n  lang: en\n  tags: [a]\n  checks:\n  - Is kind  # a comment": None,
}


def test_in_a_case(repo, listed):
    repo.write("greet/SKILL.md", "---\ndescription: d\n---\n")
    repo.write("greet/evals/evals.yaml", "".join(f"- prompt: p\n  assertions: [a]\n  {each}\n" for each in CASES))

    gaps = [each["gap"] for each in listed()["cases"]]

    wrong = [
        (text, gap) for (text, words), gap in zip(CASES.items(), gaps, strict=True) if (words or "None") not in str(gap)
    ]
    assert wrong == []


def test_at_the_top_of_a_file(repo, listed):
    unknown = {"max_cost": 1, "defaults": {"timeout": 5}, "rules": ["Be kind"], "trials": 5, "tone": "Always formal"}
    labels = {"version": 2, "description": "Two words", "author": "A B", "timeout": 90}
    repo.skill()
    repo.write("skills/greet/evals/evals.json", {**unknown, **labels, "evals": [case("a")]})

    first, *gaps = listed()["cases"]

    assert (first["gap"], first["assertions"][-1]["text"]) == (None, "The run ends within 90 s")
    assert [each["id"].partition("#")[2] for each in gaps] == sorted(unknown)


def test_in_an_outcome_check(repo, listed):
    repo.write("eval_checks/a.yaml", "id: a\ntype: llm_judge\ndescription: Closes #42\ninstructions: Look.")

    assert "'#42' as a comment" in listed()["cases"][0]["gap"]


@pytest.mark.parametrize("last", ["Notes", "TraceToCsvId"])
def test_in_a_scenario(repo, listed, last):
    rows = {
        "Pay,201, and no charge is made": True,
        "Pay,201,and no charge is made": True,
        "Pay,a total of 1,000 euros": True,
        "Pay, then wait,201": True,
        'Pay,"201, and no charge is made",': False,
        'Pay,"201", and a note': False,
        "Pay,201,TC-7": False,
    }
    repo.write("docker-compose.yml", "services: {web: {image: nginx}}")
    lines = [f"Id,Surface,Intent,ExpectedHint,{last}", *(f"s{n},api,{row}" for n, row in enumerate(rows))]
    repo.write("qa/semantic-automation.csv", "\n".join(lines))

    listing = listed()

    assert ["may be the rest of" in str(each["gap"]) for each in listing["cases"]] == list(rows.values())
    assert any("not read: Notes" in note for note in listing["notes"]) == (last == "Notes")


def test_a_scenarios_column_that_sounds_like_a_requirement_is_a_gap(repo, listed):
    repo.write("docker-compose.yml", "services: {web: {image: nginx}}")
    repo.write("qa/semantic-automation.csv", "Id,Surface,Intent,Must not\na,api,Pay,Charge twice\nb,api,Pay,")

    assert ["'Must not'" in str(each["gap"]) for each in listed()["cases"]] == [True, False]


def test_a_space_after_every_comma_is_no_spill(repo, listed):
    repo.write("docker-compose.yml", "services: {web: {image: nginx}}")
    repo.write("qa/semantic-automation.csv", "Id, Surface, Intent, Expected, Notes\na, api, Pay, 201, first step")

    assert listed()["cases"][0]["gap"] is None


def test_a_syntax_error_names_its_cause(repo, listed):
    files = {
        "a/evals/evals.json": ("```json\n[]\n```", "code fence"),
        "b/evals/evals.json": ("// mine\n[]", "a comment"),
        "c/evals/evals.json": ("", "is empty"),
        "d/evals/evals.yaml": ("evals:\n\t- prompt: p", "not tabs"),
        "e/evals/evals.yaml": ("skill:\u00a0e\nevals: []", "no-break space"),
    }
    for name, (text, _) in files.items():
        repo.write(f"{name[0]}/SKILL.md", "---\ndescription: d\n---\n")
        repo.write(name, text)

    messages = {each["file"]: each["message"] for each in listed()["problems"]}

    assert [name for name, (_, cause) in files.items() if cause not in messages[name]] == []
