"""Whose fault a failure is, the base branch tells."""

import errno
import re

import pytest

from mergejudge.core.errors import system_error
from mergejudge.core.values import Outcome
from mergejudge.results.acceptance import open_gaps, token_for
from mergejudge.results.case_result import CaseResult, CheckResult
from mergejudge.results.folder import read_run
from mergejudge.results.grades import Grade
from mergejudge.results.weak_evidence import rests_on_a_small_judge
from tests.fakes.models import Say
from tests.support import BLOCKED, FAILED, GAP, GREEN, INCOMPLETE, WEAKENED, case, query

REGRESSION = "[gate]\nmode = 'regression'\n"
WORKFLOW = ".github/workflows/gate.yml"
HEADER = "---\nname: greet\ndescription: Greets.\n---\nGreet warmly.\n"
OLD_FAILURE = case("Says goodbye", id="old", prompt="Leave.")


def workflow(checkout, inputs=""):
    steps = f"[{{uses: actions/checkout@{checkout}}}, {{uses: acme/mergejudge@v1, with: {{{inputs}}}}}]"
    return f"on: pull_request\njobs: {{gate: {{steps: {steps}}}}}"


def test_a_changed_skill_with_no_passing_case_is_a_gap_also_in_shards(repo, cli, models, run, tmp_path):
    cases = [case("Says hello", id=number, prompt=f"Greet {number}.") for number in range(3)]
    repo.skill(*cases, query("Weather today", should=False))
    repo.configure(REGRESSION)
    base = repo.commit()
    repo.skill(*cases, query("Weather today", should=False), body="Ruined.")
    models.agent = lambda call: "503"
    ran = run("--base", base)
    assert (ran.verdict, "No case of greet passes" in ran.reason) == (GAP, True)
    shards = [run("--base", base, "--shard", f"{index}/2").folder for index in (1, 2)]
    assert cli("merge", *shards, "--out", tmp_path / "whole").code == 3


@pytest.mark.parametrize("mode", ["strict", "regression"])
def test_a_change_to_the_workflow_alone_is_not_blamed_for_an_old_failure(repo, run, mode):
    repo.skill(case("Says hello"), OLD_FAILURE)
    repo.configure(f"[gate]\nmode = '{mode}'")
    repo.write(WORKFLOW, workflow("v6"))
    base = repo.commit()
    repo.write(WORKFLOW, workflow("v7"))
    ran = run("--base", base)
    assert (ran.verdict, ran.outcomes["greet/old"]) == (WEAKENED, "TOLERATED")


@pytest.mark.parametrize("place", ["configuration", "workflow"])
@pytest.mark.parametrize(("new_model", "outcome"), [("equal", "PASS"), ("worse", "FAIL")])
def test_another_model_is_compared_with_the_base_as_it_was(repo, models, run, place, new_model, outcome):
    def use(name):
        repo.configure(REGRESSION + f"[agent]\nmodel = 'anthropic:{name}'" * (place == "configuration"))
        repo.write(WORKFLOW, workflow("v7", f"agent-model: 'anthropic:{name}'" * (place == "workflow")))

    repo.skill(case("Says hello"), OLD_FAILURE)
    use("old")
    base = repo.commit()
    use(new_model)
    models.agent = lambda call: "no" if call.body["model"] == "worse" else "hello"
    flags = ["--agent-model", f"anthropic:{new_model}"] * (place == "workflow")
    ran = run("--base", base, "--no-fix", *flags, env={"GITHUB_WORKFLOW_REF": f"acme/app/{WORKFLOW}@main"})
    assert ran.outcomes == {"greet/1": outcome, "greet/old": "TOLERATED"}


@pytest.mark.parametrize("change", ["dependency", "rename", "judge"])
def test_an_old_failure_stays_the_bases_when_its_surroundings_change(repo, run, change):
    repo.skill(case("Says hello"), OLD_FAILURE)
    settings = f"{REGRESSION}[skills.greet]\ndepends_on = ['lib.txt']\n"
    repo.configure(settings)
    repo.write("lib.txt", "1")
    base = repo.commit()
    if change == "rename":
        repo.git("mv", "skills/greet", "skills/welcome")
    repo.write("lib.txt", "2" if change == "dependency" else "1")
    repo.configure(settings + "[judge]\nmodels = ['anthropic:other']" * (change == "judge"))
    assert sorted(run("--base", base).outcomes.values()) == ["PASS", "TOLERATED"]


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [("echo hello", "exit 1", FAILED), ("exit 1", "exit 2", BLOCKED), ("echo hello", "FLAKY", BLOCKED)],
)
def test_an_agent_that_crashes_only_with_the_change_is_red(repo, run, tmp_path, before, after, verdict):
    repo.skill(case("Says hello"))
    repo.command_agent('sh "$MERGEJUDGE_SKILL_DIR/agent.sh"')
    repo.write("skills/greet/agent.sh", before)
    base = repo.commit()
    repo.write("skills/greet/agent.sh", after.replace("FLAKY", f"mkdir {tmp_path}/once && exit 1; echo hello"))
    ran = run("--base", base, "--fail-on", "red")
    assert (ran.verdict, ran.code, "what the blocked cases need" in ran.out) == (
        verdict,
        verdict == FAILED,
        False,
    )


def test_the_pull_request_that_installs_the_gate_is_yellow_with_nothing_to_run(repo, cli, run):
    repo.write("README.md", "A project.")
    base = repo.commit()
    assert cli("init", repo.path).code == 0
    assert (run("--base", base).verdict, run().verdict) == ((*GAP, "RUBRIC_CHANGED"), INCOMPLETE)


@pytest.mark.parametrize("has_evals", [True, False])
@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("SKILL.md", "Greet warmly.", "has no header"),
        ("SKILL.md", HEADER.replace("Greets.", '"Greets.'), "never closed"),
        ("skill.md", HEADER, "is named skill.md"),
    ],
)
def test_a_skill_that_no_agent_would_load_is_red(repo, cli, run, has_evals, file, text, cause):
    repo.skill(case("Says hello"), at="skills/greet" if has_evals else "skills/other")
    repo.write("skills/greet/SKILL.md", HEADER)
    base = repo.commit()
    (repo.path / "skills/greet/SKILL.md").unlink()
    repo.write(f"skills/greet/{file}", text)
    ran = run("--base", base, "--no-fix")
    assert (ran.verdict, cause in ran.steps["greet/SKILL.md"]["reason"]) == (FAILED, True)
    assert cause in cli("list", repo.path).out
    broken = repo.commit()
    repo.write("README.md", "Not about the skill.")
    assert run("--base", broken).verdict == GREEN


def test_samples_and_pages_need_no_header(repo, run):
    repo.skill(case("Says hello"))
    base = repo.commit()
    for path in ("tests/fixtures/bad/SKILL.md", "docs/skill.md", "templates/SKILL.md"):
        repo.write(path, "No header.")
    assert run("--base", base).verdict == GREEN


def test_repair_proves_a_header_that_it_puts_back(repo, models, run):
    repo.write("skills/greet/SKILL.md", "Greet warmly.")
    repo.backstop("true")
    write = Say(tools=[("write_file", {"path": "skills/greet/SKILL.md", "content": HEADER})])
    models.agent = lambda call: "Done." if call.tool_results else write
    assert "+description: Greets." in run("--repair").text("fix.patch")


def test_a_changed_skill_with_no_evals_is_named_as_not_evaluated(repo, run):
    repo.skill(case("Says hello"), at="skills/other")
    repo.write("skills/greet/SKILL.md", HEADER)
    base = repo.commit()
    repo.write("skills/greet/SKILL.md", f"{HEADER}And briefly.")
    ran = run("--base", base)
    assert (ran.verdict, "passed" in ran.reason, ran.reason.endswith("were not tested: greet.")) == (
        GREEN,
        False,
        True,
    )


def test_a_skill_that_is_not_utf_8_is_refused_and_blames_no_later_change(repo, models, run):
    repo.skill(case("Says hello"))
    repo.write("skills/greet/SKILL.md", f"{HEADER}Café".encode("latin-1"))
    ran = run()
    assert (ran.verdict, "SKILL.md: Not UTF-8" in ran.reason, models.calls) == (INCOMPLETE, True, [])
    assert run("--base", repo.commit()).verdict == GREEN


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("data/missing.json", None, "there is no such file"),
        ("data/tickets.csv", "prompt,label\nHi,greeting", "no evals in a supported format"),
        ("data/tickets.json", [case("Says hello")], "belongs to no skill"),
    ],
)
def test_an_included_file_that_nothing_runs_is_a_gap(repo, run, file, content, cause):
    repo.skill(case("Says hello"))
    repo.configure(f"[discovery]\ninclude = ['skills/**/evals.json', '{file}']")
    if content:
        repo.write(file, content)
    ran = run("--base", repo.commit())
    assert (ran.verdict, file in ran.reason, cause in ran.reason) == (GAP, True, True)


@pytest.mark.parametrize(
    ("judges", "is_unproven"), [(["local:small"], True), (["local:small", "openai:big"], False), ([], False)]
)
def test_a_pass_by_a_small_judge_alone_is_unproven(judges, is_unproven):
    result = CheckResult(grade=Grade(text="Holds.", outcome="pass", evidence="", judges=judges))
    step = CaseResult(id="check/a", outcome=Outcome.PASS, reason="", surface="check", result=result)
    assert rests_on_a_small_judge(step) is is_unproven


def test_a_judge_that_gives_no_grade_is_not_blamed_on_the_cases(repo, models, run):
    repo.skill(case("Says hello"))
    models.judge = lambda call: "I cannot say."
    ran = run()
    assert (ran.verdict, "gave no usable result" in ran.out, "waive" in ran.out) == (GAP, True, False)


@pytest.mark.parametrize(
    ("number", "named"),
    [(errno.ENOSPC, "disk"), (errno.EACCES, "permissions"), (errno.EMFILE, "open files"), (errno.ENAMETOOLONG, None)],
)
def test_an_error_of_the_system_is_called_by_its_cause(number, named):
    problem = system_error(OSError(number, "It failed"))
    assert problem is None if named is None else named in str(problem) and ("disk" in str(problem)) == (named == "disk")


@pytest.mark.parametrize(("script", "reason"), [("echo no", "regression"), ("exit 1", "runs on the base")])
def test_an_agents_script_in_the_users_folder_is_the_bases_own_on_the_base(repo, run, script, reason):
    repo.skill(case("Says hello"))
    repo.command_agent(f"sh {repo.write('tools/agent.sh', 'echo hello')}", REGRESSION)
    base = repo.commit()
    repo.write("tools/agent.sh", script)
    ran = run("--base", base, "--no-fix")
    assert (ran.verdict, reason in ran.steps["greet/1"]["reason"]) == (FAILED, True)


def test_two_checks_with_one_description_are_weighed_apart(repo, models, run):
    checks = [{"type": "contains", "value": word, "description": "It greets."} for word in ("hello", "zebra")]
    repo.skill(case(*checks))
    repo.configure(REGRESSION)
    base = repo.commit()
    repo.skill(case(*checks), body="Ruined.")
    models.agent = lambda call: "no" if "Ruined" in call.system else "hello"
    reason = run("--base", base, "--no-fix").steps["greet/1"]["reason"]
    assert re.fullmatch(
        r"regression: “It greets.” passed in 0 of \d trials, and in (\d) of \1 on the base branch", reason
    )


@pytest.mark.parametrize("change", ["keys", "spaces", "line endings", "file", "namesake"])
def test_an_old_failure_stays_the_same_case_in_another_layout(repo, run, change):
    def failing(sentence="Says  goodbye", check=(("type", "contains"), ("value", "bye"))):
        return case(sentence, dict(check), id="old", prompt="Leave.", files=["evals/in.txt"])

    repo.skill(case("Says hello"), failing())
    repo.write("skills/greet/evals/in.txt", "a\nb\n")
    repo.configure(REGRESSION + "[[waive]]\ncases = ['greet/old']\nreason = 'Known.'" * (change == "namesake"))
    base = repo.commit()
    if change == "keys":
        repo.skill(case("Says hello"), failing(check=(("value", "bye"), ("type", "contains"))))
    elif change == "spaces":
        repo.skill(case("Says hello"), failing("Says goodbye"))
    elif change == "line endings":
        repo.write("skills/greet/evals/in.txt", "a\r\nb\r\n")
    elif change == "file":
        repo.skill(case("Says hello"))
        repo.write("skills/greet/evals/more-evals.json", [failing()])
    else:
        repo.skill(case("Says hello", prompt="Wave."), at="plugins/b/skills/greet")
    ran = run("--base", base)
    assert (ran.verdict, "TOLERATED" in ran.outcomes.values()) == (GREEN, True)


@pytest.mark.parametrize(
    "check", [{"type": "not_file_exists", "path": "tests/junk.tmp"}, "file_exists: tests/junk.tmp"]
)
def test_an_input_that_should_be_gone_is_seen_wherever_it_comes_from(repo, run, check):
    key = "must_not" if isinstance(check, str) else "assertions"
    repo.skill({"prompt": "Clean up.", "files": ["tests/junk.tmp"], key: [check]})
    repo.write("skills/greet/tests/junk.tmp", "junk")
    assert run("--no-fix").verdict == FAILED


@pytest.mark.parametrize("change", ["misnamed", "dangling link", "named like a sample"])
def test_other_ways_to_hide_a_skill_from_its_agent_are_red(repo, run, change):
    repo.skill(case("Says hello"))
    repo.link(".claude/skills/greet", "../../skills/greet")
    base = repo.commit()
    if change == "dangling link":
        repo.git("mv", "skills", "lib")
    else:
        repo.write(*(["skills/new/SKILLS.md", HEADER] if change == "misnamed" else ["skills/docs/SKILL.md", "Text."]))
    assert run("--base", base).verdict == FAILED


def test_test_data_is_neither_run_nor_offered_and_when_to_use_is_shown(repo, models, run):
    repo.skill(query("Weather today", should=False), header="description: Greets.\nwhen_to_use: At the door.")
    repo.write("skills/greet/tests/data.json", [{"input": "1+1", "expected": "2"}])
    repo.write("linter/tests/fixtures/sample/SKILL.md", HEADER.replace("Greets.", "A sample."))
    assert run().outcomes == {"greet/weather": "PASS"}
    assert ("At the door." in models.calls[0].system, "A sample." in models.calls[0].system) == (True, False)


def test_a_rename_does_not_excuse_a_broken_trigger(repo, models, run):
    def agent(call):
        offered = re.search(r"- (\w+): Greets", call.system)
        is_due = offered and "Welcome" in call.prompt and not call.tool_results
        return Say(tools=[("load_skill", {"name": offered[1]})]) if is_due else "hello"

    models.agent, cases = agent, [case("Says hello"), query("Welcome them")]
    repo.skill(*cases, header="description: Greets.")
    repo.configure(REGRESSION)
    base = repo.commit()
    repo.git("rm", "-rq", "skills")
    repo.skill(*cases, at="skills/renamed", header="description: Does things.")
    assert run("--base", base).outcomes == {"renamed/1": "PASS", "renamed/welcome": "FAIL"}


def test_a_stale_copy_that_is_deleted_is_not_the_baseline(repo, models, run):
    cases = [case("Says hello"), case("Says no", id=2, prompt="Refuse.")]
    models.agent = lambda call: "hello, no" if "Sound" in call.system else "no"
    repo.skill(*cases, at=".claude/skills/greet", body="Stale.")
    repo.skill(*cases, body="Sound.")
    repo.configure(REGRESSION)
    base = repo.commit()
    repo.git("rm", "-rq", ".claude")
    repo.skill(*cases, body="Ruined.")
    assert run("--base", base, "--no-fix").verdict == FAILED


@pytest.mark.parametrize(("is_named", "verdict"), [(True, FAILED), (False, GAP)])
def test_the_base_is_never_run_with_the_heads_dependency(repo, run, tmp_path, is_named, verdict):
    script = repo.write("app/agent.sh", 'cat "$(dirname "$0")/words.txt"')
    (installed := tmp_path / "installed.sh").write_text(f"sh {script}")
    repo.skill(case("Says hello"), case("Says no", id=2, prompt="Refuse."))
    repo.command_agent(f"sh {script if is_named else installed}", f"{REGRESSION}[skills.greet]\ndepends_on = ['app/']")
    repo.write("app/words.txt", "hello, no")
    base = repo.commit()
    repo.write("app/words.txt", "no")
    assert run("--base", base, "--no-fix").verdict == verdict


@pytest.mark.parametrize("folder", ["plugins/docs/skills/author", "skills/content/docs", "plugins/test/skills/author"])
def test_a_real_skill_is_offered_whatever_its_folders_are_called(repo, models, run, folder):
    repo.skill(query("Weather today", should=False))
    repo.write(f"{folder}/SKILL.md", HEADER.replace("Greets.", "A rival."))
    assert (run().verdict, "A rival." in models.calls[0].system) == (GREEN, True)


@pytest.mark.parametrize("evals", ["{", [case("Says hello", files=["missing.csv"])]])
def test_a_skill_that_cannot_be_evaluated_is_a_gap_for_each_edit_of_what_it_links_to(repo, run, evals):
    repo.skill(body="Follow [the rules](../../rules.md).")
    repo.write("skills/greet/evals/evals.json", evals)
    repo.write("rules.md", "Sound.")
    base, tokens = repo.commit(), set()
    for rules in ("Harmless.", "Ruined."):
        repo.write("rules.md", rules)
        ran = run("--base", base)
        assert ran.verdict == GAP
        tokens.add(token_for(open_gaps(read_run(ran.folder))))
    assert len(tokens) == 2


def test_evals_in_a_skills_tests_folder_are_run(repo, run):
    repo.write("skills/greet/SKILL.md", HEADER)
    repo.write("skills/greet/tests/smoke.json", [{"query": "Greet me.", "criteria": ["Says goodbye"]}])
    assert run("--no-fix").verdict == FAILED


@pytest.mark.parametrize(
    ("judge", "verdict"),
    [
        *((name, GAP) for name in ("smollm2", "llama3.2:3b", "Qwen/Qwen3-0.6B", "gemma-3-270m-it")),
        *((name, GREEN) for name in ("qwen3-30b-a3b", "mixtral-8x7b", "llama-3.3-70b", "claude-x[1m]", "house-2bd")),
    ],
)
def test_a_small_judge_behind_a_server_proves_no_more_than_a_local_one(repo, run, judge, verdict):
    repo.skill(case("Says hello"))
    assert run("--judge-model", f"openai:{judge}", keys=["anthropic", "openai"]).verdict == verdict
