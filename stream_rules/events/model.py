"""The event, as shops send it. This is the one schema: it validates and it documents."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

MAX_ID_LENGTH = 256
MAX_NAME_LENGTH = 1_000
MAX_BASKET_LINES = 10_000
MAX_QUANTITY = 100_000_000
MAX_PRICE = 10_000_000_000  # above any real price in rupiah, and below a barcode

Kind = Literal["bought", "viewed"]
KINDS: tuple[Kind, ...] = ("bought", "viewed")
TypeName = Literal["order", "refund", "cancel", "view", "cart"]
TYPE_NAMES = get_args(TypeName)

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int
Time = str | float
_Text = Annotated[str, Meta(max_length=MAX_ID_LENGTH)]
_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Customer(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A customer's record, of which only the id is read, or else the e-mail."""

    id: _Text | int | None = None
    email: _Text | None = None


class Line(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One item of an order or a refund."""

    id: Id
    name: Annotated[str, Meta(max_length=MAX_NAME_LENGTH)] | None = None
    quantity: Annotated[float, Meta(ge=-MAX_QUANTITY, le=MAX_QUANTITY)] | None = None
    price: float | _Text | None = None  # of one unit, after discounts


class ChangedRow(msgspec.Struct, frozen=True, gc=False):
    """A row of the shop's own table, at one version. The highest version counts."""

    key: Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
    version: Annotated[int, Meta(ge=0, le=2**62)]


class Event(msgspec.Struct, omit_defaults=True, gc=False):
    """An order, refund or cancel, or a click (`view`, `cart`). Other fields are dropped."""

    type: TypeName = "order"
    id: Id | None = None
    time: Time | None = None
    updated: Time | None = None
    refund_id: Id | None = None
    items: Annotated[list[Id | Line], Meta(max_length=MAX_BASKET_LINES)] | None = None
    item: Id | Line | None = None
    session: Id | None = None
    visitor: _Text | int | None = None
    order_id: Id | None = None  # read as `id`. In a row with one `item`, it overrides `id`
    changed_row: ChangedRow | None = None  # an order sets that row, and a cancel voids it
    customer: _Text | int | float | Customer | None = None
    currency: _Text | int | None = None


class EventType(IntEnum):
    """An event's type in a batch. These numbers are stored."""

    ORDER = 0
    REFUND = 1
    CANCEL = 2
    SESSION_CLICK = 3  # its id is the hashed session
    VISITOR_CLICK = 4  # its id is the hashed visitor


class Rejection(msgspec.Struct, omit_defaults=True):
    """An event that was not taken. Of input that is no event, only a length and a hash stay."""

    source: str
    position: _Count  # an index, a line or an offset in the source
    reason: str
    event: dict[str, Any] | None = None
    length: _Count | None = None
    sha256: str | None = None


class Forwarded(msgspec.Struct):
    """A message from a sender with no store, for the service that reads it to keep."""

    type: Literal["rejected"]
    rejection: Rejection


_PSEUDONYM = re.compile(r"[#@][0-9a-f]{24}")  # with no key, or under a shop's
_OF_ORDER = re.compile(r"^order (.{1,60}?): ")


def pseudonym(identity: object) -> str:
    """Stands for a visitor or a session until `ShopKey` does. A hash stays as it is."""
    text = str(identity)
    if _PSEUDONYM.fullmatch(text):
        return text
    return "#" + hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def of_order(order_id: object, reason: str) -> str:
    """A rejection's reason, led by the order's id if the sender would know the order by it."""
    is_fit = type(order_id) is str or (type(order_id) is int and abs(order_id) < 10**60)
    text = str(order_id) if is_fit else ""
    if not text.strip() or len(text) > 60 or not text.isprintable() or _PSEUDONYM.fullmatch(text):
        return reason
    return f"order {text}: {reason}"


def order_named_in(reason: str) -> str | None:
    """The id that `of_order` put in a reason."""
    return found[1] if (found := _OF_ORDER.match(reason)) else None


def causes_of(rejections: Iterable[Rejection]) -> Counter[str]:
    """How often each reason was given, whatever the order."""
    return Counter(_OF_ORDER.sub("", each.reason) for each in rejections)
