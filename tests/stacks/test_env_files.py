"""The values that a service gets from .env files. No command prints them, so most tests call the reader."""

import pytest

from mergejudge.repo.tree import Tree
from mergejudge.stacks.compose import read_compose


@pytest.fixture(autouse=True)
def stack(repo):
    repo.write("compose.yaml", "services: {web: {image: nginx, env_file: web.env}}")
    repo.write("web.env", "")
    repo.write("qa/semantic-automation.csv", "Id,Surface,Intent\na,api,Go")


def service(repo):
    [web] = read_compose(Tree(repo.path), None, "")
    return web


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export A = two words # a comment", "two words"),
        ("A=a#b", "a#b"),
        ("A= # a comment", ""),
        ("A: http://db:80/?a=b", "http://db:80/?a=b"),
        ('A: "one\nkey : two"', "one\nkey : two"),
        (r'A="\"$SET\"\t\n\$SET $$SET \\$SET"', '"yes"\t\n$SET $SET \\yes'),
        (r"A='$SET $$ \n it\'s \\'", r"$SET $$ \n it's \\"),
        (r"A=C:\\dir\new", r"C:\\dir\new"),
        ("A=1\nA=${A}2", "12"),
        ("A=${EMPTY:-a}|${EMPTY-b}|${NONE-c}|${NONE:-${SET}}", "a||c|yes"),
        ("A=${SET:+a}|${EMPTY:+b}|${EMPTY+c}|${NONE+d}|${SET:?e}", "a||c||yes"),
    ],
)
def test_a_value_is_read_as_compose_reads_it(repo, line, value):
    repo.write(".env", "SET=yes\nEMPTY=")
    repo.write("web.env", f"\ufeff# Settings\n\n{line}\n".replace("\n", "\r\n").encode())

    assert service(repo).env == {"A": value}


def test_the_runners_environment_is_never_read(repo, monkeypatch):
    monkeypatch.setenv("MINE", "secret")
    repo.write(".env", "FIRST=${MINE}")
    repo.write("web.env", 'A=${MINE}\nB="${MINE:-default}"\nC=$FIRST\nMINE')

    web = service(repo)

    assert (web.env, web.lacks) == ({"A": "", "B": "default", "C": ""}, ["the variable MINE"])


@pytest.mark.parametrize("file", [".env", "web.env"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'A=1\n\nB="private', "line 3 of {} is not NAME=value"),
        ("# caf\xe9\nA=private caf\xe9".encode("latin-1"), "line 2 of {} is not UTF-8"),
        ("A=private".encode("utf-16"), "{} is not UTF-8"),
        pytest.param(b"A=a" + b" " * 1001 + b"b", "{} has more than 1,000 spaces", id="spaces"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_a_gap_that_shows_no_value(repo, listed, file, content, message):
    repo.write(file, content)

    [step] = listed()["cases"]

    assert message.format(file) in step["gap"]
    assert "private" not in step["gap"]
