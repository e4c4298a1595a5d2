"""Reads one assignment's partitions and hands each record, once, to the streams that want it."""

import bisect
import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import methodcaller

from topowatchd.config import Config
from topowatchd.formats.records import Partition, Record, Rejection
from topowatchd.service.rejects import Rejects
from topowatchd.service.runner import Runner
from topowatchd.sources.kafka.protocol import Topic, Transport
from topowatchd.stream import Batch, Router

log = logging.getLogger(__name__)

_TAIL_RECORDS = 10


class Reader:
    """Streams on one partition may be at different offsets: it is read from the lowest, and the others skip."""

    def __init__(
        self,
        transport: Transport,
        config: Config,
        topics: Mapping[str, Topic],
        placed: Mapping[str, tuple[Partition, ...]],
        assigned: Collection[Partition],
        runners: Mapping[str, Runner],
        rejects: Rejects,
    ) -> None:
        self._transport = transport
        self._placed = placed
        self._runners = runners
        self._rejects = rejects
        self._router = Router(config.streams)
        self._ends = transport.end_offsets(assigned) if assigned else {}
        self._readers: dict[Partition, list[Runner]] = {partition: [] for partition in assigned}
        running = [runner for runner in runners.values() if runner.stream is not None]
        firsts = transport.first_offsets(assigned) if assigned else {}
        self._place(running, topics, firsts, config.backfill)
        self.positions: dict[Partition, int] = {}
        for partition, readers in self._readers.items():
            # Where nobody is reading, the last few records tell whether some stream's records stray there.
            tail = max(firsts[partition], self._ends[partition] - _TAIL_RECORDS)
            self.positions[partition] = min((runner.offsets[partition] for runner in readers), default=tail)
        self._spread = [runner for runner in running if len(runner.offsets) > 1]
        self._paused: set[Partition] = set()
        transport.seek(self.positions)
        transport.fetch_only(self.positions.keys())

    def _place(
        self, running: Sequence[Runner], topics: Mapping[str, Topic], firsts: Mapping[Partition, int], backfill: float
    ) -> None:
        recent: dict[Partition, int] = {}
        for runner in running:
            offsets = {}
            for partition in self._placed[runner.name]:
                self._readers[partition].append(runner)
                if partition in runner.offsets:
                    recreated = runner.topic_ids[partition[0]] != topics[partition[0]].id
                    offsets[partition] = self._resume_at(runner, partition, firsts[partition], recreated)
                else:
                    recent = recent or self._transport.first_offsets(self._readers.keys(), time.time() - backfill)
                    offsets[partition] = recent[partition]
                    if older := recent[partition] - firsts[partition]:
                        log.info(
                            "stream %r: skipping %d records of %s/%d, older than `backfill`",
                            runner.name,
                            older,
                            *partition,
                        )
            if offsets != runner.offsets:
                # Stored at once: where a backfill starts depends on the clock, and must not change in a crash.
                runner.offsets, runner.changed, runner.checkpoint_at = offsets, True, 0.0
            runner.topic_ids = {topic: topics[topic].id for topic, _ in offsets}
            assert runner.stream is not None
            runner.stream.assign(set(offsets))

    def _resume_at(self, runner: Runner, partition: Partition, first: int, recreated: bool) -> int:
        offset, place = runner.offsets[partition], f"stream {runner.name!r}: {partition[0]}/{partition[1]}"
        if recreated or offset > self._ends[partition]:
            log.warning("%s was recreated or truncated; reading it from the start", place)
            runner.faults["topic_recreated"] += 1
            return first
        if offset < first:
            log.warning("%s: %d records expired before they were read", place, first - offset)
            runner.faults["offsets_expired"] += 1
        return max(offset, first)

    def begin_catch_up(self, runners: Collection[Runner]) -> None:
        for runner in runners:
            if runner.stream is not None:
                runner.backlog = {partition: self._ends[partition] for partition in runner.offsets}
                runner.check_backlog(self.positions)

    def hand_out(self, polled: Mapping[Partition, Sequence[Record]], on_progress: Callable[[], None]) -> None:
        for partition, records in polled.items():
            batches, unrouted = self._router.route(partition, records)
            self._rejects.report(None, unrouted)
            for name, batch in batches.items():
                on_progress()
                self._feed(name, batch)
            self.positions[partition] = records[-1].offset + 1
        self._after_progress()

    def _feed(self, name: str, batch: Batch) -> None:
        runner = self._runners.get(name)
        if runner is not None and runner.stream is not None and batch.partition in runner.offsets:
            had = bisect.bisect_left(batch.records, runner.offsets[batch.partition], key=lambda record: record.offset)
            if had < len(batch.records):
                unread = Batch(batch.partition, batch.records[had:]) if had else batch
                if rejections := runner.step(methodcaller("feed", unread)):
                    self._rejects.report(name, rejections)
        elif name in self._placed and batch.partition not in self._placed[name]:
            home = next(number for topic, number in self._placed[name] if topic == batch.partition[0])
            detail = (
                f"stream {name} would be split between replicas: its records belong on partition {home}, where "
                "Kafka's default partitioner puts its key (with librdkafka, set partitioner=murmur2_random)"
            )
            self._rejects.report(None, [Rejection("wrong_partition", detail, record) for record in batch.records])

    def survey(self) -> None:
        """Tell waiting streams which partitions have nothing more, and ask for new end offsets. Once a second."""
        for partition, end in self._ends.items():
            if self.positions[partition] < end:
                self.positions[partition] = max(self.positions[partition], self._transport.position(partition))
        idle = {partition for partition, end in self._ends.items() if self.positions[partition] >= end}
        for runner in self._runners.values():
            if runner.stream is not None and runner.stream.waiting:
                self._rejects.report(runner.name, runner.step(methodcaller("mark_idle", idle & runner.offsets.keys())))
        self._after_progress()
        if self._ends:
            self._ends = self._transport.end_offsets(self._ends.keys())

    def _after_progress(self) -> None:
        for runner in self._runners.values():
            if runner.backlog:
                runner.check_backlog(self.positions)
        # On a backlog a sparse partition races ahead, and its streams would have to hold all of it.
        ahead = {runner: runner.stream.ahead() for runner in self._spread if runner.stream is not None}
        paused = {
            partition
            for partition in set().union(*ahead.values())
            if all(partition in ahead.get(runner, ()) for runner in self._readers[partition] if runner.stream)
        }
        if paused != self._paused:
            self._paused = paused
            self._transport.fetch_only(self.positions.keys() - paused)

    def lag(self) -> dict[Partition, int]:
        return {partition: max(0, end - self.positions[partition]) for partition, end in self._ends.items()}
