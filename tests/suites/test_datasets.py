"""A dataset gives the same rows however it is saved, and a mistake in it is found before anything runs."""

import json

import pytest

from tests.suites.tickets import configure, project, rows, table
from tests.support import INCOMPLETE

ROWS = [{"text": "billing 0", "label": "billing"}, {"text": "shipping 1", "label": "shipping"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.csv",
            '\ufeffTickets, March;;\r\n;;\r\nText;LABEL ;\r\nbilling 0;billing;\r\n;;\r\n"shipping 1";shipping\r\n',
        ),
        ("a.tsv", "text\tlabel\nbilling 0\tbilling\n\nshipping 1\tshipping"),
        ("a.jsonl", "\n\n".join(map(json.dumps, ROWS))),
        ("a.json", json.dumps({"rows": ROWS})),
        ("a.yaml", "- {Text: billing 0, Label: billing}\n- {Text: shipping 1, Label: shipping}"),
    ],
)
def test_every_form_gives_the_same_rows(repo, run, name, content):
    project(repo, data=name)
    repo.write(name, content)
    found = [(row["id"], row["input"], row["head"]["passed"]) for row in rows(run(keys=()))]
    assert found == [("1", "billing 0", True), ("2", "shipping 1", True)]


@pytest.mark.parametrize(
    ("dataset", "settings", "message"),
    [
        (table(), {"columns": ["txt"]}, "tickets.csv:1: There is no column 'txt'. Did you mean 'text'?"),
        ("text\nHello", {}, "There is no column 'label'"),
        ("", {}, "The dataset has no rows"),
        ("text,label\n,\n", {}, "The dataset has no rows"),
        ("text,label\nHello, you,billing", {}, "tickets.csv:2: This row has more cells"),
        ('text,label\n"Hello,billing\nBye,billing', {}, "tickets.csv:2: Not valid CSV"),
        ("text,label\nHello,a\nTotal: 1", {}, "tickets.csv:3: This row has fewer cells"),
        ('text\tlabel\n"Hello\ta\nA screen of 15"\tb', {}, "tickets.csv:2: A cell starts with a quote"),
        ("text,label,critical\nHello,a,maybe", {}, "'critical' is neither true nor false"),
        ("text,label\nA,a\nB,", {"assertions": '{type="contains", value="{{label}}"}'}, "tickets.csv:3: The value for"),
        (table(), {"assertions": '{ type = "similar", value = "a" }'}, "is not understood"),
        (table(), {"assertions": '{ type = "json_schema", value = { type = 1 } }'}, "Schema is not valid"),
        (table(), {"target": 'python = "app:reply"'}, "app.py: There is no function reply"),
        (table(), {"target": 'python = "ap:answer"'}, "There is no module ap"),
        (table(), {"target": 'prompt = "leak.txt"'}, "The prompt uses 'label', which is no input"),
        (table(), {"target": ""}, "exactly one of python, command and prompt"),
        (table(), {"data": "absent.csv"}, "does not exist"),
    ],
)
def test_a_mistake_is_a_clear_error(repo, cli, dataset, settings, message):
    project(repo, **settings)
    repo.write("tickets.csv", dataset)
    repo.write("leak.txt", "Say {{ label }}.")
    listed = cli("list", repo.path)
    assert (listed.code, message in listed.out) == (1, True), listed.out


def test_a_mistake_costs_nothing(repo, run, models):
    project(repo, target='prompt = "prompt.txt"', columns=["txt"])
    assert (run().verdict, models.calls) == (INCOMPLETE, [])


def test_init_suggests_a_suite_that_works(repo, cli, listed):
    project(repo)
    (repo.path / "mergejudge.toml").unlink()
    assert "To score your application on tickets.csv" in cli("init", repo.path).out
    suggested = (repo.path / "mergejudge.toml").read_text().partition("# signs.\n")[2].partition("\n\n")[0]
    repo.configure(
        "\n".join(line[2:] for line in suggested.split("\n")).replace("package.module:function", "app:answer")
    )
    assert [(case["id"], case["rows"]) for case in listed()["cases"]] == [("suite/tickets", 40)]


def test_the_reports_show_rows_as_text_and_plot_several_runs(repo, run, cli, tmp_path):
    project(repo, app="def answer(row):\n    return '<script>|@team' if row['text'].endswith(' 0') else 'billing'")
    configure(repo, "min_score = 0.9")
    first, second = run(keys=()), run(keys=())
    page = first.text("report.html")
    assert (
        '<tr><th>shipping</th><td class="removed">20</td>' in page,
        "<script>|" in page + first.text("summary.md"),
    ) == (True, False)
    assert cli("report", first.folder, second.folder, "--out", tmp_path / "scores.html").code == 0
    assert (tmp_path / "scores.html").read_text().count("<circle") == 2
