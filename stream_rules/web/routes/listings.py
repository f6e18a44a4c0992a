"""Rules, itemsets and items, page by page."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from typing import Annotated, Literal

import numpy as np
import polars as pl
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from stream_rules.base.spreadsheet import as_csv
from stream_rules.engine.generation import Generation
from stream_rules.events.model import Kind
from stream_rules.rules.naming import names_in, with_names
from stream_rules.rules.pages import item_page, itemset_page
from stream_rules.rules.query import Correction, RuleQuery
from stream_rules.web.routes.shared import MAX_PAGE, Json, Limit, Offset, TheGeneration

router = APIRouter(tags=["listings"])

Whole = Annotated[int | None, Field(ge=0, lt=2**31)]


class RuleParameters(BaseModel):
    kind: Kind = "bought"
    limit: int | None = Field(None, ge=0, le=MAX_PAGE, description="100 in JSON, all in CSV")
    offset: int = Field(0, ge=0, lt=2**53)
    format: Literal["json", "csv"] = "json"
    measures: list[str] = Field(["all"], description="Those to give beside the usual ones")
    min_confidence: float | None = None
    min_lift: float | None = None
    min_support: float | None = None
    min_count: Whole = None
    min_length: Whole = None
    max_length: Whole = None
    max_consequent: Whole = 1
    empty_antecedent: bool = False
    left: list[str] = Field([], description="Items that the antecedent must have")
    right: list[str] = Field([], description="Items that the consequent must have")
    item: list[str] = Field([], description="Items that either side must have")
    where: list[str] = Field([], description="Conditions such as jaccard>=0.2")
    significant_only: bool = False
    non_redundant: bool = False
    correction: Correction | None = None
    sort: str | None = Field(None, description="Any measure; by default trusted rules come first")
    ascending: bool | None = None


@router.get("/v1/rules")
def rules(
    request: Request, generation: TheGeneration, asked: Annotated[RuleParameters, Query()]
) -> Response:
    """Association rules with their counts and measures."""
    given = {field.name: getattr(asked, field.name) for field in fields(RuleQuery)}
    filters = asdict(request.app.state.filters)
    unasked = {name: filters[name] for name in filters if name not in request.query_params}
    query = RuleQuery(**given | unasked)
    found = generation.rules(query, asked.kind)
    measures = "all" if "all" in asked.measures else asked.measures
    if asked.format == "csv" and asked.limit is None and not asked.offset:
        return _download(generation, found.page(0, 0, measures), found.chunks(measures=measures))
    page = found.page(asked.offset, 100 if asked.limit is None else asked.limit, measures)
    if asked.format == "csv":
        return _download(generation, page, ())
    reason = None if len(page) else found.reason
    names = names_in(page, generation.name_of)
    return _page(generation, "rules", page, len(found), names=names, reason=reason)


@router.get("/v1/itemsets")
def itemsets(
    generation: TheGeneration,
    kind: Kind = "bought",
    limit: Limit = 100,
    offset: Offset = 0,
    min_length: Whole = None,
    max_length: Whole = None,
    min_count: Whole = None,
    min_support: float | None = None,
    item: Annotated[list[str] | None, Query(description="Items that it must have")] = None,
) -> Json:
    """Frequent itemsets, from the highest count."""
    filters = (min_length, max_length, min_count, min_support, item or ())
    page, total = itemset_page(
        generation.counts_of(kind), generation.vocabulary, offset, limit, *filters
    )
    return _page(generation, "itemsets", page, total, names=names_in(page, generation.name_of))


@router.get("/v1/items")
def items(
    generation: TheGeneration,
    kind: Kind = "bought",
    limit: Limit = 100,
    offset: Offset = 0,
    search: Annotated[str | None, Query(max_length=1_000, description="In ids and names")] = None,
) -> Json:
    """The items in the window, from the highest count."""
    page, total = item_page(
        generation.counts_of(kind),
        generation.vocabulary,
        generation.all_names(),
        offset,
        limit,
        search,
    )
    return _page(generation, "items", page, total)


@router.get("/v1/names")
def item_names(generation: TheGeneration, item: Annotated[list[str], Query()]) -> Json:
    """The names that are known for these ids."""
    return Json({"names": {one: name for one in item if (name := generation.name_of(one))}})


@router.get("/v1/basket-sizes")
def basket_sizes(generation: TheGeneration, kind: Kind = "bought") -> Json:
    """How many of the window's baskets have each number of items."""
    counts = generation.counts_of(kind).size_counts
    sizes = np.flatnonzero(counts)
    page = pl.DataFrame({"size": sizes, "baskets": counts[sizes]})
    return _page(generation, "sizes", page, len(page))


def _page(
    generation: Generation, name: str, page: pl.DataFrame, total: int, **more: object
) -> Json:
    return Json({name: page.to_dicts(), "total": total, "generation": generation.number, **more})


def _download(
    generation: Generation, first: pl.DataFrame, rest: Iterable[pl.DataFrame]
) -> Response:
    def parts() -> Iterator[str]:
        yield as_csv(with_names(first, generation.name_of))
        for chunk in rest:
            yield as_csv(with_names(chunk, generation.name_of), header=False)

    headers = {"content-disposition": 'attachment; filename="rules.csv"'}
    return StreamingResponse(parts(), headers=headers, media_type="text/csv")
