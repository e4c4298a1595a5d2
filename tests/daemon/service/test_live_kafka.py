"""What happens to topics and groups under a running daemon, on real Kafka."""

import json
from contextlib import closing

import pytest
from kafka import TopicPartition

from support.daemons import running, write_config
from support.telemetry import Source, feed
from support.waiting import wait_for
from topowatchd.checkpoint import save_warm_start
from topowatchd.config import load_config
from topowatchd.errors import InputError
from topowatchd.service.plan import load_blueprints
from topowatchd.sources.kafka import KafkaTransport


@pytest.fixture
def core(broker):
    return Source("core", broker.new_topic(), baseline="standard-normal", detectors=["path"])


@pytest.fixture
def configure(broker, core, tmp_path):
    kafka = {"group": core.topic, "alarm_topic": f"alarms-of-{core.topic}", "session_timeout": "4s"}
    return lambda **settings: load_config(write_config(tmp_path, [core], broker.address, kafka=kafka, **settings))


def send(config, messages):
    with closing(KafkaTransport(config.kafka)) as transport:
        transport.send(messages)


def assert_undisturbed(broker, core, config):
    assert {it.value for it in broker.read(config.kafka.alarm_topic)} == set(core.undisturbed_alarms(config)) != set()


def test_it_follows_a_topic_that_is_recreated_and_then_grows_a_partition(broker, core, configure):
    config = configure()
    send(config, core.take(270))
    with running(config, KafkaTransport(config.kafka)) as service, broker.admin() as admin:
        service.until_read(core)
        admin.delete_topics([core.topic])
        # The config lets the daemon create it again.
        service.until(lambda view: view.connected and view.streams["core"].faults["topic_recreated"])
        send(config, core.take(200))
        service.until_read(core)
        admin.create_partitions({core.topic: 2})
        wait_for(lambda: len(admin.describe_topics([core.topic])[0]["partitions"]) == 2)
        send(config, [message._replace(partition=1) for message in core.take(400)])
        service.until_read(core)
    assert_undisturbed(broker, core, config)


def test_expired_records_are_counted_and_the_group_s_offsets_show_progress(broker, core, configure):
    config, partition = configure(), TopicPartition(core.topic, 0)
    send(config, core.take(20))
    with running(config, KafkaTransport(config.kafka)) as service:
        service.until_read(core)
    send(config, core.take(100))
    with broker.admin() as admin:
        admin.delete_records({partition: 50})
        with running(config, KafkaTransport(config.kafka)) as service:
            assert service.until_read(core).faults["offsets_expired"] == 1
        wait_for(lambda: admin.list_group_offsets(core.topic)[core.topic][partition].offset == 120, "the commit")


def test_a_second_daemon_with_its_own_directory_is_turned_away(broker, core, configure):
    config = configure(state={"directory": "first"})
    with running(config, KafkaTransport(config.kafka)) as first:
        first.until(lambda view: view.connected)
        intruder = running(configure(state={"directory": "second"}), KafkaTransport(config.kafka))
        with pytest.raises(InputError, match="Replicas need a shared store"), intruder as second:
            second.until(lambda view: view.connected)
        send(config, core.take(450))
        first.until_read(core)
    assert_undisturbed(broker, core, config)


def test_a_replay_s_checkpoint_goes_into_the_state_topic_unless_a_daemon_is_running(broker, core, configure):
    config = configure(state={"topic": f"state-of-{core.topic}"})
    stream = load_blueprints(config)["core"].new_stream()
    feed(stream, core.take(195))
    save_warm_start(config, "core", stream)
    send(config, core.take(300))
    with running(config, KafkaTransport(config.kafka)) as service:
        assert service.until_read(core).stream.snapshots == 300
        with pytest.raises(InputError, match="stop the daemons"):
            save_warm_start(config, "core", stream, replace=True)
    assert_undisturbed(broker, core, config)


def test_a_reload_that_removes_a_stream_ends_its_open_alarms(broker, core, configure):
    config = configure()
    send(config, core.take(290))
    with running(config, KafkaTransport(config.kafka)) as service:
        open_alarms = service.until_read(core).stream.open_alarms
        core.name, core.settings["topic"] = "other", broker.new_topic()
        service.reload(lambda: configure(listen=config.listen))
        service.until(lambda view: view.streams.keys() == {"other"})
    alarms = [json.loads(record.value) for record in broker.read(config.kafka.alarm_topic)]
    ended = {(it["id"], it["stream"], it["state"]) for it in alarms if it.get("ending") == "reconfigured"}
    assert ended == {(alarm.firing.id, "core", "resolved") for alarm in open_alarms} != set()


def test_a_stream_that_another_config_crowds_out_shows_as_failed_until_it_runs(broker, core, configure, caplog):
    state = {"topic": f"state-of-{core.topic}"}
    theirs = configure(state=state)
    core.name = "edge"
    ours = configure(state=state)
    with running(theirs, KafkaTransport(theirs.kafka)) as first:
        first.until(lambda view: view.connected)
        with running(ours, KafkaTransport(ours.kafka)) as second:

            def failures(_):
                views = (first.view(), second.view())
                return [owned.failure for view in views for owned in view.streams.values() if owned.stream is None]

            second.until(lambda view: any("needs its own kafka.group" in why for why in failures(view)))
            assert "runs nowhere" in caplog.text
            first.stop()
            send(ours, core.take(10))
            assert second.until_read(core).failure == ""


def test_forwarded_snapshots_give_replicas_the_collector_s_alarms_through_a_crash(broker, tmp_path):
    ports = Source("ports", broker.new_topic(2), "telegraf-json", partitions=2, first=720, detectors=["path"])
    snapshots = broker.new_topic(2)
    direct = load_config(write_config(tmp_path, [ports], broker.address))
    send(direct, ports.take(1150))
    expected = set(ports.undisturbed_alarms(direct))
    ports.settings["forward_to"] = snapshots
    # The second one has no checkpoint, like one that crashed before it wrote any, and forwards everything again.
    for times in (1, 2):
        config = load_config(write_config(tmp_path, [ports], broker.address, state={"directory": f"state-{times}"}))
        with running(config, KafkaTransport(config.kafka)) as assembler:
            assembler.until(lambda view: view.connected and view.streams["ports"].stream.snapshots > 1110)
        assert broker.read(config.kafka.alarm_topic) == []
    shared = ("topology", "period", "false_alarm_every", "detectors")
    ports.settings = {"topic": snapshots, **{key: ports.settings[key] for key in shared}}
    config = load_config(write_config(tmp_path, [ports], broker.address, state={"topic": f"state-of-{snapshots}"}))
    with running(config, KafkaTransport(config.kafka)) as replica:
        replica.until(lambda view: view.connected and view.streams["ports"].stream.rejected["duplicate"] > 1110)
    assert {record.value for record in broker.read(config.kafka.alarm_topic)} == expected != set()
