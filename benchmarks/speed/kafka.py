"""Kafka to alarm, against a bare consumer and against a second replica."""

import time
from contextlib import ExitStack
from functools import partial

import click
import msgspec
import numpy as np
from benchmarks.speed.rig import on_core

from support.telemetry import COLLECTORS, PERIOD, START, Source
from support.waiting import wait_for
from topowatch import Monitor
from topowatchd.formats.snapshots import encode_snapshot
from topowatchd.sources.kafka import Message

WARM_UP = 800


def packed(sources, topology, start, stop, encoding="packed"):
    """Batches of float32 noise for every source, tick by tick."""
    rng, step = np.random.default_rng(start), max(1, 1_000_000 // (len(sources) * len(topology.nodes)))
    for first in range(start, stop, step):
        yield [
            Message(source.topic, source.name.encode(), encode_snapshot(topology, START + tick * PERIOD, row, encoding))
            for tick in range(first, min(first + step, stop))
            for source, row in zip(sources, noise(rng, len(sources), topology), strict=True)
        ]


def noise(rng, rows, topology):
    return rng.standard_normal((rows, len(topology.nodes)), dtype=np.float32).astype(float)


def packed_floats(rig, ticks=12_000):
    topology, sources = rig.topology(10_000), [Source("large", rig.broker.new_topic(), topology="10000.csv")]
    with rig.daemon(sources) as daemon:
        rig.release(packed(sources, topology, 0, WARM_UP), [daemon], WARM_UP)
        rate = ticks / rig.release(packed(sources, topology, WARM_UP, WARM_UP + ticks), [daemon], WARM_UP + ticks)
    monitor = Monitor(topology.graph, false_alarm_every=10**6, period=PERIOD, start=START)
    draw, seconds = partial(noise, np.random.default_rng(0), topology=topology), 0.0
    monitor.update(draw(WARM_UP))
    with on_core(0):
        for _ in range(ticks // 100):
            rows, began = draw(100), time.perf_counter()
            monitor.update(rows)
            seconds += time.perf_counter() - began
    bare, library = rig.bare_rate(sources[0].topic), ticks / seconds
    click.echo(f"packed, 10,000 nodes: {rate:,.0f}/s; bare consumer {bare:,.0f}/s; Monitor.update {library:,.0f}/s")
    click.echo(f"  {rate / min(bare, library):.0%} of the slower")


def named_values(rig, ticks=6000):
    topology = rig.topology(1000)
    for encoding, parse in (("json", msgspec.json.decode), ("msgpack", msgspec.msgpack.decode)):
        sources = [Source(encoding, rig.broker.new_topic(), topology="1000.csv")]
        with rig.daemon(sources) as daemon:
            rig.release(packed(sources, topology, 0, WARM_UP, encoding), [daemon], WARM_UP)
            stop = WARM_UP + ticks
            rate = ticks / rig.release(packed(sources, topology, WARM_UP, stop, encoding), [daemon], stop)
        bare = rig.bare_rate(sources[0].topic, parse)
        click.echo(f"{encoding}, 1,000 nodes: {rate:,.0f}/s; bare parsing consumer {bare:,.0f}/s\n  {rate / bare:.0%}")


def collectors(rig, nodes=500, ticks=1000):
    graph = rig.topology(nodes).graph
    for format in COLLECTORS:
        topic = rig.broker.new_topic(4)
        source = Source(format, topic, format, graph=graph, first=10**9, partitions=4, topology=f"{nodes}.csv")
        source.settings["lateness"] = "30s"
        with rig.daemon([source]) as daemon:
            rig.release((source.take(50) for _ in range(WARM_UP // 50)), [daemon], WARM_UP - 10)
            seconds = rig.release((source.take(50) for _ in range(ticks // 50)), [daemon], WARM_UP + ticks - 10)
        rate = nodes * ticks / seconds
        bare = rig.bare_rate(topic, bytes.split if format == "telegraf-line" else msgspec.json.decode)
        click.echo(f"{format}: {rate:,.0f} records/s; bare parsing consumer {bare:,.0f}/s\n  {rate / bare:.0%}")


def replicas(rig, streams=32, ticks=8000):
    """At 400 nodes a snapshot takes the most work per byte, which keeps the broker's share of the cores small."""
    topology, topic = rig.topology(400), rig.broker.new_topic(16)
    sources = [Source(f"site-{number}", topic, topology="400.csv") for number in range(streams)]
    settings = {"kafka": {"group": topic, "alarm_topic": "alarms"}, "state": {"topic": "state"}}
    rates, daemons, done = [], [], 0
    with ExitStack() as stack:
        for core in range(2):
            daemons.append(stack.enter_context(rig.daemon(sources, core, **settings)))
            wait_for(lambda: all(daemon.metric("stream_ready") for daemon in daemons), "the streams to be shared out")
            for count in (WARM_UP, ticks):
                seconds = rig.release(packed(sources, topology, done, done + count), daemons, done + count, streams)
                done += count
            rates.append(streams * ticks / seconds)
    click.echo(f"{streams} streams of 400 nodes: {rates[0]:,.0f} snapshots/s on one daemon, {rates[1]:,.0f}/s on two")
    click.echo(f"  {rates[1] / rates[0]:.2f} times")


def many_streams(rig, streams=1000, ticks=400):
    topology, topic = rig.topology(100), rig.broker.new_topic(8)
    sources = [Source(f"site-{number}", topic, topology="100.csv") for number in range(streams)]
    with rig.daemon(sources) as daemon:
        rig.release(packed(sources, topology, 0, WARM_UP), [daemon], WARM_UP, streams)
        seconds = rig.release(packed(sources, topology, WARM_UP, WARM_UP + ticks), [daemon], WARM_UP + ticks, streams)
        megabytes = daemon.resident_megabytes()
    click.echo(f"{streams:,} streams of 100 nodes: {streams * ticks / seconds:,.0f} snapshots/s in {megabytes:,.0f} MB")
