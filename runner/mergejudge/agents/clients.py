"""The clients that scenario steps use (curl, psql, a browser and others), and the image that has them."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from mergejudge.core.config import Config
from mergejudge.llm.model import Tool
from mergejudge.sandbox.stack import Build

Arguments = Mapping[str, str]


@dataclass(frozen=True)
class Client:
    tool: Tool
    packages: Mapping[str, str]  # a program -> the Debian package that has it
    command: Callable[[Arguments], list[str]] | None = None  # it runs in the step's folder
    stdin: str = ""  # the name of the argument that goes to its stdin


def _curl(given: Arguments) -> list[str]:
    method = ["--head"] if given["method"].upper() == "HEAD" else ["--request", given["method"].upper()]
    headers = [word for line in given["headers"].splitlines() if ":" in line for word in ("--header", line.strip())]
    body = ["--data-binary", "@-"] if given["body"] else []
    return [
        *("curl", "--silent", "--show-error", "--include", "--globoff", "--compressed", "--proto", "=http,https"),
        *("--cookie", "cookies", "--cookie-jar", "cookies", "--max-time", "30", *method, *headers),
        *body,
        *("--url", given["url"]),
    ]


def _login(given: Arguments, *flags: str) -> list[str]:
    host, _, port = given["host"].partition(":")
    return [
        f"{flag}={value}"
        for flag, value in zip(flags, (host, port, given["user"], given["database"]), strict=True)
        if value
    ]


def _kcat(given: Arguments) -> list[str]:
    command = ["kcat", "-b", given["broker"]]
    if not given["topic"]:
        return [*command, "-L"]
    mode = ["-P"] if given["messages"] else ["-C", "-e", "-J"]
    return [*command, "-t", given["topic"], *mode]


_HOST = {"host": "HOST or HOST:PORT."}
_SQL = {**_HOST, "user": "", "password": "", "database": "", "sql": "One or more statements."}
_HTTP = Client(
    Tool(
        "http",
        "Send one request. Cookies are kept, and a redirect is not followed.",
        {"method": "", "url": "", "headers": 'One "Name: value" a line, or empty.', "body": "Or empty."},
    ),
    {"curl": "curl"},
    _curl,
    "body",
)
BROWSER = Tool(
    "browser",
    "Act in Chromium. Each action returns the page's accessibility tree. Cookies and local storage are kept.",
    {
        "action": "open, click, fill, select, check, uncheck, hover, press, wait, look or screenshot.",
        "target": 'The URL to open, or a Playwright selector such as role=button[name="Pay"]. Else empty.',
        "text": "What to fill in, select or press. Else empty.",
    },
)
SHELL = Tool(
    "shell",
    "Run a command.",
    {"command": "", "service": "The one to run it in. Empty: beside the services, in a copy of the repository."},
)
CLIENTS = {
    "api": _HTTP,
    "es": _HTTP,
    "web": Client(BROWSER, {"chromium": "chromium", "pip": "python3-pip"}),
    "cli": Client(SHELL, {}),
    "mysql": Client(
        Tool("mysql", "Run SQL in MySQL or MariaDB.", _SQL),
        {"mariadb": "mariadb-client"},
        lambda given: [
            *("env", f"MYSQL_PWD={given['password']}", "mariadb", "--table", "--default-character-set=utf8mb4"),
            *("--skip-ssl-verify-server-cert", *_login(given, "--host", "--port", "--user", "--database")),
        ],
        "sql",
    ),
    "postgres": Client(
        Tool("postgres", "Run SQL in PostgreSQL.", _SQL),
        {"psql": "postgresql-client"},
        lambda given: [
            *("env", f"PGPASSWORD={given['password']}", "psql", "--no-password", "--set=ON_ERROR_STOP=1"),
            *_login(given, "--host", "--port", "--username", "--dbname"),
        ],
        "sql",
    ),
    "redis": Client(
        Tool(
            "redis", "Run Redis commands.", {"url": "redis://[:PASSWORD@]HOST[:PORT][/DB]", "commands": "One a line."}
        ),
        {"redis-cli": "redis-tools"},
        lambda given: ["redis-cli", "--no-auth-warning", "--no-raw", "-u", given["url"]],
        "commands",
    ),
    "kafka": Client(
        Tool(
            "kafka",
            "Send messages, read a whole topic, or list the topics.",
            {"broker": "HOST:PORT.", "topic": "Empty to list them.", "messages": "One a line. Empty to read."},
        ),
        {"kcat": "kcat"},
        _kcat,
        "messages",
    ),
}


def own_client(surface: str, command: str) -> Client:
    tool = Tool("drive", f"Act on {surface} with the program `{command}`.", {"input": "What it reads on stdin."})
    return Client(tool, {}, lambda _: ["bash", "-c", f'cd "$WORKSPACE"\n{command}'], "input")


def drivers_image(clients: Iterable[Client], config: Config) -> Build:
    """The configured image, plus any of the clients that it does not have yet."""
    packages = sorted({pair for client in clients for pair in client.packages.items()})
    script = [
        "set -e; export DEBIAN_FRONTEND=noninteractive PIP_BREAK_SYSTEM_PACKAGES=1; lacking=",
        *(f'command -v {program} || lacking="$lacking {package}"' for program, package in packages),
        '[ -z "$lacking" ] || { apt-get update -qq; apt-get install -qqy --no-install-recommends $lacking; }',
    ]
    if ("chromium", "chromium") in packages:
        script.append("python3 -c 'import playwright' || pip install --quiet 'playwright>=1.49,<2'")
    script.append(config.stack.setup or "")
    command = json.dumps(["bash", "-c", "\n".join(script)])
    dockerfile = f"ARG BASE\nFROM $BASE\nUSER root\nRUN {command}\n"
    return Build(dockerfile, args={"BASE": config.stack.image or config.sandbox.image})
