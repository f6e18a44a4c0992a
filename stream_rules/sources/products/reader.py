"""A file of products, read as order files are, into edits of the catalogue."""

import os
import re
from collections import Counter, abc
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.edits import ProductEdits, put_products
from stream_rules.catalog.entries import PRODUCT_FIELDS
from stream_rules.events import names
from stream_rules.sources.files.options import ReadOptions
from stream_rules.sources.files.reader import read_table
from stream_rules.sources.mapping.loading import load_mapping
from stream_rules.sources.products.cells import Row, role_table, rows_of
from stream_rules.sources.products.handles import HandleRows
from stream_rules.sources.products.layout import PRODUCTS, mapping_for, passed_over

_OF_PRODUCT = ("product_id", "slug")  # ids that a product's variants have in common
_FOOTER = re.compile(r"(grand )?totals?:?|`+", re.IGNORECASE)
_ROUNDED = re.compile(names.ROUNDED)


def read_products(
    source: str | os.PathLike[str] | bytes,
    *,
    mapping: str | Path | None = None,
    columns: abc.Mapping[str, str] | None = None,
    site: str | None = None,
    options: ReadOptions | None = None,
) -> "ProductTable":
    """Read a table of products, for `Recommender.put_products`.

    `mapping` is a known export's name or a TOML file. `columns` names the column of a field, such
    as `{"id": "Article"}`. `site` is the shop's address, which makes links absolute.
    """
    if site and not re.fullmatch(r"https?://[^\s/?#]+(/[^\s?#]*)?", site):
        raise BadInput(f"the site is an address such as https://shop.example, not {site[:100]!r}")
    given = load_mapping(mapping, PRODUCTS) if mapping else None
    table = read_table(source if isinstance(source, bytes) else os.fspath(source), options)
    chosen = mapping_for(table, given, columns or {})
    roles, unread = role_table(table, chosen), passed_over(table.columns, chosen)
    is_named = "name" in roles.columns and any(roles["name"].tail(1))
    if len(table) and _FOOTER.fullmatch(table[-1, 0] or "") and not is_named:
        roles = roles.head(-1)
    roles, site = _without_clashing_ids(roles), (site or "").rstrip("/")
    name = str(mapping) if mapping else None
    return ProductTable(roles, site, date.today(), unread, table, name, columns or {})


@dataclass(frozen=True, eq=False)
class ProductTable:
    """A row for each product or variant. An empty cell leaves its field as it is."""

    roles: pl.DataFrame
    site: str
    today: date  # decides which sale prices hold
    unread_columns: list[str]
    # What it was read from and by, for a service to read it likewise.
    cells: pl.DataFrame
    mapping: str | None
    columns: abc.Mapping[str, str]

    def edits(self, catalog: Catalog) -> ProductEdits:
        """A rejection's `index` counts the table's rows from 0."""
        rows, columns = rows_of(self.roles, self.today), set(self.roles.columns)
        rounded = _take_rounded_ids(rows)
        shared: set[str] = set()
        if "handle" in columns:
            by_handle = HandleRows(rows, catalog)
            products, shared = list(by_handle.products()), by_handle.shared
        else:
            skipped = _store_view_rows(self.cells, rows)
            products = [one for one in _plain_products(rows, catalog) if one[0] not in skipped]
        # A platform's own export lists every variant. A feed or a cut-down copy may not.
        is_export = {"price", "unpublished"} <= columns and bool(columns & {"handle", "post_id"})
        fields = (product_fields(row, catalog, self.site) for _, row in products)
        edits = put_products(fields, catalog, all_variants=is_export, shared=shared)
        reasons = {products[one["index"]][0]: one["reason"] for one in edits.rejected}
        edits.rejected = [{"index": at, "reason": reasons[at]} for at in sorted(reasons)]
        edits.accepted = len({index for index, _ in products} - reasons.keys())
        if rounded:
            edits.warnings.append(
                f"Ids that a spreadsheet has rounded, such as {rounded[0]}, were passed over: "
                f"{len(rounded):,}. Load the file as it was exported."
            )
        if unread := [row for row in rows if "unread_sale" in row]:
            edits.warnings.append(
                f"Sale prices were passed over, as their dates are not like {self.today}: "
                f"{len(unread):,}."
            )
        return edits


def product_fields(row: Row, catalog: Catalog, site: str) -> Row:
    """A row as `put_products` takes it, with links that start at `site`."""
    fields = {name: row[name] for name in ("id", "aliases", *PRODUCT_FIELDS) if name in row}
    if "link" in row and "url" not in row:
        # A link that is made up from an id does not replace one that the user gave.
        stored = (catalog.product(row.get("id", "")) or {}).get("url") or row["link"]
        if site or stored.startswith(("/products/", "/?p=")):
            fields["url"] = row["link"]
    for name in fields.keys() & {"url", "image"} if site else ():
        if re.match("/(?!/)", fields[name] or ""):
            fields[name] = site + fields[name]
    return fields


def _plain_products(rows: list[Row], catalog: Catalog) -> Iterator[tuple[int, Row]]:
    """Rows that share a product's id are its variants. For a row alone, that id is an alias."""
    members = {(row[role], row.get("id")) for row in rows for role in _OF_PRODUCT if role in row}
    sizes = Counter(product for product, _ in members)
    parents: set[str] = set()
    for index, row in enumerate(rows):
        ids = [*filter(None, [row.get("id")]), *row.get("aliases", ())]
        shared = [row[role] for role in _OF_PRODUCT if role in row]
        is_pooled = any(sizes[at] > 1 or catalog.variants_of(catalog.item_of(at)) for at in shared)
        if not is_pooled:
            ids += shared
        elif "parent" not in row:
            row["parent"] = shared[0]
            if shared[1:] and shared[0] not in parents:
                parents.add(shared[0])
                yield index, {"id": shared[0], "aliases": shared[1:]}
        # An order line with no SKU is known by its name.
        if ids := list(dict.fromkeys(ids or filter(None, [row.get("name")]))):
            row["id"] = ids[0]
        if ids[1:] or "aliases" in row:
            row["aliases"] = ids[1:]
        if "post_id" in row and "parent" not in row:
            row["link"] = f"/?p={row['post_id']}"
        yield index, row


def _store_view_rows(cells: pl.DataFrame, rows: list[Row]) -> set[int]:
    """Magento repeats a product for each store view, as in another language. The default counts."""
    header = next((at for at in cells.columns if names.key(at) == "storeviewcode"), None)
    if header is None:
        return set()
    views = list(zip(cells[header], (row.get("id") for row in rows), strict=False))
    with_default = {product for view, product in views if not view}
    return {at for at, (view, product) in enumerate(views) if view and product in with_default}


def _without_clashing_ids(roles: pl.DataFrame) -> pl.DataFrame:
    """Drops a column of ids that is numbered like an earlier one, as variants and products may be.

    An id of such a column could stand for either of two products.
    """
    if "id" not in roles.columns or "handle" in roles.columns:
        return roles
    kept = ["id"]
    aliases = [name for name in roles.columns if name.startswith("aliases.")]
    for name in (*aliases, *(role for role in _OF_PRODUCT if role in roles.columns)):
        cell = pl.col(name)
        # The values of an earlier column, in rows where this one has another.
        others = (pl.col(at).filter(cell.ne_missing(pl.col(at))).implode() for at in kept)
        share = roles.select(pl.any_horizontal(map(cell.is_in, others)).mean()).item() or 0
        # A few aliases that clash are chance, and are settled one by one. A wrong parent is worse.
        if share > (0.5 if name in aliases else 0):
            roles = roles.drop(name)
        else:
            kept.append(name)
    return roles


def _take_rounded_ids(rows: list[Row]) -> list[str]:
    """Removes ids such as `4.01235E+12`, each of which may stand for many products."""
    rounded = []
    for row in rows:
        for role in row.keys() & {"id", "parent", *_OF_PRODUCT}:
            if _ROUNDED.fullmatch(row[role]):
                rounded.append(row.pop(role))
        if lost := [*filter(_ROUNDED.fullmatch, row.get("aliases", ()))]:
            row["aliases"] = [one for one in row["aliases"] if one not in lost]
            rounded += lost
    return sorted(set(rounded))
