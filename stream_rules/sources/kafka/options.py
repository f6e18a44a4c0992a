"""Where the brokers are, which topics to read, and how to sign in."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from stream_rules.base.errors import BadInput

FORMATS = ("native", "shopify", "woocommerce", "segment", "ga4")
SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?")
_TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")


@dataclass(frozen=True)
class KafkaOptions:
    servers: str  # HOST:PORT, or several with commas between them
    topics: tuple[str, ...] = ("events",)  # each NAME or NAME:FORMAT
    group: str | None = None  # by default the shop's own; members must all write to one shop
    security_protocol: str = "PLAINTEXT"
    sasl_mechanism: str | None = None  # PLAIN, if the protocol needs one
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | str | None = None
    cert_file: Path | str | None = None
    key_file: Path | str | None = None

    def __post_init__(self) -> None:
        for server in self.server_list:
            match = _SERVER.fullmatch(server)
            if not match or not 0 < int(match[1] or 9092) < 65536:
                raise BadInput("--kafka takes HOST:PORT, or several with commas between them")
        if not self.formats:
            raise BadInput("--topic must name a topic")
        self._check_security()

    @property
    def server_list(self) -> list[str]:
        return [server.strip() for server in self.servers.split(",")]

    @property
    def formats(self) -> dict[str, str]:
        """Each topic's message format, by the topic's name."""
        formats: dict[str, str] = {}
        for topic in self.topics:
            name, colon, given = topic.partition(":")
            if not _TOPIC.fullmatch(name):
                raise BadInput(
                    f"the topic {name!r} must be 1 to 249 letters, digits, '.', '_' or '-'"
                )
            chosen = given if colon else "native"
            _check_choice(f"the format of the topic {name}", chosen, FORMATS)
            if formats.setdefault(name, chosen) != chosen:
                raise BadInput(f"the topic {name} is given with two formats")
        return formats

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.upper().startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.upper().endswith("SSL")

    def _check_security(self) -> None:
        protocol = self.security_protocol.upper()
        _check_choice("--kafka-security-protocol", protocol, SECURITY_PROTOCOLS)
        if self.sasl_mechanism:
            _check_choice("--kafka-sasl-mechanism", self.sasl_mechanism.upper(), SASL_MECHANISMS)
        if self.uses_sasl and not (self.username and self.password):
            raise BadInput(f"{protocol} needs --kafka-username and STREAM_RULES_KAFKA_PASSWORD")
        # Ignoring these would connect with less protection than the user meant.
        if not self.uses_sasl and (self.username or self.password or self.sasl_mechanism):
            raise BadInput(
                "a Kafka login needs --kafka-security-protocol SASL_SSL or SASL_PLAINTEXT"
            )
        if not self.uses_tls and (self.ca_file or self.cert_file or self.key_file):
            raise BadInput("Kafka's TLS files need --kafka-security-protocol SSL or SASL_SSL")
        if self.key_file and not self.cert_file:
            raise BadInput("--kafka-key-file needs --kafka-cert-file")


def _check_choice(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise BadInput(f"{what} must be one of {', '.join(choices)}, not {value!r}")
