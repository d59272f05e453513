"""The README's sample and the tutorial, followed against a scripted model."""

import re
import shlex

import pytest

from tests.fakes import support_desk
from tests.support import PROJECT, Repo

BLOCK = re.compile(r"(?:Save this as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.M | re.S)
NEEDS_THE_INTERNET = (["pip"], ["export"], ["gh"], ["git", "push"])


@pytest.fixture(autouse=True)
def scripted(models):
    models.agent = support_desk.agent
    models.judge = support_desk.judge


def test_the_readmes_comment_is_what_its_eval_file_yields(repo, run):
    readme = (PROJECT / "README.md").read_text()
    skill = "skills/order-reply/SKILL.md"
    repo.write(skill, (PROJECT / "examples/support-desk" / skill).read_text())
    repo.write("skills/order-reply/evals/evals.json", re.search(r"```json\n(.*?)```", readme, re.S)[1])

    ran = run()

    comment = ran.text("summary.md").partition("\n\n### Cases")[0].replace("<!-- mergejudge-standing -->\n\n", "")
    assert (ran.code, re.findall(r"^> ?(.*)", readme, re.M)) == (3, comment.split("\n"))


def test_the_tutorial_works_up_to_github(cli, models, home):
    repo = Repo(home / "projects")
    output = ""
    shown = []
    for file, language, text in BLOCK.findall((PROJECT / "docs/tutorial.md").read_text()):
        if file:
            (repo.path / file).write_text(text)
        elif language == "sh":
            output = "".join(follow(line, repo, cli, models, home) for line in text.splitlines())
        else:
            assert [line for line in text.splitlines() if line not in output.splitlines()] == [], output
            shown += re.findall(r"^(GREEN|YELLOW|RED)", text, re.M)

    assert shown == ["GREEN", "YELLOW", "YELLOW", "GREEN"]


def follow(line, repo, cli, models, home):
    """Runs one command of the tutorial, and returns what mergejudge printed."""
    words = shlex.split(line, comments=True)
    if any(words[: len(start)] == start for start in NEEDS_THE_INTERNET):
        return ""
    match words:
        case ["mkdir", "-p", folder]:
            (repo.path / folder).mkdir(parents=True)
        case ["cd", folder]:
            repo.path /= folder
        case ["git", *args]:
            repo.git(*args)
        case ["mergejudge", *args]:
            sandbox = ["--sandbox", "local"] if args[0] == "run" else []
            ran = cli(*args, *sandbox, env=models.env("anthropic") | {"TMPDIR": str(home)}, cwd=repo.path)
            expected = re.search(r"# exits with (\d)", line)
            assert (ran.code, ran.err) == (int(expected[1]) if expected else 0, ""), ran.out
            return ran.out
        case _:
            pytest.fail(f"The test cannot follow: {line}")
    return ""
