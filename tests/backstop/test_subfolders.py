"""Suites in subfolders and workspaces: every real test runs, and once."""

import time
import tomllib

import pytest

from mergejudge.backstop.detection import detect_backstops
from mergejudge.backstop.discovery import MAX_DETECTED, backstops_of
from mergejudge.backstop.lost_tests import removed_tests, skipped_tests
from mergejudge.backstop.runner_settings import runner_changes
from mergejudge.backstop.uncovered import new_suites, suites_over_the_limit, unrun_suites
from mergejudge.cases.snapshot import Snapshot
from mergejudge.repo.tree import Tree
from mergejudge.skills.index import SkillIndex
from tests.support import Repo

PYTEST = "python -m pytest"
NPM_WORKSPACES = "npm test --workspaces --if-present"
PNPM = "pnpm -r --no-bail --workspace-concurrency=1"
YARN = "yarn workspaces foreach -A --parallel --jobs=2"
GO = "go test -v ./..."
CARGO = "cargo test --workspace --no-fail-fast"
NODE_TEST = "require('node:test')('adds', () => {})"


def at(folder, files):
    return {f"{folder}/{path}".lstrip("/"): content for path, content in files.items()}


def python(folder, more=""):
    pyproject = f"[project]\nname = 'p'\nversion = '1'\n{more}"
    return at(folder, {"pyproject.toml": pyproject, "tests/test_a.py": "def test_a(): assert 1 + 1"})


def node(folder, script="node --test", **more):
    package = {"name": folder.rpartition("/")[2], "scripts": {"test": script}, **more}
    return at(folder, {"package.json": package, "a.test.js": NODE_TEST})


def workspace(script=None, member="node --test", **more):
    root = {"workspaces": ["packages/*", "examples/*"], "scripts": {"test": script} if script else {}, **more}
    return {"package.json": root, **node("packages/a", member), **node("packages/b", member)}


def go(folder):
    test = 'package a\nimport "testing"\nfunc TestA(t *testing.T) {}'
    return at(folder, {"go.mod": f"module shop/x{folder}\ngo 1.21\n", "a_test.go": test})


def crate(folder, more=""):
    manifest = f"[package]\nname = 'c{len(folder)}'\nversion = '1.0.0'\n{more}"
    return at(folder, {"Cargo.toml": manifest, "src/lib.rs": "#[test]\nfn adds() {}"})


def filled(repo, files):
    for path, content in files.items():
        repo.write(path, content)
    return repo


def snapshot(folder, files):
    return Snapshot.read(Tree(filled(Repo(folder), files).path))


def detected(repo, files):
    return {each.name: each for each in detect_backstops(SkillIndex(Tree(filled(repo, files).path)))}


PNPM_FILES = {"pnpm-workspace.yaml": "packages: ['packages/*', 'examples/*']"}
UV = {"pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']\n", "uv.lock": ""}
BOTH = {"npm": "npm test", "npm-workspaces": NPM_WORKSPACES}
LAYOUTS = {
    "backend and frontend": (
        python("backend") | node("frontend"),
        {"pytest-backend": PYTEST, "npm-frontend": "npm test"},
    ),
    "a nested Python project": (python("") | python("api"), {"pytest": f"{PYTEST} --ignore=api", "pytest-api": PYTEST}),
    "testpaths that leave it out": (
        python("", "[tool.pytest.ini_options]\ntestpaths = ['tests']") | python("api"),
        {"pytest": PYTEST, "pytest-api": PYTEST},
    ),
    "testpaths that name it": (
        python("libs/a") | {"pytest.ini": "[pytest]\ntestpaths = libs/*/tests"},
        {"pytest": PYTEST},
    ),
    "a root with only settings": (python("api") | {"pytest.ini": "[pytest]"}, {"pytest-api": PYTEST}),
    "an example with tests": (python("") | python("examples/a"), {"pytest": f"{PYTEST} --ignore=examples/a"}),
    "requirements among tests": (
        python("") | {"tests/db/requirements.txt": "", "tests/db/test_b.py": "def test_b(): pass"},
        {"pytest": PYTEST},
    ),
    "a module called setup.py": (
        python("") | at("shop", {"__init__.py": "", "setup.py": "", "test_b.py": "def test_b(): pass"}),
        {"pytest": PYTEST},
    ),
    "requirements for the docs": (
        python("") | {"docs/requirements.txt": "", "docs/test_b.py": "def test_b(): pass"},
        {"pytest": PYTEST},
    ),
    "tests with no manifest": (
        {"skills/a/tests/test_a.py": "def test_a(): pass", "bin/test_login.py": "print()"},
        {"pytest-skills-a": PYTEST},
    ),
    "uv members": (UV | python("libs/a") | python("libs/b"), {"pytest-libs-a": PYTEST, "pytest-libs-b": PYTEST}),
    "npm workspaces": (workspace(), {"npm-workspaces": NPM_WORKSPACES}),
    "a root script that lints": (workspace("eslint ."), BOTH),
    "a root script for all": (workspace("turbo run test"), {"npm": "npm test"}),
    "a root script for one": (workspace("npm test -w a"), {"npm": "npm test", "npm-packages-b": "npm test"}),
    "a root script for what changed": (workspace("lerna run test --since main"), BOTH),
    "a root script for another script": (workspace("npm run lint --workspaces"), BOTH),
    "a root script that does nothing": (workspace("echo See the packages"), {"npm-workspaces": NPM_WORKSPACES}),
    "a runner's own -r": (workspace("npm exec mocha -r esm test"), BOTH),
    "Vitest that excludes": (workspace("vitest --exclude packages", "vitest"), BOTH),
    "Jest at the root": (workspace("jest --ci", "jest"), {"npm": "npm test"}),
    "Jest at the root, Mocha below": (workspace("jest", "mocha"), BOTH),
    "Jest with a path": (workspace("jest test", "jest"), BOTH),
    "Jest with roots": (workspace("jest", "jest", jest={"roots": ["<rootDir>/src"]}), BOTH),
    "Jest that ignores": (workspace("jest", "jest", jest={"testPathIgnorePatterns": ["/packages/"]}), BOTH),
    "Vitest's projects": (
        workspace("vitest run", "vitest") | {"vitest.config.ts": "export default {test: {projects: ['packages/a']}}"},
        {"npm": "npm test", "npm-packages-b": "npm test"},
    ),
    "a script that changes folder": (
        {"package.json": {"scripts": {"test": "npm run test:ui", "test:ui": "cd ui && npm test"}}}
        | node("ui")
        | node("api"),
        {"npm": "npm test", "npm-api": "npm test"},
    ),
    "a member with npm's placeholder": (
        workspace() | node("packages/c", 'echo "Error: no test specified" && exit 1'),
        {"npm-packages-a": "npm test", "npm-packages-b": "npm test"},
    ),
    "pnpm": (workspace() | PNPM_FILES, {"pnpm-workspaces": f"{PNPM} test"}),
    "pnpm with an example": (
        workspace() | PNPM_FILES | node("examples/x"),
        {"pnpm-workspaces": f"{PNPM} '--filter=!./examples/x' '--filter=!.' test"},
    ),
    "Yarn 1": (workspace() | {"yarn.lock": ""}, {"yarn-workspaces": NPM_WORKSPACES}),
    "Yarn 4": (
        workspace("eslint .", packageManager="yarn@4.1.0"),
        {"yarn": "yarn test", "yarn-workspaces": f"{YARN} --exclude=. run test"},
    ),
    "Bun": (workspace() | {"bun.lock": ""}, {"bun-packages-a": "bun run test", "bun-packages-b": "bun run test"}),
    "Bun with no script": (
        {"package.json": {"name": "a"}, "bun.lock": "", "a.test.ts": "'bun:test'"},
        {"bun": "bun test"},
    ),
    "Go modules": (go("") | go("sdk") | {"tools/go.mod": ""}, {"go": GO, "go-sdk": GO}),
    "go.work": (
        go("a") | go("b") | go("c") | {"go.work": "go 1.21\nuse (\n\t./a // ./c\n)\nuse ./b\n"},
        {"go": "go test -v ./a/... ./b/...", "go-c": f"export GOWORK=off\n{GO}"},
    ),
    "a module of a go.work with no tests": (
        go("a") | {"app/go.mod": "", "app/main.go": "", "tools/go.mod": "", "go.work": "use (\n./a\n./app\n./tools\n)"},
        {"go": "go test -v ./a/... ./app/..."},
    ),
    "crates": (
        crate("a") | crate("bb") | {"c/Cargo.toml": "", "c/src/lib.rs": ""},
        {"cargo-a": CARGO, "cargo-bb": CARGO},
    ),
    "a Cargo workspace": (
        {"Cargo.toml": "[workspace]\nmembers = ['a']\nexclude = ['bb', 'fuzz']"}
        | crate("a")
        | crate("bb")
        | crate("fuzz"),
        {"cargo": CARGO, "cargo-bb": CARGO},
    ),
    "a package called docs": (node("packages/docs") | node("docs"), {"npm-packages-docs": "npm test"}),
    "an app called website": (node("apps/website"), {"npm-apps-website": "npm test"}),
    "a package.json among tests": (
        at("web", {"package.json": {"scripts": {"test": "mocha"}}, "test/package.json": {}, "test/a.js": ""}),
        {"npm-web": "npm test"},
    ),
    "a broken package.json": (node("web") | {"web/package.json": "{,}"}, {"npm-web": "npm test"}),
    "a script with no tests": ({"web/package.json": {"scripts": {"test": "jest"}}}, {}),
}


@pytest.mark.parametrize(("files", "commands"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_test_has_one_suite(repo, files, commands):
    assert {name: each.run.rpartition(" && ")[2] for name, each in detected(repo, files).items()} == commands


@pytest.mark.parametrize(
    "folder",
    [
        *("examples/a", "a/testdata/b", "tests/fixtures/a", "templates/a", "{{cookiecutter.name}}", "vendor/a"),
        *("third_party/a", "docs", "website", "benchmarks", "a/fuzz", ".cache/a", "skills/a/evals/files/b"),
    ],
)
def test_what_is_not_the_repositorys_own_code_is_no_suite(repo, folder):
    assert detected(repo, python(folder) | node(folder) | go(folder) | crate(folder)) == {}


def test_a_member_is_installed_with_its_workspace_at_the_nearest_pinned_version(repo):
    pins = {".nvmrc": "20", "packages/a/.nvmrc": "22", ".python-version": "3.11"}
    found = detected(repo, UV | python("libs/a") | workspace() | {"bun.lock": ""} | pins)
    assert [each.image for each in found.values()] == ["python:3.11", "node:22", "node:20"]
    assert "uv sync --locked --all-packages" in found["pytest-libs-a"].setup
    assert found["pytest-libs-a"].run.startswith(". ../../.venv/bin/activate")
    assert found["bun-packages-a"].setup.endswith("(cd ../.. && bun install --frozen-lockfile)")


def test_a_member_that_others_import_is_built_first(repo):
    library = {"name": "lib", "main": "dist/index.js", "scripts": {"build": "tsc"}}
    files = workspace() | node("packages/a", dependencies={"lib": "*"}) | {"packages/lib/package.json": library}
    assert detected(repo, files)["npm-workspaces"].run == f"(cd ./packages/lib && npm run build) && {NPM_WORKSPACES}"


def test_folders_with_like_names_give_different_suites(repo):
    assert len(detected(repo, go("a/b") | go("a-b") | go("a b"))) == 3


def test_suites_over_the_limit_are_named_and_many_projects_take_little_time(tmp_path):
    files = {"package.json": {"workspaces": ["p/*"], "scripts": {"test": "jest"}}} | python("")
    for number in range(500):
        files |= python(f"p/{number}") | node(f"p/{number}", "jest")
    head = snapshot(tmp_path / "head", files)
    started = time.process_time()
    assert (len(backstops_of(head)), len(suites_over_the_limit(head))) == (MAX_DETECTED, 502 - MAX_DETECTED)
    assert time.process_time() - started < 10


def configured(run, folder="."):
    return {"mergejudge.toml": f"[[backstop]]\ndir = '{folder}'\nrun = '''{run}'''"}


@pytest.mark.parametrize(
    ("config", "left_out"),
    [
        (configured("pytest", "api"), ["pytest-jobs"]),
        (configured("cd api && pytest"), ["pytest-jobs"]),
        (configured("pytest api/tests"), ["pytest-jobs"]),
        (configured("make -C api test"), ["pytest-jobs"]),
        (configured("pytest --ignore=jobs"), ["pytest-jobs"]),
        (configured("(cd api && pytest); (cd jobs && pytest)"), []),
        (configured("pytest"), []),
        (configured("cd ../elsewhere && pytest"), ["pytest-api", "pytest-jobs"]),
        (configured("go test ./..."), ["pytest-api", "pytest-jobs"]),
    ],
)
def test_a_backstop_covers_the_folders_that_it_tests(tmp_path, config, left_out):
    head = snapshot(tmp_path / "head", python("api") | python("jobs") | {"api/Makefile": "test:\n\tpytest"} | config)
    assert [each.name for each in unrun_suites(head)] == left_out
    assert new_suites(None, head) == []


@pytest.mark.parametrize(
    ("run", "left_out"), [("npm test", ["npm-workspaces"]), ("npm test -ws", []), ("npx turbo run test", [])]
)
def test_a_backstop_at_the_root_covers_the_members_that_it_reaches(tmp_path, run, left_out):
    assert [each.name for each in unrun_suites(snapshot(tmp_path / "head", workspace() | configured(run)))] == left_out


def test_a_suite_in_a_new_folder_is_new_and_one_in_a_renamed_folder_is_not(tmp_path):
    kept = go("api") | configured(GO, "api")
    base = snapshot(tmp_path / "base", kept | go("jobs"))
    assert [each.name for each in new_suites(base, snapshot(tmp_path / "a", kept | go("jobs") | go("new")))] == [
        "go-new"
    ]
    assert new_suites(base, snapshot(tmp_path / "b", kept | go("tasks"))) == []


def test_a_backstop_with_no_image_gets_that_of_its_own_folder(tmp_path):
    images = [
        backstops_of(snapshot(tmp_path / name, go("api") | configured("make test", folder)))[0].image
        for name, folder in (("root", "."), ("api", "api"))
    ]
    assert images == ["python:3.13", "golang:1.21"]


SETTINGS = "[tool.pytest.ini_options]\naddopts = '-x'"


@pytest.mark.parametrize(
    ("before", "after", "reasons"),
    [
        (python("api", SETTINGS) | node("ui"), python("server", SETTINGS) | node("apps/web"), []),
        (python("", SETTINGS), python("backend", SETTINGS), []),
        (workspace() | {"packages/b/package.json": {}}, workspace(), []),
        (python("api"), python("server", SETTINGS), ["the test settings in server/pyproject.toml changed"]),
        (node("ui"), node("web", "node --test b.js"), ["the test settings in web/package.json changed"]),
        (
            go("api"),
            go("examples/api"),
            ["the go-api suite is no longer found", "the test file api/a_test.go was deleted"],
        ),
        (go("api"), go("server") | {"server/a_test.go": "package a"}, ["the test file api/a_test.go was deleted"]),
    ],
)
def test_renaming_a_suites_folder_hides_no_other_change(tmp_path, before, after, reasons):
    base, head = snapshot(tmp_path / "base", before), snapshot(tmp_path / "head", after)
    assert [
        gap.reason for gap in (*runner_changes(base, head), *removed_tests(base, head), *skipped_tests(base, head))
    ] == reasons


def test_init_writes_the_folder_and_suggests_paths(repo, cli, listed):
    filled(repo, python("") | python("api") | workspace() | PNPM_FILES | node("examples/x"))
    before = [case["id"] for case in listed()["cases"]]
    cli("init", repo.path)
    text = (repo.path / "mergejudge.toml").read_text()
    assert [each.get("dir") for each in tomllib.loads(text)["backstop"]] == [None, None, "api"]
    assert 'dir = "api"\n# paths = ["api/"]  # run it only' in text
    after = listed()
    assert ([case["id"] for case in after["cases"]], "[[backstop]]" in str(after["notes"])) == (before, False)


@pytest.mark.node
def test_a_failure_in_any_member_is_found_and_the_others_still_run(repo, run):
    failing = {"packages/a/a.test.js": "require('node:test')('breaks', () => { throw 1 })"}
    filled(repo, workspace() | failing)
    ran = run()
    assert ran.outcomes == {"backstop/npm-workspaces": "FAIL"}
    assert "adds" in ran.text("backstop/npm-workspaces/output.log")


def test_projects_with_test_modules_of_the_same_name_both_run(repo, run):
    filled(repo, python("") | UV | python("libs/a") | {"libs/a/tests/test_a.py": "def test_a(): assert 0"})
    (repo.path / "uv.lock").unlink()
    assert run().outcomes == {"backstop/pytest": "PASS", "backstop/pytest-libs-a": "FAIL"}
