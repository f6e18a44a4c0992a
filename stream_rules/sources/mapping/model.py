"""A mapping, once it is loaded. Patterns are written so that Python and polars read them alike."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal
from unicodedata import normalize

from stream_rules.events.names import is_in_minor_units

EACH = "[*]"  # in a field's name: every member of a list, or every number of a column
NO_MAPPING = "none"  # given for a mapping, it keeps known exports from being recognised

_FLAGS = {True: r"true|t|yes|y|x|1(?:[.,]0+)?", False: r"false|f|no|n|0(?:[.,]0+)?|"}


@dataclass(frozen=True)
class Schema:
    """What one kind of mapping may say. Its known exports are in `folder`."""

    folder: str  # a name in this package, or an absolute path
    roles: tuple[str, ...]
    required: tuple[str, ...]
    conditions: tuple[str, ...]


LINE_MONEY = ("price", "amount", "discount", "discount_percent", "discount_share")
ORDER_MONEY = ("subtotal", "order_discount")
SHARES = ("discount_percent", "discount_share")  # in no currency
_DETAILS = ("customer", "visitor", "currency", *ORDER_MONEY)
MAY_BE_UNKNOWN = {*_DETAILS, *LINE_MONEY} - {"amount"}  # a record may lack their fields
ORDER_ROLES = ("order", "time", "clock", "updated", *_DETAILS)
LINE_ROLES = ("item", "name", "quantity", *LINE_MONEY)
ORDERS = Schema(
    "orders", (*ORDER_ROLES, *LINE_ROLES), ("item",), ("cancelled", "no_sale", "no_product")
)


@dataclass(frozen=True)
class Source:
    """Where a value is: in one field or several that are joined, whole or as a pattern's group."""

    fields: tuple[str, ...]
    pattern: str | None = None
    note: str | None = None  # for the summary, if a table lacks the field or it does not match


@dataclass(frozen=True)
class Check:
    """Whether a field's trimmed text matches. A blank or null is the empty text."""

    field: str
    pattern: str
    is_negated: bool = False


Condition = tuple[tuple[Check, ...], ...]  # it holds where all the checks of any one tuple do


@dataclass(frozen=True, eq=False)
class Mapping:
    """Each role has one source or more, and the first that is not blank gives its value."""

    name: str
    roles: dict[str, tuple[Source, ...]]
    conditions: dict[str, Condition] = field(default_factory=dict)
    title: str | None = None
    recognise: tuple[tuple[str, ...], ...] = ()  # any one of these sets of columns marks the export
    optional: tuple[str, ...] = ()
    date_order: Literal["day-first", "month-first"] | None = None
    group_by: str | None = None  # rows that share it are one order, whose first row has its fields
    fill_down: bool = False  # a row with no order id continues the order above it
    order_fields: tuple[str, ...] = ()  # more fields that only an order's first row has
    split: tuple[str, str] | None = None  # a column that holds all the lines, and a line's pattern
    final_cancels: bool = False  # no later export brings a cancelled order back
    guests: str | None = None  # the pattern of customers' ids that stand for all who walk in
    minor_units: bool | None = None  # its amounts are in cents or their like; None goes by names

    @property
    def needs_table(self) -> bool:
        return bool(self.group_by or self.fill_down or self.split or self.recognise)

    def fields_of(self, role: str) -> list[str]:
        return [name for source in self.roles.get(role, ()) for name in source.fields]

    def checks(self) -> Iterator[tuple[str, Check]]:
        """Every check, with the name of its condition."""
        for name, condition in self.conditions.items():
            for together in condition:
                yield from ((name, check) for check in together)

    def uses(self) -> list[tuple[str, str]]:
        """Each role or condition with each of its fields."""
        of_roles = [(role, name) for role in self.roles for name in self.fields_of(role)]
        return of_roles + [(use, check.field) for use, check in self.checks()]

    def patterns(self) -> list[str]:
        kept = [each.pattern for sources in self.roles.values() for each in sources if each.pattern]
        return [*kept, *(check.pattern for _, check in self.checks()), *(self.split or ())[1:]]

    def is_in_minor_units(self, role: str, amounts: Iterable[object] = ()) -> bool:
        """Of a role of money, with some of its values."""
        if self.minor_units is None:
            return role not in SHARES and is_in_minor_units(self.fields_of(role)[0], amounts)
        return role not in SHARES and self.minor_units

    def may_lack(self, name: str) -> bool:
        """Shops choose which columns to export, so a known export needs only those that mark it."""
        return bool(self.recognise) or name in self.optional


def one_of(values: Iterable[str | int | float | bool]) -> str:
    """The pattern of a text that is one of these, in any case. True and false are flags."""
    return rf"(?i)^\s*(?:{'|'.join(map(_spellings, values))})\s*$"


def _spellings(value: str | int | float | bool) -> str:
    if isinstance(value, bool):
        return _FLAGS[value]
    literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", str(value).strip())
    if isinstance(value, int):
        return literal + r"(?:[.,]0+)?"
    # An accent may be a character of its own.
    return "|".join(dict.fromkeys([literal, normalize("NFC", literal), normalize("NFD", literal)]))
