"""A broker, daemons on cores of their own, and a bare consumer to compare them with.

The records are written in one transaction, so a daemon that is already warm meets them all at once.
The broker has no core of its own.
"""

import os
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from kafka import KafkaConsumer, TopicPartition

from support.broker import Broker
from support.daemons import Daemon, write_config
from support.telemetry import PERIOD, START, write_topology
from support.waiting import wait_for
from topowatchd.config.kafka import KafkaConfig
from topowatchd.config.stream import Duration
from topowatchd.simulation import small_world
from topowatchd.sources.kafka import KafkaTransport
from topowatchd.topology import read_topology

CORES = sorted(os.sched_getaffinity(0))


@contextmanager
def on_core(number):
    """Threads and processes that are started meanwhile stay there."""
    os.sched_setaffinity(0, {CORES[-1 - number % len(CORES)]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


class Rig:
    def __init__(self, broker, directory):
        self.broker, self.directory = broker, directory

    def topology(self, nodes):
        return read_topology(write_topology(self.directory / f"{nodes}.csv", small_world(nodes)))

    def daemon(self, sources, core=0, kafka=(), **settings):
        settings = {"state": {"directory": f"state-{sources[0].topic}"}, **settings}
        file = write_config(self.directory, sources, self.broker.address, f"{core}.yaml", kafka, **settings)
        with on_core(core):
            return Daemon(file)

    def release(self, batches, daemons, ticks, streams=1, period=PERIOD):
        """Seconds from the commit of the messages until every stream has closed `ticks` ticks."""
        config = KafkaConfig(brokers=self.broker.address, session_timeout=Duration(240))
        with closing(KafkaTransport(config)) as transport, transport.transaction({}) as send:
            for messages in batches:
                send(messages)
        began = time.perf_counter()

        def done():
            # Scrapes take their time from the daemon's core, so they are rarer where they are larger.
            time.sleep(0.2 + streams / 200)
            lasts = [last for daemon in daemons for last in daemon.metric("last_tick_timestamp_seconds").values()]
            return len(lasts) == streams and all(last >= START + (ticks - 1) * period for last in lasts)

        wait_for(done, "the daemons", 3600)
        return time.perf_counter() - began

    def bare_rate(self, topic, parse=len):
        """Records a second, for a consumer that does nothing but `parse` each value."""
        settings = {"auto_offset_reset": "earliest", "max_partition_fetch_bytes": 4 << 20, "max_poll_records": 10_000}
        with on_core(0), KafkaConsumer(bootstrap_servers=self.broker.address, **settings) as consumer:
            partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
            consumer.assign(partitions)
            ends, count, began = consumer.end_offsets(partitions), 0, time.perf_counter()
            # Each partition ends in a transaction marker.
            while any(consumer.position(partition) < end - 1 for partition, end in ends.items()):
                for records in consumer.poll(1000).values():
                    for record in records:
                        parse(record.value)
                    count += len(records)
            return count / (time.perf_counter() - began)


@contextmanager
def rig():
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch, heap="1g") as broker:
        yield Rig(broker, Path(scratch))
