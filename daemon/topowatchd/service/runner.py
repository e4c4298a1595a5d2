"""One stream that this replica owns: where it is in its partitions, what it has yet to send, and its failures."""

import logging
import time
from collections.abc import Callable, Mapping

from topowatchd.checkpoint.format import Header, Position
from topowatchd.errors import InputError
from topowatchd.formats.records import Partition, Rejection
from topowatchd.service.pager import Pager
from topowatchd.service.plan import Blueprint
from topowatchd.service.view import FAULTS, PAGE_LINGER_SECONDS, OwnedStream
from topowatchd.sources.kafka import Message
from topowatchd.stream import AlarmRecord, Outcome, Stream, StreamView

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 10.0
_LAST_RETRY_SECONDS = 3600.0


class Runner:
    def __init__(self, blueprint: Blueprint, alarm_topic: str, on_alarm: Callable[[AlarmRecord], None]) -> None:
        self.blueprint = blueprint
        self.name = blueprint.name
        self.stream: Stream | None = None
        """None until its state is loaded, and again after a failure."""
        self.offsets: dict[Partition, int] = {}
        """The stream has had the records before these. `settle` brings them up to date."""
        self.topic_ids: dict[str, str] = {}
        self.backlog: dict[Partition, int] = {}
        """The end offsets that it has yet to reach before it has caught up."""
        self.outbox: list[Message] = []
        """No checkpoint is taken until these are acknowledged."""
        self.stored: Header | None = None
        self.checkpoint_at = 0.0
        self.changed = False
        self.failure: Exception | None = None
        self.retry_at = 0.0
        self.faults = dict.fromkeys(FAULTS, 0)
        self._alarm_topic = alarm_topic
        self._on_alarm = on_alarm
        self._pager = Pager()
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._owned_since = time.time()
        self._snapshots = 0
        self._last_snapshot: float | None = None
        self._processing_seconds = 0.0
        self._last_view: StreamView | None = None

    def start(self, stream: Stream, stored: Header | None) -> None:
        self.stream, self.stored, self.failure, self.outbox = stream, stored, None, []
        self.checkpoint_at, self.changed = 0.0, stored is None
        positions = stored.positions if stored else ()
        self.offsets = {(position.topic, position.partition): position.offset for position in positions}
        self.topic_ids = {position.topic: position.topic_id for position in positions}
        self._pager = Pager()
        if stored and stored.positions and time.time() - stored.written < PAGE_LINGER_SECONDS:
            # These are paging already. Letting them lapse for a restart would page a second time.
            self._page_open_alarms()

    def reconfigure(self, blueprint: Blueprint, stream: Stream | None) -> None:
        self.blueprint, self.stream = blueprint, stream
        self.checkpoint_at, self.changed, self.retry_at = 0.0, True, 0.0

    def fail(self, error: Exception) -> None:
        """Drop the stream, which may be half-way through a change. It starts again from its checkpoint."""
        trace = None if isinstance(error, InputError) else error
        log.error("stream %r stopped, next try in %g s: %s", self.name, self._retry_seconds, error, exc_info=trace)
        self.stream, self.failure, self.outbox, self.backlog = None, error.with_traceback(None), [], {}
        self.faults["stream_failed"] += 1
        self.retry_at = time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, _LAST_RETRY_SECONDS)

    def step(self, work: Callable[[Stream], Outcome]) -> list[Rejection]:
        if self.stream is None:
            return []
        began = time.perf_counter()
        try:
            outcome = work(self.stream)
        except Exception as error:
            self.fail(error)
            return []
        self._processing_seconds += time.perf_counter() - began
        self._post(outcome)
        return list(outcome.rejections)

    def retire(self) -> None:
        """The config no longer has this stream, so nothing else would end its alarms, even if it has failed."""
        view = self._stream_view() or self._last_view
        if view is not None and view.last_time is not None:
            self._post(Outcome([alarm.firing.cut_short("reconfigured", view.last_time) for alarm in view.open_alarms]))
        self.stream = self._last_view = None

    def _post(self, outcome: Outcome) -> None:
        key = self.name.encode()
        if forward_to := self.blueprint.config.forward_to:
            self.outbox += [Message(forward_to, key, snapshot) for snapshot in outcome.snapshots]
        for alarm in outcome.alarms:
            self.outbox.append(Message(self._alarm_topic, key, alarm.to_json()))
            self._pager.note(alarm, catching_up=bool(self.backlog))
            self._on_alarm(alarm)
        self.changed = self.changed or bool(self.outbox)

    def settle(self, positions: Mapping[Partition, int]) -> None:
        """Note that every record before `positions` has been handed out."""
        for partition, offset in self.offsets.items():
            if positions.get(partition, 0) > offset:
                self.offsets[partition], self.changed = positions[partition], True

    def check_backlog(self, positions: Mapping[Partition, int]) -> None:
        self.backlog = {partition: end for partition, end in self.backlog.items() if positions[partition] < end}
        if not self.backlog:
            self._page_open_alarms()

    def _page_open_alarms(self) -> None:
        if view := self._stream_view():
            self._pager.page(alarm.firing for alarm in view.open_alarms)

    def _stream_view(self) -> StreamView | None:
        try:
            return None if self.stream is None else self.stream.view()
        except Exception as error:
            self.fail(error)
            return None

    def positions(self) -> list[Position]:
        return [Position(topic, self.topic_ids[topic], number, at) for (topic, number), at in self.offsets.items()]

    def view(self, lag: Mapping[Partition, int]) -> OwnedStream:
        stream = self._stream_view()
        self._last_view = stream or self._last_view
        if stream is not None and stream.snapshots != self._snapshots:
            self._snapshots = stream.snapshots
            self._last_snapshot = time.time() if stream.snapshots else self._last_snapshot
        return OwnedStream(
            name=self.name,
            detectors=self.blueprint.detectors,
            stream=stream,
            failure="" if self.failure is None else str(self.failure) or repr(self.failure),
            catching_up=bool(self.backlog),
            lag=sum(lag.get(partition, 0) for partition in self.offsets),
            owned_since=self._owned_since,
            last_snapshot=self._last_snapshot,
            last_checkpoint=self.stored.written if self.stored else None,
            processing_seconds=self._processing_seconds,
            paging=self._pager.pages(),
            faults=dict(self.faults),
        )
