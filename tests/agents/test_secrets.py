import base64
import bz2
import gzip
import io
import json
import lzma
import sys
import tarfile
import zipfile
import zlib
from urllib.parse import quote

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mergejudge.core.masking import WITHHELD, Mask, packed
from mergejudge.core.text import printable, shorten
from mergejudge.sandbox.base import MAX_OUTPUT, Capture
from mergejudge.scenarios.steps import LOG_TAIL_CHARS, tails
from tests.fakes.models import Say
from tests.support import FAILED, GREEN, case

SECRET = "tok_Zx9?~Qé&>>Lm4-Vb7Kp2"
PIN = "q7Zk2"
mask = Mask(passed=[SECRET, PIN])


@pytest.mark.parametrize(
    ("passed", "printed"),
    [
        ("wJal/K7M+bP x&CY=", "wJal/K7M%2BbP%20x%26CY%3D"),
        ("wJal/K7M+bP x&CY=", "wJal%2FK7M%2BbP+x%26CY%3D"),
        ("wJal/K7M+bP x&CY=", "wJal\\/K7M+bP x&CY="),
        ("wJal/K7M+bP x&CY=", "wJal/K7M+bP x&amp;CY="),
        ("postgres://app:hunter%402@db/shop", "hunter@2"),
        ('{"type": "service_account", "private_key": "MIIEvQIBAD\\nANBgkqhkiG"}', "MIIEvQIBAD\nANBgkqhkiG"),
    ],
)
def test_other_spellings_and_the_secret_part_of_a_credential_are_masked(passed, printed):
    assert Mask(passed=[passed])(f"service_account: {printed}.") == "service_account: ***."


def zipped(content, name="inner", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def tarred(content):
    member = tarfile.TarInfo("inner")
    member.size = len(content)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def document(content):
    """In runs of four characters, as a word processor may leave it."""
    text, made = content.decode(), docx.Document()
    paragraph = made.add_paragraph()
    for at in range(0, len(text), 4):
        paragraph.add_run(text[at : at + 4])
    made.save(packed := io.BytesIO())
    return packed.getvalue()


PACKINGS = {
    "zip": zipped,
    "stored-zip": lambda content: zipped(content, method=zipfile.ZIP_STORED),
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "tar": tarred,
    "zip-in-tar-gz": lambda content: gzip.compress(tarred(zipped(content))),
    "docx": document,
    "utf-16": lambda content: content.decode().encode("utf-16"),
    "pdf": lambda content: b"%PDF-1.4\nstream\n" + zlib.compress(content) + b"\nendstream\n",
}


def everything_in(*folders):
    return [path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("secret", [SECRET, PIN])
def test_base64_is_masked_wherever_the_secret_starts(encode, secret):
    for before in range(60):
        encoded = encode(f"{'u' * before}:{secret}:rest".encode()).decode()
        for text in (encoded, json.dumps(encoded), quote(encoded.replace("\n", ""), safe="")):
            assert mask(text).count("***") == 1, text
            assert len(text) - len(mask(text).replace("***", "")) >= len(secret) * 4 // 3 - 1


@given(st.sampled_from([SECRET, PIN]), st.data())
def test_what_a_report_drops_cannot_hide_a_secret(secret, data):
    dropped = [char for char in map(chr, range(0x2100)) if not printable(char) and char != "\x1b"]
    codes = st.lists(st.sampled_from([*dropped, "\x1b[1;31m", "\x1b[K"]), max_size=2).map("".join)
    split = "".join(data.draw(codes) + char for char in secret)

    assert printable(mask(f"before {split}\nafter")) == "before ***\nafter"


def test_a_short_value_is_masked_as_a_whole_word_only():
    text = f"PIN={PIN}; x{PIN} {PIN}9 a%3A{PIN} \\n{PIN}"
    assert mask(text) == f"PIN=***; x{PIN} {PIN}9 a%3A*** \\n***"


def test_a_placeholder_for_a_key_is_no_secret():
    assert Mask(keys=["test"])("1 test failed") == "1 test failed"


@pytest.mark.parametrize("kept", range(4, len(SECRET) - 3))
def test_a_secret_that_is_cut_in_two_is_masked_on_both_sides(kept):
    filler = "." * (LOG_TAIL_CHARS - kept)
    assert mask(shorten(f"is {SECRET}", kept + 4)) == "is ***…"
    assert mask(tails({"web": SECRET + filler})) == {"web": f"…***{filler}"}


def test_a_secret_at_the_edge_of_what_a_capture_drops_is_masked():
    capture, filler = Capture(), "." * (MAX_OUTPUT // 2 - 11)
    capture.add(f"{filler}{SECRET} and {SECRET}{filler}".encode())

    assert mask(capture.text()).strip(".").replace("\ufffd", "") == "***\n[33 bytes left out]\n***"


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packed_file_is_withheld_only_if_it_holds_a_secret(packing):
    pack = PACKINGS[packing]
    assert [mask(pack(f"It is {secret}.".encode())) for secret in (SECRET, PIN)] == [WITHHELD] * 2
    clean = pack(b"Nothing of note.")
    assert Mask(passed=[SECRET, "main", "2006", "ustar"])(clean) == clean


def test_an_archive_that_cannot_be_searched_is_withheld_if_an_agent_knew_a_secret(monkeypatch):
    monkeypatch.setattr(packed, "MAX_UNPACKED_BYTES", 1000)
    deep = b"x"
    for _ in range(packed.MAX_DEPTH + 1):
        deep = gzip.compress(deep)
    for content in (zipped(SECRET * 9)[:-30], gzip.compress(b"x" * 1001), deep):
        assert (mask(content), Mask(keys=[SECRET])(content)) == (WITHHELD, content)


def test_files_with_a_secret_reach_no_run_folder_cache_or_judge(repo, run, models, home):
    repo.skill(case("file_exists: out.zip", "contains_text: notes.txt:It is"), case("Says hello", id=2))
    repo.write(
        "skills/greet/make.py",
        "import docx, os, zipfile\n"
        "text = 'It is ' + os.environ['MINE']\n"
        "with zipfile.ZipFile('out.zip', 'w', zipfile.ZIP_DEFLATED) as z: z.writestr('a', text)\n"
        "with zipfile.ZipFile('clean.zip', 'w', zipfile.ZIP_DEFLATED) as z: z.writestr('a', 'b')\n"
        "made = docx.Document(); made.add_paragraph(text + ' in Word'); made.save('out.docx')\n"
        "open('notes.txt', 'w').write(text); open('out.pdf', 'w').write('%PDF-1.4 ' + text); print('hello')\n",
    )
    repo.command_agent(f'{sys.executable} "$MERGEJUDGE_SKILL_DIR/make.py"')

    ran = run("--cache", "--pass-env", "MINE", env={"MINE": "my-own-secret"})

    outputs = ran.folder / "skills/greet/iteration-1/eval-1/with_skill/outputs"
    assert (ran.verdict, sorted(path.name for path in outputs.iterdir())) == (GREEN, ["clean.zip", "notes.txt"])
    for report in (ran.out, ran.text("summary.md"), ran.text("report.html")):
        assert "Left out of the run folder" in report
        assert "out.zip" in report
    judged, _ = models.judge_calls
    assert ("It is *** in Word" in judged.work, judged.attached) == (True, [])
    assert len(list((home / ".cache/mergejudge").glob(f"*/{'?' * 32}"))) == 1, "the judge's grade, and no work"


@pytest.mark.parametrize("value", ["1", "true", "pass", "greet", "hello", "PASS", "quote", "RED"])
def test_a_short_passed_value_changes_no_result(repo, run, value):
    contains, lacks = ({"type": kind, "value": value} for kind in ("contains", "not_contains"))
    repo.skill(case("Says hello", contains), case(lacks, id=2))
    repo.command_agent('echo "hello $MINE"')

    for _ in ("fresh", "from the cache"):
        ran = run("--cache", "--no-fix", "--pass-env", "MINE", env={"MINE": value})

        assert (ran.verdict, ran.outcomes) == (FAILED, {"greet/1": "PASS", "greet/2": "FAIL"})
        assert ran.task_file("with_skill/grading.json")["summary"]["passed"] == 2


def test_a_short_passed_value_is_in_nothing_that_is_saved_shown_or_sent(repo, run, models):
    repo.skill(case("Says goodbye", {"type": "not_regex", "pattern": "pin: .*", "path": "out"}))
    work = Say(tools=[("bash", {"command": 'echo "pin: $MINE" | tee out "$MINE.txt"; echo "$MINE"'})])
    models.agent = lambda call: call.tool_results[0] if call.tool_results else work

    ran = run("--pass-env", "MINE", env={"MINE": PIN})

    saved = b"".join(everything_in(ran.folder)).decode() + str(list(ran.folder.rglob("*")))
    assert (ran.verdict, "pin: ***" in saved) == (FAILED, True)
    assert PIN not in "".join([saved, ran.out, *(call.sent for call in models.calls)])


def test_a_relayed_request_keeps_its_shape():
    def request(text):
        return {"messages": [{"role": "user", "content": [{"type": "text", "text": text}]}]}

    assert Mask(passed=["user", "text"])(request("user")) == request("***")


def test_a_refused_binary_patch_is_saved_without_its_compressed_content(repo, run, models):
    repo.backstop("test -f blob")
    work = Say(tools=[("bash", {"command": "printf '\\0%s' \"$MINE\" > blob"})])
    models.agent = lambda call: "Done." if call.tool_results else work

    ran = run("--repair", "--pass-env", "MINE", env={"MINE": SECRET})

    assert "Binary files differ" in ran.text("repair/patch-1/tried.diff")
    assert not [content for content in everything_in(ran.folder) if b"GIT binary patch" in content]
