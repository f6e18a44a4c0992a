"""A small table's counts by hash, for listing rules: that looks each itemset up many times."""

from collections.abc import Sequence

import numpy as np
from numpy import uint64

from stream_rules.base.arrays import Array
from stream_rules.base.jit import kernel
from stream_rules.mining.table import Table

_MOST_ROWS = 1 << 19  # each takes up to 64 bytes here
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class HashedCounts:
    """An itemset's key is its codes, packed into one integer."""

    def __init__(self, table: Table) -> None:
        self._bits = 63 // table.length
        self._slots = np.zeros((2 << len(table).bit_length(), 2), np.int64)
        keys, counts = self._keys(list(table.items.T)), table.counts.astype(np.int64)
        _exchange.sized(len(table))(self._slots, keys, counts, True)

    @staticmethod
    def suits(table: Table, item_total: int) -> bool:
        return len(table) <= _MOST_ROWS and item_total.bit_length() * table.length <= 63

    def counts(self, ascending: Sequence[Array]) -> Array:
        """The int64 counts of these columns' rows; 0 for those not in the table."""
        counts = np.empty(len(ascending[0]), np.int64)
        _exchange.sized(len(counts))(self._slots, self._keys(ascending), counts, False)
        return counts

    def _keys(self, columns: Sequence[Array]) -> Array:
        keys = columns[0].astype(np.int64)
        for column in columns[1:]:
            keys <<= self._bits
            keys |= column
        return keys


@kernel
def _exchange(slots: Array, keys: Array, counts: Array, store: bool) -> None:
    """Store the keys' counts in open-addressed (key, count) slots, or fetch them. No key is 0."""
    last_slot = uint64(len(slots) - 1)
    for row in range(len(keys)):
        key = uint64(keys[row])
        slot = (key ^ key >> uint64(31)) * _MIXER >> uint64(40) & last_slot
        while slots[slot, 0] != keys[row] and slots[slot, 0]:
            slot = slot + uint64(1) & last_slot
        if store:
            slots[slot, 0], slots[slot, 1] = keys[row], counts[row]
        else:
            counts[row] = slots[slot, 1]
