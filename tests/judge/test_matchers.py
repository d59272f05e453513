from tests.support import case

EXPECTED = {
    "file_exists: out/data.csv": "pass",
    "file_exists:./out": "pass",
    "file_exists: out\\data.csv": "pass",
    "file_exists: other.csv": "fail",
    "file_exists: evals/input.txt": "fail",
    "file_exists: link": "unknown",
    "contains_text: out/data.csv : Total: 42": "pass",
    "contains_text: out/data.csv:total": "fail",
    "contains_text: link:root": "unknown",
    "matches_text: out/data.csv:^id,": "pass",
    "matches_text: out/data.csv:(?m)^Total: \\d+$": "pass",
    "matches_text: out/data.csv:^Total": "fail",
    "matches_text: out/data.csv:\\p{Han}": "pass",
    "matches_text: slow:^(a+)+$": "fail",
}


def test_matchers_are_computed_with_no_model_and_no_key(repo, run):
    repo.skill(case(*EXPECTED, files=["evals/input.txt"]))
    repo.write("skills/greet/evals/input.txt", "given, not written")
    repo.command_agent(
        f"mkdir out; printf 'id,名\\nTotal: 42\\n' > out/data.csv; ln -s /etc/passwd link; echo {'a' * 200}! > slow"
    )
    graded = run("--no-fix", keys=()).task_file("with_skill/grading.json")["assertion_results"]
    assert {each["text"]: each["outcome"] for each in graded} == EXPECTED


def test_a_text_prefix_without_its_second_colon_goes_to_the_judge(repo, models, run):
    repo.skill(case("contains_text: hello"))
    run()
    assert models.judge_calls[0].assertions == ["contains_text: hello"]
