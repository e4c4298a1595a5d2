"""Routers' ports at a usual size and at ten times that: in the library, from Kafka, and on the page."""

import time

import msgspec
import numpy as np
import yaml
from benchmarks.speed.commands import seconds
from benchmarks.speed.counters import PORTS, simulator
from benchmarks.speed.library import seconds_each
from benchmarks.speed.rig import on_core
from benchmarks.speed.table import row, table

from support.browser import chromium, tab
from support.daemons import Daemon
from support.feeds import telegraf_poll
from support.telemetry import START
from support.waiting import free_port
from topowatch import Monitor
from topowatchd.simulation import Fault
from topowatchd.simulation.files import write_cables
from topowatchd.sources.kafka import Message

ROUTER = "n7"


def cabling():
    ticks, failure = 1000, 12
    table("`Monitor` on a `Cabling`, in milliseconds", "Ports", "Set-up", "A quiet tick", "Slowest of a router failure")
    rehearsal = simulator(PORTS[0], [Fault("router", (ROUTER,), ticks - failure, ticks)])
    Monitor(rehearsal.cabling, period=60).update(rehearsal.take(ticks))
    for size in PORTS:
        network = simulator(size, [Fault("router", (ROUTER,), ticks - failure, ticks)])
        began = time.perf_counter()
        monitor = Monitor(network.cabling, period=60, unit="bit/s")
        set_up = time.perf_counter() - began
        each = seconds_each(monitor.update, (network.take(1) for _ in range(ticks)))
        assert [alarm.at for alarm in monitor.open_alarms] == [(ROUTER,)]
        figures = set_up, np.mean(each[-256 - failure : -failure]), max(each[-failure:])
        row(f"{size:,}", *(f"{1000 * it:,.1f}" for it in figures))


def polls(network, topic, ticks):
    """Telegraf's records, a batch for each tick."""
    for _ in range(ticks):
        yield [Message(topic, None, telegraf_poll(START + 60 * tick, *port)) for tick, *port in network.polls(1)]


def page_seconds(browser, url):
    """Until the page has loaded and fetched its map."""
    with tab(browser) as page:
        began = time.perf_counter()
        with page.expect_response(lambda response: "map=" in response.url, timeout=300_000):
            page.goto(url)
        return f"{time.perf_counter() - began:.1f}"


def port_polls(rig, warm_up=60, ticks=240):
    table(
        "Telegraf's polls of four counters a port, in Kafka",
        *("Ports", "init, s", "Records a second", "Of a bare consumer", "replay, s", "First page, s", "Router page, s"),
    )
    for size in PORTS:
        topic, stop = rig.broker.new_topic(4), warm_up + ticks
        network = simulator(size, [Fault("router", (ROUTER,), stop - 12, stop)])
        cables, config = rig.directory / f"{size}.csv", rig.directory / f"{size}.yaml"
        write_cables(cables, network.cables)
        rig.release(polls(network, topic, warm_up), [], 0, streams=0)
        with on_core(0):
            where = "--brokers", rig.broker.address, "--topic", topic, "--topology", cables
            init = seconds("init", *where, "--output", config)
            settings = yaml.safe_load(config.read_text()) | {"listen": f"127.0.0.1:{free_port()}"}
            settings["kafka"] |= {"create_topics": True, "group": topic}
            config.write_text(yaml.safe_dump(settings | {"state": {"directory": f"state-{size}"}}))
            daemon = Daemon(config)
        with daemon, chromium() as browser:
            rig.release([], [daemon], warm_up - 5, period=60)
            rate = ticks * size / rig.release(polls(network, topic, ticks), [daemon], stop - 5, period=60)
            pages = [page_seconds(browser, f"{daemon.url}/{query}") for query in ("", f"?place={ROUTER}")]
        with on_core(0):
            replay = seconds("replay", "--config", config, "--since", "1d")
        row(
            f"{size:,}", init, f"{rate:,.0f}", f"{rate / rig.bare_rate(topic, msgspec.json.decode):.0%}", replay, *pages
        )
