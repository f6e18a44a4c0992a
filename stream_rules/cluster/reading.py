"""Each worker's files into events, by the one reader, and what the client is told of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from stream_rules.base.errors import BadInput
from stream_rules.cluster.events import SLICE_LINES, Events
from stream_rules.cluster.tasks import task_total
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import Rejection, causes_of
from stream_rules.sources.files.finding import local_files
from stream_rules.sources.files.lines.outcomes import Outcome
from stream_rules.sources.files.options import ReadOptions
from stream_rules.sources.files.overlap.orders import Origins
from stream_rules.sources.files.reader import Reading, read_files
from stream_rules.sources.files.summary import how_read, losses
from stream_rules.window.sliding import is_of_kind


@dataclass(frozen=True)
class File:
    path: Path
    size: int
    modified: int

    @classmethod
    def at(cls, path: Path) -> "File":
        try:
            status = path.stat()
        except OSError as error:
            raise BadInput(
                f"{path}: {error.strerror}; every worker must find the files at the same path"
            ) from None
        return cls(path, status.st_size, status.st_mtime_ns)


@dataclass
class Report:
    """What some files held. It grows with the items, and not with the baskets."""

    files: int = 0
    lines: int = 0
    has_orders: bool = False
    names: dict[str, str] = field(default_factory=dict)  # every item, with "" for no name
    ways: dict[str, str] = field(default_factory=dict)
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    first_rejected: Rejection | None = None
    restarts: dict[tuple[str, ...], Path] = field(default_factory=dict)  # each with one file

    @classmethod
    def of(cls, reading: Reading, path: Path) -> "Report":
        batch, rejected = reading.parsed.batch, reading.parsed.rejected
        return cls(
            files=1,
            lines=len(batch.items),
            has_orders=bool(is_of_kind(batch, "bought").any()),
            names=dict.fromkeys(batch.item_ids, "") | batch.names(),
            ways=reading.ways,
            outcomes=reading.outcomes,
            reasons=causes_of(rejected),
            first_rejected=rejected[0] if rejected else None,
            restarts={tuple(reading.restart): path} if reading.origins.is_table.any() else {},
        )

    @classmethod
    def joined(cls, reports: Sequence["Report"]) -> "Report":
        whole = cls()
        for report in reports:
            whole.add(report)
        return whole

    def add(self, later: "Report") -> None:
        self.files += later.files
        self.lines += later.lines
        self.has_orders |= later.has_orders
        self.names = later.names | self.names | later.known_names()
        self.ways |= {way: file for way, file in later.ways.items() if way not in self.ways}
        self.outcomes += later.outcomes
        self.reasons += later.reasons
        self.first_rejected = self.first_rejected or later.first_rejected
        self.restarts = later.restarts | self.restarts
        if len(self.restarts) > 1:
            raise _needs_columns(self.restarts.values())

    def known_names(self) -> dict[str, str]:
        return {item: name for item, name in self.names.items() if name}

    def summary(self, baskets: int) -> str:
        lost = losses(self.outcomes, self.reasons, self.first_rejected)
        found = f"{baskets:,} baskets, {len(self.names):,} items."
        return f"{how_read(self.files, self.ways)}\n{found}{lost}"


def list_files(paths: Sequence[Path]) -> list[File]:
    return list(map(File.at, local_files(paths)))


def grouped(files: list[File], at_once: int, most_bytes: int) -> list[dict[int, File]]:
    """Runs of files of about equal size on disk, by number, one for each reading task."""
    ends = np.cumsum([file.size + 1 for file in files])
    total = task_total(int(ends[-1]), most_bytes, at_once)
    groups: dict[int, dict[int, File]] = {}
    for number, file in enumerate(files):
        middle = int(ends[number]) - file.size // 2 - 1
        groups.setdefault(middle * total // int(ends[-1]), {})[number] = file
    return list(groups.values())


def read(files: dict[int, File], options: ReadOptions, now: int) -> tuple[Report, list[bytes]]:
    """A report, and the events in packed chunks. It holds one file at a time."""
    report, chunks, batches, origins, last = Report(), [], [], [], max(files)
    for number, file in files.items():
        reading = read_files([file.path], options, now, among_others=True)
        if File.at(file.path) != file:  # a file is read again if a worker is lost
            raise BadInput(f"{file.path}: the file changed while it was being mined")
        report.add(Report.of(reading, file.path))
        batches.append(reading.parsed.batch)
        origins.append(replace(reading.origins, parts=np.full(len(batches[-1]), number, np.int32)))
        if number == last or sum(len(batch.items) for batch in batches) >= SLICE_LINES:
            chunks.append(
                Events(EventBatch.joined(batches), Origins.concatenated(origins)).packed()
            )
            batches, origins = [], []
        del reading
    return report, chunks


def read_together(paths: list[Path], options: ReadOptions, now: int) -> None:
    """Raises BadInput if the files' ids clash, or are told apart only when read together."""
    if read_files(paths, options, now).restart:
        raise _needs_columns(paths)


def _needs_columns(paths: Iterable[Path]) -> BadInput:
    first, second, *_ = paths
    return BadInput(
        f"{first} and {second}: days or tills use the same order numbers, which --cluster cannot "
        "tell apart across files. Give --basket-column once for each of the day's, the till's and "
        "the number's columns"
    )
