import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.needs import missing

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The public data sets, which are not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("STREAM_RULES_TEST_DATA", default))
    if not folder.is_dir():
        missing("the public data sets: set STREAM_RULES_TEST_DATA to their folder")
    return folder
