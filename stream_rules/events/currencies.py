"""One spelling for each currency, which signs may stand for which, and their minor units."""

import re
import unicodedata
from collections.abc import Iterable

from stream_rules.events import names
from stream_rules.events.model import MAX_ID_LENGTH

_SPELLINGS = {
    "EUR": "€ EURO EUROS 978",
    "USD": "US$ $US 840",
    "GBP": "£ 826",
    "INR": "₹",
    "PLN": "ZŁ",
    "CZK": "KČ",
    "KRW": "₩",
    "TRY": "₺",
    "AUD": "A$ AU$",
    "CAD": "CA$",
    "NZD": "NZ$",
    "HKD": "HK$",
    "SGD": "S$",
    "MXN": "MX$",
    "TWD": "NT$",
    "BRL": "R$",
}
_CODE_OF = {each: code for code, spellings in _SPELLINGS.items() for each in spellings.split()}
# A sign that several currencies use may stand for any code from its first to its last.
_SHARING = "USD AUD NZD HKD SGD TWD MXN ARS CLP COP CAD NIO JPY CNY SEK NOK DKK ISK"
_SHARED_SIGNS = {"$": "USD CAD", "C$": "CAD NIO", "¥": "JPY CNY", "KR": "SEK ISK"}
# In an amount, a code or a sign that stands for one currency. A bare $ or ¥ does not, and
# nor does a spreadsheet's #DIV/0!.
MARK = r"(?:^|[^A-Za-z#])([A-Z]{3}|[A-Z]{1,2}\$|[€£₹₩₺]|zł|Kč)(?:[^A-Za-z]|$)"
_MARK = re.compile(MARK)
_NONE_NAMED = re.compile(r"#.*|-+|N/?A|<NA>|NAN|NONE|NULL")
# By ISO 4217. All others have hundredths.
_NO_DECIMALS = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
_THREE_DECIMALS = "BHD IQD JOD KWD LYD OMR TND"
_MINOR_UNITS = dict.fromkeys(_NO_DECIMALS.split(), 1) | dict.fromkeys(_THREE_DECIMALS.split(), 1000)


def currency_code(value: object) -> str:
    text = "" if value is None else str(value).strip()[:MAX_ID_LENGTH]
    if text in names.BLANKS:
        return ""
    text = unicodedata.normalize("NFKC", text).upper().removesuffix(".")
    return "" if _NONE_NAMED.fullmatch(text) else _CODE_OF.get(text, text)


def currency_in(amount: object) -> str:
    """The currency that a text such as "4,50 €" names, or ""."""
    found = isinstance(amount, str) and re.search(r"\d", amount) and _MARK.search(amount)
    return currency_code(found[1]) if found else ""


def minor_units(currency: object) -> int:
    """How many make one of this currency."""
    return _MINOR_UNITS.get(currency_code(currency), 100)


def agreed(currencies: Iterable[str]) -> str | None:
    """The one currency that these codes and signs can all stand for. None if there is none."""
    if len(named := set(currencies) - {""}) < 2:
        return named.pop() if named else ""
    spans = CurrencySpans()
    firsts, lasts = zip(*map(spans.of, named), strict=True)
    return spans.name(max(firsts), min(lasts))


class CurrencySpans:
    """Numbers currencies from 1, so that a sign is a span of numbers and a code a span of one.

    What several spellings agree on is then the highest first number and the lowest last one.
    """

    def __init__(self) -> None:
        self._spans = {code: (at, at) for at, code in enumerate(["", *_SHARING.split()])}
        for sign, ends in _SHARED_SIGNS.items():
            first, last = ends.split()
            self._spans[sign] = self._spans[first][0], self._spans[last][0]
        self._names = {span: name for name, span in self._spans.items()}

    def of(self, currency: str) -> tuple[int, int]:
        if currency not in self._spans:
            span = self._spans[currency] = (len(self._spans),) * 2
            self._names[span] = currency
        return self._spans[currency]

    def name(self, first: int, last: int) -> str | None:
        return self._names.get((first, last))
