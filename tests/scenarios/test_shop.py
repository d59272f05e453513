"""The example, with real servers and a real browser. Only the models are scripted."""

import json
import re
import shutil

import pytest

from tests.fakes.models import Say, results
from tests.support import BLOCKED, FAILED, GREEN, IMAGE, PROJECT

pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("stacks"), pytest.mark.usefixtures("nothing_left")]


def http(path, body=None):
    request = {"method": "POST" if body else "GET", "url": f"http://shop:8000{path}"}
    return "http", request | {"headers": "Content-Type: application/json", "body": json.dumps(body) if body else ""}


def browser(action, target):
    return "browser", {"action": action, "target": target, "text": ""}


def redis(command):
    return lambda intent, _: (
        "redis",
        {"url": "redis://cache", "commands": f"{command} {re.search(r'cart:[a-z]+', intent)[0]}"},
    )


def order_row(intent, _):
    sql = f"SELECT * FROM orders WHERE id = {re.search('id ([0-9]+)', intent)[1]}"
    return "mysql", {"host": "db", "user": "shop", "password": "shop", "database": "shop", "sql": sql}


STEPS = {
    "/api/login": [http("/api/login", {"name": "ada"}), '"customer":"ada"'],
    "/api/cart": [http("/api/cart", {"item": "mug", "count": 2}), '"mug":2'],
    "Read the hash": [redis("HGETALL"), '"mug".*"2"'],
    "front page": [
        browser("open", "http://shop:8000/"),
        browser("click", "role=button"),
        lambda _, seen: ("keep", {"name": "order", "value": re.search(r"order (\d+)", seen[-1])[1]}),
        r"Pay 24\.00.*Thank you",
    ],
    "table orders": [order_row, r"ada +\| +2400"],
    "See whether": [redis("EXISTS"), r"\(integer\) 0"],
    "without logging in": [http("/"), "401 UNAUTHORIZED"],
}


@pytest.fixture
def shop(repo, servers, drive):
    shutil.copytree(PROJECT / "examples/web-shop", repo.path, dirs_exist_ok=True)
    repo.write(".env", f"PYTHON_IMAGE={IMAGE}\nMARIADB_IMAGE={servers}\nREDIS_IMAGE={servers}\n")
    repo.configure(f"[sandbox]\nimage = '{servers}'")
    drive(STEPS)
    return repo


def test_it_is_green_as_it_is(shop, models, run, nothing_left):
    ran = run(sandbox="docker", timeout=600)

    assert (ran.verdict, len(ran.steps), nothing_left()) == (GREEN, 7, []), ran.out
    assert (ran.steps["pay"]["surface"], ran.steps["pay"]["result"]["values"]) == ("web", {"order": "1001"})
    assert [kind for call in models.judge_calls for kind, _ in call.attached] == ["image/png"] * 2
    assert not [call for call in models.judge_calls if "ACCOUNT" in call.sent]
    assert "POST /checkout" in ran.text("scenarios/main/run-1/logs/shop.log")


@pytest.mark.slow
def test_a_planted_bug_is_red_at_its_step_and_a_patch_is_proven_on_a_rebuilt_stack(shop, models, run, nothing_left):
    shop.write("shop.py", (shop.path / "shop.py").read_text().replace("] * count", "]"))
    driver, judge, fix = (
        models.agent,
        models.judge,
        Say(tools=[("bash", {"command": "sed -i 's/S.item./& * count/' shop.py"})]),
    )
    models.agent = lambda call: ("Done." if call.tool_results else fix) if call.repairing else driver(call)
    models.judge = lambda call: results(("pass", "diff --git")) if call.reviewing else judge(call)

    ran = run("--repair", sandbox="docker", timeout=600)

    assert (ran.verdict, ran.reason, nothing_left()) == (FAILED, "1 of 7 steps failed: pay.", []), ran.out
    assert {id_: step["blockedBy"] for id_, step in ran.steps.items() if "blockedBy" in step} == {
        "order": ["pay"],
        "emptied": ["pay"],
    }
    assert "POST /checkout" in next(call.prompt for call in models.calls if call.repairing), "the service's log"
    assert "* count" in ran.text("fix.patch")
    assert ran.text("repair/patch-1/proof/qa/semantic-eval-run.log").count('"PASS"') == 7
    assert 'flowchart LR\n  s0["pay<br>web: failed"]:::failed' in ran.text("summary.md")
    assert "It blocks order, emptied." in ran.text("summary.md")


def test_a_missing_image_is_yellow(shop, models, run):
    shop.write(".env", f"{(shop.path / '.env').read_text()}REDIS_IMAGE={models.url.removeprefix('http://')}/none\n")

    ran = run(sandbox="docker")

    assert (ran.verdict, "could not get the image" in ran.reason, models.calls) == (BLOCKED, True, [])
