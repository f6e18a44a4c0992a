"""Runs an ASGI application on Granian, in a thread of this process."""

import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

import uvloop
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels
from granian.server.embed.asyncio import Server
from starlette.types import ASGIApp

from stream_rules.base.errors import BadInput
from stream_rules.service.jobs import in_background

MAX_HEAD = 256 << 10
# How long a connection may take to send its next request's head. Load balancers keep an idle
# connection for 60 s, and must be the first to close it.
HEAD_SECONDS = 75
_DRAIN_SECONDS = 5


class Address(NamedTuple):
    ip: str
    port: int

    @property
    def url(self) -> str:
        return (
            f"http://[{self.ip}]:{self.port}" if ":" in self.ip else f"http://{self.ip}:{self.port}"
        )


def free_address(host: str, port: int) -> Address:
    """Refuses a port that is in use. Granian would share it with another Granian, in silence."""
    if not 0 <= port <= 65535:
        raise BadInput(f"the port is a number from 0 to 65535, not {port}")
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        with socket.create_server((host, port), family=family) as probe:
            return Address(*probe.getsockname()[:2])
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise BadInput(f"cannot listen on {host}:{port}: {cause}; see --host and --port") from None


def serving(
    app: ASGIApp, address: Address, failed: threading.Event
) -> AbstractContextManager[None]:
    """Listens once entered. On exit, requests get some seconds to finish.

    Call it before other threads import libraries: Granian flushes every log handler here, and fails
    on one that is half made.
    """
    server = Server(
        app,
        address.ip,
        address.port,
        interface=Interfaces.ASGINL,
        http=HTTPModes.http1,
        websockets=False,
        backlog=2048,
        http1_settings=HTTP1Settings(int(HEAD_SECONDS * 1000), max_buffer_size=MAX_HEAD),
        log_level=LogLevels.error,
        log_dictconfig={"handlers": {}, "loggers": {}},  # leaves the lines to our own handler
    )
    return _listening(server, address, failed)


@contextmanager
def _listening(server: Server, address: Address, failed: threading.Event) -> Iterator[None]:
    loop = uvloop.new_event_loop()
    running = in_background("http", lambda: loop.run_until_complete(server.serve()))
    running.add_done_callback(lambda done: failed.set() if done.exception() else None)
    while not running.done() and not _accepts(address):
        wait([running], timeout=0.005)
    try:
        yield
    finally:
        loop.call_soon_threadsafe(server.stop)
        for ended in wait([running], timeout=_DRAIN_SECONDS).done:
            ended.result()


def _accepts(address: Address) -> bool:
    try:
        socket.create_connection(address, timeout=1).close()
    except OSError as error:
        return not isinstance(error, ConnectionRefusedError)
    return True
