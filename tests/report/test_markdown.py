import json
import re

from markdown_it import MarkdownIt

from tests.support import case

HOSTILE = (
    "@octocat #12 ![x](https://example.com/x.png) <img src=x> </details> | `a` <!-- mergejudge: -->\n"
    "::error::boom\n##[error]boom\n```\n# Heading \x1b[2J \u202e"
)


def failing_with(evidence):
    def judge(call):
        graded = [{"id": n, "evidence": evidence, "outcome": "fail"} for n, _ in enumerate(call.assertions, 1)]
        return json.dumps({"results": graded})

    return judge


def test_text_from_models_tests_and_files_stays_text(repo, models, run):
    repo.skill(case(HOSTILE, id=HOSTILE, prompt=HOSTILE), at="skills/a|<b>@c")
    repo.write("noise", HOSTILE)
    repo.backstop("cat noise; false", f"[[waive]]\ncases = [{json.dumps(HOSTILE)}]\nreason = 'r'")
    models.agent, models.judge = lambda call: HOSTILE, failing_with(HOSTILE)
    ran = run()
    html = MarkdownIt("commonmark").enable("table").render(ran.text("summary.md"))
    outside_code = re.sub(r"<pre>.*?</pre>|<!-- mergejudge-standing -->", "", html, flags=re.S)
    assert "octocat" in outside_code
    assert not re.findall(r"<img|<a |<h1|<!--|<code|@\w|(?<!&)#\d|://", outside_code)
    assert html.count("<details>") == html.count("</details>") == 2
    assert html.count("<td>") == 6
    assert not re.findall(r"^\s*::|##\[|\x1b|\u202e", ran.out, re.M)


def test_too_much_to_say_is_cut_between_cases_within_the_byte_limit(repo, models, run):
    repo.skill(*[case("Says goodbye", id=number) for number in range(120)])
    repo.backstop("false")
    models.judge = failing_with("答案缺少告别语 🙈 " * 100)
    report = run("--no-fix").text("summary.md")
    assert len(report.encode()) <= 60_000
    assert report.startswith("## 🔴 mergejudge: RED")
    assert report.count("<details>") == report.count("</details>")
    shown = report.count("<summary>❌")
    assert shown > 5
    assert f"in the run folder: {120 - shown}." in report
    assert "### Backstop" in report
