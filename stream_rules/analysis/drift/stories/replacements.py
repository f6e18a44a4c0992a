"""One item that took another's place.

In a large shop, some item starts whenever another stops. So besides the time and the size of the
two changes, something must tie the items: their names, their buyers or their partners.
"""

import re

import numpy as np

from stream_rules.analysis.drift.stories.compared import Compared, Draft, Reason
from stream_rules.analysis.drift.stories.stretches import best_cut
from stream_rules.base.arrays import Array

_LEFT = 0.25  # of the old item's rate, at most
_SAME_SIZE = np.log(2)
_SAME_TIME = 0.1  # of the recent baskets, beyond what the waits between sales leave open
_WAITS = 5
_BY_LABELS, _BY_BASKETS = 50, 3  # the candidates to try, from the nearest in time
_LARGEST = 50  # only so many falls are tried by their baskets, as each try reads them all
_SIGMAS = 3.5
_LEAST_ODDS = 3  # times those of chance: heavy shoppers have bought something of everything

Tie = tuple[str, dict[str, float]]


def find_replacements(compared: Compared, drafts: list[Draft]) -> list[tuple[Draft, Draft, Reason]]:
    """The draft that fell, the one that rose, and their reason. `drafts` start at the largest."""
    codes = np.array([draft.items[0] for draft in drafts], np.int64)
    gains = compared.item_gains[codes]
    cuts = np.array([_turn(compared, code) for code in codes.tolist()])
    is_free, found = gains > 0, []
    fell_far = [
        gained < 0 and _has_fallen_far(compared, code, cut)
        for code, cut, gained in zip(codes.tolist(), cuts.tolist(), gains, strict=True)
    ]
    for place, old in enumerate(np.flatnonzero(fell_far).tolist()):
        apart = np.abs(cuts - cuts[old])
        is_like = np.abs(np.log(np.abs(gains / gains[old]))) <= _SAME_SIZE
        is_like &= apart <= len(compared.recent) * (_SAME_TIME + _WAITS / -gains[old])
        places = np.flatnonzero(is_free & is_like)
        nearest = places[np.argsort(apart[places], kind="stable")].tolist()
        tries = [(_tie_of_labels, new) for new in nearest[:_BY_LABELS]]
        tries += [(_tie_of_baskets, new) for new in nearest[: _BY_BASKETS * (place < _LARGEST)]]
        for find_tie, new in tries:
            pair = int(codes[old]), int(codes[new])
            if (tie := find_tie(compared, *pair)) and not _go_together(compared, *pair):
                found.append(
                    (drafts[old], drafts[new], _reason(compared, *pair, int(cuts[new]), tie))
                )
                is_free[new] = False
                break
    return found


def _turn(compared: Compared, code: int) -> int:
    return compared.first + best_cut(compared.holding([code]), 0, len(compared.sizes))[0]


def _has_fallen_far(compared: Compared, code: int, cut: int) -> bool:
    rows, cut = compared.holding([code]), cut - compared.first
    before = int(rows.searchsorted(cut))
    return (len(rows) - before) * cut <= _LEFT * before * (len(compared.sizes) - cut)


def _go_together(compared: Compared, old: int, new: int) -> bool:
    return bool(len(compared.holding([old, new])) > compared.recent_counts[new] / 4)


def _tie_of_labels(compared: Compared, old: int, new: int) -> Tie | None:
    names = [compared.words.names.get(compared.ids[code]) or "" for code in (old, new)]
    words = [set(re.findall(r"[^\W\d_]{2,}", name.casefold())) for name in names]
    shared = len(words[0] & words[1])
    is_like = shared == min(map(len, words)) or shared >= 2 / 3 * len(words[0] | words[1])
    if shared and is_like:
        return "Their names are alike.", {}
    categories = [compared.catalog.categories_of(compared.ids[code]) for code in (old, new)]
    if categories[0] and categories[0] == categories[1] and len(categories[0]) > 1:
        return f"Both are in {categories[0][-1]}.", {}
    return None


def _tie_of_baskets(compared: Compared, old: int, new: int) -> Tie | None:
    old_rows = compared.sides(compared.holding([old]))[1]
    new_rows = compared.sides(compared.holding([new]))[0]
    if (customers := compared.totals.dated.customers) is not None:
        is_buyer = compared.of_same_customers(old_rows)
        # One basket for each customer, as a regular's are no further evidence.
        known = new_rows[customers[new_rows] != 0]
        known = known[np.unique(customers[known], return_index=True)[1]]
        among = compared.recent[customers[compared.recent] != 0]
        if shared := _beyond_chance(compared, is_buyer, known, among):
            text = f"{shared:,} of its {len(known):,} recent buyers had bought the other."
            return text, {"same_buyers": shared}
    has_partner = np.zeros(len(compared.sizes), np.bool_)
    for partner in set(compared.partners(old, is_recent=False)) - {new}:
        has_partner[compared.holding([partner])] = True
    shared = _beyond_chance(compared, has_partner, new_rows, compared.recent)
    if shared and shared / len(new_rows) >= 0.75 * has_partner[old_rows].mean():
        text = (
            f"{shared:,} of its {len(new_rows):,} recent baskets had one of the other's partners."
        )
        return text, {"same_partners": shared}
    return None


def _beyond_chance(compared: Compared, is_marked: Array, rows: Array, among: Array) -> int:
    """How many of `rows` are marked, or 0 if baskets of their sizes `among` others do as well."""
    classes = compared.size_classes
    shares = np.bincount(classes[among], is_marked[among]) / np.bincount(classes[among]).clip(min=1)
    chances, marked = shares[classes[rows]], int(is_marked[rows].sum())
    spread = np.sqrt((chances * (1 - chances)).sum() + 1)
    expected = chances.sum()
    is_far = marked * (len(rows) - expected) >= _LEAST_ODDS * expected * (len(rows) - marked)
    return marked if is_far and marked - expected >= _SIGMAS * spread else 0


def _reason(compared: Compared, old: int, new: int, since: int, tie: Tie) -> Reason:
    lost, gained = -round(compared.item_gains[old]), round(compared.item_gains[new])
    sentence = (
        f"{compared.name(new)} has replaced {compared.name(old)}: around {compared.date_at(since)} "
        f"it began to gain about {gained:,} baskets, and the other to lose {lost:,}. {tie[0]}"
    )
    return Reason("replaced", sentence, {"gained": gained, "lost": lost, **tie[1]}, since)
