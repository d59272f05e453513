"""A report advises only what works with the workflow on the default branch."""

import re

import pytest

from tests.fakes.github import REPOSITORY, person
from tests.support import PROJECT, case

WORKFLOW = ".github/workflows/mergejudge.yml"
RERUN, ALONE, DISPATCH, PUSH = "Then re-run [this run](", "only maintainer", "gh workflow run", "git push origin"


@pytest.fixture
def workflows(repo, cli):
    repo.commit()
    cli("init", repo.path)
    full = (repo.path / WORKFLOW).read_text()
    repo.git("clean", "-qfd")
    return {
        "init": full,
        "readme": re.search(r"```yaml\n(.*?)```", (PROJECT / "README.md").read_text(), re.S)[1],
        "sharded": (PROJECT / "examples/workflows/sharded.yml").read_text(),
        "no accept job": full.partition("  accept:")[0],
        "no comment trigger": full.replace("issue_comment: #", "issues: #"),
        "no right to re-run": full.replace("actions: write", "actions: read"),
        "other inputs": full.replace("      sha:\n", "      commit:\n"),
    }


@pytest.fixture
def gate(repo, github, job, run, publish, workflows, tmp_path):
    """Proposes init's workflow and a lower bar. Returns what publishes the verdict."""

    def call(on_default, *, fork=False):
        repo.skill(case("Says hello", "Says world"))
        if on_default:
            repo.write(WORKFLOW, workflows[on_default])
        base, github.origin = repo.commit(), repo
        repo.git("checkout", "-q", "-b", "topic")
        repo.skill(case("Says hello"))
        repo.write(WORKFLOW, workflows["init"])
        head = github.add_pull(repo.commit(), base, fork=fork)["head"]["sha"]
        env = {"GITHUB_WORKFLOW_REF": f"{REPOSITORY}/{WORKFLOW}@refs/pull/7/merge", "GITHUB_RUN_ID": "9"}
        env["GITHUB_SHA"] = repo.merge(base, head, "refs/pull/7/merge")
        setup = job("fetch", tmp_path / "scratch", **env).outputs["setup"]
        ran = run("--base", base, keys=() if fork else ("anthropic",))
        return lambda: publish(ran, "--setup", setup, **env)

    return call


@pytest.mark.parametrize(
    ("on_default", "advice"),
    [
        (None, {RERUN, ALONE}),
        ("readme", {RERUN}),
        ("no accept job", {RERUN}),
        ("no comment trigger", {RERUN}),
        ("no right to re-run", {RERUN}),
        ("init", set()),
        ("sharded", set()),
    ],
)
def test_a_comment_that_starts_nothing_is_followed_by_a_rerun(gate, github, on_default, advice):
    attempt = gate(on_default)
    assert attempt().code == 3
    [comment] = github.ours
    assert {each for each in (RERUN, ALONE) if each in comment} == advice
    assert (f"{RERUN}{github.url}/{REPOSITORY}/actions/runs/9)" in comment) == bool(advice)
    assert "other than the author" in comment
    github.add_comment(re.search(r"/mergejudge accept \w+", comment)[0] + " It is fine.", person("maintainer"))
    assert (attempt().code, github.statuses[-1]["state"]) == (0, "success")


@pytest.mark.parametrize(
    ("on_default", "advice"),
    [(None, PUSH), ("readme", PUSH), ("other inputs", PUSH), ("init", DISPATCH), ("sharded", DISPATCH)],
)
def test_a_fork_is_dispatched_only_where_github_would_take_that(gate, on_default, advice):
    summary = gate(on_default, fork=True)().text("summary")
    assert [each for each in (PUSH, DISPATCH) if each in summary] == [advice]
