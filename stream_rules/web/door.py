"""The first thing that each request meets: access, CORS, and the way to its route."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from urllib.parse import parse_qs

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream_rules.base.errors import StreamRulesError
from stream_rules.service.runtime import Service
from stream_rules.web.access import Access, Caller, Refusal, is_public
from stream_rules.web.waiting import current_generation
from stream_rules.web.wire import Reply, error_reply

Headers = list[tuple[bytes, bytes]]
Lookup = Callable[[Caller, bytes], Reply]  # takes the query
Upload = Callable[[bytes, dict[str, str], Receive], Awaitable[Reply]]  # and the headers

_JSON = (b"content-type", b"application/json")
# Files are checked anew at each use, so that a browser never mixes two releases' modules.
_ON_FRAMEWORK_REPLIES = {b"x-content-type-options": b"nosniff", b"cache-control": b"no-cache"}
_BY_STATUS = {401: (b"www-authenticate", b"Bearer"), 503: (b"retry-after", b"1")}
_PREFLIGHT = [
    (b"access-control-allow-methods", b"GET, POST, PUT, DELETE"),
    (b"access-control-allow-headers", b"authorization, content-type"),
    (b"access-control-max-age", b"3600"),
]


class Door:
    """Lookups and uploads, by path, skip the framework, which would halve their speed."""

    def __init__(
        self,
        service: Service,
        access: Access,
        lookups: Mapping[str, Lookup],
        uploads: Mapping[str, Upload],
        framework: ASGIApp,
    ) -> None:
        self._service, self._access, self._framework = service, access, framework
        self._lookups, self._uploads = lookups, uploads

    def answers_at_once(self, path: str) -> bool:
        return path in self._lookups and self._service.ready and "server" in self._service.roles

    def look_up(self, path: str, query: bytes, raw_headers: Headers) -> tuple[int, Headers, bytes]:
        headers = _decoded(raw_headers)
        try:
            reply = self._lookups[path](self._caller(path, query, headers), query)
        except (Refusal, StreamRulesError) as error:
            reply = error_reply(error)
        return self._response(reply, headers, [])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, method, query = scope["path"], scope["method"], scope["query_string"]
        headers, added = _decoded(scope["headers"]), []
        takes = "GET" if path in self._lookups else "POST" if path in self._uploads else None
        try:
            if method == "OPTIONS" and "access-control-request-method" in headers:
                reply, added = self._preflight(headers), list(_PREFLIGHT)
            elif takes is None:
                if not is_public(path):
                    self._caller(path, query, headers)
                await self._pass_on(scope, receive, send, self._cors_headers(headers))
                return
            else:
                caller = self._caller(path, query, headers)
                if method != takes:
                    added = [(b"allow", takes.encode())]
                    raise Refusal(405, f"{path} takes {takes}")
                if method == "POST":
                    reply = await self._uploads[path](query, headers, receive)
                else:
                    await current_generation(self._service)
                    reply = self._lookups[path](caller, query)
        except (Refusal, StreamRulesError) as error:
            reply = error_reply(error)
        except ClientDisconnect:
            return
        status, added, body = self._response(reply, headers, added)
        await send({"type": "http.response.start", "status": status, "headers": added})
        await send({"type": "http.response.body", "body": body})

    def _response(
        self, reply: Reply, headers: dict[str, str], added: Headers
    ) -> tuple[int, Headers, bytes]:
        status, body = reply
        added += (_JSON, (b"content-length", b"%d" % len(body)), *self._cors_headers(headers))
        if status in _BY_STATUS:
            added.append(_BY_STATUS[status])
        return status, added, body

    def _caller(self, path: str, query: bytes, headers: dict[str, str]) -> Caller:
        keys = parse_qs(query.decode(errors="replace")).get("key") if b"key=" in query else None
        return self._access.caller(path, headers, keys[0] if keys else None)

    def _cors_headers(self, headers: dict[str, str]) -> Headers:
        if not self._access.origins:
            return []
        added = [(b"vary", b"origin")]
        if (origin := headers.get("origin")) and self._access.allows_origin(origin):
            added.append((b"access-control-allow-origin", origin.encode("latin-1")))
        return added

    def _preflight(self, headers: dict[str, str]) -> Reply:
        if not self._access.allows_origin(headers.get("origin", "")):
            raise Refusal(403, "this origin is not allowed; see --cors-origin")
        return 200, b"{}"

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, added: Headers) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = _ON_FRAMEWORK_REPLIES | dict(message["headers"])
                message["headers"] = [*own.items(), *added]
            await send(message)

        with suppress(ClientDisconnect):
            await self._framework(scope, receive, send_with_headers)


def _decoded(headers: Headers) -> dict[str, str]:
    return {name.decode("latin-1"): text.decode("latin-1") for name, text in headers}
