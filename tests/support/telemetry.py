"""A small network's telemetry as Kafka records, and the alarms that its stream gives when nothing disturbs it."""

import json
from itertools import count

import networkx as nx
import numpy as np

from topowatchd.formats.snapshots import encode_snapshot
from topowatchd.simulation import Incident, Simulator
from topowatchd.sources.kafka import Message, Record
from topowatchd.stream import Batch, Stream
from topowatchd.text.times import format_time
from topowatchd.topology import Topology, load_topology

START = 1_800_000_000
PERIOD = 10
NODES = [f"r{number}" for number in range(12)]
RING = nx.cycle_graph(NODES)
INCIDENT_TICKS = 100


def _telegraf_json(node, time, total):
    return json.dumps({"name": "port", "tags": {"host": node}, "fields": {"rx": total}, "timestamp": time})


def _telegraf_line(node, time, total):
    return f"port,host={node} rx={total}i {time * 10**9}"


def _gnmic(node, time, total):
    return json.dumps([{"name": "port", "timestamp": time * 10**9, "tags": {"host": node}, "values": {"rx": total}}])


def _prometheus(node, time, total):
    return json.dumps({"timestamp": format_time(time), "value": str(total), "name": "rx", "labels": {"host": node}})


def _otlp(node, time, total):
    host = {"key": "host", "value": {"stringValue": node}}
    point = {"timeUnixNano": str(time * 10**9), "asInt": str(total), "attributes": [host]}
    metric = {"name": "rx", "sum": {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": [point]}}
    return json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]})


COLLECTORS = {
    "telegraf-json": _telegraf_json,
    "telegraf-line": _telegraf_line,
    "gnmic": _gnmic,
    "prometheus-kafka-adapter": _prometheus,
    "otlp-json": _otlp,
}


def write_topology(path, graph=RING):
    path.write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in graph.edges))
    return path


def incidents(first, every, graph=RING):
    """Strong paths without end, each in another place."""
    nodes = list(graph) * 2
    for number in count():
        at, start = 5 * number % len(graph), first + number * every
        yield Incident("path", tuple(nodes[at : at + 5]), start, start + INCIDENT_TICKS, 0.97)


class Source:
    """Makes one stream's records, tick after tick, and keeps them. Collectors send raw counters, unkeyed."""

    def __init__(
        self, name, topic, format="snapshot", *, first=200, every=500, seed=0, partitions=1, graph=RING, **settings
    ):
        self.name, self.topic, self._format, self._partitions = name, topic, format, partitions
        self.settings = {"topic": topic, "topology": "ring.csv", "period": PERIOD, "false_alarm_every": 10**6}
        if format != "snapshot":
            self.settings |= {"format": format, "kind": "counter", "lateness": "5m", "metric": "rx", "node": "{host}"}
        self.settings |= settings
        self.sent = []
        self._simulator = Simulator(graph, "path", incidents(first, every, graph), seed=seed)
        self._topology = Topology(graph)
        self._totals = np.zeros(len(graph), dtype=np.int64)
        self._scatter = np.random.default_rng(seed)

    @property
    def ticks(self):
        return self._simulator.tick

    def take(self, ticks):
        messages = []
        for tick, row in enumerate(self._simulator.take(ticks), self.ticks - ticks):
            messages += self._encode(START + tick * PERIOD, row)
        self.sent += messages
        return messages

    def _encode(self, time, row):
        if self._format == "snapshot":
            return [Message(self.topic, self.name.encode(), encode_snapshot(self._topology, time, row))]
        self._totals += np.round(1e6 * (100 + row)).astype(np.int64)
        partitions = self._scatter.integers(self._partitions, size=len(row)).tolist()
        return [
            Message(self.topic, None, COLLECTORS[self._format](node, time, total).encode(), partition)
            for node, total, partition in zip(self._topology.nodes, self._totals.tolist(), partitions, strict=True)
        ]

    def undisturbed_alarms(self, config):
        """From one `Stream` that is given every record in order, with no broker, service or checkpoint."""
        settings = config.streams[self.name]
        return [alarm.to_json() for alarm in feed(Stream(self.name, settings, load_topology(settings)), self.sent)]


def feed(stream, messages):
    """Give a stream the messages as records of one partition, and return its alarms."""
    partition = (stream.config.topics[0], 0)
    stream.assign([partition])
    records = [Record(*partition, offset, it.key, it.value, 0) for offset, it in enumerate(messages)]
    batches = (Batch(partition, records[at : at + 1000]) for at in range(0, len(records), 1000))
    return [alarm for batch in batches for alarm in stream.feed(batch).alarms]
