"""What the reader's tests share."""

from stream_rules.base.times import format_time, parse_time
from stream_rules.sources.files.options import ReadOptions
from stream_rules.sources.files.reader import read_files
from stream_rules.window.folding import fold_batch, main_kind

NOW = parse_time("2026-06-01")


def read_paths(*paths, **options):
    return read_files(paths, ReadOptions(**options), NOW)


def baskets_of(reading):
    return folded(reading.parsed.batch)


def folded(batch, kind=None):
    """Sorted baskets, each its sorted items joined by `+`."""
    dated = fold_batch(batch, kind or main_kind(batch))
    return sorted("+".join(sorted(each)) for each in dated.baskets.to_lists(dated.vocabulary.ids))


def times_of(reading):
    return list(map(format_time, reading.parsed.batch.times))


def places_of(reading):
    return [rejection.position for rejection in reading.parsed.rejected]
