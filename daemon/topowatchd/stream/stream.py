"""Records in, alarm records out: the one path that `run`, `demo` and `replay` share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from topowatch.alarm import Ending
from topowatch.numerics.packing import pack, unpack
from topowatchd.config.stream import StreamConfig
from topowatchd.errors import InputError
from topowatchd.formats.records import REASONS, Partition, Rejection
from topowatchd.formats.snapshots import encode_tick
from topowatchd.state import State, nest, part
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.monitoring import Monitoring
from topowatchd.stream.view import StreamView
from topowatchd.text.names import UnknownNames
from topowatchd.text.times import format_duration
from topowatchd.ticks.assembler import Assembler
from topowatchd.ticks.routing import Batch
from topowatchd.ticks.sample_ticks import SampleTicks
from topowatchd.ticks.snapshot_ticks import SnapshotTicks
from topowatchd.ticks.timeline import Ticks
from topowatchd.ticks.window_ticks import WindowTicks
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots

_ASSEMBLERS: dict[str, type[SnapshotTicks | SampleTicks | WindowTicks]] = {
    "snapshot": SnapshotTicks,
    "prometheus": WindowTicks,
}


@dataclass(slots=True)
class Outcome:
    alarms: list[AlarmRecord] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    snapshots: list[bytes] = field(default_factory=list)
    """For the stream's `forward_to` topic."""
    ticks: list[Ticks] = field(default_factory=list)
    """Those that were closed."""


class Stream:
    """Reads no clock and does no I/O.

    As long as records are within the lateness allowance, the alarms do not depend on how the records are
    batched, in which order partitions are read, or whether the state was exported and restored on the way.
    """

    def __init__(
        self, name: str, config: StreamConfig, topology: Topology | Slots, *, whole_history: bool = False
    ) -> None:
        """Give a recording's slots in place of the topology, to feed it that recording's rows.

        `whole_history` makes the view cover all that was fed, not only the latest part.
        """
        self.slots = slots = topology if isinstance(topology, Slots) else Slots(topology)
        self.name, self.config, self.topology = name, config, slots.topology
        self._unknown = UnknownNames()
        assembler = _ASSEMBLERS.get(config.format, SampleTicks)
        try:
            self._assembler: Assembler = assembler(config, slots, self._unknown)
            self._monitoring = Monitoring(name, config, slots, whole_history)
        except ValueError as error:
            raise InputError(f"stream {name!r}: {error}") from error
        self._rejected: dict[str, int] = dict.fromkeys(REASONS, 0)
        self._closed = 0
        self.last_time: float | None = None
        self._view: StreamView | None = None

    def assign(self, partitions: Iterable[Partition]) -> None:
        """Name all partitions from which records may come, so that ticks wait for each of them."""
        self._assembler.progress.assign(partitions)

    def feed(self, batch: Batch) -> Outcome:
        self._assembler.feed(batch)
        return self._collect()

    def feed_ticks(self, times: NDArray[np.float64], values: NDArray[np.float64]) -> Outcome:
        """Take rows of a recording, by slot, exactly as if each had come as a snapshot record."""
        if not isinstance(self._assembler, SnapshotTicks):
            raise TypeError("only a stream of snapshots takes whole rows")
        self._assembler.feed_rows(times, values)
        return self._collect()

    def mark_idle(self, partitions: Collection[Partition]) -> Outcome:
        """Call about once a second while `waiting`, with the partitions that are read to their end offset."""
        self._assembler.mark_idle(partitions)
        return self._collect()

    @property
    def waiting(self) -> bool:
        """Whether data is held in ticks that are still open."""
        return self._assembler.waiting

    def ahead(self) -> set[Partition]:
        """Partitions that would only pile data up if they were read on now."""
        return self._assembler.ahead()

    @property
    def open_alarms(self) -> tuple[AlarmRecord, ...]:
        return tuple(alarm.firing for alarm in self._monitoring.alarms.open.values())

    def end_alarm(self, alarm: str, ending: Ending, time: float) -> None:
        """Take note that an open alarm has been ended from outside. If later ticks bear it out, it fires anew."""
        self._monitoring.end(alarm, ending, time)
        self._view = None

    def end_ruled_out(self) -> Outcome:
        """After a restore, end the alarms that a changed config has no place for, without waiting for a tick."""
        if self.last_time is None or not self.open_alarms:
            return Outcome()
        self._view = None
        if self.config.forward_to is not None:
            return Outcome(self._monitoring.abandon("reconfigured", self.last_time))
        return Outcome(self._monitoring.end_ruled_out(self.last_time))

    def _collect(self) -> Outcome:
        outcome = Outcome(rejections=self._assembler.rejections, ticks=self._assembler.timeline.take())
        self._assembler.rejections = []
        for rejection in outcome.rejections:
            self._rejected[rejection.reason] += 1
        period = self._assembler.period
        for ticks in outcome.ticks:
            self._closed += len(ticks.values)
            self.last_time = (ticks.first + len(ticks.values) - 1) * period
            if self.config.forward_to is None:
                outcome.alarms += self._monitoring.observe(ticks)
            else:
                # Until a change of config it may have been watched here.
                outcome.alarms += self._monitoring.abandon("reconfigured", ticks.first * period)
                rows = enumerate(ticks.values, ticks.first)
                outcome.snapshots += [encode_tick(self.slots, tick * period, row) for tick, row in rows]
        self._view = None
        return outcome

    def view(self) -> StreamView:
        if self._view is None:
            self._view = StreamView(
                name=self.name,
                period=self._assembler.period,
                budget_ticks=self.config.budget_ticks,
                topology=self.topology,
                status=self._monitoring.status(),
                snapshots=self._closed + self._assembler.early_snapshots,
                rejected=dict(self._rejected),
                last_time=self.last_time,
                alarms_raised=dict(self._monitoring.raised),
                open_alarms=tuple(self._monitoring.alarms.open.values()),
                recent_alarms=tuple(self._monitoring.alarms.ended),
                evidence=tuple(self._monitoring.evidence.points),
                unknown_values=self._unknown.values,
                unknown_names=tuple(self._unknown.names),
                wrong_clocks=self._assembler.wrong_clocks(),
                coarse_devices=self._assembler.coarse_devices(),
                silent_ports=self._monitoring.silent_ports(),
                mutes=self.config.mute,
                unit=self.config.unit or self.slots.unit,
                recent=self._monitoring.alarms.recent(),
                start=self._monitoring.start,
                forwarding=self.config.forward_to is not None,
            )
        return self._view

    def export_state(self) -> State:
        """All that later alarms depend on, open ticks included."""
        summary = [self._assembler.period, self.config.baseline, self.last_time, self._assembler.timeline.export()]
        return {
            "stream": pack(summary),
            **nest(self.config.format, self._assembler.export_state()),
            **nest("watch", self._monitoring.export_state()),
        }

    @staticmethod
    def last_time_in(state: State) -> float | None:
        last_time: float | None = unpack(state["stream"])[2]
        return last_time

    def fits(self, state: State) -> None:
        """Raise ValueError if this stream's config rules the state out. Loads no kernels."""
        period, baseline, *_ = unpack(state["stream"])
        if period != self._assembler.period:
            now = format_duration(self._assembler.period)
            raise ValueError(f"it was learned with period {format_duration(period)}, not {now}")
        if baseline != self.config.baseline:
            raise ValueError(f"it was learned with the {baseline} baseline, not {self.config.baseline}")

    def restore_state(self, state: State) -> None:
        """Continue, on a fresh stream, from an exported state. The topology and the format may have changed."""
        self.fits(state)
        _, _, self.last_time, timeline = unpack(state["stream"])
        self._assembler.timeline.restore(timeline)
        if open_ticks := part(self.config.format, state):
            self._assembler.restore_state(open_ticks)
        self._monitoring.restore_state(part("watch", state))
        self._view = None
