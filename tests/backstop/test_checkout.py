"""What tests find in their sandbox: a git repository, and the checkout rather than a release."""

import json
import runpy
import shutil

import pytest

from tests.support import FAILED, GREEN, Repo

# A build backend that takes its version as setuptools-scm does, and needs no package index.
BACKEND = """
import os, subprocess, zipfile

def wheel(folder, name, version, files, requires=""):
    info, file = f"{name}-{version}.dist-info", f"{name}-{version}-py3-none-any.whl"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n{requires}"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    with zipfile.ZipFile(os.path.join(folder, file), "w") as archive:
        for path, text in {**files, f"{info}/RECORD": ""}.items():
            archive.writestr(path, text)
    return file

def build_editable(folder, config_settings=None, metadata_directory=None):
    tag = subprocess.run(["git", "describe"], capture_output=True, text=True).stdout.strip("v\\n")
    version = os.environ.get("SETUPTOOLS_SCM_PRETEND_VERSION") or tag or "0.1.dev1"
    return wheel(folder, "mylib", version, {"mylib.pth": os.path.abspath("src")})
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "mylib"
dynamic = ["version"]
"""


def output(ran):
    assert ran.verdict == GREEN, ran.text("backstop/tests/output.log")
    return ran.text("backstop/tests/output.log").split("\n")


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_tests_get_the_commit_and_its_tag_and_nothing_else(repo, run, hash_name):
    repo.git("init", "-q", f"--object-format={hash_name}")
    repo.git("remote", "add", "origin", "https://user:token@example.invalid/shop")
    repo.write("old-secret.txt", "gone since")
    repo.commit()
    repo.git("tag", "v1.2.0")
    repo.git("rm", "-q", "old-secret.txt")
    repo.write(".gitignore", "*.gen")
    repo.write("tracked.gen", "")
    repo.git("add", "-f", "tracked.gen")
    asked = (
        "git rev-parse HEAD; git describe --dirty; git ls-files; git cat-file --batch-all-objects --batch-check | wc -l"
    )
    repo.backstop(f"git diff-index --quiet HEAD; git fsck; {asked}; git remote; ! grep -r token .git")
    commit = repo.commit()
    before = {file: file.read_bytes() for file in (repo.path / ".git").rglob("*") if file.is_file()}
    assert output(run()) == [commit, "v1.2.0", ".gitignore", "mergejudge.toml", "tracked.gen", "6"]
    assert before == {file: file.read_bytes() for file in (repo.path / ".git").rglob("*") if file.is_file()}


def test_a_subfolder_with_uncommitted_work_is_a_clean_repository_of_its_own(repo, run):
    repo.write("outside.txt", "")
    app = Repo(repo.path / "app")
    app.backstop("git status --porcelain; git describe; git ls-files")
    repo.commit()
    repo.git("tag", "v2")
    app.write("new.txt", "")
    assert output(run(path=app.path)) == ["v2", "mergejudge.toml", "new.txt"]


def test_a_submodule_stays_one_and_is_not_fetched(repo, run, tmp_path):
    library = Repo(tmp_path / "library")
    library.write("lib.txt", "from the library")
    library.commit()
    repo.backstop("git submodule update --init; git status --porcelain; git rev-parse HEAD; cat vendor/lib/lib.txt")
    repo.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "vendor/lib")
    commit = repo.commit()
    shutil.rmtree(library.path)
    assert output(run()) == [commit, "from the library"]


def test_the_repository_reaches_either_sandbox(repo, run, sandbox):
    repo.backstop("test -d .git/refs; cat .git/HEAD")
    commit = repo.commit()
    assert output(run(sandbox=sandbox)) == [commit]


@pytest.mark.parametrize(
    ("tag", "pretence"),
    [(None, ""), ("v1.4", "export SETUPTOOLS_SCM_PRETEND_VERSION=0.0.0")],
    ids=["a-checkout-with-no-tag", "a-set-up-from-an-earlier-init"],
)
def test_the_tests_run_on_the_checkout_though_a_dependency_asks_for_a_release(repo, run, tmp_path, tag, pretence):
    wheel = runpy.run_path(str(repo.write("backend.py", BACKEND)))["wheel"]
    wheel(tmp_path, "mylib", "1.5", {"mylib.py": "def add(a, b): return a + b"})
    wheel(tmp_path, "helper", "1.0", {}, "Requires-Dist: mylib>=1.0\n")
    repo.write("pyproject.toml", PYPROJECT)
    repo.write("src/mylib.py", "def add(a, b): return a - b")
    index = f"export PIP_NO_INDEX=1 PIP_FIND_LINKS={tmp_path}"
    setup = f"python3 -m venv ~/venv\n. ~/venv/bin/activate\n{index}\n{pretence}\npip install -e .\npip install helper"
    repo.backstop("~/venv/bin/python -c 'import mylib; assert mylib.add(1, 1) == 2'", f"setup = {json.dumps(setup)}")
    repo.commit()
    if tag:
        repo.git("tag", tag)
    ran = run()
    assert (ran.verdict, "AssertionError" in ran.text("backstop/tests/output.log")) == (FAILED, True)


def test_a_set_up_of_a_package_still_fails_on_its_last_line(repo, run):
    repo.write("pyproject.toml", PYPROJECT)
    repo.backstop("true", "setup = 'false && true'")
    assert run().steps["backstop/tests"]["reason"] == "the set-up exited with 1"
