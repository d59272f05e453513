import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mergejudge.results.verdict import decide
from tests.support import BLOCKED, FAILED, GAP, GREEN, HEALED, INCOMPLETE, case

HEADER = "# semantic-eval-run 2026-01-01T00:00:00Z\ntask_id=T-1\ndriver=web dry_run=False\n\n"
DIALECTS = [("id", "status"), ("stepId", "status"), ("stepId", "outcome")]
GOOD = ["PASS", "PASSED", "TOLERATED"]
BAD = ["FAIL", "FAILED", "ERROR", "CODE_BUG", "BLOCKED_DEPENDENCY", "CONTEXT_GAP", "SKIPPED", "VALIDATED", "OK?", None]


def log_of(states, dialect=DIALECTS[2]):
    return "".join(json.dumps({dialect[0]: f"s{n}", dialect[1]: state}) + "\n" for n, state in enumerate(states))


def verdict(manifest, log):
    found = decide(json.dumps(manifest).encode(), log.encode())
    return (found.colour, *found.codes)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("outcome", "states", "expected"),
    [
        ("pass", ["PASS", "PASSED", "TOLERATED"], GREEN),
        ("pass", ["PASS", "CONTEXT_GAP"], GAP),
        ("pass", ["PASS", "BLOCKED_DEPENDENCY"], BLOCKED),
        ("pass", ["PASS", "SKIPPED"], ("YELLOW", "SKIPPED")),
        ("pass", ["FAILED", "BLOCKED_DEPENDENCY"], INCOMPLETE),
        ("pass", ["SKIPPED"], INCOMPLETE),
        ("pass", ["VALIDATED"], INCOMPLETE),
        ("pass", ["PASS", "FINE"], INCOMPLETE),
        ("pass", [], INCOMPLETE),
        ("fail", ["PASS", "FAIL"], FAILED),
        ("fail", ["ERROR", "BLOCKED_DEPENDENCY"], FAILED),
        ("fail", ["CODE_BUG"], FAILED),
        ("fail", ["PASS", "BLOCKED_DEPENDENCY"], BLOCKED),
        ("fail", ["CONTEXT_GAP"], INCOMPLETE),
        ("fail", ["PASS"], INCOMPLETE),
        ("yellow", ["FAIL"], INCOMPLETE),
        ("yellow", ["PASS"], GAP),
        ("RED_INFRA", ["PASS"], BLOCKED),
        ("green", ["PASS"], INCOMPLETE),
        (None, ["PASS"], INCOMPLETE),
    ],
)
def test_the_table(outcome, states, expected, dialect):
    assert verdict({"outcome": outcome, "step_count": len(states)}, HEADER + log_of(states, dialect)) == expected


@pytest.mark.parametrize(
    ("claims", "log"),
    [
        pytest.param({"driver": "noop"}, "", id="noop-driver"),
        pytest.param({"dry_run": True}, "", id="dry-run"),
        pytest.param({}, "driver=noop dry_run=False\n", id="noop-in-the-header"),
        pytest.param({}, "driver=web dry_run=True\n", id="dry-run-in-the-header"),
        pytest.param({}, '{"stepId": "cut", "outco', id="a-line-cut-off"),
        pytest.param({}, '12:00 {"id": "x", "status": "FAILED"}', id="a-line-behind-a-prefix"),
        pytest.param({}, '{"id": "x", "status": "FAILED", "status": "PASSED"}', id="a-repeated-key"),
        pytest.param({}, '{"id": "x", "status": "FAILED", "outcome": "PASS"}', id="two-states"),
        pytest.param({}, log_of(["PASS"]), id="a-repeated-step"),
        pytest.param({"planned": ["s0", "s1"]}, "", id="an-absent-step"),
        pytest.param({"planned": []}, "", id="an-unplanned-step"),
        pytest.param({"step_count": 2}, "", id="step-count"),
        pytest.param({"passed": 0}, "", id="passed-count"),
        pytest.param({"failed": 1}, "", id="failed-count"),
        pytest.param({"skipped": 1}, "", id="skipped-count"),
        pytest.param({"log_sha256": hashlib.sha256().hexdigest()}, "", id="digest"),
        pytest.param({"kind": "mergejudge"}, "", id="ours-without-a-digest"),
        pytest.param({"schema_version": 2}, "", id="a-later-format"),
    ],
)
def test_evidence_that_disagrees_with_itself_is_red(claims, log):
    assert verdict({"outcome": "pass", **claims}, log_of(["PASS"]) + log) == INCOMPLETE


def test_a_gap_in_the_manifest_withholds_green():
    assert verdict({"outcome": "pass", "gaps": [{"code": "HEALED", "reason": "r"}]}, log_of(["PASS"])) == HEALED


def test_the_command_reads_forges_folder(repo, cli):
    repo.write("qa/semantic-eval-manifest.json", {"kind": "semantic-csv-eval", "outcome": "fail", "failed": 1})
    skipped = '{"id": "b", "status": "SKIPPED", "reason": "dependency_not_passed"}'
    repo.write("qa/semantic-eval-run.log", (HEADER + log_of(["PASSED"]) + skipped).replace("\n", "\r\n"))
    for folder in (repo.path, repo.path / "qa"):
        ran = cli("verdict", folder)
        assert ran.code == 3
        assert "YELLOW: dependencies unresolved — not a product code failure" in ran.out
    assert cli("verdict", repo.path / "nowhere").code == 1


def test_the_command_repeats_a_runs_verdict_and_notices_an_edited_log(repo, run, cli):
    repo.skill(case("Says hello"))
    ran = run()
    assert json.loads(cli("verdict", ran.folder, "--json").out) == ran.json("verdict.json")
    log = ran.folder / "qa/semantic-eval-run.log"
    log.write_text(log.read_text().replace("Says hello", "Says anything"))
    assert cli("verdict", ran.folder).code == 1


@pytest.mark.parametrize(
    ("fields", "code"),
    [({"setting": {}}, 1), ({"driver_options": {"setting": "fast"}}, 0), ({"note": 'see "setting": below'}, 0)],
)
def test_only_our_own_manifest_must_have_details(repo, cli, fields, code):
    repo.write("qa/semantic-eval-manifest.json", {"outcome": "pass", **fields})
    repo.write("qa/semantic-eval-run.log", log_of(["PASS"]))
    assert cli("verdict", repo.path).code == code


values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 5) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
)
manifests = st.fixed_dictionaries(
    {"outcome": st.sampled_from(["pass", "pass", "fail", "yellow", "red_infra"])},
    optional={"passed": st.integers(0, 3), "driver": values, "commit": values, "anything": values},
)
states = st.lists(st.sampled_from(GOOD * 4 + BAD), max_size=5)


@given(manifests, states, st.sampled_from(BAD), st.sampled_from(DIALECTS), st.randoms())
def test_no_evidence_holding_a_failure_block_or_gap_is_green(manifest, others, bad, dialect, random):
    others.insert(random.randint(0, len(others)), bad)
    assert verdict(manifest, log_of(others, dialect))[0] != "GREEN"


@given(manifests, states, st.sampled_from(DIALECTS), st.randoms())
def test_a_verdict_never_changes_with_repetition_order_or_dialect(manifest, steps, dialect, random):
    evidence = json.dumps(manifest).encode(), log_of(steps).encode()
    assert decide(*evidence) == decide(*evidence)
    lines = log_of(steps, dialect).splitlines(keepends=True)
    random.shuffle(lines)
    assert set(verdict(manifest, HEADER + "".join(lines))) == set(verdict(manifest, log_of(steps)))


@given(st.none() | st.binary() | values.map(lambda value: json.dumps(value).encode()), st.none() | st.binary())
def test_any_bytes_get_a_verdict_and_it_is_red(manifest, log):
    assert decide(manifest, log).colour == decide(b'{"outcome": "pass"}', log).colour == "RED"


@given(st.data())
def test_a_log_with_a_digest_that_is_cut_anywhere_is_red(data):
    log = log_of(["PASS"] * 3)
    manifest = {"outcome": "pass", "log_sha256": hashlib.sha256(log.encode()).hexdigest()}
    assert verdict(manifest, log) == GREEN
    assert verdict(manifest, log[: data.draw(st.integers(0, len(log) - 1))]) == INCOMPLETE
