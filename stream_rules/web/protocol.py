"""uvicorn's connection, with a limit on a request's head and a shorter way for lookups.

A lookup never waits, so it needs no task and no ASGI messages, and its answer is one write. Any
request that is at all unusual goes the ordinary way, to the same code in the door.
"""

from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from stream_rules.web.door import Door, Headers
from stream_rules.web.wire import to_json

MAX_URL = 65_535  # the most that httptools takes
MAX_HEAD = 256 << 10


class Connection(HttpToolsProtocol):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._door: Door = arguments["config"].app
        self._is_answered = False
        self._is_in_body = False
        self._head_bytes = 0

    def data_received(self, data: bytes) -> None:
        if not self._is_in_body:
            self._head_bytes += len(data)  # back to 0 below if the head ends in it
        super().data_received(data)
        if self._head_bytes > MAX_HEAD:
            self._refuse(431, f"the URL and headers are longer than {MAX_HEAD >> 10} KiB")

    def on_headers_complete(self) -> None:
        self._head_bytes, self._is_in_body, self._is_answered = 0, True, True
        raw_path, _, query = self.url.partition(b"?")
        path = raw_path.decode("latin-1")
        if len(self.url) > MAX_URL:
            self._refuse(414, "the URL is longer than 64 KiB")
        elif response := self._prompt_response(path, query):
            self._write(*response)
            self.on_response_complete()
        else:
            self._is_answered = False
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if not self._is_answered:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_in_body = False
        if not self._is_answered:
            super().on_message_complete()

    def _prompt_response(self, path: str, query: bytes) -> tuple[int, Headers, bytes] | None:
        if self._door.answers_at_once(path) and b"#" not in query and self._is_plain_get():
            # The parser would turn a fault into a 400. The ordinary way logs it, and gives 500.
            with suppress(Exception):
                return self._door.look_up(path, query, self.headers)
        return None

    def _is_plain_get(self) -> bool:
        """On a connection that stays open, has no earlier answer due and takes what is written."""
        parser = self.parser
        return bool(
            parser.get_method() == b"GET"
            and parser.should_keep_alive()
            and parser.get_http_version() == "1.1"
            and (self.cycle is None or self.cycle.response_complete)
            and not self.flow.write_paused
        )

    def _write(self, status: int, headers: Headers, body: bytes) -> None:
        lines = b"\r\n".join(map(b": ".join, self.server_state.default_headers + headers))
        if not self.transport.is_closing():
            self.transport.write(b"%b%b\r\n\r\n%b" % (STATUS_LINE[status], lines, body))

    def _refuse(self, status: int, detail: str) -> None:
        headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
        self._write(status, headers, to_json({"detail": detail}))
        self.transport.close()
