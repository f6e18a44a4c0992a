"""A `Recommender` into an embedded store, and any store into one."""

import os
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from stream_rules.base.errors import BadInput
from stream_rules.events.batch import EventBatch
from stream_rules.events.erasure import Erasure
from stream_rules.events.model import Rejection
from stream_rules.events.shop_key import ShopKey
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.python.contents import Contents
from stream_rules.service import clock
from stream_rules.service.follow.follower import CatalogFollower
from stream_rules.service.settings import EngineSettings
from stream_rules.store import reports
from stream_rules.store.backend import HistoryChanged, Store, Write
from stream_rules.store.erasures import read_tombstones
from stream_rules.store.opening import open_backend, open_store
from stream_rules.store.shop import (
    BLOCK_EVENTS,
    CATALOG,
    ERASING,
    FORGOTTEN,
    KEY,
    META,
    PROFILE,
    TOMBSTONES,
    EventReader,
    Shop,
)
from stream_rules.window.spec import WindowSpec

_SAVED = "saved"  # in `meta`: what `_extent` gave when the shop was saved
_SETTINGS = ("window", "min_support", "min_count", "max_length")


def save_shop(
    location: str,
    name: str,
    contents: Contents,
    rejected: list[Rejection],
    settings: tuple[WindowSpec, MiningOptions],
    overwrite: bool,
) -> None:
    """The file is written beside its place and then moved there, so it is never half written."""
    if "://" in location:
        raise BadInput("save writes a file. `stream-rules restore` then copies that to a Redis")
    if settings[1].max_length is None:
        raise BadInput("a stored shop needs a max_length, such as the default of 3")
    path = Path(location).expanduser().resolve()
    if not path.parent.is_dir():
        raise BadInput(f"cannot save to {location}: there is no folder {path.parent}")
    _check_may_replace(path, name, overwrite)
    with TemporaryDirectory(prefix=f".{path.name}-", dir=path.parent) as folder:
        draft = os.path.join(folder, path.name)
        with closing(open_backend(draft, name)) as backend:
            _write(Shop(backend), contents, rejected, EngineSettings(*settings, None, None, {}))
        _check_may_replace(path, name, overwrite)
        os.replace(draft, path)


def load_shop(location: str, name: str) -> tuple[Contents, list[Rejection], dict[str, Any]]:
    """Also gives the rejections and the stored settings. This writes nothing."""
    with closing(open_backend(location, name, create=False, volatile=True)) as backend:
        if not backend.fields(META):
            known = ", ".join(backend.store.shops(META)[:20]) or "none"
            raise BadInput(f"{backend.description} has no shop {name!r}: it has {known}")
        while True:
            with suppress(HistoryChanged):  # a running engine merged blocks meanwhile
                return _read(Shop(backend))


def _write(
    shop: Shop, contents: Contents, rejected: list[Rejection], settings: EngineSettings
) -> None:
    fields = {META: {KEY: contents.key.secret.hex()}, FORGOTTEN: contents.tombstones.fields}
    shop.backend.write(Write(fields={name: dict(each) for name, each in fields.items() if each}))
    shop.configure(lambda _: settings.as_options())
    shop.keep_customers(contents.keeps_customers)
    events, meta, now = EventBatch.joined_with_every_name(contents.log), shop.meta(), clock.now()
    for start in range(0, len(events), BLOCK_EVENTS):
        rows = np.arange(start, min(start + BLOCK_EVENTS, len(events)))
        shop.append(events.take(rows), [], now, meta, Write())
    shop.append(EventBatch.empty(), rejected, now, meta, Write())
    if contents.catalog.entries:
        shop.edit_catalog(contents.catalog.entries)
    shop.backend.write(Write(fields={META: {_SAVED: _extent(shop)}}))


def _read(shop: Shop) -> tuple[Contents, list[Rejection], dict[str, Any]]:
    meta = shop.meta()
    key = meta.key or ShopKey()
    pending = Erasure.from_fields(shop.backend.fields(ERASING))
    # Format 1 has visitors' hashes with no key.
    log = [key.hide_in_batch(block.batch) for block in EventReader(shop.backend)]
    contents = Contents(key, read_tombstones(shop, key), True, log, CatalogFollower(shop).poll())
    erasure = contents.erase(pending)  # what an engine has yet to do
    rejected = [key.hide_in_rejection(one) for _, one in shop.rejections()]
    rejected = [one for one in rejected if not erasure.covers(one)]
    if not meta.keeps_customers:
        contents, rejected = contents.without_customers(rejected)
    settings = EngineSettings.stored(meta).as_options()
    return contents, rejected, {name: settings[name] for name in _SETTINGS}


def _check_may_replace(path: Path, name: str, overwrite: bool) -> None:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    with closing(open_store(str(path), create=False)) as store:  # refuses any other kind of file
        is_as_saved = _is_as_saved(store, name)
    if Path(f"{path}-wal").exists():  # SQLite removes it with the last connection
        raise BadInput(f"{path} is in use, as by a service: stop that, or save to another file")
    if not (is_as_saved or overwrite):
        raise BadInput(
            f"{path} holds more than an earlier save of this shop, which would be lost: "
            "save to another file, or give overwrite=True"
        )


def _is_as_saved(store: Store, name: str) -> bool:
    if store.shops(META) != [name] or store.shops(PROFILE):
        return False
    shop = Shop(store.open(name))
    return shop.backend.fields(META).get(_SAVED) == _extent(shop)


def _extent(shop: Shop) -> str:
    """Changes when the shop takes an event, a report, a catalogue edit or an erasure."""
    meta, edits = shop.meta(), shop.backend.head(CATALOG).position
    totals = map(meta.number, ("appended", "rejected", TOMBSTONES))
    return " ".join(map(str, [edits, reports.logged(meta), *totals]))
