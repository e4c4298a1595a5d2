"""What the two ways of making ticks from single series have in common: their mapping, their table and their state."""

import numpy as np
from numpy.typing import NDArray

from topowatch.numerics.packing import pack, unpack
from topowatchd.config.stream import StreamConfig
from topowatchd.formats.collectors.mapping import Mapping
from topowatchd.formats.collectors.points import decoder_for
from topowatchd.formats.samples import SAMPLE, Samples
from topowatchd.state import State, nest, part
from topowatchd.text.names import UnknownNames
from topowatchd.ticks.assembler import Assembler
from topowatchd.ticks.pool import Pool
from topowatchd.ticks.series import SeriesTable
from topowatchd.topology.slots import Slots

CELLS_AT_ONCE = 1_000_000


class SeriesTicks(Assembler):
    def __init__(self, config: StreamConfig, slots: Slots, unknown: UnknownNames) -> None:
        super().__init__(config)
        self._mapping = Mapping(config, decoder_for(config), slots, unknown)
        self._selection = (config.format, config.metric or config.query, config.measurement)
        self._pool, self._series = Pool(), SeriesTable(self.period)

    def coarse_devices(self) -> dict[str, str]:
        names, coarse = list(self._mapping.devices), self._series.coarse_devices(self.timeline.head or 0)
        return {names[device]: sign for device, sign in coarse.items()}

    def export_state(self) -> State:
        return {
            "names": pack([self._selection, self._mapping.slots.export(), list(self._mapping.devices)]),
            "held": self._pool.peek().view(np.uint8),
            **nest("table", self._series.export_state()),
        }

    def _restore_series(self, state: State) -> NDArray[np.int32] | None:
        """The present number of each exported device. None if the state is of other metrics, and of no use."""
        selection, exported, device_names = unpack(state["names"])
        if selection != unpack(pack(self._selection)):
            return None
        slots = self._mapping.slots.locate(exported)
        devices = np.array([self._mapping.device(name) for name in device_names], np.int32)
        held: Samples = state["held"].copy().view(SAMPLE)
        held["slot"], held["device"] = slots[held["slot"]], devices[held["device"]]
        self._pool.add(held[held["slot"] >= 0])
        self._series.restore_state(part("table", state), slots, devices)
        return devices
