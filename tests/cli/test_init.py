import json
import tomllib

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.fakes.server import Response, Server
from tests.support import PROJECT, case

WORKFLOW = ".github/workflows/mergejudge.yml"
TYPES = ["opened", "synchronize", "reopened", "edited"]
SCHEMA = json.loads((PROJECT / "mergejudge.schema.json").read_bytes())


def gate(repo):
    return yaml.safe_load((repo.path / WORKFLOW).read_text())["jobs"]["mergejudge"]


def test_the_workflow_and_the_configuration_fit_the_repository(repo, cli):
    repo.skill(case("Says hello"))
    repo.write("tests/test_shop.py", "")
    repo.write("pyproject.toml", "[project]\ndependencies = ['a; python_version > \"3\"']")
    repo.write("go.mod", "go 1.25")
    repo.commit()
    repo.git("branch", "-m", "trunk")
    detected = cli("list", repo.path).out
    assert cli("init", repo.path / "tests").code == 0

    assert cli("list", repo.path).out.replace("\n", "") == detected.replace("\n", "")
    config = tomllib.loads((repo.path / "mergejudge.toml").read_text())
    assert [each["name"] for each in config["backstop"]] == ["pytest", "go"]
    Draft202012Validator(SCHEMA).validate(config)
    workflow = yaml.load((repo.path / WORKFLOW).read_text(), yaml.BaseLoader)
    assert (workflow["on"]["push"], workflow["on"]["pull_request"]) == ({"branches": ["trunk"]}, {"types": TYPES})
    assert {"merge_group", "workflow_dispatch", "issue_comment"} < workflow["on"].keys()
    assert {"concurrency", "timeout-minutes"} < gate(repo).keys()
    assert (workflow["permissions"], gate(repo)["permissions"]["contents"]) == ({}, "read")
    assert {"max-cost", "self-accept"} < gate(repo)["steps"][1]["with"].keys()


@pytest.mark.parametrize(
    ("author", "alone"), [("other <other@example.com>", False), ("renovate[bot] <b@example.com>", True)]
)
def test_self_accept_is_for_a_lone_maintainer(repo, cli, author, alone):
    repo.commit()
    repo.git("commit", "--allow-empty", "-qm", "More", f"--author={author}")
    cli("init", repo.path)
    assert ("self-accept" in gate(repo)["steps"][1]["with"]) == alone


@pytest.mark.parametrize(
    ("header", "purpose"),
    [('description: >\r\n  Writes "notes".', 'Writes "notes".'), ("description: a: b", "purpose: a: b")],
)
def test_inside_a_skill_with_no_evals_it_writes_ones_that_run(repo, cli, listed, header, purpose):
    repo.write("skills/notes/SKILL.md", f"---\nname: notes\n{header}\n---\nBody")
    repo.write("skills/other/SKILL.md", "---\ndescription: Another.\n---\n")
    repo.commit()
    assert "Add evals to skills/other" in cli("init", repo.path / "skills/notes").out
    found = listed()
    assert ([each["id"] for each in found["cases"]], found["problems"]) == (
        ["notes/typical", "notes/missing-input"],
        [],
    )
    assert purpose in found["cases"][0]["assertions"][0]["text"]


def test_it_overwrites_nothing_and_adds_no_second_gate(repo, cli):
    repo.skill(case("Says hello"), at=".")
    repo.configure("not even TOML")
    repo.write(".github/workflows/ci.yml", "uses: acme/mergejudge@v1")
    repo.commit()
    ran = cli("init", repo.path)
    assert (ran.code, repo.git("status", "--porcelain"), ran.out.count("kept ")) == (0, "", 2)


def test_it_writes_through_no_link_that_leads_out(repo, cli, home):
    repo.link(".github", home)
    assert (cli("init", repo.path).code, list(home.iterdir())) == (2, [])


def test_the_schema_refuses_an_unknown_key():
    assert not Draft202012Validator(SCHEMA).is_valid({"agent": {"modle": "x"}})


def test_tests_among_the_inputs_of_a_later_skill_stay_out_of_the_backstop(repo, run):
    repo.backstop("python3 -m pytest")
    repo.write("test_shop.py", "def test_total(): pass")
    repo.skill(case("Says hello"), at="my skill")
    repo.write("my skill/evals/files/test_bug.py", "def test_bug(): assert False")
    assert run().steps["backstop/tests"]["reason"] == "1 passed, 0 failed, 0 skipped"


def test_where_there_are_no_evals_the_description_is_checked_for_advice(repo, cli):
    cli("init", repo.path)
    assert (gate(repo)["steps"][1]["with"]["checks-from-pr"], gate(repo)["permissions"]["issues"]) == ("advise", "read")


@pytest.mark.parametrize(
    ("action", "warning"),
    [
        ("", "mergejudge/mergejudge@v"),
        ("acme/gate@v2", "acme/gate@v2 is not published"),
        ("acme/gate@v1", None),
        ("acme/gate/inner@v1", None),
    ],
)
def test_it_warns_of_an_action_that_is_not_published(repo, cli, github, action, warning):
    github.actions = {"acme/gate@v1"}
    ran = cli("init", repo.path, "--action", action, env={"GITHUB_API_URL": github.api_url})
    assert (ran.code, len(github.requests), "is not published" in ran.out) == (0, 1, bool(warning))
    assert f"Warning: {warning}" in ran.out if warning else "Warning" not in ran.out


class RateLimited(Server):
    def handle(self, *_):
        return Response(403, {"message": "API rate limit exceeded"})


@pytest.mark.parametrize("is_named", [True, False])
def test_it_says_when_the_action_could_not_be_looked_up(repo, cli, is_named):
    with RateLimited() as server:
        ran = cli("init", repo.path, env={"GITHUB_API_URL": server.url} if is_named else {})
    assert (ran.code, "Warning: Check that mergejudge/mergejudge@" in ran.out) == (0, True)
    assert ("rate limit" in ran.out, (repo.path / WORKFLOW).exists()) == (is_named, True)
