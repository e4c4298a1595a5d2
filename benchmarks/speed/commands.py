"""Whole commands, as a user runs them: from the start of the process to its end, with a warm kernel cache."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import yaml
from benchmarks.speed.graphs import GRAPHS, SIZES, regular
from benchmarks.speed.table import row, table

from support.broker import Broker
from support.daemons import TOPOWATCH, Daemon
from support.waiting import free_port, wait_for

TICKS = 800


def write_signal(file, size):
    """White noise, with one flow along the first nodes for the last 100 ticks."""
    rng = np.random.default_rng(0)
    with open(file, "w") as out:
        print("time", *range(size), sep=",", file=out)
        for tick in range(TICKS):
            values = rng.integers(1000, 2000, size)
            values[:20] += rng.integers(3000) if tick >= TICKS - 100 else 1500
            print(1_700_000_000 + 10 * tick, ",".join(map(str, values.tolist())), sep=",", file=out)


def write_stream(folder, graph, brokers="127.0.0.1:9092", suspect=False):
    """Returns the config's file."""
    nx.write_edgelist(graph, folder / "topology.txt", data=False)
    stream = {"topic": "signal", "topology": "topology.txt", "period": "10s"}
    if suspect:
        lost = {"name": "cut", "removed": [list(map(str, list(graph.edges)[-1]))]}
        subgraph = {"type": "subgraph", "shift": "normalised-laplacian", "taps": [1, -0.4], "suspects": [lost]}
        stream["detectors"] = ["path", subgraph]
    kafka = {"brokers": [brokers], "create_topics": True}
    file = folder / ("suspect.yaml" if suspect else "topowatch.yaml")
    file.write_text(yaml.safe_dump({"kafka": kafka, "listen": f"127.0.0.1:{free_port()}", "streams": {"s": stream}}))
    return file


def seconds(*arguments, **options):
    began = time.perf_counter()
    subprocess.run([*TOPOWATCH, *arguments], check=True, capture_output=True, **options)
    return f"{time.perf_counter() - began:.1f}"


def commands():
    def run_all(folder, graph, signal):
        config, topology = write_stream(folder, graph), folder / "topology.txt"
        return [
            seconds("check", config),
            seconds("replay", signal, "--topology", topology),
            seconds("plan", "--config", config),
            seconds("fit", signal, "--topology", topology),
            seconds("sensors", write_stream(folder, graph, suspect=True)),
        ]

    table(
        f"Commands, in seconds; the recording has {TICKS} ticks",
        "Graph",
        "Nodes",
        "check",
        "replay",
        "plan",
        "fit",
        "sensors",
    )
    for size in SIZES[:-1]:
        with tempfile.TemporaryDirectory() as scratch:
            write_signal(signal := Path(scratch, "signal.csv"), size)
            if size == SIZES[0]:
                run_all(Path(scratch), regular(size), signal)
            for kind, make in GRAPHS.items():
                graph = make(size)
                row(kind, f"{len(graph):,}", *run_all(Path(scratch), graph, signal))


def start_up():
    """Each step lists the kernels that it had to compile, into a cache that starts empty."""
    table("Start-up, 100 nodes", "Step", "Seconds", "Kernels compiled")
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch) as broker:
        folder, cache = Path(scratch), Path(scratch, "cache")
        config = write_stream(folder, regular(100), broker.address)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        write_signal(folder / "signal.csv", 100)
        seconds("publish", folder / "signal.csv", "--config", config)

        def run():
            began = time.perf_counter()
            with Daemon(config, "--reset-state", "s", env=environment) as daemon:
                wait_for(lambda: daemon.metric("alarms_total", detector="path").get("s"), "an alarm", 600)
                took = time.perf_counter() - began
                daemon.stop()
            return f"{took:.1f}"

        for name, step in (
            ("`--help`", lambda: seconds("--help", env=environment)),
            ("`check`", lambda: seconds("check", config, env=environment)),
            ("first `run`, until an alarm from the backlog", run),
            ("second `run`, the same", run),
        ):
            before = len(list(cache.rglob("*.nbc")))
            row(name, step(), len(list(cache.rglob("*.nbc"))) - before)
