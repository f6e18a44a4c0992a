"""Follows the stored counts and the catalogue into memory."""

from stream_rules.catalog.catalog import Catalog
from stream_rules.engine.generation import Generation
from stream_rules.events.model import KINDS
from stream_rules.events.shop_key import ShopKey
from stream_rules.service.follow.replica import Replica, StoredCounts
from stream_rules.store.backend import Cursor, HistoryChanged
from stream_rules.store.formats import CatalogBlock, Progress
from stream_rules.store.shop import CATALOG, SWEPT, Heads, LogReader, Meta, Shop


class CatalogFollower:
    def __init__(self, shop: Shop) -> None:
        self.catalog = Catalog()
        self.position = self._sweeps = 0
        self._shop = shop
        self._building: Catalog
        self._start_over()

    def poll(self, head: Cursor | None = None) -> Catalog:
        """`head` is the log's, if it has just been read. That spares a read if nothing is new."""
        try:
            for block in () if head == self._reader.cursor else self._reader:
                self._building = self._building.updated(block.changes)
        except HistoryChanged:
            self._start_over()
            self.poll()
        self.catalog, self.position = self._building, self._reader.cursor.position
        return self.catalog

    def allow_for_erasures(self, meta: Meta) -> None:
        """Call before `poll`. An erasure takes entries out of blocks that have been read."""
        if meta.number(SWEPT) != self._sweeps:
            self._sweeps = meta.number(SWEPT)
            self._start_over()

    def _start_over(self) -> None:
        self._reader = LogReader(self._shop.backend, CATALOG, CatalogBlock)
        self._building = Catalog()


class Follower:
    """`generation` is always whole: it stays as it was while the store is down or read anew."""

    def __init__(self, shop: Shop, *, warm: bool = False) -> None:
        self.progress = Progress()
        self.catalog_position = 0
        self.replica = Replica(shop)
        self._shop, self._warm = shop, warm
        self._key: ShopKey | None = None
        self._catalog = CatalogFollower(shop)
        self.generation = self._generation(StoredCounts())

    def poll(self, heads: Heads | None = None) -> None:
        heads, current = heads or self._shop.heads(), self.generation
        self._catalog.allow_for_erasures(heads.meta)
        catalog, stored = self._catalog.poll(heads.catalog), self.replica.poll(heads.counts)
        if (
            stored.cursor.position != current.number
            or stored.vocabulary is not current.vocabulary
            or catalog is not current.catalog
        ):
            # A snapshot brings a new vocabulary, and may be of a store that was restored.
            if not self._key or stored.vocabulary is not current.vocabulary:
                self._key = self._shop.meta().key
            generation = self._generation(stored)
            for kind in KINDS if self._warm else ():
                generation.lookup(kind).warm(current.lookup(kind))
            self.generation = generation
        self.progress, self.catalog_position = stored.progress, self._catalog.position

    def _generation(self, stored: StoredCounts) -> Generation:
        return Generation(
            stored.cursor.position,
            stored.counts,
            stored.vocabulary,
            stored.names,
            self._catalog.catalog,
            stored.progress.description,
            self._key,
            stored.progress.fit_of,
        )
