import json
import tomllib

import pytest

from mergejudge.core.nested import BadToml, parse_toml
from tests.support import INCOMPLETE, case

COMMAND = "\\###[error]forged"


def test_printed_json_holds_no_workflow_command_and_keeps_its_value(repo, run, cli, models):
    repo.skill(case(f"Says {COMMAND}", id=COMMAND))
    labels = repo.write("labels.json", [{"task": "Greet.", "reply": "no", "assertion": COMMAND, "label": "pass"}])
    folder = run("--no-fix").folder

    for args in (["list", repo.path], ["verdict", folder], ["calibrate", labels]):
        printed = cli(*args, "--json", env=models.env("anthropic")).out
        assert "##[" not in printed
        assert "##[error]forged" in str(json.loads(printed)), args


def test_a_key_with_thousands_of_parts_is_refused(repo, run):
    repo.configure(f"[agent]\n{'a.' * 40_000}b = 1")

    ran = run()

    assert ran.verdict == INCOMPLETE
    assert "mergejudge.toml:2: A dotted key has more than 20 parts" in ran.reason


@pytest.mark.parametrize("part", ["a", '"#"', "'\"'", " a\t", '""'])
@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[{}]]", 'x = """"a""""\ny = {{ {} = 1 }}'])
def test_no_way_of_writing_a_long_key_gets_past(part, form):
    assert parse_toml(form.format(".".join([part] * 20)))
    with pytest.raises(BadToml, match="more than 20 parts"):
        parse_toml(form.format(".".join([part] * 21)))


@pytest.mark.parametrize("form", ['x = "\\"{}"', "x = '{}'", 'x = """\n"{}\n"""', "x = '''\n'{}'''", "# it's {}"])
def test_dots_in_strings_and_comments_are_no_key(form):
    text = form.format("a." * 100)
    assert parse_toml(text) == tomllib.loads(text)
