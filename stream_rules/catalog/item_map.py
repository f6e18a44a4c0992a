"""Which id an item is counted under."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from stream_rules.base.cached import cached_property


@dataclass(frozen=True)
class ItemMap:
    """Sends some ids to another id, or to None to leave them out. The rest stay as they are."""

    moved: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def of_products(cls, parents: Mapping[str, str], ignored: Collection[str]) -> "ItemMap":
        """Variants go to their topmost parent. To ignore a parent is to ignore its variants."""
        targets: dict[str, str | None] = dict.fromkeys(ignored)
        for item in parents:
            chain: dict[str, None] = {}
            while item in parents and item not in targets and item not in chain:
                chain[item] = None
                item = parents[item]
            if item in chain:  # a cycle has no top, so its lowest id stands in
                links = list(chain)
                item = min(links[links.index(item) :])
            targets.update(dict.fromkeys(chain, targets.get(item, item)))
        return cls({item: target for item, target in targets.items() if target != item})

    def __bool__(self) -> bool:
        return bool(self.moved)

    def target(self, item: str) -> str | None:
        return self.moved.get(item, item)

    def targets(self, ids: Sequence[str]) -> list[str | None]:
        return list(map(self.moved.get, ids, ids))

    @cached_property
    def sources(self) -> Mapping[str, list[str]]:
        """For each target, the other ids that go to it, in order."""
        sources: dict[str, list[str]] = {}
        for item, target in self.moved.items():
            if target is not None:
                sources.setdefault(target, []).append(item)
        return {target: sorted(items) for target, items in sources.items()}
