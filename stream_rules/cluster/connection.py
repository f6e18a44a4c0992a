"""Reaching a Dask scheduler, or starting one on this machine."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import PackageNotFoundError, version
from tempfile import TemporaryDirectory

import dask
from distributed import Client, KilledWorker, LocalCluster, Security
from distributed.client import FutureCancelledError

from stream_rules.base.errors import BadInput, StreamRulesError
from stream_rules.base.jit import thread_count

LOCAL = "local"
CONNECT_SECONDS = 10
WORKER_SECONDS = 60

_PACKAGE = "stream-rules"
_LOCAL_SETTINGS = {
    # Dask always opens an HTTP port. With no routes, it serves nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Most of a worker's memory is for the task at hand, so results go to disk early.
    "distributed.worker.memory.target": 0.15,
    # Without a dashboard nobody reads the profiles, and a tick only notices a blocked event loop.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    # Dask's default has glibc hand back every freed array, and a third of the time goes to paging.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 64 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 16 << 20,
}
_ONE_THREAD = {"NUMBA_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}


@contextmanager
def local_cluster(workers: int | None = None, memory_limit: int | str = "auto") -> Iterator[str]:
    """The address of a scheduler on loopback, with a one-thread worker process for each core.

    Whoever reaches Dask can run code in it, so it asks for a certificate that only this process
    and the workers have.
    """
    security = Security.temporary()
    login = {
        "distributed.comm.tls.ca-file": security.tls_ca_file,
        "distributed.comm.tls.client.cert": security.tls_client_cert,
        "distributed.comm.tls.client.key": security.tls_client_key,
    }
    with (
        TemporaryDirectory(prefix="stream-rules-") as folder,
        dask.config.set({**_LOCAL_SETTINGS, **login, "temporary-directory": folder}),
        LocalCluster(
            n_workers=workers or thread_count(),
            threads_per_worker=1,
            processes=True,
            memory_limit=memory_limit,
            host="127.0.0.1",
            security=security,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            env=_ONE_THREAD,
        ) as cluster,
    ):
        yield cluster.scheduler_address


@contextmanager
def connected(cluster: str) -> Iterator[Client]:
    """A client of a scheduler that has a worker. Dask's failures come out in users' words."""
    with ExitStack() as stack:
        address = stack.enter_context(local_cluster()) if cluster == LOCAL else cluster
        client = stack.enter_context(_client(address))
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except TimeoutError:
            raise StreamRulesError(f"the Dask scheduler at {address} has no workers") from None
        if cluster != LOCAL:
            _check_versions(client)
        try:
            yield client
        except KilledWorker:
            raise StreamRulesError(
                "workers died on the same task again and again, most likely for lack of memory: "
                "give each thread more, split the largest files, or raise the minimum support"
            ) from None
        except FutureCancelledError:
            raise StreamRulesError(f"lost the Dask scheduler at {address}") from None


def _check_versions(client: Client) -> None:
    """Workers import the code that they run, and another version may count another way."""
    try:
        ours = version(_PACKAGE)
    except PackageNotFoundError:  # a bare checkout has no version to compare
        return
    for worker, theirs in client.run(version, _PACKAGE, on_error="return").items():
        if theirs != ours:
            has = f"has {theirs}" if isinstance(theirs, str) else "does not have it"
            raise StreamRulesError(
                f"the scheduler and every worker need {_PACKAGE} {ours}: {worker} {has}"
            )


def _client(address: str) -> Client:
    advice = f"--cluster is {LOCAL} or a Dask scheduler's address, such as tcp://10.0.0.5:8786"
    if ":" not in address:
        raise BadInput(f"{advice}, not {address[:80]!r}")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError:
        raise BadInput(f"{advice}, not {address[:80]!r}") from None
    except OSError:
        raise StreamRulesError(f"no Dask scheduler answers at {address}") from None
