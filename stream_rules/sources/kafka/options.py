"""Where the brokers are, which topics to read, and how to sign in."""

import os
import re
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from stream_rules.base.cached import cached_property
from stream_rules.base.errors import BadInput
from stream_rules.base.extras import needing
from stream_rules.base.queries import described
from stream_rules.sources.kafka.settings import SETTINGS, parse_settings
from stream_rules.sources.mapping.loading import load_mapping
from stream_rules.sources.mapping.model import Mapping

FORMATS = ("native", "shopify", "woocommerce", "segment", "ga4")
SHOP = "{shop}"  # in a topic's name, for the name of each shop
SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?")
_URL = re.compile(rf"https?://{_SERVER.pattern}(?:/[\w./~%:-]*)?", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
_EXTENSION = re.compile(r"[A-Za-z]+=[ -~]+")  # RFC 7628, section 3.1
_TOPICS = f"events if unset. Repeatable. Formats: {', '.join(FORMATS)}, or a mapping's file."
_PASSWORD = "STREAM_RULES_KAFKA_PASSWORD"  # no option, as a command line shows among the processes
_REGISTRY_PASSWORD = "STREAM_RULES_SCHEMA_REGISTRY_PASSWORD"


def _option(name: str, text: str, metavar: str = "NAME") -> Any:
    return described(text, metavar, flags=f"--kafka-{name}")


_file = partial(_option, metavar="FILE")
_pairs = partial(_option, metavar="NAME=VALUE")


@dataclass(frozen=True)
class KafkaOptions:
    """The members of one consumer group must all write to the same shops."""

    servers: Annotated[
        str, described("Brokers, with commas between.", "HOST:PORT", flags="--kafka")
    ]
    topics: Annotated[tuple[str, ...], described(_TOPICS, "NAME[:FORMAT]", flags="--topic")] = (
        "events",
    )
    group: Annotated[
        str | None, _option("group", "The consumer group. If unset, one for this shop and store.")
    ] = None
    shop_header: Annotated[
        str | None, _option("shop-header", "With --all-shops: the header that names the shop.")
    ] = None
    shop_field: Annotated[
        str | None, _option("shop-field", "Or the field, with dots for a nested one.")
    ] = None
    security_protocol: Annotated[
        str, _option("security-protocol", ", ".join(SECURITY_PROTOCOLS) + ".")
    ] = "PLAINTEXT"
    sasl_mechanism: Annotated[
        str | None, _option("sasl-mechanism", f"{', '.join(SASL_MECHANISMS)}. PLAIN if unset.")
    ] = None
    username: Annotated[str | None, _option("username", f"Set the password in {_PASSWORD}.")] = None
    password: str | None = field(default_factory=lambda: os.environ.get(_PASSWORD), repr=False)
    ca_file: Annotated[Path | None, _file("ca-file", "The brokers' authority.")] = None
    cert_file: Annotated[Path | None, _file("cert-file", "This client's certificate.")] = None
    key_file: Annotated[Path | None, _file("key-file", "This client's private key.")] = None
    token_url: Annotated[
        str | None, _option("token-url", "Where OAUTHBEARER gets its tokens.", "URL")
    ] = None
    token_scope: Annotated[str | None, _option("token-scope", "The tokens' scope.")] = None
    token_extensions: Annotated[
        tuple[str, ...], _pairs("token-extension", "Sent with the token. Repeatable.")
    ] = ()
    settings: Annotated[
        tuple[str, ...], _pairs("setting", f"Repeatable: {', '.join(SETTINGS)}.")
    ] = ()
    registry_url: Annotated[
        str | None, described("Has Avro messages' schemas.", "URL", flags="--schema-registry")
    ] = None
    registry_username: Annotated[
        str | None,
        described(f"With {_REGISTRY_PASSWORD}.", "NAME", flags="--schema-registry-username"),
    ] = None
    registry_password: str | None = field(
        default_factory=lambda: os.environ.get(_REGISTRY_PASSWORD), repr=False
    )

    def __post_init__(self) -> None:
        for server in self.server_list:
            match = _SERVER.fullmatch(server)
            if not match or not 0 < int(match[1] or 9092) < 65536:
                raise BadInput("--kafka takes HOST:PORT, or several with commas between them")
        if not self.formats:
            raise BadInput("--topic must name a topic")
        if self.shop_header and self.shop_field:
            raise BadInput("give --kafka-shop-header or --kafka-shop-field, not both")
        parse_settings(self.settings)
        self._check_security()
        self._check_login()
        self._check_registry()

    @property
    def server_list(self) -> list[str]:
        return [server.strip() for server in self.servers.split(",")]

    @property
    def is_for_many_shops(self) -> bool:
        return bool(self.shop_header or self.shop_field) or any(SHOP in one for one in self.formats)

    @cached_property
    def formats(self) -> dict[str, str | Mapping]:
        """Each topic's message format or mapping, by the topic's name."""
        formats: dict[str, str] = {}
        for topic in (one for given in self.topics for one in given.split(",")):
            name, colon, given = topic.partition(":")
            if not _TOPIC.fullmatch(name.replace(SHOP, "shop", 1)):
                raise BadInput(
                    f"the topic {name!r} must be 1 to 249 letters, digits, '.', '_' or '-'"
                )
            chosen = given if colon else "native"
            if formats.setdefault(name, chosen) != chosen:
                raise BadInput(f"the topic {name} is given with two formats")
        return {name: _format_of(name, chosen) for name, chosen in formats.items()}

    @property
    def mechanism(self) -> str | None:
        return (self.sasl_mechanism or "PLAIN").upper() if self.uses_sasl else None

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
        # Ignoring these would connect with less protection than the user meant.
        if not self.uses_sasl and (self.username or self.password or self.sasl_mechanism):
            raise BadInput(
                "a Kafka login needs --kafka-security-protocol SASL_SSL or SASL_PLAINTEXT"
            )
        if not self.uses_tls and (self.ca_file or self.cert_file or self.key_file):
            raise BadInput("Kafka's TLS files need --kafka-security-protocol SSL or SASL_SSL")
        if self.key_file and not self.cert_file:
            raise BadInput("--kafka-key-file needs --kafka-cert-file")

    def _check_login(self) -> None:
        if self.mechanism == "AWS_MSK_IAM":
            if not self.uses_tls or self.username or self.password:
                raise BadInput("AWS_MSK_IAM needs SASL_SSL, and takes no user name or password")
        elif self.uses_sasl and not (self.username and self.password):
            protocol = self.security_protocol.upper()
            raise BadInput(f"{protocol} needs --kafka-username and {_PASSWORD}")
        if self.mechanism != "OAUTHBEARER":
            if self.token_url or self.token_scope or self.token_extensions:
                raise BadInput("the --kafka-token options need --kafka-sasl-mechanism OAUTHBEARER")
            return
        if not self.token_url:
            raise BadInput("OAUTHBEARER needs --kafka-token-url")
        _check_url("--kafka-token-url", self.token_url)
        if not all(map(_EXTENSION.fullmatch, self.token_extensions)):
            raise BadInput("--kafka-token-extension takes NAME=VALUE, with letters for a name")

    def _check_registry(self) -> None:
        if bool(self.registry_username) != bool(self.registry_password):
            raise BadInput(f"--schema-registry-username and {_REGISTRY_PASSWORD} go together")
        if self.registry_url:
            _check_url("--schema-registry", self.registry_url)
            with needing("avro", "--schema-registry"):
                import_module("fastavro")


def _format_of(topic: str, given: str) -> str | Mapping:
    if given in FORMATS:
        return given
    if not os.path.exists(given):
        raise BadInput(
            f"the format of the topic {topic} must be one of {', '.join(FORMATS)}, or a "
            f"mapping's file, not {given!r}"
        )
    from stream_rules.sources.mapping.records import check_reads_records  # slow to import

    check_reads_records(mapping := load_mapping(Path(given)))
    return mapping


def _check_url(option: str, url: str) -> None:
    """These addresses show in messages, so they may hold no secret."""
    if not _URL.fullmatch(url):
        raise BadInput(
            f"{option} takes one address such as https://HOST:PORT/PATH, with no query. A login "
            "goes in options of its own"
        )


def _check_choice(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise BadInput(f"{what} must be one of {', '.join(choices)}, not {value!r}")
