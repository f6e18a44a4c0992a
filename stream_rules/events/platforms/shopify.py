"""Shopify's order and refund webhooks.

An order becomes a snapshot of what was ordered, before refunds, and each refund is an event
under Shopify's own id for it. So a refund that comes both alone and inside later copies of its
order is subtracted once, whichever comes first.

A customer is known by the e-mail, since the CSV export has no customer's id.
"""

import math
from collections import defaultdict
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct

from stream_rules.base.errors import BadInput
from stream_rules.events.batch import ONE
from stream_rules.events.details import customer_id
from stream_rules.events.messages import decode
from stream_rules.events.model import MAX_ID_LENGTH
from stream_rules.events.platforms.fields import (
    Json,
    Listed,
    PassedOver,
    Text,
    details,
    first_usable,
    line,
    moment,
    present,
    priced,
    read,
    visitor_among,
)
from stream_rules.events.prices import plain_amount

_Count = Annotated[int, Meta(ge=-(2**62), le=2**62)]  # prices are divided by it
_FULFILMENT_FIELDS = ("admin_graphql_api_id", "tracking_numbers", "shipment_status")
REDACT_TOPIC = "customers/redact"
_ORDER_TOPICS = frozenset(
    f"orders/{what}"
    for what in ("create", "updated", "paid", "cancelled", "fulfilled", "partially_fulfilled")
)


class _Discount(Struct):
    amount: Any = None


class _Line(Struct):
    quantity: _Count = 1
    current_quantity: int | None = None
    sku: Text = None
    name: Text = None
    title: Text = None
    product_id: Text = None
    price: Any = None  # in the shop's currency, before discounts
    total_discount: Any = None
    discount_allocations: Listed[_Discount] | None = None  # with its share of the order's
    sales_line_item_group_id: Text = None  # of the bundle that it is a part of
    properties: Any = None
    tip_payment_gateway: Any = UNSET  # only a tip has the field, which may be null

    @property
    def paid(self) -> float:
        """For one unit, or NaN."""
        discounts = [each.amount for each in self.discount_allocations or ()]
        off = sum(plain_amount(each or 0) for each in discounts or [self.total_discount])
        return plain_amount(self.price) - off / self.quantity if self.quantity else math.nan

    @property
    def label(self) -> str:
        return str(self.name or self.title or "")

    @property
    def item(self) -> str:
        """The SKU, else the name: all that the CSV export has too. "" for a tip."""
        is_tip = self.label == "Tip" or self.tip_payment_gateway is not UNSET
        if is_tip and not self.sku and not self.product_id:
            return ""
        sku = "" if self.sku is None else str(self.sku).strip()
        return (sku or self.label.strip())[:MAX_ID_LENGTH]


class _RefundLine(Struct):
    quantity: _Count
    line_item: _Line


class _Refund(Struct):
    id: int
    refund_line_items: Listed[_RefundLine]
    created_at: str | None = None


class _LoneRefund(_Refund, kw_only=True):
    order_id: int


class _Group(Struct):
    id: Text = None
    title: Text = None
    variant_sku: Text = None
    quantity: _Count | None = None


class _Customer(Struct):
    id: Any = None
    email: Any = None


class _Order(Struct):
    id: int
    line_items: Listed[_Line]
    created_at: str
    updated_at: str | None = None
    cancelled_at: str | None = None
    test: bool | None = None
    refunds: Listed[_Refund] | None = None
    line_item_groups: Listed[_Group] | None = None
    email: Any = None
    customer: _Customer | Text = None
    currency: Any = None
    note_attributes: Any = None


class _Bundle:
    """A merchant's own bundle. It counts as one line, so its parts are not bought together."""

    def __init__(self, parts: list[_Line], group: _Group) -> None:
        self.is_left = any(part.current_quantity != 0 for part in parts)
        self._paid = sum(part.paid * part.quantity for part in parts)
        self._units = sum(part.quantity for part in parts)
        self._item = first_usable(group.variant_sku, group.title)[:MAX_ID_LENGTH]
        name, self._quantity = group.title, group.quantity or 1
        if not self._item:  # the order does not say which bundle it is
            dearest = max(parts, key=lambda part: (part.paid > 0 and part.paid, part.item))
            self._item, name, self._quantity = dearest.item, dearest.label, dearest.quantity
        self.line = priced(line(self._item, name, self._quantity), self._paid / self._quantity)

    def refund_line(self, refunded: _RefundLine) -> Json:
        """A part takes back its share of the bundle, rounded up so that all parts take all."""
        share = refunded.quantity / self._units
        if self._paid > 0 and refunded.line_item.paid >= 0:
            share = refunded.quantity * refunded.line_item.paid / self._paid
        return line(self._item, None, math.ceil(min(max(0, share), 1) * self._quantity * ONE) / ONE)


class _Deleted(Struct):
    id: int


class _Redaction(Struct):
    customer: _Customer
    orders_to_redact: Listed[int]


def redaction_in(body: bytes) -> tuple[list[str], list[str]]:
    """The ids of the customer whom a `customers/redact` message names, and those of their orders.

    The topic is not signed, so the shape must prove it: no other message has `orders_to_redact`.
    """
    try:
        payload = decode(body)
    except (ValueError, RecursionError):
        raise BadInput("not a Shopify redaction: it is not JSON") from None
    asked = read(payload, _Redaction, "a Shopify redaction")
    ids = (each for each in (asked.customer.email, asked.customer.id) if type(each) in (str, int))
    return list(filter(None, map(customer_id, ids))), list(map(str, asked.orders_to_redact))


def recognises(payload: Json) -> bool:
    # A shop's own table of orders may have `order_id` and `line_items` too, as a fulfilment has.
    is_own = "order_id" in payload and payload.keys().isdisjoint(_FULFILMENT_FIELDS)
    is_own |= not str(payload.get("id") or 0).isdigit()  # as Square's are
    return (
        (payload.keys() >= {"id", "line_items", "created_at"} and not is_own)
        or "refund_line_items" in payload
        or "order_edit" in payload
    )


def translate(payload: Json, topic: str | None, _received: int | None) -> list[Json]:
    topic = topic or _topic_by_shape(payload)
    if topic in _ORDER_TOPICS:
        return _order_events(read(payload, _Order, "a Shopify order"))
    if topic == "refunds/create":
        refund = read(payload, _LoneRefund, "a Shopify refund")
        if events := _refund_events(refund.order_id, [refund], {}):
            return events
        if any(each.line_item.sales_line_item_group_id for each in refund.refund_line_items):
            raise PassedOver("a refund of a bundle's parts (orders/updated brings it)")
        raise PassedOver("a refund that returns no product")
    if topic == "orders/delete":
        # The topic is not signed, so a signed order must not pass for its own deletion.
        if recognises(payload):
            raise BadInput("not a Shopify deletion: it holds more than an id")
        return [{"type": "cancel", "id": str(read(payload, _Deleted, "a Shopify deletion").id)}]
    if topic == "orders/edited":
        raise PassedOver("an order edit, which names no product (orders/updated brings it)")
    raise PassedOver("a Shopify message about something other than an order or a refund")


def item_of_line(payload: Json) -> str:
    return read(payload, _Line, "a Shopify order's line").item


def _topic_by_shape(payload: Json) -> str:
    if "refund_line_items" in payload:
        return "refunds/create"
    if "order_edit" in payload:
        return "orders/edited"
    if "line_items" not in payload:
        raise BadInput("not a Shopify order or refund: it has no `line_items`")
    # Fulfilments, draft orders, checkouts and carts have lines too.
    is_cart = "token" in payload and payload["token"] == payload.get("id")
    if is_cart or "order_id" in payload or "abandoned_checkout_url" in payload:
        return "other"
    return "orders/updated"


def _order_events(order: _Order) -> list[Json]:
    if order.test:
        raise PassedOver("a test order (`test` is true)")
    if order.cancelled_at:  # Shopify cannot undo a cancel
        time = moment(order.cancelled_at, "cancelled_at")
        return [{"type": "cancel", "id": str(order.id), "time": time}]
    bundles = _bundles(order)
    singles = [each for each in order.line_items if not each.sales_line_item_group_id]
    # `current_quantity` is net of refunds, so it only says which items are gone altogether.
    left = {each.item for each in singles if each.current_quantity != 0} - {""}
    lines = [
        priced(line(each.item, each.label, each.quantity), each.paid)
        for each in singles
        if each.item in left
    ]
    known = order.customer if isinstance(order.customer, _Customer) else _Customer(order.customer)
    customer = order.email or known.email or known.id
    # Buy it now makes an order with no cart, so the storefront's script marks its line instead.
    noted = (order.note_attributes, *(each.properties for each in order.line_items))
    visitor = next(filter(None, (visitor_among(pairs, "name") for pairs in noted)), None)
    snapshot = {
        "type": "order",
        "id": str(order.id),
        "time": moment(order.created_at, "created_at"),
        "updated": moment(order.updated_at or order.created_at, "updated_at"),
        "items": lines + [bundle.line for bundle in bundles.values() if bundle.is_left],
        **details(customer, visitor, order.currency),
    }
    return [snapshot, *_refund_events(order.id, order.refunds or [], bundles)]


def _bundles(order: _Order) -> dict[str, _Bundle]:
    """By their groups' ids."""
    parts = defaultdict(list)
    for each in order.line_items:
        if each.sales_line_item_group_id and each.item and each.quantity > 0:
            parts[str(each.sales_line_item_group_id)].append(each)
    groups = {str(group.id): group for group in order.line_item_groups or ()}
    return {key: _Bundle(lines, groups.get(key, _Group())) for key, lines in parts.items()}


def _refund_events(
    order_id: int, refunds: list[_Refund], bundles: dict[str, _Bundle]
) -> list[Json]:
    events = []
    for refund in refunds:
        lines = []
        for each in refund.refund_line_items:
            group = each.line_item.sales_line_item_group_id
            if str(group) in bundles:
                lines.append(bundles[str(group)].refund_line(each))
            elif each.line_item.item and not group:
                lines.append(line(each.line_item.item, None, each.quantity))
        if lines:  # else only money or shipping was refunded
            time = refund.created_at and moment(refund.created_at, "created_at")
            events.append(
                present(
                    type="refund",
                    id=str(order_id),
                    time=time,
                    refund_id=str(refund.id),
                    items=lines,
                )
            )
    return events
