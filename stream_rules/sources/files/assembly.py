"""The lines of all tables into one batch. Text is cleaned once per distinct spelling."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from stream_rules.base.arrays import Array, distinct, offsets_of, opens_run, pair_keys, split_keys
from stream_rules.base.errors import BadInput
from stream_rules.base.times import FOREVER, NEVER, format_time
from stream_rules.events.batch import ONE, EventBatch, Parsed
from stream_rules.events.model import (
    MAX_BASKET_LINES,
    MAX_ID_LENGTH,
    MAX_NAME_LENGTH,
    MAX_QUANTITY,
    EventType,
    Rejection,
    pseudonym,
)
from stream_rules.sources.files.dates import parse_times
from stream_rules.sources.files.lines import Dictionaries, Fate, Lines
from stream_rules.sources.files.numbers import binned, parse_numbers
from stream_rules.sources.files.options import ReadOptions

LEFT_OUT = {
    Fate.CANCELLED: "of cancelled or refunded orders",
    Fate.NO_SALE: "whose status is no sale",
    Fate.NO_PURCHASE: "with a quantity of zero or less",
    Fate.NO_PRODUCT: "of tips or totals",
    Fate.OTHER_ACTION: "of other kinds of event",
}
# Why a line is rejected, and what to check if nearly all are.
REJECTED = {
    Fate.BROKEN: ("it does not fit the columns", "--separator and --shape"),
    Fate.NO_ORDER: ("it has no basket id", "--basket-column"),
    Fate.NO_ITEM: ("it has no item", "--item-column"),
    Fate.LONG_ID: (f"an id has over {MAX_ID_LENGTH} characters", "--separator and the columns"),
    Fate.BAD_QUANTITY: (
        f"its quantity is not a number up to {MAX_QUANTITY:,}",
        "--quantity-column (`none` reads no quantities)",
    ),
    Fate.BAD_TIME: ("its time is missing or not a time", "--time-column (`none` reads no times)"),
    Fate.HUGE_BASKET: (f"its basket has over {MAX_BASKET_LINES:,} items", "--basket-column"),
}
_INVISIBLE = " \t\r\n\u00a0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Assembled:
    parsed: Parsed
    fates: Counter[Fate]
    segments: dict[str, str]


@dataclass(frozen=True)
class _Field:
    """Line `i` holds `texts[codes[i]]`. The last text is null, for files without the field."""

    texts: pl.Series
    codes: Array

    def merged(self, texts: pl.Series) -> "_Field":
        """With `texts` for its own, and one code for those that have become equal."""
        if texts.equals(self.texts):
            return self
        kept = texts.drop_nulls().unique(maintain_order=True)
        codes = texts.cast(pl.Enum(kept)).to_physical().cast(pl.Int32).fill_null(len(kept))
        return _Field(kept.extend_constant(None, 1), codes.to_numpy()[self.codes])

    def lengths(self) -> Array:
        return self.texts.str.len_chars().fill_null(0).to_numpy()


def is_hopeless(bad: int, lines: int, any_good: bool) -> bool:
    """Are so many of a file's lines bad that it is being read the wrong way?"""
    return bad > 0.9 * lines and (bad >= 20 or not any_good)


class Assembly:
    def __init__(
        self, parts: list[Lines], dictionaries: Dictionaries, options: ReadOptions, now: int
    ) -> None:
        self._parts, self._now = parts, now
        self._bounds = offsets_of(np.array([len(part.frame) for part in parts]))
        frame = pl.concat([part.frame for part in parts], how="diagonal", rechunk=False)
        self._rows = frame["row"]
        self._fates = frame["fate"].to_numpy(writable=True)
        self._fields = {
            name: _field(frame[name], dictionaries.texts(name))
            for name in frame.columns
            if name not in ("row", "fate")
        }
        if options.shape == "attributes":
            item = self._fields["item"]
            counts = np.bincount(item.codes, minlength=len(item.texts))
            self._fields["item"] = item.merged(binned(item.texts, counts, options.bins))
        self._types = np.array([part.type for part in parts], np.uint8)
        self._judge_ids()
        self._quantities = self._read_quantities()
        self._times = self._read_times(options)

    def finish(self) -> Assembled:
        lines, starts = self._events()
        if self._judge_events(lines, starts):
            lines, starts = self._events()
        counts = np.bincount(self._fates[self._fates != Fate.KEPT], minlength=len(Fate))
        fates = Counter({fate: int(counts[fate]) for fate in Fate if counts[fate]})
        rejected = self._rejections(any_good=len(starts) > 0)
        firsts = starts if isinstance(lines, slice) else lines[starts]
        batch = self._batch(lines, starts, firsts)
        parts = self._part_of(firsts)
        rows = self._rows.gather(firsts).to_numpy()
        places = [(part.source, part.line_of) for part in self._parts]

        def locate(event: int) -> tuple[str, int]:
            source, line_of = places[parts[event]]
            return source, line_of(int(rows[event]))

        return Assembled(
            Parsed(batch, locate, rejected), fates, self._segments(batch, lines, starts)
        )

    def _mark(self, name: str, where: Array, fate: Fate) -> None:
        """Give this fate to the lines, still kept, whose text of this field is one of `where`."""
        if where.any():
            self._fates[where[self._fields[name].codes] & (self._fates == Fate.KEPT)] = fate

    def _judge_ids(self) -> None:
        order, item = self._fields["order"], self._fields["item"]
        order_lengths, item_lengths = order.lengths(), item.lengths()
        no_order = (order.texts == "").fill_null(False).to_numpy()
        if no_order.any():
            blank = np.flatnonzero(no_order[order.codes])
            for field in self._fields.values():
                blank = blank[field.lengths()[field.codes[blank]] == 0]
            self._fates[blank[self._fates[blank] != Fate.BROKEN]] = Fate.BLANK
        # A cancel needs nothing but its order's id.
        if (self._fates == Fate.CANCELLED).any():
            is_unfit = (no_order | (order_lengths > MAX_ID_LENGTH))[order.codes]
            self._fates[is_unfit & (self._fates == Fate.CANCELLED)] = Fate.KEPT
        self._mark("order", no_order, Fate.NO_ORDER)
        self._mark("item", (item.texts == "").fill_null(False).to_numpy(), Fate.NO_ITEM)
        self._mark("order", order_lengths > MAX_ID_LENGTH, Fate.LONG_ID)
        self._mark("item", item_lengths > MAX_ID_LENGTH, Fate.LONG_ID)

    def _read_quantities(self) -> Array | None:
        """Millionths, by spelling."""
        if "quantity" not in self._fields:
            return None
        field = self._fields["quantity"]
        numbers = np.where(field.lengths() == 0, 1, parse_numbers(field.texts))
        is_number = np.abs(numbers) <= MAX_QUANTITY
        millionths = np.rint(np.where(is_number, numbers, 1) * ONE).astype(np.int64)
        self._mark("quantity", ~is_number, Fate.BAD_QUANTITY)
        self._mark("quantity", millionths <= 0, Fate.NO_PURCHASE)
        return millionths

    def _read_times(self, options: ReadOptions) -> Array | None:
        """By spelling. A blank is FOREVER, so that any other line of its order gives the time."""
        if "time" not in self._fields:
            return None
        field = self._fields["time"]

        def place(code: int) -> str:
            return "{}, line {}".format(*self._place(int(np.argmax(field.codes == code))))

        times = parse_times(field.texts, options.date_order, place)
        times = np.where(field.lengths() == 0, FOREVER, times)
        times[-1] = self._now
        self._mark("time", times == NEVER, Fate.BAD_TIME)
        return times

    def _events(self) -> tuple[Array | slice, Array]:
        """The lines that count, with those of one event together, and where each event starts."""
        counts = (self._fates == Fate.KEPT) | (self._fates == Fate.CANCELLED)
        lines: Array | slice = slice(None) if counts.all() else np.flatnonzero(counts)
        orders = self._fields["order"].codes[lines]
        bounds = self._bounds if isinstance(lines, slice) else np.searchsorted(lines, self._bounds)
        opens = opens_run(orders)
        opens[bounds[bounds < len(orders)]] = True
        for part in np.flatnonzero(self._types != EventType.ORDER):
            opens[bounds[part] : bounds[part + 1]] = True  # each click is an event
        starts = np.flatnonzero(opens)
        parts = np.searchsorted(bounds, starts, "right") - 1
        is_order = self._types[parts] == EventType.ORDER
        keys = np.where(is_order, pair_keys(parts, orders[starts]), -1 - starts)
        if len(distinct(keys)) == len(keys):
            return lines, starts
        # Some order's lines lie apart. Each run of lines moves up to its order's first run.
        runs = pl.DataFrame({"key": keys}).with_row_index()
        leaders = runs.select(pl.col("index").min().over("key")).to_series().to_numpy()
        events = np.repeat(leaders, np.diff(starts, append=len(orders)))
        numbers = np.arange(len(orders)) if isinstance(lines, slice) else lines
        events, lines = split_keys(np.sort(pair_keys(events, numbers)))
        return lines, np.flatnonzero(opens_run(events))

    def _judge_events(self, lines: Array | slice, starts: Array) -> bool:
        """Reject the baskets that have no time or too many items. True if there were any."""
        items = self._fields["item"].codes[lines]
        sizes = np.diff(starts, append=len(items))
        fates = np.zeros(len(starts), np.uint8)
        if self._times is not None and (self._times == FOREVER).any():
            fates[self._event_times(lines, starts) == FOREVER] = Fate.BAD_TIME
        for event in np.flatnonzero(sizes > MAX_BASKET_LINES):
            if len(distinct(items[starts[event] :][: sizes[event]])) > MAX_BASKET_LINES:
                fates[event] = Fate.HUGE_BASKET
        if not fates.any():
            return False
        before = self._fates[lines]
        self._fates[lines] = np.where(before == Fate.KEPT, np.repeat(fates, sizes), before)
        return True

    def _event_times(self, lines: Array | slice, starts: Array) -> Array:
        if self._times is None or not len(starts):
            return np.full(len(starts), self._now, np.int64)
        times: Array = np.minimum.reduceat(self._times[self._fields["time"].codes[lines]], starts)
        return times

    def _batch(self, lines: Array | slice, starts: Array, firsts: Array) -> EventBatch:
        parts = self._part_of(firsts)
        types, times = self._types[parts], self._event_times(lines, starts)
        sizes = np.diff(starts, append=len(self._fates[lines])).astype(np.int32)
        is_cancel = self._fates[firsts] == Fate.CANCELLED
        if is_cancel.any():
            lines = np.arange(len(self._fates))[lines][np.repeat(~is_cancel, sizes)]
            types[is_cancel], sizes[is_cancel] = EventType.CANCEL, 0
            times[(times == NEVER) | (times == FOREVER)] = self._now
        item = self._fields["item"]
        items = item.codes[lines]
        is_used = np.zeros(len(item.texts), np.bool_)
        is_used[items] = True
        used = np.flatnonzero(is_used)
        used = used[item.texts.gather(used).arg_sort().to_numpy()]
        renumbered = np.zeros(len(item.texts), np.int32)
        renumbered[used] = np.arange(len(used))
        items = renumbered[items]
        item_names = self._commonest_names(items, lines, len(used))
        if self._quantities is None:
            quantities = np.full(len(items), ONE, np.int64)
        else:
            quantities = self._quantities[self._fields["quantity"].codes[lines]]
        if sizes.max(initial=0) > MAX_BASKET_LINES:
            sizes, items, quantities = _without_repeats(sizes, items, quantities)
        return EventBatch(
            types=types,
            ids=self._ids(firsts, parts),
            times=times,
            updated=np.full(len(starts), NEVER, np.int64),
            refund_ids=[""] * len(starts),
            sizes=sizes,
            items=items,
            quantities=quantities,
            item_ids=item.texts.gather(used).to_list(),
            item_names=item_names,
        )

    def _ids(self, lines: Array, parts: Array) -> list[str]:
        order = self._fields["order"]
        codes = order.codes[lines]
        is_personal = np.array([part.is_personal for part in self._parts])[parts]
        if not is_personal.any():
            return order.texts.gather(codes).to_list()
        plain = order.texts.to_numpy()
        hashed, people = plain.copy(), distinct(codes[is_personal])
        hashed[people] = [text and pseudonym(text) for text in plain[people]]
        ids: list[str] = np.where(is_personal, hashed[codes], plain[codes]).tolist()
        return ids

    def _commonest_names(self, items: Array, lines: Array | slice, total: int) -> list[str]:
        names = pl.repeat("", total, eager=True)
        if "name" in self._fields:
            field = self._fields["name"]
            pairs = pl.DataFrame({"item": items, "name": field.codes[lines]})
            counted = pairs.group_by("item", "name").len()
            best = (
                counted.with_columns(name=field.texts.gather(counted["name"]))
                .filter(pl.col("name") != "")
                .sort("len", "name", descending=[True, False])
                .unique("item", keep="first")
            )
            names.scatter(best["item"], best["name"].str.slice(0, MAX_NAME_LENGTH))
        return names.to_list()

    def _segments(self, batch: EventBatch, lines: Array | slice, starts: Array) -> dict[str, str]:
        """Each basket's first value that is not blank."""
        if "segment" not in self._fields:
            return {}
        field = self._fields["segment"]
        codes = field.codes[lines]
        filled = np.flatnonzero(field.lengths()[codes] > 0)
        events = np.searchsorted(starts, filled, "right") - 1
        first = opens_run(events)
        ids = map(batch.ids.__getitem__, events[first][::-1].tolist())
        return dict(zip(ids, field.texts.gather(codes[filled[first]][::-1]), strict=True))

    def _part_of(self, lines: Array) -> Array:
        return np.searchsorted(self._bounds, lines, "right") - 1

    def _place(self, line: int) -> tuple[str, int]:
        part = self._parts[self._part_of(np.array([line]))[0]]
        return part.source, part.line_of(self._rows[line])

    def _rejections(self, any_good: bool) -> list[Rejection]:
        lines = np.flatnonzero(self._fates >= Fate.BROKEN)
        parts = self._part_of(lines)
        for part, bad in enumerate(np.bincount(parts).tolist()):
            fates = self._fates[self._bounds[part] : self._bounds[part + 1]]
            if is_hopeless(bad, int(np.count_nonzero(fates != Fate.BLANK)), any_good):
                raise self._wrong_reading(lines[parts == part])
        # One rejection stands for all the lines of a basket that is too big.
        is_huge = self._fates[lines] == Fate.HUGE_BASKET
        baskets = np.where(
            is_huge, pair_keys(parts, self._fields["order"].codes[lines]), -1 - lines
        )
        kept = np.sort(np.unique(baskets, return_index=True)[1])
        lines, parts = lines[kept], parts[kept]
        cells = pl.DataFrame(
            {
                name: field.texts.gather(field.codes[lines]).str.slice(0, MAX_NAME_LENGTH)
                for name, field in self._fields.items()
            }
        ).with_columns(part=parts, row=self._rows.gather(lines), fate=self._fates[lines])
        if self._times is not None:
            cells = cells.with_columns(moment=self._times[self._fields["time"].codes[lines]])
        return list(map(self._rejection, cells.iter_rows(named=True), self._ids(lines, parts)))

    def _rejection(self, cells: dict[str, Any], basket: str) -> Rejection:
        part = self._parts[cells["part"]]
        place = (part.source, part.line_of(cells["row"]), REJECTED[cells["fate"]][0])
        if cells["fate"] == Fate.BROKEN:  # any column's text may have slipped into ours
            return Rejection(*place)
        line = {"id": cells["item"], "name": cells.get("name"), "quantity": cells.get("quantity")}
        if line["quantity"] and line["quantity"].isascii() and line["quantity"].isdecimal():
            line["quantity"] = float(line["quantity"][:20])
        time = cells.get("time")
        if time and cells["moment"] != NEVER:
            time = format_time(cells["moment"])
        whose = {EventType.SESSION_CLICK: "session", EventType.VISITOR_CLICK: "visitor"}
        event = {
            "type": "order" if part.type == EventType.ORDER else "view",
            whose.get(part.type, "id"): basket[: MAX_ID_LENGTH + 1],
            **({} if time is None else {"time": time}),
            "items": [{name: value for name, value in line.items() if value or name == "id"}],
        }
        return Rejection(*place, event)

    def _wrong_reading(self, lines: Array) -> BadInput:
        fate = Fate(int(np.bincount(self._fates[lines]).argmax()))
        line = int(lines[np.argmax(self._fates[lines] == fate)])
        reason, options = REJECTED[fate]
        name = {Fate.BAD_TIME: "time", Fate.BAD_QUANTITY: "quantity"}.get(fate)
        if name:
            field = self._fields[name]
            reason += f" ({field.texts[int(field.codes[line])][:40]!r})"
        source, number = self._place(line)
        return BadInput(
            f"{source}: nearly all lines are unusable, such as line {number}: {reason}; "
            f"check {options}"
        )


def _field(column: pl.Series, texts: pl.Series) -> _Field:
    codes = column.to_physical().fill_null(len(texts)).to_numpy().view(np.int32)
    texts = texts.extend_constant(None, 1)
    return _Field(texts, codes).merged(texts.str.strip_chars(_INVISIBLE))


def _without_repeats(sizes: Array, items: Array, quantities: Array) -> tuple[Array, Array, Array]:
    keys = pair_keys(np.repeat(np.arange(len(sizes)), sizes), items)
    keys, inverse = np.unique(keys, return_inverse=True)
    events, items = split_keys(keys)
    totals = np.minimum(np.bincount(inverse, quantities), MAX_QUANTITY * ONE).astype(np.int64)
    return np.bincount(events, minlength=len(sizes)).astype(np.int32), items, totals
