"""What a daemon does besides detecting: checkpoints, scrapes and the status page."""

import time

import networkx as nx
import numpy as np
from benchmarks.speed.graphs import GRAPHS, SIZES
from benchmarks.speed.library import CHUNK, WARM_UP, noise
from benchmarks.speed.table import row, table

from support.views import owned, service_view
from topowatchd.checkpoint.format import Checkpoint, Header, decode, encode
from topowatchd.config.stream import Duration, StreamConfig
from topowatchd.stream import Stream
from topowatchd.topology.model import Topology
from topowatchd.web.routes import Endpoints


def milliseconds(step):
    """The first call may fill a cache, so it is the lesser of two."""
    times = []
    for _ in range(2):
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return f"{1000 * min(times):,.0f}"


def one_case(graph):
    topology = Topology(nx.relabel_nodes(graph, str))
    config = StreamConfig(topic="signal", topology=None, period=Duration(10))
    stream, rng = Stream("s", config, topology), np.random.default_rng(0)
    for chunk, rows in enumerate(noise(len(graph), WARM_UP, rng)):
        if chunk == WARM_UP // CHUNK - 1:
            rows[:, [len(graph) - 1, *graph[len(graph) - 1]]] += rng.standard_normal((CHUNK, 1))
        stream.feed_ticks(1.7e9 + 10.0 * np.arange(chunk * CHUNK, (chunk + 1) * CHUNK), rows)
    assert stream.view().open_alarms
    header = Header(stream="s", sequence=1, written=0, order=topology.order, position=())

    def save():
        return encode(Checkpoint(header, stream.export_state()))

    saved, routes = save(), Endpoints(lambda: service_view(owned(stream.view())))
    return (
        f"{len(saved) / 2**20:,.1f}",
        milliseconds(save),
        milliseconds(lambda: Stream("s", config, topology).restore_state(decode(saved).state)),
        milliseconds(lambda: routes.get("/metrics")),
        milliseconds(lambda: routes.get("/")),
    )


def upkeep():
    table(
        "Upkeep in mid-incident, in milliseconds, without disk or network",
        *("Graph", "Nodes", "Checkpoint, MB", "Checkpoint", "Restore", "Scrape", "Status page"),
    )
    for kind, make in GRAPHS.items():
        for size in SIZES:
            graph = make(size)
            row(kind, f"{len(graph):,}", *one_case(graph))
