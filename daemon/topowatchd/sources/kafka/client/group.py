"""Membership of the consumer group. kafka-python calls the assignor on its IO thread."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any

import msgspec
from kafka import TopicPartition
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment, ConsumerProtocolSubscription
from kafka.structs import ConsumerGroupMetadata, OffsetAndMetadata

from topowatchd.config.kafka import KafkaConfig
from topowatchd.formats.records import Partition
from topowatchd.sources.background import in_background
from topowatchd.sources.kafka.balance import Member, Verdict, balance, verdicts
from topowatchd.sources.kafka.client.clients import Clients
from topowatchd.sources.kafka.client.internals import Joiner, MustJoin
from topowatchd.sources.kafka.protocol import Assignment, Claim, Fetched

_POLL_RECORDS = 10_000


class _WholeStreams(AbstractPartitionAssignor):
    name = "topowatch"

    def __init__(self, claims: Sequence[Claim]) -> None:
        self._member = Member(list(claims), set(), -1)
        self.verdict = Verdict()

    def metadata(self, topics: Any) -> ConsumerProtocolSubscription:
        return ConsumerProtocolSubscription(0, sorted(topics), msgspec.msgpack.encode(self._member))

    def assign(self, cluster: Any, members: Any) -> dict[str, ConsumerProtocolAssignment]:
        decode = msgspec.msgpack.Decoder(Member).decode
        group = {each.member_id: decode(each.metadata.user_data) for each in members}
        shares, assignments = balance(group), {}
        for name, verdict in verdicts(group, shares).items():
            by_topic = defaultdict(list)
            for topic, number in sorted(shares[name]):
                by_topic[topic].append(number)
            assignments[name] = ConsumerProtocolAssignment(0, list(by_topic.items()), verdict.encode())
        return assignments

    def on_assignment(self, assignment: Any, generation: int) -> None:
        self._member = Member(self._member.claims, set(assignment.partitions()), generation)
        self.verdict = Verdict.decode(assignment.user_data)


class Membership:
    """The group's consumer. While it is joining it takes no orders, as the new assignment undoes them anyway."""

    def __init__(self, clients: Clients, config: KafkaConfig, claims: Sequence[Claim]) -> None:
        session_ms = round(config.session_timeout * 1000)
        self._assignor = _WholeStreams(claims)
        consumer: Any = clients.fetching(
            group_id=config.group,
            partition_assignment_strategy=[self._assignor],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 4),
            # Time enough to load the state of thousands of streams between two polls.
            max_poll_interval_ms=900_000,
            # A trickle of records then arrives in a few batches a second instead of one by one.
            fetch_min_bytes=64 << 10,
            fetch_max_wait_ms=100,
        )
        self._consumer = consumer
        self.identity: ConsumerGroupMetadata | None = None
        """As of the last assignment. Once dropped, the consumer's own has no generation, and would fence nothing."""
        self._joining: Future[None] | None = None
        self._joiner = Joiner(consumer)
        self._consumer.subscribe(sorted({topic for claim in claims for topic, _ in claim.partitions}))
        # Without the topics' metadata the first assignment would be followed at once by a second.
        self._consumer.bootstrap(round(config.request_timeout * 1000), refresh=True)

    def poll(self, timeout: float) -> Assignment | Fetched:
        if self._joining is None:
            try:
                batch: Fetched = self._consumer.poll(round(timeout * 1000), _POLL_RECORDS)
                return batch
            except MustJoin:
                self._joining = in_background(self._joiner.join)
        if not wait([self._joining], timeout).done:
            return {}
        self._joining.result()
        identity = self._consumer.group_metadata()
        if self._joiner.must_join:
            self._joining = in_background(self._joiner.join)
            return {}
        before, self.identity, self._joining = self.identity, identity, None
        partitions = frozenset(self._consumer.assignment())
        self.fetch_only(())
        # Any position keeps the consumer from looking for one before the service has read its checkpoints.
        self.seek(dict.fromkeys(partitions, 0))
        expected = None if before is None else (before.member_id, before.generation_id + 1)
        return Assignment(partitions, expected == (identity.member_id, identity.generation_id), *self._assignor.verdict)

    @property
    def joining(self) -> bool:
        return self._joining is not None

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        if self._joining is None:
            for partition, offset in offsets.items():
                self._consumer.seek(TopicPartition(*partition), offset)

    def fetch_only(self, partitions: Collection[Partition]) -> None:
        if self._joining is None:
            assigned = self._consumer.assignment()
            self._consumer.pause(*(partition for partition in assigned if partition not in partitions))
            self._consumer.resume(*(partition for partition in assigned if partition in partitions))

    def position(self, partition: Partition) -> int:
        return 0 if self._joining else self._consumer.position(TopicPartition(*partition), 0) or 0

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        if self._joining is None:
            self._consumer.commit_async(to_commit(offsets), callback=lambda *_: None)


def to_commit(offsets: Mapping[Partition, int]) -> dict[TopicPartition, OffsetAndMetadata]:
    return {TopicPartition(*partition): OffsetAndMetadata(offset, "", -1) for partition, offset in offsets.items()}
