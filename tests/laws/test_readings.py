"""A check and its negation never both pass.

The same text gives the same result in any line ending, Unicode form or file type that we read.
"""

import random
import re
import unicodedata
from collections import Counter

from tests.documents import excel, slides, word
from tests.support import case

TEXTS, CHECKS = 2, 40
WORDS = [
    "total",
    "42",
    "TODO",
    "café",
    "désolé",
    "José",
    "ошибка",
    "йод",
    "한글",
    "can't",
    "20 %",
    "e-mail",
    "/a/[id]/",
]
TYPESET = str.maketrans({"'": "\u2019", " ": "\u00a0", "-": "\u2011"})
AS_TEXT = {
    "lf": "\n".join,
    "final-newline": lambda lines: "\n".join(lines) + "\n",
    "crlf": lambda lines: "\r\n".join(lines) + "\r\n",
    "cr": "\r".join,
    "decomposed": lambda lines: unicodedata.normalize("NFD", "\n".join(lines)),
    "typeset": lambda lines: "\n".join(lines).translate(TYPESET),
    "colours": lambda lines: re.sub(r"\w+", "\x1b[1;31m\\g<0>\x1b(B\x1b[m", "\n".join(lines)),
    "marked": lambda lines: "\ufeff" + "\n".join(lines),
}
AS_FILE = {
    **{f"{name}.txt": lambda lines, form=form: form(lines).encode() for name, form in AS_TEXT.items()},
    "utf-16-le.txt": lambda lines: ("\ufeff" + "\r\n".join(lines)).encode("utf-16-le"),
    "utf-16-be.txt": lambda lines: ("\ufeff" + "\n".join(lines)).encode("utf-16-be"),
    "word.docx": lambda lines: word(*lines),
    "excel.xlsx": lambda lines: excel(*lines),
    "slides.pptx": lambda lines: slides(*lines),
}
FORMS = [*AS_FILE, *(f"reply-{name}.txt" for name in AS_TEXT)]


def draw_check(draw, lines):
    """Its type, its value, and whether the text satisfies it."""
    text, piece = "\n".join(lines), draw.choice([*WORDS, *lines])
    escaped = re.escape(piece).replace("/", r"\/")
    pattern = draw.choice([rf"\b{escaped}\b", f"^{escaped}", f"{escaped}$", rf"{escaped}\s\w+$", rf"^\w+ {escaped}"])
    matches = bool(re.search(pattern, text, re.MULTILINE))
    whole, first, last = (draw.choice([each, piece]) for each in (text, lines[0], lines[-1]))
    return draw.choice(
        [
            ("contains", piece, piece in text),
            ("icontains", piece.upper(), piece.lower() in text.lower()),
            ("regex", pattern, matches),
            ("regex", f"/{pattern}/gm", matches),
            ("equals", whole, whole == text),
            ("starts_with", first, text.startswith(first)),
            ("ends_with", last, text.endswith(last)),
        ]
    )


def as_case(name, checks, negations, is_reply):
    """The checks, and then their negations, each in one of the three ways to write one."""
    where = {} if is_reply else {"path": name}
    fields = [{"type": type_, "value": value, **where} for type_, value, _ in checks]
    plain = [{**each, "text": f"check {n}"} for n, each in enumerate(fields)]
    negated = {"not_": [], "negate": [], "must_not": []}
    for n, (each, way) in enumerate(zip(fields, negations, strict=True)):
        change = {"not_": {"type": f"not_{each['type']}"}, "negate": {"negate": True}, "must_not": {}}[way]
        negated[way].append({**each, **change, "text": f"negation {n}"})
    return case(*plain, *negated["not_"], *negated["negate"], must_not=negated["must_not"], id=name, prompt=name)


def test_a_check_and_its_negation_never_both_pass_and_no_form_of_a_text_changes_the_result(repo, run):
    draw, cases, drawn = random.Random(12), [], {}
    for number in range(TEXTS):
        lines = [" ".join(draw.sample(WORDS, draw.randint(1, 3))) for _ in range(3)]
        checks = [draw_check(draw, lines) for _ in range(CHECKS)]
        negations = draw.choices(["not_", "negate", "must_not"], k=CHECKS)
        for form in FORMS:
            name = f"{number}-{form}"
            repo.write(f"skills/greet/made/{name}", AS_FILE[form.removeprefix("reply-")](lines))
            cases.append(as_case(name, checks, negations, form.startswith("reply-")))
            drawn[name] = checks
        type_, value, _ = draw.choice([each for each in checks if not each[2]])
        negative = {"type": f"not_{type_}", "value": value}
        cases.append(case(negative, must_not=[negative], id=f"twice-{number}", prompt=f"{number}-reply-lf.txt"))
    repo.skill(*cases)
    repo.command_agent(
        'name=$(grep -o "[0-9]-[a-z0-9-]*\\.[a-z]*" | tail -1); made="$MERGEJUDGE_SKILL_DIR/made/$name"\n'
        'case $name in *-reply-*) cat "$made";; *) cp "$made" .; echo Done;; esac'
    )

    ran = run("--no-fix", keys=())

    broken = [("both pass", id_) for id_, outcome in ran.outcomes.items() if "twice" in id_ and outcome == "PASS"]
    results = Counter()
    for name, checks in drawn.items():
        graded = ran.json(f"skills/greet/iteration-1/eval-{name}/with_skill/grading.json")["assertion_results"]
        outcomes = {" ".join(each["text"].split()[-2:]): each["outcome"] for each in graded}
        for n, (type_, value, holds) in enumerate(checks):
            pair = outcomes[f"check {n}"], outcomes[f"negation {n}"]
            results[pair] += 1
            if pair != (("pass", "fail") if holds else ("fail", "pass")):
                broken.append(("both pass" if pair == ("pass", "pass") else "wrong", name, type_, value, pair))
    assert not broken, (Counter(law for law, *_ in broken), results, broken[:5])
    assert min(results["pass", "fail"], results["fail", "pass"]) > results.total() / 5
