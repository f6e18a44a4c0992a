"""What a shop has of its own: tokens, secrets, and the sites whose pages may call it."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, get_args

from stream_rules.base.errors import BadInput, StreamRulesError
from stream_rules.store.backend import Write
from stream_rules.store.shop import PROFILE, Shop

if TYPE_CHECKING:
    from stream_rules.service.secrets import Secrets

TokenName = Literal["admin_token", "ingest_token", "storefront_key"]
TOKEN_NAMES: tuple[TokenName, ...] = get_args(TokenName)

_TOKEN, _SECRET, _ORIGINS = "token:", "secret:", "origins"  # the hash's fields, or their starts


class SecretUnreadable(StreamRulesError):
    """A stored secret cannot be decrypted with this process's key."""


def token_hash(token: bytes) -> str:
    """Tokens are long and random, so a fast hash with no salt is enough."""
    return hashlib.sha256(token).hexdigest()


def checked_origins(given: Iterable[str]) -> frozenset[str]:
    """Origins, also with commas between."""
    origins = [one.strip().rstrip("/").lower() for text in given for one in text.split(",")]
    for origin in set(origins) - {"", "*"}:
        scheme, _, place = origin.partition("://")
        if scheme not in ("http", "https") or not place or set(place) & set("/*? "):
            raise BadInput(f"{origin[:80]!r} is not an origin: write it as https://shop.example")
    return frozenset(origins) - {""}


class Profile:
    """As the store had it at the last `read`. Only the shop `--shop` is given an `environment`."""

    def __init__(self, shop: Shop, environment: "Secrets | None" = None) -> None:
        self.environment = environment
        self.tokens: dict[str, str] = {}  # their names, by their hashes
        self.origins = frozenset[str]()
        self._shop = shop
        self._fields: dict[str, str] = {}
        self.read()

    def read(self) -> None:
        fields = self._shop.backend.fields(PROFILE)
        self.tokens = {
            fields[_TOKEN + name]: name for name in TOKEN_NAMES if _TOKEN + name in fields
        }
        self.origins, self._fields = frozenset(fields.get(_ORIGINS, "").split()), fields

    @property
    def stored_secrets(self) -> list[str]:
        """Their names."""
        return sorted(
            name.removeprefix(_SECRET) for name in self._fields if name.startswith(_SECRET)
        )

    def has(self, name: str) -> bool:
        return bool(self._from_environment(name)) or _SECRET + name in self._fields

    def reveal(self, name: str) -> str:
        """The environment's secret, else the stored one, else an empty text."""
        if (given := self._from_environment(name)) or _SECRET + name not in self._fields:
            return given
        from stream_rules.store.encryption import decrypt  # slow to import

        try:
            return decrypt(self._fields[_SECRET + name], self._shop.name)
        except BadInput as error:  # the fault is not the caller's, who should try again later
            raise SecretUnreadable(str(error)) from None

    def store_secrets(self, values: Mapping[str, str | None]) -> None:
        """None deletes one."""
        self._write(secret_fields(self._shop.name, values))

    def replace_tokens(self, names: Iterable[TokenName]) -> dict[str, str]:
        """The new tokens, of which only hashes are stored."""
        tokens, fields = new_tokens(names)
        self._write(fields)
        return tokens

    def _from_environment(self, name: str) -> str:
        return self.environment.reveal(name) if self.environment else ""

    def _write(self, fields: Mapping[str, str | None]) -> None:
        self._shop.backend.write(Write(fields={PROFILE: fields}))
        self.read()


def new_tokens(names: Iterable[TokenName]) -> tuple[dict[str, str], dict[str, str]]:
    """Tokens by their names, and the fields to store."""
    # A token's start says what it is, so that the secret ones are not pasted into a page.
    tokens: dict[str, str] = {
        name: f"{name.partition('_')[0]}_{secrets.token_hex(20)}" for name in names
    }
    return tokens, {_TOKEN + name: token_hash(token.encode()) for name, token in tokens.items()}


def secret_fields(shop: str, values: Mapping[str, str | None]) -> dict[str, str | None]:
    from stream_rules.store.encryption import encrypt

    return {
        _SECRET + name: encrypt(value, shop) if value else None for name, value in values.items()
    }


def origin_fields(origins: Iterable[str]) -> dict[str, str | None]:
    return {_ORIGINS: " ".join(sorted(checked_origins(origins))) or None}
