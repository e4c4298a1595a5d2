"""Interface counters at scale: backtests against merely reading the data, and one stream of 100,000 ports."""

import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
from benchmarks.speed.commands import seconds
from benchmarks.speed.library import resident_megabytes
from benchmarks.speed.table import row, table

from support.daemons import TOPOWATCH
from support.stores import if_mib, prometheus_with
from support.streams import stream_config
from topowatchd.formats.window import Window
from topowatchd.simulation import Fault, PortSimulator, cables_for, small_world
from topowatchd.simulation.files import write_cables, write_counters
from topowatchd.stream import Batch, Stream
from topowatchd.topology import read_topology

PORTS = (500, 5000)
PORTS_A_ROUTER = 6
ROLES = ("ifHCInOctets", "ifHCOutOctets", "ifInErrors", "ifOutDiscards", "ifHighSpeed")


def simulator(ports, faults=()):
    return PortSimulator(cables_for(small_world(ports // PORTS_A_ROUTER)), faults, period=60)


def timed(*command):
    """The second of two runs, in seconds, and its peak of memory in megabytes."""
    for _ in range(2):
        began, peak = time.perf_counter(), 0.0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            # The system's own account of a child starts from its parent's size.
            while process.poll() is None:
                with suppress(OSError, StopIteration):
                    peak = resident_megabytes("VmHWM", process.pid)
                time.sleep(0.02)
        assert process.returncode == 0, command
    return time.perf_counter() - began, peak


def long_csv():
    table(
        "A long CSV of counters, in seconds",
        "Interfaces",
        "Polls",
        "DuckDB reads it",
        "replay",
        "Ratio",
        "replay --drill",
    )
    for ports in (200, 2000):
        with tempfile.TemporaryDirectory() as scratch:
            write_counters(Path(scratch), simulator(ports), [], ticks=2880, start=1_800_000_000, period=60)
            read = f"import duckdb; duckdb.sql(\"set threads=1; create table t as from '{scratch}/signal.csv'\")"
            replay = (
                *TOPOWATCH,
                "replay",
                f"{scratch}/signal.csv",
                "--topology",
                f"{scratch}/topology.csv",
                "--signal-on",
                "links",
            )
            peer, ours, drill = (timed(*it)[0] for it in ([sys.executable, "-c", read], replay, [*replay, "--drill"]))
            row(f"{ports:,}", "2,880", f"{peer:.1f}", f"{ours:.1f}", f"{ours / peer:.1f}", f"{drill:.1f}")


def _fetch_and_parse(url, days):
    """In pages of two hours, with the standard library's parser."""
    began = time.perf_counter()
    with httpx.Client(trust_env=False, timeout=60, headers={"Accept-Encoding": "identity"}) as client:
        for until in time.time() - 7200 * np.arange(12 * days):
            json.loads(client.get(f"{url}/api/v1/query", params={"query": '{job="snmp"}[2h]', "time": until}).content)
    return time.perf_counter() - began


def prometheus():
    table(
        "Interfaces in Prometheus, in and out each minute; in seconds",
        *("Interfaces", "Days", "init", "Fetch and parse", "replay", "Ratio", "Memory, MB", "replay --drill"),
    )
    for size, spans in zip(PORTS, [(1, 7), (1,)], strict=True):
        ticks, network = max(spans) * 1440, simulator(size)
        polls = ((*it[:3], {role: it[3][role] for role in ("in", "out")}) for it in network.polls(ticks))
        series = if_mib(polls, (time.time() // 60 - ticks) * 60, 60)
        with tempfile.TemporaryDirectory() as scratch, prometheus_with(Path(scratch, "store"), series) as store:
            del series
            write_cables(cables := Path(scratch, "cables.csv"), network.cables)
            config = Path(scratch, "topowatch.yaml")
            init = seconds("init", "--prometheus", store.url, "--topology", cables, "--output", config)
            for days in spans:
                peer, replay = _fetch_and_parse(store.url, days), ("replay", "--config", config, "--since", f"{days}d")
                ours, memory = timed(*TOPOWATCH, *replay)
                figures = f"{peer:.1f}", f"{ours:.1f}", f"{ours / peer:.1f}", f"{memory:.0f}"
                row(f"{size:,}", days, init, *figures, seconds(*replay, "--drill"))


def _watch_ports(scratch):
    """Runs in a process of its own, for the sake of its memory figures."""
    names = json.loads(Path(scratch, "names.json").read_text())
    labels = [json.dumps({"instance": name.split(":")[0], "ifName": name.split(":")[1]}).encode() for name in names]
    series = [("", role, text) for role in ROLES for text in labels]
    config = stream_config(topic=None, period=60, signal_on="links")
    stream, costs, alarms = Stream("net", config, read_topology(Path(scratch, "cables.csv"), "links")), [], []
    while len(values := np.fromfile(Path(scratch, "counters"), count=len(series), offset=8 * len(series) * len(costs))):
        moment = 1_800_000_000 + 60.0 * len(costs)
        present = values == values
        listed = series if present.all() else [it for it, there in zip(series, present, strict=True) if there]
        window = Window(
            moment + 40, listed, np.ones(len(listed), np.intp), np.full(len(listed), moment), values[present]
        )
        began = time.process_time()
        alarms += stream.feed(Batch(("net", 0), [], window)).alarms
        costs.append(time.process_time() - began)
    [alarm] = alarms
    assert (alarm.kind, alarm.at) == ("down", ("n7",))
    usual = np.mean(costs[-80:-16])
    return (
        f"{len(names):,}",
        f"{usual:.2f}",
        f"{usual / 60:.1%}",
        f"{max(costs[-16:]):.1f}",
        f"{resident_megabytes('VmHWM'):,.0f}",
    )


def ports():
    """From decoded samples on, past the warm-up of all detectors."""
    ticks = 720
    table(
        "One stream with five roles, each minute",
        "Ports",
        "Seconds a tick",
        "Share of a core",
        "Router failure, s",
        "Memory, MB",
    )
    for size in (10_000, 100_000):
        with (
            tempfile.TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
        ):
            network = simulator(size, [Fault("router", ("n7",), ticks - 12, ticks)])
            write_cables(Path(scratch, "cables.csv"), network.cables)
            Path(scratch, "names.json").write_text(json.dumps(network.cabling.ports))
            totals = np.zeros((4, len(network.cabling.ports)))
            with Path(scratch, "counters").open("wb") as file:
                for _ in range(ticks):
                    rates = {role: rows[0] for role, rows in network.take(1).items()}
                    totals += 60 / 8 * np.array([rates["in"], rates["out"], rates["errors"], rates["errors"]])
                    np.vstack([totals.round(), rates["speed"]]).tofile(file)
            row(*fresh.submit(_watch_ports, scratch).result())
