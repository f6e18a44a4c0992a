"""Files into the store. All are read before any is stored, and a failed import can be run again."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from stream_rules.base.errors import BadInput
from stream_rules.base.progress import OnProgress
from stream_rules.base.times import NEVER, format_time
from stream_rules.events.admission import admit
from stream_rules.events.batch import EventBatch, Parsed
from stream_rules.events.model import Rejection
from stream_rules.service import clock
from stream_rules.service.ingest.ingester import Ingester
from stream_rules.service.ingest.reconciling import fill_ins, nameless_copies, reconcile
from stream_rules.sources.files.finding import find_files
from stream_rules.sources.files.formats.content import Fetched, File, content_hash, path_of
from stream_rules.sources.files.formats.partitions import partitions_of
from stream_rules.sources.files.layout.mapped import Mappings
from stream_rules.sources.files.options import ReadOptions
from stream_rules.sources.files.overlap.copies import MADE_UP_ID
from stream_rules.sources.files.overlap.orders import ids_of
from stream_rules.sources.files.reader import Reading, read_files
from stream_rules.store.backend import Conflict, Write
from stream_rules.store.erasures import ask_to_forget, read_tombstones
from stream_rules.store.shop import BARE_IMPORTS, IMPORTS, SOURCES, Shop

BLOCK_EVENTS = 100_000
_CHANNEL = "file"
_NEWEST_EXPORT = "export-saved"  # of those with statuses, in nanoseconds
_NOTHING = Parsed(EventBatch.empty(), lambda _: ("", 0))


@dataclass(frozen=True)
class Imported:
    accepted: int
    rejected: list[Rejection]
    summary: str  # a few lines for people: what was skipped, read and stored
    batch: EventBatch  # the events that were admitted
    position: int  # of the last of them in the log; 0 if there were none


@dataclass(frozen=True)
class Prepared:
    """An import that has been read and checked against the store, and of which none is stored."""

    parsed: Parsed
    summary: str
    marks: list[str]  # of the files that are new to the store
    fills: Parsed  # orders that the store has, now with their customers and prices
    to_erase: list[str]  # stored orders that name nobody, and turn out to be forgotten customers'
    export_saved: int | None = None  # if the files are the newest export with statuses


def import_files(
    shop: Shop,
    ingester: Ingester,
    paths: Iterable[str | File],
    options: ReadOptions,
    progress: OnProgress = lambda *_: None,
) -> Imported:
    """Raises BadInput, with nothing stored, if a file cannot be read or its ids clash."""
    return store_import(shop, ingester, prepare_import(shop, paths, options, progress), progress)


def prepare_import(
    shop: Shop,
    paths: Iterable[str | File],
    options: ReadOptions,
    progress: OnProgress = lambda *_: None,
) -> Prepared:
    files = find_files(paths, options.query)
    marks: dict[str, File] = {}
    for file in files:
        marks.setdefault(_mark(file, options), file)
    shop.configure()  # a migration changes which files are known
    known = shop.backend.fields(IMPORTS, list(marks))
    unknown = {mark: file for mark, file in marks.items() if mark not in known}
    skipped = len(files) - len(unknown)
    lines = [f"Skipped {skipped:,} of {len(files):,} files: already in the store."] * bool(skipped)
    bare = shop.backend.fields(BARE_IMPORTS, list(unknown))
    now, fills, to_erase = clock.now(), _NOTHING, list[str]()
    if again := [file for mark, file in unknown.items() if mark in bare]:
        fills, to_erase, told = _read_again(shop, again, options, now, progress)
        lines.append(told)
    if not (new := [file for mark, file in unknown.items() if mark not in bare]):
        return Prepared(_NOTHING, "\n".join(lines), list(unknown), fills, to_erase)

    reading, more_to_erase = _as_kept(shop, read_for_keeping(new, options, now, progress))
    saved = max(_saved(file, now) for file in new)
    is_newest = saved >= int(shop.backend.fields(SOURCES).get(_NEWEST_EXPORT, 0))
    progress("Comparing with the store", 0, 0)
    reconciled = reconcile(shop, reading, options, now, is_newest)
    parsed = admit(reconciled.parsed, now, shop.meta().floors)
    read_badly = set(map(id, reading.parsed.rejected))
    late = [one for one in parsed.rejected if id(one) not in read_badly]
    lines += [reading.summary, *reconciled.notes, *_tell_of_late(late)]
    has_statuses = (reading.origins.as_of != NEVER).any()
    return Prepared(
        parsed,
        "\n".join(lines),
        list(unknown),
        fills,
        to_erase + more_to_erase,
        saved if is_newest and has_statuses else None,
    )


def store_import(
    shop: Shop, ingester: Ingester, prepared: Prepared, progress: OnProgress = lambda *_: None
) -> Imported:
    parsed, accepted, position, late = prepared.parsed, 0, 0, []
    if prepared.to_erase:
        ask_to_forget(shop, (), clock.now(), prepared.to_erase)
    for block in chain(_blocks(prepared.fills), _blocks(parsed)):
        progress("Storing events", accepted, len(prepared.fills.batch) + len(parsed.batch))
        receipt = ingester.store(block, _CHANNEL)
        accepted += receipt.accepted
        position = max(position, receipt.position)
        late += receipt.rejected  # if `--keep` has moved on meanwhile
    if prepared.export_saved is not None:
        shop.backend.write(Write(fields={SOURCES: {_NEWEST_EXPORT: str(prepared.export_saved)}}))
    if prepared.marks:
        _finish(shop, ingester, parsed, prepared.marks, clock.now())
    summary = "\n".join([prepared.summary, *_tell_of_late(late)])
    return Imported(accepted, late + parsed.rejected, summary, parsed.batch, position)


def read_for_keeping(
    files: Iterable[str | File], options: ReadOptions, now: int, progress: OnProgress
) -> Reading:
    """As `read_files`. A query's rows have no line, as a file's have, to stand in for an id."""
    reading = read_files(files, options, now, partial(progress, "Reading files"))
    if options.query and ids_of(reading.parsed.batch).str.contains(MADE_UP_ID).any():
        raise BadInput(
            "--query gives baskets with no id, which would count again at the next run: "
            "select the order's id too, and name it with --basket-column"
        )
    return reading


def _as_kept(shop: Shop, reading: Reading) -> tuple[Reading, list[str]]:
    """Under the shop's key and without forgotten customers, and their orders that are to erase.

    An order with no time is taken for an old one.
    """
    key = shop.key()
    parsed, tombstones = key.hide(reading.parsed), read_tombstones(shop, key)
    is_barred = tombstones.bar(parsed.batch, reading.origins.times)
    to_erase = nameless_copies(shop, parsed.take(np.flatnonzero(is_barred), []))
    parsed, left_out = tombstones.without(parsed, is_barred)
    note = f"\nLeft out {len(left_out):,} events of forgotten customers." * bool(left_out)
    origins, summary = reading.origins.only(~is_barred), reading.summary + note
    return replace(reading, parsed=parsed, origins=origins, summary=summary), to_erase


def _read_again(
    shop: Shop, files: list[File], options: ReadOptions, now: int, progress: OnProgress
) -> tuple[Parsed, list[str], str]:
    """What files that are in the store add to its orders, which they erase, and a sentence."""
    before = f"Already in the store: {len(files):,} of the files."
    try:
        reading, to_erase = _as_kept(shop, read_for_keeping(files, options, now, progress))
    except BadInput as error:  # an earlier release took them, so they must not stop the others
        return _NOTHING, [], f"{before} They cannot be read for customers and prices: {error}"
    fills, unmatched = fill_ins(shop, reading.parsed)
    told = f"{before} Filled in the customers or prices of {len(fills.batch):,} orders."
    if unmatched:
        told += (
            f" Left {unmatched:,} as they are, since the store has them under other ids or items:"
            " import the files into a new shop to get theirs."
        )
    if to_erase:
        told += f" Erased {len(to_erase):,} of forgotten customers."
    return fills, to_erase, told


def _tell_of_late(late: list[Rejection]) -> list[str]:
    return [
        f"Rejected {len(late):,} for their time, from {first.source}, line {first.position}: "
        f"{first.reason}."
        for first in late[:1]
    ]


def _saved(file: File, now: int) -> int:
    if isinstance(file, Fetched):
        return file.saved
    return file.stat().st_mtime_ns if file.is_file() else now * 1000


def _mark(file: File, options: ReadOptions) -> str:
    """The same bytes read with other columns, or in another partition, are other events."""
    path = path_of(file)
    options = replace(options, id_prefix=options.prefix_for(path) or None)
    if mapping := Mappings(options).given:  # by what it says, which may have been mended
        options = replace(options, mapping=repr(mapping))
    chosen = [
        (name, value)
        for name, value, default in zip(
            vars(options), astuple(options), astuple(ReadOptions()), strict=True
        )
        if value != default
    ]
    chosen += partitions_of(path).items()
    suffix = "-" + hashlib.sha256(repr(chosen).encode()).hexdigest()[:16] if chosen else ""
    return content_hash(file) + suffix


def _blocks(parsed: Parsed) -> Iterator[Parsed]:
    total = len(parsed.batch)
    for start in range(0, total, BLOCK_EVENTS):
        rows = np.arange(start, min(start + BLOCK_EVENTS, total))
        yield parsed.take(rows, [])


def _finish(shop: Shop, ingester: Ingester, parsed: Parsed, marks: list[str], now: int) -> None:
    """Mark the files as imported and store their rejections in one write, so that happens once."""
    write = Write(
        expect_fields={(IMPORTS, mark): None for mark in marks},
        fields={
            IMPORTS: dict.fromkeys(marks, format_time(now)),
            BARE_IMPORTS: dict.fromkeys(marks),
        },
    )
    try:
        ingester.store(parsed.take(np.empty(0, np.int64), parsed.rejected), _CHANNEL, write)
    except Conflict:
        if len(shop.backend.fields(IMPORTS, marks)) < len(marks):
            raise Conflict(
                "another process imported some of these files meanwhile: run this again"
            ) from None
