"""Kafka's record batches (message format 2) into columns."""

import io
import zlib
from dataclasses import dataclass
from typing import IO, NamedTuple

import lz4.frame
import numpy as np
import zstandard
from kafka.codec import snappy_decode
from kafka.errors import CorruptRecordError
from kafka.record.util import decode_varint

from stream_rules.base.arrays import Array
from stream_rules.base.errors import BadInput
from stream_rules.base.jit import kernel

MAX_BATCH_BYTES = 128 << 20  # once decompressed
_NONE, _GZIP, _SNAPPY, _LZ4, _ZSTD, _OUTDATED = 0, 1, 2, 3, 4, -1
_LATEST_MS = 253_402_214_400_000  # the last day that a date can show


class RecordBatch(NamedTuple):
    first_offset: int
    offset: int  # the last one; kafka-python looks for it under this name
    time: int  # in ms; each record adds its own difference, unless `has_one_time`
    has_one_time: bool
    codec: int
    size: int  # in records; 0 if the batch is to be passed over
    data: bytes | memoryview

    @classmethod
    def outdated(cls, offset: int) -> "RecordBatch":
        return cls(offset, offset, 0, False, _OUTDATED, 1, b"")

    def decompressed(self) -> "RecordBatch":
        """Raises BadInput if the records cannot be had."""
        if self.codec == _NONE:
            return self
        data = _decompress(self.codec, self.data, MAX_BATCH_BYTES + 1)
        if len(data) > MAX_BATCH_BYTES:
            raise BadInput(
                f"the batch of offsets {self.first_offset} to {self.offset} is larger than "
                f"{MAX_BATCH_BYTES >> 20} MiB when decompressed"
            )
        return self._replace(codec=_NONE, data=data)


def _decompress(codec: int, data: bytes | memoryview, limit: int) -> bytes:
    if codec == _GZIP:
        return zlib.decompressobj(wbits=31).decompress(data, limit)
    if codec == _SNAPPY:  # which cannot expand data much
        return bytes(snappy_decode(bytes(data)))
    if codec == _LZ4:
        return _read_up_to(lz4.frame.open(io.BytesIO(data)), limit)
    if codec == _ZSTD:
        reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
        return _read_up_to(reader, limit)
    raise BadInput("the message is in a format that Kafka 0.11 replaced, or has an unknown codec")


def _read_up_to(reader: IO[bytes], limit: int) -> bytes:
    """In pieces, as these readers allocate all that they are asked for."""
    data = bytearray()
    while len(data) < limit and (piece := reader.read(1 << 17)):
        data += piece
    return bytes(data)


@dataclass(frozen=True)
class Records:
    offsets: list[int]
    times: list[int]  # in µs; 0 where a record has none
    values: list[bytes]  # empty where a record has none
    _data: bytes
    _header_starts: list[int]

    @classmethod
    def of(cls, batches: list[RecordBatch], first_offset: int) -> "Records":
        """The records of decompressed batches, from `first_offset` on."""
        first_offsets, _, times, has_one_time, _, sizes, parts = zip(*batches, strict=True)
        data = b"".join(parts)
        found = np.empty((sum(sizes), 4), np.int64)
        if not _find_records(np.frombuffer(data, np.uint8), found):
            raise CorruptRecordError(f"the records from offset {first_offsets[0]} are damaged")
        time_deltas, offset_deltas, starts, ends = found.T
        offsets = np.repeat(first_offsets, sizes) + offset_deltas
        ms = np.repeat(times, sizes) + np.where(np.repeat(has_one_time, sizes), 0, time_deltas)
        wanted = slice(np.searchsorted(offsets, first_offset), None)
        value_ends = ends[wanted].tolist()
        return cls(
            offsets[wanted].tolist(),
            (np.clip(ms[wanted], 0, _LATEST_MS) * 1000).tolist(),
            [data[a:b] for a, b in zip(starts[wanted].tolist(), value_ends, strict=True)],
            data,
            value_ends,
        )

    def headers(self, index: int) -> dict[str, str]:
        """One record's headers, with their names in lower case."""
        count, at = decode_varint(self._data, self._header_starts[index])
        texts = []
        for _ in range(2 * count):
            length, start = decode_varint(self._data, at)
            at = start + max(length, 0)
            texts.append(self._data[start:at].decode(errors="replace"))
        return dict(zip(map(str.lower, texts[::2]), texts[1::2], strict=True))


@kernel
def _find_records(data: Array, found: Array) -> bool:
    """Fill a row of `found` for each record: time delta, offset delta, value's start and end.

    `data` holds records end to end. Each is its length, an attribute byte, the two deltas, a key
    and a value (each a length, -1 for none, then bytes) and headers. Numbers are zigzag varints.
    Returns whether the records fill `data` exactly; nothing outside it is read.
    """
    at = 0
    for row in range(len(found)):
        end = len(data)
        for field in range(5):
            number, shift, byte = 0, 0, 128
            while byte >= 128:
                if at >= end or shift > 63:
                    return False
                byte = int(data[at])
                number |= (byte & 127) << shift
                shift += 7
                at += 1
            number = (number >> 1) ^ -(number & 1)
            if field == 1 or field == 2:
                found[row, field - 1] = number
            elif number > end - at:
                return False
            elif field == 0:
                end = at + max(number, 0)
                at += 1
            else:
                found[row, 2] = at
                at += max(number, 0)
                found[row, 3] = at
        at = end
    return at == len(data)
