"""A table's bytes, from a file, a pipe or an archive, as a file that can be read again and again.

Copies go into nameless temporary files, which vanish with the last thing that reads from them.
"""

from __future__ import annotations

import bz2
import codecs
import contextlib
import functools
import gzip
import io
import itertools
import lzma
import os
import re
import shutil
import stat
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeGuard

from featwright.errors import FileError, ParameterError, listed, nearest
from featwright.tables import limits

File = IO[bytes]

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, b"\xfd7zXZ\0": lzma.open}
BLOCK_BYTES = 2**20
_BLOCKS_TO_TELL_ENCODING = 16
_piped: dict[object, File] = {}  # a pipe gives its bytes once, but a command may open its table twice


def is_path(source: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


@contextlib.contextmanager
def reading_from(path: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        raise FileError(f"Can't read {path}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}.") from None


def check_exists(path: Path) -> None:
    if not path.exists():
        raise FileError(f"There is no file {str(path)!r}.{nearest(path, map(str, path.parent.glob('*')))}")


def opened(path: Path) -> File:
    """`-` is standard input."""
    if str(path) == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise FileError("Nothing is piped in.")
        return _from_pipe(sys.stdin, sys.stdin.buffer)
    status = path.stat()
    if stat.S_ISREG(status.st_mode):
        return path.open("rb")
    if not stat.S_ISFIFO(status.st_mode):
        raise FileError("This is neither a file nor a pipe.")
    with path.open("rb") as pipe:  # one with a name of its own may be filled anew; that of <(command) can't be
        return _from_pipe(status.st_ino, pipe) if path.is_relative_to("/dev") else _copy(pipe)


def _from_pipe(key: object, pipe: File) -> File:
    if key not in _piped:
        _piped[key] = _copy(pipe)
    return duplicate(_piped[key])


def duplicate(file: File) -> File:
    """The same file, which stays open when the other is closed."""
    return os.fdopen(os.dup(file.fileno()), "rb")


def scratch() -> File:
    return tempfile.TemporaryFile()


def _copy(stream: File) -> File:
    copy = scratch()
    shutil.copyfileobj(stream, copy, BLOCK_BYTES)
    return rewound(copy)


def rewound(file: File) -> File:
    """Also for Polars, which goes by the descriptor's position and not by that of Python's buffer."""
    file.seek(0, os.SEEK_END)
    file.seek(0)
    return file


def size_of(file: File) -> int:
    return os.fstat(file.fileno()).st_size


def start_of(file: File, count: int) -> bytes:
    return rewound(file).read(count)


def blocks(stream: File, packed_bytes: int) -> Iterator[bytes]:
    """What an archive's member holds, up to the limit."""
    total = 0
    while block := stream.read(BLOCK_BYTES):
        limits.check_unpacked(total := total + len(block), packed_bytes)
        yield block


def unpacked(file: File) -> File:
    """The file itself, unless it is compressed, or a ZIP archive of one file."""
    start = start_of(file, 10)
    unpack = next((unpack for mark, unpack in _UNPACKERS.items() if re.match(mark, start)), None)
    stream = unpack(rewound(file)) if unpack else _only_member(file) if start.startswith(b"PK\3\4") else None
    if stream is None:
        return file
    copy = scratch()
    with stream:
        copy.writelines(blocks(stream, size_of(file)))
    return rewound(copy)


def _only_member(file: File) -> File | None:
    archive = zipfile.ZipFile(file)
    if "[Content_Types].xml" in archive.namelist():  # a workbook
        return None
    if "mimetype" in archive.namelist():
        raise FileError("OpenDocument files aren't read. Save it as .xlsx or CSV.")
    members = [m for m in archive.infolist() if not m.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", m.filename)]
    if len(members) != 1:
        held = listed(member.filename for member in members) or "nothing"
        raise FileError(f"The archive holds {held}. Unpack it, and name one table.")
    if members[0].flag_bits & 1:
        raise FileError("The archive has a password. Unpack it first.")
    return archive.open(members[0])


@contextlib.contextmanager
def as_text(file: File, encoding: str = "utf-8-sig") -> Iterator[IO[str]]:
    """From the start, with every kind of line end as a line feed."""
    text = io.TextIOWrapper(rewound(file), encoding)
    try:
        yield text
    except UnicodeError:
        name = encoding.removesuffix("-sig")
        raise FileError(f"This is not {name} text. Name its encoding with --encoding, such as cp1252.") from None
    finally:
        text.detach()


def decoded(line: bytes) -> str:
    """A line of UTF-8 from anywhere in a file, as `as_text` gives it."""
    return line.decode("utf-8-sig", "replace").rstrip("\r\n") + "\n"


def _lines_beyond_ascii(file: File) -> bytes:
    """The first of them, or else the file's start. Plain ASCII fits nearly every encoding, and drowns the evidence."""
    start = start_of(file, BLOCK_BYTES)
    if b"\0" in start:  # in UTF-16 a line can't be cut out by bytes
        return start
    parts = iter(lambda: file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES), b"")
    rewound(file)
    telling = itertools.islice((part for part in parts if not part.isascii()), _BLOCKS_TO_TELL_ENCODING)
    return b"".join(line for part in telling for line in part.splitlines(True) if not line.isascii()) or start


def in_utf8(file: File, encoding: str | None) -> File:
    """The file itself, or a copy if it has another encoding."""
    import chardet

    if encoding is None:
        sample = _lines_beyond_ascii(file)
        found = chardet.detect(sample, max_bytes=len(sample) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB)
        encoding = found["encoding"]
    if encoding is None:
        raise FileError("This is not a text file, or it has stray control characters. If so, name its --encoding.")
    try:
        return file if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig") else recoded(file, encoding)
    except LookupError:
        raise ParameterError(f"There is no encoding {encoding!r}.") from None


def recoded(file: File, encoding: str) -> File:
    """A copy in UTF-8, with line feeds."""
    copy = scratch()
    with as_text(file, encoding) as text:
        copy.writelines(map(str.encode, iter(functools.partial(text.read, BLOCK_BYTES), "")))
    return rewound(copy)


def small_file(path: Path, most_bytes: int) -> File:
    """A recipe or the like. A link to a device or a pipe would never end, so it is refused unopened."""
    check_exists(path)
    if not path.is_file():
        raise FileError(f"{path} is not a plain file.")
    if (size := path.stat().st_size) > most_bytes:
        raise FileError(f"{path} has {size:,} bytes, and the limit is {most_bytes:,}.")
    return path.open("rb")
