"""Feeds a Stream by hand."""

import json
from collections import Counter, namedtuple
from itertools import count

import msgspec
import networkx as nx
import numpy as np

from topowatchd.config.stream import StreamConfig, dec_hook
from topowatchd.stream import Batch, Stream
from topowatchd.text.times import parse_time
from topowatchd.topology import Topology

START = 1_800_000_000
PERIOD = 10

Record = namedtuple("Record", "topic partition offset key value timestamp", defaults=[START * 1000])


def stream_config(**keys):
    keys = {"topic": "t", "topology": "net.csv", "period": PERIOD, **keys}
    return msgspec.convert(keys, StreamConfig, dec_hook=dec_hook)


def ring(size):
    return Topology(nx.relabel_nodes(nx.cycle_graph(size), "r{}".format))


def planted(ticks, size, start, stop, columns=slice(3, 8), seed=0):
    """Whole numbers around a million, of which some columns move together from row `start` up to `stop`."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((ticks, size))
    noise[start:stop, columns] = 0.4 * noise[start:stop, columns] + rng.standard_normal((stop - start, 1))
    return np.round(1e6 + 1e4 * noise)


def snapshot(tick, row=(1.0,), offset=0.0):
    values = {f"r{column}": float(value) for column, value in enumerate(row)}
    return json.dumps({"time": START + tick * PERIOD + offset, "values": values}).encode()


class Driver:
    """Gathers a stream's output. With `forward_to`, `ticks` holds what was assembled, by tick since START."""

    def __init__(self, topology, partitions=1, **keys):
        self.topology, self.config = topology, stream_config(**keys)
        self.partitions = [("t", number) for number in range(partitions)]
        self.alarms, self.rejections, self.closed = [], [], []
        self._offsets = count()
        self.stream = self._new_stream()

    def _new_stream(self, state=None):
        stream = Stream("net", self.config, self.topology)
        if state is not None:
            stream.restore_state(state)
        stream.assign(self.partitions)
        return stream

    def restart(self, topology=None):
        state = {name: array.copy() for name, array in self.stream.export_state().items()}
        assert all(array.dtype.kind in "biufS" for array in state.values())
        self.topology = topology or self.topology
        self.stream = self._new_stream(state)

    def feed(self, values, partition=0, key=b"net", written_at_tick=0):
        written = (START + written_at_tick * PERIOD) * 1000
        records = [Record("t", partition, next(self._offsets), key, value, written) for value in values]
        self.gather(self.stream.feed(Batch(("t", partition), records)))
        return self

    def idle(self, partitions=None, seconds=3):
        for _ in range(seconds):
            marked = self.partitions if partitions is None else [("t", number) for number in partitions]
            self.gather(self.stream.mark_idle(marked))
        return self

    def gather(self, outcome):
        self.alarms += outcome.alarms
        self.rejections += outcome.rejections
        self.closed += outcome.snapshots

    @property
    def reasons(self):
        return dict(Counter(rejection.reason for rejection in self.rejections))

    @property
    def ticks(self):
        records = map(json.loads, self.closed)
        return {round((parse_time(it["time"]) - START) / PERIOD): list(it["values"].values()) for it in records}


def assembling(topology, partitions=1, **keys):
    return Driver(topology, partitions, forward_to="out", **keys)
