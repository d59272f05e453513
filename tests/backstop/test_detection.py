import pytest

from mergejudge.backstop.detection import detect_backstops
from mergejudge.repo.tree import Tree
from mergejudge.skills.index import SkillIndex
from tests.support import GAP, GREEN, case

TEST = {"tests/test_a.py": ""}
NODE = {"scripts": {"test": "node --test"}}


def python_range(wanted):
    return {**TEST, "pyproject.toml": f"[project]\nrequires-python = '{wanted}'"}


def poetry_range(wanted):
    return {**TEST, "pyproject.toml": f"[tool.poetry.dependencies]\npython = '{wanted}'"}


@pytest.mark.parametrize(
    ("files", "name", "image", "in_setup"),
    [
        ({**TEST, "requirements-dev.txt": ""}, "pytest", "python:3.13", "pip install -r requirements-dev.txt"),
        ({**TEST, ".python-version": "3.11.9\r\n"}, "pytest", "python:3.11", "pip install pytest"),
        ({**TEST, ".tool-versions": "nodejs 20.1.0\npython 3.12.4"}, "pytest", "python:3.12", ""),
        (python_range(">=3.9"), "pytest", "python:3.13", ""),
        (python_range(">=3.14"), "pytest", "python:3.14", ""),
        (python_range(">=3.9, <3.12"), "pytest", "python:3.11", ""),
        (python_range("~=3.10.2"), "pytest", "python:3.10", ""),
        (python_range("==3.12.*"), "pytest", "python:3.12", ""),
        (python_range("==3.11.4"), "pytest", "python:3.11", ""),
        (python_range(">=3.9, !=3.13.*"), "pytest", "python:3.12", ""),
        (python_range(">=3.6.*, <3.12.4"), "pytest", "python:3.12", ""),
        (python_range("any will do"), "pytest", "python:3.13", ""),
        (poetry_range("^3.9"), "pytest", "python:3.13", ""),
        (poetry_range("~3.10"), "pytest", "python:3.10", ""),
        (poetry_range("^2.7 || >=3.8 <3.12"), "pytest", "python:3.11", ""),
        (
            {**TEST, "pyproject.toml": "[project]\ndependencies = ['six>=1']"},
            "pytest",
            "python:3.13",
            "-r ~/dependencies",
        ),
        (
            {**TEST, "pyproject.toml": "[build-system]\n[project.optional-dependencies]\ntest = []"},
            "pytest",
            "python:3.13",
            "-e '.[test]'",
        ),
        ({**TEST, "uv.lock": ""}, "pytest", "python:3.13", "uv sync --locked"),
        ({**TEST, "poetry.lock": ""}, "pytest", "python:3.13", "poetry install"),
        ({"package.json": NODE}, "npm", "node:24", "npm install"),
        ({"package.json": NODE, "package-lock.json": "", ".nvmrc": "v20.11.1\n"}, "npm", "node:20.11.1", "npm ci"),
        ({"package.json": NODE, ".nvmrc": "lts/iron"}, "npm", "node:iron", ""),
        ({"package.json": {**NODE, "engines": {"node": ">=18 <21"}}}, "npm", "node:18", ""),
        ({"package.json": {**NODE, "engines": {"node": "^20.1 || ^22.3"}}}, "npm", "node:22", ""),
        ({"package.json": "{broken"}, "npm", "node:24", "npm install"),
        ({"package.json": NODE, "pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm", "node:24", "pnpm@8"),
        (
            {"package.json": {**NODE, "packageManager": "pnpm@9.1.0+sha"}, "pnpm-lock.yaml": ""},
            "pnpm",
            "node:24",
            "@9.1.0",
        ),
        ({"go.mod": "module a\n\ngo 1.22.1\ntoolchain go1.23.4\n"}, "go", "golang:1.23", "go mod download"),
        (
            {"Cargo.toml": "", "Cargo.lock": "", "rust-toolchain.toml": 'channel = "1.80"'},
            "cargo",
            "rust:1.80",
            "--locked",
        ),
    ],
)
def test_lock_and_version_files_choose_image_and_set_up(repo, files, name, image, in_setup):
    for path, content in files.items():
        repo.write(path, content)
    [found] = detect_backstops(SkillIndex(Tree(repo.path)))
    assert (found.name, found.image) == (name, image)
    assert in_setup in found.setup


def test_what_is_not_a_suite_at_the_root_is_not_detected(repo):
    repo.skill(case("Says hello"))
    repo.write("skills/greet/evals/files/test_bug.py", "")
    repo.write("pyproject.toml", "[tool.ruff]")
    repo.write("package.json", {"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})
    assert detect_backstops(SkillIndex(Tree(repo.path))) == []


def test_a_detected_suite_is_set_up_and_run_without_the_skills_fixtures(repo, run):
    repo.write("tests/test_a.py", "import six\ndef test_a(): assert six.PY3")
    repo.write("requirements.txt", "six\n")
    without_evals = run()
    assert (without_evals.verdict, without_evals.outcomes) == (GAP, {"backstop/pytest": "PASS"})
    assert "No evals were found" in without_evals.reason

    repo.skill(case("Says hello"))
    repo.write("skills/greet/evals/files/test_bug.py", "def test_planted(): assert 0")
    assert run().verdict == GREEN
