"""What a test does when something that it needs is not on the machine."""

import os
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"


def missing(what):
    """Skip with a reason, except in CI, where everything must run."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")
