"""One membership of the consumer group. Any trouble ends it, and the next one starts from the streams' cursors."""

import logging
import time
from collections.abc import Mapping, Sequence

from topowatchd.config import Config
from topowatchd.config.daemon import stream_topics
from topowatchd.formats.records import Partition
from topowatchd.sources.kafka.cursor import Cursor
from topowatchd.sources.kafka.layout import Layout
from topowatchd.sources.kafka.protocol import Assignment, Transport
from topowatchd.sources.kafka.reader import Reader
from topowatchd.sources.kafka.topics import find_topics, require_writable
from topowatchd.sources.source import CannotRun, Event, Outage, Share
from topowatchd.stream import Stream

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 1.0
_TOPIC_CHECK_SECONDS = 5.0
_TAKEN = (
    "its partitions went to a replica with another config, which does not run it. Give all replicas the same "
    "streams; a daemon that watches other streams needs its own kafka.group"
)


class Session:
    """Opening one takes long if the brokers are away, and touches nothing but the transport."""

    def __init__(self, transport: Transport, config: Config, sizes: Mapping[str, int], *, first: bool) -> None:
        self._transport, self._kafka = transport, config.require_kafka()
        # A rejected topic that goes missing later on is not worth stopping alarms for.
        spared = None if first else self._kafka.rejected_topic
        require_writable(transport, config, [topic for topic in config.own_topics if topic != spared])
        self._watched = _topic_names(config, sizes)
        self.layout = Layout(config, sizes, find_topics(transport, config, self._watched))
        self.outdated = False
        """The topics or the streams have changed, which takes a new session."""
        self.assigned: frozenset[Partition] | None = None
        """None until the group has given this replica its share."""
        self._reader: Reader | None = None
        self._displaced_since: float | None = None
        self._survey_at = self._topic_check_at = time.monotonic() + _SURVEY_SECONDS
        if self.layout.placed:
            transport.join(self.layout.claims())
        self._join_by = time.monotonic() + 2 * self._kafka.request_timeout

    def reconfigure(self, config: Config, sizes: Mapping[str, int]) -> None:
        """Follow a reload, without a rebalance if every stream still reads the same partitions."""
        before, self.layout = self.layout, Layout(config, sizes, self.layout.topics)
        self.outdated |= _topic_names(config, sizes) != self._watched or not self.layout.is_like(before)
        self.rewind()

    def rewind(self) -> None:
        """Read on from the cursors, whatever has been fetched."""
        self._reader = None

    @property
    def positions(self) -> Mapping[Partition, int]:
        """How far the assigned partitions have been read; empty if that is not known."""
        return self._reader.positions if self._reader else {}

    def poll(self, cursors: Mapping[str, Cursor], running: Mapping[str, Stream], timeout: float) -> Sequence[Event]:
        if self.assigned is not None:
            if self._reader is None or running.keys() - self._reader.cursors.keys():
                self._reader = Reader(self._transport, self.layout, self.assigned, [cursors[it] for it in running])
                for name, stream in running.items():
                    stream.assign(cursors[name].offsets)
                return self._reader.faults
            self._reader.keep_to(running)
        if time.monotonic() >= self._survey_at:
            events = self._survey(running)
            self._survey_at = time.monotonic() + _SURVEY_SECONDS
            return events
        began = time.monotonic()
        if self.layout.placed:
            polled = self._transport.poll(timeout)
        elif self.assigned is None:
            alone = self.layout.config.state.topic is None or not self._transport.group_is_active()
            polled = Assignment(frozenset(), unbroken=False, run_anywhere=frozenset() if alone else None)
        else:
            time.sleep(timeout)
            return []
        if isinstance(polled, Assignment):
            return self._take(polled, cursors)
        return list(self._reader.hand_out(polled, time.monotonic() - began)) if self._reader else []

    def _take(self, assignment: Assignment, cursors: Mapping[str, Cursor]) -> list[Share]:
        layout, unbroken = self.layout, assignment.unbroken and self.assigned is not None
        self._reader = self.assigned = None
        owned = [name for name, partitions in layout.placed.items() if assignment.partitions.issuperset(partitions)]
        if layout.config.state.topic is None and len(owned) < len(layout.placed):
            log.warning("another daemon is reading these topics; waiting in case it has just died")
            self._displaced_since = self._displaced_since or time.monotonic()
            return []
        self.assigned, self._displaced_since = assignment.partitions, None
        unrun = dict.fromkeys(sorted(assignment.unrun & layout.placed.keys()), _TAKEN)
        for name, why in (layout.blocked | layout.waiting | unrun).items():
            log.error("stream %r %s: %s", name, "runs nowhere" if name in unrun else "cannot run", why)
        log.info("running %d of %d streams", len(owned), len(layout.streams))
        for cursor in () if unbroken else cursors.values():
            cursor.begin_catch_up()
        return [Share(owned, unbroken, layout.blocked, layout.waiting | unrun, assignment.run_anywhere)]

    def _survey(self, running: Mapping[str, Stream]) -> Sequence[Event]:
        now = time.monotonic()
        if self._displaced_since and now - self._displaced_since > self._kafka.session_timeout + 3 * _SURVEY_SECONDS:
            raise CannotRun(
                f"another topowatch in the group {self._kafka.group} is reading the same topics. Replicas need a "
                "shared store, state: {topic: NAME}; an independent daemon needs its own kafka.group"
            )
        unanswered = self.assigned is None and not self._displaced_since and now > self._join_by
        if unanswered and self.layout.placed and not self._transport.joining:
            raise Outage(f"Kafka: the group {self._kafka.group} has no coordinator")
        if now >= self._topic_check_at:
            self._topic_check_at = now + _TOPIC_CHECK_SECONDS
            if self._transport.describe(self._watched) != self.layout.topics:
                log.warning("a topic has been created, deleted or repartitioned, or has lost or found a leader")
                self.outdated = True
                return []
            self.commit()
        return self._reader.survey(running) if self._reader else []

    def commit(self) -> None:
        """For lag monitors. With a state topic, each checkpoint's transaction does it."""
        if self.positions and self.layout.config.state.topic is None:
            self._transport.commit(self.positions)


def _topic_names(config: Config, streams: Mapping[str, int]) -> set[str]:
    return {*config.own_topics, *(topic for name in streams for topic in stream_topics(config.streams[name]))}
