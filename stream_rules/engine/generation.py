"""One consistent state of the counts, and every question that it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from stream_rules.base.baskets import Baskets
from stream_rules.base.cached import cached_property
from stream_rules.base.errors import BadInput
from stream_rules.base.fingerprints import fingerprint
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.names import ItemNames
from stream_rules.catalog.service_lines import suspects
from stream_rules.counts.counts import Counts
from stream_rules.engine.core import Engine
from stream_rules.events.model import KINDS, Kind
from stream_rules.events.shop_key import ShopKey
from stream_rules.recommend.cart import Answer, CartQuery
from stream_rules.recommend.lookup import Lookup
from stream_rules.recommend.weights import DEFAULTS, Fit, describe_fits
from stream_rules.rules.query import RuleQuery

if TYPE_CHECKING:
    from stream_rules.rules.listing import Rules


@dataclass(frozen=True)
class Generation:
    """Never changes, apart from the vocabulary and names, which later generations extend."""

    number: int
    counts: Mapping[Kind, Counts]
    vocabulary: Vocabulary
    event_names: Mapping[str, str]
    catalog: Catalog
    description: Mapping[str, Any]
    key: ShopKey | None = None  # under which the customers in the counts were hashed
    fit: Callable[[Kind], Fit] = lambda _: DEFAULTS  # the score's weights
    _lookups: dict[Kind, Lookup] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def counted(
        cls, number: int, engine: Engine, catalog: Catalog, now: int, key: ShopKey | None = None
    ) -> "Generation":
        """Count all that the engine was given, here and now, where no store takes the changes.

        The weights are fitted when they are first needed.
        """
        engine.tick(now)
        engine.settle()
        engine.take_changes()
        fits = {kind: counted.fitter.lazily() for kind, counted in engine.by_kind.items()}

        def fit(kind: Kind) -> Fit:
            return fits[kind]()

        description = engine.describe()
        return cls(
            number, engine.counts, engine.vocabulary, engine.names, catalog, description, key, fit
        )

    def with_fit(self, fit: Fit) -> "Generation":
        """With these weights in place of its own, which are then never fitted."""
        return replace(self, fit=lambda _: fit)

    def describe(self) -> dict[str, Any]:
        """What `status` says of the windows and the weights."""
        return {**self.description, "weights": describe_fits(self.fit)}

    @cached_property
    def names(self) -> Mapping[str, str]:
        return ItemNames(self.catalog, self.event_names) if self.catalog else self.event_names

    @cached_property
    def service_lines(self) -> dict[str, str]:
        """The names, by id, of sold items that look like postage, tips or fees."""
        sold = self.vocabulary.ids[self.counts_of("bought").item_counts.nonzero()[0]]
        return suspects(sold, self.names, self.catalog)

    def counts_of(self, kind: Kind) -> Counts:
        if kind not in KINDS:
            raise BadInput(f"the kind is bought or viewed, not {kind!r}")
        return self.counts[kind]

    def lookup(self, kind: Kind) -> Lookup:
        if kind not in self._lookups:
            counts, fit = self.counts_of(kind), self.fit(kind)
            self._lookups[kind] = Lookup(counts, self.vocabulary, self.names, self.catalog, fit)
        return self._lookups[kind]

    def baskets_of(self, customer: str, kind: Kind = "bought") -> Baskets | None:
        """A customer's baskets in the window, oldest first, by the shop's own id of them."""
        histories = self.counts_of(kind).histories
        if not histories:
            return None
        return histories.of(fingerprint(self.key.customer(customer) if self.key else customer))

    def recommend(self, query: CartQuery) -> Answer:
        """For the query's customer. One with no basket in the window gets what anyone would."""
        own = self.baskets_of(query.customer, query.kind) if query.customer else None
        return self.lookup(query.kind).recommend(query, own)

    def rules(self, query: RuleQuery, kind: Kind) -> "Rules":
        from stream_rules.rules.listing import Rules  # with polars, which lookups do without

        return Rules(self.counts_of(kind), self.vocabulary, query, self.names)
