"""What an engine is run with."""

from dataclasses import dataclass
from typing import Any

from stream_rules.base.times import MINUTE, parse_duration
from stream_rules.mining.thresholds import DEFAULT_MAX_LENGTH, MiningOptions
from stream_rules.window.spec import WindowSpec


@dataclass(frozen=True)
class EngineSettings:
    window: WindowSpec
    mining: MiningOptions
    keep: WindowSpec | None = None
    rerun_every: int | None = None

    @classmethod
    def from_options(
        cls,
        window: str | None = None,
        min_support: float | None = None,
        min_count: int | None = None,
        max_length: int | None = None,
        keep: str | None = None,
        rerun_every: str | None = None,
    ) -> "EngineSettings":
        if rerun_every and rerun_every.replace(".", "", 1).isdigit():
            rerun_every += "s"
        length = DEFAULT_MAX_LENGTH if max_length is None else max_length
        return cls(
            WindowSpec.parse(window),
            MiningOptions(min_support, min_count, length),
            WindowSpec.parse(keep) if keep else None,
            parse_duration(rerun_every) if rerun_every else None,
        )

    def as_options(self) -> dict[str, Any]:
        """What `from_options` needs to count and keep the same baskets again."""
        return {
            "window": str(self.window),
            "min_support": self.mining.min_support,
            "min_count": self.mining.min_count,
            "max_length": self.mining.max_length,
            "keep": str(self.keep) if self.keep else None,
        }

    def rerun_period(self, last_duration: int) -> int:
        """By default, reruns take at most about a tenth of the time."""
        return self.rerun_every or max(MINUTE, 10 * last_duration)
