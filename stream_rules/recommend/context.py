"""One generation's counts as the arrays that every stage of a lookup reads.

Making a context does little for each item. What a lookup needs of an item is worked out when it
first meets it, and kept for the generation.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.typed import List

from stream_rules.base.arrays import Array
from stream_rules.base.jit import bare_kernel
from stream_rules.counts.counts import UNIT, Counts, indexes_of
from stream_rules.counts.index import Index
from stream_rules.recommend.weights import COLUMNS, Fit

ALONE = UNIT // 100  # what any basket adds to an item's sales, so that single items have some

ITEM = np.dtype(
    [
        # Of the current lookup, and left over from an earlier one unless it is a candidate.
        ("place", "i4"),  # among the candidates
        ("times", "i4"),  # how many of the customer's baskets have it
        ("present", "f8"),  # the cart's overlaps with it, until its crowding is known
        ("is_supported", "?"),  # by a rule, by the customer or, with fill, by anything
        ("is_listed", "?"),
        ("is_barred", "?"),
        # From the catalogue.
        ("is_withheld", "?"),
        ("is_variant", "?"),
        # Set with the item's neighbours.
        ("has_others", "?"),  # partners with a lift above 1 that are not neighbours
        ("first", "i4"),  # they are `Context.neighbours[first:end]`
        ("end", "i4"),
        ("company", "f4"),  # the sum of its overlaps with them
        # Logarithms, or 0 until the item is first a candidate.
        ("share", "f4"),
        ("trend", "f4"),
        ("small_baskets", "f4"),
    ],
    align=True,
)
# A partner, and terms of docs/ranking.md. `size` is that of the pair's baskets.
NEIGHBOUR = np.dtype(
    [("item", "i4"), ("count", "i4"), ("strength", "f4"), ("overlap", "f4"), ("size", "f4")], True
)

# Places in `Context.indexes`. ONCE has the pairs seen once, and the last two `Counts.repeats`.
PAIRS, ONCE, TRIPLES, REPEATED_PAIRS, REPEATED_TRIPLES = range(5)
UNKNOWN, NO_RULE, HAS_RULE = range(3)  # values of `Context.states`


class Totals(NamedTuple):
    baskets: int
    mass: int  # of all items
    sales: int  # their masses, and ALONE for each time that they sold
    lately: float  # the newest baskets' share of all lines
    again: float  # how often a customer's later basket has an item of an earlier one
    min_pair: int  # the minimum counts
    min_triple: int  # out of reach where there are no triples, so that none is sought
    has_customers: bool


class Context(NamedTuple):
    """Lookups write to the arrays from `items` on. They keep the GIL, so one does at a time."""

    indexes: Any  # a typed list of `counts.index.Index`
    totals: Totals
    weights: Array  # float32 [has a customer, term, column]
    # By item code, as in `Counts` and its histories. Those after `masses` may be shorter.
    counts: Array
    masses: Array
    latest: Array
    repeats: Array
    chances: Array
    one_customer: Array
    items: Array  # ITEM by code
    states: Array  # uint8 by code: UNKNOWN until its neighbours are found
    neighbours: Array  # NEIGHBOUR
    neighbours_used: Array  # one int64: how much of `neighbours` is filled
    # Scratch arrays that each lookup reuses, with room for every item.
    candidates: Array  # int64 codes
    evidence: Array  # float64 [place among the candidates, column]
    partners: Array  # int64, in three rows: codes, counts and weights


def context_of(counts: Counts, fit: Fit, withheld: Array, variants: Array) -> Context:
    """Its `indexes` are a tuple until it is `boxed`."""
    total, histories, pairs = len(counts.item_counts), counts.histories, counts.level(2)
    items = np.zeros(total, ITEM)
    items["is_withheld"][withheld], items["is_variant"][variants] = True, True
    mass, lines = int(counts.item_masses.sum()), int(counts.item_counts.sum())
    totals = Totals(
        counts.baskets,
        max(mass, 1),
        max(mass + ALONE * lines, 1),
        _share_lately(counts),
        (int(histories.repeats.sum()) + 1) / (int(histories.chances.sum()) + 20),
        counts.thresholds.pair,
        counts.thresholds.longer if counts.level(3).size_bound else counts.baskets + 1,
        bool(histories),
    )
    levels = pairs, counts.once, counts.level(3), *counts.repeats
    return Context(
        indexes_of(levels),
        totals,
        fit.matrices,
        _plain(counts.item_counts, np.int64),
        _plain(counts.item_masses, np.int64),
        _plain(counts.latest_counts, np.int64),
        _plain(histories.repeats, np.int32),
        _plain(histories.chances, np.int32),
        _plain(counts.one_customer_items if histories else (), np.bool_),
        items,
        np.zeros(total, np.uint8),
        np.empty(2 * (pairs.size_bound + counts.once.size_bound), NEIGHBOUR),
        np.zeros(1, np.int64),
        np.empty(total, np.int64),
        np.empty((total, COLUMNS)),
        np.empty((3, total), np.int64),
    )


def with_latest(context: Context, counts: Counts) -> Context:
    """For counts that differ only in `latest_counts`. The given context must not be used again."""
    context.items["share"] = 0  # so that the trends are worked out again
    totals = context.totals._replace(lately=_share_lately(counts))
    return context._replace(totals=totals, latest=_plain(counts.latest_counts, np.int64))


def _share_lately(counts: Counts) -> float:
    return int(counts.latest_counts.sum()) / max(int(counts.item_counts.sum()), 1)


def _plain(values: Any, dtype: type) -> Array:
    """Contiguous and writable, since any other type of array would be compiled for anew."""
    return np.require(values, dtype, ["C", "W"])


def boxed(context: Context) -> Any:
    """A typed list of the one `Context`, which is how Python hands it to a kernel.

    Numba checks the type of each array in a tuple at every call, but a list knows its own.
    """
    return _boxed(context.indexes, context[1:])


@bare_kernel
def value_of(by_code: Array, item: int) -> Any:
    """0 for a code past the array's end."""
    return by_code[item] if item < len(by_code) else 0


@bare_kernel
def may_have_triples(context: Context, cart_size: int) -> bool:
    """Whether a rule from two items of such a cart is worth looking for."""
    return cart_size > 1 and context.totals.min_triple <= context.totals.baskets


@bare_kernel
def _boxed(indexes: tuple[Index, ...], fields: tuple[Any, ...]) -> Any:
    """A kernel, since making a typed list in Python would compile code in every process."""
    listed = List()
    for index in indexes:
        listed.append(index)
    box = List()
    box.append(Context(listed, *fields))
    return box
