"""Where one stream is in its partitions. It outlives connections."""

import logging
import time
from collections.abc import Mapping

from topowatchd.formats.records import Partition
from topowatchd.sources.source import Offset, Position, Progress

log = logging.getLogger(__name__)

LAG_WINDOW_SECONDS = 30.0


class Cursor:
    def __init__(self, stream: str, position: Position) -> None:
        known = position if isinstance(position, tuple) else ()
        self.stream = stream
        self.offsets = {(it.topic, it.partition): it.offset for it in known}
        """The stream has had the records before these."""
        self.topic_ids = {it.topic: it.topic_id for it in known}
        self._ends: dict[Partition, int] = {}
        self._backlog: dict[Partition, int] | None = None
        """The end offsets when its catch-up began; None until they are known."""
        self._window: tuple[float, int, dict[Partition, int]] | None = None
        """A moment, with the lag and the end offsets then."""
        self._falling_behind = False

    def begin_catch_up(self) -> None:
        self._backlog = None

    def place(self, offsets: dict[Partition, int], topic_ids: dict[str, str], ends: Mapping[Partition, int]) -> None:
        if (offsets, topic_ids) != (self.offsets, self.topic_ids):
            self._backlog = self._window = None
        self.offsets, self.topic_ids = offsets, topic_ids
        self.note_ends(ends)

    def advance(self, partition: Partition, offset: int) -> None:
        self.offsets[partition] = max(self.offsets[partition], offset)

    def note_ends(self, ends: Mapping[Partition, int]) -> None:
        self._ends = {partition: ends[partition] for partition in self.offsets}
        if self._backlog is None:
            self._backlog = self._ends
        now, lag = time.monotonic(), self._short_of(self._ends)
        if self._window is not None and lag:
            began, lag_then, ends_then = self._window
            if now - began < LAG_WINDOW_SECONDS:
                return
            # A busy stream always has some lag, but soon reaches what was newest a while ago.
            behind = lag >= lag_then and self._short_of(ends_then) > 0
            if behind and not self._falling_behind:
                log.error("stream %r is falling behind: its lag went from %d to %d records", self.stream, lag_then, lag)
            self._falling_behind = behind
        else:
            self._falling_behind = False
        self._window = now, lag, self._ends

    def _short_of(self, ends: Mapping[Partition, int]) -> int:
        return sum(max(0, end - self.offsets[partition]) for partition, end in ends.items())

    def progress(self) -> Progress:
        position = tuple(Offset(topic, self.topic_ids[topic], part, at) for (topic, part), at in self.offsets.items())
        catching_up = self._backlog is None or self._short_of(self._backlog) > 0
        return Progress(position, self._short_of(self._ends), catching_up, self._falling_behind)
