"""What fetch makes of the inputs of a step that the pull request edits."""

import json

import pytest
import yaml

from mergejudge.options.inputs import INPUTS

GATE = ".github/workflows/gate.yml"
CALLED = ".github/workflows/called.yml"


def step(inputs=None, **fields):
    return {"uses": "mergejudge/mergejudge@v1", "with": inputs or {}, **fields}


def workflow(*steps, **fields):
    return {GATE: {"jobs": {"gate": {"steps": list(steps), **fields}}}}


def with_matrix(*modes):
    include = [{"os": name, "mode": mode} for name, mode in zip("ab", modes, strict=False)]
    return workflow(step({"fail-on": "${{ matrix.mode }}"}), strategy={"matrix": {"include": include}})


def reusable(passed, default="yellow"):
    on = {"workflow_call": {"inputs": {"mode": {"default": default}}}}
    called = {"on": on, "jobs": {"gate": {"steps": [step({"fail-on": "${{ inputs.mode }}"})]}}}
    return {GATE: {"jobs": {"call": {"uses": f"./{CALLED}", "with": passed}}}, CALLED: called}


def composite(inputs):
    return {**workflow({"uses": "./ci/gate"}), "ci/gate/action.yml": {"runs": {"steps": [step(inputs)]}}}


def remote(inputs):
    return {GATE: {"jobs": {"call": {"uses": "acme/ci/.github/workflows/evals.yml@v1", "with": inputs}}}}


def computed(script):
    return workflow({"id": "mode", "run": script}, step({"fail-on": "${{ steps.mode.outputs.value }}"}))


def sharded(shard=None, merge=None):
    parts = {
        "strategy": {"matrix": {"n": ["1/2", "2/2"]}},
        "steps": [step({"shard": "${{ matrix.n }}", **(shard or {})})],
    }
    return {GATE: {"jobs": {"shard": parts, "gate": {"steps": [step({"merge": True, **(merge or {})})]}}}}


@pytest.fixture
def fetch(repo, github, job, tmp_path):
    """Returns the outputs. `inputs` are the values that GitHub gives to the head's step."""

    def commit(files):
        repo.commit()
        repo.git("rm", "-rq", "--ignore-unmatch", ".")
        for name, content in files.items():
            repo.write(name, yaml.safe_dump(content, sort_keys=False))
        return repo.commit()

    def call(before, after, inputs, matrix=None, on="pull_request", **env):
        base, head = commit(before), commit(after)
        github.origin = repo
        merge = repo.merge(base, head, "refs/pull/7/merge")
        event = {
            "pull_request": {"pull_request": github.add_pull(head, base)},
            "merge_group": {"merge_group": {"head_sha": merge, "base_sha": base}},
            "push": {"ref": "refs/heads/main", "before": base},
        }[on]
        env = {"GITHUB_SHA": merge, "GITHUB_JOB": "gate", **env}
        found = job(
            "fetch", tmp_path / "scratch", f"--matrix={json.dumps(matrix)}", on=on, event=event, inputs=inputs, **env
        ).outputs
        return found | {"base": "" if found["base"] == base else found["base"]}

    return call


def held(found):
    return {name: found[name] for name in found["loosened"].split()}


LOOSE = {
    "fail-on": "yellow\nnever",
    "healed": "green",
    "self-accept": "True",
    "base": "HEAD",
    "only": "greet/1",
    "tag": "easy",
    "shard": "1/9",
    "path": "docs",
    "check-dir": "docs",
    "backstop-result": "success",
    "backstop-junit": "old.xml",
    "trials": "1",
    "max-fix-attempts": "20",
    "judge-model": "openai:kind",
    "sandbox": "local",
    "max-cost": "0",
    "max-tokens": "1",
    "price": "openai:kind=9/9",
}
STRICT = {
    "fail-on": "yellow",
    "healed": "red",
    "all": "true",
    "fix": "false",
    "checks-from-pr": "gate",
    "trials": "5",
    "max-fix-attempts": "1",
    "max-cost": "$9",
    "only": "a/*\nb/*",
    "agent-model": "openai:a\nopenai:b",
}
MILD = STRICT | {
    "fail-on": "red",
    "healed": "",
    "all": "",
    "fix": "",
    "checks-from-pr": "advise",
    "trials": "4",
    "max-fix-attempts": "2",
    "max-cost": "8.5",
    "only": "a/*",
    "agent-model": "openai:b",
}
FOLDERS = {"eval_checks/a.yaml": {}, "docs/a.yaml": {}}


@pytest.mark.parametrize("on", ["pull_request", "merge_group"])
def test_an_input_that_is_added_has_its_default(fetch, on):
    found = fetch(workflow(step()) | FOLDERS, workflow(step(LOOSE)) | FOLDERS, LOOSE, on=on)
    assert held(found) == dict.fromkeys(LOOSE, "")


def test_an_input_that_is_loosened_has_the_bases_value(fetch):
    assert held(fetch(workflow(step(STRICT)), workflow(step(MILD)), MILD)) == STRICT


@pytest.mark.parametrize(
    ("before", "inputs", "on"),
    [
        (workflow(step(MILD)), STRICT, "pull_request"),
        (workflow(step(LOOSE), name="Old"), LOOSE, "pull_request"),
        (workflow({"run": "make test"}), LOOSE, "pull_request"),
        (workflow(step()), LOOSE, "push"),
        (
            workflow(step({"agent-model": "openai:a"})),
            {"agent-model": "openai:b", "price": "openai:b=1/1"},
            "pull_request",
        ),
    ],
    ids=["stricter", "unchanged", "installed", "merged", "another model"],
)
def test_these_inputs_apply_at_once(fetch, before, inputs, on):
    found = fetch(before, workflow(step(inputs)) | FOLDERS, inputs, on=on)
    assert ({name: found[name] for name in inputs}, found["loosened"]) == (inputs, "")


NEVER = {"fail-on": "never"}
VARIABLE = {"fail-on": "${{ vars.MODE }}"}
FROM_ENV = step({"fail-on": "${{ env.MODE }}"})
ON_PUSH = step(NEVER, **{"if": "github.event_name == 'push'"})
NIGHTLY = {".github/workflows/nightly.yml": workflow(step(NEVER))[GATE]}


@pytest.mark.parametrize(
    ("before", "after", "more", "fail_on"),
    [
        (workflow(step()), workflow(step(VARIABLE)), {}, ""),
        (workflow(step(VARIABLE)), workflow(step(NEVER)), {}, ""),
        (workflow(step(VARIABLE)), workflow(step(VARIABLE), name="New"), {}, "never"),
        (workflow(FROM_ENV, env={"MODE": "red"}), workflow(FROM_ENV, env={"MODE": "never"}), {}, "red"),
        (computed("echo value=red"), computed("echo value=never"), {}, ""),
        (reusable({"mode": "red"}), reusable({"mode": "never"}), {}, "red"),
        (reusable({}), reusable({}, "never"), {}, "yellow"),
        (workflow(step(NEVER)), reusable({"mode": "never"}), {}, "never"),
        (composite({}), composite(NEVER), {}, ""),
        (remote({"fail-on": "red"}), remote(NEVER), {}, "red"),
        (remote({}), remote({"trials": 3}), {}, "never"),
        ({".github/workflows/old.yml": workflow(step())[GATE]}, workflow(step(NEVER)), {}, ""),
        (workflow(step()), workflow(step(NEVER | {"name": "new"})), {"name": "new"}, ""),
        (workflow(step()), workflow(step(), step(NEVER | {"name": "new"})), {"name": "new"}, "never"),
        (workflow(step()), workflow(step(), step(NEVER)), {}, ""),
        (workflow(ON_PUSH, step()), workflow(ON_PUSH, step(NEVER)), {}, ""),
        (workflow(step()) | NIGHTLY, workflow(step(NEVER)) | NIGHTLY, {}, ""),
        (workflow(step()), workflow({"uses": "acme/copy@v1", "with": NEVER}), {}, ""),
        (sharded(), sharded(merge=NEVER), {"merge": "true"}, ""),
    ],
)
def test_the_bases_value_is_found_however_the_workflow_is_written(fetch, before, after, more, fail_on):
    assert fetch(before, after, NEVER | more)["fail-on"] == fail_on


@pytest.mark.parametrize(("os", "fail_on"), [("a", "never"), ("b", "red")])
def test_each_job_of_a_matrix_has_its_own_value_on_the_base(fetch, os, fail_on):
    found = fetch(with_matrix("never", "red"), with_matrix("never", "never"), NEVER, {"os": os, "mode": "never"})
    assert found["fail-on"] == fail_on


@pytest.mark.parametrize("env", [{}, {"GITHUB_WORKFLOW_REF": ""}])
def test_a_gate_can_be_split_into_shards_but_they_are_no_looser(fetch, env):
    inputs = NEVER | {"shard": "2/2"}
    found = fetch(workflow(step()), sharded(NEVER), inputs, {"n": "2/2"}, GITHUB_JOB="shard", **env)
    assert (found["shard"], held(found)) == ("2/2", {"fail-on": ""})


def test_a_folder_that_the_change_moves_is_followed(fetch):
    before = workflow(step({"path": "old", "check-dir": "a"})) | {"old/a/check.yaml": {}}
    inputs = {"path": "new", "check-dir": "b"}
    found = fetch(before, workflow(step(inputs)) | {"new/b/check.yaml": {}}, inputs)
    assert (found["root"].endswith("/new"), found["check-dir"], found["loosened"]) == (True, "b", "")


@pytest.mark.parametrize(
    ("files", "action", "is_refused"),
    [
        (workflow(step({"max_cost": 1})), "mergejudge/mergejudge", True),
        (composite({"max_cost": 1}), "mergejudge/mergejudge", True),
        (sharded({"max_cost": 1}), "mergejudge/mergejudge", True),
        (workflow(step({"Max-Cost": 1})), "mergejudge/mergejudge", False),
        (workflow(step({"max_cost": 1})), "acme/used-by-that-action", False),
        (remote({"max_cost": 1}), "mergejudge/mergejudge", False),
    ],
)
def test_only_a_name_given_to_our_own_action_is_misspelt(repo, github, job, tmp_path, files, action, is_refused):
    base, github.origin = repo.commit(), repo
    for name, content in files.items():
        repo.write(name, yaml.safe_dump(content))
    head = github.add_pull(repo.commit(), base)["head"]["sha"]
    fetched = job("fetch", tmp_path / "scratch", GITHUB_SHA=head, GITHUB_JOB="gate", ACTION_REPOSITORY=action)
    assert (fetched.code, "Write max-cost" in fetched.out) == (2 * is_refused, is_refused)


@pytest.mark.parametrize(("base", "head", "loosens"), [("50", "", True), ("", "50", False), ("", "1", True)])
def test_no_cap_on_money_is_the_default_cap(base, head, loosens):
    assert INPUTS["max-cost"].is_weakened(base, head) is loosens
