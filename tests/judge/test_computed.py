"""Computed checks read the work as the judge does, and what they cannot read or decide is a gap."""

import docx
import openpyxl
import pptx
import pytest
from openpyxl.comments import Comment
from openpyxl.worksheet.formula import ArrayFormula
from pptx.chart.data import CategoryChartData

from tests.documents import edited, saved, word
from tests.fakes.models import results
from tests.support import FAILED, GAP, GREEN, WEAKENED, case

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
RUN = "<w:r><w:t>HERE</w:t></w:r>"


def check(type_, value=None, **fields):
    return {"type": type_, **({} if value is None else {"value": value}), **fields}


@pytest.fixture
def make(repo):
    """An agent that leaves these files, and gives this reply."""

    def call(files, reply="Done", then="true"):
        for name, content in {**files, ".reply": reply}.items():
            repo.write(f"skills/greet/made/{name}", content)
        repo.command_agent(f'cp -r "$MERGEJUDGE_SKILL_DIR/made/." .; cat .reply; rm .reply; {then}')

    return call


@pytest.fixture
def expect(repo, run):
    """Takes (check, outcome) pairs, where the outcome of a gap is some words of its reason."""

    def call(*pairs, forbidden=()):
        repo.skill(case(*(each for each, _ in pairs), must_not=[each for each, _ in forbidden]))
        graded = run("--no-fix", keys=()).task_file("with_skill/grading.json")["assertion_results"]
        wrong = [
            (each, wanted, found["outcome"], found["evidence"])
            for (each, wanted), found in zip([*pairs, *forbidden], graded, strict=True)
            if wanted != found["outcome"] and not (found["outcome"] == "unknown" and wanted in found["evidence"])
        ]
        assert wrong == []

    return call


def test_patterns_have_one_meaning(make, expect):
    reply = "désolé, ошибка\r\nName: José\r\nTODO\r\n使用API接口 a.b Password app/users/[id]/page.tsx eval(x) 😀\r\n"
    make({"total": "Total: 42\n"}, reply)
    uuid = "-".join(f"[0-9a-f]{{{n}}}" for n in (8, 4, 4, 4, 12))
    expect(
        (check("not_regex", r"\bdésolé\b"), "fail"),
        (check("not_regex", r"\b" + "ошибка" + r"\b"), "fail"),
        (check("not_regex", r"\bAPI\b"), "fail"),
        (check("regex", r"^Name: \w+$"), "pass"),
        (check("regex", r"^(?=N)Name: \w+$"), "pass"),
        (check("not_regex", "(?m)^TODO$"), "fail"),
        (check("regex", r"José\r?\nTODO$"), "pass"),
        (r"matches_text: total:^Total: \d+$", "pass"),
        (check("regex", r"\Qa.b\E.*\x{1F600}\n\z"), "pass"),
        (check("regex", r"(?<a>s)\k<a>word.*[\u{1F600}]"), "pass"),
        (check("regex", "absent{e}"), "fail"),
        (check("not_regex", f"{uuid} {uuid}"), "pass"),
        (check("contains", "/users/[id]/"), "pass"),
        (check("not_contains", "/users/[id]/"), "fail"),
        (check("not_contains", "/TO+DO/"), "plain text or a pattern"),
        (check("not_contains", literal="/TO+DO/"), "pass"),
        (check("not_contains", pattern="eval(x)"), "plain text or a pattern"),
        (check("not_regex", "/password/gi"), "fail"),
        (check("regex", "/password/gi"), "pass"),
        (check("regex", "/TODO/", negate=True), "fail"),
        (check("regex", "/TODO/"), "may be part of it"),
        (check("regex", "/users/"), "pass"),
        ("matches regex /TODO/", "pass"),
        ("does not match regex /password/i", "fail"),
        (check("not_contains_all", ["TODO", "absent"]), "only all of them"),
        (check("not_contains_all", ["TODO", "Name"]), "fail"),
        (check("not_contains", ["TODO", "absent"]), "fail"),
        forbidden=[(check("regex", "/TODO/"), "fail"), ("matches_text: total:^Total", "fail")],
    )


def test_a_long_text_that_repeats_itself_can_be_looked_for(make, expect):
    make({}, "ab" * 10_000)
    expect((check("contains", "ab" * 9_000), "pass"), (check("starts_with", "ab" * 9_000 + "c"), "fail"))


def test_plain_characters_match_typeset_ones_and_the_others_only_themselves(make, expect):
    make({"plain": "it's a - b", "dos": "a\r\nb"}, "cafe\u0301 I can\u2019t 20\u00a0% \x1b[1mtotal\x1b[0m 4\u200b2")
    expect(
        (check("not_contains", "café"), "fail"),
        (check("contains", "cafe\u0301"), "pass"),
        (check("not_contains", "I can't"), "fail"),
        (check("not_regex", "can'?t"), "fail"),
        (check("not_regex", "[']"), "pass"),
        (check("contains", "20 %"), "pass"),
        (check("contains", "total 42"), "pass"),
        (check("not_contains", ["\u2019", "\u2014", "\u00a0"], path="plain"), "pass"),
        (check("not_contains", "\u2019"), "fail"),
        (check("not_contains", "\u200b"), "fail"),
        (check("not_regex", r"\x1b\["), "fail"),
        (check("regex", r"\A[\x00-\x7f]*\Z"), "fail"),
        (check("not_contains", "\r\n", path="dos"), "fail"),
        (check("not_regex", r"\r", path="plain"), "pass"),
    )


def test_what_cannot_be_read_is_never_a_pass(make, expect):
    files = {
        "a.pdf": b"%PDF-1.4 packed",
        "b.bin": b"\0\1",
        "c.docx": b"PK\3\4 torn",
        "d.txt": "café x".encode("cp1252"),
    }
    make({f"out/{name}": content for name, content in files.items()})
    expect(
        *(
            (check(type_, "café", path=f"out/{name}"), "cannot be read")
            for name in files
            for type_ in ("contains", "not_contains")
        ),
        (check("not_contains", "café", path="out/"), "cannot be read"),
        (check("not_contains", "café", path="transcript.md"), "cannot be read"),
        (check("not_json_valid", path="out/b.bin"), "cannot be read"),
        (check("not_contains", "x", path="out/"), "fail"),
        ("contains_text: out/a.pdf:packed", "cannot be read"),
    )


def test_paths_are_globs_and_folders(make, expect):
    files = ["a.log", "b.tmp", "tmp_1/x", "out/a.md", "src/deep/m.py", "src/deep/n.bak", "app/[id].tsx"]
    make(dict.fromkeys(files, "hello"), then="mkdir src/__pycache__; touch src/__pycache__/m.pyc")
    expect(
        (check("not_file_exists", "{*.log,*.tmp}"), "fail"),
        (check("not_file_exists", "{x,{y,out/*}}.md"), "fail"),
        (check("not_file_exists", "tmp_*"), "fail"),
        (check("file_exists", "tmp_*"), "or for a folder too"),
        (check("not_file_exists", "**/*.pyc"), "was not collected"),
        (check("not_file_exists", "**/*.orig"), "pass"),
        (check("not_file_exists", "*.bak"), "top folder or about every folder"),
        (check("not_file_exists", "./*.bak"), "pass"),
        (check("not_file_exists", "[a-c].log"), "fail"),
        (check("file_exists", "**/*.js"), "fail"),
        ("file_exists: out/*.md", "pass"),
        ("file_exists: app/[id].tsx", "pass"),
        ("contains_text: out/*.md:hello", "pass"),
        (check("contains", "hello", path="src/"), "pass"),
        (check("not_contains", "hello", path="src"), "fail"),
        (check("not_contains", "bye", path="src/"), "pass"),
        (check("contains", "hello", path="src/*"), "fail"),
        forbidden=[("file_exists: *.tmp", "fail")],
    )


@pytest.mark.parametrize("reply", ["```JSON \r\n{}\r\n```\r\n", '\ufeff["\u2028"]', "~~~~\n\x1b[1m1\x1b[0m\n~~~~ "])
def test_json_in_a_fence_or_after_a_mark_is_valid(make, expect, reply):
    make({"wide": "{}".encode("utf-16"), "fenced": "```\n{}\n```"}, reply)
    expect(
        (check("json_valid"), "pass"),
        (check("json_valid", path="wide"), "pass"),
        (check("json_valid", path="fenced"), "fail"),
    )


def office_files():
    letter = docx.Document()
    letter.add_comment(letter.add_paragraph("Dear Ada").runs, "in_comment")
    letter.add_paragraph("HERE")
    letter.sections[0].different_first_page_header_footer = True
    letter.sections[0].first_page_header.paragraphs[0].text = "in_first_header"
    hidden = (
        "<w:sdt><w:sdtContent><w:r><w:t>in_con</w:t></w:r><w:r><w:t>trol</w:t></w:r></w:sdtContent></w:sdt>"
        "<w:r><w:pict><w:txbxContent><w:p><w:r><w:t>in_box</w:t></w:r></w:p></w:txbxContent></w:pict></w:r>"
    )
    letter = edited(
        saved(letter),
        (RUN, hidden),
        ("wordprocessingml.document.main+xml", "ms-word.document.macroEnabled.main+xml"),
        (
            'Target="styles.xml"/>',
            f'Target="styles.xml"/><Relationship Id="n" Type="{LINKS}/footnotes" Target="n.xml"/>',
        ),
        added={"word/n.xml": f"<w:footnotes {W}><w:p><w:r><w:t>in_footnote</w:t></w:r></w:p></w:footnotes>".encode()},
    )
    book = openpyxl.Workbook()
    book.active["A1"] = ArrayFormula("A1:A2", "=in_array(B1:B2)")
    book.active["C3"] = "in_far_cell"
    book.active["C3"].comment = Comment("in_cell_note", "Ada")
    book.active.oddFooter.center.text = "in_page_footer"
    book.create_sheet("in_sheet_name").sheet_state = "hidden"
    book["in_sheet_name"]["A1"] = "in_hidden_sheet"
    deck, data = pptx.Presentation(), CategoryChartData()
    data.categories = ["in_chart"]
    data.add_series("Sales", [1])
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.add_chart(51, 0, 0, 9, 9, data)
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "in_group"
    slide.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "in_table"
    slide.notes_slide.notes_text_frame.text = "in_notes"
    book = edited(saved(book), ('<dimension ref="A1:C3"', '<dimension ref="A1:A1"'))
    return {"a.docm": letter, "b.xlsx": book, "c.pptx": saved(deck)}


def test_a_number_that_a_cell_may_show_is_not_taken_to_be_absent(make, expect):
    book = openpyxl.Workbook()
    book.active.append(["Discount", 0.2])
    plain = saved(book)
    book.active["B1"].number_format = "0%"
    make({"plain.xlsx": plain, "formatted.xlsx": saved(book)})
    expect(
        (check("not_contains", "20%", path="formatted.xlsx"), "has number formats"),
        (check("contains", "20%", path="formatted.xlsx"), "has number formats"),
        (check("not_contains", "$", path="formatted.xlsx"), "has number formats"),
        (check("not_regex", r"\bMarch\b", path="formatted.xlsx"), "has number formats"),
        (check("not_contains", "20%", path="transcript.md"), "has number formats"),
        (check("contains", "0.2", path="formatted.xlsx"), "pass"),
        (check("not_regex", "Margin$", path="formatted.xlsx"), "pass"),
        (check("not_contains", "20%", path="plain.xlsx"), "pass"),
    )


IN_OFFICE_FILES = {
    "a.docm": "in_comment in_first_header in_control in_box in_footnote",
    "b.xlsx": "in_array in_far_cell in_cell_note in_page_footer in_sheet_name in_hidden_sheet",
    "c.pptx": "in_chart in_group in_table in_notes",
}


def test_checks_see_all_the_text_of_an_office_file_and_none_of_our_labels(make, expect):
    make(office_files())
    expect(
        *(
            (check("not_contains", w, path=name), "fail")
            for name, words in IN_OFFICE_FILES.items()
            for w in words.split()
        ),
        (check("not_contains", ["[", "office file", "Click to edit"], path="*"), "pass"),
        (check("starts_with", "Dear Ada", path="a.docm"), "pass"),
    )


def test_the_judge_sees_the_same_text_and_is_told_what_was_hidden(repo, models, run, make):
    make({**office_files(), "wide.txt": "in_utf16\r\n".encode("utf-16")}, "\x1b[1mtotal\x1b[0m 42")
    repo.skill(case("Has the total"))
    models.judge = lambda call: results(("pass", "total 42"))

    assert run().verdict == GREEN
    shown = [*" ".join(IN_OFFICE_FILES.values()).split(), "in_utf16", "total 42", "colour codes", "CRLF"]
    assert [each for each in shown if each not in models.judge_calls[0].work] == []


TRACKED = "<w:del><w:r><w:delText>old</w:delText></w:r></w:del><w:ins><w:r><w:t>new</w:t></w:r></w:ins>"


def test_tracked_changes_are_two_readings(make, expect):
    make({"a.docx": edited(word("kept", "HERE"), (RUN, TRACKED))})
    expect(
        (check("contains", "kept", path="a.docx"), "pass"),
        (check("not_contains", "Deleted", path="a.docx"), "pass"),
        (check("not_contains", "old", path="a.docx"), "tracked changes"),
        (check("not_contains", "new", path="a.docx"), "tracked changes"),
    )


def test_the_judge_sees_tracked_changes_and_is_told_of_what_is_embedded(repo, models, run, make):
    link = f'Target="styles.xml"/><Relationship Id="n" Type="{LINKS}/aFChunk" Target="more.html"/>'
    make({"a.docx": edited(word("HERE"), (RUN, TRACKED), ('Target="styles.xml"/>', link))})
    repo.skill(case("Names no client", check("not_contains", "client", path="a.docx")))
    models.judge = lambda call: results(("pass", None))

    graded = run("--no-fix").task_file("with_skill/grading.json")["assertion_results"]

    assert [each["outcome"] for each in graded] == ["unknown", "unknown"]
    assert "it embeds more.html]\n[Deleted: old][Inserted: new]" in models.judge_calls[0].work


YAML = r"""
- prompt: p
  must_not_include: [null, undefined, " I ", "\t"]
  assertions:
    - {type: contains, value: false}
    - {type: contains, value: 19.90}
    - type: equals  # a comment
      value: |
        Total: null, It is {"ok": false} 19.95
    - type: contains
      value: >
        Total: null
"""
JSON = r"""[{"prompt": "p", "must_not_include": [null, "undefined", " I ", "\t"], "assertions": [
  {"type": "contains", "value": false}, {"type": "contains", "value": 19.90},
  {"type": "equals", "value": "Total: null, It is {\"ok\": false} 19.95\n"},
  {"type": "contains", "value": [null]}]}]"""


@pytest.mark.parametrize(("name", "text"), [("evals.yaml", YAML), ("evals.json", JSON)])
def test_values_are_compared_as_they_were_written(repo, run, make, name, text):
    make({}, 'Total: null, It is {"ok": false} 19.95')
    repo.write("skills/greet/SKILL.md", "---\ndescription: d\n---\n")
    repo.write(f"skills/greet/evals/{name}", text)

    graded = run("--no-fix", keys=()).task_file("with_skill/grading.json")["assertion_results"]

    assert " ".join(each["outcome"] for each in graded) == "fail pass pass pass pass fail pass pass"


@pytest.mark.parametrize(("limit", "verdict"), [({"max_latency_ms": 1}, GAP), ({"timeout": "10m"}, GREEN)])
def test_a_time_limit_is_enforced(repo, run, make, limit, verdict):
    make({})
    repo.skill(case(check("contains", "Done"), **limit))

    assert run(keys=()).verdict == verdict


def test_raising_a_time_limit_weakens_the_gate(repo, run):
    repo.skill(case("Says hello", timeout=300))
    base = repo.commit()
    repo.skill(case("Says hello", timeout=600))

    assert run("--base", base).verdict == WEAKENED


def test_a_reply_with_a_nul_is_in_the_report(repo, run, make):
    make({}, "before\0after " + "x" * 700 + " the end")
    repo.skill(case(check("not_contains", "beforeafter")))

    ran = run("--no-fix", keys=())

    assert (ran.verdict, "the end" in ran.text("report.html")) == (FAILED, True)
