"""What a kind of case gets by being registered, with no other edit."""

import json
from functools import partial

import pytest

from mergejudge.run.registry import KINDS
from tests.fakes.models import Say
from tests.run.example_kind import Smoke
from tests.support import FAILED, GREEN, INCOMPLETE, WEAKENED


class Forgetful(Smoke):
    async def run(self, cases, change, services):
        await super().run(cases[1:], change, services)


def register(kind=Smoke):
    KINDS.append(kind())


@pytest.fixture
def smoke(repo, run):
    repo.write("smoke.txt", "touch shared\ntest -e shared\ngrep -q ready state.txt\n")
    repo.write("state.txt", "ready\n")
    return partial(run, prepare=register)


def test_its_cases_are_listed_and_run_in_one_batch(smoke, cli, repo):
    listed = json.loads(cli("list", repo.path, "--json", prepare=register).out)
    assert [(each["id"], each["kind"]) for each in listed["cases"]] == [(f"smoke/{n}", "smoke") for n in (1, 2, 3)]
    ran = smoke()
    assert (ran.verdict, set(ran.outcomes.values())) == (GREEN, {"PASS"})
    assert list(smoke("--only", "smoke/3").outcomes) == ["smoke/3"]


def test_a_failure_is_reported_and_repaired_without_editing_the_case(smoke, repo, models):
    repo.write("state.txt", "broken\n")
    models.agent = lambda call: "Done." if call.tool_results else Say(tools=[("bash", {"command": command})])

    command = "echo ready >state.txt"
    ran = smoke("--repair")
    assert (ran.verdict, ran.outcomes["smoke/3"]) == (FAILED, "FAIL")
    assert all("smoke/3" in ran.text(report) for report in ("summary.md", "report.html", "junit.xml"))
    assert "+ready" in ran.text("fix.patch")

    command = "sed -i s/ready/broken/ smoke.txt; echo true >>smoke.txt"
    assert not (smoke("--repair").folder / "fix.patch").exists()


def test_removing_a_case_weakens_the_gate_and_reordering_does_not(smoke, repo):
    base = repo.commit()
    repo.write("smoke.txt", "grep -q ready state.txt\ntouch shared\ntest -e shared\n")
    assert smoke("--base", base).verdict == GREEN
    repo.write("smoke.txt", "touch shared\ntest -e shared\n")
    assert smoke("--base", base).verdict == WEAKENED


def test_changing_a_field_of_its_own_weakens_the_gate(smoke, repo):
    base = repo.commit()
    repo.write("state.txt", "broken\n")
    repo.write("smoke.txt", "touch shared\ntest -e shared\n!grep -q ready state.txt\n")
    assert smoke("--base", base).verdict == WEAKENED


def test_its_batch_stays_in_one_shard(smoke, cli):
    shards = [smoke("--shard", f"{index}/2") for index in (1, 2)]
    assert [len(each.outcomes) for each in shards] == [3, 1]
    assert cli("merge", *(each.folder for each in shards)).code == 0


def test_a_case_that_it_forgets_is_never_green(smoke, repo):
    repo.write("smoke.txt", "true\ntrue\n")
    assert smoke(prepare=partial(register, Forgetful)).verdict == INCOMPLETE
