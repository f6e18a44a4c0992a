import pytest

from stream_rules.cluster.connection import local_cluster


@pytest.fixture(scope="package")
def scheduler():
    """The address of a scheduler with two worker processes."""
    with local_cluster(workers=2) as address:
        yield address
