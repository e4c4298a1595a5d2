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
from topowatchd.state import State, carry_columns
from topowatchd.text.names import UnknownNames
from topowatchd.text.times import format_time
from topowatchd.ticks.assembler import Assembler
from topowatchd.ticks.grid import assign_ticks
from topowatchd.ticks.routing import Batch
from topowatchd.ticks.timeline import FAR
from topowatchd.topology.model import Topology

_MOST_HELD_BYTES = 512 << 20
_BYTES_BEFORE_PAUSING = 32 << 20
_MOST_UNCONFIRMED = 64
_RECORDING: Partition = ("", 0)

Row = NDArray[np.float64]


class SnapshotTicks(Assembler):
    def __init__(self, config: StreamConfig, topology: Topology, unknown: UnknownNames) -> None:
        super().__init__(config)
        self._topology = topology
        self._decoder = SnapshotDecoder(topology, unknown)
        self._row_bytes = 32 * len(topology.nodes) + 500  # with the record that it came in
        self._previous = (math.nan, math.nan)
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
            for tick, row, record in zip(self._ticks(times).tolist(), rows, records, strict=True):
                self._add(batch.partition, tick, row, record)

    def feed_rows(self, times: NDArray[np.float64], values: NDArray[np.float64]) -> None:
        """Exactly as if each row were a keyed record."""
        ticks = self._ticks(times)
        breaks = np.flatnonzero(np.diff(ticks) != 1) + 1
        for start, stop in zip([0, *breaks], [*breaks, len(ticks)], strict=True):
            for done in range(start, stop):
                tick = int(ticks[done])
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

    def _ticks(self, times: Sequence[float] | NDArray[np.float64]) -> NDArray[np.int64]:
        positions = np.concatenate(([self._previous[0]], np.divide(times, self.period)))
        known = np.full(len(positions), np.nan)
        known[0] = self._previous[1]
        ticks = assign_ticks(positions, known)
        self._previous = (float(positions[-1]), float(ticks[-1]))
        return ticks[1:].astype(np.int64)

    def _close_in_turn(self, partition: Partition, first: int, rows: NDArray[np.float64]) -> None:
        self.timeline.note_timely()
        self.timeline.close(first, rows)
        self.progress.reached[partition] = first + len(rows) - 1
        self._unconfirmed.pop(partition, None)

    def _add(self, partition: Partition, tick: int, row: Row, record: Record | None) -> None:
        head = self.timeline.head
        if tick == head and not self._held:
            self._close_in_turn(partition, tick, row[None])
        elif head is not None and tick < head and self.timeline.was_skipped(tick):
            self._reject("late", tick, record, "came after its tick was closed")
            if record and self.timeline.note_late([tick], self.written(record)):
                self._forget()
        elif tick in self._held or (head is not None and tick < head):
            self._reject("duplicate", tick, record, "already has a snapshot")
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
        nodes = self._topology.nodes if self._held else ()
        return {
            "order": pack([self._previous, self._unkeyed, partitions, list(self._held), nodes]),
            "held": np.array([row for row, _ in self._held.values()]).reshape(len(self._held), len(nodes)),
        }

    def restore_state(self, state: State) -> None:
        self._previous, self._unkeyed, partitions, ticks, nodes = unpack(state["order"])
        for (topic, number), reached, unconfirmed in partitions:
            self.progress.reached[topic, number] = reached
            self._unconfirmed[topic, number] = unconfirmed
        rows = carry_columns(state["held"], nodes, self._topology.columns)
        self._held = {tick: (row, None) for tick, row in zip(ticks, rows, strict=True)}
        self._queue = sorted(self._held)
