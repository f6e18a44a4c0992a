"""Changes as findings in words, grouped into stories."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from stream_rules.analysis.drift.changes import FADED, Changes
from stream_rules.analysis.drift.model import Cause, Change, Finding, RuleCounts, Story
from stream_rules.analysis.drift.pairs import PairCounts
from stream_rules.base.arrays import Array
from stream_rules.base.cached import cached_property
from stream_rules.base.words import counted
from stream_rules.catalog.names import repeated_names

MAX_FINDINGS = 2_000  # of each sort: items, associations, and rules carried by an item


@dataclass(frozen=True)
class Wording:
    """What to call the items, and the two sides."""

    ids: Array
    names: Mapping[str, str]
    recent: str = "recently"
    reference: str = "before"

    def name(self, item: str) -> str:
        """With the id if another item has that name too."""
        name = self.names.get(item) or item
        return f"{name} ({item})" if name != item and name in self._repeated else name

    @cached_property
    def _repeated(self) -> set[str]:
        return repeated_names(self.names)

    def listed(self, items: Sequence[str], most: int = 6) -> str:
        """Such as `tea, mug and jam`."""
        names = list(map(self.name, items))
        if len(names) > most:
            names[most - 1 :] = [f"{len(names) - most + 1} more"]
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def tell_stories(counted: PairCounts, changes: Changes, wording: Wording) -> list[Story]:
    """Every finding, in the story of the item that explains it best."""
    writer = _Writer(counted, changes, wording)
    told: dict[str, list[Finding]] = defaultdict(list)

    def origin(item: int) -> str:
        while item in changes.follows:  # ends, as each step leads to a larger change
            item = changes.follows[item]
        return str(wording.ids[item])

    origins = {}
    for item in changes.items[_largest(writer.item_gain[changes.items])].tolist():
        origins[wording.ids[item]] = origin(item)
        told[origin(item)].append(writer.item(item))
    for row in _largest(writer.pair_gain[changes.carried]):
        item = int(changes.carriers[row])
        if origin(item) in told:
            told[origin(item)].append(writer.rule(changes.carried[row], carrier=item))
    pairs = changes.associations[_largest(writer.pair_gain[changes.associations])]
    rules = [writer.rule(pair) for pair in pairs]
    involved = Counter(item for rule in rules for item in rule.antecedent + rule.consequent)
    for rule in rules:
        main = max(rule.consequent + rule.antecedent, key=lambda i: (i in origins, involved[i]))
        told[origins.get(main, main)].append(rule)
    return [story_of(item, wording.name(item), found) for item, found in told.items()]


def story_of(item: str | None, name: str | None, findings: list[Finding]) -> Story:
    main, *others = sorted(
        findings, key=lambda f: (f.subject == "rule" or f.consequent != [item], rank(f))
    )
    others.sort(key=rank)
    sentence = main.sentence
    if others:
        sentence += f" {counted(len(others), 'related finding')}."
    key = key_of("story", main.rose, [] if item is None else [item])
    p_adjusted = min(finding.p_adjusted for finding in findings)
    story = Story(
        key, item, name, main.change, main.cause, main.gained, p_adjusted, sentence, [main, *others]
    )
    return replace(story, items=main.items, title=name or "The whole shop")


def rank(found: Finding | Story) -> tuple[float, str]:
    return -abs(found.gained), found.key


def key_of(subject: str, rose: bool, items: list[str]) -> str:
    listed = json.dumps(sorted(items), ensure_ascii=False, separators=(",", ":"))
    return f"{subject}:{'up' if rose else 'down'}:{listed}"


def change_of(rose: bool, flipped: bool) -> Change:
    if flipped:
        return "emerged" if rose else "vanished"
    return "strengthened" if rose else "weakened"


def _largest(gains: Array) -> Array:
    return np.argsort(-np.abs(gains), kind="stable")[:MAX_FINDINGS]


class _Writer:
    def __init__(self, counted: PairCounts, changes: Changes, wording: Wording) -> None:
        self.counted, self.changes, self.wording = counted, changes, wording
        self.item_gain, self.pair_gain = (
            counted.gained(counted.items),
            counted.gained(counted.pairs),
        )
        self.item_growth = counted.growth(counted.items)
        self.totals = counted.baskets.recent[0], counted.baskets.reference[0]

    def item(self, code: int) -> Finding:
        words, item, gained = self.wording, self.wording.ids[code], float(self.item_gain[code])
        counts = self.counted.items.recent[code], self.counted.items.reference[code]
        now, before = (
            RuleCounts.of(total, total, count, count)
            for total, count in zip(self.totals, counts, strict=True)
        )
        return Finding(
            key_of("item", gained > 0, [item]),
            "item",
            [],
            [item],
            change_of(gained > 0, abs(self.item_growth[code]) > -np.log(FADED)),
            "popularity",
            round(gained, 1),
            float(self.changes.item_p[code]),
            now,
            before,
            f"{words.name(item)} was in {contrast_text(now, before, words)}: "
            f"{outcome_text(gained)}.",
        )

    def rule(self, pair: int, carrier: int | None = None) -> Finding:
        words, items, gained = self.wording, self.counted.items, float(self.pair_gain[pair])
        left, right = self._sides(pair, carrier)
        now, before = (
            RuleCounts.of(total, counts[left], counts[right], together[pair])
            for total, counts, together in (
                (self.totals[0], items.recent, self.counted.pairs.recent),
                (self.totals[1], items.reference, self.counted.pairs.reference),
            )
        )
        antecedent, consequent = words.ids[left], words.ids[right]
        cause: Cause = "association" if carrier is None else "popularity"
        if carrier is None:
            sentence = (
                f"Of the baskets with {words.name(antecedent)}, "
                f"{share_text(now.together, now.antecedent)} also had {words.name(consequent)} "
                f"{words.recent}, against {share_text(before.together, before.antecedent)} "
                f"{words.reference}: {outcome_text(gained)}."
            )
        else:
            sentence = (
                f"{words.name(antecedent)} and {words.name(consequent)} were together in "
                f"{contrast_text(now, before, words)}: {outcome_text(gained)}, as "
                f"{words.name(words.ids[carrier])} sold {'more' if gained > 0 else 'less'}."
            )
        return Finding(
            key_of("rule", gained > 0, [antecedent, consequent]),
            "rule",
            [antecedent],
            [consequent],
            change_of(gained > 0, self.changes.flipped[pair]),
            cause,
            round(gained, 1),
            float(self.changes.pair_p[pair] if carrier is None else self.changes.item_p[carrier]),
            now,
            before,
            sentence,
        )

    def _sides(self, pair: int, carrier: int | None) -> tuple[int, int]:
        """The consequent is the item that joined or left the other, or else the commoner one."""
        items = self.counted.items
        counts = items.recent if self.pair_gain[pair] > 0 else items.reference
        rarer, commoner = sorted(
            (self.counted.left[pair], self.counted.right[pair]),
            key=lambda code: (counts[code], self.wording.ids[code]),
        )
        if carrier is not None:
            return rarer, commoner
        moved = self.item_gain[rarer] / self.pair_gain[pair] >= 0.5
        sign = np.sign(self.pair_gain[pair])
        faster = sign * self.item_growth[rarer] > sign * self.item_growth[commoner]
        return (commoner, rarer) if moved and faster else (rarer, commoner)


def share_text(part: int, whole: int, noun: str = "") -> str:
    text = f"{part:,} of {whole:,}{noun}"
    if not part:
        return text
    percent = np.format_float_positional(100 * part / whole, 2, fractional=False, trim="-")
    return f"{text} ({percent}%)"


def contrast_text(now: RuleCounts, before: RuleCounts, words: Wording) -> str:
    return (
        f"{share_text(now.together, now.baskets, ' baskets')} {words.recent}, "
        f"against {share_text(before.together, before.baskets)} {words.reference}"
    )


def outcome_text(gained: float) -> str:
    return f"about {abs(round(gained, 1)):,.0f} {'more' if gained > 0 else 'fewer'} baskets"
