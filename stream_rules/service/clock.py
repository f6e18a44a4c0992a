"""The one place that reads the time of day."""

import time


def now() -> int:
    return time.time_ns() // 1000
