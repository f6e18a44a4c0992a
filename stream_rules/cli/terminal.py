"""Messages and progress, on standard error. No user's text may steer the terminal."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from stream_rules.base.progress import OnProgress

# Control characters, line breaks, those that reverse the text's direction, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: repr(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def say(*messages: str | None) -> None:
    for message in filter(None, messages):
        print(printable_lines(message), file=sys.stderr, flush=True)


@contextmanager
def working(doing: str) -> Iterator[OnProgress]:
    """On a terminal, a line that shows what is going on and then goes away."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as progress:
        task = progress.add_task(doing, total=None)

        def report(doing: str, done: int, total: int) -> None:
            share = f": {done:,} of {total:,}" if total > 1 else ""
            progress.update(task, description=doing + share)

        yield report
