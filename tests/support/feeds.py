"""Telemetry for tests in which the wall clock matters, and interface counters with cuts in them."""

import json
import time
from itertools import count

import networkx as nx

from support.telemetry import PERIOD, START, Source
from topowatchd.simulation.faults import Fault
from topowatchd.simulation.ports import IF_MIB, PortSimulator, cables_for
from topowatchd.sources.kafka import Message

CUT_TICKS = 60


def from_now(seconds):
    """An event time on the grid of ticks."""
    return round((time.time() + seconds) / PERIOD) * PERIOD


def telegraf_poll(moment, router, interface, readings):
    fields, tags = {IF_MIB[role]: value for role, value in readings.items()}, {"source": router, "ifName": interface}
    return json.dumps({"name": "interface", "tags": tags, "fields": fields, "timestamp": moment}).encode()


class TimedSource(Source):
    """Its first tick is at `start`."""

    def __init__(self, *arguments, start, **settings):
        super().__init__(*arguments, **settings)
        self.start = start

    def _encode(self, time, row):
        return super()._encode(time - START + self.start, row)


class PortSource(Source):
    """Telegraf's polls of a small ring's ports. One link after another is cut."""

    def __init__(self, name, topic, directory, *, start, first, every, seed, partitions):
        ring = nx.cycle_graph(["ams", "fra", "mil", "par"])
        cables, links = cables_for(ring), list(ring.edges)
        rows = ["source,source_interface,target,target_interface", *map(",".join, cables)]
        (directory / "cables.csv").write_text("\n".join(rows) + "\n")
        super().__init__(name, topic, topology="cables.csv", signal_on="links", lateness="5m")
        self.settings["format"] = "telegraf-json"
        self.start, self._partitions = start, partitions
        cuts = (Fault("cut", links[n % 4], first + n * every, first + n * every + CUT_TICKS) for n in count())
        self._simulator = PortSimulator(cables, cuts, period=PERIOD, seed=seed)

    def take(self, ticks):
        messages = []
        for tick, router, interface, readings in self._simulator.polls(ticks):
            record = telegraf_poll(self.start + tick * PERIOD, router, interface, readings)
            messages.append(Message(self.topic, None, record, int(self._scatter.integers(self._partitions))))
        self.sent += messages
        return messages
