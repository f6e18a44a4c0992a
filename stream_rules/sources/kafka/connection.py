"""What the consumer and the producer share: client settings, and errors in plain words."""

import ssl
from typing import Any

from kafka import errors

from stream_rules.base.errors import BadInput, StreamRulesError
from stream_rules.sources.kafka.client import net_client
from stream_rules.sources.kafka.options import KafkaOptions

CONNECT_MS = 5000


class KafkaUnavailable(StreamRulesError):
    """The brokers did not answer, or did not take what was sent."""


def client_settings(options: KafkaOptions) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "bootstrap_servers": options.server_list,
        "bootstrap_timeout_ms": CONNECT_MS,
        "client_id": "stream-rules",
        "kafka_client": net_client,
        "metrics_enabled": False,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": options.security_protocol.upper(),
    }
    if options.uses_sasl:
        settings["sasl_mechanism"] = (options.sasl_mechanism or "PLAIN").upper()
        settings["sasl_plain_username"] = options.username
        settings["sasl_plain_password"] = options.password
    if options.uses_tls:
        settings["ssl_context"] = _tls_context(options)
    return settings


def explained(error: Exception, options: KafkaOptions) -> BadInput | KafkaUnavailable:
    """A client's error for users: BadInput if it is the options that must change."""
    where = f"Kafka at {options.servers}"
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return BadInput(f"{where} refused the user name or password")
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.AuthorizationError):
        return BadInput(f"{where} refused us: {error}")
    if isinstance(error, errors.KafkaTimeoutError):
        secured = options.uses_tls or options.uses_sasl
        hint = "the security protocol, the SASL mechanism and the certificates"
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        return KafkaUnavailable(
            f"{where} does not answer{cause}: "
            f"check that it runs, and {hint if secured else 'its address'}"
        )
    return KafkaUnavailable(f"{where} failed: {error}")


def _tls_context(options: KafkaOptions) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.ca_file)
    except OSError as error:
        raise BadInput(f"cannot read --kafka-ca-file {options.ca_file}: {error}") from error
    if options.cert_file:
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(options.cert_file, options.key_file, password="")
        except OSError as error:
            raise BadInput(
                f"cannot read --kafka-cert-file {options.cert_file} with its key, "
                f"which must be unencrypted PEM: {error}"
            ) from error
    return context
