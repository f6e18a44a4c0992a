"""What an item is called, wherever it is shown."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from stream_rules.base.cached import cached_property
from stream_rules.catalog.catalog import Catalog


@dataclass(frozen=True, eq=False)
class ItemNames(Mapping[str, str]):
    """By id: the catalogue's name, or else the one that events gave.

    Events name what was sold, which is never a parent product. A parent with no name of its own
    is counted for all its variants, so it is called by what their names share, or else by the
    names of those on offer.
    """

    catalog: Catalog
    from_events: Mapping[str, str]

    def get(self, item: str, default: str | None = None) -> str | None:  # type: ignore[override]
        catalog = self.catalog
        name = catalog.name_of(item, self.from_events)
        if not name or len(variants := catalog.variants_of(catalog.item_of(item))) < 2:
            return name or default
        if "name" in (catalog.product(item) or ()) or item in self.from_events:
            return name
        offered = self._names_of(filter(catalog.card, variants))
        listed = " / ".join(offered[:2] + ["\u2026"] * (len(offered) > 2))
        return _shared_words(self._names_of(variants) or [name]) or listed or name

    def _names_of(self, items: Iterable[str]) -> list[str]:
        return sorted(filter(None, {self.catalog.name_of(one, self.from_events) for one in items}))

    def __getitem__(self, item: str) -> str:
        if name := self.get(item):
            return name
        raise KeyError(item)

    def __iter__(self) -> Iterator[str]:
        known = {*self.from_events, *self.catalog.product_ids(), *self.catalog.item_map.sources}
        return filter(self.get, known)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @cached_property
    def repeated(self) -> set[str]:
        """Aliases and variants are counted as their product, so they repeat nothing."""
        catalog = self.catalog
        counted = (item for item in self if catalog.product_of(catalog.item_of(item)) == item)
        return _repeated(self[item] for item in counted)


def repeated_names(names: Mapping[str, str]) -> set[str]:
    """The names that more than one item has."""
    return names.repeated if isinstance(names, ItemNames) else _repeated(names.values())


def _repeated(names: Iterable[str]) -> set[str]:
    return {name for name, items in Counter(names).items() if items > 1}


def known_names(names: Mapping[str, str], items: Iterable[str]) -> dict[str, str]:
    return {item: name for item in items if (name := names.get(item))}


def _shared_words(names: list[str]) -> str:
    """`Mug` for `Mug - Red` and `Mug - Blue`."""
    shared = set.intersection(*(set(name.split()) for name in names))
    return " ".join(word for word in names[0].split() if word in shared).strip(" -/,:|")
