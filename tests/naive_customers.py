"""Customers' histories, and what only one of them did, spelled out."""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np

from stream_rules.base.fingerprints import fingerprint
from tests import naive_window


def in_window(events, spec, item_map=None):
    """[(customer, items)] of the window's baskets, a customer's in the order of their history."""
    sales = naive_window.sales(events)
    inside = naive_window.window([(sale.time, sale.id, sale) for sale in sales], spec)
    inside.sort(key=lambda sale: (sale.time, fingerprint(sale.id)))
    target = item_map.target if item_map else str
    baskets = [(sale.customer, sorted(set(map(target, sale.lines)) - {None})) for sale in inside]
    return [basket for basket in baskets if basket[1]]


def histories(baskets):
    by_customer = defaultdict(list)
    for customer, items in baskets:
        if customer:
            by_customer[customer].append(items)
    return dict(by_customer)


def owners(baskets, length):
    """For each itemset, the customer of each of its baskets."""
    found = defaultdict(list)
    for customer, items in baskets:
        for itemset in combinations(items, length):
            found[itemset].append(customer)
    return found


def is_one_customers(customers):
    return len(set(customers)) == 1 and customers[0] != 0


def assert_customers_exact(counts, vocabulary, baskets):
    thresholds, held, ids = counts.thresholds, counts.histories, vocabulary.ids
    baskets = [one for one in baskets if len(one[1]) <= (thresholds.max_size or np.inf)]
    expected = histories(baskets)
    assert held.baskets == sum(map(len, expected.values()))
    assert expected == {
        customer: list(map(sorted, held.of(customer).to_lists(ids)))
        for customer in held.customers.tolist()
    }

    totals = defaultdict(Counter)
    for own in expected.values():
        for item, times in Counter(item for items in own for item in items).items():
            totals["buyers"][item] += 1
            totals["repeats"][item] += times - 1
            totals["chances"][item] += len(own) - 1 - [item in items for items in own].index(True)
    for name in ("buyers", "repeats", "chances"):
        assert Counter(dict(zip(ids, getattr(held, name).tolist(), strict=False))) == totals[name]

    alone = {item for (item,), of in owners(baskets, 1).items() if is_one_customers(of)}
    assert set(ids[np.flatnonzero(counts.one_customer_items)]) == alone
    for length in filter(thresholds.allows, (2, 3)):
        least = 1 if length == 2 and thresholds.once else thresholds.min_count(length)
        frequent = {one: of for one, of in owners(baskets, length).items() if len(of) >= least}
        codes = np.array(list(map(vocabulary.find, frequent)), np.int32).reshape(-1, length)
        found = counts.is_one_customers(codes).tolist()
        assert found == list(map(is_one_customers, frequent.values()))
