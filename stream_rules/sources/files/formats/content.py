"""Files into bytes: standard input, gzip and the text's encoding."""

import codecs
import gzip
import hashlib
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal

import numpy as np

from stream_rules.base.cached import cached_property
from stream_rules.base.errors import BadInput
from stream_rules.sources.files.formats.limits import BYTES, ROWS, Source
from stream_rules.sources.files.formats.partitions import partitions_of

STANDARD_INPUT = Path("-")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".parquet", ".xlsx", ".xls", *JSON_SUFFIXES)
_NOT_DATA = (".", "_", "~$", "readme", "license")  # hidden files, job markers, lock files, notes
_PIECE = 2**20
_OTHER_PACKINGS = {b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\0": "xz", b"BZh91AY&SY": "bzip2"}
_OLD_MAC_LINE = re.compile(rb"[^\r\n]*+\r++(?!\n)")
_MARKUP = re.compile(rb"(?i)\s*<(!doctype|\?xml|html|table)\b")

# A pipe gives its bytes once, so those that were hashed wait here to be read.
_hashed_pipes: dict[Path, bytes] = {}


@dataclass(frozen=True)
class Fetched:
    """A file that is not on this machine's disk: an upload, an object on S3 or a query's rows."""

    name: str
    path: Path  # stands in for a real one: it gives the suffix, the partitions and `{file}`
    fingerprint: str  # differs if the bytes do
    saved: int  # in nanoseconds
    read: Callable[[], bytes] = field(compare=False)
    source: type[Source] = Source  # has the limits on what it may hold

    @classmethod
    def of(
        cls, name: str, path: Path, data: bytes, saved: int, source: type[Source] = Source
    ) -> "Fetched":
        return cls(name, path, hashlib.sha256(data).hexdigest(), saved, lambda: data, source)


File = Path | Fetched


@dataclass(frozen=True)
class Content:
    """A file's bytes, unpacked. Text is UTF-8 with no byte-order mark."""

    source: Source
    suffix: str
    format: Literal["text", "parquet", "workbook"]
    data: bytes
    partitions: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def lines(self) -> int:
        return self.count(b"\n")

    def count(self, byte: bytes) -> int:
        """As `bytes.count`, at several times its speed."""
        whole = np.frombuffer(self.data, np.uint8)
        pieces = np.split(whole, range(_PIECE, len(whole), _PIECE))
        return int(sum(np.count_nonzero(piece == ord(byte)) for piece in pieces))

    @cached_property
    def id_prefix(self) -> str:
        """What the ids of baskets that have none begin with."""
        return hashlib.sha256(self.data).hexdigest()[:16] + "-"


def path_of(file: File) -> Path:
    return file.path if isinstance(file, Fetched) else file


def data_files(files: Iterable[Path], folder: Path, name: str) -> list[Path]:
    """Those of a folder's files that hold data, in order. `name` is what a user calls it."""
    found = [
        path
        for path in sorted(files)
        if _suffix_of(path) in _SUFFIXES
        and not any(part.lower().startswith(_NOT_DATA) for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise BadInput(f"{name}: the folder has no file that ends in {', '.join(_SUFFIXES)}")
    return found


def content_hash(file: str | File) -> str:
    """The SHA-256 of a file as it is stored. Standard input can still be read afterwards."""
    if isinstance(file, Fetched):
        return file.fingerprint
    path = Path(file)
    try:
        if path != STANDARD_INPUT and path.is_file():
            with path.open("rb") as opened:
                return hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(path, error) from None
    _hashed_pipes[path] = _stored_bytes(path)
    return hashlib.sha256(_hashed_pipes[path]).hexdigest()


def load(file: File | bytes, encoding: str) -> Content:
    if isinstance(file, bytes):
        name, path, data, source = "the table", Path(), file, Source
    elif isinstance(file, Fetched):
        name, path, data, source = file.name, file.path, file.read(), file.source
    else:
        name, path, data, source = _name_of(file), file, _stored_bytes(file), Source
    stored, suffix, partitions = source(name, len(data)), _suffix_of(path), partitions_of(path)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = read_to_limit(gzip.GzipFile(fileobj=io.BytesIO(data)), stored)
        except (OSError, EOFError, zlib.error):
            raise stored.damaged("gzip data") from None
    if data.startswith(b"PAR1") and b"\0" in data:
        return Content(stored, suffix, "parquet", data, partitions)
    if data.startswith(b"PK\x03\x04"):
        return Content(stored, suffix, "workbook", data, partitions)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadInput(f"{name}: this is an old or locked workbook; save it as plain xlsx or CSV")
    for start, packing in _OTHER_PACKINGS.items():
        if data.startswith(start):
            raise BadInput(f"{name}: this is {packing} data; unpack it, or pack it with gzip")
    data = _as_utf8(data, encoding, name)
    if (zero := data.find(b"\0")) >= 0:  # it decodes, but no text holds one
        line = data.count(b"\n", 0, zero) + 1
        raise BadInput(
            f"{name}, line {line}: it holds a NUL byte, so the file is damaged or is no table. "
            "Text that was saved as UTF-16 has them too, and needs --encoding utf-16"
        )
    if _OLD_MAC_LINE.match(data):
        data = re.sub(rb"\r\n?", b"\n", data)
    if _MARKUP.match(data):
        raise BadInput(f"{name}: this is HTML or XML; export the orders as CSV, xlsx or JSON")
    content = Content(stored, suffix, "text", data, partitions)
    stored.check(ROWS, content.lines)
    return content


def _name_of(path: Path) -> str:
    if path == STANDARD_INPUT:
        return "standard input"
    return str(path).encode(errors="replace").decode()


def _suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _stored_bytes(path: Path) -> bytes:
    if path in _hashed_pipes:
        return _hashed_pipes.pop(path)
    any_size = Source(_name_of(path), BYTES.most)
    try:
        if path == STANDARD_INPUT:
            return read_to_limit(sys.stdin.buffer, any_size)
        if path.is_file():
            any_size.check(BYTES, path.stat().st_size)
            return path.read_bytes()
        with path.open("rb") as pipe:
            return read_to_limit(pipe, any_size)
    except OSError as error:
        raise unreadable(path, error) from None


def read_to_limit(stream: IO[bytes] | gzip.GzipFile, source: Source) -> bytes:
    whole = io.BytesIO()
    while piece := stream.read(_PIECE):
        source.check(BYTES, whole.tell() + len(piece))
        whole.write(piece)
    return whole.getvalue()


def unreadable(path: Path, error: OSError) -> BadInput:
    return BadInput(f"{_name_of(path)}: {error.strerror or error}")


def _as_utf8(data: bytes, encoding: str, name: str) -> bytes:
    if encoding == "utf-8" and data.isascii():
        return data
    try:
        text = data.decode(encoding)
        return (data if encoding == "utf-8" else text.encode()).removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise BadInput(f"--encoding {encoding!r} is not a known text encoding") from None
    except UnicodeError as error:
        raise _not_text(data, getattr(error, "start", 0), encoding, name) from None


def _not_text(data: bytes, place: int, encoding: str, name: str) -> BadInput:
    line = data.count(b"\n", 0, place) + 1
    return BadInput(
        f"{name}, line {line}: the text is not {encoding}; "
        "name its encoding with --encoding, such as cp1252 or utf-16"
    )
