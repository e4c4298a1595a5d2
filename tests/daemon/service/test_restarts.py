"""Checkpoints in a directory. Each source has incidents from ticks 200, 700, 1200 and so on, for 100 ticks."""

import json
import logging

import pytest

from support.daemons import Daemon, write_config
from support.feeds import TimedSource, from_now
from support.telemetry import RING, Source, feed, write_topology
from support.waiting import wait_for
from topowatchd.checkpoint import format, save_warm_start
from topowatchd.checkpoint.directory import DirectoryStore
from topowatchd.checkpoint.store import load_newest
from topowatchd.config import load_config
from topowatchd.errors import InputError
from topowatchd.service import Service
from topowatchd.service.plan import load_blueprints
from topowatchd.sources.kafka import KafkaTransport, MemoryTransport, Outage


@pytest.fixture
def core(site):
    source = site.source("core")
    site.configure()
    return source


def run_through(site, source, ticks, **options):
    site.send(source, ticks)
    with site.run(**options) as service:
        return service.until_read(source)


def newest_file(site):
    store = DirectoryStore(site.config.state.directory)
    return store.path("core", load_newest(store, "core").checkpoint.header.sequence % 2)


def stored(site):
    return {path.name: path.read_bytes() for path in site.config.state.directory.glob("*.checkpoint")}


def test_clean_restarts_in_mid_incident_repeat_no_work_and_no_alarm(site, core):
    assert [run_through(site, core, ticks).stream.snapshots for ticks in (270, 480, 400)] == [270, 480, 400]
    assert site.alarms() == site.undisturbed_alarms()


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[::-1]])
def test_a_damaged_checkpoint_falls_back_to_the_previous_one(site, core, damage):
    run_through(site, core, 270)
    run_through(site, core, 480)
    newest = newest_file(site)
    newest.write_bytes(damage(newest.read_bytes()))
    owned = run_through(site, core, 400)
    assert (owned.faults["checkpoint_damaged"], owned.stream.snapshots) == (1, 880)
    assert set(site.alarms()) == set(site.undisturbed_alarms())
    assert load_newest(DirectoryStore(site.config.state.directory), "core").damaged == 0


def test_a_full_disk_stops_no_alarm_and_spoils_no_checkpoint(site, core, monkeypatch):
    run_through(site, core, 270)
    before, write = stored(site), DirectoryStore.write

    def write_to_full_disk(store, *arguments):
        (site.config.state.directory / "draft").symlink_to("/dev/full")
        write(store, *arguments)

    site.configure(state={"checkpoint_every": "1s"})
    with monkeypatch.context() as patch, site.run() as service:
        patch.setattr(DirectoryStore, "write", write_to_full_disk)
        site.send(core, 800)
        service.until_read(core)
        service.until(lambda view: view.streams["core"].faults["checkpoint_failed"])
    assert site.alarms() == site.undisturbed_alarms()
    assert stored(site) == before
    run_through(site, core, 500)
    assert set(site.alarms()) == set(site.undisturbed_alarms())


def test_no_checkpoint_gets_ahead_of_an_unacknowledged_alarm(site, core):
    attempts = []

    class Deaf(MemoryTransport):
        def send(self, messages):
            attempts.append(messages)
            raise Outage("no acknowledgement")

    site.configure(state={"checkpoint_every": "1ms"})
    site.send(core, 600)
    with site.run(Deaf(site.broker)) as service:
        service.until(lambda view: len(attempts) >= 3 and not view.connected)
    assert site.alarms() == []
    run_through(site, core, 1)
    assert site.alarms() == site.undisturbed_alarms()


def test_a_checkpoint_from_a_newer_version_is_refused_untouched_until_reset(site, core, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(format, "VERSION", format.VERSION + 1)
        run_through(site, core, 100)
    before = stored(site)
    with pytest.raises(InputError, match=r"newer topowatch.*--reset-state core"):
        Service(site.config, MemoryTransport(site.broker)).run()
    assert stored(site) == before
    assert run_through(site, core, 1, reset_state=["core"]).stream.snapshots == 101
    assert run_through(site, core, 1).stream.snapshots == 1


def test_a_stream_whose_state_does_not_fit_stops_alone_and_is_reset_alone(site, core):
    edge = site.source("edge")
    site.configure()
    site.send(edge, 50)
    run_through(site, core, 50)
    core.settings["baseline"] = "learned"
    site.configure()
    site.send(edge, 5)
    with site.run() as service:
        assert service.until_read(edge).stream.snapshots == 5
        assert "standard-normal baseline" in service.view().streams["core"].failure
    site.send(edge, 7)
    with site.run(reset_state=["core"]) as service:
        assert (service.until_read(core).stream.snapshots, service.until_read(edge).stream.snapshots) == (50, 7)


def test_what_was_learned_survives_a_topology_changed_while_the_daemon_was_down(site):
    core = site.source("core", baseline="learned", first=10_000)
    site.configure()
    learned = run_through(site, core, 700).stream.status.learned_ticks
    changed = RING.copy()
    changed.add_edges_from([("r0", "r6"), ("r3", "new")])
    write_topology(site.directory / "ring.csv", changed)
    status = run_through(site, core, 5).stream.status
    assert status.ready and status.learned_ticks >= learned


def test_without_a_checkpoint_it_learns_from_history_up_to_backfill(site, core):
    site.send(core, 300)
    log = site.broker.logs["core", 0].records
    log[:100] = [record._replace(timestamp=record.timestamp - 7_200_000) for record in log[:100]]
    site.configure(backfill="1h")
    assert run_through(site, core, 0).stream.snapshots == 200


def test_a_replay_s_checkpoint_lets_a_new_daemon_start_warm(site):
    core = site.source("core", baseline="learned", first=720)
    site.configure()
    stream = load_blueprints(site.config)["core"].new_stream()
    feed(stream, core.take(700))
    save_warm_start(site.config, "core", stream)
    with pytest.raises(InputError, match="already has a checkpoint"):
        save_warm_start(site.config, "core", stream)
    assert run_through(site, core, 200).stream.snapshots == 200
    assert site.alarms() == site.undisturbed_alarms()


def test_a_second_daemon_is_locked_out_of_the_directory(site, core):
    with site.run() as service:
        service.until(lambda view: view.connected)
        with pytest.raises(InputError, match="another topowatch is using the state directory"):
            Service(site.config, MemoryTransport(site.broker)).run()


def test_old_alarms_of_a_backlog_reach_the_topic_but_page_only_if_still_open_and_pages_outlast_a_restart(site):
    site.client.create("core")
    core = TimedSource("core", "core", start=from_now(-86_400), baseline="standard-normal", detectors=["path"])
    site.sources.append(core)
    site.configure()

    def read(ticks):
        return lambda view: "core" in view.streams and view.streams["core"].stream.snapshots == ticks

    site.send(core, 790)
    with site.run() as service:
        pages = service.until(read(790)).streams["core"].paging
    history = [json.loads(alarm) for alarm in site.alarms()]
    ended = {alarm["id"] for alarm in history if alarm["state"] == "resolved"}
    still_open = {alarm["id"] for alarm in history} - ended
    assert ended and still_open
    assert {page.alarm.id for page in pages} == still_open
    with site.run() as service:
        assert service.until(read(0)).streams["core"].paging == pages
        site.send(core, 380)
        pages = service.until(read(380)).streams["core"].paging
    assert {page.alarm.id for page in pages if page.ended} >= still_open
    with site.run() as service:
        assert service.until(read(0)).streams["core"].paging == pages


def test_expired_offsets_are_logged_and_counted(site, core, caplog):
    site.broker.retention = 100
    run_through(site, core, 50)
    with caplog.at_level(logging.WARNING):
        assert run_through(site, core, 300).faults["offsets_expired"] == 1
    assert "150 records expired" in caplog.text


def test_a_killed_daemon_resumes_on_real_kafka_and_follows_a_recreated_topic(broker, tmp_path):
    core = Source("core", broker.new_topic(), baseline="standard-normal")
    file = write_config(tmp_path, [core], broker.address, kafka={"session_timeout": "3s"})
    config = load_config(file)

    def send(ticks):
        transport = KafkaTransport(config.kafka)
        transport.send(core.take(ticks))
        transport.close()

    def wait_for_alarms():
        expected = set(core.undisturbed_alarms(config))
        assert expected
        wait_for(lambda: {record.value for record in broker.read(config.kafka.alarm_topic)} == expected, "the alarms")

    send(280)
    with Daemon(file) as daemon:
        wait_for(lambda: daemon.metric("snapshots_total") == {"core": 280})
    with Daemon(file) as daemon:
        send(300)
        wait_for(lambda: daemon.metric("snapshots_total") == {"core": 580})
        wait_for_alarms()
        assert daemon.stop() == 0
    with broker.admin() as admin:
        admin.delete_topics([core.topic])
        wait_for(lambda: core.topic not in admin.list_topics())
    broker.new_topic(name=core.topic)
    # More than the old topic held, so that the stored offset looks valid.
    send(700)
    with Daemon(file) as daemon:
        wait_for(lambda: daemon.metric("snapshots_total") == {"core": 700})
        wait_for_alarms()
        assert daemon.metric("faults_total", kind="topic_recreated") == {"core": 1}
        assert "recreated" in daemon.log
