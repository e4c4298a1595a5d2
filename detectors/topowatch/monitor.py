"""One stream's detectors under one false-alarm budget."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from topowatch.alarm import Alarm, Reading, Status
from topowatch.alarms.ledger import Ledger
from topowatch.alarms.mutes import Mutes
from topowatch.baseline.learned import DAY, Learned
from topowatch.baseline.standard import StandardNormal
from topowatch.budget.shares import build_watches
from topowatch.contract.scan import BLOCK
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Array, Floats, Ints, aligned
from topowatch.numerics.packing import pack, unpack
from topowatch.numerics.saved import Saved, SavedArrays, prefixed
from topowatch.options import DEFAULT_DETECTORS, DetectorOptions, Mute, checked_detectors
from topowatch.state import carry as states

if TYPE_CHECKING:
    import networkx as nx

_TICK, _TICKS_WITH_DATA, _LAST_WITH_DATA = range(3)
_WARM_UP = 600
_SILENCE = 32
"""Ticks without data after which a stream is no longer ready."""


class Monitor:
    """Watches one number per node per tick, and raises alarms that name the place.

    >>> import networkx as nx, numpy as np
    >>> signal = np.random.default_rng(0).standard_normal((1000, 50))
    >>> signal[900:, 10:15] += 2 * np.random.default_rng(1).standard_normal((100, 1))
    >>> [(alarm.state, sorted(alarm.nodes)) for alarm in Monitor(nx.cycle_graph(50)).update(signal)]
    [('firing', [10, 11, 12, 13, 14])]

    `false_alarm_every` and `new_normal_after` count ticks. `period` is the seconds per tick, and `start` the epoch
    seconds of row 0; they let the baseline learn daily and weekly cycles. `name` goes into alarm ids.
    """

    def __init__(
        self,
        graph: "nx.Graph[Any]",
        false_alarm_every: float = 10_000,
        *,
        detectors: Sequence[str | DetectorOptions] = DEFAULT_DETECTORS,
        baseline: str = "learned",
        period: float | None = None,
        start: float | None = None,
        name: str = "",
        mute: Sequence[Mute] = (),
        new_normal_after: float | None = None,
    ) -> None:
        spans = {"false_alarm_every": false_alarm_every, "period": period, "new_normal_after": new_normal_after}
        for option, value in spans.items():
            if value is not None and not 0 < value < np.inf:
                raise ValueError(f"{option} must be a positive number, not {value!r}")
        self._network = network = Network(graph)
        options, learned = checked_detectors(network, detectors, baseline), baseline == "learned"
        self._name, self._period, self._start = name, float(period or 0), float(start or 0)
        self._settings = (baseline, self._period, self._start)
        self._baseline = Learned(network.size, period, self._start) if learned else StandardNormal()
        self._watches = build_watches(network, options, 1 / false_alarm_every, learned, self._baseline.wild)
        self._mutes = Mutes(network, mute)
        if new_normal_after is None:
            new_normal_after = min(max(DAY / 3 / period, 128), 1024) if period else 1024
        self._ledger = Ledger(network, self._watches, self._mutes, new_normal_after, self._moment, self._relearn)
        self._step = BLOCK if all(watch.strides.min() >= BLOCK for watch in self._watches) else 1
        self._rows = aligned((BLOCK, network.size), np.nan, float)
        self._counters = np.zeros(3, np.int64)
        self._restored, self._warm_up = False, _WARM_UP if learned else 0
        self.tick = 0
        """The number of the next row."""

    def update(self, values: ArrayLike) -> list[Alarm]:
        """Take one snapshot, shape (n,), or several, shape (ticks, n). NaN and infinite values are missing."""
        rows = np.asarray(values)
        if rows.ndim not in (1, 2) or rows.shape[-1] != self._network.size:
            size = self._network.size
            raise ValueError(
                f"values have shape {rows.shape}; a graph of {size} nodes needs ({size},) or (ticks, {size})"
            )
        if rows.dtype.kind not in "fiub":
            rows = rows.astype(float)
        alarms = []
        if self._restored and rows.size:
            alarms, self._restored = self._ledger.orphans(self.tick), False
        if rows.ndim == 1:
            self._rows[self.tick % BLOCK] = rows
            self.tick += 1
            return alarms if self.tick % self._step else alarms + self._process()
        done = 0
        while done < len(rows):
            count, place = min(self._step - self.tick % self._step, len(rows) - done), self.tick % BLOCK
            self._rows[place : place + count] = rows[done : done + count]
            done, self.tick = done + count, self.tick + count
            if self.tick % self._step == 0:
                alarms += self._process()
        return alarms

    def skip(self, ticks: int) -> list[Alarm]:
        """The same as `ticks` rows of NaN, in bounded time."""
        if ticks < 0:
            raise ValueError(f"cannot skip {ticks} ticks")
        # By then every window has drained and every alarm has ended, so further rows change nothing.
        fed = min(ticks, 2 * self._ledger.reach_back)
        alarms = self.update(np.broadcast_to(np.nan, (fed, self._network.size)))
        self.tick += ticks - fed
        return alarms

    def _process(self) -> list[Alarm]:
        tick, ledger, alarms = self.tick, self._ledger, []
        place = (tick - self._step) % BLOCK
        rows = self._rows[place : place + self._step]
        self._mutes.blank(rows, tick)
        errors = self._baseline.errors(rows, ledger.cover(None, tick))
        if self._baseline.missing_share[0] < 1:
            self._counters[_TICKS_WITH_DATA] += self._step
            self._counters[_LAST_WITH_DATA] = tick
        for watch in self._watches:
            evidence = watch.scan.measure(errors, ledger.cover(watch, tick))
            if evidence is not None:
                np.copyto(watch.evidence, evidence, where=tick % watch.strides == 0)
                alarms += ledger.review(watch, evidence, tick)
                if not ledger.open:
                    watch.thresholds.record(evidence)
            watch.thresholds.advance(tick)
        return alarms

    def _moment(self, tick: int) -> str:
        return f"{self._name}@{self._start + tick * self._period:.6f}" if self._period else f"{self._name}#{tick}"

    def _relearn(self, nodes: Ints) -> None:
        self._baseline.relearn(nodes)
        for watch in self._watches:
            watch.scan.relearn(nodes)

    @property
    def open_alarms(self) -> tuple[Alarm, ...]:
        return tuple(case.alarm(self._network, case.fired) for case in self._ledger.open)

    def status(self) -> Status:
        readings: dict[str, Reading] = {}
        armed = seeing = False
        for watch in self._watches:
            levels = watch.thresholds.levels
            margins: Floats = np.fmax(watch.evidence - levels, -np.inf)
            test = int(margins.argmax())
            armed, seeing = armed or bool(levels.min() < np.inf), seeing or bool(margins[test] > -np.inf)
            if margins[test] > -np.inf:
                reading = Reading(max(float(watch.evidence[test]), 0.0), float(levels[test]))
            else:
                reading = Reading(0.0, float(watch.thresholds.floors.min()))
            readings[watch.detector] = _closer(reading, readings.get(watch.detector))
        for case in self._ledger.open:
            # An alarm's own place is covered, so its evidence would otherwise vanish from the chart.
            growth = (max(case.score, 0) / case.first.score) ** 2
            reading = Reading(case.first.evidence * growth, case.threshold)
            readings[case.detector] = _closer(reading, readings.get(case.detector))
        learned, last = int(self._counters[_TICKS_WITH_DATA]), int(self._counters[_LAST_WITH_DATA])
        if self.tick - last > _SILENCE:
            reason = f"no usable values for {self.tick - last} ticks: all nodes are missing, constant or muted"
        elif not armed:
            reason = f"warming up: {learned} ticks learned, of at most {self._warm_up}"
            if learned > self._warm_up:
                reason = f"too few neighbours have had values at the same ticks, in {learned} ticks"
        elif not seeing and not self._ledger.open:
            reason = "too few recent values to fill a window"
        else:
            reason = ""
        capped = tuple(watch.detector for watch in self._watches if watch.scan.capped)
        return Status(not reason, reason, learned, self._baseline.missing_share.item(), readings, self._warm_up, capped)

    def _state(self) -> SavedArrays:
        slots = {
            "counters": Saved(self._counters),
            "rows": Saved(self._rows, "node"),
            "missing_share": Saved(self._baseline.missing_share),
        }
        for watch in self._watches:
            slots |= watch.state()
        return slots | prefixed("baseline", self._baseline.state())

    def export_state(self) -> dict[str, Array]:
        """Copies of all that has been learned, as named numeric arrays."""
        self._counters[_TICK] = self.tick
        own = {"settings": pack(self._settings)}
        return states.export(self._state(), self._network) | self._ledger.export() | own

    def restore_state(self, state: Mapping[str, Array]) -> None:
        """Continue from `export_state`, bit for bit. Call it on a new monitor.

        With another topology or other detectors, what was learned is kept for all that remains, matching nodes by
        `str(node)`. Alarms on what is gone resolve at the next update.
        """
        saved = unpack(state["settings"], tuple[str, float, float])
        for option, theirs, ours in zip(("baseline", "period", "start"), saved, self._settings, strict=True):
            if theirs != ours:
                raise ValueError(f"the state was learned with {option} {theirs!r}, not {ours!r}")
        moved = states.renumbering(state, self._network)
        states.restore(self._state(), state, self._network, moved)
        self._ledger.restore(state, moved)
        self.tick, self._restored = int(self._counters[_TICK]), True
        for watch in self._watches:
            watch.thresholds.restored()


def _closer(reading: Reading, other: Reading | None) -> Reading:
    if other is None or reading.evidence - reading.threshold > other.evidence - other.threshold:
        return reading
    return other
