"""The manual's examples, run. And this repository's own gate."""

import json
import re
import shlex
import tomllib

import pytest
import yaml

from mergejudge.core.config import Config
from tests.support import PROJECT, Repo, case

PAGES = [
    *sorted(PROJECT.glob("*.md")),
    *sorted(PROJECT.glob("docs/*.md")),
    *sorted(PROJECT.glob("examples/*/README.md")),
]


def blocks(*languages, pages=PAGES):
    return [
        pytest.param(text, id=f"{page.relative_to(PROJECT)}-{number}")
        for page in pages
        for number, (language, text) in enumerate(re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S))
        if language in languages
    ]


@pytest.mark.parametrize("text", blocks("toml"))
def test_settings_are_valid(text):
    assert Config.model_validate(tomllib.loads(text)).model_fields_set


@pytest.mark.parametrize("text", blocks("json"))
def test_evals_are_understood(repo, listed, text):
    content = json.loads(text)
    repo.skill()
    repo.write("skills/greet/evals/sales.csv", "")
    repo.write("skills/greet/evals/evals.json", [case(content)] if "type" in content else content)

    assert (listed()["problems"], len(listed()["cases"]) > 0) == ([], True)


@pytest.mark.parametrize("text", blocks("csv"))
def test_scenarios_are_understood(repo, listed, text):
    repo.write("compose.yaml", "services: {web: {image: nginx}}")
    repo.write("qa/semantic-automation.csv", text)

    assert (listed()["problems"], len(listed()["cases"])) == ([], text.count("\n") - 1)


@pytest.mark.parametrize("text", blocks("yaml"))
def test_checks_are_understood_and_workflows_use_real_inputs(repo, listed, text):
    if "steps:" in text:
        content = yaml.safe_load(text)
        used = content.get("jobs", content)["mergejudge"]["steps"][-1]["with"]
        assert used.keys() <= yaml.safe_load((PROJECT / "action.yml").read_text())["inputs"].keys()
    else:
        repo.write("eval_checks/example.yaml", text)
        assert listed()["problems"] == []


@pytest.mark.parametrize("text", blocks("sh", pages=[page for page in PAGES if "examples" not in page.parts]))
def test_commands_work(cli, home, models, text):
    """In a repository with one sound skill, on this machine's sandbox. The examples' own have tests of their own."""
    (repo := Repo(home / "repository")).skill(case("Says hello"), at="skills/release-notes")
    repo.write("examples/calibration.json", (PROJECT / "examples/calibration.json").read_text())
    repo.commit()
    folder = repo.path
    for words in (shlex.split(each, comments=True) for line in text.splitlines() for each in line.split(" && ")):
        if words[:1] == ["cd"] and (folder / words[1]).is_dir():
            folder /= words[1]
        elif words[:1] == ["make"]:
            assert f"\n{words[1]}:" in (PROJECT / "Makefile").read_text()
        elif words[:1] in (["mergejudge"], ["--price"]):
            args = words[1:] if words[0] == "mergejudge" else ["list", *words]
            local = ["--sandbox", "local"] * (args[0] in ("run", "loop"))
            ran = cli(*args, *local, env=models.env("anthropic"), cwd=folder)
            assert (ran.code, ran.err) == (0, ""), ran.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]


def test_this_repositorys_own_checks_are_its_only_cases(listed):
    found = listed(PROJECT)

    assert (found["problems"], {each["kind"] for each in found["cases"]}) == ([], {"check", "backstop"})
