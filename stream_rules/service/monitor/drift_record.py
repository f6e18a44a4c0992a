"""What the monitor keeps in the store: one hash, with a JSON document in each field."""

import secrets
from collections.abc import Mapping
from typing import TypeVar

import msgspec
from msgspec import Struct

from stream_rules.analysis.drift.health import RejectsState, SilenceState
from stream_rules.analysis.drift.model import Story
from stream_rules.analysis.drift.monitor import (
    Look,
    MonitorState,
    MonitorStep,
    TimelineEntry,
    without_superseded,
)
from stream_rules.base.times import FOREVER, parse_time
from stream_rules.events.model import Kind
from stream_rules.service.monitor.connection_watch import Lapse
from stream_rules.service.monitor.outbox import OUTBOX
from stream_rules.store import formats
from stream_rules.store.backend import Backend, Write

DRIFT = "drift"
MAX_ENTRIES = MAX_LOOKS = 1000

T = TypeVar("T")


class Timeline(Struct, frozen=True):
    """Oldest first, with the stories that are open now."""

    entries: list[TimelineEntry] = []
    looks: list[Look] = []
    open: list[Story] = []

    def after(self, step: MonitorStep) -> "Timeline":
        cut = parse_time(step.rebuilt_from) if step.rebuilt_from else FOREVER
        entries = [entry for entry in self.entries if parse_time(entry.time) < cut]
        entries = without_superseded(entries, step.superseded) + step.timeline
        looks = [look for look in self.looks if parse_time(look.time) < cut] + step.looks
        stories = [episode.story for episode in step.state.episodes]
        return Timeline(entries[-MAX_ENTRIES:], looks[-MAX_LOOKS:], stories)

    def opened_between(self, after: int, until: int) -> list[Story]:
        opened = (entry for entry in self.entries if entry.event == "opened")
        return [entry.story for entry in opened if after < parse_time(entry.time) <= until]


class Summary(Struct, frozen=True):
    """The little that every process reads again and again."""

    kind: Kind = "bought"
    recent: str | None = None
    reference: str | None = None
    last_look: str | None = None
    stories: int = 0
    alerts: dict[str, int] = msgspec.field(
        default_factory=lambda: {"drift": 0, "silence": 0, "rejects": 0, "loss": 0, "connection": 0}
    )


class Health(Struct, frozen=True):
    was_live: bool = False  # some basket came as it was bought, and not from an export
    silence: SilenceState = SilenceState()
    rejects: RejectsState | None = None
    loss: str | None = None  # the time of the loss whose alert is raised
    lapse: Lapse | None = None  # of the connection


class Record(Struct, frozen=True):
    """All but the timeline, which can be megabytes and is read only when a look adds to it."""

    summary: Summary = msgspec.field(default_factory=Summary)
    health: Health = Health()
    state: MonitorState = msgspec.field(default_factory=MonitorState)


def read_part(backend: Backend, name: str, part: type[T]) -> T:
    """One of a record's parts, or its default where the store has none yet."""
    return _decode(backend.fields(DRIFT, ["format", name]), name, part)


def read_timeline(backend: Backend) -> Timeline:
    return read_part(backend, "timeline", Timeline)


class Recorder:
    """Writes only on top of the record that it last read, so two engines cannot both alert."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._record = Record()
        self._revision: str | None = None

    def read(self) -> Record:
        if self._backend.fields(DRIFT, ["revision"]).get("revision") != self._revision:
            fields = self._backend.fields(DRIFT, ["format", "revision", *Record.__struct_fields__])
            parts = msgspec.structs.fields(Record)
            self._record = Record(*(_decode(fields, part.name, part.type) for part in parts))
            self._revision = fields.get("revision")
        return self._record

    def write(
        self, record: Record, outbox: Mapping[str, str], timeline: Timeline | None = None
    ) -> None:
        """Store the parts that changed, together with their alerts. May raise Conflict."""
        changed = {
            name: msgspec.json.encode(part).decode()
            for name, part in msgspec.structs.asdict(record).items()
            if part != getattr(self._record, name)
        }
        if timeline is not None:
            changed["timeline"] = msgspec.json.encode(timeline).decode()
        if not changed:
            return
        revision = secrets.token_hex(8)
        write = Write(expect_fields={(DRIFT, "revision"): self._revision})
        write.fields[DRIFT] = {**changed, "format": str(formats.VERSION), "revision": revision}
        if outbox:
            write.fields[OUTBOX] = outbox
        self._backend.write(write)
        self._record, self._revision = record, revision


def _decode(fields: Mapping[str, str], name: str, part: type[T]) -> T:
    formats.check_version(int(fields.get("format", formats.VERSION)))
    return msgspec.json.decode(fields.get(name, "{}"), type=part)
