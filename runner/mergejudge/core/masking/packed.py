"""Extracts the text from archives, Office files and PDFs, so that it can be searched for secrets."""

import html
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import IO

from mergejudge.core.text import media_type

MAX_UNPACKED_BYTES = 100_000_000
MAX_MEMBERS = 10_000
MAX_DEPTH = 5

_ZIP = b"PK\x03\x04"
_COMPRESSORS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\xfd7zXZ\0": "lzma"}
_NOT_OPENED = (b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd")  # 7-Zip, RAR and Zstandard
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_TAG = re.compile(r"<[^<>]*>")


class Unsearchable(Exception):
    """An archive that is damaged, encrypted, too large or of a kind that we cannot open."""


def is_plain_text(content: bytes) -> bool:
    is_packed = content.startswith((_ZIP, *_NOT_OPENED, *_UTF_16)) or _compressor(content)
    return not (is_packed or b"\0" in content or media_type(content))


class Unpacker:
    """Unpacks one file. The limits apply to the total of everything inside it."""

    def __init__(self) -> None:
        self._bytes_left = MAX_UNPACKED_BYTES
        self._members_left = MAX_MEMBERS

    def texts(self, content: bytes, depth: int = 0) -> Iterator[tuple[str, bool]]:
        """Yields each text, and whether it is prose. In markup or binary data, a short secret can match by chance."""
        text = content.decode("utf-16" if content.startswith(_UTF_16) else "utf-8", errors="replace")
        if depth and text.lstrip("\ufeff").startswith("<?xml"):
            yield text, False
            # An office file puts tags between words, and within a word where its format changes.
            yield from ((html.unescape(_TAG.sub(glue, text)), True) for glue in (" ", ""))
            return
        yield text, is_plain_text(content) or ("\ufffd" not in text and not _is_tar(content))
        for member in self._opened(content):
            if depth == MAX_DEPTH:
                raise Unsearchable
            yield from self.texts(member, depth + 1)

    def _opened(self, content: bytes) -> Iterator[bytes]:
        try:
            yield from self._members(content)
        except Exception as error:  # each library has errors of its own, and many for a damaged file
            raise Unsearchable from error

    def _members(self, content: bytes) -> Iterator[bytes]:
        import tarfile
        import zipfile

        if content.startswith(_NOT_OPENED):
            raise Unsearchable
        if compressor := _compressor(content):
            yield self._read(import_module(compressor).open(io.BytesIO(content)))
        elif _is_tar(content):
            with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
                files = (tar.extractfile(each) for each in tar if each.isfile())
                yield from (self._read(file) for file in files if file)
        elif content.startswith(b"%PDF-"):
            yield from self._pdf_streams(content)
        elif content.startswith(_ZIP) or zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                yield from (self._read(archive.open(each)) for each in archive.infolist())

    def _pdf_streams(self, content: bytes) -> Iterator[bytes]:
        for stream in re.split(rb"(?<!end)stream\r?\n", content)[1:]:
            with suppress(zlib.error):
                yield self._counted(zlib.decompressobj().decompress(stream, self._bytes_left + 1))

    def _read(self, file: IO[bytes]) -> bytes:
        with file:
            return self._counted(file.read(self._bytes_left + 1))

    def _counted(self, member: bytes) -> bytes:
        self._bytes_left -= len(member)
        self._members_left -= 1
        if self._bytes_left < 0 or self._members_left < 0:
            raise Unsearchable
        return member


def _compressor(content: bytes) -> str | None:
    """Names the module that can decompress the content, if any."""
    return next((name for signature, name in _COMPRESSORS.items() if re.match(signature, content)), None)


def _is_tar(content: bytes) -> bool:
    return content[257:263] in (b"ustar\0", b"ustar ") and b"\0" in content[:257]
