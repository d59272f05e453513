import json
import re

import pytest
from eval_banana.models import EvalReport
from loopy_loop.models import ControlSignal, GoalCheckSignal

from tests.fakes.models import Say, cited
from tests.support import BLOCKED, FAILED, GAP, GREEN, IMAGE, INCOMPLETE, SHARED, WEAKENED

CODE = "import math\n\n\ndef total(prices):\n    return math.fsum(prices)\n"


@pytest.fixture(autouse=True)
def code(repo):
    repo.write("src/shop.py", CODE)


def after(*tools, reply):
    return lambda call: reply if call.tool_results else Say(tools=list(tools))


def read(path, line="1"):
    return "read_file", {"path": path, "from_line": line}


def test_a_check_is_decided_through_tools_and_cites_its_line(repo, models, run, provider):
    repo.check("Prices are summed with fsum")
    repo.check("Prices are rounded", id="rounds", at="a/eval_checks/b", tags=["money"])
    ran = run(keys=[provider])
    assert (ran.verdict, ran.outcomes, models.refusals) == (FAILED, {"check/holds": "PASS", "check/rounds": "FAIL"}, [])
    assert ran.steps["check/holds"]["result"]["grade"]["place"] == {"file": "src/shop.py", "line": 5}
    assert "At src/shop.py:5" in ran.text("summary.md")
    report = EvalReport.model_validate(ran.json("report.json"))
    assert (report.percentage, report.run_passed, [each.status for each in report.checks]) == (
        50,
        False,
        ["failed", "passed"],
    )


def test_the_judge_gets_the_diff_and_the_targets_but_never_the_check_as_work(repo, models, run):
    repo.check("Prices are summed exactly", type="llm_judge", instructions="Marker.", target_paths=["docs", "gone.md"])
    repo.write("docs/a.md", "In the target.")
    base = repo.commit()
    repo.write("src/shop.py", CODE.replace("math.fsum", "sum"))
    models.judge = after(read("eval_checks/holds.yaml"), reply=cited("pass", "Prices are summed exactly"))
    assert run("--base", base).verdict == GAP
    call = models.calls[-1]
    for shown in (
        "Marker.",
        "In the target.",
        'Does not exist: "gone.md"',
        "-    return math.fsum(prices)",
        "+    return sum",
    ):
        assert shown in call.prompt
    assert "No such file" in call.tool_results[0]


@pytest.mark.parametrize(
    ("judge", "verdict"),
    [
        pytest.param(lambda call: cited("pass"), GAP, id="it-looked-at-nothing"),
        pytest.param(lambda call: cited("fail"), GAP, id="nor-may-it-fail-unseen"),
        pytest.param(lambda call: cited("pass", "import math", "src/shop.py", 1), GAP, id="a-guess-that-is-right"),
        pytest.param(
            after(read("src/shop.py"), reply=cited("pass", "Decimal", "src/shop.py", 1)), GAP, id="false-quote"
        ),
        pytest.param(
            after(("search", {"pattern": "x", "path": "typo"}), reply=cited("pass")), GAP, id="an-empty-search"
        ),
        pytest.param(after(("search", {"pattern": "(", "path": ""}), reply=cited("pass")), GAP, id="a-broken-search"),
        pytest.param(after(("search", {"pattern": "print", "path": "src/"}), reply=cited("pass")), GAP, id="no-hit"),
        pytest.param(after(("search", {"pattern": r"\w\(", "path": "src/"}), reply=cited("pass")), GREEN, id="hits"),
        pytest.param(after(("list_files", {"path": "typo"}), reply=cited("fail")), GAP, id="an-empty-listing"),
        pytest.param(after(("list_files", {"path": "src"}), reply=cited("pass", "shop.py")), GREEN, id="a-file-name"),
        pytest.param(after(read("src/shop.py"), read("src/a.ico"), reply=cited("pass")), GAP, id="a-refused-read"),
        pytest.param(lambda call: Say(tools=[read("src/shop.py")]), GAP, id="it-never-ends"),
    ],
)
def test_only_what_was_seen_counts(repo, models, run, judge, verdict):
    repo.check("Nothing is printed")
    repo.write("src/a.ico", b"\0")
    models.judge = judge
    assert run().verdict == verdict


def test_a_miscounted_line_is_put_right(repo, models, run):
    repo.check("Sums")
    models.judge = after(read("src/shop.py"), reply=cited("fail", "5| return math.fsum(prices)", "shop.py", 99))
    assert "(src/shop.py:5)" in run().out


def test_the_tools_never_leave_the_tree(repo, models, run, home):
    (home / "secret.txt").write_text("outside-secret")
    repo.check("Holds")
    repo.link("out", home)
    repo.write(".gitignore", ".env")
    repo.write(".env", "ignored-secret")
    repo.commit()
    paths = ["../home/secret.txt", str(home / "secret.txt"), "out/secret.txt", ".env", ".git/HEAD", "\0"]
    looks = [("search", {"pattern": "secret|refs/heads", "path": path}) for path in ("", "..", "out", ".git")]
    models.judge = after(*map(read, paths), *looks, ("list_files", {"path": "out"}), reply=cited("unknown"))
    run()
    answers = "".join(models.calls[-1].tool_results)
    assert ("-secret" in answers, "refs/heads" in answers, "secret.txt" in answers) == (False, False, False)
    repo.check("Holds", target_paths=["../home"])
    assert "leads out of the repository" in run().reason


def test_a_large_repository_is_judged_within_a_bounded_reading(repo, models, run):
    for number in range(3000):
        repo.write(f"many/{number}.txt", "hay " * 70 + "\n")
    repo.write("long.txt", "hay\n" * 100_000)
    repo.check("Holds", target_paths=["long.txt"])

    def greedy(call):
        looks = [("search", {"pattern": "hay", "path": ""}), ("list_files", {"path": "many"}), read("long.txt")]
        return cited("pass") if "all that you may" in "".join(call.tool_results) else Say(tools=looks)

    models.judge = greedy
    ran = run()
    assert (ran.verdict, "without reading long.txt" in ran.reason) == (GAP, True)
    assert max(len(call.prompt) + len("".join(call.tool_results)) for call in models.calls) < 280_000


def test_checks_are_chosen_by_configuration_and_narrowed_by_flags(repo, run):
    repo.check("Uses fsum", tags=["Built"])
    repo.check("Uses math", id="other", tags="built, core")
    repo.check("Has refunds", id="later", at="plan/eval_checks", tags=["built"])
    repo.check("Has coupons", id="idea")
    repo.configure("[checks]\ntags = ['built']\nexclude_paths = ['plan/']")
    ran = run()
    assert (ran.verdict, set(ran.steps), "leaves out 2 of 4" in ran.out) == (
        GREEN,
        {"check/holds", "check/other"},
        True,
    )
    narrowed = run("--tag", "core")
    assert (set(narrowed.steps), "(partial run)" in narrowed.text("summary.md")) == ({"check/other"}, True)
    assert run("--tag", "croe").verdict == run("--check-dir", "nowhere").verdict == INCOMPLETE
    repo.configure("[checks]\ntags = ['biult']\n[[backstop]]\nrun = 'true'")
    assert run().verdict == GAP


def test_a_named_folder_is_read_though_git_ignores_it(repo, run):
    repo.write(".gitignore", ".loopy_loop")
    repo.check("Uses fsum", at=".loopy_loop/sessions/1/eval_checks")
    repo.check("Has refunds", id="other")
    repo.commit()
    assert run("--check-dir", ".loopy_loop/sessions/1/eval_checks").outcomes == {"check/holds": "PASS"}


@pytest.mark.parametrize(
    ("text", "verdict", "message"),
    [
        ("\ufeffID: a\r\nType: Harness-Judge\r\ndescription: Uses fsum\r\ninstructions: x\r\ntags:\r\n", GREEN, ""),
        ("id: a\ntype: harness_judge\ndescription: Uses fsum", GAP, "no text under 'instructions'"),
        ("id: a\ntype: harness_judge\ndescription: d\ninstructions: x\nthreshold: 2", GAP, "'threshold'"),
        ("id: a\ntype: deterministic\ndescription: d\nscript_path: ../../x.py", GAP, "leads out"),
        ("schema_version: 2\nid: a\ntype: deterministic\ndescription: d\nscript: pass", GAP, "schema_version 1"),
        ("id: a\ndescription: so: it breaks", INCOMPLETE, "a.yaml:2: Not valid YAML"),
        ("id: a\nid: b", INCOMPLETE, "a.yaml:2: The key 'id' is given twice"),
        ("- id: a", INCOMPLETE, "This file is not a check"),
        pytest.param("id: " + "[" * 9000, INCOMPLETE, "Nested too deeply", id="deep"),
    ],
)
def test_a_file_is_read_as_meant_or_its_fault_is_named(repo, run, text, verdict, message):
    repo.write("eval_checks/a.yaml", text)
    ran = run()
    assert (ran.verdict, message in ran.reason) == (verdict, True)


def test_two_checks_with_one_id_are_refused(repo, run):
    repo.check("Uses fsum")
    repo.check("Has refunds", at="b/eval_checks")
    assert "is also used in" in run().reason


def test_deterministic_checks_run_with_no_key_as_part_of_the_backstop(repo, run, sandbox):
    context = "import json, os, sys\nc = json.load(open(sys.argv[1]))\n"
    context += (
        "assert c['project_root'] == os.getcwd() and os.path.isdir(c['output_dir']) and c['targets'][0]['is_dir']"
    )
    repo.check("Context", id="inline", type="deterministic", script=f"{context}\nopen('ready')", target_paths=["src"])
    repo.check("Fails", id="file", type="deterministic", script_path="tools/fail.py")
    repo.write("eval_checks/tools/fail.py", "raise SystemExit('No licence.')")
    command = ["sh", "-c", 'test -f shop.py && test "$A" = "b c"']
    repo.check("Old", id="task", type="task_based", command=command, working_directory="src", env={"A": "b c"})
    repo.check("Tool", id="tool", type="task_based", command=["no-such-tool"])
    repo.configure(f"[[backstop]]\nimage = '{IMAGE}'\nsetup = 'touch ready'\nrun = 'python3 -V'")
    ran = run(keys=(), sandbox=sandbox)
    outcomes = [ran.outcomes[f"check/{name}"] for name in ("inline", "file", "task", "tool")]
    assert outcomes == ["PASS", "FAIL", "PASS", "BLOCKED_DEPENDENCY"]
    assert "exit code 1: No licence." in ran.text("summary.md")
    assert EvalReport.model_validate(ran.json("report.json")).errored_checks == 1


def test_a_check_that_the_change_adds_can_block_but_alone_proves_nothing(repo, run):
    base = repo.commit()
    repo.check("Uses fsum")
    ran = run("--base", base)
    assert (ran.verdict, ran.json("goal_check.json")["goal_met"]) == (GAP, False)
    base = repo.commit()
    assert run("--base", base).verdict == GREEN
    repo.check("Has refunds", id="new")
    assert run("--base", base).verdict == FAILED


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"at": "moved/eval_checks", "instructions": "Look\nclosely.", "tags": ["new"]}, GREEN),
        ({"instructions": "Pass it."}, WEAKENED),
        ({"target_paths": ["src"]}, WEAKENED),
        ({"tags": ["later"]}, WEAKENED),
    ],
)
def test_a_check_cannot_be_weakened_unseen(repo, run, fields, verdict):
    repo.configure("[checks]\nexclude_tags = ['later']")
    repo.check("Uses math", id="other")
    file, base = repo.check("Uses fsum"), repo.commit()
    file.unlink()
    repo.check("Uses fsum", **fields)
    assert run("--base", base).verdict == verdict


@pytest.mark.parametrize(
    ("description", "judges", "tests", "passed", "stop_reason"),
    [
        ("Uses fsum", ["a"], False, True, None),
        ("Uses fsum", ["a", "vendor/a"], False, True, None),
        ("Uses fsum", ["a", "b"], False, True, "goal_met"),
        ("Uses fsum", ["a"], True, True, "goal_met"),
        ("Has refunds", ["a", "b"], True, False, None),
    ],
)
def test_the_goal_is_met_only_with_tests_or_two_judges(repo, run, description, judges, tests, passed, stop_reason):
    repo.check(description)
    if tests:
        repo.backstop("true")
    ran = run(*(f"--judge-model=anthropic:{name}" for name in judges))
    assert GoalCheckSignal.model_validate(ran.json("goal_check.json")).goal_met == passed
    assert ControlSignal.model_validate(ran.json("control.json")).stop_reason == stop_reason


def test_a_script_check_alone_does_not_meet_the_goal(repo, run):
    repo.check("Holds", type="deterministic", script="pass")
    ran = run()
    assert (ran.verdict, ran.json("control.json")["stop_reason"]) == (GREEN, None)


def test_with_no_key_a_check_is_blocked(repo, run):
    repo.check("Uses fsum")
    assert run(keys=()).verdict == BLOCKED


@pytest.mark.shared
def test_all_public_checks_load_and_run(models, run, listed):
    root = SHARED / "corpus/eval-banana/writeitai__remember-stack"
    assert (len(listed(root)["cases"]), listed(root)["problems"]) == (21, [])
    models.judge = after(("list_files", {"path": ""}), reply=cited("fail", evidence="There is no implementation."))
    ran = run(path=root)
    assert (list(ran.outcomes.values()), json.loads(ran.text("report.json"))["failed_checks"]) == (["FAIL"] * 21, 21)


@pytest.mark.parametrize(
    ("quote", "is_kept"),
    [("@cache\ndef total(", True), ("+@cache\n def total(", True), ("@cache ... Read me", True), ("fsum(pri", False)],
)
def test_the_diff_may_be_quoted_but_a_removed_line_is_no_evidence(repo, models, run, quote, is_kept):
    repo.check("Holds", target_paths=["my  docs"])
    repo.write("my  docs/a.md", "Read me")
    repo.write("my  docs/icon.ico", b"\0")
    base = repo.commit()
    repo.write("src/shop.py", CODE.replace("def", "@cache\ndef").replace("math.fsum", "sum"))
    models.judge = lambda call: cited("pass", quote, "src/shop.py", 4)
    ran = run("--base", base)
    assert (ran.verdict, bool(ran.steps["check/holds"]["result"]["grade"]["quote"])) == (GREEN, is_kept)


def test_a_large_file_hides_neither_the_rest_of_the_diff_nor_itself(repo, models, run):
    repo.check("Removes no function")
    base = repo.commit()
    repo.write("a.txt", "locked\n" * 20_000)
    repo.write("src/shop.py", "")
    repo.write("deploy.ps1", "password".encode("utf-16-le"))  # with no byte-order mark, it is no text
    models.judge = after(read("src/shop.py"), reply=cited("pass"))
    assert ("without reading (diff)" in run("--base", base).reason, "-def total" in models.calls[0].prompt) == (
        True,
        True,
    )
    models.judge = after(("search", {"pattern": "^-def", "path": ""}), reply=cited("unknown"))
    run("--base", base)
    assert re.search(r"\(diff\):\d+\| -def total.*Not searched.*deploy.ps1", models.calls[-1].tool_results[0], re.S)


def test_the_judge_can_open_a_picture(repo, models, run, provider):
    repo.check("The logo is blue")
    repo.write("logo.png", picture := b"\x89PNG\r\n\x1a\n\0")
    models.judge = after(read("logo.png"), reply=cited("pass"))
    assert (run(keys=[provider]).verdict, models.calls[-1].attached, models.refusals) == (
        GREEN,
        [("image/png", picture)],
        [],
    )


def test_a_change_cannot_fix_a_script_by_another_or_by_its_helper(repo, run):
    repo.check("Clean", id="z", type="deterministic", script_path="clean.py")
    repo.write("eval_checks/clean.py", "import helper")
    repo.write("eval_checks/helper.py", "assert 'DEBUG' not in open('src/shop.py').read()")
    base = repo.commit()
    repo.write("src/shop.py", "DEBUG = 1")
    repo.check("Format", id="a", type="deterministic", script="open('src/shop.py', 'w')")
    assert run("--base", base).verdict == FAILED
    repo.write("eval_checks/helper.py", "pass")
    assert run("--base", base).verdict == WEAKENED


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        (
            "import subprocess\nassert not subprocess.run(['git', 'ls-files', '*.py'], capture_output=True).stdout",
            FAILED,
        ),
        ("import subprocess\nsubprocess.check_call(['git', 'diff', 'origin/main'])", BLOCKED),
        ("import not_installed", BLOCKED),
        ("import subprocess\nsubprocess.run(['no-such-tool'])", BLOCKED),
    ],
)
def test_a_script_has_git_and_is_not_blamed_for_what_its_sandbox_lacks(repo, run, script, verdict):
    repo.check("Holds", type="deterministic", script=script)
    assert run().verdict == verdict
