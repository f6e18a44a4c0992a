"""Mining on Dask, for files that no one process could hold. Start at `job`."""

from importlib.util import find_spec

from stream_rules.base.errors import StreamRulesError

if not (find_spec("dask") and find_spec("distributed")):
    raise StreamRulesError(
        "mining on a cluster needs Dask: install it with pip install 'stream-rules[dask]'"
    )

from stream_rules.cluster.job import ClusterCounts, mine_on_cluster

__all__ = ["ClusterCounts", "mine_on_cluster"]
