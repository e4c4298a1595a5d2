"""Bad records, failing streams, missing topics and absent brokers."""

import logging
import os
import threading
import time
from contextlib import closing

import pytest

from support.daemons import read_all, running, write_config
from support.telemetry import Source
from support.waiting import free_port, wait_for
from topowatchd.config import load_config
from topowatchd.errors import InputError
from topowatchd.service import Service, runner
from topowatchd.sources.kafka import KafkaTransport, MemoryTransport, Message, Outage, Refused
from topowatchd.sources.kafka.client import clients, failures
from topowatchd.stream import Stream
from topowatchd.ticks import sample_ticks


def test_a_flood_of_bad_records_is_counted_in_full_but_copied_and_logged_at_a_bounded_rate(site, caplog):
    core = site.source("core")
    site.configure({"rejected_topic": "rejected"})
    site.send(core, 250)
    site.client.send([Message("core", b"core", b"\xff\n\x1b[2J not a record")] * 5000)
    site.client.send([Message("core", b"core", None), Message("core", b"other", b"{}")])
    site.send(core, 250)
    began = time.monotonic()
    with site.run() as service:
        rejected = service.until_read(core).stream.rejected
        assert (rejected["malformed"], rejected["tombstone"], service.view().rejected["unknown_stream"]) == (5000, 1, 1)
    copies = read_all(site.client, "rejected")
    assert 100 <= len(copies) <= 100 + 10 * (time.monotonic() - began)
    assert copies[0].value == b"\xff\n\x1b[2J not a record"
    assert 1 <= caplog.text.count("(malformed)") <= 10
    assert "(tombstone)" in caplog.text and "\x1b" not in caplog.text
    assert site.alarms() == site.undisturbed_alarms()


def test_a_stream_that_fails_stops_no_other_and_later_catches_up(site, monkeypatch):
    core, edge = site.source("core", "shared"), site.source("edge", "shared")
    site.configure()
    feed = Stream.feed

    def feed_with_a_bug(stream, batch):
        outcome = feed(stream, batch)
        if stream.name == "edge":
            raise ZeroDivisionError("a bug")
        return outcome

    monkeypatch.setattr(runner, "_FIRST_RETRY_SECONDS", 0.5)
    monkeypatch.setattr(Stream, "feed", feed_with_a_bug)
    site.send(core, 450)
    site.send(edge, 450)
    with site.run() as service:
        service.until_read(core)
        service.until(lambda view: view.streams["edge"].failure == "a bug")
        monkeypatch.setattr(Stream, "feed", feed)
        assert service.until_read(edge).failure == ""
        assert service.view().streams["core"].stream.snapshots == 450
    assert sorted(site.alarms()) == sorted(site.undisturbed_alarms())


def test_a_stream_whose_records_the_broker_refuses_stops_no_other(site):
    class Choosy(MemoryTransport):
        def send(self, messages):
            if any(message.key == b"edge" for message in messages):
                raise Refused("too large")
            return super().send(messages)

    core, edge = site.source("core"), site.source("edge")
    site.configure()
    site.send(core, 450)
    site.send(edge, 450)
    with site.run(Choosy(site.broker)) as service:
        service.until(lambda view: view.connected and view.streams["edge"].failure == "too large")
    assert site.alarms() == core.undisturbed_alarms(site.config) != []


def test_missing_topics_are_named_and_not_created(site):
    site.sources.append(Source("core", "absent"))
    site.configure({"create_topics": False}, state={"topic": "state"})
    with pytest.raises(InputError, match=r"alarms, state \(4 partitions, cleanup.policy=compact.*create_topics: true"):
        Service(site.config, MemoryTransport(site.broker)).run()
    site.client.create("alarms")
    site.client.create("state", compacted=True)
    with pytest.raises(InputError, match=r"stream 'core': .*topic absent"):
        Service(site.config, MemoryTransport(site.broker)).run()
    assert site.broker.topics.keys() == {"alarms", "state"}


def test_a_stream_waits_for_its_topic_while_the_others_run(site):
    core, late = site.source("core"), Source("late", "absent")
    site.sources.append(late)
    site.client.create("alarms")
    site.configure({"create_topics": False})
    site.send(core, 10)
    with site.run() as service:
        service.until_read(core)
        assert "topic absent" in service.view().streams["late"].failure
        site.client.create("absent")
        site.send(late, 10)
        service.until_read(late)


def test_losing_the_rejected_topic_stops_no_alarm(site):
    core = site.source("core")
    for topic in ("alarms", "rejected"):
        site.client.create(topic)
    site.configure({"rejected_topic": "rejected", "create_topics": False})
    with site.run() as service:
        service.until(lambda view: view.connected)
        del site.broker.topics["rejected"]
        for _ in range(2):
            site.client.send([Message("core", b"core", b"bad")])
            site.send(core, 250)
            service.until_read(core)
    assert site.alarms() == site.undisturbed_alarms()


def test_work_that_outlasts_the_session_timeout_keeps_its_place_in_the_group(broker, tmp_path, monkeypatch, caplog):
    core = Source("core", broker.new_topic(), baseline="standard-normal")
    settings = {"kafka": {"session_timeout": "4s"}, "state": {"topic": f"state-of-{core.topic}"}}
    config = load_config(write_config(tmp_path, [core], broker.address, **settings))
    feed, pauses = Stream.feed, [6]
    monkeypatch.setattr(
        Stream, "feed", lambda *arguments: time.sleep(pauses.pop() if pauses else 0) or feed(*arguments)
    )
    caplog.set_level(logging.INFO, "topowatchd")
    with closing(KafkaTransport(config.kafka)) as producer, running(config, KafkaTransport(config.kafka)) as service:
        for _ in range(2):
            producer.send(core.take(50))
            service.until_read(core)
    assert caplog.text.count("running 1 of 1 streams") == 1
    assert "not stored" not in caplog.text


def test_a_sparse_partition_is_held_back_on_a_backlog(site, monkeypatch):
    """The memory transport gives 1,000 records of each partition a poll, so the sparse one would run far ahead."""
    ports = site.source("ports", format="telegraf-json", partitions=2)
    site.configure()
    site.broker.retention = 100_000
    monkeypatch.setattr(sample_ticks, "_HELD_SAMPLES", 16_000)
    messages = ports.take(6000)
    site.client.send([message._replace(partition=int(b'"r0"' in message.value)) for message in messages])
    expected, fetched = site.undisturbed_alarms(), []

    class Watched(MemoryTransport):
        def fetch_only(self, partitions):
            fetched.append(set(partitions))
            super().fetch_only(partitions)

    with site.run(Watched(site.broker)) as service:
        service.until(lambda view: view.connected and site.alarms()[: len(expected)] == expected)
    assert {("ports", 0)} in fetched


def test_attempts_on_an_absent_broker_leave_no_thread_or_socket_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(clients, "_CONNECT_SECONDS", 0.4)
    config = load_config(write_config(tmp_path, [Source("core", "core")], f"127.0.0.1:{free_port()}"))
    transport = KafkaTransport(config.kafka)
    # Captured log records would hold on to the sockets.
    monkeypatch.setattr(logging.getLogger("kafka"), "handlers", [failures.connection_faults])
    before = threading.active_count(), len(os.listdir("/dev/fd"))
    for _ in range(3):
        for attempt in (lambda: transport.describe(["core"]), lambda: transport.send([Message("core", b"", b"")])):
            with pytest.raises(Outage, match="ECONNREFUSED"):
                attempt()
            transport.close()
    wait_for(lambda: threading.active_count() <= before[0] and len(os.listdir("/dev/fd")) <= before[1], "clean-up", 30)


def test_it_is_not_ready_while_the_broker_is_away_at_the_start_or_later(own_broker, tmp_path, monkeypatch):
    monkeypatch.setattr(clients, "_CONNECT_SECONDS", 1)
    core = Source("core", own_broker.new_topic(), baseline="standard-normal")
    config = load_config(write_config(tmp_path, [core], own_broker.address, kafka={"session_timeout": "2s"}))

    def send(ticks):
        transport = KafkaTransport(config.kafka)
        transport.send(core.take(ticks))
        transport.close()

    send(270)
    own_broker.stop()
    with running(config, KafkaTransport(config.kafka)) as service:
        assert not service.until(lambda view: view.outages and view.broker_error).connected
        own_broker.start()
        service.until_read(core)
        own_broker.stop()
        service.until(lambda view: not view.connected)
        own_broker.start()
        service.until(lambda view: view.connected)
        send(300)
        assert service.until_read(core).stream.snapshots == 570
    alarms = {record.value for record in own_broker.read(config.kafka.alarm_topic)}
    assert alarms == set(core.undisturbed_alarms(config)) != set()


def test_a_group_that_never_answers_is_an_outage_with_a_cause(site):
    class Unanswered(MemoryTransport):
        def poll(self, timeout):
            return time.sleep(timeout) or {}

    site.source("core")
    site.configure({"request_timeout": "1s"})
    with site.run(Unanswered(site.broker)) as service:
        service.until(lambda view: "has no coordinator" in view.broker_error)
