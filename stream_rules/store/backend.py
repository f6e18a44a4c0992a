"""The few primitives that every store gives: logs of blocks, hashes and a guarded write."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from stream_rules.base.errors import StreamRulesError


class StoreUnavailable(StreamRulesError):
    """The store is down, full or busy. A write that ends so may or may not have happened."""


class ShopRemoved(StoreUnavailable):
    """The shop was removed after it was opened, so nothing was written."""

    def __init__(self, shop: str) -> None:
        super().__init__(f"the shop {shop!r} has been removed")


class Conflict(StreamRulesError):
    """A write's guard did not hold, so nothing was written."""


class HistoryChanged(StreamRulesError):
    """A reader's last block is no longer in the log: it must read again from the start."""


class Cursor(NamedTuple):
    """A block's place. A restored store reuses positions, but never a token."""

    position: int
    token: str

    @classmethod
    def of_id(cls, block_id: str) -> "Cursor":
        position, _, token = block_id.partition(":")
        return cls(int(position), token)

    @property
    def id(self) -> str:
        return f"{self.position}:{self.token}"


START = Cursor(0, "")
COMMON = "_store"  # under this name, which no shop can have, is what belongs to all shops
REMEMBERED_WRITES = 10_000  # a repeat is recognised for at least this many later writes


class Block(NamedTuple):
    cursor: Cursor
    data: bytes


class Replacement(NamedTuple):
    """The blocks from position `first` to `last` become one block, which has the cursor `last`."""

    log: str
    first: int
    last: Cursor
    data: bytes


@dataclass
class Write:
    """Changes that happen together or not at all. Repeating a write changes nothing more."""

    # Guards. Each Replacement's `last` is one too.
    expect_fields: dict[tuple[str, str], str | None] = field(default_factory=dict)  # None: absent
    expect_heads: dict[str, Cursor] = field(default_factory=dict)  # the log's last block, or START
    expect_blocks: dict[str, Cursor] = field(default_factory=dict)  # some block of the log
    # Changes, made in this order.
    clear: list[str] = field(default_factory=list)  # hashes to empty
    fields: dict[str, Mapping[str, str | None]] = field(default_factory=dict)  # None: delete
    increments: dict[tuple[str, str], int] = field(default_factory=dict)
    replacements: list[Replacement] = field(default_factory=list)
    appends: dict[str, bytes] = field(default_factory=dict)  # at the head's position plus one
    token: str = field(default_factory=lambda: secrets.token_hex(8))  # of the appended blocks

    def required_blocks(self) -> list[tuple[str, Cursor]]:
        """Each block that a guard or a replacement needs, with its log."""
        expected = [guard for guard in self.expect_blocks.items() if guard[1] != START]
        return expected + [(new.log, new.last) for new in self.replacements]

    def cursors(self, receipt: str | bytes) -> dict[str, Cursor]:
        """Of the appended blocks, from their positions with spaces between."""
        cursors = (Cursor(int(position), self.token) for position in receipt.split())
        return dict(zip(self.appends, cursors, strict=True))


class Backend(Protocol):
    """One shop's logs and hashes. Any thread may call any method."""

    description: str  # where the store is, with no password
    shop: str

    @property
    def store(self) -> "Store": ...

    def write(self, write: Write) -> dict[str, Cursor]:
        """Apply a write durably, and return the cursors of the blocks that it appended."""

    def read(self, log: str, after: Cursor, max_bytes: int = 64 << 20) -> list[Block]:
        """The blocks that follow `after`: at least one if there is any, then up to `max_bytes`.

        Raises HistoryChanged unless `after` is START or a block of the log.
        """

    def read_back(self, log: str, before: int, most: int) -> list[Block]:
        """Up to `most` of the blocks at positions below `before`, the last first."""

    def head(self, log: str) -> Cursor:
        """The log's last block, or START."""

    def heads_and_fields(
        self, logs: Sequence[str], name: str
    ) -> tuple[list[Cursor], dict[str, str]]:
        """Some logs' heads and a hash, in one read."""

    def block_sizes(self, log: str) -> list[tuple[Cursor, int]]:
        """Every block's cursor and length, in order."""

    def fields(self, name: str, only: Sequence[str] | None = None) -> dict[str, str]:
        """A hash, or those of the fields `only` that it has."""

    def names(self) -> tuple[list[str], list[str]]:
        """The names of the logs and of the hashes that hold anything."""

    def is_removed(self) -> bool:
        """Whether the shop was removed after it was opened, even if it has been added again."""

    def close(self) -> None:
        """Close the store, and so every shop that was opened in it."""


class Store(Protocol):
    """All shops in one Redis or one file. They share its connections."""

    description: str

    @property
    def common(self) -> Backend:
        """The hashes that belong to no shop."""

    def open(self, shop: str) -> Backend: ...

    def shops(self, having: str) -> list[str]:
        """The shops that have a hash of this name, in order."""

    def remove(self, shop: str) -> None:
        """Delete all of a shop. A mark stays, which fails the writes of those who had it open."""

    def scrub(self) -> None:
        """Leave nothing that was deleted in the store's files, as far as a client can."""

    def last_removal(self, shop: str) -> str:
        """A text that each removal renews. It is empty for a shop that was never removed."""

    def changes(self, shops: Collection[str], mark: Any) -> tuple[set[str], Any]:
        """Those of the shops that have been written since `mark`, and the mark to give next time.

        All of them if `mark` is None. A store that was emptied or rolled back counts as written.
        """

    def close(self) -> None: ...
