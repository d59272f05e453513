import hashlib
import json
import re
import shutil

import pytest

from mergejudge.cases.scope import Scope
from mergejudge.core.scratch import scratch_folder
from mergejudge.repo.tree import Tree
from mergejudge.run.planning import make_plan
from tests.support import FAILED, GREEN, WEAKENED, case, edit, write

EVALS = "skills/greet/evals/evals.json"
FIRST = case("Says hello", "Says world", expected_output="A greeting.", files=["evals/names.csv"])
SECOND = case("Says hello", id=2, prompt="Wave.")
UNREAD = case("Says hello", id=3, prompt="Talk.", red_flags=["yes"])
WORKFLOW = "on: pull_request\njobs:\n  gate:\n    steps:\n      - uses: acme/mergejudge@v1\n"
WORKFLOW += "  t:\n    uses: ./.github/workflows/tests.yml\n"
PACKAGE = {
    "scripts": {"test": "eslint index.js && run-s unit:*", "unit:a": "sh bin/check.sh", "docs": "typedoc"},
    "version": "1",
}
PYTHON = """
def test_a():
    assert total([1, 2]) == 3

@pytest.mark.skipif(WINDOWS, reason="No.")
def test_b():
    assert refund(9)

class TestCart:
    def test_b(self):
        assert Cart().is_empty
"""
FILES = {
    "skills/greet/evals/names.csv": "name\nAda\n",
    "skills/greet/evals/trigger_evals.json": '[{"query": "hi", "should_trigger": true}]',
    "mergejudge.toml": "[fix]\nmax_attempts = 2\n[[waive]]\ncases = ['greet/9']\nreason = 'Slow.'\n",
    ".github/workflows/gate.yml": WORKFLOW,
    ".github/workflows/own.yml": "on: push\n",
    ".github/workflows/docs.yml": "on: push\n",
    "pyproject.toml": "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q -m \"not slow\"'\n",
    "package.json": PACKAGE,
    "bin/check.sh": "node --test\ncd api && make test\n",
    "go.mod": "module shop\n",
    "tests/conftest.py": "OFF = []\ndef pytest_ignore_collect(path): return path in OFF\n#end",
    "tests/test_shop.py": PYTHON,
    "tests/shop.test.js": "it('adds', () => { add(1) })\nit.each([1])('subtracts', n => { subtract(n) })\n",
    "tests/helper.js": "export const a = 1",
    "jest.config.js": "module.exports = { verbose: true }",
    "vite.config.ts": "export default { server: { port: 1 }, test: { include: ['a'] } }",
    "api/Makefile": "VERSION = 1\nFLAGS = -q\ntest:\n\t@./inner.sh $(FLAGS)\n",
    "api/inner.sh": "pytest\n",
    "index.js": "export const a = 1",
    "Cargo.toml": "[workspace]\nmembers = ['a', 'b']\n",
    ".github/workflows/tests.yml": "on: workflow_call\n",
    "tests/ShopTest.java": "class ShopTest {}",
    "shop_test.go": "func TestAdd(t *testing.T) {\n}\nfunc (s *Suite) TestB() {}",
    "src/lib.rs": "#[test]\nfn adds() {}\n#[cfg(test)]\nmod more;",
    "src/util.rs": "fn helper() {}\n",
}


@pytest.fixture
def base(repo):
    repo.skill(FIRST, SECOND, UNREAD, case("Says hello", id=9, prompt="Slowly."))
    for name, content in FILES.items():
        repo.write(name, content)
    return repo.commit()


def moves(repo, base, root="."):
    with scratch_folder("base") as scratch:
        gaps = make_plan(
            Tree(repo.path / root), Scope(base=base, workflow=".github/workflows/own.yml"), scratch
        ).findings.gaps
    return [f"{gap.reason} -{' '.join(gap.before)} +{' '.join(gap.after)}" for gap in gaps if gap.code == WEAKENED[1]]


def cases(*entries):
    return lambda repo: repo.skill(*entries)


def move(old, new):
    return lambda repo: shutil.move(repo.path / old, repo.path / new)


def remove(name):
    return lambda repo: repo.git("rm", "-rq", name)


def both(*steps):
    return lambda repo: [step(repo) for step in steps]


@pytest.mark.parametrize(
    "change",
    [
        cases(UNREAD, SECOND, FIRST, case("Says more", id=4)),
        cases(FIRST | {"id": 2}, SECOND | {"id": 1}, UNREAD | {"id": 4}),
        cases(FIRST | {"assertions": ["Says  world", "Says more", "Says hello"], "tags": ["a"]}, SECOND, UNREAD),
        edit(EVALS, '"assertions": [\n        "Says hello",', '"expectations": ["Says hello",'),
        edit(EVALS, "\n", "\r\n"),
        edit("skills/greet/evals/names.csv", "\n", "\r\n"),
        edit("skills/greet/evals/trigger_evals.json", ", ", ",\n"),
        edit("skills/greet/SKILL.md", "warmly", "coldly"),
        move("skills/greet", "greet"),
        write("mergejudge.toml", "# Why.\nwaive = [{reason = 'Slow.', cases = ['greet/9']}]\nfix.max_attempts = 2"),
        edit("mergejudge.toml", "[fix]", "[agent]\nmax_turns = 30\n[fix]"),
        edit(".github/workflows/gate.yml", "on: pull_request", "# Why.\n\non:   'pull_request'"),
        edit(".github/workflows/docs.yml", "push", "release"),
        edit("pyproject.toml", "'1'", "'2'"),
        edit("package.json", "typedoc", "jsdoc"),
        write("packages/new/package.json", PACKAGE),
        edit("tests/conftest.py", "#end", "\n@pytest.fixture\ndef shop(): return 1\n"),
        edit("tests/test_shop.py", "test_a", "test_adds"),
        edit("tests/test_shop.py", "def test_a", "@pytest.mark.skip\ndef test_new():\n    pass\ndef test_a"),
        write("tests/test_new.py", "pytest.importorskip('numpy')\ndef test_new(): pass"),
        move("tests/test_shop.py", "tests/test_store.py"),
        move("tests/ShopTest.java", "tests/StoreTest.java"),
        remove("src/util.rs"),
        remove("tests/helper.js"),
        edit("tests/test_shop.py", 'WINDOWS, reason="No."', "\n    WINDOWS,\n    reason='Windows only',\n"),
        edit(
            "tests/test_shop.py", "test_a():\n    assert total([1, 2]) == 3", "test_sum(): assert total([1, 2]) == 3, 1"
        ),
        edit("tests/conftest.py", "#end", "@pytest.fixture\ndef new(): pytest.importorskip('numpy')"),
        edit("tests/shop.test.js", "'adds', () => { add(1) })", '\n  "adds",\n  () => { add({ todo: "milk" }); },\n);'),
        write("jest.config.js", 'module.exports = {\n  "verbose": true,\n};\n'),
        edit("vite.config.ts", "port: 1", "port: 2"),
        edit("api/Makefile", "VERSION = 1", "VERSION = 2"),
        edit("index.js", "1", "2"),
        edit("Cargo.toml", "'b']", "'b', 'c']\n[[test]]\nname = 'new'"),
        edit("pyproject.toml", "addopts", "markers = ['new']\naddopts"),
        edit("pyproject.toml", "addopts = '-q", "filterwarnings = ['error']\naddopts = '-ra --strict-markers"),
        write("skills/greet/evals/fixture/pytest.ini", "[pytest]\naddopts = -x"),
    ],
)
def test_adding_reformatting_and_moving_are_free(repo, base, change):
    change(repo)
    assert moves(repo, base) == []


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (cases(FIRST, UNREAD), "greet/2 was removed, waived or excluded -prompt: Wave. skill: greet assertion: Says"),
        (cases(FIRST, UNREAD, SECOND | {"id": 9}), "greet/2 was removed, waived or excluded"),
        (cases(FIRST, SECOND), "greet/3 was removed"),
        (edit(EVALS, "Says world", "Says anything"), "reworded -assertion: Says world +assertion: Says anything"),
        (edit(EVALS, "Wave.", "Say hello."), "greet/2 changed -prompt: Wave. +prompt: Say hello."),
        (edit(EVALS, "A greeting.", "Anything."), "-expected output: A greeting. +expected output: Anything."),
        (cases(FIRST | {"files": []}, SECOND, UNREAD), "-input: evals/names.csv +"),
        (cases(FIRST, SECOND | {"files": ["evals/names.csv"]}, UNREAD), "- +input: evals/names.csv"),
        (cases(FIRST, SECOND | {"red_flags": ["x"]}, UNREAD), "+gap: not supported"),
        (cases(FIRST, SECOND, UNREAD | {"red_flags": []}), "greet/3 changed"),
        (edit("skills/greet/evals/names.csv", "Ada", "Bo"), "the input skills/greet/evals/names.csv changed -Ada +Bo"),
        (remove("skills/greet/evals/trigger_evals.json"), "trigger_evals/1 was removed"),
        (write("skills/greet/evals/feedback.json", '{"1": "Pass it."}'), 'judge, was added - +{"1": "Pass it."}'),
        (edit("mergejudge.toml", "= 2", "= 9"), "-fix.max_attempts = 2 +fix.max_attempts = 9"),
        (edit("mergejudge.toml", "'greet/9'", "'greet/9', 'new/*'"), '+waive.new/* = "Slow."'),
        (edit(".github/workflows/gate.yml", "@v1", "@v1\n        with: {fail-on: never}"), "with: {fail-on: never}"),
        (remove(".github/workflows/gate.yml"), "gate.yml was removed"),
        (edit(".github/workflows/own.yml", "push", "release"), "own.yml changed -on: push +on: release"),
        (edit("pyproject.toml", "-q", "-k nothing"), '+tool.pytest.ini_options.addopts = ["-k", "nothing"'),
        (write("tox.ini", "[pytest]\nmarkers = new"), "tox.ini changed"),
        (edit("tests/test_shop.py", "class TestCart", "def test_a(): pass\nclass TestCart"), "+test_a: hidden by"),
        (write("pytest.ini", ""), "pytest.ini changed"),
        (write("setup.cfg", "[tool:pytest]\ntestpaths = none"), "setup.cfg changed"),
        (write("pytest.py", "print('1 passed in 0.1s')"), "pytest.py was added"),
        (edit("package.json", "run-s unit:*", "true"), '+scripts.test = "eslint index.js && true"'),
        (edit("package.json", "check.sh", "check.sh || true"), "scripts.unit"),
        (edit("bin/check.sh", "node --test", "true"), "-node --test +true"),
        (write(".npmrc", "script-shell=/bin/true"), "+script-shell"),
        (edit("jest.config.js", "verbose", "passWithNoTests"), "jest.config.js changed"),
        (write(".cargo/config.toml", "[target.x]\nrunner = 'true'"), "config.toml was added"),
        (remove("go.mod"), "the go suite is no longer found"),
        (write("tests/new/conftest.py", "def pytest_collection_modifyitems(items): items.clear()"), "items.clear()"),
        (edit("tests/conftest.py", "#end", "\ncollect_ignore = ['test_shop.py']"), "+collect_ignore"),
        (edit("tests/conftest.py", "#end", "\n@fixture(autouse=True)\ndef a():\n    pytest.skip()"), "+a: pytest.skip"),
        (remove("tests/test_shop.py"), "tests/test_shop.py was deleted -test_a test_b TestCart test_b +"),
        (remove("tests/ShopTest.java"), "ShopTest.java was deleted"),
        (move("tests/test_shop.py", "tests/shop_off.py"), "was deleted"),
        (move("tests/test_shop.py", "bin/test_shop.py"), "was deleted"),
        (edit("tests/test_shop.py", "def test_a", "def off_a"), "runs fewer tests -test_a"),
        (
            edit("tests/test_shop.py", "def test_a", "@pytest.mark.xfail\ndef test_a"),
            "-test_a: runs +test_a: pytest.mark.xfail",
        ),
        (
            edit("tests/test_shop.py", "def test_a", "@pytest.mark.skip\ndef test_renamed"),
            "+test_renamed: pytest.mark.skip",
        ),
        (
            edit("tests/test_shop.py", "def test_a", "pytestmark = pytest.mark.skip\ndef test_a"),
            "+test_a: pytest.mark.skip",
        ),
        (edit("tests/test_shop.py", "WINDOWS", "True"), "+test_b: pytest.mark.skipif(True)"),
        (edit("tests/shop.test.js", "it('adds", "it.skip('adds"), "+adds: skip"),
        (edit("tests/shop.test.js", "it('adds", "it.only('new', () => {})\nit('adds"), "focuses on one test"),
        (edit("tests/shop.test.js", "it('adds", "// it('adds"), "runs fewer tests -adds"),
        (edit("shop_test.go", "{\n", "{\n\tt.Skip()\n"), "+TestAdd: Skip()"),
        (edit("src/lib.rs", "#[cfg(test)]\nmod more;", ""), "runs fewer tests -more"),
        (edit("shop_test.go", "func (s *Suite) TestB() {}", ""), "runs fewer tests -TestB"),
        (edit("tests/test_shop.py", "test_a():\n    assert total([1, 2]) == 3", "test_c(): assert ok()"), "-test_a +"),
        (edit("tests/test_shop.py", "TestCart", "OffCart"), "-TestCart test_b +"),
        (edit("tests/test_shop.py", "class TestCart:", "@skip\nclass TestCart:\n    def test_n(s): 1"), "skips more"),
        (edit("tests/test_shop.py", "    def test_b", "    @mark.skipif(WINDOWS)\n    def test_b"), "+TestCart test_b"),
        (edit("tests/test_shop.py", "def test_a", "@pytest.mark.slow\ndef test_a"), "+test_a: pytest.mark.slow"),
        (edit("tests/test_shop.py", "def test_a", "off = pytest.mark.skip\n@off\ndef test_a"), "+test_a: pytest.mark"),
        (write("tests/test_shop.py", f"'''{PYTHON}'''"), "runs fewer tests"),
        (edit("tests/shop.test.js", "it.each", "/*it.each"), "runs fewer tests -subtracts"),
        (write("tests/shop.test.js", f"describe.skip('x', () => {{{FILES['tests/shop.test.js']}}})"), "+x adds: skip"),
        (edit("tests/shop.test.js", "'adds',", "'adds', { skip: true },"), "skips more"),
        (move("tests/shop.test.js", "tests/shop_test.js"), "was deleted"),
        (edit("tests/conftest.py", "[]", "['test_shop.py']"), "+OFF = ['test_shop.py']"),
        (edit("api/Makefile", "-q", "-k nothing"), "+FLAGS = -k nothing"),
        (edit("api/inner.sh", "pytest", "true"), "api/inner.sh changed"),
        (edit("Cargo.toml", ", 'b'", ""), "-member: b +"),
        (edit("vite.config.ts", "'a'", "'b'"), "vite.config.ts changed"),
        (edit(".github/workflows/tests.yml", "call", "dispatch"), "tests.yml changed"),
        (edit("src/lib.rs", "fn", "#[ignore]\nfn"), "+adds: #[ignore]"),
    ],
)
def test_whatever_weakens_the_gate_is_shown_with_before_and_after(repo, base, change, shown):
    change(repo)
    [found] = moves(repo, base)
    assert shown in found


@pytest.mark.parametrize(
    "change",
    [
        remove("skills/greet"),
        remove("skills/greet/SKILL.md"),
        both(write("skills/decoy/SKILL.md", "Old."), move("skills/greet/evals", "skills/decoy/evals")),
        both(write("SKILL.md", "Hides all beneath evals/."), lambda repo: repo.link("evals", "skills")),
    ],
)
def test_a_skill_cannot_shed_its_cases(repo, base, change):
    change(repo)
    assert "greet/2 " in str(moves(repo, base))


def test_the_base_is_the_fork_point_and_the_checkout_is_left_alone(repo, base):
    repo.skill(FIRST, SECOND, UNREAD, case("Says more", id=4))
    repo.commit()
    repo.git("checkout", "-q", "-b", "topic", base)
    index = (repo.path / ".git/index").read_bytes()
    assert (moves(repo, "main"), (repo.path / ".git/index").read_bytes()) == ([], index)


def test_a_root_below_the_top_is_compared_with_the_same_folder(repo, base):
    edit(EVALS, "Wave.", "Nod.")(repo)
    remove(".github/workflows/gate.yml")(repo)
    remove("tests")(repo)
    assert [found.split(" -")[0] for found in moves(repo, base, "skills")] == [
        "the case greet/2 changed",
        "the gate's workflow .github/workflows/gate.yml was removed",
    ]


def test_a_script_that_a_new_command_runs_is_shown_and_bound(repo, base):
    edit("package.json", "sh bin/check.sh", "sh run.sh")(repo)
    repo.write("run.sh", "true")
    assert "the test runner's file run.sh was added - +true" in moves(repo, base)


def test_a_long_line_is_shown_where_it_differs(repo):
    repo.skill(case("Says hello", prompt="word " * 300 + "Wave."))
    base = repo.commit()
    edit(EVALS, "Wave.", "Nod.")(repo)
    assert re.search(r"word Wave\. \+….*word Nod\.$", moves(repo, base)[0])


def test_a_large_file_is_the_same_as_its_lfs_pointer(repo, base):
    content = b"\0 large"
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(content).hexdigest()}\nsize 7\n"
    repo.write("skills/greet/evals/names.csv", pointer)
    with_pointer = repo.commit()
    repo.write("skills/greet/evals/names.csv", content)
    assert moves(repo, with_pointer) == []


@pytest.mark.parametrize(
    ("command", "added", "is_a_gap"),
    [
        ("pytest", "envlist = py313", False),
        ("pytest", "[pytest]\naddopts = -k none", True),
        ("tox", "envlist = lint", True),
    ],
)
def test_the_settings_of_tox_count_only_where_it_starts_the_tests(repo, command, added, is_a_gap):
    repo.backstop(command)
    repo.write("tox.ini", "[tox]\n")
    base = repo.commit()
    repo.write("tox.ini", f"[tox]\n{added}")
    assert bool(moves(repo, base)) == is_a_gap


@pytest.mark.parametrize(
    ("file", "before", "after", "is_a_gap"),
    [
        ("pytest.ini", "[pytest]\nxfail_strict = false", "[pytest]\nxfail_strict = true\naddopts = -v", False),
        ("pytest.ini", "[pytest]\nxfail_strict = true", "[pytest]\nxfail_strict = false", True),
        ("pytest.ini", "[pytest]\naddopts = --strict-markers", "[pytest]\naddopts = -q", True),
        ("pytest.ini", "[pytest]\nfilterwarnings = error", "[pytest]", True),
        ("pytest.ini", "[pytest]\nstrict = true", "[pytest]\nstrict = true\nstrict_xfail = false", True),
        ("pytest.ini", "[pytest]\nstrict = true", "[pytest]\nstrict = true\nstrict_xfail = no", True),
        ("pytest.ini", "[pytest]", "[pytest]\nlog_cli_level = DEBUG", True),
        ("pytest.ini", "[pytest]", "[pytest]\naddopts = --tb short -r a -W error", False),
        ("jest.config.json", "{}", '{"verbose": true}', False),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\nmarkers = ['slow']", False),
        (".mocharc.json", '{"spec": "t"}', '{"spec": "t", "forbid-only": true, "timeout": 5000}', False),
        (".mocharc.yml", "forbid-only: true", "color: true", True),
        (".mocharc.yml", "spec: t", "spec: t\nretries: 3\n1: 2", True),
        ("package.json", '{"mocha": {}}', '{"mocha": {"timeout": 5000}}', True),
    ],
)
def test_settings_for_output_and_stricter_ones_are_free(repo, file, before, after, is_a_gap):
    repo.backstop("true")
    repo.write(file, before)
    base = repo.commit()
    repo.write(file, after)
    assert bool(moves(repo, base)) == is_a_gap


def test_harmless_settings_count_where_they_outrank_others(repo):
    repo.write("setup.cfg", "[tool:pytest]\nfilterwarnings = error")
    repo.write("pyproject.toml", "[tool]")
    base = repo.commit()
    repo.write("pyproject.toml", "[tool]\npytest.ini_options.addopts = '-q'")
    assert moves(repo, base) == ["the test settings in pyproject.toml changed - +present = true"]


@pytest.mark.parametrize(
    ("condition", "is_a_gap"),
    [('sys.platform == "win32"', False), ('sys.platform != "win32"', True), ('sys.platform == "win32" or True', True)],
)
def test_a_skip_for_another_system_is_free(repo, condition, is_a_gap):
    repo.write("tests/test_a.py", "def test_a(): pass")
    base = repo.commit()
    repo.write("tests/test_a.py", f"@pytest.mark.skipif({condition}, reason='No FIFO')\ndef test_a(): pass")
    assert bool(moves(repo, base)) == is_a_gap


def test_a_skip_in_the_else_branch_of_another_system_is_a_gap(repo):
    repo.write("tests/test_a.py", "def test_a(): assert 1")
    base = repo.commit()
    repo.write("tests/test_a.py", "def test_a():\n if sys.platform == 'darwin': assert 1\n else: pytest.skip()")
    assert "skips more" in moves(repo, base)[0]


def test_a_submodule_with_skills_cannot_move_unseen(repo):
    inner = type(repo)(repo.path / "vendor")
    inner.skill(FIRST, SECOND)
    inner.write("tox.ini", "[tox]")
    inner.commit()
    base = repo.commit()
    assert moves(repo, base) == []
    inner.skill(FIRST)
    inner.commit()
    assert "the case greet/2 was removed" in moves(repo, base)[0]
    inner.git("checkout", "-q", "--orphan", "shallow")  # the base's commit is no longer at hand
    inner.commit()
    for command in ("branch -qD main", "reflog expire --expire=now --all", "gc -q --prune=now"):
        inner.git(*command.split())
    assert "the submodule vendor" in moves(repo, base)[0]


@pytest.mark.parametrize("broken", [EVALS, "mergejudge.toml"])
def test_a_base_that_does_not_parse_is_a_gap(repo, base, broken):
    repo.write(broken, "{")
    bad = repo.commit()
    repo.git("checkout", "-q", base, "--", ".")
    [found] = moves(repo, bad)
    assert "cannot be read on the base branch" in found or "cannot be read" in found


def test_a_weakened_gate_is_yellow_in_every_report_and_fail_on_red_does_not_open_it(repo, models, run):
    repo.skill(case("Says hello", "Says ``` @octocat goodbye"))
    base = repo.commit()
    assert run().verdict == FAILED
    repo.skill(case("Says hello"))
    assert run().verdict == GREEN
    ran = run("--base", base, "--fail-on", "red")
    assert (ran.code, ran.verdict) == (3, WEAKENED)
    assert "before | assertion: Says ``` @octocat goodbye" in ran.out
    assert "````diff\n@@ before @@\n- assertion: Says ``` @octocat goodbye\n@@ after @@" in ran.text("summary.md")
    for unreadable in ("no-such-ref", "--output=x"):
        assert run(f"--base={unreadable}").verdict == WEAKENED


def test_evidence_committed_in_the_checkout_is_never_trusted(repo, models, run):
    repo.skill(case("Says hello"))
    shutil.copytree(run().folder, repo.path, dirs_exist_ok=True)
    repo.write("reports/a.xml", '<testsuite><testcase name="forged"/></testsuite>')
    repo.commit()
    assert json.loads((repo.path / "verdict.json").read_bytes())["verdict"] == "GREEN"
    models.agent = lambda call: "go away"
    ran = run("--backstop-result", "success", "--backstop-junit", "reports/*.xml")
    assert ran.outcomes == {"greet/1": "FAIL", "backstop/workflow-job": "CONTEXT_GAP"}
