"""The first thing that each request meets: access, CORS, and the way to its route."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qs

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream_rules.base.errors import StreamRulesError
from stream_rules.web.access import Access, Refusal, is_public
from stream_rules.web.wire import RETRY_AFTER, Call, Handler, Reply, error_reply

Headers = list[tuple[bytes, bytes]]

_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_JSON = (b"content-type", b"application/json")
_BY_STATUS = {401: (b"www-authenticate", b"Bearer"), 503: RETRY_AFTER}
_PREFLIGHT = [
    (b"access-control-allow-methods", b"GET, POST, PUT, DELETE"),
    (b"access-control-allow-headers", b"authorization, content-type"),
    (b"access-control-max-age", b"3600"),
]


class Door:
    """`direct` routes, by path and with their method, skip the framework, which halves speed."""

    def __init__(
        self, access: Access, direct: Mapping[str, tuple[str, Handler]], app: ASGIApp
    ) -> None:
        self._access, self._direct, self._app = access, direct, app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {
            name.decode("latin-1"): text.decode("latin-1") for name, text in scope["headers"]
        }
        added = self._cors_headers(headers.get("origin")) if self._access.origins else []
        try:
            if scope["method"] == "OPTIONS" and "access-control-request-method" in headers:
                reply, added = self._preflight(headers), added + _PREFLIGHT
            elif route := self._direct.get(scope["path"]):
                call = self._admit(scope, headers, receive)
                if scope["method"] != route[0]:
                    added.append((b"allow", route[0].encode()))
                    raise Refusal(405, f"{scope['path']} takes {route[0]}")
                reply = await route[1](call)
            else:
                if not is_public(scope["path"]):
                    self._admit(scope, headers, receive)
                await self._pass_on(scope, receive, send, [*added, _NO_SNIFFING])
                return
        except (Refusal, StreamRulesError) as error:
            reply = error_reply(error)
        except ClientDisconnect:
            return
        status, body = reply
        added += (_JSON, (b"content-length", b"%d" % len(body)))
        if status in _BY_STATUS:
            added.append(_BY_STATUS[status])
        await send({"type": "http.response.start", "status": status, "headers": added})
        await send({"type": "http.response.body", "body": body})

    def _admit(self, scope: Scope, headers: dict[str, str], receive: Receive) -> Call:
        query, key = scope["query_string"], None
        if b"key=" in query:
            key = parse_qs(query.decode(errors="replace")).get("key", [None])[0]
        return Call(self._access.caller(scope["path"], headers, key), query, headers, receive)

    def _cors_headers(self, origin: str | None) -> Headers:
        headers = [(b"vary", b"origin")]
        if origin and self._access.allows_origin(origin):
            headers.append((b"access-control-allow-origin", origin.encode("latin-1")))
        return headers

    def _preflight(self, headers: dict[str, str]) -> Reply:
        if not self._access.allows_origin(headers.get("origin", "")):
            raise Refusal(403, "this origin is not allowed; see --cors-origin")
        return 200, b"{}"

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, added: Headers) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
            await send(message)

        with suppress(ClientDisconnect):
            await self._app(scope, receive, send_with_headers)
