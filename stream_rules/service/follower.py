"""Follows the stored counts and the catalogue into memory."""

from dataclasses import dataclass, field

from stream_rules.base.vocabulary import Vocabulary
from stream_rules.catalog.catalog import Catalog
from stream_rules.engine.generation import Generation
from stream_rules.events.model import KINDS, Kind
from stream_rules.mining.counts import Counts
from stream_rules.mining.thresholds import Thresholds
from stream_rules.store.backend import HistoryChanged
from stream_rules.store.formats import CatalogBlock, CountBlock, Progress
from stream_rules.store.shop import CATALOG, COUNTS, LogReader, Shop

_NO_COUNTS = Counts.empty(Thresholds(1, 2, 2, None))


class CatalogFollower:
    def __init__(self, shop: Shop) -> None:
        self.catalog = Catalog()
        self.position = 0
        self._shop = shop
        self._building: Catalog
        self._start_over()

    def poll(self) -> None:
        try:
            for block in self._reader:
                self._building = self._building.updated(block.changes)
        except HistoryChanged:
            self._start_over()
            self.poll()
        self.catalog, self.position = self._building, self._reader.cursor.position

    def _start_over(self) -> None:
        self._reader = LogReader(self._shop.backend, CATALOG, CatalogBlock)
        self._building = Catalog()


@dataclass
class _Replica:
    """What the blocks since the last snapshot add up to."""

    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    names: dict[str, str] = field(default_factory=dict)
    counts: dict[Kind, Counts] = field(default_factory=lambda: dict.fromkeys(KINDS, _NO_COUNTS))
    progress: Progress = field(default_factory=Progress)

    def apply(self, block: CountBlock) -> None:
        self.vocabulary.encode(block.new_items)
        self.names.update(block.names)
        self.progress = block.progress
        for kind, steps in block.changes.items():
            for changes in steps:
                self.counts = {**self.counts, kind: self.counts[kind].updated(changes)}


class Follower:
    """`generation` is always whole: it stays as it was while the store is down or read anew."""

    def __init__(self, shop: Shop, *, warm: bool = False) -> None:
        self.progress = Progress()
        self.catalog_position = 0
        self._shop, self._warm = shop, warm
        self._catalog = CatalogFollower(shop)
        self._start_over()
        self.generation = self._generation()

    def poll(self) -> None:
        self._catalog.poll()
        try:
            self._read_counts()
        except HistoryChanged:
            self._start_over()
            self._read_counts()
        current = self.generation
        if (
            self._reader.cursor.position != current.number
            or self._replica.vocabulary is not current.vocabulary
            or self._catalog.catalog is not current.catalog
        ):
            generation = self._generation()
            for kind in KINDS if self._warm else ():
                generation.lookup(kind).warm()
            self.generation = generation
        self.progress, self.catalog_position = self._replica.progress, self._catalog.position

    def _read_counts(self) -> None:
        # Stop at the head as it is now, or a busy engine could keep a generation from showing.
        head = self._shop.backend.head(COUNTS)
        while self._reader.cursor != head and (blocks := self._reader.read()):
            for block in blocks:
                if block.is_snapshot:
                    self._replica = _Replica()
                self._replica.apply(block)
            if self._reader.cursor.position >= head.position:
                break

    def _start_over(self) -> None:
        self._reader = LogReader(self._shop.backend, COUNTS, CountBlock)
        self._replica = _Replica()

    def _generation(self) -> Generation:
        replica = self._replica
        return Generation(
            self._reader.cursor.position,
            replica.counts,
            replica.vocabulary,
            replica.names,
            self._catalog.catalog,
            replica.progress.description,
        )
