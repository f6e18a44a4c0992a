"""The client's side: read, divide by order, fold, count by shard, and gather the answer.

The client sees item counts, histograms and the final itemsets. All else stays among the workers.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.base.progress import OnProgress
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.cluster import events, reading
from stream_rules.cluster.connection import connected
from stream_rules.cluster.search import count_buckets
from stream_rules.cluster.tasks import Task, Tasks, task_total
from stream_rules.counts.counts import Counts
from stream_rules.events.model import Kind
from stream_rules.mining.bulk import describe_bulk
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.service import clock
from stream_rules.sources.files.formats.content import STANDARD_INPUT
from stream_rules.sources.files.options import ReadOptions
from stream_rules.sources.files.overlap.clashes import suspects

_FILE_BYTES_PER_LINE = 3  # about the least that Parquet takes


@dataclass(frozen=True)
class ClusterCounts:
    counts: Counts
    vocabulary: Vocabulary
    names: dict[str, str]
    summary: str  # two lines for people, on what was read


def mine_on_cluster(
    paths: Iterable[str | Path],
    cluster: str,
    read_options: ReadOptions,
    mining: MiningOptions,
    progress: OnProgress | None = None,
) -> ClusterCounts:
    """What `count_itemsets` gives on all the files' baskets. `cluster` is an address or "local".

    `progress` gets what is being done, the tasks done and their total.
    """
    places = list(map(Path, paths))
    if not places or STANDARD_INPUT in places:
        raise BadInput("--cluster reads files that its workers can open, and not standard input")
    with connected(cluster) as client:
        tasks = Tasks(client, progress)
        files = tasks.submit(reading.list_files, [path.absolute() for path in places]).result()
        if read_options.shape == "attributes" and len(files) > 1:
            raise BadInput(
                "--cluster reads an attribute table from one file only: "
                "each file's numbers would get bins of their own"
            )
        report, vocabulary, buckets = _fold_files(tasks, files, read_options)
        counts, left_out = count_buckets(tasks, buckets, len(vocabulary), mining)
    notes = describe_bulk(counts, left_out, mining) if left_out else []
    summary = " ".join([report.summary(counts.baskets + left_out), *notes])
    return ClusterCounts(counts, vocabulary, report.known_names(), summary)


def _fold_files(
    tasks: Tasks, files: list[reading.File], options: ReadOptions
) -> tuple[reading.Report, Vocabulary, list[Task]]:
    """The third result has a task for each bucket, which gives its baskets."""
    groups = reading.grouped(files, 2 * tasks.threads, tasks.lines * _FILE_BYTES_PER_LINE)
    reports, read = tasks.transposed(tasks.each(reading.read, groups, options, clock.now()), 2)
    tasks.wait("Reading", reports)
    report = tasks.merged(reading.Report.joined, reports).result()
    ids = pl.Series(list(report.names), dtype=pl.String).sort()
    total = task_total(report.lines, tasks.lines, tasks.threads)
    slices = 1 + report.lines // total // events.SLICE_LINES
    kind: Kind = "bought" if report.has_orders else "viewed"
    plan = tasks.shared(events.Buckets(total, slices, kind, ids, options.same_orders))
    pieces = tasks.transposed(tasks.each(events.by_bucket, read, plan), total)
    buckets, clashes = tasks.transposed(tasks.each(events.fold, pieces, plan), 2)
    tasks.wait("Comparing orders", clashes)
    if counted := [frame for task in clashes for frame in task.result()]:
        _refuse_clashes(tasks, files, pl.concat(counted), options)
    return report, Vocabulary(ids.to_list()), buckets


def _refuse_clashes(
    tasks: Tasks, files: list[reading.File], counted: pl.DataFrame, options: ReadOptions
) -> None:
    """The buckets only name suspects. The reader decides, on as many of them as a worker holds."""
    for suspect, others in suspects(counted):
        numbers = [suspect, *(other for other in others if other != suspect)]
        sizes = accumulate(files[number].size for number in numbers)
        fitting = sum(size <= tasks.lines * _FILE_BYTES_PER_LINE for size in sizes)
        paths = [files[number].path for number in sorted(numbers[: max(2, fitting)])]
        if len(paths) > 1:
            tasks.submit(reading.read_together, paths, options, clock.now()).result()
