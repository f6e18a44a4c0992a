"""Who may do what. These are decisions only; `door.py` applies them to each request."""

import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from urllib.parse import urlsplit

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from stream_rules.base.errors import BadInput


class Secrets(BaseSettings):
    """Read from the environment only, as a command line shows in the list of processes."""

    model_config = SettingsConfigDict(env_prefix="STREAM_RULES_", env_ignore_empty=True)

    admin_token: SecretStr | None = None
    ingest_token: SecretStr | None = None
    storefront_key: SecretStr | None = None
    shopify_secret: SecretStr | None = None
    woocommerce_secret: SecretStr | None = None
    segment_secret: SecretStr | None = None
    ga4_secret: SecretStr | None = None

    def reveal(self, name: str) -> str:
        secret: SecretStr | None = getattr(self, name)
        return secret.get_secret_value().strip() if secret else ""


class Caller(Enum):
    ADMIN = "admin_token"
    INGEST = "ingest_token"
    STOREFRONT = "storefront_key"


@dataclass
class Refusal(Exception):
    status: int
    detail: str


_ALLOWED = {
    Caller.INGEST: {"/v1/events"},
    Caller.STOREFRONT: {"/v1/recommendations", "/v1/bundles"},
}
_PUBLIC = {"/", "/healthz", "/readyz", "/docs", "/openapi.json", "/storefront.js", "/favicon.ico"}
# Webhooks prove who sent them with their own secrets.
_PUBLIC_PREFIXES = ("/static/", "/docs-assets/", "/v1/webhooks/")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


def is_public(path: str) -> bool:
    return path in _PUBLIC or path.startswith(_PUBLIC_PREFIXES)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Access:
    def __init__(self, secrets: Secrets, host: str, cors_origins: tuple[str, ...] = ()) -> None:
        self.secrets = secrets
        self.origins = frozenset(map(_checked_origin, cors_origins))
        self._tokens = {
            caller: token.encode() for caller in Caller if (token := secrets.reveal(caller.value))
        }
        self._loopback_hosts: set[str] = set()
        if len(set(self._tokens.values())) < len(self._tokens):
            raise BadInput("the admin token, the ingest token and the storefront key must differ")
        if Caller.ADMIN not in self._tokens and not is_loopback(host):
            raise BadInput(
                f"to listen on {host}, which other machines may reach, set STREAM_RULES_ADMIN_TOKEN"
            )

    def allows_origin(self, origin: str) -> bool:
        return origin in self.origins or "*" in self.origins

    def caller(self, path: str, headers: Mapping[str, str], key: str | None) -> Caller:
        """Who asks for a path that is not public. `key` is the query's; header names are lower."""
        caller = self._identify(headers, key)
        if caller is not Caller.ADMIN and path not in _ALLOWED[caller]:
            allowed = " and ".join(sorted(_ALLOWED[caller]))
            raise Refusal(403, f"the {caller.value.replace('_', ' ')} is good only for {allowed}")
        return caller

    def _identify(self, headers: Mapping[str, str], key: str | None) -> Caller:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        token = bearer.strip() if scheme.lower() == "bearer" else ""
        if (token or key) and self._tokens:
            given = token.encode("latin-1") if token else (key or "").encode(errors="replace")
            for caller, expected in self._tokens.items():
                # Addresses end up in logs, so only the public key may be part of one.
                if hmac.compare_digest(given, expected) and (token or caller is Caller.STOREFRONT):
                    return caller
            raise Refusal(401, "the token or key is not known")
        if Caller.ADMIN in self._tokens:
            raise Refusal(401, "send a token, as the header 'Authorization: Bearer TOKEN'")
        return self._local_caller(headers)

    def _local_caller(self, headers: Mapping[str, str]) -> Caller:
        """With no token, trust this machine's programs, but not the pages in its browser."""
        host = headers.get("host", "")
        if not self._names_loopback(host) or any(map(headers.__contains__, _PROXY_HEADERS)):
            raise Refusal(403, "to be reached by another name or a proxy, set an admin token")
        origin = headers.get("origin")
        if origin is None:
            if headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
                return Caller.ADMIN
        elif origin == f"http://{host}":
            return Caller.ADMIN
        elif self.allows_origin(origin):
            return Caller.STOREFRONT
        raise Refusal(403, "other web pages may not call this service; see --cors-origin")

    def _names_loopback(self, host: str) -> bool:
        if host in self._loopback_hosts:
            return True
        try:
            local = is_loopback(urlsplit(f"//{host}").hostname or "")
        except ValueError:
            return False
        if local and len(self._loopback_hosts) < 16:
            self._loopback_hosts.add(host)
        return local


def _checked_origin(origin: str) -> str:
    cleaned = origin.strip().rstrip("/").lower()
    scheme, _, place = cleaned.partition("://")
    if cleaned != "*" and (scheme not in ("http", "https") or not place or set(place) & set("/*?")):
        raise BadInput(f"{origin!r} is not an origin: write it as https://shop.example")
    return cleaned
