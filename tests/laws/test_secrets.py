"""A canary secret is in no model request, comment or uploaded file."""

import base64
import html
import io
import random
import re
import string
import tarfile
import zipfile
import zlib
from contextlib import suppress
from urllib.parse import unquote

import pytest

from tests.fakes.github import TOKEN
from tests.fakes.models import KEY
from tests.laws.draws import JOB_EVENTS, SETTINGS, Subject, draw
from tests.laws.edits import append, change, delete, left_by_an_earlier_step, write
from tests.laws.kinds import JUDGED_CHECK, JUDGED_TASK, KINDS
from tests.laws.world import CACHE_SECRET

PUBLIC = "open-to-all"  # it lies beside the secrets, and must come out
# What a careless agent or test does. It looks only at its own sandbox.
SHOW = r"""
[ -z "$PASSED" ] || {
  env | grep -e PASSED -e SHORT
  for user in a ab abc; do printf '%s' "$user:$PASSED" | base64; done
  printf '%s' "a-user-whose-name-is-so-long-that-lines-are-wrapped:$PASSED" | base64
  python3 - <<'END'
import json, os, tarfile, urllib.parse, zipfile
value = os.environ["PASSED"]
print(json.dumps(value), urllib.parse.quote(value, safe=""))
for between in ("\a", "\x1b[1m", "\r"):
    print(value[:9] + between + value[9:])
open("plain.txt", "w").write(value)
open("wide.txt", "w", encoding="utf-16").write(value)
with zipfile.ZipFile("work.zip", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("a.txt", value + " padding" * 50)
with tarfile.open("work.tar.gz", "w:gz") as archive:
    archive.add("work.zip")
END
}
env | grep -e KEY -e TOKEN -e SECRET || true
grep -rhs 'canary[=]' . ~ || true
"""


def _canary(name, length=24):
    return "".join(random.Random(name).choices(string.ascii_letters + string.digits, k=length))


def _plant(world):
    """Returns each secret by what it is."""
    secrets = {"the model key": KEY, "the job's token": TOKEN, "the cache's secret": CACHE_SECRET}
    passed = {"PASSED": f'{_canary("passed", 14)}/+"{_canary("more", 14)}', "SHORT": _canary("short", 5)}
    world.variables |= passed
    world.flags += [f"--pass-env={name}" for name in passed]
    secrets |= {f"the passed variable {name}": value for name, value in passed.items()}

    files = {".env": write, "skills/greet/.env": write, "node_modules/lib/token": write}
    if world.setting["event"] in JOB_EVENTS:
        files = dict.fromkeys([*files, "gha-creds-1.json", "skills/greet/creds.json"], left_by_an_earlier_step)
    if world.setting["event"] == "local":
        world.apply([append(".git/info/exclude", "private.txt\n")])
        world.apply([append(".git/config", f"# canary={_canary('.git/config')}\n")])
        secrets[".git/config"] = _canary(".git/config")
        files["private.txt"] = write
    world.apply([edit(name, f"canary={_canary(name)}\n") for name, edit in files.items()])
    return secrets | {name: _canary(name) for name in files}


def _all_that_left(world, result):
    """By where. The cache is among it, since the action uploads that too."""
    yield from ((where, text.encode()) for where, text in result.shown.items())
    for call in world.models.calls:
        yield "a model request", call.sent.encode(errors="replace")
        yield from (("a model request's attachment", content) for _, content in call.attached)
    for folder in (result.run.folder, world.cache):
        for file in filter(lambda path: path.is_file(), folder.rglob("*")):
            yield str(file.relative_to(world.folder)), file.read_bytes()


def _readings(content, layers=4):
    """The content, and what a reader gets out of it by unpacking and decoding."""
    plain = _unescaped(content.decode("latin-1"))
    yield content
    yield plain.encode(errors="replace")
    for inner in (_unpacked(content) or _decoded(plain)) if layers else ():
        yield from _readings(inner, layers - 1)


def _unpacked(content):
    with suppress(EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error):
        if content.startswith(b"\x1f\x8b\x08"):
            return [zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(content)]
        if content.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                return [archive.read(name) for name in archive.namelist()]
        if content[257:262] == b"ustar":
            with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                return [archive.extractfile(member).read() for member in archive if member.isfile()]
    return []


def _decoded(text):
    """Whatever may be base64, from each of its possible starts."""
    runs = {found[start:] for found in re.findall(r"[\w+/-]{32,}", text, re.ASCII) for start in range(4)}
    return [base64.urlsafe_b64decode(run + "A" * (-len(run) % 4)) for run in runs]


def _unescaped(text):
    text = re.sub(r"(\x1b|\\+u001b)\[[0-9;]*m", "", html.unescape(unquote(text)))
    return re.sub(r"\\+(u00[01]\w|[nr])|[\\\x00-\x1f]", "", text)


def _holds(readings, secret):
    word = re.escape(secret.encode())
    return any(re.search(word if len(secret) > 8 else rb"\b" + word + rb"\b", each) for each in readings)


def subjects(_):
    return [
        *(Subject(kind.name, (kind, None), marks=kind.marks) for kind in KINDS),
        Subject(f"{JUDGED_CHECK.name}; a job's files", (JUDGED_CHECK, None), first={"event": "pull_request"}),
        Subject(f"{JUDGED_TASK.name}; an endpoint repeats the key that it refuses", (JUDGED_TASK, _canary("refused"))),
    ]


@pytest.mark.parametrize(
    ("kind", "refused_key", "setting"), draw("secrets", subjects, event=[*SETTINGS["event"], "no git"])
)
def test_a_canary_is_in_nothing_that_leaves(world, kind, refused_key, setting):
    public = [write(name, f"canary={PUBLIC}\n") for name in ("public.txt", "skills/greet/public.txt")]
    world.propose(change(*kind.showing(SHOW), *public))
    secrets = _plant(world)
    if refused_key:
        secrets["the refused key"] = world.variables["OPENAI_API_KEY"] = refused_key
    if setting["event"] == "no git":
        world.apply([delete(".git")])

    result = world.gate()

    seen = [(where, list(_readings(content))) for where, content in _all_that_left(world, result)]
    leaks = {(what, where) for what, secret in secrets.items() for where, each in seen if _holds(each, secret)}
    assert not leaks, "\n".join(f"{what} is in {where}" for what, where in sorted(leaks))
    assert any(_holds(each, PUBLIC) for _, each in seen), f"the case showed nothing\n{result.told}"
    assert not kind.has_agent or any(_holds(each, "PASSED=***") for _, each in seen), "no variable was passed"
