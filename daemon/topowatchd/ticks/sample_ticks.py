"""Assembles ticks from the single samples that collectors send, by event time and over all partitions."""

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.collectors.points import Points, read_points
from topowatchd.formats.records import Partition, Reason, Rejection
from topowatchd.formats.samples import Samples
from topowatchd.state import State, nest, part
from topowatchd.text.names import UnknownNames
from topowatchd.text.times import format_time
from topowatchd.ticks.grid import REACH, UNDECIDED
from topowatchd.ticks.network_time import NetworkTime
from topowatchd.ticks.pool import Pool
from topowatchd.ticks.routing import Batch
from topowatchd.ticks.series import SeriesTable
from topowatchd.ticks.series_ticks import CELLS_AT_ONCE, SeriesTicks
from topowatchd.ticks.timeline import FAR
from topowatchd.topology.slots import Slots

_HELD_SAMPLES = 4_000_000
"""Beyond what the lateness allowance needs."""


class SampleTicks(SeriesTicks):
    def __init__(self, config: StreamConfig, slots: Slots, unknown: UnknownNames) -> None:
        super().__init__(config, slots, unknown)
        self._time = NetworkTime(self._mapping, self.progress, self.tolerance)
        # Flat JSON is decoded by the stream's own keys, and every other format by its selection alone.
        self._decoding = self if config.format == "json" else self._selection

    def _forget(self) -> None:
        self._pool, self._series = Pool(), SeriesTable(self.period)
        self._time = NetworkTime(self._mapping, self.progress, self.tolerance)
        self.progress.forget()

    @property
    def waiting(self) -> bool:
        return self._pool.size > 0

    def feed(self, batch: Batch) -> None:
        if self._decoding not in batch.decoded:
            batch.decoded[self._decoding] = read_points(self._mapping.decoder, batch.records)
        points: Points = batch.decoded[self._decoding]
        samples, sources, unplaced = self._mapping.samples(points, self.period)
        self.rejections += points.rejections + unplaced
        if not len(samples):
            return
        self.progress.assigned.add(batch.partition)
        # Until a tick has closed, the number of series is not known.
        series = self._series.live(self._time.floor) or min(len(self._mapping.slots), len(samples))
        window = self._time.window = 4 * max(8, series, self._time.live_devices)
        for done in range(0, len(samples), window):
            self._admit(batch.partition, samples[done : done + window], sources[done : done + window], points)
        self._time.read(thorough=False)
        self._close_ticks()

    def mark_idle(self, partitions: Collection[Partition]) -> None:
        if self.progress.assigned <= set(partitions) and self._time.judge_across_partitions():
            self._drop_held_from_wrong_clocks()
        self._time.read(thorough=True)
        self.progress.mark_idle(partitions, self._time.now)
        self._close_ticks()

    def ahead(self) -> set[Partition]:
        crowded = self._surplus() > _HELD_SAMPLES // 8
        return self.progress.ahead(self.progress.assigned, self.tolerance) if crowded else set()

    def wrong_clocks(self) -> dict[str, float]:
        return {device: round(offset * self.period, 3) for device, offset in self._time.offsets().items()}

    def _surplus(self) -> float:
        return self._pool.size - self._time.window * self.tolerance

    def _admit(self, partition: Partition, samples: Samples, sources: NDArray[np.intp], points: Points) -> None:
        if self._time.observe(partition, samples):
            self._drop_held_from_wrong_clocks()
        late = samples["position"] < self._time.floor
        early = ~late & (self._time.lead[samples["device"]] > 0)
        if (dropped := late | early).any():
            self._reject("late", "came after its tick was closed", sources[late], points)
            self._reject("future", "is from a device whose clock is ahead", sources[early], points)
        self._pool.add(samples.compress(~dropped))
        if not dropped.all():
            self.timeline.note_timely()
        elif self._time.most_are_late():
            ticks = np.rint(samples["position"]).astype(int).tolist()
            if self.timeline.note_late(ticks, self.written(points.records[sources[-1]])):
                self._forget()

    def _reject(self, reason: Reason, why: str, sources: NDArray[np.intp], points: Points) -> None:
        for index in {points.records[index].offset: index for index in sources.tolist()}.values():
            detail = f"a sample of {format_time(points.times[index])} {why}"
            self.rejections.append(Rejection(reason, detail, points.records[index]))

    def _discard(self, reason: Reason, detail: str, count: int) -> None:
        self.rejections += [Rejection(reason, detail, None)] * count

    def _drop_held_from_wrong_clocks(self) -> None:
        held = self._pool.take()
        wrong = self._time.lead[held["device"]] > 0
        self._discard("future", "a sample is from a device whose clock is ahead", int(wrong.sum()))
        self._pool.add(held.compress(~wrong))

    def _close_ticks(self) -> None:
        reached = min(self._time.now, self.progress.slowest(self.progress.assigned))
        if self._surplus() > _HELD_SAMPLES:  # a partition is neither being read nor known to be at its end
            reached = self._time.now
        if reached > -math.inf:
            self._close_before(math.floor(reached - self.lateness + 1 - REACH))
        if self._surplus() > _HELD_SAMPLES:
            held = np.sort(self._pool.take(), order="position")
            self._pool.add(held[: -_HELD_SAMPLES // 2].copy())
            self._discard("future", "too many samples are ahead of the stream", _HELD_SAMPLES // 2)

    def _close_before(self, limit: int) -> None:
        if self._time.floor == -math.inf:
            head = self.timeline.head
            first = math.floor(self._time.beginning() + 1 - REACH) if head is None else head
            if first >= limit:
                return
            self._give_up_before(first)
        while self._pool.earliest + REACH < limit:
            if self._pool.earliest > self._time.floor + self.tolerance and not self._cross_gap(limit):
                return
            first = math.floor(max(self._pool.earliest, self._time.floor + UNDECIDED) + 1 - REACH)
            stop = min(limit, first + 2 + CELLS_AT_ONCE // max(len(self._mapping.slots), len(self._series)))
            samples = self._pool.take(stop - 1 + REACH)
            # Stop at the next gap, which has to be confirmed in its turn.
            ticks = np.unique(np.floor(samples["position"] + REACH))
            stop = min(stop, int(ticks[np.argmax(np.diff(ticks, append=np.inf) > self.tolerance)]) + 1)
            due = samples["position"] < stop - 1 + REACH
            self._pool.add(samples.compress(~due))
            self._close(samples.compress(due), range(first, stop))

    def _close(self, samples: Samples, ticks: range) -> None:
        closed, later = self._series.close_samples(samples, ticks, len(self._mapping.slots))
        self._pool.add(later)
        self._time.floor = ticks.stop - 1 + REACH
        self._discard("duplicate", "a series has two values at the same time", closed.conflicts)
        self.timeline.close_those_with_data(ticks.start, closed.values)

    def _give_up_before(self, tick: int) -> None:
        self._time.floor = tick - 1 + REACH
        strays = self._pool.take(tick - REACH)
        self._discard("late", "a sample is long before those around it", len(strays))

    def _cross_gap(self, limit: int) -> bool:
        """Move on to the first stretch of held samples that is long enough to be believed."""
        ticks = np.unique(np.floor(self._pool.peek()["position"] + 1 - REACH)).astype(np.int64).tolist()
        for index, tick in enumerate(ticks):
            last = index + self.timeline.witnesses(tick) - 1
            if tick + 1 < limit and last < len(ticks) and ticks[last] - tick <= FAR:
                self._give_up_before(tick)
                return True
        return False

    def export_state(self) -> State:
        return super().export_state() | nest("time", self._time.export_state())

    def restore_state(self, state: State) -> None:
        if (devices := self._restore_series(state)) is not None:
            self._time.restore_state(part("time", state), devices)
