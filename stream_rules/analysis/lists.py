"""Python's own collections of items as codes.

Msgspec writes them as MessagePack in one pass of C, and a kernel reads that. This is several times
quicker than a dict or polars, which each take longer over the lists than mining does.
"""

import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy import int64, uint64

from stream_rules.analysis.inputs import Coded, id_of
from stream_rules.base.arrays import Array, spans
from stream_rules.base.errors import BadInput
from stream_rules.base.jit import kernel, read_word

_FIRST_SLOTS = 1 << 16
_FULL, _NOT_BASKETS = -1, -2
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def code_lists(baskets: Iterable[Iterable[Any]]) -> Coded:
    """An item is text or a whole number, and a number is read as its digits."""
    baskets = baskets if isinstance(baskets, list | tuple) else list(baskets)
    packed = bytearray()
    try:
        msgspec.msgpack.Encoder(enc_hook=_as_builtin).encode_into(baskets, packed)
    except (TypeError, OverflowError, UnicodeError, RecursionError):
        return _code_one_by_one(baskets)
    size = len(packed)
    packed += bytes(8)  # words are read past an item's end
    data, start = (
        np.frombuffer(packed, np.uint8),
        1 + 2 * (len(baskets) > 15) + 2 * (len(baskets) > 0xFFFF),
    )
    offsets, items = np.zeros(len(baskets) + 1, np.int64), np.empty(size, np.int32)
    slots, found = min(_FIRST_SLOTS, 2 << size.bit_length()), _FULL
    while found == _FULL:
        table, tokens = np.zeros((slots, 2), np.uint64), np.empty((slots // 2, 2), np.int64)
        found = _read_baskets.sized(size)(data, start, offsets, items, table, tokens)
        slots *= 8
    if found == _NOT_BASKETS:
        return _code_one_by_one(baskets)
    distinct = data[spans(tokens[:found, 0], tokens[:found, 1])].tobytes()
    values = msgspec.msgpack.decode(b"\xdd" + int(found).to_bytes(4, "big") + distinct)
    try:
        return Coded.of_values(offsets, items[: offsets[-1]], values)
    except BadInput:
        return _code_one_by_one(baskets)


def _as_builtin(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError  # an iterator must not be used up before `_code_one_by_one` reads it


def _code_one_by_one(baskets: Sequence[Any]) -> Coded:
    """For rarer kinds of basket and item, and to say where a bad one is."""
    return code_lists([list(_ids(basket, number)) for number, basket in enumerate(baskets)])


def _ids(basket: Any, number: int) -> Iterator[str]:
    if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
        raise BadInput(
            f"the basket at index {number} is {reprlib.repr(basket)}: "
            "a basket is a list or a set of items, such as ['tea', 'mug']"
        )
    try:
        yield from map(id_of, basket)
    except BadInput as error:
        raise BadInput(f"in the basket at index {number}, {error}") from None


@kernel
def _read_baskets(
    data: Array, start: int, offsets: Array, items: Array, table: Array, tokens: Array
) -> int:
    """Give each distinct item of the packed baskets a code, and return how many there are.

    `tokens[code]` is where the item's bytes first begin, and their number. `table` is open-addressed:
    a key, then the code + 1. The key is the bytes themselves if they fit, else a hash of them.
    """
    at, size, found = int64(start), int64(0), int64(0)
    last_slot = uint64(len(table) - 1)
    for basket in range(len(offsets) - 1):
        tag = int64(data[uint64(at)])
        if tag >> 4 == 0x9:
            lines, at = tag & 15, at + 1
        elif tag == 0xDC or tag == 0xDD:
            lines = int64(0)
            for _ in range(2 if tag == 0xDC else 4):
                at += 1
                lines = lines << 8 | int64(data[at])
            at += 1
        else:
            return _NOT_BASKETS
        for _ in range(lines):
            key = read_word(data, at)
            tag = int64(key & uint64(255))
            if tag >> 5 == 0x5:  # short text
                length = (tag & 31) + 1
            elif tag < 0x80 or tag >= 0xE0:  # a small integer
                length = int64(1)
            elif 0xCB <= tag <= 0xD3:  # a float, or an integer of 1, 2, 4 or 8 bytes
                length = (1 << (tag & 3)) + 1
            elif tag == 0xD9:
                length = int64(data[at + 1]) + 2
            elif tag == 0xDA:
                length = (int64(data[at + 1]) << 8) + int64(data[at + 2]) + 3
            else:
                return _NOT_BASKETS
            if length <= 8:
                key &= ~uint64(0) >> uint64(64 - 8 * length)
            else:
                for step in range(8, length, 8):
                    key = (key ^ key >> uint64(29)) * _MIXER ^ read_word(
                        data, at + min(step, length - 8)
                    )
                key = (key ^ key >> uint64(29)) * _MIXER & ~uint64(255) | uint64(tag)
            slot = (key ^ key >> uint64(29)) * _MIXER >> uint64(32) & last_slot
            while True:
                code = int64(table[slot, 1]) - 1
                if code < 0:
                    if found == len(tokens):
                        return _FULL
                    code, found = found, found + 1
                    table[slot, 0], table[slot, 1] = key, found
                    tokens[code, 0], tokens[code, 1] = at, length
                    break
                if table[slot, 0] == key:
                    if length <= 8:
                        break
                    same, step = tokens[code, 1] == length, 0
                    while same and step < length:
                        place = min(step, length - 8)
                        same = read_word(data, at + place) == read_word(
                            data, tokens[code, 0] + place
                        )
                        step += 8
                    if same:
                        break
                slot = slot + uint64(1) & last_slot
            items[uint64(size)] = code
            at, size = at + length, size + 1
        offsets[basket + 1] = size
    return found
