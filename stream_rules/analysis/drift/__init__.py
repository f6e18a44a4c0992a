"""Drift: what changed between two periods or segments, rule history, and when to alert."""

from stream_rules.analysis.drift.health import (
    RejectsState,
    SilenceState,
    check_rejects,
    check_silence,
)
from stream_rules.analysis.drift.history import Activity, RuleHistory, activity, rule_history
from stream_rules.analysis.drift.model import Alert, DriftReport, Finding, Story
from stream_rules.analysis.drift.monitor import (
    Look,
    MonitorState,
    MonitorStep,
    TimelineEntry,
    monitor_step,
)
from stream_rules.analysis.drift.periods import find_drift
from stream_rules.analysis.drift.segments import SegmentReport, compare_segments

__all__ = [
    "Activity",
    "Alert",
    "DriftReport",
    "Finding",
    "Look",
    "MonitorState",
    "MonitorStep",
    "RejectsState",
    "RuleHistory",
    "SegmentReport",
    "SilenceState",
    "Story",
    "TimelineEntry",
    "activity",
    "check_rejects",
    "check_silence",
    "compare_segments",
    "find_drift",
    "monitor_step",
    "rule_history",
]
