"""A set-up runs once for its lock files, and again whenever reusing its result could change a verdict."""

import json
import re
import shutil
import time

import docker
import pytest

from mergejudge.sandbox.saved_images import SAVED_LABEL
from tests.support import BLOCKED, FAILED, GREEN

# Each run of this set-up leaves another stamp.
STAMP = "date +%s%N > ~/stamp"


@pytest.fixture
def gate(repo, run):
    """Returns the verdict, the stamp of the set-up that the tests got, and their output."""

    def call(*args, **options):
        repo.commit()
        ran = run("--cache", *args, **options)
        stamp, _, output = ran.text("backstop/tests/output.log").partition("\n")
        assert re.fullmatch(r"\d+", stamp), ran.out
        return ran.verdict, stamp, output

    return call


def configure(repo, setup, run="true", more=""):
    repo.backstop(f"cat ~/stamp; {run}", f"setup = {json.dumps(f'{STAMP}; {setup}')}\n{more}")


def test_it_is_reused_with_new_code_until_a_lock_file_changes(repo, gate, sandbox):
    for name, text in {"poetry.lock": "1", "src/app.txt": "old", "src/gone/file.txt": "", "ledger": "a\n"}.items():
        repo.write(name, text)
    setup = "mkdir src/packages; echo installed > src/packages/one; echo b >> ledger"
    configure(repo, setup, "cat src/packages/one src/app.txt ledger; ls src")
    _, first, output = gate(sandbox=sandbox)
    assert output.split() == ["installed", "olda", "b", "app.txt", "gone", "packages"]

    repo.write("src/app.txt", "new")
    shutil.rmtree(repo.path / "src/gone")
    verdict, stamp, again = gate(sandbox=sandbox)
    assert (verdict, stamp, again) == (GREEN, first, output.replace("old", "new").replace("gone\n", ""))

    repo.write("poetry.lock", "2")
    assert gate(sandbox=sandbox)[1] != first


BUILDS = {
    "a copy": "cp -r src ~/built",
    "a file that it edits": "echo >> src/a.txt; mkdir ~/built; ln -s $PWD/src/a.txt ~/built",
    "a file that it moves": "mv src ~/built",
    "a hard link": "mkdir ~/built; ln src/a.txt ~/built",
    "git's own copy": "mkdir ~/built; git show HEAD:src/a.txt > ~/built/a.txt",
    "a script": "sh build.sh",
}


@pytest.mark.parametrize("build", BUILDS)
def test_tests_never_get_a_build_of_older_code(repo, gate, build):
    repo.write("src/a.txt", "right")
    repo.write("build.sh", "mkdir ~/built; cp src/* ~/built")
    configure(repo, BUILDS[build], "grep right ~/built/a.txt")
    assert gate()[0] == GREEN
    repo.write("src/a.txt", "wrong")
    assert gate()[0] == FAILED


@pytest.mark.parametrize(
    "setup",
    [
        "ls checks > ~/found",
        "git ls-files checks > ~/found",
        "touch ~/found; [ ! -f checks/new ] || echo new > ~/found",
    ],
)
def test_a_file_that_the_set_up_would_find_is_not_missed(repo, gate, setup):
    repo.write("checks/old", "")
    configure(repo, setup, "cat ~/found")
    assert "new" not in gate()[2]
    repo.write("checks/new", "")
    assert "new" in gate()[2]


@pytest.mark.parametrize("path", ["config/extra", "$PWD/config/extra", "$(dirname $0)/../config/extra"])
def test_a_file_that_a_script_only_looks_for_is_not_missed_when_it_comes_or_goes(repo, gate, path):
    repo.write("config/other", "")
    repo.write("bin/setup.sh", f"if [ -f {path} ]; then echo with; else echo without; fi > ~/found")
    configure(repo, "sh bin/setup.sh", "cat ~/found")
    assert gate()[2].split() == ["without"]
    repo.write("config/extra", "")
    _, stamp, output = gate()
    assert output.split() == ["with"]
    repo.write("config/extra", "edited")
    assert gate()[1] == stamp
    (repo.path / "config/extra").unlink()
    assert gate()[2].split() == ["without"]


def test_a_set_up_that_asks_for_the_commit_gets_the_present_one(repo, gate):
    configure(repo, "git rev-parse HEAD > ~/commit", "cat ~/commit")
    gate()
    assert gate()[2] == repo.git("rev-parse", "HEAD")


def test_asking_git_for_the_version_does_not_count_as_reading_the_code(repo, gate):
    repo.write("app.txt", "1")
    configure(repo, "git describe --always --dirty; git status")
    first = gate()[1]
    repo.write("app.txt", "2")
    assert gate()[1] == first


def test_a_set_up_that_leaves_a_server_running_is_run_every_time(repo, gate, sandbox):
    configure(repo, "sleep 77 >/dev/null 2>&1 & echo $! > ~/pid", "kill $(cat ~/pid)")
    first, second = gate(sandbox=sandbox), gate(sandbox=sandbox)
    assert (first[0], second[0], first[1] == second[1]) == (GREEN, GREEN, False)


def test_tests_that_do_not_start_get_a_fresh_set_up_before_anyone_is_blamed(repo, gate, tmp_path):
    configure(repo, f"cp {tmp_path}/version ~", "cmp ~/version wanted")
    for version in "12":
        (tmp_path / "version").write_text(version)
        repo.write("wanted", version)
        assert gate()[0] == GREEN


def test_the_base_does_not_get_older_packages_than_the_head(repo, run, tmp_path):
    (tmp_path / "release").write_text("good")
    repo.write("test_app.py", "import os\ndef test_a(): assert open(os.path.expanduser('~/release')).read() == 'good'")
    repo.write("test_other.py", "def test_b(): pass")
    repo.backstop("python -m pytest", f"setup = 'cp {tmp_path}/release ~'")
    base = repo.commit()
    assert run("--cache").verdict == GREEN
    (tmp_path / "release").write_text("broken")
    repo.write("requirements.txt", "")
    repo.commit()
    assert "already failing" in run("--cache", "--base", base).reason


@pytest.mark.parametrize("loss", ["damage", "another secret", "age", "no cache"])
def test_what_cannot_be_trusted_is_set_up_again(repo, gate, home, loss):
    configure(repo, "head -c 5000000 /dev/urandom > ~/large")
    first = gate()[1]
    assert gate()[1] == first
    archive = max((home / ".cache/mergejudge/setups-1").iterdir(), key=lambda file: file.stat().st_size)
    if loss == "damage":
        archive.write_bytes(archive.read_bytes()[:-1])
    options = {"another secret": {"env": {"MERGEJUDGE_CACHE_SECRET": "other"}}, "age": {"prepare": _eight_days_later}}
    verdict, stamp, _ = gate(*(["--no-cache"] if loss == "no cache" else []), **options.get(loss, {}))
    assert (verdict, stamp == first) == (GREEN, False)


def _eight_days_later():
    now = time.time
    time.time = lambda: now() + 8 * 24 * 3600


@pytest.mark.engine
def test_a_forks_set_up_is_not_saved(repo, gate, home):
    configure(repo, "true")
    gate("--untrusted", sandbox="docker")
    assert not (home / ".cache/mergejudge/setups-1").exists()


@pytest.mark.engine
def test_another_job_gets_it_from_the_cache_folder_with_what_it_installed_in_the_image(repo, gate, home):
    api = docker.from_env().api
    before = {image["Id"] for image in api.images()}
    repo.write("tool", "tool")
    configure(repo, "cp tool /usr/local/installed; rm /usr/bin/yes", "cat /usr/local/installed; ! command -v yes")
    first = gate(sandbox="docker")
    saved = {image["Id"] for image in api.images(filters={"label": SAVED_LABEL})} - before
    ours = [image for image in saved if _stamp_in(image) == first[1]]
    assert len(ours) == 1
    api.remove_image(ours[0])
    assert gate(sandbox="docker") == first == (GREEN, first[1], "tool")
    assert sum(file.stat().st_size for file in (home / ".cache/mergejudge/setups-1").iterdir()) < 1_000_000
    repo.write("tool", "edited")
    assert gate("--untrusted", sandbox="docker")[2] == "edited"


def _stamp_in(image):
    command = ["sh", "-c", "cat /sandbox/home/stamp || true"]
    return docker.from_env().containers.run(image, entrypoint=command, remove=True).decode().strip()


@pytest.mark.engine
def test_a_host_name_that_the_set_up_adds_is_there_every_time(repo, gate):
    configure(repo, "echo 127.0.0.1 shop.test >> /etc/hosts", "grep shop.test /etc/hosts")
    first, second = gate(sandbox="docker"), gate(sandbox="docker")
    assert (first[0], second[0], first[1] == second[1]) == (GREEN, GREEN, False)


def test_a_cached_broken_release_is_not_blamed_on_the_change(repo, run, tmp_path):
    release = tmp_path / "release"
    repo.backstop("python -m pytest", f"setup = 'cp {release} ~/installed'")
    repo.write("test_it.py", "from pathlib import Path\ndef test_it(): assert (Path.home() / 'installed').read_text()")
    base = repo.commit()
    repo.write("requirements.txt", "another-package")
    release.write_text("")
    assert run("--cache", "--base", base).verdict == BLOCKED
    release.write_text("fixed")
    assert run("--cache", "--base", base).verdict == GREEN
