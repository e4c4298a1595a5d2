"""One stream that this replica owns: its detectors, its journal and its failures."""

import logging
import time
from collections.abc import Callable

from topowatchd.errors import InputError
from topowatchd.formats.records import Rejection
from topowatchd.service.journal import Journal
from topowatchd.service.link import Link
from topowatchd.service.plan import Blueprint
from topowatchd.service.view import FAULTS, OwnedStream
from topowatchd.sources.source import Position, Progress
from topowatchd.stream import AlarmRecord, Outcome, Stream
from topowatchd.text.times import parse_time

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 10.0
_LAST_RETRY_SECONDS = 3600.0
_STEADY_SECONDS = 300.0
"""A stream that fails after running this long has a new fault, not the old one again."""
_SILENCE_SECONDS, _SILENCE_PERIODS = 1800.0, 10
"""Without a tick for the longer of these, nothing bears its alarms out any more."""
_OPEN_TICKS_SECONDS = 15.0
"""Time enough for the last ticks of a backlog to close."""


class Runner:
    def __init__(self, blueprint: Blueprint, link: Link, on_alarm: Callable[[AlarmRecord], None]) -> None:
        self.blueprint, self.link = blueprint, link
        self.name = blueprint.name
        self.stream: Stream | None = None
        """None until its state is loaded, and again after a failure."""
        self.journal = Journal(self.name)
        self.loaded = False
        """What is in memory is known to follow from what is stored."""
        self.stalled = ""
        """Why its source cannot feed it."""
        self.revision = 0
        """Counts the changes to its state."""
        self.snapshots: list[bytes] = []
        """Yet to be forwarded."""
        self.failure: Exception | None = None
        self.retry_at = 0.0
        self.faults = dict.fromkeys(FAULTS, 0)
        self._on_alarm = on_alarm
        self._catching_up = True
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._started = self._behind = self._heard = time.monotonic()
        self._owned_since = time.time()
        self._snapshots_seen = 0
        self._last_snapshot: float | None = None
        self._processing_seconds = 0.0

    @property
    def running(self) -> bool:
        return self.stream is not None and self.loaded and not self.stalled

    def progress(self) -> Progress:
        return self.link.source.progress(self.name)

    def start(self, stream: Stream, position: Position) -> None:
        self.link.source.seek(self.name, position)
        self.failure, self.snapshots, self._catching_up = None, [], True
        self._started = self._behind = time.monotonic()
        self.replace(stream)

    def replace(self, stream: Stream) -> None:
        """Go on, from the same position, with a stream that has just been restored."""
        self.stream, self.revision = stream, self.revision + 1
        # An alarm that a replay left open has never been announced.
        self.step(lambda it: Outcome(list(it.open_alarms)))
        self.step(Stream.end_ruled_out)

    def reconfigure(self, blueprint: Blueprint, successor: Stream | None) -> None:
        self.blueprint, self.retry_at, self._retry_seconds = blueprint, 0.0, _FIRST_RETRY_SECONDS
        if successor is not None:
            self.replace(successor)

    def fail(self, error: Exception) -> None:
        """Drop the stream, which may be half-way through a change. It starts again from its checkpoint."""
        if self.stream is not None and time.monotonic() - self._started > _STEADY_SECONDS:
            self._retry_seconds = _FIRST_RETRY_SECONDS
        trace = None if isinstance(error, InputError) else error
        log.error("stream %r stopped, next try in %g s: %s", self.name, self._retry_seconds, error, exc_info=trace)
        self.stream, self.failure, self.snapshots = None, error.with_traceback(None), []
        self.faults["stream_failed"] += 1
        self.retry_at = time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, _LAST_RETRY_SECONDS)

    def step(self, work: Callable[[Stream], Outcome]) -> list[Rejection]:
        if (stream := self.stream) is None:
            return []
        began = time.perf_counter()
        try:
            outcome = work(stream)
            for alarm in outcome.alarms:
                if self.journal.note(alarm, catching_up=self._catching_up):
                    self._on_alarm(alarm)
            if outcome.alarms:
                self._drop_ended(stream)
        except Exception as error:
            self.fail(error)
            return []
        self._processing_seconds += time.perf_counter() - began
        self.snapshots += outcome.snapshots
        self.revision += bool(outcome.alarms or outcome.snapshots)
        if stream.last_time != self.journal.last_time:
            self.journal.last_time, self._heard = stream.last_time, time.monotonic()
        return outcome.rejections

    def _drop_ended(self, stream: Stream) -> None:
        """What the journal has ended does not reopen."""
        for alarm in stream.open_alarms:
            if ending := self.journal.ending_of(alarm.id):
                stream.end_alarm(alarm.id, *ending)
                self.revision += 1

    def review(self) -> None:
        """Often, and after any batch: page the alarms that are of the present, and end those that nothing else will."""
        now, progress, stream = time.monotonic(), self.progress(), self.stream if self.running else None
        self._catching_up = progress.catching_up or not self.link.connected
        if self._catching_up:
            self._behind = now
        if not self.link.connected or (stream is not None and progress.catching_up):
            self._heard = now
        if not self.loaded or not (announced := self.journal.open):
            return
        if now - self._heard > max(_SILENCE_SECONDS, _SILENCE_PERIODS * self.blueprint.config.period):
            for alarm in announced:
                self._on_alarm(self.journal.end(alarm, "no data"))
            if self.stream is not None:
                self._drop_ended(self.stream)
        elif stream is not None:
            self._end_forgotten(stream, announced, now)
            if not self._catching_up:
                self.journal.page_open()

    def _end_forgotten(self, stream: Stream, announced: list[AlarmRecord], now: float) -> None:
        """A stream that starts from older state, or none, may raise the same alarm again. Wait until it cannot."""
        known = {alarm.id for alarm in stream.open_alarms}
        read_all = not self._catching_up and (not stream.waiting or now - self._behind > _OPEN_TICKS_SECONDS)
        for alarm in announced:
            if alarm.id not in known and (read_all or (stream.last_time or 0) > parse_time(alarm.time)):
                self._on_alarm(self.journal.end(alarm, "reconfigured"))

    def view(self, last_checkpoint: float | None) -> OwnedStream:
        try:
            stream = self.stream.view() if self.stream is not None and not self.stalled else None
        except Exception as error:
            self.fail(error)
            stream = None
        if stream is not None and stream.snapshots != self._snapshots_seen:
            self._snapshots_seen = stream.snapshots
            self._last_snapshot = time.time() if stream.snapshots else self._last_snapshot
        progress = self.progress()
        return OwnedStream(
            name=self.name,
            detectors=self.blueprint.detectors,
            stream=stream,
            source=self.link.source.name,
            failure=self.stalled or ("" if self.failure is None else str(self.failure) or repr(self.failure)),
            catching_up=stream is not None and progress.catching_up,
            lag=progress.lag,
            falling_behind=stream is not None and progress.falling_behind,
            owned_since=self._owned_since,
            last_snapshot=self._last_snapshot,
            last_checkpoint=last_checkpoint,
            processing_seconds=self._processing_seconds,
            paging=self.journal.pages(),
            faults=dict(self.faults),
        )
