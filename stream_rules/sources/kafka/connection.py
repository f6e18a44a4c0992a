"""What the consumer and the producer share: connecting, and errors in plain words."""

import logging
import ssl
from typing import Any, Self

from kafka import errors

from stream_rules.base.errors import BadInput, StreamRulesError
from stream_rules.sources.kafka.logins import NoLogin, check_aws_login, token_provider
from stream_rules.sources.kafka.options import KafkaOptions
from stream_rules.sources.kafka.settings import parse_settings

CONNECT_MS = 5000
_REFUSALS = errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError
_TIMEOUTS = errors.KafkaTimeoutError, errors.RequestTimedOutError
_LOGINS = {"OAUTHBEARER": "token", "AWS_MSK_IAM": "AWS credentials"}
_CAUSES: dict[tuple[type[Exception], ...], str] = {
    (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError): (
        "takes no message so large: raise the topic's max.message.bytes"
    ),
    (errors.UnknownTopicOrPartitionError,): "has no such topic: create it, or check --topic",
    (errors.InvalidTopicError,): "allows only letters, digits, . _ and - in a topic's name",
    (errors.NotEnoughReplicasError, errors.NotEnoughReplicasAfterAppendError): (
        "has too few of the topic's replicas in sync to take a message"
    ),
    (errors.LeaderNotAvailableError, errors.NotLeaderForPartitionError): (
        "has no broker that leads one of the topic's partitions: check that they all run"
    ),
    (errors.CoordinatorNotAvailableError, errors.NotCoordinatorError): (
        "has no broker that keeps consumer groups yet: check offsets.topic.replication.factor"
    ),
    (errors.InconsistentGroupProtocolError,): "has another program's consumers in this group",
    (errors.InvalidRecordError, errors.CorruptRecordError): (
        "found a message invalid: a compacted topic needs keys, and others may check a schema"
    ),
    (errors.UnsupportedVersionError, errors.IncompatibleBrokerVersion): (
        "is of a version that the client cannot speak to"
    ),
}
_CONNECTION_LOGS = [logging.getLogger(f"kafka.net.{name}") for name in ("manager", "connection")]


class KafkaUnavailable(StreamRulesError):
    """The brokers did not answer, or did not take what was sent."""


def connect(kind: Any, options: KafkaOptions, **settings: Any) -> Any:
    """A consumer, producer or admin client that has reached a broker, or else a KafkaError."""
    networks = []

    def new_network(**config: Any) -> Any:
        networks.append(kind.DEFAULT_CONFIG["kafka_client"](**config))
        return networks[-1]

    own = parse_settings(options.settings)
    settings = client_settings(options) | settings
    settings |= {name: value for name, value in own.items() if name in kind.DEFAULT_CONFIG}
    with _Attempts() as attempts:
        try:
            return kind(**settings, kafka_client=new_network)
        except errors.KafkaError as error:
            for network in networks:
                network.close()  # or each failure leaves a thread behind
            if attempts.refusal:
                raise attempts.refusal from None
            if options.uses_sasl and attempts.hang_ups >= 2:
                raise errors.SaslAuthenticationFailedError from None
            raise error from attempts.cause


class _Attempts(logging.Filter):
    """Why connections failed. kafka-python raises a timeout for all, and only logs the cause.

    It often misses a refusal too, when the broker hangs up right behind it. So `hang_ups` counts
    those of a broker that had already told its version, after which only the login is left.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cause: Exception | None = None
        self.refusal: Exception | None = None
        self.hang_ups, self._has_answered = 0, False

    def __enter__(self) -> Self:
        for log in _CONNECTION_LOGS:
            log.addFilter(self)
            log.setLevel(logging.INFO)
        return self

    def __exit__(self, *_: object) -> None:
        for log in _CONNECTION_LOGS:
            log.removeFilter(self)
            if not log.filters:
                log.setLevel(logging.NOTSET)

    def filter(self, record: logging.LogRecord) -> bool:
        self._has_answered |= "version identified" in str(record.msg)
        for failure in record.args or ():
            if isinstance(failure, _REFUSALS):
                self.refusal = failure
            elif isinstance(failure, Exception) and not isinstance(failure, _TIMEOUTS):
                is_new, self.cause = failure is not self.cause, failure  # each is logged twice
                self.hang_ups += is_new and self._has_answered and "disconnected" in str(failure)
        return logging.getLogger("kafka").isEnabledFor(record.levelno)


def client_settings(options: KafkaOptions) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "bootstrap_servers": options.server_list,
        "bootstrap_timeout_ms": CONNECT_MS,
        "client_id": "stream-rules",
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": options.security_protocol.upper(),
    }
    if options.uses_tls:
        settings["ssl_context"] = _tls_context(options)
    if options.uses_sasl:
        settings["sasl_mechanism"] = options.mechanism
    if options.mechanism == "OAUTHBEARER":
        settings["sasl_oauth_token_provider"] = token_provider(options)
    elif options.mechanism == "AWS_MSK_IAM":
        check_aws_login()
    elif options.uses_sasl:
        settings["sasl_plain_username"] = options.username
        settings["sasl_plain_password"] = options.password
    return settings


def explained(error: Exception, options: KafkaOptions) -> BadInput | KafkaUnavailable:
    """A client's error for users: BadInput if it is the options that must change."""
    where = f"Kafka at {options.servers}"
    if isinstance(error, NoLogin):
        return (BadInput if error.is_refusal else KafkaUnavailable)(error.reason)
    if isinstance(error, errors.KafkaConfigurationError):
        cause = " ".join(map(str, error.args)).replace("_", ".")
        return BadInput(f"the Kafka client refuses its --kafka-setting options: {cause}")
    if isinstance(error, errors.InvalidSessionTimeoutError):
        return BadInput(f"{where} needs another --kafka-setting session.timeout.ms")
    if isinstance(error, errors.SaslAuthenticationFailedError):
        login = _LOGINS.get(options.mechanism or "", "user name or password")
        return BadInput(f"{where} refused the {login}, or the SASL mechanism")
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return BadInput(f"{where} does not offer this --kafka-sasl-mechanism")
    if isinstance(error, errors.AuthorizationError):
        what = type(error).__name__.partition("Authorization")[0].lower() or "request"
        return BadInput(f"{where} refused us: its ACLs do not allow this {what}")
    for kinds, cause in _CAUSES.items():
        if isinstance(error, kinds):
            return KafkaUnavailable(f"{where} {cause}")
    if isinstance(error, (*_TIMEOUTS, errors.KafkaConnectionError, errors.NodeNotReadyError)):
        secured = options.uses_tls or options.uses_sasl
        hint = "the security protocol, the certificates and the login"
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        return KafkaUnavailable(
            f"{where} does not answer{cause}: "
            f"check that it runs, and {hint if secured else 'its address'}"
        )
    return KafkaUnavailable(f"{where} failed, and its client says: {error}")


def _tls_context(options: KafkaOptions) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.ca_file)
    except OSError as error:
        raise BadInput(f"cannot read --kafka-ca-file {options.ca_file} as PEM") from error
    if options.cert_file:
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(options.cert_file, options.key_file, password="")
        except OSError as error:
            raise BadInput(
                f"cannot read --kafka-cert-file {options.cert_file} with its key, "
                "which must be unencrypted PEM"
            ) from error
    return context
