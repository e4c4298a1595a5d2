"""The `Transport` protocol on Kafka; the protocol documents the methods."""

import gc
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from kafka import KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType

from topowatchd.config.kafka import KafkaConfig
from topowatchd.formats.records import Partition, Record
from topowatchd.sources.kafka.client.clients import REQUEST_SECONDS, Clients
from topowatchd.sources.kafka.client.failures import take_over_client_log, translated, within
from topowatchd.sources.kafka.client.group import Membership, to_commit
from topowatchd.sources.kafka.protocol import Assignment, Claim, Fetched, Message, Send, Topic
from topowatchd.sources.source import Outage, Refused

_REQUEST_MS = REQUEST_SECONDS * 1000
# The cleaner leaves the newest segment alone, and by default that is a week of checkpoints.
_COMPACTED = {"cleanup.policy": "compact", "segment.ms": "600000", "segment.bytes": str(128 << 20)}
_ABORT_SECONDS = 2
_ABORT_SWEEP_SECONDS = 10
_USUAL_RECORD_LIMIT = 1_000_000
_OPERATIONS = frozenset({"READ", "WRITE"})


class KafkaTransport:
    def __init__(self, config: KafkaConfig) -> None:
        take_over_client_log()
        self._config = config
        self._clients = Clients(config)
        self._writers = Clients(config)
        self._membership: Membership | None = None

    @property
    def _member(self) -> Membership:
        assert self._membership is not None, "join the group first"
        return self._membership

    @translated()
    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        found = within(REQUEST_SECONDS, partial(self._clients.admin.describe_topics, list(topics)))
        unknown = errors.UnknownTopicOrPartitionError.errno
        return {topic["name"]: _as_topic(topic) for topic in found if topic["error_code"] != unknown}

    @translated()
    def create(self, topic: str, partitions: int | None = None, *, compacted: bool = False) -> None:
        wanted = {topic: {"num_partitions": partitions or -1, "configs": _COMPACTED if compacted else {}}}
        admin = self._clients.admin
        with suppress(errors.TopicAlreadyExistsError):
            within(REQUEST_SECONDS, partial(admin.create_topics, wanted))
        within(REQUEST_SECONDS, partial(admin.wait_for_topics, [topic]))

    @translated()
    def is_compacted(self, topic: str) -> bool:
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        found = within(REQUEST_SECONDS, partial(self._clients.admin.describe_configs, [resource], config_filter="all"))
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
            return _deliver(writers.compressing if oversized else writers.producer, messages)

    @contextmanager
    def transaction(self, offsets: Mapping[Partition, int]) -> Iterator[Send]:
        with self._writing() as writers:
            producer: Any = writers.transactional
            producer.begin_transaction()
            manager = producer._transaction_manager
            try:
                yield partial(_deliver, producer)
                # The generation is checked after the records are in the log. So whoever takes over either fences
                # this transaction or finds its records below the end offset, and waits to see how it ends.
                if offsets:
                    identity = self._member.identity
                    assert identity is not None, "offsets come from an assignment"
                    _await(producer, manager.send_offsets_to_transaction(to_commit(offsets), identity), REQUEST_SECONDS)
                _await(producer, manager.begin_commit(), REQUEST_SECONDS)
            except Exception:
                with suppress(errors.KafkaError):
                    _await(producer, manager.begin_abort(), _ABORT_SECONDS)
                raise

    @translated()
    def first_offsets(self, partitions: Collection[Partition], since: float = 0) -> dict[Partition, int]:
        client = self._clients.offsets
        if since <= 0:
            return _ask_leaders(client.beginning_offsets, partitions)
        # Asked first, so that a record which arrives between the two questions is not skipped.
        offsets = self.end_offsets(partitions)
        for partition in partitions:
            # One at a time: among several, one whose leader is unknown would pass for one without records.
            key = TopicPartition(*partition)
            if first := client.offsets_for_times({key: int(since * 1000)}, _REQUEST_MS)[key]:
                offsets[partition] = first.offset
        return offsets

    @translated()
    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return _ask_leaders(self._clients.offsets.end_offsets, partitions)

    def read(self, partition: Partition, start: int, stop: int) -> Iterator[Sequence[Record]]:
        patience = 2 * self._config.session_timeout + _ABORT_SWEEP_SECONDS + REQUEST_SECONDS
        with translated():
            reader, key = self._clients.reader, TopicPartition(*partition)
            reader.assign([key])
            reader.seek(key, start)
            deadline = time.monotonic() + patience
            while (reader.position(key, _REQUEST_MS) or 0) < stop:
                records: list[Any] = reader.poll(100).get(key, [])
                if records:
                    deadline = time.monotonic() + patience
                elif time.monotonic() > deadline:
                    raise Outage(f"Kafka: nothing came from topic {key.topic} for {patience:g} s")
                yield [record for record in records if record.offset < stop]

    @translated()
    def group_is_active(self) -> bool:
        group, admin = self._config.group, self._clients.admin
        for _ in range(10 * REQUEST_SECONDS):
            # A new cluster sets up its group coordinator when it is first asked.
            with suppress(errors.CoordinatorNotAvailableError):
                return bool(within(REQUEST_SECONDS, partial(admin.describe_groups, [group]))[group]["members"])
            time.sleep(0.1)
        raise Outage("Kafka: the group has no coordinator")

    @translated()
    def join(self, claims: Sequence[Claim]) -> None:
        self._membership = Membership(self._clients, self._config, claims)

    @translated()
    def poll(self, timeout: float) -> Assignment | Fetched:
        return self._member.poll(timeout)

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self._member.seek(offsets)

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


def _await(producer: Any, step: Any, seconds: float) -> None:
    """The producer's own methods wait for a transaction's steps without limit, even once it is closed."""
    producer._sender.wakeup()
    if not step.wait(seconds * 1000):
        raise errors.KafkaTimeoutError(f"no answer to a transaction in {seconds:g} s")


def _ask_leaders(ask: Callable[[Any, int], Any], partitions: Collection[Partition]) -> dict[Partition, int]:
    keys = [TopicPartition(*partition) for partition in partitions]
    try:
        return dict(ask(keys, _REQUEST_MS))
    except KeyError:
        # kafka-python waits for a partition's leader only if it knows that of none.
        return {key: ask([key], _REQUEST_MS)[key] for key in keys}


def _as_topic(described: dict[str, Any]) -> Topic:
    if described["error_code"] == errors.TopicAuthorizationFailedError.errno:
        return Topic("", 0, denied=_OPERATIONS)
    partitions = described["partitions"]
    led = not described["error_code"] and all(partition["leader_id"] >= 0 for partition in partitions)
    allowed = described.get("authorized_operations") or _OPERATIONS
    return Topic(str(described.get("topic_id")), len(partitions), led, _OPERATIONS.difference(allowed))


def _deliver(producer: KafkaProducer, messages: Sequence[Message]) -> list[int]:
    try:
        receipts: list[Any] = [
            producer.send(message.topic, message.value, message.key, list(message.headers), message.partition)
            for message in messages
        ]
        return [receipt.get(REQUEST_SECONDS).offset for receipt in receipts]
    except errors.MessageSizeTooLargeError as error:
        size, topic = max((len(message.value or b""), message.topic) for message in messages)
        raise Refused(f"Kafka: a record of {size:,} bytes is too large; raise max.message.bytes on {topic}") from error
