import threading
import time

import pytest

from support.daemons import read_all
from topowatchd.checkpoint.store import load_newest
from topowatchd.checkpoint.streams import choose_store
from topowatchd.config import load_config
from topowatchd.errors import InputError
from topowatchd.service import Service
from topowatchd.sources.kafka import MemoryTransport, Message, Outage
from topowatchd.sources.kafka.placement import home_partition


@pytest.fixture
def pair(site):
    """Two streams with different partitions of one topic."""
    assert home_partition(b"core", 2) != home_partition(b"west", 2)
    sources = [site.source(name, "shared", partitions=2) for name in ("core", "west")]
    site.configure(state={"topic": "state", "checkpoint_every": "1ms"})
    return sources


def stored_offset(site, name):
    store = choose_store(site.config, site.client)
    store.refresh()
    return load_newest(store, name).checkpoint.header.position[0].offset


def test_a_stream_moves_with_its_partition_and_its_state(site, pair):
    with site.run() as first:
        for source in pair:
            site.send(source, 270)
            first.until_read(source)
        first.until(lambda _: [stored_offset(site, source.name) for source in pair] == [270, 270])
        with site.run() as second:
            [moved] = second.until(lambda view: view.streams).streams
            first.until(lambda view: view.streams.keys() == {"core", "west"} - {moved})
            for source in pair:
                site.send(source, 500)
            assert second.until_read(next(it for it in pair if it.name == moved)).stream.snapshots == 500
        for source in pair:
            site.send(source, 200)
            first.until_read(source)
    assert sorted(site.alarms()) == sorted(site.undisturbed_alarms())


def test_an_owner_that_stalls_in_mid_checkpoint_cannot_overwrite_its_successor(site):
    core = site.source("core")
    site.configure(state={"topic": "state", "checkpoint_every": "1ms"})
    armed, stalled, resume, tried = (threading.Event() for _ in range(4))

    class Stalling(MemoryTransport):
        def transaction(self, offsets):
            if armed.is_set():
                stalled.set()
                resume.wait(300)
            return super().transaction(offsets)

        def poll(self, timeout):
            if resume.is_set():
                tried.set()
                return {}
            return super().poll(timeout)

    with site.run(Stalling(site.broker)) as old:
        old.until(lambda view: view.connected)
        armed.set()
        site.send(core, 50)
        old.until(lambda _: stalled.is_set())
        with site.broker.changed:
            site.broker.members.clear()
            site.broker.rebalance()
        site.send(core, 50)
        with site.run() as new:
            new.until_read(core)
        resume.set()
        old.until(lambda _: tried.is_set())
    assert stored_offset(site, "core") == 100


def test_an_unkeyed_topic_stays_whole_on_one_replica(site):
    ports = site.source("ports", format="telegraf-json", partitions=4)
    site.configure(state={"topic": "state"})
    site.send(ports, 1150)
    expected = set(site.undisturbed_alarms())
    with site.run() as first, site.run() as second:
        first.until(lambda view: view.connected and second.view().connected)
        first.until(lambda _: set(site.alarms()) == expected)
        first.until(lambda view: len(view.streams) + len(second.view().streams) == 1)


def test_records_that_would_split_a_stream_are_refused_with_the_cure(site, pair, caplog):
    site.configure({"rejected_topic": "rejected"}, state={"topic": "state"})
    away = 1 - home_partition(b"core", 2)
    site.client.send([message._replace(partition=away) for message in pair[0].take(30)])
    with site.run() as service:
        view = service.until(lambda view: view.rejected.get("wrong_partition") == 30)
    assert view.streams["core"].stream.snapshots == 0
    assert f"its records belong on partition {1 - away}" in caplog.text
    assert len(read_all(site.client, "rejected")) == 30


def test_strays_in_the_backlog_of_a_partition_that_is_no_stream_s_home_are_noticed(site):
    sources = [site.source(name, "shared", partitions=8) for name in ("core", "west")]
    site.configure(state={"topic": "state"})
    unused = min(set(range(8)) - {home_partition(source.name.encode(), 8) for source in sources})
    site.client.send([message._replace(partition=unused) for message in sources[0].take(30)])
    with site.run() as service:
        service.until(lambda view: view.rejected.get("wrong_partition"))


def test_a_replica_with_a_directory_store_is_turned_away(site, pair):
    site.configure({"session_timeout": "1s"}, state={"directory": "first"})
    with site.run() as first:
        first.until(lambda view: view.connected)
        site.configure({"session_timeout": "1s"}, state={"directory": "second"})
        with pytest.raises(InputError, match="Replicas need a shared store"):
            Service(load_config(site.file), MemoryTransport(site.broker)).run()
        site.send(pair[0], 10)
        first.until_read(pair[0])


def test_a_state_topic_that_would_expire_is_refused(site, pair):
    site.client.create("state")
    with pytest.raises(InputError, match=r"cleanup\.policy=compact"):
        Service(site.config, MemoryTransport(site.broker)).run()


def test_forwarded_snapshots_give_the_alarms_of_the_collector_s_records(site):
    ports = site.source("ports", format="telegraf-json", partitions=2)
    site.configure()
    site.send(ports, 1150)
    expected = site.undisturbed_alarms()
    direct = dict(ports.settings)
    ports.settings["forward_to"] = "snapshots"
    site.configure(state={"directory": "assembler"})
    with site.run() as assembler:
        assembler.until(lambda view: view.connected and len(read_all(site.client, "snapshots")) > 1110)
    assert site.alarms() == []
    shared = ("topology", "period", "false_alarm_every", "baseline", "detectors")
    ports.settings = {"topic": "snapshots", **{key: direct[key] for key in shared}}
    site.configure()
    with site.run() as service:
        service.until(lambda _: site.alarms() == expected)


def test_slow_checkpoints_leave_most_of_the_time_to_a_backlog_and_are_not_read_back_on_reconnecting(site):
    core = site.source("core")
    site.configure(state={"topic": "state", "checkpoint_every": "1ms"})
    writes, reads, outages = [], [], [Outage("cut")]

    class Slow(MemoryTransport):
        def transaction(self, offsets):
            writes.append(time.sleep(0.05))
            return super().transaction(offsets)

        def poll(self, timeout):
            if len(writes) > 1 and outages:
                raise outages.pop()
            return super().poll(timeout)

        def read(self, partition, start, stop):
            reads.append(partition)
            return super().read(partition, start, stop)

    site.client.send([Message("core", b"core", b"bad")] * 19_000)
    site.send(core, 10)
    with site.run(Slow(site.broker)) as service:
        service.until_read(core)
        # The backlog takes twenty polls.
        assert len(writes) < 10
    assert not outages and set(reads) == {("state", 0)}
