"""One contract, kept by both sandboxes."""

import asyncio

import pytest

from mergejudge.cli.clients import open_sandboxes
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.values import SandboxKind
from mergejudge.sandbox.base import MAX_OUTPUT, SandboxSpec
from tests.support import IMAGE, clean_env, sleepers


@pytest.fixture
def inside(sandbox, home):
    """Run each scenario in a sandbox of its own, and return what the last one returns."""

    def enter(*scenarios, **spec):
        async def main():
            environ = clean_env(home) | {"RUNNER_SECRET": "must-not-leak"}
            sandboxes = open_sandboxes(SandboxKind(sandbox), environ, limit=2)
            try:
                for scenario in scenarios:
                    async with sandboxes.open(SandboxSpec(IMAGE, **spec)) as box:
                        result = await scenario(box)
                return result
            finally:
                await sandboxes.close()

        return asyncio.run(main())

    return enter


def command(text, timeout=60, stdin=b""):
    return lambda box: box.run(text, timeout, stdin)


def collect_after(text, max_bytes=10_000):
    async def scenario(box):
        assert (await box.run(text, 60)).exit_code == 0
        return await box.collect("workspace", max_bytes)

    return scenario


def test_streams_exit_code_and_stdin(inside):
    done = inside(command("cat; echo oops >&2; exit 7", stdin="grüß\n".encode()))
    assert (done.exit_code, done.stdout, done.stderr) == (7, "grüß\n", "oops\n")


def test_without_stdin_a_reader_does_not_wait(inside):
    assert inside(command("cat")).exit_code == 0


def test_files_arrive_writable_and_keep_their_executable_bit(inside, tmp_path):
    script = tmp_path / "tool"
    script.write_text("#!/bin/sh\necho ran\n")
    script.chmod(0o555)
    files = {"workspace/bin/my tool": script, "home/note": b"hi\n"}
    assert inside(command("'bin/my tool' && cat ~/note && echo >> 'bin/my tool'"), files=files).output == "ran\nhi"


def test_each_sandbox_has_a_fresh_workspace_and_home(inside):
    dirty = command('touch left ~/left "$TMPDIR/left"')
    assert inside(dirty, command('ls -A; ls -A ~; ls -A "$TMPDIR"')).output == ""


def test_only_passed_variables_arrive(inside):
    done = inside(command("env"), env={"PASSED": "passed-value"})
    assert "PASSED=passed-value" in done.stdout
    assert "must-not-leak" not in done.stdout


def test_a_timeout_ends_every_process_and_keeps_output_and_files(inside, sandbox):
    seconds = f"600.1{len(sandbox)}"

    async def scenario(box):
        script = f"echo early; touch kept; sleep {seconds} & (setsid sleep {seconds} &); trap '' TERM; sleep {seconds}"
        return await box.run(script, 3), sleepers(seconds), await box.run("ls", 60)

    timed_out, survivors, after = inside(scenario)
    assert (timed_out.exit_code, timed_out.stdout, survivors, after.stdout) == (None, "early\n", [], "kept\n")


def test_a_background_process_outlives_its_command_but_not_the_sandbox(inside, sandbox):
    seconds = f"600.2{len(sandbox)}"

    async def scenario(box):
        return await box.run(f"sleep {seconds} & echo $! > pid", 60), await box.run('kill -0 "$(cat pid)"', 60)

    assert [done.exit_code for done in inside(scenario)] == [0, 0]
    assert sleepers(seconds) == []


def test_a_companion_talks_over_its_streams_and_goes_with_the_sandbox(inside, sandbox):
    seconds = f"600.3{len(sandbox)}"

    async def scenario(box):
        pipe = await box.connect(f"read word; echo noise >&2; echo got $word; sleep {seconds}")
        await pipe.send(b"it\n")
        return await pipe.receive()

    assert (inside(scenario), sleepers(seconds)) == (b"got it\n", [])


def test_endless_output_keeps_its_start_and_its_end(inside):
    done = inside(command("echo first; head -c 20000000 /dev/zero | tr '\\0' x; echo last"))
    assert done.cut
    assert (done.stdout[:6], done.stdout[-5:]) == ("first\n", "last\n")
    assert len(done.stdout) < MAX_OUTPUT + 100


def test_only_plain_files_come_back(inside):
    script = "mkdir -p a/b node_modules/x; echo 1 > a/b/c; ln a/b/c twin; ln -s /etc/passwd link; ln -s .. up; mkfifo p"
    found = inside(collect_after(f"{script}; touch node_modules/x/y"))
    assert found.files == {"a/b/c": b"1\n", "twin": b"1\n"}
    assert found.folders == {"a", "a/b"}
    assert found.left_out.keys() == {"link", "up", "p", "node_modules"}


def test_a_workspace_swapped_for_a_link_gives_nothing(inside):
    assert inside(collect_after("cd .. && mv workspace moved && touch moved/x && ln -s moved workspace")).files == {}


def test_a_missing_path_gives_nothing(inside):
    assert inside(lambda box: box.collect("workspace/none.xml", 100)).files == {}


@pytest.mark.parametrize(
    ("script", "message"),
    [("head -c 20000 /dev/zero > big", "10,000 bytes"), ("seq 5001 | xargs touch", "5,000 files")],
)
def test_too_much_is_refused(inside, script, message):
    with pytest.raises(NoResult, match=message):
        inside(collect_after(script))


def test_set_up_runs_first_and_sees_neither_files_nor_variables(inside):
    spec = {"setup": 'echo "[$PASSED$(ls)]" > ~/seen', "files": {"workspace/input": b""}, "env": {"PASSED": "x"}}
    assert inside(command("cat ~/seen; ls"), **spec).output == "[]\ninput"


def test_a_failed_set_up_is_blocked_with_its_output(inside):
    with pytest.raises(Blocked, match="set-up exited with 1") as caught:
        inside(command("true"), setup="echo why\nfalse\ntrue")
    assert caught.value.output == "why"
