"""Cases that differ only in their inputs, or not at all, are each compared with their own version on the base."""

import pytest

from tests.fakes.models import Say
from tests.support import FAILED, GAP, GREEN, IMAGE, WEAKENED, case

STEPS = "Id,Surface,Intent\na,cli,Add a mug\nb,cli,Check the total\nc,cli,Remove the mug\nd,cli,Check the total\n"


def reviewing(*sources):
    files = ([{"path": "main.py", "content": source}] for source in sources)
    return [case("Says hello", id=number, files=each) for number, each in enumerate(files, 1)]


def weakenings(ran):
    gaps = ran.json("qa/semantic-eval-manifest.json")["gaps"]
    return [gap for gap in gaps if gap["code"] == "RUBRIC_CHANGED"]


@pytest.fixture
def base(repo):
    repo.skill(*reviewing("a = 1", "b = 2", "c = 3"))
    return repo.commit()


def test_reordering_them_changes_nothing(repo, run, base):
    repo.skill(*reviewing("c = 3", "a = 1", "b = 2"))
    assert run("--base", base).verdict == GREEN


@pytest.mark.parametrize(
    ("sources", "reasons"),
    [
        (["a = 1", "pass", "c = 3"], ["the input main.py changed"]),
        (["a = 1", "a = 1", "c = 3"], ["the input main.py changed"]),
        (["a = 1", "c = 3"], ["the case greet/2 was removed"]),
        (["a = 1"], ["the case greet/2 was removed", "the case greet/3 was removed"]),
    ],
)
def test_each_edit_is_listed(repo, run, base, sources, reasons):
    repo.skill(*reviewing(*sources))
    ran = run("--base", base)
    assert (ran.verdict, [gap["reason"].partition(",")[0] for gap in weakenings(ran)]) == (WEAKENED, reasons)


def test_one_that_fails_on_the_base_too_is_tolerated(repo, run, models):
    repo.skill(*reviewing("a = 1", "b = 2"))
    repo.configure("[gate]\nmode = 'regression'\n[agent]\nkind = 'chat'")
    models.agent = lambda call: "no idea" if "b = 2" in call.prompt else "hello"
    assert run("--base", repo.commit(), "--all").outcomes == {"greet/1": "PASS", "greet/2": "TOLERATED"}


def test_an_exact_duplicate_of_a_task_may_go(repo, run):
    repo.skill(*reviewing("a = 1", "a = 1"))
    base = repo.commit()
    repo.skill(*reviewing("a = 1"))
    assert run("--base", base).verdict == GREEN


@pytest.mark.parametrize("removed", [["d"], ["b", "d"]])
def test_a_repeated_scenario_step_may_not(repo, run, removed):
    repo.write("compose.yaml", {"services": {"web": {"image": IMAGE}}})
    repo.write("qa/semantic-automation.csv", STEPS)
    base = repo.commit()
    repo.write("qa/semantic-automation.csv", "".join(row for row in STEPS.splitlines(True) if row[0] not in removed))
    assert [gap["reason"].split()[2] for gap in weakenings(run("--base", base))] == removed


def test_an_id_that_two_kinds_use_on_the_base_too_is_not_red(repo, run):
    repo.skill(case("Says hello", id="holds"), at="skills/check")
    repo.check("It says warmly")
    base = repo.commit()
    repo.write("README.md", "A change to the docs.")
    assert run("--base", base).verdict == GAP


def test_neither_they_nor_an_old_unreadable_file_keep_a_patch_from_being_offered(repo, run, models):
    repo.skill(*reviewing("a = 1", "b = 2"))
    repo.skill(at="skills/other")
    repo.write("skills/other/evals/evals.json", "{")
    repo.write("state.txt", "ready\n")
    repo.backstop("grep -q ready state.txt")
    base = repo.commit()
    repo.write("state.txt", "broken\n")
    fix = Say(tools=[("bash", {"command": "echo ready >state.txt"})])
    models.agent = lambda call: "Done." if call.tool_results else fix
    ran = run("--base", base, "--repair")
    assert (ran.verdict, "+ready" in ran.text("fix.patch")) == (FAILED, True)
