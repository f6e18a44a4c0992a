"""The search for a rule's family, against trying every family on the baskets themselves."""

from random import Random

import pytest

from stream_rules import Recommender
from stream_rules.rules.query import RuleQuery


def naive_families(page, baskets, asked):
    def count(*items):
        return sum(set(items) <= basket for basket in baskets)

    def is_like(new, old, least):
        both = count(new, old)
        return both >= 2 and both / (count(new) * count(old) / len(baskets)) >= least

    families, pairs, placed = [], set(), []
    for row, (left, right, lift) in enumerate(page["antecedent", "consequent", "lift"].rows()):
        items = frozenset(left + right)
        if items in pairs:
            placed.append(None)
            continue
        pairs |= {items} if len(items) == 2 else set()
        for first, held, least in (one for one in families if items & one[1]):
            if all(is_like(new, old, least) for new in items - held for old in held):
                held |= items
            elif len(items & held - set(asked)) < 2:
                continue
            placed.append(first)
            break
        else:
            families.append((row, set(items), max(5, lift / 2)))
            placed.append(row)
    return placed


@pytest.mark.parametrize("asked", [(), ("0-0",), ("0-0", "0-1")])
@pytest.mark.parametrize("seed", range(3))
def test_families_are_those_that_trying_each_gives(seed, asked):
    random = Random(seed)
    baskets = [
        {
            f"{line}-{colour}"
            for line in random.sample(range(15), 2)
            for colour in random.sample(range(5), 3)
        }
        for _ in range(200)
    ]
    shop = Recommender(min_count=2)
    shop.add(baskets)
    query = RuleQuery(item=asked, min_confidence=0, min_lift=0)
    page = shop._current().rules(query, "bought").for_people(0, 150)
    expected = naive_families(page, baskets, asked)
    assert page["family"].to_list() == expected
    assert 0 < len(set(expected) - {None}) < len(page)
