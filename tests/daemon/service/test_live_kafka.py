"""What happens to topics and groups under a running daemon, on real Kafka."""

from contextlib import closing

import pytest
from kafka import TopicPartition

from support.daemons import running, write_config
from support.telemetry import Source, feed
from support.waiting import wait_for
from topowatchd.checkpoint import save_warm_start
from topowatchd.config import load_config
from topowatchd.errors import InputError
from topowatchd.service import Service
from topowatchd.service.plan import load_blueprints
from topowatchd.transport import KafkaTransport


@pytest.fixture
def core(broker):
    return Source("core", broker.new_topic(), baseline="standard-normal", detectors=["path"])


@pytest.fixture
def configure(broker, core, tmp_path):
    kafka = {"group": core.topic, "alarm_topic": f"alarms-of-{core.topic}", "session_timeout": "2s"}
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
        assert admin.list_group_offsets(core.topic)[core.topic][partition].offset == 120


def test_a_second_daemon_with_its_own_directory_is_turned_away(broker, core, configure):
    config = configure(state={"directory": "first"})
    with running(config, KafkaTransport(config.kafka)) as first:
        first.until(lambda view: view.connected)
        with pytest.raises(InputError, match="Replicas need a shared store"):
            Service(configure(state={"directory": "second"}), KafkaTransport(config.kafka)).run()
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
