import os
import re
import subprocess
import threading
from functools import partial

import pytest

from mergejudge.trials.cache_store import CacheStore
from tests.fakes.models import KEY, Say, in_turn, results
from tests.fakes.server import Response
from tests.support import COMMAND, FAILED, GAP, GREEN, HEALED, IMAGE, case, clean_env, wait_until


@pytest.fixture
def entries(home):
    return lambda: sorted((home / ".cache/mergejudge").glob(f"*/{'?' * 32}"))


@pytest.fixture
def paid(run, models):
    """The verdict, and how many calls went to the agent and to the judge."""

    def call(*flags, **options):
        models.calls.clear()
        return run("--cache", *flags, **options).verdict, len(models.agent_calls), len(models.judge_calls)

    return call


def test_three_trials_are_paid_once_until_a_byte_of_the_skill_changes(repo, paid):
    repo.skill(case("Says hello"))
    assert [paid("--trials", 3), paid("--trials", 3), paid("--trials", 4)] == [(GREEN, n, 2 * n) for n in (3, 0, 1)]
    repo.skill(case("Says hello"), body="Greet warmly!")
    assert paid("--trials", 3)[:2] == (GREEN, 3)


def test_the_report_counts_what_came_from_the_cache(repo, run):
    repo.skill(case("Says hello"))
    run("--cache")
    assert re.search(r"0 model calls, cost \$0.00, \d+ s; 2 results from the cache", run("--cache").out)


def test_a_reworded_assertion_is_judged_again_and_the_agent_rests(repo, paid):
    repo.skill(case("Says hello", "Says world"))
    paid()
    repo.skill(case("Says hello", "Ends in world"))
    assert paid() == (GREEN, 0, 2)


def test_an_edit_to_the_skill_keeps_the_control(repo, models, paid):
    repo.skill(case("Says hello"))
    paid("--baseline")
    repo.skill(case("Says hello"), body="Greet with joy.")
    paid("--baseline")
    assert [call.with_skill for call in models.agent_calls] == [True]


CHANGES = {
    "a helper": lambda repo: repo.write("skills/greet/scripts/a.py", "2"),
    "a helper's mode": lambda repo: (repo.path / "skills/greet/scripts/a.py").chmod(0o755),
    "an input": lambda repo: repo.write("data.csv", "2"),
    "the prompt": lambda repo: repo.skill(case("Says hello", prompt="Hi.", files=["data.csv"])),
    "the image": lambda repo: repo.configure("[sandbox]\nimage = 'other'"),
    "the turn limit": lambda repo: repo.configure("[agent]\nmax_turns = 2"),
    "the model": lambda repo: repo.configure("[agent]\nmodel = 'anthropic:other'"),
    "the kind": lambda repo: repo.configure("[agent]\nkind = 'chat'"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_all_that_can_change_the_work_is_in_its_key(repo, paid, change):
    repo.skill(case("Says hello", files=["data.csv"]))
    repo.write("data.csv", "1")
    repo.write("skills/greet/scripts/a.py", "1")
    paid()
    CHANGES[change](repo)
    assert paid()[1] == 1


def test_all_that_can_change_a_grade_is_in_its_key(repo, models, paid):
    repo.skill(case("Says hello"))
    paid()
    assert paid("--judge-model", "anthropic:other") == (GREEN, 0, 2)
    assert paid(*["--judge-model", "anthropic:other"] * 3) == (GREEN, 0, 3)
    repo.skill(case("Says hello", expected_output="A greeting."))
    assert paid() == (GREEN, 0, 2)
    repo.write("skills/greet/evals/feedback.json", {"eval-1": "Too stiff."})
    assert paid() == (GREEN, 0, 2)
    assert paid(env={"ANTHROPIC_BASE_URL": models.url.replace("127.0.0.1", "localhost")}) == (GREEN, 1, 2)


@pytest.mark.parametrize(("on_retry", "verdict"), [("no", FAILED), ("hello", HEALED)])
def test_running_again_cannot_roll_a_green(repo, models, paid, on_retry, verdict):
    repo.skill(case("Says hello"))
    models.agent = lambda call: on_retry if call.retrying else "no"
    assert paid()[0] == verdict
    models.agent = lambda call: "hello"
    assert paid() == (verdict, 0, 0)
    repo.skill(case("Says hello", id="renamed"))
    assert paid() == (verdict, 0, 0)


def test_errors_and_unknown_grades_are_not_kept(repo, models, paid):
    repo.skill(case("Says hello"))
    models.agent = in_turn(Response(400, {}), Say("hello", stop="length"), "hello")
    cut_off = Say(results(("pass", "hello")), stop="length")
    models.judge = in_turn(*[results(("unknown", None))] * 2, *[cut_off] * 4, models.judge)
    assert [paid() for _ in range(5)] == [(GAP, 1, 0), (GAP, 1, 0), (GAP, 1, 2), (GAP, 0, 4), (GREEN, 0, 2)]


def test_backstops_always_run(repo, paid, tmp_path):
    repo.backstop(f"test ! -e {tmp_path}/broken")
    assert paid()[0] == GREEN
    (tmp_path / "broken").touch()
    assert paid()[0] == FAILED


def test_a_checks_key_is_what_its_judge_read_and_searched(repo, paid):
    repo.check("There is a salutation")
    repo.write("src/other.py", "pass")
    assert paid() == (FAILED, 0, 6)
    repo.write("src/other.py", "changed = 'but no hit'")
    assert paid() == (FAILED, 0, 0)
    repo.write("src/new.py", "salutation = 1")
    assert paid() == (GREEN, 0, 4)
    (repo.path / "src/new.py").unlink()
    assert paid() == (FAILED, 0, 0)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-3], lambda data: data[::-1], lambda _: b"{}"])
def test_a_damaged_entry_is_a_miss(repo, paid, entries, damage):
    repo.skill(case("Says hello"))
    paid()
    for entry in entries():
        entry.write_bytes(damage(entry.read_bytes()))
    assert [paid(), paid()] == [(GREEN, 1, 2), (GREEN, 0, 0)]


def test_an_entry_that_was_signed_with_another_secret_is_a_miss(repo, paid):
    repo.skill(case("Says hello"))
    assert [paid(env={"MERGEJUDGE_CACHE_SECRET": secret})[1] for secret in ("", "dummy-a", "dummy-a")] == [1, 1, 0]


def test_a_committed_cache_is_refused(repo, run):
    repo.skill(case("Says hello"))
    cached = partial(run, "--cache", "--cache-dir", repo.path / "cache")
    assert (cached().verdict, repo.commit() and cached().verdict) == (GREEN, GREEN)
    repo.git("add", "--force", "cache")
    assert (cached().code, "could forge results" in cached().err) == (2, True)


def test_a_cache_that_cannot_be_written_changes_no_verdict(repo, run, home):
    repo.skill(case("Says hello"))
    (home / "file").touch()
    ran = run("--cache", "--cache-dir", home / "file/cache")
    assert (ran.verdict, "The cache could not be written" in ran.out) == (GREEN, True)


def test_no_secret_is_stored_and_matchers_still_see_it(repo, models, paid, entries, home):
    repo.skill(case("contains_text: seen:dummy-secret"))
    write = Say(tools=[("bash", {"command": "echo $DEPLOY_KEY > seen"})])
    models.agent = lambda call: "Done." if call.tool_results else write
    verdicts = [
        paid("--pass-env", "DEPLOY_KEY", env={"DEPLOY_KEY": key})[0] for key in ["dummy-secret"] * 2 + ["another"]
    ]
    assert verdicts == [GREEN, GREEN, FAILED]
    stored = b"".join(CacheStore(home / ".cache/mergejudge").get(entry.name) for entry in entries())
    assert (b'"seen"' in stored, b"ZHVtbXktc2VjcmV0" in stored) == (True, False)


def test_work_that_holds_a_key_is_not_stored(repo, paid, entries):
    repo.skill(case("file_exists: seen"))
    repo.command_agent(f"echo {KEY} > seen")
    assert (paid()[0], entries()) == (GREEN, [])


def test_the_least_recently_used_go_first(tmp_path):
    cache, keys = CacheStore(tmp_path, max_bytes=100_000), [f"{number:032x}" for number in range(30)]
    for age, key in enumerate(keys):
        cache.put(key, os.urandom(10_000))
        os.utime(tmp_path / "results-1" / key, (age, age))
        assert cache.get(keys[0])
    cache.prune()
    assert [key for key in keys if cache.get(key)] == [keys[0], *keys[-7:]]


def test_a_killed_run_resumes(repo, models, home, paid):
    repo.skill(*[case("Says hello", id=number, prompt=f"Greet {number}.") for number in range(5)])
    stuck = threading.Event()
    models.agent = in_turn("hello", "hello", lambda call: stuck.set() or (models.closing.wait() and ""), "hello")
    command = [
        *COMMAND,
        "run",
        repo.path,
        "--no-baseline",
        "--concurrency",
        "1",
        "--sandbox",
        "local",
        "--out",
        home / "a",
    ]
    with subprocess.Popen(command, env=clean_env(home) | models.env("anthropic")) as process:
        wait_until(stuck.is_set)
        process.kill()
    assert paid() == (GREEN, 3, 6)


@pytest.mark.engine
def test_work_is_made_again_when_its_images_tag_has_moved(repo, run, home):
    def build(word):
        text = f"FROM {IMAGE}\nENV WORD={word}"
        subprocess.run(
            ["docker", "build", "-q", "-t", tag, "-"], input=text, text=True, env=clean_env(home), check=True
        )

    tag = f"mergejudge-test-moving:{os.getpid()}"
    repo.skill(case("contains_text: word:old"))
    repo.command_agent("echo $WORD > word", f"[sandbox]\nimage = '{tag}'")
    try:
        verdicts = [build(word) or run("--cache", "--no-fix", sandbox="docker").verdict for word in ("old", "new")]
    finally:
        subprocess.run(["docker", "rmi", tag], env=clean_env(home), check=False)
    assert verdicts == [GREEN, FAILED]


def test_a_dependency_among_the_evals_is_in_the_key(repo, paid):
    repo.skill(case("Says hello"))
    repo.configure("[skills.greet]\ndepends_on = ['skills/greet/evals/mock.txt']")
    for content in "12":
        repo.write("skills/greet/evals/mock.txt", content)
        assert paid()[1] == 1


@pytest.mark.parametrize("agent", ["command", "builtin"])
def test_work_that_may_rest_on_a_service_is_not_reused(repo, models, paid, tmp_path, agent):
    service = tmp_path / "service"
    repo.skill(case("Says hello"))
    repo.configure(f"[agent]\ncommand = 'cat {service}'" if agent == "command" else "[sandbox]\nnetwork = true")
    ask = Say(tools=[("bash", {"command": f"cat {service}"})])
    models.agent = lambda call: call.tool_results[0] if call.tool_results else ask
    verdicts = [service.write_text(answer) and paid("--no-fix")[0] for answer in ("hello", "503", "hello")]
    assert verdicts == [GREEN, FAILED, GREEN]


def test_a_models_silence_is_not_kept(repo, models, paid):
    repo.skill(case("Says hello"))
    models.agent = in_turn("", "hello")
    assert [paid("--no-fix")[0] for _ in range(2)] == [FAILED, GREEN]
