"""Services in a backstop. They run on the scenarios' stack, so they share its fixtures."""

import io
import json

import docker
import pytest
import yaml

from tests.support import BLOCKED, FAILED, GAP, GREEN, IMAGE, INCOMPLETE, WEAKENED

on_the_engine = [pytest.mark.engine, pytest.mark.xdist_group("stacks"), pytest.mark.usefixtures("nothing_left")]

# Debian's servers, started as the official images' variables ask.
STARTS = {
    "postgres": """su postgres -c 'cd /usr/lib/postgresql/*/bin; ./initdb -N -A trust /tmp/db
        echo host all all all $POSTGRES_HOST_AUTH_METHOD >>/tmp/db/pg_hba.conf
        echo "CREATE DATABASE $POSTGRES_DB" | ./postgres --single -D /tmp/db; ./postgres -D /tmp/db -h "*"'""",
    "mariadb": """[ $MARIADB_ALLOW_EMPTY_ROOT_PASSWORD ] && mkdir -p /run/mysqld && chown mysql /run/mysqld &&
        printf '%s;\\n' "CREATE DATABASE $MARIADB_DATABASE" "CREATE USER root" "GRANT ALL ON *.* TO root" \\
            "FLUSH PRIVILEGES" >/tmp/init.sql &&
        mariadbd --user=mysql --bind-address=0.0.0.0 --init-file=/tmp/init.sql""",
    "redis": "redis-server --protected-mode no",
}
GET = "python3 -c \"import urllib.request as u; print(u.urlopen('http://{}/answer').read().decode())\""


def engine(test):
    for mark in on_the_engine:
        test = mark(test)
    return test


@pytest.fixture(scope="module")
def images(servers):
    for name, start in STARTS.items():
        dockerfile = io.BytesIO(f"FROM {servers}\nCMD {json.dumps(['sh', '-c', start])}".encode())
        docker.from_env().images.build(fileobj=dockerfile, tag=f"mergejudge-test/{name}", rm=True)
    return [f"mergejudge-test/{name}" for name in STARTS]


def compose(repo, **services):
    repo.write("compose.yaml", yaml.safe_dump({"services": services}))


@engine
def test_the_three_servers_answer_by_name_and_on_localhost(repo, run, servers, images):
    script = """psql -Atc 'SELECT 1' "$DATABASE_URL"; psql -h localhost -Atc 'SELECT current_database()'
        mariadb -u root -Ne 'SELECT 2' test; mariadb -h 127.0.0.1 -u root -Ne 'SELECT 3' test
        head -c 3000000 /dev/zero | redis-cli -x set large; redis-cli -u "$REDIS_URL" strlen large"""
    repo.configure(f"[[backstop]]\nimage = '{servers}'\nservices = {images}\nrun = {json.dumps(script)}")
    ran = run(sandbox="docker")
    assert ran.text("backstop/tests/output.log").split() == ["1", "test", "2", "3", "OK", "3000000"]
    assert ran.verdict == GREEN


@engine
def test_the_repositorys_own_service_runs_each_sides_code(repo, run):
    repo.write("Dockerfile", f"FROM {IMAGE}\nCOPY answer start.sh /\nCMD sh start.sh")
    repo.write("start.sh", "python3 -m http.server 8000")
    repo.write("answer", "42")
    compose(repo, api={"build": ".", "ports": ["127.0.0.1:8080:8000"]}, unwanted={"image": IMAGE, "command": "false"})
    repo.backstop(f"{GET.format('api:8000')}; {GET.format('localhost:8080')}", "services = 'compose.yaml:api'")
    base = repo.commit()
    ran = run(sandbox="docker")
    assert (ran.verdict, ran.text("backstop/tests/output.log")) == (GREEN, "42\n42")

    repo.write("start.sh", "echo No such setting; exit 3")
    broken = repo.commit()
    ran = run("--base", base, sandbox="docker")
    assert (ran.verdict, "the service api ended with exit code 3" in ran.out) == (FAILED, True)
    assert "api | No such setting" in ran.text("backstop/tests/output.log")

    repo.write("README.md", "")
    repo.commit()
    assert run("--base", broken, sandbox="docker").verdict == BLOCKED


@engine
def test_a_server_that_crashes_is_not_the_authors_fault(repo, run):
    answers_once = "import socket as s; l = s.create_server(('', 80)); l.accept(); l.accept(); exit(9)"
    compose(repo, db={"image": IMAGE, "command": ["python3", "-c", answers_once], "expose": [80]})
    repo.backstop(f"{GET.format('db')} || sleep 2; false", "services = ['compose.yaml']")
    ran = run(sandbox="docker")
    assert (ran.verdict, "db ended with exit code 9 while the tests ran" in ran.reason) == (BLOCKED, True)


@pytest.mark.parametrize(
    ("services", "verdict", "words"),
    [
        (["redis:8"], BLOCKED, "services need the docker sandbox"),
        (["mongo"], INCOMPLETE, "'mongo' is not an image of postgres, mariadb or redis"),
        (["other.yml"], GAP, "there is no other.yml"),
        (["compose.yaml:queue"], GAP, "there is no service queue"),
        (["compose.yaml", "redis"], GAP, "two of the backstop's services are named redis"),
    ],
)
def test_services_that_cannot_start_are_never_left_out(repo, run, services, verdict, words):
    compose(repo, redis={"image": "redis"})
    repo.backstop("true", f"services = {services}")
    ran = run()
    assert (ran.verdict, words in ran.reason) == (verdict, True)


def test_a_released_image_in_place_of_the_build_weakens_the_gate(repo, run):
    repo.write("Dockerfile", f"FROM {IMAGE}")
    compose(repo, api={"build": "."})
    repo.backstop("true", "services = 'compose.yaml'")
    base = repo.commit()
    compose(repo, api={"image": "shop:1"})
    repo.commit()
    assert WEAKENED[1] in run("--base", base).verdict
