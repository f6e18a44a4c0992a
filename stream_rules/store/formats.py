"""The bytes of each log's blocks: a version byte, then zstd over MessagePack.

An array is a MessagePack extension that holds its type, its shape and its little-endian bytes.
A large one's bytes are compressed by themselves, which takes no copy of them and frees the GIL.

Fields are stored by name, so a new one needs only a default, which older blocks then get. Raise
VERSION as well if a release that ignored the field would miscount or lose something.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

from stream_rules.base.errors import StreamRulesError
from stream_rules.base.jit import threads_for
from stream_rules.counts.counts import CountChanges
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import Kind, Rejection
from stream_rules.recommend.weights import DEFAULTS, Fit

VERSION = 2

T = TypeVar("T")


class UnreadableStore(StreamRulesError):
    """The store is damaged, or was written by a later release."""


@dataclass(frozen=True)
class EventBlock:
    received: int
    batch: EventBatch


@dataclass(frozen=True)
class RejectionBlock:
    received: int
    rejections: list[Rejection]


@dataclass(frozen=True)
class CatalogBlock:
    changes: dict[str, str | None]


class Progress(msgspec.Struct, frozen=True):
    """How far the engine has come, and what it says of its windows."""

    generation: int = 0  # the position of its block in the log of counts
    position: int = 0  # of the last block of events that is counted
    settled: int = 0  # likewise, once the reruns that those events called for are done
    counted: int = 0  # at least so many of all the events ever appended
    published: int = 0
    description: dict[str, Any] = {}
    catalog: int = 0  # the position of the last edit whose item map is counted
    digests: dict[Kind, int] = {}  # of the baskets that are counted, in the stored item codes
    horizons: dict[Kind, int] = {}  # where the baskets that the engine held in memory began
    fits: dict[Kind, Fit] = {}  # the score's weights

    def fit_of(self, kind: Kind) -> Fit:
        return self.fits.get(kind, DEFAULTS)


class Loss(msgspec.Struct, frozen=True):
    """The last time that a process found writes gone from the store."""

    time: str
    sentence: str


@dataclass(frozen=True)
class CountBlock:
    """One generation: a snapshot, or the changes since the block before."""

    is_snapshot: bool
    progress: Progress
    new_items: list[str]  # they take the next item codes
    names: dict[str, str]
    changes: dict[Kind, list[CountChanges]]


def encode(block: object, version: int = VERSION) -> bytes:
    """A dataclass of arrays and plain values, such as the blocks above."""
    return bytes([version]) + _compress(msgspec.msgpack.encode(block, enc_hook=_pack_array))


def decode(data: bytes, block_type: type[T]) -> T:
    check_version(data[0])
    try:
        packed = zstandard.decompress(memoryview(data)[1:])
        return msgspec.msgpack.decode(
            packed, type=block_type, ext_hook=_unpack_array, dec_hook=lambda _, array: array
        )
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise UnreadableStore(
            f"a block of the store is damaged ({error}): restore a backup"
        ) from None


def check_version(version: int) -> None:
    if not 1 <= version <= VERSION:
        raise UnreadableStore(
            f"the store has format {version}, and this release reads up to format {VERSION}: "
            "upgrade stream-rules"
        )


_ARRAY, _COMPRESSED_ARRAY = 1, 2
_LARGE_ARRAY_BYTES, _BYTES_PER_THREAD = 1 << 18, 2 << 20
_ARRAY_PARTS = msgspec.msgpack.Decoder(tuple[str, list[int], memoryview])


def _compress(data: bytes | memoryview) -> bytes:
    threads = threads_for(len(data), _BYTES_PER_THREAD)
    workers = threads if threads > 1 else 0  # with none, the caller's thread does the work
    return zstandard.ZstdCompressor(level=1, write_checksum=True, threads=workers).compress(data)


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _pack_array(array: np.ndarray) -> msgspec.msgpack.Ext:
    little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    raw = _bytes_of(little)
    code, data = (
        (_ARRAY, raw) if len(raw) < _LARGE_ARRAY_BYTES else (_COMPRESSED_ARRAY, _compress(raw))
    )
    return msgspec.msgpack.Ext(code, msgspec.msgpack.encode((little.dtype.str, little.shape, data)))


def _unpack_array(code: int, packed: memoryview) -> np.ndarray:
    dtype, shape, data = _ARRAY_PARTS.decode(packed)
    if code == _ARRAY:
        return np.ndarray(shape, dtype, data).copy()
    array = np.empty(shape, dtype)
    if zstandard.ZstdDecompressor().stream_reader(data).readinto(_bytes_of(array)) < array.nbytes:
        raise msgspec.DecodeError("an array is cut short")
    return array
