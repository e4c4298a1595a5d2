"""Reads one assignment's partitions and hands each record, once, to the streams that want it."""

import bisect
import logging
import time
from collections.abc import Collection, Iterator, Mapping

from topowatchd.formats.records import Partition, Rejection
from topowatchd.sources.kafka.cursor import Cursor
from topowatchd.sources.kafka.layout import Layout
from topowatchd.sources.kafka.protocol import Fetched, Transport
from topowatchd.sources.source import Delivery, Event, Fault, Idle, Strays
from topowatchd.stream import Batch, Router, Stream

log = logging.getLogger(__name__)

_TAIL_RECORDS = 10


class Reader:
    """Streams on one partition may be at different offsets: it is read from the lowest, and the others skip."""

    def __init__(
        self, transport: Transport, layout: Layout, assigned: Collection[Partition], cursors: Collection[Cursor]
    ) -> None:
        self._transport, self._layout = transport, layout
        self._router = Router(layout.streams)
        self.cursors = {cursor.stream: cursor for cursor in cursors}
        self.faults: list[Fault] = []
        """What placing the streams brought to light."""
        self._ends = transport.end_offsets(assigned, committed=True) if assigned else {}
        firsts = transport.first_offsets(assigned) if assigned else {}
        new = any(it not in cursor.offsets for cursor in cursors for it in layout.placed[cursor.stream])
        recent = transport.first_offsets(assigned, time.time() - layout.config.backfill) if new else {}
        self._readers: dict[Partition, list[Cursor]] = {partition: [] for partition in assigned}
        for cursor in cursors:
            self._place(cursor, firsts, recent)
        self.positions: dict[Partition, int] = {}
        for partition, readers in self._readers.items():
            # Where nobody is reading, the last few records tell whether some stream's records stray there.
            tail = max(firsts[partition], self._ends[partition] - _TAIL_RECORDS)
            self.positions[partition] = min((cursor.offsets[partition] for cursor in readers), default=tail)
        self._paused: set[Partition] = set()
        self._waited = 0.0
        """The seconds spent waiting for records. Time spent on working through them says nothing of the link."""
        self._served = dict.fromkeys(assigned, 0.0)
        """That count when each partition last moved on, or had nothing to give."""
        transport.seek(self.positions)
        transport.fetch_only(self.positions.keys())

    def _place(self, cursor: Cursor, firsts: Mapping[Partition, int], recent: Mapping[Partition, int]) -> None:
        offsets = {}
        for partition in self._layout.placed[cursor.stream]:
            self._readers[partition].append(cursor)
            if partition in cursor.offsets:
                offsets[partition] = self._resume_at(cursor, partition, firsts[partition])
                continue
            offsets[partition] = recent[partition]
            if older := recent[partition] - firsts[partition]:
                place = f"{partition[0]}/{partition[1]}"
                log.info("stream %r: skipping %d records of %s, older than `backfill`", cursor.stream, older, place)
        cursor.place(offsets, {topic: self._layout.topics[topic].id for topic, _ in offsets}, self._ends)

    def _resume_at(self, cursor: Cursor, partition: Partition, first: int) -> int:
        offset, topic = cursor.offsets[partition], partition[0]
        place = f"stream {cursor.stream!r}: {topic}/{partition[1]}"
        if cursor.topic_ids[topic] != self._layout.topics[topic].id or self._is_past_the_end(partition, offset):
            log.warning("%s was recreated or truncated; reading it from the start", place)
            self.faults.append(Fault(cursor.stream, "topic_recreated"))
            return first
        if offset < first:
            log.warning("%s: %d records expired before they were read", place, first - offset)
            self.faults.append(Fault(cursor.stream, "offsets_expired"))
        return max(offset, first)

    def _is_past_the_end(self, partition: Partition, offset: int) -> bool:
        # A backfill may have started among the records of an open transaction.
        return offset > self._ends[partition] and offset > self._transport.end_offsets([partition])[partition]

    def keep_to(self, running: Mapping[str, Stream]) -> None:
        """Leave behind the streams that have stopped, and hold back the partitions that the others cannot use yet."""
        for name in self.cursors.keys() - running.keys():
            cursor = self.cursors.pop(name)
            for partition in cursor.offsets:
                self._readers[partition].remove(cursor)
        # On a backlog a sparse partition races ahead, and its streams would have to hold all of it.
        ahead = {name: running[name].ahead() for name, cursor in self.cursors.items() if len(cursor.offsets) > 1}
        paused = {
            partition
            for partition in set().union(*ahead.values())
            if all(partition in ahead.get(cursor.stream, ()) for cursor in self._readers[partition])
        }
        if paused != self._paused:
            self._paused = paused
            self._transport.fetch_only(self.positions.keys() - paused)

    def hand_out(self, fetched: Fetched, waited: float) -> Iterator[Event]:
        self._waited += 0 if self._transport.joining else waited
        for partition, records in fetched.items():
            batches, unrouted = self._router.route(partition, records)
            for name, batch in batches.items():
                if (cursor := self.cursors.get(name)) and partition in cursor.offsets:
                    had = bisect.bisect_left(batch.records, cursor.offsets[partition], key=lambda it: it.offset)
                    if had < len(batch.records):
                        yield Delivery(name, Batch(partition, batch.records[had:]) if had else batch)
                elif partition not in self._layout.placed.get(name, [partition]):
                    unrouted += self._astray(name, batch)
            if unrouted:
                yield Strays(unrouted)
            self._advance(partition, records[-1].offset + 1)

    def _astray(self, name: str, batch: Batch) -> list[Rejection]:
        home = next(number for topic, number in self._layout.placed[name] if topic == batch.partition[0])
        detail = (
            f"stream {name} would be split between replicas: its records belong on partition {home}, where "
            "Kafka's default partitioner puts its key (with librdkafka, set partitioner=murmur2_random)"
        )
        return [Rejection("wrong_partition", detail, record) for record in batch.records]

    def _advance(self, partition: Partition, offset: int) -> None:
        if offset > self.positions[partition]:
            self.positions[partition], self._served[partition] = offset, self._waited
            for cursor in self._readers[partition]:
                cursor.advance(partition, offset)

    def survey(self, running: Mapping[str, Stream]) -> list[Idle]:
        """Tell waiting streams which partitions have nothing more, and ask for new end offsets. Once a second."""
        for partition, end in self._ends.items():
            if self.positions[partition] < end:
                self._advance(partition, self._transport.position(partition))
        idle = {partition for partition, end in self._ends.items() if self.positions[partition] >= end}
        self._notice_starving(self._ends.keys() - idle - self._paused)
        if self._ends:
            self._ends = self._transport.end_offsets(self._ends.keys(), committed=True)
        for cursor in self.cursors.values():
            cursor.note_ends(self._ends)
        return [Idle(name, idle & it.offsets.keys()) for name, it in self.cursors.items() if running[name].waiting]

    def _notice_starving(self, unread: Collection[Partition]) -> None:
        """Raise if records are waiting and none come: for any partition or, allowing each its turn, for one."""
        patience = self._transport.patience
        self._served.update({partition: self._waited for partition in self._served if partition not in unread})
        if not unread:
            patience.restore()
            return
        waits = {partition: self._waited - self._served[partition] for partition in unread}
        longest = max(waits, key=waits.__getitem__)
        if min(waits.values()) > patience.seconds or waits[longest] > len(self._served) * patience.seconds:
            raise patience.exhausted(longest[0], waits[longest])
