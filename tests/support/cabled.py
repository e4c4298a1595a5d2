"""A simulated network of routers with faults, as a stream on links or as that stream's records."""

import numpy as np

from support.streams import PERIOD, START, stream_config
from topowatchd.formats.snapshots import encode_tick
from topowatchd.simulation import backbone
from topowatchd.simulation.ports import PortSimulator, cables_for
from topowatchd.stream import Stream
from topowatchd.topology import read_topology
from topowatchd.topology.slots import Slots

SETTINGS = {"topology": "cables.csv", "period": PERIOD, "signal_on": "links", "unit": "bit/s"}


class Cabled:
    """Writes `cables.csv` into `directory`. Row 0 is at `start`."""

    def __init__(self, directory, faults=(), graph=None, start=START):
        cables = cables_for(backbone() if graph is None else graph)
        rows = ["device,interface,peer,peer_interface", *map(",".join, cables)]
        (directory / "cables.csv").write_text("\n".join(rows) + "\n")
        self.simulator, self.start = PortSimulator(cables, faults, period=PERIOD), start
        self.topology = read_topology(directory / "cables.csv", "links")
        self.slots = Slots(self.topology)
        ports = self.simulator.cabling.ports
        roles = ("out", "in", "errors", "speed")
        self._columns = {role: [self.slots.find(port, role) for port in ports] for role in roles}

    def take(self, ticks):
        """Times, and rows by slot."""
        times = self.start + PERIOD * (self.simulator.tick + np.arange(ticks, dtype=float))
        values, rates = np.full((ticks, len(self.slots)), np.nan), self.simulator.take(ticks)
        for role, columns in self._columns.items():
            values[:, columns] = rates[role]
        return times, values

    def records(self, ticks):
        return [encode_tick(self.slots, time, row) for time, row in zip(*self.take(ticks), strict=True)]

    def stream(self, name="core", **keys):
        stream = Stream(name, stream_config(**SETTINGS | keys), self.slots)
        stream.assign([])
        return stream

    def watch(self, ticks, **keys):
        stream = self.stream(**keys)
        stream.feed_ticks(*self.take(ticks))
        return stream
