"""The time that a stream's network has reached, overall and in each partition, and who disagrees."""

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from topowatch.numerics.packing import pack, unpack
from topowatchd.formats.collectors.mapping import Mapping
from topowatchd.formats.records import Partition
from topowatchd.formats.samples import Samples
from topowatchd.state import State, nest, part
from topowatchd.ticks.clocks import QUORUM, DeviceClocks, majority_time
from topowatchd.ticks.progress import Progress

_LATE_SAMPLES_TO_REPORT = 3
_GONE_WINDOWS = 4
"""A device that has not been heard in so many windows is gone, and no longer counts toward a quorum."""


class NetworkTime:
    """All times are in periods. No single device can move the time, or hold it back."""

    def __init__(self, mapping: Mapping, progress: Progress, tolerance: float) -> None:
        self._mapping, self._progress, self._tolerance = mapping, progress, tolerance
        size = mapping.most_devices
        self.now = -math.inf
        self.floor = -math.inf
        """Samples before this are late."""
        self.window = 32
        """A number of samples within which every live device is heard."""
        self.lead = np.zeros(size)
        """By how much each device is known to be ahead."""
        self._late_run = np.zeros(size)
        self._first = np.full(size, np.inf)
        self._overall = DeviceClocks(size)
        self._by_partition: dict[Partition, DeviceClocks] = defaultdict(lambda: DeviceClocks(size))

    @property
    def _trusted(self) -> NDArray[np.bool_]:
        trusted: NDArray[np.bool_] = self.lead[: len(self._mapping.devices)] == 0
        return trusted

    @property
    def _live(self) -> NDArray[np.bool_]:
        return self._overall.heard_within(_GONE_WINDOWS * self.window)[: len(self._mapping.devices)]

    @property
    def live_devices(self) -> int:
        return int(np.count_nonzero(self._live))

    def observe(self, partition: Partition, samples: Samples) -> bool:
        """Take at most a window of samples. True if a device was found to be ahead."""
        devices, positions = samples["device"], samples["position"]
        clocks = self._by_partition[partition]
        clocks.observe(devices, positions)
        self._overall.observe(devices, positions)
        late = positions < self.floor
        np.add.at(self._late_run, devices[late], 1)
        self._late_run[devices[~late]] = 0
        if self.floor == -math.inf:
            np.minimum.at(self._first, devices, positions)
        return clocks.samples - clocks.judged_at >= self.window and self._judge(clocks)

    def judge_across_partitions(self) -> bool:
        """Finds a device that has a partition to itself. Only valid while all partitions are read to their end."""
        return self._judge(self._overall)

    def _judge(self, clocks: DeviceClocks) -> bool:
        trusted = self._trusted
        lead = clocks.judge(trusted, self.floor, self._tolerance)
        if lead is None:
            return False
        np.copyto(self.lead[: len(lead)], lead, where=~np.isnan(lead))
        return bool((trusted & (lead > 0)).any())

    def read(self, thorough: bool) -> None:
        """Bring `now` and the partitions' progress up to date. Unless `thorough`, only where enough is new."""
        if not thorough and self._overall.samples - self._overall.read_at <= len(self._mapping.devices) // 16:
            return
        trusted = self._trusted
        latest = self._overall.latest[: len(trusted)].copy()
        now = majority_time(self._overall.read(self.window, trusted, self.floor))
        # On a backlog the latest samples are all from one partition, whose devices may have died early.
        everywhere = np.full(len(trusted), np.nan)
        for partition, clocks in self._by_partition.items():
            if thorough or clocks.samples > clocks.read_at:
                votes = clocks.read(self.window, trusted, self.floor)
                everywhere, latest = np.fmax(everywhere, votes), np.fmax(latest, votes)
                if (reached := majority_time(votes)) > -math.inf:
                    self._progress.reached[partition] = reached
        if thorough:
            now = max(now, majority_time(everywhere))
        latest = latest[trusted & ~np.isnan(latest)]
        if self.live_devices >= QUORUM and len(latest) > 1:
            now = min(now, float(np.partition(latest, -2)[-2]))
        if now > -math.inf:
            self.now = now

    def beginning(self) -> float:
        """When the stream starts: with its first sample that is not one device's alone."""
        first = np.sort(self._first[: len(self._mapping.devices)])
        return float(first[1 if len(first) >= QUORUM else 0])

    def most_are_late(self) -> bool:
        live = self._live
        return 2 * int(np.count_nonzero(self._late_run[: len(live)][live])) > self.live_devices

    def offsets(self) -> dict[str, float]:
        """The devices whose samples are being dropped, with how far off each is."""
        behind = self._late_run >= _LATE_SAMPLES_TO_REPORT
        wrong = np.flatnonzero((behind | (self.lead > 0))[: len(self._mapping.devices)] & self._live)
        if not len(wrong) or self.now == -math.inf:
            return {}
        names = list(self._mapping.devices)
        return {names[d]: float(self.lead[d] or self._overall.latest[d] - self.now) for d in wrong[:100]}

    def export_state(self) -> State:
        count = len(self._mapping.devices)
        partitions = [(p, self._progress.reached.get(p, -math.inf)) for p in self._by_partition]
        state: State = {
            "time": pack([self.now, self.floor, self.window, partitions]),
            "devices": np.stack([self.lead, self._late_run, self._first])[:, :count],
        }
        for number, clocks in enumerate([self._overall, *self._by_partition.values()]):
            state |= nest(str(number), clocks.export_state(count))
        return state

    def restore_state(self, state: State, numbers: NDArray[np.int32]) -> None:
        self.now, self.floor, self.window, partitions = unpack(state["time"])
        self.lead[numbers], self._late_run[numbers], self._first[numbers] = state["devices"]
        self._overall.restore_state(part("0", state), numbers)
        for number, ((topic, index), reached) in enumerate(partitions, 1):
            self._by_partition[topic, index].restore_state(part(str(number), state), numbers)
            self._progress.reached[topic, index] = reached
