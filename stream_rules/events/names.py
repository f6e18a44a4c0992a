"""What exports call their columns, and records their fields. Within a role, earlier names win."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

_ID = ("id", "no", "number", "num", "nr", "code", "ref", "reference", "key", "")
_BY_TAX = [  # those without it first
    way + tax
    for way in ("ex", "exc", "excl", "excluding", "inc", "incl", "including")
    for tax in ("vat", "tax", "gst")
]
_MINOR = ("cents", "incents", "pence", "inpence", "minor", "minorunits", "inminorunits")


def _spelled(stems: str, endings: Sequence[str] = _ID) -> list[str]:
    return [stem + ending for stem in stems.split() for ending in endings]


def _words(text: str) -> list[str]:
    return text.split()


def _in_any_unit(*names: str) -> list[str]:
    """Also as `price_cents`, and as Square's `price_money`."""
    return [name + unit for unit in ("", *_MINOR, "money", "moneyamount") for name in names]


ORDER = [
    *_spelled("order invoice transaction basket receipt bill ticket salesorder sale purchase"),
    *_spelled("txn trans cart checkout", _ID[:-1]),
    *_words("amazonorderid incrementid ordername ecommercetransactionid tid pedido commande"),
    *_spelled("bestell rechnungs auftrags beleg bon", ("nummer", "nr")),
    *_words("bestellung ndecommande numerodecommande numerodepedido"),
]
# In a single record, these may also hold a word, as in `"receipt": "email"` or `"sale": "summer"`.
ORDER_IF_NUMBERED = _words("invoice receipt bill ticket sale purchase")
SESSION = _spelled("session usersession gasession visit")
VISITOR = _spelled("visitor anonymous userpseudo cookie fullvisitor")
PERSON = [
    *_spelled("customer user member client household shopper buyer account card"),
    *_spelled("loyalty loyaltycard loyaltymember membership clubcard kundenkarte", _ID[:5]),
    *_words("loyaltycard clubcard kundenkarte"),
    *_spelled("customer billing buyer user", ("username", "email", "name", "phone")),
    *_words("email emailaddress contactemail kundennummer kundennr kunde cliente phone"),
]
# An order has one of these. Its lines may go to several accounts, and be paid with several cards.
CUSTOMER = [name for name in PERSON if not name.startswith(("account", "card"))]
# What shops write for a customer who is unknown, erased or masked, as in j***@example.com.
GUEST = (
    r"(?i)^\s*([-0]+|-1|#?n/?a|<na>|#.*[!?]|nan|none|null|undefined|false|\[?redacted\]?"
    r"|(guest|anonymous|walk.?in|cash|no|public|default|general|counter|pos|retail|unknown)"
    r"([ _-]?(customer|client|user|sales?|checkout))?"
    r"|(web|mobile|desktop|ios|android|iphone|ipad)([ _-]?app)?|app|api"  # under `client`
    r"|gast|laufkund(e|schaft)|barverkauf|consumidor( final)?|p[uú]blico (en )?general"
    r"|cliente? (comptoir|de passage|divers|(de )?contado|gen[eé]rico|final)|(pelanggan )?umum"
    r"|.*\*\*.*|(no.?e?mail|no.?reply|none|guest|walk.?in)@.*|deleted@site\.invalid)\s*$"
)
CASHIER = ("user", "userid", "username")  # in a table of tills
ROUNDED = r"^\d[.,]\d+E\+\d\d$"  # as a spreadsheet saves a long number
CURRENCY = _words("currency currencycode ordercurrency ordercurrencycode wahrung devise moneda")
CURRENCY_IN_TITLE = re.compile(r"[(\[](EUR|USD|GBP|CHF|CAD|AUD|INR|JPY|SEK|PLN|[€£₹])[)\]]")
CONTACT = re.compile("email|phone|address|street")
NAME = [
    *_spelled(
        "product item lineitem orderitem orderline article",
        ("name", "title", "description", "desc"),
    ),
    *_words("artikelbezeichnung artikelname produktname nomduproduit nombredelproducto"),
    *["itemsitemname", "description", "product", "item", "article", "title", "name"],
]
PRODUCT_NAME = NAME[:-2]  # a bare "title" or "name" may be a person's
LIST = _words("items products skus itemlist productlist itemids productids lineitems")
LINES = {*LIST, "lines", "orderlines", "orderitems"}  # a record's list of them
# A product's id comes first, as in WooCommerce's webhooks. Its "Item ID" numbers the lines.
ITEM = [
    *["productid", "sku", "stockcode", "productsku", "itemsku", "lineitemsku", "variantsku"],
    *_spelled("product item article stock variant", _ID[:-1]),
    *_words(
        "itemsitemid skuid listingid asin upc ean gtin barcode plu artikelnummer artikelnr artikel"
    ),
    "catalogobjectid",
    *_words("item product article producto produit produkt"),
    *NAME[:-6],
    *LIST,
    "description",
]
# Such a column may be an item's id, if the file bears that out.
OTHER_ITEM = re.compile(
    "(?!.*(categ|dep|brand|vendor|suppl|seller|group|class|type|tax|price|parent|family|promo))"
    ".+(id|no|number|code|ref|key|sku)"
)
QUANTITY = [
    *_spelled("quantity qty", ("", "ordered", "purchased", "sold")),
    *_spelled("item items product lineitem order net", ("quantity", "qty")),
    *["units", "unitssold", "menge", "anzahl", "cantidad", "quantite", "qte", "stuck", "count"],
]
# Tried where no name above is found.
OTHER_QUANTITY = re.compile(r"(?!.*(stock|hand|refund|return|cancel|back|total)).*(quantity|qty)")
# These are read for their sign alone. A price is only if there is no quantity.
AMOUNT = _words("linetotal lineamount netamount netsales amount total betrag montant importe")
NEGATIVE = r"^\D*[-\u2212(]\D*[\d.,]*[1-9]|[1-9]([\d.,]*\d)?-$"  # but 49,- is 49
PRICE = _words("price unitprice itemprice sales revenue value preis prix precio")
UNIT_PRICE = _in_any_unit(
    *_words("netunitprice unitprice priceperunit priceeach unitsellingprice saleprice salesprice"),
    *_spelled("selling item product lineitem line", ("price",)),
    *_words("price itemsprice einzelpreis stuckpreis preis prixunitaire prix preciounitario"),
    *_words("precio prezzo preco prijs harga soldfor unitamount baseprice"),
    *_spelled("unitprice price", _BY_TAX),
)
ANY_TOTAL = _in_any_unit(
    *_words("totalprice totalamount totalsales subtotal total amount betrag montant importe")
)
ANY_TOTAL.remove("totalmoney")  # Square's has the tax in it
LINE_TOTAL = _in_any_unit(
    *_words("netsales netamount linetotal lineamount linetotalprice rowtotal itemtotal"),
    *_spelled("linetotal", _BY_TAX),
    *_words("extendedprice salesvalue salesamount itemrevenue gesamtpreis sales revenue"),
)
LINE_TOTAL += ANY_TOTAL  # these may be the whole order's
DISCOUNT_AMOUNT = _in_any_unit(*_words("linediscount lineitemdiscount discountamount rabattbetrag"))
DISCOUNT_AMOUNT += [*_in_any_unit("discount")[1:], "totaldiscountmoney"]
DISCOUNT_PERCENT = _spelled("discount", ("percent", "percentage", "pct"))
DISCOUNT = [*DISCOUNT_AMOUNT, *DISCOUNT_PERCENT]
DISCOUNT += _words("discountrate discount disc rabatt remise descuento")
_IN_MINOR_UNITS = re.compile(r"(?i)((?<!per)cents|pence|minor([ _]?units?)?|cent_?amount)[)\]]?$")
# Stripe's and Square's names for minor units, under which others write decimals.
_MINOR_IF_WHOLE = re.compile(r"(?i)unit_amount$|(price|total|discount|sales)_money(\W+amount)?$")
_DECIMALS = re.compile(r"[.,](\d\d|[1-9]|\d{4,})$")
TIME = [
    *_spelled(
        "order invoice transaction purchase sale sales receipt bill event created",
        ("datetime", "timestamp", "date", "at", "time"),
    ),
    *["orderedat", "purchasedat", "placedat", "datecreatedgmt", "datecreated", "createdon"],
    *["orderpurchasetimestamp", "postdate", "datetime", "timestamp", "date", "time", "created"],
    *["ts", "paidat", "paiddate", "day", "datum", "bestelldatum", "fecha"],
]
CLOCK = [*_spelled("order invoice transaction sale", ("time",)), "time", "timeofday", "uhrzeit"]
OTHER_TIME = re.compile(r"(?!.*(birth|dob|born|expir|due|since|regist|sign|launch|releas))")
STATUS = {
    *_spelled("order post item line payment invoice transaction", ("status",)),
    *_spelled("order line invoice transaction document doc sale receipt event", ("type",)),
    *_spelled("sale sales receipt ticket check bill txn void financial", ("status",)),
    *_spelled("order line lineitem item sale transaction", ("state",)),
    *_words("status type belegart bestellstatus statut estado stato statuspesanan"),
}
_CANCELLED = (
    r"cancel(l?ed( by \w+| order)?)?|void(ed)?|refunded|failed|trash|deleted|storniert|annul[eé]e?"
    r"|cancelad[oa]|anulad[oa]|annullato|geannuleerd|batal|dibatalkan"
)
NO_SALE = (
    rf"(?i)^\s*(wc-)?({_CANCELLED}|refund|return(ed)?|credit[ _]?(note|memo)"
    r"|(auto-|checkout-)?draft|pending payment|storno|gutschrift)\s*$|^wc-pending$"
)
# These hold the state of a whole order. Such a state in UNDONE takes back an earlier sale.
ORDER_STATUS = {*_spelled("order post payment invoice transaction", ("status",)), "status"}
ORDER_STATUS |= {"orderstate", "bestellstatus", "statuspesanan"}
UNDONE = rf"(?i)^\s*(wc-)?({_CANCELLED})\s*$"
# A tick or a date in such a column says that the line is no sale.
# A "return date" or a "cancel date" may only be a deadline.
NO_SALE_FLAG = re.compile(
    "(is|was)?(line|item|order|sale|transaction)?(is)?"
    "((void(ed)?|cancel(l?ed)?|refund(ed)?|return(ed)?|deleted|storno|storniert)(flag|flg|yn|ind)?"
    "|(voided|cancell?ed|deleted)(at|on|date))"
)
TICK = r"(?i)^\s*(1(\.0)?|true|t|yes|y|x|wahr|ja|vrai|oui|void(ed)?|[1-9]\d*[-/.]\d+[-/.]\d.*)\s*$"
# Tills mark a voided line in its item's name.
VOID_MARK = r"(?i)([(\[*]\s*void(ed)?\s*[)\]*]+|[-\u2013:]\s*voided|\s[-\u2013]\s*void)\s*$"
# These mark one only if the name is also sold without them: a stamp may be "(cancelled)".
OTHER_VOID_MARK = (
    r"(?i)^\W*void(ed)?\s*[-:)\]*]+\s*"
    r"|\s*[-:(\[*]+\s*(void(ed)?|cancell?ed|refund(ed)?|returned|deleted|storno)\W*$"
)
# In WooCommerce, `pending` is unpaid. Elsewhere it may be paid, and waiting to be sent.
WOOCOMMERCE_STATUS = (
    r"(?i)^\s*(wc-.*|pending( payment)?|processing|on.hold|completed|cancelled|refunded|failed"
    r"|trash|(auto-|checkout-)?draft|(order.?)?status|)\s*$"
)
OUTLET = _spelled(
    "till register terminal pos outlet salesoutlet store branch shop location storelocation "
    "restaurant venue kiosk filiale kasse",
    (*_ID, "name"),
)
ACTION = ["eventtype", "eventname", "event", "action", "type", "behavior", "behaviortype"]
CLICK_ACTIONS = (
    r"(?i)^(pv|click|detail|cart|add(ed)?.?to.?(cart|basket)|product.added"
    r"|((product|item|page).?)?view(ed|.?item|.?product|.?content)?)$"
)
PURCHASE_ACTIONS = r"(?i)^(purchase|transaction|buy|order|order.?completed)$"

# Alone in the first row, these head a list of baskets.
BASKETS = {*LIST, *_words("item product transaction transactions baskets orders purchases")}
BASKETS |= {"v1", "column1"}

BLANKS = ["", "(not set)", "\\N"]  # Google Analytics' and databases', which must not merge orders
KNOWN = {*ORDER, *SESSION, *VISITOR, *PERSON, *ITEM, *QUANTITY, *TIME, "price", "unitprice"}
# What R, Spark and spreadsheets call columns that have no names.
UNNAMED = re.compile(r"(v|x|c|f|col|column|var|field|unnamed)(?P<place>\d+)")
# One column for each place in the basket. The first pattern that fits is taken.
NUMBERED_ITEMS = [
    re.compile(pattern)
    for pattern in (
        r"productitem(?P<place>\d+)id",
        r"(item|product|sku|article)(id|no|name)?(?P<place>\d+)",
        r"(?P<place>\d+)",
        UNNAMED.pattern,
    )
]


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A column's name without its case, accents, spacing, punctuation or a unit such as "(UTC)"."""
    plain = unicodedata.normalize("NFKD", name).lower().replace("#", "no")
    plain = re.sub(r"(?<=\S) [(\[][^()\[\]]*[)\]]\s*$", "", plain)
    return "".join(filter(str.isalnum, plain))


def keys(header: Sequence[str]) -> list[str]:
    """Where headers are paths, such as `lines/product/id`, a known ending stands for each."""
    paths = [re.split(r"(?:_ids?)?[/.](?=\w)", name) for name in header]
    if sum(len(path) > 1 for path in paths) < 2:
        return list(map(key, header))
    plain = set(map(key, header))
    known = (KNOWN | STATUS).difference(plain)
    endings = ([key("".join(path[start:])) for start in range(1, len(path))] for path in paths)
    return [
        key(name) if key(name) in KNOWN else next(filter(known.__contains__, ends), key(name))
        for name, ends in zip(header, endings, strict=True)
    ]


def is_in_minor_units(name: str, amounts: Iterable[object] = ()) -> bool:
    """Whether a field of money with this name, and these values, holds cents or their like."""
    is_certain, is_likely = _says_minor_units(name)
    return is_certain or (is_likely and not any(_DECIMALS.search(str(one)) for one in amounts))


@lru_cache(maxsize=256)
def _says_minor_units(name: str) -> tuple[bool, bool]:
    return bool(_IN_MINOR_UNITS.search(name)), bool(_MINOR_IF_WHOLE.search(name))


def find(keys: Sequence[str], names: Sequence[str]) -> int | None:
    """The column with the earliest of these names."""
    present = set(keys)
    return next((keys.index(name) for name in names if name in present), None)
