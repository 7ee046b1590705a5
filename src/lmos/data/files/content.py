"""The bytes of a file or of standard input, unpacked. The first bytes tell the format, since a pipe has no name."""

import bz2
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from lmos.data.files.limits import check_bytes
from lmos.errors import InputError

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def content_of(path: Path | None) -> bytes:
    """The unpacked bytes of a file, or of standard input for None."""
    if path is None:
        content = _drained(sys.stdin.buffer)
    else:
        check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            content = _drained(file)
    for magic, unpacker in _UNPACKERS.items():
        if content.startswith(magic):
            content = _drained(unpacker(io.BytesIO(content)))
            break
    if content[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            member = tar.extractfile(_only([member.name for member in tar if member.isfile()]))
            return _drained(member) if member else b""
    if content.startswith(_ZIP):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
            if {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist()):  # workbooks are archives too
                return archive.read(_only([member.filename for member in archive.infolist() if not member.is_dir()]))
    return content


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and (content.endswith(b"PAR1") or content[4:5] == b"\x15")


def _drained(file: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while block := file.read(1 << 24):
        check_bytes(content.tell() + len(block))
        content.write(block)
    return content.getvalue()


def _only(members: list[str]) -> str:
    files = [name for name in members if not PurePosixPath(name).name.startswith(".")]  # macOS adds hidden files
    if len(files) != 1:
        raise InputError(f"It is an archive of {len(files)} files, not of one. Unpack it and name the files to read.")
    return files[0]
