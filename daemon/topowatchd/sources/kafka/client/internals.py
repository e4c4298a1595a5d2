"""Every use of kafka-python's private parts, each for something that its public interface cannot do.

`check` looks for them all before the first connection, so a release that has moved one stops the daemon at its start.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any, NoReturn

from kafka import TopicPartition, errors

from topowatchd.formats.records import Lost, Record
from topowatchd.sources.source import CannotRun

PROGRAMMING_ERRORS = (AttributeError, ImportError, NameError, TypeError)
_TESTED = "3.0.13"
# A method is given with the parameters that are passed to it by position; anything else is set by `__init__`.
_NEEDED = {
    "producer.kafka:KafkaProducer": ["_sender", "_transaction_manager"],
    "producer.sender:Sender": ["force_close()"],
    "producer.transaction_manager:TransactionManager": [
        "send_offsets_to_transaction(offsets, group)",
        "begin_commit()",
    ],
    "producer.transaction_manager:TransactionalRequestResult": ["wait(timeout_ms)"],
    "consumer.group:KafkaConsumer": ["_coordinator", "_fetcher"],
    "coordinator.consumer:ConsumerCoordinator": ["ensure_active_group()", "request_rejoin()", "need_rejoin()"],
    "consumer.fetcher:Fetcher": ["_parse_fetched_data(fetch)"],
    "consumer.fetcher:Fetcher.PartitionRecords": [
        *("__init__(offset, partition, records)", "_unpack_records(partition, records, keys, values)", "drain()"),
        *("fetch_offset", "next_fetch_offset"),
    ],
}


def check() -> None:
    for owner, parts in _NEEDED.items():
        for part in parts:
            if not _has(owner, part):
                raise CannotRun(
                    f"kafka-python {version('kafka-python')} lacks {owner.partition(':')[2]}.{part}, which "
                    f"topowatch needs. Install kafka-python=={_TESTED}"
                )


def _has(owner: str, part: str) -> bool:
    module, _, path = owner.partition(":")
    name, call, parameters = part.rstrip(")").partition("(")
    try:
        found: Any = import_module(f"kafka.{module}")
        for step in path.split("."):
            found = getattr(found, step)
        if not call:
            return name in found.__init__.__code__.co_names
        inspect.signature(getattr(found, name)).bind("self", *parameters.replace(",", " ").split())
    except PROGRAMMING_ERRORS:
        return False
    return True


def abandon(producer: Any, seconds: float) -> None:
    """With records unsent, `close` alone raises a timeout and leaves the sender's thread running for ever."""
    producer._sender.force_close()
    producer.close(timeout=seconds)


def commit_transaction(producer: Any, offsets: Mapping[TopicPartition, Any], group: Any, seconds: float) -> None:
    """The producer's own methods wait for these steps without limit, even once it is closed."""

    def finish(step: Any) -> None:
        producer.flush(seconds)  # wakes the sender
        if not step.wait(seconds * 1000):
            raise errors.KafkaTimeoutError(f"no answer to a transaction in {seconds:g} s")

    if offsets:
        finish(producer._transaction_manager.send_offsets_to_transaction(offsets, group))
    finish(producer._transaction_manager.begin_commit())


class MustJoin(Exception):
    """Breaks out of the consumer's `poll`."""


class Joiner:
    """Takes joining the group out of `poll`, which raises `MustJoin` instead, so that a thread can see it through.

    kafka-python 3.0 joins a little in each `poll`. It discards a join that completes between two polls, and can
    forget one half-way, with heartbeats off.
    """

    def __init__(self, consumer: Any) -> None:
        self._coordinator = consumer._coordinator
        self._ensure_active_group: Callable[[], object] = self._coordinator.ensure_active_group
        self._coordinator.ensure_active_group = self._interrupt

    @staticmethod
    def _interrupt(timeout_ms: float) -> NoReturn:
        raise MustJoin

    def join(self) -> None:
        self._coordinator.request_rejoin()
        self._ensure_active_group()

    @property
    def must_join(self) -> bool:
        return bool(self._coordinator.need_rejoin())


class _Batches:
    """The batches of one fetch, with a look at the one after that being read."""

    def __init__(self, fetched: Any) -> None:
        self._fetched = fetched
        self.current: Any = None
        self.following: Any = self._next()

    def _next(self) -> Any:
        try:
            return self._fetched.next_batch()
        except PROGRAMMING_ERRORS:
            raise
        except Exception:
            # Not even framed as a batch. The next fetch starts there.
            return None

    def next_batch(self) -> Any:
        self.current, self.following = self.following, self._next()
        return self.current

    def damaged_offsets(self, position: int) -> range:
        """The damage may be in the batch's header, so its length counts only if both fields that give it agree."""
        batch, following = self.current, self.following
        start = max(position, getattr(batch, "base_offset", position))
        plausible = batch.magic == 2 and batch.last_offset_delta + 1 == batch.records_count > 0
        stop = batch.next_offset if plausible else start + 1
        return range(start, min(stop, getattr(following, "base_offset", stop)))


@cache
def _record_readers() -> tuple[type, type]:
    """Made only once `check` has found their base."""
    from kafka.consumer.fetcher import Fetcher

    class TolerantRecords(Fetcher.PartitionRecords):
        def _unpack_records(self, tp: TopicPartition, records: Any, *deserializers: Any) -> Iterator[Any]:
            batches = _Batches(records)
            unpack: Any = super()._unpack_records  # type: ignore[misc]
            while True:
                try:
                    yield from unpack(tp, batches, *deserializers)
                    return
                except PROGRAMMING_ERRORS:
                    raise
                except Exception as error:
                    # Each codec raises errors of its own.
                    lost = Lost(f"Kafka holds it in a damaged batch: {error}")
                for offset in batches.damaged_offsets(max(self.fetch_offset, self.next_fetch_offset)):
                    self.next_fetch_offset: int = offset + 1
                    yield Record(tp.topic, tp.partition, offset, None, lost, 0)

    class UnreadableRecord(Fetcher.PartitionRecords):
        """The broker itself cannot find its way through this part of its log. Stepping on leads past it."""

        def _unpack_records(self, tp: TopicPartition, *_: Any) -> Iterator[Record]:
            self.next_fetch_offset: int = self.fetch_offset + 1
            yield Record(tp.topic, tp.partition, self.fetch_offset, None, Lost("the broker says its log is corrupt"), 0)
            self.drain()

    return TolerantRecords, UnreadableRecord


def read_past_damage(consumer: Any) -> None:
    """Each record of a damaged batch will come with a `Lost` value. kafka-python would stop there for good."""
    fetcher = consumer._fetcher
    parse, (tolerant, unreadable) = fetcher._parse_fetched_data, _record_readers()

    def parse_or_step_on(fetch: Any) -> Any:
        try:
            return parse(fetch)
        except errors.CorruptRecordError:
            return unreadable(fetch.fetched_offset, fetch.topic_partition, None)

    fetcher.PartitionRecords, fetcher._parse_fetched_data = tolerant, parse_or_step_on
