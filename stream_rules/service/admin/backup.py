"""Copies a shop from one store to another, while it runs. A backup is an embedded store."""

from stream_rules.base.errors import BadInput
from stream_rules.service import clock
from stream_rules.service.follow.follower import CatalogFollower
from stream_rules.store import formats
from stream_rules.store.backend import START, HistoryChanged, Replacement, Write
from stream_rules.store.connection import fields_for_a_copy
from stream_rules.store.formats import CatalogBlock, Progress
from stream_rules.store.lease import has_engine
from stream_rules.store.reports import copy_reports
from stream_rules.store.shop import (
    CATALOG,
    CLEARED,
    ERASED,
    EVENTS,
    ITEM_COUNTS,
    KAFKA_GROUPS,
    META,
    PROFILE,
    REJECTED,
    SWEPT,
    Meta,
    Shop,
    announce_shops,
    cursor_before,
    progress_field,
)

_ENGINE_FIELDS = ("engine", "heartbeat")


def copy_shop(source: Shop, target: Shop) -> None:
    """Copy all but the counts, which the next engine derives. Safe to run again after a failure."""
    _check_is_free(target)
    # Hashes go first: the log that follows then holds all that their offsets say it does.
    connection = fields_for_a_copy(source.meta())
    hashes = {
        name: source.backend.fields(name)
        for name in source.backend.names()[1]
        # A copy that shared its original's consumer group would take some of its partitions.
        if name not in (META, KAFKA_GROUPS) and not name.startswith(ITEM_COUNTS)
    }
    if source.name != target.name:  # one shop's tokens must never open another
        hashes[PROFILE] = target.backend.fields(PROFILE)
    _start_afresh(target)
    for log in (EVENTS, REJECTED):
        _copy_log(source, target, log)
    copy_reports(source, target)
    catalog, meta = CatalogFollower(source).poll(), source.meta()
    fields: dict[str, str | None] = {**meta.fields, **dict.fromkeys(_ENGINE_FIELDS), **connection}
    options = meta.progress.description.get("options", {})
    fields |= {"incomplete": None, **progress_field(Progress(description={"options": options}))}
    fields |= {SWEPT: None, ERASED: None}  # an erasure may have overtaken the copy
    # Rejections that came during the copy are in the total, and not in the copied log.
    fields[CLEARED] = str(meta.number("rejected") - sum(1 for _ in target.rejections()))
    # In the source's format, so that a backup from before an upgrade opens in the old release.
    version = meta.number("format") or formats.VERSION
    entries = formats.encode(CatalogBlock(dict(catalog.entries)), version)
    target.backend.write(Write(fields={**hashes, META: fields}, appends={CATALOG: entries}))
    announce_shops(target.backend.store)


def _check_is_free(target: Shop) -> None:
    backend = target.backend
    meta = Meta(backend.fields(META))
    if "incomplete" not in meta.fields and {EVENTS, REJECTED, CATALOG} & set(backend.names()[0]):
        raise BadInput(
            f"{backend.description} already holds this shop's data: "
            "choose a new file, an empty database or another --shop, or see `backup --replace` "
            "and `shops remove`"
        )
    if has_engine(target, meta, clock.now()):
        raise BadInput(f"a service is running on {backend.description}: stop it first")


def _start_afresh(target: Shop) -> None:
    """Mark the target as unfinished, and blank what an earlier attempt or an idle engine left."""
    logs, hashes = target.backend.names()
    blanks = [Replacement(log, 1, target.backend.head(log), b"") for log in logs]
    target.backend.write(
        Write(clear=hashes, fields={META: {"incomplete": "1"}}, replacements=blanks)
    )


def _copy_log(source: Shop, target: Shop, log: str) -> None:
    cursor, end = START, source.backend.head(log).position
    while cursor.position < end:
        try:
            blocks = source.backend.read(log, cursor)
        except HistoryChanged:  # merged meanwhile: step back, as events may repeat
            cursor = cursor_before(source.backend, log, cursor.position)
            continue
        if not blocks:
            raise BadInput(f"{source.backend.description} was rolled back during the copy")
        for block in blocks:
            if block.data:
                target.backend.write(Write(appends={log: block.data}))
        cursor = blocks[-1].cursor
