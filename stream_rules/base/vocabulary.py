"""Text ids as small integers."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from stream_rules.base.arrays import Array, with_room
from stream_rules.base.cached import cached_property


class Vocabulary:
    """Gives each id the next code.

    One thread may add ids while others read the codes that they already know.
    """

    def __init__(self, ids: Sequence[str] = ()) -> None:
        self.code_of = {}
        self._ids = np.empty(0, object)
        self._size = 0
        if len(ids):
            self.encode(ids)

    @classmethod
    def of_distinct(cls, ids: Array) -> "Vocabulary":
        """From an array of distinct `str` objects. They are hashed only if one is looked up."""
        vocabulary = cls()
        vocabulary._ids, vocabulary._size = ids, len(ids)
        del vocabulary.code_of
        return vocabulary

    @cached_property
    def code_of(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), range(self._size), strict=True))

    def __len__(self) -> int:
        return self._size

    @property
    def ids(self) -> Array:
        """The ids by code, as an array of `str` objects."""
        return self._ids[: self._size]

    def find(self, ids: Sequence[str]) -> Array:
        """The codes of `ids`, with -1 for those that have none."""
        return np.fromiter(map(self.code_of.get, ids, repeat(-1)), np.int32, len(ids))

    def encode(self, ids: Sequence[str]) -> Array:
        """The codes of `ids`; new ids get theirs in order of appearance."""
        codes = self.find(ids)
        unknown = np.flatnonzero(codes < 0)
        if len(unknown):
            newcomers = np.array(ids, object)[unknown].tolist()
            fresh = list(dict.fromkeys(newcomers))
            added = self._add(fresh)
            codes[unknown] = added if len(fresh) == len(newcomers) else self.find(newcomers)
        return codes

    def _add(self, fresh: list[str]) -> Array:
        size = self._size + len(fresh)
        codes = np.arange(self._size, size, dtype=np.int32)
        self._ids = with_room(self._ids, size, None)
        self._ids[codes] = fresh
        self._size = size
        self.code_of.update(zip(fresh, codes.tolist(), strict=True))
        return codes
