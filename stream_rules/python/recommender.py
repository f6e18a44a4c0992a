"""The whole product in one object, in memory."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from operator import is_not
from typing import TYPE_CHECKING, Any, Self

from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.plain import as_builtin
from stream_rules.catalog import edits
from stream_rules.catalog.entries import Changes
from stream_rules.catalog.names import known_names
from stream_rules.engine.core import Engine
from stream_rules.engine.generation import Generation
from stream_rules.events.admission import screen
from stream_rules.events.batch import EventBatch, Parsed
from stream_rules.events.erasure import Erasure
from stream_rules.events.model import Kind
from stream_rules.mining.thresholds import DEFAULT_MAX_LENGTH, MiningOptions
from stream_rules.python.contents import Contents
from stream_rules.python.inputs import advising_keywords
from stream_rules.python.methods import Item, Products, ShopMethods
from stream_rules.python.results import Added, NamesOf
from stream_rules.recommend.cart import Answer, BundleAnswer, BundleQuery, CartQuery
from stream_rules.recommend.weights import DEFAULTS
from stream_rules.rules.listing import Rules
from stream_rules.rules.query import RuleFilters, RuleQuery
from stream_rules.window.spec import WindowSpec

if TYPE_CHECKING:
    from stream_rules.analysis.drift.model import DriftReport
    from stream_rules.analysis.sales.bundles import BestBundles
    from stream_rules.sources.files.reader import Reading


class Recommender(ShopMethods):
    """Takes events and answers lookups, with no store and no thread. Use it from one thread.

    The keywords are the command line's options, and `filters` those of `RuleFilters`. `clock`
    gives the time in seconds since 1970. With `fit=False`, the score keeps its default weights.
    """

    def __init__(
        self,
        window: str | int | None = None,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        max_length: int | None = DEFAULT_MAX_LENGTH,
        customers: bool = True,
        fit: bool = True,
        clock: Callable[[], float] = time.time,
        **filters: Any,
    ) -> None:
        super().__init__(clock)
        self._filters = asdict(RuleFilters().but(**as_builtin(filters)))
        self._window = WindowSpec.parse(as_builtin(window))
        self._mining = MiningOptions(*as_builtin([min_support, min_count, max_length]))
        self._contents = Contents.new(customers)
        self._fits, self._number = fit, 0
        self._generation: Generation | None = None
        self._start_engine()

    @classmethod
    def load(cls, store: str | os.PathLike[str], shop: str = "default", **options: Any) -> Self:
        """A copy of a shop in any store: a file that `save` or the service wrote, or a Redis URL.

        The options are the constructor's, and replace the stored window and thresholds.
        """
        from stream_rules.python.saving import load_shop

        contents, rejected, settings = load_shop(os.fspath(store), shop)
        if options.keys() & {"min_support", "min_count"}:  # two forms of one threshold
            settings |= {"min_support": None, "min_count": None}
        loaded = cls(**settings | options)
        if not options.get("customers", True):
            contents, rejected = contents.without_customers(rejected)
        loaded._contents, loaded.rejected = contents, rejected
        loaded._start_engine()
        return loaded

    def save(
        self, path: str | os.PathLike[str], shop: str = "default", *, overwrite: bool = False
    ) -> None:
        """Write an embedded store, for `load` and for `stream-rules serve --store PATH`.

        An earlier save is replaced. A store that has taken more since needs `overwrite`.
        """
        from stream_rules.python.saving import save_shop

        settings = self._window, self._mining
        save_shop(os.fspath(path), shop, self._contents, self.rejected, settings, overwrite)

    def forget(self, *customers: Item) -> int:
        now = self._last_add = max(self._now(), self._last_add)
        before = self._contents.log
        erasure = self._contents.erase(
            Erasure.asked(self._contents.key, as_builtin(customers), now)
        )
        self.rejected = [one for one in self.rejected if not erasure.covers(one)]
        if any(map(is_not, before, self._contents.log)):
            self._start_engine()
        return len(erasure.orders)

    def status(self) -> dict[str, Any]:
        generation = self._current()
        return {
            "generation": generation.number,
            **generation.describe(),
            "rejected": len(self.rejected),
        }

    def history(self, kind: Kind = "bought") -> DatedBaskets:
        generation = self._current()
        generation.counts_of(kind)  # refuses an unknown kind
        return replace(self._engine.history(kind)(), names=generation.names)

    def drift(self, *, kind: Kind = "bought", **asked: Any) -> "DriftReport":
        from stream_rules.analysis.drift import find_drift

        return find_drift(self.history(kind), **as_builtin(asked))

    def best_bundles(self, *, kind: Kind = "bought", **asked: Any) -> "BestBundles":
        from stream_rules.analysis.sales import best_bundles

        return best_bundles(self.history(kind), **as_builtin(asked))

    def __repr__(self) -> str:
        status = self._current().description
        return f"<Recommender: {status['baskets']:,} baskets of {status['items']:,} items>"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what the shop was given, from which it is counted again."""
        key, contents = replace(self._contents.key), self._contents  # with no hasher cached
        bare = replace(contents, key=key, tombstones=replace(contents.tombstones, key=key))
        return vars(self) | {"_contents": bare, "_engine": None, "_generation": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_engine()

    def _refuse_clashes(self, reading: "Reading") -> None:
        from stream_rules.sources.files.overlap.clashes import refuse_clashes
        from stream_rules.sources.files.overlap.orders import ids_of, orders_of

        if not self._contents.log:
            return
        parsed, origins = self._contents.key.hide(reading.parsed), reading.origins
        ids = set(parsed.batch.ids)
        if blocks := [block for block in self._contents.log if not ids.isdisjoint(block.ids)]:
            known = EventBatch.joined(blocks)
            stored = orders_of(known, ids_of(known).is_in(list(ids)).to_numpy())
            with advising_keywords():
                refuse_clashes(
                    parsed, origins, orders_of(parsed.batch, origins.is_numbered), stored
                )

    def _add(self, parsed: Parsed, now: int) -> Added:
        contents = self._contents
        admitted, forgotten = screen(parsed, contents.tombstones, contents.keeps_customers, now, {})
        contents.log.append(admitted.batch)
        self._engine.add(admitted.batch, self._last_add)
        self._generation = None
        self.rejected += admitted.rejected
        return Added(len(admitted.batch), admitted.rejected + forgotten)

    def _query(
        self, items: Any = (), limit: int = 10, fill: bool = False, **options: Any
    ) -> CartQuery:
        for name in ("min_lift", "min_confidence"):
            if options.get(name) is None and self._filters[name] is not None:
                options[name] = self._filters[name]
        return super()._query(items, limit, fill, **options)

    def _answers(self, queries: list[CartQuery]) -> list[Answer]:
        return list(map(self._current().recommend, queries))

    def _bundles(self, query: BundleQuery) -> BundleAnswer:
        return self._current().lookup(query.kind).bundles(query)

    def _rules(self, kind: Kind, filters: dict[str, Any]) -> Rules:
        return self._current().rules(RuleQuery().but(**self._filters | filters), kind)

    def _namer(self) -> NamesOf:
        return partial(known_names, self._current().names)

    def _put_products(self, products: Products) -> edits.ProductEdits:
        if isinstance(products, edits.ProductSource):
            found = products.edits(self._contents.catalog)
        else:
            found = edits.put_products(products, self._contents.catalog)
        self._store(found.changes)
        found.match(self._contents.catalog, self._engine.vocabulary.ids)
        return found

    def _apply(self, edit: Callable[..., Any], arguments: list[Any]) -> None:
        self._store(edits.under_every_id(edit(*arguments), self._contents.catalog))

    def _store(self, changes: Changes) -> None:
        self._contents.catalog = self._contents.catalog.updated(changes)
        self._engine.use_item_map(self._contents.catalog.item_map)
        self._generation = None

    def _start_engine(self) -> None:
        self._engine = Engine(self._window, self._mining, self._contents.catalog.item_map)
        self._generation = None
        if log := self._contents.log:
            self._engine.add(EventBatch.joined(log), max(self._now(), self._last_add))

    def _current(self) -> Generation:
        """Counting waits for a question, so that many small adds cost one tick."""
        if self._generation is None:
            self._number += 1
            now, contents = max(self._now(), self._last_add), self._contents
            self._generation = Generation.counted(
                self._number, self._engine, contents.catalog, now, contents.key
            )
            if not self._fits:
                self._generation = self._generation.with_fit(DEFAULTS)
        return self._generation
