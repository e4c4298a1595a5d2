"""The streams behind the checkpoints that released versions wrote, each stopped in mid-incident."""

from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np

from support.collectors import counter_records, settings
from support.streams import stream_config
from support.telemetry import RING, Source
from topowatchd.sources.kafka import Message
from topowatchd.stream import Stream
from topowatchd.topology import Topology, read_topology

STOPPED_AT = 800


def snapshots(_directory):
    """A new stream, its records up to the checkpoint, and those after it."""
    messages = Source("core", "core", first=720).take(1320)
    stream = Stream("core", stream_config(topic="core"), Topology(RING))
    return stream, messages[:STOPPED_AT], messages[STOPPED_AT:]


def links(directory):
    routers = nx.relabel_nodes(nx.cycle_graph(7), "r{}".format)
    cables = "".join(f"{a},to-{b},{b},to-{a}\n" for a, b in routers.edges)
    Path(directory, "lldp.csv").write_text("device,interface,peer,peer_interface\n" + cables)
    ports, rng = [f"{a}:to-{b}" for a, b in routers.to_directed().edges], np.random.default_rng(0)
    rates = rng.integers(10**6, 11 * 10**5, (1320, len(ports)))
    flow = rng.integers(-(10**5), 10**5, 150)
    for a, b in pairwise(["r0", "r1", "r2", "r3", "r4"]):
        rates[720:870, ports.index(f"{a}:to-{b}")] += flow
    config = stream_config(topic="core", **settings(on_links=True))
    stream = Stream("core", config, read_topology(Path(directory, "lldp.csv"), "links"))
    messages = [Message("core", None, record) for *_, record in counter_records(rates, ports)]
    return stream, messages[: STOPPED_AT * len(ports)], messages[STOPPED_AT * len(ports) :]


FIXTURES = {"": snapshots, "-links": links}
