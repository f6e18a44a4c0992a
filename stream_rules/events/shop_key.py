"""A shop's secret key, and the hashes that stand for people in all that the shop keeps.

Sources have no key. They give customers as the shop's own ids, and visitors and sessions as those
or as their `pseudonym`. `ShopKey.hide` replaces both before anything is stored.
"""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import msgspec

from stream_rules.base.cached import cached_property
from stream_rules.events.batch import EventBatch, Parsed
from stream_rules.events.details import customer_id
from stream_rules.events.model import Rejection, pseudonym

_KEY_BYTES, _HASH_BYTES = 32, 12
_KEYED_HASH = re.compile(r"@[0-9a-f]{24}")
_UNKEYED_HASH = re.compile(r"#[0-9a-f]{24}(?![0-9a-f])")


@dataclass(frozen=True)
class ShopKey:
    """Each hash is "@" and 24 hex digits, and stays as it is when it is fed again."""

    secret: bytes = field(default_factory=lambda: secrets.token_bytes(_KEY_BYTES), repr=False)

    def derive(self, purpose: str) -> bytes:
        """A key for one purpose, such as "tickets". It tells nothing of the others."""
        return hmac.digest(self.secret, purpose.encode(), "sha256")

    def hasher(self, purpose: str) -> Callable[[str], str]:
        """A keyed hash of texts, for one purpose."""
        keyed = hashlib.blake2b(key=self.derive(purpose), digest_size=_HASH_BYTES)

        def hashed(text: str) -> str:
            state = keyed.copy()
            state.update(text.encode(errors="replace"))
            return "@" + state.hexdigest()

        return hashed

    def customer(self, customer: str | int) -> str:
        """The hash of a customer's id, however it is spelled; "" for a guest."""
        text = customer_id(customer)
        return text if _stays(text) else self._customer_hash(text)

    def visitor(self, visitor: str | int) -> str:
        """The hash of a visitor or a session."""
        # By way of the pseudonym, so that those of format 1 and of sources give the same hashes.
        text = str(visitor)
        return text if _stays(text) else self._visitor_hash(pseudonym(text))

    def hide(self, parsed: Parsed) -> Parsed:
        rejected = list(map(self.hide_in_rejection, parsed.rejected))
        return replace(parsed, batch=self.hide_in_batch(parsed.batch), rejected=rejected)

    def hide_in_batch(self, batch: EventBatch) -> EventBatch:
        has_pseudonyms = _UNKEYED_HASH.search("\n".join(batch.ids))
        return replace(
            batch,
            ids=_each_once(self._in_text, batch.ids) if has_pseudonyms else batch.ids,
            customers=batch.customers and _each_once(self.customer, batch.customers),
            visitors=batch.visitors and _each_once(self.visitor, batch.visitors),
        )

    def hide_in_rejection(self, rejection: Rejection) -> Rejection:
        hashes: dict[str, Callable[[str], str]] = {
            **dict.fromkeys(("id", "order_id"), self._in_text),
            **dict.fromkeys(("visitor", "session"), self.visitor),
            "customer": self.customer,
        }
        event = rejection.event and {
            name: hashes[name](value) if name in hashes and isinstance(value, str) else value
            for name, value in rejection.event.items()
        }
        reason = self._in_text(rejection.reason)
        return msgspec.structs.replace(rejection, reason=reason, event=event)

    def _in_text(self, text: str) -> str:
        """A click's id is a pseudonym, and that of a customer's basket of one day holds one."""
        return _UNKEYED_HASH.sub(lambda found: self._visitor_hash(found[0]), text)

    @cached_property
    def _customer_hash(self) -> Callable[[str], str]:
        return self.hasher("customers")

    @cached_property
    def _visitor_hash(self) -> Callable[[str], str]:
        return self.hasher("visitors")


def _stays(text: str) -> bool:
    return not text or bool(_KEYED_HASH.fullmatch(text))


def _each_once(hashed: Callable[[str], str], texts: list[str]) -> list[str]:
    new = {text: hashed(text) for text in set(texts)}
    return list(map(new.__getitem__, texts))
