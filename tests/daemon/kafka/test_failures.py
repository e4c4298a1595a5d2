import logging
from contextlib import closing

import pytest
from kafka import errors
from kafka.consumer.fetcher import Fetcher
from kafka.producer.sender import Sender
from kafka.record.default_records import DefaultRecordBatch

from support.daemons import running, write_config
from support.telemetry import Source
from topowatchd.config import load_config
from topowatchd.config.kafka import KafkaConfig
from topowatchd.errors import InputError
from topowatchd.sources.kafka import KafkaTransport, Outage
from topowatchd.sources.kafka.client.failures import take_over_client_log, translated

HUNG_UP = "Connection lost: KafkaConnectionError: socket disconnected"
TIMED_OUT = "Connection lost: [Error 7] RequestTimedOutError: Request timed out after 240 ms"


@pytest.mark.parametrize(("attempts", "cause"), [([HUNG_UP, TIMED_OUT], "wrong password"), ([TIMED_OUT], "timed out")])
def test_an_attempt_that_is_cut_short_does_not_hide_why_the_others_failed(attempts, cause):
    take_over_client_log()
    with pytest.raises(Outage, match=cause), translated():
        for attempt in attempts:
            logging.getLogger("kafka.net.connection").error(attempt)
        raise errors.KafkaTimeoutError("Unable to bootstrap")


def test_a_programming_error_on_the_client_s_own_thread_is_no_outage():
    take_over_client_log()
    with pytest.raises(AttributeError, match="moved"), translated():
        logging.getLogger("kafka.net.manager").error("Connection failed: %s", AttributeError("moved"))
        raise errors.KafkaTimeoutError("Unable to bootstrap")


@pytest.mark.parametrize(("owner", "method"), [(Fetcher, "fetch_records"), (DefaultRecordBatch, "validate_crc")])
def test_a_programming_error_ends_the_daemon_and_is_neither_outage_nor_damage(
    broker, tmp_path, monkeypatch, owner, method
):
    core = Source("core", broker.new_topic())
    config = load_config(write_config(tmp_path, [core], broker.address))
    with closing(KafkaTransport(config.kafka)) as transport:
        transport.send(core.take(5))
    monkeypatch.setattr(owner, method, lambda self, *_, **__: self.moved)
    with pytest.raises(AttributeError, match="moved"), running(config, KafkaTransport(config.kafka)) as service:
        service.until(lambda view: view.outages or view.rejected)


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda patch: patch.delattr(Sender, "force_close"), "force_close"),
        (lambda patch: patch.delattr(Fetcher, "PartitionRecords"), "PartitionRecords"),
        (lambda patch: patch.setattr(Fetcher, "_parse_fetched_data", lambda self, fetch, more: None), "_parse_fetched"),
        (lambda patch: patch.setattr("kafka.KafkaConsumer.__init__", lambda self: None), "_coordinator"),
    ],
)
def test_a_release_that_has_moved_a_private_part_is_refused_before_connecting(monkeypatch, change, part):
    change(monkeypatch)
    with pytest.raises(InputError, match=f"lacks .*{part}.*Install kafka-python=="):
        KafkaTransport(KafkaConfig(brokers="127.0.0.1:1"))
