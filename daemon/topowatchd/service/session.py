"""The work of one connection to the brokers. Any trouble ends it, and the next one starts from what is known."""

import logging
import time
from collections.abc import Callable, Iterable

from topowatchd.config.daemon import stream_topics
from topowatchd.errors import InputError
from topowatchd.formats.records import Partition
from topowatchd.service.plan import claims_for, place, stream_obstacle
from topowatchd.service.reader import Reader
from topowatchd.service.runner import Runner
from topowatchd.service.workload import Workload
from topowatchd.sources.kafka.protocol import Assignment, Transport
from topowatchd.sources.kafka.topics import find_topics, require_writable

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_SURVEY_SECONDS = 1.0
_TOPIC_CHECK_SECONDS = 5.0
_LEADERLESS = "one of its partitions has no leader"
_TAKEN = (
    "its partitions went to a replica with another config, which does not run it. Give all replicas the same "
    "streams; a daemon that watches other streams needs its own kafka.group"
)


class CannotRun(InputError):
    """Ends the daemon."""


class Session:
    def __init__(self, work: Workload, transport: Transport, on_progress: Callable[[], None]) -> None:
        self._work = work
        self._transport = transport
        self._on_progress = on_progress
        config = work.config
        # A rejected topic that goes missing later on is not worth stopping alarms for.
        spared = config.kafka.rejected_topic if work.has_run else None
        require_writable(transport, config, [topic for topic in config.own_topics if topic != spared])
        self._watched = self._topic_names()
        self._topics = find_topics(transport, config, self._watched)
        self._placed = place(config, self._topics)
        self.stalled = {
            name: stream_obstacle(config, stream, self._topics) or _LEADERLESS
            for name, stream in config.streams.items()
            if name not in self._placed
        }
        """The streams that no replica can run, and why."""
        for name, why in self.stalled.items():
            log.error("stream %r cannot run: %s", name, why)
        self.unrun: dict[str, str] = {}
        """The streams that this replica could run, but that the group has left to nobody, and why."""
        work.rejects.deliverable = config.kafka.rejected_topic in self._topics
        self.outdated = False
        """The topics or the streams have changed, which takes a new session."""
        self.reader: Reader | None = None
        """None until the group has given this replica its share."""
        self._assigned: frozenset[Partition] = frozenset()
        self._displaced_since: float | None = None
        self._survey_at = self._topic_check_at = time.monotonic() + _SURVEY_SECONDS
        if self._placed:
            transport.join(claims_for(config, work.blueprints, self._placed, self._topics))
        else:
            self._take(Assignment(frozenset(), unbroken=False))

    def _topic_names(self) -> set[str]:
        config = self._work.config
        return {*config.own_topics, *(topic for stream in config.streams.values() for topic in stream_topics(stream))}

    def hopeless(self) -> str:
        """Why no configured stream can run until somebody steps in; empty if one can."""
        causes = {name: why for name, why in self.stalled.items() if why != _LEADERLESS}
        for name, runner in self._work.runners.items():
            if isinstance(runner.failure, InputError):
                causes[name] = str(runner.failure)
        if len(causes) < len(self._work.blueprints):
            return ""
        return "\n".join(f"stream {name!r}: {why}" for name, why in causes.items())

    def step(self) -> None:
        if self._placed:
            polled = self._transport.poll(_POLL_SECONDS)
        else:
            polled = {}
            time.sleep(_POLL_SECONDS)
        if isinstance(polled, Assignment):
            self._take(polled)
        elif self.reader is not None and polled:
            self.reader.hand_out(polled, self._on_progress)
        self._work.deliver(self._transport)
        if time.monotonic() >= self._survey_at:
            self._survey()
            self._survey_at = time.monotonic() + _SURVEY_SECONDS

    def _take(self, assignment: Assignment) -> None:
        self.settle()
        unbroken = assignment.unbroken and self.reader is not None
        self.reader, self._assigned = None, assignment.partitions
        self.unrun = dict.fromkeys(sorted(assignment.unrun & self._placed.keys()), _TAKEN)
        for name, why in self.unrun.items():
            log.error("stream %r runs nowhere: %s", name, why)
        owned = [name for name, partitions in self._placed.items() if self._assigned.issuperset(partitions)]
        if self._work.config.state.topic is None and len(owned) < len(self._placed):
            log.warning("another daemon is reading these topics; waiting in case it has just died")
            self._displaced_since = self._displaced_since or time.monotonic()
            self._work.own([], unbroken=False)
            return
        self._displaced_since = None
        log.info("running %d of %d streams", len(owned), len(self._work.blueprints))
        self._read(catching_up=self._work.own(owned, unbroken=unbroken))

    def _read(self, catching_up: list[Runner]) -> None:
        self.settle()
        work, self.reader = self._work, None
        self.reader = Reader(
            self._transport, work.config, self._topics, self._placed, self._assigned, work.runners, work.rejects
        )
        self.reader.begin_catch_up(catching_up)
        self._checkpoint_due()

    def _survey(self) -> None:
        config, now = self._work.config, time.monotonic()
        if self._displaced_since and now - self._displaced_since > config.kafka.session_timeout + 3 * _SURVEY_SECONDS:
            raise CannotRun(
                f"another topowatch in the group {config.kafka.group} is reading the same topics. Replicas need a "
                "shared store, state: {topic: NAME}; an independent daemon needs its own kafka.group"
            )
        if now >= self._topic_check_at:
            self._topic_check_at = now + _TOPIC_CHECK_SECONDS
            if self._transport.describe(self._watched) != self._topics:
                log.warning("a topic has been created, deleted or repartitioned, or has lost or found a leader")
                self.outdated = True
                return
        if self.reader is not None:
            self.reader.survey()
            self._work.deliver(self._transport)
            self._checkpoint_due()
            if failed := [it for it in self._work.runners.values() if it.stream is None and now >= it.retry_at]:
                self._retry(failed)

    def _retry(self, failed: list[Runner]) -> None:
        self.settle()
        reader, self.reader = self.reader, None
        self._work.keeper.load(failed)
        if any(runner.stream is not None for runner in failed):
            self._read(catching_up=failed)
        else:
            self.reader = reader

    def reconfigured(self) -> None:
        """Follow a reload, without a rebalance if every stream still reads the same partitions."""
        config = self._work.config
        same_streams = config.streams.keys() == self._placed.keys() | self.stalled.keys()
        if not same_streams or self._topic_names() != self._watched or place(config, self._topics) != self._placed:
            self.outdated = True
        elif self.reader is not None:
            self._read(catching_up=[])

    def settle(self) -> None:
        if self.reader is not None:
            for runner in self._work.runners.values():
                runner.settle(self.reader.positions)

    def _checkpoint_due(self) -> None:
        now = time.monotonic()
        self.checkpoint([runner for runner in self._work.runners.values() if now >= runner.checkpoint_at])

    def checkpoint(self, runners: Iterable[Runner]) -> None:
        if self.reader is None or not (runners := list(runners)):
            return
        for runner in runners:
            runner.settle(self.reader.positions)
        self._work.keeper.save(runners, self.reader.positions)
        if self._work.config.state.topic is None:
            self._transport.commit(self.reader.positions)
