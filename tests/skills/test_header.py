"""Each header was given to Claude Code (claude-agent-sdk 0.2.205) and Codex 0.169.0, to see what they offer a model."""

import pytest

from mergejudge.skills.header import read_header, why_not_loaded
from tests.support import INCOMPLETE, case


def skill(header):
    return f"---\nname: greet\n{header}\n---\nGreet warmly.\n"


GOOD = skill("description: Says hi")
OFFERED = {
    "plain": (GOOD, "Says hi"),
    "crlf": (GOOD.replace("\n", "\r\n"), "Says hi"),
    "spaces-after-the-dashes": (GOOD.replace("---", "--- "), "Says hi"),
    "no-name": ("---\ndescription: Says hi\n---\n", "Says hi"),
    "colon": (skill("description: Use when: asked"), "Use when: asked"),
    "brackets-first": (skill("description: [Beta] Says hi"), "[Beta] Says hi"),
    "quote-in-the-middle": (skill('description: Says "hi'), 'Says "hi'),
    "folded": (skill("description: >\n  Says\n  hi"), "Says hi"),
    "long": (skill(f"description: {'x' * 2000}"), "x" * 2000),
    "argument-hint": (skill("description: Says hi\nargument-hint: [who] [how]"), "Says hi"),
    "dashes-in-the-text": (skill('description: "Says --- hi"'), "Says --- hi"),
    "codex-space-before-the-dashes": (f" {GOOD}", "Says hi"),
    "codex-nested-colon": (skill("description: Says hi\nmetadata:\n  note: a: b"), "Says hi"),
    "codex-folded-beside-a-colon": (skill("description: >\n  Says hi\nhint: a: b"), "Says hi"),
    "claude-tabs": (skill("description: Says hi\nmetadata:\n\tkind: x"), "Says hi"),
    "claude-star-first": (skill("description: *Says* hi"), "*Says* hi"),
    "claude-key-twice": (skill("description: Old\ndescription: Says hi"), "Says hi"),
    "claude-four-closing-dashes": ("---\ndescription: Says hi\n----\n", "Says hi"),
    "claude-unclosed-quote-with-a-colon": (skill('description: "Use when: asked'), '"Use when: asked'),
}
DROPPED = {
    "empty": ("", "has no header"),
    "no-header": ("# Greet\n\nGreet warmly.\n", "has no header"),
    "blank-line-first": (f"\n{GOOD}", "its first line must be ---"),
    "comment-first": (f"<!-- MIT -->\n{GOOD}", "its first line must be ---"),
    "never-closed": ("---\ndescription: Says hi\n\nGreet warmly.\n", "no --- line closes"),
    "unclosed-double-quote": (skill('description: "Says hi'), "the quote on line 3 is never closed"),
    "unclosed-single-quote": (skill("description: 'Says hi"), "the quote on line 3 is never closed"),
    "unclosed-quote-elsewhere": (skill('description: Says hi\nlicense: "MIT'), "the quote on line 4 is never closed"),
    "apostrophe-in-quotes": (skill("description: 'It's polite'"), "not valid YAML on line 3"),
    "colon-on-a-second-line": (skill("description: Says hi\n  when: asked"), "not valid YAML on line 4"),
    "second-line-not-indented": (skill("description: Says hi\nto all"), "not valid YAML"),
    "merge-conflict": (skill("<<<<<<< HEAD\ndescription: A\n=======\ndescription: B\n>>>>>>> b"), "not valid YAML"),
    "no-break-space": (skill("description:\xa0Says hi"), "line 3 has a no-break space"),
    "no-description": (skill("license: MIT"), "has no description"),
    "blank-description": (skill('description: " "'), "has no description"),
    "description-is-a-list": (skill("description: [Says, hi]"), "has no description"),
    "description-is-a-comment": (skill("description: # Says hi"), "has no description"),
    "capital-key": (skill("Description: Says hi"), "has no description"),
}


@pytest.mark.parametrize("name", OFFERED)
def test_what_either_host_offers_is_accepted(name):
    text, description = OFFERED[name]

    assert why_not_loaded("SKILL.md", text.encode()) is None
    assert read_header(text)["description"].strip() == description


@pytest.mark.parametrize("name", DROPPED)
def test_what_neither_host_offers_has_its_cause_and_no_description(name):
    text, cause = DROPPED[name]

    assert cause in why_not_loaded("SKILL.md", text.encode())
    assert "description" not in read_header(text)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(GOOD.encode("utf-8-sig"), id="byte-order-mark"),
        pytest.param(f"{GOOD}café".encode("latin-1"), id="latin-1"),
        pytest.param(skill("when_to_use: For greetings").encode(), id="when-to-use"),
        pytest.param(skill("disable-model-invocation: true").encode(), id="called-by-name-only"),
    ],
)
def test_what_claude_code_alone_loads_is_accepted(content):
    assert why_not_loaded("SKILL.md", content) is None


@pytest.mark.parametrize("name", ["skill.md", "Skill.md", "SKILL.MD"])
def test_another_spelling_of_the_name_is_not_found(name):
    assert f"named {name}" in why_not_loaded(name, GOOD.encode())


def test_a_header_nested_without_end_is_refused():
    assert "not valid YAML" in why_not_loaded("SKILL.md", skill("description:\n  " + "- " * 100_000).encode())


def test_utf_16_is_named_as_the_cause():
    assert "UTF-16" in why_not_loaded("SKILL.md", GOOD.encode("utf-16"))


def test_a_skill_that_is_not_utf_8_reaches_no_model(repo, run, models):
    repo.skill(case("Says hello"))
    repo.write("skills/greet/SKILL.md", f"{GOOD}Say café.".encode("latin-1"))

    ran = run()

    assert (ran.verdict, models.calls) == (INCOMPLETE, [])
    assert "skills/greet/SKILL.md: Not UTF-8 text" in ran.reason
