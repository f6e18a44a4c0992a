"""A serving process from its start to its stop, and the workers that share its port."""

import gc
import logging
import multiprocessing
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.process import BaseProcess
from threading import Event

from stream_rules.rules.query import RuleFilters
from stream_rules.service import memory
from stream_rules.service.connect.job import keep_in_step
from stream_rules.service.jobs import switch_threads_often
from stream_rules.service.monitor.monitoring import AlertOptions, watch_drift
from stream_rules.service.process import Process, Role
from stream_rules.service.settings import EngineSettings
from stream_rules.service.shops import Shops
from stream_rules.store.backend import Store
from stream_rules.web.access import Access
from stream_rules.web.app import create_app
from stream_rules.web.server import Address, serving

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.1
_WATCH_SECONDS, _STOP_SECONDS = 0.5, 6


@dataclass(frozen=True)
class Plan:
    """What a process is run with. It is pickled for the workers."""

    open_store: Callable[[], AbstractContextManager[Store]]
    shop: str  # `--shop`, which alone has the settings and the environment's secrets
    all_shops: bool
    settings: EngineSettings
    roles: frozenset[Role]
    alerts: AlertOptions
    access: Access
    filters: RuleFilters
    address: Address
    start_logging: Callable[[], None]
    workers: int  # beside this process


def run(
    plan: Plan,
    extend: Callable[[Shops], None] | None = None,
    load: Callable[[Shops], None] | None = None,
) -> None:
    """Until SIGTERM, Ctrl-C or a failure. `extend` comes before any shop is opened.

    The first process listens at once, and calls `load` before the roles start. A worker has no
    `load`, and leaves the connections to the others until it is ready.
    """
    plan.start_logging()
    memory.use_one_heap()
    switch_threads_often()
    watch = partial(_keep_workers_running, plan) if load else _stop_with_parent
    signals: list[int] = []
    # The server stops before the roles, which its last requests need.
    with plan.open_store() as store, ExitStack() as roles, ExitStack() as server:
        process = Process(store, plan.roles, all_shops=plan.all_shops)
        shops = Shops(process, plan.shop, plan.settings, plan.access.secrets)
        shops.extensions += [partial(watch_drift, plan.alerts), keep_in_step]
        if extend:
            extend(shops)
        main = shops.build_main()
        http = serving(create_app(shops, plan.access, plan.filters), plan.address, process.stop)
        process.compile_first()
        if load:
            server.enter_context(http)
            if main:
                plan.settings.save(main.shop)
            load(shops)
        del main  # it may be removed
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda got, _: signals.append(got))
        memory.reuse_arrays_under(memory.WHILE_LOADING)
        gc.freeze()  # the libraries' objects would make each full collection a pause of 100 ms
        roles.enter_context(shops)
        process.run_in_thread("processes", watch)

        def goes_on() -> bool:
            return not process.stop.wait(_CHECK_SECONDS) and not signals

        while not shops.ready:
            if not goes_on():
                return
        memory.reuse_arrays_under(memory.WHILE_SERVING)
        if not load:
            server.enter_context(http)
        while goes_on():
            pass


def _keep_workers_running(plan: Plan, stop: Event) -> None:
    def start() -> BaseProcess:
        own = replace(plan, roles=plan.roles - {"engine"})
        worker = multiprocessing.get_context("spawn").Process(target=run, args=(own,), daemon=True)
        worker.start()
        return worker

    workers = [start() for _ in range(plan.workers)]
    while workers and not stop.wait(_WATCH_SECONDS):
        for place, worker in enumerate(workers):
            if not worker.is_alive():
                log.warning("a worker ended", extra={"exit_code": worker.exitcode})
                workers[place] = start()
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join(_STOP_SECONDS)


def _stop_with_parent(stop: Event) -> None:
    parent = multiprocessing.parent_process()
    while not stop.wait(_WATCH_SECONDS):
        if not (parent and parent.is_alive()):
            stop.set()
