"""Log lines: JSON for collectors, plain text on a terminal."""

import json
import logging
import sys
from typing import Any

from stream_rules.base.times import SECOND, format_time

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, level = format_time(int(record.created * SECOND)), record.levelname.lower()
        details: dict[str, Any] = {k: v for k, v in vars(record).items() if k not in _STANDARD}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name}
            line |= {"message": record.getMessage(), **details}
            return json.dumps(line | ({"traceback": trace} if trace else {}), default=str)
        pairs = "".join(
            f" {key}={json.dumps(value, default=str)}" for key, value in details.items()
        )
        return f"{time[11:19]} {level:7} {record.getMessage()}{pairs}" + (
            f"\n{trace}" if trace else ""
        )


def start_logging(level: str, log_format: str) -> None:
    """`log_format` is json, text, or auto: text only where a person is watching."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        _Formatter(log_format == "json" or (log_format == "auto" and not sys.stderr.isatty()))
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    # While a broker or a topic is missing, kafka-python logs 20 errors a second; we log one.
    logging.getLogger("kafka").setLevel("INFO" if level == "debug" else "CRITICAL")
    logging.getLogger("stream_rules").setLevel(level.upper())
