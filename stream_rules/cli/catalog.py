"""Load, show and remove products' names, links, prices, stock, variants and categories."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_rules.base.errors import BadInput
from stream_rules.base.words import counted
from stream_rules.cli.commands import argument, option, unless_from_variable
from stream_rules.cli.options import StoreGroup
from stream_rules.cli.output import OutputGroup
from stream_rules.cli.stored import edit_catalog, read_catalog
from stream_rules.cli.terminal import say
from stream_rules.sources.files.options import Encoding, ReadOptions, Separator, Sheet

if TYPE_CHECKING:
    from stream_rules.catalog.edits import ProductEdits

_REASONS_SHOWN = 5


def catalog_load(
    file: Annotated[Path, argument("A table with a row for each product.", "FILE")],
    store: StoreGroup,
    column: Annotated[
        list[str] | None,
        option("A field's column, such as id=Article. Repeatable.", metavar="FIELD=COLUMN"),
    ] = None,
    mapping: Annotated[
        str | None,
        typer.Option(
            help="shopify, woocommerce or a TOML file.",
            metavar="FILE|NAME",
            callback=unless_from_variable,  # STREAM_RULES_MAPPING holds the mapping of orders
        ),
    ] = None,
    site: Annotated[
        str | None, option("The shop's address, which makes links absolute.", metavar="URL")
    ] = None,
    separator: Separator = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
) -> None:
    """Add or change products. An empty cell leaves its field as it is."""
    from stream_rules.service.admin import offline
    from stream_rules.sources.products.reader import read_products

    if not all("=" in pair for pair in column or ()):
        raise BadInput("--column takes FIELD=COLUMN, such as id=Article")
    reading = ReadOptions(separator=separator, encoding=encoding, sheet=sheet)
    columns = dict(pair.split("=", 1) for pair in column or ())
    table = read_products(file, mapping=mapping, columns=columns, site=site, options=reading)
    with store.open() as shop:
        edits = table.edits(offline.read_catalog(shop))
        tell_of_rows(file, edits)
        before = edit_catalog(shop, edits.changes)
        sold = offline.counted_items(shop)
    edits.match(before.updated(edits.changes), sold)
    matched = f", of which {edits.matched:,} match a sold item" if sold else ""
    say(f"Loaded {counted(edits.products, 'product')}{matched}.", *edits.warnings)
    if unread := table.unread_columns:
        say(
            f"Columns not read: {', '.join(unread)[:300]}. "
            "To read one, name its field, as in --column stock=COLUMN."
        )


def catalog_show(
    store: StoreGroup,
    output: OutputGroup,
    items: Annotated[list[str] | None, argument("Ids. If none, all products.", "ITEM...")] = None,
) -> None:
    """List products, in a form that `catalog load` reads."""
    import polars as pl

    catalog = read_catalog(store, output)
    products = list(map(_flat, filter(None, map(catalog.product, items or catalog.product_ids()))))
    columns = {"id": str, "name": str, "image": str, "url": str, "price": float, "stock": float}
    columns |= {"parent": str, "categories": str, "published": bool, "backorder": bool}
    columns |= {"aliases": str, "currency": str, "cart_id": str, "option": str}
    output.write([pl.DataFrame(products, columns)])
    missing = [item for item in items or () if not catalog.product(item)]
    say(f"Not in the catalogue: {', '.join(missing)}." if missing else None)
    say(None if products or items else "The catalogue has no products.")
    output.tell_total(len(products), "product")


def catalog_remove(
    items: Annotated[list[str], argument("The products' ids.", "ITEM...")], store: StoreGroup
) -> None:
    """Forget products' details. Their counts, hides and pins stay."""
    from stream_rules.catalog.edits import delete_product, under_every_id
    from stream_rules.service.admin import offline

    changes = {key: None for item in items for key in delete_product(item)}
    with store.open(create=False) as shop:
        before = edit_catalog(shop, under_every_id(changes, offline.read_catalog(shop)))
    say(f"Removed {counted(sum(bool(before.product(item)) for item in set(items)), 'product')}.")


def tell_of_rows(file: Path, edits: "ProductEdits") -> None:
    """Says which rows were left out. A file with no usable row is bad input."""
    reasons = [f"product {row['index'] + 1}: {row['reason']}" for row in edits.rejected]
    if not edits.accepted:
        raise BadInput("; ".join([f"{file} holds no usable product", *reasons[:1]]))
    if reasons:
        say(f"Left out {counted(len(reasons), 'row')} of {file}:")
        say(*(f"  {reason}" for reason in reasons[:_REASONS_SHOWN]))


def _flat(product: dict[str, Any]) -> dict[str, Any]:
    stock, path = product.get("stock"), " > ".join(product.get("categories", ()))
    aliases = "|".join(alias.replace("|", "\\|") for alias in product.get("aliases", ()))
    return product | {
        "stock": None if stock is None else float(stock),
        "backorder": None if stock is False else product.get("backorder"),  # or 0 would be on offer
        "categories": path or None,
        "aliases": aliases or None,
    }
