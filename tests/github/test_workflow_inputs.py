import pytest
import yaml

from mergejudge.guard.workflow_inputs import literal_inputs


@pytest.mark.parametrize(
    ("job", "inputs"),
    [
        ("{steps: [{uses: actions/checkout@v7, with: {path: a}}]}", None),
        ("{steps: [{uses: openai/codex-action@v1, with: {openai-api-key: k, prompt: p}}]}", None),
        ("{steps: [{uses: MergeJudge/mergejudge@v1}]}", {}),
        ("{steps: [{uses: acme/copy@v1, with: {openai-api-key: '${{ secrets.K }}'}}]}", {"openai-api-key": None}),
        ("{steps: [{uses: a/mergejudge@v1, with: {Agent: chat, trials: 05}}]}", {"agent": "chat", "trials": "05"}),
        (
            "{env: {M: x}, steps: [{uses: a/mergejudge@v1, with: {agent-model: 'o:${{env.M}}'}}]}",
            {"agent-model": "o:x"},
        ),
        (
            "{strategy: {matrix: {m: [a, b], include: [{k: chat}]}}, steps: [{uses: a/mergejudge@v1, "
            "with: {agent: '${{ matrix.k }}', agent-model: '${{ matrix.m }}'}}]}",
            {"agent": "chat", "agent-model": None},
        ),
        ("[", None),
    ],
)
def test_the_literal_inputs_of_the_gates_step(job, inputs):
    assert literal_inputs(f"on: pull_request\njobs:\n  gate: {job}") == inputs


def test_the_job_chooses_among_several_gates():
    jobs = {name: {"steps": [{"uses": "a/mergejudge@v1", "with": {"agent": name}}]} for name in ("chat", "codex")}
    text = yaml.safe_dump({"jobs": jobs})
    assert (literal_inputs(text, "codex"), literal_inputs(text)) == ({"agent": "codex"}, {"agent": None})
