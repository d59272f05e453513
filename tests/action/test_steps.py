"""The action's own steps and scripts, with no engine: a stand-in for docker starts the runner as a process."""

import itertools
import json
import re
import shutil
import subprocess
import sys
import zlib

import pytest
import yaml

from tests.fakes import logins
from tests.fakes.clouds import FakeClouds
from tests.fakes.github import REPOSITORY, TOKEN
from tests.fakes.models import KEY
from tests.support import PROJECT, Ran, case, clean_env

ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
WORKFLOW = ".github/workflows/gate.yml"
# As in a container, the runner gets only the variables that are passed to it.
DOCKER = f"""#!/usr/bin/env bash
[[ $1 == run ]] || exec echo the-image
passed=("PATH=$PATH" "HOME=$HOME")
while [[ $1 != the-image ]]; do
  [[ $1 != --env || $2 == *=* ]] || passed+=("$2=${{!2}}")
  [[ $1 != --env=REQUESTS_CA_BUNDLE=* ]] || passed+=("REQUESTS_CA_BUNDLE=$SSL_CERT_FILE")
  shift
done
exec env -i "${{passed[@]}}" {sys.executable} -m mergejudge "${{@:2}}"
"""


def evaluate(expression, context):
    """As much of GitHub's expressions as the action uses."""
    source = re.sub(r"\b(?:inputs|steps|github)\.[\w.-]+", lambda name: repr(context.get(name[0], "")), expression)
    value = eval(source.replace("&&", "and").replace("||", "or"), {"always": lambda: True})
    return str(value).lower() if isinstance(value, bool) else value


def filled_in(values, context):
    return {
        name: re.sub(r"\$\{\{(.*?)\}\}", lambda found: evaluate(found[1], context), str(value))
        for name, value in values.items()
    }


def transfer(step, given, artifacts, run_id):
    """GitHub's artifact service. There is no cache service, as the merge queue cannot read a pull request's."""
    if "upload-artifact" in step["uses"]:
        shutil.copytree(given["path"], artifacts / str(run_id) / given["name"])
    elif "download-artifact" in step["uses"] and (found := artifacts / given["run-id"] / given["name"]).exists():
        shutil.copytree(found, given["path"], dirs_exist_ok=True)


@pytest.fixture
def action(repo, models, github, home, tmp_path):
    """Runs the gate's step as the commit's workflow has it."""
    (docker := home / "docker").write_text(DOCKER)
    docker.chmod(0o755)
    run_ids = itertools.count(1)

    def call(on, event, commit, variables=None):
        run_id = next(run_ids)
        folder = tmp_path / f"job-{run_id}"
        workspace = repo.shallow_clone(commit, folder / "workspace").path
        (folder / "event.json").write_text(json.dumps({"repository": {"default_branch": "main"}, **event}))
        [own] = yaml.safe_load((workspace / WORKFLOW).read_text())["jobs"]["gate"]["steps"]
        inputs = {"path": ".", "matrix": "null", "github-token": TOKEN, "anthropic-api-key": KEY, **own["with"]}
        context = {"github.event_name": on, "github.action_repository": "mergejudge/mergejudge"}
        context |= {f"inputs.{name}": value for name, value in inputs.items()}
        env = clean_env(home)
        env |= {
            "PATH": f"{home}:{env['PATH']}",
            "ANTHROPIC_BASE_URL": models.url,
            "RUNNER_TEMP": str(folder),
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(PROJECT),
            "GITHUB_API_URL": github.api_url,
            "GITHUB_SERVER_URL": github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/{WORKFLOW}@refs/heads/main",
            "GITHUB_JOB": "gate",
            "GITHUB_RUN_ID": str(run_id),
            "GITHUB_SHA": commit,
            "GITHUB_EVENT_NAME": on,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_WORKSPACE": str(workspace),
            "GITHUB_OUTPUT": str(folder / "outputs"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        }
        env |= variables or {}
        for step in ACTION["runs"]["steps"]:
            if evaluate(step.get("if", "always()"), context) == "false":
                continue
            if "uses" in step:
                transfer(step, filled_in(step["with"], context), tmp_path / "artifacts", run_id)
                continue
            (folder / "outputs").write_text("")
            done = subprocess.run(["bash", "-c", step["run"]], cwd=workspace, env=env | filled_in(step["env"], context))
            written = re.findall(r"([\w-]+)(?:=(.*)|<<(\w+)\n((?s:.*?))\n\3)\n", (folder / "outputs").read_text())
            context |= {f"steps.{step.get('id')}.outputs.{name}": line or text for name, line, _, text in written}
            context[f"steps.{step.get('id')}.outcome"] = "failure" if done.returncode else "success"
        return Ran(done.returncode, context["steps.publish.outputs.verdict"], "", folder)

    return call


def write_workflow(repo, **inputs):
    own = {"uses": "mergejudge/mergejudge@v1", "with": {"sandbox": "local", "repair": "false", "fix": "false"} | inputs}
    repo.write(WORKFLOW, yaml.safe_dump({"jobs": {"gate": {"steps": [own]}}}))


@pytest.fixture
def base(repo, github):
    repo.skill(case("Says hello", "Says world"))
    repo.backstop("true")
    write_workflow(repo)
    github.origin = repo
    return repo.commit()


@pytest.fixture
def propose(repo, github, base, action):
    def call():
        pull = github.add_pull(repo.commit(), base)
        merge = repo.merge(base, pull["head"]["sha"], "refs/pull/7/merge")
        return action("pull_request", {"pull_request": pull}, merge)

    return call


def test_the_run_gets_only_the_keys_directly_and_no_other_step_gets_them():
    keys = {"anthropic-api-key", "openai-api-key"}
    for step in ACTION["runs"]["steps"]:
        written = json.dumps(step)
        assert not re.search(r"\binputs\b(?!\.)", written), "all inputs at once would include the keys"
        used = set(re.findall(r"inputs\.([\w-]+)(?![\w-]| != '')", written))
        if step.get("run", "").endswith('run.sh"'):
            assert used == keys, "any other input must go through fetch"
        else:
            assert not used & keys


def test_a_pull_request_cannot_switch_off_its_own_gate(repo, github, propose):
    repo.skill(case("Says hello"))
    repo.backstop("false")
    write_workflow(repo, **{"fail-on": "never", "base": "HEAD", "shard": "2/2", "only": "greet/1"})
    ran = propose()
    assert (ran.code, ran.out, github.statuses[-1]["state"]) == (1, "RED", "failure")
    for shown in (
        "base branch's value of base, only, shard, fail-on",
        "an assertion of greet/1 was removed",
        "gate.yml",
    ):
        assert shown in github.ours[0]


def test_the_queue_takes_the_results_of_the_pull_requests_own_run(
    repo, models, github, base, propose, action, tmp_path
):
    repo.skill(case("Says hello", "Says world"), body="Greet very warmly.")
    assert propose().out == "GREEN"
    entries = list(tmp_path.glob("artifacts/1/*-results-*/*"))
    assert entries
    for entry, start in itertools.product(entries, range(64)):
        with pytest.raises(zlib.error):
            zlib.decompress(entry.read_bytes()[start:])

    models.calls.clear()
    models.agent = lambda call: "go away" if "very" in call.system else "hello world"
    ref = f"refs/heads/gh-readonly-queue/main/pr-7-{base}"
    queued = repo.merge(base, github.pulls[7]["head"]["sha"], ref, "Queued")
    event = {"merge_group": {"head_sha": queued, "head_ref": ref, "base_sha": base, "base_ref": "refs/heads/main"}}
    assert (action("merge_group", event, queued).code, models.calls) == (0, [])

    github.fail("GET", "check-runs", 403)
    ran = action("merge_group", event, queued)
    assert (ran.out, "its cases run again" in ran.text("summary")) == ("RED", True)


def test_the_pull_request_that_installs_the_gate_is_told_to_rerun_it(repo, github, action):
    repo.skill(case("Says hello"))
    base, github.origin = repo.commit(), repo
    repo.git("checkout", "-q", "-b", "topic")
    write_workflow(repo)
    pull = github.add_pull(repo.commit(), base)
    ran = action("pull_request", {"pull_request": pull}, repo.merge(base, pull["head"]["sha"], "refs/pull/7/merge"))
    assert ran.out == "YELLOW"
    assert re.search("/mergejudge accept.*Then re-run.*self-accept: true", github.ours[0], re.S)


def test_every_mistyped_input_is_named_before_anything_is_spent(repo, models, github, propose):
    wrong = {"max-cost": "five", "fail-on": "yelow", "sandbox": "dokcer", "checks-from-pr": "true", "trials": "0"}
    wrong |= {"merge": "yes", "no-cache": "1", "self-accept": "on", "repair": "no", "agent": "clade"}
    wrong |= {"judge-model": "sonnet", "concurrency": "many", "cache-size": "1GB", "pass-env": "A, B=c"}
    write_workflow(repo, **wrong, max_tokens="9", colour="red")
    ran = propose()
    assert (ran.code, ran.out, models.calls, github.statuses[-1]["state"]) == (1, "RED", [], "error")
    [comment] = github.ours
    assert set(re.findall(r"The input ([\w-]+) is wrong", comment)) == set(wrong)
    for shown in ("'five' is not a number", "no input max_tokens. Write max-tokens.", "no input colour. Remove it."):
        assert shown in comment


def test_a_wrong_input_on_the_base_blames_no_change_that_leaves_or_corrects_it(repo, github, action):
    repo.skill(case("Says hello"))
    write_workflow(repo, max_cost="1", healed="yelow")
    base, github.origin = repo.commit(), repo
    write_workflow(repo, max_cost="1", healed="yellow")
    pull = github.add_pull(repo.commit(), base)
    ran = action("pull_request", {"pull_request": pull}, repo.merge(base, pull["head"]["sha"], "refs/pull/7/merge"))
    assert ran.out == "YELLOW"
    assert re.search("An input was ignored.*no input max_cost. Write max-cost", github.ours[0])


def test_inputs_that_do_not_go_together_are_named(repo, github, action):
    repo.skill(case("Says hello"))
    write_workflow(repo, agent="claude", **{"agent-model": "openai:gpt-6.2-sol"})
    commit, github.origin = repo.commit(), repo
    ran = action("push", {"ref": "refs/heads/main"}, commit)
    assert (ran.out, "claude cannot run openai:gpt-6.2-sol" in ran.text("summary")) == ("RED", True)


@pytest.mark.parametrize(
    "login", ["anthropic by the job", "bedrock by a role", "vertex by the job", "azure by the job"]
)
def test_a_job_with_no_stored_key_logs_in_and_has_a_cap(repo, github, action, tmp_path, login):
    repo.skill(case("Says hello"))
    write_workflow(repo, **{"anthropic-api-key": "", "agent-model": logins.MODELS[login]})
    commit, github.origin = repo.commit(), repo
    (files := tmp_path / "credentials").mkdir()
    with FakeClouds() as clouds, logins.variables(login, clouds, files) as variables:
        ran = action("push", {"ref": "refs/heads/main"}, commit, variables)
    assert (ran.out, clouds.strays) == ("GREEN", [])
    assert re.search(r"The budget is \S*5\.", ran.text("summary"))


def test_a_path_that_is_no_folder_is_named(repo, github, action):
    write_workflow(repo, path="skils")
    commit, github.origin = repo.commit(), repo
    ran = action("push", {"ref": "refs/heads/main"}, commit)
    assert (ran.out, "The input path names no folder" in ran.text("summary")) == ("RED", True)
