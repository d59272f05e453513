import html
import itertools
import re
import shlex
import shutil

import pytest

from tests.support import FAILED, GREEN, INCOMPLETE, case


@pytest.fixture
def merge(cli, tmp_path):
    numbers = itertools.count(1)

    def call(*shards):
        folder = tmp_path / f"merged-{next(numbers)}"
        ran = cli("merge", *(getattr(shard, "folder", shard) for shard in shards), "--out", folder)
        ran.folder = folder
        return ran

    return call


@pytest.fixture
def shards(repo, run):
    repo.skill(*[case("Says hello", id=number) for number in range(5)])
    repo.backstop("true")
    repo.commit()
    return lambda count=3, *flags: [run("--shard", f"{n + 1}/{count}", *flags) for n in range(count)]


def test_shards_give_the_verdict_and_the_files_of_one_whole_run(repo, models, run, shards, merge):
    repo.skill(case("Says goodbye"), case("Says hello", id=2), at="skills/other")
    repo.check("There is a salutation")
    merged, calls = merge(*shards(3, "--baseline")), len(models.calls)
    whole = run("--baseline")
    assert (merged.code, merged.verdict, merged.reason, merged.outcomes) == (1, FAILED, whole.reason, whole.outcomes)
    assert len(models.calls) == 2 * calls
    files = [sorted(path.relative_to(ran.folder) for path in ran.folder.rglob("*")) for ran in (merged, whole)]
    assert files[0] == files[1]
    assert merged.text("summary.md").partition("\n---\n")[0] == whole.text("summary.md").partition("\n---\n")[0]
    assert f"in {calls} model calls" in merged.out


def test_more_shards_than_cases_and_a_folder_of_shards(shards, merge, tmp_path):
    for number, shard in enumerate(shards(7)):
        shutil.copytree(shard.folder, tmp_path / f"downloaded/{number}")
    merged = merge(tmp_path / "downloaded")
    assert (merged.code, merged.verdict, merged.reason) == (0, GREEN, "6 of 6 steps passed.")


def test_a_missing_doubled_or_damaged_shard_is_named(shards, merge, run, tmp_path):
    first, second, third = shards()
    shutil.copytree(second.folder, killed := tmp_path / "killed")
    (killed / "qa/semantic-eval-manifest.json").unlink()
    for given, said in (
        ([first, third], "Shard 2/3 is missing"),
        ([first, second, second, third], "Shard 2/3 is given twice"),
        ([first, killed, third], "the manifest is missing"),
        ([first, second, third, run()], "is not a shard"),
        ([tmp_path / "nothing"], "the manifest is missing"),
    ):
        merged = merge(*given)
        assert (merged.code, merged.verdict, said in merged.out) == (1, INCOMPLETE, True)


@pytest.mark.parametrize(
    ("change", "flags", "said"),
    [
        (lambda repo: repo.commit(), [], "the commit"),
        (lambda repo: repo.write("skills/greet/new.md", "Not committed."), [], "the files"),
        (lambda repo: None, ["--judge-model", "anthropic:other"], "the models"),
        (lambda repo: None, ["--healed", "green"], "the flags"),
        (lambda repo: None, ["--shard", "3/4"], "the number of shards"),
    ],
)
def test_a_foreign_shard_is_red(repo, run, shards, merge, change, flags, said):
    first, second, _ = shards()
    change(repo)
    merged = merge(first, second, run("--shard", "3/3", *flags))
    assert (merged.verdict, f"belongs to another run: it differs in {said}" in merged.out) == (INCOMPLETE, True)


@pytest.mark.parametrize("written", ["0/2", "3/2", "1", "a/b", "1/999"])
def test_a_malformed_shard_is_wrong_usage(run, written):
    assert run("--shard", written).code == 2


def test_names_that_an_artifact_refuses_are_stored_under_others_and_shown_as_they_were(repo, run, merge):
    odd = 'a:"<>|*?\\\r\nb'
    names = [f"{odd}.txt", f"{odd}/in.txt", "x:y", "x%3Ay", "100%", ":" * 200, ":" * 201, "\udcff"]
    lines = ["import pathlib", f"for number, name in enumerate({names!a}):", " file = pathlib.Path(name)"]
    lines += [" file.parent.mkdir(exist_ok=True)", " file.write_text(f'content {number}.')", "print('hello')"]
    repo.command_agent(shlex.join(["python3", "-c", "\n".join(lines)]), "[[backstop]]\nname = 'a:b'\nrun = 'true'")
    repo.skill(case("Says hello", id=odd), case("Says hello", id="c:d"), at="skills/e:f")
    repo.write("skills/e:f/SKILL.md", "---\ndescription: A test skill.\n---\n")
    repo.commit()
    models = ["--agent-model", "anthropic:llama3:8b", "--agent-model", "anthropic:llama3:70b"]
    shards = [run("--shard", f"{n}/2", *models) for n in (1, 2)]
    merged = merge(*shards)
    assert merged.verdict == GREEN
    for ran in (*shards, merged):
        paths = [str(path.relative_to(ran.folder)) for path in ran.folder.rglob("*")]
        assert not [path for path in paths if re.search('[":<>|*?\\\\\r\n\udcff]', path)]
    outputs = list(merged.folder.rglob("outputs"))
    assert [sum(path.is_file() for path in each.rglob("*")) for each in outputs] == [len(names)] * 4
    page = html.unescape(merged.text("report.html"))
    for shown in ("files/x:y", "files/x%3Ay", "files/100%", 'files/a:"<>|*?', *(f"content {n}." for n in range(8))):
        assert shown in page
