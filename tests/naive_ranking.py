"""The ranking of docs/ranking.md, worked out slowly from lists of ids."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np

from tests import naive

UNIT = 2**30


class Shop:
    def __init__(self, baskets, min_count=2):
        self.total = len(baskets)
        self.counts = naive.itemsets(baskets, lambda length: min_count if length > 1 else 1, 3)
        self.items = sorted(items[0] for items in self.counts if len(items) == 1)
        self.mass, self.weight = Counter(), Counter()
        for basket in map(set, baskets):
            share = UNIT // len(basket) / UNIT
            self.mass.update(dict.fromkeys(basket, 1 - share))
            self.weight.update({(a, b): share for a in basket for b in basket})
        self.popularity = {item: self.mass[item] / (self.mass.total() or 1) for item in self.items}

    def count(self, *items):
        return self.counts.get(tuple(sorted(items)), 0)

    def lift(self, left, item):
        together = self.count(*left, item)
        return together and Fraction(together * self.total, self.count(*left) * self.count(item))

    def excesses(self, a, reach):
        """By partner with a lift above 1. A tie at the edge of the reach is left out whole."""
        found = {
            b: self.weight[a, b] * (1 - 0.7 / self.count(a, b)) - self.mass[a] * self.popularity[b]
            for b in self.items
            if self.lift([a], b) > 1
        }
        if len(found) > reach:
            claims = {b: found[b] + 0.4 * self.mass[a] * self.popularity[b] for b in found}
            edge = sorted(claims.values(), reverse=True)[reach]
            found = {b: excess for b, excess in found.items() if claims[b] > edge}
        return found

    def strengths(self, a, reach):
        return {
            b: max(excess, 0) ** 0.75 / (self.mass[a] + 10) ** 0.9
            for b, excess in self.excesses(a, reach).items()
        }

    def scores(self, cart, reach, fill):
        direct, relayed = {}, Counter()
        for a in cart:
            strengths = self.strengths(a, reach)
            overlap = sum(
                self.count(a, c) ** 2 / ((self.count(a) + 5) * (self.count(c) + 5))
                for c in cart
                if c in strengths
            )
            for b, strength in strengths.items():
                tilt = (7 * self.count(a, b) / (self.count(b) + 5)) ** (0.14 * math.log(len(cart)))
                direct[b] = direct.get(b, 0) + strength * tilt / (1 + 3 * overlap)
        candidates = set(direct)
        if fill:
            votes = {b: float(np.float32(vote)) for b, vote in direct.items() if b not in cart}
            bar = sorted([*votes.values(), *[0] * 6], reverse=True)[5]
            for relay in (b for b in votes if votes[b] > bar):
                for b, strength in self.strengths(relay, 64).items():
                    relayed[b] += votes[relay] * strength
            sales = {item: self.mass[item] * UNIT + self.count(item) for item in self.items}
            edge = sorted(sales.values(), reverse=True)[:reach][-1]
            candidates |= {*+relayed, *(item for item in sales if sales[item] >= edge)}
        if reach > 64:
            candidates |= {b for b in self.items for a in cart if self.count(a, b)}
        cart_mass = 10 + sum(self.mass[a] for a in cart)
        return {
            b: float(np.float32(p and (0.75 * p + direct.get(b, 0) + second) * p**-0.0625))
            for b in candidates - set(cart)
            for p, second in [(self.popularity[b], 2 * math.sqrt(relayed[b] / cart_mass))]
        }

    def cited(self, cart, item, sort="score", min_lift=0, min_confidence=0):
        """The antecedent of the rule to cite, or None."""
        rules = [
            left
            for left in [*combinations(cart, 1), *combinations(cart, 2)]
            if self.lift(left, item) > 1
            and float(self.lift(left, item)) >= min_lift
            and self.count(*left, item) / self.count(*left) >= min_confidence
        ]

        def strength(left):
            return sort == "score" and len(left), self.lift(left, item), self.count(*left, item)

        return list(max(rules, key=strength)) if rules else None

    def promoted(self, scores, cart, asked):
        edge, promoted = sorted(scores.values(), reverse=True)[:10][-1:], dict(scores)
        for item in (item for item in scores if [scores[item]] >= edge):
            if len(left := self.cited(cart, item, **asked) or ()) == 2:
                count, of = self.count(*left, item), self.count(*left)
                surely = (count - 3 * math.sqrt(count * (1 - count / of) + 1)) / of
                simpler = max(self.count(a, item) / self.count(a) for a in cart)
                promoted[item] *= max(surely / simpler, 1)
        return promoted

    def recommend(self, cart, fill=False, **asked):
        """Every (item, score, antecedent), best first."""
        cart = sorted(item for item in set(cart) if self.count(item))
        if fill and asked:
            rules = self.recommend(cart, **asked)
            taken = {*cart, *(row[0] for row in rules)}
            lowest = rules[-1][1] if rules and "sort" not in asked else math.inf
            rest = (row for row in self.recommend([], fill=True) if row[0] not in taken)
            return rules + [(item, min(score, lowest), None) for item, score, _ in rest]
        sort, rows = asked.get("sort", "score"), {}
        for reach in (64, 10**9) if sort == "score" else (10**9,):
            scores = self.scores(cart, reach, fill)
            if reach == 64:
                scores = self.promoted(scores, cart, asked)
            ceiling = min((row[1] for row in rows.values()), default=math.inf)
            for item in sorted(scores, key=lambda b: (-scores[b], -self.count(b), b)):
                if (left := self.cited(cart, item, **asked)) or fill:
                    rows.setdefault(item, (item, min(scores[item], ceiling), left))
        measures = {
            "score": lambda row: 0,
            "lift": lambda row: -self.lift(row[2], row[0]),
            "confidence": lambda row: -self.lift(row[2], row[0]) * self.count(row[0]),
        }
        return sorted(rows.values(), key=measures[sort])
