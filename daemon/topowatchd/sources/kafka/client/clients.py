"""Opens kafka-python's clients with safe settings as they are needed, and closes them together."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.net.compat import KafkaNetClient

from topowatchd.config.kafka import KafkaConfig
from topowatchd.sources.kafka.client import internals
from topowatchd.sources.kafka.client.failures import within
from topowatchd.sources.kafka.client.security import Security
from topowatchd.sources.kafka.patience import Patience

Client = TypeVar("Client")

_CONNECT_SECONDS = 5
_CLOSE_SECONDS = 2
_FETCH_BYTES = 2 << 20
"""At 2 Mbit/s this comes within the default timeout. A larger batch of records comes whole all the same."""
_SPARING_BYTES = 16 << 10


class Clients:
    def __init__(self, config: KafkaConfig, security: Security, patience: Patience) -> None:
        # The same over reconnections, so that the broker aborts at once what the last connection left open.
        self._transactional_id = f"{config.group}.{uuid.uuid4().hex}"
        self._config, self._security, self._patience = config, security, patience
        self._closers: list[Callable[[], object]] = []

    def _open(self, kind: Callable[..., Client], timeout: float = 0, **settings: Any) -> Client:
        def network(**options: Any) -> KafkaNetClient:
            # A client whose constructor fails leaves its IO thread running, so keep hold of that part.
            client = KafkaNetClient(**options)
            self._closers.append(client.close)
            return client

        security, timeout = self._security.settings(), timeout or self._config.request_timeout
        self._security.log_in()
        return kind(
            bootstrap_servers=self._config.addresses,
            client_id="topowatch",
            kafka_client=network,
            bootstrap_timeout_ms=_CONNECT_SECONDS * 1000,
            request_timeout_ms=round(timeout * 1000),
            # kafka-python insists that a connection may idle for longer than a request may take.
            connections_max_idle_ms=round(max(self._config.idle_timeout, timeout + 1) * 1000),
            metadata_max_age_ms=round(self._config.idle_timeout * 1000),
            reconnect_backoff_max_ms=1000,
            **security,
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
        internals.read_past_damage(consumer)
        return consumer

    def fetching(self, most_bytes: int = _FETCH_BYTES, **settings: Any) -> KafkaConsumer:
        """kafka-python retries a fetch that times out, in silence and for ever. So ours is the shorter patience."""
        return self.consumer(
            timeout=2 * self._patience.seconds,
            isolation_level="read_committed",
            fetch_max_bytes=most_bytes,
            max_partition_fetch_bytes=most_bytes,
            **settings,
        )

    def _producer(self, **settings: Any) -> KafkaProducer:
        producer = self._open(
            KafkaProducer,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            max_block_ms=round(self._config.request_timeout * 1000),
            max_request_size=self._config.max_request_bytes,
            batch_size=min(256 << 10, self._config.max_request_bytes),
            linger_ms=5,
            **settings,
        )
        self._closers.append(partial(internals.abandon, producer, _CLOSE_SECONDS))
        return producer

    @cached_property
    def admin(self) -> KafkaAdminClient:
        return self._open(KafkaAdminClient)

    @cached_property
    def offsets(self) -> KafkaConsumer:
        """Has a connection of its own, because a broker answers nothing else on one while it holds a fetch."""
        return self.consumer()

    @cached_property
    def committed_offsets(self) -> KafkaConsumer:
        return self.consumer(isolation_level="read_committed")

    @cached_property
    def reader(self) -> KafkaConsumer:
        return self.fetching(fetch_max_wait_ms=10)

    @cached_property
    def sparing_reader(self) -> KafkaConsumer:
        """A fetch has no last offset, so a full one for a small checkpoint would mostly bring those that follow it."""
        return self.fetching(_SPARING_BYTES, fetch_max_wait_ms=10)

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
