"""One spelling for each customer and visitor, whichever source it came from."""

import re

from stream_rules.events import names
from stream_rules.events.model import MAX_ID_LENGTH, Customer

_GUEST = re.compile(names.GUEST)
_WHOLE_DECIMAL = re.compile(r"(-?\d+)[.,]0{1,2}")
_ROUNDED = re.compile(names.ROUNDED, re.IGNORECASE)


def customer_id(value: object) -> str:
    """The id under which a customer is known, or "" for a guest.

    Spreadsheets and data frames write 17850 as 17850.0, and people type e-mails in any case.
    An id that has been rounded stands for many people, so it is a guest's.
    """
    if isinstance(value, Customer):
        return customer_id(value.id) or customer_id(value.email)
    text = visitor_id(value)
    if whole := _WHOLE_DECIMAL.fullmatch(text):
        text = whole[1]
    if text.isdigit() and text[0] != "0":
        return text
    if text in names.BLANKS or _GUEST.match(text) or _ROUNDED.match(text):
        return ""
    return text.lower() if "@" in text else text


def visitor_id(value: object) -> str:
    return "" if value is None else str(value).strip()[:MAX_ID_LENGTH]
