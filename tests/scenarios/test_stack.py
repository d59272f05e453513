import signal
import socket
import subprocess

import docker
import pytest
import yaml

from tests.fakes.models import in_turn, results
from tests.support import BLOCKED, COMMAND, FAILED, GAP, GREEN, IMAGE, clean_env, wait_until

pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("stacks"), pytest.mark.usefixtures("nothing_left")]
SERVER = {
    "image": IMAGE,
    "command": "python3 -m http.server 80 -d /site",
    "ports": ["80:80"],
    "volumes": ["./site:/site"],
}


COOKIES = """
from wsgiref.simple_server import make_server
def app(request, start):
    start("200 OK", [("Set-Cookie", "sid=1" + "; Max-Age=0" * (request["PATH_INFO"] != "/in"))])
    return [f"sent {request.get('HTTP_COOKIE')}".encode()]
make_server("", 80, app).serve_forever()
"""


def shell(command, service=""):
    return "shell", {"command": command, "service": service}


@pytest.fixture
def stack(repo, run):
    def call(rows="one,cli,Look,", *, top=None, settings="", env=None, dry=False, **services):
        repo.write("site/page", "the page")
        repo.write("compose.yaml", yaml.safe_dump({"services": services or {"web": SERVER}, **(top or {})}))
        repo.write("qa/semantic-automation.csv", f"Id,Surface,Intent,DependsOn\n{rows}")
        repo.configure(f"[stack]\nimage = '{IMAGE}'\n{settings}")
        return None if dry else run(sandbox="docker", env=env, timeout=600)

    return call


def test_there_is_no_way_out_no_variable_of_the_runner_and_no_write_to_the_checkout(stack, drive, repo):
    host = docker.from_env().networks.get("bridge").attrs["IPAM"]["Config"][0]["Subnet"].partition("/")[0][:-1] + "1"
    with socket.create_server((host, 0)) as listener:
        knock = f"timeout 2 bash -c ': </dev/tcp/{host}/{listener.getsockname()[1]}' || echo shut"
        look = f'{knock}; echo "[$A$MINE$B]"; echo changed | tee /site/page'
        drive({"Look": [shell(knock), shell(look, "web"), r"shut.*shut\n\[default\]\nchanged"]})

        ran = stack(web=SERVER | {"environment": ["A=${MINE}", "MINE", "B=${MINE:-default}"]}, env={"MINE": "secret"})

    assert (ran.verdict, (repo.path / "site/page").read_text()) == (GREEN, "the page"), ran.out


def test_a_job_ends_before_its_dependant_starts_and_they_share_a_volume(stack, drive):
    seed = {"image": IMAGE, "command": "sh -c 'sleep 1; echo seeded > /data/seed'", "volumes": ["data:/data"]}
    web = {"image": IMAGE, "command": "sh -c 'cp /data/seed /seen; sleep 600'", "volumes": ["data:/data"]}
    web["depends_on"] = {"seed": {"condition": "service_completed_successfully"}}
    drive({"Look": [shell("cat /seen", "web"), "seeded"]})

    assert stack(web=web, seed=seed, top={"volumes": {"data": None}}).verdict == GREEN


@pytest.mark.parametrize(
    ("dockerfile", "more", "verdict", "shown"),
    [
        ("RUN echo no such module; false", {}, FAILED, "no such module"),
        ("RUNN true", {"environment": ["DEBUG"]}, FAILED, "does not build"),
        ("CMD echo bad setting; exit 3", {}, FAILED, "bad setting"),
        ("CMD sleep 600", {"expose": [80]}, FAILED, "opened none of its ports"),
        ("CMD echo example.org: Temporary failure in name resolution; false", {}, BLOCKED, "needs a network"),
        ('CMD ["nowhere"]', {}, FAILED, "cannot run its command"),
        ("HEALTHCHECK CMD false\nCMD sleep 600", {}, FAILED, "was not healthy"),
        ("CMD exit 3", {"environment": {"KEY": "${PAID_KEY}"}}, BLOCKED, "ran without the variable PAID_KEY"),
        ("RUN echo Temporary failure in name resolution; false", {}, BLOCKED, "could not be built here"),
        ("RUN --mount=type=cache,target=/c true", {}, BLOCKED, "needs BuildKit"),
        ("FROM {registry}/none", {}, BLOCKED, "could not be pulled"),
        ("", {"build": None, "image": IMAGE, "command": "false"}, BLOCKED, "exit code 1"),
    ],
)
def test_only_the_repositorys_own_service_is_blamed(stack, repo, models, dockerfile, more, verdict, shown):
    repo.write("Dockerfile", f"FROM {IMAGE}\n{dockerfile.format(registry=models.url.removeprefix('http://'))}")

    ran = stack("one,cli,Look,\ntwo,cli,Look,", settings="timeout = 3", web={"build": "."} | more)

    assert (ran.verdict, shown in ran.out, ran.outcomes["two"], models.calls) == (verdict, True, BLOCKED[1], []), (
        ran.out
    )


def test_a_step_needs_a_tool_a_real_quote_and_real_values(stack, drive, models):
    rows = "idle,cli,Rest,\nquiet,cli,Boast,\nkeeper,cli,Invent,\nuser,cli,Use ${keeper.result.token},\n"
    rows += "lost,cli,Wander,\nphone,ios,Tap,\nlast,cli,Rest,phone"
    steps = {"Rest": ["."], "Boast": [shell("true # all is well"), "."], "Wander": [shell("true"), "."]}
    drive(steps | {"Invent": [shell("echo real"), ("keep", {"name": "token", "value": "rea"}), "real"]})
    verdicts, judge = {"Boast": ("pass", "all is well"), "Wander": ("unknown", None)}, models.judge
    models.judge = lambda call: results(verdicts[name]) if (name := call.assertions[0]) in verdicts else judge(call)

    ran = stack(rows)

    gaps = dict.fromkeys(("idle", "quiet", "user", "lost", "phone"), GAP[1])
    assert ran.outcomes == gaps | {"keeper": "PASS", "last": BLOCKED[1]}, ran.out


def test_a_service_that_crashes_fails_the_step_whatever_that_saw(stack, drive):
    worker = {
        "image": IMAGE,
        "command": "sh -c 'until [ -e /go ]; do sleep 0.1; done; exit 4'",
        "volumes": ["./site:/site"],
    }
    drive({"Look": [shell("touch /go", "worker"), shell("sleep 1; echo fine"), "fine"]})

    ran = stack(worker=worker)

    assert (ran.verdict, ran.steps["one"]["reason"]) == (FAILED, "the service worker ended with exit code 4")


def test_a_cookie_that_a_step_drops_is_gone_for_the_next(stack, drive, repo):
    repo.write("site/app.py", COOKIES)
    calls = {
        path: ("http", {"method": "GET", "url": f"http://web/{path}", "headers": "", "body": ""})
        for path in ("in", "out", "me")
    }
    drive({"Enter": [calls["in"], "200"], "Leave": [calls["out"], "sent sid=1"], "Ask": [calls["me"], "sent None"]})

    ran = stack('a,api,Enter,\nb,api,Leave,a\nc,api,Ask,"a,b"', web=SERVER | {"command": "python3 /site/app.py"})

    assert ran.verdict == GREEN, ran.out


def test_a_failure_that_a_fresh_stack_does_not_repeat_is_no_bug(stack, drive, models):
    mark = shell("test -e /mark || echo fresh; touch /mark", "web")
    drive({"First": [mark, "fresh"], "Second": [shell("true"), "exit"], "Apart": [shell("true"), "exit"]})
    judge, failure = models.judge, results(("fail", None))
    models.judge = in_turn(judge, judge, failure, failure, judge)

    ran = stack("one,cli,First,\ntwo,cli,Second,one\napart,cli,Apart,")

    assert (ran.verdict, "on a fresh stack it passed" in ran.reason) == (GAP, True), ran.out
    assert sorted(path.name for path in ran.folder.glob("scenarios/main/run-2/steps/*")) == ["one", "two"]


def test_postgres_and_a_surface_with_a_command_of_your_own(stack, drive, repo, servers, run):
    start = "cd /usr/lib/postgresql/*/bin; ./initdb -A trust /tmp/db; echo host all all all trust >>/tmp/db/pg_hba.conf"
    db = {
        "image": servers,
        "user": "postgres",
        "command": ["sh", "-c", f"{start}; ./postgres -D /tmp/db -h '*'"],
        "expose": [5432],
    }
    login = {"host": "db:5432", "user": "postgres", "password": "", "database": "postgres"}
    drive({"Count": [("postgres", login | {"sql": "SELECT 6 * 7"}), "42"], "Tap": [("drive", {"input": "tap"}), "TAP"]})
    stack("sql,PostgreSQL,Count,\nphone,XCTest,Tap,", db=db, dry=True)
    repo.write("phone.sh", "tr a-z A-Z")
    repo.configure(f"[stack]\nimage = '{servers}'\ncommands.ios = 'sh phone.sh'")

    assert (ran := run(sandbox="docker")).verdict == GREEN, ran.out


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_run_that_is_ended(stack, drive, repo, models, home, nothing_left, number):
    drive({"Look": [shell("sleep 600"), "."]})
    repo.write("Dockerfile", f"FROM {IMAGE}\nCMD sleep 600")
    stack(web={"build": ".", "volumes": ["data:/data"]}, top={"volumes": {"data": None}}, dry=True)
    env = clean_env(home) | models.env("anthropic")

    with subprocess.Popen(
        [*COMMAND, "run", repo.path, "--out", home / "run"], env=env, stdout=subprocess.DEVNULL
    ) as process:
        wait_until(lambda: models.calls)
        assert len(nothing_left()) == 4
        process.send_signal(number)

    assert wait_until(lambda: not nothing_left())


@pytest.mark.parametrize(
    ("before", "after", "verdict", "shown"),
    [
        ("RUN true", "RUN echo the migration timed out; false", FAILED, "It starts on the base"),
        ("RUN false", "RUN false", BLOCKED, "on the base branch either"),
    ],
)
def test_the_base_tells_whose_fault_a_stack_is(stack, repo, run, before, after, verdict, shown):
    stack(web={"build": "."}, dry=True)
    repo.write("Dockerfile", f"FROM {IMAGE}\n{before}\nCMD sleep 600")
    base = repo.commit()
    repo.write("Dockerfile", f"FROM {IMAGE}\n{after}\nCMD sleep 600")
    ran = run("--base", base, sandbox="docker", timeout=600)
    assert (ran.verdict, shown in ran.steps["one"]["reason"]) == (verdict, True)
