"""Real servers for tests and benchmarks: on loopback, each with its own port and folder."""

import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.needs import missing


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=30):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return value


class Server:
    """A process that keeps its port and its data over restarts. Also a context manager."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.process = None

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        raise NotImplementedError

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            wait_until(lambda: self.process.poll() is not None or self.is_ready(), seconds=180)
            assert self.process.poll() is None, log.read_text()[-3000:]
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def restart(self):
        """Kill it, as a crash would, and start it on the same data."""
        self.kill()
        self.start()

    def _end(self, how):
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class RedisServer(Server):
    """A durable Redis. `options` are more arguments, such as "--maxmemory", "10mb"."""

    def __init__(self, folder, *options):
        if not shutil.which("redis-server"):
            missing("redis-server")
        super().__init__(folder)
        self.options = options
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [
            *("redis-server", "--bind", "127.0.0.1", "--port", str(self.port)),
            *("--dir", str(self.folder), "--save", ""),
            *("--appendonly", "yes", "--appendfsync", "always", *self.options),
        ]

    def client(self):
        return redis.Redis.from_url(self.url, protocol=2, retry=Retry(NoBackoff(), 0))

    def is_ready(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False
