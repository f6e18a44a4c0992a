"""A running service, with the methods and results of `Recommender`."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

import msgspec
import numpy as np

from stream_rules.analysis.queries import BestBundlesQuery, DriftQuery
from stream_rules.base.errors import BadInput, ServiceError
from stream_rules.base.plain import as_builtin
from stream_rules.catalog import edits
from stream_rules.events.batch import Parsed
from stream_rules.events.model import Forwarded, Kind, Rejection
from stream_rules.python import inputs
from stream_rules.python.methods import Item, Products, ShopMethods
from stream_rules.python.results import Added, NamesOf
from stream_rules.python.transport import Transport
from stream_rules.recommend.cart import Answer, BundleAnswer, BundleQuery, CartQuery

if TYPE_CHECKING:
    from stream_rules.analysis.drift.model import DriftReport
    from stream_rules.analysis.sales.bundles import BestBundles
    from stream_rules.base.baskets import DatedBaskets
    from stream_rules.rules.rule_list import RuleList
    from stream_rules.sources.files.reader import Reading

T = TypeVar("T")

# Each is within the service's limit.
_EVENTS_AT_ONCE, _EVENT_BYTES = 5_000, 4 << 20
_LOOKUPS_AT_ONCE, _LOOKUP_BYTES, _MOST_RECOMMENDATIONS = 1_000, 1 << 19, 100_000
_IDS_IN_A_URL = 20  # of the longest, with every byte escaped
_PAGE = 10_000

_HAS_NO_FILE = (
    "a Client's shop is kept by its service. To copy it, give the service's store to "
    "`stream-rules backup` or Recommender.load; to fill it from a file, use `stream-rules restore`"
)
_PAIR = ("antecedent", "consequent", "position")
_EDITS: dict[Callable[..., Any], tuple[str, str, tuple[str, ...]]] = {
    edits.hide_item: ("PUT", "hidden-items", ("item",)),
    edits.unhide_item: ("DELETE", "hidden-items", ("item",)),
    edits.ignore_item: ("PUT", "ignored-items", ("item",)),
    edits.unignore_item: ("DELETE", "ignored-items", ("item",)),
    edits.hide_rule: ("PUT", "hidden-rules", _PAIR),
    edits.unhide_rule: ("DELETE", "hidden-rules", _PAIR),
    edits.pin_pair: ("PUT", "pins", _PAIR),
    edits.unpin_pair: ("DELETE", "pins", _PAIR),
}


class _Refused(msgspec.Struct):
    index: int
    reason: str


class _Stored(msgspec.Struct):
    accepted: int
    rejected: list[_Refused]
    detail: str | None = None


class _Answers(msgspec.Struct):
    answers: list[Answer]


class Client(ShopMethods):
    """`url` is the service's address, with `/shops/NAME` for one of many shops.

    A request is sent up to `retries` more times if the service is away or busy, and counts once.
    With `wait`, a change shows in lookups before its method returns. Other keywords, such as
    `verify`, go to `httpx.Client`. Threads may share a client.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        token: str | None = None,
        *,
        timeout: float = 150,
        retries: int = 5,
        wait: bool = True,
        **http: Any,
    ) -> None:
        super().__init__(time.time)
        self._transport, self._wait = Transport(url, token, timeout, retries, http), wait
        self._comparing = threading.Lock()  # the service reads one upload at a time

    @classmethod
    def load(cls, *_: object, **__: object) -> NoReturn:
        raise BadInput(_HAS_NO_FILE)

    def save(self, *_: object, **__: object) -> NoReturn:
        raise BadInput(_HAS_NO_FILE)

    def forget(self, *customers: Item) -> int:
        orders = 0
        for part in _parts(list(dict.fromkeys(as_builtin(customers))), _IDS_IN_A_URL):
            answer = self._ask("DELETE", "/v1/customers", customer=part)
            orders += answer["orders"]
        return orders

    def status(self) -> dict[str, Any]:
        return self._ask("GET", "/v1/status")

    def history(self, kind: Kind = "bought") -> "DatedBaskets":
        import polars as pl

        from stream_rules.base.basket_lines import from_lines

        answer = self._transport.send("GET", "/v1/baskets", {"kind": kind})
        return from_lines(pl.read_parquet(answer.content))

    def drift(self, *, kind: Kind = "bought", **asked: Any) -> "DriftReport":
        from stream_rules.analysis.drift.model import DriftReport

        query = {**asdict(DriftQuery(**as_builtin(asked))), "kind": kind, "limit": _PAGE}
        report = page = self._ask("GET", "/v1/drift", **query)
        for offset in range(_PAGE, page["total"], _PAGE):
            page = self._ask("GET", "/v1/drift", **query, offset=offset)
            report |= {name: report[name] + page[name] for name in ("findings", "stories")}
        return msgspec.convert(report, DriftReport)

    def best_bundles(self, *, kind: Kind = "bought", **asked: Any) -> "BestBundles":
        from stream_rules.analysis.sales.bundles import BestBundles

        query = {**asdict(BestBundlesQuery(**as_builtin(asked))), "kind": kind}
        return self._transport.ask(BestBundles, "GET", "/v1/best-bundles", query)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client: {self._transport.address}>"

    def _refuse_clashes(self, reading: "Reading") -> None:
        """The service compares a sample of the orders with its own, as for an upload."""
        if (sample := inputs.sample_of_orders(reading)) is None:
            return
        asked = {"basket_column": "order", "item_column": "item", "name": "sample"}
        try:
            with self._comparing, inputs.advising_keywords():
                self._transport.send("POST", "/v1/imports", asked, sample)
        except BadInput as error:
            place = reading.parsed.locate(0)[0]
            raise BadInput(f"{place}: {str(error).partition(': ')[2]}") from None
        except ServiceError as error:
            if error.status != 403:  # an ingest token may learn nothing of the shop's orders
                raise

    def _add(self, parsed: Parsed, now: int) -> Added:
        """Every order has its id and its time by now, so a request that is repeated counts once."""
        forwarded = (msgspec.json.encode(Forwarded("rejected", one)) for one in parsed.rejected)
        for messages in _parts(forwarded, _EVENTS_AT_ONCE, _EVENT_BYTES):
            self._post(messages, wait=False)
        accepted, rejected, sent = 0, list(parsed.rejected), 0
        for messages in _parts(_messages(parsed), _EVENTS_AT_ONCE, _EVENT_BYTES):
            is_last = sent + len(messages) == len(parsed.batch)
            try:
                stored = self._post(messages, wait=self._wait and is_last)
            except ServiceError as error:
                done = f". The first {sent:,} of {len(parsed.batch):,} events are stored" * (
                    sent > 0
                )
                raise ServiceError(f"{error}{done}", error.status) from None
            rejected += (
                Rejection(*parsed.locate(sent + one.index), one.reason) for one in stored.rejected
            )
            accepted, sent = accepted + stored.accepted, sent + len(messages)
        rejected.sort(key=lambda one: (one.source, one.position))
        self.rejected += rejected
        return Added(accepted, rejected)

    def _post(self, messages: list[bytes], wait: bool) -> _Stored:
        body = b"[" + b",".join(messages) + b"]"
        return self._transport.ask(_Stored, "POST", "/v1/events", {"wait": wait}, body)

    def _answers(self, queries: list[CartQuery]) -> list[Answer]:
        if len(queries) == 1 and _fits_a_url(queries[0]):
            asked = msgspec.to_builtins(queries[0])
            return [self._transport.ask(Answer, "GET", "/v1/recommendations", asked)]
        longest = max((query.limit for query in queries), default=1)
        most = min(_LOOKUPS_AT_ONCE, _MOST_RECOMMENDATIONS // longest)
        answers: list[Answer] = []
        for part in _parts(map(msgspec.json.encode, queries), most, _LOOKUP_BYTES):
            path, body = "/v1/recommendations/batch", b"[" + b",".join(part) + b"]"
            answers += self._transport.ask(_Answers, "POST", path, body=body).answers
        return answers

    def _bundles(self, query: BundleQuery) -> BundleAnswer:
        return self._transport.ask(BundleAnswer, "GET", "/v1/bundles", msgspec.to_builtins(query))

    def _rules(self, kind: Kind, filters: dict[str, Any]) -> "RuleList":
        from stream_rules.python.served_rules import ServedRules

        return ServedRules(self._transport, kind, filters, self._names_of)

    def _namer(self) -> NamesOf:
        return self._names_of

    def _names_of(self, items: list[str]) -> dict[str, str]:
        names: dict[str, str] = {}
        for part in _parts((item.encode() for item in items), _PAGE, 8_000):
            names |= self._ask("GET", "/v1/names", item=[one.decode() for one in part])["names"]
        return names

    def _put_products(self, products: Products) -> edits.ProductEdits:
        asked: dict[str, Any] = {"wait": self._wait}
        if isinstance(products, list):
            # Rows that JSON cannot carry are among the bad ones, which are not sent.
            rejected = edits.put_products(products).rejected
            bad = {one["index"] for one in rejected}
            body = msgspec.json.encode([row for at, row in enumerate(products) if at not in bad])
        else:
            from stream_rules.sources.products.reader import ProductTable

            if not isinstance(products, ProductTable):
                raise BadInput("put_products takes a list of dicts, a frame or a path")
            rejected, body = [], inputs.as_parquet(products.cells)
            columns = [f"{field}={header}" for field, header in products.columns.items()]
            asked |= {"mapping": products.mapping, "site": products.site, "column": columns}
        found = self._transport.ask(edits.ProductEdits, "POST", "/v1/catalog", asked, body)
        found.rejected += rejected
        return found

    def _apply(self, edit: Callable[..., Any], arguments: list[Any]) -> None:
        edit(*arguments)  # checks them
        method, name, fields = _EDITS[edit]
        asked = dict(zip(fields, arguments, strict=False))
        waits = {"wait": self._wait} if name == "ignored-items" else {}
        self._ask(method, f"/v1/merchandising/{name}", **asked, **waits)

    def _ask(self, method: str, path: str, **parameters: Any) -> dict[str, Any]:
        return self._transport.ask(dict[str, Any], method, path, parameters)


def _messages(parsed: Parsed) -> Iterator[bytes]:
    for start in range(0, len(parsed.batch), _EVENTS_AT_ONCE):
        rows = np.arange(start, min(start + _EVENTS_AT_ONCE, len(parsed.batch)))
        yield from map(msgspec.json.encode, parsed.batch.take(rows).to_events())


def _fits_a_url(query: CartQuery) -> bool:
    """A customer's id stays out of URLs, which proxies log."""
    is_short = len(query.items) + len(query.exclude) <= _IDS_IN_A_URL
    return is_short and any(query.items) and not query.customer


def _parts(values: Iterable[T], most: int, most_bytes: int | None = None) -> Iterator[list[T]]:
    """With `most_bytes`, the values are bytes. One that is longer makes a part of its own."""
    part: list[T] = []
    size = 0
    for value in values:
        length = len(value) + 8 if isinstance(value, bytes) else 0
        if part and (len(part) == most or (most_bytes and size + length > most_bytes)):
            yield part
            part, size = [], 0
        part.append(value)
        size += length
    if part:
        yield part
