"""Puts whole snapshots in order. One that is next in turn closes its tick at once; others wait."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from topowatch.numerics.packing import pack, unpack
from topowatchd.config.stream import StreamConfig
from topowatchd.formats.records import BadRecord, Partition, Reason, Record, Rejection
from topowatchd.formats.snapshots import SnapshotDecoder
from topowatchd.state import State
from topowatchd.text.names import UnknownNames
from topowatchd.text.times import format_time
from topowatchd.ticks.assembler import Assembler
from topowatchd.ticks.grid import tick_of
from topowatchd.ticks.routing import Batch
from topowatchd.ticks.timeline import FAR
from topowatchd.topology.slots import Slots

_MOST_HELD_BYTES = 512 << 20
_BYTES_BEFORE_PAUSING = 32 << 20
_MOST_UNCONFIRMED = 64
_RECORDING: Partition = ("", 0)

Row = NDArray[np.float64]


class SnapshotTicks(Assembler):
    def __init__(self, config: StreamConfig, slots: Slots, unknown: UnknownNames) -> None:
        super().__init__(config)
        self._slots = slots
        self._decoder = SnapshotDecoder(slots, unknown)
        self._previous = (-1e18, 0.0)
        self._unkeyed = False
        self._forget()

    def _forget(self) -> None:
        self._held: dict[int, tuple[Row, Record | None]] = {}
        self._queue: list[int] = []
        self._unconfirmed: dict[Partition, list[int]] = defaultdict(list)
        self.progress.forget()

    @property
    def waiting(self) -> bool:
        return bool(self._held)

    @property
    def _row_bytes(self) -> int:
        """With the record that it came in."""
        return 32 * len(self._slots) + 500

    @property
    def early_snapshots(self) -> int:
        return len(self._held) if self.timeline.head is None else 0

    def feed(self, batch: Batch) -> None:
        times, rows, records = [], [], []
        for record in batch.records:
            try:
                time, row = self._decoder.decode(record.value)
            except BadRecord as refused:
                self.rejections.append(refused.of(record))
                continue
            self._unkeyed |= not record.key
            times.append(time)
            rows.append(row)
            records.append(record)
        if records:
            for tick, row, record in zip(self._ticks(times), rows, records, strict=True):
                self._add(batch.partition, tick, row, record)

    def feed_rows(self, times: NDArray[np.float64], values: NDArray[np.float64]) -> None:
        """Exactly as if each row were a keyed record."""
        ticks = self._ticks(times.tolist())
        breaks = np.flatnonzero(np.diff(ticks) != 1) + 1
        for start, stop in zip([0, *breaks], [*breaks, len(ticks)], strict=True):
            for done in range(start, stop):
                tick = ticks[done]
                if tick == self.timeline.head and not self._held:
                    self._close_in_turn(_RECORDING, tick, values[done:stop])
                    break
                self._add(_RECORDING, tick, values[done], None)

    def mark_idle(self, partitions: Collection[Partition]) -> None:
        self.progress.mark_idle(partitions, max(self.progress.reached.values(), default=-math.inf))
        self._release()

    def ahead(self) -> set[Partition]:
        crowded = len(self._held) * self._row_bytes > _BYTES_BEFORE_PAUSING
        return self.progress.ahead(self._awaited(), self.tolerance) if crowded else set()

    def _awaited(self) -> Collection[Partition]:
        """Keyed records stay in their partition; unkeyed ones may turn up in any."""
        return self.progress.reached.keys() | (self.progress.assigned if self._unkeyed else set())

    def _ticks(self, times: Sequence[float]) -> list[int]:
        ticks = []
        for time in times:
            ticks.append(tick_of(time / self.period, *self._previous))
            self._previous = (time / self.period, ticks[-1])
        return ticks

    def _close_in_turn(self, partition: Partition, first: int, rows: NDArray[np.float64]) -> None:
        self.timeline.note_timely()
        self.timeline.close(first, rows)
        self.progress.reached[partition] = first + len(rows) - 1
        self._unconfirmed.pop(partition, None)

    def _add(self, partition: Partition, tick: int, row: Row, record: Record | None) -> None:
        head = self.timeline.head
        if tick == head and not self._held:
            self._close_in_turn(partition, tick, row[None])
        elif tick in self._held or (head is not None and tick < head):
            if self.timeline.was_skipped(tick):
                self._reject("late", tick, record, "came after its tick was closed")
            else:
                self._reject("duplicate", tick, record, "already has a snapshot")
            if record and self.timeline.note_late([tick], self.written(record)):
                self._forget()
        else:
            self.timeline.note_timely()
            self._held[tick] = (row, record)
            heapq.heappush(self._queue, tick)
            self._witness(partition, tick)
            self._release()

    def _witness(self, partition: Partition, tick: int) -> None:
        """A partition's time moves on once later records bear a jump out. If they fall back, it was a mistake."""
        reached = self.progress.reached.setdefault(partition, -math.inf)
        unconfirmed = self._unconfirmed[partition]
        refuted = unconfirmed[:-_MOST_UNCONFIRMED]
        if self.timeline.head is not None:
            refuted += [earlier for earlier in unconfirmed[-_MOST_UNCONFIRMED:] if earlier > tick + self.tolerance]
        for earlier in refuted:
            unconfirmed.remove(earlier)
            if earlier in self._held:
                self._reject("future", earlier, self._held.pop(earlier)[1], "is ahead of the records after it")
        unconfirmed.append(tick)
        needed = self.timeline.witnesses(tick)
        latest = unconfirmed[-needed:]
        if len(latest) == needed and max(latest) - min(latest) <= FAR:
            reached = self.progress.reached[partition] = max(reached, min(latest))
        unconfirmed[:] = [later for later in unconfirmed if later > reached]
        if len(self._queue) > 2 * len(self._held) + _MOST_UNCONFIRMED:
            self._queue = sorted(self._held)

    def _release(self) -> None:
        while self._queue:
            tick = self._queue[0]
            if tick in self._held and tick != self.timeline.head:
                awaited = tick - 1 + self.lateness >= self.progress.slowest(self._awaited())
                if awaited and len(self._held) * self._row_bytes < _MOST_HELD_BYTES:
                    return
                if self.timeline.head is None and min(self._queue[1:3], default=tick) > tick + FAR:
                    self._reject("late", tick, self._held.pop(tick)[1], "is long before the stream's other records")
            heapq.heappop(self._queue)
            if tick in self._held:
                self.timeline.close(tick, self._held.pop(tick)[0][None])

    def _reject(self, reason: Reason, tick: int, record: Record | None, why: str) -> None:
        self.rejections.append(Rejection(reason, f"{format_time(tick * self.period)} {why}", record))

    def export_state(self) -> State:
        partitions = [(p, at, self._unconfirmed.get(p, [])) for p, at in sorted(self.progress.reached.items())]
        slots = self._slots.export() if self._held else ()
        rows = [self._slots.widen(row) for row, _ in self._held.values()]
        return {
            "order": pack([self._previous, self._unkeyed, partitions, list(self._held), slots]),
            "held": np.array(rows).reshape(len(rows), len(slots)),
        }

    def restore_state(self, state: State) -> None:
        self._previous, self._unkeyed, partitions, ticks, exported = unpack(state["order"])
        for (topic, number), reached, unconfirmed in partitions:
            self.progress.reached[topic, number] = reached
            self._unconfirmed[topic, number] = unconfirmed
        slots = self._slots.locate(exported)
        rows = np.full((len(ticks), len(self._slots)), np.nan)
        rows[:, slots[slots >= 0]] = state["held"][:, slots >= 0]
        self._held = {tick: (row, None) for tick, row in zip(ticks, rows, strict=True)}
        self._queue = sorted(self._held)
