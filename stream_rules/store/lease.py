"""Which engine leads a shop. Clocks only decide when to take over: guarded writes make it safe.

A shop's lease names a process, and lasts while that process's heartbeat does. So one write renews
the leases of all its shops.
"""

import hashlib
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass

from stream_rules.base.times import SECOND
from stream_rules.store.backend import Conflict, Store, Write
from stream_rules.store.shop import ENGINES, META, Meta, Shop

LEASE = 3 * SECOND
_CLOCK_SKEW = 60 * SECOND
_SHOWN_AS_RUNNING = 10 * SECOND
_SHARES = "shares"  # after the time, in the heartbeat of a process that takes a share of all shops


@dataclass(frozen=True)
class _Heartbeat:
    text: str
    seen_since: int  # by this process's clock
    is_renewed: bool  # this process has seen an earlier one

    @property
    def time(self) -> int:
        return int(self.text.partition(" ")[0])

    def is_recent(self, now: int) -> bool:
        return now - self.seen_since <= LEASE and now - self.time <= _CLOCK_SKEW


class Engines:
    """A store's engine processes, as one process sees them. Any thread may call any method."""

    def __init__(self, store: Store) -> None:
        self.name = secrets.token_hex(8)  # of this process
        self.has_beaten = False
        self._common = store.common
        self._heartbeats: dict[str, _Heartbeat] = {}
        self._read_at = 0
        self._reading = threading.Lock()

    def beat(self, now: int, *, shares: bool = False) -> None:
        """Renew all of this process's leases, and delete the heartbeats of long dead ones."""
        seen = self._heartbeats.items()
        dead = [name for name, one in seen if self._read_at - one.seen_since > _CLOCK_SKEW]
        own = f"{now} {_SHARES}" if shares else str(now)
        self._common.write(Write(fields={ENGINES: {**dict.fromkeys(dead), self.name: own}}))
        self.has_beaten = True

    def leave(self) -> None:
        """Give up all of this process's leases."""
        self._common.write(Write(fields={ENGINES: {self.name: None}}))

    def read(self, now: int) -> None:
        with self._reading:
            known, found = self._heartbeats, self._common.fields(ENGINES)
            self._heartbeats = {
                name: known[name]
                if name in known and known[name].text == text
                else _Heartbeat(text, now, name in known)
                for name, text in found.items()
            }
            self._read_at = now

    def alive(self) -> dict[str, tuple[bool, bool]]:
        """As last read: whether each has been seen to renew, and whether it shares the shops."""
        return {
            name: (one.is_renewed, one.text.endswith(_SHARES))
            for name, one in self._heartbeats.items()
            if one.is_recent(self._read_at)
        }

    def is_dead(self, name: str, now: int) -> bool:
        """True only on the word of the store as it is now."""
        if not (name in self._heartbeats and self._heartbeats[name].is_recent(now)):
            self.read(now)
        return name not in self.alive()

    def is_running_for(self, meta: Meta, now: int) -> bool:
        """Whether the shop had an engine when the heartbeats were last read."""
        if not meta.engine:
            return False
        heartbeat = self._heartbeats.get(meta.engine)
        last = heartbeat.time if heartbeat else meta.number("heartbeat")  # as format 1 has it
        return now - last < _SHOWN_AS_RUNNING

    def chosen_for(self, shop: str) -> str | None:
        """Which of the sharing processes should lead a shop.

        Each process draws a number for each shop, and the highest wins. All processes therefore
        agree, and one that comes or goes moves only its own shops.
        """
        sharing = (name for name, (_, shares) in self.alive().items() if shares)
        return max(
            sharing,
            key=lambda name: hashlib.sha256(f"{name} {shop}".encode()).digest(),
            default=None,
        )


def has_engine(shop: Shop, meta: Meta, now: int) -> bool:
    if not meta.engine:
        return False
    engines = Engines(shop.backend.store)
    engines.read(now)
    return engines.is_running_for(meta, now)


class Lease:
    """One process's side of a shop's lease, whose holder is the shop's engine."""

    def __init__(self, shop: Shop, engines: Engines) -> None:
        self._shop, self._engines = shop, engines
        self._token: str | None = None  # of this process's last term
        self._other_holder: str | None = None

    @property
    def holder_is_alive(self) -> bool:
        """Whether another process held the lease when last asked, and has been seen to renew it."""
        return self._engines.alive().get(self._other_holder or "", (False, False))[0]

    def term(self) -> Callable[[], Write]:
        """Makes writes that happen only until the lease is lost, even if it is then taken again."""
        token = self._token
        return lambda: Write(expect_fields={(META, "engine"): token})

    def is_held(self, meta: Meta) -> bool:
        return self._token is not None and meta.fields.get("engine") == self._token

    def stand_by(self) -> Meta:
        """Only take note of who holds the lease."""
        meta = self._shop.meta()
        self._other_holder = None if meta.engine == self._engines.name else meta.engine
        return meta

    def try_to_take(self, now: int) -> bool:
        """Take the lease if it is free, or if its holder has been silent for its whole length."""
        meta, engines = self.stand_by(), self._engines
        if self._other_holder and not engines.is_dead(self._other_holder, now):
            return False
        if not engines.has_beaten:
            engines.beat(now)
        self._other_holder, self._token = None, f"{engines.name} {secrets.token_hex(8)}"
        guard = {(META, "engine"): meta.fields.get("engine")}
        return self._set(Write(expect_fields=guard), self._token)

    def release(self) -> None:
        self._set(self.term()(), None)

    def _set(self, write: Write, holder: str | None) -> bool:
        write.fields[META] = {"engine": holder, "heartbeat": None}
        try:
            self._shop.backend.write(write)
        except Conflict:
            return False
        return True
