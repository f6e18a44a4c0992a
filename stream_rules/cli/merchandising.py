"""Hiding, pinning and ignoring. A running service obeys within a second."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from stream_rules.base.errors import BadInput
from stream_rules.cli.commands import argument, option
from stream_rules.cli.options import StoreGroup
from stream_rules.cli.output import OutputGroup
from stream_rules.cli.stored import edit_catalog, read_catalog
from stream_rules.cli.tables import Row, label
from stream_rules.cli.terminal import say

_Items = Annotated[list[str], argument("The items' ids.", "ITEM...")]
_Asked = Annotated[str, argument("The item that is looked up.", "ITEM")]
_Pinned = Annotated[str, argument("The item to suggest with it.", "SUGGESTION")]
_With = Annotated[
    str | None, option("Only for carts that hold this item: one rule.", "--with", metavar="ITEM")
]


def hide(items: _Items, store: StoreGroup, antecedent: _With = None) -> None:
    """Never suggest these items, or never with one other."""
    from stream_rules.catalog.edits import hide_item, hide_rule

    edits = [hide_item(one) if antecedent is None else hide_rule(antecedent, one) for one in items]
    _apply(store, edits, "Hidden", items, antecedent)


def unhide(items: _Items, store: StoreGroup, antecedent: _With = None) -> None:
    """Undo `hide`."""
    from stream_rules.catalog.edits import unhide_item, unhide_rule

    edits = [
        unhide_item(one) if antecedent is None else unhide_rule(antecedent, one) for one in items
    ]
    _apply(store, edits, "No longer hidden", items, antecedent)


def pin(
    item: _Asked,
    suggestion: _Pinned,
    store: StoreGroup,
    position: Annotated[int, option("Among an item's pins, lower ones lead.", metavar="N")] = 1,
) -> None:
    """Always suggest one item first with another."""
    from stream_rules.catalog.edits import pin_pair

    _apply(store, [pin_pair(item, suggestion, position)], "Pinned", [suggestion], item)


def unpin(item: _Asked, suggestion: _Pinned, store: StoreGroup) -> None:
    """Undo `pin`."""
    from stream_rules.catalog.edits import unpin_pair

    _apply(store, [unpin_pair(item, suggestion)], "No longer pinned", [suggestion], item)


def ignore(
    store: StoreGroup,
    items: Annotated[list[str] | None, argument("The items' ids.", "ITEM...")] = None,
    service_lines: Annotated[
        bool, option("Every sold item that looks like postage, a tip or a fee.")
    ] = False,
) -> None:
    """Count baskets as if these items, such as postage, were not in them."""
    from stream_rules.catalog.edits import ignore_item
    from stream_rules.service.admin import offline

    if not items and not service_lines:
        raise BadInput("give the items to ignore, or --service-lines")
    items = items or []
    if service_lines:
        with store.open(create=False) as shop:
            items += offline.read_generation(shop, {}).service_lines
    _apply(store, map(ignore_item, items), "Ignored", items)


def unignore(items: _Items, store: StoreGroup) -> None:
    """Undo `ignore`."""
    from stream_rules.catalog.edits import unignore_item

    _apply(store, map(unignore_item, items), "No longer ignored", items)


def merchandising(store: StoreGroup, output: OutputGroup) -> None:
    """List what is hidden, pinned and ignored."""
    catalog = read_catalog(store, output)
    held = catalog.merchandising()
    rows = [
        *(("hidden", item, None, None) for item in held["hidden_items"]),
        *(("hidden", one["consequent"], one["antecedent"], None) for one in held["hidden_rules"]),
        *(
            ("pinned", one["consequent"], one["antecedent"], one["position"])
            for one in held["pins"]
        ),
        *(("ignored", item, None, None) for item in held["ignored_items"]),
    ]
    columns = {"action": str, "item": str, "with": str, "position": int}

    def table_row(row: dict[str, Any]) -> Row:
        item, asked = (
            one and label(one, catalog.name_of(one)) for one in (row["item"], row["with"])
        )
        return {"Action": row["action"], "Item": item, "With": asked, "Position": row["position"]}

    output.write_rows(rows, columns, table_row)
    say(None if rows else "Nothing is hidden, pinned or ignored.")
    output.tell_total(len(rows), "setting")


def _apply(
    store: StoreGroup,
    edits: Iterable[Mapping[str, str | None]],
    outcome: str,
    items: list[str],
    antecedent: str | None = None,
) -> None:
    from stream_rules.catalog.edits import under_every_id
    from stream_rules.service.admin import offline

    changes = {key: value for edit in edits for key, value in edit.items()}
    with store.open(create=False) as shop:
        unknown = offline.uncounted(shop, [*items, *filter(None, [antecedent])])
        changes = under_every_id(changes, offline.read_catalog(shop))
        before = edit_catalog(shop, changes)
    if not before.effective(changes):
        say("Nothing to change. To see what is set: stream-rules merchandising")
        return
    say(f"{outcome}: {', '.join(items)}{f', with {antecedent}' if antecedent else ''}.")
    unknown = [item for item in unknown if not before.product(item)]
    if unknown and any(changes.values()):
        say(f"In neither the window nor the catalogue, so check the ids: {', '.join(unknown)}.")
