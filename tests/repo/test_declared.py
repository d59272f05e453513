import json

import pytest

from mergejudge.repo.declared.base import FOCUS
from mergejudge.repo.declared.files import declared_in
from mergejudge.repo.tree import Tree

SKIPPED = "describe.skip('shop', () => {\n  it('adds', () => { add(1) })\n})\n"


@pytest.fixture
def read(repo):
    def call(path, text):
        repo.write(path, text)
        return {test.title: sorted(test.marks) for test in declared_in(Tree(repo.path, [path]), path)}

    return call


@pytest.mark.parametrize(
    ("path", "before"),
    [
        ("a.test.js", r"check(/^https?:\/\//);"),
        ("a.test.js", r"check(/[/*]/);"),
        ("a.test.js", "check(/`/);"),
        ("a.test.js", "const half = a / b, third = c / d;"),
        ("a.test.js", "const text = `a ${`/* b`} \\` c`;"),
        ("a.test.jsx", "const page = <p>It's at https://example.com/*</p>;"),
        ("a.test.tsx", "const page: Page = <Box<Props> a='1'>Don't `</Box>;"),
        ("a.test.ts", "const size = <number>value;"),
        ("a.test.js", "function typed(value: ?string): void {}"),
    ],
)
def test_no_syntax_hides_a_later_skip(read, path, before):
    assert read(path, f"{before} {SKIPPED}") == {"shop adds": ["skip"]}


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("it('a', () => { items.skip(1); log('it.skip(\"b\")') }) // it.skip('c')", []),
        ("xit('a', () => {})", ["xit"]),
        ("it['skip']('a', () => {})", ["skip"]),
        ("it.skip.each([1])('a', () => {})", ["skip"]),
        ("it.skip.each`n\n${1}`('a', () => {})", ["skip"]),
        ("it.skipIf(slow)('a', () => {})", ["skipIf(slow)"]),
        ("test('a', { timeout: 5, skip: true }, () => {})", ["skip : true"]),
        ("it('a', function () { if (slow) { this.skip() } })", ["if (slow) skip()"]),
        ("test('a', () => { test.skip(slow, 'why') })", ["skip(slow)"]),
        ("it('a', () => {}); before(function () { this.skip() })", ["skip()"]),
        ("function unused() { this.skip() }\nit('a', () => {})", []),
        ("const maybe = ci ? it : it.skip; maybe('a', () => {})", ["ci ? it : it.skip"]),
        ("it.skip(a, () => {})", ["skip"]),
    ],
)
def test_the_ways_to_skip_a_javascript_test(read, text, marks):
    assert read("a.test.js", text) == {"a": marks}


@pytest.mark.parametrize("call", ["it.only('a', f)", "fit('a', f)", "test('a', { only: true }, f)"])
def test_a_focus_is_found(read, call):
    assert f"a {FOCUS}" in read("a.test.js", call)


def test_a_skip_in_syntax_that_no_grammar_knows_marks_every_test(read):
    assert read("a.test.js", "it('a', () => {})\nx |> describe.skip(% @@ #")["a"] == [".skip (number 1 in the file)"]


@pytest.mark.parametrize("text", ["/*a" * 50_000, "describe('a', () => {" * 99 + "})" * 99], ids=["comments", "deep"])
def test_a_file_that_would_take_too_long_is_not_read(repo, text):
    repo.write("a.test.js", text)
    assert declared_in(Tree(repo.path, ["a.test.js"]), "a.test.js") is None


def test_go(read):
    text = """package shop
const path = `C:\\`
func TestMain(m *testing.M) {}
func TestAdd(t *testing.T) { quote := '"'; if testing.Short() { t.Skip("slow") } }
func (s *Suite) TestSubtract() { /* s.T().Skip() */ }
"""
    assert read("a_test.go", text) == {"TestAdd": ["if testing.Short() Skip()"], "TestSubtract": []}


def test_rust(read):
    text = """
const GLOB: &'static str = r#"a " /* b"#;
/* /* nested */ #[test] fn gone() {} */
#[cfg(test)]
mod tests {
    #[tokio::test]
    // slow
    #[ignore]
    pub(crate) async fn adds<'a>() {}
    proptest! {
        #[test]
        fn commutes(a in 0..9) { check(a) }
    }
}
#[cfg(any())]
mod off { #[test] fn hidden() {} }
"""
    assert read("src/lib.rs", text) == {"adds": ["#[ignore]"], "commutes": [], "hidden": ["#[cfg(any())]"]}


@pytest.mark.parametrize(
    "before",
    [r"const link = /^https?:\/\//;", "describe('a', () => {" * 99 + "})" * 99],
    ids=["regex", "too-deep-to-read"],
)
def test_a_later_skip_weakens_the_gate(repo, cli, before):
    text = f"{before} {SKIPPED}"
    repo.write("tests/shop.test.js", text.replace(".skip", ""))
    base = repo.commit()
    repo.write("tests/shop.test.js", text)
    repo.commit()

    listed = json.loads(cli("list", repo.path, "--base", base, "--json").out)

    assert "tests/shop.test.js skips more" in str(listed)
