"""A small application and its dataset. The application asks the fake model, or decides by itself."""

import json

TEAMS = ("billing", "shipping")
EQUALS = '{ type = "equals", value = "{{ label }}" }'
OFFLINE = """\
BROKEN = ()


def answer(row):
    team, number = row["text"].split()
    return "other" if int(number) in BROKEN else team
"""
# The standard library starts much faster than an SDK.
ASKING = """\
import json, os, urllib.request


def answer(row):
    messages = [{"role": "system", "content": open("prompt.txt").read()}]
    messages += row.get("messages") or [{"role": "user", "content": row["text"]}]
    body = json.dumps({"model": "gpt-4.1", "messages": messages}).encode()
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""
MODEL = ("--app-model", "openai:gpt-4.1")


def table(rows=40, start=0):
    lines = (f"{TEAMS[n % 2]} {n},{TEAMS[n % 2]},{'urgent' if n < 10 else ''}" for n in range(start, rows))
    return "\n".join(["text,label,tags", *lines, ""])


def configure(repo, more="", target='python = "app:answer"', assertions=EQUALS, data="tickets.csv", columns=("text",)):
    keys = f'data = "{data}"\ninput = {json.dumps(columns)}\n{target}\nassertions = [{assertions}]\nworkers = 2'
    repo.configure(f"[suites.tickets]\n{keys}\n{more}")


def project(repo, more="", app=OFFLINE, **settings):
    repo.write("app.py", app)
    repo.write("prompt.txt", "Name the team.")
    repo.write("tickets.csv", table())
    configure(repo, more, **settings)


def breaks(repo, *numbers):
    repo.write("app.py", OFFLINE.replace("()\n", f"{list(numbers)}\n", 1))


def step(ran):
    return ran.steps["suite/tickets"]


def rows(ran):
    return [json.loads(line) for line in ran.text("suites/tickets/rows.jsonl").splitlines()]
