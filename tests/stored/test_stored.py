"""What users stored with an earlier release opens, whole. version-1 was written by ac95dc5, against the fake models."""

import json
import tomllib
from pathlib import Path

import pytest

from mergejudge.core.config import load_config
from mergejudge.results.folder import read_run

STORED = Path(__file__).parent
RUNS = sorted(path.parent for path in STORED.glob("version-*/*/verdict.json"))
EXIT_CODES = {"GREEN": 0, "RED": 1, "YELLOW": 3}


def each(paths):
    return [pytest.param(path, id=f"{path.parent.name}-{path.stem}") for path in paths]


def lost(stored, read, path=""):
    """The places where what was read lacks, or differs from, what was stored."""
    if isinstance(stored, dict) and isinstance(read, dict):
        return [place for key in stored for place in lost(stored[key], read.get(key, ...), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        return [place for n, pair in enumerate(zip(stored, read, strict=True)) for place in lost(*pair, f"{path}[{n}]")]
    return [] if stored == read else [path]


def test_there_is_a_run_of_every_colour():
    assert {json.loads((run / "verdict.json").read_text())["verdict"] for run in RUNS} == set(EXIT_CODES)


@pytest.mark.parametrize("run", each(RUNS))
def test_a_run_folder_has_the_verdict_that_it_had(cli, run):
    stored, ran = json.loads((run / "verdict.json").read_text()), cli("verdict", run, "--json")
    del stored["reason"]  # our own words, which may improve
    assert (ran.code, lost(stored, json.loads(ran.out))) == (EXIT_CODES[stored["verdict"]], [])


@pytest.mark.parametrize("run", each(RUNS))
def test_no_field_of_a_run_folder_is_lost(run):
    read = read_run(run)
    manifest = json.loads((run / "qa/semantic-eval-manifest.json").read_text())
    lines = map(json.loads, (run / "qa/semantic-eval-run.log").read_text().splitlines())
    steps = {step.id: step.model_dump(mode="json") for step in read.steps}
    assert lost(manifest, read.manifest.model_dump(mode="json")) == []
    assert lost({line["stepId"]: line for line in lines}, steps) == []


@pytest.mark.parametrize("run", each(RUNS))
def test_a_run_folders_report_shows_every_step_with_its_files(cli, run, tmp_path):
    assert cli("report", run, "--out", tmp_path / "report.html").code == 0
    page = (tmp_path / "report.html").read_text()
    assert [step.id for step in read_run(run).steps if step.id not in page] == []
    assert "files are missing" not in page


@pytest.mark.parametrize("version", each(STORED.glob("version-*")))
def test_shards_are_merged(cli, version, tmp_path):
    assert cli("merge", *version.glob("shard-*"), "--out", tmp_path / "whole").code == 0
    assert [step.id for step in read_run(tmp_path / "whole").steps] == ["greet/1", "greet/2"]


@pytest.mark.parametrize("file", each(sorted(STORED.glob("version-*/*.toml"))))
def test_a_configuration_keeps_every_setting(repo, file):
    repo.configure(file.read_text())
    stored = tomllib.loads(file.read_text().replace('"reports/"', '"reports"'))  # paths are normalised
    assert lost(stored, load_config(repo.path).model_dump(mode="json")) == []
