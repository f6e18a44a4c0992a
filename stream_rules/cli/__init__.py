"""The `stream-rules` command. So that help is quick, heavy imports wait until a command runs."""

from stream_rules.cli.app import main

__all__ = ["main"]
