"""A platform's products into the stored catalogue."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress

from stream_rules.service.follow.follower import CatalogFollower
from stream_rules.sources.shops.model import ProductChanges
from stream_rules.sources.shops.product_messages import Known
from stream_rules.store import formats
from stream_rules.store.backend import Conflict, Write
from stream_rules.store.connection import PRODUCT_NOTES, STALE_PRODUCTS, Connection
from stream_rules.store.formats import CatalogBlock
from stream_rules.store.shop import CATALOG, Shop


class ProductWriter:
    """Any thread may call it. It loads the catalogue only when it is first used."""

    def __init__(self, shop: Shop) -> None:
        self._shop, self._catalog = shop, CatalogFollower(shop)
        self._lock = threading.Lock()

    def write(
        self, read: Callable[[Known], ProductChanges], connection: Connection | None
    ) -> ProductChanges:
        """Store what `read` finds. It is asked again if another process got there first."""
        with self._lock:
            while True:
                with suppress(Conflict):
                    return self._try(read, connection)

    def _try(
        self, read: Callable[[Known], ProductChanges], connection: Connection | None
    ) -> ProductChanges:
        backend = self._shop.backend
        write = Write(expect_heads={CATALOG: backend.head(CATALOG)})
        recalled: dict[str, str | None] = {}

        def recall(keys: list[str]) -> dict[str, str]:
            notes = backend.fields(PRODUCT_NOTES, keys) if keys else {}
            recalled.update({key: notes.get(key) for key in keys if key not in recalled})
            return notes

        self._catalog.allow_for_erasures(self._shop.meta())
        catalog = self._catalog.poll()
        details = (connection.currency, connection.site, True) if connection else ("", "", False)
        found = read(Known(catalog, recall, *details))
        write.expect_fields = {(PRODUCT_NOTES, key): old for key, old in recalled.items()}
        if notes := {key: new for key, new in found.notes.items() if recalled.get(key) != new}:
            write.fields[PRODUCT_NOTES] = notes
        if connection and found.to_pull:
            write.fields[STALE_PRODUCTS] = dict.fromkeys(found.to_pull, secrets.token_hex(4))
        # An entry that is written again would cost every server its indexes and cached answers.
        if news := catalog.effective(found.changes):
            self._shop.configure()
            write.appends[CATALOG] = formats.encode(CatalogBlock(news))
        if news or write.fields:
            backend.write(write)
        return found
