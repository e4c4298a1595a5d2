"""Opens kafka-python's clients with safe settings as they are needed, and closes them together."""

import ssl
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.net.compat import KafkaNetClient

from topowatchd.config.kafka import KafkaConfig, Tls
from topowatchd.sources.kafka.client.damage import read_past_damage
from topowatchd.sources.kafka.client.failures import within
from topowatchd.sources.source import Refused

Client = TypeVar("Client")

REQUEST_SECONDS = 15
_CONNECT_SECONDS = 5
_CLOSE_SECONDS = 2
# The broker's own limit decides which records are too large.
_MAX_REQUEST_BYTES = 64 << 20


def connection_settings(config: KafkaConfig) -> dict[str, Any]:
    """Reads secrets and certificates afresh, so a reconnection picks up rotated ones."""
    settings: dict[str, Any] = {"security_protocol": config.protocol}
    if config.encrypted:
        settings["ssl_context"] = _tls_context(config.tls if isinstance(config.tls, Tls) else Tls())
    if config.sasl is not None:
        settings["sasl_mechanism"] = config.sasl.mechanism
        settings["sasl_plain_username"] = config.sasl.username
        settings["sasl_plain_password"] = config.sasl.password.reveal()
    return settings


def _tls_context(tls: Tls) -> ssl.SSLContext:
    files = tls.ca
    try:
        context = ssl.create_default_context(cafile=tls.ca)
        if tls.certificate is not None:
            files = tls.key or tls.certificate
            # An empty password keeps OpenSSL from prompting on the terminal.
            context.load_cert_chain(tls.certificate, tls.key, tls.key_password.reveal() if tls.key_password else "")
    except OSError as error:
        raise Refused(f"kafka.tls: cannot use {files}, which must be PEM with the right password: {error}") from error
    return context


def _abandon(producer: Any) -> None:
    """With records unsent, `close` alone raises a timeout and leaves the sender's thread running for ever."""
    producer._sender.force_close()
    producer._sender.join(_CLOSE_SECONDS)
    producer.close(timeout=0)


class Clients:
    def __init__(self, config: KafkaConfig) -> None:
        # The same over reconnections, so that the broker aborts at once what the last connection left open.
        self._transactional_id = f"{config.group}.{uuid.uuid4().hex}"
        self._config = config
        self._closers: list[Callable[[], object]] = []

    def _open(self, kind: Callable[..., Client], **settings: Any) -> Client:
        def network(**options: Any) -> KafkaNetClient:
            # A client whose constructor fails leaves its IO thread running, so keep hold of that part.
            client = KafkaNetClient(**options)
            self._closers.append(client.close)
            return client

        return kind(
            bootstrap_servers=self._config.addresses,
            client_id="topowatch",
            kafka_client=network,
            bootstrap_timeout_ms=_CONNECT_SECONDS * 1000,
            request_timeout_ms=REQUEST_SECONDS * 1000,
            reconnect_backoff_max_ms=1000,
            **connection_settings(self._config),
            **settings,
        )

    def consumer(self, **settings: Any) -> KafkaConsumer:
        consumer = self._open(
            KafkaConsumer,
            enable_auto_commit=False,
            auto_offset_reset="none",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **settings,
        )
        self._closers.append(lambda: consumer.close(timeout_ms=_CLOSE_SECONDS * 1000))
        read_past_damage(consumer)
        return consumer

    def _producer(self, **settings: Any) -> KafkaProducer:
        producer = self._open(
            KafkaProducer,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            max_block_ms=REQUEST_SECONDS * 1000,
            max_request_size=_MAX_REQUEST_BYTES,
            batch_size=256 << 10,
            linger_ms=5,
            **settings,
        )
        self._closers.append(partial(_abandon, producer))
        return producer

    @cached_property
    def admin(self) -> KafkaAdminClient:
        return self._open(KafkaAdminClient)

    @cached_property
    def offsets(self) -> KafkaConsumer:
        """Has a connection of its own, because a broker answers nothing else on one while it holds a fetch."""
        return self.consumer()

    @cached_property
    def reader(self) -> KafkaConsumer:
        return self.consumer(isolation_level="read_committed", fetch_max_wait_ms=10)

    @cached_property
    def producer(self) -> KafkaProducer:
        return self._producer()

    @cached_property
    def compressing(self) -> KafkaProducer:
        """With the one codec that every client can read."""
        return self._producer(compression_type="gzip")

    @cached_property
    def transactional(self) -> KafkaProducer:
        producer = self._producer(
            transactional_id=self._transactional_id,
            transaction_timeout_ms=round(2000 * self._config.session_timeout),
        )
        producer.init_transactions()
        return producer

    def close(self) -> None:
        """Any that is used afterwards is opened anew."""
        for name, member in vars(Clients).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)
        while self._closers:
            with suppress(Exception):
                within(2 * _CLOSE_SECONDS, self._closers.pop())
