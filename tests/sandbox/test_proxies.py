"""Whatever has a network gets the proxy, and never its password."""

import base64
import json
import socket
import socketserver
import threading
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support import GREEN, IMAGE, case

PASSWORD, WRITTEN = "dummy/proxy@pass", "dummy%2Fproxy%40pass"
LOGIN = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
FETCH = "python3 -c 'import urllib.request as r; print(r.urlopen(\"http://index.test/simple\").read().decode())'"
ECHO = 'echo "[${HTTP_PROXY:-}|${https_proxy:-}|${no_proxy:-}]"'


@pytest.fixture
def proxy():
    """It answers every request itself, and echoes what is sent through a tunnel."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            request, *lines = iter(lambda: self.rfile.readline().decode().strip(), "")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            server.seen.append((request.rpartition(" ")[0], headers.get("proxy-authorization")))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.wfile.write(self.rfile.readline() if request.startswith("CONNECT") else b"from the proxy")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.place = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield server
        server.shutdown()


def variables(url):
    return {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}


def output(ran):
    return next(ran.folder.glob("backstop/*/output.log")).read_text()


@pytest.mark.parametrize("login", ["", f"me:{WRITTEN}@", f"me:{PASSWORD}@"])
def test_set_up_and_tests_go_through_the_proxy_without_its_password(repo, run, proxy, sandbox, login):
    repo.backstop(f"{FETCH}; env | rev", f"setup = {json.dumps(FETCH)}")

    ran = run(env=variables(f"http://{login}{proxy.place}"), sandbox=sandbox)

    assert (ran.verdict, proxy.seen) == (GREEN, [("GET http://index.test/simple", LOGIN if login else None)] * 2)
    assert ("from the proxy" in output(ran), "dummy"[::-1] in output(ran)) == (True, False)


def test_a_tunnel_is_opened_only_with_the_forwarders_own_password(repo, run, proxy):
    repo.write(
        "knock.py",
        """
import base64, os, socket, urllib.parse
url = urllib.parse.urlsplit(os.environ["https_proxy"])
for password in ("guess", url.password):
    login = base64.b64encode(f"{url.username}:{password}".encode())
    with socket.create_connection((url.hostname, url.port)) as line:
        line.sendall(b"CONNECT index.test:443 HTTP/1.1\\r\\nproxy-authorization: Basic " + login + b"\\r\\n\\r\\n")
        answer = line.makefile()
        status, *_ = iter(answer.readline, "\\n")
        print(status.split()[1])
        if "200" in status:
            line.sendall(b"hello\\n")
            print(answer.read())
""",
    )
    repo.backstop("python3 knock.py")
    ran = run(env=variables(f"me:{WRITTEN}@{proxy.place}"))
    assert (output(ran).split(), proxy.seen) == (["407", "200", "hello"], [("CONNECT index.test:443", LOGIN)])


def test_the_password_is_masked(repo, run, proxy):
    repo.backstop(f"echo {PASSWORD} {WRITTEN}")
    assert output(run(env=variables(f"http://me:{WRITTEN}@{proxy.place}"))) == "*** ***"


def test_an_agent_has_the_proxy_only_with_a_network_and_its_set_up_always(repo, run, proxy):
    given = f"[http://{proxy.place}|http://{proxy.place}|127.0.0.1,localhost,::1]"
    repo.skill(case(f"contains_text: now:{given}"), at="online")
    repo.skill(case(f"contains_text: then:{given}", "contains_text: now:[||]"), at="offline")
    settings = f"[sandbox]\nsetup = '{ECHO} >~/then'\n[skills.online]\nnetwork = true"
    repo.command_agent(f"{ECHO} >now; cp ~/then .", settings)
    assert run(env=variables(f"http://{proxy.place}")).verdict == GREEN


def test_another_proxy_costs_no_model_call(repo, run, models, proxy):
    repo.skill(case("Says hello"))
    run("--cache", env=variables(f"http://me:{WRITTEN}@{proxy.place}"))
    calls = len(models.calls)
    assert (run("--cache", env=variables(f"http://{proxy.place}")).verdict, len(models.calls)) == (GREEN, calls)


@pytest.mark.parametrize(
    ("url", "flags", "given"),
    [
        ("http://proxy.test:3128/", [], "http://proxy.test:3128"),
        (f"http://me:{WRITTEN}@proxy.test:3128", ["--untrusted"], "http://proxy.test:3128"),
        (f"socks5://me:{WRITTEN}@proxy.test:1080", [], "socks5://proxy.test:1080"),
        ("http://{place}", ["--untrusted"], None),
        ("http://[", [], None),
    ],
)
def test_a_build_gets_the_proxy_as_arguments(build, fake_engine, proxy, url, flags, given):
    env = {"https_proxy": url.format(place=proxy.place), "NO_PROXY": "127.0.0.1"}
    build("FROM a", *flags, env=env, args={"HTTPS_PROXY": "${HTTPS_PROXY:-}"})
    built = fake_engine.builds[0]
    assert (built.args.get("https_proxy"), built.args["HTTPS_PROXY"] or None) == (given, given)
    assert "proxy" not in built.dockerfile.lower()


def test_a_container_reaches_a_proxy_on_loopback_at_the_bridge(build, fake_engine, proxy):
    fake_engine.gateway, refuse = "127.0.0.2", fake_engine.handle

    def fetch_while_building(path, query, *rest):
        if path == "/build":
            url = urlsplit(json.loads(query["buildargs"])["http_proxy"])
            login = base64.b64encode(f"{url.username}:{url.password}".encode())
            with socket.create_connection((url.hostname, url.port)) as line:
                line.sendall(b"GET http://index.test/ HTTP/1.1\r\nProxy-Authorization: Basic %s\r\n\r\n" % login)
                line.recv(100)
        return refuse(path, query, *rest)

    fake_engine.handle = fetch_while_building
    build("FROM a", env=variables(f"http://{proxy.place}"))

    assert proxy.seen == [("GET http://index.test/", None)] * len(fake_engine.builds)
    assert urlsplit(fake_engine.builds[0].args["http_proxy"]).hostname == "127.0.0.2"


@pytest.mark.engine
@pytest.mark.xdist_group("stacks")
def test_a_build_has_the_proxy_and_its_service_does_not(repo, run, proxy):
    keep = "ARG http_proxy\nARG TARGETARCH\nENV http_proxy=$http_proxy ARCH=$TARGETARCH"
    start = 'CMD echo "started with [$http_proxy] on [${ARCH:+its platform}]"; exit 3'
    unused = f"FROM {IMAGE} AS test\nRUN false"
    repo.write("Dockerfile", f"{unused}\nFROM --platform=$BUILDPLATFORM {IMAGE}\n{keep}\nRUN {FETCH}\n{start}")
    repo.write("compose.yaml", yaml.safe_dump({"services": {"web": {"build": "."}}}))
    repo.write("qa/semantic-automation.csv", "Id,Surface,Intent\none,cli,Look")
    repo.configure(f"[stack]\nimage = '{IMAGE}'")

    ran = run(env=variables(f"http://me:{WRITTEN}@{proxy.place}"), sandbox="docker", timeout=600)

    assert proxy.seen == [("GET http://index.test/simple", LOGIN)], ran.out
    assert "started with [] on [its platform]" in ran.text("scenarios/main/run-1/logs/web.log")
