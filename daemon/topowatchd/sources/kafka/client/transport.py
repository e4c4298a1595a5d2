"""The `Transport` protocol on Kafka; the protocol documents the methods."""

import gc
import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from kafka import KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType

from topowatchd.config.kafka import KafkaConfig
from topowatchd.formats.records import Partition, Record
from topowatchd.sources.kafka.client import internals
from topowatchd.sources.kafka.client.clients import Clients
from topowatchd.sources.kafka.client.failures import take_over_client_log, translated, within
from topowatchd.sources.kafka.client.group import Membership, to_commit
from topowatchd.sources.kafka.client.security import Security
from topowatchd.sources.kafka.patience import Patience
from topowatchd.sources.kafka.protocol import Assignment, Claim, Fetched, Message, Send, Topic
from topowatchd.sources.source import Outage, Refused

log = logging.getLogger(__name__)

_COMPACTED = {"cleanup.policy": "compact"}
# The cleaner leaves the newest segment alone, and by default that is a week of checkpoints.
_SHORT_SEGMENTS = {"segment.ms": "600000", "segment.bytes": str(128 << 20)}
_RECORD_OVERHEAD = 1024
_ABORT_SWEEP_SECONDS = 10
_FEW_RECORDS = 16
_USUAL_RECORD_LIMIT = 1_000_000
_OPERATIONS = frozenset({"READ", "WRITE"})


class KafkaTransport:
    def __init__(self, config: KafkaConfig) -> None:
        take_over_client_log()
        internals.check()
        self._config, self._timeout, security = config, float(config.request_timeout), Security(config)
        self.patience = Patience(self._timeout)
        self._clients = Clients(config, security, self.patience)
        self._writers = Clients(config, security, self.patience)
        self._membership: Membership | None = None

    @property
    def _timeout_ms(self) -> int:
        return round(self._timeout * 1000)

    @property
    def _member(self) -> Membership:
        assert self._membership is not None, "join the group first"
        return self._membership

    @translated()
    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        found = within(self._timeout, partial(self._clients.admin.describe_topics, list(topics)))
        unknown = errors.UnknownTopicOrPartitionError.errno
        return {topic["name"]: _as_topic(topic) for topic in found if topic["error_code"] != unknown}

    @translated()
    def create(self, topic: str, partitions: int | None = None, *, compacted: bool = False) -> None:
        admin = self._clients.admin

        def create(settings: Mapping[str, str]) -> None:
            wanted = {topic: {"num_partitions": partitions or -1, "configs": settings}}
            with suppress(errors.TopicAlreadyExistsError):
                within(self._timeout, partial(admin.create_topics, wanted))

        try:
            create(_COMPACTED | _SHORT_SEGMENTS if compacted else {})
        except (errors.PolicyViolationError, errors.InvalidConfigurationError, errors.InvalidRequestError):
            if not compacted:
                raise
            create(_COMPACTED)
            log.info("created topic %s with the cluster's own segment settings, as it allows no others", topic)
        within(self._timeout, partial(admin.wait_for_topics, [topic]))

    @translated()
    def is_compacted(self, topic: str) -> bool:
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        found = within(self._timeout, partial(self._clients.admin.describe_configs, [resource], config_filter="all"))
        if not (settings := found["topic"][topic]):
            raise Refused(f"Kafka: may not read the settings of topic {topic}; grant DescribeConfigs on it")
        return bool(settings["cleanup.policy"]["value"] == "compact")

    @contextmanager
    def _writing(self) -> Iterator[Clients]:
        """A producer that has been refused one record fails all later ones, so it is replaced."""
        try:
            with translated():
                yield self._writers
        except Refused:
            self._writers.close()
            raise

    def send(self, messages: Sequence[Message]) -> list[int]:
        oversized = any(len(message.value or b"") > _USUAL_RECORD_LIMIT for message in messages)
        with self._writing() as writers:
            return self._deliver(writers.compressing if oversized else writers.producer, messages)

    @contextmanager
    def transaction(self, offsets: Mapping[Partition, int]) -> Iterator[Send]:
        with self._writing() as writers:
            producer: Any = writers.transactional
            producer.begin_transaction()
            try:
                yield partial(self._deliver, producer)
                # The generation is checked after the records are in the log. So whoever takes over either fences
                # this transaction or finds its records below the end offset, and waits to see how it ends.
                identity = self._member.identity if offsets else None
                internals.commit_transaction(producer, to_commit(offsets), identity, self._timeout)
            except errors.CommitFailedError:
                within(self._timeout, producer.abort_transaction)
                raise
            except Exception:
                # The broker aborts it when the next producer begins.
                writers.close()
                raise

    def _deliver(self, producer: KafkaProducer, messages: Sequence[Message]) -> list[int]:
        try:
            receipts: list[Any] = [
                producer.send(message.topic, message.value, message.key, list(message.headers), message.partition)
                for message in messages
            ]
            return [receipt.get(self._timeout).offset for receipt in receipts]
        except errors.MessageSizeTooLargeError as error:
            size, topic = max((len(message.value or b""), message.topic) for message in messages)
            ours = size >= self._config.max_request_bytes - _RECORD_OVERHEAD
            limit = "kafka.max_request_bytes" if ours else f"max.message.bytes on {topic}"
            raise Refused(f"Kafka: a record of {size:,} bytes is too large; raise {limit}") from error

    @translated()
    def first_offsets(self, partitions: Collection[Partition], since: float = 0) -> dict[Partition, int]:
        client = self._clients.offsets
        if since <= 0:
            return _ask_leaders(client.beginning_offsets, partitions, self._timeout_ms)
        # Asked first, so that a record which arrives between the two questions is not skipped.
        offsets = self.end_offsets(partitions)
        for partition in partitions:
            # One at a time: among several, one whose leader is unknown would pass for one without records.
            key = TopicPartition(*partition)
            if first := client.offsets_for_times({key: int(since * 1000)}, self._timeout_ms)[key]:
                offsets[partition] = first.offset
        return offsets

    @translated()
    def end_offsets(self, partitions: Collection[Partition], *, committed: bool = False) -> dict[Partition, int]:
        client = self._clients.committed_offsets if committed else self._clients.offsets
        return _ask_leaders(client.end_offsets, partitions, self._timeout_ms)

    def read(self, partition: Partition, start: int, stop: int) -> Iterator[Sequence[Record]]:
        patience = 2 * self._config.session_timeout + _ABORT_SWEEP_SECONDS + self.patience.seconds
        with translated():
            reader = self._clients.sparing_reader if stop - start <= _FEW_RECORDS else self._clients.reader
            reader.assign([key := TopicPartition(*partition)])
            reader.seek(key, start)
            deadline = time.monotonic() + patience
            while (reader.position(key, self._timeout_ms) or 0) < stop:
                records: list[Any] = reader.poll(100).get(key, [])
                if records:
                    deadline = time.monotonic() + patience
                elif time.monotonic() > deadline:
                    raise self.patience.exhausted(key.topic, patience)
                yield [record for record in records if record.offset < stop]

    @translated()
    def group_is_active(self) -> bool:
        group, admin = self._config.group, self._clients.admin
        for _ in range(round(10 * self._timeout)):
            # A new cluster sets up its group coordinator when it is first asked.
            with suppress(errors.CoordinatorNotAvailableError):
                return bool(within(self._timeout, partial(admin.describe_groups, [group]))[group]["members"])
            time.sleep(0.1)
        raise Outage("Kafka: the group has no coordinator")

    @translated()
    def join(self, claims: Sequence[Claim]) -> None:
        self._membership = Membership(self._clients, self._config, claims)

    @translated()
    def poll(self, timeout: float) -> Assignment | Fetched:
        return self._member.poll(timeout)

    @property
    def joining(self) -> bool:
        return self._member.joining

    @translated()
    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self._member.seek(offsets)

    @translated()
    def fetch_only(self, partitions: Collection[Partition]) -> None:
        self._member.fetch_only(partitions)

    @translated()
    def position(self, partition: Partition) -> int:
        return self._member.position(partition)

    @translated()
    def commit(self, offsets: Mapping[Partition, int]) -> None:
        self._member.commit(offsets)

    def close(self) -> None:
        self._clients.close()
        self._writers.close()
        self._membership = None
        # The sockets of failed attempts are closed only by the collector, which a quiet outage may never set off.
        gc.collect()


def _ask_leaders(ask: Callable[[Any, int], Any], partitions: Collection[Partition], ms: int) -> dict[Partition, int]:
    keys = [TopicPartition(*partition) for partition in partitions]
    try:
        return dict(ask(keys, ms))
    except KeyError:
        # kafka-python waits for a partition's leader only if it knows that of none.
        return {key: ask([key], ms)[key] for key in keys}


def _as_topic(described: dict[str, Any]) -> Topic:
    if described["error_code"] == errors.TopicAuthorizationFailedError.errno:
        return Topic("", 0, denied=_OPERATIONS)
    partitions = described["partitions"]
    led = not described["error_code"] and all(partition["leader_id"] >= 0 for partition in partitions)
    allowed = described.get("authorized_operations") or _OPERATIONS
    return Topic(str(described.get("topic_id")), len(partitions), led, _OPERATIONS.difference(allowed))
