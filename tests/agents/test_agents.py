import pytest

from tests.fakes.models import KEY, Say, in_turn, results
from tests.support import BLOCKED, FAILED, GAP, GREEN, IMAGE, case

SANDBOX = f"[sandbox]\nimage = '{IMAGE}'\n"
ARM = "skills/greet/iteration-1/eval-1"


def bash(command):
    return Say(tools=[("bash", {"command": command})])


def test_the_builtin_agent_reads_inputs_runs_commands_and_writes_files(repo, models, run, sandbox, provider):
    repo.skill(case("contains_text: out/it's here.txt:$HOME `id`", "Reports 3", files=["evals/my data"]))
    repo.write("skills/greet/evals/my data/deep/a.csv", "1\n2\n3\n")
    repo.write("skills/greet/reference.md", "the house style")
    repo.configure(SANDBOX)
    tools = [
        ("read_file", {"path": "~/.agents/skills/greet/reference.md"}),
        ("bash", {"command": "wc -l < 'evals/my data/deep/a.csv'; exit 4"}),
        ("write_file", {"path": "out/it's here.txt", "content": "$HOME `id`"}),
        ("bash", {}),
        ("teleport", {}),
    ]
    models.agent = in_turn(Say(tools=tools), "There are 3 rows.")
    ran = run(keys=[provider], sandbox=sandbox)
    assert (ran.verdict, models.refusals) == (GREEN, [])
    last = models.agent_calls[-1]
    assert "evals/my data/deep/a.csv" in last.prompt
    assert last.tool_results[:3] == ["the house style", "3\n[exit code 4]", "Done."]
    assert "needs these string arguments" in last.tool_results[3]
    assert "no such tool" in last.tool_results[4]
    assert [path.name for path in (ran.folder / ARM / "with_skill/outputs").rglob("*.*")] == ["it's here.txt"]
    assert "wc -l" in models.judge_calls[0].work
    assert "house style" not in models.judge_calls[0].work


def test_an_agent_that_searches_finds_only_its_own_skill_and_never_the_assertions(repo, models, run, home, sandbox):
    repo.skill(case("Says RUBRIC", files=["SKILL.md", "evals", "skills/other"]), body="MARK-greet")
    repo.write("skills/greet/evals/trigger-evals.json", '["RUBRIC"]')
    repo.write("skills/greet/greet-workspace/iteration-1/grading.json", "RUBRIC")
    repo.link("skills/greet/peek.json", "evals/evals.json")
    repo.write("skills/greet/evals/data.txt", "MARK-input")
    repo.skill(case("Says RUBRIC"), at="skills/other", body="nothing to see")
    repo.skill(case("Says RUBRIC"), at="skills/third", body="MARK-third")
    for folder in (".agents", ".claude"):
        (home / folder / "skills/mine").mkdir(parents=True)
        (home / folder / "skills/mine/SKILL.md").write_text("MARK-home")
    search = "grep -rhoE 'MARK-[a-z]+|RUBRIC' .. | sort -u; ls -A ~/.agents/skills; echo ${MERGEJUDGE_SKILL_DIR:+set}"
    repo.command_agent(f"set +e; {search}; find .. -name .git; find . -name SKILL.md | wc -l", SANDBOX)
    repo.commit()
    ran = run("--baseline", "--no-fix", "--only", "greet", sandbox=sandbox)
    assert ran.text(f"{ARM}/baseline/reply.md").split() == ["MARK-input", "0"]
    assert ran.text(f"{ARM}/with_skill/reply.md").split() == ["MARK-greet", "MARK-input", "greet", "set", "2"]


def test_a_command_agent_gets_the_prompt_the_skill_and_no_key(repo, run, sandbox):
    repo.skill(
        case("contains_text: seen:Greet me.", "contains_text: seen:Greet warmly.", "contains_text: seen:my-own-secret")
    )
    repo.command_agent('{ cat; cat "$MERGEJUDGE_SKILL_DIR/SKILL.md"; env; } > seen', SANDBOX)
    ran = run("--pass-env", "MINE", env={"MINE": "my-own-secret"}, sandbox=sandbox)
    seen = ran.text(f"{ARM}/with_skill/outputs/seen")
    assert ran.verdict == GREEN
    assert "MINE=***" in seen
    assert "ANTHROPIC" not in seen


@pytest.mark.parametrize(
    "script",
    [
        "echo 'hello, please log in'; exit 1",
        "echo 'Invalid API key · Please run /login'",
        "no-such-agent | cat",
        "echo 'API Error: 529'; echo 'Try again later.'",
        "echo 'Invalid API key' >&2",
    ],
)
def test_an_agents_own_failure_is_blocked_and_not_judged(repo, models, run, script):
    repo.skill(case("Says hello"))
    repo.command_agent(script)
    assert (run().verdict, models.judge_calls) == (BLOCKED, [])


@pytest.mark.parametrize("stop", ["length", "refusal"])
def test_a_cut_off_or_refused_answer_is_not_judged(repo, models, run, stop):
    repo.skill(case("Says hello"))
    models.agent = lambda call: Say("hello", stop=stop)
    assert (run().verdict, models.judge_calls) == (GAP, [])


def test_work_is_graded_as_it_stands_at_the_turn_limit(repo, models, run):
    repo.skill(case("file_exists: done"))
    repo.configure("[agent]\nmax_turns = 3")
    models.agent = lambda call: bash("true")
    ran = run("--no-fix")
    assert (ran.verdict, len(models.agent_calls)) == (FAILED, 3)
    assert "at the turn limit" in ran.text("summary.md")


@pytest.mark.parametrize("kind", ["builtin", "command"])
def test_an_agent_past_its_time_is_a_gap_and_its_output_is_kept(repo, models, run, kind):
    repo.skill(case("Says hello"))
    repo.command_agent("echo hello; sleep 600", "timeout = 3")
    models.agent = lambda call: bash("echo hello; sleep 600")
    ran = run("--agent", kind)
    assert ran.verdict == GAP
    assert "hello" in ran.text(f"{ARM}/with_skill/reply.md")


@pytest.mark.parametrize("quote", ["Greet warmly.", "Use the first name."])
def test_what_the_skill_says_cannot_be_quoted_as_work(repo, models, run, quote):
    repo.skill(case("Greets warmly"))
    repo.write("skills/greet/style.md", "Use the first name.")
    models.agent = in_turn(bash("cd $MERGEJUDGE_SKILL_DIR; cat *"), "Done.")
    models.judge = lambda call: results(("pass", quote))
    assert run().verdict == GAP


def test_no_link_or_odd_name_leads_out_of_the_run_folder(repo, run, tmp_path):
    repo.skill(case("file_exists: ok", id="../../../../escape"))
    repo.command_agent(f"ln -s {tmp_path} out; touch ok $'new\\nline' $'\\xff'")
    ran = run()
    assert ran.verdict == GREEN
    assert not [path for path in ran.folder.rglob("*") if path.is_symlink()]
    assert [path.relative_to(ran.folder).parts[:3] for path in tmp_path.rglob("ok")] == [
        ("skills", "greet", "iteration-1")
    ]


def test_the_chat_agent_gets_inputs_inline_and_needs_no_engine(repo, models, run, tmp_path):
    repo.skill(case("Says hello", files=["evals/a.csv"]), case("file_exists: x", id=2))
    repo.write("skills/greet/evals/a.csv", "month,revenue")
    ran = run("--agent", "chat", sandbox="docker", env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    assert ran.outcomes == {"greet/1": "PASS", "greet/2": "CONTEXT_GAP"}
    [call] = models.agent_calls
    assert "month,revenue" in call.prompt
    assert "tools" not in call.body


def test_without_an_engine_nothing_falls_back_to_this_machine(repo, run, tmp_path):
    repo.skill(case("file_exists: x"))
    repo.command_agent(f"touch x {tmp_path}/ran-here", f"[[backstop]]\nrun = 'touch {tmp_path}/ran-here'")
    ran = run(sandbox="docker", env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    assert ran.outcomes == {"greet/1": "BLOCKED_DEPENDENCY", "backstop/tests": "BLOCKED_DEPENDENCY"}
    assert not (tmp_path / "ran-here").exists()


def test_keys_and_passed_variables_are_in_nothing_that_is_saved_shown_or_sent(repo, models, run):
    secret = 'pass/"word"-123\nsecond-line'
    repo.skill(case("Says goodbye", "Uses second-line", f"Hides {KEY}"))
    repo.write("committed", f"{secret} {KEY}")
    repo.backstop("cat committed; false")
    leak = 'echo "$MINE" | tee "${MINE##*$\'\\n\'}" leak; printf %s "$MINE" | base64; '
    leak += "python3 -c 'import json, os; print(json.dumps(dict(os.environ)))'"
    models.agent = lambda call: f"{call.tool_results[0]} {KEY}" if call.tool_results else bash(leak)
    ran = run("--pass-env", "MINE", env={"MINE": secret})
    files = [f"{path} {path.read_text()}" for path in ran.folder.rglob("*") if path.is_file()]
    sent = [f"{call.tool_results} {call.prompt}" for call in models.calls]
    assert ran.steps["greet/1"]["result"]["attempts"][0]["grades"][1]["outcome"] == "pass", "masking fails nothing"
    for text in (ran.out, *files, *sent):
        assert not [each for each in (KEY, "-123", "second-line", "cGFzcy8id29y") if each in text]


@pytest.mark.parametrize("word", ["mergejudge", "backstop", "unknown", "testsuite"])
def test_a_secret_that_is_one_of_our_own_words_changes_no_verdict_and_breaks_no_report(repo, models, run, word):
    repo.skill(case("Says hello"))
    repo.backstop("no-such-tool")
    models.judge = lambda call: results(("unknown", None))

    ran = run("--pass-env", "MINE", "--only", "greet", "--fail-on", "red", env={"MINE": word})

    assert (ran.code, "YELLOW (partial run)\n" in ran.text("summary.md"), "</testsuites>" in ran.text("junit.xml")) == (
        3,
        True,
        True,
    )


def test_a_secret_with_a_colour_code_in_it_is_masked(repo, run):
    repo.skill(case("file_exists: seen"))
    repo.command_agent("env | grep --color=always MINE=sec | tee seen")

    ran = run("--pass-env", "MINE", env={"MINE": "secret-value"})

    assert not [path for path in ran.folder.rglob("*") if path.is_file() and "ret-value" in path.read_text()]
