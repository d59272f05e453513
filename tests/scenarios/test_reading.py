"""The CSV and the Compose file, with no engine."""

import json

import pytest
import yaml

from tests.support import BLOCKED, SHARED, WEAKENED

CSV = "qa/semantic-automation.csv"
HEADER = "Id,Surface,Intent,DependsOn,TraceToCsvId\n"
CLEAN = [("a", "api", [], "Log in,\nthen out"), ("b", "web", [], "Look"), ("c", "mysql", ["a", "b"], "Count")]


@pytest.fixture(autouse=True)
def compose(repo):
    repo.write("docker-compose.yml", "services: {web: {image: nginx}}")
    repo.write(CSV, f"{HEADER}a,api,Go")


@pytest.mark.parametrize(
    "content",
    [
        f'{HEADER}c,mysql,Count,"a,b",\na,api,"Log in,\nthen out",,\nb,web,Look,,\n',
        '\ufeffID;SURFACE; intent ;Depends On\r\na;API-HTTP;"Log in,\nthen out";\r\nb;web-cdp;Look;-\r\n'
        "c;DB;Count;a, b\r\n",
        'Checkout, "v2"\n\n\tsurface\tid\tIntent\tdepends_on\tOwner\t\n'
        '\trest\ta\t"Log in,\nthen out"\n\t\t\t\n\tui\tb\tLook\n\tdb\tc\tCount\t"a\nb"\tme',
        'sep=,\nId, Surface, Intent, DependsOn\na, http, "Log in,\nthen out"\nb, UI, Look,,\nc, database, Count, a;b',
    ],
)
def test_a_sheet_as_people_save_it_gives_the_same_steps_in_the_same_order(repo, listed, content):
    repo.write(CSV, content)

    found = [(each["id"], each["surface"], each["after"], each["assertions"][0]["text"]) for each in listed()["cases"]]

    assert found == CLEAN


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (f'{HEADER}login,api,"Two\nlines"\nb,api,Go,logn', 4, "which is not a step. The nearest id is 'login'"),
        (f"{HEADER}a,api,Go,b\nb,api,Go,a", 2, "in a cycle: a -> b -> a"),
        (f"{HEADER}a,api,Go,a", 2, "in a cycle"),
        (f"{HEADER}a,api,Go\nb,api,Go\nc,api,Go,a,b", 4, "spills over"),
        ("Id,Surface,Intent,DependsOn\na,api,Go\nb,api,Go\nc,api,Go,a,b", 4, "more cells than the header"),
        ("Id;Surface;Intent;DependsOn;Expected\na;api;Go\nb;api;Go\nc;api;Go;a;b", 4, "spills over"),
        (f"{HEADER}a,api,Go\na,api,Go", 3, "used on line 2 too"),
        (f'{HEADER}a,api,"Go\nb,api,Go', 2, "Not valid CSV"),
        (f"{HEADER}a,api,", 2, "no Intent"),
        ("Id,Intent\na,Go", 1, "no column Surface"),
        ("Id,Surface,Intent,INTENT\na,api,Go,Go", 1, "given twice"),
        (HEADER, 1, "no step"),
        pytest.param(HEADER + "a,api,Go\n" * 1001, 1, "more than 1,000", id="long"),
    ],
)
def test_a_fault_is_named_with_its_line(repo, listed, content, line, message):
    repo.write(CSV, content)

    [problem] = listed()["problems"]

    assert (problem["file"], problem["line"], message in problem["message"]) == (CSV, line, True), problem


@pytest.mark.parametrize(
    ("service", "top", "named"),
    [
        ({"privileged": True}, {}, "privileged mode"),
        *(({key: "host"}, {}, f"'{key}'") for key in ("network_mode", "pid", "ipc", "userns_mode")),
        ({"devices": ["/dev/x"]}, {}, "'devices'"),
        ({"cap_add": ["SYS_ADMIN"]}, {}, "'cap_add'"),
        ({"security_opt": ["seccomp:unconfined"]}, {}, "'security_opt'"),
        ({"extends": {"file": "other.yaml"}}, {}, "'extends'"),
        *(
            ({"volumes": [f"{path}:/x"]}, {}, f"the mount {path} is")
            for path in ("/srv", "../", "~/x", "./out", "./.git")
        ),
        ({"volumes": [{"type": "bind", "source": "${NONE:-/srv}", "target": "/x"}]}, {}, "the mount /srv"),
        ({"env_file": "../env"}, {}, "the file ../env is refused"),
        ({"env_file": ".env"}, {}, ".env is missing"),
        ({"build": ".."}, {}, "the build context"),
        ({"build": "git@example.com:a/b"}, {}, "the build context"),
        ({"build": {"dockerfile": "../Dockerfile"}}, {}, "the Dockerfile"),
        ({"build": {"ssh": ["default"]}}, {}, "'ssh'"),
        ({"secrets": ["s"]}, {"secrets": {"s": {"environment": "KEY"}}}, "'environment' in the secret"),
        ({}, {"volumes": {"v": {"driver_opts": {"device": "/"}}}}, "'driver_opts'"),
        ({}, {"include": ["other.yaml"]}, "'include'"),
        ({"image": "${TAG:?}"}, {}, "the variable TAG"),
        ({"depends_on": ["web"]}, {}, "in a cycle"),
        ({"ports": [["80"]]}, {}, "the form that Compose"),
    ],
)
def test_what_reaches_outside_is_refused_by_name(repo, listed, service, top, named):
    repo.link("out", "..")
    repo.write("docker-compose.yml", yaml.safe_dump({"services": {"web": {"image": "nginx", **service}}, **top}))

    [step] = listed()["cases"]

    assert (named in step["gap"], step["gap"].startswith("docker-compose.yml:")) == (True, True), step["gap"]


def test_an_expected_count_is_no_spilt_id(repo, listed):
    repo.write(CSV, "Id,Surface,Intent,DependsOn,Expected Results\n1,api,Add,,\n2,api,Add,,\n3,redis,Count,1,2")

    assert listed()["cases"][2]["assertions"][0]["text"] == "Count (Expected: 2)"


def test_a_released_image_in_place_of_the_build_weakens_the_gate(repo, run):
    repo.write("docker-compose.yml", "services: {web: {build: .}}")
    base = repo.commit()
    repo.write("docker-compose.yml", "services: {web: {image: 'shop:1'}}")

    assert "runs less of the repository" in run("--base", base).reason


def test_what_is_harmless_is_let_through(repo, listed):
    web = {"image": "nginx", "ports": ["127.0.0.1:80:80", "53/udp"], "privileged": False, "restart": "always", "x-a": 1}
    tool = {"image": "tool", "profiles": ["debug"], "privileged": True}
    repo.write("deploy/test.yml", yaml.safe_dump({"version": "3", "services": {"web": web, "tool": tool}}))
    repo.write("docker-compose.yml", "[")
    repo.configure("[stack]\ncompose = 'deploy/test.yml'")

    assert listed()["problems"] == []


def test_a_step_brings_its_prerequisites_and_a_scenario_stays_in_one_shard(repo, cli):
    repo.write(CSV, f"{HEADER}a,api,Go\nb,api,Use ${{a.result.id}}\nc,api,Go")

    for flags, ids in ((["--only", "b"], "ab"), (["--shard", "1/3"], "abc")):
        assert [each["id"] for each in json.loads(cli("list", repo.path, "--json", *flags).out)["cases"]] == list(ids)


def test_without_an_engine_or_a_key_it_is_blocked(run, tmp_path):
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}

    assert {run(**options).verdict for options in ({}, {"keys": ()}, {"sandbox": "docker", "env": nowhere})} == {
        BLOCKED
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [(CSV, f"{HEADER}a,ios,Go"), (CSV, f"{HEADER}a,api,Rest"), ("docker-compose.yml", "services: {}")],
)
def test_a_step_that_is_changed_or_can_no_longer_run_weakens_the_gate(repo, run, name, content):
    base = repo.commit()
    repo.write(name, content)

    assert WEAKENED[1] in run("--base", base).verdict


def test_an_id_stays_text_in_the_graph(repo, run):
    repo.write(CSV, f'{HEADER}"x""]-->y[```<b>",api,Go')

    assert 's0["x#34;#93;--#62;y#91;#96;#96;#96;#60;b#62;<br>api: blocked"]' in run().text("summary.md")


@pytest.mark.shared
def test_forges_own_example_is_read(listed):
    [file] = SHARED.glob("corpus/forge/**/*.csv")

    assert [each["surface"] for each in listed(file)["cases"]] == ["api", "api", "mysql", "web"]
