import io
import tarfile

from mergejudge.sandbox.archive import unpack


def test_no_name_in_an_archive_leads_outside():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in ("workspace/../../x", "/etc/x", "../x", "workspace/" + "n" * 300, "workspace/ok"):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
        hard_link = tarfile.TarInfo("workspace/hard")
        hard_link.type, hard_link.linkname = tarfile.LNKTYPE, "/etc/passwd"
        tar.addfile(hard_link)
    found = unpack([archive.getvalue()], 100)
    assert found.files == {"ok": b""}
    assert len(found.left_out) == 5
